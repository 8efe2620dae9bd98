"""Makes a floor that is cut in pieces act as that floor, and likewise a body.

Contacts with the side or the edge of the next piece are only watched. And those where two pieces join are left out,
since a whole floor would bear the load at its manifold's corners alone.
"""

import math

from torsor.collision.broadphase.colliders import NONE
from torsor.collision.broadphase.space import Space, pose_of
from torsor.collision.geoms.geom import ManifoldPoint, hull_or_self
from torsor.collision.geoms.kinds import TRAITS
from torsor.collision.geoms.scales import TOUCHING
from torsor.collision.narrowphase.contact_selection import ONE_MANIFOLD
from torsor.collision.narrowphase.manifold_reduction import choose_corners
from torsor.collision.narrowphase.seams import is_seam
from torsor.compiler import compiled, compiled_loop, in_lanes, most_of_lanes, on_stack
from torsor.simulation.engine.workspace import NearPair, Workspace
from torsor.solver.rows import TOLERANCE, Span
from torsor.spatial.compiled import clamp, norm

_MOST_JOINED = 64  # Points that are reduced together. Any more stay as they are.


@compiled_loop
def close_seams(space: Space, work: Workspace) -> None:
    """Compares the active manifolds of the pairs that share a collider. Each is known by its first point."""
    island = work.island
    points = work.points
    for pair in island.pairs:
        work.last_pair[pair.a] = work.last_pair[pair.b] = NONE
    are_joined = False
    for k in range(len(island.pairs) if len(island.pairs) > 1 else 0):
        pair = island.pairs[k]
        pair.following = Span(work.last_pair[pair.a], work.last_pair[pair.b])
        work.last_pair[pair.a] = work.last_pair[pair.b] = k
        for first in range(pair.contacts.first, pair.contacts.stop):
            if points[first].manifold_stop and _find_deepest(work, first):
                are_joined |= _compare(space, work, first, pair.a)
                are_joined |= _compare(space, work, first, pair.b)
    island.has_pieces |= are_joined
    for c in range(len(island.contacts) if are_joined else 0):
        if not in_lanes() and points[c].surface == c:
            _reduce(space, work, c)


@compiled
def _find_deepest(work: Workspace, first: int) -> bool:
    """Gives a manifold a surface of its own, notes its deepest active point, and says whether it has any."""
    deepest, least = NONE, math.inf
    for c in range(first, work.points[first].manifold_stop):
        point = work.points[c]
        point.surface = first
        if point.is_active and (deepest == NONE or point.gap < least):
            deepest, least = c, point.gap
    work.points[first].deepest = deepest
    return deepest != NONE


@compiled
def _compare(space: Space, work: Workspace, first: int, collider: int) -> bool:
    """Compares a manifold with each of a collider's earlier pairs, and says whether it was joined to any."""
    points = work.points
    colliders = space.colliders.all
    pair = work.island.pairs[points[first].pair]
    can_rest = TRAITS[hull_or_self(colliders[collider].geom).kind].has_support
    piece = colliders[pair.a + pair.b - collider]
    is_joined = False
    k = _following(pair, collider)
    while k != NONE:
        earlier = work.island.pairs[k]
        k = _following(earlier, collider)
        neighbor = colliders[earlier.a + earlier.b - collider]
        are_pieces = piece.frame == neighbor.frame or (piece.filter.is_inert and neighbor.filter.is_inert)
        if not (can_rest or are_pieces):
            continue
        for start in range(most_of_lanes(earlier.contacts.stop) - 1, earlier.contacts.first - 1, -1):
            new, other = points[first].deepest, points[start].deepest if points[start].manifold_stop else NONE
            if other == NONE or not (points[new].is_active and points[other].is_active):
                continue
            if can_rest and (
                _hide(space, work, collider, other, pair, new) or _hide(space, work, collider, new, earlier, other)
            ):
                continue
            if are_pieces:
                _level(work, collider, other, new)
                _level(work, collider, new, other)
                is_joined |= _join(work, first, start)
    return is_joined


@compiled_loop
def _hide(space: Space, work: Workspace, resting: int, floor: int, pair: NearPair, side: int) -> bool:
    """Leaves a pair's manifold only watched if another shows it to be a seam, and says whether it did."""
    contacts = work.island.contacts
    if not is_seam(space, resting, contacts[floor], contacts[side], pair.resolution):
        return False
    for c in range(pair.contacts.first, pair.contacts.stop):
        work.points[c].is_active &= contacts[c].normal @ contacts[side].normal < ONE_MANIFOLD
    return True


@compiled
def _level(work: Workspace, resting: int, floor: int, side: int) -> None:
    """Turns an overlap's normal along the floor, if it is that of an edge on the floor and leads down into it.

    The shortest way out of the foot of a wall may be under it, where a thin rim would be wedged for good.
    """
    ground, wall, point = work.island.contacts[floor], work.island.contacts[side], work.points[side]
    resolution = work.island.pairs[point.pair].resolution
    if point.gap < -TOUCHING * resolution:
        up = ground.normal if ground.b == resting else -ground.normal
        sign = 1.0 if wall.b == resting else -1.0
        rise = sign * wall.normal @ up
        edge = wall.point - sign * wall.distance / 2 * wall.normal
        if -ONE_MANIFOLD < rise < 0 and abs((edge - ground.point) @ up + ground.distance / 2) <= resolution:
            cosine = math.sqrt(1 - rise * rise)
            wall.normal = (wall.normal - sign * rise * up) / cosine
            point.gap /= cosine


@compiled_loop
def _join(work: Workspace, new: int, other: int) -> bool:
    """Gives two manifolds one surface if they share a point, with its normal, its velocity and its material."""
    contacts = work.island.contacts
    points = work.points
    ours, theirs = work.island.pairs[points[new].pair], work.island.pairs[points[other].pair]
    a, b = ours.material, theirs.material
    is_alike = a.friction == b.friction and a.restitution == b.restitution and a.stiffness == b.stiffness
    is_alike &= math.isnan(a.cross_friction) and math.isnan(b.cross_friction)
    is_alike &= not (ours.is_gliding or theirs.is_gliding)
    is_alike &= a.torsional_friction == b.torsional_friction and a.rolling_friction == b.rolling_friction
    sign = 1.0 if ours.a == theirs.a or ours.b == theirs.b else -1.0
    if not is_alike or sign * (contacts[new].normal @ contacts[other].normal) < ONE_MANIFOLD:
        return False
    surface, joined = points[other].surface, points[new].surface
    for i in range(ours.contacts.first, ours.contacts.stop):
        for j in range(theirs.contacts.first, theirs.contacts.stop):
            is_shared = norm(contacts[i].point - contacts[j].point) <= ours.resolution + theirs.resolution
            slip = norm(points[i].velocity - sign * points[j].velocity)
            if is_shared and slip <= TOLERANCE + norm(points[i].velocity) / 100 and points[i].surface == joined:
                for point in points[: ours.contacts.stop]:
                    point.surface = min(surface, joined) if point.surface in (surface, joined) else point.surface
                return True
    return False


@compiled_loop
def _reduce(space: Space, work: Workspace, surface: int) -> None:
    """Keeps the corners of a surface that has the manifolds of several pairs."""
    contacts = work.island.contacts
    points = work.points
    found = on_stack(ManifoldPoint, _MOST_JOINED)
    indices = on_stack(int, _MOST_JOINED)
    count = 0
    for c in range(surface, len(contacts)):
        if points[c].surface == surface and points[c].is_active and count < _MOST_JOINED:
            resolution = work.island.pairs[points[c].pair].resolution
            height = contacts[c].distance - clamp(contacts[c].distance, -resolution, resolution)  # A seam is level.
            found[count] = ManifoldPoint(contacts[c].point, contacts[c].normal, height)
            indices[count] = c
            count += 1
    if not count or points[indices[0]].pair == points[indices[count - 1]].pair:
        return
    a, b = contacts[surface].a, contacts[surface].b
    smaller = a if space.colliders.all[a].geom.reach < space.colliders.all[b].geom.reach else b
    scale = space.colliders.all[smaller].geom.reach
    corners = found[: choose_corners(found[:count], scale, pose_of(space, smaller).R)]
    for c in indices[:count]:
        points[c].is_active, points[c].is_inner = False, True
    for corner in corners:
        for c in indices[:count]:
            if points[c].is_inner and norm(contacts[c].point - corner.point) == 0:
                points[c].is_active, points[c].is_inner = True, False
                break


@compiled_loop
def is_hidden(space: Space, work: Workspace, c: int) -> bool:
    """Whether a manifold that was active at the last `close_seams` shows a watched contact to be a seam."""
    contacts = work.island.contacts
    points = work.points
    resolution = work.island.pairs[points[c].pair].resolution
    for collider in (contacts[c].a, contacts[c].b):
        k = work.last_pair[collider]
        while k != NONE:
            rival = work.island.pairs[k]
            for first in range(rival.contacts.first, 0 if k == points[c].pair else rival.contacts.stop):
                floor = points[first].deepest if points[first].manifold_stop else NONE
                is_rival = floor != NONE and (points[floor].is_active or points[floor].is_inner)
                if is_rival and is_seam(space, collider, contacts[floor], contacts[c], resolution):
                    return True
            k = _following(rival, collider)
    return False


@compiled
def _following(pair: NearPair, collider: int) -> int:
    """The next in a collider's list of pairs."""
    return pair.following[0] if pair.a == collider else pair.following[1]
