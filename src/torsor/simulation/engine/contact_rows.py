"""A contact's rows: its Jacobian, its friction, and its softness or its gap."""

import math

from torsor.collision.broadphase.colliders import NONE
from torsor.collision.broadphase.space import Contact
from torsor.collision.geoms.scales import TOUCHING
from torsor.compiler import Mat, Vec, compiled, compiled_loop
from torsor.simulation.engine.activation import CROWD, sweep_speed
from torsor.simulation.engine.contact_curvature import TRUNCATION
from torsor.simulation.engine.contact_patches import point_in_patch, roll_of_patch
from torsor.simulation.engine.flows import flow_at
from torsor.simulation.engine.grasps import ends_of, is_closed
from torsor.simulation.engine.materials import glide_at, grip_of
from torsor.simulation.engine.position_correction import start_row
from torsor.simulation.engine.sim_model import SimModel
from torsor.simulation.engine.state import State
from torsor.simulation.engine.workspace import Geometric, NearPair, Point, Workspace
from torsor.solver.rows import CONE, SPIN, Row, add_block
from torsor.spatial.compiled import norm, transposed, where

_UPRIGHT = 0.05  # The sine below which a direction of friction is along the normal, so that all slip is across it.


@compiled
def contact_frame(contact: Contact) -> Mat:
    """The normal, and two tangents, with no root and no branch (Duff et al. 2017)."""
    n = contact.normal
    sign = math.copysign(1.0, n.z)
    lean = Vec(n.x, n.y, sign + n.z) * (-1 / (sign + n.z))
    return Mat(n, Vec(1, 0, 0) + sign * n.x * lean, sign * (Vec(0, 1, 0) + sign * n.y * lean))


@compiled
def add_contact_rows(model: SimModel, state: State, work: Workspace, c: int) -> None:
    """Adds the rows of one of the island's contacts. A soft one's force is −k·gap − d·u.

    Its d is at least h·k, which no stiffness can make unstable.
    """
    island = work.island
    contact = island.contacts[c]
    point = work.points[c]
    pair = island.pairs[point.pair]
    material = pair.material
    h = island.h
    warmth = h / island.warm_h
    point.row = work.system.row_count
    row = add_row(model, state, work, c, CONE, warmth * contact.impulse)
    row.b += point.row_turn @ point.R_WC
    point.is_held = False
    if material.stiffness < math.inf:
        damping = max(material.damping, h * material.stiffness)
        row.b += Vec(point.gap * (1 / island.horizon if point.gap > 0 else material.stiffness / damping), 0, 0)
        row.compliance = Vec(1 / (h * damping), 0, 0)
    else:
        slop = _slop(state, work, pair, point)
        has_link, has_ground = ends_of(model, state.space, contact)
        drift = _drift(point, contact.normal, slop, h) if has_link and has_ground else 0.0
        if has_link and not has_ground and len(island.members) <= CROWD:
            island.is_handling = True
            point.is_held = is_closed(point, pair, h, model.h)
        row.b -= Vec(drift / island.horizon if drift else 0.0, 0, 0)
        work.geometric[point.row] = Geometric(Vec(point.gap + drift, 0, 0), slop)
    if material.torsional_friction > 0 or material.rolling_friction > 0:
        row = add_row(model, state, work, c, SPIN, warmth * contact.moment)
        row.twisting = material.torsional_friction
        row.friction = material.rolling_friction
        point.roll = Vec(0, 0, 0)
        revise_roll(work, c)


@compiled
def revise_roll(work: Workspace, c: int) -> None:
    """Gives a contact's row of rolling friction, if it has one, the roll of its patch's present turns."""
    point = work.points[c]
    if work.island.pairs[point.pair].material.rolling_friction > 0:
        roll = roll_of_patch(work, c) @ contact_frame(work.island.contacts[c])
        work.system.rows[point.row + 1].b += roll - point.roll
        point.roll = roll


@compiled
def _drift(point: Point, normal: Vec, slop: float, h: float) -> float:
    """The part of an overlap that is the step's own error. The row takes it out, as it closes a gap of that origin.

    A row follows its ends' paths to h²/2 times their acceleration, and what it leaves out is a fraction of that term.
    There is none if the term lies in the plane, as it does for a flat spin. An overlap of twice as much has another
    cause, and is all left to the correction of position.

    It is only for a robot on what it cannot move. A body that rolls on its rim would gain energy by it.
    """
    excess = -point.gap - slop / 2
    if excess <= 0:
        return 0.0
    term = h * math.sqrt(norm(point.turn) * abs(point.turn @ normal))
    return max(min(excess, 2 * TRUNCATION * term - excess), 0.0)


@compiled
def _slop(state: State, work: Workspace, pair: NearPair, point: Point) -> float:
    """The overlap that is left alone: a hundredth of the resolution and of a step's travel, and never a ledge.

    A crowded island is solved only roughly, and correcting it to more than that would cost a solve at every step.
    """
    if len(work.island.members) > CROWD:
        return pair.resolution / 2
    if point.gap > -pair.resolution * TOUCHING:
        return pair.resolution * TOUCHING
    travel = work.island.h * (norm(point.velocity) + sweep_speed(state.space, work.flows, pair))
    return min(TOUCHING * (pair.resolution + travel), pair.resolution / 2)


@compiled_loop
def add_row(model: SimModel, state: State, work: Workspace, c: int, law: int, guess: Vec) -> Row:
    """Adds a contact's row.

    Its velocity is b's relative to a: that of the point, or for SPIN the angular one. `guess` is in world axes.
    """
    contact = work.island.contacts[c]
    colliders = state.space.colliders.all
    pair = work.island.pairs[work.points[c].pair]
    R_WC = contact_frame(contact)
    row = start_row(work, law, c, guess @ R_WC)
    row.friction = pair.material.friction
    if law == CONE:
        R_WC = R_WC if math.isnan(pair.material.cross_friction) else _elliptic(model, state, work, pair, R_WC, row)
        work.points[c].R_WC = R_WC
    row.low = Vec(0, -math.inf, -math.inf)
    a, b = colliders[contact.a].frame, colliders[contact.b].frame
    i = NONE if a == NONE else model.frames[a].axis
    j = model.frames[b].axis
    while i != j and i != NONE and model.frames[a].mechanism == model.frames[b].mechanism:
        i, j = (i, model.axes[j].parent) if j > i else (model.axes[i].parent, j)
    point = point_in_patch(state.space, work, c)
    if pair.is_gliding:
        spin, velocity, _ = glide_at(model, state, contact.a, contact.b, point, contact.normal)
        row.b += (spin if law == SPIN else velocity) @ R_WC
    shared = i if i == j else NONE  # Axes that carry both ends move neither against the other.
    for side in range(int(a == NONE), 2):
        add_end(
            model,
            work,
            row,
            b if side else a,
            shared,
            point,
            R_WC if side else Mat(-R_WC.x, -R_WC.y, -R_WC.z),
            law == SPIN,
        )
    return row


@compiled_loop
def _elliptic(model: SimModel, state: State, work: Workspace, pair: NearPair, R_WC: Mat, row: Row) -> Mat:
    """The frame in which friction that depends on the direction is a round cone. It fits the row to that frame.

    With each tangent scaled by μᵢ/μ, the cone of μ is the ellipse Σ(λᵢ/μᵢ)² ≤ λₙ², and still dissipates the most.
    """
    direction, along, across = grip_of(model, state, work, pair.a, pair.b, pair.material)
    n = R_WC.x
    tangent = direction - (direction @ n) * n
    if tangent @ tangent < _UPRIGHT**2:
        along, tangent = across, R_WC.y
    tangent /= norm(tangent)
    row.friction = max(along, across)
    scales = Vec(1, along / row.friction, across / row.friction) if row.friction > 0 else Vec(1, 1, 1)
    axes = Mat(n, tangent, n.cross(tangent))
    row.impulse = where(scales, (R_WC @ row.impulse) @ axes / scales, Vec(0, 0, 0))
    return Mat(n, scales.y * axes.y, scales.z * axes.z)


@compiled
def add_end(
    model: SimModel, work: Workspace, row: Row, frame: int, shared: int, point: Vec, R_WC: Mat, is_spin: bool
) -> None:
    """The velocity along the components of a point of a frame: in the Jacobian, or for a scripted one, in b."""
    mechanism, a, root, _, _ = model.frames[frame]
    if model.mechanisms[mechanism].is_scripted:
        spin, velocity, _, _ = flow_at(model, work, work.new_flows, frame, point)
        row.b += (spin if is_spin else velocity) @ R_WC
        return
    arm = point - work.poses[root].p
    zero = Vec(0, 0, 0)
    R_CW = transposed(R_WC)
    axes = model.axes
    motions = work.axes
    while a != shared:
        triple = axes[a].triple
        x, y, z = zero, zero, zero
        while a != shared and axes[a].triple == triple:
            spin, slide = motions[a]
            column = spin if is_spin else slide + spin.cross(arm)
            if axes[a].component == 0:
                x += column
            elif axes[a].component == 1:
                y += column
            else:
                z += column
            a = axes[a].parent
        add_block(work.system, row, triple, R_CW @ Mat(x, y, z))
