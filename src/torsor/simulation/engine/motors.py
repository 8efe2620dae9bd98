"""The forces of a model's own actuators and of its tendons, and the actuators' delays, lags and integrators."""

import math

import numpy as np

from torsor.compiler import Buffer, Mat, Vec, compiled, compiled_loop
from torsor.simulation.engine.drives import commands_now, divided, force_at, implicit_damping, scaled_limit
from torsor.simulation.engine.joint_rows import motor_home
from torsor.simulation.engine.sim_model import MOTOR_ROWS, Mechanism, Motors, SimModel
from torsor.simulation.engine.state import State
from torsor.simulation.engine.workspace import Drive, Workspace
from torsor.solver.rows import jacobian_times
from torsor.spatial.compiled import largest, where

_NO_LIMIT = 1e200  # Stands for an infinite effort, which a gear of zero would turn into NaN.
_STEADY = 1e-5  # Per second. An activation that changes faster keeps its mechanism awake.


@compiled_loop
def drive_motors(model: SimModel, state: State, work: Workspace, m: int, v: Buffer[Vec], h: float) -> bool:
    """Adds the forces that are known now, and leaves the others for rows. Says whether any actuator needs a row."""
    mechanism = model.mechanisms[m]
    _find_lengths(model, work, mechanism, v)
    commands = work.commands[mechanism.commands.first :]
    has_rows = False
    for g in range(mechanism.motors.first, mechanism.tendons.stop):
        blocks = model.motors[g].blocks
        rate = jacobian_times(work.gears, blocks, v)
        is_actuator = g < mechanism.motors.stop
        if is_actuator:
            whole = _actuate(model, state, work, g, _control(model, state, m, g, commands), h, True)
        else:
            whole = _stretch(model, state, work, g, rate, h)
        give = h if blocks.first < blocks.stop else 0.0
        work.pulls[g], work.motors[g] = divided(whole, rate, Vec(give, give, give))
        forces = work.applied if is_actuator else work.forces
        for gear in work.gears[blocks.first : blocks.stop]:
            forces[gear.triple] += work.pulls[g] @ gear.block
        has_rows |= is_actuator and largest(work.motors[g].damping) > 0
    return has_rows


@compiled_loop
def report_pulls(model: SimModel, state: State, work: Workspace, m: int, v: Buffer[Vec], h: float) -> None:
    """Adds a substep's pulls to the impulses that sensors read. It ends at the velocity v, and rk4's has no h.

    An actuator's is what its law gives, before any joint's effort. It is kept in place of a stop's, since it has none.
    """
    mechanism = model.mechanisms[m]
    time = h if h else model.h
    for g in range(mechanism.motors.first, mechanism.motors.stop):
        blocks = model.motors[g].blocks
        old, new = jacobian_times(work.gears, blocks, work.v), jacobian_times(work.gears, blocks, v)
        control = _control(model, state, m, g, work.commands[mechanism.commands.first :])
        force = force_at(_actuate(model, state, work, g, control, h, False), where(work.motors[g].damping, new, old))
        work.impulses[motor_home(mechanism, g)] += time * force
    for g in range(mechanism.tendons.first, mechanism.tendons.stop):
        work.impulses[motor_home(mechanism, g) + MOTOR_ROWS - 1] += time * work.pulls[g]


@compiled
def pull_at_rest(model: SimModel, state: State, work: Workspace, m: int, g: int) -> Vec:
    """The forces of a triple of actuators at a rate of zero. Those with no length need no pose to have been taken."""
    control = _control(model, state, m, g, commands_now(model, state, m))
    return force_at(_actuate(model, state, work, g, control, 0.0, False), Vec(0, 0, 0))


@compiled
def _find_lengths(model: SimModel, work: Workspace, mechanism: Mechanism, v: Buffer[Vec]) -> None:
    first, stop = mechanism.motors.first, mechanism.tendons.stop
    if mechanism.transmission is None:
        for g in range(first, stop):
            work.lengths[g] = (
                jacobian_times(work.gears, model.motors[g].blocks, work.positions) + model.motors[g].offset
            )
        return
    mechanism.transmission(
        q=work.middle[mechanism.q.first :],
        v=v[mechanism.triples.first :],
        lengths=work.lengths[first:],
        curvatures=work.curvatures[first:],
        moments=work.moments[model.motors[first].blocks.first :],
    )
    for t in range(model.motors[first].blocks.first, model.motors[stop - 1].blocks.stop):
        work.gears[t].block = work.moments[t]


@compiled
def _actuate(model: SimModel, state: State, work: Workspace, g: int, control: Vec, h: float, is_held: bool) -> Drive:
    """force = gain·u + bias − kp·length − kd·rate, for the input u at the middle of the step.

    If it `is_held`, the one actuator of a joint also keeps within that joint's effort.
    """
    motors = model.motors[g]
    gains = state.gains[g]
    u = _activation(motors, gains.lag, state.activations[g], control, model.h / 2)
    gain = gains.gain * where(motors.is_position, gains.kp, where(motors.is_velocity, gains.kd, Vec(1, 1, 1)))
    kp, kd = gains.kp - motors.length_slope * u, gains.kd - motors.rate_slope * u
    push = gain * u + motors.bias - kp * work.lengths[g]
    if largest(motors.period) > 0:
        push -= kp * _whole_periods(gains.gain * u - work.lengths[g], motors.period)
    share = _joints_mean(state, work, motors, False)
    most = Vec(1, 1, 1) * math.inf
    if is_held:
        most = where(motors.sole_gear, _joints_mean(state, work, motors, True) / motors.sole_gear, most)
    low, high = motors.low.max(-most).min(most), motors.high.max(-most).min(most)
    return Drive(share * push, share * implicit_damping(kp, kd, h), scaled_limit(low, share), scaled_limit(high, share))


@compiled
def _whole_periods(length: Vec, period: Vec) -> Vec:
    """The multiple of the period that is nearest to a length, or 0 where there is no period."""
    turns = length / where(period, period, Vec(1, 1, 1)) + 0.5
    return period * Vec(np.floor(turns.x), np.floor(turns.y), np.floor(turns.z))


@compiled
def _stretch(model: SimModel, state: State, work: Workspace, g: int, rate: Vec, h: float) -> Drive:
    """force = −k·(stretch + h/4·(rate′ − rate)) − d·rate′ − armature·(rate′ − rate)/h.

    The spring's is the trapezoidal rule, as for a joint's.
    """
    tendons = model.motors[g]
    length = work.lengths[g]
    stretch = length - length.max(tendons.shortest_rest).min(tendons.longest_rest)
    is_slack = (length - tendons.shortest_rest).min(tendons.longest_rest - length)
    k = where(is_slack, Vec(0, 0, 0), state.gains[g].kp)
    inertial = tendons.armature / h if h else Vec(0, 0, 0)
    push = k * (h / 4 * rate - stretch) + inertial * rate
    return Drive(push, state.gains[g].kd + h / 4 * k + inertial, tendons.low, tendons.high)


@compiled
def _joints_mean(state: State, work: Workspace, motors: Motors, is_effort: bool) -> Vec:
    """The strength, or else the effort, of a triple of actuators: the mean of their joints', weighted by the gears."""
    gears, excess = Vec(0, 0, 0), Vec(0, 0, 0)
    for gear in work.gears[motors.blocks.first : motors.blocks.stop]:
        settings = state.settings[gear.triple]
        sizes = Mat(abs(gear.block.x), abs(gear.block.y), abs(gear.block.z))
        gears += sizes @ Vec(1, 1, 1)
        excess += sizes @ ((settings.effort.min(Vec(1, 1, 1) * _NO_LIMIT) if is_effort else settings.strength) - 1.0)
    return excess / where(gears, gears, Vec(1, 1, 1)) + 1.0


@compiled
def _place_of(mechanism: Mechanism, g: int) -> int:
    """Where a triple of controls is among its mechanism's commands."""
    return 2 * (mechanism.triples.stop - mechanism.triples.first) + g - mechanism.motors.first


@compiled
def _control(model: SimModel, state: State, m: int, g: int, commands: Buffer[Vec]) -> Vec:
    """The controls that reach a triple of actuators now, given the commands that reach its mechanism."""
    k = _place_of(model.mechanisms[m], g)
    control = commands[k]
    delay = state.gains[g].delay
    if largest(delay) > 0:
        x, y = _delayed(model, state, m, k, control, delay.x).x, _delayed(model, state, m, k, control, delay.y).y
        return Vec(x, y, _delayed(model, state, m, k, control, delay.z).z)
    return control


@compiled_loop
def _delayed(model: SimModel, state: State, m: int, k: int, now: Vec, delay: float) -> Vec:
    """A triple of a mechanism's commands, an actuator's own delay ago. Before the first step, it was zero."""
    own = int(delay / model.h + 0.5)
    if not own or state.clock.steps < own:
        return Vec(0, 0, 0) if own else now
    step = state.clock.steps - own - int(state.delays[m] / model.h + 0.5)
    width = len(state.commands)
    return state.sent[step % (len(state.sent) // width) * width + model.mechanisms[m].commands.first + k]


@compiled
def _activation(motors: Motors, lag: Vec, start: Vec, control: Vec, time: float) -> Vec:
    """The exact solution of ȧ = (u − a)/lag, or of ȧ = u, after a time. With neither, a = u."""
    u = control.max(motors.least_control).min(motors.most_control)
    if largest(lag + motors.integrates) == 0:
        return u
    left = Vec(math.exp(-time / lag.x), math.exp(-time / lag.y), math.exp(-time / lag.z))
    a = where(motors.integrates, start + time * u, u + left * (start - u))
    return a.max(motors.least_activation).min(motors.most_activation)


@compiled_loop
def activate(model: SimModel, state: State) -> None:
    """Takes the activations to the end of a step that is kept."""
    for m in range(len(model.mechanisms)):
        mechanism = model.mechanisms[m]
        commands = commands_now(model, state, m)
        for g in range(mechanism.motors.first, mechanism.motors.stop):
            old, control = state.activations[g], _control(model, state, m, g, commands)
            state.activations[g] = _activation(model.motors[g], state.gains[g].lag, old, control, model.h)
            if model.patience:
                on_its_way = abs(state.commands[mechanism.commands.first + _place_of(mechanism, g)] - control)
                if largest(abs(state.activations[g] - old).max(on_its_way)) > _STEADY * model.h:
                    state.rest[m] = 0
            if largest(model.motors[g].period) > 0:
                state.activations[g] = _unwound(model.motors[g], state.gains[g].gain, state.activations[g])


@compiled
def _unwound(motors: Motors, gain: Vec, activation: Vec) -> Vec:
    """An integrator's angle less its whole turns, if its range holds a turn. So it may go round without end."""
    period = where(abs(gain), motors.period / abs(gain), Vec(0, 0, 0))
    room = motors.most_activation.min(-motors.least_activation) - period / 2
    return activation - _whole_periods(activation, where(room, motors.integrates * period, Vec(0, 0, 0)))
