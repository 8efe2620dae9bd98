"""The expanding polytope algorithm (EPA), for the depth of an overlap (van den Bergen 2001)."""

import math

from torsor.collision.geoms.geom import Gap, Geom
from torsor.collision.narrowphase.gjk import Search, Vertex, area_vector, farthest
from torsor.compiler import Buffer, Int32, Pose, Struct, Vec, compiled, on_stack, one_on_stack
from torsor.spatial.compiled import norm, perpendicular, unit

MOST_VERTICES = 256
_MOST_FACES = 3 * MOST_VERTICES  # A closed polytope has under two for each vertex. The rest are those being replaced.
_POLISHING_STEPS = 100


class _Polytope(Struct):
    """The expanding polytope. Half-edge 4·f + k runs from corner k of face f to its next corner."""

    vertices: Buffer[Vertex]
    corners: Buffer[Int32]
    twins: Buffer[Int32]
    normals: Buffer[Vec]
    depths: Buffer[float]  # Of each face's plane below the origin. A face that is gone has inf.
    faces: int
    spare: Buffer[Int32]  # Faces that are gone, to be used again.
    spares: int


@compiled
def epa(a: Geom, b: Geom, X_AB: Pose, search: Search, vertices: Buffer[Vertex], count: int, touching: Gap) -> Gap:
    """The first `count` vertices hold the origin. `touching` is the answer if a − b has no inside."""
    for size in range(count, 4):
        d = _across(vertices, size)
        up, down = farthest(a, b, X_AB, d), farthest(a, b, X_AB, -d)
        rise = (up.w - vertices[0].w) @ d
        fall = (vertices[0].w - down.w) @ d
        if min(rise, fall) <= search.tolerance:
            return Gap(0.0, d if rise < fall else -d, touching.point)
        vertices[size] = up if rise < fall else down

    shape = one_on_stack(_Polytope)
    shape.vertices = vertices
    shape.corners = on_stack(Int32, 4 * _MOST_FACES)
    shape.twins = on_stack(Int32, 4 * _MOST_FACES)
    shape.normals = on_stack(Vec, _MOST_FACES)
    shape.depths = on_stack(float, _MOST_FACES)
    shape.spare = on_stack(Int32, _MOST_FACES)
    _start(shape)
    lower, upper = 0.0, math.inf
    normal = touching.normal
    for size in range(4, MOST_VERTICES):
        nearest = 0
        for face in range(1, shape.faces):
            if shape.depths[face] < shape.depths[nearest]:
                nearest = face
        lower, d = shape.depths[nearest], shape.normals[nearest]
        if -lower < search.stop_below:
            return Gap(-lower, d, touching.point)
        vertices[size] = farthest(a, b, X_AB, d)
        if vertices[size].w @ d < upper:
            upper = vertices[size].w @ d
            normal = d
        if upper - lower <= search.tolerance or not _grow(shape, nearest, size, search.tolerance / 1000):
            break
    if upper - lower > search.tolerance:
        upper, normal = _polished(a, b, X_AB, normal, search.tolerance)
    return Gap(-upper, normal, _witness(shape, normal, upper))


@compiled
def _across(vertices: Buffer[Vertex], size: int) -> Vec:
    """A direction out of a point, a segment or a triangle."""
    if size == 1:
        return Vec(0, 0, 1)
    edge = vertices[1].w - vertices[0].w
    return perpendicular(edge) if size == 2 else unit(edge.cross(vertices[2].w - vertices[0].w), perpendicular(edge))


@compiled
def _start(shape: _Polytope) -> None:
    """The tetrahedron of the first four vertices."""
    v = shape.vertices
    if (v[1].w - v[0].w).cross(v[2].w - v[0].w) @ (v[3].w - v[0].w) > 0:
        v[0], v[1] = v[1], v[0]
    shape.faces = shape.spares = 0
    _add_face(shape, 0, 1, 2)
    for k in range(3):
        face = _add_face(shape, (k + 1) % 3, k, 3)
        _join(shape, 4 * face, k)
        _join(shape, 4 * face + 2, 4 * (face % 3 + 1) + 1)


@compiled
def _add_face(shape: _Polytope, i: int, j: int, k: int) -> int:
    if shape.spares:
        shape.spares -= 1
        face = shape.spare[shape.spares]
    else:
        face = shape.faces
        shape.faces += 1
    p = shape.vertices[i].w
    normal = unit(area_vector(p, shape.vertices[j].w, shape.vertices[k].w), Vec(0, 0, 0))
    shape.corners[4 * face], shape.corners[4 * face + 1], shape.corners[4 * face + 2] = i, j, k
    shape.normals[face] = normal
    shape.depths[face] = normal @ p if normal @ normal > 0 else 1e300
    return face


@compiled
def _join(shape: _Polytope, edge: int, twin: int) -> None:
    shape.twins[edge], shape.twins[twin] = twin, edge


@compiled
def _following(edge: int) -> int:
    return edge - 2 if edge & 3 == 2 else edge + 1


@compiled
def _grow(shape: _Polytope, seen: int, new: int, slack: float) -> bool:
    """Replaces the faces that the new vertex sees by a fan around it. False if their rim is not one loop."""
    waiting, rim = on_stack(Int32, _MOST_FACES), on_stack(Int32, _MOST_FACES)
    w = shape.vertices[new].w
    waiting[0], waiting[1] = 4 * seen + 2, 4 * seen + 1
    waiting[2] = 4 * seen
    pending = 3
    length = 0
    gone = shape.spares + 1
    shape.depths[seen] = math.inf
    shape.spare[shape.spares] = seen
    while pending:
        pending -= 1
        edge = shape.twins[waiting[pending]]
        face = edge >> 2
        if shape.depths[face] == math.inf:
            continue
        if shape.normals[face] @ w > shape.depths[face] - slack:
            shape.depths[face] = math.inf
            shape.spare[gone] = face
            waiting[pending], waiting[pending + 1] = _following(_following(edge)), _following(edge)
            pending, gone = pending + 2, gone + 1
        else:
            rim[length] = edge
            length += 1
    if length < 3 or shape.faces + length > _MOST_FACES:
        return False
    for k in range(length):
        if shape.corners[rim[k]] != shape.corners[_following(rim[k + 1 if k + 1 < length else 0])]:
            return False
    shape.spares = gone
    first, last = 0, 0
    for k in range(length):
        face = _add_face(shape, shape.corners[_following(rim[k])], shape.corners[rim[k]], new)
        _join(shape, 4 * face, rim[k])
        if k:
            _join(shape, 4 * last + 1, 4 * face + 2)
        else:
            first = face
        last = face
    _join(shape, 4 * last + 1, 4 * first + 2)
    return True


@compiled
def _polished(a: Geom, b: Geom, X_AB: Pose, d: Vec, tolerance: float) -> tuple[float, Vec]:
    """Refines the depth by descent from the direction `d`.

    Where the depth hardly varies with the direction, the polytope runs out of vertices. Descent finishes the job.

    The depth's gradient on the sphere is the part of the farthest point across d. Steps are Barzilai and Borwein's.
    """
    w = farthest(a, b, X_AB, d).w
    depth = w @ d
    normal = d
    step = 1 / (norm(w) + tolerance)
    for _ in range(_POLISHING_STEPS):
        slope = w - (w @ d) * d
        turn = unit(d - step * slope, d) - d
        d += turn
        w = farthest(a, b, X_AB, d).w
        if w @ d < depth:
            depth = w @ d
            normal = d
        curvature = turn @ (w - (w @ d) * d - slope)
        step = (turn @ turn) / curvature if curvature > 0 else 2 * step
        if norm(slope) <= tolerance:
            break
    return depth, normal


@compiled
def _witness(shape: _Polytope, normal: Vec, depth: float) -> Vec:
    """a's point for the face that the normal passes through. Several faces may share the nearest plane."""
    point = shape.vertices[0].on_a
    most = -math.inf
    for face in range(shape.faces):
        if shape.normals[face] @ normal > 1e-9 and (most < 0 or shape.depths[face] < math.inf):
            corners = shape.corners[4 * face :]
            p, q, r = shape.vertices[corners[0]], shape.vertices[corners[1]], shape.vertices[corners[2]]
            u, v, w = p.w - depth * normal, q.w - depth * normal, r.w - depth * normal
            weights = Vec(v.cross(w) @ normal, w.cross(u) @ normal, u.cross(v) @ normal)
            weights /= weights.x + weights.y + weights.z
            least = min(weights.x, min(weights.y, weights.z))
            if least > most:
                point = weights.x * p.on_a + weights.y * q.on_a + weights.z * r.on_a
                most = least
    return point
