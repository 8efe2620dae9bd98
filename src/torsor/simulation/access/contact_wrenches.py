"""Sums the forces of the last step's contacts on some links."""

from torsor.compiler import Buffer, Struct, Vec, compiled, compiled_loop
from torsor.simulation.engine.state import State
from torsor.solver.rows import Span


class WrenchQuery(Struct):
    states: Buffer[State]
    h: float
    own: Buffer[Span]  # The links that each wrench is on,
    others: Span  # and those that it may be from.


@compiled_loop
def sum_wrenches(query: WrenchQuery, poses: Buffer[float], wrenches: Buffer[float]) -> None:
    """Gives each [τ, f] of each world, at the origin of its (4, 4) pose."""
    row = 0
    for world in range(len(query.states)):
        space = query.states[world].space
        colliders = space.colliders.all
        for own in query.own:
            X = poses[16 * row :]
            origin = Vec(X[3], X[7], X[11])
            torque = Vec(0, 0, 0)
            force = Vec(0, 0, 0)
            for contact in space.kept[: space.kept_count]:
                a, b = colliders[contact.a].filter.link, colliders[contact.b].filter.link
                sign = int(_has(own, b) and _has(query.others, a)) - int(_has(own, a) and _has(query.others, b))
                if sign:  # The impulse is that on b.
                    f = (contact.impulse + contact.kick) / query.h
                    force += sign * f
                    torque += sign * ((contact.point - origin).cross(f) + contact.moment / query.h)
            for k in range(3):
                wrenches[6 * row + k] = torque[k]
                wrenches[6 * row + 3 + k] = force[k]
            row += 1


@compiled
def _has(links: Span, link: int) -> bool:
    return links.first <= link < links.stop
