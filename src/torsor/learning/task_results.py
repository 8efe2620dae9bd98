"""Checks what a task's methods give, and puts it in the form that an environment hands on."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from torsor.arguments import Array, Shape, numeric
from torsor.errors import ArgumentError, quoted

LARGEST = float(np.finfo(np.float32).max)

Observations: TypeAlias = Array | dict[str, Array]


class Form(NamedTuple):
    """The form of one world's observation, or of one key of it."""

    shape: Shape
    is_bytes: bool  # An image of uint8 stays one. All else becomes float32.


class TaskResults:
    """The results of the task called `kind`, in `count` worlds. Its first observation fixes the form of the rest."""

    def __init__(self, kind: str, count: int, first: Any) -> None:
        self._kind = kind
        self._count = count
        self.forms: dict[str | None, Form] = {}  # A plain array has the key `None`.
        for key, rows in self._by_name("observe", first).items():
            if rows.ndim < 2 or len(rows) != count or not rows.size:
                raise ArgumentError(
                    f"{self._source('observe', key)} must give an array of shape ({count}, n), or an image for each "
                    f"world, not {rows.shape}."
                )
            self.forms[key] = Form(rows.shape[1:], rows.dtype == np.uint8 and rows.ndim > 2)
        if not self.forms:
            raise ArgumentError(f"{kind}.observe gave an empty dictionary.")

    def observations(self, result: Any) -> Observations:
        """New arrays. A range sensor that sees nothing reads the largest float32."""
        given = self._by_name("observe", result)
        if given.keys() != self.forms.keys():
            first, now = (
                "one array" if None in keys else f"the keys {quoted(map(str, keys))}" for keys in (self.forms, given)
            )
            raise ArgumentError(f"{self._kind}.observe gave {first} at first, and now gives {now}.")
        converted = {}
        for key, (shape, is_bytes) in self.forms.items():
            rows = self._shaped("observe", key, given[key], shape)
            if is_bytes and rows.dtype != np.uint8:
                raise ArgumentError(f"{self._source('observe', key)} gave uint8 at first, and now gives {rows.dtype}.")
            if is_bytes:
                seen = rows.copy()
            else:
                most = np.float32(LARGEST)  # A Python float would take the type of the rows, which may not hold it.
                seen = np.clip(rows, -most, most, out=np.empty(rows.shape, np.float32), casting="same_kind")
                refuse_nan(seen, f"What {self._source('observe', key)} gave")
            if key is None:
                return seen
            converted[key] = seen
        return converted

    def rewards(self, result: Any, is_live: Array) -> tuple[Array, dict[str, Array]]:
        """The rewards, and any terms by their names in `info`. All are zero in the worlds that are not live."""
        total, terms = np.zeros(self._count), {}
        for key, given in self._by_name("reward", result).items():
            term = np.where(is_live, self._shaped("reward", key, given, ()).astype(float, copy=False), 0.0)
            refuse_unless_finite(term, f"What {self._source('reward', key)} gave")
            total += term
            if key is not None:
                terms[f"reward/{key}"] = term
        if not (is_held := np.abs(total) <= LARGEST).all():
            world = is_held.argmin()
            raise ArgumentError(
                f"What {self._source('reward', None)} gave for environment {world} adds up to {total[world]:g}, "
                "which is infinite in a learner's float32."
            )
        return total, terms

    def flags(self, method: str, result: Any) -> Array:
        return self._shaped(method, None, np.asarray(result), ()).astype(bool)

    def figures(self, result: Any) -> dict[str, Array]:
        """Copies, since the task's own arrays may change at a reset."""
        figures = {}
        for key, rows in self._by_name("info", result).items():
            if key is None:
                raise ArgumentError(f"{self._kind}.info must give a dictionary, not a {type(result).__name__}.")
            if key.startswith(("_", "reward/")) or key in ("failure", "final_obs", "final_info"):
                raise ArgumentError(f'{self._kind}.info cannot call a figure "{key}": the environment uses that name.')
            figures[key] = self._shaped("info", key, rows, rows.shape[1:]).copy()
        return figures

    def _by_name(self, method: str, result: Any) -> dict[str | None, Array]:
        if isinstance(result, tuple) and hasattr(result, "_asdict"):
            result = result._asdict()
        if not isinstance(result, Mapping):
            result = {None: result}
        elif not all(isinstance(key, str) for key in result):
            raise ArgumentError(f"The keys of what {self._kind}.{method} gives must be text, not {list(result)}.")
        return {key: numeric(rows, f"What {self._source(method, key)} gave") for key, rows in result.items()}

    def _shaped(self, method: str, key: str | None, rows: Array, shape: Shape) -> Array:
        if rows.shape != (self._count, *shape):
            raise ArgumentError(
                f"{self._source(method, key)} must give a row for each world, shape {(self._count, *shape)}, "
                f"not {rows.shape}."
            )
        return rows

    def _source(self, method: str, key: str | None) -> str:
        return f"{self._kind}.{method}" + ("" if key is None else f'["{key}"]')


def of_world(observations: Observations, world: int) -> Observations:
    """One world's observation, as a copy that does not keep the batch's alive."""
    if isinstance(observations, dict):
        return {key: rows[world].copy() for key, rows in observations.items()}
    row: Array = observations[world].copy()
    return row


def refuse_unless_finite(rows: Array, what: str) -> None:
    if not np.isfinite(rows).all():
        refuse_nan(rows, what)
        raise ArgumentError(f"{what} for environment {np.argwhere(np.isinf(rows))[0, 0]} is infinite.")


def refuse_nan(rows: Array, what: str) -> None:
    """Refuses a NaN, which would spoil a policy's weights, and show only long after."""
    if (is_nan := np.isnan(rows)).any():
        raise ArgumentError(f"{what} for environment {np.argwhere(is_nan)[0, 0]} has a NaN.")
