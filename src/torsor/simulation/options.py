"""Checks the options of a simulation, and lays its worlds out by them."""

import math
from typing import Any, NamedTuple

from torsor.arguments import Shape, positive, whole_number
from torsor.collision.link_geoms import Shaped
from torsor.errors import ArgumentError, quoted
from torsor.limits import MAX_WORLDS, STEP_SECONDS
from torsor.model.scene import Scene
from torsor.simulation.build.layout import Layout
from torsor.simulation.build.stages import stages_for
from torsor.simulation.build.world_arrays import WorldArrays
from torsor.simulation.engine.sleeping import REST_SECONDS
from torsor.simulation.runner import Runner, compiling_simulator, loops_for
from torsor.solver.strategy import SOLVERS

_DEFAULT_STEP = 1e-3  # In seconds.


class Options(NamedTuple):
    """The arguments of `Simulation`, once they are checked."""

    dt: float
    solver: str
    is_runge_kutta: bool
    sleep: bool
    batch: Shape
    seed: int


def checked_options(scene: Scene, dt: Any, solver: Any, integrator: Any, sleep: Any, worlds: Any, seed: Any) -> Options:
    for name, value, choices in (("solver", solver, SOLVERS), ("integrator", integrator, ("auto", "rk4"))):
        if not isinstance(value, str) or value not in choices:
            raise ArgumentError(f"{name} must be one of {quoted(choices)}, not {value!r}.")
    dt = positive((scene.dt or _DEFAULT_STEP) if dt is None else dt, "dt")
    if not STEP_SECONDS[0] <= dt <= STEP_SECONDS[1]:
        raise ArgumentError("dt is in seconds, from {:g} to {:g}, not {:g}.".format(*STEP_SECONDS, dt))
    batch = () if worlds is None else (whole_number(worlds, "worlds", 1, MAX_WORLDS),)
    return Options(dt, solver, integrator == "rk4", bool(sleep), batch, whole_number(seed, "seed", 0))


def new_runner(scene: Scene, shapes: list[Shaped], options: Options) -> Runner:
    """Lays a scene out and compiles its step. The runner's worlds are as the scene was built."""
    if options.is_runge_kutta:
        shapes = [thing._replace(self_collision=False) for thing in shapes]
    loops = loops_for(scene, is_runge_kutta=options.is_runge_kutta)
    with compiling_simulator([*loops.values(), *stages_for(scene).values()]):
        layout = Layout(scene, shapes, options.dt)
    if options.is_runge_kutta:
        _check_runge_kutta(layout, options.sleep)
    layout.is_runge_kutta = options.is_runge_kutta
    layout.sim_model["solver"] = SOLVERS.index(options.solver)
    layout.sim_model["patience"] = math.ceil(REST_SECONDS / options.dt) if options.sleep else 0
    return Runner(WorldArrays(layout, math.prod(options.batch), options.seed), loops, is_batch=bool(options.batch))


def _check_runge_kutta(layout: Layout, sleep: bool) -> None:
    motors = layout.sim_model["motors"]
    if layout.loops.switches or (motors["shortest"] == motors["longest"]).any() or sleep:
        raise ArgumentError('rk4 cannot hold loops closed, and has no sleep. Use integrator="auto".')
    if motors["armature"].any():
        raise ArgumentError('rk4 cannot move the armature of a tendon. Use integrator="auto".')
