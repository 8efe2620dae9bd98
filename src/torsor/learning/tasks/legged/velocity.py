"""Any legged robot, told how fast to walk and turn.

Its methods only move arrays between the simulation and kernels, which are written for one world.
"""

import math
import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array, fixed, positive
from torsor.compiler.jit import compile
from torsor.errors import ArgumentError, quoted
from torsor.geometry import HeightField
from torsor.learning.distributions import LogUniform, Normal, Uniform
from torsor.learning.pushes import Pushes
from torsor.learning.randomization import Ranges
from torsor.learning.task import Named, Task
from torsor.learning.tasks.legged.floating_base import floated, free_motions
from torsor.learning.tasks.legged.ground import Flat, Tiles
from torsor.learning.tasks.legged.linkages import linkage_joints, loosened
from torsor.learning.tasks.legged.rewards import FLOOR, TERMS, Motion, checked_weights, weighted
from torsor.model import Link
from torsor.model.configurations import PerJoint
from torsor.model.coordinates import name_list
from torsor.model.sensors import SUMMARY
from torsor.robot import Robot, kernels_of, load
from torsor.simulation.simulation import Simulation
from torsor.simulation.world import World
from torsor.spatial import rotation
from torsor.terrain import Grid

if TYPE_CHECKING:
    from torsor.control.feet import Feet

FRICTION = 0.8
START_ANGLE = 0.1  # In radians: how far from the posture a joint starts.
START_SPEED = 0.3  # Likewise the base's velocity, as a share of the fastest command.
STANDING_SHARE = 0.1  # Of the episodes, whose command is zero.
LOWEST, LEAST_UPRIGHT = 0.5, 0.5  # It has fallen below this share of its height, or this cosine of its tilt.
_SLOWEST = 0.05  # In m/s or rad/s. Under a command that is less, the clock stops and the feet stay down,
_SHOVED = 0.25  # unless the base is faster than this. A robot that is pushed while it stands then walks it off.
_PUSH_SECONDS = 0.1
_DEEPEST = 1.0  # In metres below its feet: what the height scan reads of anything deeper.

# Defaults follow from the weight W, the standing height L and a pendulum's time T = √(L/g), as similar robots' would.
_STIFFNESS = 3.0  # kp over W·L/feet. Above 1, stiff ankles hold a biped up.
_DAMPING = 0.15  # kd over kp·T.
_PERIOD = 2.6  # A stride over T. It is 0.47 s for a Go2 and 0.73 s for a G1.
_GAP = 0.01  # Of L: how far above the ground the lowest foot starts.


class _Seen(NamedTuple):
    velocity: Array
    proprioception: Array


class _Judged(NamedTuple):
    terms: Array
    errors: Array  # (2,): of the speed over the ground, and of the rate of turn.
    has_fallen: Array  # 1 or 0.
    position: Array  # (2,)


class LeggedVelocity(Task):
    """A legged robot, or its file, tracks a velocity that each episode draws. An action offsets its servos' targets.

    What is not given is worked out from the robot. `terrain` is a `HeightField` or a grid, in place of a plane.
    `up` and `forward` are directions in the axes of the file's base, for one that does not stand with z up and x ahead.
    docs/reference/tasks.md has the other options, the observations and the terms of the reward.
    """

    action_bounds: tuple[ArrayLike, ArrayLike] | None = None
    name = "robot"
    """What the robot is called in the world."""

    robot: Robot
    """The robot as it is simulated: alone, on a floating base, and with its servos' joints as `actuated`."""
    posture: Array
    """(nq,): the configuration in which it stands, which a zero action holds."""
    height: float
    """The base's height in that posture, in metres."""
    feet: tuple[str, ...]
    """The link with which each foot touches the ground."""
    joints: tuple[str, ...]
    """The joints that an action moves, in its order."""
    kp: float
    """The servos' stiffness, in N·m/rad."""
    kd: float
    """The servos' damping, in N·m·s/rad."""
    action_scale: float
    """How far a unit of an action moves a joint's target from the posture, in radians."""
    fastest: Array
    """(3,): the bounds of the commands, in m/s and rad/s."""
    period: float
    """The length of a stride of the gait's clock, in seconds."""
    commands: Array
    """(worlds, 3): the speeds forward and to the left, and the rate of turn, in the base's axes."""
    levels: Array
    """(worlds,): the row of the terrain's grid on which each world's episodes start."""

    def __init__(
        self,
        robot: Robot | str | os.PathLike[str],
        *,
        terrain: Grid | HeightField | None = None,
        feet: "Feet | None" = None,
        posture: PerJoint | str | None = None,
        up: ArrayLike | None = None,
        forward: ArrayLike | None = None,
        joints: str | Iterable[str] | None = None,
        actuated: str | Iterable[str] | None = None,
        kp: float | None = None,
        kd: float | None = None,
        action_scale: float = 0.4,
        fastest: ArrayLike = (1.0, 0.5, 1.0),
        period: float | None = None,
        push: float = 0.5,
        weights: Mapping[str, float] | None = None,
        self_collision: bool = False,
    ) -> None:
        # It takes 0.3 s to import the planners.
        from torsor.control.feet import listed
        from torsor.learning.tasks.legged.foot_shapes import shod
        from torsor.learning.tasks.legged.servos import least_stiffness, servoed
        from torsor.learning.tasks.legged.stance import stance_of

        robot = robot if isinstance(robot, Robot) else load(robot, floating=True)
        feet = None if feet is None else listed(feet)
        robot = shod(loosened(floated(robot, up, forward)), feet or [])
        self._stance = stance = stance_of(robot, feet, posture)
        self.robot = robot = servoed(robot, stance, actuated)
        self.posture = stance.q
        self.height = stance.height
        self.feet = stance.links
        self.joints = _checked_joints(robot, stance.leg_joints, joints)
        self.action_size = len(self.joints)
        gravity = math.hypot(*World().gravity)
        pendulum = math.sqrt(stance.height / gravity)
        stiffness = _STIFFNESS * robot.mass * gravity * stance.height / len(self.feet)
        self.kp = positive(max(stiffness, least_stiffness(robot, stance)) if kp is None else kp, "kp")
        self.kd = positive(_DAMPING * self.kp * pendulum if kd is None else kd, "kd")
        self.action_scale = positive(action_scale, "action_scale")
        self.fastest = fixed(fastest, "fastest", (3,)) * free_motions(robot)[[3, 4, 2]]
        self.period = positive(_PERIOD * pendulum if period is None else period, "period")
        self._push = float(fixed(push, "push", ()))
        if min(self._push, *self.fastest) < 0:
            raise ArgumentError("push and fastest are speeds, and cannot be negative.")
        self._weights = checked_weights(weights)
        self._self_collision = self_collision
        self._ground = Flat() if terrain is None else Tiles(terrain, self.name, reach=2 * stance.height)
        self._is_rough = terrain is not None
        self._weight = robot.mass * gravity
        self._places = robot.q_index(self.joints), robot.v_index(self.joints)
        self._scatter = START_ANGLE * ~np.isin(self.joints, linkage_joints(robot))  # The loops start closed.
        self._has_contacts = any(TERMS[name].needs_contacts for name in self._weights)

    def build(self) -> World:
        world = World()
        name = self.name
        period = self.dt * self.frame_skip
        base = f"{name}::{self._base()[0]}"
        self._ground.add_to(world, FRICTION)
        world.add_robot(
            name, self.robot, q=self.posture, pose=np.eye(4), friction=FRICTION, self_collision=self._self_collision
        )
        world.add_sensor("imu", "imu", base, period=period)
        world.add_sensor("encoders", "encoder", name, period=period)
        if self._is_rough:
            world.add_sensor("heights", "height_scan", base, period=period, cutoff=self.height + _DEEPEST)
        if self._has_contacts:
            others = [link.name for link in self.robot.model.links if link.collisions and link.name not in self.feet]
            links = [f"{name}::{link}" for link in (*self.feet, *others)]
            world.add_sensor("contacts", "contact_summary", links, period=period)
        return world

    def prepare(self, sim: Simulation) -> None:
        sim[self.name].servo(kp=self.kp, kd=self.kd)
        count = len(sim.time)
        self.commands = np.zeros((count, 3))
        self.levels = np.zeros(count, int)
        self._last = np.zeros((count, self.action_size))
        self._change = np.zeros((count, self.action_size))
        self._judged: _Judged | None = None
        self._starts = np.zeros((count, 2))
        self._farthest = np.zeros(count)
        self._targets = np.tile(self.posture, (count, 1))

    def ranges(self) -> Ranges:
        """Masses, friction, motors, delay, noise, gravity and pushes. Bounce would double the cost of the physics."""
        name = self.name
        heaviest = self._base()[1]
        force = self.robot.mass * self._push / _PUSH_SECONDS
        ranges: dict[str, Any] = {
            f"{name}::*.mass": Uniform(0.85, 1.15, operation="scale"),
            f"{name}::{heaviest.name}.center_of_mass": Uniform(-0.02, 0.02, operation="add"),
            f"{name}::{heaviest.name}.inertia": Uniform(0.8, 1.2, operation="scale"),
            "ground.friction": LogUniform(0.3, 1.5),
            f"{name}.damping": Uniform(0.0, 0.05 * self.kd, operation="add"),
            f"{name}.kp": Uniform(0.9, 1.1, operation="scale"),
            f"{name}.kd": Uniform(0.9, 1.1, operation="scale"),
            f"{name}.strength": Uniform(0.9, 1.1),
            f"{name}.delay": Uniform(0.0, 0.02),
            "imu.noise": Uniform(0.0, 0.05, shared=True),
            "encoders.noise": Uniform(0.0, 0.01, shared=True),
            "gravity": Normal(0.0, 0.1, operation="add"),
        }
        if not heaviest.inertia.any():
            del ranges[f"{name}::{heaviest.name}.inertia"]
        pushes = {f"{name}.push": Pushes((force, force, 0.0), seconds=_PUSH_SECONDS, interval=5.0)} if force else {}
        return {**ranges, **pushes}

    def reset(self, sim: Simulation, worlds: Array, rng: np.random.Generator) -> None:
        robot = sim[self.name]
        places = self._ground.places(self.levels[worlds], rng)
        draws = rng.uniform(-1, 1, (len(worlds), 6 + self.action_size))
        q, v = robot.q.copy(), robot.v.copy()
        q[worlds], v[worlds], self.commands[worlds] = self._start(places, draws, self.fastest)
        points = self._points(q)[:, 1:]
        rise = np.max(self._ground.under(sim, points) - points[..., 2], axis=1, initial=-np.inf)
        q[worlds, 2] += rise[worlds] + _GAP * self.height
        robot.q, robot.v = q, v
        self._starts[worlds] = places[:, :2]
        self._farthest[worlds] = self._last[worlds] = 0.0

    def act(self, sim: Simulation, actions: Array) -> None:
        self._targets[:, self._places[0]] = self.posture[self._places[0]] + self.action_scale * actions
        sim[self.name].target = self._targets
        self._change = actions - self._last
        self._last = actions.copy()
        self._judged = None

    def observe(self, sim: Simulation) -> Array | Named:
        robot = sim[self.name]
        sensed = sim.read("imu"), sim.read("encoders")
        seen: dict[str, Array] = self._see(robot.q, robot.v, *sensed, self.commands, self._last, sim.time)._asdict()
        if self._is_rough:
            seen["heights"] = sim.read("heights")
        if self._has_contacts:
            seen["privileged"] = self._feel(sim.read("contacts"))
        return seen

    def reward(self, sim: Simulation, actions: Array) -> Array | Named:
        return dict(zip([*self._weights, FLOOR], self._judgement(sim).terms.T, strict=True))

    def terminated(self, sim: Simulation) -> Array:
        has_fallen: Array = self._judgement(sim).has_fallen > 0
        return has_fallen

    def truncated(self, sim: Simulation) -> Array:
        return self._ground.is_left(self._judgement(sim).position)

    def info(self, sim: Simulation) -> Named:
        errors = dict(zip(("speed_error", "turn_error"), self._judgement(sim).errors.T, strict=True))
        return errors | ({"level": self.levels} if self._is_rough else {})

    def end_episode(self, sim: Simulation, worlds: Array, terminated: Array) -> None:
        self.levels[worlds] = self._ground.next_levels(self.levels[worlds], self._farthest[worlds], terminated)

    def _judgement(self, sim: Simulation) -> _Judged:
        """That of the last action. It is made once, for whichever method first asks."""
        if self._judged is None:
            robot = sim[self.name]
            q = robot.q
            ground = self._ground.under(sim, self._points(q))
            contacts = sim.read("contacts") if self._has_contacts else np.zeros(len(self.feet) * len(SUMMARY))
            measured = q, robot.v, robot.applied_torque, ground, contacts
            self._judged = self._judge(*measured, self.commands, self._change, sim.time)
            self._farthest = np.maximum(self._farthest, np.hypot(*(q[:, :2] - self._starts).T))
        return self._judged

    def _base(self) -> tuple[str, Link]:
        """The link that floats, and the heaviest of those that are welded to it."""
        model = self.robot.model
        tree = kernels_of(self.robot).tree
        assert model.floating_joint is not None
        root = model.floating_joint.child
        welded = (link for link in model.links if tree.anchor(link.name).body == tree.anchor(root).body)
        return root, max(welded, key=lambda link: link.mass)

    # The kernels

    @compile
    def _start(self, place: Array, draws: Array, fastest: Array) -> tuple[Array, Array, Array]:
        """The first q, at the standing height, the first v, and the command. `draws` are from -1 to 1."""
        q = np.zeros_like(place, shape=self.robot.nq) + self.posture
        q[:2] = place[:2]
        heading = place[2] * float(free_motions(self.robot)[2])  # A planar robot's plane is along the world's x.
        q[3], q[6] = np.cos(heading / 2), np.sin(heading / 2)
        q[self._places[0]] += self._scatter * draws[6:]
        v = np.zeros_like(place, shape=self.robot.nv)
        v[3:5] = START_SPEED * fastest[:2] * draws[3:5]
        command = np.where(np.abs(draws[5]) < STANDING_SHARE, 0.0, fastest * draws[:3])
        return np.clip(q, *self.robot.limits[:2]), v, command

    @compile
    def _points(self, q: Array) -> Array:
        """(1 + feet, 3): the base, and the underside of each foot."""
        return np.concatenate([q[None, :3], self._stance.undersides(self.robot, q)])

    @compile(shapes={"time": ()})
    def _see(self, q: Array, v: Array, imu: Array, encoders: Array, command: Array, last: Array, time: Array) -> _Seen:
        encoded = [name for name in self.robot.joint_names if len(self.robot.q_index(name)) == 1]
        angles = encoders[list(map(encoded.index, self.joints))] - self.posture[self._places[0]]
        parts = [imu[:3], _up(q), command, angles, v[self._places[1]], last]
        if any(TERMS[name].needs_clock for name in self._weights):
            parts.append(self._clock(command, v, time))
        return _Seen(v[3:6], np.concatenate(parts))

    @compile
    def _feel(self, contacts: Array) -> Array:
        feet = self._summaries(contacts)
        return np.concatenate([feet["touched"], feet["fz"] / self._weight, np.minimum(feet["air_time"], self.period)])

    @compile(shapes={"time": ()})
    def _judge(
        self,
        q: Array,
        v: Array,
        torque: Array,
        ground: Array,
        contacts: Array,
        command: Array,
        change: Array,
        time: Array,
    ) -> _Judged:
        stance = self._stance
        heights = (self._points(q)[:, 2] - ground) / self.height
        feet = self._summaries(contacts)
        flights = feet["flight_time"]
        errors = v[[3, 4, 2]] - command
        up = _up(q)
        motion = Motion(
            errors=errors,
            twist=v[:6],
            up=up,
            height=heights[0],
            angles=(q - self.posture)[self._places[0]],
            strains=torque[self._places[1]] / self.kp,
            change=change,
            clearances=heights[1:],
            swings=np.maximum(np.cos(math.tau * stance.phases) * self._clock(command, v, time)[0], 0.0),
            loads=feet["fz"] / self._weight,
            foot_velocities=self.robot.velocity(q, v, [foot.frame for foot in stance.feet])[:, 3:5],
            touched=feet["touched"],
            air_times=np.where((flights > 0) & _must_step(command, v), flights - self.period / 2, 0.0),
            bumps=np.sum(contacts[:: len(SUMMARY)]) - np.sum(feet["touched"]),
        )
        has_fallen = np.where((heights[0] < LOWEST) | (up[2] < LEAST_UPRIGHT), 1.0, 0.0)
        sizes = np.stack([np.linalg.norm(errors[:2]), np.abs(errors[2])])
        return _Judged(weighted(self._weights, motion), sizes, has_fallen, q[:2])

    def _clock(self, command: Array, v: Array, time: Array) -> Array:
        """The sine and the cosine of the gait's phase, or zeros while it is to stand."""
        phase = math.tau * time / self.period
        return np.where(_must_step(command, v), np.stack([np.sin(phase), np.cos(phase)]), 0.0)

    def _summaries(self, contacts: Array) -> dict[str, Array]:
        """The feet's, by the names of a summary's channels."""
        return dict(zip(SUMMARY, contacts.reshape(-1, len(SUMMARY))[: len(self.feet)].T, strict=True))


def _up(q: Array) -> Array:
    """The world's z in the base's axes."""
    up: Array = rotation.from_quaternion(q[3:7])[2]
    return up


def _must_step(command: Array, v: Array) -> Any:
    return (np.max(np.abs(command)) > _SLOWEST) | (np.linalg.norm(v[3:5]) > _SHOVED)


def _checked_joints(robot: Robot, legs: tuple[str, ...], given: str | Iterable[str] | None) -> tuple[str, ...]:
    joints = tuple(name for name in robot.actuated if name in legs) if given is None else name_list(given, "joint")
    if unfit := [name for name in joints if len(robot.q_index(name)) != 1 or name not in robot.actuated]:
        raise ArgumentError(f"An action moves actuated joints of one coordinate, and {quoted(unfit)} cannot be one.")
    if not joints or len(set(joints)) < len(joints):
        raise ArgumentError(f"Actions need at least one actuated joint, and each once, not {list(joints)}.")
    return tuple(joints)
