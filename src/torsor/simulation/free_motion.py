"""Lets a robot go, with no contact, no motor and no stops, and records what it does."""

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from torsor.errors import SimulationError
from torsor.model.checks import crossed_limits
from torsor.robot import Robot
from torsor.robot.kernels import Kernels
from torsor.simulation.integrators import implicit_step, runge_kutta_step
from torsor.simulation.times import step_times
from torsor.tracing import Array

Integrator: TypeAlias = Literal["auto", "rk4"]

_STEPS_BETWEEN_CHECKS = 2000
_RUNAWAY_SPEED = 1e6  # rad/s or m/s. Nothing that is let go under gravity comes near it.


class Run(NamedTuple):
    """A row for the start and for the end of each step."""

    t: Array
    q: Array
    v: Array
    energy: Array  # Kinetic and potential.
    integrator: str  # "rk4" or "implicit"
    energy_error: float  # What was gained, or lost with nothing to take it, over the largest kinetic energy.


def has_passive_forces(robot: Robot) -> bool:
    return any(joint.damping.any() or joint.friction.any() or joint.stiffness.any() for joint in robot.model.joints)


def release(
    robot: Robot,
    q: Array,
    seconds: float,
    *,
    dt: float = 1e-3,
    integrator: Integrator = "auto",
    progress: Callable[[float], None] = lambda fraction: None,
) -> Run:
    """The motion from rest at `q`. "auto" is RK4, or the implicit step if a joint has damping, friction or a spring."""
    for joint in robot.model.joints:
        if (fault := crossed_limits(joint)) is not None:
            raise joint.error(fault)
    t = step_times(seconds, dt, robot.nq + robot.nv + 2)
    implicit = integrator == "auto" and has_passive_forces(robot)
    step = Kernels(robot.model)[implicit_step if implicit else runge_kutta_step]
    v, steps = np.zeros(robot.nv), len(t) - 1
    Q, V = np.empty((steps + 1, robot.nq)), np.empty((steps + 1, robot.nv))
    Q[0], V[0] = q, v
    whole, last = np.array(dt), np.array(seconds - (steps - 1) * dt)
    for start in range(1, steps + 1, _STEPS_BETWEEN_CHECKS):
        stop = min(start + _STEPS_BETWEEN_CHECKS, steps + 1)
        for k in range(start, stop):
            Q[k], V[k] = q, v = step(q, v, whole if k < steps else last)
        _check_sound(robot, t[start:stop], V[start:stop], implicit)
        progress(stop / (steps + 1))
    kinetic = robot.kinetic_energy(Q, V)
    energy = kinetic + robot.potential_energy(Q)
    error = np.max(energy - np.minimum.accumulate(energy)) if has_passive_forces(robot) else np.ptp(energy)
    scale = max(kinetic.max(), 1e-9 * np.abs(energy).max(), np.finfo(float).tiny)  # At rest, all is rounding.
    return Run(t, Q, V, energy, "implicit" if implicit else "rk4", float(error / scale))


def _check_sound(robot: Robot, t: Array, V: Array, implicit: bool) -> None:
    speeds = np.abs(V)
    (wild,) = np.nonzero(~(speeds < _RUNAWAY_SPEED).all(axis=1))
    if not len(wild):
        return
    row = wild[0] if np.isfinite(V[wild[0]]).any() else max(wild[0] - 1, 0)
    joint = robot.model.coordinates.owners()[np.argmax(np.nan_to_num(speeds[row], nan=0.0))]
    if has_passive_forces(robot) and not implicit:
        cause = "RK4 cannot follow strong damping, friction or springs on a light link: use the auto integrator"
    elif any(finding.code == "impossible-inertia" for finding in robot.report):
        cause = "The robot's report has an impossible inertia: mend that, or shorten the step"
    else:
        cause = "The step is likely too long for the lightest link: shorten it"
    raise SimulationError(f'The simulation diverged at {t[wild[0]]:.6g} s, in joint "{joint}". {cause}.')
