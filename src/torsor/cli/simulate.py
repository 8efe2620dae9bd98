"""`torsor simulate`."""

import math
from collections.abc import Callable
from typing import Any, Literal

import click
import numpy as np

from torsor.cli import options
from torsor.cli.display import progress, say, say_json
from torsor.cli.drawing import Drawings, with_drawings
from torsor.errors import ArgumentError, SimulationError, quoted
from torsor.formats.output import check_output
from torsor.formats.reading import read_scene
from torsor.formats.tables.columns import TORQUE
from torsor.formats.tables.motion import read_motion
from torsor.model.scene import PlacedRobot
from torsor.robot import Robot, load
from torsor.robot.sizing import outside_limits
from torsor.simulation import observing, recordings, standing
from torsor.simulation.simulation import Simulation
from torsor.simulation.world import World, world_of
from torsor.tracing import Array
from torsor.viewing.plots.sensing import sense_contacts

_STEPS_AT_A_TIME = 500  # Between two moves of the progress bar.


def _parse_start(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> dict[str, list[float]]:
    positions = {}
    for value in values:
        joint, _, numbers = value.rpartition("=")
        if not joint:
            raise click.BadParameter(f'"{value}" must be a joint and its position, as elbow=0.5.')
        positions[joint] = [click.FLOAT(number, param, ctx) for number in numbers.split(",")]
    return positions


@click.command()
@options.with_loading
@click.option("--seconds", type=options.Number(zero=True), help="How long to simulate.  [default: 1, or the table's]")
@click.option("--dt", type=options.Number(zero=False), help="The step, in seconds.  [default: the file's, or 0.001]")
@click.option("--integrator", type=click.Choice(["auto", "rk4"]), default="auto", help="rk4 has no contact or stops.")
@click.option("--solver", type=click.Choice(["auto", "newton", "pgs"]), default="auto", help="For the contacts.")
@click.option("--ground/--no-ground", default=None, help="By default, only a floating robot on its own has one.")
@click.option(
    "--start",
    multiple=True,
    metavar="JOINT=POSITION",
    callback=_parse_start,
    help="A joint's position at the start, with commas between several numbers. May be repeated.",
)
@click.option("--hold", is_flag=True, help="Servo the actuated joints to the start pose.")
@click.option("--targets", metavar="FILE", help="Servo them to the positions in this table.")
@click.option("--torques", metavar="FILE", help="Apply the torques in this table.")
@click.option("--kp", type=options.Number(zero=True), help="The servos' stiffness.  [default: from each effort limit]")
@click.option("--kd", type=options.Number(zero=True), help="The servos' damping.  [default: 0.04 s times kp]")
@click.option("--every", type=click.IntRange(min=1), default=1, help="Record after so many steps.")
@click.option("--out", metavar="FILE", help="Write the motion to this .csv or .npz file.")
@with_drawings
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
    world = _world(robot_file, loading, given["start"], given["ground"], integrator)
    robots = [thing for thing in world.scene.things if isinstance(thing, PlacedRobot)]
    meshes = [file for thing in robots for file in thing.model.mesh_files]
    inputs = [robot_file, *meshes, *filter(None, (given["targets"], given["torques"]))]
    if out is not None:
        check_output(out, inputs)
        recordings.check_suffix(out)
    drawings.check(inputs)
    if drawings.plot is not None and integrator != "rk4":
        sense_contacts(world)
    tables = _tables(robots, given["targets"], given["torques"])
    sim = Simulation(world, dt=given["dt"], solver=given["solver"], integrator=integrator)
    _servo(sim, robots, given["hold"] or given["targets"] is not None, given["kp"], given["kd"])
    seconds = max((t[-1] for t, _ in tables.values()), default=1.0) if given["seconds"] is None else given["seconds"]

    steps, stopped = math.ceil(min(seconds / sim.dt, 2.0**60) * (1 - 1e-12)), None
    sim.start_recording(every=given["every"], steps=steps)
    try:
        with progress("Simulating") as done:
            _run(sim, steps, tables, done)
    except (SimulationError, KeyboardInterrupt) as error:
        stopped = error
    recording = sim.recording
    energies = observing.recorded_energies(sim._states, recording)
    if out is not None:
        with progress("Writing") as done:
            recordings.save(recording, out, done, energy=energies.sum(axis=0))
    drawings.write(recording)
    if stopped is not None:
        say(f"Stopped at {sim.time:g} s." + (f" Wrote the motion until then to {out}" if out else ""), color="yellow")
        raise stopped
    _tell(sim, world, robots, recording, energies, {"integrator": integrator, "steps": steps, "out": out}, as_json)
    for file in () if as_json else drawings.files:
        say(f"Wrote {file}")


def _world(file: str, loading: dict[str, Any], start: dict[str, Any], ground: bool | None, integrator: str) -> World:
    """The file's own, if that has several things and no option picks one robot out of it."""
    if (
        loading["floating"] is None
        and loading["model"] is None
        and loading["mimic"]
        and not (start or loading["strict"])
    ):
        scene = read_scene(file, packages=loading["packages"], args=loading["args"])
        if len(scene.things) != 1 or not isinstance(scene.things[0], PlacedRobot):
            world = world_of(scene)
            if ground:
                world.add_ground(name="added ground")
            return world
    robot = load(file, **loading)
    has_surroundings = robot.link_names[0] == "world" and bool(robot.model.links[0].collisions)
    if ground or (ground is None and robot.floating and integrator != "rk4" and not has_surroundings):
        return standing.on_the_ground(robot, robot.name, start)
    world = World(gravity=robot.gravity)
    world.add_robot(robot.name, robot, q=start)
    return world


def _tables(robots: list[PlacedRobot], targets: str | None, torques: str | None) -> dict[str, tuple[Array, Array]]:
    """Each command's times from zero, and its rows. Joints that are not actuated keep their start, with no torque."""
    tables = {}
    for kind, file, order in (("target", targets, 0), ("torque", torques, TORQUE)):
        if file is None:
            continue
        if len(robots) != 1:
            raise ArgumentError(f"A table drives one robot, and there are {len(robots)}. Pick one with --model.")
        (thing,), robot = robots, Robot(robots[0].model)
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


def _run(sim: Simulation, steps: int, tables: dict[str, tuple[Array, Array]], done: Callable[[float], None]) -> None:
    """A torque is taken at the middle of its step, and a target at the end. Both are linear between a table's rows."""
    for first in range(0, steps, _STEPS_AT_A_TIME):
        count = min(_STEPS_AT_A_TIME, steps - first)
        controls = {}
        for name, (t, rows) in tables.items():
            times = sim.dt * (first + np.arange(count) + (1.0 if name.endswith(".target") else 0.5))
            controls[name] = np.stack([np.interp(times, t, column) for column in rows.T], axis=-1)
        sim.rollout(controls, steps=None if controls else count, every=count)
        done((first + count) / steps)


def _tell(
    sim: Simulation,
    world: World,
    robots: list[PlacedRobot],
    recording: recordings.Recording,
    energies: Array,
    facts: dict[str, Any],
    as_json: bool,
) -> None:
    name = robots[0].name if len(robots) == 1 else f"{len(recording.names)} moving things"
    moving, contacts = [thing.name for thing in robots if thing.name in recording.names], sim.contacts()
    is_free = facts["integrator"] == "rk4"
    outside = [joint for each in moving for joint in outside_limits(sim[each].robot, recording[each].q) if is_free]
    energy = energies.sum(axis=0)
    change = {"start": energy[0], "end": energy[-1], "largest_change": np.abs(energy - energy[0]).max()}
    gained, scale = (
        0.0,
        max(energies[0].max(), 1e-3 * np.abs(energy).max(), np.finfo(float).tiny),
    )  # At rest, all is rounding.
    if not any(recording[each].applied_torque.any() for each in moving):
        gained = np.max(energy - np.minimum.accumulate(energy)) / scale
    if as_json:
        end = {field: np.concatenate([[], *(getattr(sim[each], field) for each in recording.names)]) for field in "qv"}
        run = {"robot": name, "seconds": sim.time, "dt": sim.dt, "energy": change, "energy_error": gained}
        touching = {"contacts": len(contacts), "deepest": contacts.depth.max(initial=0.0), "residual": sim.residual}
        say_json(run | facts | end | touching | {"outside_limits": outside, "findings": world.report})
        return
    say(f"{name}: {sim.time:g} s in {facts['steps']:,} steps of {sim.dt:g} s ({facts['integrator']})")
    say(
        "Energy: {start:.9g} J at the start, {end:.9g} J at the end; largest change {largest_change:.3g} J".format(
            **change
        )
    )
    if len(contacts):
        links, depth = quoted(dict.fromkeys(contacts.bodies[:, 1]), 6), 1000 * max(contacts.depth.max(), 0)
        say(f"Touching at the end, at {len(contacts)} points and {depth:.3f} mm deep at most: {links}")
    if gained > 0.01:
        advice = "Unless shapes started in each other, shorten --dt."
        say(f"The energy rose by {gained:.1%} of the largest kinetic energy. {advice}", color="yellow")
    if outside:
        say(f"rk4 has no stops, and these joints passed their limits: {quoted(outside)}", color="yellow")
    options.mention_report(world.report)
    say(f"Wrote {facts['out']}" if facts["out"] is not None else "Give --out FILE to keep the motion.")
