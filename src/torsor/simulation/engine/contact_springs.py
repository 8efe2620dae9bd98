"""The springs by which redundant contacts share a load. The solver's give stands for them.

Those between the same two links are equal, but for a patch that lies on several surfaces. Each of those bears by its
area, as on an elastic foundation. Otherwise a box whose nose has just reached a second belt would put a third of its
weight there.
"""

import math

from torsor.collision.broadphase.colliders import NONE
from torsor.compiler import Vec, compiled, compiled_loop, in_any_lane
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
            rows[point.row].spring = area = _area_at(work, first, point)
            most = max(most, area)
        c = point.following
    c = first
    while c != NONE:
        point = work.points[c]
        if point.patch == first:
            rows[point.row].spring = max(rows[point.row].spring / most, _SOFTEST)
        c = point.following


@compiled
def _area_at(work: Workspace, first: int, own: Point) -> float:
    """A point's part of its surface's area: 4·√det of the points' covariance, which is exact for a rectangle."""
    count = 0
    center = Vec(0, 0, 0)
    c = first
    while c != NONE:
        point = work.points[c]
        if _is_beside(point, own):
            count += 1
            center += point.twist
        c = point.following
    center /= max(count, 1)
    square = work.island.pairs[work.points[first].pair].resolution ** 4  # Of the least area, which is above rounding.
    c = first
    while c != NONE:
        point = work.points[c]
        k = point.following
        while k != NONE:
            if _is_beside(point, own) and _is_beside(work.points[k], own):
                spanned = (point.twist - center).cross(work.points[k].twist - center)
                square += (4 / count**2) ** 2 * (spanned @ spanned)
            k = work.points[k].following
        c = point.following
    return math.sqrt(square)


@compiled
def _is_beside(point: Point, own: Point) -> bool:
    """Whether a point bears on the same surface of the same patch."""
    return point.patch == own.patch and point.surface == own.surface and point.share > 0
