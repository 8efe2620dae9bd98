"""Dry friction that depends on load and on low speed, and the rotor that two joints share."""

import mujoco
import numpy as np
import pytest

import torsor as ts
from tests.compare import close
from torsor.robot.motor_sizing import motor_torques

LAW = {"friction": 2.0, "load_friction": 0.2, "stiction": 1.5, "stribeck_velocity": 0.05}
WEIGHT = 3.0 * 9.81


def hoist(**joint):
    builder = ts.RobotBuilder("hoist").link("load", mass=3.0, inertia=0.01 * np.eye(3))
    return builder.joint("rail", "prismatic", "world", "load", axis=(0, 0, 1), **joint).build()


def simulated(robot, **options):
    world = ts.World()
    world.add_robot("it", robot)
    return ts.Simulation(world, dt=1e-3, **options)


@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize(("share", "moves"), [(0.99, False), (1.01, True)])
def test_a_hoist_breaks_away_at_its_friction_its_stiction_and_a_share_of_its_weight(way, share, moves):
    sim = simulated(hoist(**LAW))
    sim["it"].torque = [WEIGHT + way * share * (2.0 + 1.5 + 0.2 * WEIGHT)]
    sim.step(200)
    assert way * sim["it"].v[0] > 1e-3 if moves else abs(sim["it"].v[0]) < 1e-9


@pytest.mark.parametrize("integrator", ["auto", "rk4"])
@pytest.mark.parametrize(("v", "a"), [(0.04, 0.5), (-0.04, 0.5), (1.0, -3.0), (1.0, -15.0), (-1.0, -15.0)])
def test_the_torque_that_a_motion_needs_gives_that_motion(integrator, v, a):
    robot = hoist(damping=0.7, **LAW)
    load = 3.0 * (9.81 + a)
    needed = load + 0.7 * v + np.sign(v) * (2.0 + 1.5 * np.exp(-((v / 0.05) ** 2)) + 0.2 * abs(load))
    close(motor_torques(robot, np.zeros(1), np.array([v]), np.array([a])), [needed])
    sim = simulated(robot, integrator=integrator)
    sim["it"].v, sim["it"].torque = [v], [needed]
    sim.step()
    assert (sim["it"].v[0] - v) / 1e-3 == pytest.approx(a, rel=1e-2)


def test_each_world_of_a_batch_has_the_friction_of_one_alone():
    robot, torques = hoist(**LAW), np.linspace(0, 60, 16)[:, None]
    batch = simulated(robot, worlds=16)
    batch["it"].torque = torques
    batch.step(100)
    for k in (0, 7, 15):
        sim = simulated(robot)
        sim["it"].torque = torques[k]
        sim.step(100)
        assert batch["it"].q[k] == pytest.approx(sim["it"].q, abs=1e-9)


@pytest.mark.parametrize("suffix", ["urdf", "xml"])
def test_a_file_keeps_the_law(tmp_path, suffix):
    hoist(lower=-1, upper=1, **LAW).save(tmp_path / f"hoist.{suffix}")
    assert {key: ts.load(tmp_path / f"hoist.{suffix}").parameters[f"rail.{key}"] for key in LAW} == LAW
    assert mujoco.MjModel.from_xml_path(str(tmp_path / f"hoist.{suffix}")).nv == 1
    assert "stiction or load_friction" in str(hoist(**LAW).save(tmp_path / "hoist.sdf"))


@pytest.mark.parametrize(
    ("joint", "message"),
    [({"stiction": 1.0}, "stribeck_velocity too"), ({"load_friction": 1.0}, "under 1"), ({"stiction": -1}, "negative")],
)
def test_a_law_that_makes_no_sense_is_refused(joint, message):
    with pytest.raises(ts.TorsorError, match=message):
        hoist(**joint)


def test_a_rotor_that_two_joints_share_moves_them_as_in_mujoco(tmp_path):
    text = """<mujoco><option timestep="0.0002" integrator="RK4"/><worldbody><body>
      <joint name="a" axis="0 1 0"/><geom size="0.05" pos="0.2 0 0" contype="0"/>
      <body pos="0.3 0 0"><joint name="b" axis="1 0 0"/><geom size="0.05" pos="0 0.1 0" contype="0"/></body>
    </body></worldbody><tendon><fixed armature="0.03"><joint joint="a" coef="0.8"/><joint joint="b" coef="1"/></fixed>
    </tendon></mujoco>"""
    (tmp_path / "wrist.xml").write_text(text)
    ts.load(tmp_path / "wrist.xml").save(tmp_path / "again.xml")
    robot = ts.load(tmp_path / "again.xml")
    model = mujoco.MjModel.from_xml_string(text)
    mujoco.mj_step(model, data := mujoco.MjData(model), 2500)
    sim = simulated(robot)
    sim.step(500)
    assert sim["it"].q == pytest.approx(data.qpos, abs=2e-3)
    with pytest.raises(ts.ArgumentError, match="armature of a tendon"):
        simulated(robot, integrator="rk4")
