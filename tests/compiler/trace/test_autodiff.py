import itertools

import numpy as np
import pytest

import torsor as ts
from tests.compare import close
from tests.expressions import EXPRESSIONS
from torsor.spatial import rotation

MODES = ("forward", "reverse")


def differences(function, x, h=1e-4):
    steps = h * np.eye(x.size).reshape(-1, *x.shape)
    a, b, c, d = (np.array([function(x + k * step) for step in steps], float) for k in (-2, -1, 1, 2))
    return np.moveaxis((a - 8 * b + 8 * c - d) / (12 * h), 0, -1).reshape(a.shape[1:] + x.shape)


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_both_modes_agree_with_central_differences(name):
    rng, function = np.random.default_rng(1), EXPRESSIONS[name]
    x, y = rng.normal(size=3), rng.normal(size=(3, 3))
    kernel = ts.compile(function, shapes={"y": (3, 3)})
    expected = differences(lambda x: function(x, y), x), differences(lambda y: function(x, y), y)
    for mode, argument in itertools.product(MODES, (0, 1)):
        slopes = kernel.jacobian(argument, mode=mode)(x, y)
        close(slopes, expected[argument], rtol=1e-7, atol=1e-8)


@pytest.mark.parametrize(("inner", "outer"), list(itertools.product(MODES, MODES)))
def test_derivatives_nest_and_the_branch_not_taken_is_masked(inner, outer):
    @ts.compile
    def f(x):
        root = np.sqrt(x[0]) * x[1]
        return np.where(x[0] > 0, np.where(x[1] > 0, root * np.log(x[1]), root), x[0] ** 2 * x[1]) + np.maximum(
            np.sqrt(abs(x[1] + 1)), 1e3
        )

    gradient = f.jacobian(mode=inner)
    hessian = gradient.jacobian(mode=outer)
    assert gradient([[-3, -1], [0, 2], [4, -1], [4, 1]]).tolist() == [[6, 9], [0, 0], [-0.25, 2], [0, 2]]
    assert hessian([[-3, -1], [0, 2]]).tolist() == [[[-2, -6], [-6, 0]], [[4, 0], [0, 0]]]
    assert hessian([4, -1]).tolist() == [[1 / 32, 0.25], [0.25, 0]]


def test_a_value_that_two_branches_share_is_masked_only_where_neither_is_taken():
    @ts.compile
    def f(x):
        root = np.sqrt(x[0])
        return np.where(x[1] > 0, 2 * root, 0) + np.where(x[2] > 0, 3 * root, 0)

    slopes = f.jacobian(mode="reverse")([[1, 1, 1], [1, 1, -1], [1, -1, 1], [-1, -1, -1]])
    assert slopes[:, 0].tolist() == [2.5, 1, 1.5, 0]


@pytest.mark.parametrize("mode", MODES)
def test_rotations_and_a_squared_norm_are_smooth_at_zero(mode):
    there_and_back = ts.compile(lambda w: rotation.log(rotation.exp(w)))
    close(there_and_back.jacobian(mode=mode)(np.zeros(3)), np.eye(3), atol=1e-15)
    hessian = ts.compile(lambda x: np.linalg.norm(x) ** 2).jacobian(mode=mode).jacobian(mode=mode)
    assert hessian(np.zeros(2)).tolist() == [[2, 0], [0, 2]]


@pytest.mark.parametrize("mode", MODES)
def test_a_quadratic_drag_has_no_slope_at_rest(mode):
    slope = ts.compile(lambda v: np.linalg.norm(v) * v).jacobian(mode=mode)
    close(slope([[0, 0], [3, 0]]), [np.zeros((2, 2)), np.diag([6, 3])])


@pytest.mark.parametrize(("inner", "outer"), list(itertools.product(MODES, MODES)))
def test_what_is_clamped_has_no_slope_however_steep_what_follows(inner, outer):
    gradient = ts.compile(lambda x: np.linalg.norm(np.maximum(x - 1, 0))).jacobian(mode=inner)
    assert gradient([[0, 0], [4, 0]]).tolist() == [[0, 0], [1, 0]]
    assert not gradient.jacobian(mode=outer)([0, 0]).any()


@pytest.mark.parametrize("mode", MODES)
def test_dry_friction_has_no_slope_at_rest(mode):
    assert ts.compile(lambda v: np.sign(v) + 2 * v).jacobian(mode=mode)(0.0) == 2


def test_a_derivative_inside_a_kernel_is_by_its_own_argument_alone():
    by_first = ts.compile(lambda a, b: a * b * b).jacobian("a")
    kernel = ts.compile(lambda x: by_first(x, x) + by_first(0 * x + 5, x))
    assert (kernel(3.0), kernel.jacobian()(3.0)) == (18, 12)


def test_each_result_has_its_derivative():
    slopes = ts.compile(lambda x, t: (t * x, None, np.sum(x) > t, 1.0)).jacobian(1)(np.array([1.0, 2.0]), 3.0)
    assert (slopes[0].tolist(), *slopes[1:]) == ([1, 2], None, 0, 0)


def test_a_gradient_costs_a_few_times_its_function():
    robot = ts.load(ts.demos.BIPED, floating=True)
    effort = ts.compile(lambda q, v: np.sum(robot.inverse_dynamics(q, v, v) ** 2))
    state = robot.neutral(), np.zeros(robot.nv)
    assert effort.jacobian().operations(*state) < 4 * effort.operations(*state)
