"""Pinocchio's conventions: linear before angular, `x y z w`, unbounded angles as (cos, sin), siblings by name."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array, real
from torsor.interop import states
from torsor.interop.quaternions import quaternion_from_xyzw, quaternion_to_xyzw
from torsor.interop.states import Conversion, State
from torsor.model import Joint
from torsor.model.coordinates import name_list
from torsor.model.topology import depth_first
from torsor.robot import Robot
from torsor.spatial.quaternions import normalized
from torsor.spatial.vectors import join


def to_pinocchio(
    robot: Robot,
    q: ArrayLike,
    v: ArrayLike | None = None,
    a: ArrayLike | None = None,
    tau: ArrayLike | None = None,
    *,
    joint_names: Iterable[str] | None = None,
    mimic: bool = False,
) -> State:
    """A state as Pinocchio has it. `joint_names` is `model.names`; without it, the order is that of its URDF reader.

    `mimic` is as that model was built: with `True`, mimic joints have no coordinates there either.
    """
    return states.to_theirs(
        robot.model, _joints(robot, joint_names, mimic), _CONVERSIONS, State(real(q, "q"), v, a, tau)
    )


def from_pinocchio(
    robot: Robot,
    q: ArrayLike,
    v: ArrayLike | None = None,
    a: ArrayLike | None = None,
    tau: ArrayLike | None = None,
    *,
    joint_names: Iterable[str] | None = None,
    mimic: bool = False,
) -> State:
    """A state as Torsor has it: the inverse of `to_pinocchio`. A continuous joint's angle comes back within ±π."""
    return states.to_ours(robot.model, _joints(robot, joint_names, mimic), _CONVERSIONS, State(real(q, "q"), v, a, tau))


def _joints(robot: Robot, names: Iterable[str] | None, mimic: bool) -> list[Joint]:
    model = robot.model
    if names is None:
        _, ordered = depth_first(model.links, sorted(model.joints, key=lambda joint: joint.name.encode()))
    else:
        listed = name_list(names, "joint")
        ordered = tuple(states.listed_joints(model, listed[1:] if listed[:1] == ("universe",) else listed))
    return [joint for joint in ordered if joint.nv and not (mimic and joint.mimic)]


def _on_circle(q: Array) -> Array:
    """The last coordinate, an angle, as its cosine and sine."""
    return join(q[..., :-1], np.cos(q[..., -1:]), np.sin(q[..., -1:]))


def _off_circle(q: Array) -> Array:
    return join(q[..., :-2], np.arctan2(q[..., -1:], q[..., -2:-1]))


def _to_xyzw(joint: Joint, state: State) -> State:
    return _halves_swapped(join(state.q[..., :-4], quaternion_to_xyzw(normalized(state.q[..., -4:]))), state)


def _from_xyzw(joint: Joint, state: State) -> State:
    return _halves_swapped(join(state.q[..., :-4], quaternion_from_xyzw(state.q[..., -4:])), state)


def _halves_swapped(q: Array, state: State) -> State:
    """A ball joint has only the angular half, which stays."""
    return State(q, *(join(x[..., 3:], x[..., :3]) for x in state[1:]))


def _planar_turned(state: State, angle: Array, sign: int) -> list[Array]:
    """v, a and τ of a planar joint in axes turned by `sign * angle` from the present ones, turning with the joint."""
    c = np.cos(angle)
    s = sign * np.sin(angle)
    x, y = state.v[..., 0:1], state.v[..., 1:2]
    spin = sign * state.v[..., 2:]
    a = state.a + join(spin * y, -spin * x, np.zeros_like(spin))
    return [
        join(c * u[..., 0:1] + s * u[..., 1:2], c * u[..., 1:2] - s * u[..., 0:1], u[..., 2:])
        for u in (state.v, a, state.tau)
    ]


def _from_planar(joint: Joint, state: State) -> State:
    q = _off_circle(state.q)
    return State(q, *_planar_turned(state, q[..., 2:], -1))


_CONVERSIONS = {
    "continuous": Conversion(
        lambda _, s: s._replace(q=_on_circle(s.q)), lambda _, s: s._replace(q=_off_circle(s.q)), 2
    ),
    "planar": Conversion(lambda _, s: State(_on_circle(s.q), *_planar_turned(s, s.q[..., 2:], 1)), _from_planar, 4),
    "ball": Conversion(_to_xyzw, _from_xyzw, 4),
    "floating": Conversion(_to_xyzw, _from_xyzw, 7),
}
