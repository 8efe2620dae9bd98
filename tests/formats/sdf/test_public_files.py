import json

import numpy as np
import pytest

import torsor as ts
from tests.compare import close
from tests.sdf import DATA, PACKAGES, axis_of, codes, needs_data, poses
from torsor.dynamics.crba import mass_matrix
from torsor.dynamics.tree import build_tree
from torsor.formats.reading import read_scene

pytestmark = needs_data
REFERENCE = json.loads((DATA / "sdf/reference.json").read_text()) if DATA.is_dir() else {}


def load(name, **options):
    return ts.load(DATA / f"sdf/gazebo_models/{name}/model.sdf", packages=PACKAGES, **options)


@pytest.mark.parametrize(("file", "name"), [(file, name) for file, models in REFERENCE.items() for name in models])
def test_poses_masses_and_axes_are_those_that_libsdformat_resolves(file, name):
    robot, expected = ts.load(DATA / "sdf" / file, packages=PACKAGES, model=name), REFERENCE[file][name]
    links, loops = expected["links"], {loop.name: loop for loop in robot.loops}
    drawn = [ts.pose(link["pose"][:3], link["pose"][3:]) for link in links.values()]
    close(poses(robot, list(links)), drawn, atol=1e-9)
    copies = {loop.second: [loop.first] for loop in robot.loops if loop.first.endswith("_copy")}
    assert [
        sum(robot.parameters[f"{part}.mass"] for part in (link, *copies.get(link, ()))) for link in links
    ] == pytest.approx([link["mass"] for link in links.values()], abs=1e-9, rel=0)
    assert (robot.nv == 0) == expected["static"]
    for joint, facts in expected["joints"].items():
        assert joint in robot.frame_names
        if "axis" in facts and joint in loops:
            axis = (poses(robot, [facts["child"]])[0] @ loops[joint].pose)[:3, :3] @ loops[joint].axis
            close(axis, facts["axis"], atol=1e-9)
        elif "axis" in facts:
            close(axis_of(robot, joint, facts["child"]), facts["axis"], atol=1e-9)


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("demo_joint_types", "impossible-inertia"),
        ("simple_arm", "impossible-inertia"),
        ("simple_arm_gripper", "impossible-inertia"),
        ("pr2_gripper", "bad-value"),
    ],
)
def test_what_libsdformat_refuses_for_an_inertia_or_a_stray_value_loads_with_a_finding(name, code):
    assert code in codes(load(name).report)


@pytest.mark.parametrize("name", ["double_pendulum_with_base", "simple_gripper"])
def test_version_1_4_and_its_successor_are_the_same_robot(name):
    old, new = ts.load(DATA / f"sdf/gazebo_models/{name}/model-1_4.sdf"), load(name)
    q = new.random_configuration(np.random.default_rng(0))
    links = [link.name for link in new.model.links]
    close(poses(old, links, q), poses(new, links, q), atol=1e-9)


@pytest.mark.parametrize(("name", "loops"), [("pr2_gripper", 5), ("polaris_ranger_ev", 1)])
def test_a_mechanism_is_drawn_closed_and_has_a_sound_mass_matrix(name, loops):
    robot = load(name)
    assert len(robot.loops) == loops
    close(robot.assemble(robot.neutral()), robot.neutral(), atol=1e-12)
    assert np.linalg.eigvalsh(mass_matrix(build_tree(robot.model), robot.neutral()))[0] > 1e-7


def test_an_address_is_never_fetched_and_the_error_says_how_to_get_it(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    with pytest.raises(ts.ModelError, match=r"quadcopter.sdf:\d+: .*X3 UAV.*gz fuel download"):
        ts.World.load(DATA / "sdf/gz-sim/examples/worlds/quadcopter.sdf")


def test_the_cycle_of_frames_is_refused():
    with pytest.raises(ts.ModelError, match=r"F1.*F2.* cycle"):
        ts.load(DATA / "sdf/sdformat/test/sdf/model_invalid_frame_relative_to_cycle.sdf")


@pytest.mark.parametrize("name", ["empty", "skid_steer_mecanum"])
def test_ill_formed_worlds_load_and_are_reported(name):
    scene = read_scene(DATA / f"sdf/gz-sim/examples/worlds/{name}.sdf", packages=())
    assert scene.things[0].name == "ground_plane"
    assert "ill-formed-xml" in codes(scene.findings)


def test_a_world_of_every_shape_is_ground_and_free_bodies():
    world = ts.World.load(DATA / "sdf/gz-sim/examples/worlds/shapes.sdf")
    assert [thing.kind for thing in world.scene.things] == ["static"] + ["free"] * 6


def widest_gap(sim, name, seconds):
    """Between the two ends of any loop, in metres."""
    robot, gaps = sim[name], []
    for _ in range(100):
        sim.step(round(seconds / 100 / sim.dt))
        ends = ((robot.pose(k.first) @ k.pose, robot.pose(k.second) @ k.second_pose) for k in robot.robot.loops)
        gaps += (np.linalg.norm(first[:3, 3] - second[:3, 3]) for first, second in ends)
    return max(gaps)


def test_the_pr2_gripper_opens_with_its_loops_closed():
    world = ts.World()
    world.add_robot("hand", load("pr2_gripper", floating=False))
    with pytest.warns(ts.TorsorWarning, match="a shape is left out"):
        sim = ts.Simulation(world)
    sim["hand"].torque = {"r_gripper_l_finger_joint": 0.5}
    assert widest_gap(sim, "hand", 5) < 1e-4
    assert sim["hand"].q[sim["hand"].robot.q_slice("r_gripper_l_finger_joint")] > 0.1


def test_the_polaris_lands_and_is_towed_on_rolling_wheels():
    """Its rear wheels' three hinges are not in line, so they cannot turn without the give that <cfm> asks for."""
    world = ts.World.load(DATA / "sdf/gazebo_models/polaris_ranger_ev/model.sdf", packages=PACKAGES)
    world.add_ground(friction=0.3)
    with pytest.warns(ts.TorsorWarning, match="a shape is left out"):
        sim = ts.Simulation(world)
    car = sim["polaris_ranger_ev"]
    car.q = car.q + 0.2 * np.eye(car.robot.nq)[2]
    car.wrenches = {"chassis": (0, 0, 0, 1500, 0, 0)}
    sim.step(5000)
    for side in ("left", "right"):
        assert abs(car.v[car.robot.v_slice(f"rear_{side}_wheel_joint")]) > 2 * abs(car.v[3]) > 2
    assert car.q[0] > 1
    assert abs(car.q[2]) < 0.05
