"""Proves that a robot stays clear along a cubic, by cutting its time into cells (after Schwarzer and others 2005).

A pair is settled for a whole cell by how it moves at the cell's middle. Only the pairs that are undecided go on to the
cells within that one, so nothing slips between two looks, however thin it is. The cells of one cut share a vector.
"""

import math
from enum import IntEnum
from typing import NamedTuple

from torsor.collision.broadphase.colliders import NONE, may_touch
from torsor.collision.geoms.aabb import AABB, overlap
from torsor.collision.geoms.bvh import DONE, items_of, next_overlapping
from torsor.collision.queries.margins import RESTING
from torsor.collision.queries.sphere_trees import Ball
from torsor.collision.queries.swept_margins import Allowance, Concession, displacement
from torsor.collision.queries.swept_shapes import Motion, Verdict, seen_from
from torsor.collision.queries.swept_spheres import Proximity, Span, links_verdict, obstacle_verdict
from torsor.compiler import Buffer, Int32, Pose, Struct, Vec, compiled, compiled_loop, on_stack
from torsor.planning.paths.confinement import Confinement, confined, confinement_verdict, depth_in
from torsor.planning.paths.kernels import GapsKernel, MotionsKernel
from torsor.planning.paths.motion_bounds import MotionBounds, bound_motion, fit_levers, in_world
from torsor.spatial.compiled import relative

MOST_CELLS, _CUT = 8, 4  # Of a whole cubic, and of a cell.
DEEPEST = 20  # Cuts, after which a cell is a trillionth of its cubic.
_CELL_TRAVEL = 1.0  # The first cells are as long as this share of the robot's longest lever.
_CALL_WORK = 20


class Kind(IntEnum):
    SURROUNDINGS = 0  # This and the next are an obstacle and a link, and index the margins.
    OWN = 1
    LINKS = 2
    CONFINEMENT = 3


class Task(NamedTuple):
    """Something to settle in the cells whose bits are set."""

    kind: Int32
    cells: Int32
    a: Int32  # A collider, a root, or a confinement.
    b: Int32  # A root.
    pair: Int32  # For LINKS.


class BodyPair(Struct):
    """Two bodies, with each one's lever in the nearest body that carries both. That of a is NONE if it is that body."""

    a: int
    b: int
    lever_a: int
    lever_b: int
    first: int  # Of its run in `link_pairs`.
    stop: int


class Level(Struct):
    start: float
    width: float
    pending: int  # A bit for each cell that is undecided.
    first: int  # Of its tasks.
    stop: int


class EdgeCheck(Struct):
    proximity: Proximity
    bounds: MotionBounds  # With a ball for each body, and then one for each confinement.
    confinements: Buffer[Confinement]
    unkept: int  # The last confinement that did not hold, if that came after the last pair that did not. Or NONE.
    margins: Buffer[Allowance]
    is_own: Buffer[bool]  # Whether each collider is a part of the robot.
    low: Buffer[float]  # The box in which the levers hold.
    high: Buffer[float]
    longest: float  # Lever.

    roots: Buffer[int]
    starts: Buffer[int]
    pairs: Buffer[BodyPair]
    pair_count: int
    link_pairs: Buffer[int]  # Two roots for each.
    tasks: Buffer[Task]  # With room for at least all those of one cut.

    find_motions: MotionsKernel
    find_gaps: GapsKernel
    pads: Buffer[float]  # What each body's ball must keep from all else, or −inf if it stands still.
    q: Buffer[float]  # This and the rest have a row for each cell.
    rates: Buffer[float]
    own: Buffer[Ball]
    motions: Buffer[Motion]
    balls: Buffer[Ball]
    gaps: Buffer[float]
    line: Buffer[float]  # A cubic.
    gradient: Buffer[float]


@compiled_loop
def prepare_check(check: EdgeCheck, q: Buffer[float]) -> None:
    """Fits the levers to the box, which q must be in, and lists the pairs of links that may touch."""
    bounds, colliders, nodes = check.bounds, check.proximity.colliders, check.proximity.nodes
    pose_at(check, q)
    for j in range(len(q)):
        check.line[j] = max(check.high[j] - q[j], q[j] - check.low[j])
    fit_levers(bounds, check.motions, check.line)
    check.longest = 0.0
    for lever in bounds.levers:
        check.longest = max(check.longest, lever.length)
    check.pair_count = count = 0
    for b in range(len(check.pads) - 1, -1, -1):  # The far end of a robot hits most.
        for a in range(b):
            first = count
            for root_a in check.roots[check.starts[a] : check.starts[a + 1]]:
                for root_b in check.roots[check.starts[b] : check.starts[b + 1]]:
                    i, j = colliders.first_mover + nodes[root_a].mover, colliders.first_mover + nodes[root_b].mover
                    if may_touch(colliders, i, j):
                        check.link_pairs[count], check.link_pairs[count + 1] = root_a, root_b
                        count += 2
            if count > first:
                pair = check.pairs[check.pair_count]
                check.pair_count += 1
                i, j = bounds.starts[a + 1] - 1, bounds.starts[b + 1] - 1
                while i >= bounds.starts[a] and bounds.levers[i].body == bounds.levers[j].body:
                    i, j = i - 1, j - 1
                pair.a, pair.b = a, b
                pair.lever_a, pair.lever_b = i if i >= bounds.starts[a] else NONE, j
                pair.first, pair.stop = first, count


@compiled_loop
def pose_at(check: EdgeCheck, q: Buffer[float]) -> None:
    """Puts the bodies' poses at q in the first row of `motions`."""
    for j in range(len(q)):
        check.q[j] = q[j]
        check.rates[j] = 0.0
    _find_motions(check, 1, 0.0)


@compiled_loop
def list_near(check: EdgeCheck, q: Buffer[float]) -> int:
    """Lists the pairs that are too near at q, and gives their number. One that stays as it is must overlap."""
    proximity = check.proximity
    proximity.is_listing = True
    proximity.near_count = 0
    pose_at(check, q)
    for body in range(len(check.pads)):
        check.pads[body] = _widest_margin(check)
    _settle(check, 0, _list_tasks(check, 1), 1, 0.0, False)
    proximity.is_listing = False
    return proximity.near_count


@compiled_loop
def depth_at(check: EdgeCheck, k: int) -> float:
    """How far within its own set a confinement is, at the last `pose_at`."""
    confinement = check.confinements[k]
    return depth_in(confinement, confined(confinement, check.motions[confinement.body].X)) - confinement.give


@compiled_loop
def displacement_at(check: EdgeCheck, concessions: Buffer[Concession]) -> float:
    """How far the pair of the first concession is from its end, at the last `pose_at`."""
    concession, colliders = concessions[0], check.proximity.colliders
    A, B = colliders.all[concession.a], colliders.all[concession.b]
    X_WA = check.motions[A.frame].X @ A.X_FC if concession.a >= colliders.first_mover else A.X_FC
    return displacement(concession, B.geom, relative(X_WA, check.motions[B.frame].X @ B.X_FC))


@compiled_loop
def line_share(check: EdgeCheck, q0: Buffer[float], q1: Buffer[float], is_all_or_none: bool) -> float:
    """The `clear_share` of a straight line."""
    nq = len(check.low)
    line = check.line
    for j in range(nq):
        line[j], line[nq + j] = q0[j], q1[j] - q0[j]
        line[2 * nq + j] = line[3 * nq + j] = 0.0
    return clear_share(check, line, is_all_or_none)


@compiled
def is_line_clear(check: EdgeCheck, q0: Buffer[float], q1: Buffer[float]) -> bool:
    return line_share(check, q0, q1, True) == 1


@compiled_loop
def prove_pieces(check: EdgeCheck, cubics: Buffer[float], shares: Buffer[float]) -> None:
    """Finds the `clear_share` of each cubic. One that may leave the box has none, since no lever holds there."""
    nq = len(check.low)
    for k in range(len(shares)):
        c = cubics[4 * nq * k :]
        is_inside = True
        for j in range(nq):
            second = c[j] + c[nq + j] / 3
            third = second + (c[nq + j] + c[2 * nq + j]) / 3
            is_inside &= check.low[j] <= min(second, third) and max(second, third) <= check.high[j]
        shares[k] = clear_share(check, c, False) if is_inside else 0.0


@compiled_loop
def clear_share(check: EdgeCheck, cubic: Buffer[float], is_all_or_none: bool) -> float:
    """A time, from 0 to 1, up to which a cubic that starts clear is proved so. It is (4, nq), from the lowest power."""
    bounds = check.bounds
    bound_motion(bounds, cubic)
    fastest = 0.0
    for k in range(len(bounds.balls)):
        fastest = max(fastest, in_world(bounds, k).speed)
    if fastest == 0:
        return 1.0
    count = math.ceil(min(fastest / (_CELL_TRAVEL * check.longest), MOST_CELLS))
    start, width = 0.0, 1 / count
    margin = _widest_margin(check)
    for body in range(len(check.pads)):
        check.pads[body] = margin + in_world(bounds, body).acceleration * width * width / 8
    _cut(check, cubic, start, width, count)
    first, stop = 0, _list_tasks(check, count)

    tasks = check.tasks
    levels = on_stack(Level, DEEPEST)
    depth = 0
    share = 1.0
    while stop <= len(tasks) and depth < DEEPEST:
        blocked, pending = _settle(check, first, stop, count, width / 2, is_all_or_none)
        if blocked < count:
            if is_all_or_none:
                return 0.0
            share = start + blocked * width
            for above in levels[:depth]:  # Their cells that are left come later.
                above.pending = 0
        level = levels[depth]
        level.start, level.width = start, width
        level.first, level.stop = first, stop
        level.pending = pending & (1 << blocked) - 1
        while not level.pending:
            if not depth:
                return share
            depth -= 1
            level = levels[depth]

        cell = 0
        while not level.pending >> cell & 1:
            cell += 1
        level.pending ^= 1 << cell
        start, width, count = level.start + cell * level.width, level.width / _CUT, _CUT
        first = stop = level.stop
        for task in tasks[level.first : level.stop]:
            if task.cells >> cell & 1:
                stop = _added(check, stop, Task(task.kind, (1 << _CUT) - 1, task.a, task.b, task.pair))
        _cut(check, cubic, start, width, count)
        depth += 1
    return start


@compiled
def _widest_margin(check: EdgeCheck) -> float:
    first, second = check.margins[0], check.margins[1]
    return max(first.need, second.need) + check.proximity.refused * max(first.slack, second.slack)


@compiled
def _find_motions(check: EdgeCheck, rows: int, h: float) -> None:
    check.proximity.sweep.work += _CALL_WORK
    check.find_motions(rows, q=check.q, rates=check.rates, own=check.own, h=h, motions=check.motions, balls=check.balls)


@compiled
def _cut(check: EdgeCheck, c: Buffer[float], start: float, width: float, count: int) -> None:
    """Finds the motions at the middles of some cells."""
    nq = len(check.low)
    for cell in range(count):
        t = start + (cell + 0.5) * width
        for j in range(nq):
            first, second, third = c[nq + j], c[2 * nq + j], c[3 * nq + j]
            check.q[cell * nq + j] = c[j] + t * (first + t * (second + t * third))
            check.rates[cell * nq + j] = first + t * (2 * second + 3 * t * third)
    _find_motions(check, count, width / 2)


@compiled
def _added(check: EdgeCheck, count: int, task: Task) -> int:
    if count < len(check.tasks):
        check.tasks[count] = task
    return count + 1


@compiled_loop
def _list_tasks(check: EdgeCheck, cells: int) -> int:
    """Lists what the bodies' balls do not settle, and returns how many."""
    colliders, bounds, balls, pads = check.proximity.colliders, check.bounds, check.balls, check.pads
    is_listing = check.proximity.is_listing
    bodies = len(pads)
    count = 0
    for k in range(0 if is_listing else len(check.confinements)):
        if in_world(bounds, bodies + k).speed > 0:
            count = _added(check, count, Task(Kind.CONFINEMENT, (1 << cells) - 1, k, NONE, NONE))

    low = Vec(math.inf, math.inf, math.inf)
    high = -low
    for body in range(bodies):
        if not (is_listing or in_world(bounds, body).speed > 0):
            continue
        for cell in range(cells):
            center, radius = balls[cell * bodies + body]
            low, high = low.min(center - (radius + pads[body])), high.max(center + (radius + pads[body]))
    for a in range(colliders.planes):
        R, p = colliders.all[a].X_FC
        for k in range(cells * bodies):
            check.gaps[k] = (balls[k].center - p) @ R.z - balls[k].radius
        count = _with_obstacle(check, count, a, cells, 0.0)
    leaf = next_overlapping(colliders.bvh, 0, AABB(low, high))
    while leaf != DONE:
        for a in items_of(colliders.bvh, leaf):
            if overlap(colliders.bounds[a], AABB(low, high)):
                X, geom = colliders.all[a].X_FC, colliders.all[a].geom
                box = Pose(X.R, X @ geom.center)
                check.find_gaps(cells, balls=balls, X=box, half=geom.half - geom.radius, gaps=check.gaps)
                count = _with_obstacle(check, count, a, cells, geom.radius)
        leaf = next_overlapping(colliders.bvh, leaf + 1, AABB(low, high))

    for k in range(check.pair_count):
        pair = check.pairs[k]
        is_still = bounds.levers[pair.lever_b].speed == 0
        if not is_listing and is_still and (pair.lever_a == NONE or bounds.levers[pair.lever_a].speed == 0):
            continue
        near = 0
        for cell in range(cells):
            A, B = balls[cell * bodies + pair.a], balls[cell * bodies + pair.b]
            reach = A.radius + B.radius + pads[pair.a] + pads[pair.b]
            near |= int((A.center - B.center) @ (A.center - B.center) < reach * reach) << cell
        for i in range(pair.first, pair.stop if near else 0, 2):
            count = _added(check, count, Task(Kind.LINKS, near, check.link_pairs[i], check.link_pairs[i + 1], k))
    return count


@compiled
def _with_obstacle(check: EdgeCheck, count: int, a: int, cells: int, radius: float) -> int:
    """Adds the links whose bodies' `gaps` from an obstacle are too small."""
    proximity = check.proximity
    bodies = len(check.pads)
    for body in range(bodies - 1, -1, -1):
        near = 0
        for cell in range(cells):
            near |= int(check.gaps[cell * bodies + body] < check.pads[body] + radius) << cell
        if near and (proximity.is_listing or in_world(check.bounds, body).speed > 0):
            for root in check.roots[check.starts[body] : check.starts[body + 1]]:
                if may_touch(proximity.colliders, a, proximity.colliders.first_mover + proximity.nodes[root].mover):
                    count = _added(check, count, Task(int(check.is_own[a]), near, a, root, NONE))
    return count


@compiled_loop
def _settle(check: EdgeCheck, first: int, stop: int, cells: int, h: float, is_all_or_none: bool) -> tuple[int, int]:
    """Leaves each task the cells in which it is undecided. Returns the first blocked cell or `cells`, and all those."""
    pending = 0
    for k in range(first, stop):
        task = check.tasks[k]
        undecided = 0
        for cell in range(cells):
            if task.cells >> cell & 1:
                verdict = _verdict(check, task, check.motions[cell * len(check.pads) :], h)
                if verdict == Verdict.BLOCKED:
                    check.unkept = task.a if task.kind == Kind.CONFINEMENT else NONE
                    if is_all_or_none:
                        return cell, 0
                    cells = cell
                    break
                undecided |= int(verdict == Verdict.UNDECIDED) << cell
        check.tasks[k] = Task(task.kind, undecided, task.a, task.b, task.pair)
        pending |= undecided
    check.proximity.sweep.work += stop - first
    return cells, pending


@compiled
def _verdict(check: EdgeCheck, task: Task, motions: Buffer[Motion], h: float) -> Verdict:
    proximity, bounds = check.proximity, check.bounds
    if task.kind == Kind.CONFINEMENT:
        confinement = check.confinements[task.a]
        bend = in_world(bounds, len(check.pads) + task.a).acceleration * h * h / 2
        return confinement_verdict(confinement, motions[confinement.body], h, bend, proximity.kept, proximity.refused)
    still = Allowance(-RESTING, 0.0)
    if task.kind != Kind.LINKS:
        body = proximity.nodes[task.b].body
        lever = in_world(bounds, body)
        span = Span(h, lever.acceleration * h * h / 2, True, check.margins[task.kind] if lever.moves else still)
        return obstacle_verdict(proximity, task.a, task.b, motions[body], span)
    pair = check.pairs[task.pair]
    lever = bounds.levers[pair.lever_b]
    acceleration, moves, is_anchored = lever.acceleration, lever.moves, True
    if pair.lever_a != NONE:
        lever = bounds.levers[pair.lever_a]
        acceleration += lever.acceleration
        moves |= lever.moves
        is_anchored = lever.speed == 0
    A, B = motions[pair.a], motions[pair.b]
    motion = seen_from(A.X, Motion(B.X, B.spin - A.spin, B.velocity - A.velocity))
    span = Span(h, acceleration * h * h / 2, is_anchored, check.margins[Kind.OWN] if moves else still)
    return links_verdict(proximity, task.a, task.b, motion, span)
