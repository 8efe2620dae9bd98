import numpy as np
import pytest
from PIL import Image

import torsor as ts
from tests.commands import facts, run

DOG = (ts.demos.QUADRUPED, "--floating", "--hold", "--seconds", 0.2)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_a_plot_has_the_feet_that_touch_and_changes_no_physics(folder):
    assert facts("simulate", *DOG, "--plot", "plot.svg")["q"] == facts("simulate", *DOG)["q"]
    drawn = (folder / "plot.svg").read_text()
    assert all(f"quadruped::{leg}_foot" in drawn for leg in ("FL", "FR", "RL", "RR"))
    assert "quadruped::base" not in drawn


def test_a_saved_run_is_drawn_as_it_was_when_it_ran():
    shot = ("--size", "64x48", "--camera", "-30,20")
    assert "Wrote b.gif" in run("simulate", *DOG, "--out", "run.npz", "--png", "a.png", "--gif", "b.gif", *shot)
    run("view", "run.npz", "--png", "c.png", *shot)
    with Image.open("a.png") as first, Image.open("c.png") as second:
        assert first.size == (64, 48)
        assert np.array_equal(first, second)


def test_a_model_has_a_still_but_no_motion(folder):
    run("view", ts.demos.ARM, "--png", "arm.png", "--size", "32x32")
    assert "for a recording" in run("view", ts.demos.ARM, "--gif", "arm.gif", status=1)
    assert [path.name for path in folder.iterdir()] == ["arm.png"]


def test_torques_are_plotted_and_never_over_the_motion(folder):
    names, t = ts.load(ts.demos.ARM).joint_names, np.linspace(0, 1, 50)
    np.savetxt("motion.svg", np.column_stack([t] * 7), delimiter=",", header=",".join(["time", *names]))
    assert "is an input" in run("torques", ts.demos.ARM, "motion.svg", "--plot", "motion.svg", status=1)
    assert "same file" in run("torques", ts.demos.ARM, "motion.svg", "--out", "a.svg", "--plot", "a.svg", status=2)
    assert "Wrote plot.svg" in run("torques", ts.demos.ARM, "motion.svg", "--plot", "plot.svg", "--payload", "2@tool")
    drawn = (folder / "plot.svg").read_text()
    assert all(text in drawn for text in (*names, "torque [N m]", "time [s]", "2 kg at tool"))


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        (("--plot", "a.jpg"), 1, ".png or .svg"),
        (("--gif", "a.png"), 1, "writes a .gif"),
        (("--png", "missing/a.png"), 1, "no folder"),
        (("--png", "a.png", "--size", "huge"), 2, "960x600"),
        (("--png", "a.png", "--size", "99999x1"), 2, "up to 4096"),
        (("--png", "a.png", "--camera", "nan,0"), 2, "two angles"),
        (("--size", "9x9"), 2, "for --png or --gif"),
    ],
)
def test_a_bad_option_is_refused_before_anything_is_written(folder, options, status, words):
    assert words in run("simulate", *DOG, "--out", "run.csv", *options, status=status)
    assert not list(folder.iterdir())
