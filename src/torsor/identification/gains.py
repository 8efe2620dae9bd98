"""Finds the gains of a robot's drives, from its currents with and without a known payload (Gautier and Briot 2014)."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from torsor.arguments import Array, positive
from torsor.errors import ArgumentError, quoted
from torsor.findings import Finding, Report
from torsor.identification.base_parameters import TERMS, Regression, check_robot
from torsor.identification.drives import Drives, found, with_coupled_motors
from torsor.identification.log_diagnostics import past_limits
from torsor.identification.preparation import Prepared, prepared
from torsor.identification.samples import Samples, checked_samples, checked_smooth, rms
from torsor.identification.scales import Scales, equations_of, fitted_scales, motor_rows, rough_factors
from torsor.inertia import MassProperties
from torsor.optimization.blas_threads import one_blas_thread
from torsor.robot import Robot

_ROWS = 10_000  # Of each log.
_FIRST_SMOOTH = 0.05  # In seconds. Until the gains are roughly known, the torques cannot say what is best.
_CENTRE, _INERTIA, _UNKNOWN = 1e-3, 0.05, 0.2  # How far off a payload may be: in m, as a share, and in m if not given.
_WIDE = 2.0  # The prior of a gain's logarithm.
_NOTED, _REFUSED = 2.0, 5.0  # In spreads: how far the robot's weight may be from its file's.
_EXCESS, _MISFIT = 300.0, 0.03  # In χ² a row, and as a share of the currents. Past both, the logs fit no robot.
_DOUBTFUL = 0.02  # Of a gain.


@one_blas_thread
def drive_gains(
    robot: Robot,
    bare: Any,
    loaded: Any,
    payload: float | MassProperties,
    frame: str,
    *,
    drives: Drives | None = None,
    spread: float = 0.3,
    smooth: float | None = None,
) -> Drives:
    """The `drives`, with the gains that turn a robot's logged currents into torques.

    `bare` and `loaded` are logs without and with the payload: each as `read_log` gives it, with the currents as `.tau`,
    or a tuple (q, v, a, currents, t) as `identify` takes. They may be of different motions.
    payload: its mass in kg. Or its `MassProperties` in `frame`, where its centre or its inertia is known too.
    drives: the ratios and couplings. With none, a gain is the torque at the joint. The other options are `identify`'s.
    """
    check_robot(robot)
    drives = Drives(robot) if drives is None else drives
    robot, motors = with_coupled_motors(robot, drives)
    body = payload if isinstance(payload, MassProperties) else MassProperties(positive(payload, "The payload's mass"))
    spread = positive(spread, "spread")
    smooth = None if smooth is None else checked_smooth(smooth)
    Regression(robot, links=False, terms=(), payload=frame)  # It checks the frame.
    whole = Regression(robot, links=True, terms=TERMS, payload=None, motors=motors)
    logs = [_arrays(log, name) for name, log in (("bare", bare), ("loaded", loaded))]

    def ready(k: int, drives: Drives, smooth: float | None, is_timed: bool) -> Prepared:
        log = checked_samples(robot, *logs[k], drives)
        for fault in past_limits(robot, log):
            raise ArgumentError(f"In the {('bare', 'loaded')[k]} log, {fault.message}")
        return prepared(whole, log, smooth, is_timed=is_timed and logs[k][-1] is not None, most=_ROWS)

    def scaled(drives: Drives, factors: Array) -> Drives:
        return found(drives, drives.gains / factors, drives.uncertainty, drives.report)

    signs, sizes = rough_factors(whole, ready(0, drives, _FIRST_SMOOTH, False).some, drives.couplings)
    drives = scaled(drives, signs * np.nan_to_num(sizes, nan=np.nanmedian(sizes) if np.isfinite(sizes).any() else 1.0))
    for is_last in (False, True):
        pair = [ready(k, drives, smooth if is_last else _FIRST_SMOOTH, is_last) for k in range(2)]
        scales = _scales(whole, pair, drives.couplings, body, frame, spread)
        findings = _weighed(whole, pair[0].some, drives.couplings, scales, spread)
        drives = scaled(drives, scales.factors)
    shares = np.sqrt(np.diagonal(scales.covariance))
    report = Report([*findings, *_unrevealed(robot, shares)])
    return found(drives, drives.gains, shares * np.abs(drives.gains), report)


def _arrays(log: Any, name: str) -> tuple[Any, Any, Any, Any, Any]:
    if hasattr(log, "q") and hasattr(log, "tau"):
        log = tuple(getattr(log, key, None) for key in ("q", "v", "a", "tau", "t"))
    if not isinstance(log, tuple | list) or len(log) not in (4, 5):
        raise ArgumentError(f"The {name} log must be what read_log gives, or a tuple (q, v, a, currents, t).")
    q, v, a, currents, t = (*log, None)[:5]
    return q, v, a, currents, t


def _scales(
    whole: Regression, pair: list[Prepared], couplings: Array, body: MassProperties, frame: str, spread: float
) -> Scales:
    """The payload's mass is exact. The rest of it is fitted, near to what was given."""
    size = np.maximum(*(rms(each.some.tau) for each in pair))
    bare, loaded = (motor_rows(whole, each.some, each.law, couplings, spread, size) for each in pair)
    carrying = whole.robot.attach(body, frame)
    (name,) = set(carrying.link_names) - set(whole.robot.link_names)
    Y = np.linalg.inv(couplings.T) @ carrying.regressor(*pair[1].some[1:4], links=name)
    values = carrying.inertial_parameters(links=name)
    has_inertia = body.covariance.any()
    centre = _CENTRE if has_inertia or body.center_of_mass.any() else _UNKNOWN
    inertia = _INERTIA * np.abs(values[4:]).max() if has_inertia else body.mass * _UNKNOWN**2
    free = Y[..., 1:] * np.repeat([body.mass * centre, inertia], [3, 6])
    loaded = loaded._replace(known=loaded.known + Y @ values, own=np.concatenate([loaded.own, free], axis=-1))
    nv = whole.robot.nv
    equations = equations_of([bare, loaded], is_wary=False)
    scales = fitted_scales(equations, np.ones(nv), np.eye(nv), _WIDE)
    excess = max(scales.cost / max(len(equations.motor), 1), 1.0)  # Over what each motor's own noise would leave.
    if excess > _EXCESS and scales.cost > _MISFIT**2 * np.sum(equations.measured**2):
        raise ArgumentError(
            f'No gains were found: the logs do not differ by {body.mass:g} kg at "{frame}". Check that the loaded log '
            "has the payload and the bare one does not, the joints' order and directions, and any couplings."
        )
    return scales._replace(covariance=excess * scales.covariance)


def _unrevealed(robot: Robot, shares: Array) -> Iterator[Finding]:
    names = np.array(robot.model.coordinates.labels(velocities=True), object)
    if (weak := (shares > _DOUBTFUL) & np.isin(robot.model.coordinates.owners(), robot.actuated)).any():
        doubts = ", ".join(f"{share:.0%}" for share in shares[weak])
        message = (
            f"the logs leave the gains of {quoted(names[weak])} in doubt by {doubts}. "
            "Use a heavier payload, mounted off the last axis, and a wider motion."
        )
        yield Finding("warning", "unrevealed", message)


def _weighed(whole: Regression, bare: Samples, couplings: Array, scales: Scales, spread: float) -> list[Finding]:
    """Holds the gains against the file's masses, at the joint that bears the most."""
    sizes = rough_factors(whole, bare, couplings)[1] / scales.factors
    loads = rms(whole.robot.inverse_dynamics(bare.q, bare.v, bare.a))
    size = sizes[np.argmax(np.where(np.isnan(sizes), 0, loads))]
    message = (
        f"by this payload the robot weighs {size:.2g} times what its file says. Check the payload's mass, and that the "
        "loaded log has it and the bare one does not. If the file is so far off, give a larger spread."
    )
    if (spreads := abs(np.log(size)) / np.log(1 + spread)) > _REFUSED:
        raise ArgumentError(f"No gains were found: {message}")
    return [Finding("warning", "model-off", message)] if spreads > _NOTED else []
