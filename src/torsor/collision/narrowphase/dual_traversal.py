"""Walks the OBB trees of two meshes together, to the pairs of leaves that are near each other.

Where two fine meshes lie along each other, as a nut does on its bolt, tens of thousands of leaves are near. So a walk
that grows long asks less. First its cutoff falls. Then, if the two only slide on each other, it follows the contacts of
the last step, and looks at the fine regions amid those in turns: each once in TURNS steps. Its caller then holds the
rest apart by a sample of their vertices. Any other walk misses nothing.
"""

import math
from typing import NamedTuple

from torsor.collision.geoms.aabb import AABB, overlap, union
from torsor.collision.geoms.bvh import DONE
from torsor.collision.geoms.geom import Geom, ManifoldPoint, Twist
from torsor.collision.geoms.obb import DEEPEST, OBB
from torsor.collision.geoms.triangles import placed_corners
from torsor.compiler import Buffer, Int32, Pose, Struct, Vec, compiled, compiled_loop, on_stack
from torsor.spatial.compiled import absolute, largest, norm, transposed

MOST_WAITING = 2 * DEEPEST + 2
_HALVING_PERIOD = 24  # Pairs of leaves, after each so many of which the walk asks half as much.
_LEAF_BUDGET = 96  # The pairs of leaves that any walk may take before it looks in turns.
TURNS = 32
ALL_AT_ONCE = -1  # In place of a turn.
_SLIDING = 0.25  # The slope at which facets may close as they slide, on a surface that is smooth but for them.
_MOST_FOLLOWED = 12  # They come in the order of their need.
_REGION = 512  # Two nodes of no more triangles than this are a region, if they are fine.
_FINE = 0.125  # Of the scale: the longest edge that its ends can stand for.
_EVERYWHERE, _THIS_REGION = -1, -2  # What is looked for under two nodes, unless it is the points of a mask.


class NodePair(NamedTuple):
    a: Int32
    b: Int32
    gap: float  # A lower bound on the signed distance of their triangles.
    sought: int


class Walk(Struct):
    """The state of a walk over two trees. All is in a's frame. The cutoff may be lowered on the way."""

    a: Geom
    b: Geom
    X_AB: Pose
    motion: Twist  # Of b. Boxes count as nearer by as much as this moves them along each axis, either way.
    cutoff: float
    least_cutoff: float
    fine_cutoff: float  # Once it looks in turns.
    followed: Buffer[ManifoldPoint]
    amid: AABB  # Around those.
    turn: int
    leaves: int
    leaf_budget: int  # After so many of those, it looks in turns.
    has_skipped: bool
    waiting: Buffer[NodePair]
    count: int


@compiled
def start_walk(walk: Walk, a: Geom, b: Geom, X_AB: Pose, cutoff: float, waiting: Buffer[NodePair]) -> None:
    """Starts a walk that asks the same throughout."""
    walk.a, walk.b = a, b
    walk.X_AB = X_AB
    walk.motion = Twist(Vec(0, 0, 0), Vec(0, 0, 0))
    walk.cutoff = walk.least_cutoff = cutoff
    walk.followed = on_stack(ManifoldPoint, 1)[:0]
    walk.leaves = 0
    walk.has_skipped = False
    walk.waiting = waiting
    waiting[0] = NodePair(0, 0, -math.inf, _EVERYWHERE)
    walk.count = 1


@compiled_loop
def next_leaves(walk: Walk) -> tuple[int, int]:
    """A leaf of a and one of b, or DONE twice. Of two children, the nearer is taken first."""
    nodes_a, nodes_b = walk.a.features.nodes, walk.b.features.nodes
    waiting = walk.waiting
    count = walk.count
    X_AB = walk.X_AB
    most = walk.cutoff + 1e-12 * walk.b.reach
    is_far = walk.cutoff > walk.b.features.grain  # Only then does a gap's true length repay its root.
    while count:
        count -= 1
        i, j, gap, sought = waiting[count]
        if gap > most:
            continue
        A, B = nodes_a[i].box, nodes_b[j].box
        if len(walk.followed) and walk.leaves >= walk.leaf_budget and sought != _THIS_REGION:
            sought = _sought(walk, i, j, sought)
            if not sought:
                continue
        of_a, of_b = nodes_a[i].left, nodes_b[j].left
        if not (of_a or of_b):
            walk.count = count
            _count_leaves(walk)
            return i, j
        is_a_split = of_a > 0 and (not of_b or _area(A) > _area(B))
        center = X_AB @ B.center if is_a_split else A.center
        travel = walk.motion.shift + walk.motion.turn.cross(center)
        if is_a_split:
            to_b = transposed(X_AB.R @ B.R)
            view = Pose(to_b, -(to_b @ center))
            near = NodePair(of_a, j, _gap(B.half, _moved(view, nodes_a[of_a].box), to_b @ travel, is_far), sought)
            far = NodePair(
                of_a + 1, j, _gap(B.half, _moved(view, nodes_a[of_a + 1].box), to_b @ travel, is_far), sought
            )
        else:
            to_a = transposed(A.R)
            view = Pose(to_a @ X_AB.R, to_a @ (X_AB.p - center))
            near = NodePair(i, of_b, _gap(A.half, _moved(view, nodes_b[of_b].box), to_a @ travel, is_far), sought)
            far = NodePair(
                i, of_b + 1, _gap(A.half, _moved(view, nodes_b[of_b + 1].box), to_a @ travel, is_far), sought
            )
        is_reversed = far.gap < near.gap
        waiting[count] = near if is_reversed else far
        count += int(max(near.gap, far.gap) <= most)
        waiting[count] = far if is_reversed else near
        count += int(min(near.gap, far.gap) <= most)
    walk.count = 0
    return DONE, DONE


@compiled
def _count_leaves(walk: Walk) -> None:
    walk.leaves += 1
    if walk.leaves % _HALVING_PERIOD == 0 and walk.cutoff > walk.least_cutoff:
        excess = (walk.cutoff - walk.least_cutoff) / 2
        walk.cutoff = walk.least_cutoff + (excess if excess > abs(walk.least_cutoff) / 2 else 0.0)


@compiled
def _area(box: OBB) -> float:
    return box.half @ Vec(box.half.y, box.half.z, box.half.x)


@compiled
def _moved(X: Pose, box: OBB) -> OBB:
    return OBB(X.R @ box.R, X @ box.center, box.half)


@compiled
def _gap(half: Vec, box: OBB, travel: Vec, is_far: bool) -> float:
    """A lower bound on the signed distance of a box at the origin from another, by the gaps along the axes of each."""
    inverse = transposed(box.R)
    ours = abs(box.center) - abs(travel) - half - absolute(box.R) @ box.half
    theirs = abs(inverse @ box.center) - abs(inverse @ travel) - box.half - absolute(inverse) @ half
    most = largest(ours.max(theirs))
    if not is_far or most <= 0:
        return most
    ours, theirs = ours.max(Vec(0, 0, 0)), theirs.max(Vec(0, 0, 0))
    return math.sqrt(max(ours @ ours, theirs @ theirs))


@compiled_loop
def _sought(walk: Walk, i: int, j: int, sought: int) -> int:
    """What is still to be looked for under two nodes. A mask has a bit for each followed point that is in both."""
    of_a, of_b = walk.a.features.nodes[i], walk.b.features.nodes[j]
    A, B = of_a.box, _moved(walk.X_AB, of_b.box)
    if sought == _EVERYWHERE:
        if max(of_a.count, of_b.count) > _REGION or max(of_a.longest, of_b.longest) > _FINE * walk.b.reach:
            return _EVERYWHERE
        small = A if A.half @ A.half < B.half @ B.half else B
        is_amid = overlap(walk.amid, AABB(small.center - norm(small.half), small.center + norm(small.half)))
        is_due = (i * 7 + (i >> 5) + j * 13 + (j >> 4) + walk.turn) % TURNS == 0
        if is_due or not is_amid:
            return _THIS_REGION
        sought = (1 << len(walk.followed)) - 1
        walk.has_skipped = True
        walk.cutoff = walk.least_cutoff = min(walk.least_cutoff, walk.fine_cutoff)
    to_a, to_b = transposed(A.R), transposed(B.R)
    reach = norm(walk.motion.shift + walk.motion.turn.cross(A.center)) + walk.cutoff
    for k in range(len(walk.followed)):
        if sought >> k & 1:
            p, _, distance = walk.followed[k]
            near = reach + abs(distance)
            if not (abs(to_a @ (p - A.center)) <= A.half + near and abs(to_b @ (p - B.center)) <= B.half + near):
                sought ^= 1 << k
    return sought


@compiled
def follow(walk: Walk, points: Buffer[ManifoldPoint], turn: int, resolution: float) -> None:
    """Gives a walk the contacts of the last step and the number of this one, if it may look in turns.

    It may where both meshes are fine, and touch in places that slide or rest. If those close or open, as under a
    cup that rocks, so do the places between them.
    """
    walk.turn = turn
    walk.amid = AABB(Vec(1, 1, 1) * math.inf, Vec(-1, -1, -1) * math.inf)
    closing = allowed = 0.0
    for point in points:
        walk.amid = union(walk.amid, AABB(point.point, point.point))
        travel = walk.motion.shift + walk.motion.turn.cross(point.point)
        closing += (travel @ point.normal) ** 2
        allowed += _SLIDING**2 * (travel @ travel) + (resolution / TURNS) ** 2
    is_fine = min(len(walk.a.features.order), len(walk.b.features.order)) > 4 * _REGION
    may_follow = turn != ALL_AT_ONCE and is_fine and closing <= allowed and len(points) >= 3
    walk.followed = points[: min(len(points), _MOST_FOLLOWED) if may_follow else 0]
    walk.leaf_budget = 0 if len(points) > _MOST_FOLLOWED else _LEAF_BUDGET


@compiled
def triangles_of(mesh: Geom, leaf: int) -> Buffer[Int32]:
    node = mesh.features.nodes[leaf]
    return mesh.features.order[node.first : node.first + node.count]


@compiled
def near_triangles(walk: Walk, leaf: int, other: int, is_of_b: bool) -> int:
    """A bit for each triangle of a leaf that is within the cutoff of the box of a leaf of the other mesh."""
    mesh = walk.b if is_of_b else walk.a
    box = walk.a.features.nodes[other].box if is_of_b else _moved(walk.X_AB, walk.b.features.nodes[other].box)
    to_box = transposed(box.R)
    reach = box.half + abs(to_box @ (walk.motion.shift + walk.motion.turn.cross(box.center))) + max(walk.cutoff, 0.0)
    view = Pose(to_box, -(to_box @ box.center))
    view = view @ walk.X_AB if is_of_b else view
    triangles = triangles_of(mesh, leaf)
    bits = 0
    for k in range(len(triangles)):
        a, b, c = placed_corners(mesh, triangles[k], view)
        bits |= int(a.min(b).min(c).max(-a.max(b).max(c)) <= reach + 1e-12 * mesh.reach) << k
    return bits
