"""Torques for all of a robot's joints at once, from weighted tasks and what its feet and motors can do."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from torsor import compiler
from torsor.arguments import Array, real
from torsor.control.feet import Feet, Foot, measured
from torsor.control.pickling import Picklable
from torsor.control.tasks import PostureTask, Task
from torsor.control.whole_body_qp import TOLERANCE, Matrices, Program
from torsor.errors import ArgumentError, quoted, unknown_name
from torsor.model.configurations import checked_positions, start_pose
from torsor.model.coordinates import name_list
from torsor.optimization.qp import solve_unchecked
from torsor.robot import Robot, kernels_of
from torsor.robot.robot import Names

_KINDS = ("targets", "velocities", "accelerations", "weights")  # A task's arguments of the kernel, in order.
_FIRST = 4  # Those before them are q, v, the stance and the normals.


class WholeBodyCommand:
    """What a whole-body controller found. It is finite, within the effort limits, and no foot of it pulls."""

    __slots__ = ("_conflict", "acceleration", "is_feasible", "points", "torque", "wrenches")

    torque: Array
    """(nv,), zero where there is no motor."""
    acceleration: Array
    """(nv,): what the torque gives, if the feet hold."""
    wrenches: Array
    """(feet, 6): `[τ, f]` of the ground on each foot, in world axes, at `points`."""
    points: Array
    """(feet, 3): the middle of each sole, or the point under each ball."""
    is_feasible: bool
    """If it is not, this is the fallback."""

    def __init__(self, program: Program, q: Any, v: Any, normals: Any, matrices: tuple[Array, ...]) -> None:
        H, f, A, lower, upper = matrices
        x = solve_unchecked(H, f, A, lower, upper, TOLERANCE)
        self.is_feasible = x is not None
        self._conflict: tuple[str, ...] | Callable[[], tuple[str, ...]] = ()
        if x is None:
            unmet = Matrices(H, f, A, lower, upper)
            x = program.fallback(real(q, "q"), real(v, "v"), unmet)
            self._conflict = partial(program.conflict, unmet)
        self.torque, self.acceleration, self.wrenches, self.points = program.command(q, v, normals, x)

    @property
    def forces(self) -> Array:
        """(feet, 3): the forces of `wrenches`."""
        return self.wrenches[:, 3:]

    @property
    def conflict(self) -> tuple[str, ...]:
        """Constraints that could not all hold, or none. Finding them takes many solves, so it waits until now."""
        if callable(self._conflict):
            self._conflict = self._conflict()
        return self._conflict

    def __repr__(self) -> str:
        return f"<WholeBodyCommand: {'feasible' if self.is_feasible else 'a fallback from ' + quoted(self.conflict)}>"


class WholeBody(Picklable):
    """A quadratic program over accelerations and contact forces, for `tasks` given as `{name: task}`.

    `feet` are `Foot`s, or frames whose soles are measured from the collision shapes as the robot stands at `posture`.
    `friction` is one coefficient, or one for each foot. It keeps nothing from one call to the next.
    Given `joints`, it drives only those. It carries the others where they are, and gives them no torque.
    """

    def __init__(
        self,
        robot: Robot,
        feet: Feet,
        tasks: Mapping[str, Task],
        *,
        friction: ArrayLike = 0.5,
        posture: Any = None,
        joints: Names | None = None,
    ) -> None:
        tree = kernels_of(robot).tree
        model = robot.model
        if not isinstance(tasks, Mapping) or not all(isinstance(task, Task) for task in tasks.values()):
            raise ArgumentError('tasks must map names to tasks, as {"balance": torsor.control.CenterOfMassTask()}.')
        q = self._posture = checked_positions(model, {} if posture is None else posture, "posture", start_pose(model))
        program = self._program = Program(robot, measured(model, tree, feet, q), friction, joints=joints)
        count = len(program.feet)
        g = float(np.linalg.norm(robot.gravity))
        self._tasks = dict(tasks)
        self._stances = dict[tuple[str, ...], Array]()
        self._gains = [task._gains(robot, f'task "{name}"') for name, task in tasks.items()]
        self._places = {name: _FIRST + len(_KINDS) * k for k, name in enumerate(tasks)}
        self._postures = [name for name, task in tasks.items() if isinstance(task, PostureTask)]
        up = -robot.gravity / g if g else np.array([0.0, 0.0, 1.0])
        self._defaults: list[Any] = [None, None, np.ones(count), np.tile(up, (count, 1))]
        self._shapes = {"q": (robot.nq,), "v": (robot.nv,), "stance": (count,), "normals": (count, 3)}
        for name, task in tasks.items():
            target, rate = task._shapes(robot)
            weight = task._setting(robot, task.weight, f'task "{name}": weight')
            self._defaults += [None, np.zeros(rate), np.zeros(rate), weight]
            self._shapes |= {f'{kind}["{name}"]': target if kind == "targets" else rate for kind in _KINDS}

    @property
    def feet(self) -> tuple[Foot, ...]:
        """The feet, as they were given or measured."""
        return self._program.feet

    def solve(
        self,
        q: ArrayLike,
        v: ArrayLike,
        targets: Mapping[str, Any],
        *,
        velocities: Mapping[str, ArrayLike] | None = None,
        accelerations: Mapping[str, ArrayLike] | None = None,
        weights: Mapping[str, ArrayLike] | None = None,
        stance: str | Iterable[str] | None = None,
        normals: ArrayLike | None = None,
    ) -> WholeBodyCommand:
        """The command for one state, given a target for each task, and for any of them its rates or another weight.

        `stance` names the feet that are on the ground, if not all are. `normals`, (feet, 3), are the ground's under the
        balls, if it is not level. A sole's is its own z.

        The command has `torque` and `acceleration`, each foot's `wrenches` and `forces` in world axes at its `points`,
        `is_feasible`, and the `conflict` of constraints if it is not.
        """
        given = self._defaults.copy()
        places = self._places
        given[0], given[1] = q, v
        try:
            for name, place in places.items():
                given[place] = targets[name]
            if len(targets) > len(places):
                raise KeyError
            if velocities is not None:
                for name, value in velocities.items():
                    given[places[name] + 1] = value
            if accelerations is not None:
                for name, value in accelerations.items():
                    given[places[name] + 2] = value
            if weights is not None:
                for name, value in weights.items():
                    given[places[name] + 3] = self._tasks[name]._setting(
                        self._program.robot, value, f'weights["{name}"]'
                    )
        except (KeyError, TypeError, IndexError, AttributeError):
            raise self._misnamed(targets, velocities, accelerations, weights) from None
        for name in self._postures:
            if isinstance(target := targets[name], dict):
                model = self._program.robot.model
                given[places[name]] = checked_positions(model, target, f'targets["{name}"]', self._posture)
        if stance is not None:
            given[2] = self._shares(name_list(stance, "foot"))
        if normals is not None:
            given[3] = normals
        matrices = self._kernel(*given)
        if matrices[1].ndim > 1:
            raise ArgumentError("A whole-body controller takes one state, and one target for each task, at a time.")
        return WholeBodyCommand(self._program, q, v, given[3], matrices)

    @cached_property
    def _kernel(self) -> Callable[..., Any]:
        kinds = [(type(t).__name__, getattr(t, "frame", None), getattr(t, "part", None)) for t in self._tasks.values()]
        identity = compiler.identity(__name__, self._program.identity, kinds, [gains.tolist() for gains in self._gains])
        return compiler.kernel(self._build, self._shapes, identity=identity)

    def _build(self, q: Array, v: Array, shares: Array, normals: Array, *goals: Array) -> tuple[Array, ...]:
        robot = self._program.robot
        tree = self._program.tree
        costs = []
        for k, (task, gains) in enumerate(zip(self._tasks.values(), self._gains, strict=True)):
            target, *rates, weight = goals[len(_KINDS) * k : len(_KINDS) * (k + 1)]
            costs.append(task._cost(robot, task._error(robot, tree, q, v, target), gains, rates, weight))
        return tuple(self._program.build(q, v, costs, shares, normals))

    def _shares(self, stance: tuple[str, ...]) -> Array:
        if stance not in self._stances:
            names = [foot.frame for foot in self.feet]
            if strays := [name for name in stance if name not in names]:
                raise unknown_name("foot", strays[0], names)
            self._stances[stance] = np.array([float(name in stance) for name in names])
        return self._stances[stance]

    def _misnamed(self, *given: Any) -> ArgumentError:
        for kind, values in zip(_KINDS, given, strict=True):
            if not isinstance(values, Mapping) and (values is not None or kind == "targets"):
                return ArgumentError(f"{kind} must map the tasks' names, {quoted(self._tasks)}, to arrays.")
            if strays := [name for name in values or () if name not in self._tasks]:
                return unknown_name("task", strays[0], self._tasks)
        return ArgumentError(f"targets has none for {quoted(name for name in self._tasks if name not in given[0])}.")
