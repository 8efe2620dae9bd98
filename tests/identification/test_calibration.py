import functools
from types import SimpleNamespace

import mujoco
import numpy as np
import pytest

import torsor as ts
from tests.compare import close
from torsor.identification import calibrate, fidelity
from torsor.identification.replays import Replay
from torsor.identification.start_states import Start, noise_of
from torsor.identification.stretches import cut
from torsor.identification.trials import checked_trials

G, RADIUS, T = 9.81, 0.03, np.arange(300) / 240
QUICK = {"dt": 1 / 240, "stretches": 4}


def world_of(shape, **surface):
    world = ts.World()
    world.add_ground(friction=1.0)
    world.add_body("thing", shape, mass=0.5, position=(0, 0, 1), **{"friction": 1.0} | surface)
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
    found = calibrate(box(), logs, {"ground.friction": (0.01, 1.5)}, **QUICK)
    assert found.values["ground.friction"] == pytest.approx(friction**2, rel=0.02)  # The pair's is √(μ₁·μ₂).
    assert found.pairs == {("ground", "thing"): {"friction": pytest.approx(friction, rel=0.01)}}
    assert found.uncertainty["ground.friction"] < 0.02
    assert found.after < found.before / 20
    assert not found.report


@pytest.mark.parametrize(("restitution", "noise"), [(0.5, 0.0), (0.8, 1e-4)])
def test_restitution_comes_from_bounces(restitution, noise):
    logs = [bounce(restitution, height, noise) for height in (0.5, 1.0)]
    ranges = {"thing.restitution": (0, 1), "ground.friction": (0.1, 2)}
    found = calibrate(world_of(ts.Sphere(RADIUS)), logs, ranges, **QUICK)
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
    found = calibrate(box(), log, {"ground.friction": (0.01, 1.5)}, smooth=0.25, dt=0.005, stretches=4)
    assert np.sqrt(found.values["ground.friction"]) == pytest.approx(0.3, rel=0.02)


def tossed(world, count, noise, dt):
    """Half a second of each of some random tosses, with noise and with a fifth of the rows lost, and their true v."""
    rng = np.random.default_rng(0)
    sim = ts.Simulation(world, dt=dt, worlds=count)
    thing, turns = sim["thing"], rng.normal(size=(count, 4))
    thing.q = np.hstack([np.tile([0, 0, 0.15], (count, 1)), turns / np.linalg.norm(turns, axis=1, keepdims=True)])
    thing.v = rng.normal(size=(count, 6)) * [2, 2, 2, 1, 1, 1]
    run = sim.rollout(steps=round(0.5 / dt), every=round(0.008 / dt))
    logs = []
    for t, q in zip(run.t, run["thing"].q, strict=True):
        seen = (rng.random(len(t)) > 0.2) | (t == 0)
        q = thing.robot.integrate(q, noise * rng.normal(size=(len(t), 6)) * [10, 10, 10, 1, 1, 1])
        logs.append({"thing": SimpleNamespace(t=t[seen], q=q[seen])})
    return logs, run["thing"].v[:, 0]


@pytest.mark.parametrize("horizon", [0.2, None])
def test_a_tumbling_can_gives_its_material_at_any_horizon_from_noisy_positions_with_holes(horizon):
    can = ts.Cylinder(0.03, 0.1)
    logs, _ = tossed(world_of(can, friction=0.09, restitution=0.4), 3, 2e-4, 0.004)
    ranges = {"thing.friction": (0.01, 1.5), "thing.restitution": (0, 0.9)}
    found = calibrate(world_of(can), logs, ranges, horizon=horizon, dt=0.004, stretches=6)
    for field, truth in (("friction", 0.3), ("restitution", 0.4)):
        assert found.pairs["ground", "thing"][field] == pytest.approx(truth, abs=0.01)
        assert 0 < found.pair_uncertainty["ground", "thing"][field] < 0.05
    assert "friction of ground on thing" in str(found)


def test_a_rigid_world_is_given_the_stiffness_and_damping_of_a_soft_ball():
    ball = ts.Sphere(0.06)
    logs, _ = tossed(world_of(ball, stiffness=3e3, damping=15.0), 2, 1e-4, 0.002)
    ranges = {"thing.stiffness": (3e2, 1e5), "thing.damping": (0, 100)}
    found = calibrate(world_of(ball), logs, ranges, dt=0.002, stretches=2)
    assert found.pairs["ground", "thing"] == pytest.approx({"stiffness": 3e3, "damping": 15.0}, rel=0.02)
    world = world_of(ball)
    world.set_pair("ground", "thing", **found.pairs["ground", "thing"])
    options = {"horizons": [0.3], "dt": 0.002}
    close(
        fidelity(world, logs[0], **options).position,
        fidelity(world_of(ball), logs[0], found.values, **options).position,
        1e-9,
    )


def test_two_frictions_that_are_both_in_doubt_still_give_the_pairs():
    ranges = {"ground.friction": (0.05, 2.0), "thing.friction": (0.05, 2.0)}
    found = calibrate(box(), slide(0.3, 3.0), ranges, **QUICK)
    assert found.pairs["ground", "thing"]["friction"] == pytest.approx(0.3, rel=0.005)
    assert min(found.uncertainty.values()) == np.inf
    assert found.pair_uncertainty["ground", "thing"]["friction"] < 0.1
    assert {finding.code for finding in found.report} == {"confounded"}


def test_logs_that_disagree_have_the_uncertainty_of_their_mean():
    frictions = 0.3 + 0.01 * np.linspace(-1.6, 1.6, 12)
    logs = [slide(friction, 4.0) for friction in frictions]
    found = calibrate(box(), logs, {"ground.friction": (0.01, 1.5)}, dt=1 / 60, stretches=12)
    student = 2.2 * frictions.std(ddof=1) / np.sqrt(12)
    assert found.pairs["ground", "thing"]["friction"] == pytest.approx(0.3, abs=student)
    assert student < found.pair_uncertainty["ground", "thing"]["friction"] < 3 * student


def test_a_start_is_fitted_to_all_that_the_model_follows_and_no_further():
    world = world_of(ts.Sphere(0.05), restitution=0.6)
    logs, (v,) = tossed(world, 1, 1e-3, 0.004)
    trials = checked_trials(ts.Simulation(world), logs, None)
    stretch, noise = cut(trials, 1.0, 1)[0], noise_of(trials)
    assert noise == pytest.approx([1e-2, 1e-3], rel=0.25)
    start = Start(Replay(world, 0.004, None), stretch, noise, 0.0)
    guessed = np.linalg.norm((start.v - v)[3:])
    start.fit({})
    assert start.window == len(stretch.times)
    assert np.linalg.norm((start.v - v)[3:]) < 0.02 < guessed / 5
    start.fit({"thing.restitution": 0.1})
    assert stretch.times[start.window - 1] < stretch.times[np.argmax(np.diff(stretch.logged[:, 2], 2)) + 4]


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
    found = calibrate(world, recording, ranges, controls=controls, prepare=servo, stretches=4)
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
    found = calibrate(box(), slide(0.2, 2.0), {"ground.friction": (0.6, 1.0)}, **QUICK)
    assert {finding.code for finding in found.report} == {"at-bound", "poor-fit"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"parameters": {"ground.fricton": (0, 1)}}, "Did you mean"),
        ({"parameters": {"ground.friction": 0.5}}, "least and its greatest"),
        ({"parameters": {"thing.restitution": (0, 2)}}, "from 0 to 1"),
        ({"parameters": {"gravity": (0, 2)}}, "several numbers"),
        ({"parameters": {"thing.damping": (0, 9)}}, "no effect on a rigid surface"),
        ({"parameters": {"thing.stiffness": (0, 9)}}, "must be above 0"),
        ({"parameters": {"think.stiffness": (1, 9)}}, "think.stiffness"),
        ({"parameters": {"thing.restitution": (0, 1), "thing.stiffness": (1, 9)}}, "bounces by its stiffness"),
        ({"stretches": 0}, "stretches"),
        ({"horizon": 1e-3}, "longer horizon"),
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
