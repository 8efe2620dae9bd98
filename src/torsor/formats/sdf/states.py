"""SDF's <state>. Gazebo saves a world with its models as they were first put, and this with how they are now."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.findings import Finding
from torsor.formats.sdf.values import find, given, read_pose, switch, vector
from torsor.formats.xml.parser import Element, forgiving
from torsor.model import Joint, Loop
from torsor.model.scene import SEPARATOR, PlacedRobot
from torsor.records import read_only
from torsor.spatial import inverse, inverse_transform_motion, lie_groups

_ITERATIONS = 20  # One joint of one axis needs one step. Only a joint of several turns needs more.
_PAST_A_STOP = 0.1  # In radians: more than a stop gives way.


class LinkState(NamedTuple):
    pose: Array | None  # In the world.
    velocity: Array | None  # [ω, v] of its origin, in the world's axes.


UNSAVED = LinkState(None, None)


class JointState(NamedTuple):
    positions: dict[int, float]  # By axis.
    velocities: dict[int, float]


class State:
    """The poses of a world's models, and the states of their links and joints, all by their full names."""

    def __init__(self, world: Element, findings: list[Finding]) -> None:
        self.poses: dict[str, Array] = {}
        self.links: dict[str, LinkState] = {}
        self.joints: dict[str, JointState] = {}
        if (state := world.find("state")) is None:
            return
        findings.append(state.finding("info", "state", "the models start as they are in the <state>."))
        unread = [*filter(None, (state.find(tag) for tag in ("insertions", "deletions")))]
        waiting = [("", element) for element in state.children]
        while waiting:
            prefix, element = waiting.pop()
            kind = element.tag.removesuffix("_state")
            name = prefix + (element.get("name") or "").removeprefix(prefix)
            if kind == "model":
                self.poses |= {name: read_pose(element)} if element.find("pose") else {}
                unread += [element] * (vector(element, "scale", (1.0, 1.0, 1.0)) != (1.0, 1.0, 1.0))
                waiting += ((name + SEPARATOR, child) for child in element.children)
            with forgiving(findings, "That state is ignored."):
                if kind == "link":
                    self.links[name] = _read_link(element)
                elif kind == "joint":
                    self.joints[name] = _read_joint(element)
        if unread:
            message = "a <state>'s scales, insertions and deletions are not read."
            findings.append(unread[-1].finding("warning", "unsupported", message))

    def applied(self, robot: PlacedRobot, links: Mapping[str, str], joints: Mapping[str, str]) -> PlacedRobot:
        """The robot in this state. `links` and `joints` have the full names of those that its file has.

        Gazebo often saves only the links. So the joints that lead to each link are fitted to its pose and its velocity.
        """
        model, places = robot.model, robot.model.coordinates.places
        q, v = np.array(robot.q), np.array(robot.v)
        for name, joint in model.coordinates.joints.items():
            if (saved := self.joints.get(joints.get(name, ""))) and joint.nq == joint.nv:
                for given_numbers, numbers in zip(saved, (q[places[name].q], v[places[name].v]), strict=True):
                    numbers[:] = [given_numbers.get(axis, number) for axis, number in enumerate(numbers)]
        welds = (loop for loop in model.loops if isinstance(loop, Loop) and loop.type == "weld")
        copies = {loop.first: links[loop.second] for loop in welds if loop.second and loop.second in links}
        names = copies | dict(links)
        # For each link: the pose and the velocity of the last one above that the file has, and the joints since then.
        reached: dict[str | None, tuple[Array, Array, list[Joint]]]
        reached = dict.fromkeys((None, model.links[0].name), (model.placement, np.zeros(6), []))
        for joint in model.joints if self.links else ():
            X_WA, V_A, above = reached[joint.parent]
            if joint.child not in names:
                reached[joint.child] = X_WA, V_A, [*above, joint]
                continue
            chain = [*above, joint]
            moving = [each for each in chain if each.nv]
            positions = [places[each.name].position(q) for each in moving]
            rates = np.concatenate([[], *(places[each.name].multiplier * v[places[each.name].v] for each in moving)])
            X_WB, V_W = self.links.get(names[joint.child], UNSAVED)
            if X_WB is not None and moving:
                positions = _fitted(chain, positions, inverse(X_WA) @ X_WB)
            X_AB, J = _pose_and_jacobian(chain, positions)
            carried = inverse_transform_motion(X_AB, V_A)
            if V_W is not None and moving:
                V_B = (V_W.reshape(2, 3) @ (X_WA @ X_AB)[:3, :3]).ravel()
                rates = np.linalg.lstsq(J.T, V_B - carried)[0]
            for each, position, rate in zip(moving, positions, _by_joint(rates, moving), strict=False):
                if each.mimic is None:
                    q[places[each.name].q], v[places[each.name].v] = position, rate
            reached[joint.child] = X_WA @ X_AB, carried + rates @ J, []
        return robot._replace(q=read_only(q), v=read_only(v))


def _read_link(element: Element) -> LinkState:
    """The older <velocity> has the linear part first."""
    pose = read_pose(element) if given(element, "pose") else None
    if not any(given(element, tag) for tag in ("velocity", "linear_velocity", "angular_velocity")):
        return LinkState(pose, None)
    both = vector(element, "velocity", (0.0,) * 6)
    spin = given(element, "angular_velocity")
    w = _in_radians(spin, 3) if spin else both[3:]
    return LinkState(pose, np.array([*w, *vector(element, "linear_velocity", both[:3])]))


def _read_joint(element: Element) -> JointState:
    positions = {int(angle.number("axis", 0)): angle.values(1)[0] for angle in element.find_all("angle") if angle.text}
    state = JointState(positions, {})
    for axis, tag in enumerate(("axis_state", "axis2_state")):
        for numbers, quantity in zip(state, ("position", "velocity"), strict=True):
            if written := given(find(element, tag), quantity):
                (numbers[axis],) = _in_radians(written, 1)
    return state


def _in_radians(element: Element, count: int) -> tuple[float, ...]:
    return tuple(map(math.radians if switch(element, "degrees") else float, element.values(count)))


def _by_joint(rates: Array, joints: Sequence[Joint]) -> list[Array]:
    return np.split(rates, np.cumsum([joint.nv for joint in joints[:-1]], dtype=int))


def _pose_and_jacobian(chain: Sequence[Joint], positions: Sequence[Array]) -> tuple[Array, Array]:
    """A chain's end in its start, and (nv, 6): the end's motion, in its own frame, for a unit of each velocity."""
    X, J = np.eye(4), np.zeros((0, 6))
    q = np.concatenate([[], *positions])
    for joint in chain:
        X, J = X @ joint.pose, inverse_transform_motion(joint.pose, J)
        for motion in joint.motions:
            own, q = np.split(q, [len(motion.neutral)])
            X, J = X @ motion.pose(own), np.vstack([inverse_transform_motion(motion.pose(own), J), motion.S])
    return X, J


def _fitted(chain: Sequence[Joint], positions: list[Array], X_AB: Array) -> list[Array]:
    """The positions of a chain's moving joints that bring its end nearest to a pose, by Gauss-Newton from these."""
    moving = [joint for joint in chain if joint.nv]
    for _ in range(_ITERATIONS):
        X, J = _pose_and_jacobian(chain, positions)
        error = inverse(X) @ X_AB
        if [joint.type for joint in moving] == ["screw"] and moving[0].pitch:  # Only its advance counts whole turns.
            step = np.array([error[:3, 3] @ J[0, :3] / moving[0].pitch])
            step += math.remainder(lie_groups.log(error[:3, :3]) @ J[0, :3] - step[0], math.tau)
        else:
            step = np.linalg.lstsq(J.T, lie_groups.pose_log(error))[0]
        positions = list(map(_advanced, moving, positions, _by_joint(step, moving)))
        if np.abs(step).max() < 1e-12:
            break
    return list(map(_within_limits, moving, positions))


def _advanced(joint: Joint, position: Array, step: Array) -> Array:
    """A joint of several motions has only turns and slides."""
    return joint.motions[0].integrate(position, step) if len(joint.motions) == 1 else position + step


def _within_limits(joint: Joint, position: Array) -> Array:
    """A pose gives a hinge's angle but for whole turns. Its limits tell those."""
    lower, upper = joint.bounds
    if joint.type != "revolute" or not np.isfinite(upper - lower).all():
        return position
    is_outside = np.abs(np.clip(position, lower, upper) - position) > _PAST_A_STOP
    turned: Array = position + is_outside * math.tau * np.round(((lower + upper) / 2 - position) / math.tau)
    return turned
