"""One world's colliders where they are now, with the pairs and the contacts that were last found among them."""

from typing import NamedTuple

from torsor.arguments import Array
from torsor.collision.broadphase.colliders import Colliders
from torsor.collision.geoms.aabb import AABB
from torsor.collision.geoms.bvh import BVH, empty_bvh
from torsor.collision.geoms.geom import ManifoldPoint, Twist, aabb_of
from torsor.collision.geoms.support import MOST_POINTS
from torsor.compiler import Buffer, Int32, Pose, Struct, Vec, compiled, compiled_loop, zeros
from torsor.errors import ArgumentError
from torsor.limits import MAX_CONTACTS
from torsor.spatial.compiled import norm
from torsor.status import Status

STEPS_AHEAD = 2.0  # A margin is for so many steps: when one end of a body is stopped, the other may go twice as fast.

# The buffers that each status says are full.
_FULL = {
    Status.NO_ROOM_FOR_PAIRS: ("listed", "pairs", "met"),
    Status.NO_ROOM_FOR_CONTACTS: ("kept", "contacts"),  # So that `kept` is never the shorter, even after Ctrl-C.
    Status.NO_ROOM_FOR_MANIFOLD: ("manifold",),
}


class MotionBound(NamedTuple):
    """How far a frame may shift and turn before the next pass. Points that are within that count as contacts."""

    shift: float
    turn: float
    is_awake: bool  # If not, it is where it was, and keeps the contacts that it has with others at rest.


class Placed(Struct):
    X: Pose
    bounds: AABB  # With the margin.
    margin: float
    motion: Twist  # Over the next step, in the world. It is kept up only where it is needed.
    travel: float  # No point of it has gone further than this, over all its moves.
    is_awake: bool
    has_escaped: bool  # From its loose box, since its pairs were found.


class Pair(Struct):
    key: int
    room: float  # The two are at least this far apart, less the travel of both. It saves time, and changes no result.
    first_contact: Int32  # Its contacts at the last pass.
    contact_count: Int32
    has_mesh: bool
    is_near: bool  # Whether the two may be within their margins. A mesh may be so with no contact.
    is_in_one_assembly: bool
    is_axis_of_b: bool
    axis: Vec  # The normal of a plane that last parted the two, or zero. It is fixed in the larger.
    height: float  # Of that one along it. These and the next two only save time.
    facing: Vec  # A direction in the other's frame, which was against the axis.
    extent: float  # Of the other along that, from its centre.
    margin: float  # The full one of a pair that a narrowed margin left out of this pass.
    clearance: float  # What its distance was then known to exceed.
    X_AB: Pose  # Where such a pair was, or one with a mesh when it was last looked at. That one's `room` is from there.


class Contact(Struct, uniform="a b"):
    a: Int32  # Of the colliders. It is below b.
    b: Int32
    identity: int
    point: Vec
    normal: Vec  # From a to b.
    distance: float
    arm: Vec  # From the centre of the smaller of the two: what a point is recognised by.
    impulse: Vec  # On b, in world axes. This and the next are the solver's, and last as long as the identity.
    moment: Vec
    kick: Vec  # The impulse of an impact, which is no guess at the next.


class Space(Struct, shared="colliders movers.length loose.length"):
    colliders: Colliders
    movers: Buffer[Placed]
    loose: Buffer[AABB]  # A box around each mover that it can move in for a while.
    bvh: BVH  # Of those boxes.
    cost: float  # Of the BVH when it was built, or 0 before that.
    turn: int  # The number of the step that the pass is for.
    has_jumped: bool  # Whether the movers were put where they are, so that the kept contacts say nothing of them.
    is_narrowing: bool  # Whether the margins within an assembly are only for its links' relative motion.
    is_stale: bool  # Whether a mover has escaped since the pairs were found.

    pairs: Buffer[Pair]  # Whose loose boxes overlap, in the order of their keys.
    pair_count: int
    met: Buffer[int]  # The keys of new pairs.
    listed: Buffer[Int32]  # The pairs that need a look. After a pass, those that a narrowed margin left out.
    narrowed_count: int
    spent: Buffer[float]  # The travel and the margin of each mover, after a zero for all that never move.
    manifold: Buffer[ManifoldPoint]  # Of one pair.

    contacts: Buffer[Contact]  # In the order of their pairs.
    contact_count: int
    kept: Buffer[Contact]  # Those of the last pass that was kept.
    kept_count: int
    identities: int  # How many had been given out by then.


def new_space(colliders: Colliders) -> Space:
    count = len(colliders["all"]) - int(colliders["first_mover"])
    space = Space(colliders=colliders, movers=zeros(Placed, count), loose=zeros(AABB, count), bvh=empty_bvh(count))
    space["pairs"], space["met"] = zeros(Pair, 2 * count + 8), zeros(int, 2 * count + 8)
    space["listed"], space["spent"] = zeros(Int32, 2 * count + 8), zeros(float, count + 1)
    space["contacts"], space["kept"] = zeros(Contact, count + 8), zeros(Contact, count + 8)
    space["manifold"] = zeros(ManifoldPoint, MOST_POINTS)
    return space


def grow(space: Space, status: Status) -> None:
    for name in _FULL[status]:
        if len(space[name]) >= MAX_CONTACTS:
            raise ArgumentError(
                f"The scene has more than the limit of {MAX_CONTACTS:,} contacts or pairs of shapes near each other. "
                "Are many bodies in one place, or is the margin very wide?"
            )
        space.grow(name)


def restart(space: Space, kept: Array, identities: int) -> None:
    """Makes the next pass start from these contacts, and from nothing else."""
    while not try_restart(space, kept, identities):
        grow(space, Status.NO_ROOM_FOR_CONTACTS)


@compiled_loop
def try_restart(space: Space, kept: Buffer[Contact], identities: int) -> bool:
    """Does as `restart` does if there is room, and says whether there was."""
    if len(kept) > len(space.kept):
        return False
    for k in range(len(kept)):
        space.kept[k] = kept[k]
    space.cost = 0.0
    space.pair_count = 0
    space.kept_count = len(kept)
    space.identities = identities
    return True


@compiled
def pose_of(space: Space, k: int) -> Pose:
    first = space.colliders.first_mover
    return space.movers[k - first].X if k >= first else space.colliders.all[k].X_FC


@compiled
def aabb_at(space: Space, k: int) -> AABB:
    first = space.colliders.first_mover
    return space.movers[k - first].bounds if k >= first else space.colliders.bounds[k]


@compiled
def place(space: Space, k: int, X_WF: Pose, margin: float) -> None:
    """Puts the k-th mover where its frame is."""
    collider = space.colliders.all[space.colliders.first_mover + k]
    mover = space.movers[k]
    X = X_WF @ collider.X_FC
    R, p = mover.X
    geom = collider.geom
    far = abs(geom.center) + geom.half
    moved = abs(X.p - p) + abs(X.R.x - R.x) * far.x + abs(X.R.y - R.y) * far.y + abs(X.R.z - R.z) * far.z
    mover.travel += norm(moved)
    mover.X = X
    mover.margin = margin
    mover.bounds = aabb_of(collider.geom, X, margin)
