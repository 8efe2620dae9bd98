"""Moves a state between Torsor's layout and another engine's, joint by joint."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from torsor.errors import ArgumentError, quoted, unknown_name
from torsor.model import Joint, Model
from torsor.model.coordinates import name_list
from torsor.tracing import Array, operands


class State(NamedTuple):
    """Positions, velocities, accelerations and joint forces. Those that were not given are `None`."""

    q: Array
    v: Any = None
    a: Any = None
    tau: Any = None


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
    present = set(listed)
    if len(present) < len(listed):
        raise ArgumentError(f"The names {quoted(sorted({n for n in listed if listed.count(n) > 1}))} are repeated.")
    if missing := [name for name in needed if name not in present]:
        raise ArgumentError(f"The list of joints lacks {quoted(missing)}.")


def to_theirs(model: Model, joints: list[Joint], conversions: Mapping[str, Conversion], state: State) -> State:
    """A mimic joint in the list gets the motion that it follows, and no force: its leader has all of that."""
    coordinates = model.coordinates
    q, v, a, tau = _filled(state, coordinates.nq, coordinates.nv)
    parts = [State(q[..., :0], v[..., :0], a[..., :0], tau[..., :0])]
    for joint in joints:
        _, in_q, in_v, multiplier, offset = coordinates.places[joint.name]
        force = tau[..., in_v] if joint.mimic is None else np.zeros_like(tau[..., in_v])
        part = State(multiplier * q[..., in_q] + offset, multiplier * v[..., in_v], multiplier * a[..., in_v], force)
        parts.append(conversions[joint.type].to_theirs(joint, part) if joint.type in conversions else part)
    return _as_given(state, [np.concatenate(pieces, axis=-1) for pieces in zip(*parts, strict=True)])


def to_ours(model: Model, joints: list[Joint], conversions: Mapping[str, Conversion], state: State) -> State:
    """A mimic joint's motion is dropped and its force goes to its leader. Joints not in the list are at neutral."""
    coordinates = model.coordinates
    widths = [conversions[joint.type].nq if joint.type in conversions else joint.nq for joint in joints]
    theirs = _filled(state, sum(widths), sum(joint.nv for joint in joints))
    batch = theirs.q.shape[:-1]
    q = np.zeros_like(theirs.q, shape=(*batch, coordinates.nq)) + coordinates.neutral()
    v, a, tau = (np.zeros_like(q, shape=(*batch, coordinates.nv)) for _ in range(3))
    i = k = 0
    for joint, width in zip(joints, widths, strict=True):
        part = State(theirs.q[..., i : i + width], *(array[..., k : k + joint.nv] for array in theirs[1:]))
        if joint.type in conversions:
            part = conversions[joint.type].to_ours(joint, part)
        place = coordinates.places[joint.name]
        if joint.mimic is None:
            q[..., place.q], v[..., place.v], a[..., place.v] = part.q, part.v, part.a
        tau[..., place.v] += place.multiplier * part.tau
        i, k = i + width, k + joint.nv
    return _as_given(state, [q, v, a, tau])


def _filled(state: State, nq: int, nv: int) -> State:
    """The state checked and broadcast, with zeros for what was not given."""
    if state.a is not None and state.v is None:
        raise ArgumentError("Converting an acceleration needs the velocity too: give v.")
    rest = {
        name: (np.zeros(nv) if x is None else x, (nv,)) for name, x in zip(State._fields[1:], state[1:], strict=True)
    }
    return State(*operands(q=(state.q, (nq,)), **rest))


def _as_given(state: State, arrays: list[Array]) -> State:
    return State(arrays[0], *(None if given is None else x for given, x in zip(state[1:], arrays[1:], strict=True)))
