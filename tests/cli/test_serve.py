import json
import signal

import numpy as np
import pytest

import torsor as ts
from tests.commands import run
from tests.plants import PATIENT, reach, serving
from torsor.realtime import Client, Session


def test_a_polite_kill_keeps_the_files_and_a_changed_controller_then_fails_the_replay(tmp_path):
    record, out = tmp_path / "session.npz", tmp_path / "motion.csv"
    options = "--lockstep", "--watchdog", 0, "--sensor", "imu@tool", "--start", "elbow=0.5", "--stuck", "q_elbow=0"
    with (
        serving(ts.demos.ARM, *options, "--record", record, "--out", out) as (server, address),
        Client(address) as client,
    ):
        state = None
        for reading in client:
            if reading.sequence == 50:
                server.send_signal(signal.SIGTERM)
                server.wait(PATIENT)
            torque, state = reach(reading.t, reading.q, reading.v, state)
            client.send(torque)
        report = server.stdout.read()
    assert (server.returncode, client.reason, list(reading.sensors)) == (0, "interrupted", ["imu@tool"])
    assert "0.05 s in 50 cycles (interrupted)" in report
    assert "Latency" in report
    assert (Session.load(record).readings["q_elbow"] == 0.5).all()
    assert np.ptp(ts.read_log(out, ts.load(ts.demos.ARM)).q[:, 2]) > 1e-3

    with serving(record, "--json", "--watchdog", 0) as (server, address), Client(address) as client:
        client.run(reach, state=np.eye(6)[1])
        departure = json.load(server.stdout)["departure"]
        assert (server.wait(PATIENT), client.reason) == (1, "departed")
    assert (departure["t"], departure["name"]) == (0.0, "torque_shoulder")


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["--loss", 5], 1, "probability"),
        (["--noise", "0.1"], 2, "q_elbow=0.5"),
        (["--stuck", "elbow=1"], 1, '"q_elbow"'),
        (["--sensor", "imu"], 2, "imu@base"),
        (["--sensor", "imu@tol"], 1, "::tool"),
        (["--record", "run.csv"], 2, ".npz"),
        (["--record", "run.npz", "--out", "run.npz"], 2, "same file"),
        (["--tolerance", 1], 2, "recorded session"),
    ],
)
def test_wrong_options_are_explained(arguments, status, words):
    assert words in run("serve", ts.demos.ARM, "--port", 0, *arguments, status=status)


def test_a_session_takes_no_faults():
    assert "--loss is for a robot" in run("serve", "run.npz", "--port", 0, "--loss", 0.1, status=2)


def test_a_robot_too_large_to_serve_is_refused_before_it_compiles(tmp_path):
    joints = (
        f'<link name="{k}"/><joint name="j{k}" type="continuous"><parent link="hub"/><child link="{k}"/></joint>'
        for k in range(1700)
    )
    (tmp_path / "star.urdf").write_text(f'<robot name="star"><link name="hub"/>{"".join(joints)}</robot>')
    assert '"star" is too large to serve' in run("serve", tmp_path / "star.urdf", "--port", 0, status=1)
