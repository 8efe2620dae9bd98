import numpy as np
import pytest

import torsor as ts
from tests import robots
from tests.compare import close
from tests.sdf import (
    QUARTER,
    axis_of,
    codes,
    collision,
    include,
    joint,
    link,
    load,
    model,
    pose,
    poses,
    save,
    tag,
    world,
)
from torsor.limits import MAX_NESTING

HAND = model(pose(0, 0, 9), link("palm"), link("finger", pose(1)), joint("j", "palm", "finger"), name="hand")


@pytest.fixture(autouse=True)
def empty_home(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))


def position(robot, frame):
    return poses(robot, [frame])[0, :3, 3].round(12).tolist()


def test_frames_chain_in_any_order_and_move_with_what_they_are_attached_to(tmp_path):
    tip = tag("frame", pose(0, 0, 1, relative_to="mark"), name="tip", attached_to="j")
    mark = tag("frame", pose(0, 2), name="mark", attached_to="a")
    robot = load(tmp_path, tip, mark, link("a", pose(1)), link("b", pose(1, relative_to="a")), joint("j", "a", "b"))
    assert position(robot, "tip") == [1, 2, 1]
    assert {frame.name: frame.link for frame in robot.model.frames} == {"tip": "b", "mark": "a", "j": "b"}


def test_an_included_model_is_nested_at_its_own_pose_or_the_includes(tmp_path):
    save(tmp_path, HAND, "hand/model.sdf")
    robot = load(tmp_path, include("model://hand"), include("hand", "<name>left</name>", pose(0, 5, 0, 0, 0, QUARTER)))
    assert (position(robot, "hand::finger"), position(robot, "left::finger")) == ([1, 0, 9], [0, 6, 0])
    close(axis_of(robot, "left::j", "left::finger"), [-1, 0, 0], atol=1e-15)


def test_a_1_4_axis_turns_with_its_include(tmp_path):
    save(tmp_path, HAND, "hand.sdf", version="1.4")
    robot = load(tmp_path, include("file://hand.sdf", pose(3, 4, 5, QUARTER)))
    close(axis_of(robot, "hand::j", "hand::finger"), [0, 0, 1], atol=1e-15)


def test_a_merged_model_has_no_prefix_and_is_placed_by_its_placement_frame(tmp_path):
    save(tmp_path, HAND, "hand.sdf")
    merged = include("hand.sdf", "<placement_frame>finger</placement_frame>", pose(relative_to="a"), merge="true")
    robot = load(tmp_path, merged, link("a", pose(0, 0, 2)), joint("wrist", "a", "palm"))
    assert (position(robot, "finger"), position(robot, "palm")) == ([0, 0, 2], [-1, 0, 2])
    assert robot.joint_names == ("root_joint", "wrist", "j")


def test_a_model_config_gives_the_newest_file_that_can_be_read(tmp_path, monkeypatch):
    for name in ("old", "new", "future"):
        save(tmp_path, model(link(name), name="part"), f"library/part/{name}.sdf")
    files = '<sdf version="1.9">old.sdf</sdf><sdf version="1.10">new.sdf</sdf><sdf version="2.0">future.sdf</sdf>'
    (tmp_path / "library/part/model.config").write_text(tag("model", files))
    with pytest.raises(ts.ModelError, match=r'model.sdf:3: .*"model://part" was not found.*packages='):
        load(tmp_path, include("model://part"))
    assert "part::new" in load(tmp_path, include("model://part"), packages=tmp_path / "library").frame_names
    monkeypatch.setenv("GZ_SIM_RESOURCE_PATH", str(tmp_path / "library"))
    assert "part::new" in load(tmp_path, include("model://part")).frame_names


def test_an_address_is_looked_for_in_gazebos_cache(tmp_path):
    address = "https://fuel.gazebosim.org/1.0/OpenRobotics/models/Big Hand"
    with pytest.raises(ts.ModelError, match="gz fuel download -u"):
        load(tmp_path, include(address))
    for version in (2, 10):
        folder = tmp_path / f"home/.gz/fuel/fuel.gazebosim.org/openrobotics/models/big hand/{version}"
        save(folder, model(link("a", mass=version)))
    assert (load(tmp_path, include(address)).mass, load(tmp_path, include(address + "/2")).mass) == (10, 2)


def test_a_urdf_may_be_included(tmp_path):
    (tmp_path / "arm.urdf").write_text(robots.urdf(robots.link("a"), robots.link("b"), robots.joint("j", "a", "b")))
    robot = load(tmp_path, include("arm.urdf", pose(1)), joint("mount", "world", "test::a", kind="fixed"))
    assert (robot.joint_names, position(robot, "test::b")) == (("test::j",), [1.2, 0, 0.1])


@pytest.mark.parametrize("fault", [link("a", pose("x")), "<link>"])
def test_an_error_names_the_included_file_and_the_way_to_it(tmp_path, fault):
    save(tmp_path, model(fault), "inner.sdf")
    save(tmp_path, model(include("inner.sdf")), "middle.sdf")
    with pytest.raises(ts.ModelError, match=r"(?s)inner.sdf:\d: .*from .*middle.sdf:3.*from .*model.sdf:4"):
        load(tmp_path, link("b"), include("middle.sdf"))


def test_a_cycle_of_includes_is_refused(tmp_path):
    save(tmp_path, model(include("model.sdf")), "other.sdf")
    with pytest.raises(ts.ModelError, match=r"cycle: .*model.sdf -> .*other.sdf -> .*model.sdf"):
        load(tmp_path, include("other.sdf"))


@pytest.mark.parametrize(
    ("files", "copies", "message"), [(MAX_NESTING + 1, 1, "nested deeper"), (12, 9, "more elements")]
)
def test_includes_too_deep_or_too_many_are_refused_before_they_are_expanded(tmp_path, files, copies, message):
    for k in range(files):
        save(tmp_path, model(*[include(f"{k + 1}.sdf")] * copies), f"{k}.sdf")
    save(tmp_path, model(link("a")), f"{files}.sdf")
    with pytest.raises(ts.ModelError, match=message):
        ts.load(tmp_path / "0.sdf")


def test_models_nested_too_deep_are_refused(tmp_path):
    with pytest.raises(ts.ModelError, match="nested deeper"):
        load(tmp_path, '<model name="m">' * 5000, link("a"), "</model>" * 5000)


def test_frames_attached_in_a_cycle_are_refused(tmp_path):
    frames = (tag("frame", pose(relative_to="a"), name=name, attached_to=to) for name, to in ("fg", "gf"))
    with pytest.raises(ts.ModelError, match="attached to each other in a cycle"):
        load(tmp_path, link("a"), *frames)


def test_one_of_several_models_is_picked_by_name_though_another_is_missing(tmp_path):
    path = save(tmp_path, world(HAND, model(link("a"), name="box")))
    with pytest.raises(ts.ModelError, match='2 models: "hand", "box"'):
        ts.load(path)
    with pytest.raises(ts.ModelError, match='Did you mean "hand"'):
        ts.load(path, model="hnad")
    robot = ts.load(save(tmp_path, world(HAND, include("model://gone"))), model="hand")
    assert (robot.name, position(robot, "palm"), codes(robot.report)) == ("hand", [0, 0, 0], [])
    with pytest.raises(ts.ArgumentError, match="is URDF"):
        ts.load(ts.demos.ARM, model="arm")


def test_a_model_that_is_flattened_from_two_levels_is_the_nested_one(tmp_path):
    """Poses, shapes and axes name the frames of the inner model, which itself has one that is still nested."""

    def parts(prefix):
        own, mark = prefix + "__model__", prefix + "mark"
        pad = collision("<box><size>1 2 3</size></box>", pose(0.1, 0, 0, 0, 0.2, relative_to=own))
        axis = f'<axis><xyz expressed_in="{mark}">0 0.6 0.8</xyz></axis>'
        return (
            tag("frame", pose(0, 1, 0, 0.3), name=mark, attached_to=own),
            link(prefix + "palm", pose(0, 0, 0.5, relative_to=own)),
            link(prefix + "finger", pose(0.2, 0, 0, 0, 0, 0.7, relative_to=mark), pad),
            joint(prefix + "knuckle", prefix + "palm", prefix + "finger", pose(0.3, relative_to=own), axis, xyz=None),
            model(pose(0, 0, 2, relative_to=mark), link("shell", pose(0.4)), name=prefix + "ring"),
        )

    def frame(name, where):
        return tag("frame", where, name=f"{name}::__model__", attached_to="tool::hand::palm")

    outer, inner = (1, 2, 3, 0.4, 0.5, 0.6), (0, -1, 0.5, 0.9, 0, -0.2)
    arm = link("arm"), joint("wrist", "arm", "tool::hand::palm")
    frames = (
        frame("tool", pose(*outer, relative_to="__model__")),
        frame("tool::hand", pose(*inner, relative_to="tool::__model__")),
    )
    flat = ts.load(save(tmp_path, model(*arm, *frames, *parts("tool::hand::")), version="1.7"))
    tool = model(pose(*outer), model(pose(*inner), *parts(""), name="hand"), name="tool")
    nested = ts.load(save(tmp_path, model(*arm, tool), version="1.8"))
    assert set(flat.frame_names) == set(nested.frame_names) >= {"tool", "tool::hand::mark", "tool::hand::ring::shell"}
    assert flat.joint_names == nested.joint_names
    close(*([g.pose for k in robot.model.links for g in k.collisions] for robot in (flat, nested)), atol=1e-12)
    q = flat.random_configuration(np.random.default_rng(0))
    close(poses(flat, nested.frame_names, q), poses(nested, nested.frame_names, q), atol=1e-12)
