"""What a contact's rows need to know of the curved paths that its two ends take over a step.

A row is linear in the new velocity, at the pose of mid-step. Left at that, a cube would creep outward on a turntable,
out of a hand that swings, and a shape that spins would dig into the ground.
"""

from typing import NamedTuple

from torsor.collision.broadphase.colliders import NONE
from torsor.collision.broadphase.space import Contact, Space, pose_of
from torsor.collision.geoms.kinds import TRAITS
from torsor.collision.geoms.support import is_flat, support_rate
from torsor.compiler import Buffer, Vec, compiled_loop
from torsor.simulation.engine.flows import flow_at
from torsor.simulation.engine.quantities import Flow
from torsor.simulation.engine.sim_model import SimModel
from torsor.simulation.engine.workspace import Workspace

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
def curve_of(model: SimModel, space: Space, work: Workspace, flows: Buffer[Flow], contact: Contact, h: float) -> Curve:
    A, B = space.colliders.all[contact.a], space.colliders.all[contact.b]
    a = flow_at(model, work, flows, A.frame, contact.point - contact.distance / 2 * contact.normal)
    b = flow_at(model, work, flows, B.frame, contact.point + contact.distance / 2 * contact.normal)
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
            rate += _surface_terms(space, at, a.spin, b.spin, u, h)
    return Curve(u, h / 2 * rate)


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
