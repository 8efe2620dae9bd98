"""A simulation's rays. They have memory of their own, so that asking changes no step."""

from typing import Any

from torsor.arguments import Array, Shape
from torsor.collision.broadphase.space import Space, new_space
from torsor.collision.queries.ray_queries import RAYS_AT_A_TIME, RayQuery, checked_rays
from torsor.collision.queries.shape_queries import checked_reach
from torsor.compiler import Pool
from torsor.compiler.runtime.threads import in_blocks
from torsor.model.coordinates import name_list
from torsor.model.scene import links_among
from torsor.simulation.access.world_rays import cast_in_worlds, place_world
from torsor.simulation.build.workspace_allocation import new_workspace
from torsor.simulation.engine.workspace import Workspace
from torsor.simulation.runner import Runner

_MOST_KEPT = 16  # Small queries, for later calls like them.
_PLACING = 100  # To place a robot's shapes costs about as much as so many rays.


class RayCaster:
    """Casts a user's rays in all the worlds, on several threads."""

    def __init__(self, runner: Runner, batch: Shape) -> None:
        self._run = runner.run
        self._states = states = runner.states
        self._batch = batch
        self._queries: dict[Any, RayQuery] = {}
        self._memory = Pool[tuple[Workspace, Space]](
            lambda: (new_workspace(states), new_space(states.layout.arrangement.colliders))
        )

    def cast(self, origins: Any, directions: Any, reach: Any, exclude: Any, *, is_whole: bool) -> RayQuery:
        query = self._query(*checked_rays(origins, directions), reach, exclude, is_whole=is_whole)
        count = self._states.count
        if count == 1 and query.count > RAYS_AT_A_TIME:  # The threads share its rays.
            work, space = memory = self._memory.take()
            place_world(self._run, work, space, 0)
            query.cast_in(space)
            self._memory.give_back(memory)
            return query

        rays = query.rays.address

        def cast_block(worlds: slice) -> None:
            work, space = memory = self._memory.take()
            stop = min(worlds.stop, count)
            cast_in_worlds.native(self._run.address, work.address, space.address, rays, worlds.start, stop)
            self._memory.give_back(memory)

        _ = cast_in_worlds.native  # It is compiled once, not by every thread.
        in_blocks(cast_block, count, max(RAYS_AT_A_TIME // (query.count + _PLACING), 1))
        return query

    def _query(self, starts: Array, ways: Array, reach: Any, exclude: Any, *, is_whole: bool) -> RayQuery:
        names = name_list(exclude, "body, robot or link")
        key = (
            starts.shape,
            ways.shape,
            reach if type(reach) is float and reach > 0 else checked_reach(reach),
            names,
            is_whole,
        )
        if (query := self._queries.get(key)) is not None:
            query.reload(starts, ways)
            return query
        layout = self._states.layout
        seen = layout.arrangement.ray_filter(links_among(layout.things, names))
        query = RayQuery(starts, ways, reach, seen, self._batch, is_whole=is_whole)
        if query.is_small:
            if len(self._queries) == _MOST_KEPT:
                self._queries.clear()
            self._queries[key] = query
        return query
