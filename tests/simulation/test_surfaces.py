"""Friction that depends on the direction, surfaces that move, and MJCF's rules for pairs of geoms."""

import mujoco
import numpy as np
import pytest

import torsor as ts
from tests.compare import close
from tests.worlds import G
from torsor.spatial import rotation

SLAB = ts.Box((0.4, 0.4, 0.02))


def sled(along, across, heading=0.0, gravity=(0, 0, -G), ground=None, **options):
    world = ts.World(gravity=gravity)
    world.add_ground(**ground or {"friction": 1.0})
    turn = rotation.to_quaternion(rotation.exp((0, 0, heading)))
    surface = {"friction": along**2, "cross_friction": across**2, "friction_direction": (2, 0, 0)}
    world.add_body("sled", SLAB, mass=2.0, position=(0, 0, 0.01), quaternion=turn, **surface, **options)
    return world


@pytest.mark.parametrize("solver", ["newton", "pgs"])
@pytest.mark.parametrize("across", [0.6, 0.03, 0.0])
@pytest.mark.parametrize("angle", [0.0, 0.4, 1.1, np.pi / 2])
def test_a_sliding_force_is_the_point_of_the_ellipse_that_dissipates_the_most(angle, across, solver):
    R, slip = rotation.exp((0, 0, 0.7)), np.array([np.cos(angle), np.sin(angle), 0])
    sim = ts.Simulation(sled(0.2, across, 0.7, velocity=50 * R @ slip), solver=solver)
    sim.step()
    u, squares = sim["sled"].velocity()[3:] @ R, np.array([0.2, across, 0]) ** 2
    if squares @ slip**2 > 1e-9:
        close((50 * slip - u) / sim.dt, G * squares * u / np.sqrt(squares @ u**2), 2e-3)
    else:
        close(u, 50 * slip, 1e-6)


@pytest.mark.parametrize(("share", "does_slide"), [(0.97, False), (1.03, True)])
@pytest.mark.parametrize("angle", [0.0, 0.9, np.pi / 2])
def test_it_sticks_within_the_ellipse(angle, share, does_slide):
    pull = share * G * np.array([0.1 * np.cos(angle), 0.7 * np.sin(angle)])
    sim = ts.Simulation(sled(0.1, 0.7, gravity=(*pull, -G)))
    sim.step(500)
    travel = np.linalg.norm(sim["sled"].q[:2])
    assert travel > 1e-3 if does_slide else travel < 1e-5


@pytest.mark.parametrize(("heading", "friction"), [(0.0, 0.2 * 0.5), (np.pi / 2, 0.2 * 0.9)])
def test_two_surfaces_that_each_have_a_direction_mix_along_it(heading, friction):
    ground = {"friction": 0.25, "cross_friction": 0.81, "friction_direction": (1, 0, 0)}
    sim = ts.Simulation(sled(0.2, 0.8, heading, ground=ground, velocity=rotation.exp((0, 0, heading))[:, 0]))
    sim.step(100)
    close(sim["sled"].v[3], 1 - 0.1 * G * friction, 1e-5)


def test_each_world_may_have_its_own_direction_and_a_snapshot_holds_it():
    sim = ts.Simulation(sled(0.2, 0.6, velocity=(1, 0, 0)), worlds=3)
    sim.set({"sled.friction_direction": [(1, 0, 0), (0, 3, 0), (0, 1, 0)], "sled.cross_friction": [0.36, 0.36, 0.16]})
    start = sim.snapshot()
    sim.set("sled.friction_direction", (1, 1, 0))
    sim.restore(start)
    sim.step(100)
    close(sim["sled"].v[:, 3], 1 - 0.1 * G * np.array([0.2, 0.6, 0.4]), 1e-5)
    with pytest.raises(ts.ArgumentError, match="cannot be zero"):
        sim.set("sled.friction_direction", (0, 0, 0))


def mecanum():
    builder = ts.RobotBuilder("cart").link("body", mass=8, inertia=(0.1, 0.2, 0.25))
    for k, (x, y) in enumerate([(1, 1), (1, -1), (-1, 1), (-1, -1)]):
        X = ts.pose((0.25 * x, 0.15 * y, 0), rotation.exp((-np.pi / 2, 0, 0)))
        rollers = {"friction": 1, "cross_friction": 0, "friction_direction": (1, -x * y, 0) @ X[:3, :3]}
        builder.link(f"w{k}", mass=0.4, inertia=[4e-4] * 3, shapes=ts.Sphere(0.06), friction_frame="parent", **rollers)
        builder.joint(f"j{k}", "continuous", "body", f"w{k}", pose=X, axis=(0, 0, 1))
    return builder.build(floating=True)


@pytest.mark.parametrize("is_saved", [False, True])
@pytest.mark.parametrize("twist", [(0.3, 0, 0), (0, 0.3, 0), (0.2, -0.1, 0.8)])
def test_a_mecanum_cart_goes_as_its_kinematics_say(twist, is_saved, tmp_path):
    cart, world = mecanum(), ts.World()
    if is_saved:
        assert not [finding for finding in cart.save(tmp_path / "cart.sdf") if finding.severity == "warning"]
        cart = ts.load(tmp_path / "cart.sdf")
    world.add_ground(friction=1.0)
    world.add_robot("cart", cart, pose=ts.pose((0, 0, 0.06), rotation.exp((0, 0, 1.0))))
    sim, (u, v, spin) = ts.Simulation(world), twist
    sim["cart"].servo(kd=20.0)
    corners = enumerate([(1, 1), (1, -1), (-1, 1), (-1, -1)])
    sim["cart"].target_velocity = {f"j{k}": (u - x * y * v - 0.4 * y * spin) / 0.06 for k, (x, y) in corners}
    sim.step(1000)
    close(sim["cart"].v[[3, 4, 2]], twist, 5e-3)


def test_a_direction_is_kept_by_urdf(tmp_path):
    X, own = ts.pose((0, 0, 0.1), rotation.exp((0.3, -0.5, 1.0))), {"mass": 1, "inertia": [0.01] * 3}
    builder = ts.RobotBuilder("r").link("base", **own)
    builder.link("ski", shapes=[(SLAB, X)], friction=0.1, cross_friction=0.9, friction_direction=(0, 1, 0), **own)
    builder.joint("j", "continuous", "base", "ski", pose=X).build().save(tmp_path / "r.urdf")
    surface = ts.load(tmp_path / "r.urdf").model.links[1].collisions[0].surface
    close([surface.friction, surface.cross_friction, *surface.friction_direction], [0.1, 0.9, 0, 1, 0], 1e-12)


@pytest.mark.parametrize("how", [{"static": True}, {"scripted": True, "velocity": (0, 0.2, 0)}])
def test_a_belt_brings_a_box_to_its_speed_by_friction(how):
    world, turn = ts.World(), rotation.to_quaternion(rotation.exp((0, 0, np.pi / 2)))
    belt = [(ts.Box((4, 0.1, 4)), ts.pose((0, 0, -0.05), rotation.exp((np.pi / 2, 0, 0))))]
    world.add_body("belt", belt, quaternion=turn, friction=0.2, surface_velocity=(0.5, 0, 0.3), **how)
    world.add_body("box", SLAB, mass=3.0, position=(0, 0, 0.01), friction=0.2)
    sim = ts.Simulation(world)
    sim.step(100)
    close(sim["box"].velocity()[3:], (0, 0.02 * G, 0), 1e-5)
    sim.step(400)
    close(sim["box"].velocity()[3:], np.add(how.get("velocity", 0), (0, 0.5, 0)), 1e-5)
    sim.set("belt.surface_velocity", (0, 0.1, 0))
    sim.step(500)
    close(sim["box"].velocity()[3:], np.add(how.get("velocity", 0), (-0.1, 0, 0)), 1e-5)


def test_nothing_falls_asleep_on_a_slow_belt_and_a_belt_that_starts_wakes_its_load():
    world = ts.World()
    world.add_ground()
    world.add_body("box", SLAB, mass=1.0, position=(0, 0, 0.01))
    sim = ts.Simulation(world, sleep=True)
    sim.step(500)
    sim.set("ground.surface_velocity", (0.001, 0, 0))
    sim.step(2000)
    close(sim["box"].q[0], 0.002, 1e-5)


def test_a_box_goes_round_on_a_turntable_and_does_not_creep():
    world = ts.World()
    world.add_body(
        "table", ts.Cylinder(1.0, 0.1), static=True, position=(1, 2, -0.05), surface_spin=(0, 0, 2), friction=1
    )
    motion = {"position": (1.5, 2, 0.01), "velocity": (0, 1, 0), "angular_velocity": (0, 0, 2)}
    world.add_body("box", ts.Box((0.1, 0.1, 0.02)), mass=1.0, friction=1, **motion)
    sim = ts.Simulation(world)
    sim.step(2000)
    close(sim["box"].q[:2], (1 + 0.5 * np.cos(4), 2 + 0.5 * np.sin(4)), 2e-5)


def test_tracks_drive_and_turn_a_vehicle():
    builder = ts.RobotBuilder("tank").link("hull", mass=20, inertia=(0.5, 0.5, 0.9))
    for name, y in (("left", 0.3), ("right", -0.3)):
        builder.link(name, shapes=ts.Box((0.2, 0.02, 0.1)), friction=1).joint(
            name, "fixed", "hull", name, pose=ts.pose((0, y, 0))
        )
    world = ts.World()
    world.add_ground(friction=1.0)
    world.add_robot("tank", builder.build(floating=True), pose=ts.pose((0, 0, 0.05)))
    sim = ts.Simulation(world)
    sim.set("tank.surface_velocity", (-0.4, 0, 0))
    sim.step(300)
    close(sim["tank"].v, [0, 0, 0, 0.4, 0, 0], 1e-5)
    sim.set("tank::left.surface_velocity", (0.4, 0, 0))
    sim.step(500)
    assert 1.0 < sim["tank"].v[2] < 0.4 / 0.3


@pytest.mark.parametrize(
    "options",
    [{"cross_friction": 1}, {"friction_direction": (1, 0, 0)}, {"surface_velocity": 1}, {"friction_frame": "x"}],
)
def test_half_a_direction_is_refused(options):
    with pytest.raises(ts.ArgumentError, match=next(iter(options))):
        ts.World().add_ground(**options)


RUNNERS = """<mujoco><option cone="elliptic" impratio="100" timestep="0.001" {option}/><worldbody>
  <geom name="floor" type="plane" size="0 0 1" friction=".3" {floor}/>
  <body name="sled" pos="0 0 .02" euler="0 0 30"><freejoint/>
    <geom name="left" type="capsule" size=".02" fromto="-.3 .2 0 .3 .2 0" friction=".1" {left}/>
    <geom name="right" type="capsule" size=".02" fromto="-.3 -.2 0 .3 -.2 0" friction=".2"/>
  </body></worldbody><contact>{pairs}</contact></mujoco>"""
PAIR = '<pair geom1="floor" geom2="{}" friction="{}"/>'


@pytest.mark.parametrize("way", ["world", "robot", "saved"])
@pytest.mark.parametrize(
    "parts",
    [
        {"left": 'priority="1"'},
        {"left": 'priority="1" condim="1"'},
        {"left": 'condim="1"'},
        {"left": 'condim="1"', "floor": 'condim="1"'},
        {"pairs": PAIR.format("left", ".05 .05")},
        {"pairs": PAIR.format("left", ".05 .9") + PAIR.format("right", ".05 .9")},
        {"floor": 'surfacevel="0 3 0 0 0 1" euler="0 0 70" pos="1 0 0"'},
        {"left": 'priority="-1"', "option": 'fricmix="min"'},
        {"pairs": PAIR.format("right", ".3 .3"), "option": 'fricmix="geometric"'},
    ],
)
def test_each_geom_has_the_friction_that_mujoco_gives_it(parts, way, tmp_path):
    text = RUNNERS.format(**dict.fromkeys(("option", "floor", "left", "pairs"), "") | parts)
    (path := tmp_path / "sled.xml").write_text(text)
    if way == "saved":
        ts.load(path).save(path := tmp_path / "saved.xml")
    world = ts.World.load(path)
    if way != "world":
        world = ts.World()
        world.add_robot("sled", ts.load(path))
    assert not [finding for finding in world.report if finding.severity != "info"]
    sim = ts.Simulation(world, dt=0.001)
    sim["sled"].v = [0, 0, 0, 1.5, 0.3, 0]
    sim.step(300)
    data = mujoco.MjData(model := mujoco.MjModel.from_xml_string(text))
    data.qvel[:3] = rotation.exp((0, 0, np.pi / 6)) @ (1.5, 0.3, 0)
    mujoco.mj_step(model, data, 300)
    close(sim["sled"].q[[0, 1, 6]], data.qpos[[0, 1, 6]], 0.008)


@pytest.mark.parametrize("is_saved", [False, True])
@pytest.mark.parametrize(("floor", "ball", "friction"), [(4, 3, 0.02), (3, 6, 0.02), (6, 1, 0.02), (3, 3, 0.0)])
def test_the_greater_condim_lets_both_geoms_spinning_friction_count(floor, ball, friction, is_saved, tmp_path):
    (path := tmp_path / "top.xml").write_text(f"""<mujoco><worldbody><geom type="plane" size="0 0 1" condim="{floor}"/>
        <body name="top" pos="0 0 .2"><freejoint/><geom size=".2" friction="1 .02" condim="{ball}"/></body>
        </worldbody></mujoco>""")
    if is_saved:
        ts.load(path).save(path := tmp_path / "saved.xml")
    sim = ts.Simulation(ts.World.load(path))
    sim["top"].v = [0, 0, 10, 0, 0, 0]
    sim.step(100)
    close(sim["top"].v[2], 10 - 0.2 * friction * G / (0.4 * 0.2**2), 1e-4)


@pytest.mark.parametrize("dt", [0.004, 0.002])
def test_a_box_sticks_to_its_belt_while_only_its_nose_rubs_on_one_that_runs_across(dt):
    world = ts.World()
    for name, x, across in (("first", -1, 0.0), ("second", 1, 0.3)):
        belt = {"position": (x, 0, -0.05), "surface_velocity": (0.5, across, 0), "static": True}
        world.add_body(name, ts.Box((2, 2, 0.1)), **belt)
    world.add_body("box", ts.Box((0.3, 0.2, 0.1)), mass=1, position=(-0.2007, 0, 0.05), velocity=(0.5, 0, 0))
    sim = ts.Simulation(world, dt=dt)
    sim.step(round(0.26 / dt))
    assert np.abs(sim["box"].q[[1, 6]]).max() < 1e-5


def astride(nose, friction, dt=1e-3):
    """A flat box of 2 kg and 0.4 m slides along the seam of two floors, with so much of it on the second."""
    world = ts.World()
    for name, x, own in (("first", -1, 0.3), ("second", 1, friction)):
        world.add_body(name, ts.Box((2, 4, 0.1)), position=(x, 0, -0.05), friction=own, static=True)
    box = ts.Box((0.4, 0.2, 0.002))
    world.add_body("box", box, mass=2, position=(nose - 0.2, 0, 0.001), velocity=(0, 1, 0), friction=0.3)
    return ts.Simulation(world, dt=dt)


@pytest.mark.parametrize("nose", [0.01, 0.1, 0.27, 0.39])
def test_two_floors_bear_a_box_by_their_areas_under_it(nose):
    sim = astride(nose, 1.2)
    sim.step()
    found = sim.contacts()
    close(found.force[found.bodies[:, 0] == "second", 2].sum(), 2 * G * nose / 0.4, 1e-3)


def test_friction_has_the_slope_of_the_areas_that_a_box_has_on_two_floors():
    sim = astride(0.13, 1.2)
    close(sim.linearize()[0][10, 3], -(0.6 - 0.3) * G * sim.dt / 0.4, rtol=0.01)


@pytest.mark.parametrize("dt", [1e-3, 5e-5])
def test_the_load_follows_the_areas_of_a_box_that_slides_on_to_another_floor(dt):
    sim = astride(0.02, 0.5, dt)
    sim["box"].v = (0, 0, 0, 1.5, 0, 0)
    sim.step(round(0.1 / dt))
    found = sim.contacts()
    close(found.force[found.bodies[:, 0] == "second", 2].sum() / (2 * G), (sim["box"].q[0] + 0.2) / 0.4, 0.005)
