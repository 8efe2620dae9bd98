"""A linkage whose file has 1.57 for a quarter turn is planned as one that has π/2."""

import numpy as np

import torsor as ts
from tests.compare import close
from tests.mechanisms import rounded_parallelogram
from torsor.planning import ILQR, costs, differential_inverse_kinematics, inverse_kinematics

ROUNDED, EXACT, SWUNG = rounded_parallelogram(1.57), rounded_parallelogram(np.pi / 2), np.array([0.6, -0.6, 0.6])


def test_inverse_kinematics_finds_the_pose_that_the_linkage_has():
    target = ROUNDED.pose(SWUNG, "tip")
    reach = inverse_kinematics(ROUNDED, "tip", target, q0=np.zeros(3))
    assert reach.success
    close(reach.q, SWUNG, 1e-5)
    q = np.zeros(3)
    for _ in range(40):
        q = q + 0.01 * differential_inverse_kinematics(ROUNDED, "tip", target, q, dt=0.01)
    close(q, SWUNG, 1e-5)


def test_ilqr_finds_the_torques_of_the_exact_linkage():
    terms = {"running": costs.effort(), "final_equalities": lambda q, v: (q[0] - 0.6, v[0])}
    rounded, exact = (ILQR(robot, steps=50, dt=0.01, **terms).solve(np.zeros(3)) for robot in (ROUNDED, EXACT))
    assert rounded.success
    close(rounded.tau, exact.tau, 1e-3)


def test_a_traced_mass_leaves_the_linkage_free():
    def acceleration(mass):
        return ROUNDED.replace({"bar.mass": mass}).forward_dynamics(SWUNG, np.zeros(3), np.zeros(3))

    close(ts.compile(acceleration)(np.array(1.0)), EXACT.forward_dynamics(SWUNG, np.zeros(3), np.zeros(3)), 1e-9)
