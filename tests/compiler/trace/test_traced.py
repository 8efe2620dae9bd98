import math

import numpy as np
import pytest

import torsor as ts
from tests.compare import close
from tests.expressions import EXPRESSIONS
from torsor.compiler import kernel
from torsor.compiler.trace import Traced, trace
from torsor.compiler.trace.graph import Graph


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_compiled_code_agrees_with_numpy(name):
    rng, function = np.random.default_rng(0), EXPRESSIONS[name]
    X, Y = rng.normal(size=(19, 3)), rng.normal(size=(19, 3, 3))
    compiled = kernel(function, {"x": (3,), "y": (3, 3)})
    batch = compiled(X, Y)
    close(batch, list(map(function, X, Y)), rtol=1e-13, atol=1e-13)
    close(batch, list(map(compiled, X, Y)), 0.0)


def operations(function):
    return [operation for _, operation, _ in trace(function, [(), (), ()]).instructions]


def test_zeros_and_ones_fold_away():
    assert operations(lambda a, b, c: (a * 1 + 0) / 1 + b * 0 - (c - c) + np.cos(0.0 * a) * 0) == []


def test_repeats_are_shared_whatever_their_order_and_sign():
    assert operations(lambda a, b, c: (a * b, b * -a, a - b, b - a, np.sin(c), np.sin(-c))) == [
        "multiply",
        "add",
        "sin",
    ]


def test_a_sum_of_products_is_accumulated_onto_what_it_is_added_to():
    assert operations(lambda a, b, c: (a * b + b * c) - a) == ["multiply_add", "multiply_add"]


def test_differences_written_to_cancel_are_not_reordered():
    lost = kernel(lambda a, b: ((a + b) - a) - b, {"a": (), "b": ()})
    assert lost(1e16, 0.5) == -0.5


def test_a_nan_in_the_branch_not_taken_goes_no_further():
    safe = kernel(lambda x: np.where(x > 0, np.sqrt(x), 0.0), {"x": ()})
    close(safe([-4.0, 4.0]), [0, 2], 0.0)


def test_minimum_and_sign_pass_a_nan_on_as_numpy_does():
    assert np.isnan(
        kernel(lambda x: np.stack([np.minimum(x, 1), np.maximum(1, x), np.sign(x)]), {"x": ()})(np.nan)
    ).all()


@pytest.mark.parametrize("function", [lambda x: np.arcsinh(x), lambda x: np.arccosh(x), lambda x: np.logaddexp(x, x)])
def test_logarithms_of_huge_numbers_are_numpys(function):
    x = np.array([-np.inf, -1e200, -3.0, 1e-200, 1.0, 1.5, 1e17, 1e200, np.inf, np.nan])
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(kernel(function, {"x": ()})(x), function(x), rtol=1e-14)


def test_remainders_are_numpys_at_whole_multiples_too():
    a, b = np.meshgrid(np.arange(-30, 30) / 10, [0.1, -0.1, 0.3, 1.0])
    left, times = kernel(lambda a, b: (a % b, a // b), {"a": (), "b": ()})(a, b)
    assert (left.tolist(), times.tolist()) == ((a % b).tolist(), (a // b).tolist())


def test_a_zero_is_never_on_the_far_side_of_the_cut_of_arctan2():
    assert kernel(lambda a, b: np.arctan2(b - a, -1.0), {"a": (), "b": ()})(2.0, 2.0) == math.pi


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (lambda x: 1 if x[0] > 0 else 2, "np.where"),
        (lambda x: math.sin(x[0]), "NumPy's functions"),
        (lambda x: np.array([x[0], x[1]], float), "np.stack"),
        (lambda x: np.sort(x), "np.sort cannot be traced"),
        (lambda x: np.zeros(2).__iadd__(x), "x = x"),
        (lambda x: x @ np.ones(3), "cannot be multiplied"),
        (lambda x: x + None, "not with None"),
        (lambda x: x * np.array([1j, 1]), "real numbers"),
        (lambda x: x * np.eye(2).view(np.matrix), "np.asarray"),
        (lambda x: np.zeros_like(x, dtype=int), "float or bool"),
        (lambda x: x.__setitem__(x > 0, x), "np.where"),
        (lambda x: np.sum(x, 0, float), "by name"),
    ],
)
def test_what_cannot_be_traced_says_what_to_write(function, advice):
    with pytest.raises(ts.ArgumentError, match=advice):
        trace(function, [(2,)])


def test_a_value_cannot_leak_into_another_trace():
    stale = Traced.argument(Graph(), 0, ())
    with pytest.raises(ts.ArgumentError, match="another trace"):
        trace(lambda x: x + stale, [()])


def test_a_runaway_trace_is_stopped():
    with pytest.raises(ts.ArgumentError, match="limit"):
        trace(lambda x: np.outer(x, x), [(30,)], Graph(limit=100))
