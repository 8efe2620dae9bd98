"""`torsor demo`."""

import time
import timeit
from collections.abc import Callable

import click
import numpy as np

from torsor.cli import options
from torsor.cli.display import progress, say, say_json
from torsor.cli.torques import say_demands
from torsor.demos import ARM
from torsor.errors import TorsorError
from torsor.inertia import MassProperties
from torsor.robot import Robot, load
from torsor.robot.sizing import Demand, demands, motor_torques
from torsor.simulation.free_motion import release

_ROWS, _SECONDS, _PAYLOAD = 4096, 10.0, 2.0
_REACH = np.array([1.2, -1.0, 1.4, 0.8, -0.9, 1.5])


@click.command()
@options.as_json
def demo(as_json: bool) -> None:
    """Load, compile, check and simulate the arm that comes with Torsor.

    \b
    Example:
      torsor demo
    """
    with progress("Compiling"):
        start = time.perf_counter()
        robot = load(ARM)
        rng = np.random.default_rng(0)
        Q, (V, A) = robot.random_configuration(rng, size=_ROWS), rng.normal(size=(2, _ROWS, robot.nv))
        q, v, a = Q[0], V[0], A[0]
        robot.inverse_dynamics(q, v, a)
        ready = time.perf_counter() - start
        mismatch = np.abs(robot.forward_dynamics(Q, V, robot.inverse_dynamics(Q, V, A)) - A).max()
        run = release(robot, _REACH / 4, _SECONDS, dt=2.5e-4)
        drift = np.abs(run.energy / run.energy[0] - 1).max()
        found = _size_motors(robot.attach(MassProperties(_PAYLOAD), "tool"))
    call = _seconds(lambda: robot.inverse_dynamics(q, v, a), 2000)
    row = _seconds(lambda: robot.inverse_dynamics(Q, V, A), 5) / _ROWS
    if not (mismatch < 1e-9 and drift < 1e-6):
        raise TorsorError(f"The compiled code fails its checks here: mismatch {mismatch:.1e}, drift {drift:.1e}.")

    if as_json:
        times = {"first_call_seconds": ready, "call_seconds": call, "row_seconds": row}
        peaks = dict(zip(robot.joint_names, found["torque"].peak, strict=True))
        say_json({"file": str(ARM), **times, "mismatch": mismatch, "energy_drift": drift, "peak_torques": peaks})
        return
    say(f"Loaded and compiled {ARM} in {ready:.2f} s: {robot.nv} joints, {robot.mass:g} kg.\n")
    say(f"Inverse dynamics takes {call * 1e9:.0f} ns for one state, and {row * 1e9:.0f} ns a row in a batch.")
    say(f"Forward dynamics undoes it to {mismatch:.0e} on {_ROWS:,} random states.")
    say(f"Swinging freely for {_SECONDS:g} s, the arm keeps its energy to {drift:.0e}.\n")
    say(f"What its motors need for a reach of 1 s with {_PAYLOAD:g} kg at the tool:\n")
    say_demands(list(robot.joint_names), found)
    say("\nTry your own robot with `torsor info FILE.urdf`.")


def _size_motors(robot: Robot) -> dict[str, Demand]:
    """Along a minimum-jerk reach from neutral."""
    t = np.linspace(0, 1, 501)
    path = np.polynomial.Polynomial([0, 0, 0, 10, -15, 6])
    q, v, a = (np.outer(path.deriv(order)(t), _REACH) for order in range(3))
    return demands(robot, t, v, motor_torques(robot, q, v, a))


def _seconds(call: Callable[[], object], count: int) -> float:
    return min(timeit.repeat(call, number=count, repeat=7)) / count
