"""Refuses a batch of worlds or of images that cannot fit in memory, before any of them is made."""

import contextlib
from pathlib import Path

import numpy as np

from torsor.collision.broadphase.colliders import Colliders
from torsor.collision.broadphase.space import Contact, Space, new_space
from torsor.compiler import zeros
from torsor.compiler.lang.memory import fields
from torsor.errors import ArgumentError
from torsor.limits import MAX_STATE_BYTES

_OBJECT_BYTES = 3000  # Of the Python objects that hold a world's arrays. About 2,900 were measured.
_SURELY_AVAILABLE = 2**20  # Bytes. To ask would cost more than a small image does.
_CONTACTS_A_MOVER = 4  # A box at rest has so many. A space keeps each twice.
# Where Linux tells a container its limit, in the two versions of control groups.
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def check_memory(count: int, state_bytes: int, colliders: Colliders) -> None:
    """Checks that so many worlds fit, each with a state of that size and a collision space."""
    space = new_space(colliders)
    arrays = [space[name] for name in fields(Space) if isinstance(space[name], np.ndarray)]
    arrays.append(zeros(Contact, 2 * _CONTACTS_A_MOVER * len(space["movers"])))
    need = count * (state_bytes + sum(array.nbytes for array in arrays) + _OBJECT_BYTES)
    require_memory(f"{count:,} worlds", need, MAX_STATE_BYTES, "Run fewer at a time.")


def require_memory(what: str, need: int, limit: int, advice: str) -> None:
    start = f"{what} would take {need / 2**30:,.1f} GB"
    if need > limit:
        raise ArgumentError(f"{start}, and the limit is {limit // 2**30} GB. {advice}")
    if not _is_available(need):
        raise ArgumentError(f"{start}, which is more memory than this process can have. {advice}")


def _is_available(size: int) -> bool:
    """The system is asked for it all at once, which costs nothing. A container agrees, and kills when it is used."""
    if size < _SURELY_AVAILABLE:
        return True
    try:
        np.empty(size, np.uint8)
    except MemoryError:
        return False
    for file in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):  # There is no such file, or it says "max".
            return size <= int(Path(file).read_text())
    return True
