"""The bytes are those of the manual, for ever, and no others move the plant."""

import fcntl
import resource
import socket
import struct
import time
import zlib

import numpy as np
import pytest

import torsor as ts
from tests.fuzzing.wires import Wire, joined
from tests.plants import (
    ARM,
    DESCRIBE,
    DESCRIPTION,
    END,
    HELLO,
    PATIENT,
    START,
    STATE,
    STOP,
    WELCOME,
    Peer,
    arm,
    driven,
    number_of,
    packet,
    plant_of,
    reach,
    running,
)
from torsor.realtime import Client, sockets
from torsor.realtime.interface import interface_of

TORQUE = np.arange(1.0, 7.0)


def test_a_whole_conversation_has_the_manuals_bytes():
    plant, twin = plant_of(period=0.002), arm()
    with running(plant) as run, Peer(plant.address) as peer:
        welcome = peer.hello()
        peer.send(packet(DESCRIBE, peer.token, 3, struct.pack("<II", 0, 5000)))
        page = peer.take(DESCRIPTION)
        labels = [f"imu\0{label}" for label in ("wx", "wy", "wz", "ax", "ay", "az")]
        text = (
            struct.pack("<6d", 150, 150, 80, 20, 20, 10)
            + "\0".join(["arm", *ARM.joint_names * 2, *labels, ""]).encode()
        )
        assert page == packet(4, peer.token, 3, struct.pack("<II", 0, len(text)) + text)
        terms = struct.pack("<dd8I", 0.002, PATIENT, 1, 6, 6, 0, 6, len(text), zlib.crc32(text), 0)
        assert welcome == packet(2, peer.token, 7, terms)

        def state(sequence, acknowledged, flags):
            numbers = np.concatenate([twin["arm"].q, twin["arm"].v, twin["arm"].applied_torque, twin.read("imu")])
            head = struct.pack("<dQII", twin.time, acknowledged, flags, 0)
            return packet(6, peer.token, sequence, head + numbers.astype("<f8").tobytes())

        peer.send(packet(START, peer.token))
        assert peer.take(STATE) == state(0, 0, 1)
        peer.send(peer.command(5, 0, [TORQUE, TORQUE / 10, TORQUE / 5, 9 * TORQUE, TORQUE / 2], fields=31))
        twin["arm"].torque, twin["arm"].target, twin["arm"].target_velocity = TORQUE, TORQUE / 10, TORQUE / 5
        twin["arm"].servo(kp=9 * TORQUE, kd=TORQUE / 2)
        twin.step(2)
        assert peer.take(STATE) == state(1, 5, 0)
        peer.send(packet(STOP, peer.token))
        assert peer.take(END) == packet(9, peer.token, 1, struct.pack("<dII", 0.002, 2, 0))
        assert run.result(PATIENT).reason == "stopped"


def test_bad_packets_are_counted_and_dropped_and_the_plant_runs_on():
    sim, twin = arm(), arm()
    plant = plant_of(sim)
    with running(plant, 0.003) as run, Peer(plant.address) as peer, Peer(plant.address) as second:
        peer.join()
        peer.send(first := peer.command(10, 0, TORQUE))
        state = peer.take(STATE)
        wrong = peer.command(11, 1, -TORQUE)
        bad = {
            "short": [b"", wrong[:23], wrong[:39], wrong[:-1], packet(HELLO)],
            "oversized": [wrong + b"\0", wrong.ljust(65507, b"\0"), packet(STOP, peer.token, 0, b"\0")],
            "malformed": [
                b"X" + wrong[1:],
                packet(77, peer.token),
                peer.command(11, 2, TORQUE),
                peer.command(11, 1, [], 64),
            ],
            "version": [wrong[:4] + b"\2" + wrong[5:]],
            "foreign": [wrong[:8] + bytes(8) + wrong[16:]],
            "repeated": [first],
            "stale": [peer.command(9, 1, -TORQUE), peer.command(12, 0, -TORQUE)],
        }
        for data in (data for group in bad.values() for data in group):
            peer.send(data)
        assert peer.replies() == [state]  # A repeated command asks for the state that followed it.
        assert struct.unpack_from("<I", second.hello(), 40) == (3,)  # Lockstep, and busy.
        for data in (wrong, packet(STOP, peer.token), packet(START, second.token), second.command(1, 1, -TORQUE)):
            second.send(data)
        assert second.replies() == []
        peer.send(peer.command(13, 1, TORQUE))
        assert number_of(peer.take(STATE)) == 2
        peer.send(peer.command(14, 2, TORQUE))
        dropped = run.result(PATIENT).dropped
    assert dropped == {why: len(group) for why, group in bad.items()} | {"foreign": 5, "invalid": 0}
    twin["arm"].torque = TORQUE
    twin.step(3)
    assert np.array_equal(sim["arm"].v, twin["arm"].v)


def test_a_command_with_senseless_numbers_takes_its_turn_and_the_last_one_holds():
    sim, twin, one = arm(), arm(), np.eye(6)[2]
    senseless = [(np.where(one, x, 0), 1) for x in (np.nan, np.inf, -1e13)] + [(-one, 16), (one, 8), ([one, -one], 10)]
    plant = plant_of(sim)
    with running(plant, 0.007) as run, Peer(plant.address) as peer:
        peer.join()
        for k, (numbers, fields) in enumerate([(TORQUE, 1), *senseless]):
            peer.send(peer.command(k + 1, k, numbers, fields))
            assert k == 6 or struct.unpack_from("<Q", peer.take(STATE), 32) == (1,)
        assert run.result(PATIENT).dropped["invalid"] == 6
    twin["arm"].torque = TORQUE
    twin.step(7)
    assert np.array_equal(sim["arm"].v, twin["arm"].v)


def test_a_sender_that_has_not_shown_its_address_never_gets_more_than_it_sent():
    plant, rng = plant_of(), np.random.default_rng(0)
    with running(plant), Peer(plant.address) as peer, Peer(plant.address) as other:
        other.hello()
        answered = set()
        for kind, version, size in np.ndindex(11, 3, 8):
            data = packet(kind, other.token, 0, rng.bytes(8 * size), version)
            peer.send(data)
            replies = peer.replies()
            assert sum(map(len, replies)) <= len(data)
            answered |= {(kind, version, reply[6]) for reply in replies}
        assert answered == {(HELLO, 0, END), (HELLO, 1, 2), (HELLO, 2, END)}
        assert plant.statistics.connections == 0


def test_a_board_that_restarts_on_its_own_port_takes_over_at_once_and_its_old_packets_are_void():
    plant = plant_of()
    with running(plant), Peer(plant.address) as peer:
        peer.join()
        old = [packet(START, peer.token), peer.command(51, 1, TORQUE), packet(STOP, peer.token)]
        peer.send(peer.command(50, 0, TORQUE))
        peer.take(STATE)
        assert number_of(peer.join()) == 1
        for data in old:
            peer.send(data)
        assert peer.replies() == []
        peer.send(peer.command(1, 1, TORQUE))
        assert number_of(peer.take(STATE)) == 2
        assert (plant.statistics.connections, plant.statistics.dropped["foreign"]) == (2, 3)


def test_a_network_that_loses_and_doubles_packets_changes_no_bit_in_lockstep(monkeypatch):
    clean, sim, send = arm(), arm(), sockets.send
    driven(plant_of(clean), reach, 0.03)
    streams = {kind: np.random.default_rng(kind) for kind in range(10)}

    def unreliable(udp, data, address=None):
        for _ in range(1 if data[6] == END else streams[data[6]].choice([0, 1, 1, 1, 2])):
            send(udp, data, address)

    monkeypatch.setattr(sockets, "send", unreliable)
    assert driven(plant_of(sim), reach, 0.03).dropped["repeated"] > 0
    assert np.array_equal(sim["arm"].v, clean["arm"].v)


def test_a_description_of_many_pages_keeps_any_name():
    names = ["ütf */ \"'\n=" + 700 * letter for letter in "ab"]
    builder = ts.RobotBuilder().link("a", mass=1, inertia=np.eye(3)).link("b", mass=1, inertia=np.eye(3))
    robot = builder.joint(names[0], "revolute", "world", "a").joint(names[1], "ball", "a", "b").build()
    world = ts.World()
    world.add_robot("nul\0", robot, actuated=names[1:])
    sim = ts.Simulation(world)
    plant = plant_of(sim)
    with running(plant, 0.002) as run, Client(plant.address) as client:
        assert client.interface.robot == "nul\ufffd"
        assert client.interface.positions == (names[0], *(f"{names[1]}.q{axis}" for axis in "wxyz"))
        assert client.interface.effort == (0, np.inf, np.inf, np.inf)
        for reading in client:  # The second target is no unit quaternion.
            client.send({names[0]: 5.0}, target=[9, 0.8, 0.6 + reading.sequence, 0, 0], kp=1.0)
        assert run.result(PATIENT).dropped["invalid"] == 1
    assert np.allclose(sim["nul\0"].applied_torque, [0, 2 * np.arctan2(0.6, 0.8), 0, 0], atol=1e-4)


def test_a_robot_too_large_for_a_datagram_is_refused():
    world = ts.World()
    world.add_robot("arm", ARM)
    for k in range(1400):
        world.add_sensor(f"encoder{k}", "encoder", "arm")
    with pytest.raises(ts.ArgumentError, match=r"too large to serve.*8,400 sensor channels.*67,392 bytes.*65,507"):
        interface_of(world.scene, world.scene.things[0])


def test_the_client_says_why_it_cannot_connect():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(ts.SimulationError, match=r"has not answered for 0\.1 s"):
            Client(silent.getsockname(), timeout=0.1)
        with pytest.raises(ts.ArgumentError, match=r"Cannot listen on 127\.0\.0\.1:\d+: .*another host or port"):
            plant_of(port=silent.getsockname()[1])
    plant = plant_of()
    with running(plant), Peer(plant.address) as peer:
        peer.join()
        with Client(plant.address, timeout=0.5) as late:
            peer.send(packet(START, peer.token))
            with pytest.raises(ts.SimulationError, match="has another controller"):
                next(iter(late))


def test_a_socket_is_waited_on_whatever_its_descriptor():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 2048), limits[1]))
    with sockets.opened("127.0.0.1", 0, listens=True) as low:
        high = socket.socket(fileno=fcntl.fcntl(low, fcntl.F_DUPFD, 1024))
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    with high, Peer(high.getsockname()) as peer:
        assert [sockets.receive(high, time.perf_counter() + wait) for wait in (-1, 5e-4, 2e-3)] == [None] * 3
        peer.send(b"hello")
        assert sockets.receive(high, time.perf_counter() + PATIENT) == (b"hello", peer.getsockname())


@pytest.mark.parametrize(("period", "words"), [(np.nan, "period as nan"), (-1, "period as -1"), (1e300, "no state")])
def test_no_period_keeps_a_client_past_its_timeout(period, words):
    description = b"robot\0"
    terms = struct.pack("<dd7I4x", period, 1, 0, 0, 0, 0, 0, len(description), zlib.crc32(description))
    welcome, page = packet(WELCOME, 2, 0, terms), packet(DESCRIPTION, 2, 0, struct.pack("<II", 0, 6) + description)
    wire = Wire(joined([welcome, page, *[b""] * 15, welcome]))
    with wire.in_place(), pytest.raises(ts.SimulationError, match=words):
        next(iter(Client(("nowhere", 0))))
