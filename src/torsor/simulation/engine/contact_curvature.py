"""What a contact's rows need to know of the curved paths that its two ends take over a step.

A row is linear in the new velocity, at the pose of mid-step. Left at that, a cube would creep outward on a turntable,
out of a hand that swings, and a shape that spins would dig into the ground.
"""

from typing import NamedTuple

from torsor.collision.broadphase.colliders import NONE
from torsor.collision.broadphase.space import Contact, Space, pose_of
from torsor.collision.geoms.kinds import TRAITS
from torsor.collision.geoms.support import is_flat, support_rate
from torsor.compiler import Buffer, Vec, compiled, compiled_loop
from torsor.simulation.engine.flows import flow_at
from torsor.simulation.engine.quantities import Flow
from torsor.simulation.engine.sim_model import SimModel
from torsor.simulation.engine.workspace import Workspace

# Of a step's second-order term: a bound on the third-order one, which is smaller by about the angle of a substep.
TRUNCATION = 0.3
STILL = 1e-3  # In m/s. A slower motion at a contact may be only the step's own error.
_NEGLIGIBLE = 1e-9  # In m/s: a turn that is a thousandth of the solver's tolerance.


class Curve(NamedTuple):
    """The motion of b relative to a at a contact, in world axes."""

    velocity: Vec
    turn: Vec  # What the second half of the step adds to that, at constant joint velocities.


class _Touch(NamedTuple):
    """A contact's geometry as a value, which plain code can be given from SIMD lanes."""

    a: int
    b: int
    point: Vec
    normal: Vec
    distance: float


@compiled_loop
def curve_of(
    model: SimModel, space: Space, work: Workspace, flows: Buffer[Flow], contact: Contact, when: float, guess: Vec
) -> Curve:
    """A contact's motion, at flows of the velocities that hold at `when`, which is −h/2 or h/2 from the middle.

    Both ends are taken at one point, on the one that spins faster, so that a gap adds nothing of their shared spin.
    `guess` is the turn with which those velocities were solved for, if they were.
    """
    h = 2 * abs(when)
    A, B = space.colliders.all[contact.a], space.colliders.all[contact.b]
    spin_a, spin_b = Vec(0, 0, 0) if A.frame == NONE else flows[A.frame].spin, flows[B.frame].spin
    point = contact.point + (0.5 if spin_b @ spin_b >= spin_a @ spin_a else -0.5) * contact.distance * contact.normal
    a, b = flow_at(model, work, flows, A.frame, point), flow_at(model, work, flows, B.frame, point)
    u = b.velocity - a.velocity
    rate = b.acceleration - a.acceleration
    spins = a.spin @ a.spin + b.spin @ b.spin
    if h * h * spins * (spins * min(A.geom.reach, B.geom.reach) ** 2 + u @ u) > _NEGLIGIBLE**2:
        if (
            A.frame == NONE and not TRAITS[A.geom.kind].has_support and not TRAITS[B.geom.kind].core_is_curved
        ):  # As below, but sooner.
            rate += B.geom.radius * b.spin.cross(b.spin.cross(contact.normal))
        else:
            at = _Touch(contact.a, contact.b, contact.point, contact.normal, contact.distance)
            terms = _surface_terms(space, at, a.spin, b.spin, u, h)
            if A.frame != NONE:
                is_b_held = model.mechanisms[model.frames[B.frame].mechanism].is_rigid and not B.filter.is_inert
                center = work.poses[B.frame if is_b_held else A.frame].p
                terms = _carried(a, b, center - point, contact.point - point, when, guess, terms)
            rate += terms
    return Curve(u, h / 2 * rate)


@compiled
def _carried(a: Flow, b: Flow, arm: Vec, offset: Vec, when: float, guess: Vec, terms: Vec) -> Vec:
    """What stands for the surfaces' terms where two move as one.

    Even then they move against each other at the middle, by −when times their rates. That gives each contact a Coriolis
    term of its own, which no rigid motion has, and those of a grasp would push at each other as hard as friction
    allows. So all take the rate of one centre, and the rate of turning about it. This fades as their real motion grows.

    Velocities that were solved for with a `guess` of the turn also move by its difference from that.
    `arm` leads from the flows' point to the centre of the one that is carried, and `offset` to where the row acts.
    """
    rate, turning, lever = when * (b.acceleration - a.acceleration), when * (b.turning - a.turning), arm @ arm
    slip, roll = b.velocity - a.velocity + rate, b.spin - a.spin + turning
    real = slip @ slip + lever * (roll @ roll)
    apparent = rate @ rate + 2 * (guess @ guess + abs(rate @ guess)) + lever * (turning @ turning) + STILL**2
    if real >= 2 * apparent:
        return terms
    rigid = b.spin.cross(b.spin.cross(arm)) - a.spin.cross(a.spin.cross(arm)) + (b.turning - a.turning).cross(offset)
    return rigid + max(real / apparent - 1, 0.0) * (terms - rigid)


@compiled_loop
def _surface_terms(space: Space, contact: _Touch, spin_a: Vec, spin_b: Vec, u: Vec, h: float) -> Vec:
    """What the contact's travel over the two surfaces adds to the rate of its velocity.

    The normal turns with a flat face if there is one. Otherwise any way of turning gives a lower bound on the gap, and
    the highest of three is taken: with a, with b, or not at all.
    """
    n = contact.normal
    A, B = space.colliders.all[contact.a].geom, space.colliders.all[contact.b].geom
    is_a_flat = is_flat(A, n @ pose_of(space, contact.a).R)
    if is_a_flat and A.reach >= B.reach:
        return _terms_at(space, contact, spin_a, spin_b, spin_a, u, h)
    if is_flat(B, -n @ pose_of(space, contact.b).R):
        return _terms_at(space, contact, spin_a, spin_b, spin_b, u, h)
    best = _terms_at(space, contact, spin_a, spin_b, spin_a, u, h)
    for k in range(0 if is_a_flat else 2):
        terms = _terms_at(space, contact, spin_a, spin_b, spin_b if k else Vec(0, 0, 0), u, h)
        best = terms if terms @ n > best @ n else best
    return best


@compiled_loop
def _terms_at(space: Space, contact: _Touch, spin_a: Vec, spin_b: Vec, spin: Vec, u: Vec, h: float) -> Vec:
    """The terms if the normal turns at `spin`. With s the contact's velocity over each surface, they are

    (ω_b − ω) × s_b − (ω_a − ω) × s_a + 2·(ω × n · u)·n.
    """
    n = contact.normal
    terms = 2 * (spin.cross(n) @ u) * n
    for side in range(2):
        collider = contact.b if side else contact.a
        own = (spin_b if side else spin_a) - spin
        geom = space.colliders.all[collider].geom
        if own @ own > 0 and (geom.radius > 0 or TRAITS[geom.kind].core_is_curved):
            X = pose_of(space, collider)
            outward = -n if side else n
            s = support_rate(
                geom,
                (contact.point + contact.distance / 2 * -outward - X.p) @ X.R,
                outward @ X.R,
                outward.cross(own) @ X.R,
                h,
            )
            terms += own.cross(X.R @ s) * (1.0 if side else -1.0)
    return terms
