"""Arithmetic on configurations in compiled loops. Each is a buffer of exactly nq numbers."""

import math

from torsor.compiler import Buffer, compiled


@compiled
def row(rows: Buffer[float], k: int, nq: int) -> Buffer[float]:
    return rows[k * nq : (k + 1) * nq]


@compiled
def copy(into: Buffer[float], source: Buffer[float]) -> None:
    for j in range(len(into)):
        into[j] = source[j]


@compiled
def squared_distance(a: Buffer[float], b: Buffer[float]) -> float:
    total = 0.0
    for j in range(len(a)):
        total += (a[j] - b[j]) * (a[j] - b[j])
    return total


@compiled
def distance(a: Buffer[float], b: Buffer[float]) -> float:
    return math.sqrt(squared_distance(a, b))


@compiled
def interpolate(into: Buffer[float], a: Buffer[float], b: Buffer[float], share: float) -> None:
    """Writes the point that is `share` of the way from a to b. Each end is exact, as is a number that both have."""
    for j in range(len(into)):
        into[j] = b[j] if share >= 1 else a[j] + share * (b[j] - a[j])
