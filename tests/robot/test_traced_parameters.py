"""A robot that is edited with a kernel's arguments behaves as one that is edited with the same numbers."""

import numpy as np
import pytest

import torsor as ts
from tests.compare import close
from tests.dynamics.test_derivatives import partly_weightless
from tests.robots import random_state, random_tree
from tests.sampling import every
from torsor.spatial import rotation


def with_links(robot, p):
    root, last = robot.link_names[0], robot.link_names[-1]
    return robot.replace(
        {f"{root}.mass": p[0], f"{last}.mass": p[1], f"{last}.center_of_mass": p[2:5], f"{last}.inertia": 1 + p[3:]}
    )


def with_joints(robot, p):
    fields = ("armature", "damping", "friction", "stiffness", "spring_reference")
    joints = [joint.name for joint in robot.model.joints if joint.nv and joint.type != "floating"]
    return robot.replace({f"{joint}.{field}": p[k] for joint in joints for k, field in enumerate(fields)})


def with_payloads(robot, p):
    box, frame = ts.inertia.mass_properties(ts.Box((0.1, 0.2, 0.3)), mass=p[0]), robot.frame_names[-1]
    robot = robot.attach(box, frame, pose=ts.pose(p[:3], rotation.exp(p[3:])))
    return robot.attach(ts.MassProperties(p[1], [p[2], 0, 0.1], np.diag(1 + p[3:])), frame)


def with_a_gripper(robot, p):
    return robot.attach(ts.load(ts.demos.GRIPPER), robot.frame_names[-1], pose=ts.pose(p[:3])).lock("left_finger")


@pytest.mark.parametrize("edit", [with_links, with_joints, with_payloads, with_a_gripper])
@pytest.mark.parametrize("make", every(2, [lambda: random_tree(3, mimic=True), partly_weightless, ts.demos.four_bar]))
def test_parameters_can_be_arguments(make, edit):
    robot, p = make(), np.linspace(0.2, 0.7, 6)

    def answers(p, q, v, a):
        edited = edit(robot, p)
        forces = edited.inverse_dynamics(q, v, a), edited.forward_dynamics(q, v, a), edited.passive_torque(q, v)
        at_rest = edited.center_of_mass(edited.neutral())
        return np.hstack([*forces, edited.potential_energy(q), edited.mass, at_rest])

    state = random_state(edit(robot, p))
    close(ts.compile(answers)(p, *state), answers(p, *state), rtol=1e-9, atol=1e-10)


def test_the_slope_by_a_payloads_mass_is_its_column_of_the_regressor():
    robot = ts.load(ts.demos.ARM)
    torque = ts.compile(
        lambda m, *state: robot.attach(ts.MassProperties(m), "tool").inverse_dynamics(*state), shapes={"m": ()}
    )
    state = random_state(robot)
    expected = robot.regressor(*state, links="tool")[:, 0]
    close(torque.jacobian("m")([0, 1, 2], *state), [expected] * 3, atol=1e-13)


def test_a_limit_cannot_be_an_argument():
    with pytest.raises(ts.ArgumentError, match="cannot be a traced value"):
        ts.compile(lambda x: ts.load(ts.demos.ARM).replace({"elbow.effort": x}).mass)(1.0)
