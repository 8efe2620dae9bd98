"""Casts rays in many worlds with one call."""

from torsor.collision.broadphase.space import Space
from torsor.collision.queries.raycast import Rays, cast_rays
from torsor.compiler import compiled_loop
from torsor.simulation.engine.run_loop import Run
from torsor.simulation.engine.standing_poses import place_shapes
from torsor.simulation.engine.workspace import Workspace


@compiled_loop
def cast_in_worlds(run: Run, work: Workspace, space: Space, rays: Rays, first: int, stop: int) -> None:
    for world in range(first, stop):
        if rays.filter.sees_movers:
            place_world(run, work, space, world)
        cast_rays(space, rays, world, 0, rays.count)


@compiled_loop
def place_world(run: Run, work: Workspace, space: Space, world: int) -> None:
    place_shapes(run.model, run.states[world], work, space)
