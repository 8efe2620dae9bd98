"""Trajectory optimisation by the iterative linear-quadratic regulator."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array, fixed, positive, real, whole_number
from torsor.dynamics.loop_constraints import loop_gaps
from torsor.errors import ArgumentError, RobotPhysicsError, counted, quoted, unknown_name
from torsor.limits import MAX_HORIZON_NUMBERS
from torsor.model.configurations import PerJoint, finite
from torsor.planning.optimal.command_space import CommandSpace
from torsor.planning.optimal.cost_terms import OF_THE_STATE, OF_THE_STEP, Terms, terms_of
from torsor.planning.optimal.discretization import Integrator, Stepper
from torsor.planning.optimal.initial_guess import first_policy
from torsor.planning.optimal.iterations import Descent
from torsor.planning.optimal.optimum import Optimum, SimulatedOptimum
from torsor.planning.optimal.robot_stages import RobotStages
from torsor.planning.optimal.simulated_stages import SimulatedStages
from torsor.planning.optimal.stages import Objective, Stages
from torsor.planning.timing.bounds import bounds_of
from torsor.planning.timing.coupled_motors import coupled_motors
from torsor.robot import Robot, kernels_of
from torsor.robot.stacked_robots import StackedRobots
from torsor.simulation.simulation import Simulation, clone_of
from torsor.simulation.world import World

_OPEN = 1e-3  # In metres or radians: a loop with a wider gap is no state that the robot can be in.
_SMOOTHINGS = (1.0, 0.25)  # Of the user's.
_ROUGHLY = 1e-3  # The tolerance under smoothing, whose slopes are not the cost's own.


class ILQR:
    """The torques over `steps` steps of `dt` seconds that make the integral of `running`, plus `final`, least.

    Each cost or constraint is a function, or a list of them, whose arguments are any of `t`, `dt`, `q`, `v`, `a`,
    `tau` and the `parameters`. A cost gives a number, or an array whose squares are summed. `constraints` stay at or
    above zero, and `final_equalities` end at zero. The robot's limits hold too, and are changed as for `retime`.

    Given a `World` or a lone `Simulation` in place of a robot, it plans with the simulator's own step, contact and all.
    It then chooses the rows of a `command`, such as "dog.target", between `lower` and `upper`. Terms take that row as
    `u`, and a thing's own state as "box_q" and "box_v". `smoothing`, in metres, leads it to contacts that are yet to be
    made.

    It is compiled once, never changes, and may be used from many threads.
    """

    __slots__ = ("_parameters", "_smoothing", "_stages", "_steps")

    def __init__(
        self,
        robot: Robot | World | Simulation,
        *,
        steps: int,
        dt: float,
        running: Terms = (),
        final: Terms = (),
        constraints: Terms = (),
        final_equalities: Terms = (),
        parameters: Mapping[str, ArrayLike] | None = None,
        velocity: PerJoint | None = None,
        acceleration: PerJoint | None = None,
        effort: PerJoint | None = None,
        integrator: Integrator = "euler",
        command: str | None = None,
        lower: PerJoint | None = None,
        upper: PerJoint | None = None,
        smoothing: float = 0.0,
    ) -> None:
        dt = positive(dt, "dt")
        self._parameters = {name: np.array(value) for name, value in _checked(parameters).items()}
        shapes = {name: value.shape for name, value in self._parameters.items()}
        self._smoothing = positive(smoothing, "smoothing") if smoothing else 0.0

        def objective(nv: int, of_the_state: Sequence[str], of_the_step: Sequence[str]) -> Objective:
            self._steps = whole_number(steps, "steps", 1, MAX_HORIZON_NUMBERS // (20 * nv**2 + 100))
            if taken := [name for name in shapes if name in (*of_the_state, *of_the_step)]:
                raise ArgumentError(f"{quoted(taken)} is of the motion, and cannot be a parameter. Rename it.")
            always, at_the_end = (*of_the_state, *of_the_step, *shapes), (*of_the_state, *shapes)
            terms = Objective(
                terms_of(running, "running", always, of_the_step),
                terms_of(final, "final", at_the_end, of_the_step),
                terms_of(constraints, "constraints", always, of_the_step),
                terms_of(final_equalities, "final_equalities", at_the_end, of_the_step),
            )
            if not terms.running and not terms.final:
                raise ArgumentError("There is nothing to make least. Give running or final, such as costs.effort().")
            return terms

        self._stages: Stages
        if isinstance(robot, World | Simulation):
            if any(limit is not None for limit in (velocity, acceleration, effort)) or integrator != "euler":
                raise ArgumentError(
                    "A world has the simulator's own limits and integrator. Bound its command with lower and upper, "
                    "and anything else with constraints."
                )
            sim = clone_of(robot) if isinstance(robot, Simulation) else Simulation(robot)
            if np.ndim(sim.time):
                raise ArgumentError("iLQR plans in one world, but this Simulation is a batch.")
            space = CommandSpace(sim, _only_command(sim) if command is None else command)
            things = StackedRobots({name: sim[name].robot for name in space.moving})
            terms = objective(things.nv, [*OF_THE_STATE, *things.names()], ("u", "tau")[: 1 + (space.kind == "torque")])
            self._stages = SimulatedStages(
                sim, space, things, dt, terms, space.bounds(lower, upper, space.limits()), shapes
            )
            return
        bounds = bounds_of(robot, velocity, acceleration, effort)
        if smoothing or any(option is not None for option in (command, lower, upper)):
            raise ArgumentError("command, lower, upper and smoothing are for a World. A robot's torques have effort.")
        efforts = np.zeros(robot.nv)
        efforts[robot.v_index(robot.actuated)] = bounds.effort[robot.v_index(robot.actuated)]
        if not efforts.any():
            raise ArgumentError(f'"{robot.name}" has no actuated joint that may give an effort.')
        if integrator not in get_args(Integrator):
            raise ArgumentError(f"integrator must be one of {quoted(get_args(Integrator))}, not {integrator!r}.")
        terms = objective(robot.nv, OF_THE_STATE, OF_THE_STEP)
        limits = bounds._replace(effort=efforts), coupled_motors(robot, effort)
        self._stages = RobotStages(robot, Stepper(robot, dt, integrator), dt, terms, *limits, shapes)

    def __repr__(self) -> str:
        stages = self._stages
        name = stages.command_space.command if isinstance(stages, SimulatedStages) else stages.space.name
        return f"<ILQR of {name!r}: {self._steps:,} steps of {stages.dt:g} s>"

    def __reduce__(self) -> Any:
        raise TypeError("An ILQR holds machine code, and cannot be pickled or copied. What it finds can.")

    def solve(
        self,
        q: Any = None,
        v: Any = None,
        *,
        t: float = 0.0,
        guess: Any = None,
        parameters: Mapping[str, ArrayLike] | None = None,
        iterations: int = 500,
        tolerance: float = 1e-6,
        constraint_tolerance: float = 1e-4,
    ) -> Optimum:
        """The nearest local optimum from the state `q`, `v` at time `t`, or else the best that `iterations` reach.

        `guess` is an earlier `Optimum`, a trajectory, or torques. Without one it starts from holding still. It has
        converged when a further step would gain under the share `tolerance` of the cost. A robot's `v` is zero unless
        it is given. In a world, `q` and `v` may be `{name: its own}`, and what is left out is as the world had it.
        """
        limits = whole_number(iterations, "iterations", 1), positive(tolerance, "tolerance")
        slack = positive(constraint_tolerance, "constraint_tolerance")
        stages = self._stages
        if q is None and isinstance(stages, RobotStages):
            raise ArgumentError("Give the q that the robot starts at.")
        descent = self._begin(q, v, t, guess, parameters, np.zeros_like(stages.controls.rest))
        if isinstance(stages, RobotStages):
            _check_closed(stages.robot, descent.now.x[0, : stages.robot.nq])
        return self._result(descent, t, self._descend(descent, *limits, slack))

    def _descend(self, descent: Descent, iterations: int, tolerance: float, slack: float) -> bool:
        """Smoothed derivatives lead it to the contacts, and true ones to the minimum. They share the budget."""
        for k, share in enumerate(_SMOOTHINGS if self._smoothing else (), start=1):
            descent.smoothing = share * self._smoothing
            descent.run(k * iterations // (len(_SMOOTHINGS) + 1), max(tolerance, _ROUGHLY), slack)
        descent.smoothing = 0.0
        return descent.run(iterations, tolerance, slack)

    def _begin(self, q: Any, v: Any, t: Any, guess: Any, parameters: Any, disturbance: Array) -> Descent:
        times = self._times(t)
        x0 = self._stages.start(q, v)
        columns = [
            times[:, None],
            np.broadcast_to(disturbance, (len(times), len(disturbance))),
            *self._rows(parameters),
        ]
        policy, multipliers = first_policy(self._stages, guess, times, x0[: self._stages.space.nq])
        policy = policy._replace(u=policy.u - disturbance[self._stages.controls.driven])
        descent = Descent(self._stages, x0, np.hstack(columns), policy, multipliers)
        if hasattr(guess, "sample") or (self._stages.has_kinks and multipliers is None):  # Or it might let go.
            descent.hold_to_constraints()
        return descent

    def _times(self, start: Any) -> Array:
        return np.asarray(fixed(start, "t", ()) + self._stages.dt * np.arange(self._steps + 1))

    def _rows(self, parameters: Any) -> list[Array]:
        """Each parameter's numbers at each time."""
        values = self._parameters | _checked(parameters)
        rows = []
        count = self._steps + 1
        for name, value in values.items():
            if name not in self._parameters:
                raise unknown_name("parameter", name, self._parameters)
            shape = self._parameters[name].shape
            if value.shape not in (shape, (count, *shape)):
                raise ArgumentError(
                    f'Parameter "{name}" must have shape {shape}, or {count, *shape} to vary, not {value.shape}.'
                )
            rows.append(np.broadcast_to(value, (count, *shape)).reshape(count, math.prod(shape)))
        return rows

    def _result(self, descent: Descent, t: float, success: bool) -> Optimum:
        stages = self._stages
        now = descent.now
        times = self._times(t)
        space, controls = stages.space, stages.controls
        gains = np.zeros((self._steps, len(controls.rest), 2 * space.nv))
        gains[:, controls.driven] = descent.K
        running, final = descent.violations()
        violation = float(max(running.max(initial=0), final.max(initial=0)))
        outcome = "converged in" if success else "had not converged after"
        message = f"It {outcome} {counted(descent.iterations, 'iteration')}."
        if not success and (sharp := descent.singular_step()) is not None:
            message += f" At {times[sharp]:.4g} s a cost or a constraint has no derivative, as a norm has none at zero."
        elif not success and violation:
            is_end = bool(final.max(initial=0) == violation)
            step, row = (-1, final.argmax()) if is_end else divmod(running.argmax(), running.shape[1])
            message += f" At {times[step]:.4g} s, {stages.labels[is_end][row]} is unmet by {violation:.3g}."
        q = now.x[:, : space.nq].copy()
        v = now.x[:, space.nq :].copy()
        facts = now.cost, success, violation, descent.iterations, message
        bounds = stages.command(controls.least), stages.command(controls.most)
        fields = (
            times,
            q,
            v,
            stages.command(now.u),
            gains,
            *facts,
            space,
            bounds,
            descent.disturbance,
            descent.multipliers,
        )
        if isinstance(stages, SimulatedStages):
            return SimulatedOptimum(*fields, stages.command_space.command, stages.hold)
        return Optimum(*fields)


def _only_command(sim: Simulation) -> str:
    """The command of a world's one robot: its own actuators' controls, or else its torques."""
    robots = [name for name in sim.names if sim[name].v.size and sim[name].robot.actuated]
    if len(robots) != 1:
        raise ArgumentError(
            f'The world has {counted(len(robots), "actuated robot")}. Say what to plan, as command="arm.torque".'
        )
    return f"{robots[0]}.{'control' if sim[robots[0]].robot.actuator_names else 'torque'}"


def _check_closed(robot: Robot, q: Array) -> None:
    if robot.loops and (gap := kernels_of(robot)[loop_gaps](q).max()) > _OPEN:
        raise RobotPhysicsError(f"q leaves a loop open by {gap:.3g} m or rad. Close it with robot.assemble.")


def _checked(parameters: Any) -> dict[str, Array]:
    if not isinstance(parameters, Mapping | None):
        raise ArgumentError('parameters maps names to numbers, as {"goal": [0.5, 0, 0.3]}.')
    labelled = {name: (value, f'Parameter "{name}"') for name, value in (parameters or {}).items()}
    return {name: finite(real(value, label), label) for name, (value, label) in labelled.items()}
