"""NumPy's functions of single numbers that are made of the graph's few. Importing this module registers them."""

import math
from typing import Any

import numpy as np

from torsor.compiler.trace.array_functions import implements, lifted
from torsor.compiler.trace.traced import IMPLEMENTATIONS


@implements(np.rint)
def _rint(x: Any) -> Any:
    """The nearest whole number. Halves go to the even side."""
    low = np.floor(x)
    return low + ((x - low > 0.5) | ((x - low == 0.5) & (np.floor(low / 2) * 2 != low)))


@implements(np.round, np.around)
def _round(a: Any, decimals: int = 0) -> Any:
    return _rint(a * 10.0**decimals) / 10.0**decimals


@implements(np.remainder)
def _remainder(a: Any, b: Any) -> Any:
    """NumPy's remainder, from the exact one.

    At a multiple of b, a − ⌊a/b⌋·b would be a whole b from NumPy's, and may be negative.
    """
    left = np.fmod(a, b)
    return np.where(np.where(b < 0, left > 0, left < 0), left + b, left)


@implements(np.arcsinh)
def _arcsinh(x: Any) -> Any:
    size = np.where(x < 0, -x, x)  # Unlike abs, this has a slope at zero.
    capped = np.minimum(size, 1e17)  # The ratio is 1 from there on, and the square must not overflow.
    angle = np.log1p(size + size * (capped / (1 + np.hypot(1, capped))))
    return np.where(x < 0, -angle, angle)


@implements(np.logaddexp)
def _logaddexp(a: Any, b: Any) -> Any:
    larger, smaller = np.where(a < b, b, a), np.where(a < b, a, b)
    return np.where(np.isinf(a) & (a == b), a, larger + np.log1p(np.exp(smaller - larger)))


@implements(np.sinc)
def _sinc(x: Any) -> Any:
    angle = math.pi * x
    series = _polyval([1 / 362880, -1 / 5040, 1 / 120, -1 / 6, 1], angle**2)
    return np.where(abs(angle) < 0.1, series, np.sin(angle) / angle)


@implements(np.polyval)
def _polyval(p: Any, x: Any) -> Any:
    coefficients, x = lifted(p, x)
    total = np.zeros_like(x)
    for coefficient in coefficients:
        total = total * x + coefficient
    return total


@implements(np.interp)
def _interp(x: Any, xp: Any, fp: Any) -> Any:
    x, xp, fp = lifted(x, xp, fp)
    y = fp[0] + np.zeros_like(x)
    for k in range(len(xp) - 1):
        y = np.where(x >= xp[k], fp[k] + (x - xp[k]) * ((fp[k + 1] - fp[k]) / (xp[k + 1] - xp[k])), y)
    return np.where(x >= xp[-1], fp[-1], np.where(np.isnan(x), x, y))


@implements(np.select)
def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = np.where(condition, choice, default)
    return default


@implements(np.isclose)
def _isclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> Any:
    a, b = lifted(a, b)
    return (a == b) | ((abs(a - b) <= atol + rtol * abs(b)) & np.isfinite(b))


@implements(np.nan_to_num)
def _nan_to_num(x: Any, *, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None) -> Any:
    largest = np.finfo(float).max
    ends = [largest if posinf is None else posinf, -largest if neginf is None else neginf]
    return _select([np.isnan(x), x == math.inf, x == -math.inf], [nan, *ends], x)


IMPLEMENTATIONS.update(
    {
        np.trunc: lambda x: np.where(x < 0, np.ceil(x), np.floor(x)),
        np.floor_divide: lambda a, b: np.floor((a - a % b) / b + 0.5),
        np.divmod: lambda a, b: (a // b, a % b),
        np.copysign: lambda a, b: np.where(b < 0, -abs(a), abs(a)),
        np.heaviside: lambda x, at_zero: np.where(x == 0, at_zero, np.maximum(np.sign(x), 0)),
        np.fmin: lambda a, b: np.where(np.isnan(a) | (b < a), b, a),
        np.fmax: lambda a, b: np.where(np.isnan(a) | (b > a), b, a),
        np.cbrt: lambda x: np.sign(x) * abs(x) ** (1 / 3),
        np.exp2: lambda x: 2.0**x,
        np.log2: lambda x: np.log(x) / math.log(2),
        np.log10: lambda x: np.log(x) / math.log(10),
        np.sinh: lambda x: (np.expm1(x) - np.expm1(-x)) / 2,
        np.cosh: lambda x: (np.exp(x) + np.exp(-x)) / 2,
        np.arccosh: lambda x: np.log1p(x - 1 + np.sqrt(x - 1) * np.sqrt(x + 1)),
        np.arctanh: lambda x: (np.log1p(x) - np.log1p(-x)) / 2,
        np.vecdot: lambda a, b: (a * b).sum(-1),
    }
)
