"""Quarter turns that files round act as exact ones in a simulation, and stay as they are in kinematics."""

import numpy as np
import pytest

import torsor as ts
from tests.compare import close
from tests.worlds import floor
from torsor.model.quarter_turns import squared
from torsor.spatial import rotation


def cart(quarter, turned):
    """Its wheels' cylinders are turned in their links, or their joints are."""
    builder = ts.RobotBuilder().link("base", mass=20, inertia=(0.5, 1, 1.3))
    R = rotation.exp((-quarter, 0, 0))
    for k, (x, y) in enumerate([(0.2, 0.25), (0.2, -0.25), (-0.2, 0.25), (-0.2, -0.25)]):
        of_shape, of_joint = (R, np.eye(3)) if turned == "shapes" else (np.eye(3), R)
        builder.link(
            f"w{k}", mass=1, inertia=[0.01] * 3, shapes=[(ts.Cylinder(0.12, 0.08), ts.pose((0, 0, 0), of_shape))]
        )
        axis = (0, 1, 0) if turned == "shapes" else (0, 0, 1)
        builder.joint(f"j{k}", "continuous", "base", f"w{k}", pose=ts.pose((x, y, 0), of_joint), axis=axis)
    return builder.build(floating=True)


@pytest.mark.parametrize("turned", ["shapes", "joints"])
@pytest.mark.parametrize("quarter", [1.57, 1.571, 1.5708])
def test_a_cart_drives_as_it_would_with_exact_quarter_turns(quarter, turned):
    runs = []
    for angle in (np.pi / 2, quarter):
        world = floor()
        world.add_robot("cart", cart(angle, turned), pose=ts.pose((0, 0, 0.12)))
        sim = ts.Simulation(world)
        sim["cart"].servo(kd=50.0)
        sim["cart"].target_velocity = {"j0": 3, "j1": 7, "j2": 3, "j3": 7}
        runs.append(sim.rollout(steps=1500)["cart"].v)
        assert [finding.code for finding in sim.report] == ["rounded-turn"] * (angle == quarter)
    assert np.abs(runs[0] - runs[1]).max() < 1e-6
    assert np.ptp(runs[1][500:, 3]) < 0.01 * runs[1][-1, 3]


@pytest.mark.parametrize("quarter", [1.57, 1.571])
def test_a_linkage_whose_joint_frames_are_rounded_swings_and_its_kinematics_keep_the_numbers(quarter):
    def linkage(angle):
        rod = {"mass": 1.0, "center_of_mass": (0, -0.2, 0), "inertia": (0.02, 1e-3, 0.02)}
        R, down = rotation.exp((angle, 0, 0)), ts.pose((0, -0.4, 0))
        builder = ts.RobotBuilder().link("a", **rod).link("b", **rod).link("bar", **rod)
        builder.joint("a", "revolute", "world", "a", pose=ts.pose((0, 0, 0), R), axis=(0, 0, 1))
        builder.joint("bar", "revolute", "a", "bar", pose=down, axis=(0, 0, 1))
        exact = rotation.exp((np.pi / 2, 0, 0))
        builder.joint("b", "revolute", "world", "b", pose=ts.pose((0.5, 0, 0), exact), axis=(0, 0, 1))
        return builder.loop("pin", "hinge", "bar", "b", pose=ts.pose((0.5, 0, 0)), axis=(0, 0, 1)).build()

    runs = []
    for angle in (np.pi / 2, quarter):
        world = ts.World(gravity=(4, 0, -9.81))
        world.add_robot("r", linkage(angle))
        runs.append((sim := ts.Simulation(world)).rollout(steps=1000)["r"].q)
    assert np.abs(runs[0]).max() > 0.5
    assert np.abs(runs[0] - runs[1]).max() < 1e-9
    rounded, exact, still = linkage(quarter), linkage(np.pi / 2), np.zeros(3)
    q = rounded.assemble([0.6, 0, 0], hold="a")
    assert rounded.degrees_of_freedom == 1
    close(q, [0.6, -0.6, 0.6], 1e-9)
    close(rounded.forward_dynamics(q, still, still), exact.forward_dynamics(q, still, still), 1e-9)
    assert np.array_equal(sim["r"].pose("bar"), linkage(quarter).pose(sim["r"].q, "bar"))


def test_an_arm_and_a_wheel_with_real_camber_stay_as_they_are():
    arm = ts.RobotBuilder().link("a", mass=1, shapes=ts.Cylinder(0.1, 0.1))
    arm.joint("j", "revolute", "world", "a", pose=ts.pose((0, 0, 0), rotation.exp((1.57, 0, 0))), lower=-1, upper=1)
    for robot in (arm.build(), cart(np.pi / 2 + 0.02, "joints")):
        assert squared(robot.model) == (robot.model, ())
