import numpy as np
import pytest
from scipy.special import ellipk

import torsor as ts
from tests.robots import pendulum
from torsor.model.configurations import start_pose
from torsor.simulation.free_motion import release


def slider(mass=2.0, **joint):
    """It falls along its axis."""
    return (
        ts.RobotBuilder().link("a", mass=mass).joint("j", "prismatic", "world", "a", axis=(0, 0, -1), **joint).build()
    )


def test_a_pendulum_has_the_elliptic_integrals_period():
    run = release(pendulum(length=0.9), np.array([2.0]), 4 * np.sqrt(0.9 / 9.81) * ellipk(np.sin(1.0) ** 2))
    np.testing.assert_allclose([run.q[-1], run.v[-1]], [[2], [0]], atol=1e-9)


def test_a_floating_robot_falls_with_its_centre_of_mass_and_keeps_its_energy():
    builder = ts.RobotBuilder().link("a", mass=1, inertia=(0.1, 0.2, 0.25))
    builder.link("b", mass=2, center_of_mass=(0.1, 0.2, 0), inertia=(0.1, 0.1, 0.1))
    robot = builder.joint("j", "ball", "a", "b", stiffness=3.0, spring_reference=(0.5, 0.4, 1)).build(floating=True)
    run = release(robot, robot.neutral(), 1.0, integrator="rk4")
    assert np.abs(run.v[:, :3]).max() > 1
    np.testing.assert_allclose(
        robot.center_of_mass(run.q[-1]) - robot.center_of_mass(run.q[0]), (0, 0, -9.81 / 2), atol=1e-9
    )
    np.testing.assert_allclose(run.energy, run.energy[0], rtol=1e-8)
    np.testing.assert_allclose(release(robot, robot.neutral(), 1.0).q[-1], run.q[-1], atol=1e-3)


def test_damping_gives_the_terminal_speed_however_light_the_link():
    for mass in (0.01, 1e-9):
        assert release(slider(mass, damping=5.0), np.zeros(1), 0.2).v[-1, 0] == pytest.approx(mass * 9.81 / 5)


def test_dry_friction_holds_or_takes_its_share():
    assert abs(release(slider(friction=20.0), np.zeros(1), 1.0).q[-1, 0]) < 1e-6
    for friction in (5.0, 19.6):
        assert release(slider(friction=friction), np.zeros(1), 1.0).v[-1, 0] == pytest.approx(9.81 - friction / 2)


def test_a_step_that_is_too_long_shows_in_the_energy():
    fine, coarse = (release(pendulum(), np.ones(1), 20.0, dt=dt).energy_error for dt in (1e-3, 0.5))
    assert fine < 1e-9 < 0.1 < coarse


def test_a_diverging_run_names_the_time_the_joint_and_the_cause():
    with pytest.raises(ts.SimulationError, match=r'at 0\.00\d s, in joint "j"\. RK4 cannot follow'):
        release(slider(1e-6, damping=5.0), np.zeros(1), 1.0, integrator="rk4")


def test_the_last_step_is_cut_to_end_on_time():
    run = release(slider(), np.zeros(1), 0.25, dt=0.1)
    assert run.t.tolist() == [0, 0.1, 0.2, 0.25]
    assert run.q[-1, 0] == pytest.approx(9.81 / 2 * 0.25**2)
    assert len(release(slider(), np.zeros(1), 0.3, dt=0.1).t) == 4


def test_a_run_starts_within_the_limits():
    assert start_pose(slider(lower=0.5, upper=1).model).tolist() == [0.5]


def test_a_run_too_long_to_record_is_refused():
    with pytest.raises(ts.ArgumentError, match="Simulate less time"):
        release(slider(), np.zeros(1), 1e9)
