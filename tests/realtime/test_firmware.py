"""An exported controller in the C client, as a process of its own, against `torsor serve`."""

import json
import runpy
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import torsor as ts
from tests.plants import PATIENT, await_line, process, serving
from torsor.realtime import Session

EXAMPLE = Path(__file__).parents[2] / "examples" / "firmware"
pytestmark = pytest.mark.skipif(shutil.which("cc") is None, reason="There is no C compiler.")


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder = tmp_path_factory.mktemp("firmware")
    subprocess.run([sys.executable, EXAMPLE / "export.py", folder], check=True)
    flags = ["-std=c99", "-O2", "-Wall", "-Wextra", "-Werror", "-pedantic"]
    subprocess.run(
        ["cc", *flags, EXAMPLE / "client.c", folder / "controller.c", "-lm", "-o", folder / "client"], check=True
    )
    return folder / "client"


def served_to(client, *arguments):
    with serving(*arguments, "--json") as (server, address), process(client, *address) as firmware:
        assert firmware.wait(PATIENT) == 0
        facts = json.load(server.stdout)
        assert server.wait(PATIENT) == 0
    return facts


def test_the_arm_tracks_its_path_with_the_same_bits_twice_in_lockstep(client, tmp_path):
    for name in "ab":
        files = "--out", tmp_path / f"{name}.npz", "--record", tmp_path / f"session-{name}.npz"
        facts = served_to(client, ts.demos.ARM, "--lockstep", "--seconds", 3, "--watchdog", PATIENT, *files)
        assert (facts["cycles"], facts["missed"], facts["trips"]) == (3000, 0, [])
    first, second = (ts.Recording.load(tmp_path / f"{name}.npz") for name in "ab")
    (name,), example = first.names, runpy.run_path(str(EXAMPLE / "export.py"))
    assert [array.tobytes() for array in first[name]] == [array.tobytes() for array in second[name]]
    assert np.abs(first[name].q - example["path"](first.t[:, None])[0]).max() < 1e-3

    assert served_to(client, tmp_path / "session-a.npz", "--watchdog", PATIENT) == {"answers": 3000, "departure": None}
    session = Session.load(tmp_path / "session-a.npz")
    assert session.replay(example["controller"], state=np.zeros(6), tolerance=1e-10) is None


@pytest.mark.parametrize("mode", [["--lockstep"], []], ids=["lockstep", "wall clock"])
def test_killing_the_client_trips_the_watchdog_and_a_restarted_one_takes_over(client, mode):
    with serving(ts.demos.ARM, *mode, "--watchdog", 0.5, "--json") as (server, address):
        with process(client, *address) as firmware:
            await_line(server, "connected")
            time.sleep(0.2)  # So that it dies on its way.
            firmware.kill()
        await_line(server, 'watchdog tripped, and applied the safe command "hold"')
        with process(client, *address) as firmware:
            await_line(server, "commands are coming again")
            server.terminate()
            assert firmware.wait(PATIENT) == 0
        facts = json.load(server.stdout)
    assert (len(facts["trips"]), facts["connections"]) == (1, 2)


def test_the_client_will_not_drive_another_robot(client, tmp_path):
    (tmp_path / "other.urdf").write_text(ts.demos.ARM.read_text().replace('"elbow"', '"elbow2"'))
    with (
        serving(tmp_path / "other.urdf") as (_, address),
        process(client, *address, stderr=subprocess.PIPE) as firmware,
    ):
        assert "joints are not the controller's" in firmware.stderr.read()
