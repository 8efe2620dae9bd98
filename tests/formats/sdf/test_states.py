"""A saved world starts as it was saved, and its kinematic links go as they are told."""

import numpy as np
import pytest

import torsor as ts
from tests.compare import close
from tests.sdf import collision, joint, link, model, pose, save, tag, world
from torsor.formats.rotations import to_rpy

BALL = collision("<sphere><radius>0.1</radius></sphere>")
KINEMATIC = "<kinematic>true</kinematic>"


def loaded(tmp_path, models, states, *more):
    return ts.World.load(save(tmp_path, world(models, tag("state", states), *more), version="1.12"))


def moving(name, X, V):
    velocity = tag("velocity", " ".join(map(str, [*V[3:], *V[:3]])))
    return tag("link", pose(*X[:3, 3], *to_rpy(X[:3, :3])) + velocity, name=name)


@pytest.mark.parametrize("is_fixed", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_the_joints_are_found_from_the_links_poses_and_velocities(tmp_path, seed, is_fixed):
    names = "abcdef"
    chain = model(
        pose(1, 2, 3, 0.1, 0.2, 0.3),
        *(link(name, pose(0.3 * k, 0.1, 0, 0.2 * k)) for k, name in enumerate(names)),
        joint("root", "world", "a", kind="fixed") * is_fixed,
        joint("hinge", "a", "b", pose(0.1, 0, 0.2), axis="<limit><lower>2.5</lower><upper>5</upper></limit>"),
        joint("slide", "c", "b", kind="prismatic"),
        joint("ball", "c", "d", pose(0, 0.1), kind="ball"),
        joint("cross", "d", "e", "<axis2><xyz>1 0 0</xyz></axis2>", kind="universal"),
        joint("screw", "e", "f", "<screw_thread_pitch>0.01</screw_thread_pitch>", kind="screw"),
        name="chain",
    )
    robot = ts.Robot(loaded(tmp_path, chain, "").scene.things[0].model)
    q, v = robot.random_configuration(seed), np.random.default_rng(seed).normal(size=robot.nv)
    q[-3:] = 0.9, -1.1, 20.0
    links = "".join(moving(k, robot.pose(q, k), robot.jacobian(q, k) @ v) for k in names)
    (found,) = loaded(tmp_path, chain, tag("model", links, name="chain")).scene.things
    close(robot.difference(found.q, q), np.zeros(robot.nv), 1e-9)
    close(found.v, v, 1e-9)


def test_a_joints_own_state_may_be_in_degrees(tmp_path):
    swing = model(link("bob"), joint("j", "world", "bob"), name="swing")
    axis = '<axis_state><position degrees="true">450</position><velocity>-2</velocity></axis_state>'
    state = tag("model_state", tag("joint_state", axis, name="j"), name="swing")
    (found,) = loaded(tmp_path, swing, state).scene.things
    close([found.q, found.v], [[2.5 * np.pi], [-2]], 1e-12)


def test_a_thrown_body_flies_on(tmp_path):
    thrown = tag("link_state", pose(0, 0, 5) + "<linear_velocity>1 2 0</linear_velocity>", name="a")
    sim = ts.Simulation(loaded(tmp_path, model(link("a"), name="m"), tag("model_state", thrown, name="m")))
    sim.step(100)
    close(sim["m"].q[:3], [0.1, 0.2, 5 - 9.8 * 0.1**2 / 2], 1e-3)


def test_a_kinematic_model_keeps_its_velocity_against_gravity_and_contact(tmp_path):
    models = model(link("a", pose(0, 0, 1), BALL, KINEMATIC), name="pusher") + model(link("a", BALL), name="ball")
    states = tag("model", moving("a", ts.pose((0, 0, 1)), (0, 0, 0, 1, 0, 0)), name="pusher")
    scene = loaded(tmp_path, models, states + tag("model", pose(0.21, 0, 1), name="ball"))
    sim = ts.Simulation(scene)
    sim.step(100)
    close(sim["pusher"].q[:3], [0.1, 0, 0], 1e-12)
    assert sim["ball"].q[0] > 0.28
    assert {finding.severity for finding in scene.report} == {"info"}


def test_a_kinematic_link_carries_the_rest_of_its_model(tmp_path):
    robot = ts.load(save(tmp_path, model(link("a", KINEMATIC), link("b", pose(0.5)), joint("j", "a", "b", pose(-0.5)))))
    assert robot.joint_names == ("j",)
    close(robot.gravity_torque([0.0]), [-2 * 9.81 * 0.5], 1e-12)
