"""A loop's builtin takes only what it can vouch for, and holds what it needs."""

import gc
import sys
import threading
import weakref

import numpy as np
import pytest

from torsor.compiler import Buffer, Struct, compiled_loop, loop_entry


class Scale(Struct):
    factor: float


@compiled_loop
def scaled_sums(scale: Scale, given: Buffer[float], shift: int, sums: Buffer[float]) -> None:
    for k in range(len(sums)):
        sums[k] = shift
    for k in range(len(given)):
        sums[k % len(sums)] += scale.factor * given[k]


@compiled_loop
def digits(a: int, b: int, c: int, d: int, e: int, f: int, g: int, is_negative: bool) -> int:
    number = a + 10 * (b + 10 * (c + 10 * (d + 10 * (e + 10 * (f + 10 * g)))))
    return -number if is_negative else number


@compiled_loop
def wait_for_an_answer(flags: Buffer[int], most: int) -> int:
    """Sets the first flag, and says whether another thread set the second within so many looks."""
    flags[0] = 1
    for _ in range(most):
        if look(flags):
            return 1
    return 0


@compiled_loop
def look(flags: Buffer[int]) -> int:
    return flags[1]


def test_it_passes_bound_values_arrays_and_ints_and_returns_a_read_only_result():
    entry = loop_entry(scaled_sums, Scale(factor=2.0), given=(3,), rows=2, result=(3,))
    gc.collect()
    rows = np.arange(6.0).reshape(2, 3)
    assert entry(rows, -1).tolist() == [5, 9, 13]
    assert entry(rows[1], 0).tolist() == [6, 8, 10]
    assert not entry(rows, 0).flags.writeable
    total = loop_entry(scaled_sums, Scale(factor=1.0), given=(2, 3), result=())(rows, 1)
    assert (type(total), total) == (np.float64, 16)


def test_it_passes_eight_words_in_order():
    assert loop_entry(digits, 1, 2, 3)(4, 5, 6, np.int64(7), True) == -7654321


def test_it_declines_any_other_array_and_keeps_no_reference():
    entry = loop_entry(scaled_sums, Scale(factor=1.0), given=(3,), rows=2, result=(3,))
    others = [np.zeros(shape) for shape in ((), (4,), (1, 3), (3, 3), (0, 3), (1, 2, 3))]
    others += [np.zeros(3, "f4"), np.zeros(3, ">f8"), np.zeros(6)[::2], np.ma.zeros(3), [0.0] * 3, None]
    assert [entry(other, 0) for other in others] == [None] * len(others)
    assert loop_entry(scaled_sums, Scale(), given=(3,), result=(3,))(np.zeros((2, 3)), 0) is None
    row = np.zeros(3)
    before = sys.getrefcount(row)
    result = weakref.ref(entry(row, 0))
    assert (sys.getrefcount(row), result()) == (before, None)


def test_wrong_ints_counts_and_signatures_raise():
    entry = loop_entry(digits, 0, 0, 0, 0, 0, 0)
    for arguments in ((1,), (1, True, 1), (1.5, True), ("1", True)):
        with pytest.raises(TypeError):
            entry(*arguments)
    with pytest.raises(OverflowError):
        entry(2**63, True)
    for options in ({"result": (3,)}, {"given": (3,)}):
        with pytest.raises(TypeError, match="scaled_sums"):
            loop_entry(scaled_sums, Scale(), **options)


def test_a_long_loop_lets_other_threads_run():
    flags = np.zeros(2, np.int64)
    entry = loop_entry(wait_for_an_answer, flags, is_long=True)

    def answer():
        while not flags[0]:
            pass
        flags[1] = 1

    (thread := threading.Thread(target=answer)).start()
    assert entry(10**10) == 1
    thread.join()
