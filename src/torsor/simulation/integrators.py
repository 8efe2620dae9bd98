"""One step of a robot that touches nothing, under gravity and its joints' passive forces. Each is traced whole."""

import numpy as np

from torsor.dynamics.composite import locked_inertias
from torsor.dynamics.configurations import integrate, position_rate
from torsor.dynamics.energy import passive_torque, reflected, spring_torque
from torsor.dynamics.forward import forward_dynamics
from torsor.dynamics.tree import Tree
from torsor.tracing import Array

# Below this speed (rad/s or m/s) dry friction is a stiff damper, so a joint that it holds creeps slower than this.
CREEP = 1e-6


def runge_kutta_step(tree: Tree, q: Array, v: Array, dt: Array) -> tuple[Array, Array]:
    """The classical fourth-order step. Quaternions advance as four numbers, and are normalised at the end."""

    def rates(q: Array, v: Array) -> tuple[Array, Array]:
        return position_rate(tree, q, v), forward_dynamics(tree, q, v, passive_torque(tree, q, v))

    dq, dv = dq_sum, dv_sum = rates(q, v)
    for fraction, weight in ((0.5, 2), (0.5, 2), (1.0, 1)):
        dq, dv = rates(q + fraction * dt * dq, v + fraction * dt * dv)
        dq_sum, dv_sum = dq_sum + weight * dq, dv_sum + weight * dv
    return integrate(tree, q + dt / 6 * dq_sum, np.zeros_like(v)), v + dt / 6 * dv_sum


def implicit_step(tree: Tree, q: Array, v: Array, dt: Array) -> tuple[Array, Array]:
    """Drift half a step, change the velocity, drift the rest. No damping, friction or spring makes it unstable.

    Damping acts at the new velocity, and so adds to the diagonal of M. Dry friction is the damping that would give
    its force at a guess of the new speed, so it can only take energy. The second pass has the Coriolis terms at the
    mid-step velocity, and a guess corrected by the first's excess force: for one joint, the exact speed.
    """
    middle = integrate(tree, q, dt / 2 * v)
    damping, friction, stiffness = (reflected(tree, name) for name in ("damping", "friction", "stiffness"))
    springs, viscous = spring_torque(tree, middle), dt * damping + dt * dt / 4 * stiffness
    inertia = np.where(friction > 0, locked_inertias(tree, middle) + viscous, 1.0)
    new, speed = v, abs(v)
    for _ in range(2):
        dry = friction / np.maximum(speed, CREEP)
        tau = springs - (damping + dry) * v
        new = v + dt * forward_dynamics(tree, middle, (v + new) / 2, tau, diagonal=viscous + dt * dry)
        speed = abs(new) + dt * (dry * abs(new) - friction) / np.maximum(inertia, np.finfo(float).tiny)
    return integrate(tree, middle, dt / 2 * new), new
