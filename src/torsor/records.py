"""Immutable records whose fields may be arrays."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def read_only(array: ArrayLike) -> NDArray[Any]:
    """A copy that cannot be written to."""
    copy = np.array(array)
    copy.flags.writeable = False
    return copy


class Record:
    """The base of a frozen dataclass whose arrays are read-only too, after unpickling as well."""

    def _store(self, **fields: object) -> None:
        """Sets fields to their checked form, from `__post_init__`."""
        for name, value in fields.items():
            object.__setattr__(self, name, read_only(value) if isinstance(value, np.ndarray) else value)

    def __setstate__(self, state: dict[str, object]) -> None:
        self._store(**state)
