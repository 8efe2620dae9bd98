"""Decides which of an island's contacts act: only what touches pushes.

A contact that is still apart stands for a plane, which goes on past the end of its shape. So it is only watched. If the
motion crosses that plane, the two shapes are swept along their real paths, and one of three things follows:

- They miss, and nothing happens.
- They hit with that normal and do not bounce. The contact becomes active, and closes its gap exactly.
- They bounce, or hit with another normal. The substep must stop at that time.
"""

import math

from torsor.collision.broadphase.colliders import NONE
from torsor.collision.broadphase.space import Space, pose_of
from torsor.collision.geoms.geom import Geom, Impact, Path, Sweep, has_mesh
from torsor.collision.geoms.kinds import GeomKind
from torsor.collision.geoms.scales import TOUCHING
from torsor.collision.narrowphase.contact_selection import ONE_MANIFOLD
from torsor.collision.narrowphase.dispatch import impact_between
from torsor.collision.narrowphase.time_of_impact import no_impact
from torsor.compiler import Buffer, Vec, compiled, compiled_loop, one_on_stack
from torsor.simulation.engine.contact_curvature import curve_of
from torsor.simulation.engine.floor_pieces import close_seams, is_hidden
from torsor.simulation.engine.flows import flow_at, path_of
from torsor.simulation.engine.grasps import is_closed, sticks
from torsor.simulation.engine.quantities import Flow
from torsor.simulation.engine.sim_model import SimModel
from torsor.simulation.engine.workspace import Island, NearPair, Workspace
from torsor.spatial.compiled import clamp, norm

CROWD = 24  # An island with more members than this has too many impacts to stop at each.
SLOWEST_BOUNCE = 0.05  # In m/s. A slower approach does not bounce, so that things come to rest.
AT_ONCE = 1e-6  # Of a substep: an impact that is this soon is at its start.
_LITTLE = 0.05  # Of a shape's reach: the travel in a substep that turns no lever by more than a few degrees.
_DEEP = 0.25  # Of a pair's width. An overlap of more than this may be pushed out on the wrong side.
_DEEP_UNSTOPPED = 0.07  # An island that has had its stops takes no more at hits that would stay shallower than this.


@compiled
def _deep(island: Island, pair: NearPair) -> float:
    return (_DEEP if island.may_split else _DEEP_UNSTOPPED) * pair.width


@compiled
def sweep_speed(space: Space, flows: Buffer[Flow], pair: NearPair) -> float:
    """How fast the turning of one shape on the other can bring a new part of it round. A ball's brings none."""
    A, B = space.colliders.all[pair.a], space.colliders.all[pair.b]
    spin = flows[B.frame].spin - (Vec(0, 0, 0) if A.frame == NONE else flows[A.frame].spin)
    smaller = A.geom if A.geom.reach < B.geom.reach else B.geom
    core = smaller.half - smaller.radius
    return math.sqrt((spin @ spin) * (core @ core))


@compiled
def can_bounce(pair: NearPair) -> bool:
    return pair.material.restitution > 0 and pair.material.stiffness == math.inf


@compiled
def _abrupt_speed(space: Space, island: Island, pair: NearPair) -> float:
    """The speed from which a pair's hit is an impact. A slower one acts at the middle's pose, with all others.

    That is exact for a ball against what it cannot move, and near enough for a shape that moves little for its size.
    """
    if can_bounce(pair):
        return SLOWEST_BOUNCE
    A, B = space.colliders.all[pair.a], space.colliders.all[pair.b]
    is_exact = (A.filter.is_inert and B.geom.kind == GeomKind.SPHERE) or (
        B.filter.is_inert and A.geom.kind == GeomKind.SPHERE
    )
    if not island.may_split or pair.material.stiffness < math.inf or is_exact:
        return math.inf
    lever = min(A.geom.reach, B.geom.reach)
    if A.filter.is_inert or B.filter.is_inert:  # Then a small foot on a long leg has that leg for its lever.
        lever = max(lever, B.arm if A.filter.is_inert else A.arm)
    return max(_LITTLE * lever / island.h, SLOWEST_BOUNCE)


@compiled_loop
def choose_contacts(model: SimModel, space: Space, work: Workspace) -> None:
    """Activates the contacts that touch, and those that the old velocity will close."""
    island = work.island
    island.impact_time = math.inf
    measure_contacts(model, space, work)
    for pair in island.pairs:
        if pair.index == NONE:
            continue
        pair.abrupt = _abrupt_speed(space, island, pair)
        pair.early_hit = _early_hit(model, space, work, pair)
        for first in range(pair.contacts.first, pair.contacts.stop if pair.early_hit.time == math.inf else 0):
            stop = work.points[first].manifold_stop
            if stop and _is_trusted(model, space, work, pair, first, stop):
                _activate(work, pair, first, stop)
    close_seams(space, work)
    is_any_watched = False
    for point in work.points[: len(island.contacts)]:
        is_any_watched |= not (point.is_active or point.is_inner)
    if is_any_watched and _review(model, space, work, work.flows, False):
        close_seams(space, work)


@compiled
def stops_unsolved(island: Island) -> bool:
    """Whether a crowd's substep must stop at an early hit with no bounce. A solve would only refine its time."""
    for pair in island.pairs[: len(island.pairs) if len(island.members) > CROWD else 0]:
        if pair.early_hit.time < math.inf and not can_bounce(pair):
            _stop_then(island, island.h / 2 + pair.early_hit.time)
    return island.impact_time < math.inf


@compiled_loop
def review_contacts(model: SimModel, space: Space, work: Workspace) -> bool:
    """Follows the solved motion. Says whether more contacts are active now, and sets the island's `impact_time`."""
    work.island.impact_time = math.inf
    return _review(model, space, work, work.new_flows, True)


@compiled
def measure_contacts(model: SimModel, space: Space, work: Workspace) -> None:
    """Fills in the island's points, with none active. In SIMD lanes, one that a world lacks counts as inner."""
    island = work.island
    for k in range(len(island.pairs)):
        first, stop = island.pairs[k].contacts
        onward = first  # Where the next manifold begins.
        for c in range(
            first, island.pairs[k + 1].contacts.first if k + 1 < len(island.pairs) else len(island.contacts)
        ):
            contact = island.contacts[c]
            point = work.points[c]
            point.pair = k
            point.is_active, point.is_inner = False, c >= stop
            point.manifold_stop = 0
            point.lift = 0.0
            if c < stop:
                curve = curve_of(model, space, work, work.flows, contact, -island.h / 2, Vec(0, 0, 0))
                point.velocity, point.turn, point.new_turn = curve.velocity, curve.turn, curve.turn
                point.gap = contact.distance - island.h / 4 * (point.turn @ contact.normal)
                if c == onward:
                    onward = point.manifold_stop = _manifold_stop(island, c, stop)


@compiled
def _manifold_stop(island: Island, first: int, stop: int) -> int:
    """Where a manifold ends: the run of a pair's contacts that have one normal."""
    for c in range(first + 1, stop):
        if not island.contacts[c].normal @ island.contacts[first].normal >= ONE_MANIFOLD:
            return c
    return stop


@compiled
def _is_trusted(model: SimModel, space: Space, work: Workspace, pair: NearPair, first: int, stop: int) -> bool:
    """Whether a manifold's plane is its shape, as far as the pair's resolution can tell."""
    if space.colliders.all[pair.a].geom.kind == GeomKind.PLANE:
        return True
    deepest = first
    for c in range(first + 1, stop):
        deepest = c if work.points[c].gap < work.points[deepest].gap else deepest
    point = work.points[deepest]
    travel = -work.island.horizon * (point.velocity @ work.island.contacts[first].normal)
    is_near = point.gap <= TOUCHING * pair.resolution or max(point.gap, travel) <= pair.resolution
    return is_near or is_closed(point, pair, work.island.h, model.h)


@compiled
def _activate(work: Workspace, pair: NearPair, first: int, stop: int) -> None:
    """Activates a manifold, but for the points that may yet have an impact."""
    for c in range(first, stop):
        point = work.points[c]
        is_slow = point.velocity @ work.island.contacts[c].normal > -pair.abrupt or sticks(point)
        point.is_active = is_slow and (point.gap <= pair.resolution or not can_bounce(pair))


@compiled
def _early_hit(model: SimModel, space: Space, work: Workspace, pair: NearPair) -> Impact:
    """A hit in the first half of the substep.

    The last step has seen to it that there is none, unless it is a bounce or the state was assigned.
    """
    island = work.island
    half = island.h / 2
    is_plane = space.colliders.all[pair.a].geom.kind == GeomKind.PLANE
    if pair.material.stiffness < math.inf or (is_plane and pair.abrupt < math.inf):
        return no_impact()
    depth = pair.resolution if island.may_split or can_bounce(pair) else max(_deep(island, pair), pair.resolution)
    is_suspect = False
    overlap = 0.0
    for c in range(pair.contacts.first, pair.contacts.stop):
        point = work.points[c]
        at_start = point.gap - half * (point.velocity @ island.contacts[c].normal)
        is_leaving = is_plane and at_start < point.gap  # What only rises from a plane has not hit it.
        is_suspect |= (
            min(point.gap, at_start) < -depth and half * norm(point.velocity) > pair.resolution and not is_leaving
        )
        overlap = max(overlap, -max(point.gap, at_start))
    if not is_suspect:
        if not _is_hasty(model, space, work, work.flows, pair, half):
            return no_impact()
        depth = _deep(island, pair) + overlap
    hit = _sweep(model, space, work, work.flows, pair, -half, 0.0, depth)
    while hit.time < math.inf:
        if island.was_struck and half + hit.time <= hit.deep_time - hit.time:  # It was near enough for that impact.
            hit = Impact(hit.deep_time, hit.deep_time, hit.normal, hit.on_a, hit.on_b)
        is_new = hit.time > (2 * AT_ONCE - 1) * half or not island.was_struck
        if is_new and _speed(model, space, work, work.flows, pair, hit) < 0:
            return hit
        if depth > pair.width:  # It has been deep from the start. It stops half way if the middle is past a wall.
            is_past = False
            for contact in island.contacts[pair.contacts.first : pair.contacts.stop]:
                is_past |= contact.normal @ hit.normal < -ONE_MANIFOLD
            return Impact(-half / 2, -half / 2, hit.normal, hit.on_a, hit.on_b) if is_past else no_impact()
        depth *= 3  # A part that touches all along may hide the hit of another.
        hit = _sweep(model, space, work, work.flows, pair, -half, 0.0, depth)
    return no_impact()


@compiled
def _is_hasty(model: SimModel, space: Space, work: Workspace, flows: Buffer[Flow], pair: NearPair, time: float) -> bool:
    """Whether a part that has no contact could get deep in that time: by turning, or by reaching new triangles."""
    A, B = space.colliders.all[pair.a], space.colliders.all[pair.b]
    speed = sweep_speed(space, flows, pair)
    if has_mesh(A.geom, B.geom):
        smaller = pair.a if A.geom.reach < B.geom.reach else pair.b
        center = pose_of(space, smaller) @ space.colliders.all[smaller].geom.center
        of_a, of_b = flow_at(model, work, flows, A.frame, center), flow_at(model, work, flows, B.frame, center)
        speed = (speed + norm(of_b.velocity - of_a.velocity)) / 4
    return time * speed > pair.resolution and time * speed > _deep(work.island, pair)


@compiled_loop
def _sweep(
    model: SimModel,
    space: Space,
    work: Workspace,
    flows: Buffer[Flow],
    pair: NearPair,
    start: float,
    stop: float,
    depth: float,
) -> Impact:
    """The first hit between two times, which are from the middle of the substep."""
    A, B = space.colliders.all[pair.a], space.colliders.all[pair.b]
    return _first_hit(
        A.geom, path_of(model, work, flows, A), B.geom, path_of(model, work, flows, B), start, stop, depth
    )


@compiled_loop
def _first_hit(a: Geom, of_a: Path, b: Geom, of_b: Path, start: float, stop: float, depth: float) -> Impact:
    sweep = one_on_stack(Sweep)
    sweep.a, sweep.b = of_a, of_b
    sweep.start, sweep.stop = start, stop
    sweep.depth = depth
    return impact_between(a, b, sweep)


@compiled
def will_hit(model: SimModel, space: Space, work: Workspace, pair: NearPair, time: float) -> bool:
    """Whether a pair's shapes meet within a time, at their old velocities."""
    crosses = False
    for c in range(pair.contacts.first, pair.contacts.stop):
        crosses |= work.points[c].gap + time * (work.points[c].velocity @ work.island.contacts[c].normal) < 0
    return crosses and _sweep(model, space, work, work.flows, pair, 0.0, time, pair.resolution).time <= time


@compiled
def _speed(model: SimModel, space: Space, work: Workspace, flows: Buffer[Flow], pair: NearPair, hit: Impact) -> float:
    """The speed at which two shapes part along a hit's normal."""
    a = flow_at(model, work, flows, space.colliders.all[pair.a].frame, pose_of(space, pair.a) @ hit.on_a)
    b = flow_at(model, work, flows, space.colliders.all[pair.b].frame, pose_of(space, pair.b) @ hit.on_b)
    return (b.velocity - a.velocity) @ hit.normal


@compiled_loop
def _review(model: SimModel, space: Space, work: Workspace, flows: Buffer[Flow], is_solved: bool) -> bool:
    """Follows each pair from the middle to the horizon, and says whether it activated any contact."""
    island = work.island
    has_changed = False
    for pair in island.pairs:
        if pair.index == NONE:
            continue
        if pair.early_hit.time < math.inf:
            if is_solved and not _stop_at(model, space, work, pair, pair.early_hit, True):
                island.is_settled &= pair.early_hit.time < (AT_ONCE - 0.5) * island.h  # Or else a shorter one must do.
                pair.early_hit = no_impact()
                has_changed |= _force(work, pair.contacts.first, pair.contacts.stop)
            continue
        lateness = 0.0  # How much longer than the horizon the slowest crossing would take to get deep.
        overlap = -math.inf
        for c in range(pair.contacts.first, pair.contacts.stop):
            point = work.points[c]
            if point.is_active or point.is_inner:
                overlap = max(overlap, -point.gap)
                continue
            n = island.contacts[c].normal
            velocity, turn = point.velocity, point.turn
            if is_solved:
                velocity, turn = curve_of(model, space, work, flows, island.contacts[c], island.h / 2, Vec(0, 0, 0))
            speed = (velocity + turn) @ n
            least = point.gap + island.horizon * min(speed, 0.0)
            if least >= 0:
                continue
            if pair.abrupt < math.inf and _has_trusted_plane(space, work, pair, c):
                has_changed |= is_solved and _hit_plane(work, pair, c, speed)
            elif point.gap > 0 and point.gap <= pair.resolution and least >= -pair.resolution:
                if speed >= -pair.abrupt:
                    point.is_active = not is_hidden(space, work, c)
                    has_changed |= point.is_active
                elif is_solved and not is_hidden(space, work, c):
                    has_changed |= _hit_plane(work, pair, c, speed)
            elif speed < 0 and (point.gap > 0 or least < -pair.resolution):
                lateness = max(lateness, min(2 * pair.resolution / -speed, island.horizon))
        is_touching = overlap > -pair.resolution
        if lateness or (is_solved and _is_hasty(model, space, work, flows, pair, island.horizon)):
            depth = pair.resolution + max(overlap, 0.0)
            if not lateness and overlap > -math.inf:
                depth += _deep(island, pair)
            hit = _sweep(model, space, work, flows, pair, 0.0, island.horizon + lateness, depth)
            if is_touching and not lateness:
                hit = Impact(hit.deep_time, hit.deep_time, hit.normal, hit.on_a, hit.on_b)
            if hit.time <= island.horizon:
                has_changed |= _meet(model, space, work, flows, pair, hit, is_solved)
    return has_changed


@compiled
def _has_trusted_plane(space: Space, work: Workspace, pair: NearPair, c: int) -> bool:
    """Whether a point's manifold is on a plane, already acts, or has just begun to overlap."""
    contacts = work.island.contacts
    is_trusted = space.colliders.all[pair.a].geom.kind == GeomKind.PLANE
    for k in range(pair.contacts.first, pair.contacts.stop):
        is_trusted |= work.points[k].is_active and contacts[k].normal @ contacts[c].normal >= ONE_MANIFOLD
    return is_trusted or (work.points[c].gap <= 0 and not is_hidden(space, work, c))


@compiled
def _hit_plane(work: Workspace, pair: NearPair, c: int, new_speed: float) -> bool:
    """Stops the substep where gap₀ + u·t + a·t²/2 comes to zero. Says whether it activated the point instead."""
    island = work.island
    point = work.points[c]
    h = island.h
    n = island.contacts[c].normal
    u = (point.velocity - point.turn) @ n
    a = (new_speed - u) / h
    start = max(point.gap - h / 2 * u, 0.0)
    arrival = -math.sqrt(max(u * u - 2 * a * start, 0.0))
    time = 2 * start / -(u + arrival) if u < 0 else (arrival - u) / a if a < 0 else math.inf
    if arrival < -pair.abrupt and (time > h or _stop_then(island, time)):
        return False
    depth = -(point.gap + h / 2 * new_speed)
    point.is_active = arrival >= -pair.abrupt or time <= AT_ONCE * h or depth > _DEEP * pair.width
    return point.is_active


@compiled
def _meet(
    model: SimModel, space: Space, work: Workspace, flows: Buffer[Flow], pair: NearPair, hit: Impact, is_solved: bool
) -> bool:
    """Deals with a hit after the middle, and says whether it activated any contact."""
    island = work.island
    speed = _speed(model, space, work, flows, pair, hit)
    bounces = can_bounce(pair) and speed < -SLOWEST_BOUNCE
    for first in range(pair.contacts.first, pair.contacts.stop if speed >= -pair.abrupt else 0):
        stop = work.points[first].manifold_stop
        if stop and island.contacts[first].normal @ hit.normal >= ONE_MANIFOLD and _force(work, first, stop):
            return True
    if not is_solved:
        return False
    is_rigid = pair.material.stiffness == math.inf
    if is_rigid and (bounces or island.may_split) and hit.time > island.h / 2:
        return False  # It is for the next substep.
    if is_rigid and _stop_at(model, space, work, pair, hit, bounces):
        return False
    if bounces and -speed * (island.h / 2 - hit.time) < _DEEP * pair.width:
        return False  # It bounces late, at the start of the next step.
    has_changed = _force(work, pair.contacts.first, pair.contacts.stop)
    if is_rigid and not (has_changed or island.may_split) and hit.deep_time <= island.h / 2:
        island.is_settled = False  # It would get deep beside all its points, and the substep may not stop there.
    return has_changed


@compiled
def _force(work: Workspace, first: int, stop: int) -> bool:
    """Activates these contacts, and says whether any was not."""
    has_changed = False
    for point in work.points[first:stop]:
        has_changed |= not (point.is_active or point.is_inner)
        point.is_active = not point.is_inner
    return has_changed


@compiled
def _stop_at(model: SimModel, space: Space, work: Workspace, pair: NearPair, hit: Impact, is_needed: bool) -> bool:
    """Has the substep stop at a hit, if it may.

    A sweep follows two straight lines that meet at the middle. At a time t from the nearer end of the substep, the
    true parabola is a·t²/2 off them.
    """
    island = work.island
    h = island.h
    old = _speed(model, space, work, work.flows, pair, hit)
    new = _speed(model, space, work, work.new_flows, pair, hit)
    t = max(h / 2 - abs(hit.time), 0.0)
    a = (new - old) / h
    speed = old + a * (h / 2 + hit.time)
    delay = clamp(a * t * t / 2 / -speed, -t / 2, t / 2) if speed < 0 else 0.0
    return (is_needed or island.may_split) and _stop_then(island, h / 2 + hit.time + delay)


@compiled
def _stop_then(island: Island, time: float) -> bool:
    """Has the substep stop at a time from its start, unless that is now and the impacts of now are over."""
    if island.is_last or (island.was_struck and time <= AT_ONCE * island.h):
        return False
    island.impact_time = min(island.impact_time, time)
    return True
