import functools
from types import SimpleNamespace

import mujoco
import numpy as np
import pytest

import torsor as ts
from torsor.identification import calibrate, fidelity

G, RADIUS, T = 9.81, 0.03, np.arange(300) / 240


def world_of(shape):
    world = ts.World()
    world.add_ground(friction=1.0)
    world.add_body("thing", shape, mass=0.5, position=(0, 0, 1), friction=1.0)
    return world


def box():
    return world_of(ts.Box((0.2, 0.2, 0.04)))


def filmed(x, z, noise):
    """Positions alone, as motion capture gives them."""
    q = np.column_stack([x, 0 * T, z, 1 + 0 * T, np.zeros((len(T), 3))])
    q[:, :3] += noise * np.random.default_rng(0).normal(size=(len(T), 3))
    return {"thing": SimpleNamespace(t=T, q=q)}


def slide(friction, speed, noise=0.0):
    t = np.minimum(T, speed / (friction * G))
    return filmed(speed * t - friction * G * t**2 / 2, 0.02 + 0 * T, noise)


def bounce(restitution, height, noise=0.0):
    speed = np.sqrt(2 * G * height)
    z, start = np.zeros_like(T), -speed / G
    for _ in range(50):
        z = np.maximum(z, speed * (T - start) - G * (T - start) ** 2 / 2)
        start, speed = start + 2 * speed / G, restitution * speed
    return filmed(0 * T, RADIUS + z, noise)


@pytest.mark.parametrize(("friction", "noise"), [(0.2, 0.0), (0.55, 1e-4)])
def test_friction_comes_from_slides(friction, noise):
    logs = [slide(friction, speed, noise) for speed in (2.0, 3.0)]
    found = calibrate(box(), logs, {"ground.friction": (0.01, 1.5)}, smooth=0.1 * bool(noise))
    assert found.values["ground.friction"] == pytest.approx(friction**2, rel=0.02)  # The pair's is √(μ₁·μ₂).
    assert found.uncertainty["ground.friction"] < 0.02
    assert found.after < found.before / 20
    assert not found.report


@pytest.mark.parametrize(("restitution", "noise"), [(0.5, 0.0), (0.8, 1e-4)])
def test_restitution_comes_from_bounces(restitution, noise):
    logs = [bounce(restitution, height, noise) for height in (0.5, 1.0)]
    ranges = {"thing.restitution": (0, 1), "ground.friction": (0.1, 2)}
    found = calibrate(world_of(ts.Sphere(RADIUS)), logs, ranges, smooth=0.05 * bool(noise))
    assert found.values["thing.restitution"] == pytest.approx(restitution, rel=0.02)
    assert [(finding.code, finding.name) for finding in found.report] == [("unrevealed", "ground.friction")]
    assert (found.values["ground.friction"], found.uncertainty["ground.friction"]) == (1.0, np.inf)


def test_friction_comes_from_a_slide_in_mujoco():
    model = mujoco.MjModel.from_xml_string("""<mujoco><option timestep="0.001" cone="elliptic"/>
        <default><geom friction="0.3"/></default><worldbody><geom type="plane" size="9 9 1"/>
        <body pos="0 0 0.02"><freejoint/><geom type="box" size="0.1 0.1 0.02"/></body></worldbody></mujoco>""")
    data, rows = mujoco.MjData(model), []
    data.qvel[0] = 3.0
    for _ in range(240):
        mujoco.mj_step(model, data, 5)
        rows.append(data.qpos.copy())
    log = {"thing": SimpleNamespace(t=0.005 * np.arange(240), q=np.array(rows))}
    found = calibrate(box(), log, {"ground.friction": (0.01, 1.5)}, smooth=0.25)
    assert np.sqrt(found.values["ground.friction"]) == pytest.approx(0.3, rel=0.02)


def servo(sim):
    sim["arm"].servo(kp=20.0, kd=0.5)


@functools.cache
def late_arm():
    builder = ts.RobotBuilder().link("rod", mass=1.0, center_of_mass=(0.2, 0, 0), inertia=(0.001, 0.01, 0.01))
    world = ts.World()
    world.add_robot("arm", builder.joint("hinge", "revolute", "world", "rod", axis=(0, 1, 0)).build())
    sim = ts.Simulation(world)
    servo(sim)
    sim.set("arm.delay", 0.017)
    sim.set("arm::hinge.damping", 0.12)
    targets = np.sin(np.linspace(0, 5, 401) ** 2)[:, None]
    return world, sim.rollout({"arm.target": targets[:-1]}, hold=5), {"arm.target": targets}


def test_a_delay_is_found_to_the_step_beside_a_damping():
    world, recording, controls = late_arm()
    ranges = {"arm.delay": (0, 0.05), "arm::hinge.damping": (0, 1)}
    found = calibrate(world, recording, ranges, controls=controls, prepare=servo)
    assert found.values["arm.delay"] == pytest.approx(0.017, abs=0.0005)
    assert found.values["arm::hinge.damping"] == pytest.approx(0.12, rel=0.02)
    assert fidelity(world, recording, found.values, controls=controls, prepare=servo).score.min() > 0.99
    assert fidelity(world, recording, controls=controls, prepare=servo).score.min() < 0.9


def test_logged_torques_are_replayed():
    world, recording, _ = late_arm()
    found = fidelity(world, recording, {"arm::hinge.damping": 0.12}, horizons=[0.05, 0.1])
    assert found.score.min() > 0.9 > fidelity(world, recording, controls={}, horizons=[0.05, 0.1]).score.max()
    assert np.isnan(found.position).all()


def test_the_error_of_a_wrong_friction_grows_with_the_square_of_the_horizon(tmp_path):
    found = fidelity(box(), slide(0.2, 4.0), {"ground.friction": 0.25**2})
    assert found.horizons.tolist() == [0.02, 0.05, 0.1, 0.2, 0.5]
    assert found.position == pytest.approx(0.05 * G * found.horizons**2 / 2, rel=0.06)
    assert (np.diff(found.score) < 0).all()
    assert len(str(found).splitlines()) == 6
    assert len(ts.plot(found, tmp_path / "fidelity.png").axes) == 3


def test_a_range_that_leaves_out_the_truth_is_reported():
    found = calibrate(box(), slide(0.2, 2.0), {"ground.friction": (0.6, 1.0)})
    assert {finding.code for finding in found.report} == {"at-bound", "poor-fit"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"parameters": {"ground.fricton": (0, 1)}}, "Did you mean"),
        ({"parameters": {"ground.friction": 0.5}}, "least and its greatest"),
        ({"parameters": {"thing.restitution": (0, 2)}}, "from 0 to 1"),
        ({"parameters": {"gravity": (0, 2)}}, "several numbers"),
        ({"horizon": 5.0}, "Shorten the horizon"),
        ({"logs": {"think": slide(0.2, 1)["thing"]}}, 'Did you mean "thing"'),
        ({"logs": np.zeros((9, 7))}, "A log is"),
        ({"logs": {"thing": SimpleNamespace(t=T[::-1], q=None)}}, "runs backwards"),
        ({"controls": {"thing.torque": np.zeros((3, 6))}}, "a row for each"),
    ],
)
def test_bad_arguments_are_explained(change, message):
    with pytest.raises(ts.ArgumentError, match=message):
        calibrate(box(), **{"logs": slide(0.2, 1), "parameters": {"ground.friction": (0, 1)}} | change)
