"""The passive forces of joints and tendons: springs, damping and dry friction.

    τ_passive = τ_springs − losses − way·load_friction·|load|,  losses = Σ m·(damping·ṙ + way·F)

The sum is over the joints and the tendons. Each has the moment arms m and the rate ṙ = m·v, and slides the `way` of
that, which is from −1 to 1. F is its friction and what is left of its stiction. A joint's load is what its drive passes
on: its motor's torque, less the losses and the friction of that load.
"""

from collections.abc import Sequence

import numpy as np

from torsor.arguments import Array
from torsor.compiler.trace import may_be_nonzero
from torsor.dynamics.closed_loop import transmitted
from torsor.dynamics.energy import reflected, spring_torque
from torsor.dynamics.rnea import inverse_dynamics
from torsor.dynamics.transmissions import tendon_moments
from torsor.dynamics.tree import Tree
from torsor.spatial.vectors import join


def passive_torque(tree: Tree, q: Array, v: Array) -> Array:
    """(nv,): the passive forces in a steady motion."""
    return passive_in_motion(tree, q, v, np.zeros_like(v))


def passive_in_motion(tree: Tree, q: Array, v: Array, a: Array) -> Array:
    """(nv,): the passive forces while the motors give the robot the acceleration `a`."""
    ways = np.sign(sliding_rates(tree, q, v))
    springs, lost = spring_torque(tree, q), losses(tree, q, v, ways)
    if not may_be_nonzero(reflected(tree, "load_friction")).any():
        return springs - lost
    needed = inverse_dynamics(tree, q, v, a) - springs + lost
    load = (transmitted(tree, q, needed) if tree.loops else needed) - lost
    passive: Array = springs - lost - load_losses(tree, load, ways)
    return passive


def passive_under_torque(tree: Tree, q: Array, v: Array, tau: Array, *, smoothing: Sequence[float] = ()) -> Array:
    """(nv,): the passive forces while the motors give `tau`, as a simulation has them.

    `smoothing` has a speed for each of the `sliding_rates`, under which its dry friction fades smoothly.
    """
    rates = sliding_rates(tree, q, v)
    ways = rates / np.sqrt(rates * rates + np.square(smoothing)) if smoothing else np.sign(rates)
    lost = losses(tree, q, v, ways)
    left = tau - lost  # It is load + way·load_friction·|load|, and so has the load's sign.
    load = left / (1 + reflected(tree, "load_friction") * ways[: tree.nv] * np.sign(left))
    passive: Array = spring_torque(tree, q) - lost - load_losses(tree, load, ways)
    return passive


def sliding_rates(tree: Tree, q: Array, v: Array) -> Array:
    """(nv + tendons,): the rates of all that can rub."""
    return join(v, tendon_moments(tree, q) @ v) if tree.tendons else v


def damping_losses(tree: Tree, q: Array, v: Array) -> Array:
    """(nv,): the joint forces that it takes to overcome the damping."""
    lost = _scaled(reflected(tree, "damping"), v)
    if any(damping := [tendon.damping for tendon in tree.tendons]):
        moments = tendon_moments(tree, q)
        lost = lost + (np.array(damping) * (moments @ v)) @ moments
    return lost


def losses(tree: Tree, q: Array, v: Array, ways: Array) -> Array:
    """(nv,): the joint forces that it takes to overcome the damping, and the dry friction under no load."""
    own = ways[: tree.nv]
    lost: Array = damping_losses(tree, q, v) + _scaled(reflected(tree, "friction"), own)
    stiction = reflected(tree, "stiction")
    if len(sticky := np.flatnonzero(may_be_nonzero(stiction))):
        lost[sticky] += (
            stiction[sticky] * own[sticky] * _fading(v[sticky], reflected(tree, "stribeck_velocity")[sticky])
        )
    if any(friction := [tendon.friction for tendon in tree.tendons]):
        lost = lost + (np.array(friction) * ways[tree.nv :]) @ tendon_moments(tree, q)
    return lost


def load_losses(tree: Tree, load: Array, ways: Array) -> Array:
    """(nv,): the joint forces that it takes to overcome the dry friction of these loads."""
    return _scaled(reflected(tree, "load_friction"), abs(load) * ways[: tree.nv])


def stribeck(v: Array, velocity: Array) -> Array:
    """The share of its stiction that a joint has at `v`, with the sign of that."""
    share: Array = np.sign(v) * _fading(v, velocity)
    return share


def _fading(v: Array, velocity: Array) -> Array:
    share: Array = np.exp(-((v / velocity) ** 2))
    return share


def _scaled(coefficients: Array, values: Array) -> Array:
    """The products, which are zero for a coefficient of zero even if the value is not finite."""
    products = np.zeros_like(values)
    (acting,) = np.nonzero(may_be_nonzero(coefficients))
    products[acting] = coefficients[acting] * values[acting]
    return products
