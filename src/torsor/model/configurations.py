"""A model's positions and velocities as users give them."""

from collections.abc import Container, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array, Shape, real
from torsor.compiler.trace import Traced
from torsor.errors import ArgumentError
from torsor.model.description import Model

PerJoint: TypeAlias = ArrayLike | Mapping[str, ArrayLike]

_UNIT = 0.01  # A quaternion whose norm is further than this from 1 is a mistake, not rounding.


def start_pose(model: Model) -> Array:
    """The neutral position, clipped to the limits."""
    lower, upper, _, _ = model.coordinates.limits()
    q: Array = np.clip(model.coordinates.neutral(), lower, upper)
    return q


def per_joint(model: Model, value: Any, name: str, present: Array, *, positions: bool = False) -> Array:
    """`present` with a number, a whole array or `{joint: value}` put in. It may have leading axes."""
    new = np.array(present, float)
    if not isinstance(value, Mapping):
        new[...] = fitted(value, name, new.shape)
        return new
    for joint, numbers in value.items():
        place = model.coordinates.place(joint)
        label = f'{name}["{joint}"]'
        part = new[..., place.q if positions else place.v]
        if part.shape[-1] == 1 and real(numbers, label).ndim < part.ndim:
            part = part[..., 0]
        part[...] = fitted(numbers, label, part.shape)
    return new


def fitted(value: Any, name: str, shape: Shape) -> Array:
    """Numbers, none of them NaN, broadcast to a shape. A list of one number does not stand for many."""
    array = real(value, name)
    if isinstance(array, Traced):
        raise ArgumentError(f"{name} cannot be a traced value.")
    ends = zip(array.shape[::-1], shape[::-1], strict=False)
    if array.ndim > len(shape) or array.shape[-1:] not in ((), shape[-1:]) or any(n not in (1, m) for n, m in ends):
        wanted = f"one number or have shape {shape}" if shape else "one number"
        raise ArgumentError(f"{name} must be {wanted}, but has shape {array.shape}.")
    if np.isnan(array).any():
        raise ArgumentError(f"{name} cannot be NaN.")
    return np.broadcast_to(array, shape)


def finite(array: Array, name: str) -> Array:
    if not np.isfinite(array).all():
        raise ArgumentError(f"{name} must be finite.")
    return array


def nonnegative(array: Array, name: str) -> Array:
    """A copy of finite numbers, none below zero."""
    if (finite(array, name) < 0).any():
        raise ArgumentError(f"{name} cannot be negative, but is {array.min():g}.")
    return np.array(array)


def unit_quaternion(quaternion: Array, name: str) -> Array:
    norm = np.linalg.norm(quaternion, axis=-1, keepdims=True)
    if (wrong := ~(np.abs(norm - 1) <= _UNIT)).any():
        raise ArgumentError(f"{name} must be a unit quaternion, w first, but its norm is {norm[wrong][0]:.4g}.")
    unit: Array = np.where(np.abs(norm - 1) < 1e-15, quaternion, quaternion / norm)
    return unit


def checked_positions(model: Model, value: Any, name: str, present: Array, only: Container[str] | None = None) -> Array:
    """Checks a whole `q`, which must be finite and have unit quaternions: in all joints, or `only` in some."""
    q = finite(per_joint(model, value, name, present, positions=True), name)
    for joint in model.coordinates.joints.values():
        if joint.nq > joint.nv and (only is None or joint.name in only):
            stop = model.coordinates.places[joint.name].q.stop
            q[..., stop - 4 : stop] = unit_quaternion(
                q[..., stop - 4 : stop], f'The rotation of "{joint.name}" in {name}'
            )
    return q
