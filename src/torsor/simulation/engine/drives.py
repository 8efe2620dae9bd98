"""Turns a mechanism's commands into forces: its servos', and through `motors.py` its own actuators'."""

from torsor.compiler import Buffer, Vec, compiled, compiled_loop
from torsor.simulation.engine.sim_model import SimModel
from torsor.simulation.engine.state import State
from torsor.simulation.engine.workspace import Drive, Workspace
from torsor.spatial.compiled import largest, where

_FEEBLE = 1e-9  # A gain that takes less than this part of a velocity in a step needs no row.


@compiled
def commands_now(model: SimModel, state: State, m: int) -> Buffer[Vec]:
    """The commands that were given a delay ago. Before the first step, they were as they are at it."""
    span = model.mechanisms[m].commands
    lag = int(state.delays[m] / model.h + 0.5)
    if not lag or span.first == span.stop or not state.clock.steps:
        return state.commands[span.first : span.stop]
    width = len(state.commands)
    past = state.sent[(state.clock.steps - lag) % (len(state.sent) // width) * width :]
    return past[span.first : span.stop]


@compiled_loop
def send_commands(state: State) -> None:
    if len(state.sent):
        width = len(state.commands)
        first = state.clock.steps % (len(state.sent) // width) * width
        while first < len(state.sent):
            for k in range(width):
                state.sent[first + k] = state.commands[k]
            first = len(state.sent) if state.clock.steps else first + width


@compiled
def drive(
    state: State, work: Workspace, model: SimModel, m: int, commands: Buffer[Vec], v: Buffer[Vec], h: float
) -> None:
    """Sets `work.applied` to the forces that are known now. Those that depend on the new velocity are left for rows.

    With no h, all are known: they are taken at the velocity v.
    """
    mechanism = model.mechanisms[m]
    first, stop = mechanism.triples
    has_rows = False  # If so, only the solve can tell whether a joint's actuators together pass its effort.
    for k in range(first, stop):
        settings = state.settings[k]
        actuated = model.joints[k].actuated * state.settings[k].strength
        kp, kd = actuated * settings.kp, actuated * settings.kd
        push = actuated * commands[k - first] + kp * work.errors[k] + kd * commands[k + stop - 2 * first]
        most = effort_of(state, k)
        servo = Drive(push, implicit_damping(kp, kd, h), -most, most)
        work.applied[k], work.servos[k] = divided(servo, v[k], h * work.system.inverse_mass_diagonal[k])
        has_rows |= largest(work.servos[k].damping) > 0
    if mechanism.motors.first < mechanism.tendons.stop:
        has_rows |= work.drive_motors(model, state, work, m, v, h)
    for k in range(first, stop if mechanism.motors.stop > mechanism.motors.first and not has_rows else first):
        most = effort_of(state, k)
        work.applied[k] = work.applied[k].max(-most).min(most)


@compiled
def effort_of(state: State, triple: int) -> Vec:
    """The most that all the actuators of each joint may give together."""
    return scaled_limit(state.settings[triple].effort, state.settings[triple].strength)


@compiled
def scaled_limit(limit: Vec, strength: Vec) -> Vec:
    """A limit times a strength. With no strength it is zero, even if there was no limit."""
    return where(strength, strength * limit, Vec(0, 0, 0))


@compiled
def implicit_damping(kp: Vec, kd: Vec, h: float) -> Vec:
    """kp acts at the end of the step, half a step on. With too little kd, it acts later, so that no gain can ring."""
    return kd + where(kp, (h / 2 * kp).max(h * kp - where(-kd, Vec(0, 0, 0), kd)), Vec(0, 0, 0))


@compiled
def divided(whole: Drive, rate: Vec, give: Vec) -> tuple[Vec, Drive]:
    """The force of the components that need no row, and the drive of the others."""
    needs_row = whole.damping * give - _FEEBLE
    zero = Vec(0, 0, 0)
    known = where(needs_row, zero, force_at(whole, rate))
    return known, Drive(whole.push, where(needs_row, whole.damping, zero), whole.low, whole.high)


@compiled
def force_at(source: Drive, rate: Vec) -> Vec:
    return (source.push - source.damping * rate).max(source.low).min(source.high)
