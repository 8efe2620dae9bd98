"""What a sensor measures, and how far its readings are from the truth."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from torsor.arguments import positive, real, whole_number
from torsor.errors import ArgumentError, suggestion
from torsor.geometry.shapes import Primitive
from torsor.limits import MAX_SENSED_CONTACTS
from torsor.model.parts import Part
from torsor.spatial.transforms import checked_pose

PartKind: TypeAlias = Literal["frame", "joint", "actuator", "tendon"]  # A link or a body is a frame too.


class SensorType(NamedTuple):
    on: PartKind
    labels: tuple[str, ...]  # Of its channels, unless those depend on the sensor.
    is_relative: bool = False  # Whether it may have a reference.


def _xyz(prefix: str) -> tuple[str, ...]:
    return tuple(prefix + axis for axis in "xyz")


SENSOR_TYPES = {
    "encoder": SensorType("joint", ()),
    "joint_velocity": SensorType("joint", ()),
    "joint_effort": SensorType("joint", ()),
    "force_torque": SensorType("joint", _xyz("t") + _xyz("f")),
    "torque": SensorType("joint", _xyz("t")),
    "force": SensorType("joint", _xyz("force_")),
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
    **{f"actuator_{label}": SensorType("actuator", (label,)) for label in ("length", "velocity", "force")},
    **{f"tendon_{label}": SensorType("tendon", (label,)) for label in ("length", "velocity")},
    **{f"tendon_{part}_force": SensorType("tendon", ("force",)) for part in ("actuator", "limit")},
}
OF_COORDINATES = ("encoder", "joint_velocity", "joint_effort")  # They have a channel for each joint.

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
    max_distance: float = math.inf  # Of one that casts a ray, which it does along its z axis.
    reference: str | None = None  # The frame that it is seen from, at `reference_pose` in that. `None` is the world.
    reference_pose: Any = None
    zone: Primitive | None = None  # At its pose. Contacts count only there.
    # The contacts' first side. `None` is its link, and () is anything. A "contact_summary" has a row for each.
    own: tuple[Touched, ...] | None = None
    other: tuple[Touched, ...] = ()
    data: tuple[str, ...] = ("found",)  # This and the next two are for "contacts".
    count: int = 1
    reduce: str = "none"
    _MAGNITUDES = ("pose", "reference_pose")

    @property
    def kind(self) -> SensorType:
        return SENSOR_TYPES[self.type]

    @property
    def is_on_joint(self) -> bool:
        return self.kind.on == "joint"

    @property
    def labels(self) -> tuple[str, ...]:
        """The names of its channels, unless those are of joints or of links."""
        if self.type != "contacts":
            return self.kind.labels
        each = [label for name in self.data for label in CONTACT_DATA[name]]
        return tuple(f"{label}{k}" if self.count > 1 else label for k in range(self.count) for label in each)

    @property
    def other_frames(self) -> Iterator[str]:
        """The frames and links that it names, besides what it is on."""
        yield from filter(None, [self.reference])
        yield from (side.name for side in (*(self.own or ()), *self.other))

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
        if self.reference is not None and not self.kind.is_relative:
            raise ArgumentError(f'a sensor of the type "{self.type}" has no reference.')
        self._check_contacts()

    def _check_contacts(self) -> None:
        if self.zone is not None and self.type not in ("touch", "contacts"):
            raise ArgumentError('only "touch" and "contacts" sensors choose their contacts by a zone.')
        if (self.own is not None or self.other) and self.type not in ("touch", "contacts", "contact_summary"):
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
