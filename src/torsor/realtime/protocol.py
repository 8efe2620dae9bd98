"""The packets, byte by byte. docs/reference/protocol.md specifies them, so a change needs a new version."""

import struct
from typing import NamedTuple

MAGIC, VERSION = b"TRSR", 1
HELLO, WELCOME, DESCRIBE, DESCRIPTION, START, STATE, COMMAND, STOP, END = range(1, 10)

HEADER = struct.Struct("<4sHHQQ")  # The magic, the version, the type, the token and the sequence number.
WELCOME_BODY = struct.Struct("<dd7I4x")  # The period, the watchdog, flags, nq, nv, nu, ns, the description's size, CRC.
PAGE_BODY = struct.Struct("<II")  # An offset in the description, and a count of bytes.
STATE_BODY = struct.Struct("<dQI4x")  # The time, the last command that was taken, and flags.
COMMAND_BODY = struct.Struct("<QI4x")  # The state that it answers, and which fields follow.
END_BODY = struct.Struct("<dI4x")  # The time and the reason.

HELLO_BYTES = HEADER.size + WELCOME_BODY.size  # As long as its answer, so that a forged sender gains nothing.
STATE_BYTES, COMMAND_BYTES = HEADER.size + STATE_BODY.size, HEADER.size + COMMAND_BODY.size  # Before their numbers.
PAGE_BYTES = 1024  # With its headers, a page fits one Ethernet frame.
BUFFER_BYTES = 65536  # More than any datagram, so that none is cut short to a valid size.

LOCKSTEP, BUSY, REPLAY = 1, 2, 4  # A welcome's flags.
SAFE = 1  # A state's flag.
FIELDS = ("torque", "target", "target_velocity", "kp", "kd", "control")  # A command's, from the lowest bit.
TORQUE, TARGET, KP = (1 << FIELDS.index(name) for name in ("torque", "target", "kp"))
REASONS = ("finished", "stopped", "interrupted", "failed", "departed", "version")  # An end's, from 1.
DROPS = ("short", "oversized", "malformed", "version", "foreign", "repeated", "stale", "invalid")

LARGEST_NUMBER = 1e12  # In a command. Products of such numbers cannot overflow in a step.
DEFAULT_PORT = 47470


class Command(NamedTuple):
    sequence: int
    answers: int
    fields: int
    numbers: bytes


def packet(kind: int, token: int, sequence: int, body: bytes = b"") -> bytes:
    return HEADER.pack(MAGIC, VERSION, kind, token, sequence) + body
