"""The manual's commands run, its links lead somewhere, and its reference is whole. `test_manual` runs its Python."""

import importlib.util
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
import trimesh

import torsor as ts
from tests.bags import write_bag
from tests.logs import arms, askew, noisy, torques, wave
from tests.manual import PAGES, ROOT, TUTORIALS, blocks, commands, links, name_of, prose, run_commands
from torsor.cli import main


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


@pytest.mark.parametrize("page", [page for page in PAGES if page not in TUTORIALS and commands(page)], ids=name_of)
def test_a_pages_commands_run_in_their_order(page, stock, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(stock, tmp_path / "work"))
    run_commands(page)


def test_the_jax_example_runs_in_a_process_of_its_own(tmp_path):
    """JAX's threads would make a later fork unsafe, which is why that block is marked `py`."""
    has_torch = importlib.util.find_spec("torch") is not None
    found = blocks(ROOT / "docs/guides/kernels.md", "python|py")
    code = "\n".join(block for block in found if has_torch or "import torch" not in block)
    (script := tmp_path / "kernels.py").write_text(code + "assert slopes.shape == (4096, 6)\n", encoding="utf-8")
    subprocess.run([sys.executable, script], check=True, cwd=tmp_path)


def test_every_link_leads_to_a_file_and_a_heading():
    found = [(name_of(page), *link) for page in [*PAGES, ROOT / "CHANGELOG.md"] for link in links(page)]
    assert found
    assert [(page, to, at) for page, to, at in found if not to.exists() or (at and at not in anchors(to))] == []


def test_the_index_and_the_readme_list_every_page():
    index, readme = ROOT / "docs/index.md", ROOT / "README.md"
    for contents in (index, readme):
        assert set(PAGES) - {to for to, _ in links(contents)} <= {index, readme}


def test_the_pages_that_the_code_names_exist():
    files = [
        file
        for kind in ("*.py", "*.h")
        for top in ("src", "examples", "benchmarks")
        for file in (ROOT / top).rglob(kind)
    ]
    named = {name for file in files for name in re.findall(r"docs/[\w/-]+\.md", file.read_text(encoding="utf-8"))}
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_the_files_that_the_internals_name_exist():
    files = [path.as_posix() for folder in ("src", "tests", "docs") for path in (ROOT / folder).rglob("*.*")]
    text = "".join(prose(ROOT / f"docs/internals/{name}.md") for name in ("architecture", "equations", "stepping"))
    named = re.findall(r"`([\w/]+\.(?:py|ll))`", text)
    assert named
    assert [name for name in named if not any(file.endswith(f"/{name}") for file in files)] == []


def test_the_reference_covers_every_command():
    assert anchors(ROOT / "docs/reference/commands.md") >= {f"torsor-{name}" for name in main.commands}
