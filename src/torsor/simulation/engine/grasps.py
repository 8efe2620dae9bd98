"""Keeps the contacts of a grasp closed.

A link and what it holds each follow their path to second order, so they part by a micrometre in a few steps. If the
rows had to close such gaps, friction would stop them: a block would cock on two corners, and a ball would wedge between
two fingers of three. Real fingers give by more than that. So a gap that may be only the step's error counts as closed.
If it then bears a load, the correction of position, where it has no friction, draws it shut.
"""

import math

from torsor.collision.broadphase.colliders import NONE
from torsor.collision.broadphase.space import Contact, Space
from torsor.collision.geoms.scales import TOUCHING
from torsor.compiler import Buffer, Vec, compiled, compiled_loop
from torsor.simulation.engine.contact_curvature import STILL, TRUNCATION
from torsor.simulation.engine.quantities import Flow
from torsor.simulation.engine.sim_model import SimModel
from torsor.simulation.engine.workspace import NearPair, Point, Workspace
from torsor.solver.projection import weight_of
from torsor.solver.rows import apply_impulses, jacobian_times
from torsor.spatial.compiled import norm

GRASP_TURN = 0.03  # In radians a substep. The third-order error of a finger's path is then well within what is held.
_OPPOSED = -0.25  # A cosine between normals. Three fingers round a ball have −0.5.
_HELD = 3 * TOUCHING  # Of the resolution. Drawing starts at a third of this, so that a gap seldom gets past it.
_FIRMLY = 4.0  # The pull is so many times what would close a gap alone, since its neighbours resist.


@compiled
def sticks(point: Point) -> bool:
    """Whether a contact's ends start the substep as one. They still move against each other at its middle."""
    return norm(point.velocity - point.turn) <= STILL + TRUNCATION * norm(point.turn)


@compiled
def is_closed(point: Point, pair: NearPair, h: float, whole: float) -> bool:
    """Whether a contact's gap may be only the step's own error, which is larger where it sticks and is swung round.

    If h is less than the `whole` step, the gap may be the error of a longer substep, which this one's turn cannot tell.
    """
    error = max(h * TRUNCATION * norm(point.turn), pair.resolution if h < whole else 0.0)
    return point.gap <= _HELD * pair.resolution + (error if sticks(point) else 0.0)


@compiled
def ends_of(model: SimModel, space: Space, contact: Contact) -> tuple[bool, bool]:
    """Whether either end of a contact is a robot's link, and whether either cannot be moved."""
    has_link = has_ground = False
    for k in (contact.a, contact.b):
        collider = space.colliders.all[k]
        has_ground |= collider.filter.is_inert
        has_link |= not (collider.filter.is_inert or model.mechanisms[model.frames[collider.frame].mechanism].is_rigid)
    return has_link, has_ground


@compiled
def _is_carried(model: SimModel, space: Space, work: Workspace, c: int) -> bool:
    """Whether a link is closed on something that it can move, and the two go as one rather than slide or roll.

    The substep may be so long that all of the contact's turn is in doubt.
    """
    island, point = work.island, work.points[c]
    contact = island.contacts[c]
    if point.is_inner:
        return False
    has_link, has_ground = ends_of(model, space, contact)
    if has_ground or not has_link:
        return False
    a, b = work.flows[space.colliders.all[contact.a].frame].spin, work.flows[space.colliders.all[contact.b].frame].spin
    doubt = norm(point.turn)
    is_near = point.gap <= island.pairs[point.pair].resolution + island.h * doubt
    is_rolling = island.h * norm(b - a) > GRASP_TURN / 2 and (b - a) @ (b - a) > a @ b
    return is_near and norm(point.velocity - point.turn) <= STILL + doubt and not is_rolling


@compiled_loop
def grasp_spin(model: SimModel, space: Space, work: Workspace, flows: Buffer[Flow]) -> float:
    """The fastest spin of the links that are closed on one thing from opposite sides, and of those that carry them."""
    contacts = work.island.contacts
    square = 0.0
    for c in range(len(contacts)):
        if _is_carried(model, space, work, c):
            a, b = space.colliders.all[contacts[c].a].frame, space.colliders.all[contacts[c].b].frame
            is_opposed = False
            for k in range(len(contacts)):
                if not (is_opposed or work.points[k].is_inner):
                    i, j = space.colliders.all[contacts[k].a].frame, space.colliders.all[contacts[k].b].frame
                    side = int(a == i or b == j) - int(a == j or b == i)
                    is_opposed = side * (contacts[c].normal @ contacts[k].normal) < _OPPOSED
                    is_opposed = is_opposed and _is_carried(model, space, work, k)
            for end in (a, b):
                frame = end
                while frame != NONE:
                    square = max(square, flows[frame].spin @ flows[frame].spin if is_opposed else 0.0)
                    frame = model.frames[frame].parent
    return math.sqrt(square)


@compiled
def turn_in_grasp(point: Point, new_turn: Vec) -> Vec:
    """The turn of each row of an island with a grasp, which keeps its two ends together at the steps' ends.

    The new velocity's own keeps them so from one middle to the next. The ends are h/4 times the turn off that.
    """
    return new_turn - (new_turn - point.turn) / 4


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
