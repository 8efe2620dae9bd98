"""Puts a snapshot back into a simulation, or into some of its worlds."""

import copy
import weakref
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.collision.broadphase.space import Contact, grow
from torsor.compiler import zeros
from torsor.compiler.lang.memory import span, table
from torsor.errors import ArgumentError
from torsor.simulation.access.restarts import FlagRows, StoredWorlds, WordRows, put_back
from torsor.simulation.build.height_fields import SUFFIX
from torsor.simulation.build.layout import Layout
from torsor.simulation.build.world_arrays import RINGS, WorldArrays, first_state, lengthened
from torsor.simulation.controllers import Controllers
from torsor.simulation.engine.state import AWAKE, FORGET, GO_ON
from torsor.simulation.migration.migrate import Fitted, migrate
from torsor.simulation.migration.stored_things import other_simulation
from torsor.simulation.parameters import follow_heights, put_heights
from torsor.simulation.runner import Runner
from torsor.simulation.snapshot_arrays import (
    DAMAGED,
    checked_contacts,
    fields_of,
    wholes_of,
)
from torsor.simulation.snapshots import VERSION, Snapshot, outline_of
from torsor.status import Status


class _LaidOut(NamedTuple):
    """A snapshot as `put_back` takes it. It has the addresses of one simulation's arrays, until one is replaced."""

    replacements: int
    stored: StoredWorlds
    arrays: list[Array]  # Those of the snapshot that `stored` points to.


@dataclass
class _Prepared:
    """A snapshot that has been checked against one simulation. An episode's start is restored very often."""

    states: weakref.ref[WorldArrays]
    fitted: Fitted
    contacts: Array
    laid_out: _LaidOut | None = None


def restore(runner: Runner, controllers: Controllers, snapshot: Snapshot, chosen: Array | None) -> None:
    """Restores a snapshot into the worlds with these indices, whose random streams then run on, or else into all."""
    states = runner.states
    layout = states.layout
    header = snapshot._header
    worlds = np.arange(states.count) if chosen is None else chosen
    prepared = _prepared(states, snapshot)
    arrays, varied_names, renamed, stale = prepared.fitted
    if chosen is None:  # All worlds share the heights, so a restore of some leaves them.
        _restore_heights(states, arrays)
    _bind_kernels(layout, varied_names, keeps_varied=chosen is not None)
    rings = _fitted_rings(states, arrays, worlds, may_shorten=chosen is None)
    laid_out = prepared.laid_out
    if laid_out is None or laid_out.replacements != states.replacements:
        laid_out = prepared.laid_out = _LaidOut(states.replacements, *_lay_out(states, arrays, prepared.contacts))
    left = worlds
    while len(left := left[put_back(laid_out.stored, states.rows, left) :]):
        grow(states.spaces[left[0]], Status.NO_ROOM_FOR_CONTACTS)
    for ring, rows in rings.items():
        states[ring][worlds] = rows
    for name, field in fields_of("stream", states["stream"]) if chosen is None else ():
        field[...] = arrays[name]

    for world in worlds.tolist() if runner.failures else ():
        runner.failures.pop(world, None)
    runner.failures |= {world: message for world, message in header["failures"] if world in worlds}
    runner.steps = header["steps"] if chosen is None else runner.steps
    runner.seeds |= header["seeds"] if chosen is None else {}
    memories = {renamed.get(name, name): memory for name, memory in snapshot._memories.items()}
    for name in controllers.memories.keys() & memories.keys():
        present = controllers.memories[name]
        stored = copy.deepcopy(memories[name])
        controllers.memories[name] = stored if chosen is None else _merged(present, stored, worlds, states.count)
    if not layout.sim_model["patience"]:
        states["sleep"][:] = AWAKE
    states.is_assigned[worlds] = False
    states.restarts[worlds] = GO_ON
    runner.called = -1
    if stale is not None:
        _refresh(runner, worlds[states.clocks["failure"][worlds] == 0], stale)
    elif chosen is not None and not _has_present_heights(layout, arrays):  # Its contacts were with other ground.
        follow_heights(states, worlds)


def _prepared(states: WorldArrays, snapshot: Snapshot) -> _Prepared:
    last: _Prepared | None = snapshot._prepared
    if last is None or last.states() is not states or last.fitted.arrays["memory"].shape != states["memory"].shape:
        fitted = _fitted(states, snapshot)
        last = snapshot._prepared = _Prepared(weakref.ref(states), fitted, checked_contacts(states, fitted.arrays))
    return last


def _restore_heights(states: WorldArrays, arrays: dict[str, Array]) -> None:
    fields = states.layout.fields
    stored = {link: arrays.get(link + SUFFIX, built.heights) for link, built in fields.built.items()}
    changed = {link: heights for link, heights in stored.items() if heights is not fields.present(link).heights}
    put_heights(states, {link: fields.checked(link, heights) for link, heights in changed.items()})


def _bind_kernels(layout: Layout, varied: Collection[str], *, keeps_varied: bool) -> None:
    """Gives each robot the kernels that it had. Those with and without the inertias built in round differently."""
    for entity in layout.movers:
        is_varied = entity.name in varied or (entity.is_varied and keeps_varied)
        if not entity.is_body and entity.is_varied != is_varied:
            entity.is_varied = is_varied
            layout.bind(entity)


def _fitted_rings(
    states: WorldArrays, arrays: dict[str, Array], worlds: Array, *, may_shorten: bool
) -> dict[str, Array]:
    """These worlds' rows of each stored ring whose length is not the simulation's. Both are brought to one length."""
    rings = {}
    for ring, (present, _, newest) in RINGS.items():
        if len(worlds) and (width := states[present].shape[1]) and arrays[ring].shape != states[ring].shape:
            length = max(arrays[ring].shape[1], 0 if may_shorten else states[ring].shape[1]) // width
            if length * width != states[ring].shape[1]:
                states.replace(ring, lengthened(states[ring], width, length, states.clocks["steps"] + newest))
            rings[ring] = lengthened(arrays[ring][worlds], width, length, arrays["clock.steps"][worlds] + newest)
    return rings


def _has_present_heights(layout: Layout, arrays: dict[str, Array]) -> bool:
    fields = layout.fields
    pairs = (
        (arrays.get(link + SUFFIX, built.heights), fields.present(link).heights) for link, built in fields.built.items()
    )
    return all(stored is present or np.array_equal(stored, present) for stored, present in pairs)


def _lay_out(states: WorldArrays, arrays: dict[str, Array], contacts: Array) -> tuple[StoredWorlds, list[Array]]:
    """Joins the fields into records, for all but the random streams and a ring of another length.

    The fields in `arrays` become views of those records, so that the snapshot takes no more memory than before.
    """
    rows: dict[type, list[Any]] = {int: [], bool: []}
    wholes = []
    for name, own in wholes_of(states).items():
        if name == "stream" or not own.size or (name in RINGS and arrays[name].shape != own.shape):
            continue
        wholes.append(whole := np.zeros_like(own))
        for key, field in fields_of(name, whole):
            field[...] = arrays[key]
            arrays[key] = field
        kind = bool if own.dtype == bool else int
        rows[kind].append(tuple(span(array.reshape(-1).view(kind), kind) for array in (whole, own)))
    stored = StoredWorlds(
        words=table(WordRows, rows[int]),
        flags=table(FlagRows, rows[bool]),
        contacts=contacts,
        starts=np.concatenate([[0], np.cumsum(arrays["contact_counts"])]),
        identities=np.ascontiguousarray(arrays["identities"]),
    )
    return stored, wholes


def _refresh(runner: Runner, worlds: Array, stale: Array) -> None:
    """Finds these worlds' contacts, and the readings of the sensors in a mask. The others' and the streams stay."""
    states = runner.states
    is_kept = np.repeat(~stale, np.array([len(each.labels) for each in states.layout.sensors.values()], int))
    before = {name: states[name][worlds] for name in ("readings", "samples", "stream")}
    states.is_assigned[worlds] = True
    states.restarts[worlds] = np.where(stale, FORGET, GO_ON)
    runner.refresh()
    for name, rows in before.items():
        mask = True if name == "stream" else np.resize(is_kept, rows.shape[1])
        states[name][worlds] = np.where(mask, rows, states[name][worlds])


def _fitted(states: WorldArrays, snapshot: Snapshot) -> Fitted:
    """The snapshot as this simulation lays it out, unless it is of another."""
    header, arrays = snapshot._header, snapshot._arrays
    ours, theirs = outline_of(states.layout), header["scene"]
    if snapshot._version == VERSION:
        for key, what in (("things", "bodies and robots"), ("shapes", "shapes"), ("sensors", "sensors")):
            if ours[key] != theirs.get(key):
                raise other_simulation(what)
        if abs(ours["size"] - theirs.get("size", 0.0)) > 1e-3 * ours["size"]:
            raise other_simulation("shapes' sizes")
    if ours["dt"] != theirs["dt"]:
        raise other_simulation("step")
    if "q" in arrays and arrays["q"].ndim and len(arrays["q"]) != states.count:
        raise ArgumentError(f"The snapshot has {len(arrays['q']):,} worlds, and the simulation {states.count:,}.")
    if snapshot._version == VERSION:
        return Fitted(arrays, header["varied"], {}, None)
    try:
        return migrate(states.layout, header, arrays, _as_built(states))
    except ArgumentError:
        raise
    except (LookupError, TypeError, ValueError):
        raise ArgumentError(DAMAGED) from None


def _as_built(states: WorldArrays) -> dict[str, Array]:
    """The arrays of a snapshot of the worlds as they were built, with no contacts."""
    first = first_state(states.layout)
    first["sent"] = np.tile(first["commands"], (states["sent"].shape[1] // max(len(first["commands"]), 1), 1))
    rows = {name: np.repeat(row[None], states.count, axis=0) for name, row in first.items()}
    rows |= {"clock": np.zeros_like(states.clocks), "is_aimed": np.zeros_like(states.is_aimed)}
    rows |= {name: np.zeros(states.count, np.int64) for name in ("contact_counts", "identities")}
    rows["contacts"] = zeros(Contact, 0)
    return dict(field for name, array in rows.items() for field in fields_of(name, array))


def _merged(present: Any, stored: Any, worlds: Array, count: int) -> Any:
    """A Python controller's state, with these worlds' rows put back in each array that has a row for every world."""
    if isinstance(present, dict) and isinstance(stored, dict):
        return {key: _merged(value, stored.get(key), worlds, count) for key, value in present.items()}
    if isinstance(present, list | tuple) and isinstance(stored, list | tuple) and len(present) == len(stored):
        items = [_merged(now, then, worlds, count) for now, then in zip(present, stored, strict=True)]
        return getattr(type(present), "_make", type(present))(items)
    if not (isinstance(present, np.ndarray) and present.shape[:1] == (count,)) or stored is None:
        return present
    merged = present.copy()
    merged[worlds] = np.broadcast_to(stored, present.shape)[worlds]
    return merged
