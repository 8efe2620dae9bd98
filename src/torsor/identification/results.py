"""What an identification gives."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array, random_source, real, whole_number
from torsor.findings import Finding, Report
from torsor.identification.base_parameters import LAW_TERMS, Regression
from torsor.identification.posterior import Posterior
from torsor.identification.samples import rms
from torsor.identification.tables import Table, tables
from torsor.identification.torques import logged_torques, with_values
from torsor.identification.validation import HeldOut
from torsor.inertia import MassProperties
from torsor.optimization.blas_threads import one_blas_thread
from torsor.records import read_only
from torsor.robot import Robot

_NOT_NEGATIVE = ("armature", "damping", "friction", *LAW_TERMS)
_MOST_LOST = 0.99  # Of a drive's load.
_UNREVEALED = 0.7  # Of the doubt that there was before the log. Above it, over half of the variance is left.


class TorqueErrors(NamedTuple):
    """The torques and their errors, each (nv,) and an RMS over the held-out rows. A joint that is still has NaN."""

    torque: Array
    """The measured torques."""
    before: Array
    """The errors of the model before the fit."""
    after: Array
    """The errors of the fitted model."""


class Identification:
    """A fitted robot, with how well it fits and how sure it is. It prints as tables, and it pickles."""

    def __init__(
        self,
        posterior: Posterior,
        held_out: HeldOut,
        findings: Iterable[Finding],
        searched: Mapping[str, tuple[Array, Array]],
    ) -> None:
        """`searched` has the parameters that are not linear, each with its standard deviation."""
        self._posterior = posterior
        self._held_out = held_out
        regression = posterior.unknowns.regression
        values = posterior.unknowns.named(posterior.x)
        doubts = posterior.deviations(posterior.root)
        for name in _of_joints(values, _NOT_NEGATIVE):  # The barrier stops just short of 0.
            values[name] = np.where(values[name] < 0.01 * doubts[name], 0.0, values[name])
        values |= {name: np.minimum(values[name], _MOST_LOST) for name in _of_joints(values, ("load_friction",))}
        self._values = values | {name: value for name, (value, _) in searched.items()}
        self._doubts = doubts | {name: doubt for name, (_, doubt) in searched.items()}
        self._report = Report(findings)
        self._robot = with_values(regression.carrying, values)

    def __repr__(self) -> str:
        before, after = (
            np.sqrt(np.nansum(error**2)) / np.sqrt(np.nansum(self.errors.torque**2)) for error in self.errors[1:]
        )
        return f'<Identification of "{self._robot.name}": held-out error {before:.2%} before, {after:.2%} after>'

    def __str__(self) -> str:
        return "\n\n".join([*map(str, tables_of(self)), str(self._report)])

    @property
    def robot(self) -> Robot:
        """A fitted copy, with any payload attached. A `Robot` has no place for the `offsets`."""
        return self._robot

    @property
    def payload(self) -> MassProperties | None:
        """The payload that was fitted, in the frame that was named."""
        name = regression_of(self).payload
        fields = ("mass", "center_of_mass", "inertia")
        return None if name is None else MassProperties(*(self._robot.parameters[f"{name}.{key}"] for key in fields))

    @property
    def offsets(self) -> Array:
        """(nv,): what each joint's sensor reads beyond its torque, in N·m or N."""
        found = [np.ravel(self._values[name]) for name in _of_joints(self._values, ("offset",))]
        return read_only(np.concatenate(found) if found else np.zeros(self._robot.nv))

    @property
    def report(self) -> Report:
        """What was derived or left out, what the log could not reveal, and any reason to doubt the fit."""
        return self._report

    @property
    def errors(self) -> TorqueErrors:
        """The RMS `torque` on rows that were held out, and the errors there `before` and `after` the fit.

        Each is (nv,), in N·m or N.
        """
        tau = self._held_out.log.tau
        before, after = self._held_out.before, self._held_out.after
        is_still = np.isnan(tau).all(axis=0)
        return TorqueErrors(*(np.where(is_still, np.nan, rms(x)) for x in (tau, tau - before, tau - after)))

    @property
    def parameters(self) -> Mapping[str, Any]:
        """The parameters that were fitted, named as in `robot.parameters`, and each "JOINT.offset"."""
        return _shown(self._values)

    @property
    def uncertainty(self) -> Mapping[str, Any]:
        """The standard deviation of each of `parameters`."""
        return _shown(self._doubts)

    @property
    def unrevealed(self) -> tuple[str, ...]:
        """The `parameters` of which the log says less than was known before."""
        return tuple(name for name, entries in self._unrevealed().items() if entries.all())

    def predict(self, q: ArrayLike, v: ArrayLike, a: ArrayLike) -> Array:
        """(..., nv): the torques that the log would have, in N·m or N, with friction, springs and the offsets."""
        robot = self._robot
        state = real(q, "q", (robot.nq,)), real(v, "v", (robot.nv,)), real(a, "a", (robot.nv,))
        return np.asarray(logged_torques(robot, *state) + self.offsets)

    @one_blas_thread
    def sample(self, rng: np.random.Generator | int | None, size: int) -> dict[str, Array]:
        """Other robots that fit the log about as well, all physically possible.

        It is `{name in robot.parameters: array}`, each with a leading axis of `size`. Take the same row of each.
        It has only what a simulation can set: no stiction, load friction or coupled motor.
        """
        size = whole_number(size, "size", 0)
        source, _ = random_source(rng, None)
        posterior = self._posterior
        values = posterior.unknowns.named(posterior.draws(source, size))
        fixed = {*posterior.unknowns.motor_names, *_of_joints(values, ("offset", *LAW_TERMS))}
        values = {name: value for name, value in values.items() if name not in fixed}
        bounded = _of_joints(values, _NOT_NEGATIVE)
        return values | {name: np.maximum(values[name], 0.0) for name in bounded}

    @one_blas_thread
    def _unrevealed(self) -> dict[str, Array]:
        prior = self._posterior.deviations(self._posterior.prior_root)
        prior |= {name: value for name, value in self._values.items() if name not in prior}
        return {name: np.ravel(doubt > _UNREVEALED * prior[name]) for name, doubt in self._doubts.items()}


def held_out_of(fit: Identification) -> HeldOut:
    return fit._held_out


def regression_of(fit: Identification) -> Regression:
    return fit._posterior.unknowns.regression


def tables_of(fit: Identification) -> list[Table]:
    return tables(regression_of(fit), fit.errors, fit._values, fit._doubts, fit._unrevealed())


def _of_joints(values: Mapping[str, Array], terms: tuple[str, ...]) -> list[str]:
    return [name for name in values if name.rpartition(".")[2] in terms]


def _shown(values: Mapping[str, Array]) -> dict[str, Any]:
    return {name: read_only(value) if np.ndim(value) else float(value) for name, value in values.items()}
