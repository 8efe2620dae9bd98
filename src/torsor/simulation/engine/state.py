"""The state of one world. Its next step follows from this and the `SimModel`."""

from typing import NamedTuple

from torsor.collision.broadphase.space import Space
from torsor.compiler import Buffer, Pose, Struct, Vec
from torsor.simulation.engine.quantities import DragBox, LinkInertia, Spatial
from torsor.simulation.engine.sim_model import Material, SurfaceVectors
from torsor.status import Status

# What a sensor does when the state is assigned. Another thing's goes on, one whose thing has a new velocity takes a
# reading whatever its period, and one whose thing has been moved also forgets those that its latency holds back.
GO_ON, READ_NOW, FORGET = range(3)
AWAKE, DOZING, ASLEEP = range(3)  # One that is dozing fell asleep at the last step, and has yet to be placed.


class Clock(Struct):
    steps: int
    failure: Status  # What stopped it, or OK.
    culprit: int  # The velocity, the collider or the mechanism that the status is about.
    residual: float  # The largest in the last call's steps.
    newton_iterations: int  # The most of the last step's islands'.
    pgs_iterations: int


class Stream(NamedTuple):
    """A stream of random numbers. Random numbers are a hash of these two."""

    key: int
    draws: int


class Settings(NamedTuple):
    """The settings of a triple of joints."""

    damping: Vec
    armature: Vec
    friction: Vec
    effort: Vec
    velocity: Vec
    kp: Vec
    kd: Vec
    strength: Vec  # A factor on all that a joint's motors give, and on its effort.


class Gains(NamedTuple):
    """The settings of a triple of actuators, or the springs and dampers of a triple of tendons."""

    gain: Vec  # A tendon's is 1 while its stops are switched off, and otherwise 0.
    kp: Vec
    kd: Vec
    lag: Vec
    delay: Vec


class Medium(NamedTuple):
    density: float
    viscosity: float
    wind: Vec


class Channel(NamedTuple):
    noise: float
    bias: float
    resolution: float


class Tally(Struct):
    """What a "contact_summary" has counted for one link. The first four start anew with each period."""

    impulse: Vec
    peak: float  # The largest of one step.
    steps: int
    flight_steps: int  # Of the longest flight that has ended.
    air_steps: int  # Since it last touched,
    contact_steps: int  # or since it last did not.


class State(Struct, shared="*.length"):
    clock: Clock
    space: Space
    tick: int  # The simulation's steps that it has been through. A restore or a failure does not change that.
    far_off: int  # Likewise, how many were left far from the laws, or could not be split enough.
    first_far_off: int  # The first of those,
    first_culprit: int  # and a mechanism of the island in which it was.
    worst_residual: float  # The largest of theirs.
    steps_in_lanes: int  # How many of its ticks it took in a SIMD lane.
    is_unread: bool  # Whether its sensors have yet to be read after the last step. It never is between calls.

    q: Buffer[float]  # A free body's position is its centre of mass.
    v: Buffer[Vec]  # A floating joint's linear velocity is in its parent's axes.
    changes: Buffer[Vec]  # Of v, over the last step.
    impulses: Buffer[Vec]  # Of the joints' rows at the last step. They are the next one's warm start.
    applied: Buffer[Vec]  # The actuators' forces at the last step.
    activations: Buffer[Vec]  # Of the motors: their inputs, after any lag or integration.
    sleep: Buffer[int]
    rest: Buffer[int]  # Each mechanism's steps since it last moved.

    commands: Buffer[Vec]
    sent: Buffer[Vec]  # A ring of the last steps' commands, as long as the longest delay needs.
    memory: Buffer[float]
    is_loaded: Buffer[bool]  # Whether a mechanism may have wrenches or pushes.
    wrenches: Buffer[Spatial]  # At each site.
    pushes: Buffer[Spatial]
    push_ends: Buffer[int]

    stream: Buffer[Stream]
    samples: Buffer[float]  # A ring of the last steps' channels, as long as the longest latency needs.
    readings: Buffer[float]
    tallies: Buffer[Tally]

    gravity: Buffer[Vec]
    materials: Buffer[Material]  # Of each collider.
    surface_vectors: Buffer[SurfaceVectors]  # Of each collider.
    are_set: Buffer[int]  # For each collider, a bit for each field of its material that the user has set.
    settings: Buffer[Settings]
    gains: Buffer[Gains]
    active: Buffer[float]  # 1 or 0, for each loop of the robots and then of the world.
    tie_poses: Buffer[Pose]
    fluid: Buffer[Medium]  # This and the next are empty in a vacuum.
    drag_boxes: Buffer[DragBox]  # Of each link.
    delays: Buffer[float]  # Of each mechanism.
    inertias: Buffer[float]  # Ten numbers for each frame: the mass, its first moment, and six of the inertia.
    link_inertias: Buffer[LinkInertia]
    channels: Buffer[Channel]
    latencies: Buffer[float]  # Of each sensor.
