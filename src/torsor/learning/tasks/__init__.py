"""The tasks that come with Torsor."""

from torsor.learning.tasks.arms import ArmPush, ArmReach
from torsor.learning.tasks.cart_pole import CartPole
from torsor.learning.tasks.legged.velocity import LeggedVelocity
from torsor.learning.tasks.quadruped import QuadrupedVelocity

__all__ = ["ArmPush", "ArmReach", "CartPole", "LeggedVelocity", "QuadrupedVelocity"]
