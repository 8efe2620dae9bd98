"""The arrays that a snapshot has, by their stored names, and whether those of a file fit a simulation."""

import contextlib
from collections.abc import Iterator

import numpy as np

from torsor.arguments import Array
from torsor.collision.broadphase.space import Contact
from torsor.compiler import zeros
from torsor.errors import ArgumentError
from torsor.limits import MAX_DELAY_STEPS
from torsor.simulation.build.world_arrays import RINGS, WorldArrays

_STORED_NAMES = {"newton_iterations": "iterations", "pgs_iterations": "sweeps"}  # Where a file's name differs.
DAMAGED = "The snapshot is damaged, or is of robots with other joints or actuators."
MOST_COUNTED = 2**62  # Of steps. A count goes on from there with no overflow.


def wholes_of(states: WorldArrays) -> dict[str, Array]:
    """The arrays that a snapshot has. It has tallies only if a sensor keeps some."""
    arrays = {name: array for name, array in states.arrays.items() if name != "tallies" or array.size}
    return arrays | {"clock": states.clocks, "is_aimed": states.is_aimed}


def stored_arrays(states: WorldArrays) -> Iterator[tuple[str, Array]]:
    for name, array in wholes_of(states).items():
        yield from fields_of(name, array)


def fields_of(name: str, array: Array) -> Iterator[tuple[str, Array]]:
    """A record's fields are stored each by its name, so that the file does not depend on how they lie in memory."""
    if not array.dtype.names:
        yield name, array
    for field in array.dtype.names or ():
        yield f"{name}.{_STORED_NAMES.get(field, field)}", array[field]


def checked_contacts(states: WorldArrays, arrays: dict[str, Array]) -> Array:
    """The snapshot's contacts, once it is sure that all of it fits, and that no index in it is out of range."""
    if "memory" in arrays and arrays["memory"].shape != states["memory"].shape:
        raise ArgumentError(
            "The snapshot has other compiled controllers. Give the robots the same ones, and then restore."
        )
    with contextlib.suppress(KeyError):
        if _has_their_form(arrays, states) and _is_in_range(arrays, states, len(states.layout.arrangement.links)):
            contacts = zeros(Contact, len(arrays["contacts.a"]))
            for name, field in fields_of("contacts", contacts):
                field[...] = arrays[name]
            return contacts
    raise ArgumentError(DAMAGED)


def _has_their_form(arrays: dict[str, Array], states: WorldArrays) -> bool:
    """Whether each has the type and the shape that `take` gives it. A ring may be of any whole number of steps."""
    forms = {name: (array.dtype, array.shape) for name, array in stored_arrays(states)}
    forms |= dict.fromkeys(("contact_counts", "identities"), (np.dtype(np.int64), (states.count,)))
    for name, field in fields_of("contacts", zeros(Contact, 0)):
        forms[name] = field.dtype, (arrays["contacts.a"].size, *field.shape[1:])
    for ring, (present, _, _) in RINGS.items():
        worlds, width, *lanes = states[present].shape
        length = max(arrays[ring].size // (states[present].size or 1), 1)
        forms[ring] = states[ring].dtype, (worlds, length * width, *lanes)
    return all((arrays[name].dtype, arrays[name].shape) == form for name, form in forms.items())


def _is_in_range(arrays: dict[str, Array], states: WorldArrays, shapes: int) -> bool:
    """Whether the numbers that the engine makes indices of are in range."""
    a, b, counts = arrays["contacts.a"], arrays["contacts.b"], arrays["contact_counts"]
    ranges = [(a, b), (b, shapes), (counts, len(a) + 1), (arrays["clock.steps"], MOST_COUNTED)]
    delays = ["gains.delay", *(times for _, times, _ in RINGS.values())]
    ranges += [(arrays[times], (MAX_DELAY_STEPS + 1) * states.layout.dt) for times in delays]
    return counts.sum() == len(a) and all(np.all((values >= 0) & (values < end)) for values, end in ranges)
