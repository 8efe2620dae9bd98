"""Shows of model predictive control. In each, the load is a fifth heavier than its controller believes."""

from typing import Any

import numpy as np

from torsor.arguments import Array
from torsor.demos import ARM
from torsor.demos.registry import Check, Staged, show
from torsor.geometry import Box, Capsule, Cylinder, Sphere
from torsor.inertia import mass_properties
from torsor.planning import ILQR, MPC, MPPI, costs
from torsor.robot import Robot, RobotBuilder, load
from torsor.simulation.recording.recording import Recording
from torsor.simulation.simulation import Simulation
from torsor.simulation.world import World
from torsor.spatial import pose

HEAVIER = 1.2
_POLE, _RAIL = 0.6, 0.8  # Its length, and how far the cart can go each way.


def cart_pole(payload: float) -> Robot:
    """The pole is upright at zero, with a ball of this mass at its end."""
    cart = Box((0.24, 0.12, 0.1))
    rod = Capsule(0.012, _POLE)
    ball = Sphere(0.045)
    middle = pose((0, 0, _POLE / 2))
    end = pose((0, 0, _POLE))
    pole = mass_properties(rod, mass=0.1).transformed(middle) + mass_properties(ball, mass=payload).transformed(end)
    track: dict[str, Any] = {"axis": (1, 0, 0), "lower": -_RAIL, "upper": _RAIL, "effort": 15.0}
    return (
        RobotBuilder("cart-pole")
        .link("world", shapes=[(Box((2 * _RAIL + 0.24, 0.04, 0.02)), pose((0, 0, 0.74)))])
        .link("cart", mass_properties=mass_properties(cart, mass=1.0), shapes=cart)
        .link("pole", mass_properties=pole, shapes=[(rod, middle), (ball, end)])
        .joint("rail", "prismatic", "world", "cart", pose=pose((0, 0, 0.8)), **track)
        .joint("hinge", "continuous", "cart", "pole", pose=pose((0, -0.08, 0)), axis=(0, 1, 0), damping=0.002)
        .actuator("motor", "rail")
        .build()
    )


@show("swing-up", "MPC swings a pole up and balances it, with a weak motor on a short rail", seconds=4.0)
def _swing_up(error: float = HEAVIER) -> Staged:
    def upright(q: Array, v: Array) -> Array:
        return np.stack([2 * q[0], 2 * np.sin(q[1]), 2 * (1 - np.cos(q[1])), 0.2 * v[0], 0.1 * v[1]])

    optimizer = ILQR(
        cart_pole(0.3),
        steps=100,
        dt=0.02,
        integrator="rk4",
        running=[upright, costs.effort(0.02)],
        final=lambda q, v: 3 * upright(q, v),
        constraints=lambda q: _RAIL - 0.1 - np.stack([q[0], -q[0]]),
    )
    world = World()
    world.add_ground()
    world.add_robot("cart", cart_pole(0.3 * error), q={"hinge": np.pi}, self_collision=False)
    sim = Simulation(world)
    nudge = [3.0, 0.0]  # Hanging still, neither way is better than the other.
    sim["cart"].controller(MPC(optimizer, guess=nudge), period=0.01)

    def judge(run: Recording) -> list[Check]:
        x, angle = run["cart"].q.T
        tilt = np.abs(np.angle(np.exp(1j * angle[run.t >= run.t[-1] - 1]))).max()
        return [
            Check("The pole's furthest from upright in the last second", tilt, 0.01, "rad"),
            Check("The cart's distance from the middle at the end", x[-1], 0.01, "m"),
            Check("The cart's furthest from the middle", np.abs(x).max(), _RAIL - 0.05, "m"),
        ]

    return sim, judge


@show("arm-mpc", "MPC takes a payload to a goal, and brings it back there after a push", seconds=3.5)
def _arm_under_mpc(error: float = HEAVIER) -> Staged:
    def carrying(mass: float) -> Robot:
        ball = Sphere(0.05)
        payload = RobotBuilder("payload").link("payload", mass_properties=mass_properties(ball, mass=mass), shapes=ball)
        return load(ARM).attach(payload.build(), "tool", pose=pose((0.05, 0, 0)))

    robot = carrying(3.0)
    start = np.array([-0.8, -1.4, 1.6, 0, 1.0, 0])
    goal = np.array([0.5, 0.35, 0.25])

    def at_the_goal(q: Array, v: Array) -> tuple[Array, ...]:
        X = robot.pose(q, "payload")
        return 30 * (X[:3, 3] - goal), 5 * (X[:3, 0] - [0, 0, -1]), 0.5 * v

    optimizer = ILQR(robot, steps=30, dt=0.02, running=[at_the_goal, costs.smoothness(5e-3)], final=at_the_goal)
    world = World()
    world.add_ground()
    world.add_robot("arm", carrying(3.0 * error), q=start)
    sim = Simulation(world)
    mpc = MPC(optimizer, adaptation=0.15)
    pushed_at = 1.7

    def drive(t: Array, q: Array, v: Array, state: Any) -> tuple[Array, Any]:
        if abs(t - pushed_at) < sim.dt:
            sim["arm"].push((0, 0, 0, 60, -150, -60), 0.1, frame="payload")
        return mpc(t, q, v, state)

    def judge(run: Recording) -> list[Check]:
        gaps = np.linalg.norm(robot.pose(run["arm"].q, "payload")[:, :3, 3] - goal, axis=1)
        share = gaps[-1] / gaps[run.t > pushed_at].max()
        return [
            Check("The payload's distance from its goal before the push", gaps[run.t <= pushed_at][-1], 1e-3, "m"),
            Check("The same at the end", gaps[-1], 1e-3, "m"),
            Check("That, as a share of how far it was pushed", share, 0.01),
        ]

    sim["arm"].controller(drive, period=0.005)
    return sim, judge


@show("push-box", "MPPI finds its way round a box, and pushes it to a mark", seconds=7.0)
def _push_box(error: float = HEAVIER) -> Staged:
    finger = Cylinder(0.025, 0.06)
    goal = np.array([-0.3, 0.25])
    period = 0.1
    pusher = (
        RobotBuilder("pusher")
        .link("carriage", mass=0.1)
        .link("finger", mass_properties=mass_properties(finger, mass=0.3), shapes=finger)
        .joint("x", "prismatic", "world", "carriage", pose=pose((0, 0, 0.035)), axis=(1, 0, 0), effort=20.0)
        .joint("y", "prismatic", "carriage", "finger", axis=(0, 1, 0), effort=20.0)
        .build()
    )

    def simulation(mass: float, **options: Any) -> Simulation:
        world = World()
        world.add_ground()
        world.add_body("mark", Cylinder(0.06, 0.002), position=(*goal, 0), static=True, group=0, mask=0)
        world.add_body("box", Box((0.14, 0.14, 0.08)), mass=mass, position=(0, 0, 0.04))
        world.add_robot("pusher", pusher, q=(-0.2, -0.15))
        made = Simulation(world, **options)
        made["pusher"].servo(kd=100.0)
        return made

    def cost(run: Recording) -> Array:
        box = run["box"].q[..., :2]
        tip, speed, _ = run["pusher"]
        left = np.linalg.norm(goal - box, axis=-1, keepdims=True)
        behind = box - 0.11 * (goal - box) / (left + 1e-9)
        astray = np.linalg.norm(tip - behind, axis=-1) * np.minimum(left[..., 0] / 0.1, 1)
        return np.asarray(np.mean(left[..., 0] + 0.2 * astray + 0.02 * np.sum(speed**2, axis=-1), axis=-1))

    sim = simulation(1.0 * error)
    model = simulation(1.0, dt=0.02, worlds=48)
    options: dict[str, Any] = {"steps": 10, "period": period, "noise": 0.15, "lower": -0.4, "upper": 0.4, "seed": 0}
    mppi = MPPI(model, "pusher.target_velocity", cost, **options)

    def drive(*_: object) -> tuple[None, None]:
        sim["pusher"].target_velocity = mppi.step(sim)
        return None, None

    def judge(run: Recording) -> list[Check]:
        gaps = np.linalg.norm(run["box"].q[run.t >= run.t[-1] - 1, :2] - goal, axis=1)
        return [
            Check("The box's furthest from the mark in the last second", gaps.max(), 0.02, "m"),
            Check("How far it ever tips or lifts", np.ptp(run["box"].q[:, 2]), 2e-3, "m"),
        ]

    sim["pusher"].controller(drive, period=period)
    return sim, judge
