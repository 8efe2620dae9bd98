"""Distance and contact queries on two shapes."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array, batch_shape, fixed, real
from torsor.collision.geoms.from_shapes import prepare
from torsor.collision.geoms.geom import Gap, Geom, ManifoldPoint
from torsor.collision.geoms.kinds import GeomKind
from torsor.collision.geoms.support import MOST_POINTS
from torsor.collision.narrowphase.dispatch import gaps_of_rows
from torsor.collision.narrowphase.mesh_code import enable_contacts, enable_distances
from torsor.collision.narrowphase.mesh_manifold import NO_ROOM
from torsor.collision.narrowphase.narrow_phase import manifold_of_row
from torsor.collision.queries.results import Hit, Patch
from torsor.compiler import zeros
from torsor.compiler.lang.values import packed
from torsor.compiler.runtime.threads import in_blocks
from torsor.errors import ArgumentError
from torsor.geometry import Shape
from torsor.geometry.terrain import Terrain
from torsor.limits import COLLISION_LENGTHS
from torsor.spatial.transforms import checked_pose, checked_poses

_ROWS_AT_A_TIME = 1024
ROUNDING = 1e-9  # In metres. Shapes that were put just touching may be this far apart.


def distance(
    shape_a: Shape | Terrain, pose_a: ArrayLike | None, shape_b: Shape | Terrain, pose_b: ArrayLike | None
) -> Hit:
    """Returns a `Hit`: the signed distance between two shapes in metres, with a point on each.

    A pose is (4, 4), a batch of those, or `None` for the identity. A concave mesh is taken as its triangles, and the
    depth of an overlap with it is that of the deepest one.
    """
    a, b = _pair(shape_a, shape_b)
    X_WA, X_WB = within_range(checked_poses(pose_a, "pose_a")), within_range(checked_poses(pose_b, "pose_b"))
    batch = batch_shape(pose_a=(X_WA, 2), pose_b=(X_WB, 2))
    A, B = (packed(np.broadcast_to(X, (*batch, 4, 4))).reshape(-1, 4, 3) for X in (X_WA, X_WB))
    gaps = zeros(Gap, len(A))
    in_blocks(lambda rows: gaps_of_rows(a, A[rows], b, B[rows], gaps[rows]), len(A), _ROWS_AT_A_TIME)
    return hit_of(gaps.reshape(batch))


def contacts(
    shape_a: Shape | Terrain,
    pose_a: ArrayLike | None,
    shape_b: Shape | Terrain,
    pose_b: ArrayLike | None,
    *,
    margin: float = 0.0,
) -> Patch:
    """Returns a `Patch`: the points at which two shapes touch, or are within `margin` metres of it.

    A pose is (4, 4), or `None` for the identity.
    """
    a, b = _pair(shape_a, shape_b)
    if not any(geom["kind"] not in (GeomKind.MESH, GeomKind.PLANE) or geom["has_hull"] for geom in (a, b)):
        raise ArgumentError("Planes, height fields and point clouds stand still, and have no contacts with each other.")
    enable_contacts([a, b])
    poses = packed(within_range(np.stack([checked_pose(pose_a, "pose_a"), checked_pose(pose_b, "pose_b")])))
    manifold = zeros(ManifoldPoint, MOST_POINTS)
    reach = checked_margin(margin)
    while (count := manifold_of_row(a, b, poses, reach, manifold)) == NO_ROOM:
        manifold = zeros(ManifoldPoint, 4 * len(manifold))
    return Patch(*(manifold[name][:count].copy() for name in ManifoldPoint._fields))


def hit_of(gaps: Array) -> Hit:
    distances, normal, point = (gaps[name].copy() for name in Gap._fields)
    return Hit(distances[()], normal, point, point + np.where(np.isinf(distances), 0, distances)[..., None] * normal)


def checked_margin(margin: Any, name: str = "margin") -> float:
    number = float(fixed(margin, name, ()))
    if not 0 <= number <= COLLISION_LENGTHS[1]:
        raise ArgumentError(f"{name} must be from 0 to {COLLISION_LENGTHS[1]:g} m, not {number:g}.")
    return number + ROUNDING


def checked_reach(reach: Any) -> float:
    number = real(reach, "max_distance")
    if number.ndim or not number > 0:
        raise ArgumentError(f"max_distance must be one positive number, not {reach!r}.")
    return float(number)


def within_range(X: Array) -> Array:
    if np.abs(X[..., :3, 3]).max(initial=0.0) > COLLISION_LENGTHS[1]:
        raise ArgumentError(
            f"A pose is over {COLLISION_LENGTHS[1]:g} m from the origin, where lengths lose their digits."
        )
    return X


def _pair(shape_a: Any, shape_b: Any) -> tuple[Geom, Geom]:
    geoms = [*prepare(shape_a).geoms, *prepare(shape_b).geoms]
    if len(geoms) < 2:
        raise ArgumentError("A point cloud that has no points has no distance.")
    a, b = geoms
    enable_distances([], geoms)
    if math.isinf(a["reach"]) and math.isinf(b["reach"]):
        raise ArgumentError("Two planes have no distance: they overlap without end, unless they are parallel.")
    return a, b
