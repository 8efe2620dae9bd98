"""Each reader, with its seeds, its mutator, and the first uses of what it has read."""

import contextlib
import functools
import re
import struct
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np

import torsor as ts
from tests import plants
from tests.formats.mjcf import test_against_mujoco
from tests.formats.sdf import test_damage
from tests.formats.tables import test_motion
from tests.fuzzing import archives, markup, tables, wires, words
from tests.worlds import in_the_yard
from torsor import formats
from torsor.cli.info import _rows
from torsor.dynamics.tree import build_tree
from torsor.formats.writing import FORMATS
from torsor.realtime import protocol
from torsor.viewing.scenery import Scenery

TESTS, SEEDS = Path(__file__).parents[1], Path(__file__).with_name("seeds")


class Target(NamedTuple):
    seeds: list[bytes]
    run: Callable  # It takes an input, and raises nothing for a seed.
    mutate: Callable  # It takes an input and a `random.Random`.
    modules: tuple[str, ...]  # Those whose coverage guides the search.

    def attempt(self, data):
        """Whatever this raises is a finding."""
        with contextlib.suppress(ts.TorsorError):
            self.run(data)


def written(path, data):
    path.write_bytes(data)
    return path


def description(folder, format, seeds):
    (folder / "part.obj").write_text(test_against_mujoco.OBJ)
    for part in SEEDS.glob("part.*"):
        written(folder / part.name, part.read_bytes())
    seeds = [*seeds, *(path.read_bytes() for path in sorted(SEEDS.glob(f"every*.{format}")))]

    @mock.patch("torsor.formats.xacro.expanded", lambda root, *_: root)  # xacro would evaluate what it is given.
    def run(data):
        path, choice = written(folder / f"input.{format}", data), zlib.crc32(data)
        if choice % 3 == 0 or b"<world " in data:
            world = ts.World.load(path)
            str(world.report), Scenery(world).poses()
            return
        robot = ts.load(path)
        repr(robot), str(robot.report), list(_rows(robot)), build_tree(robot.model), dict(robot.configurations)
        robot.save(saved := folder / f"saved.{FORMATS[choice // 3 % 3]}")
        try:
            ts.load(saved)
        except ts.TorsorError as error:
            raise AssertionError("What was saved does not load.") from error

    mutator = markup.Mutator(seeds, Path(formats.__file__).with_name(format))
    return Target(seeds, run, mutator, ("torsor.formats", "torsor.model"))


def urdf(folder):
    return description(folder, "urdf", [Path(path).read_bytes() for path in (ts.demos.ARM, ts.demos.GRIPPER)])


def sdf(folder):
    tops = test_damage.ROBOT, test_damage.CLEAN
    return description(folder, "sdf", [f'<sdf version="1.11">{top}</sdf>'.encode() for top in tops])


def mjcf(folder):
    return description(folder, "mjcf", [text.encode() for text in test_against_mujoco.MODELS.values()])


def xacro(folder):
    """The mutator's words name no file outside the folder, so the programs that it writes do no harm."""
    (folder / "sizes.yaml").write_text("leg: {mass: 2, lengths: [0.1, 0.2], turn: !degrees 90}")
    (folder / "more.xacro").write_text('<robot><xacro:property name="gain" value="${2 * pi}"/></robot>')
    seeds = [(SEEDS / "everything.xacro").read_bytes()]

    def run(data):
        robot = ts.load(written(folder / "input.xacro", data), args={"side": "left"})
        repr(robot), str(robot.report)

    def mutate(data, rng):
        """As text, since an XML library would rename the prefix."""
        text = data.decode(errors="replace")
        start, end = rng.choice([match.span() for match in re.finditer(r'(?<==")[^"]*|<[^<>]*/>', text)] or [(0, 0)])
        if (way := rng.random()) < 0.2:
            return (text[:start] + text[start:end] * rng.choice((0, 2)) + text[end:]).encode()
        vocabulary = re.findall(r"[a-zA-Z]\w+", seeds[0].decode())
        signs = ("**", "*", "&lt;&lt;", "%", "'", "${", "}", "$(", ")", ":=", "^|", "**10**9", "*10**9", ",")
        cut = rng.randint(start, end)
        new = text[start:cut] + rng.choice(signs) + text[cut:end]
        return (
            text[:start] + (new if way < 0.5 else words.mutated(text[start:end], rng, vocabulary)) + text[end:]
        ).encode()

    return Target(seeds, run, mutate, ("torsor.formats",))


def table(folder):
    builder = ts.RobotBuilder().link("a").link("b").joint("Knie ä", "revolute", "world", "a", lower=-2, upper=2)
    robot = builder.joint("slide", "prismatic", "a", "b").build()

    def run(data):
        path, gaps = written(folder / "input.csv", data), zlib.crc32(data) % 2 == 0
        for options in ({"columns": {"time": 0, "q": [1, 2]}}, {"columns": {"slide": "slide"}, "rate": 100}):
            with contextlib.suppress(ts.ModelError):  # Not every seed has its columns so.
                assert np.isfinite(ts.read_log(path, robot, gaps=gaps, **options).q).all()
        log = ts.read_log(path, robot, gaps=gaps)
        str(log.report)
        assert np.isfinite(log.q).all()
        assert not any(np.isinf(array).any() for array in (log.t, log.v, log.a, log.tau) if array is not None)
        assert (log.t[1:] > log.t[:-1]).all()

    seeds = [text if isinstance(text, bytes) else text.encode() for text in test_motion.SAVED.values()]
    return Target(seeds, run, tables.mutated, ("torsor.formats.tables", "torsor.files"))


def archive(paths, run, *modules):
    seeds = [path.read_bytes() for path in paths]
    return Target(
        seeds, run, functools.partial(archives.mutated, seeds), ("torsor.simulation.recording.archives", *modules)
    )


def recording(folder):
    world = ts.World()
    world.add_ground()
    world.add_robot("hand", ts.load(ts.demos.GRIPPER))
    world.add_body("rock", ts.Mesh(written(folder / "rock.obj", test_against_mujoco.OBJ.encode())), mass=1)
    world.add_body("hills", ts.HeightField(np.eye(3), spacing=1.0), static=True, position=(9, 0, 0))
    world.add_sensor("imu", "imu", "rock")
    ts.Simulation(world, worlds=2).rollout(steps=2).save(folder / "seed.npz")

    def run(data):
        loaded = ts.Recording.load(written(folder / "input.npz", data))
        scenery = Scenery(loaded)
        repr(loaded), str(scenery.findings), scenery.camera(scenery.poses())
        loaded.save(folder / ("saved.npz", "saved.csv")[zlib.crc32(data) % 2])

    return archive([folder / "seed.npz"], run, "torsor.simulation.recording.recording", "torsor.model")


def snapshot(folder):
    sim = in_the_yard()
    sim.step(250)
    (start := sim.snapshot()).save(folder / "seed.npz")

    def run(data):
        loaded = ts.Snapshot.load(written(folder / "input.npz", data))
        repr(loaded), sim.restore(start), sim.restore(loaded, worlds=[0] if zlib.crc32(data) % 3 == 0 else None)
        sim.step(2)
        sim.time, sim["dog"].q, sim.contacts(), repr(sim.snapshot())

    return archive(
        [folder / "seed.npz", TESTS / "simulation/stored/snapshot-1.npz"],
        run,
        "torsor.simulation.snapshots",
        "torsor.simulation.snapshot_arrays",
    )


def session(folder):
    def run(data):
        loaded = ts.realtime.Session.load(written(folder / "input.npz", data))
        repr(loaded), loaded.readings, loaded.commands, loaded.save(folder / "saved.npz")
        str(loaded.replay(lambda t, q, v, state: (0.0, state)))
        with wires.Wire(_commands()).in_place(), ts.realtime.Replay(loaded, tolerance=1e9) as replay:
            str(replay.run())

    return archive([TESTS / "realtime/stored/session-1.npz"], run, "torsor.realtime")


def _commands(fields=1, count=plants.ARM.nv):
    """A controller's side of a short run."""
    bodies = (protocol.COMMAND_BODY.pack(k, fields) + np.ones(count).tobytes() for k in range(3))
    return wires.joined(
        [
            protocol.packet(protocol.HELLO, 0, 0, bytes(48)),
            protocol.packet(protocol.DESCRIBE, 1, 0, struct.pack("<II", 0, 1024)),
            protocol.packet(protocol.START, 1, 0),
            *(protocol.packet(protocol.COMMAND, 1, k + 1, body) for k, body in enumerate(bodies)),
            protocol.packet(protocol.STOP, 1, 0),
        ]
    )


def _serve(sim, start, data):
    """What the plant sent."""
    sim.restore(start)
    with wires.Wire(data).in_place() as wire, plants.plant_of(sim, watchdog=0.5, record=True) as plant:
        wire.at_end = plant.stop
        str(plant.run(0.02)), plant.session
    return wire.sent


def plant(folder):
    run = functools.partial(_serve, sim := plants.arm(), sim.snapshot())
    return Target([_commands(), _commands(31, 5 * plants.ARM.nv)], run, wires.mutated, ("torsor.realtime",))


def client(folder):
    def run(data):
        with wires.Wire(data).in_place(), ts.realtime.Client(("nowhere", 0)) as connected:
            connected.run(lambda t, q, v, state: (0.0, state))

    seed = wires.joined(_serve(sim := plants.arm(), sim.snapshot(), _commands()))
    return Target([seed], run, wires.mutated, ("torsor.realtime",))


TARGETS = {each.__name__: each for each in (urdf, sdf, mjcf, xacro, table, recording, snapshot, session, plant, client)}
