"""Joints, and the one table of what each type of joint is."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from torsor.arguments import Array, fixed, positive, real
from torsor.compiler.trace import is_traced, may_be_nonzero
from torsor.errors import ArgumentError, suggestion
from torsor.model.motions import Free, Motion, Slide, Spherical, Turn
from torsor.model.parts import Part, not_negative
from torsor.spatial.transforms import variable_pose
from torsor.spatial.vectors import across, cross


class JointType(NamedTuple):
    motions: Callable[["Joint"], tuple[Motion, ...]]  # From the parent to the child.
    positions: tuple[str, ...] = ("",)  # What each coordinate is called after the joint's name.
    velocities: tuple[str, ...] = ("",)
    bounded: bool = True  # Whether it can have position limits.
    needs_axis: bool = True


_QUATERNION, _SPIN = ("qw", "qx", "qy", "qz"), ("wx", "wy", "wz")
JOINT_TYPES = {
    "revolute": JointType(lambda joint: (Turn(joint.axis),)),
    "continuous": JointType(lambda joint: (Turn(joint.axis),), bounded=False),
    "prismatic": JointType(lambda joint: (Slide(joint.axis),)),
    "screw": JointType(lambda joint: (Turn(joint.axis, joint.pitch),)),
    "universal": JointType(lambda joint: (Turn(joint.axis), Turn(joint.second_axis)), ("1", "2"), ("1", "2")),
    "planar": JointType(
        lambda joint: (*map(Slide, across(joint.axis)), Turn(joint.axis)), ("x", "y", "angle"), ("x", "y", "angle")
    ),
    "ball": JointType(lambda joint: (Spherical(),), _QUATERNION, _SPIN, bounded=False, needs_axis=False),
    "floating": JointType(
        lambda joint: (Free(),),
        ("x", "y", "z", *_QUATERNION),
        (*_SPIN, "vx", "vy", "vz"),
        bounded=False,
        needs_axis=False,
    ),
    "fixed": JointType(lambda joint: (), (), (), bounded=False, needs_axis=False),
}

LIMITS = ("lower", "upper", "velocity", "effort")
FRICTION_LAW = ("load_friction", "stiction", "stribeck_velocity")  # What dry friction has beyond Coulomb's.
SETTINGS = (*LIMITS, "armature", "damping", "friction", "stiffness", "spring_reference", *FRICTION_LAW)


class Mimic(NamedTuple):
    """The joint's position is `multiplier` times that of `leader`, plus `offset`."""

    leader: str
    multiplier: float = 1.0
    offset: float = 0.0


@dataclass(frozen=True, eq=False)
class Joint(Part):
    """A joint between two links.

    `pose` is the joint's frame in the parent link. The child link has that frame when the joint is at zero.

    A floating base has no parent. Each of `SETTINGS` is given as one number or one for each velocity, and is kept as
    the latter, in SI units on the joint's side of any gear.

    Dry friction is friction + stiction·exp(−(v/stribeck_velocity)²) + load_friction·|load|. The load is what the
    joint's drive passes on: its motor's torque, less what friction and damping take of it.
    """

    type: str
    parent: str | None
    child: str
    _: KW_ONLY
    pose: Any = None
    axis: Any = (1.0, 0.0, 0.0)  # In the joint's frame. A planar joint's is the plane's normal.
    second_axis: Any = (0.0, 1.0, 0.0)  # A universal joint's, in the child's frame.
    pitch: float = 0.0  # A screw's, in metres a radian.
    lower: Any = -math.inf
    upper: Any = math.inf
    velocity: Any = math.inf
    effort: Any = math.inf
    armature: Any = 0.0
    damping: Any = 0.0
    friction: Any = 0.0
    stiffness: Any = 0.0
    spring_reference: Any = 0.0
    load_friction: Any = 0.0
    stiction: Any = 0.0
    stribeck_velocity: Any = 0.0
    stated_effort: float | None = None  # If `effort` is only what its actuators give: its own limit, which may be inf.
    max_angle: float = math.inf  # How far a ball may turn from its zero, about any axis.
    stop_stiffness: float = math.inf  # With one, its position limits give way in a simulation.
    stop_damping: float = 0.0
    mimic: Mimic | None = None
    neutral: Any = None  # The position in which it is drawn, where that is not its zero.
    _MAGNITUDES = ("pose", "pitch", "neutral", "stop_damping")

    @property
    def kind(self) -> JointType:
        return JOINT_TYPES[self.type]

    @property
    def nq(self) -> int:
        return len(self.kind.positions)

    @property
    def nv(self) -> int:
        return len(self.kind.velocities)

    @property
    def is_coulomb(self) -> bool:
        """Whether its dry friction is the same at any speed and load."""
        return not (may_be_nonzero(self.load_friction).any() or may_be_nonzero(self.stiction).any())

    @cached_property
    def motions(self) -> tuple[Motion, ...]:
        return self.kind.motions(self)

    @property
    def bounds(self) -> tuple[Array, Array]:
        """The limits in force on each position. Limits that are the wrong way round are none."""
        if not self.kind.bounded:
            return np.full(self.nq, -math.inf), np.full(self.nq, math.inf)
        crossed = self.lower > self.upper
        return np.where(crossed, -math.inf, self.lower), np.where(crossed, math.inf, self.upper)

    @property
    def drawn_at(self) -> Array:
        """`neutral`, or else its zero."""
        zero = np.array([x for motion in self.motions for x in motion.neutral])
        return zero if self.neutral is None else self.neutral

    def child_pose(self, position: Array) -> Array:
        """The child's pose in the parent, with the joint at a position."""
        ends = np.cumsum([len(motion.neutral) for motion in self.motions])
        poses = (motion.pose(q) for motion, q in zip(self.motions, np.split(position, ends[:-1]), strict=True))
        X_PC: Array = self.pose @ reduce(np.matmul, poses)
        return X_PC

    def _check(self) -> None:
        if not isinstance(self.type, str) or self.type not in JOINT_TYPES:
            raise ArgumentError(f'there is no joint type "{self.type}". {suggestion(self.type, JOINT_TYPES)}')
        if not isinstance(self.parent, str | None) or not isinstance(self.child, str):
            raise ArgumentError("its parent and child must be the names of links.")
        self._store(
            pose=variable_pose(self.pose, "pose"),
            axis=unit_axis(self.axis, "axis") if self.kind.needs_axis else np.array(Joint.axis),
            second_axis=unit_axis(self.second_axis, "second_axis"),
            pitch=float(fixed(self.pitch, "pitch", ())),
            **{name: _setting(getattr(self, name), name, self.nv) for name in SETTINGS},
        )
        if self.mimic is not None:
            leader, *numbers = self.mimic
            if not isinstance(leader, str):
                raise ArgumentError("the joint that it mimics must be given by name.")
            if self.nq != 1:
                raise ArgumentError(f"a {self.type} joint cannot mimic another.")
            self._store(mimic=Mimic(leader, *fixed(numbers, "a mimic's multiplier and offset", (2,)).tolist()))
        if self.neutral is not None:
            self._store(neutral=fixed(np.atleast_1d(self.neutral), "its neutral position", (self.nq,)))
        if not (isinstance(self.max_angle, float) and self.max_angle == math.inf):
            self._store(max_angle=positive(self.max_angle, "max_angle"))
            if self.type != "ball":
                raise ArgumentError("only a ball joint has a max_angle. Give lower and upper.")
        if not (isinstance(self.stop_stiffness, float) and self.stop_stiffness == math.inf):
            self._store(
                **{name: not_negative(getattr(self, name), name) for name in ("stop_stiffness", "stop_damping")}
            )
            if not self.stop_stiffness + self.stop_damping:
                raise ArgumentError(
                    "with no stiffness and no damping its stops hold nothing. Give it no limits instead."
                )
            if not self.kind.bounded:
                raise ArgumentError(f"a {self.type} joint has no position limits that could give way.")
        elif np.any(self.stop_damping):
            raise ArgumentError("stop_damping is for stops that give way: give stop_stiffness too.")
        if self.pitch and self.type != "screw":
            raise ArgumentError("only a screw joint has a pitch.")
        if self.type == "universal" and np.linalg.norm(cross(self.axis, self.second_axis)) < 1e-6:
            raise ArgumentError("its axis and second_axis are parallel. Give a second_axis across the first.")
        if not self.kind.bounded and np.isfinite([self.lower, self.upper]).any():
            raise ArgumentError(f"a {self.type} joint has no position limits.")
        if not self.is_coulomb:
            self._check_friction()
        k = self.stiffness
        if self.nq > self.nv and may_be_nonzero(k if self.type == "floating" else k - k[0]).any():
            raise ArgumentError("a ball joint has one stiffness for all its axes, and a floating joint has none.")

    def _check_friction(self) -> None:
        if self.mimic is not None:
            raise ArgumentError("a mimic joint has no drive, so give its stiction and load_friction to its leader.")
        if not is_traced(self.load_friction) and (self.load_friction >= 1).any():
            raise ArgumentError("load_friction is a share of the load, and must be under 1.")
        if (may_be_nonzero(self.stiction) & ~may_be_nonzero(self.stribeck_velocity)).any():
            raise ArgumentError("stiction fades with speed: give its stribeck_velocity too.")


def unit_axis(value: Any, name: str) -> Array:
    vector = fixed(value, name, (3,))
    length = math.hypot(*vector)
    if length == 0:
        raise ArgumentError(f"its {name} is zero. Give the direction of its motion.")
    return vector if abs(length - 1) < 1e-15 else vector / length


def _setting(value: Any, name: str, count: int) -> Array:
    if type(value) is not float:
        array = real(value, name)
        if array.shape not in ((), (1,), (count,)):
            raise ArgumentError(f"{name} must be one number" + (f", or {count}." if count > 1 else "."))
        if is_traced(array) and name in LIMITS:
            raise ArgumentError(f"{name} is a limit, which no query uses, and cannot be a traced value.")
        if is_traced(array):
            return array + np.zeros(count)
        value = array.tolist()
    numbers = value if isinstance(value, list) else [value]
    for number in numbers:
        unlimited = name in LIMITS and number == (-math.inf if name == "lower" else math.inf)
        if not (math.isfinite(number) or unlimited):
            raise ArgumentError(f"{name} cannot be {number}.")
        if number < 0 and name not in ("lower", "upper", "spring_reference"):
            raise ArgumentError(f"{name} cannot be negative, but is {number:g}.")
    return np.array(numbers if len(numbers) == count else numbers * count, float)
