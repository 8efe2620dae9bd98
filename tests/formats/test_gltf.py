"""A glTF mesh stands as it does in the tool that the file which names it was written for."""

import numpy as np
import pytest
import trimesh

import torsor as ts
from tests import sdf
from tests.commands import run
from tests.compare import close
from tests.robots import link, load_text, urdf

OWN_CENTRE = np.array([0.5, 2.0, -0.25])
UPRIGHT_CENTRE = np.array([0.5, 0.25, 2.0])
SCALE = np.array([2.0, 3.0, -5.0])


@pytest.fixture
def folder(tmp_path):
    trimesh.creation.box((0.25, 0.5, 1.0)).apply_translation(OWN_CENTRE).export(tmp_path / "part.GLB", "glb")
    return tmp_path


def body_of(robot):
    (geometry,) = (geometry for each in robot.model.links for geometry in each.collisions)
    return ts.inertia.mass_properties([(geometry.shape, geometry.pose)], mass=1.0)


def in_urdf(folder):
    mesh = '<origin xyz="1 0 0"/><geometry><mesh filename="part.GLB" scale="2 3 -5"/></geometry>'
    return load_text(folder, urdf(link("a", inside=f"<collision>{mesh}</collision>")))


def in_sdf(folder, *extra):
    mesh = sdf.collision("<mesh><uri>part.GLB</uri><scale>2 3 -5</scale></mesh>", *extra)
    return ts.load(sdf.save(folder, sdf.model(sdf.link("a", mesh))))


def test_urdf_and_drakes_sdf_turn_it_upright_before_they_scale_it_and_gazebos_does_not(folder):
    close(body_of(in_urdf(folder)).center_of_mass, SCALE * UPRIGHT_CENTRE + (1, 0, 0))
    close(body_of(in_sdf(folder, "<drake:proximity_properties/>")).center_of_mass, SCALE * UPRIGHT_CENTRE)
    close(body_of(in_sdf(folder)).center_of_mass, SCALE * OWN_CENTRE)


@pytest.mark.parametrize(("more", "centre"), [("", OWN_CENTRE), ("<drake:tag/>", UPRIGHT_CENTRE)])
def test_an_included_urdf_stands_as_in_the_tool_that_includes_it(folder, more, centre):
    mesh = '<collision><geometry><mesh filename="part.GLB" scale="2 3 -5"/></geometry></collision>'
    (folder / "part.urdf").write_text(urdf(link("a", inside=mesh)))
    close(body_of(sdf.load(folder, sdf.include("part.urdf"), more)).center_of_mass, SCALE * centre)


@pytest.mark.parametrize("suffix", ["urdf", "sdf", "xml"])
@pytest.mark.parametrize("source", [in_urdf, in_sdf])
def test_it_stands_the_same_after_it_is_saved(folder, source, suffix):
    robot = source(folder)
    robot.save(folder / f"saved.{suffix}")
    before, after = body_of(robot), body_of(ts.load(folder / f"saved.{suffix}"))
    close([after.center_of_mass, *after.covariance], [before.center_of_mass, *before.covariance], atol=1e-9)


def test_an_inertial_block_for_urdf_is_of_the_upright_mesh(folder):
    block = run("inertia", folder / "part.GLB", "--mass", 200, "--scale", *abs(SCALE), "--format", "urdf")
    robot = load_text(folder, urdf(f'<link name="a">{block[block.index("<") : block.rindex(">") + 1]}</link>'))
    close(robot.model.links[0].center_of_mass, abs(SCALE) * UPRIGHT_CENTRE)
