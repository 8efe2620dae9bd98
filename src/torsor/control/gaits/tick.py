"""One tick of a gait, from the state to the quadratic program. It has no branch, and is traced into one kernel."""

from typing import NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.control.feet import sole_frame
from torsor.control.foot_contacts import FrameMotion, frame_motion
from torsor.control.gaits import footsteps, schedule, swing
from torsor.control.gaits.pattern import Pattern, boxed, mean_of
from torsor.control.gaits.schedule import Memory
from torsor.control.whole_body_qp import RATE, Cost, Matrices, Program
from torsor.dynamics.configurations import difference
from torsor.dynamics.crba import center_of_mass, centroidal_matrix
from torsor.dynamics.support_wrench import momentum_bias
from torsor.spatial import rotation
from torsor.spatial.vectors import join, skew

UP = np.array([0.0, 0.0, 1.0])
_FALLEN = 0.5  # The share of its height, or the cosine of its tilt, under which a robot has fallen.

# Rates, in units of the pendulum's ω.
_RETURN = 1.5  # Of ξ to its plan.
_BODY = 4.0  # Of the height, the base's attitude and the posture.
_REPLANNING = 15.0  # Of the pace.
_FEELING = 2.0  # Of the ground's height, to that of the feet that bear the robot.

# Weights, for accelerations of points. An angle counts as the arc that it makes at the centre of mass's height.
_BALANCE, _SWING, _POSTURE, _LEG_POSTURE = 1.0, 3.0, 3e-3, 1e-5
_ATTITUDE = np.array([0.3, 0.3, 0.08])  # To hold the heading against a swinging leg would use up a sole's friction.


class _Pendulum(NamedTuple):
    """The robot as a linear inverted pendulum: a point mass with its whole angular momentum about the ground under it.

    That point's acceleration is ω²·(c − r) however the legs swing, which that of the centre of mass is not (Gong and
    Grizzle 2022).
    """

    c: Array
    c_dot: Array
    J: Array  # The acceleration is J·a + bias.
    bias: Array
    xi: Array  # (2,): the divergent component of motion.
    velocity: Array  # (2,): that of the centre of mass itself.


def tick(
    program: Program, pattern: Pattern, t: Array, q: Array, v: Array, command: Array, old: Memory
) -> tuple[Memory, Matrices]:
    """The next memory, and the quadratic program whose answer is this tick's torque."""
    pendulum = _pendulum(program, pattern, q, v)
    feet = [frame_motion(program.tree, q, v, sole_frame(foot)) for foot in pattern.stance.feet]
    R_WB = rotation.from_quaternion(q[3:7])

    now = schedule.commanded(pattern, old, t, command, pendulum.velocity, yaw_of(R_WB))
    now = now._replace(has_fallen=_has_fallen(pattern, now, pendulum.c, R_WB))
    now, resting = schedule.scheduled(pattern, now, command, pendulum.xi, _places(feet))
    now, heading = _replanned(pattern, now, np.maximum(t - old.time, 0.0), pendulum, feet, resting)

    swings, pulls = zip(*(_foot(pattern, now, heading, k, foot) for k, foot in enumerate(feet)), strict=True)
    costs = [_balance(pattern, now, pendulum), *_carriage(program, pattern, now, q, v, R_WB), *swings]
    return now, program.build(q, v, costs, now.stance, np.tile(UP, (len(feet), 1)), np.stack(pulls))


def yaw_of(R: Array) -> Array:
    yaw: Array = np.arctan2(R[1, 0] - R[0, 1], R[0, 0] + R[1, 1])
    return yaw


def _pendulum(program: Program, pattern: Pattern, q: Array, v: Array) -> _Pendulum:
    tree, mass = program.tree, program.robot.mass
    c = center_of_mass(tree, q)
    A = centroidal_matrix(tree, q)
    as_point = join(-skew(UP) / pattern.stance.height, np.eye(3)) / mass
    momentum = A @ v
    c_dot = as_point @ momentum
    xi = c[:2] + c_dot[:2] / pattern.omega
    return _Pendulum(c, c_dot, as_point @ A, as_point @ momentum_bias(tree, q, v), xi, momentum[3:5] / mass)


def _places(feet: list[FrameMotion]) -> Array:
    return np.stack([foot.X[:2, 3] for foot in feet])


def _has_fallen(pattern: Pattern, now: Memory, c: Array, R_WB: Array) -> Array:
    is_low = c[2] - now.ground < _FALLEN * pattern.stance.height
    return np.where((now.has_fallen > 0) | is_low | (R_WB[2, 2] < _FALLEN), 1.0, 0.0)


def _replanned(
    pattern: Pattern, now: Memory, dt: Array, pendulum: _Pendulum, feet: list[FrameMotion], resting: Array
) -> tuple[Memory, Array]:
    """The memory with its pace, ground, stance, footholds, ξ and r planned anew, and the heading of the feet that land.

    `resting` is where ξ should be if the robot stands.
    """
    places, velocities = _places(feet), np.stack([foot.V[3:5] for foot in feet])
    velocity = schedule.catching_up(pattern, now)
    moment = footsteps.Moment(
        pendulum.c[:2], pendulum.c_dot[:2], places, velocities, now.lifted, now.clock, now.heading, velocity
    )
    heights = np.stack([motion.X[2, 3] - foot.radius for motion, foot in zip(feet, pattern.stance.feet, strict=True)])
    shares = schedule.shares(pattern, now)
    elapsed = pattern.omega * dt
    pace = _following(now.pace, footsteps.best_pace(pattern, moment), _REPLANNING * elapsed)
    step = footsteps.plan(pattern, moment, pace)
    steps = now.is_stepping > 0
    now = now._replace(
        pace=pace,
        ground=_following(now.ground, shares @ heights / shares.sum(), _FEELING * elapsed),
        stance=shares,
        footholds=np.where(steps, step.footholds, places),
        xi=np.where(steps, step.xi, resting),
    )
    r = np.where(steps, step.r, resting) + (1 + _RETURN) * (pendulum.xi - now.xi)
    return now._replace(r=_pressable(pattern, now, r)), step.heading


def _balance(pattern: Pattern, now: Memory, pendulum: _Pendulum) -> Cost:
    """The task of the pendulum: c̈ = ω²·(c − r) over the ground, at a steady height."""
    c, w = pendulum.c, pattern.omega
    rising = swing.spring(_BODY * w, now.ground + pattern.stance.height - c[2:], pendulum.c_dot[2:])
    return Cost(pendulum.J, join(w**2 * (c[:2] - now.r), rising) - pendulum.bias, _BALANCE)


def _carriage(program: Program, pattern: Pattern, now: Memory, q: Array, v: Array, R_WB: Array) -> tuple[Cost, Cost]:
    """The tasks of the base's attitude, and of the joints' posture."""
    tree, stance = program.tree, pattern.stance
    rate = _BODY * pattern.omega
    arc = stance.height**2
    tilt = rotation.log(R_WB.T @ rotation.exp(now.heading * UP))
    turning = swing.spring(rate, tilt, v[:3] - now.velocity[2] * R_WB[2])
    posture = swing.spring(rate, difference(tree, q, stance.posture), v)
    return (
        Cost(np.eye(3, tree.nv), turning, _ATTITUDE * arc),
        Cost(np.eye(tree.nv)[6:], posture[6:], arc * np.where(stance.legs, _LEG_POSTURE, _POSTURE)[6:]),
    )


def _pressable(pattern: Pattern, now: Memory, r: Array) -> Array:
    """The nearest point at which the feet in stance can press. To ask for another would only throw the body about."""
    other = 1 - now.lifted
    middle = now.footholds.mean(axis=0)
    bearing = mean_of(now.footholds, other @ pattern.sets)
    on_one = bearing + pattern.under_set(r - bearing, other, now.heading)
    on_both = middle + boxed(r - middle, pattern.base + np.sqrt((bearing - middle) @ (bearing - middle)), now.heading)
    standing = middle + boxed(r - middle, pattern.base, now.heading)
    return np.where(now.is_stepping == 0, standing, np.where(now.stance.min() > 0, on_both, on_one))


def _foot(pattern: Pattern, now: Memory, heading: Array, k: int, motion: FrameMotion) -> tuple[Cost, Array]:
    """A foot's task in the air, and what pulls it flat in stance if it landed short of that."""
    X, V, J, bias = motion
    foot = pattern.stance.feet[k]
    height = X[2:3, 3] - foot.radius - now.ground
    left = (pattern.swing_time - now.clock) / now.pace
    across = swing.arriving(now.footholds[k] - X[:2, 3], V[3:5], left)
    moving = join(across, swing.lifting(height, V[5:], now.clock, now.pace, pattern))
    weight = np.where(now.stance[k] > 0, 0.0, _SWING)
    down = join(np.zeros(2), _pull(-np.maximum(height, 0.0)))
    if foot.size is None:
        return Cost(J[3:], moving - bias[3:], weight), join(np.zeros(3), down)
    R = X[:3, :3] @ pattern.stance.turns[k].T
    tilt = np.stack([R[1, 2], -R[0, 2]])
    twist = (heading - yaw_of(R))[None]
    turning = join(swing.holding(tilt, V[:2]), swing.arriving(np.arctan2(np.sin(twist), np.cos(twist)), V[2:3], left))
    weights = weight * np.repeat([foot.size[0] ** 2, 1.0], 3)
    return Cost(J, join(turning, moving) - bias, weights), join(_pull(tilt), np.zeros(1), down)


def _pull(offset: Array) -> Array:
    """The stiffness that pulls a foot to the ground. With the damping of a stance, this is critically damped."""
    return (RATE / 2) ** 2 * offset


def _following(value: Array, goal: Array, lapse: Array) -> Array:
    followed: Array = goal + (value - goal) * np.exp(-lapse)
    return followed
