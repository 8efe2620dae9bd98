"""One step towards weighted targets, within limits on position, velocity and distance: a quadratic program."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from torsor import compiler
from torsor.arguments import Array, positive
from torsor.collision.queries.checker import Checker, near_points, too_near
from torsor.collision.queries.margins import Margins, checked_margins
from torsor.dynamics.configurations import difference
from torsor.dynamics.loop_constraints import loop_errors, loop_jacobian
from torsor.errors import ArgumentError
from torsor.model.configurations import PerJoint, finite, fitted, per_joint
from torsor.optimization.qp import solve_unchecked
from torsor.planning import free_coordinates
from torsor.planning.ik.memoize import memoized
from torsor.planning.ik.tasks import IKTask, Matches, arm_length, checked_tasks, task_errors
from torsor.planning.timing.bounds import bounds_of
from torsor.robot import Robot, kernels_of
from torsor.robot.robot import Names
from torsor.spatial.vectors import join, symmetric

_INFLUENCE = 0.05  # In metres beyond the margin: pairs that are further apart put no limit on a step.
_APPROACH = 0.5  # The share of its way to the margin that a pair may go in one step.
_LEAST_DAMPING = 1e-9  # As a share of the largest squared weight.
_HALVINGS = 12
_TOLERANCE, _FAR = 1e-9, 1e30  # The solver's, and its infinity.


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
    self_margin: float | None = None,
) -> Array:
    """(nv,): the velocity which, held for `dt` from `q`, best removes the share `gain` of the frames' errors.

    `frame`, `target`, `match`, `axis` and `joints` are as for `inverse_kinematics`, with no batch. A weight is one
    number or one for each frame. `posture` is one more target, for the joints. The step keeps the joints within their
    limits, and within `velocity` (by default the robot's), and given a `checker`, keeps `margin` clear of the
    surroundings, and `self_margin`, which is by default the same, clear of the robot itself.
    """
    tasks, X_WT = checked_tasks(robot, frame, target, match, axis)
    if X_WT.ndim > 3:
        raise ArgumentError("A step has one target, not a batch of them.")
    q = free_coordinates.one_position(robot, q, "q")
    program, free = _compiled(robot, tasks, joints)
    dt, gain = _checked_rates(dt, gain)
    home = q if posture is None else free_coordinates.one_position(robot, posture, "posture", q)
    weights = _checked_weights(rotation_weight, position_weight, len(tasks))
    pulls = _checked_pulls(robot, 0.0 if posture is None else posture_weight)
    speeds = _checked_speeds(robot, velocity)
    H, f, A, lower, upper = program(q, X_WT, weights, home, pulls, gain, dt * speeds)
    if not math.isfinite(sum(f.tolist(), H[0, 0])):
        raise ArgumentError("The target is too far away, or a weight is too large, for the square of their product.")

    if checker is not None:
        free_coordinates.check_checker(checker, robot)
        margins, moving = checked_margins(margin, self_margin), tuple(free.tolist())
        distances, gradients, is_own = near_points(checker, q, max(margins) + _INFLUENCE, moving)
        moves = np.abs(gradients[:, free]).sum(axis=1) > 1e-6
        A = np.concatenate([A, gradients[np.ix_(moves, free)]])
        lower = np.append(lower, _APPROACH * (np.where(is_own, margins.own, margins.surroundings) - distances)[moves])
        upper = np.append(upper, np.full(moves.sum(), _FAR))

    # What is already past a limit is brought back, or at the least goes no further, which standing still achieves.
    dq = np.zeros(robot.nv)
    for haste in (1.0, 0.1, 0.01, 0.0):
        low, high = np.minimum(lower, haste * lower), np.maximum(upper, haste * upper)
        if (x := solve_unchecked(H, f, A, low, high, _TOLERANCE)) is not None:
            dq[free] = np.minimum(np.maximum(x, low[: len(x)]), high[: len(x)])
            break
    if checker is not None:
        clearances = (distances[is_own == own].min(initial=most) for own, most in enumerate(margins))
        least = Margins(*(clearance / 2 if clearance > 0 else clearance - 1e-6 for clearance in clearances))
        dq = _short_of_collision(checker, q, dq, least, moving)
    return dq / dt


def _program(
    robot: Robot,
    tasks: tuple[IKTask, ...],
    free: free_coordinates.Freedom,
    q: Array,
    X_WT: Array,
    weights: Array,
    posture: Array,
    pulls: Array,
    gain: Array,
    longest: Array,
) -> tuple[Array, ...]:
    """H, f, A and the bounds, on the free entries of dq, for ½·|J·dq − gain·e|² with weighted rows."""
    tree = kernels_of(robot).tree
    found = list(zip(task_errors(tree, tasks, q, X_WT), *weights, strict=True))
    e = np.concatenate([part for miss, turn, shift in found for part in (turn * miss.turn, shift * miss.shift)])
    J = np.concatenate([part for miss, turn, shift in found for part in (turn * miss.J_turn, shift * miss.J_shift)])

    # About how large the part of the Hessian is that JᵀJ leaves out. With less damping, an outstretched arm shakes.
    curvature = sum(
        turn**2 * np.sqrt(np.sum(miss.turn**2)) / 2
        + shift**2 * np.sqrt(np.sum(miss.shift**2)) * arm_length(tree, task.frame)
        for task, (miss, turn, shift) in zip(tasks, found, strict=True)
    )
    heaviest = functools.reduce(np.maximum, weights.ravel()) ** 2
    damping = gain * curvature + _LEAST_DAMPING * np.where(heaviest > 0, heaviest, 1.0)
    J = J[:, free.v]
    squares = pulls[free.v] ** 2
    H = symmetric(J.T @ J) + np.eye(len(squares)) * (damping + squares)
    f = -gain * (e @ J + squares * difference(tree, q, posture)[free.v])
    scale = 1 / np.trace(H)  # The solver's tolerances are absolute.

    at = free.position[free.v]
    longest = np.minimum(longest[free.v], _FAR)
    A, closing = np.zeros((0, tree.nv)), e[:0]
    if len(rows := free_coordinates.loops_moved(tree, np.flatnonzero(free.v).tolist())[1]):
        loop_tree = kernels_of(robot).loop_tree
        A, closing = loop_jacobian(loop_tree, q)[rows], -loop_errors(loop_tree, q)[rows]
    bounds = (np.clip(np.clip(limit[at], -_FAR, _FAR) - q[at], -longest, longest) for limit in robot.limits[:2])
    return scale * H, scale * f, A[:, free.v], *(join(bound, closing) for bound in bounds)


def _short_of_collision(checker: Checker, q: Array, dq: Array, least: Margins, moving: tuple[int, ...]) -> Array:
    """The limits on distance are of the first order, and only for pairs that are near, so the step is checked."""
    for _ in range(_HALVINGS):
        if not too_near(checker, checker.robot.integrate(q, dq), least, moving, still=-math.inf):
            return dq
        dq = dq / 2
    return 0 * dq


@memoized
def _compiled(robot: Robot, tasks: tuple[IKTask, ...], joints: Names | None) -> tuple[Callable[..., Any], Array]:
    """The program's kernel, and the entries of `v` that it is about."""
    if not (velocities := tuple(sorted(free_coordinates.allowed(robot, joints)))):
        raise ArgumentError("No joint may move. Name at least one in joints.")
    return _kernel(robot, tasks, velocities), np.array(velocities)


@functools.lru_cache(maxsize=64)
def _kernel(robot: Robot, tasks: tuple[IKTask, ...], velocities: tuple[int, ...]) -> Callable[..., Any]:
    tree = kernels_of(robot).tree
    arguments = {"q": (tree.nq,), "target": (len(tasks), 4, 4), "weights": (2, len(tasks)), "posture": (tree.nq,)}
    arguments |= {"pulls": (tree.nv,), "gain": (), "longest": (tree.nv,)}
    trees = tree.digest, kernels_of(robot).loop_tree.digest
    identity = compiler.identity(__name__, trees, tasks, velocities, np.stack(robot.limits[:2]).tobytes())
    program = functools.partial(_program, robot, tasks, free_coordinates.freedom(tree, velocities))
    return compiler.kernel(program, arguments, identity=identity)


@memoized
def _checked_rates(dt: float, gain: float) -> tuple[float, float]:
    if (gain := positive(gain, "gain")) > 1:
        raise ArgumentError(f"gain must be at most 1, not {gain:g}.")
    return positive(dt, "dt"), gain


@memoized
def _checked_weights(rotation: ArrayLike, position: ArrayLike, frames: int) -> Array:
    given = {"rotation_weight": rotation, "position_weight": position}
    return np.stack([_not_negative(finite(fitted(x, name, (frames,)), name), name) for name, x in given.items()])


@memoized
def _checked_pulls(robot: Robot, weight: PerJoint) -> Array:
    name = "posture_weight"
    return _not_negative(finite(per_joint(robot.model, weight, name, np.zeros(robot.nv)), name), name)


@memoized
def _checked_speeds(robot: Robot, velocity: PerJoint | None) -> Array:
    return bounds_of(robot, velocity, None, None).velocity


def _not_negative(weights: Array, name: str) -> Array:
    if (weights < 0).any():
        raise ArgumentError(f"{name} cannot be negative.")
    return weights
