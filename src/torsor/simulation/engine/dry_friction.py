"""A joint's dry friction: F = friction + stiction·exp(−(v/stribeck_velocity)²) + load_friction·|load|."""

import math

from torsor.compiler import Vec, compiled
from torsor.simulation.engine.sim_model import Joints
from torsor.simulation.engine.state import Settings
from torsor.spatial.compiled import largest, where


@compiled
def is_coulomb(joints: Joints) -> bool:
    """Whether the friction of a triple is the same at any speed and load."""
    return largest(joints.stiction + joints.load_friction) == 0


@compiled
def friction_against(joints: Joints, settings: Settings, v: Vec, force: Vec, way: Vec) -> Vec:
    """F, for joints that slide the way of `way`, which is ±1, while their motors give `force`.

    The load is what the losses leave of that force: load = force − damping·v − way·F, which is solved for F.
    """
    x = v / where(joints.stiction, joints.stribeck_velocity, Vec(1, 1, 1))
    unloaded = settings.friction + joints.stiction * Vec(
        math.exp(-x.x * x.x), math.exp(-x.y * x.y), math.exp(-x.z * x.z)
    )
    left = force - settings.damping * v - way * unloaded
    return unloaded + joints.load_friction * abs(left) / (
        way * joints.load_friction * Vec(1, 1, 1).copysign(left) + 1.0
    )
