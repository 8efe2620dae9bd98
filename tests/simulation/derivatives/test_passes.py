"""What `linearize` and `vjp` promise besides their numbers: agreement, batches, memory, and bad input."""

import pickle
import tracemalloc

import numpy as np
import pytest

import torsor as ts
from tests.compare import close
from tests.differences import movers
from tests.worlds import CUBE, alone, floor, in_the_yard, slider


def sliding(**options):
    world = floor()
    world.add_body("box", CUBE, mass=1.0, position=(0, 0, 0.05), velocity=(2, 0.5, 0), angular_velocity=(0, 0, 3))
    return ts.Simulation(world, **options)


def test_the_jacobian_of_some_steps_and_their_reverse_pass_agree_to_rounding():
    sim, rng = in_the_yard(), np.random.default_rng(0)
    sim.step(230)
    names = ["dog.target", "dog.kp", "ground.friction", "dog::base.mass", "cube.inertia"]
    A, B = sim.linearize(names, steps=20)
    assert A.shape == (60, 60)
    assert [B[name].shape[1] for name in names] == [19, 18, 1, 1, 9]
    run, pullback = sim.vjp(steps=20, every=20, parameters=names)
    weights = {f"{name}.v": rng.normal(size=run[name].v.shape) * [[0], [1]] for name in movers(sim)}
    g, row = pullback(weights), np.concatenate([np.zeros(30), *(each[1] for each in weights.values())])
    close(np.concatenate([g[name] for name in weights]), row @ A[:, 30:], 1e-8)
    close(g["dog.q"][7:], row @ A[:, 6:18], 1e-6)
    for name in names:
        close(g[name].ravel(), row @ B[name], 1e-8 * (1 + abs(g[name]).max()), err_msg=name)


def test_asking_changes_no_step_and_vjp_is_a_rollout():
    asked, plain = in_the_yard(), in_the_yard()
    for _ in range(3):
        asked.linearize(["dog::base.mass", "dog.dry_friction"], smoothing=0.01)
        run, pullback = asked.vjp(steps=100, parameters=["dog::base.inertia"])
        pullback({"dog.q": run["dog"].q})
        other = plain.rollout(steps=100)
        assert np.array_equal(run["dog"].v, other["dog"].v)
        assert np.array_equal(asked.read("imu"), plain.read("imu"))


def test_a_pullback_outlives_what_becomes_of_its_simulation():
    sim = in_the_yard()
    run, pullback = sim.vjp(steps=50, parameters=["dog::base.mass"])
    before = pullback({"dog.v": run["dog"].v})
    sim.set({"dog::base.mass": 2.0, "ground.friction": 0.1, "dog.delay": 0.05})
    sim.vjp(steps=20)
    after = pickle.loads(pickle.dumps(pullback({"dog.v": run["dog"].v})))
    assert all(np.array_equal(before[name], after[name]) for name in before)
    assert after.converged


@pytest.mark.parametrize("every", [1, 7, 2000])
def test_checkpoints_far_apart_give_the_same_gradient(every):
    def gradient(every):
        run, pullback = sliding().vjp(steps=14000, every=every, parameters=["ground.friction"])
        weights = np.zeros_like(run["box"].q)
        weights[-1] = 1.0
        return pullback({"box.q": weights})

    ours, whole = gradient(every), gradient(14000)
    for name in ours:
        close(ours[name], whole[name], 1e-9)


def test_memory_follows_the_recording_and_not_the_steps():
    def peak(steps):
        sim = sliding()
        sim.vjp(steps=100)[1]({})
        tracemalloc.start()
        run, pullback = sim.vjp(steps=steps, every=steps // 2)
        pullback({"box.q": run["box"].q})
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(40_000) < 2 * peak(4_000)


def test_each_world_of_a_batch_has_the_derivatives_that_it_has_alone():
    frictions, batch = np.linspace(0.2, 0.9, 5), sliding(worlds=5)
    batch.set("ground.friction", frictions)
    A, B = batch.linearize(["ground.friction"])
    run, pullback = batch.vjp(steps=300, every=10, parameters=["ground.friction"])
    g = pullback({"box.q": run["box"].q})
    for k, friction in enumerate(frictions):
        sim = sliding()
        sim.set("ground.friction", friction)
        own_A, own_B = sim.linearize(["ground.friction"])
        own = sim.vjp(steps=300, every=10, parameters=["ground.friction"])[1]({"box.q": run["box"].q[k]})
        assert np.array_equal(A[k], own_A)
        assert np.array_equal(B["ground.friction"][k], own_B["ground.friction"])
        assert all(np.array_equal(g[name][k], own[name]) for name in own)


def test_a_world_that_fails_is_marked_and_spoils_no_other():
    sim, robot = alone(slider(), worlds=3)
    robot.wrenches = {"a": [[0] * 6, [0, 0, 0, 0, 0, 1e30], [0] * 6]}
    A, B = sim.linearize(["r.torque"])
    assert B.failed.tolist() == [False, True, False]
    assert B.converged.tolist() == [True, False, True]
    assert np.isnan(A[1]).all()
    close(B["r.torque"][2], [[sim.dt**2 / 4], [sim.dt / 2]])
    _, pullback = sim.vjp({"r.torque": np.ones((4, 1))}, hold=2)
    weights = np.zeros((3, 5, 1))
    weights[:, -1], weights[1] = 1.0, np.nan
    g = pullback({"r.v": weights})
    assert g.failed.tolist() == sim.failed.tolist() == [False, True, False]
    close(g["r.torque"], np.full((4, 1), 2 * 2 * sim.dt / 2))  # The rows are shared, by two sound worlds.
    assert np.isnan(g["r.v"][1]).all()

    sim, robot = alone(slider())
    robot.wrenches = {"a": [0, 0, 0, 0, 0, 1e30]}
    with pytest.raises(ts.SimulationError, match="step fails"):
        sim.linearize()


def test_a_solve_that_does_not_converge_is_marked():
    world = floor()
    world.add_body("plate", ts.Box((0.4, 0.4, 0.02)), mass=0.01, position=(0, 0, 0.01))
    world.add_body("block", CUBE, mass=100.0, position=(0, 0, 0.07))
    A, B = ts.Simulation(world, solver="pgs").linearize()
    assert (B.converged, B.failed) == (False, False)
    assert np.isfinite(A).all()


def test_what_sleeps_has_the_derivatives_of_what_is_awake():
    asleep, awake = sliding(sleep=True), sliding()
    for sim in (asleep, awake):
        sim.step(1000)
    assert asleep["box"].asleep
    close(asleep.linearize()[0], awake.linearize()[0], 1e-4)
    assert asleep["box"].asleep


def test_a_body_that_follows_a_path_carries_another():
    def carried(friction):
        world = ts.World()
        world.add_body("tray", ts.Box((2, 2, 0.1)), position=(0, 0, -0.05), scripted=True, friction=friction)
        world.add_body("box", CUBE, mass=1.0, position=(0, 0, 0.05), friction=friction)
        sim = ts.Simulation(world)
        sim["tray"].follow(lambda t: ts.pose((5 * t * t, 0, -0.05)), period=0.004)
        return sim

    run, pullback = carried(0.3).vjp(steps=100, every=100, parameters=["box.friction"])
    g = pullback({"box.v": np.outer([0, 1], np.eye(6)[3])})
    close(g["box.friction"], run["box"].v[-1, 3] / 0.3 / 2, rtol=1e-4)
    assert not g["tray.v"].any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda sim: sim.linearize(["ground.fricton"]), "ground.friction"),
        (lambda sim: sim.linearize(["cube.torque"]), "dog.torque"),
        (lambda sim: sim.linearize(["dog.control"]), "no actuators of its own"),
        (lambda sim: sim.linearize([3]), "names of commands"),
        (lambda sim: sim.linearize(["dog.delay"]), "no derivative, since it is a whole number"),
        (lambda sim: sim.vjp(steps=1, parameters=["imu.latency"]), "no derivative"),
        (lambda sim: sim.linearize(smoothing=-1.0), "smoothing is a distance"),
        (lambda sim: sim.linearize(steps=0), "steps"),
        (lambda sim: sim.vjp({"dog.torque": np.zeros((1, 18))}, parameters=["dog.torque"]), "among the controls"),
        (lambda sim: sim.vjp(steps=0)[1]({"dog.q": np.zeros(19)}), r"must have its shape, \(1, 19\), not \(19,\)"),
        (lambda sim: sim.vjp(steps=0)[1]({"dog.x": 0}), "dog.q"),
        (lambda sim: sim.vjp(steps=0)[1]({"can.v": np.full((1, 6), np.nan)}), "finite"),
        (lambda sim: sim.vjp(steps=0)[1](np.zeros(3)), "Say what the weights are of"),
        (lambda sim: (sim["dog"].controller(lambda *x: (None, None)), sim.vjp(steps=1)), "Python controller"),
    ],
)
def test_bad_input_raises_before_any_step(call, message):
    sim = in_the_yard()
    with pytest.raises(ts.ArgumentError, match=message):
        call(sim)
    assert sim.time == 0


def test_smoothing_leaves_a_loaded_contact_as_it_is():
    """A sliding box's friction follows its true load, and not a share of it that a smoothed contact took."""
    world = floor(friction=0.5)
    world.add_body("box", CUBE, mass=1.0, position=(0, 0, 0.05), velocity=(2, 1, 0), friction=0.3)
    sim = ts.Simulation(world)
    sim.step(5)
    close(sim.linearize(steps=10, smoothing=0.005)[0], sim.linearize(steps=10)[0], 1e-4)


def test_linearize_refuses_a_path_that_it_could_not_follow():
    world = floor()
    world.add_body("box", CUBE, mass=1.0, position=(0, 0, 0.05))
    world.add_body("paddle", CUBE, scripted=True, position=(1, 0, 0.1))
    sim = ts.Simulation(world)
    sim["paddle"].follow(lambda t: ts.pose((1 - t, 0, 0.1)))
    with pytest.raises(ts.ArgumentError, match="follows a path"):
        sim.linearize()
