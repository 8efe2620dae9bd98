"""Splits a long list of cases between `make test` and the rest, which have the marker `exhaustive`.

Only seeds and sweeps are split so. Each law and each feature keeps a case that `make test` runs.
"""

import pytest


def only(chosen, cases):
    """The cases, for `parametrize`. Those for which `chosen(index, case)` is false are exhaustive."""
    rows = (case if type(case) is tuple else [case] for case in cases)
    marks = (() if chosen(k, case) else pytest.mark.exhaustive for k, case in enumerate(cases))
    marked = [pytest.param(*row, marks=mark) for row, mark in zip(rows, marks, strict=True)]
    assert not all(case.marks for case in marked)
    return marked


def first(count, cases):
    return only(lambda k, _: k < count, cases)


def every(step, cases):
    return only(lambda k, _: k % step == 0, cases)
