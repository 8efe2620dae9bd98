import numpy as np
import pytest

import torsor as ts
from benchmarks.robots import G1, GO2
from tests.commands import facts, run
from tests.sampling import first
from torsor.cli.worlds import world_in

SLIDER = """<robot name="lift"><link name="world"/>
<link name="car"><inertial><mass value="2"/><inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial></link>
<joint name="z" type="prismatic"><parent link="world"/><child link="car"/><axis xyz="0 0 1"/>
<limit lower="-1" upper="1" effort="1e9" velocity="100"/></joint></robot>"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lift.urdf").write_text(SLIDER)
    return tmp_path


@pytest.mark.parametrize(
    "path", first(3, [ts.demos.QUADRUPED, ts.demos.BIPED, GO2.path, G1.path]), ids=lambda path: path.stem
)
def test_a_floating_robot_stands_when_it_is_held_and_falls_when_it_is_not(path):
    held = facts("simulate", path, "--floating", "--hold", "--seconds", 3, "--out", "run.npz")
    (name,) = ts.Recording.load("run.npz").names
    # Legs that are drawn straight and plumb can stay locked, so it starts with each joint a little bent.
    robot = ts.load(path, floating=True)
    bent = np.clip(robot.neutral() + 0.05, robot.limits.lower, robot.limits.upper)
    start = [f"{joint}={bent[robot.q_slice(joint)][0]}" for joint in robot.joint_names[1:]]
    limp = facts(
        "simulate", path, "--floating", "--seconds", 5, *(word for each in start for word in ("--start", each))
    )
    height = ts.Recording.load("run.npz")[name].q[0, 2]
    assert held["q"][2] == pytest.approx(height, abs=0.03)
    assert held["contacts"] >= 4
    assert 0 < limp["q"][2] < 0.8 * height
    assert limp["energy_error"] < 0.01


def test_a_joint_stops_at_its_limit():
    assert facts("simulate", "lift.urdf")["q"] == pytest.approx([-1])
    assert "passed their limits" in run("simulate", "lift.urdf", "--integrator", "rk4")


@pytest.mark.parametrize("header", ["time,z", "t [s],tau_z", "Time;Z force (N)"])
def test_torques_come_from_a_table(folder, header):
    rows = ["0,19.62", "2,21.62"] if "," in header else ["0;19,62", "2;21,62"]
    (folder / "torques.csv").write_text("\n".join([header, *rows]))
    found = facts("simulate", "lift.urdf", "--torques", "torques.csv")
    assert (found["seconds"], *found["v"], *found["q"]) == pytest.approx((2, 1, 2 / 3), rel=1e-5)


def test_targets_come_from_a_table_and_what_is_written_reads_back(folder):
    (folder / "targets.csv").write_text("time,z [mm]\n10,0\n10.5,300\n11,300\n")
    run(
        "simulate", "lift.urdf", "--targets", "targets.csv", "--kp", 1e6, "--kd", 500, "--every", 10, "--out", "run.csv"
    )
    log = ts.read_log("run.csv", ts.load("lift.urdf"))
    assert np.allclose(log.q[:, 0], np.interp(log.t, (0, 0.5), (0, 0.3)), atol=1e-3)
    assert log.tau[-1] == pytest.approx(19.62)


def test_a_file_with_several_things_is_simulated_whole(folder):
    bodies = "".join(f'<body name="b{k}" pos="{k} 0 1"><freejoint/><geom size="0.1"/></body>' for k in range(2))
    (folder / "scene.xml").write_text(
        f'<mujoco><worldbody><geom type="plane" size="1 1 1"/>{bodies}</worldbody></mujoco>'
    )
    found = facts("simulate", "scene.xml")
    assert (found["dt"], found["contacts"], found["q"][9]) == (0.002, 2, pytest.approx(0.1))


def test_a_run_that_diverges_keeps_what_it_had(folder):
    (folder / "free.urdf").write_text(
        SLIDER.replace('lower="-1" upper="1"', 'lower="-1e12" upper="1e12"').replace('"100"', '"0"')
    )
    (folder / "torques.csv").write_text("time,z\n0,1e7\n1,1e7\n")
    assert "diverged at 0.2" in run("simulate", "free.urdf", "--torques", "torques.csv", "--out", "run.npz", status=1)
    assert len(ts.Recording.load("run.npz")) == 201


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("--kp 3", 2, "--hold"),
        ("--out run.xlsx", 1, ".npz or .csv"),
        ("--seconds 1e9", 1, "Simulate less time"),
        ("--torques lift.urdf", 1, "lift.urdf"),
    ],
)
def test_a_mistake_gets_a_short_message(arguments, status, message):
    assert message in run("simulate", "lift.urdf", *arguments.split(), status=status)


LONE = {
    "can.sdf": """<sdf version="1.9"><world name="w"><physics><max_step_size>0.002</max_step_size></physics>
        <model name="can"><pose>1 2 -5 0 0 0</pose><link name="l"><inertial auto="true"/><collision name="c"><geometry>
        <cylinder><radius>0.04</radius><length>0.12</length></cylinder></geometry></collision></link></model>
        </world></sdf>""",
    "ball.xml": """<mujoco><option timestep="0.002"/>
        <worldbody><body name="ground" pos="1 2 3"><freejoint/><geom size="0.06"/></body></worldbody></mujoco>""",
}


@pytest.mark.parametrize("name", LONE)
def test_a_lone_body_is_set_down_on_a_ground_unless_that_is_declined(folder, name):
    (folder / name).write_text(LONE[name])
    resting = facts("simulate", name, "--seconds", 0.2)
    assert (resting["dt"], *resting["q"][:3]) == pytest.approx((0.002, 1, 2, 0.06), abs=1e-4)
    assert facts("simulate", name, "--seconds", 0.2, "--no-ground")["v"][5] == pytest.approx(-1.96, abs=0.01)


def test_a_lone_robot_keeps_its_files_step(tmp_path):
    (path := tmp_path / "arm.xml").write_text("""<mujoco><option timestep="0.004"/><worldbody>
        <body name="a"><joint axis="0 1 0"/><geom size=".1" pos=".5 0 0"/></body></worldbody></mujoco>""")
    loading = {"packages": None, "args": None, "floating": None, "model": None, "strict": False, "mimic": True}
    assert ts.Simulation(world_in(str(path), loading, {}, None, "auto")).dt == 0.004
