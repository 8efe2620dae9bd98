"""What cannot be read is an error with its place, and what is left out is in the report."""

import cProfile
import pstats
import random
import re
from collections import Counter

import mujoco
import pytest

import torsor as ts
from tests.formats.mjcf.test_against_mujoco import ACTUATORS, EQUALITIES, MODELS, TETRAHEDRON, TWO
from tests.mujoco_files import BALL, GYMNASIUM, codes, mjcf, written
from torsor.formats.reading import read_scene


def body(inside, attributes=""):
    return mjcf(f'<body name="a" {attributes}>{inside}</body>')


ERRORS = [
    (body(BALL, 'pos="1,5 0 0"'), ':3: body "a": <body pos="1,5 0 0"> must be 3 finite numbers'),
    (body('<geom size="nan"/>'), ':3: body "a": <geom size="nan">'),
    (body('<geom size="1 2 3 4"/>'), ":3: .*4 numbers"),
    (body("<geom/>"), ":3: .*<geom> cannot be used.*radius"),
    (body('<geom size="1e200"/>'), ":3: .*too large"),
    (body('<geom type="cube"/>'), ':3: .*no type "cube"'),
    (body('<geom size="1" mass="-1"/>'), ":3: .*cannot be negative"),
    (body('<geom size="1" class="x"/>'), ':3: .*names the class "x"'),
    (body('<geom type="mesh" mesh="m"/>'), ':3: .*names the mesh "m"'),
    (body('<geom type="capsule" size="1" fromto="1 1 1 1 1 1"/>'), ':3: .*no direction in its "fromto"'),
    (body(BALL, 'quat="1 0 0 0" euler="0 0 0"'), ":3: .*both quat and euler"),
    (body('<joint axis="0 0 0"/>'), ':3: .*no direction in its "axis"'),
    (body('<joint limited="true"/>'), ':3: .*needs a "range"'),
    (body("<body><freejoint/></body>"), ":3: .*free joint must be"),
    (body("<joint/>", 'mocap="true"'), ":3: .*mocap"),
    (body('\n<body name="a"/>'), ':4: .*name "a" is repeated, first on line 3'),
    (mjcf("<joint/>"), ":3: .*the world cannot move"),
    (mjcf(TWO, '<actuator><motor joint="K"/></actuator>'), ':5: <motor> names the joint "K".*Did you mean "k"'),
    (mjcf(TWO, '<keyframe><key qpos="1 2 3"/></keyframe>'), ":5: <key> has 3 numbers"),
    (mjcf(TWO, '<compiler coordinate="global"/>'), ":5: global coordinates"),
    (mjcf(TWO, '<option timestep="0"/>'), ":5: .*above 0"),
    (mjcf(TWO, '<include file="https://example.org/a.xml"/>'), ":5: .*was not found"),
    (mjcf(TWO, '<include file="model.xml"/>'), ":5: .*cycle"),
    (mjcf(TWO, '<asset><model name="m" file="model.xml"/></asset>'), ":5: .*cycle"),
    (mjcf('<replicate count="1000000000"/>'), ":3: .*past the limit"),
    (mjcf('<replicate count="9">' * 12 + BALL + "</replicate>" * 12), ":3: .*past the limit"),
    (mjcf("<body>" * 10_001 + "</body>" * 10_001), ":3: .*more bodies than the limit"),
]


@pytest.mark.parametrize(("text", "message"), ERRORS, ids=[message for _, message in ERRORS])
def test_an_error_names_the_file_the_line_and_the_element(tmp_path, text, message):
    with pytest.raises(ts.ModelError, match="model.xml" + message):
        ts.load(written(tmp_path, text))


@pytest.mark.parametrize(
    ("inner", "message"),
    [
        ('<mujoco>\n<geom size="x"/></mujoco>', 'inner.xml:2: body "a": <geom size="x">'),
        ("<mujoco>\n<geom>", r"inner.xml:2: .*cut short.*line 3 of .*model.xml"),
        ('<mujoco><include file="model.xml"/></mujoco>', "inner.xml:1: .*model.xml.*inner.xml.*model.xml.* cycle"),
    ],
)
def test_an_error_in_an_included_file_names_that_file(tmp_path, inner, message):
    written(tmp_path, inner, "inner.xml")
    with pytest.raises(ts.ModelError, match=message):
        ts.load(written(tmp_path, body('<include file="inner.xml"/>')))


@pytest.mark.parametrize(("times", "message"), [(1, "deeper than the limit"), (2, "included twice|deeper")])
def test_includes_cannot_nest_or_multiply_without_end(tmp_path, times, message):
    for k in range(40):
        include = f'<include file="{k + 1}.xml"/>'
        written(tmp_path, f"<mujoco>{include * times}</mujoco>", f"{k}.xml")
    written(tmp_path, "<mujoco><option/></mujoco>", "40.xml")
    with pytest.raises(ts.ModelError, match=message):
        ts.load(tmp_path / f"{(times - 1) * 20}.xml")


WRAPPING = '<tendon><spatial name="t"><site site="s"/><geom geom="g"/><site site="s"/></spatial></tendon>'
LEFT_OUT = {
    "wraps": mjcf(TWO, WRAPPING),
    "<plugin>": mjcf(TWO.replace("<joint", "<plugin/><joint", 1)),
    "<composite>": mjcf("<composite/>"),
    "<flex>": mjcf(TWO, "<deformable><flex/></deformable>"),
    "<muscle>": mjcf(TWO, '<actuator><muscle joint="j"/></actuator>'),
    "tendon's armature": mjcf(
        TWO + '<site name="s"/><site name="r" pos="1 0 0"/>',
        '<tendon><spatial armature="1"><site site="s"/><site site="r"/></spatial></tendon>',
    ),
    "nonlinear equality": mjcf(TWO, '<equality><joint joint1="j" joint2="k" polycoef="0 1 1"/></equality>'),
    "nonlinear damping": body(f'<joint damping="1 2"/>{BALL}'),
    "spring on a free joint": body(f'<joint type="free" stiffness="1"/>{BALL}'),
    "its parent": mjcf(TWO, '<option><flag filterparent="disable"/></option>'),
    'no attribute "dampign"': body(f'<joint dampign="1"/>{BALL}'),
    "no <goem>": body("<goem/>"),
}


@pytest.mark.parametrize("what", LEFT_OUT)
def test_what_changes_the_physics_and_is_not_read_is_a_warning(tmp_path, what):
    path = written(tmp_path, LEFT_OUT[what])
    for report in (ts.load(path).report, ts.World.load(path).report):
        (finding,) = (finding for finding in report if finding.severity == "warning")
        assert what in finding.message
        assert (finding.file, finding.line in (3, 5)) == (str(path), True)
    with pytest.raises(ts.ModelError, match="strict"):
        ts.load(path, strict=True)


def test_a_missing_mesh_leaves_the_dynamics_and_says_what_mass_it_took(tmp_path):
    text = mjcf(f'<body><joint/>{BALL}<geom type="mesh" mesh="m"/></body>', '<asset><mesh file="m.stl"/></asset>')
    assert sorted(codes(ts.load(written(tmp_path, text)).report)) == ["missing-mass", "missing-mesh"]
    assert "missing-shape" in codes(ts.World.load(tmp_path / "model.xml").report, "error")


@pytest.mark.parametrize(
    ("section", "slip"),
    [
        ('<actuator><position joint="j" Kp="100"/></actuator>', "Kp"),
        ('<actuator><motor joint="j" kp="100"/></actuator>', "kp"),
        ('<compiler angel="radian"/>', "angel"),
        ('<option gravty="0 0 -1"/>', "gravty"),
        ('<equality><joint joint1="j" polycoeff="1"/></equality>', "polycoeff"),
        ('<tendon><fixed stifness="1"><joint joint="j" coef="1"/></fixed></tendon>', "stifness"),
        ('<default><jiont damping="1"/></default>', "jiont"),
    ],
)
def test_a_slip_of_the_pen_in_any_section_is_a_warning(tmp_path, section, slip):
    (finding,) = ts.load(written(tmp_path, mjcf(f'<body><joint name="j"/>{BALL}</body>', section))).report
    assert (finding.severity, finding.code, finding.line, slip in finding.message) == ("warning", "unknown", 5, True)


SEEDS = [
    *MODELS.values(),
    *(mjcf(TWO, section) for section in ACTUATORS.values()),
    *(mjcf(TWO, f"<equality>{EQUALITIES[kind]}</equality>") for kind in ("connect", "relpose", "joints")),
    *(path.read_text() for path in GYMNASIUM if path.stem in ("hopper", "pusher", "humanoid")),
    mjcf(
        '<geom name="g" type="hfield" hfield="h"/><body name="b" mocap="true"><site name="s"/></body><body name="c">'
        '<joint name="j" springdamper="1 1"/><geom name="f" type="box" mesh="m"/></body><attach body="c" prefix="x"/>',
        f'<asset><mesh name="m" {TETRAHEDRON}/>',
        '<hfield name="h" nrow="2" ncol="2" elevation="1 2 3 4" size="1 1 1 1"/></asset>',
        '<contact><pair geom1="g" geom2="f" friction="1"/><exclude body1="b" body2="c"/></contact>',
        '<sensor><gyro site="s" delay="1"/><jointpos joint="j"/></sensor>',
    ),
]
WORDS = ["", "0", "-1", "1e308", "-1e308", "1e-320", "1e100", "nan", "inf", "x", "0 0 0", "1 2", "true", "world", "ä"]
TAGS = ["body", "frame", "geom", "joint", "freejoint", "default", "replicate", "attach", "site", "inertial", "fixed"]


def mutated(text, rng):
    """With one number, value, attribute, element or stretch of the text changed."""
    pattern, options = rng.choice(
        [
            (r"-?\d*\.?\d+", WORDS),
            (r'(?<==")[^"]*', WORDS + re.findall(r'="([^"]*)"', text)),
            (r'\w+="[^"]*"', ["", *re.findall(r'\w+="[^"]*"', text)]),
            (r"<[^<>]*/>", ["", *re.findall(r"<[^<>]*/>", text), *(f"<{tag}/>" for tag in TAGS)]),
            (r"(?<=<)\w+(?=[^<>]*/>)", TAGS),
            (r"(?s).{1,9}", ["", "<", '"']),
        ]
    )
    found = list(re.finditer(pattern, text))
    match = rng.choice(found) if found else None
    return text[: match.start()] + rng.choice(options) + text[match.end() :] if match else text


def test_a_mutated_file_is_a_model_or_a_model_error_and_opens_if_it_does_in_mujoco(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # For MuJoCo's log.
    rng, outcomes = random.Random(0), Counter()
    for _ in range(300):
        text = rng.choice(SEEDS)
        for _ in range(rng.randint(1, 3)):
            text = mutated(text, rng)
        path = written(tmp_path, text)
        refusal = None
        try:
            assert ts.load(path).link_names
            read_scene(path, packages=())
        except ts.ModelError as error:
            refusal = error
        assert refusal is None or refusal.file == str(path)
        if mujoco_opens(path):  # It takes NaN and infinity too.
            assert refusal is None or re.search("finite|too large", refusal.message), text
            outcomes["opened by both"] += refusal is None
        outcomes["refused"] += refusal is not None
    assert min(outcomes["opened by both"], outcomes["refused"]) >= 25, outcomes


def mujoco_opens(path):
    try:
        return bool(mujoco.MjModel.from_xml_path(str(path)))
    except ValueError:
        return False


def chain(count):
    links = "".join(f'<body pos="0 0 1"><joint name="{k}"/>{BALL}<site name="{k}"/>' for k in range(count))
    motors = "".join(f'<motor joint="{k}"/>' for k in range(count))
    return mjcf(links + "</body>" * count, f"<actuator>{motors}</actuator>")


def crowd(count):
    return mjcf(f"<body><freejoint/>{BALL}</body>{BALL}<body><joint/><joint/>{BALL}</body>" * count)


@pytest.mark.parametrize("make", [chain, crowd])
def test_the_work_of_loading_is_linear_in_the_files_size(tmp_path, make):
    def calls(count):
        path = written(tmp_path, make(count))
        with cProfile.Profile() as profile:
            ts.load(path), read_scene(path, packages=())
        return pstats.Stats(profile).total_calls

    calls(1)  # Imports what it needs.
    assert calls(160) < 8.2 * calls(20)


def test_nesting_is_not_bounded_by_pythons_stack(tmp_path):
    robot = ts.load(written(tmp_path, chain(1100)))
    robot.save(tmp_path / "again.xml")
    assert (tmp_path / "again.xml").read_text().count("<body") == robot.nv == 1100
