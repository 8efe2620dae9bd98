"""`torsor serve`."""

import contextlib
import dataclasses
import ipaddress
import math
import signal
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from torsor.cli import options, worlds
from torsor.cli.display import printable, say, say_json, say_table
from torsor.errors import counted
from torsor.model.scene import SEPARATOR, mesh_files
from torsor.realtime import Faults, Plant, Replay, Session, Statistics, protocol
from torsor.realtime.drive import SAFE_COMMANDS
from torsor.realtime.interface import interface_of, served_robot
from torsor.realtime.server import LOCKSTEP_WATCHDOG, Server
from torsor.realtime.sessions import replayed_rows
from torsor.realtime.sockets import shown
from torsor.simulation.recording import recording
from torsor.simulation.simulation import Simulation
from torsor.simulation.step_counts import steps_to_cover
from torsor.simulation.world import World

_OF_REPLAYS = ("robot_file", "host", "port", "watchdog", "tolerance", "lockstep", "as_json")
_POSITIVE, _AMOUNT = options.Number(zero=False), options.Number(zero=True)


def _amounts(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> dict[str, float]:
    pairs = [value.rpartition("=") for value in values]
    if not all(name for name, _, _ in pairs):
        raise click.BadParameter("give a reading and a number, as q_elbow=0.5.")
    return {name: _AMOUNT.convert(number, param, ctx) for name, _, number in pairs}


@click.command()
@options.with_loading
@click.option("--host", default="127.0.0.1", show_default=True, help="Where to listen.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=protocol.DEFAULT_PORT, show_default=True, help="0 is any."
)
@click.option("--lockstep", is_flag=True, help="Wait for each answer, rather than keep to the wall clock.")
@click.option("--seconds", type=_POSITIVE, help="How long to run.  [default: until the controller or Ctrl-C ends it]")
@click.option("--dt", type=_POSITIVE, help="The step, in seconds.  [default: the file's, or 0.001]")
@click.option("--period", type=_POSITIVE, help="The seconds between two states.  [default: the step]")
@click.option("--robot", metavar="NAME", help="Which one to serve, in a scene that has several.")
@worlds.ground
@worlds.start
@click.option("--sensor", multiple=True, metavar="TYPE@PLACE", help="Add one, as imu@base. May be repeated.")
@click.option("--watchdog", type=_AMOUNT, help="Its seconds, or 0 for none.  [default: 0.1, and 2 in lockstep]")
@click.option("--safe", type=click.Choice(SAFE_COMMANDS), default="hold", help="The watchdog's command.")
@click.option("--delay", type=_AMOUNT, default=0.0, help="A fault: commands act this many seconds late.")
@click.option("--loss", type=_AMOUNT, default=0.0, help="A fault: the chance that a state, or an answer, is lost.")
@click.option("--noise", multiple=True, metavar="READING=SIGMA", callback=_amounts, help="A fault. May be repeated.")
@click.option("--stuck", multiple=True, metavar="READING=TIME", callback=_amounts, help="A fault. May be repeated.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="For the faults and the sensors' noise.")
@click.option("--record", metavar="FILE", help="Write the session to this .npz file, to be served again.")
@click.option("--out", metavar="FILE", help="Write the true motion to this .csv or .npz file.")
@click.option("--tolerance", type=_AMOUNT, help="For a session: how far an answer may be from the recorded one.")
@options.as_json
def serve(robot_file: str, loading: dict[str, Any], *, as_json: bool, **given: Any) -> None:
    """Serve a simulated robot over UDP, to a controller in another process or on a board.

    Given a recorded session (.npz), it replays that, and says where the controller first departs from it.

    \b
    Example:
      torsor serve arm.urdf --lockstep --seconds 5 --record run.npz
      torsor serve run.npz
    """
    given["watchdog"] = math.inf if given["watchdog"] == 0 else given["watchdog"]
    if Path(robot_file).suffix.lower() == ".npz":
        _replay(robot_file, given, as_json)
        return
    if given["tolerance"] is not None:
        raise click.UsageError("--tolerance is for a recorded session (.npz).")
    record, out = given["record"], given["out"]
    if record is not None and Path(record).suffix.lower() != ".npz":
        raise click.UsageError(f"A session is saved as .npz, so --record cannot be {record}.")
    if out is not None:
        recording.check_suffix(out)
    faults = Faults(**{field.name: given[field.name] for field in dataclasses.fields(Faults)})
    world = worlds.world_in(robot_file, loading, given["start"], given["ground"], "auto")
    options.check_outputs((record, out), [robot_file, *mesh_files(world.scene)])
    _equip(world, given["robot"], given["sensor"])
    sim = Simulation(world, dt=given["dt"], seed=given["seed"])
    settings = {name: given[name] for name in ("robot", "host", "port", "lockstep", "period", "watchdog", "safe")}
    with Plant(sim, faults=faults, record=record is not None, **settings) as plant, _stopped_by_signals(plant):
        if out is not None:
            steps = steps_to_cover((given["seconds"] or 0.0) + plant.period, sim.dt)
            sim.start_recording(every=round(plant.period / sim.dt), steps=steps, contacts=recording.check_suffix(out))
        pace = "in lockstep" if given["lockstep"] else "by the wall clock"
        _announce(plant, f'Serving "{plant.interface.robot}" at {1 / plant.period:g} Hz {pace}')
        try:
            plant.run(given["seconds"], on_event=_log)
        finally:
            if record is not None and len(session := plant.session):
                session.save(record)
                _log(f"Wrote {record}")
            elif record is not None:
                _log(f"No controller answered, so {record} was not written.")
            if out is not None and plant.statistics.cycles:
                sim.stop_recording().save(out)
                _log(f"Wrote {out}")
    facts = {"robot": plant.interface.robot, "seconds": sim.time, "period": plant.period}
    if as_json:
        say_json(facts | dataclasses.asdict(plant.statistics) | {"findings": world.report})
    else:
        _tell(facts, plant.statistics)
        options.mention_report(world.report)


def _equip(world: World, robot: str | None, sensors: tuple[str, ...]) -> None:
    """Adds the sensors, and refuses a robot that is too large before it is compiled."""
    thing = served_robot(world.scene, robot)
    for sensor in sensors:
        kind, _, place = sensor.partition("@")
        if not place:
            raise click.UsageError(f'--sensor takes a type and a place, as imu@base, not "{sensor}".')
        is_scoped = place in world.names or any(place.startswith(name + SEPARATOR) for name in world.names)
        world.add_sensor(sensor, kind, place if is_scoped else thing.name + SEPARATOR + place)
    interface_of(world.scene, thing)


def _replay(file: str, given: dict[str, Any], as_json: bool) -> None:
    ctx = click.get_current_context()
    for param in ctx.command.params:
        if param.name not in _OF_REPLAYS and ctx.get_parameter_source(param.name or "") is ParameterSource.COMMANDLINE:
            raise click.UsageError(f"{param.opts[0]} is for a robot. A session is served as it was recorded.")
    session = Session.load(file)
    count = len(replayed_rows(session))
    limits = {"tolerance": given["tolerance"] or 0.0}
    limits["watchdog"] = given["watchdog"] or LOCKSTEP_WATCHDOG
    with Replay(session, host=given["host"], port=given["port"], **limits) as replay, _stopped_by_signals(replay):
        if count < len(session):
            _log(f"Another controller took over after {counted(count, 'answer')}, and the replay ends there.")
        _announce(replay, f'Replaying {counted(count, "state")} of "{session.interface.robot}"')
        departure = replay.run()
    if as_json:
        say_json({"answers": count, "departure": departure and dataclasses.asdict(departure)})
    elif departure is None:
        say(f"No departure: {counted(count, 'answer')} as recorded.")
    else:
        say(f"The controller departs from {file}. {departure}", color="red")
    ctx.exit(departure is not None)


@contextlib.contextmanager
def _stopped_by_signals(server: Server) -> Iterator[None]:
    """Ctrl-C and a polite kill end the run between two cycles, so that its files and figures are whole."""
    kinds = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {kind: signal.signal(kind, lambda *_: server.stop()) for kind in kinds}
    try:
        yield
    finally:
        for kind, handler in before.items():
            signal.signal(kind, handler)


def _log(line: str) -> None:
    click.echo(printable(line), err=True)


def _announce(server: Server, what: str) -> None:
    if not ipaddress.ip_address(server.address[0]).is_loopback:
        _log("There is no password: whoever can reach this address can drive the robot, or end the run.")
    _log(f"{what}, on UDP {shown(server.address)}")


def _tell(facts: dict[str, Any], run: Statistics) -> None:
    ending = "stopped by the controller" if run.reason == "stopped" else run.reason
    say(f"{facts['robot']}: {facts['seconds']:g} s in {counted(run.cycles, 'cycle')} ({ending})")
    if run.lateness:
        say(f"{counted(run.overruns, 'overrun')}; {counted(run.missed, 'state')} not answered in time")
    times = {name: figures for name, figures in (("Latency", run.latency), ("Lateness", run.lateness)) if figures}
    if times:
        rows = ([name, *(f"{1e6 * seconds:,.0f}" for seconds in figures.values())] for name, figures in times.items())
        say_table(["In µs", *next(iter(times.values()))], rows)
    if run.lost_states or run.lost_commands:
        say(f"Lost on purpose: {counted(run.lost_states, 'state')} and {counted(run.lost_commands, 'command')}")
    if any(run.dropped.values()):
        say("Packets dropped: " + ", ".join(f"{n:,} {why}" for why, n in run.dropped.items() if n), color="yellow")
    if run.trips:
        say(f"The watchdog tripped {counted(len(run.trips), 'time')}, first at {run.trips[0]:g} s.", color="yellow")
