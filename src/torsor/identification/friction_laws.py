"""Whether a log's friction depends on load and on low speed, and the speed at which its stiction fades.

Each joint is fitted on its own, so a wrong scale on its torques changes nothing here.
"""

from typing import NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.dynamics.passive import stribeck
from torsor.identification.base_parameters import Regression
from torsor.identification.robust_least_squares import lone_fit
from torsor.identification.samples import LEAST_ROWS, Samples
from torsor.robot.motor_sizing import drive_loads

_SPEEDS = np.geomspace(0.005, 0.3, 64)  # Of a joint's top speed. Slower is not logged, and faster passes for damping.
_WORTH, _SURE = 0.03, 25.0  # A term must explain this share of a joint's residual, and this many times its variance.


class FrictionLaw(NamedTuple):
    terms: set[str]  # Those that the log shows at some joint.
    velocities: Array  # (nv,): Stribeck's,
    doubts: Array  # and their standard deviations.
    loads: Array  # (rows, nv), in the unit of the log's torques.

    def columns(self, v: Array) -> dict[str, Array]:
        return {"load_friction": np.abs(self.loads) * np.sign(v), "stiction": stribeck(v, self.velocities)}


def friction_law(whole: Regression, log: Samples) -> FrictionLaw:
    """The law of friction that a log shows. `whole` has the links and Coulomb's terms."""
    robot = whole.robot
    Y = whole.columns(log.q, log.v, log.a)
    rigid = drive_loads(robot, log.q, log.v, log.a)
    usual = np.where(robot.model.coordinates.turning(), 0.05, 0.01)
    law = FrictionLaw(set(), usual, usual.copy(), rigid.copy())
    for j in range(robot.nv):
        if (rows := ~np.isnan(log.tau[:, j])).sum() >= LEAST_ROWS:
            v = log.v[rows, j]
            is_rigid = (whole.kinds[whole.base] != "damping") & (whole.kinds[whole.base] != "friction")
            others = Y[rows, j][:, ~is_rigid]
            terms, law.velocities[j], law.doubts[j], law.loads[rows, j] = _of_joint(
                np.column_stack([Y[rows, j][:, is_rigid], rigid[rows, j]]), others, v, log.tau[rows, j]
            )
            law.terms.update(terms)
    return law


def _of_joint(rigid: Array, coulomb: Array, v: Array, tau: Array) -> tuple[set[str], float, float, Array]:
    """Alternates between the load, which the rigid columns give, and the friction that goes with it."""
    speeds = _SPEEDS * np.quantile(np.abs(v), 0.99)
    curves = stribeck(v[:, None], speeds)
    plain = np.column_stack([rigid, coulomb])
    extra = np.zeros((len(v), 0))
    for _ in range(3):
        change, weights = lone_fit(np.column_stack([plain, extra]), tau)
        load = rigid @ change[: rigid.shape[1]]
        bearing = np.abs(load) * np.sign(v)
        left = _beyond(plain * weights[:, None], np.column_stack([tau, bearing, curves]) * weights[:, None])
        unloaded = _beyond(left[:, 1:2], np.delete(left, 1, axis=1))
        gains = _explained(unloaded[:, 1:], unloaded[:, 0])
        best = int(gains.argmax())
        extra = np.column_stack([bearing, curves[:, best]])
    unstuck = _beyond(left[:, 2 + best, None], left[:, :2])
    found = {"stiction": gains[best], "load_friction": _explained(unstuck[:, 1:], unstuck[:, 0])[0]}
    least = max(_WORTH * np.sum(left[:, 0] ** 2), _SURE)
    near = speeds[gains >= gains[best] - 1]
    doubt = max(np.ptp(near) / 2, speeds[best] * (_SPEEDS[1] / _SPEEDS[0] - 1) / 2)
    return {term for term, gain in found.items() if gain > least}, speeds[best], doubt, load


def _beyond(A: Array, B: Array) -> Array:
    """What the columns of A cannot make of those of B."""
    A = A / (np.linalg.norm(A, axis=0) + 1e-9 * np.abs(A).max() + 1e-300)
    return np.asarray(B - A @ np.linalg.lstsq(A.T @ A, A.T @ B, rcond=1e-12)[0])


def _explained(columns: Array, y: Array) -> Array:
    """By how much each column alone, with a factor that is not negative, lessens the sum of squares."""
    return np.asarray(np.maximum(y @ columns, 0) ** 2 / (np.sum(columns**2, axis=0) + 1e-300))
