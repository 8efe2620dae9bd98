"""One step towards weighted targets, within limits on position, velocity and distance: a quadratic program."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from torsor import tracing
from torsor.collision.checker import Checker, near_points
from torsor.collision.queries import checked_margin
from torsor.constraints.quadratic import solve_quadratic
from torsor.dynamics.loops import loop_errors, loop_jacobian
from torsor.dynamics.tree import Tree
from torsor.errors import ArgumentError
from torsor.model.configurations import finite, fitted, per_joint
from torsor.planning import freedom
from torsor.planning.freedom import Names, PerJoint
from torsor.planning.inverse.aims import Aim, Matches, arm_length, checked_aims, misses
from torsor.robot import Robot, kernels_of
from torsor.tracing import Array, cache, positive

_INFLUENCE = 0.05  # In metres beyond the margin: pairs that are further apart put no limit on a step.
_APPROACH = 0.5  # The share of its way to the margin that a pair may go in one step.
_LEAST_DAMPING = 1e-9  # As a share of the largest squared weight.
_HALVINGS = 12


def differential_inverse_kinematics(
    robot: Robot,
    frame: Names,
    target: ArrayLike,
    q: PerJoint,
    *,
    dt: float,
    match: Matches = None,
    axis: ArrayLike = (0.0, 0.0, 1.0),
    position_weight: ArrayLike = 1.0,
    rotation_weight: ArrayLike = 1.0,
    posture: PerJoint | None = None,
    posture_weight: PerJoint = 0.01,
    gain: float = 1.0,
    joints: Names | None = None,
    velocity: PerJoint | None = None,
    checker: Checker | None = None,
    margin: float = 0.005,
) -> Array:
    """(nv,): the velocity which, held for `dt` from `q`, best removes the share `gain` of the frames' errors.

    `frame`, `target`, `match`, `axis` and `joints` are as for `inverse_kinematics`, with no batch. A weight is one
    number or one for each frame. `posture` is one more target, for the joints. The step keeps the joints within their
    limits, and within `velocity` (by default the robot's), and given a `checker`, keeps `margin` clear of collision.
    """
    tree = kernels_of(robot).tree
    aims, X_WT = checked_aims(tree, frame, target, match, axis)
    q, dt, gain = freedom.one_position(robot, q, "q"), positive(dt, "dt"), positive(gain, "gain")
    if X_WT.ndim > 3 or gain > 1:
        raise ArgumentError("gain must be at most 1." if gain > 1 else "A step has one target, not a batch of them.")
    given = {"rotation_weight": rotation_weight, "position_weight": position_weight}
    weights = np.stack([_checked_weights(fitted(value, name, (len(aims),)), name) for name, value in given.items()])
    (kernel, free), margin = _prepared(robot, aims, frozenset(freedom.allowed(robot, joints))), checked_margin(margin)

    # ½·|J·dq − gain·e|², weighted. With less damping than the curvature, an arm at full stretch would shake.
    H, downhill, curvature = kernel(q, X_WT, weights)
    diagonal = np.full(tree.nv, gain * curvature + _LEAST_DAMPING * (weights.max() ** 2 or 1))
    if posture is not None:
        each = per_joint(robot.model, posture_weight, "posture_weight", np.zeros(tree.nv))
        squares = _checked_weights(each, "posture_weight") ** 2
        downhill += squares * robot.difference(q, freedom.one_position(robot, posture, "posture", q))
        diagonal += squares
    scale = 1 / (np.trace(H) + diagonal.sum())  # The solver's tolerances are absolute.
    H, f = scale * (H + np.diag(diagonal))[np.ix_(free.v, free.v)], -scale * gain * downhill[free.v]

    A, lower, upper, nearest = np.zeros((0, tree.nv)), np.zeros(0), np.zeros(0), np.inf
    if tree.loops:
        A, lower = kernels_of(robot)[loop_jacobian](q), -kernels_of(robot)[loop_errors](q)
        upper = lower
    if checker is not None:
        freedom.check_checker(checker, robot)
        distances, gradients = near_points(checker, q, margin + _INFLUENCE)
        moves, nearest = np.abs(gradients[:, free.v]).sum(axis=1) > 1e-6, distances.min(initial=np.inf)
        A, lower = np.vstack([A, gradients[moves]]), np.append(lower, _APPROACH * (margin - distances[moves]))
        upper = np.append(upper, np.full(moves.sum(), np.inf))
    low, high = _bounds(robot, free, q, dt, velocity)

    # What is already past a limit is brought back, or at the least goes no further, which standing still achieves.
    dq, lower, upper = np.zeros(tree.nv), np.append(low, lower), np.append(high, upper)
    for haste in (1.0, 0.1, 0.01, 0.0):
        least, most = np.minimum(lower, haste * lower), np.maximum(upper, haste * upper)
        if free.v.any() and (x := solve_quadratic(H, f, A[:, free.v], least, most).x) is not None:
            dq[free.v] = np.clip(x, least[: len(x)], most[: len(x)])
            break
    return (dq if checker is None else _short_of_collision(checker, q, dq, min(nearest, margin))) / dt


def _bounds(robot: Robot, free: freedom.Freedom, q: Array, dt: float, velocity: PerJoint | None) -> tuple[Array, Array]:
    """On the free entries of dq."""
    lower, upper, fastest, _ = robot.limits
    if velocity is not None and not ((fastest := per_joint(robot.model, velocity, "velocity", fastest)) >= 0).all():
        raise ArgumentError("velocity is a limit on speeds, and cannot be negative.")
    at, most = free.position[free.v], dt * fastest[free.v]
    return np.clip(lower[at] - q[at], -most, most), np.clip(upper[at] - q[at], -most, most)


def _short_of_collision(checker: Checker, q: Array, dq: Array, clearance: float) -> Array:
    """The limits on distance are of the first order, and only for pairs that are near, so the step is checked."""
    least = clearance / 2 if clearance > 0 else clearance - 1e-6
    for _ in range(_HALVINGS):
        if checker.distance(checker.robot.integrate(q, dq), max_distance=_INFLUENCE + abs(least)) >= least:
            return dq
        dq = dq / 2
    return 0 * dq


def _checked_weights(weights: Array, name: str) -> Array:
    if (finite(weights, name) < 0).any():
        raise ArgumentError(f"{name} cannot be negative.")
    return weights


@functools.lru_cache(maxsize=64)
def _prepared(
    robot: Robot, aims: tuple[Aim, ...], velocities: frozenset[int]
) -> tuple[Callable[..., tuple[Array, ...]], freedom.Freedom]:
    tree = kernels_of(robot).tree
    arguments = {"q": (tree.nq,), "target": (len(aims), 4, 4), "weights": (2, len(aims))}
    identity = cache.digest(tree.digest, __name__, aims)
    kernel = tracing.kernel(functools.partial(_least_squares, tree, aims), arguments, identity=identity)
    return kernel, freedom.freedom(tree, velocities)


def _least_squares(tree: Tree, aims: tuple[Aim, ...], q: Array, X_WT: Array, weights: Array) -> tuple[Any, ...]:
    """JᵀJ and Jᵀe for weighted rows, and about how large the part of the Hessian is that JᵀJ leaves out."""
    found = list(zip(misses(tree, aims, q, X_WT), *weights, strict=True))
    e = np.concatenate([part for miss, turn, shift in found for part in (turn * miss.turn, shift * miss.shift)])
    J = np.concatenate([part for miss, turn, shift in found for part in (turn * miss.J_turn, shift * miss.J_shift)])
    curvature = sum(
        turn**2 * np.sqrt(np.sum(miss.turn**2)) / 2
        + shift**2 * np.sqrt(np.sum(miss.shift**2)) * arm_length(tree, aim.frame)
        for aim, (miss, turn, shift) in zip(aims, found, strict=True)
    )
    return J.T @ J, e @ J, curvature
