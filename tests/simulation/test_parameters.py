"""Whatever `set` accepts has its effect, in worlds that are built and in those from files."""

import numpy as np
import pytest

import torsor as ts
from tests.worlds import CUBE, G, alone, floor, slider
from torsor.learning import Randomizer, Uniform
from torsor.simulation import parameters
from torsor.simulation.simulation import runner_of

MJCF = """<mujoco><worldbody>
  <geom name="floor" type="plane" size="0 0 1" friction="0.6" priority="1"/>
  <body name="box" pos="1 0 .06"><freejoint/><geom name="box" type="box" size=".05 .05 .05"/></body>
  <body name="arm" pos="0 0 .08"><freejoint/><geom name="trunk" type="box" size=".1 .05 .05"/><site name="s"/>
    <body name="hand" pos=".2 0 0"><joint name="j" axis="0 1 0"/><geom size=".05" pos=".1 0 0"/></body>
  </body></worldbody>
  <contact><pair geom1="floor" geom2="box" friction=".3 .3 0 0 0"/></contact>
  <actuator><position joint="j" kp="3"/></actuator><sensor><gyro name="gyro" site="s"/></sensor></mujoco>"""

LINK = """<link name="{}"><pose>{} 0 0 0</pose>
  <inertial><mass>1</mass><inertia><ixx>.002</ixx><iyy>.003</iyy><izz>.004</izz></inertia></inertial>
  <collision name="c"><geometry><box><size>.1 .1 .1</size></box></geometry></collision></link>"""
SDF = f"""<sdf version="1.9"><world name="w"><model name="floor"><static>true</static><link name="l">
  <collision name="c"><geometry><plane><normal>0 0 1</normal></plane></geometry></collision></link></model>
  <model name="box">{LINK.format("l", "1 0 .06")}</model>
  <model name="arm">{LINK.format("trunk", "0 0 .08")}{LINK.format("hand", ".3 0 .08")}
    <joint name="j" type="revolute"><parent>trunk</parent><child>hand</child><pose>-.1 0 0 0 0 0</pose>
    <axis><xyz>0 1 0</xyz></axis></joint></model></world></sdf>"""


def built():
    world, link = floor(), {"mass": 1, "inertia": (0.002, 0.003, 0.004), "shapes": CUBE}
    builder = ts.RobotBuilder().link("trunk", **link).link("hand", **link)
    arm = builder.joint("j", "revolute", "trunk", "hand", pose=ts.pose((0.3, 0, 0)), axis=(0, 1, 0))
    world.add_robot("arm", arm.build(floating=True), pose=ts.pose((0, 0, 0.08)))
    world.add_body("box", CUBE, mass=1, position=(1, 0, 0.06))
    world.set_pair("box", "ground", friction=0.3, restitution=0.1, torsional_friction=0, rolling_friction=0)
    return world


def outcome(sim):
    """Everything tumbles on to the floor, while the joint's commands change."""
    arm = sim["arm"]
    for name in ("arm", "box"):
        sim[name].v = np.append([3, -4, 9, 1, 0.5, -0.5], np.ones(sim[name].robot.nv - 6))
    sim["box"].wrenches = {sim["box"].robot.link_names[0]: (0, 0, 0, 0.1, 0, 0)}
    ramp = np.linspace(0, 1, 300)[:, None]
    controls = {"arm.target": arm.q + ramp * np.eye(8)[7]} | ({"arm.control": ramp} if arm.robot.actuator_names else {})
    run = sim.rollout(controls)
    weighed = arm.robot.model.links[0]  # If it is welded to the world, its mass shows only in the robot.
    rows = [run["arm"].q, run["box"].q, *run.sensors.values()]
    rows += (
        []
        if arm.robot.floating and weighed.name != "world"
        else [weighed.mass, weighed.center_of_mass, weighed.inertia]
    )
    return np.concatenate([np.ravel(each) for each in rows])


def changed(name, value):
    field = name.rpartition(".")[2]
    if field in ("effort", "velocity"):
        return np.full_like(value, 0.05)
    if field in ("stiffness", "contact_damping"):
        return np.full_like(value, 2e4 if field == "stiffness" else 200.0)
    if field in ("mass", "inertia", "gravity", "strength", "kp", "kd"):
        return 1.5 * value
    return value + {"restitution": 0.5, "friction": -0.45 * np.sign(value) + 0.2}.get(field, 0.01)


@pytest.mark.parametrize("source", ["built", "MJCF", "SDF"])
def test_every_parameter_changes_the_outcome_or_is_refused(source, tmp_path):
    (path := tmp_path / "world.xml").write_text(MJCF if source == "MJCF" else SDF)
    world = built() if source == "built" else ts.World.load(path)
    world.add_sensor("imu", "imu", "arm")
    sim = ts.Simulation(world)
    sim["arm"].servo(kp=2.0, kd=0.1)
    for link in (link for link in sim["arm"].robot.link_names if not sim.get(f"arm::{link}.mass")):
        sim.set({f"arm::{link}.mass": 0.1, f"arm::{link}.inertia": 1e-4 * np.eye(3)})
    start, plain, states = sim.snapshot(), outcome(sim), runner_of(sim).states
    names, idle, refused = list(parameters.names(states, list(states.layout.entities.values()))), [], []
    for name in names:
        sim.restore(start)
        before = plain
        if name.endswith("contact_damping"):  # It waits for a stiffness, so that the two may be set in either order.
            soft = {name.replace("contact_damping", "stiffness"): 2e4}
            sim.set(soft)
            before = outcome(sim)
            sim.restore(start)
            sim.set(soft)
        try:
            sim.set(name, changed(name, sim.get(name)))
        except ts.ArgumentError as error:
            refused.append(str(error))
            continue
        idle += [name] * bool(np.abs(outcome(sim) - before).max() < 1e-6)
    assert len(names) > 60
    assert not idle
    assert len(refused) == 5
    assert all("would have no effect, since it has no actuator" in message for message in refused)


def slide_of(sim):
    """The friction that stopped the box."""
    sim["box"].v = [0, 0, 0, 1, 0, 0]
    start = sim["box"].q[..., 0]
    sim.step(1200)
    return 1 / (2 * G * (sim["box"].q[..., 0] - start))


@pytest.mark.parametrize(
    ("priority", "values", "friction"),
    [
        ("floor", {}, 0.6),
        ("floor", {"floor.friction": 0.2}, 0.2),
        ("floor", {"floor.friction": 0.2, "box.friction": 0.8}, 0.2),
        ("floor", {"box.friction": 1.0}, 1.0),
        ("box", {"floor.friction": 0.9, "box.friction": 0.1}, 0.1),
    ],
)
def test_what_is_set_comes_before_a_priority_which_still_decides_between_two(priority, values, friction, tmp_path):
    ranks = {name: f'priority="{int(priority == name)}"' for name in ("floor", "box")}
    (path := tmp_path / "world.xml").write_text(
        f"""<mujoco><worldbody><geom name="floor" type="plane" size="0 0 1" friction=".6" {ranks["floor"]}/>
        <body name="box" pos="0 0 .02"><freejoint/>
        <geom type="box" size=".1 .1 .02" friction="{0.3 if priority == "box" else 1}" {ranks["box"]}/>
        </body></worldbody></mujoco>"""
    )
    sim = ts.Simulation(ts.World.load(path))
    sim.set(values)
    assert slide_of(sim) == pytest.approx(friction, rel=0.01)


def test_a_randomizer_changes_the_friction_of_a_pair_that_has_a_rule():
    world = floor()
    world.add_body("box", ts.Box((0.2, 0.2, 0.04)), mass=1, position=(0, 0, 0.02))
    world.set_pair("box", "ground", friction=0.15)
    sim = ts.Simulation(world, worlds=4)
    start = sim.snapshot()
    drawn = Randomizer(sim, {"ground.friction": Uniform(0.2, 0.9)}).draw()["ground.friction"]
    assert slide_of(sim) == pytest.approx(drawn, rel=1e-3)
    sim.restore(start)
    assert slide_of(sim) == pytest.approx([0.15] * 4, rel=1e-3)


def test_what_could_have_no_effect_is_refused():
    world = floor(stiffness=1e4)
    with pytest.raises(ts.ArgumentError, match="bounces by its stiffness"):
        ts.Simulation(world).set("ground.restitution", 0.5)
    with pytest.raises(ts.ArgumentError, match="rk4 has no contact"):
        alone(slider(), integrator="rk4")[0].set("r::j.velocity", 1.0)
