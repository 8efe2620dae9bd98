"""Figures of how well a model matches a log."""

from typing import TYPE_CHECKING

import numpy as np

from torsor.errors import ArgumentError
from torsor.identification import Fidelity, Identification
from torsor.limits import MAX_PLOT_ROWS
from torsor.viewing.plots.figures import Panel, Row, figure_of
from torsor.viewing.plots.joints import effort_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def fit_figure(fit: object) -> "Figure":
    if isinstance(fit, Identification):
        return _torques(fit)
    if isinstance(fit, Fidelity):
        return _horizons(fit)
    kinds = "a Recording, as `rollout` gives, an Identification or a Fidelity"
    raise ArgumentError(f"A plot is of {kinds}, not of a {type(fit).__name__}.")


def _torques(fit: Identification) -> "Figure":
    """The held-out stretches end to end, with a break between each and the next."""
    (log, before, after), coordinates = fit._held_out, fit.robot.model.coordinates
    steps, rows = np.diff(log.t, prepend=log.t[0]), []
    jumps = steps > 5 * np.median(steps)
    t, errors = np.cumsum(np.where(jumps, np.median(steps), steps)), fit.errors
    for k, name in enumerate(coordinates.labels(velocities=True)[:MAX_PLOT_ROWS]):
        quantity, unit = effort_of(coordinates.turning()[k])
        curves = np.column_stack([log.tau[:, k], before[:, k], after[:, k]])
        curves[jumps] = np.nan
        left = curves[:, :1] - curves
        panels = [
            Panel(quantity, unit, curves, title=name),
            Panel("error", unit, left * [np.nan, 1, 1], title=f"RMS {errors.before[k]:.3g} before"),
            Panel("error", unit, left * [np.nan, np.nan, 1], title=f"RMS {errors.after[k]:.3g} after"),
        ]
        rows.append(Row(panels, ("logged", "before", "after")))
    some = f", at the first {MAX_PLOT_ROWS} joints" if coordinates.nv > MAX_PLOT_ROWS else ""
    figure = figure_of(f"{fit.robot.name}: the held-out stretches of the log, end to end{some}", t, rows)
    for axes in figure.axes if not fit._is_timed else ():
        axes.set_xlabel("row", size=8.5)
    return figure


def _horizons(fit: Fidelity) -> "Figure":
    errors = {"m": ("position error", fit.position), "rad": ("angle error", fit.angle)}
    panels = [Panel(name, unit, x[:, None]) for unit, (name, x) in errors.items() if np.isfinite(x).any()]
    panels.append(Panel("score", "%", 100 * fit.score[:, None], top=104.0))
    figure = figure_of("The simulation against the log", fit.horizons, [Row(panels)])
    for axes in figure.axes:
        axes.set_xlabel("horizon [s]", size=8.5)
        axes.lines[0].set(marker="o", markersize=3, clip_on=False)
    return figure
