"""The rows that are within one mechanism: its stops, dry friction, drives, tendons and loops."""

import math

from torsor.compiler import Vec, compiled, compiled_loop, in_any_lane
from torsor.simulation.engine.drives import force_at, implicit_damping
from torsor.simulation.engine.dry_friction import friction_against, is_coulomb, tendon_losses
from torsor.simulation.engine.position_correction import start_row
from torsor.simulation.engine.sim_model import (
    AT_LOWER,
    JOINT_ROWS,
    MOTOR_ROWS,
    OF_FRICTION,
    OF_GOVERNOR,
    OF_SERVO,
    Give,
    Joints,
    Mechanism,
    SimModel,
)
from torsor.simulation.engine.state import State
from torsor.simulation.engine.workspace import Drive, Geometric, Workspace
from torsor.solver.projection import weight_of
from torsor.solver.rows import BOUNDED, Row, add_block, jacobian_times
from torsor.spatial.compiled import diagonal, diagonal_of, largest, where

_NEAR_STOP = 0.15  # In rad or m. A joint this near has a row whatever its speed, since an impact may come.
_ALWAYS = 1e3  # A motor that has a stop always has its row.
_SLOP = 1e-6  # In rad or m: how far a joint may be past its stop, or a loop open, before that is corrected.
_LOOP_GIVE = 1e-7  # Of the loops' largest weight. Their rows may disagree or vanish, and this keeps the forces finite.
_LEAST_WEIGHT = 1e-6  # In 1/kg, for loops that no joint can open.


@compiled
def add_joint_rows(model: SimModel, state: State, work: Workspace, mechanism: Mechanism) -> None:
    """Adds a mechanism's rows. An instant of no length has only those of its stops and loops."""
    if mechanism.impulses.first == mechanism.impulses.stop:
        return
    _estimate_motors(model, work, mechanism)
    for k in range(mechanism.triples.first, mechanism.triples.stop):
        _add_triple(model, state, work, mechanism, k)
    if mechanism.motors.first < mechanism.tendons.stop:
        work.add_motor_rows(model, state, work, mechanism)
    if mechanism.loops.first < mechanism.loops.stop:
        work.add_loop_rows(model, state, work, mechanism)


@compiled_loop
def add_motor_rows(model: SimModel, state: State, work: Workspace, mechanism: Mechanism) -> None:
    for g in range(mechanism.motors.first, mechanism.tendons.stop):
        _add_motors(model, state, work, g, motor_home(mechanism, g))


@compiled_loop
def add_loop_rows(model: SimModel, state: State, work: Workspace, mechanism: Mechanism) -> None:
    first = work.system.row_count
    for g in range(mechanism.loops.first, mechanism.loops.stop):
        row = start_bounded(work, loop_home(mechanism, g))
        for t in range(model.loops[g].blocks.first, model.loops[g].blocks.stop):
            add_block(work.system, row, model.loop_triples[t], work.loop_blocks[t])
        close_loop(state, work, row, model.loops[g].give, work.loop_errors[g], work.loop_bias[g])
    loosen(work, first)


@compiled
def close_loop(state: State, work: Workspace, row: Row, give: Give, error: Vec, curvature: Vec) -> None:
    """Makes the newest row hold an error at zero: rigidly, as a spring and a damper, or not at all if it is off."""
    h = work.island.h
    is_rigid = give.stiffness.x == math.inf
    row.b += loop_bias(give, error, curvature, h)
    if not state.active[give.switch] or not (is_rigid or h):
        row.low = row.high = row.impulse = Vec(0, 0, 0)
    elif is_rigid:
        work.geometric[work.system.row_count - 1] = Geometric(error - h * h / 8 * curvature, _SLOP)  # On a chord.
    else:
        row.compliance = Vec(1, 1, 1) / (h * implicit_damping(give.stiffness, give.damping, h))


@compiled
def loop_bias(give: Give, error: Vec, curvature: Vec, h: float) -> Vec:
    """A loop's b. The force of one that gives way is −k·error − d·u."""
    pull = (
        give.stiffness * error / implicit_damping(give.stiffness, give.damping, h)
        if give.stiffness.x < math.inf and h
        else Vec(0, 0, 0)
    )
    return h / 2 * curvature + pull


@compiled
def loosen(work: Workspace, first: int) -> None:
    """Gives the loops' rows, from `first` on, the least compliance that keeps their forces finite."""
    weight = _LEAST_WEIGHT
    for row in work.system.rows[first : work.system.row_count]:
        weight = max(weight, largest(weight_of(work.system, row)))
    for row in work.system.rows[first : work.system.row_count]:
        row.compliance = row.compliance.max(Vec(1, 1, 1) * _LOOP_GIVE * weight)


@compiled
def motor_home(mechanism: Mechanism, g: int) -> int:
    """Where the impulses of a triple of actuators or tendons begin. The actuators' are the mechanism's last."""
    after = mechanism.motors.stop - g if g < mechanism.motors.stop else mechanism.tendons.stop - g
    actuators = 0 if g < mechanism.motors.stop else mechanism.motors.stop - mechanism.motors.first
    return mechanism.impulses.stop - MOTOR_ROWS * (after + actuators)


@compiled
def _estimate_motors(model: SimModel, work: Workspace, mechanism: Mechanism) -> None:
    """Puts in `work.spare` what the actuators that have rows would give each joint at the old velocity."""
    for k in range(mechanism.triples.first, mechanism.triples.stop):
        work.spare[k] = Vec(0, 0, 0)
    for g in range(mechanism.motors.first, mechanism.motors.stop):
        blocks = model.motors[g].blocks
        motor = work.motors[g]
        force = where(motor.damping, force_at(motor, jacobian_times(work.gears, blocks, work.v)), Vec(0, 0, 0))
        for gear in work.gears[blocks.first : blocks.stop]:
            work.spare[gear.triple] += force @ gear.block


@compiled
def loop_home(mechanism: Mechanism, g: int) -> int:
    """Where the impulse of a loop's row is kept."""
    return (
        mechanism.impulses.first
        + JOINT_ROWS * (mechanism.triples.stop - mechanism.triples.first)
        + g
        - mechanism.loops.first
    )


@compiled
def _add_triple(model: SimModel, state: State, work: Workspace, mechanism: Mechanism, k: int) -> None:
    home = mechanism.impulses.first + JOINT_ROWS * (k - mechanism.triples.first)
    system = work.system
    servo, settings = work.servos[k], state.settings[k]
    h = work.island.h
    zero = Vec(0, 0, 0)
    force = where(servo.damping, force_at(servo, work.v[k]), work.applied[k]) + work.spare[k]
    fastest = abs(system.v_free[k]) + 4 * h * abs(force * diagonal_of(system.factors.diagonal[k]))
    reach = 2 * h * fastest + _NEAR_STOP
    for side in range(2):
        gap = model.joints[k].upper - work.positions[k] if side else work.positions[k] - model.joints[k].lower
        if not reach <= gap:
            row = _on_triple(work, k, home + AT_LOWER + side)
            _make_stop(work, row, gap, reach, 1.0 - 2 * side)
            if largest(model.joints[k].stop_stiffness + model.joints[k].stop_damping) > 0:
                _soften_stop(work, row, model.joints[k], gap.min(reach), 1.0 - 2 * side)
    if not h:
        return
    if not is_coulomb(model.joints[k]):
        left = force + tendon_losses(model, state, work, mechanism, k, work.v)
        row = _on_triple(work, k, home + OF_FRICTION)
        row.low = -h * friction_against(model.joints[k], settings, work.v[k], left, Vec(1, 1, 1))
        row.high = h * friction_against(model.joints[k], settings, work.v[k], left, Vec(-1, -1, -1))
    elif largest(settings.friction) > 0:
        row = _on_triple(work, k, home + OF_FRICTION)
        row.low, row.high = -h * settings.friction, h * settings.friction
    if largest(servo.damping) > 0:
        _make_drive(_on_triple(work, k, home + OF_SERVO), servo, h)
    if not fastest <= settings.velocity:  # The governor takes away what would drive a joint past its speed.
        way = Vec(1, 1, 1).copysign(force)
        limit = settings.velocity.min(2 * (fastest + abs(work.v[k])))
        drives = (way * where(servo.damping, force_at(servo, way * limit) + work.spare[k], force)).max(zero)
        most = where(settings.velocity - limit, zero, -h * way * drives)
        row = _on_triple(work, k, home + OF_GOVERNOR)
        row.b = -way * limit
        row.low, row.high = most.min(zero), most.max(zero)


@compiled
def _add_motors(model: SimModel, state: State, work: Workspace, g: int, home: int) -> None:
    """Adds a triple's stops and its drive. Where the two stops are at one length, the first holds both ways."""
    motors = model.motors[g]
    if motors.blocks.first == motors.blocks.stop:
        return
    h = work.island.h
    reach = Vec(_ALWAYS, _ALWAYS, _ALWAYS)
    without = Vec(math.inf, math.inf, math.inf)
    room = motors.longest - motors.shortest
    for side in range(2):
        end = where(room, motors.longest, without) if side else -motors.shortest
        if not reach <= end:
            length = work.lengths[g] - h * h / 8 * work.curvatures[g]  # The middle is on a chord.
            row = _on_gears(model, work, g, home + side)
            _make_stop(work, row, end + (1.0 - 2 * side) * length, reach, 1.0 - 2 * side)
            row.b = h / 2 * work.curvatures[g]
            if not side:
                row.low, row.high = where(room, row.low, -without), where(room, row.high, without)
                is_off, zero = state.gains[g].gain, Vec(0, 0, 0)
                row.low, row.high = where(is_off, zero, row.low), where(is_off, zero, row.high)
    if largest(work.motors[g].damping) > 0:
        row = _on_gears(model, work, g, home + MOTOR_ROWS - 1)
        row.impulse = where(work.motors[g].damping, row.impulse, Vec(0, 0, 0))
        _make_drive(row, work.motors[g], h)


@compiled
def start_bounded(work: Workspace, home: int) -> Row:
    """Adds a row whose warm start is the impulse that is kept at `home`."""
    return start_row(work, BOUNDED, home, work.island.h / work.island.warm_h * work.warm[home])


@compiled
def _on_triple(work: Workspace, triple: int, home: int) -> Row:
    row = start_bounded(work, home)
    add_block(work.system, row, triple, diagonal(Vec(1, 1, 1)))
    row.is_diagonal = True
    return row


@compiled
def _on_gears(model: SimModel, work: Workspace, g: int, home: int) -> Row:
    row = start_bounded(work, home)
    for t in range(model.motors[g].blocks.first, model.motors[g].blocks.stop):
        add_block(work.system, row, work.gears[t].triple, work.gears[t].block)
    J = work.system.blocks[row.blocks.first].block
    is_coupled = in_any_lane(not abs(Vec(J.x.y, J.y.z, J.z.x)) + abs(Vec(J.y.x, J.z.y, J.x.z)) <= Vec(0, 0, 0))
    row.is_diagonal = row.blocks.stop == row.blocks.first + 1 and not is_coupled
    return row


@compiled
def _make_stop(work: Workspace, row: Row, gap: Vec, reach: Vec, sign: float) -> None:
    """Makes the newest row a joint stop: a rigid contact with no friction, which pushes the way of `sign`.

    A component that is out of reach is off.
    """
    zero = Vec(0, 0, 0)
    most = where((reach if work.island.h else zero + _SLOP) - gap, zero + sign * math.inf, zero)
    row.low, row.high = most.min(zero), most.max(zero)
    work.geometric[work.system.row_count - 1] = Geometric(sign * gap.min(reach), _SLOP)


@compiled
def _soften_stop(work: Workspace, row: Row, joints: Joints, gap: Vec, sign: float) -> None:
    """Makes the newest row's stops that give way push with −k·gap − d·u. The damper acts only past the stop."""
    h = work.island.h
    zero = Vec(0, 0, 0)
    k, is_soft = joints.stop_stiffness, joints.stop_stiffness + joints.stop_damping
    damping = where(gap, h / 2 * k, implicit_damping(k, joints.stop_damping, h))
    row.b = where(h * damping, sign * k * gap / damping, zero)
    row.compliance = where(h * damping, Vec(1, 1, 1) / (h * damping), zero)
    is_on = where(is_soft, h * damping, Vec(1, 1, 1))
    row.low, row.high = where(is_on, row.low, zero), where(is_on, row.high, zero)
    work.geometric[work.system.row_count - 1] = Geometric(where(is_soft, zero, sign * gap), _SLOP)


@compiled
def _make_drive(row: Row, drive: Drive, h: float) -> None:
    """λ = h·(push − damping·rate) is rate − push/damping + λ/(h·damping) = 0. A component with no damping is off."""
    zero = Vec(0, 0, 0)
    damping = where(drive.damping, drive.damping, Vec(1, 1, 1))
    row.b = -drive.push / damping
    row.compliance = Vec(1, 1, 1) / (h * damping)
    row.low, row.high = where(drive.damping, h * drive.low, zero), where(drive.damping, h * drive.high, zero)


@compiled
def is_drive(mechanism: Mechanism, row: Row) -> bool:
    """Whether one of a mechanism's rows is that of a servo, a governor or an actuator."""
    place = row.home - mechanism.impulses.first
    if place < JOINT_ROWS * (mechanism.triples.stop - mechanism.triples.first):
        return place % JOINT_ROWS >= OF_SERVO
    back = mechanism.impulses.stop - row.home
    return back <= MOTOR_ROWS * (mechanism.motors.stop - mechanism.motors.first) and back % MOTOR_ROWS == 1
