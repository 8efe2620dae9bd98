"""Joints and stops that give way, against the closed forms of a spring and a damper."""

import numpy as np
import pytest

import torsor as ts
from tests.compare import close
from torsor.model.give import Give, Spring, without_give

BALL = {"mass": 2.0, "inertia": (0.02, 0.03, 0.04), "shapes": ts.Sphere(0.3)}


def hinge(**give):
    builder = ts.RobotBuilder().link("base", shapes=ts.Sphere(0.3)).link("arm", **BALL)
    return builder.joint("j", "revolute", "base", "arm", pose=ts.pose((0.1, 0, 0)), axis=(0, 0, 1), **give)


def simulated(robot, dt, **start):
    world = ts.World(gravity=(0, 0, 0))
    world.add_robot("r", robot, **start)
    return ts.Simulation(world, dt=dt)


def test_each_forbidden_direction_rings_at_its_own_frequency_and_the_joint_still_turns():
    robot = hinge(give_stiffness=[8.0, 50.0]).build()
    assert robot.joint_names == ("j_give_x", "j_give_y", "j_give_z", "j_give_turn", "j")
    assert robot.actuated == ("j",)
    q = np.array([1, 2, 3, 4, 5, 0]) * 1e-6
    sim = simulated(robot, 1e-3, q=q)
    sim.step(300)
    frequencies = np.sqrt([25, 25, 25, 8 / 0.02, 8 / 0.03])
    close(sim["r"].q[:5], q[:5] * np.cos(0.3 * frequencies), atol=1e-9)
    sim["r"].torque = {"j": 0.4}
    sim.step(100)
    close(sim["r"].v[5], 0.4 * 0.1 / 0.04, atol=1e-6)


def test_the_two_sides_do_not_touch():
    assert hinge(give_stiffness=50.0).build().model.excluded == (("base", "arm"),)


def test_it_is_recognised_under_a_prefix_but_not_once_it_is_edited_or_used():
    robot = hinge(give_stiffness=[np.inf, 50.0], give_damping=[0, 3.0]).build()
    host = ts.RobotBuilder().link("top", mass=1.0).build()
    rigid, gives = without_give(host.attach(robot, "top", prefix="left_").model)
    assert gives == {"left_j": Give(along=Spring(50, 3), across=Spring(50, 3))}
    assert (tuple(rigid.coordinates.joints), rigid.excluded, rigid.actuated) == (("left_j",), (), None)
    used = robot.attach(ts.MassProperties(0.1), "j_give_y")
    for other in (robot.replace({"j_give_z.stiffness": 7.0}), robot.lock("j_give_y"), used):
        assert without_give(other.model) == (other.model, {})


def test_mjcf_has_its_springs_and_urdf_has_it_rigid(tmp_path):
    mujoco = pytest.importorskip("mujoco")
    robot = hinge(give_stiffness=[8.0, 50.0], give_damping=0.5).build()
    robot.save(tmp_path / "saved.xml", strict=True)
    compiled = mujoco.MjModel.from_xml_path(str(tmp_path / "saved.xml"))
    assert (compiled.jnt_stiffness.tolist(), compiled.dof_damping.tolist()) == ([50, 50, 50, 8, 8, 0], [0.5] * 5 + [0])
    assert "rigid" in str(robot.save(tmp_path / "saved.urdf"))
    assert ts.load(tmp_path / "saved.urdf").joint_names == ("j",)


def slider(**stop):
    builder = ts.RobotBuilder().link("a", mass=2.0).link("b", mass=1.0)
    builder.joint("j", "prismatic", "world", "a", upper=0.1, **stop)
    return builder.joint("hard", "prismatic", "world", "b", upper=0.1).build()


def test_a_soft_stop_is_free_until_it_is_reached_and_lets_go_when_its_force_is_zero():
    """Past the stop, x = exp(−2t)·sin(wt)/w, until k·x + d·ẋ = 0. The rigid stop beside it stays rigid."""
    w = np.sqrt(800 / 2 - 4)
    run = simulated(slider(stop_stiffness=800.0, stop_damping=8.0), 1e-4, v=1.0).rollout(steps=4000)["r"]
    close(run.v[990], [1, 1])
    t = (np.pi - 2 * np.arctan(2 / w)) / w
    close(run.v[-1], [np.exp(-2 * t) * (np.cos(w * t) - 2 / w * np.sin(w * t)), 0], atol=2e-3)
    close(run.q[:, 1].max(), 0.1, atol=1e-5)


@pytest.mark.parametrize("stiffness", [1e4, 1e8, 1e14])
def test_a_stop_of_any_stiffness_adds_no_energy(stiffness):
    for speed in (0.93, 1.7, 11.3):
        sim = simulated(slider(stop_stiffness=stiffness), 5e-3, v=speed)
        sim.step(100)
        assert -speed <= sim["r"].v[0] <= 1e-6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"give_damping": 1.0}, "give its give_stiffness too"),
        ({"give_stiffness": -1.0}, "not negative"),
        ({"give_stiffness": 0.0}, "holds nothing"),
        ({"give_stiffness": np.ones(6)}, "alike on all axes"),
        ({"stop_damping": 1.0}, "give stop_stiffness too"),
        ({"stop_stiffness": 0.0}, "hold nothing"),
        ({"stop_stiffness": -2.0}, "cannot be negative"),
    ],
)
def test_a_give_that_means_nothing_is_refused(options, message):
    with pytest.raises(ts.TorsorError, match=message):
        hinge(**options)
