"""A shape as compiled code sees it, in its own frame, and what is found between two of them."""

import math
from collections.abc import Callable
from typing import NamedTuple

from torsor.collision.geoms.aabb import AABB
from torsor.collision.geoms.bvh import BVH
from torsor.collision.geoms.kinds import TRAITS, GeomKind, Interior
from torsor.collision.geoms.obb import OBBNode
from torsor.collision.geoms.support_map import Candidates
from torsor.compiler import Buffer, Int32, Pose, Struct, Vec, compiled
from torsor.spatial.compiled import absolute, inverted, minus, norm


class Face(NamedTuple):
    normal: Vec
    offset: float
    first: Int32  # In the geom's rings.
    size: Int32


class Features(Struct):
    """What a mesh needs to meet another mesh: tight boxes, and the vertices and edges that can be first to touch."""

    nodes: Buffer[OBBNode]
    order: Buffer[Int32]  # Of the triangles, in those nodes.
    normals: Buffer[Vec]  # Of each triangle.
    owned: Buffer[Int32]  # Bit k if a triangle stands for its k-th vertex, and bit 3 + k for the edge on from there.
    twins: Buffer[Int32]  # Of each half-edge, or negative.
    inward: Buffer[Vec]  # The unit direction into the solid at each vertex, or zero on a sheet.
    anchors: Buffer[Int32]  # A vertex of each shell.
    grain: float  # The width of a typical triangle.


class Geom(Struct):
    """A convex core with `radius` around it, a surface of triangles, or a plane.

    A sphere's core is a point, and a capsule's a segment. A polygon is a hull with no thickness.
    """

    kind: GeomKind
    size: Vec  # Half of the core's extent on each axis.
    normal: Vec  # A polygon's.
    radius: float
    center: Vec  # Of its bounding box.
    half: Vec
    reach: float  # Half that box's diagonal: the length that tolerances are fractions of.
    outer_radius: float  # Of a hull, about that centre.

    vertices: Buffer[Vec]
    rings: Buffer[Int32]  # The vertices of each face, or of each triangle.
    faces: Buffer[Face]
    starts: Buffer[Int32]  # Of each vertex's run in the next two.
    neighbors: Buffer[Int32]  # In rising order.
    incident: Buffer[Int32]  # A hull's face beside the edge to that neighbour.
    support_map: Buffer[Candidates]  # Of a large hull.
    cells: int  # Along each side of that map.

    bvh: BVH  # Of a surface's triangles.
    interior: Interior  # Of a mesh.
    rows: int  # Of a height field's vertices, as is the next.
    columns: int
    density: Vec  # Its cells in a metre, along x and y.
    heights: Buffer[float]  # Those of its vertices again, in a third of the cache.
    mipmap: Buffer[tuple[float, float]]  # The lowest and highest of each block of cells. See `height_rays.py`.
    level_starts: Buffer[Int32]  # In that, from level 1.
    is_sheet: Buffer[bool]  # Whether each triangle of a leaky mesh has the outside on both sides.
    is_skin: Buffer[bool]  # Whether each triangle of a mesh is on the surface of a volume that it nearly encloses.
    wall: float  # Half the thickness of a mesh's thinner parts.
    has_hull: bool  # As a mesh has, and a height field or a point cloud has not.
    hull: "Geom"
    features: Features  # Of a mesh that may meet another.
    # The code for a mesh's contacts: a scene with no mesh never compiles it. `mesh_code.py` fills these in.
    manifolds: Callable[["Geom", Pose, "Geom", Pose, "Approach", Buffer["ManifoldPoint"]], int]
    triangle_manifolds: Callable[["Geom", "Geom", Pose, float, Buffer["ManifoldPoint"]], int]
    impact: Callable[["Geom", "Geom", "Sweep"], "Impact"]
    highest: Callable[["Geom", Vec, Vec, float], Vec]


class Gap(NamedTuple):
    """b's nearest or deepest point is `point + distance·normal`."""

    distance: float  # Negative when they overlap.
    normal: Vec  # From a to b.
    point: Vec  # On a.


class ManifoldPoint(NamedTuple):
    """A point of a manifold, half way between the two surfaces."""

    point: Vec
    normal: Vec
    distance: float


class Twist(NamedTuple):
    """A small displacement: the point p moves by shift + turn × p."""

    turn: Vec
    shift: Vec


class Approach(Struct):
    """What is known of a pair with a mesh, besides where the two are."""

    margin: float
    arm: float  # The lever that the margin was found with, or 0.
    motion: Twist  # Of b relative to a, over the next step.
    before: Buffer[ManifoldPoint]  # Its points at the last step.
    turn: int  # The number of this step.
    clearance: float  # A result: the two are at least this far apart.


class Path(NamedTuple):
    """The motion of a geom's frame F in the world, about the time zero. The linear parts are those of its origin."""

    X_WF: Pose
    X_FG: Pose  # The geom's place in the frame.
    spin: Vec
    velocity: Vec
    turning: Vec
    acceleration: Vec


class Sweep(Struct):
    """The paths of two geoms between two times. They hit each other only if they come to overlap by `depth`."""

    a: Path
    b: Path
    start: float
    stop: float
    depth: float


class Impact(NamedTuple):
    """The first hit in a sweep. With none, the times are infinite."""

    time: float  # When they touch.
    deep_time: float  # When they overlap by the sweep's depth.
    normal: Vec  # From a to b, in the world.
    on_a: Vec  # The point that hits, in each geom's own frame.
    on_b: Vec


@compiled
def aabb_of(geom: Geom, X: Pose, padding: float) -> AABB:
    """A box around the geom at that pose."""
    center = X @ geom.center
    if TRAITS[geom.kind].core_is_segment:
        half = abs(X.R.z) * geom.size.z + (geom.radius + padding)
    else:
        half = absolute(X.R) @ geom.half + padding
    return AABB(center - half, center + half)


@compiled
def own_aabb(geom: Geom, padding: float) -> AABB:
    """A box around the geom in its own frame."""
    return AABB(geom.center - geom.half - padding, geom.center + geom.half + padding)


@compiled
def travel_of(a: Geom, b: Geom, X_AB: Pose, X_AB_next: Pose) -> float:
    """The most by which a move brings two geoms nearer: how far it takes the smaller, in the frame of the larger."""
    if a.reach < b.reach:
        b, X_AB, X_AB_next = a, inverted(X_AB), inverted(X_AB_next)
    turn = minus(X_AB_next.R, X_AB.R)
    size = math.sqrt((turn.x @ turn.x + turn.y @ turn.y + turn.z @ turn.z) / 2)
    return norm(X_AB_next @ b.center - X_AB @ b.center) + size * norm(b.half)


@compiled
def hull_or_self(geom: Geom) -> Geom:
    """A mesh's hull, if it has one, and any other geom as it is."""
    return geom.hull if geom.kind == GeomKind.MESH and geom.has_hull else geom


@compiled
def has_mesh(A: Geom, B: Geom) -> bool:
    """Whether a pair needs a mesh's triangles. All of a mesh that a plane can reach is on its hull."""
    return GeomKind.MESH in (A.kind, B.kind) and GeomKind.PLANE not in (A.kind, B.kind)


@compiled
def is_cloud(geom: Geom) -> bool:
    return geom.kind == GeomKind.MESH and geom.interior == Interior.POINTS


@compiled
def is_two_sided(mesh: Geom, triangle: int) -> bool:
    return mesh.interior == Interior.SHEET or (mesh.interior == Interior.LEAKY and mesh.is_sheet[triangle])


@compiled
def is_flat_on_mesh(a: Geom, b: Geom) -> bool:
    """Whether b is a flat mesh, and a has walls or sheets. b has no thickness to show which side of them it is on."""
    is_flat = b.kind == GeomKind.MESH and b.has_hull and b.hull.kind == GeomKind.POLYGON
    return is_flat and a.interior in (Interior.SHEET, Interior.LEAKY, Interior.CLOSED)
