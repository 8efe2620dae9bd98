"""Has a batch step with a world in each SIMD lane, if that will pay. No result depends on whether it does."""

from torsor.compiler.lang.memory import fields, is_address
from torsor.compiler.runtime.lanes import Wide, in_lanes_of, lane_count
from torsor.compiler.runtime.typed_kernels import kernel_at
from torsor.simulation.build.layout import Layout
from torsor.simulation.build.stages import stages_for
from torsor.simulation.build.world_arrays import WorldArrays
from torsor.simulation.engine.run_loop import Run, move_in_lanes
from torsor.simulation.engine.sim_model import Mechanism
from torsor.simulation.engine.workspace import Workspace
from torsor.solver.strategy import PGS

# The steps of all worlds together from which a batch is worth the compiling, and how long any is expected to run.
WORTH_COMPILING, _EXPECTED_STEPS = 10_000, 100
_FEWEST_LANES = 4
_MOST_MOVERS = 8  # With more, neighbouring worlds seldom have the same islands.
_MOST_TRIPLES = 40
_KERNELS = [name for name, kind in fields(Mechanism).items() if is_address(kind) and name != "read_sensors"]


def prepare_lanes(run: Run, states: WorldArrays, steps: int) -> bool:
    """Compiles what lanes need, for a batch that is to have taken so many steps. Says whether they begin now."""
    layout = states.layout
    if run["lanes"] > 1:
        _compile_kernels(layout, int(run["lanes"]))  # Setting a parameter or a controller may have brought new ones.
    elif (lanes := _lanes_for(layout, states.count, steps)) > 1:
        code = in_lanes_of(move_in_lanes, "work", frozenset(stages_for(layout.scene).items()), lanes)
        with code.loading():
            _compile_kernels(layout, lanes)
        run["move_in_lanes"], run["lanes"] = code, lanes
        return True
    return False


def widened(work: Workspace, run: Run) -> Workspace:
    """Gives a workspace that is new, or has grown, its like for lanes, if those are in use."""
    if run["lanes"] > 1:
        work["wide"] = Wide(work, int(run["lanes"]))
    return work


def _lanes_for(layout: Layout, worlds: int, steps: int) -> int:
    """How many worlds of a batch are to step at once, if it is to have taken so many steps."""
    if worlds * max(steps, _EXPECTED_STEPS) < WORTH_COMPILING:
        return 1
    model = layout.sim_model
    is_small = 0 < len(layout.movers) <= _MOST_MOVERS and layout.sizes["triples"] <= _MOST_TRIPLES
    is_covered = is_small and not (layout.is_runge_kutta or model["patience"] or model["solver"] == PGS)
    return lane_count() if is_covered and worlds >= lane_count() >= _FEWEST_LANES else 1


def _compile_kernels(layout: Layout, lanes: int) -> None:
    for addresses in layout.sim_model["mechanisms"][_KERNELS].tolist():
        for address in filter(None, addresses):
            kernel_at(address).compile_for_lanes(lanes)
