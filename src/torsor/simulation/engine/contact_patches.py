"""Makes the rows of a contact patch agree with each other. A patch is the points of two links in one plane.

Each point's row follows its own path to second order, and no rigid motion sticks at all of them. As a foot lands flat,
its toe would have to come straight down while its heel stays put. The two would then slip against each other by
micrometres, with all the friction that they have. So a patch's points act at one level, and along the plane their
curvature terms are the nearest that a rigid motion has. The points that were stillest count most, so a pivot stays.
"""

from torsor.collision.broadphase.colliders import NONE
from torsor.collision.broadphase.space import STEPS_AHEAD, Contact, Space
from torsor.collision.geoms.scales import TOUCHING
from torsor.collision.geoms.support import LEVEL
from torsor.compiler import Buffer, Mat, Vec, compiled, compiled_loop
from torsor.simulation.engine.activation import CROWD
from torsor.simulation.engine.materials import glide_at
from torsor.simulation.engine.sim_model import SimModel
from torsor.simulation.engine.state import State
from torsor.simulation.engine.workspace import Workspace
from torsor.spatial.compiled import norm

# In m/s. Points that are slower count alike, so that the solver's tolerance has no say. A pivot then creeps at
# h·_STILL²/(2·d), for a patch of the size d.
_STILL = 1e-3


@compiled
def point_of_action(space: Space, contact: Contact) -> Vec:
    """Where a lone contact's impulse acts. Two that move share one point, which conserves their angular momentum.

    One that meets what it cannot move is pushed on its own surface, so a gap does not lengthen the lever of friction.
    """
    colliders = space.colliders.all
    side = int(colliders[contact.a].filter.is_inert) - int(colliders[contact.b].filter.is_inert)
    return contact.point + side * contact.distance / 2 * contact.normal


@compiled
def point_in_patch(space: Space, work: Workspace, c: int) -> Vec:
    """Where the impulse of one of the island's contacts acts."""
    contact = work.island.contacts[c]
    return point_of_action(space, contact) + work.points[c].lift * contact.normal


@compiled_loop
def find_patches(model: SimModel, state: State, work: Workspace) -> None:
    """Gathers the island's active points into patches, and sets their `row_turn`.

    A crowd has none. It is solved roughly, and its equilibrium is checked with each impulse at its own point.
    """
    points = work.points[: len(work.island.contacts)]
    for c in range(len(points)):
        points[c].following = _following(model, state.space, work.island.contacts, c)
        points[c].patch = NONE
        points[c].lift = 0.0
        points[c].row_turn = _own_turn(model, state, work, c)
    for c in range(len(points) if len(work.island.members) <= CROWD else 0):
        if points[c].following != NONE and points[c].is_active and points[c].patch == NONE and _gather(work, c):
            _weigh(model, state, work, c)
            _fit_turns(work, c)


@compiled_loop
def revise_patches(model: SimModel, state: State, work: Workspace) -> None:
    """Sets each `row_turn` again, after the points' own turns have changed."""
    for c in range(len(work.island.contacts)):
        work.points[c].row_turn = _own_turn(model, state, work, c)
    for c in range(len(work.island.contacts)):
        if work.points[c].patch == c:
            _fit_turns(work, c)


@compiled
def _own_turn(model: SimModel, state: State, work: Workspace, c: int) -> Vec:
    """A point's turn, with that of any surface that moves over its shape."""
    contact, point = work.island.contacts[c], work.points[c]
    if not work.island.pairs[point.pair].is_gliding:
        return point.new_turn
    glide = glide_at(model, state, contact.a, contact.b, contact.point, contact.normal)
    return point.new_turn + work.island.h / 2 * glide.acceleration


@compiled
def _following(model: SimModel, space: Space, contacts: Buffer[Contact], c: int) -> int:
    """The next contact between the same two links, or NONE. Those whose b is in one mechanism are together."""
    colliders = space.colliders.all
    a, b = colliders[contacts[c].a].frame, colliders[contacts[c].b].frame
    for k in range(c + 1, len(contacts)):
        other = colliders[contacts[k].b].frame
        if other == b and colliders[contacts[k].a].frame == a:
            return k
        if model.frames[other].mechanism != model.frames[b].mechanism:
            break
    return NONE


@compiled
def _gather(work: Workspace, first: int) -> bool:
    """Makes a patch of a point and those after it in its plane, and says whether there are any."""
    own = work.island.contacts[first]
    resolution = work.island.pairs[work.points[first].pair].resolution
    is_patch = False
    c = work.points[first].following
    while c != NONE:
        other, point = work.island.contacts[c], work.points[c]
        rise = abs((other.point - own.point) @ own.normal) - abs(other.distance - own.distance) / 2
        is_level = (other.normal @ own.normal > 1 - LEVEL**2 / 2) & (rise <= resolution)
        if is_level & point.is_active & (point.patch == NONE):
            point.patch = first
            is_patch = True
        c = point.following
    work.points[first].patch = first if is_patch else NONE
    return is_patch


@compiled
def _least_gap(work: Workspace, first: int) -> float:
    least = work.points[first].gap
    c = first
    while c != NONE:
        point = work.points[c]
        least = min(least, point.gap) if point.patch == first else least
        c = point.following
    return least


@compiled
def _weigh(model: SimModel, state: State, work: Workspace, first: int) -> None:
    """Gives a patch's points their shares, their level, and their velocities in a twist about its weighted centre.

    A point that will not come down to the lowest has no share, or the step would depend on how wide the margins are.
    """
    island = work.island
    n, origin = island.contacts[first].normal, island.contacts[first].point
    least = _least_gap(work, first)
    fall = STEPS_AHEAD * island.h**2 * norm(state.gravity[0])
    total = 0.0
    center = Vec(0, 0, 0)
    c = first
    while c != NONE:
        contact, point = island.contacts[c], work.points[c]
        if point.patch == first:
            at_start = point.velocity - point.turn
            if island.pairs[point.pair].is_gliding:
                at_start += glide_at(model, state, contact.a, contact.b, contact.point, n).velocity
            point.slip = at_start
            reach = fall + island.h * max(-(point.velocity @ n), 0.0) + island.pairs[point.pair].resolution
            point.share = max(1 - (point.gap - least) / reach, 0.0) / (at_start @ at_start + _STILL**2)
            point.twist = point_of_action(state.space, contact) - origin
            total += point.share
            center += point.share * point.twist
        c = point.following
    center /= total
    c = first
    while c != NONE:
        point = work.points[c]
        if point.patch == first:
            point.share /= total
            point.lift = (center - point.twist) @ n if point.share > 0 else 0.0
            point.twist = n.cross(point.twist - center)
        c = point.following


@compiled
def _least_inertia(work: Workspace, first: int) -> float:
    """What a fit adds to a patch's second moments, since one point has no twist, and a line no tilt across it."""
    return (TOUCHING * work.island.pairs[work.points[first].pair].resolution) ** 2


@compiled_loop
def _fit_turns(work: Workspace, first: int) -> None:
    """Projects a patch's `row_turn`, along its plane, on to a slide and a twist, by weighted least squares.

    A patch that spins about its normal cannot stick at two points, so each keeps that spin's own term, −h/2·ω²·r.
    """
    n = work.island.contacts[first].normal
    slide = Vec(0, 0, 0)
    moment = spin = 0.0
    inertia = _least_inertia(work, first)
    c = first
    while c != NONE:
        point = work.points[c]
        if point.patch == first:
            slide += point.share * point.row_turn
            moment += point.share * (point.twist @ point.row_turn)
            spin += point.share * (point.twist @ point.slip)
            inertia += point.share * (point.twist @ point.twist)
        c = point.following
    twist = moment / inertia
    inward = work.island.h / 2 * (spin / inertia) ** 2
    c = first
    while c != NONE:
        point = work.points[c]
        if point.patch == first and point.share > 0:
            point.row_turn = slide + twist * point.twist + ((point.row_turn - slide) @ n) * n
            point.row_turn += inward * n.cross(point.twist)
        c = point.following


@compiled_loop
def roll_of_patch(work: Workspace, c: int) -> Vec:
    """The spin Ω that has the normal turns of a point's patch: the least squares of turn·n = mean − Ω·twist.

    A row of rolling friction adds it, as the patch's rows add their turns. Otherwise the two would disagree on whether
    a box that spins flat is rolling, and shift its load from corner to corner.
    """
    first = work.points[c].patch
    if first == NONE:
        return Vec(0, 0, 0)
    n = work.island.contacts[first].normal
    x = y = z = moment = Vec(0, 0, 0)
    c = first
    while c != NONE:
        point = work.points[c]
        if point.patch == first:
            weighted = point.share * point.twist
            x, y, z = x + point.twist.x * weighted, y + point.twist.y * weighted, z + point.twist.z * weighted
            moment -= (point.row_turn @ n) * weighted
        c = point.following
    least = _least_inertia(work, first)
    trace = x.x + y.y + z.z
    determinant = (trace * trace - x @ x - y @ y - z @ z) / 2  # In the plane, where the adjugate is trace − itself.
    return ((trace + least) * moment - Mat(x, y, z) @ moment) / (determinant + least * (trace + least))
