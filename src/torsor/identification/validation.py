"""How a fit does on rows that it has not seen."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from torsor.arguments import Array
from torsor.errors import quoted
from torsor.findings import Finding
from torsor.identification.posterior import Posterior
from torsor.identification.samples import Samples, rms
from torsor.identification.torques import logged_torques
from torsor.robot import Robot

_SPIKE, _NEIGHBOURS = 6.0, 7  # Standard deviations from the median of so many rows.
_POOR = 0.15  # Of a joint's torque, left unexplained and not noise.


class HeldOut(NamedTuple):
    """Rows that were kept from a fit, and its torques there beside those of the model as it was."""

    log: Samples  # Its spikes are NaN, since a few would swamp any RMS.
    before: Array
    after: Array
    spikes: float  # Their share of the torques.
    is_timed: bool  # If not, `log.t` numbers the rows.


def held_out_torques(robot: Robot, fit: Posterior, log: Samples, noise: Array, *, is_timed: bool) -> HeldOut:
    regression = fit.unknowns.regression
    change = fit.unknowns.base_change(fit.x)
    before = logged_torques(robot, log.q, log.v, log.a)
    blocks = map(regression.equations, log._replace(tau=np.zeros_like(before)).blocks(regression.block))
    after = np.concatenate([Y @ change - y for Y, y in blocks])
    is_spike = _jumps(log.tau - after) > _SPIKE * np.maximum(noise, 1e-3 * rms(log.tau))
    share = float(is_spike.sum() / max((~np.isnan(log.tau)).sum(), 1))
    return HeldOut(log._replace(tau=np.where(is_spike, np.nan, log.tau)), before, after, share, is_timed)


def misfits(robot: Robot, held_out: HeldOut) -> Iterator[Finding]:
    tau = held_out.log.tau
    labels = np.array(robot.model.coordinates.labels(velocities=True), object)
    if held_out.spikes:
        message = f"{100 * held_out.spikes:.2g}% of the held-out torques are spikes, which the errors leave out."
        yield Finding("info", "outliers", message)
    residual = tau - held_out.after
    count = np.maximum((~np.isnan(tau)).sum(axis=0), 1)
    products = residual[1:] * residual[:-1]  # Noise averages out of these, and what the model lacks does not.
    lasting = np.nansum(products, axis=0) / count - 3 * rms(products) / np.sqrt(count)
    is_driven = np.isin(robot.model.coordinates.owners(), robot.actuated)
    if (poor := is_driven & (lasting > (_POOR * rms(tau)) ** 2)).any():
        message = (
            f"over {_POOR:.0%} of the torque of {quoted(labels[poor])} is unexplained, and is not noise. Look for a "
            "contact, a cable or a changing load; a joint's sign, zero or unit; or a coupling to give in the drives."
        )
        yield Finding("warning", "poor-fit", message)


def _jumps(residual: Array) -> Array:
    """How far each is from its neighbours. An error that lasts is the model's, and has none."""
    jumps = np.zeros_like(residual)
    for own, column in zip(jumps.T, residual.T, strict=True):
        if (is_known := ~np.isnan(column)).any():
            own[is_known] = np.abs(column[is_known] - median_filter(column[is_known], _NEIGHBOURS, mode="mirror"))
    return jumps
