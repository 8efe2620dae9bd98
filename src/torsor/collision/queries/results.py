"""What collision queries return."""

from dataclasses import dataclass
from typing import NamedTuple

from torsor.arguments import Array


class Hit(NamedTuple):
    """The nearest points of two shapes, or their deepest: `point_b = point_a + distance * normal`."""

    distance: Array  # Negative when they overlap: moving b that far along the normal parts them.
    normal: Array  # From a to b.
    point_a: Array
    point_b: Array


@dataclass(frozen=True, eq=False)
class Patch:
    """The points at which two shapes touch, with a row for each. A `point` is half way between the surfaces."""

    point: Array  # Half way between the two surfaces.
    normal: Array  # From the first shape to the second.
    distance: Array  # Negative when they overlap.

    def __len__(self) -> int:
        return len(self.distance)

    @property
    def depth(self) -> Array:
        return -self.distance


@dataclass(frozen=True, eq=False)
class Contacts(Patch):
    """The points of contact in a world, with the two things that meet at each."""

    bodies: Array  # (n, 2): the names of the two bodies or links.


class RayHits(NamedTuple):
    """The places where each ray first crosses a surface. For a miss these are inf, NaN, NaN, `None` and −1."""

    distance: Array
    point: Array
    normal: Array  # Out of the solid.
    body: Array  # The name of a body or a link.
    id: Array  # Its place in `link_names`.


class Clearance(NamedTuple):
    """A robot's nearest pair of shapes. If there is none within the limit, the distance is that limit."""

    distance: Array
    gradient: Array  # (nv,): of the distance, along `robot.integrate`.
    normal: Array
    point_a: Array
    point_b: Array
    bodies: Array  # (2,): the names of a and b, or `None`. b is a link of the robot.
