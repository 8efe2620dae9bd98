"""What a sensor measures, and how far its readings are from the truth."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from torsor.arguments import Array, fixed, positive, real, whole_number
from torsor.errors import ArgumentError, suggestion
from torsor.geometry.shapes import Primitive
from torsor.limits import MAX_SENSED_CONTACTS, MAX_SENSOR_RAYS
from torsor.model.parts import Part, not_negative
from torsor.spatial.transforms import checked_pose

PartKind: TypeAlias = Literal["frame", "joint", "actuator", "tendon"]  # A link or a body is a frame too.


class SensorType(NamedTuple):
    on: PartKind
    labels: tuple[str, ...]  # Of its channels, unless those depend on the sensor.
    is_relative: bool = False  # Whether it is a pose or a velocity, as a reference frame sees it.
    is_wrench: bool = False


def _xyz(prefix: str) -> tuple[str, ...]:
    return tuple(prefix + axis for axis in "xyz")


SENSOR_TYPES = {
    "encoder": SensorType("joint", ()),
    "joint_velocity": SensorType("joint", ()),
    "joint_effort": SensorType("joint", ()),
    "force_torque": SensorType("joint", _xyz("t") + _xyz("f"), is_wrench=True),
    "torque": SensorType("joint", _xyz("t"), is_wrench=True),
    "force": SensorType("joint", _xyz("force_"), is_wrench=True),
    "imu": SensorType("frame", _xyz("w") + _xyz("a")),
    "gyro": SensorType("frame", _xyz("w")),
    "accelerometer": SensorType("frame", _xyz("a")),
    "velocimeter": SensorType("frame", _xyz("v")),
    "position": SensorType("frame", _xyz(""), is_relative=True),
    "orientation": SensorType("frame", ("qw", *_xyz("q")), is_relative=True),
    **{f"{axis}_axis": SensorType("frame", _xyz(""), is_relative=True) for axis in "xyz"},
    "linear_velocity": SensorType("frame", _xyz("v"), is_relative=True),
    "angular_velocity": SensorType("frame", _xyz("w"), is_relative=True),
    "linear_acceleration": SensorType("frame", _xyz("a")),
    "angular_acceleration": SensorType("frame", _xyz("dw")),
    "subtree_center": SensorType("frame", _xyz("")),
    "subtree_velocity": SensorType("frame", _xyz("v")),
    "subtree_angular_momentum": SensorType("frame", _xyz("l")),
    "contact": SensorType("frame", _xyz("f")),
    "touch": SensorType("frame", ("force",)),
    "contacts": SensorType("frame", ()),
    "contact_summary": SensorType("frame", ()),
    "range": SensorType("frame", ("distance",)),
    "rangefinder": SensorType("frame", ("distance",)),
    "lidar": SensorType("frame", ()),
    "height_scan": SensorType("frame", ()),
    **{f"actuator_{label}": SensorType("actuator", (label,)) for label in ("length", "velocity", "force")},
    **{f"tendon_{label}": SensorType("tendon", (label,)) for label in ("length", "velocity")},
    **{f"tendon_{part}_force": SensorType("tendon", ("force",)) for part in ("actuator", "limit")},
}
OF_COORDINATES = ("encoder", "joint_velocity", "joint_effort")  # They have a channel for each joint.
OF_RAYS = ("range", "rangefinder", "lidar", "height_scan")

_SCANNED_CELLS, _SCAN_SPACING = (17, 11), 0.1  # The default height scan, which is the usual one for a quadruped.
_SCAN_START = 100.0  # In metres above its sensor, for a point that has no z.
_LIDAR_BEAMS = 360

# What a "contacts" sensor can say of a contact, in the order in which it does, and how it can choose among them.
CONTACT_DATA = {
    "found": ("found",),
    "force": ("fn", "f1", "f2"),
    "torque": ("tn", "t1", "t2"),
    "distance": ("distance",),
    "point": _xyz(""),
    "normal": _xyz("n"),
    "tangent": _xyz("t"),
}
SUMMARY = ("touched", *_xyz("f"), "peak_force", "air_time", "contact_time", "flight_time")  # Of each link.
REDUCTIONS = ("none", "deepest", "strongest", "net")


class Touched(NamedTuple):
    """One side of the contacts that a sensor counts: a link, a body or a robot, or only one shape of a link."""

    name: str
    shape: int | None = None  # Among the link's collision shapes.


@dataclass(frozen=True, eq=False)
class Sensor(Part):
    """A sensor's description.

    `on` is a name in the scene, of the kind that `SENSOR_TYPES` gives. `pose` is in that frame, or in the joint's child
    link. A model's own sensors have the model's names.

    `noise` (a standard deviation), `bias` and `resolution` are one number, or one for each of the reading's.
    """

    type: str
    on: str
    _: KW_ONLY
    pose: Any = None
    noise: Any = 0.0
    bias: Any = 0.0
    resolution: Any = 0.0
    latency: float = 0.0  # In seconds, as is the period.
    period: float = 0.0  # With none, it reads at every step.
    cutoff: float = math.inf  # Each number is clipped to ± this.
    max_distance: float = math.inf  # Of one that casts rays. A lone ray is along its z axis.
    min_distance: float = 0.0  # Of a "range" or a "lidar". Its rays start there, and pass through what is nearer.
    # The frame that it is seen from, at `reference_pose` in that. `None` is the world. A wrench takes only its axes.
    reference: str | None = None
    reference_pose: Any = None
    is_reaction: bool = False  # Whether a joint's wrench is read as the child puts it on the parent.
    zone: Primitive | None = None  # At its pose. Contacts count only there.
    # The contacts' first side. `None` is its link, and () is anything. A "contact_summary" has a row for each.
    own: tuple[Touched, ...] | None = None
    other: tuple[Touched, ...] = ()
    data: tuple[str, ...] = ("found",)  # This and the next two are for "contacts".
    count: int = 1
    reduce: str = "none"
    points: Any = None  # (rays, 3): where a height scan's rays start, in axes that are level and have its heading.
    directions: Any = None  # (rays, 3): a lidar's, as unit vectors.
    exclude: tuple[str, ...] = ()  # The things and links that its rays pass through.
    active: bool = True  # Whether a world takes it from its model without being asked. A URDF's are not.
    _MAGNITUDES = ("pose", "reference_pose", "points", "min_distance")

    @property
    def kind(self) -> SensorType:
        return SENSOR_TYPES[self.type]

    @property
    def is_on_joint(self) -> bool:
        return self.kind.on == "joint"

    @property
    def chooses_contacts(self) -> bool:
        """Whether it goes through the last step's contacts. A plain "contact" has its link's load."""
        return self.type in ("touch", "contacts") or (self.type == "contact" and self.own is not None)

    @property
    def labels(self) -> tuple[str, ...]:
        """The names of its channels, unless those are of joints or of links."""
        if self.pattern is not None:
            return tuple(f"{'distance' if self.points is None else 'height'}{k}" for k in range(len(self.pattern)))
        if self.type != "contacts":
            return self.kind.labels
        each = [label for name in self.data for label in CONTACT_DATA[name]]
        return tuple(f"{label}{k}" if self.count > 1 else label for k in range(self.count) for label in each)

    @property
    def pattern(self) -> Array | None:
        """The points of a height scan, or the directions of a lidar."""
        pattern: Array | None = self.directions if self.points is None else self.points
        return pattern

    @property
    def other_frames(self) -> Iterator[str]:
        """The frames and links that it names, besides what it is on."""
        yield from filter(None, [self.reference])
        yield from (side.name for side in (*(self.own or ()), *self.other))
        yield from self.exclude

    def renamed(self, prefix: str, frame: Callable[[str], str] | None = None) -> "Sensor":
        """The sensor with a prefix on its names.

        `frame` gives a frame's new name, where that is more than the prefix.
        """
        frame = frame or prefix.__add__
        return dataclasses.replace(
            self,
            name=prefix + self.name,
            on=frame(self.on) if self.kind.on == "frame" else prefix + self.on,
            reference=self.reference and frame(self.reference),
            own=self.own and tuple(Touched(frame(name), shape) for name, shape in self.own),
            other=tuple(Touched(frame(name), shape) for name, shape in self.other),
            exclude=tuple(map(frame, self.exclude)),
        )

    def _check(self) -> None:
        if not isinstance(self.type, str) or self.type not in SENSOR_TYPES:
            raise ArgumentError(f'there is no sensor type "{self.type}". {suggestion(self.type, SENSOR_TYPES)}')
        if not all(isinstance(name, str) for name in (self.on, *self.other_frames)):
            raise ArgumentError("what it is on, and whatever else it refers to, must be given by name.")
        self._store(**{name: checked_pose(getattr(self, name), name) for name in ("pose", "reference_pose")})
        for name in ("noise", "bias", "resolution", "latency", "period"):
            numbers = real(getattr(self, name), name)
            is_time = name in ("latency", "period")
            if numbers.ndim > (not is_time) or not all(map(math.isfinite, numbers.flat)):
                raise ArgumentError(f"{name} must be a finite number{'' if is_time else ', or a list of them'}.")
            if name != "bias" and (numbers < 0).any():
                raise ArgumentError(f"{name} cannot be negative.")
            self._store(**{name: float(numbers) if is_time else numbers})
        for name in ("cutoff", "max_distance"):
            if not (isinstance(value := getattr(self, name), float) and value == math.inf):
                self._store(**{name: positive(value, name)})
        if self.reference is not None and not (self.kind.is_relative or self.kind.is_wrench):
            raise ArgumentError(f'a sensor of the type "{self.type}" has no reference.')
        self._check_contacts()
        self._check_rays()

    def _check_rays(self) -> None:
        if self.exclude and self.type not in OF_RAYS:
            raise ArgumentError("exclude is for a sensor that casts rays.")
        self._store(min_distance=not_negative(self.min_distance, "min_distance"))
        if self.min_distance and self.type not in ("range", "lidar"):
            raise ArgumentError('min_distance is for a "range" or a "lidar" sensor.')
        if self.min_distance >= self.max_distance:
            raise ArgumentError(f"min_distance must be less than max_distance, which is {self.max_distance:g} m.")
        for name, kind, checked in (("points", "height_scan", _scan_points), ("directions", "lidar", _beams)):
            if self.type == kind:
                self._store(**{name: checked(getattr(self, name))})
            elif getattr(self, name) is not None:
                raise ArgumentError(f'{name} are for a "{kind}" sensor.')

    def _check_contacts(self) -> None:
        if self.zone is not None and self.type not in ("touch", "contacts"):
            raise ArgumentError('only "touch" and "contacts" sensors choose their contacts by a zone.')
        if (self.own is not None or self.other) and not (self.chooses_contacts or self.type == "contact_summary"):
            raise ArgumentError('only "touch", "contacts" and "contact_summary" sensors choose their contacts.')
        if not isinstance(self.zone, Primitive | None):
            raise ArgumentError(f"its zone must be a shape such as torsor.Box, not {type(self.zone).__name__}.")
        if self.type != "contacts" and (self.data, self.count, self.reduce) != (Sensor.data, 1, Sensor.reduce):
            raise ArgumentError('data, count and reduce are for a "contacts" sensor.')
        if not self.data or list(self.data) != [name for name in CONTACT_DATA if name in self.data]:
            raise ArgumentError(f"its data must be some of these, in this order: {', '.join(CONTACT_DATA)}.")
        if not isinstance(self.reduce, str) or self.reduce not in REDUCTIONS:
            raise ArgumentError(f'it cannot reduce by "{self.reduce}". {suggestion(self.reduce, REDUCTIONS)}')
        self._store(count=whole_number(self.count, "count", 1, MAX_SENSED_CONTACTS))


def _scan_points(points: Any) -> Array:
    if points is None:
        points = (np.moveaxis(np.indices(_SCANNED_CELLS), 0, -1) - np.array(_SCANNED_CELLS) // 2) * _SCAN_SPACING
    rows = _rows(points, "points", (2, 3))
    return rows if rows.shape[1] == 3 else np.column_stack([rows, np.full(len(rows), _SCAN_START)])


def _beams(directions: Any) -> Array:
    if directions is None:
        angles = np.arange(_LIDAR_BEAMS) * (math.tau / _LIDAR_BEAMS)
        directions = np.column_stack([np.cos(angles), np.sin(angles), np.zeros(_LIDAR_BEAMS)])
    rows = _rows(directions, "directions", (3,))
    lengths = np.hypot.reduce(rows, axis=1, keepdims=True)
    if not (lengths.all() and np.isfinite(lengths).all()):
        raise ArgumentError("no direction may be zero, or too long for its length to be a number.")
    return np.where(np.abs(lengths - 1) < 1e-15, rows, rows / lengths)  # A copy of the sensor keeps its bits.


def _rows(value: Any, name: str, widths: tuple[int, ...]) -> Array:
    array = real(value, name)
    if not array.ndim or array.shape[-1] not in widths or not 0 < array.size <= MAX_SENSOR_RAYS * array.shape[-1]:
        wanted = " or ".join(f"(..., {width})" for width in widths)
        raise ArgumentError(f"{name} must have shape {wanted}, with 1 to {MAX_SENSOR_RAYS:,} rays, not {array.shape}.")
    return np.ascontiguousarray(fixed(array, name, array.shape).reshape(-1, array.shape[-1]))
