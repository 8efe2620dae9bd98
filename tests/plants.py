"""Plants on loopback ports of the system's choosing, and a peer that has only the manual's tables to go by."""

import contextlib
import socket
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import torsor as ts

ARM = ts.load(ts.demos.ARM)
PATIENT = 60.0  # A watchdog that a busy machine does not trip.
HELLO, WELCOME, DESCRIBE, DESCRIPTION, START, STATE, COMMAND, STOP, END = range(1, 10)


def arm(**options):
    world = ts.World()
    world.add_robot("arm", ARM, q={"shoulder": 0.6, "elbow": 0.5})
    world.add_sensor("imu", "imu", "arm::tool")
    return ts.Simulation(world, **options)


def plant_of(sim=None, **options):
    return ts.realtime.Plant(sim or arm(), **{"port": 0, "lockstep": True, "watchdog": PATIENT} | options)


def reach(t, q, v, state):
    """Its state is the integral of its error."""
    error = 0.8 * np.sin(5 * t) + 0.4 - q
    state = 1e-3 * error + (0.0 if state is None else state)
    return ARM.inverse_dynamics(q, v, 100 * error - 20 * v + 50 * state), state


@contextlib.contextmanager
def running(server, *arguments, **options):
    """Gives the future of its run, which is stopped at the end of the block."""
    with server, ThreadPoolExecutor(1) as pool:
        try:
            yield pool.submit(server.run, *arguments, **options)
        finally:
            server.stop()


def driven(server, f, *arguments):
    """What its run gives under a controller."""
    with running(server, *arguments) as run, ts.realtime.Client(server.address) as client:
        client.run(f)
        return run.result(PATIENT)


@contextlib.contextmanager
def process(*command, **options):
    with subprocess.Popen(list(map(str, command)), text=True, **options) as child:
        try:
            yield child
        finally:
            child.kill()


@contextlib.contextmanager
def serving(*arguments):
    """`torsor serve` as a process, and its address."""
    command = sys.executable, "-m", "torsor", "serve", *arguments, "--port", 0
    with process(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as server:
        host, port = await_line(server, "on UDP").split()[-1].split(":")
        assert host == "127.0.0.1"
        yield server, (host, int(port))


def await_line(server, words):
    lines = []
    for line in server.stderr:
        if words in line:
            return line
        lines.append(line)
    raise AssertionError("".join(lines))


def packet(kind, token=0, sequence=0, body=b"", version=1):
    return b"TRSR" + struct.pack("<HHQQ", version, kind, token, sequence) + body


class Peer(socket.socket):
    def __init__(self, address):
        super().__init__(socket.AF_INET, socket.SOCK_DGRAM)
        self.connect(address)
        self.settimeout(PATIENT)
        self.token = 0

    def take(self, kind):
        """The next packet of a type."""
        while (data := self.recv(65536))[6] != kind:
            pass
        return data

    def hello(self):
        self.send(packet(HELLO, 0, 7, bytes(48)))
        welcome = self.take(WELCOME)
        (self.token,) = struct.unpack_from("<Q", welcome, 8)
        return welcome

    def join(self):
        self.hello()
        self.send(packet(START, self.token))
        return self.take(STATE)

    def command(self, sequence, answers, numbers, fields=1):
        body = struct.pack("<QII", answers, fields, 0) + np.array(numbers, "<f8").tobytes()
        return packet(COMMAND, self.token, sequence, body)

    def replies(self):
        """All that came before the answer to a HELLO of now, and so all that earlier packets brought."""
        self.send(packet(HELLO, 0, 99, bytes(48)))
        found = []
        while (data := self.recv(65536))[6] != WELCOME or data[16] != 99:
            found.append(data)
        return found


def number_of(data):
    return struct.unpack_from("<Q", data, 16)[0]
