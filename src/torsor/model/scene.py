"""The immutable description of a world: placed robots and bodies, and the rules for pairs of them."""

import dataclasses
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from torsor.arguments import Array, fixed
from torsor.errors import ArgumentError, quoted, unknown_name
from torsor.findings import Finding
from torsor.geometry import Mesh
from torsor.inertia import MassProperties
from torsor.model.cameras import Camera
from torsor.model.checks import report
from torsor.model.configurations import start_pose
from torsor.model.description import GRAVITY, WORLD, Model
from torsor.model.fluids import Fluid
from torsor.model.loops import Loop
from torsor.model.parts import Geometry
from torsor.model.sensors import PartKind, Sensor, Touched
from torsor.model.surfaces import Mixing
from torsor.records import Record, read_only

SEPARATOR = "::"


class Body(NamedTuple):
    """One rigid thing. A scripted one goes where it is told, and nothing can push it."""

    name: str
    kind: Literal["free", "static", "scripted"]
    shapes: tuple[Geometry, ...]
    pose: Array
    velocity: Array  # [ω, v] of its origin, in world axes.
    mass_properties: MassProperties | None = None  # Of a free one.
    decompose: bool | None = None  # Whether a mesh that moves is its triangles or its hull. `None`: as its file says.
    visuals: tuple[Geometry, ...] | None = None  # `None` if it looks as it collides.
    principal_axes: Array | None = None  # As a link's.

    @property
    def drawn(self) -> tuple[Geometry, ...]:
        return self.shapes if self.visuals is None else self.visuals


class PlacedRobot(NamedTuple):
    name: str
    model: Model
    q: Array
    v: Array
    self_collision: bool = True
    excluded: tuple[tuple[str, str], ...] | None = None  # Pairs of links. `None`: those that overlap at neutral.
    decompose: bool | None = None
    adherents: tuple[tuple[str, tuple[Touched, ...]], ...] = ()  # Actuators whose adhesion is on other things' shapes.


class PairRule(NamedTuple):
    """Each name is that of a body, a whole robot or one link. With no `options`, the two never touch."""

    first: str
    second: str
    options: Mapping[str, Any] | None  # Fields of a `Surface`, in place of the mix of the two.


Thing: TypeAlias = Body | PlacedRobot


@dataclass(frozen=True, eq=False, repr=False)
class Scene(Record):
    things: tuple[Thing, ...] = ()
    rules: tuple[PairRule, ...] = ()
    sensors: tuple[Sensor, ...] = ()
    gravity: Any = GRAVITY
    dt: float | None = None  # The step that a file asks for.
    mixing: Mixing = "geometric"
    findings: tuple[Finding, ...] = ()
    loops: tuple[Loop, ...] = ()  # Between frames of any things. With no second pose, one holds them as it finds them.
    fluid: Fluid | None = None
    cameras: tuple[Camera, ...] = ()

    def __post_init__(self) -> None:
        self._store(gravity=fixed(self.gravity, "gravity", (3,)))


def placed_shapes(shape: Any) -> list[tuple[Any, Any]]:
    """A shape, one (shape, pose), or a list of both."""
    is_pair = isinstance(shape, tuple) and len(shape) == 2 and _is_pose(shape[1])
    items = shape if isinstance(shape, list | tuple) and not is_pair else [shape]
    return [tuple(item) if isinstance(item, list | tuple) and len(item) == 2 else (item, None) for item in items]


def _is_pose(item: Any) -> bool:
    return isinstance(item, np.ndarray) or (isinstance(item, list | tuple) and len(item) == 4)


def at_rest(name: str, model: Model) -> PlacedRobot:
    """A robot at neutral, clipped to its limits."""
    return PlacedRobot(name, model, read_only(start_pose(model)), read_only(np.zeros(model.coordinates.nv)))


def with_exclusions(
    robot: PlacedRobot, pairs: Iterable[tuple[str, str]], *, and_overlaps: bool
) -> tuple[PlacedRobot, list[PairRule]]:
    """The robot, and the rules for its scene, by which these pairs of its links never touch.

    With `and_overlaps`, nor do those that overlap at neutral.
    """
    if not and_overlaps:
        return robot._replace(excluded=tuple(pairs)), []
    prefix = robot.name + SEPARATOR
    return robot._replace(excluded=None), [PairRule(prefix + a, prefix + b, None) for a, b in pairs]


def scene_of(model: Model) -> Scene:
    """A robot on its own."""
    findings = tuple(findings_in(model.name, report(model)))
    return Scene(
        (at_rest(model.name, model),), gravity=model.gravity, dt=model.dt, fluid=model.fluid, findings=findings
    )


def findings_in(robot: str, findings: Iterable[Finding]) -> Iterator[Finding]:
    """A robot's, with the names that the scene has for its parts."""
    return (
        dataclasses.replace(finding, name=finding.name and robot + SEPARATOR + finding.name) for finding in findings
    )


def mesh_files(scene: Scene) -> list[str]:
    """The mesh files of its robots and of its bodies."""
    files = [file for thing in scene.things if isinstance(thing, PlacedRobot) for file in thing.model.mesh_files]
    bodies = (thing for thing in scene.things if isinstance(thing, Body))
    shapes = (geometry.shape for body in bodies for geometry in (*body.shapes, *(body.visuals or ())))
    return files + [shape.resource for shape in shapes if isinstance(shape, Mesh)]


def own_sensors(thing: Thing) -> list[Sensor]:
    """The active sensors of a robot's model, as the scene knows them."""
    sensors = () if isinstance(thing, Body) else thing.model.sensors
    return [sensor.renamed(thing.name + SEPARATOR) for sensor in sensors if sensor.active]


def own_cameras(thing: Thing) -> list[Camera]:
    """The cameras of a robot's model, as the scene knows them."""
    return [] if isinstance(thing, Body) else [camera.renamed(thing.name + SEPARATOR) for camera in thing.model.cameras]


def cameras_in(scene: Scene) -> list[Camera]:
    """All of a scene's cameras. That of a world lists its robots' own, and that of a lone robot does not."""
    own = (camera for thing in scene.things for camera in own_cameras(thing))
    return list({camera.name: camera for camera in (*own, *scene.cameras)}.values())


def full_name(kind: str, name: str, known: Collection[str], things: Iterable[str]) -> str:
    """The scene's name for a sensor or a camera. That of a robot's own needs no prefix if no other robot has one."""
    if isinstance(name, str) and name in known:
        return name
    fitting = [full for thing in things if (full := f"{thing}{SEPARATOR}{name}") in known]
    if len(fitting) > 1:
        raise ArgumentError(f'Several robots have a {kind} "{name}". Say which: {quoted(fitting)}.')
    if not fitting:
        hint = " A URDF's own run only if `add_robot` or `World.load` is given sensors=True." * (kind == "sensor")
        raise ArgumentError(f"{unknown_name(kind, name, known)}{hint}")
    return fitting[0]


def root_link(model: Model) -> str:
    """The link that stands for the whole robot: the first that is not its surroundings."""
    return model.links[int(model.links[0].name == WORLD and len(model.links) > 1)].name


def link_names(thing: Thing) -> list[str]:
    """A thing's links, as the scene knows them. A body is its own one link."""
    if isinstance(thing, Body):
        return [thing.name]
    return [thing.name + SEPARATOR + link.name for link in thing.model.links]


def links_called(things: Mapping[str, Thing], name: str) -> list[str]:
    """The names of all the links of a thing, or the one that has this name."""
    if isinstance(name, str):
        if name in things:
            return link_names(things[name])
        if any(owner in things and name in link_names(things[owner]) for owner in owners(name)):
            return [name]
    raise unknown_name("body, robot or link", name, [*things, *(n for t in things.values() for n in link_names(t))])


def links_among(things: Mapping[str, Thing], names: Iterable[str]) -> list[str]:
    """The links of all these things and links."""
    return [link for name in names for link in links_called(things, name)]


def site_of(things: Mapping[str, Thing], name: str, kind: PartKind = "frame") -> tuple[Thing, str]:
    """The thing that has a frame, or a part of another kind, of this name, and its own name for that.

    A whole thing has "".
    """

    def parts(thing: Thing) -> tuple[str, ...]:
        return () if isinstance(thing, Body) else thing.model.part_names(kind)

    if name in things:
        return things[name], ""
    for owner in owners(name):
        if owner in things and (own := name.removeprefix(owner + SEPARATOR)) in parts(things[owner]):
            return things[owner], own
    valid = [*things, *(thing.name + SEPARATOR + part for thing in things.values() for part in parts(thing))]
    raise unknown_name({"joint": "robot or joint", "frame": "body, robot or frame"}.get(kind, kind), name, valid)


def frame_of(things: Mapping[str, Thing], name: str) -> tuple[Thing, str]:
    """The thing that has a frame, and its own name for that. A body is its own frame, and a robot's is its root."""
    thing, own = site_of(things, name)
    return thing, own or (thing.name if isinstance(thing, Body) else root_link(thing.model))


def owners(name: str) -> Iterator[str]:
    """What a nested name may be inside of, the innermost first."""
    while name := name.rpartition(SEPARATOR)[0]:
        yield name
