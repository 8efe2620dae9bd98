"""What `torsor demo` does with no name: it loads, compiles, checks, times and simulates the bundled robots."""

import time
import timeit
from collections.abc import Callable

import numpy as np

from torsor.cli.display import progress, say, say_json
from torsor.cli.torques import say_demands
from torsor.demos import ARM
from torsor.demos.catalog import SHOWS
from torsor.demos.shows import FEET, REACH
from torsor.errors import TorsorError
from torsor.inertia import MassProperties
from torsor.planning import minimum_jerk
from torsor.robot import Robot, load
from torsor.robot.motor_sizing import Demand, demands, motor_torques
from torsor.simulation.recording.recording import Recording
from torsor.simulation.simulation import Simulation
from torsor.simulation.world import World

_ROWS, _SECONDS, _PAYLOAD = 4096, 10.0, 2.0


def tour(as_json: bool, write: Callable[[Recording], dict[str, str]]) -> dict[str, str]:
    """Runs the tour. `write` is given the quadruped's drop, and gives the files that it made of it, as this does."""
    with progress("Compiling"):
        start = time.perf_counter()
        robot = load(ARM)
        rng = np.random.default_rng(0)
        Q = robot.random_configuration(rng, size=_ROWS)
        V, A = rng.normal(size=(2, _ROWS, robot.nv))
        q, v, a = Q[0], V[0], A[0]
        robot.inverse_dynamics(q, v, a)
        ready = time.perf_counter() - start
        mismatch = np.abs(robot.forward_dynamics(Q, V, robot.inverse_dynamics(Q, V, A)) - A).max()
        found = _size_motors(robot.attach(MassProperties(_PAYLOAD), "tool"))
    drift = _swing(robot)
    drop, borne, creep, step = _drop_quadruped()
    call = _seconds(lambda: robot.inverse_dynamics(q, v, a), 2000)
    row = _seconds(lambda: robot.inverse_dynamics(Q, V, A), 5) / _ROWS
    if not (mismatch < 1e-9 and drift < 1e-6 and abs(borne - 1) < 1e-4 and creep < 1e-5):
        figures = f"mismatch {mismatch:.1e}, drift {drift:.1e}, weight borne {borne:.6f}, creep {creep:.1e}"
        raise TorsorError(f"The compiled code fails its checks here: {figures}.")

    files = write(drop)
    if as_json:
        times = {"first_call_seconds": ready, "call_seconds": call, "row_seconds": row, "step_seconds": step}
        peaks = dict(zip(robot.joint_names, found["torque"].peak, strict=True))
        checks = {"mismatch": mismatch, "energy_drift": drift, "weight_borne": borne, "creep": creep}
        say_json({"file": str(ARM), **times, **checks, "peak_torques": peaks, **files})
        return files
    say(f"Loaded and compiled {ARM} in {ready:.2f} s: {robot.nv} joints, {robot.mass:g} kg.\n")
    say(f"Inverse dynamics takes {call * 1e9:.0f} ns for one state, and {row * 1e9:.0f} ns a row in a batch.")
    say(f"Forward dynamics undoes it to {mismatch:.0e} on {_ROWS:,} random states.")
    say(f"Swinging freely for {_SECONDS:g} s, the arm keeps its energy to {drift:.0e}.\n")
    say(f"What its motors need for a reach of 1 s with {_PAYLOAD:g} kg at the tool:\n")
    say_demands(list(robot.joint_names), found)
    say(f"\nA quadruped drops 0.2 m on to its servos, is shoved sideways, and stands: {step * 1e6:.1f} µs a step.")
    say(f"Its feet bear {borne:.6%} of its weight, and creep {creep * 1e9:.2f} nm in {_SECONDS:g} s.")
    return files


def _swing(arm: Robot) -> float:
    """How much of its energy it gains or loses."""
    world = World()
    world.add_robot("arm", arm, q=REACH / 4)
    q, v, _ = Simulation(world, dt=2.5e-4, integrator="rk4").rollout(steps=round(_SECONDS / 2.5e-4))["arm"]
    energy = arm.kinetic_energy(q, v) + arm.potential_energy(q)
    return float(np.abs(energy / energy[0] - 1).max())


def _drop_quadruped() -> tuple[Recording, float, float, float]:
    """The drop. Then, once it has settled: the part of its weight that is borne, a foot's creep, and a step's time."""
    show = SHOWS["quadruped"]
    sim, _ = show.stage()
    drop = sim.rollout(steps=round(show.seconds / sim.dt), contacts=True)
    dog = sim["dog"]
    steps = round(_SECONDS / sim.dt)
    before = dog.pose(FEET)
    start = time.perf_counter()
    sim.step(steps)
    step = (time.perf_counter() - start) / steps
    creep = np.abs(dog.pose(FEET) - before)[:, :3, 3].max()
    return drop, dog.contact_wrench()[5] / (9.81 * dog.robot.mass), creep, step


def _size_motors(robot: Robot) -> dict[str, Demand]:
    """Sizes the motors for a minimum-jerk reach from neutral."""
    t = np.linspace(0, 1, 501)
    q, v, a = minimum_jerk([0 * REACH, REACH], 1.0).sample(t)
    return demands(robot, t, v, motor_torques(robot, q, v, a))


def _seconds(call: Callable[[], object], count: int) -> float:
    return min(timeit.repeat(call, number=count, repeat=7)) / count
