"""Derivatives against central differences of the plain simulator, wherever those show no kink."""

import numpy as np
import pytest

import torsor as ts
from benchmarks.robots import FOLDER
from tests import scenes
from tests.compare import close
from tests.differences import SHARES, Stepper, movers, slopes, states_of
from tests.mechanisms import parallelogram
from tests.robots import random_tree
from tests.shapes import convex_shapes, cup
from tests.worlds import WORKSHOP, alone, in_the_yard
from torsor.simulation import lanes, parameters
from torsor.simulation.simulation import runner_of
from torsor.spatial import rotation

pytestmark = pytest.mark.filterwarnings("ignore::torsor.TorsorWarning")


@pytest.fixture(autouse=True)
def no_lanes(monkeypatch):
    monkeypatch.setattr(lanes, "WORTH_COMPILING", np.inf)


def misses(A, stepper, states, scales, step=1e-8):
    """How many entries are in columns with no kink, and how many of those are out by 1e-4 of their column, or of 1."""
    ours, theirs, doubt = (x / scales[:, None] * scales for x in (A, *stepper.by_state(states, step * scales)))
    sizes = np.maximum(abs(theirs).max(axis=0), 1)
    is_smooth = doubt.max(axis=0) < 2e-5 * sizes
    return np.array([is_smooth.sum() * len(A), np.sum(~(abs(ours - theirs) <= 1e-4 * sizes)[:, is_smooth]), A.size])


@pytest.mark.exhaustive
def test_the_steps_of_random_scenes_that_have_contact():
    counts = np.zeros(3)
    for seed in range(200, 232):
        scene = scenes.random_scene(seed)
        world = scenes.world_of(scene)
        states = scenes.reference(scene, world)
        sim = scenes.started(scene, world, states)
        A, _ = sim.linearize()
        sim.step()
        contacts = sim.contacts()
        touching = np.unique(contacts.world[np.abs(contacts.force).any(axis=1)])
        lengths = [np.where(np.isin(range(len(each.v)), (3, 4, 5)), scene.size, 1.0) for each in scene.things.values()]
        scales = np.outer([1, 1 / scene.dt], np.concatenate(lengths)).ravel()
        stepper = Stepper(world, dt=scene.dt)
        for k in touching[:: max(len(touching) // 6, 1)]:
            counts += misses(A[k], stepper, scenes.rows(states, k), scales)
    smooth, wrong, every = counts
    assert smooth > 0.7 * every > 50_000
    assert wrong < 0.01 * smooth


@pytest.mark.parametrize("first", convex_shapes())
def test_the_points_and_normals_of_every_pair_of_shapes_move(first):
    """Two that tumble into each other, with a soft skin so that they touch for some steps."""
    shapes, rng, counts = convex_shapes(0.1), np.random.default_rng(1), np.zeros(3)
    for second in shapes:
        world = ts.World(gravity=(0, 0, 0))
        turns = rotation.to_quaternion(rotation.exp(rng.normal(size=(2, 3))))
        world.add_body("a", shapes[first], mass=1.0, quaternion=turns[0], stiffness=2e4, angular_velocity=(1, 0, 2))
        world.add_body("b", shapes[second], mass=2.0, quaternion=turns[1], position=(0.3, 0.01, 0), velocity=(-1, 0, 0))
        sim = ts.Simulation(world, dt=2e-3)
        while not np.any(sim.contacts().force) and sim.time < 0.4:
            sim.step()
        scales = np.repeat([1, 0.1, 1, 0.1, 500, 50, 500, 50], 3)
        counts += misses(sim.linearize()[0], Stepper(world, dt=2e-3), states_of(sim), scales, 1e-6)
    assert counts[0] > 0.5 * counts[2]
    assert counts[1] <= 0.01 * counts[0]


@pytest.mark.parametrize(
    ("robot", "integrator"),
    [
        (lambda: random_tree(3, mimic=True, floating=True, passive=True), "auto"),
        (lambda: ts.load(ts.demos.ARM), "rk4"),
        pytest.param(lambda: random_tree(5, passive=True), "rk4", marks=pytest.mark.exhaustive),
        (parallelogram, "auto"),
    ],
)
def test_every_kind_of_joint_and_a_loop(robot, integrator):
    robot = robot()
    world = ts.World()
    world.add_robot("r", robot, self_collision=False)
    sim = ts.Simulation(world, integrator=integrator)
    if not robot.loops:
        sim["r"].q, sim["r"].v = robot.random_configuration(np.random.default_rng(0)), 0.5
    sim.step(5)
    scales = np.repeat([1.0, 1e3], robot.nv)
    stepper = Stepper(world, integrator=integrator)
    smooth, wrong, every = misses(sim.linearize()[0], stepper, states_of(sim), scales)
    assert (smooth, wrong) == (every, 0)


def workshop(folder, **options):
    (folder / "workshop.xml").write_text(WORKSHOP)
    sim = ts.Simulation(ts.World.load(folder / "workshop.xml"), **options)
    (arm,) = (name for name in movers(sim) if sim[name].robot.actuator_names)
    sim[arm].control = [0.3, 1.0, 0.6, 0.2, 0.5]
    sim[arm].servo(kp=0.5, kd=0.01)
    sim[arm].target_velocity = 2.0
    sim["cube"].v = [0, 0, 0.5, 0.5, 0.3, 0]
    sim["egg"].v = [4, 0, 0, 0.1, 0, 0]
    return sim, arm


@pytest.mark.parametrize("solver", ["auto", "pgs"])
def test_only_newtons_method_settles_the_shares_of_slipping_contacts(tmp_path, solver):
    """A cube has friction in all six directions at four corners."""
    sim, _ = workshop(tmp_path, worlds=12, solver=solver)
    sim["cube"].v = [[0, 0, spin, 0.5, 0.3, 0] for spin in np.linspace(0, 6, 12)]
    assert np.all(sim.linearize(steps=4)[1].converged == (solver == "auto"))


@pytest.mark.parametrize("spin", [0.0, 3.0, 11.0])
@pytest.mark.parametrize(("rolling", "torsional"), [(2e-3, 0.0), (1.2e-4, 6e-3), (2e-5, 0.0), (0.015, 1e-3)])
def test_a_box_with_rolling_friction_that_slides_and_spins(rolling, torsional, spin):
    """It cannot roll, so that friction moves its load only a little, whether or not it is at its limit."""
    world = ts.World()
    world.add_ground()
    box, frictions = ts.Box((0.09, 0.07, 0.05)), {"rolling_friction": rolling, "torsional_friction": torsional}
    world.add_body("box", box, mass=0.4, position=(0, 0, 0.025), **frictions)
    sim = ts.Simulation(world, dt=0.003)
    sim["box"].v = [0, 0, spin, -0.4, 0.6, 0]
    sim.step(4)
    scales = np.repeat([0.003, 1.0], 6)
    differences, _ = Stepper(world, dt=0.003).by_state(states_of(sim), 1e-7 * scales)
    A, B = sim.linearize()
    assert B.converged
    close(A[6:, 6:11], differences[6:, 6:11], 3e-3)
    close(A[6:, :2], differences[6:, :2], 0.1)
    assert np.abs(A[6:, 6:8]).max() < 1


def test_the_shares_of_a_load_are_settled_while_a_biped_shuffles():
    """Its feet's corners slip and stick by turns, so the Coriolis terms often take one to another case of its law."""
    rng, world = np.random.default_rng(0), ts.World()
    world.add_ground()
    robot = ts.load(ts.demos.BIPED, floating=True)
    world.add_robot("it", robot, q=ts.control.Walk(robot, ("left_foot", "right_foot")).posture)
    sim = ts.Simulation(world, dt=0.005, worlds=16)
    sim["it"].servo(kp=200, kd=5)
    home, flags = sim["it"].q, []
    for k in range(40):
        if k % 4 == 0:
            sim["it"].target = home + np.pad(rng.uniform(-0.3, 0.3, (16, robot.nq - 7)), ((0, 0), (7, 0)))
        flags.append(sim.linearize()[1].converged)
        sim.step()
    assert np.sum(~np.array(flags)) <= 1


def test_every_parameter_and_command_of_a_rollout(tmp_path):
    """Each is moved along a random direction. One that is zero is only raised, and is differentiated from above."""
    rng, steps = np.random.default_rng(0), 20
    sim, arm = workshop(tmp_path)
    states = runner_of(sim).states
    names = parameters.names(states, list(states.layout.entities.values()))
    names = [n for n in names if not n.endswith(("delay", "latency", "active", "restitution", "stiffness"))]
    names = [name for name in names if not parameters.why_idle(states, parameters.find(states, name))]
    commands = [f"{arm}.{kind}" for kind in ("torque", "target", "target_velocity", "control")]
    weights = {
        f"{name}.{part}": rng.normal(size=(3, getattr(sim[name], part).size)) for name in movers(sim) for part in "qv"
    }
    first = sim.snapshot()
    assert sim.linearize(steps=steps)[1].converged
    batch, _ = workshop(tmp_path, worlds=len(SHARES))
    start, checked, wrong = batch.snapshot(), [], []
    for name in names + commands:
        batch.restore(start)
        sim.restore(first)
        g = sim.vjp(steps=steps, every=10, parameters=[name])[1](weights)
        owner, _, field = name.rpartition(".")
        value = getattr(batch[owner], field)[0] if name in commands else batch.get(name)[0]
        way = np.where(np.isfinite(value), rng.uniform(0.5, 1, value.shape) * np.where(value == 0, 0.01, value), 0.0)
        way = np.trace(value) * (way + way.T) / (1 + np.abs(way).max()) if field == "inertia" else way
        way = way * [1, 1, 1, 0] if field == "torque" else way
        is_zero = np.any(value == 0) and field != "inertia"
        values = value + np.multiply.outer(1e-6 * (SHARES + 4 * is_zero), way)
        setattr(batch[owner], field, values) if name in commands else batch.set(name, values)
        moved = batch.rollout(steps=steps, every=10)
        losses = sum(np.sum(w * getattr(moved[key[:-2]], key[-1]), axis=(1, 2)) for key, w in weights.items())
        expected, doubt = slopes(losses, 1e-6)
        if doubt < 1e-3 * abs(expected) + 1e-6:
            checked += [name] * bool(abs(expected) > 2e-3)
            allowed = 5e-3 * abs(expected) + 3e-4  # The last is the solver's tolerance.
            if not abs(np.sum(g[name] * way) - expected) < allowed:
                wrong.append((name, np.sum(g[name] * way), expected))
    assert not wrong
    fields = {name.rpartition(".")[2] for name in checked}
    assert fields >= {"gravity", "density", "wind", "mass", "center_of_mass", "inertia", "friction", "surface_velocity"}
    assert fields >= {"damping", "armature", "kp", "kd", "strength", "effort", "actuator_gain", "actuator_lag"}
    assert fields >= {"torsional_friction", "rolling_friction", "torque", "target", "target_velocity", "control"}


def test_a_pad_with_rolling_friction_that_jams_a_light_cube(tmp_path):
    """Its bounds follow a load of 500 times the cube's weight. The solver's own tolerance is 1% of these slopes."""
    sim, _ = workshop(tmp_path)
    sim.step(23)
    (A, B), start, speeds = sim.linearize(["gravity"]), sim.snapshot(), []
    for change in (1e-4, -1e-4):
        sim.restore(start)
        sim.set("gravity", [0, 0, -9.81 + change])
        sim.step()
        speeds.append(np.concatenate([sim[name].v for name in movers(sim)]))
    assert sim.contacts().force.max() > 100
    close(B["gravity"][len(A) // 2 :, 2], (speeds[0] - speeds[1]) / 2e-4, 0.01, floor=0.0)


def test_rows_of_commands_through_a_delay_and_raw_numbers_of_the_start():
    rng = np.random.default_rng(0)
    sim = in_the_yard(dt=2e-3)
    sim.set("cube.center_of_mass", [0.01, 0.02, 0])
    sim.step(30)
    start = sim.snapshot()
    rows = sim["dog"].target + np.append(np.zeros(7), np.ones(12)) * rng.normal(scale=0.05, size=(6, 19))
    run, pullback = sim.vjp({"dog.target": rows}, hold=5, every=3)
    weights = {
        f"{name}.{part}": rng.normal(size=getattr(run[name], part).shape) for name in movers(sim) for part in "qv"
    }
    g = pullback(weights)

    def loss(name, change):
        sim.restore(start)
        if name != "dog.target":
            setattr(sim[name[:-2]], name[-1], getattr(sim[name[:-2]], name[-1]) + change)
        moved = sim.rollout({"dog.target": rows + change if name == "dog.target" else rows}, hold=5, every=3)
        return sum(np.sum(w * getattr(moved[key[:-2]], key[-1])) for key, w in weights.items())

    for name in ("dog.target", "dog.v", "cube.q", "cube.v", "can.q", "can.v"):
        way = rng.normal(size=g[name].shape)
        close(np.sum(g[name] * way), (loss(name, 1e-7 * way) - loss(name, -1e-7 * way)) / 2e-7, rtol=1e-3, err_msg=name)


def test_a_compiled_controller_and_its_memory_are_part_of_the_step():
    robot, gains = ts.load(ts.demos.ARM), [40.0]
    sim, arm = alone(robot, q=0.3)
    arm.controller(
        ts.compile(lambda t, q, v, s: (-gains[0] * q - 0.02 * v - s, s + 0.1 * q)), period=0.003, state=np.zeros(6)
    )
    gains[0] = 0.0  # What it has captured is frozen.
    start = sim.snapshot()
    _, pullback = sim.vjp(steps=30)
    way = np.linspace(-1, 1, 6)

    def loss(change):
        sim.restore(start)
        arm.q = arm.q + change * way
        return sim.rollout(steps=30)["r"].v.sum()

    close(pullback({"r.v": np.ones((31, 6))})["r.q"] @ way, (loss(1e-6) - loss(-1e-6)) / 2e-6, rtol=1e-5)


@pytest.mark.parametrize(("friction", "dt", "size"), [(1.0, 0.004, 0.04), (1.5, 0.001, 0.04), (2.0, 0.002, 0.03)])
def test_a_cube_that_a_panda_carries_has_the_slopes_of_its_hand(friction, dt, size):
    """The pads lie on it to within nanometres, so which corners have a gap is a matter of rounding."""
    robot = ts.load(FOLDER / "panda_description/urdf/panda.urdf")
    q = np.array([0, -0.3, 0, -2, 0, 1.8, 0.8, size / 2 + 1e-3, size / 2 + 1e-3])[: robot.nq]
    X = robot.pose(q, "panda_hand_tcp")
    world = ts.World()
    world.add_robot("arm", robot, q=q, friction=friction)
    place = {"position": X[:3, 3], "quaternion": rotation.to_quaternion(X[:3, :3])}
    world.add_body("cube", ts.Box((size,) * 3), mass=0.2, friction=friction, **place)
    sim = ts.Simulation(world, dt=dt)
    sim["arm"].servo(kp=2000.0, kd=50.0)
    q[0], q[7:] = 0.3, 0.0
    sim["arm"].target = q
    sim.step(50)
    start, nudge = sim.snapshot(), 1e-4 * np.eye(robot.nq)[2]
    _, pullback = sim.vjp({"arm.target": q[None]}, hold=600)
    ends = []
    for target in (q + nudge, q - nudge):
        sim.restore(start)
        ends.append(sim.rollout({"arm.target": target[None]}, hold=600)["cube"].q[1].sum())
    ours = pullback({"cube.q": np.outer([0, 1], np.ones(7))})["arm.target"][0, 2]
    assert ours == pytest.approx((ends[0] - ends[1]) / 2e-4, rel=1e-3)


@pytest.mark.parametrize("shape", [ts.Sphere(0.08), ts.Box((0.2, 0.15, 0.1)), ts.Ellipsoid((0.1, 0.07, 0.05)), "cup"])
def test_a_tumble_by_the_heights_of_the_second_of_two_fields(shape):
    rng = np.random.default_rng(2)
    heights = 0.02 * rng.normal(size=(12, 11))
    world = ts.World()
    world.add_body("far", ts.HeightField(np.zeros((3, 4)), 0.1), static=True, position=(9, 0, 0))
    world.add_body("near", ts.HeightField(heights, (0.13, 0.12)), static=True, friction=0.6)
    shape = cup(0.1, 0.12, 0.1, 0.02, 8) if shape == "cup" else shape
    turn = rotation.to_quaternion(rotation.exp(rng.normal(size=3)))
    world.add_body("it", shape, mass=1, position=(0.43, 0.52, 0.17), quaternion=turn, velocity=(0.3, 0, 0))
    sim = ts.Simulation(world, dt=0.002)
    sim.step(55)
    start, way, weights = sim.snapshot(), rng.normal(size=heights.shape), np.outer([0, 1], rng.normal(size=6))

    def loss(step):
        sim.restore(start)
        sim.set("near.heights", heights + step * way)
        return np.sum(weights * sim.rollout(steps=30, every=30)["it"].v)

    B = sim.linearize(["near.heights"], steps=30)[1]
    slopes = sim.vjp(steps=30, every=30, parameters=["far.heights", "near.heights"])[1]({"it.v": weights})
    assert slopes["near.heights"].any()
    assert not slopes["far.heights"].any()
    close(weights[1] @ B["near.heights"][6:], slopes["near.heights"].ravel(), 1e-6)
    close(np.sum(slopes["near.heights"] * way), (loss(1e-9) - loss(-1e-9)) / 2e-9, rtol=5e-3)


def test_the_heights_of_a_field_that_two_bodies_share_are_refused():
    world, field = ts.World(), ts.HeightField(np.zeros((3, 4)), 0.1)
    for k, name in enumerate(["left", "right"]):
        world.add_body(name, field, static=True, position=(k, 0, 0))
    world.add_body("it", ts.Sphere(0.1), mass=1, position=(0, 0, 1))
    with pytest.raises(ts.ArgumentError, match='"left" and "right" are one HeightField'):
        ts.Simulation(world).linearize(["left.heights"])


def test_a_box_that_is_struck_again_and_again_as_it_slides_and_turns():
    """Its four corners slip in four directions, so the way in which they share its weight moves it."""
    rod = ts.RobotBuilder("rod").link("tip", mass=1.0, shapes=ts.Sphere(0.05))
    rod.joint("slide", "prismatic", "world", "tip", pose=ts.pose((0, 0, 0.06)), axis=(1, 0, 0))
    world = ts.World()
    world.add_ground(friction=0.3)
    world.add_robot("rod", rod.build(), v=1.0)
    world.add_body("box", ts.Box((0.1, 0.1, 0.1)), mass=1, position=(0.11, 0.01, 0.05), friction=0.4)
    sim = ts.Simulation(world)
    start, pushes = sim.snapshot(), 5 * np.random.default_rng(0).normal(size=(3, 1))
    weights = np.outer([0, 0, 0, 1], [1, 1, 0, 0, 0, 0, 1])

    def loss(step):
        sim.restore(start)
        return np.sum(weights * sim.rollout({"rod.torque": pushes + step * np.eye(3, 1)}, hold=200)["box"].q)

    slope = sim.vjp({"rod.torque": pushes}, hold=200)[1]({"box.q": weights})["rod.torque"][0, 0]
    close(slope, (loss(1e-6) - loss(-1e-6)) / 2e-6, rtol=0.02)
