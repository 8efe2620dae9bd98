"""Cuts a whole MJCF model into the bodies and robots of a scene."""

import dataclasses
from collections.abc import Iterator
from typing import Literal

import numpy as np

from torsor.arguments import Array
from torsor.errors import ArgumentError
from torsor.findings import Finding
from torsor.formats.mjcf import bodies
from torsor.formats.mjcf.components import pieces
from torsor.formats.mjcf.geoms import Geom
from torsor.formats.mjcf.model import Whole, on_mocap
from torsor.formats.mjcf.values import unsupported
from torsor.inertia import MassProperties
from torsor.model import Actuator, Camera, Geometry, Link, Loop, Model, Sensor, checks
from torsor.model.description import WORLD
from torsor.model.parts import Part, moved
from torsor.model.scene import SEPARATOR, Body, PairRule, PlacedRobot, Scene, Thing, at_rest, findings_in
from torsor.model.sensors import Touched
from torsor.names import Names
from torsor.records import read_only
from torsor.spatial import inverse

_STILL = read_only(np.zeros(6))


def split(whole: Whole, findings: list[Finding]) -> Scene:
    scene = _Splitter(whole, findings)
    ties = [loop for loop in whole.model.all_loops if isinstance(loop, Loop) and scene.is_tie(loop)]
    own = tuple(loop for loop in whole.model.all_loops if loop not in ties)
    for piece in pieces(dataclasses.replace(whole.model, loops=own, idle_loops=()) if ties else whole.model):
        scene.add(piece)
    loops = tuple(filter(None, map(scene.tie, ties)))
    sensors = tuple(filter(None, map(scene.sensor, whole.model.sensors)))
    for actuator in whole.model.actuators:
        if actuator not in scene.placed:
            scene.adopt(actuator)
    rules = [PairRule(a, b, None) for pair in whole.model.excluded for a, b in scene.apart(*pair)]
    return Scene(
        tuple(scene.things),
        tuple(rules),
        sensors,
        loops=loops,
        cameras=tuple(map(scene.camera, whole.model.cameras)),
        fluid=whole.options.fluid,
        gravity=whole.options.gravity,
        dt=whole.options.dt,
        mixing=whole.options.mixing,
        findings=tuple(dict.fromkeys(findings)),
    )


class _Splitter:
    """Each of the world's own geoms is a static body, and a robot is called after its first body."""

    def __init__(self, whole: Whole, findings: list[Finding]) -> None:
        self._findings = findings
        self._bodies = {body.name: body for body in whole.bodies}
        self.things: list[Thing] = []
        self.placed: set[Part] = set()  # The actuators and the sensors that a robot has as its own.
        self._hosts: dict[str, int] = {}  # The place among the things of the robot that has each control.
        self._first_shapes: dict[
            str, int
        ] = {}  # Where a link's shapes begin, among those of the body that it is part of.
        self._counts = {link.name: len(link.collisions) for link in whole.model.links}
        self._of_world: dict[Geom, str] = {}
        self._of_link: dict[str, tuple[str, str]] = {}  # The thing that a link is in, and the scene's name for it.
        names = Names(self._bodies)
        scenery = dict.fromkeys(whole.model.links[0].visuals, True)
        for geom, geometry in whole.collisions.items():
            if geom.body.parent is None:
                self._of_world[geom] = names.new(geom.element.get("name") or geom.element.get("type") or "sphere")
                is_shown = scenery.pop(geometry, False)
                self.things.append(
                    _body(self._of_world[geom], "static", (geometry,), None if is_shown else (), np.eye(4))
                )
        self._scenery = _body(names.new("scenery"), "static", (), tuple(scenery), np.eye(4))
        if scenery:  # What is left can touch nothing.
            self.things.append(self._scenery)

    def apart(self, first: str, second: str) -> Iterator[tuple[str, str]]:
        """The scene's names of two links, unless they are in one thing, which has its own exclusions."""
        a, b = (
            [self._of_link[k]] if k != WORLD else [(g, g) for g in self._of_world.values()] for k in (first, second)
        )
        return ((one, other) for owner, one in a for other_owner, other in b if owner != other_owner)

    def add(self, piece: Model) -> None:
        links = [link for link in piece.links[1:] if link.name in self._bodies]
        top = self._bodies[links[0].name]
        if not piece.coordinates.nv:
            for link in links:
                self._add_unmoving(link, self._bodies[link.name])
        elif (mass := _lone_mass(piece)) is not None:
            free = _body(top.name, "free", links[0].collisions, links[0].visuals or None, top.X_WB)
            self.things.append(free._replace(mass_properties=mass, principal_axes=links[0].principal_axes))
            self._of_link[top.name] = top.name, top.name
        else:
            self._add_robot(top.name, piece, links)
            return
        self._findings += checks.report(piece)

    def _add_unmoving(self, link: Link, body: bodies.Body) -> None:
        """What hangs from a mocap body is part of it. They come in order, so that is the last thing."""
        owner = body.weld.name if body.weld.is_mocap else body.name
        self._of_link[body.name] = owner, owner
        if owner == body.name:
            kind: Literal["scripted", "static"] = "scripted" if body.is_mocap else "static"
            self.things.append(_body(owner, kind, link.collisions, link.visuals or None, body.X_WB))
        elif isinstance(last := self.things[-1], Body):
            X = inverse(body.weld.X_WB) @ body.X_WB
            self._first_shapes[body.name] = len(last.shapes)
            visuals = (*(last.visuals or ()), *moved(link.visuals, X))
            self.things[-1] = last._replace(shapes=(*last.shapes, *moved(link.collisions, X)), visuals=visuals or None)

    def _add_robot(self, name: str, piece: Model, links: list[Link]) -> None:
        self._hosts |= {actuator.name: len(self.things) for actuator in piece.actuators}
        self.things.append(at_rest(name, piece)._replace(excluded=piece.excluded))
        self.placed.update(piece.sensors, piece.actuators)
        self._findings += findings_in(name, checks.report(piece))
        for link in links:
            self._of_link[link.name] = name, name + SEPARATOR + link.name
            if (body := self._bodies[link.name]).is_mocap:
                what = "a mocap body that carries a joint, a tendon or an actuator"
                self._findings.append(unsupported(body.element, what, "it is welded to the world"))

    def adopt(self, actuator: Actuator) -> None:
        """Deals with an actuator on nothing that a joint moves. Only adhesion can act from there."""
        k = self._hosts.get(actuator.name)
        if k is not None and actuator.adhesion and isinstance(host := self.things[k], PlacedRobot):
            shapes = self._side((Touched(actuator.adhesion),))
            self.things[k] = host._replace(adherents=(*host.adherents, (actuator.name, shapes)))
            message = f'no joint moves "{actuator.adhesion}", so this control is one of those of "{host.name}".'
            self._findings.append(actuator.finding("info", "moved-control", message))
        else:
            instead = "it is left out" if k is None else "its control stays in its place, and does nothing"
            self._findings.append(
                actuator.finding("warning", "ignored", f"it acts on nothing that can move: {instead}.")
            )

    def is_tie(self, loop: Loop) -> bool:
        """Whether a loop is the world's: it is on a mocap body, or it may be switched on between two trees."""
        first, second = (self._bodies[name or WORLD] for name in (loop.first, loop.second))
        return on_mocap(loop, self._bodies) or (not loop.active and first.top is not second.top)

    def tie(self, loop: Loop) -> Loop | None:
        """A loop of the world, in the scene's terms, unless it has nothing to push."""
        ends = [(loop.first, loop.pose), (loop.second or WORLD, loop.second_pose)]
        if not any(self._bodies[link].weld.parts["joint"] for link, _ in ends):
            return None
        (first, X_1), (second, X_2) = (self._frame(*end) for end in sorted(ends, key=lambda end: end[0] == WORLD))
        return dataclasses.replace(loop, first=first or "", second=second, pose=X_1, second_pose=X_2)

    def sensor(self, sensor: Sensor) -> Sensor | None:
        """A sensor in the scene's terms, unless a robot has it as its own or the scene has no place for it."""
        if sensor in self.placed:
            return None
        body = self._bodies.get(sensor.on) if sensor.kind.on == "frame" else None
        owner, name = self._of_link.get(sensor.on, ("", ""))
        if body is None or (sensor.type.startswith("subtree") and owner == name and not body.parts["joint"]):
            message = (
                "what it measures is no part of one robot in this world, so it is left out. `torsor.load` keeps it."
            )
            self._findings.append(sensor.finding("warning", "ignored", message))
            return None
        on, X = self._frame(sensor.on, sensor.pose)
        reference, X_R = self._frame(sensor.reference or WORLD, sensor.reference_pose)
        own = (Touched(WORLD),) if on is None and sensor.type == "touch" else sensor.own
        return dataclasses.replace(
            sensor,
            name=sensor.name if owner == name else owner + SEPARATOR + sensor.name,
            on=on or self._world(),
            pose=X,
            reference=reference,
            reference_pose=X_R,
            own=own and self._side(own),
            other=sensor.other and self._side(sensor.other),
        )

    def camera(self, camera: Camera) -> Camera:
        """A camera in the scene's terms. One on a robot has that robot's name in front."""
        on, X = self._frame(camera.on or WORLD, camera.pose)
        owner, name = self._of_link.get(camera.on or WORLD, ("", ""))
        target = self._frame(camera.target or WORLD, np.eye(4))[0]
        if camera.target == WORLD:
            message = "its target is the world, so it keeps the axes that it is written with."
            self._findings.append(camera.finding("info", "ignored", message))
        return dataclasses.replace(
            camera,
            name=camera.name if owner == name else owner + SEPARATOR + camera.name,
            on=on,
            pose=X,
            mode="fixed" if camera.target == WORLD else camera.mode,
            target=target,
        )

    def _frame(self, link: str, X_LF: Array) -> tuple[str | None, Array]:
        """The scene's name for what a link is part of, and a pose in that. The world has no name."""
        if link == WORLD:
            return None, X_LF
        owner, name = self._of_link[link]
        return name, inverse(self._bodies[owner].X_WB) @ self._bodies[
            link
        ].X_WB @ X_LF if owner == name != link else X_LF

    def _world(self) -> str:
        """The name of a static body at the world's origin."""
        if not any(thing is self._scenery for thing in self.things):
            self.things.append(self._scenery)
        return self._scenery.name

    def _side(self, side: tuple[Touched, ...]) -> tuple[Touched, ...]:
        found = list[Touched]()
        for link, shape in side:
            shapes = [k for k in range(self._counts[link]) if shape in (None, k)]
            if link == WORLD:
                found += (Touched(name) for k, name in enumerate(self._of_world.values()) if k in shapes)
            else:
                found += (Touched(self._of_link[link][1], self._first_shapes.get(link, 0) + k) for k in shapes)
        return tuple(found) or (Touched(self._world()),)  # That touches nothing, where () would be anything.


def _body(
    name: str,
    kind: Literal["free", "static", "scripted"],
    shapes: tuple[Geometry, ...],
    visuals: tuple[Geometry, ...] | None,
    X_WB: Array,
) -> Body:
    return Body(name, kind, shapes, read_only(X_WB), _STILL, visuals=visuals)


def _lone_mass(piece: Model) -> MassProperties | None:
    """The mass of a piece which is one free body and no more."""
    joint, link = piece.joints[0], piece.links[1]
    is_plain = not any(setting.any() for setting in (joint.armature, joint.damping, joint.friction))
    has_parts = piece.all_loops or piece.tendons or piece.actuators or any(s.is_on_joint for s in piece.sensors)
    if len(piece.joints) > 1 or joint.type != "floating" or has_parts or not is_plain or link.gravity_scale != 1:
        return None
    try:
        return MassProperties(link.mass, link.center_of_mass, link.inertia)
    except ArgumentError:  # It has no mass. As a robot, it has a finding that says so.
        return None
