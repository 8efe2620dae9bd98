"""Packets given to a plant or a client with no socket and no waiting. An input is packets, each after its length."""

import contextlib
import math
import struct
from unittest import mock

from torsor.realtime import protocol, sockets

TOKEN = struct.pack("<Q", 1)  # It stands for the token that the plant last offered.
_FIELDS = {
    "<d": (0.0, -1.0, 1e-320, 1e12, -1e12, 1e300, math.inf, -math.inf, math.nan),
    "<Q": (0, 1, 2, 3, 2**63, 2**64 - 1),
    "<I": (*range(65), 1024, 2**31, 2**32 - 1),
    "<H": range(11),
}
_LONGEST_SILENCE = 100.0  # In seconds. It is ten times a client's timeout.


def joined(packets):
    return b"".join(struct.pack("<H", len(packet)) + packet for packet in packets)


def split(data):
    packets = []
    while len(data) >= 2:
        end = 2 + int.from_bytes(data[:2], "little")
        packets, data = [*packets, data[2:end]], data[end:]
    return packets


def mutated(data, rng):
    packets, way = split(data) or [b""], rng.random()
    k, form = rng.randrange(len(packets)), rng.choice([*_FIELDS])
    if way < 0.25:
        packets[k : k + rng.randrange(2)] = rng.choices([*packets, b""], k=rng.randrange(2))
    elif way < 0.35:
        packets[k] = (packets[k] + bytes(64))[: rng.randrange(min(len(packets[k]), 2000) + 64)]
    else:
        field = struct.pack(form, rng.choice(_FIELDS[form]))
        start = rng.randrange(0, len(packets[k]) + 1, len(field))
        packets[k] = (packets[k][:start] + field + packets[k][start + len(field) :])[: len(packets[k])]
    return joined(packets)


class Wire:
    """It stands in for the socket and the clock. An empty packet is a silence, and a mark in a token another sender."""

    def __init__(self, data):
        self.packets, self.sent, self.now, self.at_end = split(data), [], 0.0, lambda: None
        self._token, self._heard = TOKEN, 0.0

    @contextlib.contextmanager
    def in_place(self):
        with (
            mock.patch.multiple(sockets, opened=lambda *_, **__: self, send=self._send, receive=self._receive),
            mock.patch.multiple("time", perf_counter=self._clock, sleep=self._sleep),
        ):
            yield self

    def getsockname(self):
        return "nowhere", 0

    def fileno(self):
        return 0

    def close(self):
        self.packets.clear()

    def _clock(self):
        self.now += 1e-5
        return self.now

    def _sleep(self, seconds):
        self.now += seconds

    def _send(self, _, data, address=None):
        self.sent.append(data)
        if protocol.HEADER.unpack_from(data)[2] == protocol.WELCOME:
            self._token = data[8:16]

    def _receive(self, _, deadline):
        assert not math.isnan(deadline), "No socket can be waited on for NaN seconds."
        assert self.now < self._heard + _LONGEST_SILENCE, "It would wait for ever."
        if not self.packets:
            self.at_end()
        elif data := self.packets.pop(0):
            self._heard, sender = self.now, ("nowhere", data[15:16] == b"\xff")
            return (data[:8] + self._token + data[16:] if data[8:15] == TOKEN[:7] else data), sender
        self.now += 1.0 if deadline > self.now else 0.0
        return None
