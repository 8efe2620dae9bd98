"""Reads the sensors that choose among the last step's contacts: "touch", "contacts", and a "contact" of some shapes."""

import math

from torsor.collision.broadphase.colliders import NONE
from torsor.collision.broadphase.space import Contact
from torsor.collision.geoms.triangle_rays import Crossing
from torsor.collision.narrowphase.ray_intersection import first_crossing
from torsor.compiler import Buffer, Pose, Vec, compiled, compiled_loop
from torsor.model.sensors import REDUCTIONS
from torsor.simulation.engine.sim_model import ContactQuery, SimModel
from torsor.simulation.engine.state import State
from torsor.simulation.engine.workspace import Workspace
from torsor.spatial.compiled import norm, unit

TOUCHING = 1e-8  # In metres. A point that is further off and bears no force was only looked ahead to.
_DEEPEST, _STRONGEST, _NET = map(REDUCTIONS.index, ("deepest", "strongest", "net"))
LOAD = len(REDUCTIONS)  # One more: the force on the first side, in the sensor's axes.


@compiled_loop
def read_contacts(model: SimModel, state: State, work: Workspace) -> None:
    """Fills in those sensors' truths, which the kernels have left at zero."""
    contacts = state.space.kept[: state.space.kept_count]
    for query in model.contact_queries:
        first, stop = model.sensors[query.sensor].channels
        X_WS = work.sensor_poses[query.sensor]
        found = 0
        pressure = 0.0
        load = Vec(0, 0, 0)
        for contact in contacts:
            side = _side(model, query, X_WS, contact)
            if side:
                found += 1
                load -= side / model.h * (contact.impulse + contact.kick)
                pressure += (contact.impulse + contact.kick) @ contact.normal / model.h
        if query.is_touch:
            work.truths[first] = pressure
        elif query.reduction == LOAD:
            for k in range(3):
                work.truths[first + k] = (load @ X_WS.R)[k]
        elif query.reduction != _NET:
            _list(model, query, X_WS, contacts, found, work.truths[first:stop])
        elif found:
            _sum(model, query, X_WS, contacts, found, work.truths[first:stop])


@compiled
def is_touching(contact: Contact) -> bool:
    return contact.distance <= TOUCHING or not abs(contact.impulse + contact.kick) <= Vec(0, 0, 0)


@compiled_loop
def _side(model: SimModel, query: ContactQuery, X_WS: Pose, contact: Contact) -> float:
    """1 if a contact counts and its a is of the first side, −1 if its b is, and 0 if it does not count.

    A touch counts if its ray out of the link meets the zone, and any other if it is in the zone.
    """
    a, b = model.sides[query.sides.first + contact.a], model.sides[query.sides.first + contact.b]
    side = 1.0 if a & 1 and b & 2 else -1.0 if b & 1 and a & 2 else 0.0
    if not (side and is_touching(contact)):
        return 0.0
    for way in range(0 if not query.has_zone else 1 if query.is_touch else 2):
        ray = (1 - 2 * way) * side * contact.normal @ X_WS.R
        if (
            first_crossing(query.zone, (contact.point - X_WS.p) @ X_WS.R, ray, Crossing(math.inf, ray)).distance
            == math.inf
        ):
            return 0.0
    return side


@compiled
def _list(
    model: SimModel, query: ContactQuery, X_WS: Pose, contacts: Buffer[Contact], found: int, out: Buffer[float]
) -> None:
    """Writes the first contacts in the query's order. A force is on the second side, in the contact's axes."""
    last = -math.inf
    chosen = NONE
    for slot in range(min(found, query.count)):
        best, before = math.inf, chosen
        for c in range(len(contacts)):
            rank = _rank(query, contacts[c])
            if (
                (rank > last or (rank == last and c > before))
                and rank < best
                and _side(model, query, X_WS, contacts[c])
            ):
                best, chosen = rank, c
        last = best
        contact = contacts[max(chosen, 0)]
        side = _side(model, query, X_WS, contact)
        n = side * contact.normal
        guide = Vec(0, 1, 0) if abs(n.y) < 0.5 else Vec(0, 0, 1)
        t = unit(guide - (guide @ n) * n, guide)
        force, torque = side / model.h * (contact.impulse + contact.kick), side / model.h * contact.moment
        force, torque = _along(force, n, t), _along(torque, n, t)
        _write(
            query, out[slot * (len(out) // query.count) :], found, contact.distance, force, torque, contact.point, n, t
        )


@compiled
def _rank(query: ContactQuery, contact: Contact) -> float:
    if query.reduction == _STRONGEST:
        return -norm(contact.impulse + contact.kick)
    return contact.distance if query.reduction == _DEEPEST else 0.0


@compiled
def _along(vector: Vec, n: Vec, t: Vec) -> Vec:
    return Vec(vector @ n, vector @ t, vector @ n.cross(t))


@compiled
def _sum(
    model: SimModel, query: ContactQuery, X_WS: Pose, contacts: Buffer[Contact], found: int, out: Buffer[float]
) -> None:
    """Writes the contacts as one, in the world's axes, at the mean of their points weighted by their forces."""
    force = torque = moment = Vec(0, 0, 0)
    weight = 0.0
    for contact in contacts:
        side = _side(model, query, X_WS, contact) / model.h
        own = side * (contact.impulse + contact.kick)
        force += own
        torque += contact.point.cross(own) + side * contact.moment
        moment += norm(own) * contact.point
        weight += norm(own)
    point = moment / weight if weight > 0 else moment
    _write(query, out, found, 0.0, force, torque - point.cross(force), point, Vec(1, 0, 0), Vec(0, 1, 0))


@compiled
def _write(
    query: ContactQuery,
    out: Buffer[float],
    found: int,
    distance: float,
    force: Vec,
    torque: Vec,
    point: Vec,
    n: Vec,
    t: Vec,
) -> None:
    """Writes those of a contact's data that were asked for, in the order of `CONTACT_DATA`."""
    k = field = 0
    for numbers in (Vec(found, 0, 0), force, torque, Vec(distance, 0, 0), point, n, t):
        for component in range((1 if field % 3 == 0 and field < 4 else 3) * (query.data >> field & 1)):
            out[k] = numbers[component]
            k += 1
        field += 1  # noqa: SIM113 - The loop language has no enumerate.
