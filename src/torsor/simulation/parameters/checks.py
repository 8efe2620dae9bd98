"""Refuses a value that a parameter cannot have, and a parameter that would have no effect."""

import numpy as np

from torsor.arguments import Array
from torsor.errors import ArgumentError
from torsor.model.surfaces import VECTORS
from torsor.simulation.build.entity_layout import EntityLayout
from torsor.simulation.build.world_arrays import WorldArrays, check_delay
from torsor.simulation.parameters.lookup import OF_ACTUATORS, Parameter, find, is_of_shapes

NOT_SCALAR = ("gravity", "wind", "center_of_mass", "inertia", *VECTORS)
DELAYS = ("delay", "latency", "actuator_delay")
_SIGNED = (*NOT_SCALAR, "bias", "actuator_gain")
_UNBOUNDED = ("effort", "velocity", "stiffness")
_OF_MOTORS = ("kp", "kd", "strength", "effort", "velocity")


def require_effect(states: WorldArrays, name: str) -> None:
    """Refuses a parameter that no value of could change the motion."""
    if reason := why_idle(states, find(states, name)):
        raise ArgumentError(f"{name} would have no effect, since {reason}.")


def why_idle(states: WorldArrays, parameter: Parameter) -> str | None:
    """Why a parameter has no effect, if it has none."""
    field, _, where, _, entity = parameter
    if states.layout.is_runge_kutta and (is_of_shapes(field, where) or field == "velocity"):
        return 'rk4 has no contact and no speed limits. Use integrator="auto"'
    if field == "restitution" and np.isfinite(states["materials"]["stiffness"][0, where[0]]).all():
        return "a soft surface bounces by its stiffness and damping"
    if field in _OF_MOTORS and entity is not None:
        velocities = 3 * where[0] + where[1]
        gears = states.layout.motors.gears[_actuators_blocks(states, entity)]
        is_geared = gears["block"][:, where[1]].any(axis=2) & (gears["triple"][:, None] == where[0])
        if not (
            entity.tree_kernels.tree.actuated[velocities - entity.v.start].any()
            or (field not in ("kp", "kd") and is_geared.any())
        ):
            return "it has no actuator. Name the joint in add_robot's actuated"
    if field in OF_ACTUATORS and entity is not None:
        chosen = [entity.robot.model.actuators[k] for k in 3 * (where[0] - entity.spans["motors"].start) + where[1]]
        if field == "actuator_lag" and all(actuator.integrates for actuator in chosen):
            return "an actuator that integrates has no lag"
        if field in ("actuator_kp", "actuator_kd") and all(actuator.adhesion for actuator in chosen):
            return "adhesion has no length. Set actuator_gain"
        if field == "actuator_kp" and all(actuator.frame and not actuator.reference for actuator in chosen):
            return "an actuator on a frame has a length only with a reference. Set actuator_gain"
        if not any(a.adhesion or any(map(np.any, (a.gear, *a.gears.values()))) for a in chosen):
            return "the actuator acts on nothing"
    return None


def _actuators_blocks(states: WorldArrays, entity: EntityLayout) -> slice:
    spans = states.layout.sim_model["motors"]["blocks"][entity.spans["motors"]]
    return slice(spans["first"][0], spans["stop"][-1]) if len(spans) else slice(0)


def check(field: str, name: str, numbers: Array, dt: float) -> None:
    if field not in _UNBOUNDED and not np.isfinite(numbers).all():
        raise ArgumentError(f"{name} must be finite.")
    if field not in _SIGNED and (numbers < 0).any():
        raise ArgumentError(f"{name} cannot be negative, but is {numbers.min():g}.")
    if field == "stiffness" and not (numbers > 0).all():
        raise ArgumentError(f"{name} must be above 0, or inf for a rigid surface, not {numbers.min():g}.")
    if field == "restitution" and (numbers > 1).any():
        raise ArgumentError(f"{name} is a ratio of speeds from 0 to 1, not {numbers.max():g}.")
    if field == "friction_direction" and not numbers.any(axis=-1).all():
        raise ArgumentError(f"{name} cannot be zero.")
    if field == "active" and not np.isin(numbers, (0, 1)).all():
        raise ArgumentError(f"{name} must be True or False.")
    if field in DELAYS:
        check_delay(numbers, dt, name)
    if field == "inertia":
        rounding = 1e-9 * np.abs(numbers).max(axis=(-2, -1))
        if (np.abs(numbers - numbers.mT).max(axis=(-2, -1)) > rounding).any() or (
            np.linalg.eigvalsh(numbers)[:, 0] < -rounding
        ).any():
            raise ArgumentError(f"{name} must be a symmetric matrix with no negative moment.")
