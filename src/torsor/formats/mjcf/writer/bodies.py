"""Writes links and joints as MJCF's nested bodies."""

import math
from collections import Counter, defaultdict

import numpy as np

from torsor.arguments import Array
from torsor.findings import Finding
from torsor.formats.losses import Losses
from torsor.formats.mjcf.writer.geoms import GeomWriter, placed
from torsor.formats.xml.writer import Node
from torsor.inertia.tensor import is_semidefinite, second_moment_of
from torsor.model import Joint, Link, Loop, Model
from torsor.model.description import WORLD
from torsor.model.efforts import stated_efforts
from torsor.model.sensors import OF_COORDINATES
from torsor.names import carrier_name
from torsor.spatial import inverse

_TYPES = {"revolute": "hinge", "continuous": "hinge", "prismatic": "slide", "ball": "ball", "floating": "free"}
_SETTINGS = {"armature": "armature", "damping": "damping", "friction": "frictionloss", "stiffness": "stiffness"}
_FAR = 1e16  # Stands for no limit on one side.
_LEAST = 1e-14  # In kg and kg·m². MuJoCo refuses a moving body with under a tenth of this.


class Tree:
    """Writes the nested bodies.

    `bodies` has the element of each link, but for those that only carry a body from one joint to its next.
    """

    def __init__(self, model: Model, geoms: GeomWriter, losses: Losses) -> None:
        self._losses = losses
        self._places = model.coordinates.places
        self._q = model.coordinates.neutral()
        self._stated_efforts = stated_efforts(model)
        self.findings: list[Finding] = []
        self.bodies = {WORLD: Node("worldbody")}
        links = {link.name: link for link in model.links}
        chains = _chains(model)
        solid = _solid(model)
        geoms.add(self.bodies[WORLD], links[WORLD])
        losses.note("mass in the world itself", [WORLD] * bool(links[WORLD].mass))
        for name, chain in chains.items():
            link = links[name]
            moving = any(joint.nv for joint in chain)
            body = self.bodies[name] = self.bodies[chain[0].parent or WORLD].add("body", name=name)
            self._add_inertial(body, link, needs_mass=moving and name not in solid)
            self._add_joints(body, chain)
            body.attributes["gravcomp"] = 1 - link.gravity_scale or None
            if link.is_mocap and not moving and chain[0].parent == WORLD:
                body.attributes["mocap"] = True
            else:
                losses.warn("mocap body but on the world", [name] * link.is_mocap, "it is an ordinary body")
            geoms.add(body, link)

    def _add_joints(self, body: Node, chain: list[Joint]) -> None:
        """The body is drawn at neutral, where each joint's frame is known in it."""
        X_PB = np.eye(4)
        frames = []
        for joint in chain:
            is_drawn = joint.nv and joint.type != "ball"
            position = self._places[joint.name].position(self._q) if is_drawn else None
            X_PB = X_PB @ (joint.pose if position is None else joint.child_pose(position))
            frames.append((joint, position, X_PB))
        body.attributes |= placed(X_PB)
        for joint, position, X_PJ in frames:
            if joint.nv:
                X_BJ = np.eye(4) if X_PJ is X_PB else inverse(X_PB) @ X_PJ
                body.children.append(self._joint(joint, position, X_BJ))

    def _joint(self, joint: Joint, position: Array | None, X_BJ: Array) -> Node:
        node = Node("joint", name=joint.name, type=_TYPES[joint.type])
        name = [joint.name]
        if joint.type != "prismatic" and np.abs(X_BJ[:3, 3]).max() > 1e-15:
            node.attributes["pos"] = X_BJ[:3, 3]
        if position is not None and joint.nq == 1:
            node.attributes |= {"axis": X_BJ[:3, :3] @ joint.axis, "range": span(*np.ravel(joint.bounds))}
            node.attributes |= {"ref": position.item() or None, "springref": joint.spring_reference.item() or None}
            self._losses.warn("stiffness of a stop", name * (joint.stop_stiffness < math.inf), "it has MuJoCo's own")
            self._losses.warn("crossed limits", name * bool(joint.lower > joint.upper))
        elif joint.type == "ball":
            node.attributes["range"] = (0, joint.max_angle) if joint.max_angle < math.inf else None
            self._losses.warn("rest for a ball's spring but zero", name * bool(joint.spring_reference.any()))
            self._losses.note("neutral position for a ball but zero", name * bool(joint.drawn_at[1:].any()))
        for setting, attribute in _SETTINGS.items():
            values = getattr(joint, setting)
            node.attributes[attribute] = values.max() or None
            self._losses.warn(
                "settings for each axis of a joint", name * bool(np.ptp(values)), "the largest is written"
            )
        if joint.nq == 1:
            effort = self._stated_efforts.get(joint.name, joint.effort.item())
            node.attributes["actuatorfrcrange"] = span(-effort, effort)
        else:
            self._losses.warn("effort limit on a joint of several axes", name * bool(np.isfinite(joint.effort).any()))
        self._losses.note("speed limits", name * bool(np.isfinite(joint.velocity).any()))
        return node

    def _add_inertial(self, body: Node, link: Link, *, needs_mass: bool) -> None:
        """Writes principal moments, since MuJoCo refuses a full tensor that is on the boundary, as a rod's is."""
        I = link.inertia
        mass = link.mass
        if not (mass or I.any() or link.visuals or link.collisions or needs_mass):
            return
        X = np.eye(4)
        moments, X[:3, :3] = (
            (np.diagonal(I), np.eye(3)) if np.array_equal(I, np.diag(np.diagonal(I))) else np.linalg.eigh(I)
        )
        if (R := link.principal_axes) is not None and np.allclose(
            R * np.diagonal(R.T @ I @ R) @ R.T, I, 0, 1e-12 * I.max()
        ):
            moments, X[:3, :3] = np.diagonal(R.T @ I @ R), R
        X[:3, 0] *= np.sign(np.linalg.det(X))
        X[:3, 3] = link.center_of_mass
        if needs_mass:
            mass = max(mass, _LEAST)
            moments = np.where(np.abs(moments) < _LEAST, _LEAST, moments)
            self._losses.note("moving body without mass or inertia", [link.name], f"it is given {_LEAST:g}")
        if is_semidefinite(second_moment_of(np.diag(moments)), _LEAST * 1e12):  # What is past the boundary is rounding.
            moments = np.maximum(moments, 0)
            moments = np.minimum(moments, np.roll(moments, 1) + np.roll(moments, 2))
        else:
            message = "no body has its inertia, so MuJoCo will refuse the file. `torsor check --fix` mends a URDF's."
            self.findings.append(link.finding("warning", "impossible-inertia", message))
        body.add("inertial", **(placed(X) | {"pos": X[:3, 3]}), mass=mass, diaginertia=moments)


def span(lower: float, upper: float) -> tuple[float, float] | None:
    """A range as MuJoCo takes it: finite, and never empty."""
    if (lower, upper) == (-math.inf, math.inf):
        return None
    return max(lower, -_FAR), min(upper, _FAR) if upper > lower else lower + max(math.ulp(lower), _LEAST)


def _chains(model: Model) -> dict[str, list[Joint]]:
    """Each body's joints. A link is left out only where reading the file would make it again, under the same name."""
    used = {frame.link for frame in model.frames} | {name for pair in model.excluded for name in pair}
    used |= {name for loop in model.all_loops if isinstance(loop, Loop) for name in (loop.first, loop.second) if name}
    moved = {joint.name: joint.child for joint in model.joints}
    used |= {moved[s.on] if s.is_on_joint else s.on for s in model.sensors if s.type not in OF_COORDINATES}
    used |= {name for sensor in model.sensors for name in sensor.other_frames}
    used |= {name for camera in model.cameras for name in camera.frames}
    used |= {name for part in (*model.tendons, *model.actuators) for name in part.frames}
    used |= {link.name for link in model.links if link.mass or link.inertia.any() or link.visuals or link.collisions}
    counts = Counter(joint.parent for joint in model.joints)
    below = {joint.parent: joint for joint in model.joints}
    bodies: dict[str, str] = {}
    for joint in reversed(model.joints):
        link = bodies[joint.child] = joint.child
        is_bare = counts[link] == 1 and link not in used and joint.type not in ("fixed", "floating")
        if is_bare and link == carrier_name(bodies[below[link].child], joint.name):
            bodies[link] = bodies[below[link].child]
    chains = defaultdict(list)
    for joint in model.joints:
        chains[bodies[joint.child]].append(joint)
    return chains


def _solid(model: Model) -> set[str | None]:
    """The links that have a mass and three moments, or are welded to one below them that has."""
    solid: set[str | None] = {k.name for k in model.links if min(k.mass, *np.linalg.eigvalsh(k.inertia)) >= _LEAST}
    for joint in reversed(model.joints):
        if not joint.nv and joint.child in solid:
            solid.add(joint.parent)
    return solid
