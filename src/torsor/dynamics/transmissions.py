"""The lengths of tendons and actuators, and their moment arms: the joint forces that a unit of their force gives."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from torsor.arguments import Array
from torsor.dynamics.jacobians import subspaces
from torsor.dynamics.kinematics import frame_accelerations, frame_poses, frame_velocities, stacked
from torsor.dynamics.tree import PlacedTendon, Tree, placed_tendon
from torsor.model import Actuator, Joint, Model, Tendon
from torsor.model.actuators import geared
from torsor.spatial import lie_groups, quaternions
from torsor.spatial.vectors import join

Line: TypeAlias = Actuator | Tendon | Joint  # A ball joint's length is its angle from zero.

_SHORTEST = 1e-12  # In m or rad. What is shorter has no direction.


class Transmission(NamedTuple):
    length: Array
    moments: Array  # (nv,). The length's rate is `moments @ v`.


def transmission(model: Model, tree: Tree, line: Line, q: Array) -> Transmission:
    """A line's length and moment arms. `tree` is any tree of the model: the moments are for its velocities."""
    if isinstance(line, Tendon):
        return tendon_transmission(tree, placed_tendon(model, line), q)
    places = model.coordinates.places
    length, moments = np.zeros_like(q, shape=()), np.zeros_like(q, shape=tree.nv)
    if isinstance(line, Joint):
        length, moments[places[line.name].v] = _polar(quaternions.log(q[places[line.name].q]))
        return Transmission(length, moments)
    for joint, gear in line.gears.items():
        length = length + geared(gear, places[joint].position(q))
        moments[places[joint].v] += gear * places[joint].multiplier
    if line.tendon:
        whole = transmission(model, tree, _tendon_of(model, line), q)
        return Transmission(line.gear * whole.length, line.gear * whole.moments)
    if line.frame and line.reference:
        X_WA, X_WB = frame_poses(tree, q, frames=(line.reference, line.frame))
        R = X_WA[:3, :3]
        length = line.gear @ join(lie_groups.log(R.T @ X_WB[:3, :3]), R.T @ (X_WB[:3, 3] - X_WA[:3, 3]))
        moments = _between(tree, q, (line.reference, line.frame), join(R @ line.gear[:3], R @ line.gear[3:]))
    elif line.frame:
        for body, S in next(subspaces(tree, q, [line.frame], "local")):
            moments[body.v] += S @ line.gear
    return Transmission(length, moments)


def tendon_transmission(tree: Tree, tendon: PlacedTendon, q: Array) -> Transmission:
    length = sum((gear * place.position(q)[0] for place, gear in tendon.terms), np.zeros_like(q, shape=()))
    moments = np.zeros_like(q, shape=tree.nv) + tendon.gears
    for ends, factor in _segments(tendon):
        X_WA, X_WB = frame_poses(tree, q, frames=ends)
        distance, direction = _polar(X_WB[:3, 3] - X_WA[:3, 3])
        length = length + factor * distance
        moments += _between(tree, q, ends, join(np.zeros(3), factor * direction))
    return Transmission(length + tendon.offset, moments)


def tendon_moments(tree: Tree, q: Array) -> Array:
    """(tendons, nv): the moment arms of the tree's tendons."""
    return stacked([tendon_transmission(tree, tendon, q).moments for tendon in tree.tendons], tree.nv)


def curvature(model: Model, tree: Tree, line: Tendon | Joint, q: Array, v: Array) -> Array:
    """A length's second derivative in time, while the joints keep their velocities."""
    if isinstance(line, Joint):  # θ̈ = |ω across the axis|² / (2·tan(θ/2))
        place = model.coordinates.places[line.name]
        angle, axis = _polar(quaternions.log(q[place.q]))
        w = v[place.v]
        half = np.maximum(angle, min(line.max_angle, np.pi)) / 2  # It matters only at the stop, and has a pole at zero.
        bend: Array = (w @ w - (w @ axis) ** 2) * np.cos(half) / (2 * np.sin(half))
        return bend
    total = np.zeros_like(q, shape=())
    for ends, factor in _segments(line):  # L̈ = n·Δa + |Δv across n|² / L
        X_WA, X_WB = frame_poses(tree, q, frames=ends)
        V_A, V_B = frame_velocities(tree, q, v, frames=ends, axes="world")
        A_A, A_B = frame_accelerations(tree, q, v, np.zeros(tree.nv), frames=ends, axes="world")
        distance, n = _polar(X_WB[:3, 3] - X_WA[:3, 3])
        u = (V_B - V_A)[3:]
        swing = np.where(distance > _SHORTEST, (u @ u - (u @ n) ** 2) / np.maximum(distance, _SHORTEST), 0.0)
        total = total + factor * (n @ (A_B - A_A)[3:] + swing)
    return total


def string_forces(tree: Tree, tendon: Tendon, q: Array) -> Iterator[tuple[str, Array]]:
    """The forces, in the world's axes, that a unit of a tendon's force puts on the frames that it runs through."""
    for ends, factor in _segments(tendon):
        X_WA, X_WB = frame_poses(tree, q, frames=ends)
        force = factor * _polar(X_WB[:3, 3] - X_WA[:3, 3])[1]
        yield from zip(ends, (-force, force), strict=True)


def is_linear(model: Model, line: Line) -> bool:
    """Whether a length is a sum over joints of one coordinate, so that its moment arms never change."""
    if isinstance(line, Joint):
        return False
    if isinstance(line, Tendon):
        return not line.branches
    if line.tendon:
        return is_linear(model, _tendon_of(model, line))
    return not line.frame and not any(map(np.ndim, line.gears.values()))


def velocities_of(model: Model, tree: Tree, line: Line) -> set[int]:
    """The entries of `v` on which it may have a moment arm."""
    if isinstance(line, Actuator) and line.tendon:
        return velocities_of(model, tree, _tendon_of(model, line))
    spans = [model.coordinates.places[joint].v for joint in ([line.name] if isinstance(line, Joint) else line.gears)]
    chains: list[tuple[str, ...]] = [ends for ends, _ in _segments(line)] if isinstance(line, Tendon) else []
    if isinstance(line, Actuator) and line.frame:
        chains.append(line.frames)
    for ends in chains:
        above = [set(tree.ancestry(tree.anchor(end).body)) for end in ends]
        spans += (tree.bodies[i].v for i in (above[0] ^ above[1] if above[1:] else above[0]))
    return {k for span in spans for k in range(span.start, span.stop)}


def _tendon_of(model: Model, actuator: Actuator) -> Tendon:
    return next(tendon for tendon in model.tendons if tendon.name == actuator.tendon)


def _segments(tendon: Tendon | PlacedTendon) -> Iterator[tuple[tuple[str, str], float]]:
    return ((ends, factor) for frames, factor in tendon.branches for ends in itertools.pairwise(frames))


def _polar(vector: Array) -> tuple[Array, Array]:
    """A vector's length and direction."""
    length = np.sqrt(vector @ vector)
    return length, vector / np.maximum(length, _SHORTEST)


def _between(tree: Tree, q: Array, ends: tuple[str, str], F_W: Array) -> Array:
    """The joint forces of a wrench on the second frame, and of its opposite on the first.

    The joints that carry both get none, so a floating base gets exactly none.
    """
    first, second = subspaces(tree, q, ends, "world")
    shared = {body for body, _ in first} & {body for body, _ in second}
    forces = np.zeros_like(q, shape=tree.nv)
    for sign, path in ((-1.0, first), (1.0, second)):
        for body, S in path:
            if body not in shared:
                forces[body.v] += sign * (S @ F_W)
    return forces
