"""The tasks that come with Torsor."""

from torsor.learning.task import Task
from torsor.learning.tasks.arms import ArmPush, ArmReach
from torsor.learning.tasks.cart_pole import CartPole
from torsor.learning.tasks.quadruped import QuadrupedVelocity

__all__ = ["TASKS", "ArmPush", "ArmReach", "CartPole", "QuadrupedVelocity"]

TASKS: dict[str, type[Task]] = {kind.__name__: kind for kind in (CartPole, ArmReach, ArmPush, QuadrupedVelocity)}
