"""Sums the forces of the last step's contacts on some links."""

from torsor.compiler import Buffer, Struct, Vec, compiled, compiled_loop
from torsor.simulation.engine.state import State
from torsor.solver.rows import Span


class WrenchQuery(Struct):
    states: Buffer[State]
    h: float
    own: Span  # The links that the wrench is on,
    others: Span  # and those that it may be from.


@compiled_loop
def sum_wrenches(query: WrenchQuery, poses: Buffer[float], wrenches: Buffer[float]) -> None:
    """Gives each world's [τ, f], at the origin of its (4, 4) pose."""
    for world in range(len(query.states)):
        space = query.states[world].space
        colliders = space.colliders.all
        X = poses[16 * world :]
        origin = Vec(X[3], X[7], X[11])
        torque = Vec(0, 0, 0)
        force = Vec(0, 0, 0)
        for contact in space.kept[: space.kept_count]:
            a, b = colliders[contact.a].filter.link, colliders[contact.b].filter.link
            sign = int(_counts(query, b, a)) - int(_counts(query, a, b))  # The impulse is that on b.
            if sign:
                f = (contact.impulse + contact.kick) / query.h
                force += sign * f
                torque += sign * ((contact.point - origin).cross(f) + contact.moment / query.h)
        for k in range(3):
            wrenches[6 * world + k] = torque[k]
            wrenches[6 * world + 3 + k] = force[k]


@compiled
def _counts(query: WrenchQuery, link: int, other: int) -> bool:
    return query.own.first <= link < query.own.stop and query.others.first <= other < query.others.stop
