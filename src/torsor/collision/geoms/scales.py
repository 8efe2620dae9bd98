"""The lengths that a pair's tolerances are fractions of: its scale, its width and its resolution."""

from torsor.collision.geoms.geom import Geom
from torsor.collision.geoms.kinds import TRAITS, GeomKind
from torsor.compiler import compiled

# A seam is under a thousandth of the smaller geom's reach, and under 0.1 mm. So rounding to float32 or to six decimals
# is a seam, and a millimetre is a ledge. But it is a hundred times what the narrow phase can tell apart.
_LEDGE, HIGHEST_SEAM, _FINEST = 1e-3, 1e-4, 1e-5
THINNEST = 0.005  # Of a mesh's reach: its least wall. A deeper crossing is taken to have come from the other side.
TOUCHING = 0.01  # Of a pair's resolution: a gap or an overlap that counts as none.


@compiled
def thickness_of(geom: Geom) -> float:
    """Half the thickness of a convex geom's bounding box, or of a mesh's wall."""
    return geom.wall if geom.kind == GeomKind.MESH else min(geom.half.x, min(geom.half.y, geom.half.z))


@compiled
def scale_of(a: Geom, b: Geom) -> float:
    """The smaller one's reach, unless the larger's rounding errors would swamp a billionth of that."""
    return b.reach if a.kind == GeomKind.PLANE else min(a.reach, b.reach) + 1e-6 * max(a.reach, b.reach)


@compiled
def width_of(a: Geom, b: Geom) -> float:
    """How deep two geoms can overlap, and still show which way they came.

    It is half the thickness of the thinner convex one, or of the thicker wall of two meshes.
    """
    width = scale_of(a, b)
    if a.kind == b.kind == GeomKind.MESH:
        return min(width, max(_wall_at(a, width), _wall_at(b, width)))
    for geom in (a, b):
        if TRAITS[geom.kind].has_support and geom.kind != GeomKind.POLYGON:
            width = min(width, thickness_of(geom))
    return width


@compiled
def _wall_at(mesh: Geom, scale: float) -> float:
    """A sheet, or a wall as thin, is lent one in proportion to the pair's size, and not to its own."""
    return THINNEST * scale if mesh.wall <= THINNEST * mesh.reach else mesh.wall


@compiled
def resolution_of(a: Geom, b: Geom) -> float:
    """The height of the lowest ledge that one of two geoms is to the other. Anything lower is a level seam."""
    scale = scale_of(a, b)
    return max(min(min(_LEDGE * scale, width_of(a, b) / 10), HIGHEST_SEAM), _FINEST * scale)
