"""A user's rays: checked, laid out for the compiled cast, and with what they hit."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array, Shape, batch_shape, real
from torsor.collision.arrangement import Arrangement
from torsor.collision.broadphase.colliders import RayFilter
from torsor.collision.broadphase.space import Space
from torsor.collision.queries.raycast import Rays, cast_rays
from torsor.collision.queries.results import RayHits
from torsor.collision.queries.shape_queries import checked_reach
from torsor.compiler import Vec
from torsor.compiler.lang.memory import span
from torsor.compiler.runtime.threads import in_blocks
from torsor.errors import ArgumentError
from torsor.limits import MAX_CAST_RAYS

RAYS_AT_A_TIME = 16_384  # That a thread takes.


class RayQuery:
    """Rays in one world or in a batch. There, those with over two axes have the worlds' first, and others are shared.

    One that is not `is_whole` finds only the distances.
    """

    def __init__(
        self, origins: ArrayLike, directions: ArrayLike, reach: Any, seen: RayFilter, batch: Shape, *, is_whole: bool
    ) -> None:
        starts, ways = real(origins, "origins", (3,)), real(directions, "directions", (3,))
        given = batch_shape(origins=(starts, 1), directions=(ways, 1))
        is_each = bool(batch) and len(given) > 1
        if is_each and given[:1] != batch:
            raise ArgumentError(f"Rays for each world must have shape ({batch[0]}, rays, 3), not {(*given, 3)}.")
        own = given[is_each:]
        shape = batch + own
        if math.prod(shape) > MAX_CAST_RAYS:
            raise ArgumentError(f"{math.prod(shape):,} rays are over the limit of {MAX_CAST_RAYS:,} for one call.")
        self.count = math.prod(own)
        starts, origin_strides = _strided(starts, own)
        ways, direction_strides = _strided(ways, own)
        self._held = starts, ways, seen
        self._distances = np.empty(shape)
        results = [(0, 0)] * 3
        if is_whole:
            self._points, self._normals = np.empty((2, *shape, 3))
            self._links = np.empty(shape, np.int64)
            results = [span(self._points, Vec), span(self._normals, Vec), span(self._links, int)]
        self.rays = Rays()
        inputs = span(starts, Vec), origin_strides, span(ways, Vec), direction_strides, checked_reach(reach)
        # One assignment, since one for each field would cost more than a height scan.
        self.rays.as_array[0] = self.count, *inputs, seen.address, False, span(self._distances, float), *results

    def cast_in(self, space: Space) -> None:
        """Casts those of a lone world, whose movers have been placed."""
        count = self.count
        in_blocks(lambda rows: cast_rays(space, self.rays, 0, rows.start, min(rows.stop, count)), count, RAYS_AT_A_TIME)

    def distances(self) -> Array:
        if self.rays["has_bad_ray"]:
            raise ArgumentError("Each ray needs a finite origin, and a finite direction that is not zero.")
        distances: Array = self._distances[()]
        return distances

    def hits(self, arrangement: Arrangement) -> RayHits:
        distances = self.distances()
        names = np.append(arrangement.names, [None])[self._links]
        return RayHits(distances, self._points, self._normals, names, self._links[()])


def _strided(vectors: Array, own: Shape) -> tuple[Array, tuple[int, int]]:
    """Vectors that broadcast to each world's rays, and their `Strides`. What is shared is not repeated."""
    worlds = len(vectors) if vectors.ndim > len(own) + 1 else 1
    if vectors.size not in (3 * worlds, 3 * worlds * math.prod(own)):
        vectors = np.broadcast_to(vectors, (worlds, *own, 3))
    count = vectors.size // max(3 * worlds, 1)
    return np.ascontiguousarray(vectors), (count * (worlds > 1), int(count > 1))
