import contextlib
import re
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import torsor as ts
from tests.sdf import collision, include, joint, link, model, pose, save, tag, world
from torsor.formats.reading import read_scene

SURFACE = "<surface><friction><ode><mu>0.5</mu></ode></friction>"
SURFACE += "<contact><collide_bitmask>3</collide_bitmask></contact></surface>"
IMU = tag("sensor", "<update_rate>10</update_rate>" + pose(1), name="imu", type="imu")
GEAR = "<gearbox_reference_body>a</gearbox_reference_body><gearbox_ratio>2</gearbox_ratio>"
LIMIT = "<limit><lower>-1</lower><upper>1</upper></limit><dynamics><damping>1</damping></dynamics>"
ROBOT = model(
    pose(1, 2, 3, 4, 5, 6, degrees="true"),
    link("a", collision("<box><size>1 2 3</size></box>", SURFACE), IMU),
    tag("link", '<inertial auto="true"/>' + collision("<sphere><radius>1</radius></sphere>", pose(1)), name="b"),
    link("c", pose(1, 0, 0, 0, 0, 0, 1, relative_to="f", rotation_format="quat_xyzw"), "<gravity>0</gravity>"),
    tag("frame", pose(1), name="f", attached_to="b"),
    include("part.sdf", "<placement_frame>d</placement_frame>", pose(1), merge="true"),
    joint("i", "world", "a", kind="fixed"),
    joint("j", "a", "b", pose(1), '<sensor name="cell" type="force_torque"/>', axis=LIMIT),
    joint("k", "a", "c", axis='<mimic joint="j"><multiplier>2</multiplier></mimic>'),
    joint("l", "c", "d", "<thread_pitch>5</thread_pitch>", kind="screw"),
    joint("m", "d", "b", kind="universal"),
    joint("g", "b", "c", GEAR, kind="gearbox"),
    canonical_link="a",
)
CLEAN = world(
    "<gravity>0 0 -1</gravity>", ROBOT, include("part.sdf", "<static>0</static>"), joint("w", "test::a", "part")
)
TOKENS = re.findall(r"[\w.:-]+|.", CLEAN, re.DOTALL)
VALUES = [k for k, token in enumerate(TOKENS) if token[0].isalnum() and TOKENS[k - 1] not in "</"]
WORDS = [
    "",
    "0",
    "-1",
    "1e308",
    "1e-320",
    "nan",
    "inf",
    "true",
    "world",
    "__model__",
    "part",
    "test::a",
    "::",
    *"abcdfjg",
]
WORDS += [
    "fixed",
    "ball",
    "gearbox",
    "continuous",
    "prismatic",
    "model.sdf",
    "model://",
    "https://x",
    "1_0",
    "<x/>",
    "\0",
]


def read_both_ways(folder, text, version):
    save(folder, model(link("d"), name="part"), "part.sdf")
    path = save(folder, text, version=version)
    with contextlib.suppress(ts.ModelError):
        ts.load(path, model="test")
    with contextlib.suppress(ts.ModelError):
        read_scene(path, packages=())


def test_the_file_that_is_damaged_below_is_sound(tmp_path):
    read_both_ways(tmp_path, CLEAN, "1.11")
    assert len(ts.load(tmp_path / "model.sdf", model="test").loops) == 2


@settings(max_examples=300)
@given(
    st.dictionaries(st.sampled_from(VALUES), st.sampled_from(WORDS), min_size=1, max_size=3),
    st.sampled_from(["1.4", "1.11"]),
)
def test_any_value_gives_a_model_or_a_model_error(tmp_path_factory, edits, version):
    read_both_ways(tmp_path_factory.getbasetemp(), "".join(edits.get(k, t) for k, t in enumerate(TOKENS)), version)


ELEMENTS = [m.span(1) for m in re.finditer(r"(?=(<(\w+)[^<>]*(?<!/)>.*?</\2>))", CLEAN, re.DOTALL)]


@settings(max_examples=200)
@given(st.sampled_from(ELEMENTS), st.sampled_from(ELEMENTS), st.booleans())
def test_any_element_in_any_place_gives_a_model_or_a_model_error(tmp_path_factory, place, source, is_kept):
    text = CLEAN[: place[0]] + CLEAN[slice(*source)] + CLEAN[place[0] if is_kept else place[1] :]
    read_both_ways(tmp_path_factory.getbasetemp(), text, "1.11")


def chain(count):
    links = (link(f"l{k}", pose(1, relative_to=f"f{k + 1}" if k + 1 < count else None), IMU) for k in range(count))
    frames = (tag("frame", name=f"f{k}", attached_to=f"l{k}") for k in range(count))
    joints = (joint(f"j{k}", f"l{k}", f"l{k + 1}", pose(1)) for k in range(count - 1))
    return model(*links, *frames, *joints, *(joint(f"x{k}", "l0", f"l{k}") for k in range(2, count)))


def crowd(count):
    return world(*[include("part.sdf")] * count)


@pytest.mark.parametrize("make", [chain, crowd])
def test_the_work_is_linear_in_the_file(tmp_path, make):
    def lines_run(count):
        path, lines = save(tmp_path, make(count)), [0]

        def count_line(frame, event, arg):
            lines[0] += 1
            return count_line

        before = sys.gettrace()
        sys.settrace(count_line)
        try:
            read_scene(path, packages=())
        finally:
            sys.settrace(before)
        return lines[0]

    save(tmp_path, model(link("d")), "part.sdf")
    lines_run(3)
    small, medium, large = map(lines_run, (50, 100, 200))
    assert large - medium < 2.02 * (medium - small)
