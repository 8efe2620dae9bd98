"""What a mechanism's sensors would read if they were perfect, as one traced kernel."""

import dataclasses
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from torsor.arguments import Array
from torsor.compiler import CompiledKernel, identity
from torsor.compiler.lang.values import packed, unpacked
from torsor.dynamics import kinematics
from torsor.dynamics.closed_loop import add_loop_wrenches
from torsor.dynamics.configurations import integrate
from torsor.dynamics.rnea import external_wrenches, joint_wrenches
from torsor.dynamics.transmissions import string_forces, transmission
from torsor.dynamics.tree import WORLD, Anchor, Tree
from torsor.model import Actuator, Tendon
from torsor.model.sensors import OF_COORDINATES
from torsor.simulation.build import stepping_tree
from torsor.simulation.build.entity_layout import EntityLayout, passive_lines
from torsor.simulation.build.motor_layout import route_of
from torsor.simulation.build.tree_kernels import padded, triples_for
from torsor.simulation.engine.kernels import SensorKernel
from torsor.simulation.engine.sim_model import JOINT_ROWS, MOTOR_ROWS
from torsor.simulation.sensors.frame_motions import FrameMotions, Moving
from torsor.simulation.sensors.mounting import OF_WRENCHES, UNTRACED, Mounted
from torsor.spatial import inverse_transform_force, pose, quaternions, spatial_inertia
from torsor.spatial.inertias import to_parameters
from torsor.spatial.vectors import cross, join

Probed = tuple[str, str]  # A thing, and a frame of it that a sensor of another refers to.

_PLACED = ("range", "rangefinder", *UNTRACED)  # The step reads these from their poses, as it does chosen contacts.


def sensor_kernel(entity: EntityLayout, sensors: Sequence[Mounted], probes: Sequence[Probed]) -> CompiledKernel:
    tree = entity.tree
    if any(each.sensor.type in OF_WRENCHES for each in sensors):
        tree = stepping_tree.stepping_tree(entity.robot.model, merge=False)

    def read(**inputs: Array) -> dict[str, Array]:
        return _Readings(entity, tree, sensors, probes, inputs).outputs()

    places = [
        (
            each.sensor.type,
            each.sensor.is_reaction,
            each.sensor.chooses_contacts,
            each.sensor.pose.tolist(),
            each.sensor.reference_pose.tolist(),
            *each._replace(labels=_traced_labels(each))[2:],
            _details(entity, each),
        )
        for each in sensors
    ]
    impulses = entity.spans["impulses"]
    return CompiledKernel(
        SensorKernel,
        read,
        identity(__name__, tree.digest, places, probes and (entity.name, probes)),
        nq=entity.nq,
        triples=entity.tree_kernels.triples,
        links=len(entity.links),
        sites=len(entity.anchors),
        impulses=impulses.stop - impulses.start,
        all_probes=len(probes),
        probes=sum(thing == entity.name for thing, _ in probes),
        channels=sum(len(_traced_labels(each)) for each in sensors),
        sensors=len(sensors),
    )


def _traced_labels(each: Mounted) -> tuple[str, ...]:
    return () if each.sensor.type in UNTRACED else each.labels


def _details(entity: EntityLayout, each: Mounted) -> Any:
    """What a reading depends on in the model, besides its tree."""
    if each.sensor.kind.on == "tendon" and each.sensor.type.endswith("force"):
        model = entity.robot.model
        return each.part, [a.tendon for a in model.actuators], [line.name for line in passive_lines(model)]
    if each.sensor.kind.on in ("actuator", "tendon"):
        return route_of(entity.robot.model, _line(entity, each)), entity.robot.actuator_names
    if each.sensor.type in OF_WRENCHES and any(tendon.branches for tendon in entity.robot.model.tendons):
        model = entity.robot.model
        lines: tuple[Tendon | Actuator, ...] = (*model.tendons, *model.actuators)
        return [(line.name, route_of(model, line)) for line in lines], [line.name for line in passive_lines(model)]
    return entity.subtree(each.link) if each.sensor.type.startswith("subtree") else None


def _line(entity: EntityLayout, each: Mounted) -> Actuator | Tendon:
    model = entity.robot.model
    lines: Sequence[Actuator | Tendon] = model.actuators if each.sensor.kind.on == "actuator" else model.tendons
    return next(line for line in lines if line.name == each.part)


class _Readings:
    """Positions and rates are those at the end of a step. Accelerations and forces are its means."""

    def __init__(
        self,
        entity: EntityLayout,
        tree: Tree,
        sensors: Sequence[Mounted],
        probes: Sequence[Probed],
        given: dict[str, Array],
    ) -> None:
        self._entity = entity
        self._unplaced = tree
        self._sensors = sensors
        self._probes = list(probes)
        self._given = given
        self._tree = tree = dataclasses.replace(
            stepping_tree.placed(tree, unpacked(given["placement"])), gravity=given["gravity"]
        )
        h = given["h"]
        self._q, self._v = given["q"], given["v"].ravel()[: tree.nv]
        a = given["change"].ravel()[: tree.nv] / h
        self._halfway = integrate(tree, self._q, -h / 2 * self._v), self._v - h / 2 * a, a
        frames = [each.frame for each in sensors]
        frames += [f for thing, f in (*probes, *filter(None, (s.reference for s in sensors))) if thing == entity.name]
        frames += [k for each in sensors if each.sensor.type.startswith("subtree") for k in entity.subtree(each.link)]
        bodies = [tree.anchor(frame).body for frame in frames]
        self._end = FrameMotions(tree, bodies, self._q, self._v, a)
        self._middle = FrameMotions(tree, bodies, *self._halfway)

    def outputs(self) -> dict[str, Array]:
        truths, poses = [np.zeros(0)], []
        for each in self._sensors:
            body, X_BF = self._tree.anchor(each.frame)
            anchor = Anchor(body, X_BF @ each.sensor.pose)
            is_placed = each.sensor.type in _PLACED or each.sensor.chooses_contacts
            when = self._end if each.sensor.type in ("rangefinder", *UNTRACED) else self._middle
            truths.append(np.zeros(len(_traced_labels(each))) if is_placed else np.ravel(self._truth(each, anchor)))
            poses.append(packed(when.pose(anchor) if is_placed else np.eye(4)))
        probed = (self._tree.anchor(frame) for thing, frame in self._probes if thing == self._entity.name)
        probes = [join(self._end.quaternion(anchor), *self._end.moving(anchor)[1:]) for anchor in probed]
        return {
            "truths": np.concatenate(truths),
            "poses": kinematics.stacked(poses, 4, 3),
            "probes": kinematics.stacked(probes, 13),
        }

    def _truth(self, each: Mounted, anchor: Anchor) -> Array:
        kind = each.sensor.type
        if kind in OF_COORDINATES:
            return self._of_joints(kind, [each.part] if each.part else each.labels)
        if kind in OF_WRENCHES:
            return self._wrench(each, anchor)[OF_WRENCHES[kind]]
        if each.part:
            return self._of_line(each)
        if each.sensor.kind.is_relative:
            return self._relative(each, anchor)
        if kind.startswith("subtree"):
            return self._of_subtree(kind, each.link)
        if kind in ("gyro", "velocimeter"):
            return self._end.local_velocity(anchor)[slice(3) if kind == "gyro" else slice(3, 6)]
        R_WS = self._middle.pose(anchor)[:3, :3]
        if kind == "contact":
            force: Array = R_WS.T @ self._given["contact_loads"][self._entity.links.index(each.link), 3:]
            return force
        A = self._middle.local_acceleration(anchor)
        felt = A[3:] - R_WS.T @ self._given["gravity"]
        if kind == "imu":
            return join(self._end.local_velocity(anchor)[:3], felt)
        return felt if kind == "accelerometer" else R_WS @ (felt if kind == "linear_acceleration" else A[:3])

    def _wrench(self, each: Mounted, anchor: Anchor) -> Array:
        """A joint's wrench about the sensor's origin, in the sensor's axes or in its reference's."""
        wrench = inverse_transform_force(anchor.X_BF, self._joint_wrenches[anchor.body])
        if each.reference is not None:
            X_WR = self._middle.pose(self._tree.anchor(each.reference[1])) @ each.sensor.reference_pose
            R_RS = X_WR[:3, :3].T @ self._middle.pose(anchor)[:3, :3]
            wrench = join(R_RS @ wrench[:3], R_RS @ wrench[3:])
        return -wrench if each.sensor.is_reaction else wrench

    def _of_joints(self, kind: str, joints: Sequence[str]) -> Array:
        """A mimic joint has no motor, and so no effort."""
        places = [self._entity.robot.model.coordinates.places[joint] for joint in joints]
        if kind == "encoder":
            return np.concatenate([place.position(self._q) for place in places])
        if kind == "joint_velocity":
            return np.concatenate([place.multiplier * self._v[place.v] for place in places])
        applied = self._given["applied"].ravel()
        return np.concatenate([applied[p.v] * float(p.owner == joint) for joint, p in zip(joints, places, strict=True)])

    def _of_line(self, each: Mounted) -> Array:
        robot = self._entity.robot
        if each.sensor.type == "actuator_force":
            return self._pull(_line(self._entity, each))
        if each.sensor.type == "tendon_actuator_force":
            return sum((self._pull(a) for a in robot.model.actuators if a.tendon == each.part), np.zeros(()))
        if each.sensor.type == "tendon_limit_force":  # The lower stop pushes, and the upper one pulls.
            parts = (line for line in passive_lines(robot.model) if isinstance(line, Tendon) and line.name == each.part)
            return sum((np.abs(self._row_forces(part)[:2]).sum() for part in parts), np.zeros(()))
        length, moments = transmission(robot.model, self._unplaced, _line(self._entity, each), self._q)
        return length if each.sensor.type.endswith("length") else moments @ self._v

    def _pull(self, line: Actuator | Tendon) -> Array:
        """The force along an actuator's length, or that of a tendon's own spring, damper and stops."""
        force: Array = np.sum(self._row_forces(line)[: 1 if isinstance(line, Actuator) else MOTOR_ROWS])
        return force

    def _row_forces(self, line: Actuator | Tendon) -> Array:
        """The mean force of each of a line's rows, over the last step."""
        model = self._entity.robot.model
        impulses = self._given["impulses"]
        is_actuator = isinstance(line, Actuator)
        lines: Sequence[object] = model.actuators if is_actuator else passive_lines(model)
        if not len(impulses) or line not in lines:
            return np.zeros(MOTOR_ROWS)
        g, component = divmod(lines.index(line), 3)
        later = triples_for(len(lines)) - g + (0 if is_actuator else triples_for(len(model.actuators)))
        home = len(impulses) - MOTOR_ROWS * later
        forces: Array = impulses[home : home + MOTOR_ROWS, component] / self._given["h"]
        return forces

    def _relative(self, each: Mounted, anchor: Anchor) -> Array:
        kind = each.sensor.type
        X_RF = each.sensor.reference_pose
        if each.reference is None or each.reference[0] == self._entity.name:
            body, X_BR = Anchor(WORLD, np.eye(4)) if each.reference is None else self._tree.anchor(each.reference[1])
            origin = Anchor(body, X_BR @ X_RF)
            observer = self._end.moving(origin)
            turn = self._end.quaternion(origin) if kind == "orientation" else None
        else:
            quaternion, p, w, u = np.split(self._given["all_probes"][self._probes.index(each.reference)], [4, 7, 10])
            R = quaternions.to_matrix(quaternion)
            observer = Moving(R @ X_RF[:3, :3], p + R @ X_RF[:3, 3], w, u + cross(w, R @ X_RF[:3, 3]))
            turn = quaternions.multiply(quaternion, quaternions.from_matrix(X_RF[:3, :3]))
        if turn is not None and kind == "orientation":
            return quaternions.multiply(quaternions.conjugate(turn), self._end.quaternion(anchor))
        R, position, spin, velocity = self._end.moving(anchor).seen_from(observer)
        axes = {f"{axis}_axis": R[:, k] for k, axis in enumerate("xyz")}
        return (axes | {"position": position, "angular_velocity": spin, "linear_velocity": velocity})[kind]

    def _of_subtree(self, kind: str, root: str) -> Array:
        """The centre of mass of a link and all that it carries, its velocity, or their angular momentum about it."""
        top = self._end.moving(self._tree.anchor(root))
        total: Any = 0.0
        moment, momentum, angular = np.zeros((3, 3))
        for link in self._entity.subtree(root):
            mass, center, inertia = _inertia_in(self._given["inertias"][self._entity.links.index(link)])
            R, origin, spin, velocity = self._end.moving(self._tree.anchor(link))
            arm, own = origin - top.position + R @ center, mass * (velocity + cross(spin, R @ center))
            total, moment, momentum = total + mass, moment + mass * arm, momentum + own
            angular = angular + R @ (inertia @ (spin @ R)) + cross(arm, own)
        share = 1 / np.where(total > 0, total, 1.0)
        if kind == "subtree_angular_momentum":
            return np.subtract(angular, cross(share * moment, momentum))
        return (
            np.add(top.position, share * moment)
            if kind == "subtree_center"
            else np.where(total > 0, share * momentum, top.velocity)
        )

    @cached_property
    def _joint_wrenches(self) -> kinematics.PerBody:
        """The joint wrenches that the links' motion needs, beyond those of contacts, users, loops and strings."""
        given, tree = self._given, self._tree
        q, v, a = self._halfway
        rows = np.zeros_like(q, shape=(len(tree.bodies) + 1, 10))
        for link, row in zip(tree.links, given["inertias"], strict=True):
            rows[tree.frames[link].body] = to_parameters(spatial_inertia(*_inertia_in(row)))
        X_PB = kinematics.joint_poses(tree, q)
        contacts = zip(kinematics.link_poses(tree, q), given["contact_loads"], strict=True)
        at_links = [inverse_transform_force(pose(X_WL[:3, 3]), F_W) for X_WL, F_W in contacts]
        tree = stepping_tree.with_inertias(tree, rows)
        loads = [*zip(tree.links, at_links, strict=True), *zip(tree.frames, given["site_loads"], strict=True)]
        frames, wrenches = zip(*loads, *self._string_loads(q), strict=True)
        F = external_wrenches(tree, X_PB, wrenches, frames, "world")
        forces = padded(np.zeros_like(q, shape=0), tree.loop_rows + 1)
        kernels = self._entity.tree_kernels
        for group, impulse in zip(kernels.loop_rows, given["impulses"][JOINT_ROWS * kernels.triples :], strict=False):
            forces[group] = impulse / given["h"]
        add_loop_wrenches(self._unplaced, q, forces, F)
        return joint_wrenches(tree, X_PB, v, a, F)

    def _string_loads(self, q: Array) -> Iterator[tuple[str, Array]]:
        """The wrenches of spatial tendons and their actuators, each with its frame and in the world's axes."""
        model = self._entity.robot.model
        for tendon in (tendon for tendon in model.tendons if tendon.branches):
            pull = sum(a.gear * self._pull(a) for a in model.actuators if a.tendon == tendon.name)
            pull += sum(map(self._pull, tendon.forces))
            for frame, force in string_forces(self._tree, tendon, q):
                yield frame, join(np.zeros(3), pull * force)


def _inertia_in(row: Array) -> tuple[Array, Array, Array]:
    """The parts of a `LinkInertia`, as it is in memory."""
    return row[0], row[1:4], row[4:].reshape(3, 3)
