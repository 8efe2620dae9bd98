"""A contact's rows: its material, its Jacobian, and the speed at which it may close."""

import math

from torsor.collision.colliders import NONE, pair_key, place_in
from torsor.collision.space import Contact
from torsor.constraints.rows import CONE, SPIN, Row, add_block, new_row, product
from torsor.simulation.engine.plan import GEOMETRIC, LEAST, Material, Plan
from torsor.simulation.engine.smooth import motion_at
from torsor.simulation.engine.state import State
from torsor.simulation.engine.workspace import Workspace
from torsor.spatial.compiled import clamp, norm, perpendicular, transposed
from torsor.tracing.loops import Mat, Vec, compiled, compiled_loop

# In N/m. With no give at all, a wedged body would see any force, or none.
RIGID = 1e9
PUSH_STEPS = 5.0  # A rigid overlap is pushed out by a fifth at each step,
GENTLE_PUSH = 0.1  # and at no more than this, in m/s.
_UNDONE, _DEEP = 0.7, 0.003  # The part of its digging that a shallow overlap undoes, and a depth that undoes it all.
_MOST_CURVE = 2.0  # A surface's radius of curvature is taken to be at most this many times its arm.
_LEAST_PUSH, _PUSH_RATE = 0.01, 30.0  # In m/s, and that much more for each metre of overlap.


@compiled
def material_of(plan: Plan, state: State, contact: Contact) -> Material:
    """Two soft surfaces are springs in series, and each one's damping counts for its share of the give."""
    a, b, colliders = state.materials[contact.a], state.materials[contact.b], state.space.colliders.all
    if plan.mixing == GEOMETRIC:
        friction = a.friction if a.friction == b.friction else math.sqrt(a.friction * b.friction)
    else:
        friction = min(a.friction, b.friction) if plan.mixing == LEAST else max(a.friction, b.friction)
    stiffness, damping = math.inf, 0.0
    if min(a.stiffness, b.stiffness) < math.inf:
        stiffness = 1 / (1 / a.stiffness + 1 / b.stiffness)
        damping = a.damping * (stiffness / a.stiffness) ** 2 + b.damping * (stiffness / b.stiffness) ** 2
    torsional, rolling = max(a.torsional_friction, b.torsional_friction), max(a.rolling_friction, b.rolling_friction)
    mix = Material(friction, max(a.restitution, b.restitution), torsional, rolling, stiffness, damping)
    k = place_in(plan.pairs, pair_key(colliders[contact.a].filter.link, colliders[contact.b].filter.link))
    if k == NONE:
        return mix
    own = plan.overrides[k]
    return Material(
        _or(own[0], mix[0]),
        _or(own[1], mix[1]),
        _or(own[2], mix[2]),
        _or(own[3], mix[3]),
        _or(own[4], mix[4]),
        _or(own[5], mix[5]),
    )


@compiled
def _or(number: float, otherwise: float) -> float:
    return otherwise if math.isnan(number) else number


@compiled
def lanes_of(contact: Contact) -> Mat:
    """The normal, and two tangents."""
    tangent = perpendicular(contact.normal)
    return Mat(contact.normal, tangent, contact.normal.cross(tangent))


@compiled
def add_contact_rows(plan: Plan, state: State, work: Workspace, c: int) -> None:
    """The force is −k·gap − d·u, and d is at least h·k, which no stiffness can make unstable."""
    contact, h = state.space.contacts[c], plan.h
    material, gap = material_of(plan, state, contact), contact.distance
    row = add_row(plan, state, work, c, CONE, contact.impulse)
    curve = _curve(plan, state, work, contact, row)
    if material.stiffness < math.inf:
        damping = max(material.damping, h * material.stiffness)
        closing = gap * material.stiffness / damping
    else:
        damping, closing = PUSH_STEPS * h * RIGID, -_push_speed(-gap, -curve.x, row.impulse.x, h)
    slip = curve * Vec(0, 1, 1)  # Friction that holds must not pull along the way that the point came.
    row.b += Vec(gap / h if gap > 0 else closing, 0, 0) + (1.0 if slip @ row.impulse > 0 else 0.0) * slip
    row.compliance, row.friction = Vec(1 / (h * damping), 0, 0), material.friction
    if material.torsional_friction > 0 or material.rolling_friction > 0:
        row = add_row(plan, state, work, c, SPIN, contact.moment)
        row.twisting, row.friction = material.torsional_friction, material.rolling_friction


@compiled
def _curve(plan: Plan, state: State, work: Workspace, contact: Contact, row: Row) -> Vec:
    """As much of the row's velocity before the step as a spinning shape's curved path may account for.

    An impulse does the work λ·(u + u′)/2. So a point that leaves as fast as it came, u′ = −u, gains no energy by it.
    """
    most = 0.0
    for k in (contact.a, contact.b):
        collider = state.space.colliders.all[k]
        if collider.frame != NONE:
            spin = work.motions[plan.frames[collider.frame].axis].angular
            most += _MOST_CURVE * plan.h * (spin @ spin) * collider.arm
    if most < _LEAST_PUSH / 2 or row.impulse.x <= 0:
        return Vec(0, 0, 0)
    u = product(work.system.terms, row.terms, state.v) + row.b
    return u * min(most / (norm(u) + 1e-100), 1.0)


@compiled
def _push_speed(overlap: float, digging: float, load: float, h: float) -> float:
    """Out of a rigid overlap. That speed is new energy, so a shallow overlap gets little, but two parts of it are free.

    One only bears the last step's load. The other undoes the digging of a spinning shape, which would otherwise sink.
    """
    undone = clamp(digging * min(_UNDONE + overlap / _DEEP, 1.0), 0.0, overlap / h)
    gentle = max(load, 0.0) / (PUSH_STEPS * RIGID * h * h) + min(_LEAST_PUSH + _PUSH_RATE * overlap, GENTLE_PUSH)
    return undone + min((overlap / h - undone) / PUSH_STEPS, gentle)


@compiled_loop
def add_row(plan: Plan, state: State, work: Workspace, c: int, law: int, guess: Vec) -> Row:
    """Its velocity is b's relative to a: that of the point, or for SPIN the angular one. `guess` is in world axes."""
    contact, colliders = state.space.contacts[c], state.space.colliders.all
    R_CW = transposed(lanes_of(contact))
    row = new_row(work.system, law, c, R_CW @ guess)
    row.low = Vec(0, -math.inf, -math.inf)
    i, arm_a, known_a = _end(plan, work, colliders[contact.a].frame, contact.point, law)
    j, arm_b, known_b = _end(plan, work, colliders[contact.b].frame, contact.point, law)
    row.b = R_CW @ (known_b - known_a)
    triple, x, y, z = NONE, Vec(0, 0, 0), Vec(0, 0, 0), Vec(0, 0, 0)
    while i != j:  # Axes that carry both ends move neither against the other.
        a, sign, arm = (j, 1.0, arm_b) if j > i else (i, -1.0, arm_a)
        (parent, own, lane), (spin, slide) = plan.axes[a], work.axes[a]
        if own != triple and triple != NONE:
            add_block(work.system, row, triple, R_CW @ Mat(x, y, z))
            x = y = z = Vec(0, 0, 0)
        triple, column = own, sign * (spin if law == SPIN else slide + spin.cross(arm))
        x, y, z = (x + column, y, z) if lane == 0 else (x, y + column, z) if lane == 1 else (x, y, z + column)
        i, j = (i, parent) if j > i else (parent, j)
    if triple != NONE:
        add_block(work.system, row, triple, R_CW @ Mat(x, y, z))
    return row


@compiled
def _end(plan: Plan, work: Workspace, frame: int, point: Vec, law: int) -> tuple[int, Vec, Vec]:
    """The last axis that the solver can move it by, the point's arm for those axes, and its velocity by script."""
    if frame == NONE:
        return NONE, point, Vec(0, 0, 0)
    mechanism, last, root = plan.frames[frame]
    if plan.mechanisms[mechanism].is_scripted:
        spin, velocity = motion_at(plan, work, frame, point)
        return NONE, point, spin if law == SPIN else velocity
    return last, point - work.poses[root].p, Vec(0, 0, 0)
