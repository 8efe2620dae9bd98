"""iLQR and MPC in a world with contact."""

import pickle

import numpy as np
import pytest

import torsor as ts
from tests.compare import close
from tests.worlds import G, floor
from torsor.planning import ILQR, MPC, costs


def ram_and_box(gap=0.0, mass=1.0):
    ram = ts.RobotBuilder("ram").link("tip", mass=0.5, shapes=ts.Sphere(0.02))
    ram.joint("rail", "prismatic", "world", "tip", pose=ts.pose((-0.12 - gap, 0, 0.02)), axis=(1, 0, 0), effort=30.0)
    world = floor(friction=0.3)
    world.add_robot("ram", ram.build(), friction=0.0)
    world.add_body("box", ts.Box((0.2, 0.2, 0.04)), mass=mass, position=(0, 0, 0.02), friction=0.3)
    return world


def at_the_goal(box_q, box_v, goal):
    return 100 * (box_q[:1] - goal), 3 * box_v


def test_the_least_effort_that_slides_a_box_has_its_closed_form():
    """The end is linear in the forces, by the time that each has to go. The least Σ τ² has τ in proportion to that."""
    ends = {"final_equalities": lambda box_q: box_q[0] - 0.2}
    plan = ILQR(ram_and_box(), steps=20, dt=0.01, running=costs.effort(), upper=60.0, **ends).solve(guess=10.0)
    to_go = 0.2 - (np.arange(20) + 0.5) * 0.01
    expected = to_go * (0.2 * 1.5 + 0.3 * G * 0.2**2 / 2) / (0.01 * to_go @ to_go)
    assert plan.success
    close(plan.tau[:, 0], expected, rtol=2e-3)


def test_smoothing_finds_a_contact_and_the_plan_is_the_simulators_own_motion():
    world = ram_and_box(gap=0.02)
    terms = {"running": costs.effort(1e-3), "final": at_the_goal, "parameters": {"goal": 0.1}}
    assert ILQR(world, steps=15, dt=0.04, **terms).solve()["box"].q[-1, 0] == pytest.approx(0, abs=1e-9)
    sim = ts.Simulation(world, dt=0.01)
    plan = ILQR(sim, steps=15, dt=0.04, smoothing=0.02, **terms).solve(iterations=60)
    assert sim.time == 0
    close(plan["box"].q[-1, 0], 0.1, 2e-3)
    plan = pickle.loads(pickle.dumps(plan))
    close(sim.rollout(plan.controls, hold=plan.hold)["box"].q, plan["box"].q, 1e-9)
    close(plan.torque(0.08, plan.q[2], plan.v[2]), plan.tau[2])
    assert plan.a.shape == plan.v.shape


def test_bounds_that_are_not_symmetric_and_a_constraint_on_the_command_hold():
    sim = ts.Simulation(ram_and_box(), dt=0.01)
    sim["ram"].servo(kd=300.0)
    planner = ILQR(
        sim,
        command="ram.target_velocity",
        steps=10,
        dt=0.05,
        running=lambda u: 0.01 * u,
        final=lambda box_q: 100 * (box_q[:1] - 1.0),
        constraints=lambda t, u: 0.1 + t - u,
        lower=0.05,
        upper=0.3,
    )
    plan = planner.solve({"box": [0, 0, 0.02, 1, 0, 0, 0]}, {"ram": 0.05})
    close(plan.tau[:, 0], np.minimum(0.1 + plan.t[:-1], 0.3), 1e-3)


def test_mpc_pushes_a_box_that_is_heavier_than_it_believes_to_a_goal_that_changes():
    model, sim = ts.Simulation(ram_and_box(), dt=0.01), ts.Simulation(ram_and_box(gap=0.01, mass=1.5))
    for each in (model, sim):
        each["ram"].servo(kd=200.0)
    terms = {"running": [at_the_goal, lambda u: 10 * u], "parameters": {"goal": 0.05}, "smoothing": 0.01}
    mpc = MPC(ILQR(model, command="ram.target_velocity", steps=8, dt=0.05, lower=-0.2, upper=0.2, **terms))
    for goal in (0.05, 0.12):
        mpc.parameters["goal"] = goal
        for _ in range(25):
            sim["ram"].target_velocity = mpc.step(sim)
            sim.step(50)
        close(sim["box"].q[0], goal, 5e-3)


def delayed():
    sim = ts.Simulation(ram_and_box())
    sim.set("ram.delay", 0.01)
    return sim


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda **o: ILQR(ram_and_box(), command="box.torque", **o), "ram.torque"),
        (lambda **o: ILQR(floor(), **o), "0 actuated robots"),
        (lambda **o: ILQR(ram_and_box(), effort=3.0, **o), "lower and upper"),
        (lambda **o: ILQR(ram_and_box(), **o | {"dt": 0.0015}), "whole number of steps"),
        (lambda **o: ILQR(ram_and_box(), **o | {"running": costs.smoothness()}), "box_q"),
        (lambda **o: ILQR(ts.Simulation(ram_and_box(), worlds=2), **o), "batch"),
        (lambda **o: ILQR(delayed(), **o), "delay"),
        (lambda **o: ILQR(ram_and_box(), **o).solve({"bx": 0}), "box"),
        (lambda **o: MPC(ILQR(ram_and_box(), **o), adaptation=0.1), "touches nothing"),
        (lambda **o: ILQR(ts.load(ts.demos.ARM), smoothing=0.01, **o), "are for a World"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ts.ArgumentError, match=message):
        call(steps=2, dt=0.01, running=costs.effort())


def test_a_plan_has_a_push_only_for_as_long_as_that_lasts():
    sim = ts.Simulation(ram_and_box(gap=0.3), dt=0.005)
    sim["ram"].push([0, 0, 0, -3, 0, 0], 0.2)
    planner = ILQR(sim, steps=10, dt=0.04, running=lambda u: 0.01 * u, final=lambda ram_q: 100 * (ram_q + 0.1))
    for _ in range(2):
        plan = planner.solve({"ram": sim["ram"].q}, {"ram": sim["ram"].v}, t=sim.time)
        sim.rollout(plan.controls, hold=plan.hold)
        close(sim["ram"].q, plan["ram"].q[-1], 1e-9)
