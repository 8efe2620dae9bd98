"""Derivatives against central differences, on random trees that have every type of joint, and against Pinocchio."""

import dataclasses

import numpy as np
import pinocchio as pin
import pytest

import torsor as ts
from benchmarks.robots import G1, GO2, UR5
from tests.compare import close
from tests.mechanisms import ring
from tests.robot.test_against_pinocchio import SWAP, peer
from tests.robots import chain, random_state, random_tree, rate
from tests.sampling import first, only
from torsor.interop import to_pinocchio


def partly_weightless():
    model = random_tree(4, floating=True).model
    links = (dataclasses.replace(link, gravity_scale=(1, 0, 0.4)[k % 3]) for k, link in enumerate(model.links))
    return ts.Robot(dataclasses.replace(model, links=tuple(links)))


ROBOTS = {
    "fixed": lambda: random_tree(1),
    "mimic": lambda: random_tree(3, mimic=True, passive=True),
    "floating and partly weightless": partly_weightless,
    "four-bar": ts.demos.four_bar,
    "ring": lambda: ring("point", simple=True),
}


@pytest.fixture(params=only(lambda _, name: name not in ("fixed", "ring"), ROBOTS), scope="module")
def robot(request):
    return ROBOTS[request.param]()


@pytest.fixture
def state(robot):
    q, v, a = random_state(robot)
    return (robot.assemble(robot.integrate(robot.neutral(), 0.1 * v)) if robot.loops else q), v, a


def by_q(function, robot, q):
    return np.moveaxis(rate(function, robot, q, np.eye(robot.nv), h=2e-4), 0, -1)


def by_vector(function, x):
    """Of a function that is at most quadratic."""
    return np.moveaxis(function(x + np.eye(len(x))) - function(x - np.eye(len(x))), 0, -1) / 2


@pytest.mark.parametrize("name", ["inverse_dynamics", "forward_dynamics"])
def test_derivatives_of_the_dynamics_are_their_slopes(robot, state, name):
    (q, v, a), function = state, getattr(robot, name)
    slopes = getattr(robot, f"{name}_derivatives")(q, v, a)
    close(slopes[0], by_q(lambda q: function(q, v, a), robot, q), 1e-8, floor=1e-300)
    close(slopes[1], by_vector(lambda v: function(q, v, a), v), 1e-10, floor=1e-300)
    close(slopes[2], by_vector(lambda a: function(q, v, a), a), 1e-10, floor=1e-300)


@pytest.mark.parametrize("axes", ["world", "local"])
def test_derivatives_of_frames_are_their_slopes(robot, state, axes):
    (q, v, _), frames = state, robot.frame_names[::-4]
    close(robot.pose_derivative(q, frames), by_q(lambda q: robot.pose(q, frames), robot, q), 1e-9, floor=1e-300)
    slopes = robot.velocity_derivatives(q, v, frames, axes=axes)
    close(slopes[0], by_q(lambda q: robot.velocity(q, v, frames, axes=axes), robot, q), 1e-9, floor=1e-300)
    close(slopes[1], robot.jacobian(q, frames, axes=axes), 1e-10, floor=1e-300)
    close(robot.velocity_derivatives(q, v, frames[0], axes=axes), [slope[0] for slope in slopes], 1e-10, floor=1e-300)


def test_derivatives_of_the_momentum_are_its_slopes(robot, state):
    q, v, _ = state
    expected = by_q(lambda q: robot.centroidal_matrix(q) @ v, robot, q), robot.centroidal_matrix(q)
    close(robot.centroidal_derivatives(q, v), expected, 1e-9, floor=1e-300)


def test_the_regressor_times_any_parameters_is_the_inverse_dynamics(robot, state):
    Y, link = robot.regressor(*state), robot.link_names[-1]
    other = robot.replace({f"{link}.mass": 7.0, f"{link}.inertia": (1, 2, 2), f"{robot.joint_names[-1]}.armature": 3})
    for each in (robot, other):
        close(Y @ each.inertial_parameters(), each.inverse_dynamics(*state), 1e-10, floor=1e-300)
    close(robot.regressor(*state, links=link), Y[:, -robot.nv - 10 : -robot.nv], 1e-10, floor=1e-300)
    assert other.inertial_parameters(links=link)[0] == 7


@pytest.mark.parametrize("vendor", first(2, [UR5, GO2, G1]), ids=lambda vendor: vendor.name)
def test_they_agree_with_pinocchio(vendor):
    robot = vendor.load()
    (model, data, P), (q, v, a) = peer(vendor.path, robot), random_state(robot)
    pq, pv, pa, _ = to_pinocchio(robot, q, v, a)
    for ours, theirs in zip(
        robot.inverse_dynamics_derivatives(q, v, a) + robot.forward_dynamics_derivatives(q, v, a),
        [x.copy() for f in (pin.computeRNEADerivatives, pin.computeABADerivatives) for x in f(model, data, pq, pv, pa)],
        strict=True,
    ):
        close(P @ ours @ P.T, theirs, 1e-10, floor=1e-300)
    if vendor is GO2:
        close(
            robot.centroidal_derivatives(q, v)[0][SWAP] @ P.T,
            pin.computeCentroidalDynamicsDerivatives(model, data, pq, pv, pa)[0],
            1e-10,
            floor=1e-300,
        )
        Y = pin.computeJointTorqueRegressor(model, data, pq, pv, pa)
        close(P @ robot.regressor(q, v, a, links="base"), Y[:, [0, 1, 2, 3, 4, 5, 7, 6, 8, 9]], 1e-10, floor=1e-300)


def test_an_unknown_link_and_too_long_a_chain_are_refused():
    with pytest.raises(ts.ArgumentError, match='no link "tip"'):
        random_tree(1).regressor(*random_state(random_tree(1)), links="tip")
    for query in ("inverse_dynamics_derivatives", "forward_dynamics_derivatives", "regressor"):
        with pytest.raises(ts.ModelError, match="limit"):
            getattr(chain(400), query)(*np.zeros((3, 400)))
