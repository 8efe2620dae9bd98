"""What closes a tree into a mechanism: loops between links, and couplings between joints."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np

from torsor.arguments import Array, fixed, real
from torsor.errors import ArgumentError, suggestion
from torsor.model.coordinates import Coordinates
from torsor.model.joints import Joint, unit_axis
from torsor.model.parts import Part
from torsor.spatial.transforms import checked_pose, inverse

LOOP_ROWS = {"point": 3, "hinge": 5, "weld": 6}
LOCKED_PLAY = 1e-3  # In metres or radians. A loop may be locked so far open, as a simulated one is under load.


@dataclass(frozen=True, eq=False)
class Loop(Part):
    """Holds the frame at `pose` in the link `first` to the frame at `second_pose` in the link `second`.

    A point keeps their origins together, a hinge their `axis` too, and a weld all their axes. With no `second` link,
    that frame is in the world, from where the robot is placed. With no `second_pose`, the model works out the one that
    closes the loop at neutral.

    With a `stiffness` it gives way in a simulation, as a spring and a damper. Each is one number, or [angular, linear].
    A weld may have six, about and along the first frame's axes.
    """

    type: str
    first: str
    second: str | None = None
    _: KW_ONLY
    pose: Any = None
    second_pose: Any = None
    axis: Any = (1.0, 0.0, 0.0)  # A hinge's, the same in both frames.
    active: bool = True  # Whether it holds when a simulation starts.
    stiffness: Any = math.inf
    damping: Any = 0.0
    _MAGNITUDES = ("pose", "second_pose", "damping")

    @property
    def is_even(self) -> bool:
        """Whether it gives way alike about all axes, and alike along them."""
        return all((numbers[::3] == numbers.reshape(2, 3).T).all() for numbers in (self.stiffness, self.damping))

    @property
    def is_rigid(self) -> bool:
        return bool(np.isinf(self.stiffness).all())

    def renamed(self, prefix: str, link: Callable[[str | None], str]) -> "Loop":
        return dataclasses.replace(self, name=prefix + self.name, first=link(self.first), second=link(self.second))

    def _check(self) -> None:
        if not isinstance(self.type, str) or self.type not in LOOP_ROWS:
            raise ArgumentError(f'there is no loop type "{self.type}". {suggestion(self.type, LOOP_ROWS)}')
        if not isinstance(self.first, str) or not isinstance(self.second, str | None):
            raise ArgumentError("its two links must be given by name.")
        if self.first == self.second:
            raise ArgumentError(f'it joins "{self.first}" to itself. Give two links.')
        self._store(
            pose=checked_pose(self.pose, "pose"),
            second_pose=None if self.second_pose is None else checked_pose(self.second_pose, "second_pose"),
            axis=unit_axis(self.axis, "axis") if self.type == "hinge" else np.array(Loop.axis),
            active=bool(self.active),
        )
        stiffness, damping = checked_springs(self.stiffness, self.damping)
        self._store(stiffness=stiffness, damping=damping)
        if not self.is_even and (self.type != "weld" or np.isinf(self.stiffness).any()):
            raise ArgumentError("only a weld may differ from axis to axis, and then its stiffness must be finite.")


def checked_springs(stiffness: Any, damping: Any, prefix: str = "") -> tuple[Array, Array]:
    """Six of each, from one number, [angular, linear] or six. The arguments' names have the prefix."""
    found = []
    for name, value in ((f"{prefix}stiffness", stiffness), (f"{prefix}damping", damping)):
        numbers = real(value, name)
        if type(numbers) is not np.ndarray or numbers.shape not in ((), (2,), (6,)) or not (numbers >= 0).all():
            raise ArgumentError(f"{name} must be one number, or two as [angular, linear], and not negative.")
        found.append(np.repeat(numbers, 6 // numbers.size))
    k, d = found
    if (np.isinf(k) & (d > 0)).any():
        raise ArgumentError(f"{prefix}damping is for what gives way: give its {prefix}stiffness too.")
    if not (k + d).all():
        raise ArgumentError("with no stiffness and no damping it holds nothing.")
    return k, d


@dataclass(frozen=True, eq=False)
class Coupling(Part):
    """Holds the joint `first` at `multiplier` times `second`, plus `offset`. Unlike a mimic, it keeps a coordinate."""

    first: str
    second: str | None = None
    _: KW_ONLY
    multiplier: float = 1.0
    offset: float = 0.0
    active: bool = True
    type: ClassVar[str] = "coupling"
    _MAGNITUDES = ("multiplier", "offset")

    @property
    def terms(self) -> dict[str, float]:
        """The factor of each joint's position in the sum that must equal `offset`."""
        return {self.first: 1.0} | ({} if self.second is None else {self.second: -self.multiplier})

    def renamed(self, prefix: str) -> "Coupling":
        second = self.second and prefix + self.second
        return dataclasses.replace(self, name=prefix + self.name, first=prefix + self.first, second=second)

    def locked(self, positions: Mapping[str, Array]) -> "Coupling | None":
        """What is left to hold once joints are welded at these positions."""
        free = {joint: factor for joint, factor in self.terms.items() if factor and joint not in positions}
        rest = self.offset - sum(k * positions[joint].item() for joint, k in self.terms.items() if joint in positions)
        if len(free) == 1:
            ((joint, factor),) = free.items()
            return dataclasses.replace(self, first=joint, second=None, multiplier=1.0, offset=rest / factor)
        if self.active and not free and abs(rest) > LOCKED_PLAY:
            raise ArgumentError(f'Locked there, coupling "{self.name}" is off by {abs(rest):.3g}. Lock where it holds.')
        return self if free else None

    def _check(self) -> None:
        if not isinstance(self.first, str) or not isinstance(self.second, str | None):
            raise ArgumentError("its joints must be given by name.")
        if self.first == self.second:
            raise ArgumentError(f'it couples "{self.first}" to itself. Give two joints, or one alone to hold it still.')
        self._store(**{name: float(fixed(getattr(self, name), name, ())) for name in ("multiplier", "offset")})
        if self.second is None and self.multiplier != 1:
            raise ArgumentError("a multiplier needs a second joint.")


def poses_of_links(root: str, joints: Sequence[Joint], coordinates: Coordinates, q: Array) -> dict[str | None, Array]:
    """Each link's pose, from where the robot is placed. The joints are in depth-first order."""
    poses = dict.fromkeys((None, root), np.eye(4))
    for joint in joints:
        place = coordinates.places.get(joint.name)
        poses[joint.child] = poses[joint.parent] @ (joint.child_pose(place.position(q)) if place else joint.pose)
    return poses


def completed(loop: Loop, neutral: Mapping[str | None, Array], world: str) -> Loop:
    """The loop with its links checked and its second pose filled in. A link called `world` may be undeclared."""
    second = None if loop.second == world and world not in neutral else loop.second
    for name in (loop.first, second):
        if name not in neutral:
            raise loop.error(f'"{name}" is not a declared link. {suggestion(name, filter(None, neutral))}')
    closing = inverse(neutral[second]) @ neutral[loop.first] @ loop.pose
    second_pose = closing if loop.second_pose is None else loop.second_pose
    return dataclasses.replace(loop, second=second, second_pose=second_pose)
