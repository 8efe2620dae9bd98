"""The geoms of a scene, each fixed in a frame, and which of them may touch. Many worlds can share this."""

from typing import NamedTuple

from torsor.collision.geoms.aabb import AABB
from torsor.collision.geoms.bvh import BVH
from torsor.collision.geoms.geom import Geom
from torsor.compiler import Buffer, Int32, Pose, Struct, compiled

NONE = -1


class Filter(NamedTuple):
    group: int
    mask: int
    link: Int32
    cluster: Int32  # Links that are welded together are one cluster.
    parent: Int32  # The cluster that a joint holds this one to, or NONE.
    family: Int32  # Shared by the links of a robot that does not collide with itself, and otherwise NONE.
    assembly: Int32  # Shared by the links that joints hold together.
    is_inert: bool  # Nothing can push it.


class Collider(Struct):
    geom: Geom
    X_FC: Pose  # In its frame. That of one that never moves is the world.
    arm: float  # How far a turn of the frame by a radian can bring it towards anything.
    frame: int
    filter: Filter


class Colliders(Struct):
    """A scene's colliders. First come the planes, then the others that never move, and then the movers."""

    all: Buffer[Collider]
    planes: int
    first_mover: int
    bounds: Buffer[AABB]  # Of those before the movers.
    bvh: BVH  # Of those, less the planes.
    excluded: Buffer[int]  # The `pair_key` of links that never touch, in rising order.
    has_meshes: bool  # Concave ones. Their contacts depend on how the movers move.
    has_self_collision: bool  # Whether two links of one assembly may touch. So do their margins, if narrowed.
    are_apart: bool  # Whether the movers are all of one family, so that no two of them can touch.


class RayFilter(Struct):
    """Which of a scene's colliders a ray passes through."""

    is_hidden: Buffer[bool]
    sees_movers: bool  # If not, they need not be placed.


@compiled
def pair_key(a: int, b: int) -> int:
    return max(a, b) << 32 | min(a, b)


@compiled
def unpack_key(key: int) -> tuple[int, int]:
    """The two numbers of a `pair_key`, with the lower first."""
    return key & 0xFFFFFFFF, key >> 32


@compiled
def place_in(keys: Buffer[int], key: int) -> int:
    """The index of a key among sorted keys, by binary search, or NONE."""
    low, high = 0, len(keys)
    while low < high:
        middle = (low + high) >> 1
        if keys[middle] < key:
            low = middle + 1
        else:
            high = middle
    return low if low < len(keys) and keys[low] == key else NONE


@compiled
def may_touch(colliders: Colliders, i: int, j: int) -> bool:
    a, b = colliders.all[i].filter, colliders.all[j].filter
    if a.cluster == b.cluster or a.cluster == b.parent or a.parent == b.cluster or NONE != a.family == b.family:
        return False
    if (a.is_inert and b.is_inert) or not (a.group & b.mask and b.group & a.mask):
        return False
    return place_in(colliders.excluded, pair_key(a.link, b.link)) == NONE
