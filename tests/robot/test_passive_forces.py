"""A robot's queries, its plans and its controllers have the tendons and the friction that a simulation has."""

import mujoco
import numpy as np
import pytest

import torsor as ts
from tests.compare import close
from torsor.planning import ILQR, costs, feasibility, minimum_jerk, retime

LAW = {"damping": 0.3, "friction": 0.4, "load_friction": 0.15}


def forearm(*, effort=np.inf):
    """Three joints with a gearbox each. The last two turn one rotor, and a spring runs from the world to the hand."""
    builder = ts.RobotBuilder("forearm")
    for k, axis in enumerate([(0, 0, 1), (0, 1, 0), (1, 0, 0)]):
        builder.link(f"l{k}", mass=2.0, center_of_mass=(0.15, 0.05, 0), inertia=(0.02, 0.03, 0.04))
        parent, X = f"l{k - 1}" if k else "world", ts.pose((0.3, 0, 0.1))
        builder.joint(f"j{k}", "revolute", parent, f"l{k}", pose=X, axis=axis, effort=effort, **LAW)
    builder.tendon("motor", {"j1": 0.8, "j2": -1.0}, armature=0.2, damping=1.5, friction=0.7)
    builder.tendon("spring", ["world", "l2"], stiffness=20.0, rest_length=0.5, damping=4.0, friction=1.0)
    return builder.build()


def simulated(robot, dt, **options):
    world = ts.World()
    world.add_robot("it", robot)
    return ts.Simulation(world, dt=dt, **options)


def test_a_rotor_on_two_branches_and_a_string_are_as_in_mujoco(tmp_path):
    text = """<mujoco><worldbody><site name="a" pos="0 0 1"/>
      <body><joint name="a" axis="0 1 0"/><geom size="0.05" pos="0.2 0 0"/>
        <body pos="0.3 0 0"><joint name="b" axis="1 0 0"/><geom size="0.05" pos="0 0.1 0"/>
          <site name="b" pos="0 0.2 0"/></body>
        <body pos="0 0.3 0"><joint name="c" type="slide"/><geom size="0.05"/></body></body></worldbody>
      <tendon><fixed armature="0.3" damping="2" stiffness="5" springlength="0.1">
          <joint joint="a" coef="0.8"/><joint joint="b" coef="1"/></fixed>
        <spatial stiffness="30" damping="3" springlength="0.4 0.6"><site site="a"/><site site="b"/></spatial>
      </tendon></mujoco>"""
    (tmp_path / "wrist.xml").write_text(text)
    robot, model = ts.load(tmp_path / "wrist.xml"), mujoco.MjModel.from_xml_string(text)
    data, (q, v, tau) = mujoco.MjData(model), np.random.default_rng(0).normal(size=(3, 3))
    data.qpos, data.qvel, data.qfrc_applied = q, v, tau
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT
    mujoco.mj_forward(model, data)
    mujoco.mj_energyPos(model, data)
    close(robot.potential_energy(q), data.energy[0], 1e-10)
    close(robot.passive_torque(q, v), data.qfrc_passive, 1e-10)
    close(robot.forward_dynamics(q, v, tau + data.qfrc_passive), data.qacc, 1e-9)


def test_a_rotor_across_branches_keeps_the_identities_of_the_dynamics():
    builder = ts.RobotBuilder()
    for k, mass in enumerate((1.0, 2.0, 3.0)):
        builder.link(f"l{k}", mass=mass).joint(f"j{k}", "prismatic", "world", f"l{k}")
    gears = np.array([2.0, -1.0, 0.5])
    robot = builder.tendon("rotor", dict(zip(("j0", "j1", "j2"), gears, strict=True)), armature=0.7).build()
    M, (q, v, a) = np.diag([1.0, 2, 3]) + 0.7 * np.outer(gears, gears), np.random.default_rng(0).normal(size=(3, 3))
    close(robot.mass_matrix(q), M)
    close(robot.inverse_mass_matrix(q), np.linalg.inv(M))
    close(robot.inverse_dynamics(q, v, a), M @ a)
    close(robot.forward_dynamics(q, v, M @ a), a)
    close(robot.inverse_dynamics_derivatives(q, v, a)[2], M)
    close(robot.kinetic_energy(q, v), v @ M @ v / 2)
    close(robot.regressor(q, v, a) @ robot.inertial_parameters(), M @ a)


def test_the_torque_that_the_queries_give_for_a_motion_gives_that_motion_in_a_simulation():
    robot, (q, v, a) = forearm(), np.random.default_rng(0).normal(size=(3, 8, 3))
    tau = robot.inverse_dynamics(q, v, a) - robot.passive_torque(q, v, a=a)
    close(robot.forward_dynamics(q, v, tau + robot.passive_torque(q, v, tau=tau)), a, 1e-9)
    close(robot.passive_torque(q, v), robot.passive_torque(q, v, a=0 * a))
    sim = simulated(robot, 1e-5, worlds=8)
    sim["it"].q, sim["it"].v, sim["it"].torque = q, v, tau
    sim.step()
    close((sim["it"].v - v) / 1e-5, a, 0.01)
    with pytest.raises(ts.ArgumentError, match="either a or tau"):
        robot.passive_torque(q, v, a=a, tau=tau)


def test_a_plan_of_ilqr_plays_in_a_simulation_with_no_feedback():
    robot, start = forearm(), np.array([0.0, 0.3, 0.2])
    speed = np.array([1.0, -0.8, 0.9])
    optimizer = ILQR(robot, steps=100, dt=0.002, running=[costs.effort(1e-6), lambda v: v - speed], integrator="rk4")
    plan = optimizer.solve(start, 0.8 * speed)
    sim = simulated(robot, 2e-4)
    sim["it"].q, sim["it"].v = start, 0.8 * speed
    run = sim.rollout({"it.torque": plan.tau[:80]}, hold=10)
    close(run["it"].v[-1], plan.v[80], 0.01)


@pytest.mark.parametrize("jerk", [None, 2000.0])
def test_a_retimed_motion_uses_its_efforts_and_no_more(jerk):
    robot = forearm(effort=25.0)
    motion = retime(robot, [(0, 0.3, 0.2), (0.8, -0.5, 1.5), (1.0, 0.6, 0.9)], jerk=jerk)
    found = feasibility(robot, motion)
    assert found.feasible
    assert found.usage["effort"].max() > 0.99


def test_a_tendon_takes_its_closed_form_share_of_a_move():
    """The mass is 2 + 0.5·2² = 4, and friction takes 1·2 of the effort of 6 on the way up to speed."""
    builder = ts.RobotBuilder().link("load", mass=2.0).joint("rail", "prismatic", "world", "load", effort=6.0)
    robot = builder.tendon("belt", {"rail": 2.0}, armature=0.5, friction=1.0).build()
    assert retime(robot, [[0.0], [3.0]]).duration == pytest.approx(np.sqrt(2 * 3 * (4 / 4 + 4 / 6)), rel=2e-3)


def differential(**joint):
    """Two slides of 1 kg, which two motors of 1 N drive by their sum and their difference."""
    builder = ts.RobotBuilder().link("x", mass=1.0).link("y", mass=1.0)
    builder.joint("x", "prismatic", "world", "x", effort=2.0, **joint)
    builder.joint("y", "prismatic", "world", "y", effort=2.0, **joint)
    for name, sign in (("left", 1.0), ("right", -1.0)):
        builder.actuator(name, {"x": 1.0, "y": sign}, force_range=(-1, 1))
    return builder.build()


def test_two_joints_that_share_their_motors_cannot_both_have_all_of_them():
    robot, both = differential(), [(0, 0), (1.0, 1.0)]
    assert retime(robot, [(0, 0), (1.0, 0)]).duration == pytest.approx(2 / np.sqrt(2), rel=1e-3)
    assert retime(robot, both).duration == pytest.approx(2, rel=1e-3)  # The left one does it all.
    hasty = retime(robot, both, effort=2.001)
    assert {violation.joint for violation in feasibility(robot, hasty, tolerance=0.01).violations} == {"left"}
    rubbing = differential(friction=0.2, damping=0.1, load_friction=0.1)
    assert feasibility(rubbing, retime(rubbing, [(0, 0), (1, 0.5), (0.5, 1.5)]))
    plan = ILQR(robot, steps=20, dt=0.05, running=costs.effort(1e-3), final=lambda q: q - 5).solve(np.zeros(2))
    close(plan.tau[0], (1, 1), 1e-3)


def test_computed_torque_makes_up_for_all_of_the_losses():
    robot, motion = forearm(), minimum_jerk([(0, 0.3, 0.2), (1.0, -0.5, 1.5)], 1.0)
    sim = simulated(robot, 1e-3)
    sim["it"].q = motion.sample(0.0)[0]
    sim["it"].controller(ts.control.ComputedTorque(robot).as_controller(motion))
    run = sim.rollout(steps=1000)
    close(run["it"].q, motion.sample(run.t)[0], 1e-3)
