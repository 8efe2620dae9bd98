"""Keeps the contacts of a grasp closed.

A link and what it holds each follow their path to second order, so they part by a micrometre in a few steps. If the
rows had to close such gaps, friction would stop them: a block would cock on two corners, and a ball would wedge between
two fingers of three. Real fingers give by more than that. So a gap that may be only the step's error counts as closed.
If it then bears a load, the correction of position, where it has no friction, draws it shut.
"""

from torsor.collision.geoms.scales import TOUCHING
from torsor.compiler import Vec, compiled, compiled_loop
from torsor.simulation.engine.contact_curvature import STILL, TRUNCATION
from torsor.simulation.engine.workspace import NearPair, Point, Workspace
from torsor.solver.projection import weight_of
from torsor.solver.rows import apply_impulses, jacobian_times
from torsor.spatial.compiled import norm

_HELD = 3 * TOUCHING  # Of the resolution. Drawing starts at a third of this, so that a gap seldom gets past it.
_FIRMLY = 4.0  # The pull is so many times what would close a gap alone, since its neighbours resist.


@compiled
def is_closed(point: Point, pair: NearPair, h: float) -> bool:
    """Whether a contact's gap may be only the step's own error, which is larger where it sticks and is swung round."""
    error = TRUNCATION * norm(point.turn)
    sticks = norm(point.velocity - point.turn) <= STILL + error
    return point.gap <= _HELD * pair.resolution + (h * error if sticks else 0.0)


@compiled
def must_draw(work: Workspace) -> bool:
    """Gives each held contact its pull, by the solved loads. Says whether one that has a load is left apart.

    The pull is bounded, since faces that are not quite flat cannot close everywhere.
    """
    system = work.system
    is_apart = False
    for point in work.points[: len(work.island.contacts)]:
        point.pull = 0.0
        if point.is_active and point.is_held and system.rows[point.row].impulse.x > 0:
            row = system.rows[point.row]
            error, slop = work.geometric[point.row]
            point.pull = min(_FIRMLY * max(error.x, slop) / (work.island.h * weight_of(system, row).x), row.impulse.x)
            shift = jacobian_times(system.blocks, row.blocks, work.shift).x if work.island.is_shifted else 0.0
            is_apart |= error.x + shift > TOUCHING * work.island.pairs[point.pair].resolution
    return is_apart


@compiled_loop
def start_drawing(work: Workspace) -> None:
    """Has the pulls make the correction's free motion, which the contacts' rows then stop."""
    system = work.system
    points = work.points[: len(work.island.contacts)]
    for point in points:
        if point.pull > 0:
            row = system.rows[point.row]
            row.impulse, row.friction = Vec(-point.pull, 0, 0), 0.0
    apply_impulses(system)
    for member in system.members[: system.member_count]:
        for k in range(member.first, member.stop):
            system.v_free[k] = system.v[k]
    for point in points:
        if point.pull > 0:
            system.rows[point.row].impulse = Vec(point.pull, 0, 0)


@compiled
def end_drawing(work: Workspace) -> None:
    """Takes the pulls off the impulses that the correction found."""
    for point in work.points[: len(work.island.contacts)]:
        if point.pull > 0:
            work.system.rows[point.row].impulse -= Vec(point.pull, 0, 0)
