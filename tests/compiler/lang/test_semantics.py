"""A compiled function gives what CPython gives for the same source."""

import itertools
import math
from enum import IntEnum

import numpy as np
import pytest

from tests.loops import Programs, module_of
from torsor.compiler import Buffer, compiled

INTS = [-(2**40), -7, -3, -1, 0, 1, 2, 5, 2**40]
FLOATS = [-math.inf, -2.5, -1.0, -0.0, 0.0, 0.3, 1.0, 7.0, math.inf, math.nan]


class Colour(IntEnum):
    RED = 3
    GREEN = 5


WARM = (Colour.RED, 4)


@compiled
def of_ints(a: int, b: int) -> tuple[int, int, int, int, int, int, int, bool, bool, float]:
    return a - b, -a & ~b | a ^ 3, a >> 2, a << 3, min(a, b, 4), abs(a) or b, a and b, a < b <= 2, not a, a / 4


@compiled
def shifted(a: int, count: int) -> tuple[int, int, int, int]:
    return a << count, a >> count, a << 65, a >> 66


@compiled
def divided(a: int, b: int) -> tuple[int, int, int, int]:
    return a // b, a % b, a // 3, a % 4


@compiled
def of_floats(x: float, y: float) -> tuple[float, float, float, float, float, bool, bool, bool, bool, bool, bool]:
    chosen = 1 if x > y else y
    tests = x != y, x >= y, bool(x), math.isnan(x), math.isinf(x), math.isfinite(x)
    return min(x, y), max(x, y), abs(-x), x**3, chosen, tests[0], tests[1], tests[2], tests[3], tests[4], tests[-1]


@compiled
def rounded(x: float, y: float) -> tuple[float, int, int, int]:
    return x % y, int(x), math.floor(x), math.ceil(x)


@compiled
def transcendental(x: float) -> tuple[float, float, float, float]:
    circular = math.sin(x) + 2 * math.cos(x) + 3 * math.tan(x)
    inverse = math.asin(x) + 2 * math.acos(x) + 3 * math.atan(x) + 4 * math.atan2(x, -2)
    return circular, inverse, math.exp(x) + 2 * math.log(x), math.copysign(math.sqrt(x), -1) + x**1.5 + x**-2


@compiled
def next_colour(colour: Colour) -> Colour:
    return Colour.GREEN if colour in WARM else Colour.RED


@compiled
def counted(calls: Buffer[int], value: int) -> int:
    calls[0] = 10 * calls[0] + value
    return value


@compiled
def difference(a: int, b: int) -> int:
    return a - b


@compiled
def in_order(calls: Buffer[int]) -> int:
    """Each call leaves its digit, so `calls[0]` tells which operands were evaluated, how often and in what order."""
    total = difference(b=counted(calls, 1), a=counted(calls, 2))
    total += int(counted(calls, 3) < counted(calls, 4) < counted(calls, 2) < counted(calls, 9))
    total += counted(calls, 5) or counted(calls, 9)
    calls[counted(calls, 1)] += counted(calls, 6)
    calls[counted(calls, 2)] = counted(calls, 7)
    k = 0
    k, calls[k + 2] = 1, 8
    return total


def same(ours, theirs):
    """Also in the sign of a zero, and in being NaN."""
    return all(
        repr(float(a)) == repr(float(b)) or a == pytest.approx(b, rel=1e-15, abs=0) != 0
        for a, b in zip(ours, theirs, strict=True)
    )


def test_ints_do_what_pythons_do():
    for a, b in itertools.product(INTS, INTS):
        assert of_ints(a, b) == of_ints.python(a, b)
        assert not b or divided(a, b) == divided.python(a, b)


def test_a_division_that_would_trap_gives_what_numpy_gives():
    assert divided(7, 0)[:2] == (0, 0)
    assert divided(-(2**63), -1)[:2] == (-(2**63), 0)


def test_a_shift_counts_modulo_64():
    assert shifted(-12, 2) == shifted(-12, 66) == shifted(-12, -62) == (-48, -3, -24, -3)


def test_floats_do_what_pythons_do():
    for x, y in itertools.product(FLOATS, FLOATS):
        assert same(of_floats(x, y), of_floats.python(x, y)), (x, y)
        if math.isfinite(x) and math.isfinite(y) and y:
            assert same(rounded(x, y), rounded.python(x, y)), (x, y)
    assert same(transcendental(0.3), transcendental.python(0.3))


def test_an_enum_goes_in_and_comes_out():
    assert next_colour(Colour.RED) is Colour.GREEN
    assert next_colour(Colour.GREEN) is Colour.RED


def test_operands_are_evaluated_once_and_in_pythons_order():
    ours, theirs = np.zeros(4, np.int64), [0, 0, 0, 0]
    assert in_order(ours) == 6
    reference = type(in_order.python)(
        in_order.python.__code__, {"counted": counted.python, "difference": difference.python}
    )
    assert reference(theirs) == 6
    assert ours.tolist() == theirs == [1234251672, 6, 7, 8]


def test_random_control_flow_gives_cpythons_results(tmp_path):
    programs = Programs(0)
    texts = {f"f{k}": programs.function(f"f{k}") for k in range(60)}
    module = module_of(tmp_path, "".join(texts.values()))
    for name, text in texts.items():
        function = getattr(module, name)
        for arguments in itertools.product((0, 1, 6), (-2, 3), (0, 5)):
            assert function(*arguments) == function.python(*arguments), text
