"""A joint's dry friction: F = friction + stiction·exp(−(v/stribeck_velocity)²) + load_friction·|load|."""

import math

from torsor.compiler import Buffer, Vec, compiled
from torsor.simulation.engine.drives import force_at
from torsor.simulation.engine.sim_model import Joints, Mechanism, SimModel
from torsor.simulation.engine.state import Settings, State
from torsor.simulation.engine.workspace import Drive, Workspace
from torsor.solver.rows import jacobian_times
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


@compiled
def tendon_losses(model: SimModel, state: State, work: Workspace, mechanism: Mechanism, k: int, v: Buffer[Vec]) -> Vec:
    """What the tendons' damping and friction put on a triple. A coupled motor loses that before its gear."""
    total = Vec(0, 0, 0)
    for g in range(mechanism.tendons.first, mechanism.tendons.stop):
        tendons = model.motors[g]
        damper = Drive(Vec(0, 0, 0), state.gains[g].kd, tendons.low, tendons.high)
        force = force_at(damper, jacobian_times(work.gears, tendons.blocks, v))
        for gear in work.gears[tendons.blocks.first : tendons.blocks.stop]:
            if gear.triple == k:
                total += force @ gear.block
    return total
