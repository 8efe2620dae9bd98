"""The viewers and their commands, as far as they go without a browser."""

import asyncio
import html
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request

import numpy as np
import pytest
import viser
from websockets.sync.client import connect

import torsor as ts
from tests.commands import run
from tests.viewing.models import odd_robot, sled_world
from tests.worlds import CUBE, alone, floor, in_the_yard, quadruped, slider
from torsor.demos.linkages import four_bar
from torsor.limits import MAX_REPLAY_FRAMES, MAX_REPLAY_POSES
from torsor.simulation.build.standing import holding_gains, on_the_ground
from torsor.simulation.recording.recording import recorded_contacts
from torsor.viewing.browser.contacts import note_on_contacts
from torsor.viewing.browser.findings_panel import faulty_links
from torsor.viewing.browser.joint_sliders import _Sliders
from torsor.viewing.scenery import Scenery


def test_a_busy_port_gives_way_to_the_next_and_says_so(capsys):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        with ts.view(slider(), port=port) as viewer:
            host, moved = viewer.url.removeprefix("http://").split(":")
            assert host == "127.0.0.1"
            assert port < int(moved) < port + 20
            assert viewer.url in viewer._repr_html_()
    assert capsys.readouterr() == ("", f"Port {port} is busy. The view is at {viewer.url}\n")
    socket.create_server((host, int(moved))).close()  # It has been given back.


@pytest.mark.parametrize(
    ("subject", "options", "words"),
    [
        ("arm.urdf", {}, "not a str. Open a file with"),
        (slider(), {"port": 70000}, "port must be"),
        (slider(), {"host": ""}, "host must be"),
        (slider(), {"host": "http://127.0.0.1"}, "host must be"),
        (slider(), {"world": 1}, "neither"),
        (slider(), {"title": 1}, "title must be"),
        (slider(), {"paths": [[0.0]]}, "Say which frame"),
        (slider(), {"paths": {"b": [[0.0]]}}, 'no frame "b"'),
        (slider(), {"paths": {"a": [[0.0, 1.0]]}}, "rows of the 1 finite positions"),
    ],
)
def test_what_cannot_be_viewed_is_explained(subject, options, words):
    with pytest.raises(ts.ArgumentError, match=words):
        ts.view(subject, **{"port": 0} | options)


def test_a_browser_that_never_reads_neither_slows_nor_changes_the_physics():
    watched, control = in_the_yard(), in_the_yard()
    with ts.view(watched, port=0) as viewer:
        address, protocol = viewer.url.replace("http", "ws"), f"viser-v{viser.__version__}"
        with connect(address, subprotocols=[protocol], max_queue=1, max_size=None, close_timeout=0, proxy=None):
            viewer.speed, start = 10, time.perf_counter()
            viewer.run(5)
            assert 0.45 < time.perf_counter() - start < 4
        viewer.speed = np.inf
        viewer.step(333)
    viewer.step(7)
    control.step(5340)
    assert all(np.array_equal(watched[name].q, control[name].q) for name in control.names)


def test_a_long_recording_is_thinned_to_the_stated_size():
    sim, _ = alone(slider(), dt=0.01)
    assert ts.replay(sim.rollout(steps=20)).frames == 21
    assert ts.replay(sim.rollout(steps=1000)).frames == 501
    assert ts.replay(sim.rollout(steps=100_000)).frames == MAX_REPLAY_FRAMES
    world = floor()
    world.add_body("rack", [(CUBE, ts.pose((0.2 * k, 0, 0))) for k in range(1000)], scripted=True, position=(0, 0, 1))
    assert ts.replay(ts.Simulation(world, dt=0.1).rollout(steps=400)).frames == MAX_REPLAY_POSES // 1000


def test_a_notebook_gets_the_whole_replay_inline():
    page = ts.replay(slider())
    assert html.unescape(page._repr_html_().split('"')[1]) == page.html


def test_the_commands_write_replays_and_never_over_an_input(tmp_path):
    robot, saved, page = odd_robot(tmp_path), tmp_path / "run.npz", tmp_path / "run.html"
    assert "thinned from 301 rows to 200 frames" in run(
        "simulate", robot, "--seconds", 0.3, "--out", saved, "--html", page
    )
    assert "<title>odd.urdf - Torsor<" in page.read_text()
    assert recorded_contacts(ts.Recording.load(saved)) is not None
    assert "is an input" in run("view", robot, "--html", robot, status=1)
    assert "same file" in run("simulate", robot, "--out", saved, "--html", saved, status=2)
    assert "are for --view" in run("simulate", robot, "--port", 0, status=2)
    assert "are for the viewer" in run("view", robot, "--html", page, "--port", 0, status=2)
    assert "are for --view" in run("demo", "cradle", "--port", 0, status=2)
    assert "writes a .html" in run("view", robot, "--html", saved, status=1)
    assert "writes a .html" in run("simulate", robot, "--html", saved, status=1)
    assert "as .npz" in run("view", "run.csv", status=1)
    robot.unlink()
    page.unlink()
    assert run("view", saved, "--html", page, "--png", tmp_path / "end.png").count('"gone.stl" was not found') == 1
    assert {path.name for path in tmp_path.iterdir()} == {"run.npz", "run.html", "end.png"}
    assert "is an input" in run("view", saved, "--html", saved, status=1)


def test_a_watched_run_records_what_an_unwatched_one_does(tmp_path):
    table = tmp_path / "targets.csv"
    table.write_text("time,q_swing\n0,0\n0.2,1\n")
    robot = tmp_path / "pendulum.urdf"
    ts.RobotBuilder().link("a", mass=1, inertia=np.eye(3) / 7).joint("swing", "revolute", "world", "a").build().save(
        robot
    )
    run("simulate", robot, "--targets", table, "--out", tmp_path / "a.csv")
    assert "The view is at" in run(
        "simulate", robot, "--targets", table, "--out", tmp_path / "b.csv", "--view", "--port", 0
    )
    assert (tmp_path / "a.csv").read_text() == (tmp_path / "b.csv").read_text()


@pytest.mark.skipif(os.name != "posix", reason="It needs a terminal, and sends Ctrl-C as a signal.")
@pytest.mark.parametrize("words", ["view", "simulate --view --seconds 0.1 --out run.npz"])
def test_on_a_terminal_a_command_serves_until_ctrl_c(tmp_path, words):
    command = [sys.executable, "-m", "torsor", *words.split(), odd_robot(tmp_path), "--port", "0"]
    ends, output = os.openpty(), {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, stdin=ends[1], **output) as process:
        try:
            url = next(line for line in process.stdout if "The view is at" in line).split()[-1]
            assert any("Ctrl-C ends it" in line for line in process.stdout)
            assert words == "view" or len(ts.Recording.load(tmp_path / "run.npz")) == 101
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as page:
                assert b"<html" in page.read()
            time.sleep(0.1)
            process.send_signal(signal.SIGINT)
            assert (process.wait(20), process.stdout.read()) == (0, "")
        finally:
            process.kill()
            for end in ends:
                os.close(end)


def test_other_commands_import_neither_viser_nor_matplotlib():
    script = "import sys, torsor.cli; assert not {'viser', 'matplotlib'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_slider_keeps_a_loop_closed():
    robot = four_bar()
    with ts.view(robot, port=0) as viewer:
        (thing,) = viewer._stage.scenery.scene.things
        sliders = _Sliders(viewer._server.gui, thing, list(robot.model.coordinates.joints.values()))
        first = robot.joint_names[0]
        sliders.by_joint[first][0].value += 0.3
        sliders.follow(first)
        assert sliders.q[0] == pytest.approx(thing.q[0] + 0.3)
        assert np.allclose(robot.assemble(sliders.q), sliders.q)
        assert [own[0].value for own in sliders.by_joint.values()] == pytest.approx(sliders.q)


@pytest.mark.parametrize(
    ("moments", "code"), [((1, 1, 1), "oversized-inertia"), ((1e-3, 1e-3, 3e-3), "impossible-inertia")]
)
def test_a_model_of_one_link_has_its_faulty_inertia_marked(tmp_path, moments, code):
    inertia = "<ixx>{}</ixx><iyy>{}</iyy><izz>{}</izz>".format(*moments)
    (tmp_path / "model.sdf").write_text(f"""<sdf version="1.9"><model name="ball"><link name="a">
      <inertial><mass>1.5</mass><inertia>{inertia}</inertia></inertial>
      <collision name="c"><geometry><sphere><radius>0.1</radius></sphere></geometry></collision>
      </link></model></sdf>""")
    with ts.view(ts.World.load(tmp_path / "model.sdf"), port=0) as viewer:
        assert [finding.code for finding in viewer.report].count(code) == 1
        assert faulty_links(viewer.report) >= set(viewer._stage.scenery.links)


def test_a_live_view_follows_the_heights_of_one_of_two_like_fields():
    world, field = ts.World(), ts.HeightField(np.zeros((3, 3)), 0.5)
    for name, x in (("near", 0), ("far", 2)):
        world.add_body(name, field, static=True, position=(x, 0, 0))
    with ts.view(sim := ts.Simulation(world), port=0) as viewer:
        for peak in (0.5, 0.0):
            sim.set("far.heights", np.diag([0, peak, 0]))
            viewer.step(0)
            for _ in range(500):
                tops = [batch.handle.vertices[:, 2].max() for batch in viewer._stage.visuals]
                if tops == [0, peak]:
                    break
                time.sleep(0.01)
            assert tops == [0, peak]
            assert all(each.handle.faces.max() == len(each.handle.vertices) - 1 for each in viewer._stage.visuals)


def test_a_world_with_nothing_that_moves_is_shown():
    for world in (ts.World(), floor()):
        ts.view(world, port=0).close()
        with ts.view(sim := ts.Simulation(world), port=0) as viewer:
            viewer.run(0.05)
        assert ts.replay(sim.rollout(steps=2)).frames == 3


def test_a_typed_position_stops_at_the_limits_of_its_joint_and_of_its_mimics():
    builder = ts.RobotBuilder()
    for name in "abc":
        builder.link(name, shapes=CUBE, mass=1, inertia=(0.002,) * 3)
    builder.joint("lead", "prismatic", "world", "a", lower=-0.0123, upper=1)
    builder.joint("copy", "prismatic", "world", "b", lower=-1, upper=0.08, mimic="lead", multiplier=2)
    with ts.view(builder.joint("ball", "ball", "world", "c", max_angle=0.5).build(), port=0) as viewer:
        (sliders,) = viewer._sliders.values()
        for typed, kept in ((0.5, 0.04), (-3.0, -0.0123)):
            sliders.by_joint["lead"][0].value = typed
            sliders.follow("lead")
            assert sliders.q[0] == pytest.approx(kept)
        sliders.by_joint["ball"][1].value = 2.0
        sliders.follow("ball")
        assert sliders.q[1:] == pytest.approx([np.cos(0.25), 0, np.sin(0.25), 0])


def test_a_recording_has_the_findings_of_its_robot_once_each(tmp_path):
    file = odd_robot(tmp_path)
    file.write_text(file.read_text().replace('ixx="0.001" iyy="0.001"', 'ixx="2" iyy="2"'))
    world = ts.World.load(file)
    run = ts.Simulation(world).rollout(steps=1)
    run.save(tmp_path / "run.npz")
    reports = []
    for subject in (world, run, ts.Recording.load(tmp_path / "run.npz")):
        with ts.view(subject, port=0) as viewer:
            reports.append(sorted((finding.code, finding.name) for finding in viewer.report))
    assert [code for code, _ in reports[0]].count("oversized-inertia") == 1  # The link with a lost mesh has no size.
    assert reports[1] == reports[2] == reports[0]


@pytest.mark.parametrize("name", ["quadruped", "biped"])
def test_the_default_push_rocks_a_standing_robot_and_a_reset_forgets_it(name):
    robot = quadruped() if name == "quadruped" else ts.load(ts.demos.BIPED, floating=True)
    sim = ts.Simulation(on_the_ground(robot, "r", ts.demos.STANDING[name]))
    kp, kd = holding_gains(sim["r"].robot)
    sim["r"].servo(kp=kp, kd=kd)
    with ts.view(sim, port=0) as viewer:
        viewer.speed = np.inf

        def roll(*clicks):
            for click in clicks:
                asyncio.run(click(None))
            viewer.step(1, on_reset=sim.start_recording)
            viewer.step(1500)
            return np.degrees(2 * np.abs(sim.stop_recording()["r"].q[:, 4]))

        pushed = roll(viewer._ask_for_reset, viewer._pushing._ask)
        assert 0.5 < pushed.max() < 10
        assert pushed[-1] < 0.5
        assert roll(viewer._pushing._ask, viewer._ask_for_reset).max() < 0.01


def test_contact_marks_go_by_the_smaller_link_and_add_up_to_the_weight():
    world = ts.World()
    for name, side, x in (("crate", 1.0, 0), ("die", 0.02, 2)):
        world.add_body(name, ts.Box((side, side, side)), mass=5, position=(x, 0, side / 2))
    world.add_ground()
    with ts.view(ts.Simulation(world).rollout(steps=0, contacts=True), port=0) as viewer:
        points, arrows = viewer._contacts.points.handle, viewer._contacts.arrows.handle
        assert len(points.batched_positions) == 8
        is_die = points.batched_positions[:, 0] > 1
        assert points.batched_scales[is_die].max() < 0.002 < 0.01 < points.batched_scales[~is_die].min()
        directions = ts.spatial.rotation.from_quaternion(arrows.batched_wxyzs.astype(float))[:, :, 2]
        assert arrows.batched_scales[:, 2] @ directions == pytest.approx([0, 0, 2 * viewer._stage.radius], abs=1e-3)


def test_a_replay_that_lacks_the_contacts_of_its_scene_says_how_to_get_them():
    sim = ts.Simulation(sled_world())
    runs = sim.rollout(steps=2), sim.rollout(steps=2, contacts=True), alone(slider())[0].rollout(steps=2)
    assert [note_on_contacts(run, Scenery(run)) is not None for run in runs] == [True, False, False]


def test_the_panel_shows_what_a_camera_sees():
    world = sled_world()
    world.add_camera("above", pose=ts.pose((0, 0, 1), (0, 1, 0, 0)))
    sim = ts.Simulation(world, worlds=2)
    sim["sled"].q = sim["sled"].q + np.outer([0, 0.2], np.eye(7)[0])
    with ts.view(sim, port=0, world=1) as viewer:
        viewer._images._choice.value = "above"
        viewer.step(0)
        viewer._draw()
        assert np.array_equal(viewer._latest[2], sim.render("above").color[1])


def test_paths_are_replaced_and_a_slider_goes_along_them():
    with ts.view(slider(), port=0, paths={"a": [[0.0], [1.0]]}) as viewer:
        viewer.show_paths({"a": ts.planning.quintic([[0.0], [0.4]], 2.0)})
        curve, _ = viewer._stage.extras["Planned paths"]
        assert curve.handle.points[[0, -1], [0, 1], 2] == pytest.approx([0, -0.4])
        (along,) = viewer._along
        along.value = 0.5
        assert viewer._stage.poses[-1, 2, 3] == pytest.approx(-0.2)
