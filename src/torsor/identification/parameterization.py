"""Coordinates in which the model as it was is at zero, and what is physically possible is a convex set.

A link's pseudo-inertia, J = ∫ [x, 1]·[x, 1]ᵀ dm, is positive definite just if some body has it (Wensing, Kim and
Slotine 2018). With the file's J = L·Lᵀ, the link's ten coordinates are those of S − 1, where the new J is L·S·Lᵀ.
"""

import numpy as np
from scipy.linalg import block_diag

from torsor.arguments import Array
from torsor.identification.base_parameters import Regression
from torsor.identification.samples import Samples, rms
from torsor.inertia import MassProperties
from torsor.inertia.tensor import inertia_of, with_least_spread
from torsor.robot import Robot

_PAYLOAD_PULL = 2.0  # Nothing is known of a payload: this only keeps it possible.
_LOAD_FRICTION = 0.2  # What a gear may be expected to lose of its load.
_THINNEST = 1e-3  # Of a link's largest second moment. The fit starts inside what is possible, and not on its edge.
_POINT = 0.01  # m. The radius of gyration of a link that is given as a point.


def _symmetric_basis() -> Array:
    E = np.zeros((10, 4, 4))
    i, j = np.triu_indices(4)
    E[range(10), i, j] = E[range(10), j, i] = np.where(i == j, 1.0, np.sqrt(0.5))
    return E


BASIS = _symmetric_basis()  # Orthonormal.


class Unknowns:
    """The regression's Δ is `shift` + `scaling` @ x. A joint's term is its old value plus `units` times its x."""

    def __init__(self, regression: Regression, log: Samples, spread: float) -> None:
        self.regression = regression
        robot = regression.robot
        own = {link.name: link for link in robot.model.links}
        self.factors = np.zeros((len(regression.links), 4, 4))
        shifts = []
        for L, name in zip(self.factors, regression.links, strict=True):
            link = own.get(name)
            body = _guess(robot) if link is None else MassProperties(link.mass, link.center_of_mass, link.inertia)
            L[...] = _factor(body)
            shifts.append(_linear(L @ L.T) - (0 if link is None else robot.inertial_parameters(links=name)))
        self.pulls = np.array([_PAYLOAD_PULL if name not in own else spread**-2 for name in regression.links])
        self.start = 10 * len(regression.links)  # Where the joints' terms are in x.

        torque = rms(log.tau)
        torque = 0.5 * np.where(torque > 0, torque, 0.1 * torque[torque > 0].min(initial=1.0))
        usual = np.where(robot.model.coordinates.turning(), 0.5, 0.1)
        rates = {"armature": np.maximum(rms(log.a), 2 * usual), "damping": np.maximum(rms(log.v), usual)}
        rates["load_friction"] = torque / _LOAD_FRICTION
        units = {term: torque / rates.get(term, 1.0) for term in regression.terms}
        tendons = {tendon.name: tendon for tendon in robot.model.tendons}
        of_motors = [(name, term) for name in regression.motors for term in regression.motor_terms]
        self.motor_names = [f"{name}.{term}" for name, term in of_motors]
        least = [units[term][regression.motors[name] != 0].min() for name, term in of_motors]
        self.units: Array = np.append(list(units.values()), least)
        old = [_joint_values(robot, term) for term in regression.terms]
        self.old = np.append(old, [getattr(tendons[name], term) for name, term in of_motors])
        self.is_bounded: Array = regression.kinds[self.start :] != "offset"
        self.shift = np.concatenate([*shifts, np.zeros(len(self.units))])
        self.scaling = block_diag(*(_linear(L @ BASIS @ L.T).T for L in self.factors), np.diag(self.units))

    def ratios(self, x: Array) -> Array:
        """(..., links, 4, 4): S."""
        return np.eye(4) + matrices(x[..., : self.start])

    def terms(self, x: Array) -> Array:
        return np.asarray(self.old + self.units * x[..., self.start :])

    def change(self, x: Array) -> Array:
        return np.asarray(self.shift + self.scaling @ x)

    def base_change(self, x: Array) -> Array:
        return np.asarray(self.regression.regrouping @ self.change(x))

    def named(self, x: Array) -> dict[str, Array]:
        """The parameters by name, as in `robot.parameters`, and "JOINT.offset". `x` may have leading axes."""
        regression = self.regression
        robot = self.regression.robot
        values = {}
        pseudo = self.factors @ self.ratios(x) @ self.factors.mT
        for name, J in zip(regression.links, np.moveaxis(pseudo, -3, 0), strict=True):
            mass = J[..., 3, 3]
            center = J[..., :3, 3] / J[..., 3, 3, None]
            spread = J[..., :3, :3] - center[..., :, None] * J[..., None, 3, :3]
            values[f"{name}.mass"], values[f"{name}.center_of_mass"] = mass, center
            values[f"{name}.inertia"] = inertia_of((spread + spread.mT) / 2)
        terms, of_motors = np.split(self.terms(x), [len(regression.terms) * robot.nv], axis=-1)
        terms = terms.reshape(*x.shape[:-1], len(regression.terms), robot.nv)
        for joint in robot.joint_names:
            for k, term in enumerate(regression.terms):
                own = terms[..., k, robot.v_slice(joint)]
                values[f"{joint}.{term}"] = own[..., 0] if own.shape[-1] == 1 else own
        return values | dict(zip(self.motor_names, np.moveaxis(of_motors, -1, 0), strict=True))


def matrices(x: Array) -> Array:
    """The symmetric matrix of each ten numbers."""
    return np.tensordot(x.reshape(*x.shape[:-1], x.shape[-1] // 10, 10), BASIS, 1)


def _factor(body: MassProperties) -> Array:
    largest = np.linalg.eigvalsh(body.covariance)[-1]
    floor = _THINNEST * largest if largest > 1e-10 * body.mass else body.mass * _POINT**2
    L = block_diag(np.linalg.cholesky(with_least_spread(body.covariance, floor)), np.sqrt(body.mass))
    L[:3, 3] = L[3, 3] * body.center_of_mass
    return np.asarray(L)


def _linear(J: Array) -> Array:
    """The ten inertial parameters of a pseudo-inertia."""
    i, j = np.triu_indices(3)
    return np.concatenate([J[..., 3, 3:], J[..., :3, 3], inertia_of(J[..., :3, :3])[..., i, j]], axis=-1)


def _guess(robot: Robot) -> MassProperties:
    """A payload in proportion to the robot."""
    offsets = [*(joint.pose[:3, 3] for joint in robot.model.joints), *(k.center_of_mass for k in robot.model.links)]
    mass = 0.1 * robot.mass
    radius = 0.2 * max(float(np.linalg.norm(offsets, axis=1).max()), 0.05)
    return MassProperties(mass, covariance=mass * radius**2 * np.eye(3))


def _joint_values(robot: Robot, term: str) -> Array:
    joints = robot.model.coordinates.joints.values()
    return np.zeros(robot.nv) if term == "offset" else np.concatenate([getattr(joint, term) for joint in joints])
