import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.optimize import minimize

import torsor as ts
from torsor.demos.predictive import cart_pole
from torsor.planning import ILQR, costs, feasibility, minimum_jerk

ARM, START = ts.load(ts.demos.ARM), np.array([-0.8, -1.4, 1.6, 0, 1.0, 0])


def slider(**joint):
    builder = ts.RobotBuilder("slider").link("load", mass=2.0)
    return builder.joint("rail", "prismatic", "world", "load", axis=(1, 0, 0), **joint).build()


def arrives(q, v):
    return q - 1, v


@pytest.fixture(scope="module")
def reaching():
    def tool(q):
        return ARM.pose(q, "tool")[:3, 3]

    def clearance(q):
        return np.linalg.norm(tool(q) - [0.5, -0.05, 0.35]) - 0.2

    return ILQR(
        ARM,
        steps=50,
        dt=0.02,
        running=[costs.effort(1e-3), costs.smoothness(1e-2)],
        constraints=clearance,
        final_equalities=lambda q, v, goal: (tool(q) - goal, v),
        parameters={"goal": [0.5, 0.35, 0.25]},
        velocity={"pan": 1.6},
        effort={"shoulder": 25.0},
    )


@pytest.mark.parametrize("as_squares", [False, True])
def test_one_step_gives_riccatis_solution_to_a_linear_problem(as_squares):
    robot = (
        ts.RobotBuilder("masses")
        .link("first", mass=1.0)
        .link("second", mass=0.5)
        .joint("driven", "prismatic", "world", "first", axis=(1, 0, 0), damping=0.7)
        .joint("sprung", "prismatic", "first", "second", axis=(1, 0, 0), stiffness=9.0, damping=0.2)
        .actuator("motor", "driven")
        .build()
    )
    dt, steps, (C, E) = 0.05, 40, np.random.default_rng(0).normal(size=(2, 5, 5))
    M = np.array([[1.5, 0.5], [0.5, 0.5]])
    by_v = np.linalg.solve(M + dt * np.diag([0.7, 0.2]), np.c_[-dt * np.diag([0, 9.0]), M, [dt, 0]])
    F = np.vstack([np.eye(2, 5) + dt * by_v, by_v])
    P, gains = E[:, :4].T @ E[:, :4], []
    for _ in range(steps):
        Q = dt * C.T @ C + F.T @ P @ F
        gains.insert(0, -Q[4, :4] / Q[4, 4])
        P = Q[:4, :4] + np.outer(Q[:4, 4], gains[0])

    def finish(residual):
        return residual if as_squares else residual @ residual

    running = ts.compile(lambda q, v, tau: finish(C @ np.concatenate([q, v, tau[:1]])))
    optimizer = ILQR(
        robot, steps=steps, dt=dt, running=running, final=lambda v, q: finish(E[:, :4] @ np.hstack([q, v]))
    )
    x = np.array([1.0, -0.3, 0.2, 0.5])
    found = optimizer.solve(x[:2], x[2:])
    assert (found.success, found.iterations) == (True, 2)  # The second only sees that nothing is left to gain.
    assert found.cost == pytest.approx(x @ P @ x, rel=1e-12)
    assert np.allclose(found.gains[:, 0], gains, rtol=1e-10, atol=1e-12)
    assert np.allclose(found.tau[:, 0], np.sum(gains * np.c_[found.q, found.v][:-1], axis=1), atol=1e-11)
    assert not found.tau[:, 1].any()
    assert found.torque(found.t[3], found.q[3] + 0.1, found.v[3])[0] == pytest.approx(
        found.tau[3, 0] + 0.1 * sum(gains[3][:2])
    )


def test_bounds_and_constraints_give_the_optimum_of_the_whole_quadratic_program():
    builder = ts.RobotBuilder("stack").link("first", mass=1.0).link("second", mass=0.5)
    builder.joint("a", "prismatic", "world", "first", axis=(1, 0, 0), effort=4.0, velocity=0.8)
    robot = builder.joint("b", "prismatic", "first", "second", axis=(1, 0, 0), effort=1.0, upper=0.3).build()
    dt, steps = 0.1, 15

    def motion(u):
        v = dt * np.cumsum(u.reshape(-1, 2) @ robot.inverse_mass_matrix([0, 0]), axis=0)
        return dt * np.cumsum(v, axis=0), v

    def total(u):
        q = motion(u)[0]
        return dt * (2 + np.sum((q[:-1] - 1) ** 2) + 0.01 * u @ u) + np.sum((q[-1] - 1) ** 2)

    def room(u):
        q, v = motion(u)
        return np.concatenate([0.3 - q[:, 1], 0.8 - v[:, 0], 0.8 + v[:, 0], 3.0 - u[::2] - u[1::2]])

    options = {"bounds": [(-4, 4), (-1, 1)] * steps, "constraints": {"type": "ineq", "fun": room}, "tol": 1e-12}
    best = minimize(total, np.zeros(2 * steps), method="SLSQP", options={"maxiter": 500}, **options)
    terms = {"running": [lambda q: q - 1, costs.effort(0.01)], "final": lambda q: q - 1}
    optimizer = ILQR(robot, steps=steps, dt=dt, constraints=lambda tau: 3.0 - tau.sum(), **terms)
    found = optimizer.solve(0.0, tolerance=1e-10, constraint_tolerance=1e-8)
    assert found.success
    assert found.cost == pytest.approx(best.fun, rel=1e-7)
    assert np.allclose(found.tau.ravel(), best.x, atol=2e-3)
    assert np.allclose([found.q[:, 1].max(), found.v[:, 0].max(), found.tau.sum(axis=1).max()], [0.3, 0.8, 3.0])


@pytest.mark.parametrize(("floating", "integrator"), [(True, "euler"), (False, "rk4")])
def test_a_steps_model_has_the_slopes_of_the_step(floating, integrator):
    builder = ts.RobotBuilder("bent").link("a", mass=2.0, inertia=(0.1, 0.2, 0.25))
    builder.link("b", mass=1.0, center_of_mass=(0.2, 0, 0.1), inertia=(0.02, 0.03, 0.04))
    builder.joint(
        "j", "revolute" if floating else "ball", "a", "b", pose=ts.pose((0, 0.3, 0)), damping=0.3, friction=0.1
    )
    robot, rng = builder.build(floating=floating), np.random.default_rng(0)
    running = [costs.smoothness(), costs.energy(), lambda q, tau: robot.pose(q, "b")[2, :] @ np.ones(4) * tau[-1]]
    stages = ILQR(robot, steps=1, dt=0.05, running=running, integrator=integrator)._stages
    q, v, u = robot.random_configuration(rng), rng.normal(size=robot.nv), rng.normal(size=len(stages.controls.driven))
    given, n = np.zeros(1 + robot.nv), 2 * robot.nv

    advance = ts.compile(stages._advance, shapes={"penalties": (3, 0), "K": (len(u), n)})

    def step(z):
        x = np.append(robot.integrate(q, z[: robot.nv]), v + z[robot.nv : n])
        return advance(x, given, np.zeros((3, 0)), x, u + z[n:], 0 * u, np.zeros((len(u), n)), 0.0)

    def change(h):
        (x0, _, cost0, _), (x1, _, cost1, _) = step(-h), step(h)
        return [*robot.difference(x0[: robot.nq], x1[: robot.nq]), *(x1 - x0)[robot.nq :], cost1[0] - cost0[0]]

    F, g, _ = stages.expand(np.append(q, v), given, np.zeros((3, 0)), u)
    assert np.allclose(np.vstack([F, g]).T, np.array([change(h) for h in 1e-6 * np.eye(len(g))]) / 2e-6, atol=1e-5)


def test_a_steps_curvature_is_that_of_its_squares_however_long_their_rows(reaching):
    rng, still = np.random.default_rng(0), np.zeros((3, len(reaching._stages.labels[0])))
    still[2] = 1  # No penalty.
    v, u, given = rng.normal(size=6), rng.normal(size=6), np.zeros(10)
    F, _, H = reaching._stages.expand(np.append(START, v)[None], given, still, u)
    by_z = (F[0, 6:] - np.eye(6, 18, 6)) / 0.02  # The acceleration's 18 slopes. Those of a torque are one.
    assert np.allclose(H[0], 2 * 0.02 * (1e-2 * by_z.T @ by_z + 1e-3 * np.diag(np.arange(18) >= 12)))


def test_the_ready_made_costs_have_their_closed_forms():
    def least(*running):
        optimizer = ILQR(slider(), steps=100, dt=0.02, running=running, final_equalities=arrives, integrator="rk4")
        found = optimizer.solve(0.0, constraint_tolerance=1e-6)
        assert found.success
        return found

    smooth = least(costs.smoothness(3.0))
    assert smooth.cost == pytest.approx(3 * 12 / 2**3, rel=1e-3)  # A cubic.
    assert least(costs.effort([0.5])).cost == pytest.approx(0.5 * 2**2 * 12 / 2**3, rel=1e-3)
    thrifty = least(costs.energy(softness=0.01), costs.effort(1e-3))  # It coasts, and pays twice its kinetic energy.
    assert thrifty.v.max() < 0.58 < 0.74 < smooth.v.max()
    assert thrifty.cost == pytest.approx(2 * thrifty.v.max() ** 2, rel=0.1)


def test_an_arm_goes_round_an_obstacle_within_its_limits(reaching):
    found = reaching.solve(START)
    tool = ARM.pose(found.q, "tool")[:, :3, 3]
    assert found.success
    assert np.allclose([*tool[-1], *found.v[-1]], [0.5, 0.35, 0.25, *[0] * 6], atol=1e-4)
    assert np.linalg.norm(tool - [0.5, -0.05, 0.35], axis=1).min() == pytest.approx(0.2, abs=1e-4)
    report = feasibility(ARM, pickle.loads(pickle.dumps(found)), velocity={"pan": 1.6}, effort={"shoulder": 25.0})
    assert report.feasible
    assert report.usage["velocity"][0] == pytest.approx(1, abs=1e-3)
    assert reaching.solve(START, guess=found).iterations <= 3
    assert reaching.solve(START, guess=minimum_jerk(found.q[::5], 1.0)).cost == pytest.approx(found.cost, rel=1e-3)
    with ThreadPoolExecutor(2) as pool:
        assert all(np.array_equal(again.tau, found.tau) for again in pool.map(reaching.solve, [START] * 2))


def test_what_cannot_be_done_or_is_cut_short_is_no_success(reaching):
    assert not reaching.solve(START, iterations=3)
    far = ILQR(slider(effort=1.0), steps=20, dt=0.05, running=costs.effort(), final_equalities=arrives).solve(0.0)
    assert not far.success
    assert far.violation > 0.5
    assert "At 1 s, entry 0 of arrives is unmet by 0.7" in far.message
    sharp = ILQR(slider(), steps=5, dt=0.1, running=lambda v: np.linalg.norm(v)).solve(0.0)
    assert not sharp.success
    assert "At 0 s a cost or a constraint has no derivative" in sharp.message


def test_the_simulator_follows_a_swing_up_with_its_feedback():
    robot = cart_pole(0.3)
    terms = {"running": costs.effort(), "final_equalities": lambda q, v: (q, v)}
    terms["constraints"] = lambda q: 0.5 - q[0] ** 2  # Clear of the stops, which would push.
    found = ILQR(robot, steps=100, dt=0.02, integrator="rk4", **terms).solve({"hinge": np.pi})
    assert found.success
    world = ts.World()
    world.add_robot("cart", robot, q=found.q[0], self_collision=False)
    blind = ts.Simulation(world).rollout({"cart.torque": found.tau[:50]}, hold=20)
    assert np.abs(blind["cart"].q - found.q[:51]).max() < 2e-3
    sim = ts.Simulation(world)
    sim["cart"].controller(lambda t, q, v, _: (found.torque(t, q, v), None), period=0.02)
    sim["cart"].v = 0.05
    assert np.allclose(sim.rollout(steps=2000)["cart"].q[-1], 0, atol=0.01)


def test_a_parameter_may_change_with_each_step():
    terms = {"running": [lambda q, goal: q - goal, costs.effort(1e-9)], "parameters": {"goal": 0.0}}
    wave = 1 - np.cos(np.linspace(0, 6, 51))
    found = ILQR(slider(), steps=50, dt=0.02, **terms).solve(0.0, t=5.0, parameters={"goal": wave})
    assert np.allclose(found.q[:-1, 0], wave[:-1], atol=5e-3)
    assert found.t[[0, -1]].tolist() == [5, 6]


def test_a_cost_that_curves_downwards_still_leads_to_a_minimum():
    optimizer = ILQR(slider(), steps=20, dt=0.1, running=costs.effort(1e-4), final=lambda q: np.cos(q[0]))
    found = optimizer.solve(0.1)
    assert found.success
    assert np.cos(found.q[-1, 0]) == pytest.approx(-1, abs=1e-3)


def test_strong_damping_and_friction_are_stable_and_are_paid_for():
    robot = slider(damping=1000.0, friction=3.0)
    found = ILQR(robot, steps=20, dt=0.05, running=lambda v: v - 2.0, final=lambda v: v - 2.0).solve(0.0)
    assert found.tau[5:, 0] == pytest.approx(2003, rel=1e-4)


def test_a_closed_loop_is_driven_by_its_crank():
    robot = ts.demos.four_bar()
    start = robot.assemble(robot.neutral())
    terms = {"running": costs.effort(), "final_equalities": lambda q, v: (q[0] - start[0] - 1, v[0])}
    optimizer = ILQR(robot, steps=100, dt=0.005, **terms)
    with pytest.raises(ts.RobotPhysicsError, match="leaves a loop open"):
        optimizer.solve(start + np.eye(3)[0])
    found = optimizer.solve(start)
    assert found.success
    assert np.allclose(found.q[-1], robot.assemble(found.q[-1], hold="crank"), atol=0.02)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"running": ()}, "nothing to make least"),
        ({"running": lambda x, u: x}, 'takes "x", but may take only "t", "dt", "q"'),
        ({"final": costs.effort()}, 'in final, takes "tau"'),
        ({"running": 3.0}, "a function or a list"),
        ({"running": lambda q: q if q[0] > 0 else -q}, r"test_ilqr.py:\d+: .*np.where"),
        ({"running": lambda q: None}, "None|nothing"),
        ({"running": costs.effort([1, 2])}, "weight must be"),
        ({"constraints": lambda q: q > 0}, "true or false"),
        ({"steps": 10**9}, "steps must be a whole number from 1"),
        ({"dt": 0}, "positive"),
        ({"effort": 0}, "no actuated joint"),
        ({"integrator": "verlet"}, "one of"),
        ({"parameters": {"q": 1}}, "cannot be a parameter"),
    ],
)
def test_a_bad_problem_is_explained(options, message):
    with pytest.raises(ts.ArgumentError, match=message):
        ILQR(slider(), **({"steps": 5, "dt": 0.1, "running": costs.effort()} | options))


def test_a_bad_start_is_explained(reaching):
    for options, message in (
        ({"v": np.nan}, "NaN"),
        ({"parameters": {"gaol": 0}}, 'Did you mean "goal"'),
        ({"parameters": {"goal": [1, 2]}}, r"shape \(3,\), or \(51, 3\)"),
        ({"guess": np.zeros((7, 6))}, r"\(50, 6\)"),
        ({"v": 1e4}, "diverges at step"),
    ):
        with pytest.raises(ts.TorsorError, match=message):
            reaching.solve(START, **options)
    with pytest.raises(ts.RobotPhysicsError, match="NaN or infinite"):
        ILQR(slider(), steps=5, dt=0.1, running=lambda q: np.log(q)).solve(-1.0)
