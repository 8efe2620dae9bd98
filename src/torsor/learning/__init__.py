"""Training over the doubt that remains: domain randomisation, Gymnasium environments, and runs on many machines."""

from importlib.util import find_spec as _find_spec
from typing import TYPE_CHECKING

from torsor.errors import TorsorError as _TorsorError
from torsor.learning.batch_rollouts import rollouts
from torsor.learning.distributions import LogUniform, Normal, Uniform
from torsor.learning.pushes import Pushes
from torsor.learning.randomization import Randomizer
from torsor.learning.sweeps import sweep
from torsor.learning.task import Task
from torsor.learning.tasks import ArmPush, ArmReach, CartPole, LeggedVelocity, QuadrupedVelocity

__all__ = [
    "ArmPush",
    "ArmReach",
    "CartPole",
    "Env",
    "LeggedVelocity",
    "LogUniform",
    "Normal",
    "Pushes",
    "QuadrupedVelocity",
    "Randomizer",
    "Task",
    "Uniform",
    "VectorEnv",
    "rollouts",
    "sweep",
]

if TYPE_CHECKING or _find_spec("gymnasium"):  # At once, since gymnasium.make counts on an import to register names.
    from torsor.learning import registry as _registry  # noqa: F401
    from torsor.learning.environments import Env, VectorEnv
else:

    class Env:
        """Stands in for the environments, so that only making one needs the extra."""

        def __init__(self, *arguments, **options):
            raise _TorsorError("Environments need Gymnasium. Install it with: pip install 'torsor[rl]'")

    VectorEnv = Env
