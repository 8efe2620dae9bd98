import pytest

import torsor as ts
from tests.robots import findings, joint, link, load_text, urdf


@pytest.fixture
def touch(tmp_path):
    def make(relative, text=""):
        path = tmp_path / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    return make


@pytest.fixture
def load(tmp_path):
    def load(*references, at="deep/src/arm/urdf/robot.urdf", **options):
        meshes = "".join(f'<visual><geometry><mesh filename="{name}"/></geometry></visual>' for name in references)
        robot = load_text(tmp_path, urdf(link("a", inside=meshes), link("b"), joint("j", "a", "b")), at, **options)
        return robot, [geometry.shape for geometry in robot.model.links[0].visuals]

    return load


@pytest.mark.parametrize(
    "reference",
    [
        "package://arm/my meshes/Base.STL",
        "package://arm/my%20meshes/Base.STL",
        "package://arm\\my meshes\\Base.STL",
        "$(find arm)/my meshes/Base.STL",
        "file://$(find arm)/my meshes/Base.STL",
        "../my meshes/Base.STL",
        "..\\my meshes\\Base.STL",
        "file://{}",
        "{}",
    ],
)
def test_a_mesh_is_found_however_it_is_written(load, touch, reference):
    mesh = touch("deep/src/arm/my meshes/Base.STL")
    robot, (shape,) = load(reference.format(mesh))
    assert (shape.path, robot.report) == (mesh, ())


def test_packages_come_before_ros_which_comes_before_the_folders_around(load, touch, monkeypatch, tmp_path):
    def found(**options):
        return load("package://hand/m.stl", **options)[1][0].path

    near = touch("deep/src/hand/m.stl")
    assert found() == near
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "install"))
    assert touch("install/share/hand/m.stl") == found()
    monkeypatch.setenv("ROS_PACKAGE_PATH", str(tmp_path / "ros"))
    assert touch("ros/stack/hand/m.stl") == found()
    assert (
        touch("mine/hand/m.stl") == found(packages=[tmp_path / "mine"]) == found(packages=str(tmp_path / "mine/hand"))
    )
    assert touch("renamed/m.stl") == found(packages={"hand": tmp_path / "renamed"})


def test_a_package_is_known_by_its_manifest(load, touch):
    touch("deep/src/arm/package.xml", "<package><name>arm_description</name></package>")
    mesh = touch("deep/src/arm/m.stl")
    robot, (shape,) = load("package://arm_description/m.stl")
    assert (shape.path, robot.report) == (mesh, ())


@pytest.mark.parametrize(
    "reference",
    ["package://old_name/robots/meshes/m.stl", "C:\\Users\\me\\meshes\\m.stl", "package://arm/meshes/M.STL"],
)
def test_a_guess_is_reported(load, touch, reference):
    mesh = touch("deep/src/arm/meshes/m.stl")
    robot, (shape,) = load(reference)
    assert shape.path == mesh
    assert findings(robot, "guessed-mesh")


def test_equal_file_names_in_two_folders_stay_apart(load, touch):
    visual, collision = touch("deep/src/arm/visual/m.stl"), touch("deep/src/arm/collision/m.stl")
    _, shapes = load("package://old/x/visual/m.stl", "package://old/x/collision/m.stl")
    assert [shape.path for shape in shapes] == [visual, collision]
    robot, _ = load("package://arm/visual/m.stl", "package://hand/visual/m.stl")
    assert ["hand" in finding.message for finding in findings(robot, "missing-mesh")] == [True]


def test_a_missing_mesh_leaves_the_dynamics_working_and_lists_the_places_tried(load, tmp_path):
    robot, (shape, *_) = load("package://arm/meshes/gone.stl", "https://example.com/m.stl", "x" * 5000)
    assert robot.mass_matrix([0]).item() == pytest.approx(0.04)
    assert len(findings(robot, "missing-mesh")) == 3
    with pytest.raises(ts.ModelError, match=f"Tried:\n  {tmp_path}/deep/src/arm/meshes/gone.stl\n"):
        _ = shape.path
