"""MuJoCo's conventions: a free joint has its pose in the world, and its linear part first and in the world's axes."""

from collections.abc import Iterable

from numpy.typing import ArrayLike

from torsor.arguments import Array, operands, real
from torsor.interop import states
from torsor.interop.states import Conversion, State
from torsor.model import Joint
from torsor.robot import Robot
from torsor.spatial import inverse, quaternions, transform_point
from torsor.spatial.vectors import cross, join, times


def to_mujoco(
    robot: Robot,
    q: ArrayLike,
    v: ArrayLike | None = None,
    a: ArrayLike | None = None,
    tau: ArrayLike | None = None,
    *,
    joint_names: Iterable[str] | None = None,
) -> State:
    """A state as MuJoCo has it: its `qpos`, `qvel`, `qacc` and `qfrc`. The arrays may have leading axes.

    `joint_names` is MuJoCo's order of the joints. Without it, the order is that of its URDF reader.
    """
    return states.to_theirs(robot.model, _joints(robot, joint_names), _CONVERSIONS, State(real(q, "q"), v, a, tau))


def from_mujoco(
    robot: Robot,
    q: ArrayLike,
    v: ArrayLike | None = None,
    a: ArrayLike | None = None,
    tau: ArrayLike | None = None,
    *,
    joint_names: Iterable[str] | None = None,
) -> State:
    """A state as Torsor has it, from MuJoCo's `qpos`, `qvel`, `qacc` and `qfrc`: the inverse of `to_mujoco`."""
    return states.to_ours(robot.model, _joints(robot, joint_names), _CONVERSIONS, State(real(q, "q"), v, a, tau))


def _joints(robot: Robot, names: Iterable[str] | None) -> list[Joint]:
    if names is None:
        return [joint for joint in robot.model.joints if joint.nv]
    return states.listed_joints(robot.model, names)


def _moved(X: Array, q: Array) -> Array:
    """A free joint's position, in the frame in which its present one has the pose X."""
    turn, own = operands(turn=(quaternions.from_matrix(X[:3, :3]), (4,)), q=(q[..., 3:], (4,)))
    return join(transform_point(X, q[..., :3]), quaternions.normalized(quaternions.multiply(turn, own)))


def _to_free(joint: Joint, state: State) -> State:
    q = _moved(joint.pose, state.q)
    R = quaternions.to_matrix(q[..., 3:])
    w = state.v[..., :3]
    v = state.v[..., 3:]
    a = join(state.a[..., :3], state.a[..., 3:] + cross(w, v))  # The rate of R·v is R·(v̇ + ω × v).
    return State(q, *(join(times(R, x[..., 3:]), x[..., :3]) for x in (state.v, a, state.tau)))


def _from_free(joint: Joint, state: State) -> State:
    R = quaternions.to_matrix(state.q[..., 3:])
    v, a, tau = (join(x[..., 3:], times(R.mT, x[..., :3])) for x in state[1:])
    a = join(a[..., :3], a[..., 3:] - cross(v[..., :3], v[..., 3:]))
    return State(_moved(inverse(joint.pose), state.q), v, a, tau)


_CONVERSIONS = {"floating": Conversion(_to_free, _from_free, 7)}
