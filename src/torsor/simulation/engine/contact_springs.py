"""The springs by which redundant contacts share a load. The solver's give stands for them.

Those between the same two links are equal, but for a patch that lies on several surfaces. Each of those bears by its
area, as on an elastic foundation. Otherwise a box whose nose has just reached a second belt would put a third of its
weight there.
"""

import math

from torsor.collision.broadphase.colliders import NONE
from torsor.compiler import Vec, compiled, compiled_loop, in_any_lane, in_lanes, most_of_lanes
from torsor.simulation.engine.activation import CROWD
from torsor.simulation.engine.workspace import Point, Workspace

_SOFTEST = 0.01  # Of a patch's stiffest spring: that of a point or a line, which has no area.


@compiled
def set_springs(work: Workspace) -> None:
    """Leads each contact's row to the next between the same two links, and weighs them. A crowd shares out no load."""
    points = work.points[: len(work.island.contacts) if len(work.island.members) <= CROWD else 0]
    for c in range(len(points)):
        if in_any_lane(points[c].is_active):
            k = points[c].following
            while k != NONE and not in_any_lane(points[k].is_active):
                k = points[k].following
            work.system.rows[points[c].row].peer = 0 if k == NONE else points[k].row - points[c].row
        if points[c].patch == c and _has_face_among_others(work, c):
            _weigh_by_area(work, c)


@compiled
def _has_face_among_others(work: Workspace, first: int) -> bool:
    """Whether a patch has the points of several pairs, one of which has enough for an area."""
    has_face = has_others = False
    c = first
    while c != NONE:
        point = work.points[c]
        if point.patch == first:
            own = work.island.pairs[point.pair].contacts
            has_face |= own.stop - own.first >= 3
            has_others |= point.pair != work.points[first].pair
        c = point.following
    return has_face and has_others


@compiled_loop
def _weigh_by_area(work: Workspace, first: int) -> None:
    rows = work.system.rows
    most = 0.0
    c = first
    while c != NONE:
        point = work.points[c]
        if point.patch == first:
            rows[point.row].spring = area = _area_at(work, point)
            most = max(most, area)
        c = point.following
    c = first
    while c != NONE:
        point = work.points[c]
        if point.patch == first:
            rows[point.row].spring = max(rows[point.row].spring / most, _SOFTEST)
        c = point.following


@compiled
def _area_at(work: Workspace, own: Point) -> float:
    """A point's part of its surface's area: 4·√det of the points' covariance, which is exact for a rectangle."""
    pair = work.island.pairs[own.pair]
    points = work.points[pair.contacts.first : most_of_lanes(pair.contacts.stop)]
    if not in_lanes() and work.island.has_pieces:  # Then a surface may have the points of any pairs.
        points = work.points[own.surface : len(work.island.contacts)]
    count = 0
    center = Vec(0, 0, 0)
    for point in points:
        if _is_beside(point, own):
            count += 1
            center += point.twist
    center /= max(count, 1)
    square = pair.resolution**4  # Of the least area, which is above rounding.
    for k in range(len(points)):
        if _is_beside(points[k], own):
            for other in points[:k]:
                if _is_beside(other, own):
                    spanned = (points[k].twist - center).cross(other.twist - center)
                    square += (4 / count**2) ** 2 * (spanned @ spanned)
    return math.sqrt(square)


@compiled
def _is_beside(point: Point, own: Point) -> bool:
    """Whether a point bears on the same surface of the same patch."""
    return point.patch == own.patch and point.surface == own.surface and point.share > 0
