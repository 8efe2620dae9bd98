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
from torsor.compiler.runtime.threads import in_blocks
from torsor.errors import ArgumentError
from torsor.limits import MAX_CAST_RAYS

RAYS_AT_A_TIME = 16_384  # That a thread takes.


class RayQuery:
    """Rays in one world or in a batch. There, those with over two axes have the worlds' first, and others are shared.

    One that is not `is_whole` finds only the distances. One that `is_small` has its own memory, and may be given other
    rays of the same shapes, since to make it costs more than to cast them.
    """

    def __init__(
        self, starts: Array, ways: Array, reach: Any, seen: RayFilter, batch: Shape, *, is_whole: bool
    ) -> None:
        given = batch_shape(origins=(starts, 1), directions=(ways, 1))
        is_each = bool(batch) and len(given) > 1
        if is_each and given[:1] != batch:
            raise ArgumentError(f"Rays for each world must have shape ({batch[0]}, rays, 3), not {(*given, 3)}.")
        own = given[is_each:]
        shape = batch + own
        if math.prod(shape) > MAX_CAST_RAYS:
            raise ArgumentError(f"{math.prod(shape):,} rays are over the limit of {MAX_CAST_RAYS:,} for one call.")
        self.count = math.prod(own)
        self.is_small = math.prod(shape) <= RAYS_AT_A_TIME
        self._copy = self.is_small or None  # As NumPy takes it: always, or only if it must.
        self.rays = rays = Rays(count=self.count, reach=checked_reach(reach), filter=seen, distances=np.empty(shape))
        rays["origins"], rays["origin_strides"] = _strided(starts, own, self._copy)
        rays["directions"], rays["direction_strides"] = _strided(ways, own, self._copy)
        if is_whole:
            rays["points"], rays["normals"] = np.empty((2, *shape, 3))
            rays["links"] = np.empty(shape, np.int64)

    def reload(self, starts: Array, ways: Array) -> None:
        rays = self.rays
        rays["origins"][...], rays["directions"][...] = starts, ways

    def cast_in(self, space: Space) -> None:
        """Casts those of a lone world, whose movers have been placed."""
        count = self.count
        in_blocks(lambda rows: cast_rays(space, self.rays, 0, rows.start, min(rows.stop, count)), count, RAYS_AT_A_TIME)

    def distances(self) -> Array:
        if self.rays["has_bad_ray"]:
            self.rays["has_bad_ray"] = False
            raise ArgumentError("Each ray needs a finite origin, and a finite direction that is not zero.")
        return self._result("distances")

    def hits(self, arrangement: Arrangement) -> RayHits:
        distances, links = self.distances(), self._result("links")
        names = np.append(arrangement.names, [None])[links]
        return RayHits(distances, self._result("points"), self._result("normals"), names, links)

    def _result(self, name: str) -> Array:
        result: Array = np.array(self.rays[name], copy=self._copy)[()]
        return result


def checked_rays(origins: ArrayLike, directions: ArrayLike) -> tuple[Array, Array]:
    return real(origins, "origins", (3,)), real(directions, "directions", (3,))


def _strided(vectors: Array, own: Shape, copy: bool | None) -> tuple[Array, tuple[int, int]]:
    """Vectors that broadcast to each world's rays, and their `Strides`. What is shared is not repeated."""
    worlds = len(vectors) if vectors.ndim > len(own) + 1 else 1
    if vectors.size not in (3 * worlds, 3 * worlds * math.prod(own)):
        vectors = np.broadcast_to(vectors, (worlds, *own, 3))
    count = vectors.size // max(3 * worlds, 1)
    return np.array(vectors, order="C", copy=copy), (count * (worlds > 1), int(count > 1))
