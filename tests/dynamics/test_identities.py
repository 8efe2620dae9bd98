"""Physical laws on random trees that have every type of joint. No other engine takes part."""

import numpy as np
import pytest

from tests.compare import close
from tests.robots import random_state, random_tree, rate
from tests.sampling import first
from torsor import spatial
from torsor.dynamics.aba import forward_dynamics
from torsor.dynamics.crba import mass_matrix
from torsor.dynamics.rnea import inverse_dynamics
from torsor.dynamics.tree import build_tree
from torsor.spatial.vectors import unskew

TREES = {
    "floating": {"seed": 2, "floating": True, "passive": True},
    "mimic": {"seed": 3, "mimic": True, "passive": True},
    "fixed": {"seed": 1},
}
FRAMES = ["tip", "link 5", "link 0"]


@pytest.fixture(params=first(2, TREES), scope="module")
def robot(request):
    return random_tree(**TREES[request.param])


@pytest.fixture(params=range(3))
def state(request, robot):
    return random_state(robot, request.param)


def test_difference_undoes_integrate(robot, state):
    q, v, _ = state
    close(robot.difference(q, robot.integrate(q, v / 2)), v / 2, 1e-11, floor=1)
    close(robot.integrate(robot.integrate(q, v / 3), v / 6), robot.integrate(q, v / 2), 1e-11, floor=1)


def test_velocity_is_the_rate_of_the_pose(robot, state):
    q, v, _ = state
    X, X_dot = robot.pose(q, FRAMES), rate(lambda q: robot.pose(q, FRAMES), robot, q, v)
    close(
        robot.velocity(q, v, FRAMES),
        np.hstack([unskew(X_dot[:, :3, :3] @ X[:, :3, :3].mT), X_dot[:, :3, 3]]),
        1e-8,
        floor=1,
    )
    local = spatial.inverse(X) @ X_dot
    close(
        robot.velocity(q, v, FRAMES, axes="local"),
        np.hstack([unskew(local[:, :3, :3]), local[:, :3, 3]]),
        1e-8,
        floor=1,
    )


@pytest.mark.parametrize("axes", ["world", "local"])
def test_the_jacobian_gives_the_velocity_and_has_its_rate(robot, state, axes):
    q, v, other = state
    close(robot.jacobian(q, FRAMES, axes=axes) @ other, robot.velocity(q, other, FRAMES, axes=axes), 1e-11, floor=1)
    J_dot = rate(lambda q: robot.jacobian(q, FRAMES, axes=axes), robot, q, v)
    close(robot.jacobian_dot(q, v, FRAMES, axes=axes), J_dot, 1e-8, floor=1)


def test_acceleration_is_the_rate_of_the_velocity(robot, state):
    q, v, a = state
    world = robot.acceleration(q, v, a, FRAMES)
    close(world, robot.jacobian(q, FRAMES) @ a + robot.jacobian_dot(q, v, FRAMES) @ v, 1e-11, floor=1)
    turned_back = world.reshape(-1, 2, 3) @ robot.pose(q, FRAMES)[:, :3, :3]
    close(robot.acceleration(q, v, a, FRAMES, axes="local"), turned_back.reshape(-1, 6), 1e-11, floor=1)


def test_kinetic_energy_is_that_of_the_links_and_the_rotors(robot, state):
    q, v, _ = state
    energy, places = 0.0, robot.model.coordinates.places
    for link, V in zip(robot.model.links, robot.velocity(q, v, robot.link_names, axes="local"), strict=True):
        centre = V[3:] + np.cross(V[:3], link.center_of_mass)
        energy += link.mass * centre @ centre / 2 + V[:3] @ link.inertia @ V[:3] / 2
    for joint in robot.model.joints:
        if joint.nv:
            energy += joint.armature @ (places[joint.name].multiplier * v[places[joint.name].v]) ** 2 / 2
    close(robot.kinetic_energy(q, v), energy, 1e-11, floor=1)
    close(v @ robot.mass_matrix(q) @ v / 2, energy, 1e-11, floor=1)


def test_the_equation_of_motion_is_the_sum_of_its_terms(robot, state):
    q, v, a = state
    terms = robot.mass_matrix(q) @ a + robot.coriolis_matrix(q, v) @ v + robot.gravity_torque(q)
    close(robot.inverse_dynamics(q, v, a), terms, 1e-11, floor=1)


def test_the_rate_of_the_mass_matrix_less_twice_coriolis_is_skew(robot, state):
    q, v, _ = state
    C = robot.coriolis_matrix(q, v)
    close(C + C.T, rate(robot.mass_matrix, robot, q, v), 1e-8, floor=1)


def test_gravity_and_springs_are_the_gradient_of_potential_energy(robot, state):
    q, v, _ = state
    close(
        (robot.gravity_torque(q) - robot.passive_torque(q, v)) @ v,
        rate(robot.potential_energy, robot, q, v),
        1e-8,
        floor=1,
    )


def test_power_equals_the_rate_of_energy(robot, state):
    q, v, tau = state
    a = robot.forward_dynamics(q, v, tau + robot.passive_torque(q, v))
    from_moving = rate(lambda q: robot.kinetic_energy(q, v) + robot.potential_energy(q), robot, q, v)
    close(from_moving + v @ robot.mass_matrix(q) @ a, tau @ v, 1e-7, floor=1)


def test_forward_dynamics_undoes_inverse_dynamics(robot, state):
    q, v, a = state
    close(robot.forward_dynamics(q, v, robot.inverse_dynamics(q, v, a)), a, 1e-10, floor=1)


def test_the_mass_matrix_is_symmetric_and_has_its_inverse(robot, state):
    M, inverse = robot.mass_matrix(state[0]), robot.inverse_mass_matrix(state[0])
    assert (M == M.T).all()
    assert (inverse == inverse.T).all()
    close(inverse @ M, np.eye(robot.nv), 1e-10, floor=1)


@pytest.mark.parametrize("axes", ["world", "local"])
def test_wrenches_act_through_the_transposed_jacobian(robot, state, axes):
    q, v, a = state
    wrenches = dict(zip(FRAMES, np.random.default_rng(0).normal(size=(3, 6)), strict=True))
    tau = robot.inverse_dynamics(q, v, a, wrenches=wrenches, axes=axes)
    pushed = sum(J.T @ w for J, w in zip(robot.jacobian(q, FRAMES, axes=axes), wrenches.values(), strict=True))
    close(tau + pushed, robot.inverse_dynamics(q, v, a), 1e-11, floor=1)
    if axes == "world":
        close(robot.forward_dynamics(q, v, tau, wrenches=wrenches), a, 1e-10, floor=1)


def test_the_centroidal_matrix_gives_the_momentum_of_the_links(robot, state):
    q, v, _ = state
    X, V, links = robot.link_poses(q), robot.velocity(q, v, robot.link_names, axes="local"), robot.model.links
    centre = sum(k.mass * spatial.transform_point(x, k.center_of_mass) for k, x in zip(links, X, strict=True))
    close(robot.center_of_mass(q), centre / robot.mass, 1e-11, floor=1)
    inertias = np.array([spatial.spatial_inertia(link.mass, link.center_of_mass, link.inertia) for link in links])
    X_CL = spatial.pose(-centre / robot.mass) @ X
    close(
        robot.centroidal_matrix(q) @ v,
        spatial.transform_force(X_CL, (inertias @ V[..., None])[..., 0]).sum(0),
        1e-11,
        floor=1,
    )
    close(robot.center_of_mass_jacobian(q) @ v, rate(robot.center_of_mass, robot, q, v), 1e-8, floor=1)


def test_each_link_obeys_newton_and_euler_under_its_reactions(robot, state):
    q, v, a = state
    joints, names, push = robot.model.joints, robot.link_names, np.arange(6.0)
    reactions = robot.reaction_wrenches(q, v, a, joints=[joint.name for joint in joints], wrenches={"link 5": push})
    X = dict(zip(names, robot.link_poses(q), strict=True))
    V, A = robot.velocity(q, v, names), robot.acceleration(q, v, a, names)
    for link, (w, _), (alpha, linear) in zip(robot.model.links, V.reshape(-1, 2, 3), A.reshape(-1, 2, 3), strict=True):
        if not any(joint.child == link.name for joint in joints):
            continue
        R, p = X[link.name][:3, :3], X[link.name][:3, 3]
        c, I = R @ link.center_of_mass, R @ link.inertia @ R.T
        force = link.mass * (linear + np.cross(alpha, c) + np.cross(w, np.cross(w, c)) - robot.gravity)
        total = push * (link.name == "link 5")
        for joint, wrench in zip(joints, reactions, strict=True):
            sign = (joint.child == link.name) - (joint.parent == link.name)
            total = total + sign * spatial.transform_force(spatial.pose(X[joint.child][:3, 3] - p), wrench)
        close(total, [*(I @ alpha + np.cross(w, I @ w) + np.cross(c, force)), *force], 1e-11, floor=1)


@pytest.mark.parametrize("seed", range(10, 30))
def test_the_algorithms_agree_on_plain_numbers_for_many_trees(seed):
    robot = random_tree(seed, mimic=seed % 2 == 1, floating=seed % 3 == 0)
    tree, (q, v, a) = build_tree(robot.model), random_state(robot)
    tau, M = inverse_dynamics(tree, q, v, a), mass_matrix(tree, q)
    assert np.linalg.eigvalsh(M)[0] > 0
    close(M @ a + inverse_dynamics(tree, q, v, 0 * a), tau, 1e-11, floor=1)
    close(forward_dynamics(tree, q, v, tau), a, 1e-9, floor=1)
