"""Surfaces in a calibration: their stiffness and damping as parameters, and the materials of their pairs."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from torsor.arguments import Array, real
from torsor.errors import ArgumentError
from torsor.model.configurations import fitted
from torsor.simulation import parameters
from torsor.simulation.engine.materials import material_of
from torsor.simulation.engine.sim_model import Material
from torsor.simulation.engine.state import State
from torsor.simulation.simulation import Simulation, runner_of

Pair = tuple[str, str]
SOFT = ("stiffness", "damping")


def surface_of(sim: Simulation, name: str) -> tuple[str, Array] | None:
    """The field of a `Material` that a parameter is, and the colliders that have it. None if it is no such field."""
    states = runner_of(sim).states
    part, _, field = name.rpartition(".") if isinstance(name, str) else ("", "", "")
    try:
        found = parameters.find(states, name)
    except ArgumentError as unknown:
        if field not in (*SOFT, "contact_damping"):
            raise
        try:
            return field.removeprefix("contact_"), parameters.find(states, f"{part}.contact_friction").where[0]
        except ArgumentError:
            raise unknown from None
    return (found.field, found.where[0]) if found.field in Material._fields and len(found.where) == 1 else None


def get_parameter(sim: Simulation, name: str) -> Array:
    """As `sim.get` in a lone world, and also a surface's stiffness and damping."""
    surface = surface_of(sim, name)
    if surface is None or surface[0] not in SOFT:
        return sim.get(name)
    return np.asarray(runner_of(sim).states["materials"][surface[0]][0, surface[1][0]])


def set_parameters(sim: Simulation, values: Mapping[str, Any]) -> None:
    """As `sim.set`, and also a surface's stiffness and damping."""
    states = runner_of(sim).states
    soft = {name: found for name in values if (found := surface_of(sim, name)) and found[0] in SOFT}
    sim.set({name: numbers for name, numbers in values.items() if name not in soft})
    for name, (field, colliders) in soft.items():
        numbers = fitted(real(values[name], name), name, (states.count,))
        if field == "damping":
            parameters.check(field, name, numbers, sim.dt)
        elif not (numbers > 0).all():
            raise ArgumentError(f"{name} must be above 0, not {numbers.min():g}.")
        states["materials"][field][:, colliders] = numbers[:, None]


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
