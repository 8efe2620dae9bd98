import re

import mujoco
import numpy as np
import pytest
import trimesh

import torsor as ts
from benchmarks.robots import FOLDER
from tests.commands import facts, run
from tests.compare import close
from tests.meshes import box, solid_box, square_tube
from tests.robots import joint, link, urdf
from tests.sampling import only

SIZE = (0.1, 0.2, 0.3)
SOUND = tuple(np.diagonal(solid_box(SIZE).inertia) / 6)  # At 1 kg.


def shape(geometry='<box size="0.1 0.2 0.3"/>', tag="collision"):
    return f'<{tag}><origin xyz="0.1 0 0"/><geometry>{geometry}</geometry></{tag}>'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trimesh.Trimesh(*square_tube()).export("tube.obj", digits=17)
    trimesh.Trimesh(box(SIZE)[0], box()[1][1:]).export("open.stl")
    (tmp_path / "cut.stl").write_bytes((tmp_path / "open.stl").read_bytes()[:-70])
    return tmp_path


def write(folder, part):
    (folder / "robot.urdf").write_text(urdf(part, joint("j", "world", "a")))
    return "robot.urdf"


def test_a_sound_robot_passes():
    assert run("check", ts.demos.ARM, "--strict").endswith("0 errors, 0 warnings\n")


@pytest.mark.parametrize(
    ("part", "code"),
    [
        (link("a", 1, (0.001,) * 3, inside=shape()), "placeholder-inertia"),
        (link("a", 1, (0, 0, 0), inside=shape()), "missing-inertia"),
        (link("a", 1, (0.002, 0.002, 0), inside=shape()), "missing-inertia"),
        (link("a", 1, (0.2, 0.3, 0.4), inside=shape()), "oversized-inertia"),
        (link("a", 1, SOUND, 'xyz="0.4 0 0"', shape()), "outlying-center"),
    ],
)
def test_a_doubtful_inertia_is_a_warning_by_link_and_line_and_is_recomputed(folder, part, code):
    found = facts("check", write(folder, part))
    assert [(f["code"], f["name"], f["line"]) for f in found["findings"]] == [(code, "a", 3)]
    assert 'robot.urdf:3: warning: link "a": ' in run("check", "robot.urdf", "--strict", status=1)
    assert "recomputed from its collision shapes" in run("check", "robot.urdf", "--fix", "fixed.urdf", "--strict")
    fixed = ts.load("fixed.urdf").parameters
    close([*fixed["a.inertia"], fixed["a.center_of_mass"]], [*np.diag(SOUND), (0.1, 0, 0)], atol=1e-16)
    assert facts("check", "fixed.urdf")["findings"] == []


@pytest.mark.parametrize(
    ("part", "code", "words"),
    [
        (link("a", 1000, 1000 * np.array(SOUND), inside=shape()), "implausible-density", "1.67e+05"),
        (
            link("a", 1, SOUND, inside=shape('<mesh filename="tube.obj" scale="200 200 200"/>')),
            "implausible-density",
            "millimetres",
        ),
        (link("a", 1, SOUND, inside=shape('<mesh filename="gone.stl"/>')), "missing-mesh", "gone.stl"),
        (link("a", 1, SOUND, inside=shape('<mesh filename="cut.stl"/>')), "bad-mesh", "cut short"),
    ],
)
def test_what_a_new_inertia_would_not_mend_is_reported_and_left(folder, part, code, words):
    (finding,) = facts("check", write(folder, part), "--fix", "fixed.urdf")["findings"]
    assert (finding["code"], words in finding["message"]) == (code, True)
    assert (folder / "fixed.urdf").read_bytes() == (folder / "robot.urdf").read_bytes()


def test_bad_limits_are_found_and_crossed_ones_fail_even_after_a_fix(folder):
    text = urdf(link("a"), joint("j", "world", "a"))
    (folder / "degrees.urdf").write_text(text.replace('"-2"', '"-90"').replace('"2"', '"90"'))
    assert "looks like degrees" in run("check", "degrees.urdf")
    (folder / "crossed.urdf").write_text(text.replace('"-2"', '"3"'))
    assert "Swap them" in run("check", "crossed.urdf", "--fix", "fixed.urdf", status=1)


def test_a_concave_mesh_is_integrated_and_a_centre_that_fits_is_kept(folder):
    part = link("a", 360, (1, 1, 5), 'xyz="0.12 0 0" rpy="0.3 0.2 0.1"', shape('<mesh filename="tube.obj"/>', "visual"))
    run("check", write(folder, part), status=1)
    run("check", "robot.urdf", "--fix", "fixed.urdf")
    fixed = ts.load("fixed.urdf").parameters
    close(fixed["a.inertia"], (solid_box() - solid_box((0.8, 0.8, 1))).inertia, atol=1e-12)
    assert (fixed["a.mass"], fixed["a.center_of_mass"].tolist()) == (360, [0.12, 0, 0])


@pytest.mark.parametrize("inside", ["", shape('<mesh filename="open.stl"/>')], ids=["no shape", "open mesh"])
def test_without_a_solid_an_impossible_inertia_goes_to_the_nearest_possible(folder, inside):
    assert "nearest possible" in run(
        "check", write(folder, link("a", 1, (1, 1, 5), inside=inside)), "--fix", "fixed.urdf"
    )
    spreads = np.linalg.eigvalsh(ts.MassProperties(1, inertia=ts.load("fixed.urdf").parameters["a.inertia"]).covariance)
    assert spreads == pytest.approx([2.5e-6, 2.5, 2.5], rel=0.01)
    assert spreads[0] >= 1e-6 * spreads[2]


@pytest.mark.parametrize("inertial", ["", "<inertial/>", '<inertial>\n  <mass value="0"/>\n</inertial>'])
def test_a_link_with_no_mass_gets_that_of_water_or_of_a_density(folder, inertial):
    write(folder, f'<link name="a">\n  {inertial}{shape()}\n</link>')
    run("check", "robot.urdf", "--fix", "fixed.urdf", "--density", 2700)
    assert ts.load("fixed.urdf").mass == pytest.approx(16.2)
    run("check", "robot.urdf", "--fix", "fixed.urdf")
    fixed = ts.load("fixed.urdf", strict=True).parameters
    assert (fixed["a.mass"], *fixed["a.center_of_mass"], *np.diagonal(fixed["a.inertia"]) / 6) == pytest.approx(
        (6, 0.1, 0, 0, *SOUND)
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "latin-1"])
def test_a_fix_changes_no_other_byte(folder, encoding):
    faulty = '<inertia\tizz = \'5\' ixx="1"\r\n   iyy=1 ixy="0.0" ixz=\'0e0\' iyz="-0"  />'
    text = urdf(
        f"<!-- é -- {link('a')} -->",
        link("b", moments=(1, 1, 2)),
        f'<link name="a">  <inertial><mass value="1.50"/>\r{faulty}</inertial></link>',
        joint("j", "b", "a"),
    ).replace("\n<", "\r\n<")
    text = "\ufeff" * (encoding == "utf-16-be") + text
    (folder / "robot.urdf").write_bytes(text.encode(encoding))
    run("check", "robot.urdf", "--fix", "fixed.urdf")
    ixx, iyy = (f"{ts.load('fixed.urdf').parameters['a.inertia'][k, k]:.17g}" for k in range(2))
    expected = text.replace('ixx="1"\r\n   iyy=1', f'ixx="{ixx}"\r\n   iyy="{iyy}"')
    assert (folder / "fixed.urdf").read_bytes() == expected.encode(encoding) != text.encode(encoding)
    assert "is an input" in run("check", "robot.urdf", "--fix", "robot.urdf", status=1)


def mujocos_complaint(text):
    """It gets no shapes, since it cannot find the meshes."""
    bare = re.sub(r"(?s)<(visual|collision)\b[^>]*?(/>|>.*?</\1>)", "", re.sub(r"(?s)<!--.*?-->", "", text))
    try:
        mujoco.MjModel.from_xml_string(bare)
    except ValueError as error:
        return str(error)
    return ""


VENDORS = sorted(set(FOLDER.rglob("*.urdf")) - set(FOLDER.rglob("ur3.urdf")))
SAMPLE = "ur5_robot", "romeo_laas_small", "hyq_no_sensors", "allegro_right_hand", "bolt", "pr2"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("path", only(lambda _, path: path.stem in SAMPLE, VENDORS), ids=lambda path: path.stem)
def test_vendors_impossible_inertias_are_flagged_and_after_a_fix_mujoco_finds_none(folder, path):
    robot = ts.load(path)
    moments = {body.name: np.linalg.eigvalsh(body.inertia) for body in robot.model.links}
    impossible = {name for name, (a, b, c) in moments.items() if a + b < c - 1e-9 * abs(c)}
    assert impossible <= {finding.name for finding in robot.report if finding.code == "impossible-inertia"}
    if impossible or "inertia must" in mujocos_complaint(path.read_text()):
        assert impossible <= {repair["link"] for repair in facts("check", path, "--fix", "fixed.urdf")["fixed"]}
        assert facts("check", "fixed.urdf")["passed"]
        assert "inertia must" not in mujocos_complaint((folder / "fixed.urdf").read_text())


@pytest.mark.parametrize("visual", ["", shape('<mesh filename="gone.stl"/>', "visual")])
def test_a_foots_ball_does_not_stand_for_a_whole_shin(folder, visual):
    ball = shape('<sphere radius="0.02"/>')
    found = facts(
        "check", write(folder, link("a", 2, (0.03, 0.031, 1e-4), 'xyz="0 0 0.2"', ball + visual)), "--fix", "b.urdf"
    )
    (repair,) = found["fixed"]
    assert (repair["how"], repair["center_of_mass"]) == ("moved to the nearest possible", [0, 0, 0.2])


def test_the_shapes_of_a_massless_link_welded_on_hold_the_mass_too(folder):
    casing = f'<link name="casing">{shape()}</link>' + joint("weld", "a", "casing", "fixed")
    (repair,) = facts("check", write(folder, link("a", 1, (1, 1, 1), 'xyz="0 0 0"') + casing), "--fix", "b.urdf")[
        "fixed"
    ]
    close([*repair["inertia"], repair["center_of_mass"]], [*np.diag(SOUND), (0.3, 0, 0.1)], atol=1e-15)


@pytest.mark.parametrize("moments", [(1, 1, 5), (-1, -1, -1)])
def test_the_status_after_a_fix_is_that_of_the_copy(folder, moments):
    write(folder, link("a", 1, moments, inside=shape('<mesh filename="open.stl"/>')))
    assert "fixed.urdf: 1 inertia replaced; 0 errors, 1 warning" in run(
        "check", "robot.urdf", "--fix", "fixed.urdf", "--strict", status=1
    )
    assert "0 errors, 1 warning" in run("check", "fixed.urdf")
    assert "is an input" in run("check", "robot.urdf", "--fix", "open.stl", status=1)


def test_a_missing_inertia_is_that_of_the_hull_of_an_open_mesh(folder):
    write(folder, link("a", 1, (0, 0, 0), inside=shape('<mesh filename="open.stl"/>')))
    assert "with the hull" in run("check", "robot.urdf", "--fix", "fixed.urdf", "--strict")
    close(ts.load("fixed.urdf").parameters["a.inertia"], np.diag(SOUND), atol=1e-8)
