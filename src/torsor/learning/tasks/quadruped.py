"""The velocity task for the bundled quadruped, in the plainest form."""

import numpy as np

from torsor.arguments import Array
from torsor.demos import QUADRUPED, STANDING
from torsor.geometry import HeightField
from torsor.learning.distributions import Uniform
from torsor.learning.randomization import Ranges
from torsor.learning.tasks.legged.rewards import TERMS
from torsor.learning.tasks.legged.velocity import LeggedVelocity
from torsor.simulation.simulation import Simulation
from torsor.terrain import Grid

_HEIGHT = 0.34  # It is built with its feet just off the ground.
_WEIGHTS = {"tracking": 1.0, "turning": 0.5, "bouncing": -2.0, "rocking": -0.05, "torque": -0.32, "action_rate": -0.01}


class QuadrupedVelocity(LeggedVelocity):
    """`LeggedVelocity` for the bundled quadruped, with actions of ±1, one array to observe, and no gait imposed."""

    action_bounds = (-1.0, 1.0)
    action_size = 12
    name = "dog"

    def __init__(self, *, terrain: Grid | HeightField | None = None, self_collision: bool = False) -> None:
        super().__init__(
            QUADRUPED,
            terrain=terrain,
            posture=STANDING["quadruped"],
            kp=40.0,
            kd=1.0,
            action_scale=0.3,
            weights=dict.fromkeys(TERMS, 0.0) | _WEIGHTS,
            self_collision=self_collision,
        )
        self.posture = np.concatenate([[0.0, 0.0, _HEIGHT], self.posture[3:]])

    def ranges(self) -> Ranges:
        """Those of `LeggedVelocity`, and a ground that may bounce a little."""
        return {**super().ranges(), "ground.restitution": Uniform(0.0, 0.1), "dog.damping": Uniform(0.0, 0.05)}

    def observe(self, sim: Simulation) -> Array:
        groups = super().observe(sim)
        assert isinstance(groups, dict)
        return np.hstack(list(groups.values()))
