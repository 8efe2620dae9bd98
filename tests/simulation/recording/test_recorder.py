"""Recordings that a Python controller starts, stops or takes in the middle of a call."""

import numpy as np
import pytest

from tests.compare import close
from tests.worlds import alone, slider

TORQUES = np.linspace(1, 2, 10)[:, None]


def at_step(sim, robot, step, action):
    """Has a controller that gives no torque do something, once."""

    def control(t, q, v, state):
        if round(t / sim.dt) == step:
            action()
        return None, None

    robot.controller(control)


@pytest.mark.parametrize(
    "action",
    [lambda sim: sim.rollout(steps=0), lambda sim: sim.stop_recording(), lambda sim: sim.start_recording()],
    ids=["a rollout of no steps, as a picture takes", "stop_recording", "start_recording"],
)
def test_a_rollout_keeps_its_controls_and_its_rows_whatever_a_controller_records(action):
    (sim, robot), (control, _) = alone(slider()), alone(slider())
    sim.start_recording()
    at_step(sim, robot, 3, lambda: action(sim))
    run, wanted = (each.rollout({f"{robot.name}.torque": TORQUES}) for each in (sim, control))
    close(run.t, wanted.t, 0)
    close(run[robot.name].q, wanted[robot.name].q, 0)
    close(run[robot.name].applied_torque[1:], TORQUES)


@pytest.mark.parametrize("replaces_one", [False, True])
def test_a_recording_that_a_controller_starts_has_every_later_step(replaces_one):
    (sim, robot), (control, twin) = alone(slider()), alone(slider())
    robot.torque = twin.torque = 1.0
    if replaces_one:
        sim.start_recording()
    at_step(sim, robot, 3, sim.start_recording)
    sim.step(10)
    sim.step(5)
    close(sim.stop_recording()[robot.name].q, control.rollout(steps=15)[twin.name].q[3:], 0)
