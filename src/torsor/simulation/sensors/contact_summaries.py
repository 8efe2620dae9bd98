"""Reads the "contact_summary" sensors, which count every step of their period."""

from torsor.compiler import Buffer, Vec, compiled, compiled_loop
from torsor.model.sensors import SUMMARY
from torsor.simulation.engine.sim_model import SimModel
from torsor.simulation.engine.state import State, Tally
from torsor.simulation.engine.workspace import Workspace
from torsor.simulation.sensors.contact_readings import is_touching
from torsor.simulation.sensors.schedule import is_due
from torsor.spatial.compiled import norm

_WIDTH = len(SUMMARY)


@compiled_loop
def summarize_contacts(model: SimModel, state: State, work: Workspace, restarts: Buffer[int]) -> None:
    """Counts the last step, and fills in the truths of the sensors whose period ends with it.

    One whose thing has been moved forgets its past, and reads the contacts of the step that would come next.
    """
    for s, sides, tallies in model.summaries:
        is_restart = len(restarts) > 0
        is_read = is_due(model, state, restarts, s)
        if is_restart and not is_read:
            continue
        sensor = model.sensors[s]
        rows = work.truths[sensor.channels.first : sensor.channels.stop]
        _sum_step(model, state, sides, rows)
        for k in range(tallies.stop - tallies.first):
            tally = state.tallies[tallies.first + k]
            row = rows[k * _WIDTH :]
            impulse = Vec(row[1], row[2], row[3])
            if is_restart:
                tally.air_steps = tally.contact_steps = 0
                _clear(tally)
                _write(row, row[0] > 0, impulse / model.h, norm(impulse) / model.h, Vec(0, 0, 0))
                continue
            _count(tally, row[0] > 0, impulse)
            if is_read:
                times = model.h * Vec(tally.air_steps, tally.contact_steps, tally.flight_steps)
                mean = tally.impulse / (tally.steps * model.h)
                _write(row, tally.air_steps < tally.steps, mean, tally.peak / model.h, times)
                _clear(tally)


@compiled
def _sum_step(model: SimModel, state: State, first: int, rows: Buffer[float]) -> None:
    """Starts each link's row with whether it touched in the last step, and the impulse on it."""
    for k in range(len(rows) // _WIDTH):
        row = rows[k * _WIDTH :]
        row[0] = row[1] = row[2] = row[3] = 0.0
    sides = model.sides[first:]
    for contact in state.space.kept[: state.space.kept_count]:
        if is_touching(contact):
            _add(rows, sides[contact.b], sides[contact.a], contact.impulse + contact.kick)
            _add(rows, sides[contact.a], sides[contact.b], -(contact.impulse + contact.kick))


@compiled
def _add(rows: Buffer[float], own: int, other: int, impulse: Vec) -> None:
    if own >> 1 and other & 1:
        row = rows[((own >> 1) - 1) * _WIDTH :]
        row[0] = 1.0
        row[1] += impulse.x
        row[2] += impulse.y
        row[3] += impulse.z


@compiled
def _count(tally: Tally, has_touched: bool, impulse: Vec) -> None:
    tally.steps += 1
    if has_touched:
        tally.impulse += impulse
        tally.peak = max(tally.peak, norm(impulse))
        tally.flight_steps = max(tally.flight_steps, tally.air_steps)
        tally.air_steps = 0
        tally.contact_steps += 1
    else:
        tally.air_steps += 1
        tally.contact_steps = 0


@compiled
def _clear(tally: Tally) -> None:
    tally.impulse = Vec(0, 0, 0)
    tally.peak = 0.0
    tally.steps = tally.flight_steps = 0


@compiled
def _write(row: Buffer[float], has_touched: bool, mean: Vec, peak: float, times: Vec) -> None:
    """Writes a link's row, in the order of `SUMMARY`."""
    row[0] = float(has_touched)
    row[1], row[2], row[3] = mean.x, mean.y, mean.z
    row[4] = peak
    row[5], row[6], row[7] = times.x, times.y, times.z
