"""An MJCF file as a world: its things, which of them touch, and with what friction."""

import itertools
import pickle

import mujoco
import numpy as np
import pytest

import torsor as ts
from tests.compare import close
from tests.mujoco_files import BALL, GYMNASIUM, PUBLIC, SOLID, at_state, codes, compiled, mjcf, written
from torsor.model.scene import Body

FLOOR = '<geom name="floor" type="plane" size="1 1 1"/>'


def ball(name, attributes="", joints="<freejoint/>", inside="", place=".001 .002 .003"):
    """Any two of these overlap, and each is in the floor."""
    return f'<body name="{name}" pos="{place}">{joints}<geom name="{name}" size=".1" {attributes}/>{inside}</body>'


def touching(world):
    return {
        frozenset(name.rpartition("::")[2].replace("floor", "world") for name in pair)
        for pair in world.contacts().bodies
    }


def mujocos_contacts(path):
    model = compiled(path)
    contacts = at_state(model, model.qpos0).contact
    return {frozenset(model.body(model.geom_bodyid[k]).name for k in contact.geom): contact for contact in contacts}


def check_contacts(path):
    """Both as a scene, and as one robot that is added to a world."""
    expected, by_hand = set(mujocos_contacts(path)), ts.World()
    by_hand.add_robot("all", ts.load(path))
    assert touching(ts.World.load(path)) == expected
    assert touching(by_hand) == expected
    return expected


@pytest.mark.parametrize("largest", [4, 8, 2**31 - 1])
def test_contype_and_conaffinity_count_either_way(tmp_path, largest):
    rng = np.random.default_rng(largest)
    bits = np.bitwise_and.reduce(rng.integers(largest, size=(1 if largest < 9 else 3, 24, 2)))
    balls = (ball(k, f'contype="{a}" conaffinity="{b}"', place=f"{k / 1000} 0 .01") for k, (a, b) in enumerate(bits))
    assert 0 < len(check_contacts(written(tmp_path, mjcf(FLOOR + "".join(balls))))) < 300


def test_robots_from_two_files_and_a_ground_meet_by_the_same_rule(tmp_path):
    kinds, world = {"a": (1, 0), "b": (2, 0), "c": (0, 2), "d": (4, 1), "world": (1, 1)}, ts.World()
    world.add_ground(name="floor")
    for k, (name, (contype, conaffinity)) in enumerate(list(kinds.items())[:-1]):
        text = mjcf(ball(name, f'contype="{contype}" conaffinity="{conaffinity}"', place=f"{k / 100} 0 0"))
        world.add_robot(f"robot {name}", ts.load(written(tmp_path, text)))
    pairs = itertools.permutations(kinds, 2)
    assert touching(world) == {frozenset((a, b)) for a, b in pairs if kinds[a][0] & kinds[b][1]}


TWO_JOINTS = '<joint type="slide"/><joint pos="0 1 0"/>'
FAMILY = ball(
    "a",
    joints=TWO_JOINTS,
    inside=ball("a2", joints="")
    + ball("b", joints=TWO_JOINTS, inside=ball("b2", joints="", inside=ball("c", joints='<joint pos="1 0 0"/>'))),
)


def test_a_body_does_not_touch_its_parent_however_many_joints_it_has(tmp_path):
    found = check_contacts(written(tmp_path, mjcf(FLOOR + FAMILY)))
    assert frozenset(("a", "c")) in found
    assert frozenset(("a2", "b2")) not in found


def test_exclusions_and_pairs_carry_over(tmp_path):
    ghost = 'contype="0" conaffinity="0"'
    others = ball("d", place=".01 0 0") + ball("e", ghost, place="0 .01 0") + ball("f", ghost, place="0 .02 0")
    rules = [f'<exclude body1="{a}" body2="{b}"/>' for a, b in (("a", "c"), ("d", "b2"), ("world", "d"))]
    rules += ['<pair geom1="e" geom2="floor"/>', '<pair geom1="c" geom2="f"/>']
    found = check_contacts(written(tmp_path, mjcf(FLOOR + FAMILY + others, "<contact>", *rules, "</contact>")))
    assert {pair for pair in found if pair & {"e", "f"}} == {frozenset(("e", "world")), frozenset("cf")}


def test_exclusions_survive_attaching_to_another_robot(tmp_path):
    text = mjcf(FAMILY, '<contact><exclude body1="a" body2="c"/></contact>')
    hand = ts.load(written(tmp_path, text.replace('name="c" pos=".001', 'name="c" pos=".5')))
    world = ts.World()
    arm = ts.RobotBuilder().link("base", mass=1.0).build().attach(hand, "base", prefix="h_")
    turned = arm.model.coordinates.joints["h_c_joint"]
    world.add_robot("arm", arm, q={turned.name: 0.0})
    assert ("arm::h_a", "arm::h_c", None) in pickle.loads(pickle.dumps(world)).scene.rules


def test_a_scene_is_cut_into_bodies_and_robots(tmp_path):
    path = written(
        tmp_path,
        mjcf(
            f'{FLOOR}<geom type="box" size="1 1 1" pos="5 0 0"/>'
            f'<body name="table" pos="0 5 0">{BALL}<body name="leg" pos="0 0 1">{BALL}</body></body>'
            f'<body name="hand" mocap="true" pos="0 0 3">'
            f'<body name="tip" pos="1 0 0">{BALL}<site name="eye"/></body></body>'
            f'<body name="cube" pos="0 0 1" euler="0 0 90"><freejoint/>{SOLID}</body>'
            f'<body name="arm" pos="2 2 2"><joint name="j" ref="20"/>{BALL}<site name="wrist"/></body>'
            f'<body name="left" pos="3 3 3"><joint name="l"/>{BALL}</body>'
            f'<body name="right" pos="4 4 4"><joint name="r"/>{BALL}</body>',
            '<option timestep=".004" gravity="0 0 -1"/><equality><joint joint1="l" joint2="r"/></equality>',
            '<actuator><motor joint="j"/></actuator><keyframe><key name="up" qpos="0 0 0 1 0 0 0 1 2 2"/></keyframe>',
            '<sensor><rangefinder name="range" site="eye"/><gyro name="imu" site="wrist"/>',
            '<accelerometer site="wrist"/><jointpos joint="j"/>',
            '<force site="wrist"/><touch site="wrist"/><clock/></sensor>',
        ),
    )
    scene = ts.World.load(path).scene
    things = {thing.name: thing for thing in scene.things}
    kinds = {name: thing.kind if isinstance(thing, Body) else len(thing.q) for name, thing in things.items()}
    assert kinds == dict.fromkeys(("floor", "box", "table", "leg"), "static") | {
        "hand": "scripted",
        "cube": "free",
        "arm": 1,
        "left": 2,
    }
    assert (scene.dt, scene.gravity.tolist()) == (0.004, [0, 0, -1])
    close(things["cube"].pose, ts.pose((0, 0, 1), (1, 0, 0, 1)), 1e-9, floor=1e-3)
    close(things["cube"].mass_properties.mass, 48, 1e-9, floor=1e-3)
    close(things["leg"].pose, ts.pose((0, 5, 1)), 1e-9, floor=1e-3)
    close(things["hand"].shapes[0].pose, ts.pose((1, 0, 0)), 1e-9, floor=1e-3)
    close(things["arm"].q, np.radians([20]), 1e-9, floor=1e-3)
    assert [things[name].model.actuated_joints for name in ("arm", "left")] == [("j",), ()]
    assert things["left"].model.configurations == (("up", {"l": (2.0,), "r": (2.0,)}),)
    assert {(sensor.type, sensor.on) for sensor in scene.sensors} == {
        *(("rangefinder", "hand"), ("gyro", "arm::arm"), ("accelerometer", "arm::arm"), ("touch", "arm::arm")),
        *(("encoder", "arm::j"), ("force", "arm::j")),
    }


@pytest.mark.parametrize("path", GYMNASIUM, ids=lambda path: path.stem)
def test_gymnasiums_scenes_start_with_mujocos_contacts(path):
    model, world = compiled(path), ts.World.load(path)
    deep = [contact for contact in at_state(model, model.qpos0).contact if contact.dist < -1e-6]
    assert bool(deep) == (world.contacts().distance < -1e-6).any()
    assert world.scene.dt == model.opt.timestep


@pytest.mark.skipif(not PUBLIC.is_dir(), reason="the public models are not beside the project")
def test_a_public_scene_has_a_hand_an_object_and_a_floor():
    assert set(ts.World.load(PUBLIC / "wonik_allegro/scene_right.xml").names) == {"floor", "palm", "object"}


@pytest.mark.parametrize("is_excluded", [False, True])
def test_a_fixed_base_touches_its_child(tmp_path, is_excluded):
    puck = ball("puck", joints='<joint type="slide" range="-1 1"/>', place="0 0 .5")
    exclusion = '<contact><exclude body1="puck" body2="table"/></contact>' * is_excluded
    path = written(tmp_path, mjcf(ball("table", joints="", inside=puck), exclusion))
    sim, model = ts.Simulation(ts.World.load(path)), compiled(path)
    sim.step(500)
    mujoco.mj_step(model, data := mujoco.MjData(model), 500)
    assert sim["table"].q == pytest.approx(data.qpos, abs=2e-3)
    assert (data.qpos[0] > -0.5) != is_excluded


@pytest.mark.parametrize("floating", [False, True])
def test_mujoco_finds_no_contact_across_a_saved_joint_or_loop(tmp_path, floating):
    builder = ts.RobotBuilder()
    for name, x in {"base": 0, "cover": 0.1, "crank": 0.9, "rod": 1.8, "rocker": 2.7}.items():
        builder.link(name, mass=1.0, inertia=(1, 2, 2), shapes=[(ts.Sphere(0.5), ts.pose((x, 0, 0)))])
    builder.joint("weld", "fixed", "base", "cover").joint("a", "revolute", "base", "crank")
    builder.joint("b", "revolute", "crank", "rod").joint("c", "revolute", "base", "rocker")
    builder.loop("pin", "point", "rod", "rocker").build(floating=floating).save(tmp_path / "linkage.xml")
    assert not mujocos_contacts(tmp_path / "linkage.xml")


def test_a_scene_that_is_saved_as_sdf_keeps_its_contacts(tmp_path):
    balls = "".join(ball(name, place=f"{k / 100} 0 0") for k, name in enumerate("abcd"))
    rules = [f'<exclude body1="{a}" body2="{b}"/>' for a, b in ("ab", "cd")]
    path = written(tmp_path, mjcf(FLOOR + balls, f"<contact>{rules[0]}</contact>"))
    assert not codes(ts.load(path).save(tmp_path / "scene.sdf"))
    assert touching(ts.World.load(tmp_path / "scene.sdf")) == set(mujocos_contacts(path))
    written(tmp_path, mjcf(FLOOR + balls, "<contact>", *rules, "</contact>"))
    assert codes(ts.load(path).save(tmp_path / "scene.sdf")) == ["not-written"]  # Gazebo has no such pairs.
    assert touching(ts.World.load(tmp_path / "scene.sdf")) == set(mujocos_contacts(path))


def test_a_path_that_climbs_out_of_a_linked_folder_starts_from_the_real_one(tmp_path):
    (tmp_path / "real/deep").mkdir(parents=True)
    (tmp_path / "linked").symlink_to(tmp_path / "real/deep")
    (tmp_path / "real/part.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 2 3 4\nf 3 1 4\n")
    (tmp_path / "linked/part.xml").write_text(
        '<mujoco><asset><mesh file="../part.obj"/></asset>'
        '<worldbody><body><freejoint/><geom type="mesh" mesh="part"/></body></worldbody></mujoco>'
    )
    robot = ts.load(tmp_path / "linked/part.xml")
    assert robot.model.mesh_files == [str(tmp_path / "real/part.obj")]
    assert "guessed-mesh" not in {finding.code for finding in robot.report}
