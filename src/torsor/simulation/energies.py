"""Kinetic and potential energy, of a simulation now or along a recording, with the masses that `set` left.

A `Robot` has its own masses compiled in. Here they differ from world to world, so its links' motions are weighed.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from torsor import compiler
from torsor.arguments import Array, Shape
from torsor.compiler.lang.memory import table
from torsor.dynamics.tree import build_tree
from torsor.model import Model
from torsor.model.scene import Body
from torsor.robot import Robot
from torsor.simulation.access.energy_sums import EnergiesKernel, EnergyTerm, sum_energies
from torsor.simulation.access.entity_calls import entity_view
from torsor.simulation.build.entity_layout import EntityLayout
from torsor.simulation.build.motor_layout import route_of
from torsor.simulation.build.world_arrays import WorldArrays
from torsor.simulation.engine.state import Settings
from torsor.simulation.recording.properties import Properties, places
from torsor.simulation.recording.recording import Recording, recorded_properties, recorded_scene, world_index
from torsor.spatial import pose
from torsor.spatial.vectors import times

_ROWS_AT_A_TIME = 4096


def energy_reader(states: WorldArrays, batch: Shape, *, is_kinetic: bool) -> Callable[[], Array]:
    """A builtin that gives each world's present kinetic or potential energy, of all that can be pushed."""
    pushed = [entity for entity in states.layout.movers if not entity.is_scripted]
    parts = [(entity_view(states, entity), _energies_kernel(entity)) for entity in pushed]
    terms = table(EnergyTerm, [(view.address, kernel.address) for view, kernel in parts])
    return compiler.loop_entry(sum_energies, terms, is_kinetic, result=batch, is_long=bool(batch), keep=parts)


def _energies_kernel(entity: EntityLayout) -> compiler.CompiledKernel:
    """`_energies` for one world, with the parameters as the step stores them. All bodies share one."""
    weightless = None if entity.is_body else entity.weightless

    def energies(q: Array, v: Array, links: Array, settings: Array, gravity: Array) -> dict[str, Array]:
        masses, centers, inertias = links[:, 0], links[:, 1:4], links[:, 4:].reshape(-1, 3, 3)
        joints = settings.reshape(len(settings), -1, 3)
        armatures, efforts = (
            joints[:, Settings._fields.index(name)].ravel()[: len(v)] for name in ("armature", "effort")
        )
        own = Properties(masses, centers, inertias, armatures, efforts, gravity)
        return {"energies": np.concatenate(_energies(weightless, own, q[None], v[None]))}

    key = compiler.identity(__name__, weightless and _description(weightless.model))
    sizes = {"nq": entity.nq, "nv": entity.nv, "links": len(entity.links), "triples": entity.tree_kernels.triples}
    return compiler.CompiledKernel(EnergiesKernel, energies, key, **sizes, kinds=2)


def _description(model: Model) -> tuple[Any, ...]:
    """All of a model that its energies depend on."""
    links = [(link.name, link.gravity_scale) for link in model.links]
    springs = [(route_of(model, t), t.stiffness, t.rest_length.tolist(), t.armature) for t in model.tendons]
    return build_tree(model).digest, links, [joint.name for joint in model.joints], springs


def recorded_energies(recording: Recording, world: int = 0) -> Array:
    """(2, rows): the kinetic and the potential energy of all that can be pushed, at each of a recording's rows."""
    scene = recorded_scene(recording)
    pick = world_index(recording, world)
    total = np.zeros((2, len(recording)))
    properties = recorded_properties(recording, world)
    where = places(scene)
    names = set(recording.names)
    for thing in scene.things:
        if thing.name not in names or (isinstance(thing, Body) and thing.kind == "scripted"):
            continue
        weightless = None if isinstance(thing, Body) else Robot(thing.model).place(gravity=(0, 0, 0))
        own = properties.of(where[thing.name])
        q, v, _ = (array[pick] for array in recording[thing.name])
        for rows in (slice(first, first + _ROWS_AT_A_TIME) for first in range(0, len(recording), _ROWS_AT_A_TIME)):
            total[:, rows] += _energies(weightless, own, q[rows], v[rows])
    return total


def _energies(weightless: Robot | None, own: Properties, q: Array, v: Array) -> tuple[Array, Array]:
    """The energies of one thing.

    A body has no robot, since there may be thousands. A robot's potential is that of its springs.
    """
    if weightless is None:
        X_WL = pose(q[:, None, :3], q[:, None, 3:])
        V_L = v[:, None]
        felt = np.ones(1)
        springs = np.zeros(1)
    else:
        model = weightless.model
        links = weightless.link_names
        X_WL = weightless.pose(q, links)
        V_L = weightless.velocity(q, v, links, axes="local")
        felt = np.array([link.gravity_scale for link in model.links])
        has_springs = any(j.stiffness.any() for j in model.joints) or any(t.stiffness for t in model.tendons)
        springs = weightless.potential_energy(q) if has_springs else np.zeros(1)
    m = own.masses[..., None]
    c, I = own.centers_of_mass, own.inertias
    w = V_L[..., :3]
    twice = np.sum(m * (V_L[..., 3:] + np.cross(w, c)) ** 2 + w * times(I, w), axis=(1, 2))
    for tendon in (tendon for tendon in weightless.model.tendons if tendon.armature) if weightless else ():
        joints = [(gear, model.coordinates.places[name]) for name, gear in tendon.gears.items()]
        twice = twice + tendon.armature * sum(gear * at.multiplier * v[:, at.v.start] for gear, at in joints) ** 2
    moment = np.sum(felt[:, None] * m * (times(X_WL[..., :3, :3], c) + X_WL[..., :3, 3]), axis=1)
    return (twice + np.sum(own.armatures * v * v, axis=1)) / 2, springs - np.sum(moment * own.gravity, axis=1)
