"""Keeps the contacts of a grasp closed.

A link and what it holds each follow their path to second order, so they part by a micrometre in a few steps. If the
rows had to close such gaps, friction would stop them: a block would cock on two corners, and a ball would wedge between
two fingers of three. Real fingers give by more than that. So a contact that is this near and this still counts as
closed, and the correction of position, where it has no friction, draws it shut.
"""

from torsor.compiler import Vec, compiled, compiled_loop
from torsor.simulation.engine.contact_curvature import STILL, TRUNCATION
from torsor.simulation.engine.workspace import NearPair, Point, Workspace
from torsor.solver.projection import weight_of
from torsor.solver.rows import TOLERANCE, apply_impulses
from torsor.spatial.compiled import norm

_PARTING = 10 * TOLERANCE  # In m/s, beyond the step's error. A contact that parts faster is not drawn back.
_FIRMLY = 4.0  # The pull is so many times what would close a gap alone, since its neighbours resist.


@compiled
def is_carried(point: Point, pair: NearPair, h: float) -> bool:
    """Whether a contact is closed and sticks, but for the step's own error."""
    error = TRUNCATION * norm(point.turn)
    return (point.gap <= pair.resolution / 2 + h * error) & (norm(point.velocity - point.turn) <= STILL + error)


@compiled
def note_hold(point: Point, pair: NearPair, normal: Vec, h: float) -> None:
    """Finds whether a contact of a robot with something that it can move is held, and whether it is to be drawn."""
    speed = (point.velocity - point.turn) @ normal
    point.is_held = is_carried(point, pair, h) | ((point.gap <= pair.resolution / 2) & (abs(speed) <= STILL))
    point.is_drawn = point.is_held & (speed <= _PARTING + TRUNCATION * norm(point.turn))


@compiled_loop
def start_drawing(work: Workspace, h: float) -> None:
    """Has the correction's free motion close the drawn contacts, which their rows then stop.

    The pull is bounded, since faces that are not quite flat cannot close everywhere.
    """
    system = work.system
    points = work.points[: len(work.island.contacts)]
    for point in points:
        if point.is_active and point.is_drawn:
            row = system.rows[point.row]
            error, slop = work.geometric[point.row]
            point.pull = _FIRMLY * max(error.x, slop) / (h * weight_of(system, row).x)
            row.impulse, row.friction = Vec(-point.pull, 0, 0), 0.0
    apply_impulses(system)
    for member in system.members[: system.member_count]:
        for k in range(member.first, member.stop):
            system.v_free[k] = system.v[k]
    for point in points:
        if point.is_active and point.is_drawn:
            system.rows[point.row].impulse = Vec(point.pull, 0, 0)


@compiled
def end_drawing(work: Workspace) -> None:
    """Takes the pulls off the impulses that the correction found."""
    for point in work.points[: len(work.island.contacts)]:
        if point.is_active and point.is_drawn:
            work.system.rows[point.row].impulse -= Vec(point.pull, 0, 0)
