"""Builds a scene, and answers questions about it as it stands."""

import dataclasses
import math
import os
from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypeAlias, Unpack

from numpy.typing import ArrayLike

from torsor.arguments import Array, fixed, positive
from torsor.collision.arrangement import Arrangement
from torsor.collision.initial_poses import excluded_by, standing
from torsor.collision.joined_links import ready
from torsor.collision.link_geoms import Shaped
from torsor.collision.queries.checker import Checker, checker_among
from torsor.collision.queries.ray_queries import RayQuery, checked_rays
from torsor.collision.queries.results import Contacts, RayHits
from torsor.collision.queries.shape_queries import checked_margin, within_range
from torsor.errors import ArgumentError, ModelError
from torsor.findings import Finding, Report
from torsor.formats.reading import Args, read_scene
from torsor.formats.resources import Packages
from torsor.formats.srdf import read_exclusions, with_file_groups
from torsor.geometry import Shape
from torsor.geometry.shapes import Primitive
from torsor.geometry.terrain import Plane, Terrain
from torsor.inertia import MassProperties
from torsor.model.cameras import NEAR, Camera, centered_intrinsics, checked_size, focal_length
from torsor.model.configurations import PerJoint
from torsor.model.coordinates import name_list
from torsor.model.description import GRAVITY
from torsor.model.edits import with_sensors
from torsor.model.fluids import Fluid
from torsor.model.loops import Loop
from torsor.model.quarter_turns import squared
from torsor.model.scene import (
    SEPARATOR,
    PairRule,
    PlacedRobot,
    Scene,
    Thing,
    findings_in,
    frame_of,
    link_names,
    links_among,
    links_called,
    own_cameras,
    own_sensors,
    with_exclusions,
)
from torsor.model.sensors import Sensor, Touched
from torsor.model.surfaces import PLAIN, VECTORS, SurfaceOptions
from torsor.records import read_only
from torsor.robot import Robot
from torsor.robot.robot import require_robot
from torsor.simulation.build import entities
from torsor.simulation.sensors.mounting import mounted

Shapes: TypeAlias = Shape | Terrain | Sequence[Shape | Terrain | tuple[Shape | Terrain, ArrayLike]]
Names: TypeAlias = str | Iterable[str]


class World:
    """Ground, bodies and robots, each with a name and a place. A robot's link is called "robot::link".

    Every `add_` method takes the options of a surface: `friction`, `restitution`, `torsional_friction`,
    `rolling_friction`, `stiffness`, `damping`, `group`, `mask`, `friction_direction`, `cross_friction`,
    `friction_frame`, `surface_velocity` and `surface_spin`. One that fails leaves the world as it was.
    """

    __slots__ = (
        "_cameras",
        "_findings",
        "_loops",
        "_names",
        "_rules",
        "_sensors",
        "_settings",
        "_shapes",
        "_standing",
        "_things",
    )

    def __init__(self, *, gravity: ArrayLike = GRAVITY) -> None:
        self._settings = Scene(gravity=gravity)  # With nothing in it.
        self._sensors: dict[str, Sensor] = {}
        self._cameras: dict[str, Camera] = {}
        self._loops: dict[str, Loop] = {}
        self._things: dict[str, Thing] = {}
        self._shapes: list[Shaped] = []  # Of each thing.
        self._names: set[str] = set()  # Of the things and their links.
        self._rules: list[PairRule] = []
        self._findings: list[Finding] = []
        self._standing: tuple[Arrangement, Array] | None = None

    @staticmethod
    def load(
        path: str | os.PathLike[str], *, packages: Packages = (), args: Args = None, sensors: bool | None = None
    ) -> "World":
        """An SDF world, an MJCF scene or any robot's file, with the options of `torsor.load`. It adds no ground.

        `sensors` is True for all of the file's, and False for none. By default it has all but a URDF's.
        """
        if not isinstance(sensors, bool | None):
            raise ArgumentError(f"sensors must be True, False or None, not {sensors!r}.")
        scene = _sensing(read_scene(path, packages=packages, args=args), sensors)
        things = list(map(entities.closed, scene.things))
        findings = (*scene.findings, *(finding for _, own in things for finding in own))
        try:
            return world_of(dataclasses.replace(scene, things=tuple(thing for thing, _ in things), findings=findings))
        except ArgumentError as error:  # Such as a shape too small to collide: the fault is the file's.
            raise ModelError(str(error), os.fspath(path)) from None

    def __reduce__(self) -> tuple[Any, ...]:
        return world_of, (self.scene,)

    def __repr__(self) -> str:
        robots = sum(isinstance(thing, PlacedRobot) for thing in self._things.values())
        return f"<World: {robots} robots, {len(self._things) - robots} bodies>"

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the bodies and robots, in the order in which they were added."""
        return tuple(self._things)

    @property
    def link_names(self) -> tuple[str, ...]:
        """Every body and "robot::link". The ids of rays and of a camera's segmentation are places in this."""
        return tuple(name for thing in self._things.values() for name in link_names(thing))

    @property
    def camera_names(self) -> tuple[str, ...]:
        """The names of the cameras that were added, and of its files'. A robot's own is "robot::camera"."""
        return tuple(self._cameras)

    @property
    def gravity(self) -> Array:
        """(3,): the acceleration of gravity, in m/s²."""
        return read_only(self._settings.gravity)

    @property
    def report(self) -> Report:
        """What was doubtful in its robots and meshes, and each pair of links that was excluded without being asked."""
        robots = (thing for thing in self._things.values() if isinstance(thing, PlacedRobot))
        rounded = (finding for robot in robots for finding in findings_in(robot.name, squared(robot.model).findings))
        return Report([*self._findings, *rounded, *(finding for shapes in self._shapes for finding in shapes.findings)])

    @property
    def scene(self) -> Scene:
        """The immutable description."""
        contents = {"things": self._things.values(), "rules": self._rules, "sensors": self._sensors.values()}
        fields: dict[str, Any] = {name: tuple(items) for name, items in contents.items()}
        fields["cameras"] = tuple(self._cameras.values())
        return dataclasses.replace(
            self._settings, findings=tuple(self._findings), loops=tuple(self._loops.values()), **fields
        )

    # Building

    def add_ground(self, *, height: float = 0.0, name: str = "ground", **surface: Unpack[SurfaceOptions]) -> None:
        """A level plane without end, solid below."""
        self.add_body(name, Plane(), position=(0, 0, float(fixed(height, "height", ()))), static=True, **surface)

    def add_body(
        self,
        name: str,
        shape: Shapes,
        *,
        mass: float | None = None,
        density: float | None = None,
        mass_properties: MassProperties | None = None,
        position: ArrayLike = (0.0, 0.0, 0.0),
        quaternion: ArrayLike = (1.0, 0.0, 0.0, 0.0),
        velocity: ArrayLike = (0.0, 0.0, 0.0),
        angular_velocity: ArrayLike = (0.0, 0.0, 0.0),
        static: bool = False,
        scripted: bool = False,
        decompose: bool = True,
        **surface: Unpack[SurfaceOptions],
    ) -> None:
        """A rigid body of one shape, or of a list of shapes and (shape, pose). Its motion is its origin's.

        A free body needs one of `mass`, `density` and `mass_properties`. A `static` one never moves, and a `scripted`
        one goes where it is told. A mesh collides by its triangles, or if it moves and `decompose` is off, as its hull.
        """
        if static and scripted:
            raise ArgumentError(f'"{name}" cannot be both static and scripted.')
        kind: Literal["static", "scripted", "free"] = "static" if static else "scripted" if scripted else "free"
        motion = entities.Motion(position, quaternion, velocity, angular_velocity)
        amount = entities.Amount(mass, density, mass_properties)
        self._add(*entities.body(self._checked(name), kind, shape, motion, amount, surface, bool(decompose)))

    def add_robot(
        self,
        name: str,
        robot: Robot,
        *,
        q: PerJoint | None = None,
        v: PerJoint | None = None,
        pose: ArrayLike | None = None,
        self_collision: bool = True,
        srdf: str | os.PathLike[str] | None = None,
        actuated: str | Iterable[str] | None = None,
        decompose: bool | None = None,
        sensors: bool | Names | None = None,
        **surface: Unpack[SurfaceOptions],
    ) -> None:
        """A robot at `q`, or else at neutral clipped to its limits. `pose` is where its base stands, fixed or floating.

        Links that a joint joins never collide. Nor do the pairs that `srdf` disables or, with no such file, those that
        overlap at neutral. A moving link's mesh collides by its triangles, unless its file asks for its hull, as
        MJCF's do. `decompose` is True for the triangles of all, and False for the hulls.

        `actuated` names the joints that may be driven, in place of the robot's own list. `sensors` says which of
        its file's sensors run: True for all, False for none, or their names. By default, all but a URDF's do.
        """
        require_robot(robot)
        excluded, findings = (None, []) if srdf is None else read_exclusions(srdf, robot.model)
        model = robot.model if srdf is None else with_file_groups(robot.model, srdf)
        model = entities.adapted(with_sensors(model, sensors), self.gravity, actuated, surface)
        placed = entities.robot(self._checked(name), model, q, v, pose)
        and_overlaps = excluded is None and model.exclude_overlaps
        placed, rules = with_exclusions(placed, (*(excluded or ()), *model.excluded), and_overlaps=and_overlaps)
        decompose = None if decompose is None else bool(decompose)
        placed = placed._replace(self_collision=bool(self_collision), decompose=decompose)
        if model.fluid is not None and self._settings.fluid is None:
            message = "its file has a fluid, and this world has none. Use `World.load`, or call `set_fluid` first."
            findings.append(Finding("warning", "lost-fluid", message, None, model.links[0].file))
        if not model.coordinates.nv and any(actuator.adhesion for actuator in model.actuators):
            message = (
                "a robot with no joint takes no control, so its adhesion does nothing. Attach it to one that moves."
            )
            findings.append(Finding("warning", "unsupported", message, None, model.links[0].file))
        self._add(placed, findings_in(name, (*robot.report, *findings)))
        self._rules += rules

    def add_loop(
        self,
        name: str,
        type: Literal["point", "hinge", "weld"],
        first: str,
        second: str | None = None,
        *,
        pose: ArrayLike | None = None,
        second_pose: ArrayLike | None = None,
        axis: ArrayLike = (1.0, 0.0, 0.0),
        active: bool = True,
        stiffness: ArrayLike = math.inf,
        damping: ArrayLike = 0.0,
    ) -> None:
        """Holds a pose in a body or a frame to one in another, which may be scripted, or else in the world.

        With no `second_pose`, it holds the two as they are at the start, and whenever `sim.set("name.active", True)`
        switches it on again. With a `stiffness` it gives way. That and `damping` are one number, or [angular, linear].
        """
        options: dict[str, Any] = {"axis": axis, "active": active, "stiffness": stiffness, "damping": damping}
        loop = Loop(self._checked(name), type, first, second, pose=pose, second_pose=second_pose, **options)
        if name in self._loops or SEPARATOR in name:
            raise ArgumentError(f'A loop needs a name of its own, with no "{SEPARATOR}" in it, not "{name}".')
        entities.check_ends(loop, self._things)
        self._loops[name] = loop

    def set_fluid(self, *, density: float = 0.0, viscosity: float = 0.0, wind: ArrayLike = (0.0, 0.0, 0.0)) -> None:
        """Fills the world with a fluid, which drags on each link as on the box that has its mass and inertia.

        Air has a `density` of 1.2 kg/m³ and a `viscosity` of 1.8e-5 Pa·s. There is no buoyancy.
        """
        self._settings = dataclasses.replace(self._settings, fluid=Fluid(density, viscosity, wind))

    def exclude(self, first: str, second: str) -> None:
        """The two never touch. Each is a body, a whole robot, or a link such as "arm::wrist"."""
        self._add_rule(PairRule(first, second, None))

    def set_pair(self, first: str, second: str, **material: Unpack[SurfaceOptions]) -> None:
        """Gives two bodies, robots or links these materials where they touch, in place of the mix of their own.

        A number that a simulation's `set` later gives to either of them comes before this.
        """
        given = {name: value for name, value in material.items() if value is not None}
        if given.keys() & {"group", "mask"}:
            raise ArgumentError("A pair has no group or mask. To keep the two from touching, use exclude.")
        if own := given.keys() & {*VECTORS, "cross_friction", "friction_frame"}:
            raise ArgumentError(f"A pair has no {min(own)}. Give it to one of the two.")
        surface = PLAIN.changed(given)
        given |= {"damping": surface.damping} if "stiffness" in given else {}
        self._add_rule(PairRule(first, second, {name: getattr(surface, name) for name in given}))

    def add_sensor(
        self,
        name: str,
        type: str,
        on: str | Sequence[str],
        *,
        pose: ArrayLike | None = None,
        noise: ArrayLike = 0.0,
        bias: ArrayLike = 0.0,
        resolution: ArrayLike = 0.0,
        latency: float = 0.0,
        period: float = 0.0,
        cutoff: float = math.inf,
        min_distance: float = 0.0,
        max_distance: float = math.inf,
        reference: str | None = None,
        zone: Primitive | None = None,
        other: str | None = None,
        data: str | Iterable[str] = "found",
        count: int = 1,
        reduce: str = "none",
        points: ArrayLike | None = None,
        directions: ArrayLike | None = None,
        exclude: Names = (),
    ) -> None:
        """A sensor on a body or a frame such as "dog::base", or as its type needs, a joint, an actuator or a tendon.

        `noise` is a standard deviation. It, `bias` and `resolution` are one number, or one for each of the reading's.
        A pose or a velocity may be seen from a `reference` frame, and a wrench in the axes of one.
        Contacts may count only in a `zone` at the sensor's pose, and only with one `other` thing or link.
        `data`, `count` and `reduce` say what "contacts" lists of them.
        A "contact_summary" may be on a list of one robot's links. A "height_scan" looks down at its `points`, and a
        "lidar" along its `directions`. Rays pass through the things and links that `exclude` names. Those of a
        "range" or a "lidar" also pass through whatever is nearer than `min_distance`.
        """
        if self._checked(name) in self._sensors:
            raise ArgumentError(f'The world already has a sensor called "{name}". Give another name.')
        options: dict[str, Any] = {"noise": noise, "bias": bias, "resolution": resolution, "cutoff": cutoff}
        options |= {"latency": latency, "period": period, "max_distance": max_distance, "reference": reference}
        options |= {"zone": zone, "other": () if other is None else (Touched(other),), "count": count, "reduce": reduce}
        options |= {"points": points, "directions": directions, "exclude": name_list(exclude, "body, robot or link")}
        options["min_distance"] = min_distance
        if not isinstance(on, str):
            if type != "contact_summary" or not (links := name_list(on, "link")):
                raise ArgumentError(f'A sensor is on a name, or a "contact_summary" on a list of links, not on {on!r}.')
            on, options["own"] = links[0], tuple(map(Touched, links))
        sensor = Sensor(name, type, on, pose=pose, data=name_list(data, "datum"), **options)
        self._sensors[name] = mounted(sensor, self._things).sensor

    def add_camera(
        self,
        name: str,
        on: str | None = None,
        *,
        pose: ArrayLike | None = None,
        size: tuple[int, int] = (64, 48),
        fov: float | None = None,
        intrinsics: ArrayLike | None = None,
        extent: float | None = None,
        near: float = NEAR,
        far: float = math.inf,
        mode: str = "fixed",
        target: str | None = None,
        exclude: Names = (),
    ) -> None:
        """A camera on a body or a frame, or else in the world. It looks along its z, with x to the right and y down.

        `size` is its width and height. `fov` is vertical, and 1 rad unless it or OpenCV's `intrinsics` is given.
        With an `extent` it is orthographic, and its image is that many metres high.
        It sees the depths from `near` to `far`, and none of the things and links that `exclude` names.
        """
        if self._checked(name) in self._cameras:
            raise ArgumentError(f'The world already has a camera called "{name}". Give another name.')
        size = checked_size(size)
        if sum(each is not None for each in (fov, intrinsics, extent)) > 1:
            raise ArgumentError("A camera's intrinsics say its field of view. Give either those or fov, or an extent.")
        if extent is not None:
            intrinsics = centered_intrinsics(size, size[1] / positive(extent, "extent"))
        elif intrinsics is None:
            intrinsics = centered_intrinsics(size, focal_length(size[1], 1.0 if fov is None else fov))
        options: dict[str, Any] = {"pose": pose, "near": near, "far": far, "mode": mode, "target": target}
        options["is_orthographic"] = extent is not None
        hidden = name_list(exclude, "body, robot or link")
        camera = Camera(name, on, size=size, intrinsics=intrinsics, exclude=hidden, **options)
        for frame in filter(None, (on, target)):
            frame_of(self._things, frame)
        links_among(self._things, hidden)
        self._cameras[name] = camera

    # Questions

    def contacts(self, *, margin: float = 0.0) -> Contacts:
        """The points where things touch, or are within `margin` of it, as they were placed.

        Two that never move do not count.
        """
        arrangement, frames = self._stood()
        found = arrangement.contacts_at(frames, checked_margin(margin))
        bodies = arrangement.names[arrangement.links_of(found)]
        return Contacts(found["point"].copy(), found["normal"].copy(), found["distance"].copy(), bodies)

    def raycast(
        self, origins: ArrayLike, directions: ArrayLike, *, max_distance: float = math.inf, exclude: Names = ()
    ) -> Array:
        """How far each ray goes before it crosses a surface, or inf. It passes through all that `exclude` names."""
        return self._cast(origins, directions, max_distance, exclude, is_whole=False).distances()

    def ray_hits(
        self, origins: ArrayLike, directions: ArrayLike, *, max_distance: float = math.inf, exclude: Names = ()
    ) -> RayHits:
        """The distance, point, normal, body and id that each ray hits. See `raycast`."""
        return self._cast(origins, directions, max_distance, exclude, is_whole=True).hits(self._stood()[0])

    def checker(self, name: str) -> Checker:
        """Tests configurations of that robot, among everything else as it is now."""
        return checker_among(name, list(self._things.values()), self._shapes, self._rules)

    def _cast(self, origins: Any, directions: Any, reach: Any, exclude: Names, *, is_whole: bool) -> RayQuery:
        arrangement, frames = self._stood()
        seen = arrangement.ray_filter(links_among(self._things, name_list(exclude, "body, robot or link")))
        query = RayQuery(*checked_rays(origins, directions), reach, seen, (), is_whole=is_whole)
        query.cast_in(arrangement.space_at(frames))
        return query

    def _stood(self) -> tuple[Arrangement, Array]:
        if self._standing is None:
            self._standing = standing(list(self._things.values()), self._shapes, excluded_by(self._rules, self._things))
        return self._standing

    def _checked(self, name: str) -> str:
        if not isinstance(name, str) or not name:
            raise ArgumentError(f"The first argument is a name, which must be text and not empty, not {name!r}.")
        return str(name)

    def _add(self, thing: Thing, findings: Iterable[Finding]) -> None:
        names = {thing.name, *link_names(thing)}
        if taken := names & self._names:
            raise ArgumentError(f'The world already has something called "{min(taken)}". Give another name.')
        if not isinstance(thing, PlacedRobot):
            within_range(thing.pose)
        self._shapes.append(ready(thing))
        self._things[thing.name] = thing
        self._standing = None
        self._names |= names
        self._sensors |= {sensor.name: sensor for sensor in own_sensors(thing)}
        self._cameras |= {camera.name: camera for camera in own_cameras(thing)}
        self._findings += findings

    def _add_rule(self, rule: PairRule) -> None:
        for name in (rule.first, rule.second):
            links_called(self._things, name)
        self._rules.append(rule)
        self._standing = None


def _sensing(scene: Scene, wanted: bool | None) -> Scene:
    """A file's scene with all of its sensors, with none, or for `None` with those that are active."""
    things = (
        t._replace(model=with_sensors(t.model, wanted)) if isinstance(t, PlacedRobot) else t for t in scene.things
    )
    chosen = (sensor for sensor in scene.sensors if (sensor.active if wanted is None else wanted))
    sensors = tuple(dataclasses.replace(sensor, active=True) for sensor in chosen)
    return dataclasses.replace(scene, things=tuple(things), sensors=sensors)


def world_of(scene: Scene) -> World:
    world = World()
    world._settings = Scene(gravity=scene.gravity, dt=scene.dt, mixing=scene.mixing, fluid=scene.fluid)
    world._loops = {loop.name: loop for loop in scene.loops}
    world._sensors = {sensor.name: sensor for sensor in scene.sensors}
    world._cameras = {camera.name: camera for camera in scene.cameras}
    for thing in scene.things:
        world._add(thing, ())
    for rule in scene.rules:
        world._add_rule(rule)
    world._findings += scene.findings
    return world
