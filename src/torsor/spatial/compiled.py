"""Vectors, rotations and poses inside compiled loops."""

import math

from torsor.compiler import Mat, Pose, Vec, compiled


@compiled
def norm(v: Vec) -> float:
    return math.sqrt(v @ v)


@compiled
def unit(v: Vec, otherwise: Vec) -> Vec:
    """`otherwise` serves for a vector with no direction."""
    square = v @ v
    return v * (1 / math.sqrt(square)) if square > 1e-280 else otherwise


@compiled
def axis(k: int) -> Vec:
    return Vec(1.0 if k == 0 else 0.0, 1.0 if k == 1 else 0.0, 1.0 if k == 2 else 0.0)


@compiled
def largest_axis(v: Vec) -> int:
    return 0 if v.x >= v.y and v.x >= v.z else 1 if v.y >= v.z else 2


@compiled
def perpendicular(v: Vec) -> Vec:
    """A unit vector across `v`."""
    return unit(Vec(0, v.z, -v.y) if abs(v.x) < max(abs(v.y), abs(v.z)) else Vec(-v.z, 0, v.x), Vec(1, 0, 0))


@compiled
def clamp(x: float, low: float, high: float) -> float:
    return low if x < low else high if x > high else x


@compiled
def transposed(R: Mat) -> Mat:
    return Mat(Vec(R.x.x, R.y.x, R.z.x), Vec(R.x.y, R.y.y, R.z.y), Vec(R.x.z, R.y.z, R.z.z))


@compiled
def absolute(R: Mat) -> Mat:
    return Mat(abs(R.x), abs(R.y), abs(R.z))


@compiled
def shift(p: Vec) -> Pose:
    return Pose(Mat(Vec(1, 0, 0), Vec(0, 1, 0), Vec(0, 0, 1)), p)


@compiled
def identity() -> Pose:
    return shift(Vec(0, 0, 0))


@compiled
def inverted(X_AB: Pose) -> Pose:
    """The pose X_BA."""
    return relative(X_AB, identity())


@compiled
def relative(X_WA: Pose, X_WB: Pose) -> Pose:
    """The pose X_AB."""
    R_AW = transposed(X_WA.R)
    return Pose(R_AW @ X_WB.R, R_AW @ (X_WB.p - X_WA.p))


@compiled
def on_segment(point: Vec, start: Vec, end: Vec) -> Vec:
    """The segment's nearest point."""
    edge = end - start
    square = edge @ edge
    return start + clamp((point - start) @ edge / square, 0.0, 1.0) * edge if square > 0 else start


@compiled
def diagonal(v: Vec) -> Mat:
    return Mat(Vec(v.x, 0, 0), Vec(0, v.y, 0), Vec(0, 0, v.z))


@compiled
def diagonal_of(A: Mat) -> Vec:
    return Vec(A.x.x, A.y.y, A.z.z)


@compiled
def plus(A: Mat, B: Mat) -> Mat:
    return Mat(A.x + B.x, A.y + B.y, A.z + B.z)


@compiled
def plus_product(A: Mat, B: Mat, C: Mat) -> Mat:
    """A + B·C."""
    return Mat(A.x + B @ C.x, A.y + B @ C.y, A.z + B @ C.z)


@compiled
def minus_product(A: Mat, B: Mat, C: Mat) -> Mat:
    """A − B·C."""
    return Mat(A.x - B @ C.x, A.y - B @ C.y, A.z - B @ C.z)


@compiled
def plus_diagonal(A: Mat, d: Vec) -> Mat:
    return Mat(Vec(A.x.x + d.x, A.x.y, A.x.z), Vec(A.y.x, A.y.y + d.y, A.y.z), Vec(A.z.x, A.z.y, A.z.z + d.z))


@compiled
def minus(A: Mat, B: Mat) -> Mat:
    return Mat(A.x - B.x, A.y - B.y, A.z - B.z)


@compiled
def largest(v: Vec) -> float:
    return max(v.x, max(v.y, v.z))


@compiled
def where(test: Vec, positive: Vec, otherwise: Vec) -> Vec:
    """Chooses entry by entry, by whether `test` is above zero."""
    return test.where(positive, otherwise)


@compiled
def turned(R: Mat, r: Vec) -> Mat:
    """exp(r)·R, by Rodrigues' formula."""
    angle = norm(r)
    if angle == 0:
        return R
    n = r / angle
    sine = math.sin(angle)
    versine = 1 - math.cos(angle)
    x, y, z = n.cross(R.x), n.cross(R.y), n.cross(R.z)
    return Mat(
        R.x + sine * x + versine * n.cross(x),
        R.y + sine * y + versine * n.cross(y),
        R.z + sine * z + versine * n.cross(z),
    )
