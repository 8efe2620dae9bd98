"""Chooses how much to smooth a log, by which rates explain its torques best."""

import numpy as np

from torsor.errors import ArgumentError, counted
from torsor.findings import Finding
from torsor.identification.regression import Regression
from torsor.identification.samples import LEAST_ROWS, Samples, sliding, with_rates
from torsor.identification.squares import pilot_fit, some_rows
from torsor.robot.differentiation import centred, gaps, window_of
from torsor.tracing import Array

_WINDOWS = (5, 9, 17, 33, 65, 129, 257, 513, 1025)  # In rows.
_WORTH = 0.01  # Of the residual. A longer window must gain this much.


def completed_log(
    regression: Regression, log: Samples, moves: Array, smooth: float | None
) -> tuple[Samples, list[Finding]]:
    """With all its rates. Logged velocities are passed over if those from the positions do better, as late ones are."""
    if not (np.isnan(log.v[0]).any() or np.isnan(log.a[0]).any()):
        return sliding(log, moves), []
    windows = list(_WINDOWS) if smooth is None else [window_of(log.t, smooth)]
    windows = [size for size in windows if len(centred(log.t, size)) >= max(LEAST_ROWS, 0.6 * len(log.t) * (size > 5))]
    if not windows:
        raise ArgumentError("The log has too few rows between its gaps to derive rates from. Smooth over less time.")
    choices, findings = [log], []
    if not np.isnan(log.v[0]).all():
        choices.append(log._replace(v=np.broadcast_to(np.nan, log.v.shape)))
    tried = [_best_window(regression, choice, moves, windows) for choice in choices]
    chosen = int(tried[-1][0] < tried[0][0] - 5 * _WORTH)
    if chosen:
        message = "the logged velocities are not used: those from the positions explain the torques better."
        findings.append(Finding("info", "velocities-unused", message))
    window = tried[chosen][1]
    done = with_rates(regression.robot, choices[chosen], window)
    seconds, holes = (window - 1) * np.median(np.diff(log.t)), int(gaps(log.t).sum())
    message = f"the rates were derived over {seconds:.3g} s around each row"
    message += f", and not across the log's {counted(holes, 'gap')}." if holes else "."
    return sliding(done, moves), [*findings, Finding("info", "derived", message)]


def _best_window(regression: Regression, log: Samples, moves: Array, windows: list[int]) -> tuple[float, int]:
    """The mean logarithm of the joints' residuals, and the window that leaves it."""
    rows = centred(log.t, windows[-1])
    rows, best = rows[some_rows(regression, len(rows), 1000)], (np.inf, 0)
    for window in windows:
        probe = sliding(with_rates(regression.robot, log, window, rows), moves)
        misfit = float(np.log(pilot_fit(regression, probe, rounds=4).noise[moves]).mean())
        if misfit < best[0] - _WORTH:
            best = misfit, window
        elif window > 4 * best[1]:
            break
    return best
