"""Where the step is not differentiated operation by operation."""

import functools
from typing import Any

from torsor.collision.broadphase.colliders import Collider, Colliders
from torsor.collision.broadphase.space import Contact, MotionBound, Pair, Placed, Space
from torsor.collision.geoms.aabb import AABB
from torsor.collision.geoms.bvh import BVH
from torsor.collision.geoms.geom import Approach, Face, Features, Geom, Twist
from torsor.collision.narrowphase.convex_distance import gjk_epa
from torsor.collision.narrowphase.curved_gap import polished
from torsor.collision.narrowphase.gap_slopes import curvatures, gjk_epa_with_slopes, polished_with_slopes
from torsor.collision.narrowphase.gjk import Search
from torsor.collision.narrowphase.narrow_phase import is_resting
from torsor.collision.narrowphase.overrun import runs_into_something
from torsor.compiler import Buffer, compiled_loop
from torsor.compiler.lang.slopes import SlopeRules
from torsor.compiler.runtime.loops import Compiled
from torsor.compiler.runtime.taping import Taped
from torsor.simulation.derivatives.replay import Chart, act
from torsor.simulation.engine.contact_report import clear_report, report_impulses
from torsor.simulation.engine.run_loop import Run
from torsor.simulation.engine.sim_model import Mechanism, Motors, SimModel, Tie
from torsor.simulation.engine.state import Clock, State
from torsor.simulation.engine.workspace import Stray, Workspace
from torsor.solver.heap_memory import Heap
from torsor.solver.newton_step import factor_matrix
from torsor.solver.rows import Row, System
from torsor.solver.sensitivities import remove_give_with_slopes, share_with_slopes, solve_with_slopes
from torsor.solver.strategy import remove_give, share_load, solve_island


@compiled_loop
def _never_resting(space: Space, a: int, b: int, before: Buffer[Contact]) -> bool:
    """Stands for `is_resting`. The points that a mesh had at the last step do not follow its pose."""
    return False


def _fields(kind: type, names: str) -> list[tuple[type, str]]:
    return [(kind, name) for name in names.split()]


RULES = SlopeRules(
    constant=frozenset(
        [
            # What no step changes.
            *(Run, SimModel, Mechanism, Motors, Tie, Features, Face, Chart),
            *_fields(Collider, "X_FC arm"),
            *_fields(Geom, "size radius half reach outer_radius density heights mipmap wall"),
            # What only says where to look for contacts, and for how long.
            *(AABB, BVH, Pair, MotionBound, Stray, Twist, Approach, Search),
            *_fields(Placed, "margin travel"),
            *_fields(Space, "cost spent"),
            # Warm starts, and reports.
            Clock,
            *_fields(Contact, "arm impulse moment kick"),
            *_fields(State, "changes impulses applied worst_residual"),
            *_fields(Workspace, "impulses warm mean_applied residual"),
            # The solver's own.
            Heap,
            *_fields(System, "matrix scales inverse_mass_diagonal tolerance residual give"),
            *_fields(Row, "give w per_w best gain firmness drag"),
        ]
    ),
    plain=frozenset([factor_matrix, curvatures, clear_report, report_impulses, runs_into_something]),
    replaced={
        solve_island: solve_with_slopes,
        remove_give: remove_give_with_slopes,
        share_load: share_with_slopes,
        gjk_epa: gjk_epa_with_slopes,
        polished: polished_with_slopes,
        is_resting: _never_resting,
    },
    inputs=frozenset([Colliders, Collider, Geom]),  # For the vertices of height fields.
)


@functools.cache
def taped_step(addressed: frozenset[Compiled[Any]]) -> Taped:
    """The taped form of `act`, for a scene whose step calls these loops by address. Its code stays loaded."""
    return Taped(act, addressed, RULES, __name__)
