"""What compiled loops return, since they cannot raise."""

from enum import IntEnum


class Status(IntEnum):
    """Why a collision pass, a solve or a step ended. Only `OK` is false."""

    OK = 0

    # A buffer is too small. Nothing was changed: grow it, and call again.
    NO_ROOM_FOR_PAIRS = -1
    NO_ROOM_FOR_CONTACTS = -2
    NO_ROOM_FOR_MANIFOLD = -3
    NO_ROOM_FOR_ROWS = -4
    NO_ROOM_FOR_BLOCKS = -5
    NO_ROOM_FOR_FACTORS = -6
    NO_ROOM_FOR_RESPONSES = -7
    NO_ROOM_FOR_ISLANDS = -8
    NO_ROOM_FOR_TAPE = -9
    NO_ROOM_FOR_ADJOINTS = -10

    # A world has failed. Snapshots store these numbers, so they never change.
    DIVERGED = 9
    SINGULAR_MASS = 10
    CONTACT_UNDER_RK4 = 11
    CONTROLLER_FAILED = 12

    # All the steps were taken, but one was left far from the laws.
    LEFT_FAR_OFF = 13

    # A step in SIMD lanes has met what only the plain code does. Nothing was changed: take it there.
    BEYOND_LANES = 14

    # A step's derivatives are not finite.
    NO_DERIVATIVE = 15


NEEDS_ROOM = tuple(status for status in Status if status.name.startswith("NO_ROOM"))
