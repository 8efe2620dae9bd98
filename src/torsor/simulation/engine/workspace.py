"""What a step works out on its way. A thread has one, for whichever world it is stepping."""

from collections.abc import Callable
from typing import NamedTuple

from torsor.collision.broadphase.space import Contact, MotionBound, Space
from torsor.collision.geoms.geom import Impact
from torsor.compiler import Buffer, Int32, Mat, Pose, Struct, Vec
from torsor.simulation.engine.quantities import Flow, Probe, Spatial
from torsor.simulation.engine.sim_model import Material, Mechanism, SimModel
from torsor.simulation.engine.state import State
from torsor.solver.rows import JacobianBlock, Span, System
from torsor.status import Status


class Drive(NamedTuple):
    """The force clip(push − damping·rate, low, high), on three components."""

    push: Vec
    damping: Vec
    low: Vec
    high: Vec


class Stray(Struct):
    """How far a frame may stray within a step from the straight line that it is on. No steady velocity changes that."""

    velocity: Vec  # Of its origin, on that line.
    shift: float
    turn: float


class Edge(Struct, uniform="a b"):
    """Two colliders that are within their margins: an edge of the graph whose components are the islands.

    In SIMD lanes, the edges are those that any of the worlds has, and likewise an island's pairs and its contacts.
    """

    index: Int32  # Among the space's pairs, or NONE in a world that lacks it.
    a: Int32
    b: Int32
    found: Span  # Its contacts, in the space's.
    is_joined: bool  # Whether the two may touch within the step.


class NearPair(Struct, uniform="a b contacts.first resolution width following"):
    """An island's edge. In a world that lacks it, it has no index and no contacts."""

    index: Int32
    a: Int32
    b: Int32
    found: Span
    contacts: Span  # In the island's.
    following: Span  # The pair before it that has its a, and the one that has its b.
    material: Material
    is_gliding: bool  # Whether either surface moves over its shape.
    resolution: float  # Anything lower is a seam, and no ledge.
    width: float  # Half the thickness of the thinner.
    abrupt: float  # The speed from which a hit is an impact, which the substep stops at. A slower one is absorbed.
    early_hit: Impact  # One in the first half of the substep, which makes its contacts at the middle meaningless.


class Point(Struct, uniform="pair row following"):
    """What a substep knows of one of its island's contacts."""

    pair: Int32
    row: Int32  # In the system, if it is active.
    is_active: bool  # If not, it is only watched, to see whether the motion crosses its plane.
    is_inner: bool  # It is where two pieces of one surface join, and active points on either side stand for it.
    manifold_stop: Int32  # If it is the first of a manifold, where that ends, and otherwise 0.
    deepest: Int32  # And then the deepest of that manifold's active points, or NONE.
    surface: Int32  # Shared by the manifolds of such pieces.
    R_WC: Mat  # Its normal and two tangents, if it is active. One that has less friction is shorter by that ratio.
    gap: float  # Its distance at the middle, less what is only the chord's error.
    velocity: Vec  # Of b relative to a, before the impulses.
    turn: Vec  # What the second half adds to that velocity, at constant joint velocities.
    new_turn: Vec  # The same, at the guess of the new velocity.
    following: Int32  # The next point that is between the same two links, or NONE.
    patch: Int32  # The first point of its patch, or NONE.
    share: float  # Its weight in that patch.
    slip: Vec  # Of b's surface over a's, at the start.
    twist: Vec  # Its velocity if that patch turns about its normal at 1 rad/s.
    lift: float  # How far along the normal from its own level it acts, to be at its patch's.
    row_turn: Vec  # The turn that its row has.
    roll: Vec  # The like of that in its row of rolling friction.
    room: float  # Its gap after the correction of position, if it is in a patch.
    is_held: bool  # It is in a grasp, and counts as closed.
    pull: float  # The most with which the correction of position may then draw it shut.


class Geometric(NamedTuple):
    """The side of a row that is about position: the constraint is on `error` + J·Δq, as the row's law is on u."""

    error: Vec
    slop: float  # An error within this is left alone. It is infinite for a row that holds no position.


class Stash(NamedTuple):
    """What position correction changes in a row."""

    b: Vec
    low: Vec
    high: Vec
    impulse: Vec
    friction: float


class Island(Struct, uniform="members joint_rows"):
    """The mechanisms that are being advanced together, and their present substep."""

    members: Buffer[Int32]
    pairs: Buffer[NearPair]
    contacts: Buffer[Contact]
    has_contacts: bool
    is_handling: bool  # Whether a link has a row with something that it can move.
    has_pieces: bool  # Whether manifolds of several pairs are on one surface.
    h: float
    horizon: float  # How far past the middle a gap is kept from closing.
    warm_h: float  # The length of the substep that the warm start's impulses are for.
    joint_rows: int  # They come before those of the contacts.
    may_split: bool  # Whether any impact may still end a substep. If not, only a bounce or a deep overlap may,
    is_last: bool  # and with this, none.
    was_struck: bool  # Whether the impacts at the start of this substep have been dealt with,
    has_bounced: bool  # and whether any of them was a bounce.
    impact_time: float  # Of the first impact that the substep must stop at, from its start, or inf.
    is_settled: bool  # Whether its Coriolis terms converged, and its contacts at the middle mean something.
    is_reviewed: bool  # Whether the substep is being solved again, with more contacts.
    is_shifted: bool  # Whether its position was corrected.
    is_anchored: bool  # Whether something that it cannot move has pushed it.


class Workspace(Struct, uniform="wide drawn solid members edge_count first_end next_end last_pair"):
    system: System
    island: Island
    world: int
    failure: Status  # What the present call has to report.
    wide: "Workspace"  # Its like for SIMD lanes, once the batch is stepped in those.

    # The stages that only some scenes have, and so only those compile. `build/stages.py` says which.
    drive_motors: "Callable[[SimModel, State, Workspace, int, Buffer[Vec], float], bool]"
    report_pulls: "Callable[[SimModel, State, Workspace, int, Buffer[Vec], float], None] | None"
    add_motor_rows: "Callable[[SimModel, State, Workspace, Mechanism], None]"
    add_loop_rows: "Callable[[SimModel, State, Workspace, Mechanism], None]"
    activate: Callable[[SimModel, State], None] | None
    add_drag: "Callable[[SimModel, State, Workspace, int, Buffer[Vec], float], None] | None"
    add_tie_rows: "Callable[[SimModel, State, Workspace], None] | None"
    add_drag_loads: "Callable[[SimModel, State, Workspace], None] | None"
    add_tie_loads: "Callable[[SimModel, State, Workspace, Buffer[Vec]], None] | None"
    add_adhesion_rows: "Callable[[SimModel, State, Workspace], None] | None"
    read_contacts: "Callable[[SimModel, State, Workspace], None] | None"
    summarize_contacts: "Callable[[SimModel, State, Workspace, Buffer[int]], None] | None"
    read_rays: "Callable[[SimModel, State, Workspace, Buffer[int]], None] | None"
    hold_still: "Callable[[SimModel, State, Workspace], bool] | None"
    add_ghost_rows: "Callable[[SimModel, State, Workspace], None] | None"  # Only where derivatives are recorded,
    ghost_reach: float  # as is this: the gap up to which they are smoothed.

    q: Buffer[float]  # These become the state's, once the whole step has succeeded.
    v: Buffer[Vec]
    impulses: Buffer[Vec]
    mean_applied: Buffer[Vec]
    memory: Buffer[float]
    residual: float  # This and the next two are the most of any island so far.
    newton_iterations: int
    pgs_iterations: int
    is_jolted: bool  # Whether any mechanism may have left its margins.
    is_split: bool  # Whether any island's step was.
    far_off: int  # A mechanism of an island that was left so, or NONE.

    middle: Buffer[float]  # q, half way through the substep. The next six go with it.
    poses: Buffer[Pose]
    axes: Buffer[Spatial]
    positions: Buffer[Vec]  # Of each velocity's joint.
    errors: Buffer[Vec]  # From there to its target.
    loop_errors: Buffer[Vec]
    loop_blocks: Buffer[Mat]

    commands: Buffer[Vec]  # Those that reach the mechanisms now.
    forces: Buffer[Vec]
    applied: Buffer[Vec]  # The part of those that the actuators give.
    saturated: Buffer[Vec]  # 1 or −1 where a joint's actuators together are held at its effort, and otherwise 0.
    servos: Buffer[Drive]
    motors: Buffer[Drive]
    pulls: Buffer[Vec]  # The motors' forces that need no row.
    lengths: Buffer[Vec]  # Of the motors, with their J̇·v and their moment arms.
    curvatures: Buffer[Vec]
    gears: Buffer[JacobianBlock]
    moments: Buffer[Mat]  # The blocks of those, as a kernel writes them.
    guess: Buffer[Vec]  # At the new velocity. The next three go with it.
    bias: Buffer[Vec]
    loop_bias: Buffer[Vec]
    new_flows: Buffer[Flow]  # At the origin of each frame's root.
    flows: Buffer[Flow]  # Likewise, at the old velocity.
    motion_bounds: Buffer[MotionBound]
    wanted: Buffer[MotionBound]  # What they should have been, as the solves showed.
    strays: Buffer[Stray]

    leaders: Buffer[Int32]  # The first mechanism of each one's island.
    first_end: Buffer[Int32]  # Each mechanism's list of the ends of edges. An end is twice an edge, and a side.
    next_end: Buffer[Int32]
    edges: Buffer[Edge]
    edge_count: int
    last_pair: Buffer[Int32]  # Of each collider, in the island.
    members: Buffer[Int32]  # Room for the island's.
    pairs: Buffer[NearPair]
    contacts: Buffer[Contact]
    spare_contacts: Buffer[Contact]
    points: Buffer[Point]

    geometric: Buffer[Geometric]  # Of each row.
    stash: Buffer[Stash]
    warm: Buffer[Vec]  # The joint rows' warm start.
    shift: Buffer[Vec]  # The correction of position,
    shift_impulses: Buffer[Vec]  # and M times that.
    total_impulses: Buffer[Vec]  # Of all but gravity, over the substep.
    spare: Buffer[Vec]

    slopes: Buffer[float]  # dq/dt.
    trial: Buffer[float]  # For Runge-Kutta: a stage's q, and then the new one.

    loads: Buffer[Spatial]  # Of the contacts on each link, about the world's origin.
    site_loads: Buffer[Spatial]
    truths: Buffer[float]
    sensor_poses: Buffer[Pose]
    probes: Buffer[Probe]
    drawn: Space  # Of the shapes that are drawn, if a sensor sees those.
    solid: Space  # Of those that collide, at the end of a step, if a sensor sees them there.
