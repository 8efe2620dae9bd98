"""`retime` against toppra, on the same splines and under the same limits, and against Ruckig under jerk."""

import functools
import time
from typing import NamedTuple

import numpy as np
import pinocchio as pin
import ruckig
import toppra
from toppra import algorithm, constraint

import torsor as ts
from benchmarks.robots import UR5
from benchmarks.timing import verdict

PATHS = 100


class Case(NamedTuple):
    waypoints: np.ndarray
    velocity: np.ndarray
    acceleration: np.ndarray
    effort: np.ndarray


def seeded_case(robot: ts.Robot, seed: int, *, torques: bool) -> Case:
    """Three to nine waypoints, far enough inside the limits that their spline stays there too."""
    rng = np.random.default_rng(seed)
    waypoints = rng.uniform(-1.5, 1.5, (rng.integers(3, 10), robot.nq))
    velocity, acceleration = rng.uniform(1, 3, robot.nv), rng.uniform(3, 15, robot.nv) * (4 if torques else 1)
    effort = robot.limits.effort * rng.uniform(0.5, 0.8, robot.nv) if torques else np.full(robot.nv, np.inf)
    return Case(waypoints, velocity, acceleration, effort)


def ours(robot: ts.Robot, case: Case) -> ts.planning.Trajectory:
    return ts.planning.retime(robot, case.waypoints, **dict(zip(case._fields[1:], case[1:], strict=True)))


def toppras(model: pin.Model, case: Case, intervals: int | None):
    """On an even grid of so many intervals, or else on the one that toppra chooses."""
    s = np.append(0, np.linalg.norm(np.diff(case.waypoints, axis=0), axis=1).cumsum())
    path, data = toppra.SplineInterpolator(s, case.waypoints, bc_type="natural"), model.createData()
    limits = [
        constraint.JointVelocityConstraint(case.velocity),
        constraint.JointAccelerationConstraint(case.acceleration),
    ]
    if np.isfinite(case.effort).all():
        efforts, scheme = np.c_[-case.effort, case.effort], constraint.DiscretizationType.Interpolation
        limits.append(
            constraint.JointTorqueConstraint(
                lambda *x: pin.rnea(model, data, *x).copy(), efforts, 0 * case.effort, scheme
            )
        )
    grid = None if intervals is None else np.linspace(0, s[-1], intervals + 1)
    return algorithm.TOPPRA(limits, path, gridpoints=grid, parametrizer="ParametrizeConstAccel").compute_trajectory()


def excess(model: pin.Model, case: Case, q: np.ndarray, v: np.ndarray, a: np.ndarray) -> float:
    """The largest share by which a limit is passed, with Pinocchio's torques."""
    tau = pin.rneaInParallel(1, pin.ModelPool(model, 1), q.T, v.T, a.T).T
    return max(np.abs(x / limit).max() for x, limit in zip((v, a, tau), case[1:], strict=True)) - 1


def finer(grid: np.ndarray) -> np.ndarray:
    return np.linspace(grid[:-1], grid[1:], 10, endpoint=False).T.ravel()


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def ruckigs_duration(ends: np.ndarray, velocity: float, acceleration: float, jerk: float) -> float:
    n = ends.shape[1]
    problem, found = ruckig.InputParameter(n), ruckig.Trajectory(n)
    problem.current_position, problem.target_position = ends
    problem.max_velocity, problem.max_acceleration, problem.max_jerk = ([x] * n for x in (velocity, acceleration, jerk))
    ruckig.Ruckig(n).calculate(problem, found)
    return found.duration


def straight_move(seed: int) -> tuple[np.ndarray, dict[str, float]]:
    """Moves of 3 mrad to 3 rad, under jerks of 1 to 30,000 rad/s³."""
    rng = np.random.default_rng(seed)
    ends = rng.uniform(-1, 1, (2, 6)) * 10 ** rng.uniform(-2.5, 0.2)
    limits = 10 ** rng.uniform([-1, 0, 0], [0.5, 1.7, 4.5])
    return ends, dict(zip(("velocity", "acceleration", "jerk"), limits, strict=True))


def at_a_kilohertz(motion: ts.planning.Trajectory) -> list[np.ndarray]:
    """Each joint's peak velocity, acceleration and jerk, as a controller finds them: from the positions alone."""
    q = motion.sample(np.arange(-0.01, motion.duration + 0.01, 1e-3))[0]
    return [np.abs(np.diff(q, n, axis=0)).max(axis=0) * 1e3**n for n in (1, 2, 3)]


def with_jerk(robot: ts.Robot) -> None:
    print(f"\n{'UR5 under a limit on jerk':50}{'median':>10}{'past it at 1 kHz':>18}{'our duration over theirs':>27}")
    for is_straight in (True, False):
        rows = []
        for seed in range(PATHS):
            if is_straight:
                waypoints, limits = straight_move(seed)
                theirs = ruckigs_duration(waypoints, **limits)
                limits["effort"] = np.inf
            else:
                case = seeded_case(robot, seed, torques=True)
                waypoints, limits = case.waypoints, dict(zip(case._fields[1:], case[1:], strict=True), jerk=5000.0)
                theirs = ours(robot, case).duration
            mine, seconds = timed(functools.partial(ts.planning.retime, **limits), robot, waypoints)
            rows.append((seconds, at_a_kilohertz(mine)[2].max() / limits["jerk"] - 1, mine.duration / theirs - 1))
        seconds, past, gap = np.array(rows).T
        name = f"{PATHS} " + ("straight moves, against Ruckig" if is_straight else "curves at 5,000, against no limit")
        mark = verdict(past.max() <= 0.01 and (gap.max() <= 0.02 or not is_straight))
        figures = f"{np.median(seconds) * 1e3:7.0f} ms{max(past.max(), 0):18.4%}{gap.min():+17.2%} to {gap.max():+.2%}"
        print(f"{name:50}{figures}  {mark}")


def main() -> None:
    ts.set_threads(1)
    robot, model = UR5.load(), pin.buildModelFromUrdf(str(UR5.path))
    for torques in (False, True):
        ours(robot, seeded_case(robot, 0, torques=torques))
        rows = []
        for seed in range(PATHS):
            case = seeded_case(robot, seed, torques=torques)
            mine, seconds = timed(ours, robot, case)
            rows.append([(mine.duration, seconds, excess(model, case, *mine.sample(finer(mine.grid))))])
            for intervals in (len(mine.grid) - 1, None):
                theirs, seconds = timed(toppras, model, case, intervals)
                t = np.linspace(0, theirs.duration, 10 * len(mine.grid))
                rows[-1].append((theirs.duration, seconds, excess(model, case, *(theirs(t, k) for k in range(3)))))
        durations, seconds, excesses = np.array(rows).T
        title = f"{PATHS} paths of UR5: velocity, acceleration{', torque' * torques}"
        print(f"\n{title:50}{'median':>10}{'past a limit':>14}{'our duration over theirs':>27}")
        for k, name in enumerate(("Torsor", "toppra, with as many intervals", "toppra, with its own grid")):
            gap = durations[0] / durations[k] - 1
            marks = [
                f"{'':29}{verdict(excesses[0].max() <= 1e-3)}",
                f"{gap.min():+17.2%} to {gap.max():+.2%}  {verdict(np.abs(gap).max() <= 0.01)}",
                f"{gap.min():+17.2%} to {gap.max():+.2%}  {verdict(gap.max() <= 0.01)}",
            ]
            print(f"{name:50}{np.median(seconds[k]) * 1e3:7.2f} ms{max(excesses[k].max(), 0):14.4%}{marks[k]}")
        ratio = np.median(seconds[1:], axis=1).min() / np.median(seconds[0])
        print(f"Torsor is {ratio:.1f} times faster than the faster of those  {verdict(ratio >= 1)}")
    with_jerk(robot)
    ts.set_threads(None)
