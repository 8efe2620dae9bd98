"""The velocities and accelerations of a mechanism's frames, at the pose that was taken."""

from torsor.collision.broadphase.colliders import NONE, Collider
from torsor.collision.broadphase.space import STEPS_AHEAD, MotionBound
from torsor.collision.geoms.geom import Path
from torsor.collision.geoms.kinds import GeomKind
from torsor.collision.narrowphase.overrun import OVERRUN
from torsor.compiler import Buffer, Vec, compiled, compiled_loop
from torsor.simulation.engine.quantities import Flow
from torsor.simulation.engine.sim_model import Mechanism, SimModel
from torsor.simulation.engine.workspace import Workspace
from torsor.spatial.compiled import identity, largest, norm

_CENTRED = 1e-9  # Of a ball's radius: the distance of its centre from its frame's origin that is rounding.


@compiled
def at_rest() -> Flow:
    return Flow(Vec(0, 0, 0), Vec(0, 0, 0), Vec(0, 0, 0), Vec(0, 0, 0))


@compiled_loop
def find_flows(model: SimModel, work: Workspace, mechanism: Mechanism, v: Buffer[Vec], flows: Buffer[Flow]) -> None:
    """V = V_parent + S·v and A = A_parent + V_parent × S·v: RNEA's outward pass, at the origin of the root."""
    a = mechanism.axes.first
    for f in range(mechanism.frames.first, mechanism.frames.stop):
        frame = model.frames[f]
        spin = slide = Vec(0, 0, 0)
        while a <= frame.axis:
            speed = v[model.axes[a].triple][model.axes[a].component]
            spin += speed * work.axes[a].angular
            slide += speed * work.axes[a].linear
            a += 1
        above = at_rest() if frame.parent == NONE else flows[frame.parent]
        flows[f] = Flow(
            above.spin + spin,
            above.velocity + slide,
            above.turning + above.spin.cross(spin),
            above.acceleration + above.spin.cross(slide) + above.velocity.cross(spin),
        )


@compiled
def flow_at(model: SimModel, work: Workspace, flows: Buffer[Flow], frame: int, point: Vec) -> Flow:
    """The motion of the point of a frame that is now at `point`, with its classical acceleration."""
    if frame == NONE:
        return at_rest()
    spin, velocity, turning, acceleration = flows[frame]
    arm = point - work.poses[model.frames[frame].root].p
    velocity += spin.cross(arm)
    return Flow(spin, velocity, turning, acceleration + turning.cross(arm) + spin.cross(velocity))


@compiled
def path_of(model: SimModel, work: Workspace, flows: Buffer[Flow], collider: Collider) -> Path:
    X_WF = identity() if collider.frame == NONE else work.poses[collider.frame]
    spin, velocity, turning, acceleration = flow_at(model, work, flows, collider.frame, X_WF.p)
    if collider.geom.kind == GeomKind.SPHERE and norm(collider.X_FC.p) <= _CENTRED * collider.geom.radius:
        spin = turning = Vec(0, 0, 0)  # A ball may turn right round in a step. That would lose a sweep its direction.
    return Path(X_WF, collider.X_FC, spin, velocity, turning, acceleration)


@compiled
def _bound(flow: Flow, h: float) -> MotionBound:
    turn = min(STEPS_AHEAD * h * norm(flow.spin), 2.0)  # No chord is longer than twice the radius.
    return MotionBound(STEPS_AHEAD * h * norm(flow.velocity), turn, True)


@compiled
def bound_of(model: SimModel, work: Workspace, frame: int, h: float) -> MotionBound:
    """The margin that a frame needs for a substep of h, at the fastest of its old velocity, its new one and the step's.

    Only the step's own margin may know what servos and contacts will add, since it is widened after a solve.
    """
    shift, turn, _ = work.motion_bounds[frame]
    least = MotionBound(h / model.h * shift, h / model.h * turn, True)
    origin = work.poses[frame].p
    old = flow_at(model, work, work.flows, frame, origin)
    return wider(least, wider(_bound(old, h), _bound(flow_at(model, work, work.new_flows, frame, origin), h)))


@compiled
def is_jolted(model: SimModel, mechanism: Mechanism, old: Buffer[Vec], new: Buffer[Vec]) -> bool:
    """Whether a change of velocity is enough to take any shape out of its margin, with a lever of up to a metre."""
    change = Vec(0, 0, 0)
    for k in range(mechanism.triples.first, mechanism.triples.stop):
        change = change.max(abs(new[k] - old[k]))
    return model.h * largest(change) > OVERRUN * model.thinnest


@compiled
def wider(a: MotionBound, b: MotionBound) -> MotionBound:
    return MotionBound(max(a.shift, b.shift), max(a.turn, b.turn), a.is_awake or b.is_awake)


@compiled_loop
def note_motion(model: SimModel, work: Workspace, mechanism: Mechanism) -> None:
    """Widens the wanted bounds and the strays of a mechanism's frames to cover their new flows."""
    for frame in range(mechanism.frames.first, mechanism.frames.stop):
        if not model.frames[frame].has_shapes:
            continue
        new = flow_at(model, work, work.new_flows, frame, work.poses[frame].p)
        bound = _bound(new, model.h)
        work.wanted[frame] = wider(work.wanted[frame], bound)
        if len(model.mechanisms) > 1:
            stray = work.strays[frame]
            stray.shift = max(stray.shift, STEPS_AHEAD * model.h * norm(new.velocity - stray.velocity))
            stray.turn = max(stray.turn, bound.turn)


@compiled
def start_motion(model: SimModel, work: Workspace, frame: int, fall: float) -> None:
    """Starts those from its old flow, and from how far gravity may take it."""
    if not model.frames[frame].has_shapes:
        return
    old = flow_at(model, work, work.flows, frame, work.poses[frame].p)
    shift, turn, _ = _bound(old, model.h)
    work.wanted[frame] = MotionBound(shift + fall, turn, True)
    stray = work.strays[frame]
    stray.velocity = old.velocity
    stray.shift = fall + model.h**2 * (abs(old.acceleration) @ Vec(1, 1, 1))
    stray.turn = turn


@compiled
def fastest_turn(model: SimModel, v: Buffer[Vec], first: int, stop: int) -> float:
    """The largest velocity but for those with which a free root shifts."""
    fastest = Vec(0, 0, 0)
    for k in range(first, stop):
        fastest = fastest.max(abs(v[k] - model.joints[k].is_shift * v[k]))
    return largest(fastest)
