"""Reads the sensors after a step: the truth, then bias, noise and rounding, then latency."""

import math

import numpy as np

from torsor.compiler import Buffer, Vec, compiled, compiled_loop
from torsor.optimization.splitmix import uniform
from torsor.simulation.engine.quantities import Spatial
from torsor.simulation.engine.sim_model import Mechanism, SimModel
from torsor.simulation.engine.smooth_dynamics import load_at
from torsor.simulation.engine.state import FORGET, GO_ON, State, Stream
from torsor.simulation.engine.workspace import Workspace
from torsor.simulation.sensors.schedule import is_due
from torsor.spatial.compiled import clamp


@compiled_loop
def sense(model: SimModel, state: State, work: Workspace, restarts: Buffer[int], impulses: Buffer[Vec]) -> None:
    """Reads the sensors that are due. `restarts` has what each does after an assignment, and is empty after a step.

    `impulses` are those of the joints' rows.
    """
    width = len(state.readings)
    steps = state.clock.steps
    is_any_due = len(restarts) > 0
    for s in range(len(model.sensors)):
        is_any_due = is_any_due or is_due(model, state, restarts, s)
    if is_any_due:
        _find_truths(model, state, work, impulses, len(restarts) > 0)
    if work.summarize_contacts is not None:
        work.summarize_contacts(model, state, work, restarts)
    if work.read_rays is not None:
        work.read_rays(model, state, work, restarts)
    length = len(state.samples) // width
    now = state.samples[steps % length * width :]
    last = state.samples[(steps - 1) % length * width :]
    for s in range(len(model.sensors)):
        (first, stop), _, cutoff, _ = model.sensors[s]
        restart = restarts[s] if len(restarts) else GO_ON
        is_read = is_due(model, state, restarts, s)
        if not is_read and length == 1:  # With no latency, its last reading is in place.
            continue
        late = now
        if state.latencies[s]:
            late = state.samples[(steps - int(state.latencies[s] / model.h + 0.5)) % length * width :]
        for c in range(first, stop):
            now[c] = clamp(_measured(state, c, work.truths[c]), -cutoff, cutoff) if is_read else last[c]
            for k in range(length if restart == FORGET else 0):
                state.samples[k * width + c] = now[c]
            state.readings[c] = late[c]


@compiled_loop
def pass_over(model: SimModel, state: State) -> None:
    """Draws the random numbers of a reading that is not taken. Each sensor must be due at every step."""
    key, count = state.stream[0]
    for channel in state.channels:
        count += 2 * int(channel.noise > 0)
    state.stream[0] = Stream(key, count)


@compiled
def _find_truths(model: SimModel, state: State, work: Workspace, impulses: Buffer[Vec], is_trial: bool) -> None:
    """Finds all but rays and summaries. If one thing's sensors refer to another, a first pass finds where that is."""
    _sum_loads(model, state, work)
    for mechanism in model.sensing:
        for s in range(mechanism.sites.first, mechanism.sites.stop):
            work.site_loads[s] = load_at(state, s, state.clock.steps - int(not is_trial))
    if work.add_tie_loads is not None:
        work.add_tie_loads(model, state, work, impulses)
    if work.add_drag_loads is not None:
        work.add_drag_loads(model, state, work)
    for _ in range(2 if len(work.probes) else 1):
        for mechanism in model.sensing:
            _read_ideal(model, state, work, mechanism, impulses, work.mean_applied if is_trial else state.applied)
    if work.read_contacts is not None:
        work.read_contacts(model, state, work)


@compiled
def _sum_loads(model: SimModel, state: State, work: Workspace) -> None:
    loads = work.loads
    colliders = state.space.colliders.all
    for link in range(len(loads)):
        loads[link] = Spatial(Vec(0, 0, 0), Vec(0, 0, 0))
    for c in range(state.space.kept_count):
        contact = state.space.kept[c]
        force = (contact.impulse + contact.kick) / model.h
        torque = contact.point.cross(force) + contact.moment / model.h
        a, b = colliders[contact.a].filter.link, colliders[contact.b].filter.link
        loads[a] = Spatial(loads[a].angular - torque, loads[a].linear - force)
        loads[b] = Spatial(loads[b].angular + torque, loads[b].linear + force)


@compiled
def _read_ideal(
    model: SimModel, state: State, work: Workspace, mechanism: Mechanism, impulses: Buffer[Vec], applied: Buffer[Vec]
) -> None:
    first = mechanism.triples.first
    mechanism.read_sensors(
        q=state.q[mechanism.q.first :],
        v=state.v[first:],
        change=state.changes[first:],
        h=model.h,
        placement=mechanism.placement,
        gravity=state.gravity[0],
        inertias=state.link_inertias[mechanism.links.first :],
        contact_loads=work.loads[mechanism.links.first :],
        site_loads=work.site_loads[mechanism.sites.first :],
        applied=applied[first:],
        impulses=impulses[mechanism.impulses.first :],
        all_probes=work.probes,
        truths=work.truths[mechanism.channels.first :],
        poses=work.sensor_poses[mechanism.sensors.first :],
        probes=work.probes[mechanism.probes.first :],
    )


@compiled
def _measured(state: State, c: int, truth: float) -> float:
    noise, bias, resolution = state.channels[c]
    value = truth + bias
    if noise > 0:  # Box and Muller's.
        value += noise * math.sqrt(-2 * math.log(_uniform(state))) * math.cos(math.tau * _uniform(state))
    return resolution * np.floor(value / resolution + 0.5) if resolution > 0 else value


@compiled
def _uniform(state: State) -> float:
    key, count = state.stream[0]
    state.stream[0] = Stream(key, count + 1)
    return uniform(key, count)
