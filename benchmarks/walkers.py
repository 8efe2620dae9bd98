"""The robots that trot and walk, set on the ground with their gaits, and what it is to survive a push."""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np

import torsor as ts
from benchmarks.robots import G1, GO2

FRICTION, PERIOD = 0.8, 0.002
PUSH_SECONDS, RECOVERY_SECONDS = 0.1, 4.0
_PAWS = ("FL_foot", "FR_foot", "RL_foot", "RR_foot")


class Walker(NamedTuple):
    name: str
    path: Path
    feet: tuple[str, ...]
    speed: float
    push: float  # The change of speed that it must survive.

    @functools.cache  # noqa: B019
    def load(self) -> ts.Robot:
        return ts.load(self.path, floating=True)

    def stage(self, **options: object) -> tuple[ts.Simulation, ts.control.Trot | ts.control.Walk]:
        """It stands, as "robot", with self-collision on."""
        kind = ts.control.Trot if len(self.feet) == 4 else ts.control.Walk
        gait, world = kind(self.load(), self.feet, friction=FRICTION), ts.World()
        world.add_ground(friction=FRICTION)
        world.add_robot("robot", self.load(), q=gait.posture, friction=FRICTION)
        sim = ts.Simulation(world, **options)
        sim["robot"].controller(gait, period=PERIOD)
        return sim, gait


QUADRUPEDS = Walker("quadruped", ts.demos.QUADRUPED, _PAWS, 0.5, 0.5), Walker("Go2", GO2.path, _PAWS, 0.5, 0.5)
BIPEDS = (
    Walker("biped", ts.demos.BIPED, ("left_foot", "right_foot"), 0.3, 0.2),
    Walker("G1", G1.path, ("left_ankle_roll_link", "right_ankle_roll_link"), 0.3, 0.2),
)


def survives(sim: ts.Simulation, gait: ts.control.Trot | ts.control.Walk, change: np.ndarray) -> bool:
    """Pushes the base with the impulse that changes the whole robot's velocity by `change`, (2,).

    It survives if the base never sinks by a third or tilts by 45°, and if over the last four steps it keeps within
    0.1 m/s of the velocity that it was told.
    """
    robot = sim["robot"]
    robot.push((0, 0, 0, *(robot.robot.mass * np.asarray(change) / PUSH_SECONDS), 0), PUSH_SECONDS)
    q = sim.rollout(steps=round(RECOVERY_SECONDS / sim.dt), every=10)["robot"].q
    upright = ts.spatial.rotation.from_quaternion(q[:, 3:7])[:, 2, 2]
    rows = round(4 * gait.step_time / (10 * sim.dt))
    error = (q[-1, :2] - q[-1 - rows, :2]) / (rows * 10 * sim.dt) - gait.velocity[:2]
    return q[:, 2].min() > 2 / 3 * gait.posture[2] and upright.min() > np.sqrt(0.5) and np.linalg.norm(error) < 0.1


def moments(sim: ts.Simulation, gait: ts.control.Trot | ts.control.Walk, count: int) -> list[ts.Snapshot]:
    """Evenly over a stride, which is two steps."""
    found = []
    for _ in range(count):
        found.append(sim.snapshot())
        sim.step(round(2 * gait.step_time / count / sim.dt))
    return found
