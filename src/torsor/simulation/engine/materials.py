"""The material of a pair of colliders, and how their surfaces move."""

import math
from typing import NamedTuple

from torsor.collision.broadphase.colliders import NONE, pair_key, place_in
from torsor.collision.broadphase.space import pose_of
from torsor.compiler import Vec, compiled, compiled_loop, with_slope
from torsor.simulation.engine.sim_model import GEOMETRIC, LEAST, Material, SimModel, SurfaceRules
from torsor.simulation.engine.state import State
from torsor.simulation.engine.workspace import Workspace
from torsor.spatial.compiled import unit


class _Side(NamedTuple):
    nominal: float
    now: float
    is_set: int


class Glide(NamedTuple):
    """The motion of b's surface over its shape at a point, less that of a's, in world axes."""

    spin: Vec
    velocity: Vec
    acceleration: Vec


@compiled
def material_of(model: SimModel, state: State, i: int, j: int) -> Material:
    """Mixes the materials of two colliders.

    Two soft surfaces are springs in series, and each one's damping counts for its share of the give.
    """
    a, b = state.materials[i], state.materials[j]
    stiffness = math.inf
    damping = 0.0
    if min(a.stiffness, b.stiffness) < math.inf:
        stiffness = 1 / (1 / a.stiffness + 1 / b.stiffness)
        damping = a.damping * (stiffness / a.stiffness) ** 2 + b.damping * (stiffness / b.stiffness) ** 2
    mixing = _mixing_of(model, i, j)
    friction = _mixed(mixing, a.friction, b.friction)
    is_round = math.isnan(a.cross_friction) and math.isnan(b.cross_friction)
    across = math.nan if is_round else _mixed(mixing, _across(a), _across(b))
    A, B = model.surface_rules[i], model.surface_rules[j]
    torsional, rolling = max(a.torsional_friction, b.torsional_friction), max(a.rolling_friction, b.rolling_friction)
    if max(A.condim, B.condim) > 3 and A.mixing == B.mixing:
        of_a, of_b = _with_latent(state, A, i), _with_latent(state, B, j)
        torsional = _mixed(mixing, of_a[0], of_b[0])
        rolling = _mixed(mixing, of_a[1], of_b[1]) if max(A.condim, B.condim) == 6 else rolling
    mix = Material(friction, max(a.restitution, b.restitution), torsional, rolling, stiffness, damping, across)
    has_rules = len(model.pairs) or len(model.geom_pairs) or A.priority != B.priority or max(A.condim, B.condim) == 1
    return _by_rules(model, state, i, j, mix) if has_rules else mix


@compiled
def _mixing_of(model: SimModel, i: int, j: int) -> int:
    own = model.surface_rules[i].mixing
    return own if own != NONE and own == model.surface_rules[j].mixing else model.mixing


@compiled
def _with_latent(state: State, rules: SurfaceRules, k: int) -> tuple[float, float]:
    """A geom's torsional and rolling friction in a pair whose condim has them, unless the user has set them."""
    own, is_set = state.materials[k], state.are_set[k]
    return (
        own.torsional_friction if is_set & 4 or own.torsional_friction else rules.latent_torsional,
        own.rolling_friction if is_set & 8 or own.rolling_friction else rules.latent_rolling,
    )


@compiled
def _mixed(mixing: int, a: float, b: float) -> float:
    if mixing == GEOMETRIC:
        return math.sqrt(a * b)
    return min(a, b) if mixing == LEAST else max(a, b)


@compiled
def _across(material: Material) -> float:
    return material.friction if math.isnan(material.cross_friction) else material.cross_friction


@compiled_loop
def _by_rules(model: SimModel, state: State, i: int, j: int, mix: Material) -> Material:
    """A rule for the two links comes first, then one for the two geoms, and then their priorities."""
    colliders = state.space.colliders.all
    own = _by_priority(model, i, j)
    k = place_in(model.geom_pairs, pair_key(i, j))
    own = own if k == NONE else model.geom_overrides[k]
    k = place_in(model.pairs, pair_key(colliders[i].filter.link, colliders[j].filter.link))
    own = own if k == NONE else _over(model.overrides[k], own)
    A, B = model.materials[i], model.materials[j]
    a, b = state.materials[i], state.materials[j]
    of_a, of_b = state.are_set[i], state.are_set[j]
    friction = _ruled(own[0], mix[0], _Side(A[0], a[0], of_a & 1), _Side(B[0], b[0], of_b & 1))
    across = _ruled(own[6], mix[6], _Side(A[6], a[6], of_a & 64), _Side(B[6], b[6], of_b & 64))
    return Material(
        friction,
        _ruled(own[1], mix[1], _Side(A[1], a[1], of_a & 2), _Side(B[1], b[1], of_b & 2)),
        _ruled(own[2], mix[2], _Side(A[2], a[2], of_a & 4), _Side(B[2], b[2], of_b & 4)),
        _ruled(own[3], mix[3], _Side(A[3], a[3], of_a & 8), _Side(B[3], b[3], of_b & 8)),
        mix.stiffness if (of_a | of_b) & 16 else _or(own.stiffness, mix.stiffness),
        mix.damping if (of_a | of_b) & 32 else _or(own.damping, mix.damping),
        math.nan if own.cross_friction == own.friction and not (of_a | of_b) & 64 else across,
    )


@compiled
def _by_priority(model: SimModel, i: int, j: int) -> Material:
    """The rule that two surfaces' priorities and slickness make, with NaN where they make none."""
    A, B = model.surface_rules[i], model.surface_rules[j]
    none = math.nan
    if (A.condim == 1 or A.priority < B.priority) and (B.condim == 1 or B.priority < A.priority):
        return Material(0.0, none, 0.0, 0.0, none, none, 0.0)
    if A.priority == B.priority:
        return Material(none, none, none, none, none, none, none)
    own = model.materials[i if A.priority > B.priority else j]
    return Material(own.friction, none, own.torsional_friction, own.rolling_friction, none, none, _across(own))


@compiled
def _or(number: float, other: float) -> float:
    return other if math.isnan(number) else number


@compiled
def _over(top: Material, under: Material) -> Material:
    """One rule on top of another. Its friction is the same in every direction."""
    return Material(
        _or(top.friction, under.friction),
        _or(top.restitution, under.restitution),
        _or(top.torsional_friction, under.torsional_friction),
        _or(top.rolling_friction, under.rolling_friction),
        top.stiffness,
        top.damping,
        _or(top.friction, under.cross_friction),
    )


@compiled
def _ruled(rule: float, mix: float, a: _Side, b: _Side) -> float:
    """A number of a pair that may have a rule for it. What the user has set since comes before the rule.

    If both sides were set, the one whose number the rule had still has its way, as a geom of higher priority does.
    """
    if math.isnan(rule):
        return mix
    if not (a.is_set or b.is_set):  # Either would take the rule's place, and so has its slope.
        return with_slope(Vec(rule, 0, 0), Vec(a.now + b.now, 0, 0)).x
    if not (a.is_set and b.is_set):
        return a.now if a.is_set else b.now
    if (a.nominal == rule) == (b.nominal == rule):
        return mix
    return a.now if a.nominal == rule else b.now


@compiled_loop
def grip_of(model: SimModel, state: State, work: Workspace, i: int, j: int, pair: Material) -> tuple[Vec, float, float]:
    """The direction of a pair's friction in the world, and the coefficients along it and across it.

    Where both surfaces have one, it is that of the more uneven. The other's coefficients are turned to it.
    """
    a, b = state.materials[i], state.materials[j]
    of_a, of_b = _direction(model, state, work, i), _direction(model, state, work, j)
    if of_a @ of_a == 0 or of_b @ of_b == 0:
        return of_a + of_b, pair.friction, pair.cross_friction
    if min(b.friction, _across(b)) * max(a.friction, _across(a)) < min(a.friction, _across(a)) * max(
        b.friction, _across(b)
    ):
        a, b, of_a, of_b = b, a, of_b, of_a
    mixing = _mixing_of(model, i, j)
    is_mixed = pair.friction == _mixed(mixing, a.friction, b.friction) and not math.isnan(a.cross_friction)
    if not is_mixed:
        return of_a, pair.friction, pair.cross_friction
    square = min((of_a @ of_b) ** 2, 1.0)
    along = math.sqrt(square * b.friction**2 + (1 - square) * _across(b) ** 2)
    across = math.sqrt((1 - square) * b.friction**2 + square * _across(b) ** 2)
    return of_a, _mixed(mixing, a.friction, along), _mixed(mixing, _across(a), across)


@compiled
def _direction(model: SimModel, state: State, work: Workspace, k: int) -> Vec:
    rules = model.surface_rules[k]
    d = rules.R_KD @ state.surface_vectors[k].friction_direction
    return unit(d if rules.carrier == NONE else work.poses[rules.carrier].R @ d, Vec(0, 0, 0))


@compiled
def is_gliding(state: State, k: int) -> bool:
    """Whether a collider's surface moves over its shape."""
    _, velocity, spin = state.surface_vectors[k]
    return (abs(velocity) + abs(spin)) @ Vec(1, 1, 1) > 0


@compiled_loop
def glide_at(model: SimModel, state: State, i: int, j: int, p: Vec, n: Vec) -> Glide:
    """Only what is along the contact's plane counts."""
    spin = velocity = acceleration = Vec(0, 0, 0)
    for sign, k in ((-1.0, i), (1.0, j)):
        X = pose_of(state.space, k)
        R = X.R @ model.surface_rules[k].R_CL
        turn = R @ state.surface_vectors[k].surface_spin
        slide = R @ state.surface_vectors[k].surface_velocity + turn.cross(p - X.p)
        spin += sign * turn
        velocity += sign * slide
        acceleration += sign * turn.cross(slide)
    return Glide((spin @ n) * n, velocity - (velocity @ n) * n, acceleration - (acceleration @ n) * n)
