"""One rollout of many worlds, cut into blocks that are the cases of a sweep."""

import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array, real, whole_number
from torsor.errors import ArgumentError
from torsor.learning.randomization import Randomizer, Ranges
from torsor.learning.sweeps import sweep
from torsor.limits import MAX_RECORDED_NUMBERS, MAX_WORLDS
from torsor.simulation.recording.properties import Properties, property_shapes
from torsor.simulation.recording.recording import Recording, put_together, taken_apart
from torsor.simulation.simulation import Simulation
from torsor.simulation.world import World


class Rollouts(NamedTuple):
    """What `rollouts` gives: the result of all its blocks, as one batch."""

    recording: Recording
    """The rows of all the worlds."""
    parameters: dict[str, Array]
    """The drawn parameters by name, with a row for each world."""
    failures: dict[int, str]
    """The message of each world that diverged, by its index."""


def rollouts(
    world: World,
    controls: Mapping[str, ArrayLike] | None = None,
    *,
    worlds: int,
    steps: int | None = None,
    hold: int = 1,
    every: int | None = None,
    dt: float | None = None,
    prepare: Callable[[Simulation], object] | None = None,
    randomize: Ranges | None = None,
    seed: int = 0,
    block: int = 64,
    executor: Any = None,
    folder: str | os.PathLike[str] | None = None,
    mended: bool = False,
    progress: Callable[[float], None] | None = None,
) -> Rollouts:
    """Rolls out that many worlds, `block` of them at a time, wherever `sweep` would run them. See `Simulation.rollout`.

    Each block's simulation is given to `prepare`, for its servos and controllers, and is then randomised. The result
    depends on `seed` and `block`, and not on the executor. `mended` goes on in a folder from an earlier Torsor
    whose world cannot be told to be this one.
    """
    if not isinstance(world, World):
        raise ArgumentError(f"Rollouts are of a World, not a {type(world).__name__}.")
    if not isinstance(controls, Mapping | None):
        raise ArgumentError('Say what the controls are, as {"robot.torque": rows}.')
    if not (prepare is None or callable(prepare)):
        raise ArgumentError(f"prepare must be a function of a simulation, not {prepare!r}.")
    count = whole_number(worlds, "worlds", 1, MAX_WORLDS)
    size = whole_number(block, "block", 1)
    rows = {name: real(given, name) for name, given in (controls or {}).items()}
    for name, array in rows.items():
        if array.ndim > 2 and len(array) != count:
            raise ArgumentError(f"{name} has rows for {len(array):,} worlds, and there are {count:,}.")
    ranges = {} if randomize is None else randomize
    timing = {"steps": steps, "hold": hold, "every": every}
    common = {"world": world, "dt": dt, "prepare": prepare, "ranges": ranges, "timing": timing, "total": count}
    cases = [
        {
            **common,
            "controls": {name: a[first : first + size] if a.ndim > 2 else a for name, a in rows.items()},
            "count": min(size, count - first),
            "seed": (whole_number(seed, "seed", 0), first),
        }
        for first in range(0, count, size)
    ]
    blocks = sweep(_block, cases, executor=executor, folder=folder, mended=mended, progress=progress)
    _check_alike(blocks, world)

    arrays, parameters = (_joined([each[part] for each in blocks]) for part in ("arrays", "parameters"))
    recording = put_together(blocks[0]["labels"], arrays, world.scene)
    failures = {k * size + own: why for k, each in enumerate(blocks) for own, why in each["failures"].items()}
    return Rollouts(recording, parameters, failures)


def _block(
    world: World,
    dt: float | None,
    prepare: Callable[[Simulation], object] | None,
    ranges: Ranges,
    timing: dict[str, Any],
    total: int,
    controls: dict[str, Array],
    count: int,
    seed: tuple[int, int],
) -> dict[str, Any]:
    """A worker gets the world's description and no machine code, so it compiles for its own processor."""
    rng = np.random.default_rng(seed)
    sim = Simulation(world, dt=dt, worlds=count, seed=int(rng.integers(2**62)))
    if prepare is not None:
        prepare(sim)
    parameters = Randomizer(sim, ranges, seed=rng).draw()
    labels, arrays = taken_apart(sim.rollout(controls, **timing))
    if (numbers := total * sum(array[0].size for array in arrays.values())) > MAX_RECORDED_NUMBERS:
        raise ArgumentError(
            f"The rollouts would record {numbers:,} numbers, and the limit is {MAX_RECORDED_NUMBERS:,}. Record fewer "
            "rows with every=, or sweep a function that returns only what is wanted."
        )
    return {"labels": labels, "arrays": arrays, "parameters": parameters, "failures": sim.failures}


def _check_alike(blocks: list[dict[str, Any]], world: World) -> None:
    """Refuses a folder's results from an earlier Torsor that read the world into other things or sensors."""
    shapes = property_shapes(world.scene)
    fit = [
        [each["arrays"][name].shape[1:] for name in Properties._fields] == shapes
        and set(each["labels"]["things"]) <= set(world.names)
        for each in blocks
    ]
    if not all(fit) or any(each["labels"] != blocks[0]["labels"] for each in blocks):
        raise ArgumentError(
            "The folder has results from an earlier Torsor, which read this world into other bodies, robots or "
            "sensors. They cannot be joined into one recording of it. Use another folder."
        )


def _joined(parts: list[dict[str, Array]]) -> dict[str, Array]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
