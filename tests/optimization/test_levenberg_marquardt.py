"""The damped step, the judging of trials, and the positive definite solve beneath them."""

import numpy as np
import pytest

import torsor as ts
from tests.compare import close
from torsor.optimization.cholesky import solve_positive
from torsor.optimization.levenberg_marquardt import Iterate, damped_step, judged, least_squares

FREE = -np.inf, np.inf


def test_the_positive_definite_solve_is_numpys_in_batches_and_compiled():
    rng = np.random.default_rng(0)
    roots, B = rng.normal(size=(7, 5, 5)), rng.normal(size=(7, 5, 2))
    A = roots @ roots.mT + np.eye(5)
    close(solve_positive(A, B), np.linalg.solve(A, B), 1e-13)
    close(ts.compile(shapes={"A": (5, 5), "B": (5, 2)})(solve_positive)(A, B), np.linalg.solve(A, B), 1e-13)


@pytest.mark.parametrize("shape", [(3, 6), (6, 3)])
def test_a_step_minimises_the_damped_squares(shape):
    rng = np.random.default_rng(0)
    J, e, wanted = rng.normal(size=shape), rng.normal(size=shape[0]), rng.normal(size=shape[1])
    x = damped_step(J, e, np.array(0.3), wanted, FREE, np.zeros(shape[1], bool))
    close(J.T @ (J @ x - e) + 0.3 * (x - wanted), 0, 1e-12)


def test_an_entry_stops_at_its_bound_and_the_other_makes_up_for_it():
    room = np.array([-1, -np.inf]), np.array([0.25, np.inf])
    x = damped_step(np.ones((1, 2)), np.array([2.0]), np.array(0.0), np.zeros(2), room, np.array([True, False]))
    close(x, [0.25, 1.75], 1e-12)


def test_descents_reach_the_floor_of_rosenbrocks_valley_and_never_get_worse():
    starts = np.array([[-1.2, 1.0], [3.0, -3.0], [0.0, 0.0]])
    iterate = Iterate(starts, starts, np.full(3, np.inf), np.full(3, 1e-6))
    for _ in range(100):
        x, y = iterate.trial.T
        e = np.stack([10 * (x * x - y), x - 1], axis=-1)
        J = np.stack([-20 * x, 10 + 0 * x, 0 * x - 1, 0 * x], axis=-1).reshape(3, 2, 2)
        cost, before = np.sum(e * e, axis=-1), iterate.cost
        step = damped_step(J, e, iterate.caution * cost, np.zeros((3, 2)), FREE, np.zeros(2, bool))
        iterate = judged(iterate, cost, iterate.trial + step, 0.0)
        assert (iterate.cost <= before).all()
    close(iterate.best, np.ones((3, 2)), 1e-12)


def test_least_squares_follows_a_curved_valley_and_keeps_what_only_a_weak_prior_holds():
    def rosenbrock(x):
        return np.array([10 * (x[0] ** 2 - x[1]), 1 - x[0]]), np.array([[-20 * x[0], 10], [1, 0]])

    assert np.allclose(least_squares(rosenbrock, np.array([-1.2, 1.0]), 1e-20), 1, atol=1e-9)
    J = np.array([[1e9, 1e9], [1, 0], [0, 1]])  # Its square is singular in floating point.
    x = least_squares(lambda x: ([2e9, 0, 0] - J @ x, J), np.array([3.0, -1.0]), 1e-10)
    assert np.allclose(x, 1, atol=1e-4)
