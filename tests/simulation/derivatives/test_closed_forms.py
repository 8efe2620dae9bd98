"""Derivatives of whole motions, against those of their closed forms."""

import numpy as np
import pytest

import torsor as ts
from tests.compare import close
from tests.worlds import G, floor


def by_the_last(sim, name, part, index, steps, parameters=()):
    """One number of the last state, and its derivatives."""
    run, pullback = sim.vjp(steps=steps, every=steps, parameters=parameters)
    weights = np.zeros_like(getattr(run[name], part))
    weights[-1, index] = 1.0
    return getattr(run[name], part)[-1, index], pullback({f"{name}.{part}": weights})


@pytest.mark.parametrize(
    ("shape", "height", "speed", "friction", "dt"),
    [(ts.Box((0.3, 0.2, 0.1)), 0.05, 2.0, 0.4, 1e-3), (ts.Cylinder(0.04, 0.01), 0.005, 0.9, 0.15, 2e-3)],
)
def test_a_slides_length_by_its_speed_and_its_friction(shape, height, speed, friction, dt):
    world = floor(friction=friction)
    world.add_body("it", shape, mass=0.7, position=(0, 0, height), velocity=(speed, 0, 0), friction=friction)
    names = ["it.friction", "ground.friction", "gravity", "it.mass"]
    length, g = by_the_last(ts.Simulation(world, dt=dt), "it", "q", 0, round(1 / dt), names)
    close(length, speed**2 / (2 * friction * G), rtol=2e-3)
    close(g["it.v"][3], 2 * length / speed, rtol=5e-3)
    close([g["it.friction"], g["ground.friction"]], [-length / friction / 2] * 2, rtol=5e-3)  # They mix as a root.
    close(g["gravity"][2], length / G, rtol=5e-3)
    close(g["it.mass"], 0.0, 1e-6)


@pytest.mark.parametrize("shape", [ts.Sphere(0.05), ts.Box((0.2, 0.3, 0.1)), ts.Ellipsoid((0.07, 0.09, 0.05))])
@pytest.mark.parametrize(("drop", "restitution", "dt"), [(1.0, 0.7, 1e-3), (0.37, 0.45, 4e-3)])
def test_a_bounce_by_its_height_and_its_restitution(shape, drop, restitution, dt):
    """The height at a given time is e·u·s − g·s²/2, with u the speed at the impact and s the time since."""
    world = ts.World()
    world.add_body("table", ts.Box((2, 2, 0.2)), position=(0, 0, -0.1), static=True)
    world.add_body("it", shape, mass=0.3, position=(0, 0, drop + 0.05), restitution=restitution)
    u = np.sqrt(2 * G * drop)
    steps = round((1 + 0.8 * restitution) * u / G / dt)
    s = steps * dt - u / G
    height, g = by_the_last(ts.Simulation(world, dt=dt), "it", "q", 2, steps, ["it.restitution"])
    close(height - 0.05, restitution * u * s - G * s * s / 2, rtol=1e-3)
    close(g["it.q"][2], restitution * s * G / u - (restitution * u - G * s) / u, 1e-3)
    close(g["it.restitution"], u * s, rtol=5e-3)


@pytest.mark.parametrize(
    ("shape", "turn", "share"), [(ts.Sphere(0.1), 0.0, 0.4), (ts.Cylinder(0.1, 0.3), np.pi / 2, 0.5)]
)
def test_a_skid_ends_in_a_roll_that_no_friction_changes(shape, turn, share):
    """It rolls at (v + k·r·ω) / (1 + k), where its moment is k·m·r²."""
    world = floor(friction=0.5)
    quaternion = np.cos(turn / 2), np.sin(turn / 2), 0, 0
    world.add_body("it", shape, mass=2.0, position=(0, 0, 0.1), quaternion=quaternion, velocity=(1.5, 0, 0))
    sim = ts.Simulation(world, dt=2e-3)
    run, pullback = sim.vjp(steps=300, parameters=["ground.friction", "it.inertia"])
    weights = np.zeros_like(run["it"].q)
    weights[-2:, 0] = -1 / sim.dt, 1 / sim.dt
    g = pullback({"it.q": weights})
    axis = 2 if turn else 1
    close(g["it.v"][3], 1 / (1 + share), rtol=5e-3)
    close(abs(g["it.v"][axis]), share * 0.1 / (1 + share), rtol=5e-3)
    close(g["it.inertia"][axis, axis], -1.5 / (1 + share) ** 2 / (2.0 * 0.1**2), rtol=5e-3)
    close(g["ground.friction"], 0.0, 1e-3)


@pytest.mark.parametrize("share", [0.98, 1.02])
def test_a_pinch_holds_up_to_its_limit_and_then_slips_by_its_grip(share):
    """Past the limit, the load falls with g − 2·μ·N/m. Before it, nothing moves it."""
    mass, friction, steps = 0.5, 0.6, 100
    hand = ts.RobotBuilder("hand")
    for name, side in (("left", 1), ("right", -1)):
        hand.link(name, mass=0.2, shapes=ts.Box((0.1, 0.02, 0.3)))
        hand.joint(f"{name}_slide", "prismatic", "world", name, pose=ts.pose((0, 0.04 * side, 0)), axis=(0, -side, 0))
    world = ts.World()
    world.add_robot("hand", hand.build(), friction=friction)
    world.add_body("load", ts.Box((0.06, 0.06, 0.06)), mass=mass, friction=friction)
    sim = ts.Simulation(world)
    sim["hand"].torque = grip = share * mass * G / (2 * friction)
    _, g = by_the_last(sim, "load", "v", 5, steps, ["hand.torque", "load.mass", "load.friction"])
    time = steps * sim.dt * (share < 1)
    close(g["hand.torque"].sum(), 2 * friction / mass * time, 1e-3)
    close(g["load.mass"], -2 * friction * grip / mass**2 * time, 5e-3)
    close(g["load.friction"], grip / mass * time, 4e-3)


def test_a_soft_surface_sinks_by_its_stiffness():
    world = floor()
    world.add_body("it", ts.Sphere(0.1), mass=2.0, position=(0, 0, 0.1), stiffness=5e3, damping=200.0)
    _, g = by_the_last(ts.Simulation(world), "it", "q", 2, 600, ["it.stiffness", "it.damping", "it.mass"])
    close([g["it.stiffness"], g["it.mass"]], [2.0 * G / 5e3**2, -G / 5e3], rtol=1e-3)
    close(g["it.damping"], 0.0, 1e-9)


@pytest.mark.parametrize("ratio", [1.0, 1e2, 1e4])
def test_a_light_plate_under_a_heavy_block_is_as_firm_as_the_floor(ratio):
    """Eight redundant contacts bear it, and no push along the vertical may change a velocity."""
    world = floor()
    world.add_body("plate", ts.Box((0.4, 0.4, 0.02)), mass=1.0, position=(0, 0, 0.01))
    world.add_body("block", ts.Box((0.2, 0.2, 0.2)), mass=ratio, position=(0.01, 0.02, 0.12))
    sim = ts.Simulation(world)
    sim.step(20)
    A, B = sim.linearize(["gravity"])
    close(A[12:, 12:], np.zeros((12, 12)), 1e-4)
    close(B["gravity"][12:] / sim.dt, np.zeros((12, 3)), 1e-4)


def test_smoothing_gives_a_slope_before_a_touch_and_changes_no_motion():
    def slope(gap, smoothing):
        world = floor()
        world.add_body("box", ts.Box((0.1, 0.1, 0.1)), mass=1.0, position=(0, 0, 0.05))
        world.add_body("finger", ts.Sphere(0.02), position=(-0.07 - gap, 0, 0.03), scripted=True)
        sim, plain = ts.Simulation(world, dt=0.01), ts.Simulation(world, dt=0.01)
        run, pullback = sim.vjp(steps=50, smoothing=smoothing)
        assert np.array_equal(run["box"].q, plain.rollout(steps=50)["box"].q)
        weights = np.zeros_like(run["box"].q)
        weights[-1, 0] = 1.0
        return pullback({"box.q": weights})["finger.v"][3]

    assert slope(0.01, 0.0) == 0
    near, far = slope(0.002, 0.01), slope(0.03, 0.01)
    assert 0.5 > near > 0.4  # Nearly as if it touched, and so went the finger's way for the half second.
    assert near > 3 * far > 0
    assert slope(0.06, 0.01) == 0


def test_drag_has_its_slopes_at_rest_and_in_a_fluid_that_is_not_yet_there():
    world = ts.World(gravity=(0, 0, 0))
    world.set_fluid(density=800.0, viscosity=2.0)
    world.add_body("it", ts.Box((0.2, 0.2, 0.2)), mass=3.0)
    sim = ts.Simulation(world, dt=0.01)
    stokes = 0.01 * 3 * np.pi * 0.2 / 3.0
    A, B = sim.linearize(["fluid.wind"], steps=50)
    close([A[9, 9], 1 - B["fluid.wind"][9, 0]], [(1 + 2.0 * stokes) ** -50] * 2, 1e-9)
    sim.set({"fluid.density": 0.0, "fluid.viscosity": 0.0})
    sim["it"].v = [0, 0, 0, 1, 0, 0]
    close(sim.linearize(["fluid.viscosity"])[1]["fluid.viscosity"][9, 0], -stokes, 1e-9)


@pytest.mark.parametrize("heading", [0.0, 0.4, np.pi / 2])
def test_a_rolling_friction_of_zero_has_its_slope_at_any_heading(heading):
    x, y = np.cos(heading), np.sin(heading)
    world = floor()
    moving = {"velocity": (x, y, 0), "angular_velocity": (-10 * y, 10 * x, 0)}
    world.add_body("it", ts.Sphere(0.1), mass=2.0, position=(0, 0, 0.1), **moving)
    _, B = ts.Simulation(world).linearize(["it.rolling_friction"], steps=20)
    close(np.linalg.norm(B["it.rolling_friction"][6:9]), G * 0.02 / (1.4 * 0.1**2), rtol=5e-3)
