"""Kernels under JAX's transformations."""

import sys

import numpy as np
import pytest

import torsor as ts
from tests.compare import close
from tests.expressions import EXPRESSIONS
from tests.processes import run_with_jax
from tests.robots import pendulum, random_state


def a_robots_kernel_agrees_under_jit_vmap_and_grad(jax):
    robot = ts.load(ts.demos.ARM)
    effort = ts.compile(lambda q, v, a: np.sum(robot.inverse_dynamics(q, v, a) ** 2))
    Q, V, A = random_state(robot, size=5)
    function = effort.to_jax(Q, V, A)
    close(jax.jit(function)(Q, V, A[0]), effort(Q, V, A[0]), 1e-12, floor=1)
    close(jax.jit(jax.vmap(jax.grad(function)))(Q, V, A), effort.jacobian()(Q, V, A), 1e-12, floor=1)


def every_operation_and_its_slopes_agree(jax):
    everything = ts.compile(lambda x, y: np.hstack([f(x, y).ravel() for f in EXPRESSIONS.values()]), shapes=[3, (3, 3)])
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=3), rng.normal(size=(3, 3))
    function, weights = everything.to_jax(x, y), rng.normal(size=len(everything(x, y)))
    value, pull = jax.vjp(function, x, y)
    close(value, everything(x, y), 1e-12, floor=1)
    close(pull(weights)[0], weights @ everything.jacobian()(x, y), 1e-12, floor=1)


def a_legged_robots_dynamics_differentiate_both_ways_inside_a_loop(jax):
    robot = ts.load(ts.demos.QUADRUPED, floating=True)
    q, v, tau = random_state(robot)
    function = ts.compile(robot.forward_dynamics).to_jax(q, v, tau)

    def scanned(v):
        return jax.lax.scan(lambda v, _: (function(q, v, tau), None), v, length=1)[0]

    for differentiate in (jax.jacfwd, jax.jacrev):
        close(jax.jit(differentiate(scanned))(v), robot.forward_dynamics_derivatives(q, v, tau)[1], 1e-12, floor=1)


def the_branch_not_taken_is_masked(jax):
    kernel = ts.compile(lambda x: np.where(x[0] > 0, np.sqrt(x[0]) * x[1], x[0] * x[1] ** 2) + np.maximum(x[1], 2))
    function = kernel.to_jax(np.zeros(2))
    for x in np.array([[-1.0, 2], [0, 3], [4, 1]]):
        close(jax.grad(function)(x), kernel.jacobian()(x), 1e-12, floor=1)
        for hessian in (jax.hessian(function), jax.jacrev(jax.grad(function))):
            close(hessian(x), kernel.jacobian().jacobian()(x), 1e-12, floor=1)


def precision_results_and_errors_follow_the_kernel(jax):
    kernel = ts.compile(lambda q, m: (pendulum().replace({"bob.mass": m}).forward_dynamics(q, q, q), q > 0))
    function = kernel.to_jax([0.0], 1.0)
    a, is_positive = function(np.float32([0.5]), np.float32([2, 0]))
    assert (a.dtype, is_positive.dtype, bool(np.isnan(a[1, 0]))) == (np.float32, bool, True)
    close(a[0], kernel([0.5], 2.0)[0], rtol=1e-5)
    with pytest.raises(ts.ArgumentError, match="q must have shape"):
        function(np.zeros(2), 1.0)
    pose = ts.compile(pendulum().pose).to_jax([0.0], "tip")
    close(pose(np.ones(1), "tip"), pose(np.ones(1)), 1e-12, floor=1)
    with pytest.raises(ts.ArgumentError, match="built in"):
        pose(np.ones(1), "bob")


def test_in_jax():
    run_with_jax(
        a_robots_kernel_agrees_under_jit_vmap_and_grad,
        every_operation_and_its_slopes_agree,
        a_legged_robots_dynamics_differentiate_both_ways_inside_a_loop,
        the_branch_not_taken_is_masked,
        precision_results_and_errors_follow_the_kernel,
    )


def test_without_jax_the_error_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    with pytest.raises(ts.TorsorError, match=r"pip install 'torsor\[jax\]'"):
        ts.compile(np.sin).to_jax(1.0)
