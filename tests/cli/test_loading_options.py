import pytest

from tests import robots, sdf
from tests.commands import facts, run


@pytest.mark.parametrize("argument", ["m=3", "m:=3"])
def test_arg_gives_a_xacro_argument(tmp_path, argument):
    (path := tmp_path / "robot.xacro").write_text(robots.urdf(robots.link("a", mass="$(arg m)")))
    assert facts("info", path, "--arg", argument)["mass"] == 3
    assert "NAME=VALUE" in run("info", path, "--arg", "m", status=2)


def test_model_picks_one_of_a_worlds_and_only_a_urdf_is_mended_in_place(tmp_path):
    path = sdf.save(tmp_path, sdf.world(*(sdf.model(sdf.link("a", mass=m), name=f"m{m}") for m in (1, 2))))
    assert facts("info", path, "--model", "m2")["mass"] == 2
    assert '"m1", "m2"' in run("info", path, status=1)
    assert facts("check", path, "--model", "m2")["passed"]
    assert "plain URDF" in run("check", path, "--model", "m2", "--fix", tmp_path / "out.sdf", status=1)
