"""Kinematic calibration: the joints' origins and zero offsets, from measured poses or positions of a tool.

Six numbers for each origin are too many: a shift along an axis is the same before the joint as after it. So all are
fitted once, to learn the noise. Then those that the measurements reveal are chosen, and only those are changed.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array, positive, real
from torsor.errors import ArgumentError, counted, quoted
from torsor.findings import Finding
from torsor.identification.kinematic_chain import Chain, chain_of, leaders_of, path_to
from torsor.identification.kinematic_results import KinematicCalibration, ToolErrors
from torsor.model.configurations import finite
from torsor.optimization.blas_threads import one_blas_thread
from torsor.optimization.levenberg_marquardt import least_squares
from torsor.robot import Robot
from torsor.robot.robot import require_robot
from torsor.spatial import lie_groups, pose, rotation
from torsor.spatial.transforms import checked_poses

_FEWEST = 4  # Measurements.
_LEVER = 0.4  # In metres. An origin's turn is expected to be as far off as its shift, at this distance.
_ANYWHERE = 10.0  # In metres and radians: the prior of an instrument or a marker.
_LEAST_NOISE = 1e-8
_MOST_ROUNDS = 60
_OUTLIER = 5.0  # Times the median error.
_FAR = 25.0  # Times the spread. An error of that size is not the origins'.
_STRAINED = 5.0  # Likewise, for one origin's change.
_ZERO_FIRST, _FREE_FIRST = 10.0, 1e3  # Of two numbers that do the same, which one is changed.


class _Fit(NamedTuple):
    chain: Chain  # With the instrument and the marker as they were found.
    x: Array  # (origins, 6)
    noise: Array  # (6,) for a pose, and (3,) for a position.
    is_kept: Array  # (rows,)
    root: Array  # (x.size, free numbers): times its transpose, the covariance of x.
    unseen: Array  # Each row's error, in a fit that did not have it.


@one_blas_thread
def calibrate_kinematics(
    robot: Robot,
    q: ArrayLike,
    measured: ArrayLike,
    frame: str,
    *,
    instrument: bool = False,
    marker: bool = False,
    offsets_only: bool = False,
    spread: float = 0.002,
) -> KinematicCalibration:
    """Mends the origins and zero offsets of the joints that lead to `frame`, from where it was measured to be.

    q: a row for each measurement, with all the robot's positions, or those of just the joints that move the frame.
    measured: poses (rows, 4, 4) or positions (rows, 3), in the world and in metres.
    instrument: whether they are in an instrument's own frame instead, whose pose is then found too.
    marker: whether they are of a marker that is fixed somewhere on the frame, whose place is then found too.
    offsets_only: fit the joints' zeros, and leave the rest of their origins.
    spread: about how far off an origin may be, in metres. Its turn may be as far off at 0.4 m.
    """
    path = path_to(require_robot(robot), frame)
    spread = positive(spread, "spread")
    q, measured = _checked(robot, leaders_of(robot, path), q, measured)
    chain = _placed(chain_of(robot, path, q), measured, instrument=instrument, marker=marker)
    priors = np.tile(np.repeat([spread / _LEVER, spread], 3), (len(chain.origins), 1))
    is_zero = np.array([np.arange(6) == origin.zero for origin in chain.origins])
    is_ours = np.array([[origin.part is not None] * 6 for origin in chain.origins])
    priors *= is_zero if offsets_only else 1
    priors[0], priors[-1] = _ANYWHERE * bool(instrument), _ANYWHERE * bool(marker)

    nominal = _fitted(chain, measured, priors * ~is_ours, spread)
    before = _errors(nominal.chain.linearised(nominal.x)[0], measured)
    _refuse_far(before, spread, instrument=instrument, marker=marker)
    every = _fitted(nominal.chain, measured, priors, spread)
    preference = np.where(is_ours, np.where(is_zero, _ZERO_FIRST, 1.0), _FREE_FIRST)
    is_chosen = _revealed(_whitened(every, 0 * every.x) * priors.ravel(), preference.ravel()).reshape(priors.shape)
    fit = _fitted(every.chain, measured, priors * is_chosen, spread)

    doubts = np.linalg.norm(fit.root, axis=1).reshape(priors.shape)
    findings = _findings(fit, _possible(robot, path, fit, priors), is_chosen, priors * is_ours)
    errors = _sizes(before[fit.is_kept]), _sizes(fit.unseen[fit.is_kept])
    return KinematicCalibration(robot, fit.chain, fit.x, np.where(is_chosen, doubts, np.inf), *errors, findings)


def _checked(robot: Robot, joints: list[str], q: Any, measured: Any) -> tuple[Array, Array]:
    given, own = finite(real(q, "q"), "q"), robot.q_index(joints)
    if given.ndim != 2 or given.shape[1] not in (robot.nq, len(own)):
        raise ArgumentError(f"q must have a row for each measurement, of {quoted(joints)}, not shape {given.shape}.")
    q = np.tile(robot.neutral(), (len(given), 1))
    q[:, own] = given[:, own] if given.shape[1] == robot.nq else given
    measured = finite(real(measured, "measured"), "measured")
    if measured.shape not in ((len(q), 3), (len(q), 4, 4)):
        raise ArgumentError(f"measured must have shape {len(q), 3} or {len(q), 4, 4}, not {measured.shape}.")
    if len(q) < _FEWEST:
        raise ArgumentError(f"A calibration takes {_FEWEST} measurements at least, and 30 or more to be good.")
    if max(np.abs(q).max(), np.abs(measured).max()) > 1e9:
        raise ArgumentError("The measurements are too large to be in metres and radians.")
    return q, measured if measured.ndim == 2 else checked_poses(measured, "measured")


def _placed(chain: Chain, measured: Array, *, instrument: bool, marker: bool) -> Chain:
    """The chain with a first guess at the instrument's pose (Kabsch 1976), and then at the marker's rotation."""
    X = chain.linearised(np.zeros((len(chain.origins), 6)))[0]
    first = last = np.eye(4)
    if instrument:
        ours, theirs = X[:, :3, 3], measured if measured.ndim == 2 else measured[:, :3, 3]
        R = lie_groups.nearest((theirs - theirs.mean(axis=0)).T @ (ours - ours.mean(axis=0)))
        first = pose(theirs.mean(axis=0) - R @ ours.mean(axis=0), R)
    if marker and measured.ndim == 3:
        last = pose(np.zeros(3), lie_groups.nearest(np.sum((first @ X)[:, :3, :3].mT @ measured[:, :3, :3], axis=0)))
    return chain._replace(steps=[first, *chain.steps[1:-2], chain.steps[-2] @ last, np.eye(4)], marker=last)


def _errors(X: Array, measured: Array) -> Array:
    """(rows, 3) of position, or (rows, 6) with the angles first."""
    if measured.ndim == 2:
        return np.asarray(measured - X[:, :3, 3])
    return np.hstack([rotation.log(measured[:, :3, :3] @ X[:, :3, :3].mT), measured[:, :3, 3] - X[:, :3, 3]])


def _sizes(errors: Array) -> ToolErrors:
    distances = np.linalg.norm(errors[:, -3:], axis=1)
    angle = np.sqrt(3 * np.mean(errors[:, :3] ** 2)) if errors.shape[1] == 6 else np.nan
    return ToolErrors(float(np.sqrt(np.mean(distances**2))), float(distances.max()), float(angle))


def _whitened(fit: _Fit, x: Array) -> Array:
    J = fit.chain.linearised(x)[1][fit.is_kept, -len(fit.noise) :]
    return np.asarray(J / fit.noise[:, None]).reshape(-1, x.size)


def _fitted(chain: Chain, measured: Array, priors: Array, spread: float) -> _Fit:
    """Fits the numbers that have a prior, and fits them again until the noise and the outliers are settled."""
    noise = np.repeat([spread / _LEVER, spread], 3)[-3 * (measured.ndim - 1) :]
    is_kept = np.ones(len(measured), bool)
    x = np.zeros_like(priors)
    for number in range(_MOST_ROUNDS):
        chain, x = _solved(chain, x, measured, priors, noise, is_kept)
        fit, noise, unsurprising = _assessed(chain, x, measured, priors, noise, is_kept)
        if number:  # The first fit knew nothing of the noise, and is no judge of outliers.
            is_kept = unsurprising
            if np.abs(noise / fit.noise - 1).max() < 0.01 and np.array_equal(is_kept, fit.is_kept):
                break
    return fit


def _in_units(chain: Chain, x: Array, measured: Array, priors: Array, noise: Array) -> tuple[Array, Array]:
    """The errors in units of the noise, (rows, 3 or 6), and their slopes by the free numbers in units of the priors."""
    X, J = chain.linearised(x)
    free = np.flatnonzero(priors)
    return _errors(X, measured) / noise, J[:, -len(noise) :, free] * priors.ravel()[free] / noise[:, None]


def _with_priors(J: Array) -> Array:
    """The slopes of all these rows, and under them a row for each prior."""
    return np.vstack([*J, np.eye(J.shape[-1])])


def _solved(
    chain: Chain, x: Array, measured: Array, priors: Array, noise: Array, is_kept: Array
) -> tuple[Chain, Array]:
    """The most likely x for one noise and one set of rows. The instrument's and the marker's go into the chain."""
    is_free = priors > 0

    def numbers(z: Array) -> Array:
        whole = np.zeros_like(priors)
        whole[is_free] = z * priors[is_free]
        return whole

    def linearised(z: Array) -> tuple[Array, Array]:
        errors, J = _in_units(chain, numbers(z), measured, priors, noise)
        return np.append(errors[is_kept], -z), _with_priors(J[is_kept])

    x = numbers(least_squares(linearised, x[is_free] / priors[is_free], 1e-4))
    moved = chain.moved(x[0], x[-1])
    x[[0, -1]] = 0.0
    return moved, x


def _assessed(
    chain: Chain, x: Array, measured: Array, priors: Array, noise: Array, is_kept: Array
) -> tuple[_Fit, Array, Array]:
    """A fit with its covariance, the noise that its errors imply, and the rows that the others could have predicted."""
    errors, J = _in_units(chain, x, measured, priors, noise)
    root = np.linalg.inv(np.linalg.qr(_with_priors(J[is_kept]), mode="r"))
    hat = (J @ root) @ (J @ root).mT * is_kept[:, None, None]
    unseen = np.linalg.solve((1 + 1e-9) * np.eye(len(noise)) - hat, errors[..., None])[..., 0]
    fit = _Fit(chain, x, noise, is_kept, np.diag(priors.ravel())[:, priors.ravel() > 0] @ root, unseen * noise)

    freedom = (1 - np.diagonal(hat, axis1=1, axis2=2))[is_kept].reshape(-1, len(noise) // 3, 3).sum(axis=(0, 2))
    squares = np.sum(errors[is_kept].reshape(-1, len(noise) // 3, 3) ** 2, axis=(0, 2))
    implied = np.maximum(noise * np.repeat(np.sqrt((squares + 1) / (freedom + 1)), 3), _LEAST_NOISE)

    surprise = np.sqrt(np.maximum(np.sum(errors * unseen, axis=1), 0))
    doubt = np.sqrt(1 + np.sum((J @ root) ** 2, axis=(1, 2)) * ~is_kept / len(noise))
    return fit, implied, surprise / doubt <= _OUTLIER * max(np.median(surprise), np.min(_LEAST_NOISE / noise))


def _revealed(J: Array, preference: Array) -> Array:
    """QR with pivoting, for as long as a column that is left says more than its prior does."""
    left = np.asarray(np.linalg.qr(J, mode="r"))
    floor = max(1.0, 1e-9 * np.abs(left).max(initial=0))
    is_chosen = np.zeros(J.shape[1], bool)
    while ((lengths := np.linalg.norm(left, axis=0)) > floor).any():
        k = np.argmax(lengths * preference * (lengths > floor))
        is_chosen[k] = True
        left = left - np.outer(left[:, k], left[:, k] @ left) / lengths[k] ** 2
    return is_chosen


def _possible(robot: Robot, path: list[Any], fit: _Fit, priors: Array) -> int:
    """How many numbers such measurements would reveal, in poses all over the robot's reach."""
    q = robot.integrate(robot.neutral(), np.random.default_rng(0).normal(size=(priors.size, robot.nv)))
    chain = chain_of(robot, path, q)
    chain.steps[-2] = chain.steps[-2] @ fit.chain.marker
    everywhere = fit._replace(chain=chain, is_kept=np.ones(len(q), bool))
    return int(_revealed(_whitened(everywhere, 0 * fit.x) * priors.ravel(), np.ones(priors.size)).sum())


def _refuse_far(errors: Array, spread: float, *, instrument: bool, marker: bool) -> None:
    distance = np.median(np.linalg.norm(errors[:, -3:], axis=1))
    angle = np.median(np.linalg.norm(errors[:, :-3], axis=1))
    if max(distance, angle * _LEVER) > _FAR * spread:
        causes = ["their units, and those of the joints", "the frame", "the order of a quaternion"][: 2 + bool(angle)]
        advice = " If they are in an instrument's frame, give instrument=True or --instrument." * (not instrument)
        advice += " If they are of a marker, give marker=True or --marker." * (not marker)
        turned = f" and {angle:.3g} rad" if angle else ""
        raise ArgumentError(
            f"The measurements are {distance:.3g} m{turned} from the model, which small errors in its origins cannot "
            f"explain. Check {'; '.join(causes)}.{advice} If the model is so far off, give a larger spread."
        )


def _findings(fit: _Fit, possible: int, is_chosen: Array, priors: Array) -> list[Finding]:
    findings = []
    if len(dropped := np.flatnonzero(~fit.is_kept)):
        rows = ", ".join(map(str, dropped[:10])) + ", …" * (len(dropped) > 10)
        message = f"{counted(len(dropped), 'measurement')} left out, as too far from the rest: from 0, row {rows}."
        findings.append(Finding("warning", "outliers", message))
    message = (
        f"such measurements can show {possible} numbers, and these reveal {is_chosen.sum()}. The rest stay as they are."
    )
    if is_chosen.sum() < 0.9 * possible:
        findings.append(Finding("warning", "little-excitation", f"{message} Measure more poses, and turn every joint."))
    elif fit.is_kept.sum() * len(fit.noise) < 2 * is_chosen.sum():
        findings.append(Finding("warning", "little-excitation", f"{message} So few leave the noise in the fit."))
    else:
        findings.append(Finding("info", "base-parameters", message))
    is_strained = np.max(np.abs(fit.x) / np.where(priors, priors, np.inf), axis=1) > _STRAINED
    if names := [o.part.name for o, far in zip(fit.chain.origins, is_strained, strict=True) if far and o.part]:
        message = f"{quoted(names)} moved by over {_STRAINED:g} times the spread. Check for an instrument or a marker."
        findings.append(Finding("warning", "large-change", message))
    return findings
