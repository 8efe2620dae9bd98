"""The immutable description of a robot."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, get_args

import numpy as np

from torsor.arguments import Array, fixed
from torsor.compiler.trace import may_be_nonzero
from torsor.compiler.trace.graph import Graph
from torsor.compiler.trace.traced import find_graph
from torsor.errors import ModelError, suggestion
from torsor.findings import Finding
from torsor.geometry import Mesh
from torsor.model.actuators import Actuator
from torsor.model.cameras import Camera
from torsor.model.coordinates import Coordinates
from torsor.model.fluids import Fluid
from torsor.model.joints import Joint
from torsor.model.loops import Coupling, Loop, completed, poses_of_links
from torsor.model.parts import Frame, Link, Part
from torsor.model.sensors import PartKind, Sensor
from torsor.model.tendons import Tendon
from torsor.model.topology import by_name, depth_first
from torsor.records import Record
from torsor.spatial.transforms import checked_pose

WORLD = "world"  # The one link that needs no declaring.
GRAVITY = (0.0, 0.0, -9.81)


@dataclass(frozen=True, eq=False, repr=False)
class Model(Record):
    """A tree of links and joints, checked and put in depth-first order when it is made."""

    name: str
    links: tuple[Link, ...]
    joints: tuple[Joint, ...]
    _: KW_ONLY
    frames: tuple[Frame, ...] = ()  # Besides the links.
    loops: tuple[Loop | Coupling, ...] = ()
    idle_loops: tuple[Loop | Coupling, ...] = ()  # Those that are not active end up here. Only a simulation has them.
    tendons: tuple[Tendon, ...] = ()
    actuators: tuple[Actuator, ...] = ()
    sensors: tuple[Sensor, ...] = ()
    cameras: tuple[Camera, ...] = ()
    excluded: tuple[tuple[str, str], ...] = ()  # Pairs of links that never touch, besides those that a joint joins.
    exclude_overlaps: bool = True  # Whether links that overlap at neutral never touch either.
    placement: Any = None  # The pose of a fixed root in the world.
    gravity: Any = GRAVITY
    actuated: frozenset[str] | None = None  # The driven joints, if the file says which. Else those of `actuators`.
    configurations: tuple[tuple[str, Mapping[str, Any]], ...] = ()  # Names, each with positions by joint.
    controls: tuple[tuple[str, Mapping[str, float]], ...] = ()  # Those of them that have controls, by actuator.
    groups: tuple[tuple[str, tuple[str, ...]], ...] = ()  # Names, each with joints that have coordinates.
    dt: float | None = None  # The step, and the fluid, of the file's world.
    fluid: Fluid | None = None
    findings: tuple[Finding, ...] = ()  # The reader's. Those that follow from the model itself are in `checks`.
    coordinates: Coordinates = field(init=False)

    def __post_init__(self) -> None:
        links, joints = depth_first(self.links, self.joints)
        by_name([*links, *self.frames])
        names = {link.name for link in links}
        for frame in self.frames:
            if frame.link not in names:
                raise frame.error(f'its link "{frame.link}" is not declared. {suggestion(frame.link, names)}')
        if strays := {name for pair in self.excluded for name in pair} - names:
            raise ModelError(f'"{min(strays)}" is excluded from contact, but is not a declared link.', links[0].file)
        self._store(
            links=links,
            joints=joints,
            placement=checked_pose(self.placement, "pose"),
            gravity=fixed(self.gravity, "gravity", (3,)),
            coordinates=Coordinates(joints),
        )
        for _, positions in self.configurations:
            self.coordinates.configuration(positions)
        loops = self._checked_loops() if self.all_loops else ()
        self._store(loops=tuple(k for k in loops if k.active), idle_loops=tuple(k for k in loops if not k.active))
        self._store(**{name: tuple(getattr(self, name)) for name in ("tendons", "actuators", "sensors", "cameras")})
        if self.tendons or self.actuators or self.sensors or self.cameras:
            self._check_references()

    def __repr__(self) -> str:
        return f"<Model {self.name!r}: {len(self.links)} links, {len(self.joints)} joints>"

    @cached_property
    def graph(self) -> Graph | None:
        """The trace that some of its numbers are values of, if they are."""
        return find_graph([list(vars(part).values()) for part in (*self.links, *self.joints)])

    @property
    def frame_names(self) -> tuple[str, ...]:
        return tuple(part.name for part in (*self.links, *self.frames))

    @property
    def all_loops(self) -> tuple[Loop | Coupling, ...]:
        return (*self.loops, *self.idle_loops)

    def link_and_pose(self, name: str) -> tuple[str, Array]:
        """The link that one of its frames or links is on, and the pose in that."""
        return next(((frame.link, frame.pose) for frame in self.frames if frame.name == name), (name, np.eye(4)))

    def subtree(self, link: str) -> list[str]:
        """A link, and all that it carries."""
        links = {link: None}
        for joint in self.joints:
            if joint.parent in links:
                links[joint.child] = None
        return list(links)

    def part_names(self, kind: PartKind) -> tuple[str, ...]:
        return self.frame_names if kind == "frame" else tuple(part.name for part in getattr(self, f"{kind}s"))

    @property
    def mesh_files(self) -> list[str]:
        shapes = (geometry.shape for link in self.links for geometry in link.visuals + link.collisions)
        return list(dict.fromkeys(shape.resource for shape in shapes if isinstance(shape, Mesh)))

    @property
    def floating_joint(self) -> Joint | None:
        """The joint on which the whole robot floats: above the root, or the only one below a root without mass."""
        on_top = [joint for joint in self.joints if joint.parent in (None, self.links[0].name)]
        if not on_top or on_top[0].type != "floating":
            return None
        bare_root = self.links[0].name == WORLD or not may_be_nonzero(self.links[0].mass)
        return on_top[0] if on_top[0].parent is None or (len(on_top) == 1 and bare_root) else None

    @property
    def actuated_joints(self) -> tuple[str, ...]:
        """The actuated joints among those with coordinates. Driving a follower drives its leader."""
        places = self.coordinates.places
        joints = self.coordinates.joints
        if self.actuated is None and not self.actuators:
            return tuple(name for name, joint in joints.items() if joint.type != "floating")
        geared = (name for actuator in self.actuators for name, gear in actuator.gears.items() if np.any(gear))
        driven = {places[name].owner for name in (geared if self.actuated is None else self.actuated) if name in places}
        return tuple(name for name in joints if name in driven)

    def _check_references(self) -> None:
        """Refuses a tendon, an actuator, a sensor or a camera that names what the model does not have."""
        known = {kind: set(self.part_names(kind)) for kind in get_args(PartKind)}
        balls = {joint.name for joint in self.joints if joint.type == "ball"}
        links = {link.name for link in self.links}
        for tendon in by_name(self.tendons).values():
            self.coordinates.check_scalars(tendon, tendon.gears)
            _require(tendon, tendon.frames, "frame", known["frame"])
        for actuator in by_name(self.actuators).values():
            self.coordinates.check_scalars(actuator, (j for j, gear in actuator.gears.items() if not np.ndim(gear)))
            _require(actuator, (j for j, gear in actuator.gears.items() if np.ndim(gear)), "ball joint", balls)
            _require(actuator, actuator.frames, "frame", known["frame"])
            _require(actuator, filter(None, [actuator.tendon]), "tendon", known["tendon"])
            _require(actuator, filter(None, [actuator.adhesion]), "link", links)
        for sensor in by_name(self.sensors).values():
            _require(sensor, [sensor.on], sensor.kind.on, known[sensor.kind.on])
            _require(sensor, sensor.other_frames, "frame", known["frame"])
        for camera in by_name(self.cameras).values():
            _require(camera, [camera.on or "", *camera.frames], "frame", known["frame"])

    def _checked_loops(self) -> tuple[Loop | Coupling, ...]:
        for loop in by_name(self.all_loops).values():
            if isinstance(loop, Coupling):
                self.coordinates.check_scalars(loop, loop.terms)
        neutral = poses_of_links(self.links[0].name, self.joints, self.coordinates, self.coordinates.neutral())
        return tuple(completed(loop, neutral, WORLD) if isinstance(loop, Loop) else loop for loop in self.all_loops)


def _require(part: Part, names: Iterable[str], kind: str, known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            what = "link or frame" if kind == "frame" else kind
            raise part.error(f'it is on "{name}", which is no {what}. {suggestion(name, known)}')
