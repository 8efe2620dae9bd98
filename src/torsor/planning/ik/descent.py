"""Inverse kinematics as nonlinear least squares: descents within joint limits, many side by side."""

import functools
import math
from typing import NamedTuple

import numpy as np

from torsor import compiler
from torsor.arguments import Array
from torsor.compiler import CompiledKernel, Pool, zeros
from torsor.compiler.lang.memory import table
from torsor.compiler.lang.values import packed, unpacked
from torsor.dynamics.configurations import difference, integrate
from torsor.dynamics.loop_constraints import loop_errors, loop_jacobian, row_weights
from torsor.optimization.levenberg_marquardt import Iterate, damped_step, judged
from torsor.planning.free_coordinates import freedom, loops_moved
from torsor.planning.ik import tasks as ik_tasks
from torsor.planning.ik.lanes import Effort, IterationKernel, Lane, Progress, Work, descend
from torsor.planning.ik.tasks import IKTask
from torsor.robot import Robot, kernels_of
from torsor.spatial.vectors import join

_LANES = 32  # Rows in one call of the kernel.
TURN = 2 * np.pi


class Descended(NamedTuple):
    q: Array
    cost: Array  # The squared errors, or zero for a row that is within the tolerances.


class Descent:
    """The machine code for one robot, one set of tasks and one set of entries of `v`."""

    def __init__(self, robot: Robot, tasks: tuple[IKTask, ...], velocities: tuple[int, ...]) -> None:
        self._tree = tree = kernels_of(robot).tree
        self._loop_tree = kernels_of(robot).loop_tree
        self._tasks = tasks
        self.free = freedom(tree, velocities)
        self.loops, self._loop_rows = loops_moved(tree, velocities)
        rows = sum(len(task.turns) + 3 * task.has_position for task in tasks) + len(self._loop_rows)
        tree.check_size("Inverse kinematics", 2 * min(rows, len(velocities)) ** 2 * max(rows, len(velocities)))
        self.is_redundant = len(velocities) > rows - len(self._loop_rows)

        # A joint that can make a whole turn is free while it descends, and is then turned back within its limits.
        lower, upper = robot.limits[:2]
        is_endless = self.free.is_periodic & (upper - lower >= TURN)
        is_bounded = self.free.q & ~is_endless
        self._lower, self._upper = np.where(is_bounded, lower, -np.inf), np.where(is_bounded, upper, np.inf)

        # Lengths are in units of the robot's size, so that no constant here depends on that.
        self._length = max(ik_tasks.arm_length(tree, task.frame) for task in tasks) or 1.0
        self._slides = np.zeros(tree.nv, bool)
        for body in (body for body in tree.bodies if not body.is_follower):
            self._slides[body.v] = ~body.S[:, :3].any(axis=1)

        identity = functools.partial(compiler.identity, __name__, tree.digest, tasks)
        key = identity(self._loop_tree.digest, velocities, self._lower.tobytes(), self._upper.tobytes())
        kernel = CompiledKernel(IterationKernel, self._iterate, key, nq=tree.nq, one=1, target_numbers=12 * len(tasks))
        self._works = Pool(functools.partial(_new_work, kernel, tree.nq, 12 * len(tasks)))
        arguments = {"q": (tree.nq,), "target": (len(tasks), 4, 4)}
        self.errors = compiler.kernel(functools.partial(ik_tasks.errors, tree, tasks), arguments, identity=identity())

    def __call__(self, starts: Array, X_WT: Array, homes: Array, tolerances: Array, effort: Effort) -> Descended:
        """Descends from each start.

        `starts` is (targets, attempts, nq). Each target has a home, which a pull draws its attempts towards.
        """
        q = np.array(starts, order="C")
        cost = np.empty(starts.shape[:2])
        shift, turn = 0.99 * tolerances[0], 1.98 * math.sin(min(tolerances[1], math.pi) / 2)
        work = self._works.take()
        given = _tabled(effort), packed(X_WT), np.ascontiguousarray(homes)
        if not descend(work, shift**2, turn**2, *given, q, cost):
            raise MemoryError("There is no memory for the kernel's working space.")
        self._works.give_back(work)
        return Descended(q, cost)

    def _iterate(
        self,
        trial: Array,
        best: Array,
        progress: Array,
        targets: Array,
        home: Array,
        least_caution: Array,
        shift_tolerance: Array,
        turn_tolerance: Array,
    ) -> dict[str, Array]:
        least, caution, pull = progress[0]
        e, J, shift, turn = self._linearised(trial, unpacked(targets.reshape(-1, 4, 3)))
        cost = e @ e
        stepped = self._stepped(trial, e, J, caution * cost, pull * difference(self._tree, trial, home))
        is_solved = (shift <= shift_tolerance) & (turn <= turn_tolerance)
        iterate = judged(Iterate(trial, best, least, caution), np.where(is_solved, 0.0, cost), stepped, least_caution)
        progress = np.stack([iterate.cost, iterate.caution, pull])
        return {"next_trial": iterate.trial, "next_best": iterate.best, "next_progress": progress}

    def _linearised(self, q: Array, X_WT: Array) -> tuple[Array, Array, Array, Array]:
        """The errors, their Jacobian, and the squares of the largest distance and of the largest turn."""
        tree = self._tree
        found = ik_tasks.task_errors(tree, self._tasks, q, X_WT)
        e = join(*(join(error.turn, error.shift / self._length) for error in found))
        J = np.concatenate([part for error in found for part in (error.J_turn, error.J_shift / self._length)])
        shift = functools.reduce(np.maximum, (np.sum(error.shift**2) for error in found))
        turn = functools.reduce(np.maximum, (np.sum(error.turn**2) for error in found))
        if len(rows := self._loop_rows):
            gaps = loop_errors(self._loop_tree, q)[rows]
            weights = row_weights(tree)[rows]
            e = join(e, -weights * gaps)
            J = np.concatenate([J, weights[:, None] * loop_jacobian(self._loop_tree, q)[rows]])
            shift, turn = np.maximum(shift, 4 * gaps @ gaps), np.maximum(turn, 4 * gaps @ gaps)
        return e, J, shift, turn

    def _stepped(self, q: Array, e: Array, J: Array, damping: Array, wanted: Array) -> Array:
        """The position where a damped step leads. `wanted` is the step to take as far as the tasks allow."""
        tree = self._tree
        free = self.free
        # Sliding has no curvature to fear, so its unit grows with the error, and a far target is no harder for it.
        units = np.where(self._slides, self._length * np.sqrt(1 + e @ e), 1.0)[free.v]
        at = free.position[free.v]
        room = (self._lower[at] - q[at]) / units, (self._upper[at] - q[at]) / units
        limited = np.isfinite(self._lower[at]) | np.isfinite(self._upper[at])
        step = np.zeros_like(q, shape=tree.nv)
        step[free.v] = units * damped_step(J[:, free.v] * units, e, damping, wanted[free.v] / units, room, limited)
        return np.where(free.q, np.clip(integrate(tree, q, step), self._lower, self._upper), q)


@functools.lru_cache(maxsize=64)
def descent(robot: Robot, tasks: tuple[IKTask, ...], velocities: tuple[int, ...]) -> Descent:
    return Descent(robot, tasks, velocities)


@functools.cache
def _tabled(effort: Effort) -> Array:
    return table(Effort, [effort])


def _new_work(kernel: CompiledKernel, nq: int, width: int) -> Work:
    rows = {name: np.zeros(_LANES * nq) for name in ("trial", "best", "home")}
    rows["targets"] = np.zeros(_LANES * width)
    return Work(iterate=kernel, nq=nq, width=width, lanes=zeros(Lane, _LANES), progress=zeros(Progress, _LANES), **rows)
