"""A robot's motion over one step of a plan, and its slopes from the analytic derivatives of the dynamics."""

import dataclasses
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import numpy as np

from torsor.arguments import Array
from torsor.dynamics.energy import reflected
from torsor.dynamics.passive import passive_under_torque
from torsor.dynamics.transmissions import tendon_moments
from torsor.model.configurations import start_pose
from torsor.robot import Robot, kernels_of

Integrator: TypeAlias = Literal["euler", "rk4"]
Accelerate: TypeAlias = Callable[[Array, Array, Array], Array]

_SLIDING = 0.01  # In rad/s or m/s: dry friction is smoothed over at least this speed.


class Stepper:
    """A robot's motion over one step.

    Its methods are traced. `tau` has all that is put on the joints but their own and the tendons' passive forces.
    """

    def __init__(self, robot: Robot, dt: float, integrator: Integrator) -> None:
        self._robot = _with_implicit_damping(robot, dt) if integrator == "euler" else robot
        self._dt = dt
        self._integrator = integrator
        self._kernels = kernels_of(robot)
        self._smoothing = _smoothing(self._robot, dt)

    def passive_torque(self, q: Array, v: Array, tau: Array) -> Array:
        """The passive torque, with dry friction smoothed."""
        return self._kernels[passive_under_torque, self._smoothing](q, v, tau)

    def step(self, q: Array, v: Array, tau: Array, accelerate: Accelerate | None = None) -> tuple[Array, Array, Array]:
        """The next q and v, and the acceleration at the start."""
        robot = self._robot
        h = self._dt

        def at(q: Array, v: Array) -> Array:
            return (accelerate or robot.forward_dynamics)(q, v, tau + self.passive_torque(q, v, tau))

        a = at(q, v)
        if self._integrator == "euler":
            return robot.integrate(q, h * (v + h * a)), v + h * a, a
        rates = [(v, a)]
        for share in (h / 2, h / 2, h):
            speed = v + share * rates[-1][1]
            rates.append((speed, at(robot.integrate(q, share * rates[-1][0]), speed)))
        dq, dv = (
            h / 6 * (first + 2 * (second + third) + last) for first, second, third, last in zip(*rates, strict=True)
        )
        return robot.integrate(q, dq), v + dv, a

    def near(self, q: Array, v: Array, tau: Array) -> Callable[[Array, Array, Array], tuple[Array, Array]]:
        """A function that agrees with `step` to first order here. It gives the change in the next state, and `a`.

        Its forward dynamics are their tangent planes, so differentiating it leaves the rest to the chain rule.
        """
        robot = self._robot
        planes = list[Any]()

        def note(*point: Array) -> Array:
            planes.append((point, robot.forward_dynamics(*point), robot.forward_dynamics_derivatives(*point)))
            return planes[-1][1]  # type: ignore[no-any-return]

        q1, v1, _ = self.step(q, v, tau, note)

        def nearby(q: Array, v: Array, tau: Array) -> tuple[Array, Array]:
            remaining = iter(planes)

            def on_plane(q: Array, v: Array, tau: Array) -> Array:
                (q0, v0, tau0), a, (by_q, by_v, by_tau) = next(remaining)
                return a + by_q @ robot.difference(q0, q) + by_v @ (v - v0) + by_tau @ (tau - tau0)  # type: ignore[no-any-return]

            q, v, a = self.step(q, v, tau, on_plane)
            return np.concatenate([robot.difference(q1, q), v - v1]), a

        return nearby


def _with_implicit_damping(robot: Robot, dt: float) -> Robot:
    """The robot with dt·damping more armature. That is damping at the step's end, which is stable however strong.

    A tendon that runs through frames can have no armature, and is damped at the step's start.
    """
    model = robot.model
    joints = tuple(
        dataclasses.replace(j, armature=j.armature + dt * j.damping) if j.damping.any() else j for j in model.joints
    )
    tendons = tuple(
        dataclasses.replace(t, armature=t.armature + dt * t.damping) if t.damping and not t.branches else t
        for t in model.tendons
    )
    is_same = (joints, tendons) == (model.joints, model.tendons)
    return robot if is_same else Robot(dataclasses.replace(model, joints=joints, tendons=tendons))


def _smoothing(robot: Robot, dt: float) -> tuple[float, ...]:
    """The speed over which each joint's and tendon's dry friction is smoothed. Steeper, it would reverse in a step."""
    kernels = kernels_of(robot)
    tree = kernels.tree
    q = start_pose(robot.model)
    friction = reflected(tree, "friction") + reflected(tree, "stiction")
    if (shares := reflected(tree, "load_friction")).any():  # The weight at the start stands for the load.
        friction = friction + shares * np.abs(robot.gravity_torque(q))
    friction = np.append(friction, [tendon.friction for tendon in tree.tendons])
    if not friction.any():
        return (_SLIDING,) * len(friction)
    moments = np.vstack([np.eye(robot.nv), *(kernels[tendon_moments](q) if tree.tendons else ())])
    mobility = np.sum(moments @ robot.inverse_mass_matrix(q) * moments, axis=1)
    return tuple(np.maximum(_SLIDING, 2 * dt * friction * mobility).tolist())
