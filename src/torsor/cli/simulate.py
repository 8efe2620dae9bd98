"""`torsor simulate`."""

import functools
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click
import numpy as np

from torsor.arguments import Array
from torsor.cli import options, worlds
from torsor.cli.display import progress, say
from torsor.cli.drawing import Drawings, with_drawings, with_meshes
from torsor.cli.outcome import tell
from torsor.cli.view import write_replay
from torsor.errors import ArgumentError, SimulationError
from torsor.formats.tables.columns import TORQUE
from torsor.formats.tables.motion import read_motion
from torsor.model.scene import PlacedRobot, mesh_files
from torsor.robot import Robot
from torsor.simulation.build import standing
from torsor.simulation.energies import recorded_energies
from torsor.simulation.recording.recording import check_suffix, save
from torsor.simulation.simulation import Simulation
from torsor.simulation.step_counts import steps_to_cover
from torsor.viewing.plots.contact_sensors import sense_contacts

if TYPE_CHECKING:
    from torsor.viewing.browser.live import LiveViewer

_STEPS_AT_A_TIME = 500  # Between two moves of the progress bar.


@click.command()
@options.with_loading
@click.option("--seconds", type=options.Number(zero=True), help="How long to simulate.  [default: 1, or the table's]")
@click.option("--dt", type=options.Number(zero=False), help="The step, in seconds.  [default: the file's, or 0.001]")
@click.option("--integrator", type=click.Choice(["auto", "rk4"]), default="auto", help="rk4 has no contact or stops.")
@click.option("--solver", type=click.Choice(["auto", "newton", "pgs"]), default="auto", help="For the contacts.")
@worlds.ground
@worlds.start
@click.option("--hold", is_flag=True, help="Servo the actuated joints to the start pose.")
@click.option("--targets", metavar="FILE", help="Servo them to the positions in this table.")
@click.option("--torques", metavar="FILE", help="Apply the torques in this table.")
@click.option("--kp", type=options.Number(zero=True), help="The servos' stiffness.  [default: from each effort limit]")
@click.option("--kd", type=options.Number(zero=True), help="The servos' damping.  [default: 0.04 s times kp]")
@click.option("--every", type=click.IntRange(min=1), default=1, help="Record after so many steps.")
@click.option("--out", metavar="FILE", help="Write the motion to this .csv or .npz file.")
@options.html
@with_drawings
@click.option("--view", is_flag=True, help="Show it in the browser as it runs: until Ctrl-C, if nothing else ends it.")
@click.option("--speed", type=options.Number(zero=False), default=1.0, help="With --view: 0.1 is a tenth of real time.")
@options.with_address
@options.as_json
def simulate(
    robot_file: str, loading: dict[str, Any], *, out: str | None, drawings: Drawings, as_json: bool, **given: Any
) -> None:
    """Simulate a robot or a world, with contact, and record its motion.

    \b
    Example:
      torsor simulate go2.urdf --floating --hold --seconds 10 --out run.csv
    """
    integrator: Literal["auto", "rk4"] = given["integrator"]
    html = given["html"]
    if not given["view"]:
        options.refuse_given(("speed", "host", "port"), "--speed, --host and --port are for --view.")
    world = worlds.world_in(robot_file, loading, given["start"], given["ground"], integrator)
    robots = [thing for thing in world.scene.things if isinstance(thing, PlacedRobot)]
    inputs = [robot_file, *mesh_files(world.scene), *filter(None, (given["targets"], given["torques"]))]
    outputs = [file for file in (out, html, *drawings.files) if file is not None]
    options.check_outputs(outputs, inputs)
    options.check_html(html)
    if out is not None:
        check_suffix(out)
    drawings.check(inputs)
    if drawings.plot is not None and integrator != "rk4":
        sense_contacts(world)
    tables = _tables(robots, given["targets"], given["torques"])
    sim = Simulation(world, dt=given["dt"], solver=given["solver"], integrator=integrator)
    _servo(sim, robots, given["hold"] or given["targets"] is not None, given["kp"], given["kd"])
    seconds = max((t[-1] for t, _ in tables.values()), default=1.0) if given["seconds"] is None else given["seconds"]
    steps = steps_to_cover(seconds, sim.dt)
    stopped = None
    title = Path(robot_file).name
    advance = functools.partial(_advance, sim, tables)

    if given["view"] and given["seconds"] is None and not (tables or outputs or as_json):
        _watch(sim, advance, given, title).run()  # With nothing to keep, it needs no end and no record.
        return
    is_replayed = html is not None or (out is not None and check_suffix(out))
    record = functools.partial(sim.start_recording, every=given["every"], steps=steps, contacts=is_replayed)
    record()
    viewer = _watch(sim, advance, given, title) if given["view"] else None
    try:
        if viewer is not None and steps:
            viewer.run(steps * sim.dt, on_reset=record)
        else:
            _run(advance, steps)
    except (SimulationError, KeyboardInterrupt) as error:
        stopped = error
    recording = sim.stop_recording()
    energies = recorded_energies(recording)
    if out is not None:
        with progress("Writing") as done:
            save(recording, out, done, energy=energies.sum(axis=0))
    drawn = with_meshes(recording) if html or drawings.png or drawings.gif else recording
    drawings.write(drawn)
    written = [f"Wrote {file}" for file in drawings.files] + (
        [] if html is None else [write_replay(drawn, html, title)]
    )
    if stopped is not None:
        say(f"Stopped at {sim.time:g} s." + (f" Wrote the motion until then to {out}" if out else ""), color="yellow")
        raise stopped
    tell(sim, world, robots, recording, energies, {"integrator": integrator, "steps": steps, "out": out}, as_json)
    for line in () if as_json else written:
        say(line)
    if viewer is not None and sys.stdin.isatty():
        click.echo("The view stays open, paused. Ctrl-C ends it.", err=True)
        viewer.paused = True
        viewer.run()


def _tables(robots: list[PlacedRobot], targets: str | None, torques: str | None) -> dict[str, tuple[Array, Array]]:
    """Each command's times from zero, and its rows. Joints that are not actuated keep their start, with no torque."""
    tables = {}
    for kind, file, order in (("target", targets, 0), ("torque", torques, TORQUE)):
        if file is None:
            continue
        if len(robots) != 1:
            raise ArgumentError(f"A table drives one robot, and there are {len(robots)}. Pick one with --model.")
        (thing,) = robots
        robot = Robot(thing.model)
        motion = read_motion(file, thing.model, commands=order)
        driven = robot.v_index(robot.actuated) if order else robot.q_index(robot.actuated)
        rows = np.tile(0 * thing.v if order else thing.q, (len(motion.t), 1))
        rows[:, driven] = (motion.tau if order else motion.q)[:, driven]
        tables[f"{thing.name}.{kind}"] = motion.t - motion.t[0], rows
    return tables


def _servo(sim: Simulation, robots: list[PlacedRobot], is_on: bool, kp: float | None, kd: float | None) -> None:
    driven = [sim[thing.name] for thing in robots if thing.model.actuated_joints]
    if not is_on and (kp is not None or kd is not None):
        raise click.UsageError("--kp and --kd are for --hold or --targets.")
    if is_on and not driven:
        raise ArgumentError("There is no actuated joint to servo.")
    for robot in driven if is_on else ():
        stiffness, damping = standing.holding_gains(robot.robot, kp)
        robot.servo(kp=stiffness, kd=damping if kd is None else kd)


def _advance(sim: Simulation, tables: dict[str, tuple[Array, Array]], count: int) -> None:
    """A torque is taken at the middle of its step, and a target at the end. Both are linear between a table's rows."""
    first = round(float(sim.time) / sim.dt)
    controls = {}
    for name, (t, rows) in tables.items():
        times = sim.dt * (first + np.arange(count) + (1.0 if name.endswith(".target") else 0.5))
        controls[name] = np.stack([np.interp(times, t, column) for column in rows.T], axis=-1)
    sim.rollout(controls, steps=None if controls else count, every=count)


def _run(advance: Callable[[int], None], steps: int) -> None:
    with progress("Simulating") as done:
        for first in range(0, steps, _STEPS_AT_A_TIME):
            advance(count := min(_STEPS_AT_A_TIME, steps - first))
            done((first + count) / steps)


def _watch(sim: Simulation, advance: Callable[[int], None], given: dict[str, Any], title: str) -> "LiveViewer":
    """Opens a live viewer, which is closed with the command."""
    from torsor.viewing.browser import live, opening  # Only --view has a use for viser.
    from torsor.viewing.browser.viewer import Page

    viewer = live.LiveViewer(sim, 0, Page(given["host"], given["port"], title=title), advance)
    click.get_current_context().call_on_close(viewer.close)
    viewer.speed = given["speed"]
    opening.announce(viewer, given["port"])
    return viewer
