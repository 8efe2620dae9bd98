"""The one table of shape pairs: which algorithms serve each two kinds of geom."""

from enum import IntEnum
from typing import NamedTuple

from torsor.collision.geoms.geom import Geom
from torsor.collision.geoms.kinds import TRAITS, GeomKind
from torsor.compiler import Table, compiled


class GapMethod(IntEnum):
    """How the signed distance of a pair is found."""

    SEGMENTS = 0  # This and the next are closed forms.
    POINT = 1  # From the centre of a sphere.
    PLANE = 2  # From the other's support point.
    GJK = 3  # With EPA for an overlap.
    MESH = 4  # Triangle by triangle, through the BVH.


class ShapePair(NamedTuple):
    """The traits of a pair (a, b). Its algorithms work in a's frame."""

    is_swapped: bool  # If so, exchange the two: the other traits are those of (b, a).
    gap: GapMethod
    is_analytic: bool  # Its gap has a closed form, whose normal is exact.
    has_separating_axes: bool  # The separating axis test (SAT) gives its normal.
    can_clip: bool  # It may touch along a line or a face, whatever the normal.
    can_clip_on_face: bool  # Clipping can find its points if the normal is that of a flat face.


# Of two kinds, the one that is earlier here is a.
_PRECEDENCE = (
    *(GeomKind.PLANE, GeomKind.MESH, GeomKind.POLYGON, GeomKind.HULL, GeomKind.ELLIPSOID),
    *(GeomKind.CONE, GeomKind.CYLINDER, GeomKind.BOX, GeomKind.CAPSULE, GeomKind.SPHERE),
)
_CLOSED_FORMS = {(kind, GeomKind.SPHERE): GapMethod.POINT for kind in GeomKind if TRAITS[kind].has_point_gap}
_CLOSED_FORMS[GeomKind.CAPSULE, GeomKind.CAPSULE] = GapMethod.SEGMENTS
_AGAINST_ANY = {GeomKind.PLANE: GapMethod.PLANE, GeomKind.MESH: GapMethod.MESH}


def shape_pair(a: GeomKind, b: GeomKind) -> ShapePair:
    """The table's entry for two kinds."""
    if _PRECEDENCE.index(a) > _PRECEDENCE.index(b):
        return shape_pair(b, a)._replace(is_swapped=True)
    return ShapePair(
        is_swapped=False,
        gap=_CLOSED_FORMS.get((a, b), _AGAINST_ANY.get(a, GapMethod.GJK)),
        is_analytic=(a, b) in _CLOSED_FORMS,
        has_separating_axes=a == b == GeomKind.BOX,
        can_clip=not (TRAITS[a].touches_at_a_point or TRAITS[b].touches_at_a_point),
        can_clip_on_face=b != GeomKind.SPHERE,
    )


_KINDS = len(GeomKind)
_PAIRS = Table(ShapePair, [shape_pair(a, b) for a in GeomKind for b in GeomKind])


@compiled
def pair_of(a: Geom, b: Geom) -> ShapePair:
    return _PAIRS[a.kind * _KINDS + b.kind]
