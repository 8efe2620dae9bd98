"""The manual's commands run, its anchors exist, and its reference is up to date. `test_manual` runs its Python."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import trimesh

import torsor as ts
from docs import reference
from tests.bags import write_bag
from tests.commands import invoke
from tests.logs import arms, askew, noisy, torques, wave
from torsor.cli import main
from torsor.demos.catalog import SHOWS
from torsor.viewing.browser.live import LiveViewer
from torsor.viewing.browser.viewer import Viewer

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```(?:{language})\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)


def commands(page):
    """The arguments of each `torsor` line, less a last `&`."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    split = (shlex.split(line, comments=True) for line in lines if line.startswith("torsor "))
    return [[word for word in words[1:] if word != "&"] for words in split]


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    """The bundled robots, and logs of the arm, under the names that the pages use."""
    folder, (arm, built) = tmp_path_factory.mktemp("stock"), arms()
    (folder / "docs").mkdir()
    (folder / "ur5.urdf").write_text(ts.demos.ARM.read_text().replace('"tool"', '"tool0"'))
    shutil.copy(ts.demos.QUADRUPED, folder / "go2.urdf")
    ts.load(ts.demos.GRIPPER).save(folder / "model.sdf")
    arm.attach(ts.load(ts.demos.GRIPPER).lock(["right_finger"]), "tool").save(panda := folder / "panda.urdf")
    panda.write_text(panda.read_text().replace('<joint name="left_finger"', '<joint name="panda_finger_joint1"'))
    trimesh.creation.box((40, 30, 20)).export(folder / "part.stl")

    t = np.arange(1500) / 100
    q, v, a = wave(t, seed=0)
    tau = noisy(torques(built, q, v, a))
    header = ",".join(["time", *(f"{kind}_{joint}" for kind in ("q", "v", "tau") for joint in arm.joint_names)])
    for name in ("motion.csv", "log.csv"):
        np.savetxt(folder / name, np.column_stack([t, q, v, tau]), delimiter=",", header=header, comments="")
    messages = [("/joint_states", time, arm.joint_names, *row) for time, *row in zip(t, q, v, tau, strict=True)]
    write_bag(folder, "ros1", messages)
    next(write_bag(folder, "mcap", messages).glob("*.mcap")).rename(folder / "carrying.mcap")

    for name, robot in (("bare", built), ("load", built.attach(ts.MassProperties(2.8, (0.05, 0.05, 0.05)), "tool"))):
        np.savetxt(
            folder / f"{name}.csv", np.column_stack([t, q, v, noisy(torques(robot, q, v, a)) / 10]), delimiter=","
        )
    poses = np.column_stack([q, askew(arm).pose(q, "tool")[:, :3, 3]])[::30]
    for name in ("poses.csv", "tracker.csv"):
        np.savetxt(folder / name, poses, delimiter=",", header=",".join([*arm.joint_names, *"xyz"]), comments="")

    world = ts.World()
    world.add_robot("arm", arm)
    ts.Simulation(world).rollout(steps=20).save(folder / "run.npz")
    return folder


@pytest.fixture
def impatient(monkeypatch):
    """Ends a viewer as soon as it serves, as Ctrl-C would."""

    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(Viewer, "wait", Viewer.close)
    monkeypatch.setattr(LiveViewer, "_turn", interrupt)


@pytest.mark.usefixtures("impatient")
@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_a_pages_commands_run_in_their_order(page, stock, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(stock, tmp_path / "work"))
    for name, *arguments in commands(page):
        if name in ("demo", "serve"):
            # One takes long and the other waits for a controller. `test_demo` and `test_firmware` run them.
            parsed = main.commands[name].make_context(name, arguments).params
            assert parsed.get("name") in (None, *SHOWS)
            continue
        if {"--png", "--gif"} & set(arguments):
            arguments += ["--size", "64x40"]  # To be quick.
        elif "--view" in arguments or (name == "view" and not {"--html", "--plot"} & set(arguments)):
            arguments += ["--port", "0"]  # Any that is free.
        assert invoke(name, *arguments).output


def test_the_jax_example_runs_in_a_process_of_its_own(tmp_path):
    """JAX's threads would make a later fork unsafe, which is why that block is marked `py`."""
    code = "\n".join(blocks(ROOT / "docs/kernels.md", "python|py"))
    (script := tmp_path / "kernels.py").write_text(code + "assert slopes.shape == (4096, 6)\n", encoding="utf-8")
    subprocess.run([sys.executable, script], check=True, cwd=tmp_path)


def test_every_anchor_is_a_heading():
    links = [(page, *link) for page in PAGES for link in re.findall(r"\]\(([\w./-]*)#([^)]+)\)", prose(page))]
    assert links
    lost = [(page.name, to, at) for page, to, at in links if at not in anchors(page.parent / to if to else page)]
    assert lost == []


def test_the_files_that_the_architecture_and_the_equations_name_exist():
    files = [path.as_posix() for folder in ("src", "tests", "docs") for path in (ROOT / folder).rglob("*.*")]
    text = prose(ROOT / "docs/architecture.md") + prose(ROOT / "docs/equations.md")
    named = re.findall(r"`([\w/]+\.(?:py|ll))`", text)
    assert named
    assert [name for name in named if not any(file.endswith(f"/{name}") for file in files)] == []


def test_the_reference_is_up_to_date():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.text(), "Run `make docs`."


def test_every_public_callable_has_a_docstring():
    entries = [entry for _, _, entries in reference.sections() for entry in entries if entry.is_callable]
    assert entries
    assert [entry.call for entry in entries if not entry.summary] == []
