"""What collision queries return."""

from dataclasses import dataclass
from typing import NamedTuple

from torsor.arguments import Array


class Hit(NamedTuple):
    """The nearest points of two shapes, or their deepest: `point_b = point_a + distance * normal`."""

    distance: Array
    """The signed distance, in metres. It is negative if they overlap: moving b that far along the normal parts them."""
    normal: Array
    """(3,): the unit vector from a to b, in the world's axes."""
    point_a: Array
    """(3,): the point on a, in the world."""
    point_b: Array
    """(3,): the point on b, in the world."""


@dataclass(frozen=True, eq=False)
class Patch:
    """The points at which two shapes touch, with a row for each. `len` counts them."""

    point: Array
    """(n, 3): each point in the world, half way between the two surfaces."""
    normal: Array
    """(n, 3): the unit vector from the first shape to the second."""
    distance: Array
    """(n,): the signed distance, in metres. It is negative where they overlap."""

    def __len__(self) -> int:
        return len(self.distance)

    @property
    def depth(self) -> Array:
        """(n,): how far they overlap, in metres. It is minus `distance`."""
        return -self.distance


@dataclass(frozen=True, eq=False)
class Contacts(Patch):
    """The points of contact in a world, with the two things that meet at each."""

    bodies: Array
    """(n, 2): the names of the two bodies or links."""


class RayHits(NamedTuple):
    """The place where each ray first crosses a surface. Each field has the leading axes of the rays."""

    distance: Array
    """How far along the ray it is, in metres, or inf for a miss."""
    point: Array
    """(3,): the point in the world, or NaN."""
    normal: Array
    """(3,): the unit normal there, out of the solid, or NaN."""
    body: Array
    """The name of the body or the link, or `None`."""
    id: Array
    """The index of that name in `link_names`, or −1."""


class Clearance(NamedTuple):
    """A robot's nearest pair of shapes. If there is none within the limit, the distance is that limit."""

    distance: Array
    """The signed distance between the two, in metres. It is negative if they overlap."""
    gradient: Array
    """(nv,): the gradient of the distance, along `robot.integrate`."""
    normal: Array
    """(3,): the unit vector from a to b, in the world's axes."""
    point_a: Array
    """(3,): the nearest point on a, in the world."""
    point_b: Array
    """(3,): the nearest point on b, in the world."""
    bodies: Array
    """(2,): the names of a and b, or `None`. b is a link of the robot."""
