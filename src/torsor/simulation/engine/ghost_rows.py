"""Smoothing: rows for contacts that are yet to push, which act on the derivatives alone.

A ghost at a gap g has the share φ = exp(−g / smoothing) of a rigid contact's say along its normal:

    δλ = −φ/(1 − φ) · (δu + φ·δg/h) / w
"""

import math

from torsor.compiler import Vec, compiled_loop, with_slope
from torsor.simulation.engine.contact_rows import add_row
from torsor.simulation.engine.sim_model import SimModel
from torsor.simulation.engine.state import State
from torsor.simulation.engine.workspace import Workspace
from torsor.solver.projection import weight_of
from torsor.solver.rows import CONE

REACH = 5.0  # Of the smoothing: the gap at which ghosts end, where φ is under 1%.
_MOST = 0.9  # Of φ. A touch that bears no load has a ghost too, which must leave any load to the real rows.
# A ghost could not move what friction holds. So that is smoothed too, at the speed of the smoothing in this time.
CREEP_SECONDS = 0.1


@compiled_loop
def add_ghost_rows(model: SimModel, state: State, work: Workspace) -> None:
    island = work.island
    zero = Vec(0, 0, 0)
    for c in range(len(island.contacts) if work.ghost_reach else 0):
        point = work.points[c]
        if -island.pairs[point.pair].resolution < point.gap < work.ghost_reach and not point.is_inner:
            share = with_slope(Vec(min(math.exp(-REACH * point.gap / work.ghost_reach), _MOST), 0, 0), zero)
            row = add_row(model, state, work, c, CONE, zero)
            row.b += share * point.gap / island.h
            row.compliance = Vec(weight_of(work.system, row).x * (1 / share.x - 1), 0, 0)
            row.is_there = False
            row.low = row.high = zero
            row.friction = 0.0
