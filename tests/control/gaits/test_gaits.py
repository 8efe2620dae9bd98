import functools
import pickle

import numpy as np
import pytest

import torsor as ts
from benchmarks.robots import FOLDER
from benchmarks.walkers import BIPEDS, FRICTION, PERIOD, QUADRUPEDS, Walker, moments, survives
from tests.sampling import only
from torsor import control
from torsor.spatial import rotation

DOG, BIPED = QUADRUPEDS[0], BIPEDS[0]
SOLO = Walker(
    "Solo", FOLDER / "solo_description/robots/solo12.urdf", ("HR_FOOT", "FL_FOOT", "FR_FOOT", "HL_FOOT"), 0.5, 0
)
ANYMAL = Walker(
    "ANYmal",
    FOLDER / "anymal_c_simple_description/urdf/anymal.urdf",
    ("LF_FOOT", "RF_FOOT", "LH_FOOT", "RH_FOOT"),
    0.5,
    0,
)


def each(*walkers):
    """Each robot's gait takes long to compile, so `make test` has the bundled two and one of another size."""
    cases = only(lambda _, walker: walker in (DOG, BIPED, SOLO), walkers)
    return pytest.mark.parametrize("walker", cases, ids=lambda walker: walker.name)


@functools.cache
def _staged(walker):
    sim, gait = walker.stage()
    return sim, gait, sim.snapshot()


def staged(walker, velocity):
    sim, gait, start = _staged(walker)
    sim["robot"].controller(gait, period=PERIOD)
    sim.restore(start)
    gait.velocity = velocity
    return sim, gait


def watched(sim, gait):
    """A list that gets the state of each tick, whose torque is held to the motors' limits, and to none on the base."""
    states, effort = [], np.append(np.zeros(6), sim["robot"].robot.limits.effort[6:])
    assert np.isfinite(effort).all()

    def drive(t, q, v, state):
        torque, state = gait(t, q, v, state)
        states.append(state)
        assert (np.abs(torque) <= effort).all()
        return torque, state

    sim["robot"].controller(drive, period=PERIOD)
    return states


def heading(sim):
    return rotation.to_euler("xyz", sim["robot"].pose()[:3, :3])[2]


def mean_velocity(sim, gait):
    """Over four steps, in the base's own axes."""
    return sim.rollout(steps=round(4 * gait.step_time / sim.dt))["robot"].v[:, [3, 4, 2]].mean(axis=0)


def touching(sim):
    contacts = sim.contacts()
    pairs = contacts.bodies[(contacts.bodies[:, 0] == "ground") & (contacts.force[:, 2] > 1)]
    return {name.removeprefix("robot::") for name in pairs[:, 1]}


@each(*QUADRUPEDS)
def test_a_quadruped_trots_ten_metres_at_half_a_metre_a_second_and_turns(walker):
    sim, gait = staged(walker, (0.5, 0, 0))
    watched(sim, gait)
    sim.step(4000)  # By now it has made up the distance that it lost in starting.
    start, diagonals, on_a_pair = sim["robot"].q, ({"FL_foot", "RR_foot"}, {"FR_foot", "RL_foot"}), 0
    for _ in range(400):
        sim.step(50)
        assert touching(sim) <= set(walker.feet)
        on_a_pair += touching(sim) in diagonals
    assert np.allclose(sim["robot"].q[:3] - start[:3], [10, 0, 0], atol=0.05)
    assert on_a_pair > 320
    gait.velocity = 0.5, 0, np.pi / 6
    sim.step(3000)
    gait.velocity = 0.5, 0, 0
    sim.step(2000)
    assert heading(sim) == pytest.approx(np.pi / 2, abs=0.02)
    assert np.allclose(mean_velocity(sim, gait), [0.5, 0, 0], atol=0.03)


@each(*BIPEDS)
def test_a_biped_walks_twenty_steps_on_its_soles_and_stops(walker):
    sim, gait = staged(walker, (0.3, 0, 0))
    states, alone, tops = watched(sim, gait), [], []
    while len(alone) <= 20:  # Steps are counted by the simulated contacts.
        sim.step(20)
        down = touching(sim)
        assert down <= set(walker.feet)
        assert sim.time < 9
        if len(down) == 1 and down not in alone[-1:]:
            alone.append(down)
        tops.append((sim["robot"].pose(walker.feet[0]) @ gait.feet[0].pose)[2, 3])
    assert gait.plan(states[-1]).steps == 20
    assert max(tops) == pytest.approx(gait.step_height, abs=2e-3)
    assert np.allclose(mean_velocity(sim, gait), [0.3, 0, 0], atol=0.01)
    gait.velocity = 0, 0, 0
    sim.step(3500)
    assert touching(sim) == set(walker.feet)
    assert np.abs(sim["robot"].v).max() < 5e-3
    assert np.allclose(sim["robot"].q[2:], gait.posture[2:], atol=0.08)


@each(*QUADRUPEDS, *BIPEDS)
def test_a_push_is_survived_at_any_moment_of_the_stride(walker):
    sim, gait = staged(walker, (walker.speed, 0, 0))
    watched(sim, gait)
    sim.step(2000)
    starts = moments(sim, gait, 6)
    for start, direction in [*((start, (0, 1)) for start in starts), (starts[1], (1, 0)), (starts[1], (-1, 0))]:
        sim.restore(start)
        assert survives(sim, gait, walker.push * np.array(direction))


@each(DOG, BIPED)
def test_a_standing_robot_steps_only_if_a_push_takes_its_capture_point_off_its_feet(walker):
    for change, must_step in (((0.1, 0.1), False), ((0.6, 0) if walker is BIPED else (0, 1.2), True)):
        sim, gait = staged(walker, (0, 0, 0))
        states = watched(sim, gait)
        assert survives(sim, gait, change)
        plans = gait.plan(states)
        assert (plans.steps[-1] > 0) == must_step
        assert plans.stance[-200:].all()
        assert np.allclose(plans.footholds[-1], sim["robot"].pose(walker.feet)[:, :2, 3])


@each(DOG, BIPED)
def test_it_goes_backwards_sideways_and_round_and_no_faster_than_it_can(walker):
    for share in ((-0.5, 0, 0), (0, -0.5, 0), (0, 0, 0.5), (5, 0, 0)):
        sim, gait = staged(walker, (0, 0, 0))
        gait.velocity = lambda t, velocity=share * gait.top_speed: velocity
        sim.step(4000)
        assert np.allclose(mean_velocity(sim, gait), np.minimum(share, 1) * gait.top_speed, atol=0.03)


@each(SOLO, ANYMAL)
def test_robots_of_other_sizes_trot_with_nothing_but_the_names_of_their_feet(walker):
    sim, gait = staged(walker, (0.5, 0, 0))
    sim.step(3000)
    assert np.allclose(mean_velocity(sim, gait), [0.5, 0, 0], atol=0.03)


@each(DOG, BIPED)
def test_it_copes_with_a_load_a_delay_noise_and_a_kerb_that_it_is_not_told_of(walker):
    _, gait = staged(walker, (walker.speed, 0, 0))
    robot, world, rng = walker.load(), ts.World(), np.random.default_rng(0)
    world.add_ground(friction=FRICTION, height=1.0)
    world.add_body("kerb", ts.Box((2, 0.4, 0.03)), static=True, position=(5, 0.8, 1), friction=FRICTION)
    place = ts.pose((5, 0, 1), rotation.exp((0, 0, np.pi / 2)))
    loaded = robot.attach(ts.MassProperties(0.2 * robot.mass), "base")
    world.add_robot("robot", loaded, q=gait.posture, pose=place, friction=FRICTION)
    sim = ts.Simulation(world)
    sim.set("robot.delay", 0.004)

    def drive(t, q, v, state):
        return gait(t, robot.integrate(q, rng.normal(0, 1e-3, robot.nv)), rng.normal(v, 0.03), state)

    sim["robot"].controller(drive, period=0.004)
    sim.step(7000)
    assert sim["robot"].q[1] > 1.6
    assert np.allclose(mean_velocity(sim, gait), [walker.speed, 0, 0], atol=0.05)


def test_a_stored_snapshot_goes_on_with_the_same_bits(tmp_path):
    sim, _ = staged(BIPED, (0.3, 0, 0.2))
    sim.step(1300)
    sim.snapshot().save(tmp_path / "walking.npz")
    first = sim.rollout(steps=500)["robot"].q
    sim.restore(ts.Snapshot.load(tmp_path / "walking.npz"))
    assert np.array_equal(first, sim.rollout(steps=500)["robot"].q)


def test_a_gait_pickles_in_mid_stride():
    sim, gait = staged(BIPED, (0.3, 0, 0))
    sim.step(1000)
    tick = sim.time, sim["robot"].q, sim["robot"].v, sim["robot"].controller_state
    assert np.array_equal(pickle.loads(pickle.dumps(gait))(*tick)[0], gait(*tick)[0])


def test_in_a_batch_a_robot_that_falls_goes_limp_and_starts_afresh_when_it_is_restored():
    (sim, gait), (lone, _) = DOG.stage(worlds=2), staged(DOG, (0.5, 0, 0))
    gait.velocity, start = (0.5, 0, 0), sim.snapshot()
    sim["robot"].push([[0] * 6, [200, 0, 0, 0, 0, 0]], 0.1)
    sim.step(600)
    lone.step(600)
    assert np.array_equal(sim["robot"].q[0], lone["robot"].q)
    assert sim["robot"].torque.any(axis=1).tolist() == [True, False]
    sim.restore(start, worlds=[1])
    sim.step(600)
    assert np.array_equal(sim["robot"].q[1], lone["robot"].q)


@each(*QUADRUPEDS, *BIPEDS)
def test_the_posture_stands_level_over_the_middle_of_its_feet(walker):
    (sim, gait), robot = staged(walker, (0, 0, 0)), walker.load()
    assert np.allclose(robot.center_of_mass(gait.posture)[:2], 0, atol=3e-3)
    sim.step(300)
    assert touching(sim) == set(walker.feet)
    assert np.allclose(sim["robot"].q, gait.posture, atol=0.01)


def test_a_posture_and_a_pace_that_are_given_are_kept():
    gait = control.Walk(BIPED.load(), BIPED.feet, posture=ts.demos.STANDING["biped"], step_time=0.5, step_height=0.02)
    assert (gait.posture[2], gait.step_time, gait.step_height) == pytest.approx((0.7845, 0.5, 0.02), abs=1e-4)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: control.Trot(ts.load(DOG.path), DOG.feet), "floating=True"),
        (lambda: control.Trot(BIPED.load(), BIPED.feet), "4 feet, not 2"),
        (lambda: control.Walk(BIPED.load(), list(map(control.Foot, BIPED.feet))), "flat soles"),
        (lambda: control.Walk(DOG.load(), DOG.feet[:2]), "No way was found to bend"),
        (lambda: control.Walk(BIPED.load(), ["left_foot", "left_shin"]), "leg of its own"),
        (lambda: control.Walk(BIPED.load(), BIPED.feet, posture=BIPED.load().neutral()), "straight"),
        (lambda: control.Walk(BIPED.load(), BIPED.feet, posture={"left_knee": 1.5}), "must be level"),
        (lambda: control.Walk(BIPED.load().place(gravity=(1, 0, -9)), BIPED.feet), "level ground"),
        (lambda: control.Walk(BIPED.load(), BIPED.feet, velocity=0.3), "forward, to the left"),
        (lambda: control.Walk(BIPED.load(), BIPED.feet, step_time=0), "positive"),
        (lambda: control.Foot("foot", size=(0.2, 0.1), radius=0.1), "either"),
        (lambda: staged(DOG, (0, 0, 0))[1](0.0, np.full(19, np.nan), np.zeros(18)), "finite"),
        (lambda: staged(DOG, lambda t: (np.nan, 0, 0))[0].step(1), "finite"),
    ],
)
def test_bad_input_is_explained(make, words):
    with pytest.raises(ts.ArgumentError, match=words):
        make()
