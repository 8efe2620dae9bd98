"""Moves a state between Torsor's layout and another engine's, joint by joint."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from torsor.arguments import Array, operands
from torsor.compiler.trace import blockwise
from torsor.errors import ArgumentError, quoted, unknown_name
from torsor.model import Joint, Model
from torsor.model.coordinates import name_list


class State(NamedTuple):
    """Positions, velocities, accelerations and joint forces. Those that were not given are `None`."""

    q: Array
    """The positions, in rad or m, with any quaternions."""
    v: Any = None
    """The velocities, in rad/s or m/s."""
    a: Any = None
    """The accelerations, in rad/s² or m/s²."""
    tau: Any = None
    """The joint forces, in N·m or N."""


class Conversion(NamedTuple):
    """How one type of joint differs in another engine. Both functions take the joint and its whole `State`."""

    to_theirs: Callable[[Joint, State], State]
    to_ours: Callable[[Joint, State], State]
    nq: int  # Theirs.


def listed_joints(model: Model, names: Iterable[str]) -> list[Joint]:
    """The joints of another engine's list. Its first may be our floating base under another name, or none."""
    joints = {joint.name: joint for joint in model.joints if joint.nv}
    listed = list(name_list(names, "joint"))
    base = model.floating_joint
    if base is not None and base.name not in listed and listed and listed[0] not in joints:
        listed[0] = base.name
    for name in listed:
        if name not in joints:
            raise unknown_name("moving joint", name, joints)
    require_all(model.coordinates.joints, listed)
    return [joints[name] for name in listed]


def require_all(needed: Iterable[str], listed: list[str]) -> None:
    present = Counter(listed)
    if repeated := [name for name, count in present.items() if count > 1]:
        raise ArgumentError(f"The names {quoted(repeated)} are repeated.")
    if missing := [name for name in needed if name not in present]:
        raise ArgumentError(f"The list of joints lacks {quoted(missing)}.")


def to_theirs(model: Model, joints: list[Joint], conversions: Mapping[str, Conversion], state: State) -> State:
    """A mimic joint in the list gets the motion that it follows, and no force: its leader has all of that."""
    coordinates = model.coordinates

    def convert(q: Array, v: Array, a: Array, tau: Array) -> list[Array]:
        parts = [State(q[..., :0], v[..., :0], a[..., :0], tau[..., :0])]
        for joint in joints:
            _, in_q, in_v, ratio, offset = coordinates.places[joint.name]
            force = tau[..., in_v] if joint.mimic is None else np.zeros_like(tau[..., in_v])
            part = State(ratio * q[..., in_q] + offset, ratio * v[..., in_v], ratio * a[..., in_v], force)
            parts.append(conversions[joint.type].to_theirs(joint, part) if joint.type in conversions else part)
        return [np.concatenate(pieces, axis=-1) for pieces in zip(*parts, strict=True)]

    return _converted(convert, state, coordinates.nq, coordinates.nv)


def to_ours(model: Model, joints: list[Joint], conversions: Mapping[str, Conversion], state: State) -> State:
    """A mimic joint's motion is dropped and its force goes to its leader. Joints not in the list are at neutral."""
    coordinates = model.coordinates
    widths = [conversions[joint.type].nq if joint.type in conversions else joint.nq for joint in joints]

    def convert(positions: Array, *rates: Array) -> list[Array]:
        batch = positions.shape[:-1]
        q = np.zeros_like(positions, shape=(*batch, coordinates.nq)) + coordinates.neutral()
        v, a, tau = (np.zeros_like(q, shape=(*batch, coordinates.nv)) for _ in range(3))
        i = k = 0
        for joint, width in zip(joints, widths, strict=True):
            part = State(positions[..., i : i + width], *(array[..., k : k + joint.nv] for array in rates))
            if joint.type in conversions:
                part = conversions[joint.type].to_ours(joint, part)
            place = coordinates.places[joint.name]
            if joint.mimic is None:
                q[..., place.q], v[..., place.v], a[..., place.v] = part.q, part.v, part.a
            tau[..., place.v] += place.multiplier * part.tau
            i = i + width
            k = k + joint.nv
        return [q, v, a, tau]

    return _converted(convert, state, sum(widths), sum(joint.nv for joint in joints))


def _converted(convert: Callable[..., list[Array]], state: State, nq: int, nv: int) -> State:
    """Zeros stand in for what was not given, and are left out of the result."""
    if state.a is not None and state.v is None:
        raise ArgumentError("Converting an acceleration needs the velocity too: give v.")
    given = {name: x for name, x in state._asdict().items() if x is not None}
    arrays = operands(
        q=(state.q, (nq,)), **{name: (given.get(name, np.zeros(nv)), (nv,)) for name in State._fields[1:]}
    )

    def wanted(*rows: Array) -> list[Array]:
        return [x for name, x in zip(State._fields, convert(*rows), strict=True) if name in given]

    return State(**dict(zip(given, blockwise(wanted, arrays), strict=True)))
