"""ROS's `sensor_msgs/JointState`: joints of one coordinate, by name, in whatever order the sender chose."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from torsor.arguments import Array, real
from torsor.errors import unknown_name
from torsor.interop import states
from torsor.interop.states import State
from torsor.model import Joint
from torsor.model.coordinates import name_list
from torsor.robot import Robot


class JointState(NamedTuple):
    """The fields of ROS's `sensor_msgs/JointState`, in SI units. Those that were not given are `None`."""

    name: list[str]
    """The joints' names, in the order of the other fields."""
    position: Array
    """Each joint's position, in rad or m."""
    velocity: Any = None
    """Each joint's velocity, in rad/s or m/s."""
    effort: Any = None
    """Each joint's torque or force, in N·m or N."""


def to_ros(
    robot: Robot,
    q: ArrayLike,
    v: ArrayLike | None = None,
    tau: ArrayLike | None = None,
    *,
    joint_names: Iterable[str] | None = None,
) -> JointState:
    """A state as ROS has it: of `joint_names` in that order, or else of all joints of one coordinate, mimics too."""
    joints = _single_axis_joints(robot)
    names = list(joints if joint_names is None else name_list(joint_names, "joint"))
    for name in names:
        if name not in joints:
            raise unknown_name("joint of one coordinate", name, joints)
    state = states.to_theirs(robot.model, [joints[name] for name in names], {}, State(real(q, "q"), v, None, tau))
    return JointState(names, state.q, state.v, state.tau)


def from_ros(
    robot: Robot,
    name: Iterable[str],
    position: ArrayLike,
    velocity: ArrayLike | None = None,
    effort: ArrayLike | None = None,
) -> State:
    """A state from a message's fields, which must name every joint of one coordinate and may name others.

    An empty `velocity` or `effort` is one not given. The message has no floating base: that is at neutral and at rest.
    """
    joints = _single_axis_joints(robot)
    names = name_list(name, "joint")
    used = [index for index, listed in enumerate(names) if listed in joints]
    states.require_all((key for key, joint in joints.items() if joint.mimic is None), [names[k] for k in used])

    def chosen(field: ArrayLike | None, label: str) -> Array | None:
        empty = field is None or real(field, label).shape == (0,)
        return None if empty else real(field, label, (len(names),))[..., used]

    q = real(position, "position", (len(names),))[..., used]
    state = State(q, chosen(velocity, "velocity"), None, chosen(effort, "effort"))
    return states.to_ours(robot.model, [joints[names[k]] for k in used], {}, state)


def _single_axis_joints(robot: Robot) -> dict[str, Joint]:
    return {joint.name: joint for joint in robot.model.joints if joint.nq == 1}
