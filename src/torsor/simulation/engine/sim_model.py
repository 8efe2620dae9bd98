"""What all the worlds of a simulation share, and no step changes."""

from typing import NamedTuple

from torsor.collision.broadphase.colliders import RayFilter
from torsor.collision.geoms.geom import Geom
from torsor.compiler import Buffer, Int32, Mat, Pose, Struct, Vec
from torsor.simulation.engine.kernels import (
    BiasKernel,
    ControllerKernel,
    DriftKernel,
    EnergyKernel,
    GeometryKernel,
    MomentumKernel,
    SensorKernel,
    TransmissionKernel,
)
from torsor.solver.rows import Span

GEOMETRIC, LEAST, MOST = range(3)  # How two frictions mix.

# A driven mechanism keeps these impulses for each triple, then one for each of its loop rows, and then for each
# three tendons, and each three actuators, two of stops and one of the drive. An actuator has no stops: its first is
# what its law gave, if a sensor needs that.
AT_LOWER, AT_UPPER, OF_FRICTION, OF_SERVO, OF_GOVERNOR, JOINT_ROWS = range(6)
MOTOR_ROWS = 3
POINT, HINGE, WELD = range(3)


class Material(NamedTuple):
    friction: float
    restitution: float
    torsional_friction: float
    rolling_friction: float
    stiffness: float
    damping: float
    cross_friction: float  # NaN where friction has no direction.


class SurfaceVectors(NamedTuple):
    friction_direction: Vec  # Or zero.
    surface_velocity: Vec
    surface_spin: Vec


class SurfaceRules(NamedTuple):
    """What never changes of a collider's surface."""

    priority: int
    condim: int
    latent_torsional: float
    latent_rolling: float
    mixing: int  # Its file's, or NONE.
    carrier: int  # The frame that its direction of friction turns with, or NONE.
    R_KD: Mat  # The axes of that direction, in that frame.
    R_CL: Mat  # Those of its other vectors, in the collider.


class Mechanism(Struct):
    """A robot or a body. Each span is its part of a buffer."""

    q: Span
    triples: Span
    frames: Span  # A frame for each body of its tree.
    axes: Span
    sites: Span  # Its links, and then its other named frames.
    links: Span
    commands: Span  # Torques, target velocities, controls, and targets. It is empty unless the mechanism is driven.
    impulses: Span
    motors: Span  # Of its actuators.
    tendons: Span  # The motors that follow those: its tendons that have a force, and its balls' stops.
    loops: Span
    ties: Span  # Those whose rows it adds,
    tie_impulses: Span  # and two impulses for each of them.
    tied: Span  # The mechanisms that any tie holds it to.
    first_loop_block: int  # The first.
    sensors: Span
    channels: Span
    probes: Span
    most_blocks: int  # Of its own rows.
    is_scripted: bool
    is_following: bool  # It is scripted and has a path, so its velocity goes on changing as at the last step.
    is_rigid: bool  # It is one free body, and no joint.
    is_ball: bool  # It is a body of spheres about its origin, so that no turn moves its surface.
    placement: Pose

    geometry: GeometryKernel
    bias: BiasKernel
    drift: DriftKernel
    energy: EnergyKernel | None  # A lone body has none.
    momentum: MomentumKernel | None  # Only if a root is free to shift.
    transmission: TransmissionKernel | None  # Only if a moment arm changes with the pose.
    read_sensors: SensorKernel  # Only in `SimModel.sensing`.
    controller: ControllerKernel | None
    period: int  # Of the controller, in steps.
    memory: Span  # Of the controller.


class Frame(NamedTuple):
    mechanism: Int32
    axis: Int32  # The last that moves it.
    root: Int32  # The frame at whose origin the linear parts of those axes are taken.
    parent: Int32
    has_shapes: bool


class Axis(NamedTuple):
    """A direction in which a joint can move. Mimic joints give one velocity several."""

    parent: Int32
    triple: Int32  # Of its velocity.
    component: Int32


class Site(NamedTuple):
    frame: int
    point: Vec


class Joints(NamedTuple):
    """A triple of them."""

    lower: Vec
    upper: Vec
    stop_stiffness: Vec  # This and the next are both zero for rigid stops.
    stop_damping: Vec
    stiffness: Vec
    load_friction: Vec
    stiction: Vec
    stribeck_velocity: Vec
    actuated: Vec  # 1 or 0.
    is_root: Vec  # Likewise: whether it is of a free root, whose momentum the step conserves,
    is_shift: Vec  # and whether it is one of that root's translations, which no Coriolis term depends on.


class Motors(Struct):
    """A triple of a model's own actuators, or of its tendons. A component that is spare has no gears and no force."""

    blocks: Span  # The gears, in the workspace's.
    offset: Vec  # Of a length that is linear in the positions.
    period: Vec  # Of the length, for a servo on an angle that wraps round. Otherwise 0.
    bias: Vec
    is_position: Vec  # 1 or 0: whether its gain is times its kp,
    is_velocity: Vec  # or its kd.
    length_slope: Vec  # Of the gain.
    rate_slope: Vec
    least_control: Vec
    most_control: Vec
    integrates: Vec  # 1 or 0.
    least_activation: Vec
    most_activation: Vec
    low: Vec
    high: Vec
    sole_gear: Vec  # If it is the one actuator of one joint, the size of its gear. Otherwise 0.
    shortest: Vec  # This and the rest are a tendon's.
    longest: Vec
    shortest_rest: Vec
    longest_rest: Vec
    armature: Vec


class Adhesion(NamedTuple):
    """An actuator that presses the contacts of some colliders together."""

    mechanism: int
    motors: int
    component: int
    first: int  # Where `SimModel.adherents` begins to say, of each collider, whether it is one of those.
    is_inert: bool  # Whether nothing can push them.


class Give(NamedTuple):
    """How three rows of a loop hold."""

    stiffness: Vec  # It is infinite for a rigid one.
    damping: Vec
    switch: int  # The loop's, in `State.active`.


class LoopRows(NamedTuple):
    """Three rows of a mechanism's own loop."""

    blocks: Span
    give: Give


class Tie(Struct):
    """A loop of the world, between frames of any things. A hinge's axis is the x axis of both of its ends."""

    kind: int
    first: int  # The frame of each end, or NONE for one that never moves.
    second: int
    first_site: int  # Likewise the site, or NONE for the world.
    second_site: int
    X_FA: Pose  # The first end, in its frame. The second is in `State.tie_poses`.
    angular: Give
    linear: Give
    home: int  # Of its angular impulse. The linear one is next.


class Tied(NamedTuple):
    mechanism: int
    switch: int


class ContactQuery(Struct):
    """Which contacts a "touch" or a "contacts" sensor counts, and what it says of them."""

    sensor: int
    sides: Span  # For each collider, in `SimModel.sides`: 1 if it is of the first side, and 2 if of the second.
    has_zone: bool
    zone: Geom
    is_touch: bool
    data: int  # A bit for each of `CONTACT_DATA`.
    count: int
    reduction: int


class SummaryQuery(NamedTuple):
    """Which contacts a "contact_summary" counts."""

    sensor: int
    sides: int  # Where `SimModel.sides` begins to have, for each collider, twice its row from 1, and 1 for an `other`.
    tallies: Span


class RaySensor(NamedTuple):
    sensor: int
    kind: int  # Its place in `OF_RAYS`.
    reach: float
    filter: RayFilter
    pattern: Buffer[Vec]  # Each beam's start and direction, or a height scan's points.


class Sensor(NamedTuple):
    channels: Span
    period: int  # In steps.
    cutoff: float
    is_summary: bool  # Its reading is of past steps, so only a move of its own thing takes it anew.


class SimModel(Struct):
    h: float
    solver: int
    has_controllers: bool
    patience: int  # How many steps at rest send an island to sleep, or 0.

    mechanisms: Buffer[Mechanism]  # Of those that can move.
    sensing: Buffer[Mechanism]  # Of those that have sensors, moving or not.
    frames: Buffer[Frame]
    axes: Buffer[Axis]
    sites: Buffer[Site]
    joints: Buffer[Joints]
    motors: Buffer[Motors]
    adhesions: Buffer[Adhesion]
    adherents: Buffer[Int32]
    spare_home: int  # For the impulses of rows that keep none.
    loops: Buffer[LoopRows]
    loop_triples: Buffer[Int32]  # Of each of their blocks.
    ties: Buffer[Tie]
    tied: Buffer[Tied]
    sensors: Buffer[Sensor]
    contact_queries: Buffer[ContactQuery]
    summaries: Buffer[SummaryQuery]
    sides: Buffer[Int32]
    ray_sensors: Buffer[RaySensor]
    thinnest: float  # The least half-thickness of the shapes that move.
    longest_chain: int  # The most triples that move one frame.

    mixing: int
    materials: Buffer[Material]  # Of each collider, as it was built.
    pairs: Buffer[int]  # The keys of pairs of links that have a material of their own, in rising order.
    overrides: Buffer[Material]  # Theirs, with NaN where the mix stands.
    geom_pairs: Buffer[int]  # Likewise for pairs of colliders. A rule for their links comes first.
    geom_overrides: Buffer[Material]
    surface_rules: Buffer[SurfaceRules]
    surface_vectors: Buffer[SurfaceVectors]  # As they were built.
