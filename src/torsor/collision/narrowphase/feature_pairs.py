"""The contacts of two meshes, from the pairs of their features: a vertex over a face, and an edge across an edge.

Two polyhedra can touch in no other way. A pair counts if neither surface falls away from it towards the other, so that
it is a local minimum of their distance (Merlhiot 2007). Each has its own exact normal, and a gap that may be negative.
"""

import math

from torsor.collision.geoms.aabb import AABB
from torsor.collision.geoms.bvh import DONE, items_of, next_overlapping
from torsor.collision.geoms.features import next_corner
from torsor.collision.geoms.geom import Approach, Geom, ManifoldPoint, is_two_sided
from torsor.collision.geoms.scales import resolution_of, scale_of, width_of
from torsor.collision.geoms.triangle_rays import is_inside
from torsor.collision.geoms.triangles import corners_of, gap_from_plane, is_about_over, placed_corners
from torsor.collision.narrowphase.contact_selection import MOST_CANDIDATES, least_gap, select_points
from torsor.collision.narrowphase.dual_traversal import (
    MOST_WAITING,
    NodePair,
    Walk,
    follow,
    near_triangles,
    next_leaves,
    start_walk,
    triangles_of,
)
from torsor.collision.narrowphase.mesh_distance import is_well_inside
from torsor.compiler import (
    Buffer,
    Mat,
    Pose,
    Struct,
    Vec,
    compiled,
    compiled_loop,
    has_slope,
    on_stack,
    one_on_stack,
    with_slope,
)
from torsor.spatial.compiled import identity, inverted, norm, unit

_SAMPLES = 256  # Of a mesh's vertices, at each step in which the walk leaves regions out.
_TILT = 0.01  # In radians: how far from a local minimum a pair may be, besides the turn of a step. It may soon be one.
_STEEPEST = 0.3  # In radians: the most that this and the turn together may be.
_ROUNDING = 1e-8  # Of a mesh's reach. Corners that are aligned to this are over each other.
_PARALLEL = 1e-5  # The sine below which two edges do not cross. Their ends then have the contacts.
_BESIDE_A_CRACK = 0.5  # The least cosine of a normal with its triangle's, at an edge of a solid that has no neighbour.
_ALIKE = 0.7  # The cosine from which an earlier point tells the side of a sheet.
_CREASE = 0.05  # Of the resolution: a few times as far as a point that rests in a valley may be under its other side.


class _PairSearch(Struct):
    """A search for the pairs of features that touch, and the points that it has found. All is in a's frame."""

    walk: Walk
    X_BA: Pose
    margin: float
    width: float
    resolution: float
    before: Buffer[ManifoldPoint]
    found: Buffer[ManifoldPoint]
    count: int


@compiled_loop
def feature_manifolds(
    a: Geom, b: Geom, X_AB: Pose, approach: Approach, depth: float, out: Buffer[ManifoldPoint]
) -> int:
    """Puts up to MOST_CHOSEN points in `out`, and returns how many. All is in a's frame.

    It is sure to see overlaps up to `depth`.
    """
    search = one_on_stack(_PairSearch)
    walk = search.walk = one_on_stack(Walk)
    margin, motion = approach.margin, approach.motion
    search.resolution = resolution_of(a, b)
    start_walk(walk, a, b, X_AB, max(margin, depth), on_stack(NodePair, MOST_WAITING))
    walk.motion = motion
    walk.least_cutoff = max(min(search.resolution, margin), depth)
    walk.fine_cutoff = max(search.resolution / 4, depth / 2)
    search.X_BA = inverted(X_AB)
    search.margin = margin
    search.width = width_of(a, b)
    search.found = on_stack(ManifoldPoint, MOST_CANDIDATES)
    search.count = 0
    follow(walk, approach.before, approach.turn, search.resolution)
    search.before = approach.before
    while True:
        i, j = next_leaves(walk)
        if i == DONE:
            break
        _meet_leaves(search, i, j)
    if walk.has_skipped:
        _meet_samples(search)
    count = select_points(search.found[: search.count], motion, scale_of(a, b), X_AB.R, False)
    for k in range(count):
        out[k] = search.found[k]
    return count


@compiled_loop
def _meet_leaves(search: _PairSearch, i: int, j: int) -> None:
    walk = search.walk
    a, b = walk.a, walk.b
    near_b = near_triangles(walk, j, i, True)
    near_a = near_triangles(walk, i, j, False) if near_b else 0
    for y in range(len(triangles_of(b, j)) if near_a else 0):
        if not near_b >> y & 1:
            continue
        theirs = triangles_of(b, j)[y]
        B = placed_corners(b, theirs, walk.X_AB)
        normal = walk.X_AB.R @ b.features.normals[theirs]
        of_b = b.features.owned[theirs]
        travel = walk.motion.shift + walk.motion.turn.cross(B.x)
        for x in range(len(triangles_of(a, i))):
            ours = triangles_of(a, i)[x]
            of_a = a.features.owned[ours]
            if not (near_a >> x & 1 and ((of_a | of_b) & 7 or (of_a and of_b))):
                continue
            A = corners_of(a, ours)
            n = a.features.normals[ours]
            if gap_from_plane(A, n, B) - abs(travel @ n) > walk.cutoff:
                continue
            if gap_from_plane(B, normal, A) - abs(travel @ normal) > walk.cutoff:
                continue
            for k in range(3):
                if of_b >> k & 1:
                    _vertex_on_face(search, ours, b.rings[3 * theirs + k], False, False)
                if of_a >> k & 1:
                    _vertex_on_face(search, theirs, a.rings[3 * ours + k], True, False)
            for k in range(3 if of_a >> 3 and of_b >> 3 else 0):
                for m in range(3 if of_a >> 3 + k & 1 else 0):
                    if of_b >> 3 + m & 1:
                        _edge_on_edge(search, 3 * ours + k, 3 * theirs + m, A[k], A[(k + 1) % 3], B[m], B[(m + 1) % 3])


@compiled_loop
def _meet_samples(search: _PairSearch) -> None:
    """Holds a share of b's vertices above the faces that they are over. Each has its turn."""
    walk = search.walk
    a, b = walk.a, walk.b
    walk.cutoff = min(search.margin, search.width)
    stride = -(-len(b.vertices) // _SAMPLES)
    for k in range(_SAMPLES):
        vertex = (k * stride + walk.turn % stride) % len(b.vertices)
        p = walk.X_AB @ b.vertices[vertex]
        nearest, least = DONE, walk.cutoff
        leaf = next_overlapping(a.bvh, 0, AABB(p - least, p + least))
        while leaf != DONE:
            for face in items_of(a.bvh, leaf):
                front = a.features.normals[face]
                height = abs((p - a.vertices[a.rings[3 * face]]) @ front)
                if height < least and is_about_over(corners_of(a, face), p, front, 0.0):
                    nearest, least = face, height
            leaf = next_overlapping(a.bvh, leaf + 1, AABB(p - least, p + least))
        if nearest != DONE:
            _vertex_on_face(search, nearest, vertex, False, True)


@compiled
def _vertex_on_face(search: _PairSearch, face: int, vertex: int, is_face_of_b: bool, is_sample: bool) -> None:
    """Adds the contact of a vertex of the mesh V with a face of F, if they have one. A sample need be no minimum."""
    walk = search.walk
    F, V = (walk.b, walk.a) if is_face_of_b else (walk.a, walk.b)
    X_FV = search.X_BA if is_face_of_b else walk.X_AB
    corners = corners_of(F, face)
    p = X_FV @ V.vertices[vertex]
    front = F.features.normals[face]
    if has_slope(corners.x) or has_slope(corners.y) or has_slope(corners.z):
        front = with_slope(front, unit((corners.y - corners.x).cross(corners.z - corners.x), front))
    height = (p - corners.x) @ front
    if not is_about_over(corners, p, front, search.resolution * _CREASE + 3 * abs(height)):
        return
    inward = X_FV.R @ V.features.inward[vertex]
    foot = p - height * front
    to_a = walk.X_AB if is_face_of_b else identity()
    sign = -1.0 if is_face_of_b else 1.0
    n = front
    if is_two_sided(F, face):
        is_free = inward @ inward == 0
        n *= _side(search, to_a @ p, sign * (to_a.R @ n), height) if is_free else math.copysign(1.0, inward @ n)
    distance = (p - foot) @ n
    point = ManifoldPoint(to_a @ ((p + foot) / 2), sign * (to_a.R @ n), distance)
    if inward @ n < 0 or not _is_wanted(search, point):
        return
    if _greatest_rise(V, vertex, -n @ X_FV.R) > (_STEEPEST if is_sample else _tilt(search, point.normal)):
        return
    depth = max(-distance, 0.0)
    aside = depth * (inward - (inward @ n) * n)
    if not _is_over(F, face, corners, p, aside, n, search.resolution * _CREASE, depth):
        return
    into_face = Vec(0, 0, 0) if is_two_sided(F, face) else -n
    if depth <= search.resolution / 2 or _is_real(F, V, X_FV, foot + aside / 4, into_face, p, inward):
        _add(search, point)


@compiled
def _is_over(mesh: Geom, face: int, corners: Mat, p: Vec, aside: Vec, n: Vec, slack: float, depth: float) -> bool:
    """Whether a point is over a triangle, as far as each of its edges goes."""
    for k in range(3):
        edge = corners[(k + 1) % 3] - corners[k]
        outward = edge.cross(mesh.features.normals[face]) / norm(edge)
        outside = (p - corners[k]) @ outward - _ROUNDING * mesh.reach
        if max(outside, outside + aside @ outward) > 0:
            twin = mesh.features.twins[3 * face + k]
            if not _holds_beyond(outside, aside @ outward, _slope(mesh, twin, n) if twin >= 0 else 0.0, slack, depth):
                return False
    return True


@compiled
def _holds_beyond(outside: float, aside: float, slope: float, slack: float, depth: float) -> bool:
    """Whether a contact holds this far outside the end of its feature, where the surface goes on at this slope.

    Behind a valley a point is under neither side, so there it may be a little outside. And an overlap counts only if
    more of the other body, which lies `aside`, is under the surface too. If not, its way out is past that end.
    """
    return outside <= (slack + 2 * depth) * max(slope, 0.0) and (outside + aside) * -slope <= depth / 4


@compiled
def _slope(mesh: Geom, h: int, n: Vec) -> float:
    """The sine of the angle at which a triangle rises along n from one of its half-edges."""
    start = mesh.vertices[mesh.rings[h]]
    edge = mesh.vertices[mesh.rings[next_corner(h)]] - start
    wing = mesh.vertices[mesh.rings[next_corner(next_corner(h))]] - start
    wing -= (wing @ edge) / (edge @ edge) * edge
    return wing @ n / math.sqrt(wing @ wing + 1e-18 * (edge @ edge))


@compiled
def _greatest_rise(mesh: Geom, vertex: int, n: Vec) -> float:
    """The sine of the steepest of a vertex's edges along n."""
    square = -1.0
    for neighbor in mesh.neighbors[mesh.starts[vertex] : mesh.starts[vertex + 1]]:
        edge = mesh.vertices[neighbor] - mesh.vertices[vertex]
        square = max(square, (edge @ n) * abs(edge @ n) / (edge @ edge))
    return math.copysign(math.sqrt(abs(square)), square)


@compiled
def _tilt(search: _PairSearch, n: Vec) -> float:
    return min(_TILT + 2 * norm(search.walk.motion.turn.cross(n)), _STEEPEST)


@compiled
def _edge_on_edge(search: _PairSearch, of_a: int, of_b: int, a0: Vec, a1: Vec, b0: Vec, b1: Vec) -> None:
    """Adds the contact of the half-edges `of_a` and `of_b`, if they have one. Their ends are in a's frame."""
    ea, eb, apart = a1 - a0, b1 - b0, b0 - a0
    across = ea.cross(eb)
    square = across @ across
    if square <= _PARALLEL**2 * (ea @ ea) * (eb @ eb):
        return
    height = apart @ across
    s, t = apart.cross(eb) @ across, apart.cross(ea) @ across  # Where they cross, as shares of each, times `square`.
    beyond = 2 * ((search.resolution * _CREASE) ** 2 * square + 9 * height * height) * square
    if max(-s, s - square, 0.0) ** 2 * (ea @ ea) > beyond or max(-t, t - square, 0.0) ** 2 * (eb @ eb) > beyond:
        return
    _crossed_edges(search, of_a, of_b, a0, ea, b0, eb)


@compiled_loop
def _crossed_edges(search: _PairSearch, of_a: int, of_b: int, a0: Vec, ea: Vec, b0: Vec, eb: Vec) -> None:
    a, b, X_AB = search.walk.a, search.walk.b, search.walk.X_AB
    across = ea.cross(eb)
    square = across @ across
    n = across / math.sqrt(square)
    on_a = a0 + ((b0 - a0).cross(eb) @ across) / square * ea
    out_a, out_b = _outward(a, of_a), X_AB.R @ _outward(b, of_b)
    facing = out_a @ n if out_a @ out_a > 0 else -(out_b @ n)
    n *= math.copysign(1.0, facing) if facing else _side(search, on_a, n, (b0 - a0) @ n)
    tilt = _tilt(search, n)
    if out_b @ n > 0 or not (_is_crest(a, of_a, n, tilt) and _is_crest(b, of_b, -n @ X_AB.R, tilt)):
        return
    distance = (b0 - a0) @ n
    point = ManifoldPoint(on_a + distance / 2 * n, n, distance)
    if not _is_wanted(search, point):
        return
    depth = max(-distance, 0.0)
    aside = depth * ((out_b @ n) * n - out_b - (out_a @ n) * n + out_a)
    slack = search.resolution * _CREASE
    per_a, per_b = eb.cross(across) / square, ea.cross(across) / square  # From a shift of b to that of the crossing.
    if not _is_along(a, of_a, (b0 - a0) @ per_a, aside @ per_a, n, slack, depth):
        return
    if not _is_along(b, of_b, (b0 - a0) @ per_b, aside @ per_b, -n @ X_AB.R, slack, depth):
        return
    if depth <= search.resolution / 2 or _is_real(a, b, X_AB, on_a, -out_a, on_a - depth * n, -out_b):
        _add(search, point)


@compiled
def _outward(mesh: Geom, h: int) -> Vec:
    """The mean of the normals on the two sides of an edge, or zero on a sheet."""
    twin = mesh.features.twins[h]
    if is_two_sided(mesh, h // 3):
        return Vec(0, 0, 0)
    ours = mesh.features.normals[h // 3]
    return unit(ours + mesh.features.normals[twin // 3], Vec(0, 0, 0)) if twin >= 0 else ours


@compiled
def _is_crest(mesh: Geom, h: int, n: Vec, tilt: float) -> bool:
    """Whether the surface rises along n on neither side of an edge."""
    twin = mesh.features.twins[h]
    if _slope(mesh, h, n) > tilt:
        return False
    if twin >= 0:
        return _slope(mesh, twin, n) <= tilt
    return is_two_sided(mesh, h // 3) or mesh.features.normals[h // 3] @ n >= _BESIDE_A_CRACK


@compiled
def _is_along(mesh: Geom, h: int, share: float, aside: float, n: Vec, slack: float, depth: float) -> bool:
    """Whether a place on an edge's line is on the edge. It and `aside` are in lengths of the edge."""
    start, stop = mesh.rings[h], mesh.rings[next_corner(h)]
    for end, other, outside, further in ((start, stop, -share, -aside), (stop, start, share - 1, aside)):
        onward = mesh.vertices[end] - mesh.vertices[other]
        length = norm(onward)
        if max(outside, outside + further) * length > _ROUNDING * mesh.reach:
            slope = -1.0
            for neighbor in mesh.neighbors[mesh.starts[end] : mesh.starts[end + 1]]:
                edge = mesh.vertices[neighbor] - mesh.vertices[end]
                slope = max(slope, edge @ n / norm(edge)) if edge @ onward > 0 else slope
            if not _holds_beyond(outside * length - _ROUNDING * mesh.reach, further * length, slope, slack, depth):
                return False
    return True


@compiled_loop
def _side(search: _PairSearch, p: Vec, n: Vec, height: float) -> float:
    """1 or −1: whether b is in front of a or behind it, where both are sheets and b is at this height along n.

    Nothing here can tell a gap from an overlap. An earlier point on the same surface can.
    """
    side = math.copysign(1.0, height)
    least = math.inf
    for earlier in search.before[: len(search.before) if abs(height) <= search.width else 0]:
        apart = norm(p - earlier.point)
        is_alike = abs(earlier.normal @ n) > _ALIKE
        if (
            is_alike
            and apart < least
            and abs((p - earlier.point) @ (earlier.normal + math.copysign(1.0, earlier.normal @ n) * n))
            < 4 * search.width + apart / 4
        ):
            side = math.copysign(1.0, earlier.normal @ n)
            least = apart
    return side


@compiled
def _is_wanted(search: _PairSearch, point: ManifoldPoint) -> bool:
    return (
        -search.width <= point.distance <= search.margin and least_gap(point, search.walk.motion) <= search.walk.cutoff
    )


@compiled_loop
def _is_real(a: Geom, b: Geom, X_AB: Pose, on_a: Vec, into_a: Vec, on_b: Vec, into_b: Vec) -> bool:
    """Whether an overlap is one: a little way in from one of its ends is well inside the other mesh.

    The far sides of two thin walls face each other too, as if each were through the other. And two edges that barely
    cut each other may be far apart along their own normal.
    """
    depth = norm(on_a - on_b)
    in_a, in_b = on_a + min(depth / 4, a.wall) * into_a, on_b + min(depth / 4, b.wall) * into_b
    is_a_sheet, is_b_sheet = into_a @ into_a == 0, into_b @ into_b == 0
    if is_a_sheet and is_b_sheet:
        return True
    if (is_b_sheet or is_inside(b, (in_b - X_AB.p) @ X_AB.R)) and is_well_inside(a, in_b, depth / 10):
        return True
    return (is_a_sheet or is_inside(a, in_a)) and is_well_inside(b, (in_a - X_AB.p) @ X_AB.R, depth / 10)


@compiled
def _add(search: _PairSearch, point: ManifoldPoint) -> None:
    walk = search.walk
    if search.count == len(search.found):
        search.count = select_points(search.found, walk.motion, scale_of(walk.a, walk.b), walk.X_AB.R, False)
    search.found[search.count] = point
    search.count += 1
