"""Surfaces in a calibration: which of their parameters have an effect, and the materials of their pairs."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from torsor.arguments import Array
from torsor.errors import ArgumentError
from torsor.simulation import parameters
from torsor.simulation.engine.materials import material_of
from torsor.simulation.engine.sim_model import Material
from torsor.simulation.engine.state import State
from torsor.simulation.simulation import Simulation, runner_of

Pair = tuple[str, str]
SOFT = ("stiffness", "damping")


def surface_of(sim: Simulation, name: str) -> tuple[str, Array] | None:
    """The field of a `Material` that a parameter is, and the colliders that have it. None if it is no such field."""
    found = parameters.find(runner_of(sim).states, name)
    return (found.field, found.where[0]) if found.field in Material._fields and len(found.where) == 1 else None


def require_effects(sim: Simulation, names: Iterable[str]) -> None:
    """Refuses the damping of a rigid surface and the restitution of a soft one, as the simulation now has them."""
    states = runner_of(sim).states
    for name in names:
        parameter = surface_of(sim, name)
        if parameter is None:
            continue
        field, colliders = parameter
        if field == "restitution":
            parameters.require_effect(states, name)
        if field == "damping" and np.isinf(states["materials"]["stiffness"][0, colliders]).all():
            raise ArgumentError(
                f"{name} would have no effect on a rigid surface. Give it a stiffness, or fit that too."
            )


def contact_impulses(sim: Simulation) -> Iterator[tuple[tuple[int, int], float]]:
    """The two colliders and the size of the impulse, of each contact that pushed in the first world's last step."""
    space = runner_of(sim).states.spaces[0]
    kept = space["kept"][: space["kept_count"]]
    sizes = np.abs(kept["impulse"] + kept["kick"]).sum(axis=1)
    for a, b, size in zip(kept["a"].tolist(), kept["b"].tolist(), sizes.tolist(), strict=True):
        if size:
            yield (min(a, b), max(a, b)), size


def pair_materials(
    sim: Simulation, names: Iterable[str], impulses: Mapping[tuple[int, int], float]
) -> dict[Pair, dict[str, Array]]:
    """Each world's number, in the fields that these parameters change, for each two links that have impulses.

    Where several shapes of the two links touch, it is for those that push the most.
    """
    states = runner_of(sim).states
    arrangement = states.layout.arrangement
    surfaces = [surface for name in names if (surface := surface_of(sim, name)) is not None]
    worlds = [State() for _ in states.rows]
    for state, row in zip(worlds, states.rows, strict=True):
        state.as_array[0] = row
    pairs: dict[Pair, dict[str, Array]] = {}
    for i, j in sorted(impulses, key=impulses.__getitem__):
        fields = {field for field, colliders in surfaces if i in colliders or j in colliders}
        fields |= set(SOFT) if fields & set(SOFT) else set()
        if fields:
            mixes = [material_of(states.layout.sim_model, state, i, j) for state in worlds]
            first, second = sorted(map(str, arrangement.names[arrangement.links[[i, j]]]))
            columns = zip(Material._fields, np.array(mixes).T, strict=True)
            pairs[first, second] = {field: numbers for field, numbers in columns if field in fields}
    return dict(sorted(pairs.items()))
