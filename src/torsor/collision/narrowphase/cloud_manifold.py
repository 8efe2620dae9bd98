"""The contacts of a point cloud: those of each of its balls with the other geom."""

import math

from torsor.collision.geoms.bvh import DONE, items_of, next_within_both
from torsor.collision.geoms.geom import Geom, ManifoldPoint, Twist, aabb_of, own_aabb
from torsor.collision.geoms.scales import scale_of
from torsor.collision.geoms.scratch_geoms import ball_of
from torsor.collision.narrowphase.contact_selection import MOST_CANDIDATES, select_points
from torsor.collision.narrowphase.dispatch import gap_between
from torsor.compiler import Buffer, Pose, compiled_loop, on_stack, one_on_stack
from torsor.spatial.compiled import shift


@compiled_loop
def cloud_manifolds(cloud: Geom, b: Geom, X_AB: Pose, margin: float, motion: Twist, out: Buffer[ManifoldPoint]) -> int:
    """Puts up to MOST_CHOSEN points in `out`, in the cloud's frame, and returns how many."""
    ball = ball_of(cloud, one_on_stack(Geom))
    found = on_stack(ManifoldPoint, MOST_CANDIDATES)
    count = 0
    box = aabb_of(b, X_AB, 0.0)
    leaf = next_within_both(cloud.bvh, 0, box, X_AB, own_aabb(b, 0.0), margin)
    while leaf != DONE:
        for index in items_of(cloud.bvh, leaf):
            distance, n, point = gap_between(ball, shift(cloud.vertices[index]), b, X_AB, margin, -math.inf)
            if distance <= margin:
                found[count] = ManifoldPoint(point + distance / 2 * n, n, distance)
                count += 1
                count = (
                    select_points(found, motion, scale_of(cloud, b), X_AB.R, False) if count == len(found) else count
                )
        leaf = next_within_both(cloud.bvh, leaf + 1, box, X_AB, own_aabb(b, 0.0), margin)
    count = select_points(found[:count], motion, scale_of(cloud, b), X_AB.R, False)
    for k in range(count):
        out[k] = found[k]
    return count
