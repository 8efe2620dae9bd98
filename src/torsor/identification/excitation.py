"""Motions that make a robot's parameters easy to tell apart: Fourier series (Swevers and others 1997)."""

import numpy as np
from scipy.linalg import null_space

from torsor.arguments import Array, positive, whole_number
from torsor.collision import Checker
from torsor.errors import ArgumentError, RobotPhysicsError, quoted
from torsor.identification.base_parameters import TERMS, Regression, check_robot
from torsor.limits import MAX_HARMONICS
from torsor.model.configurations import PerJoint
from torsor.optimization.blas_threads import one_blas_thread
from torsor.planning import Trajectory
from torsor.planning.timing.bounds import Bounds, bounds_of
from torsor.robot import Robot
from torsor.robot.motor_sizing import motor_torques
from torsor.simulation.world import World

_USED = 0.9  # Of each limit, which leaves a controller room to correct.
_GENERATIONS, _CHILDREN, _STARTS = 120, 8, 64
_COARSE, _FINE = 16, 400  # Samples to the shortest wave: in the search, and for a motion that it keeps.


class Excitation(Trajectory):
    """A motion for identification.

    It starts and ends at one pose, with no speed or acceleration, so it may be repeated.
    """

    def __init__(self, duration: float, center: Array, waves: Array, condition: float) -> None:
        super().__init__(np.array([0.0, duration]), np.linspace(0, duration, _COARSE * len(waves) // 2 + 1))
        self._center = center
        self._waves = waves
        self._condition = condition

    def __repr__(self) -> str:
        return f"<Excitation of {self.duration:g} s, with a condition number of {self._condition:.3g}>"

    @property
    def condition(self) -> float:
        """The condition number of the base parameters' regressor, with each column scaled by its usual size."""
        return self._condition

    def _evaluate(self, piece: Array, elapsed: Array) -> tuple[Array, Array, Array]:
        q, v, a = _harmonics(self._grid[piece] + elapsed, self.duration, len(self._waves) // 2) @ self._waves
        return self._center + q, v, a


@one_blas_thread
def excitation(
    robot: Robot | Checker,
    *,
    duration: float = 10.0,
    harmonics: int = 5,
    velocity: PerJoint | None = None,
    acceleration: PerJoint | None = None,
    effort: PerJoint | None = None,
    margin: float = 0.01,
    payload: str | None = None,
    seed: int = 0,
) -> Excitation:
    """A motion within the limits and free of collision, whose regressor is well conditioned.

    Give `world.checker(name)` to keep clear of the surroundings as well as of the robot itself, by `margin` metres.
    A limit that is `None` is the robot's own. With `payload`, the motion is for a body carried at that frame.
    """
    checker = robot if isinstance(robot, Checker) else _alone(robot)
    robot = checker.robot
    rng = np.random.default_rng(whole_number(seed, "seed", 0))
    design = _Design(
        checker,
        Regression(robot, links=payload is None, terms=TERMS, payload=payload),
        float(positive(duration, "duration")),
        whole_number(harmonics, "harmonics", 2, MAX_HARMONICS),
        bounds_of(robot, velocity, acceleration, effort),
        0.0 if margin == 0 else float(positive(margin, "margin")),
    )
    best = None
    least = np.inf
    step = 0.4
    for generation in range(_GENERATIONS):  # An evolution strategy, whose step grows when it gains and else shrinks.
        if best is None:
            tried = rng.normal(size=(_STARTS, *design.shape))
            tried[:, 1] -= min(generation / 3, 3.0)  # Ever smaller motions, until one is allowed.
        else:
            tried = best + step * rng.normal(size=(_CHILDREN, *design.shape))
        costs = np.array([design.doubt(genes) for genes in tried])
        better = (k for k in np.argsort(costs) if costs[k] < least and design.is_allowed(tried[k]))
        if (winner := next(better, None)) is not None:
            best, least = tried[winner], costs[winner]
            step = min(1.15 * step, 0.6)
        elif best is not None:
            step = max(0.85 * step, 0.03)
        elif generation > 15:
            break
    if best is None:
        raise RobotPhysicsError(
            f'No motion of "{robot.name}" was found that keeps {margin:g} m clear and within its efforts. If two links '
            "are always nearer than that, lessen the margin or exclude the pair."
        )
    return Excitation(design.duration, *design.motion(best), design.condition(best))


class _Design:
    """The space of Fourier series that is searched.

    Any genes give a motion within the limits on position, speed and acceleration.

    Their rows are where each joint is in its range, how much it uses of what the limits leave, and its waves' shape.
    """

    def __init__(
        self, checker: Checker, regression: Regression, duration: float, count: int, limits: Bounds, margin: float
    ) -> None:
        self._checker = checker
        self._regression = regression
        self._margin = margin
        self.duration = duration
        robot = regression.robot
        self._speed, self._acceleration, self._effort = _USED * np.array(limits)
        if unfit := [name for name, joint in robot.model.coordinates.joints.items() if joint.nq != joint.nv]:
            raise ArgumentError(f"A Fourier series cannot turn the ball joint {quoted(unfit)}. Lock it.")
        if unfit := [name for name in robot.joint_names if name not in robot.actuated]:
            raise ArgumentError(f"{quoted(unfit)} cannot follow a motion, having no actuator. Lock it.")
        is_held = (np.min(limits, axis=0) <= 0) | (robot.limits.upper <= robot.limits.lower)
        if unfit := np.array(robot.model.coordinates.owners())[is_held].tolist():
            raise ArgumentError(f"The limits of {quoted(unfit)} allow no motion. Give wider ones, or lock it.")
        lower, upper, reach = *robot.limits[:2], np.where(robot.model.coordinates.turning(), np.pi, 1.0)
        middle = np.clip(robot.neutral(), lower, upper)  # One turn shows all that two would.
        lower = np.maximum(lower, np.minimum(upper, middle + reach) - 2 * reach)
        upper = np.minimum(upper, lower + 2 * reach)
        self._middle = (lower + upper) / 2
        self._range = _USED * (upper - lower)
        self._fine = _harmonics(np.linspace(0, duration, _FINE * count + 1), duration, count)
        self._coarse = self._fine[:, : -1 : _FINE // _COARSE]
        at_rest = null_space(self._fine[1:, 0] / np.abs(self._fine[1:, 0]).max(axis=1, keepdims=True))
        self._shapes = at_rest
        self.shape = 2 + at_rest.shape[1], robot.nv

        rng = np.random.default_rng(0)
        Y = np.concatenate([self._columns(rng.normal(size=self.shape)) for _ in range(20)])
        sizes = np.abs([self._torques(*self.motion(rng.normal(size=self.shape)), self._coarse) for _ in range(20)])
        sizes = sizes.mean(axis=(0, 1))
        rows = 1 / np.maximum(sizes, 0.02 * sizes.max() + 1e-30)[:, None]  # A sensor's noise goes with its range.
        self._scales = rows / (np.sqrt(np.mean((Y * rows) ** 2, axis=(0, 1))) + 1e-300)

    def motion(self, genes: Array) -> tuple[Array, Array]:
        """A motion's centre, and the amplitudes of its sines and cosines."""
        waves = self._shapes @ genes[2:]
        q, v, a = waves.T @ self._fine.mT
        low, high = q.min(axis=1), q.max(axis=1)
        room = [self._range / (high - low), self._speed / np.abs(v).max(axis=1), self._acceleration / np.abs(a).max(1)]
        size = np.min(room, axis=0) / (1 + np.exp(-1 - 1.5 * genes[1]))
        slack = (self._range - size * (high - low)) / 2
        return self._middle + slack * np.tanh(genes[0]) - size * (low + high) / 2, size * waves

    def doubt(self, genes: Array) -> float:
        """The summed variances of the scaled parameters. A condition number alone would not prefer a wide motion."""
        return float(np.sum(self._singular_values(genes) ** -2))

    def condition(self, genes: Array) -> float:
        values = self._singular_values(genes)
        return float(values[-1] / values[0])

    def is_allowed(self, genes: Array) -> bool:
        center, waves = self.motion(genes)
        return all(
            (np.abs(self._torques(center, waves, harmonics)) <= self._effort).all()
            and not self._checker.collides(center + harmonics[0] @ waves, margin=self._margin).any()
            for harmonics in (self._coarse, self._fine)
        )

    def _singular_values(self, genes: Array) -> Array:
        A = (self._columns(genes) * self._scales).reshape(-1, self._scales.shape[1])
        squares = np.linalg.eigvalsh(A.T @ A)
        return np.asarray(np.sqrt(np.maximum(squares, 1e-16 * squares[-1])))

    def _columns(self, genes: Array) -> Array:
        center, waves = self.motion(genes)
        q, v, a = self._coarse @ waves
        return self._regression.columns(center + q, v, a)

    def _torques(self, center: Array, waves: Array, harmonics: Array) -> Array:
        q, v, a = harmonics @ waves
        return motor_torques(self._regression.robot, center + q, v, a)


def _harmonics(t: Array, duration: float, count: int) -> Array:
    """(3, ..., 2·count): the sines and then the cosines, and their first two derivatives."""
    rates = np.tile(2 * np.pi / duration * np.arange(1, count + 1), 2)
    angles = t[..., None] * rates + np.repeat([0, np.pi / 2], count)
    return np.stack([np.sin(angles), rates * np.cos(angles), -(rates**2) * np.sin(angles)])


def _alone(robot: Robot) -> Checker:
    check_robot(robot)
    world = World(gravity=robot.gravity)
    world.add_robot("robot", robot)
    return world.checker("robot")
