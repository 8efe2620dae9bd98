"""Links that were drawn in each other neither weld nor fly apart, and those that work by touching still do."""

import re

import pytest

import torsor as ts
from tests.compare import close
from tests.shapes import revolved, ring
from torsor.demos import parts


def left_out(world):
    return [finding.message for finding in world.report if finding.code == "neutral-overlap"]


def gimbal(bore, joint="continuous"):
    """A shaft of 20 mm in a housing, with a link between the two, so that no joint excludes them."""
    housing = revolved([(bore, -0.02), (0.03, -0.02), (0.03, 0.02), (bore, 0.02)], 32)
    shaft = revolved([(0.01, -0.05), (0.02, -0.05), (0.02, 0.05), (0.01, 0.05)], 32)
    builder = (
        ts.RobotBuilder("gimbal").link("housing", mass=1, shapes=housing).link("cross", mass=0.1, inertia=[1e-4] * 3)
    )
    builder.link("shaft", mass=0.3, inertia=[1e-3] * 3, shapes=shaft)
    builder.joint("play", "prismatic", "housing", "cross", axis=(0, 0, 1), lower=-1e-3, upper=1e-3)
    return builder.joint("drive", joint, "cross", "shaft", axis=(0, 0, 1)).build()


@pytest.mark.parametrize("kind", ["urdf", "srdf", "sdf", "xml"])
@pytest.mark.parametrize("bore", [0.018, 0.02, 0.02005])
def test_a_shaft_that_is_too_large_for_its_bore_turns_freely(bore, kind, tmp_path):
    path, srdf = tmp_path / f"gimbal.{'urdf' if kind == 'srdf' else kind}", tmp_path / "gimbal.srdf"
    gimbal(bore).save(path)
    if kind == "xml":  # The writer has excluded the pair, and a file from elsewhere would not.
        text, count = re.subn("<exclude [^>]*shaft[^>]*>", "", path.read_text())
        assert count
        path.write_text(text)
    srdf.write_text('<robot name="gimbal"><disable_collisions link1="housing" link2="cross"/></robot>')
    world = ts.World(gravity=(0, 0, 0))
    world.add_robot("r", ts.load(path, floating=False), v={"drive": 3.0}, srdf=srdf if kind == "srdf" else None)
    sim = ts.Simulation(world)
    sim.step(300)
    close(sim["r"].q, [0, 0.9], 1e-6)
    (message,) = left_out(world)
    assert '"r::housing" and "r::shaft"' in message


def test_a_shaft_with_room_to_turn_still_collides():
    world = ts.World()
    world.add_robot("r", gimbal(0.0202))
    assert not left_out(world)


def test_hulls_that_overlap_along_a_slide_with_no_limits_are_left_out(tmp_path):
    (tmp_path / "m.xml").write_text("""<mujoco><worldbody><body name="rail"><geom type="box" size=".2 .02 .02"/>
        <body name="carriage"><joint type="slide" axis="1 0 0"/><geom size=".001" contype="0" conaffinity="0"/>
        <body name="turret"><joint axis="0 0 1"/><geom type="cylinder" size=".03 .03"/></body></body></body>
        </worldbody></mujoco>""")
    assert len(left_out(ts.World.load(tmp_path / "m.xml"))) == 1


def test_gears_with_no_backlash_and_fingers_that_start_closed_still_collide():
    builder, own = ts.RobotBuilder("r"), {"mass": 0.1, "inertia": [1e-4] * 3}
    for name, teeth, x in (("small", 15, 0.0), ("large", 61, 0.076)):
        builder.link(name, shapes=parts.gear(teeth, 0.002, 0.01, 1e-5), **own)
        builder.joint(name, "continuous", "world", name, pose=ts.pose((x, 0, 0)), axis=(0, 0, 1))
    hand = ts.RobotBuilder("hand").link("palm")
    for name, side in (("left", 1), ("right", -1)):
        hand.link(name, shapes=[(ts.Box((0.02, 0.02, 0.05)), ts.pose((0.01 * side, 0, 0)))], **own)
        hand.joint(name, "prismatic", "palm", name, axis=(side, 0, 0), lower=0, upper=0.04)
    for robot in (builder.build(), hand.build()):
        world = ts.World()
        world.add_robot("r", robot)
        assert world.contacts(margin=1e-4).distance.min() < 1e-4
        assert not left_out(world)


@pytest.mark.parametrize(("axis", "count"), [((1, 0, 0), 1), ((0, 0, 1), 0)])
def test_shells_that_nest_at_a_wrist_are_left_out_but_a_planet_in_its_ring_is_not(axis, count):
    own = {"mass": 0.1, "inertia": [1e-4] * 3}
    builder = ts.RobotBuilder("r").link("socket", shapes=ring(0.05, 0.01)).link("middle", **own)
    builder.link("inner", shapes=ts.Sphere(0.03), **own).joint(
        "first", "continuous", "socket", "middle", axis=(0, 0, 1)
    )
    world = ts.World()
    world.add_robot("r", builder.joint("second", "continuous", "middle", "inner", axis=axis).build())
    assert len(left_out(world)) == count
