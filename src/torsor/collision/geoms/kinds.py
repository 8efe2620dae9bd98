"""The kinds of geom, and the traits by which algorithms tell them apart."""

from enum import IntEnum
from typing import NamedTuple

from torsor.compiler import Table


class GeomKind(IntEnum):
    SPHERE = 0
    CAPSULE = 1
    BOX = 2
    CYLINDER = 3
    CONE = 4
    ELLIPSOID = 5
    HULL = 6
    POLYGON = 7  # A hull with no thickness, such as one triangle of a mesh.
    MESH = 8  # Triangles under a BVH: a concave mesh, a height field or a point cloud.
    PLANE = 9


class Interior(IntEnum):
    """What is behind a mesh's triangles."""

    SHEET = 0  # Nothing: both sides are outside.
    CLOSED = 1  # The solid that they enclose.
    GROUND = 2  # All that is below them.
    LEAKY = 3  # The solid that they enclose but for cracks. Some of them may be sheets.
    POINTS = 4  # Each is a point, with the geom's radius around it.


class Traits(NamedTuple):
    """What is true of a kind. A geom is a core with a radius around it, and the radius may be zero."""

    has_support: bool = True  # It is convex and bounded, so it has a farthest point in every direction.
    core_is_segment: bool = False  # Along z. A point is a segment too.
    core_is_box: bool = False  # Along the axes. A segment is a box too.
    core_is_curved: bool = False
    has_vertices: bool = False  # Its core is the hull of those.
    touches_at_a_point: bool = False  # It has no flat face and no straight line.
    has_point_gap: bool = False  # Its distance from a point has a closed form.


_TRAITS = {
    GeomKind.SPHERE: Traits(core_is_segment=True, core_is_box=True, touches_at_a_point=True, has_point_gap=True),
    GeomKind.CAPSULE: Traits(core_is_segment=True, core_is_box=True, has_point_gap=True),
    GeomKind.BOX: Traits(core_is_box=True, has_point_gap=True),
    GeomKind.CYLINDER: Traits(core_is_curved=True, has_point_gap=True),
    GeomKind.CONE: Traits(core_is_curved=True, has_point_gap=True),
    GeomKind.ELLIPSOID: Traits(core_is_curved=True, touches_at_a_point=True),
    GeomKind.HULL: Traits(has_vertices=True),
    GeomKind.POLYGON: Traits(has_vertices=True),
    GeomKind.MESH: Traits(has_support=False),
    GeomKind.PLANE: Traits(has_support=False, has_point_gap=True),
}
TRAITS = Table(Traits, [_TRAITS[kind] for kind in GeomKind])
