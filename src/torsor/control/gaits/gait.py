"""Gaits as controllers: f(t, q, v, state) -> (torque, state)."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from torsor import compiler
from torsor.arguments import Array, fixed, operands, positive, real
from torsor.compiler.runtime.cache import digest
from torsor.compiler.trace import refuse
from torsor.control.feet import Feet, Foot, listed, sole_frame
from torsor.control.gaits.nominal_stance import NominalStance, nominal_stance
from torsor.control.gaits.pattern import Layout, Pattern, shortened
from torsor.control.gaits.schedule import Memory
from torsor.control.gaits.tick import UP, tick, yaw_of
from torsor.control.pickling import Picklable
from torsor.control.whole_body import WholeBodyCommand
from torsor.control.whole_body_qp import Program
from torsor.dynamics.kinematics import frame_poses
from torsor.errors import ArgumentError
from torsor.model.configurations import fitted
from torsor.records import read_only
from torsor.robot import Robot, kernels_of
from torsor.spatial import rotation

_STEP_HEIGHT = 0.2  # Of a leg's reach.


class GaitPlan(NamedTuple):
    """What a gait meant to do at one tick. Points are in the plane of the ground."""

    steps: Array
    """How many steps the gait has finished."""
    stance: Array
    """(feet,): whether each foot is down."""
    footholds: Array
    """(feet, 2): where each foot is, or is going to land."""
    capture_point: Array
    """(2,): where the capture point should be."""
    zero_moment_point: Array
    """(2,): where the feet are asked to press."""
    has_fallen: Array
    """Whether the robot has fallen. Once it has, the torque is zero."""


class Gait(Picklable, ABC):
    """What a trot and a walk share: all but which feet step together, and their proportions."""

    command: WholeBodyCommand | None = None
    """The whole-body command of the last tick, unless the robot had fallen."""

    _FEET: ClassVar[int]
    _BEND: ClassVar[float]  # A hip's height over its leg's length.
    _STEP: ClassVar[float]  # The time of a step, in units of the pendulum's 1/ω.
    _SHIFT: ClassVar[float]  # The share of it for which all the feet are down.

    def __init__(
        self,
        robot: Robot,
        feet: Feet,
        *,
        velocity: ArrayLike | Callable[[float], ArrayLike] = (0.0, 0.0, 0.0),
        posture: Any = None,
        friction: ArrayLike = 0.5,
        step_time: float | None = None,
        step_height: float | None = None,
    ) -> None:
        """Sets up a gait. `feet` are frames or `Foot`s, in any order. The base must float, and have z up and x forward.

        `velocity` is forward, to the left, and the rate of turning, or a function of the time that gives them. At zero
        the robot stands, and steps only to catch itself. `posture` is a whole `q`, or `{joint: position}`: if that
        names no joint of a leg, the legs are bent for it. `step_time` and `step_height` follow from the robot's size.
        """
        name = type(self).__name__
        given = listed(feet)
        g = kernels_of(robot).tree.gravity
        if not robot.floating:
            raise ArgumentError(f'A {name} needs a base that floats. Load "{robot.name}" with floating=True.')
        if len(given) != self._FEET:
            raise ArgumentError(f"A {name} is for {self._FEET} feet, not {len(given)}.")
        if g[2] >= 0 or g[:2].any():
            raise ArgumentError(f"A {name} is for level ground, with gravity along -z, not {g.tolist()}.")
        self.velocity = velocity
        built = nominal_stance(robot, given, posture, self._BEND)
        T = self._STEP * np.sqrt(built.height / -g[2]) if step_time is None else positive(step_time, "step_time")
        lift = _STEP_HEIGHT * built.reach if step_height is None else positive(step_height, "step_height")
        times = float((1 - self._SHIFT) * T), float(self._SHIFT * T)
        self._pattern = Pattern(built, self._layout(built), *times, lift, float(-g[2]))
        self._program = Program(robot, built.feet, friction, built.ranges)
        self._normals = np.tile(UP, (self._FEET, 1))
        self._size = sum(int(np.prod(shape)) for shape in Memory.shapes(self._FEET))
        self._identity = digest(self._program.identity, name, built.posture.tolist(), times, lift)

    @property
    def velocity(self) -> Array | Callable[[float], ArrayLike]:
        """(3,): forward and to the left in m/s, and turning in rad/s; or a function of the time. It can be assigned."""
        return self._velocity

    @velocity.setter
    def velocity(self, value: ArrayLike | Callable[[float], ArrayLike]) -> None:
        self._velocity = value if callable(value) else read_only(_checked_velocity(value))

    @property
    def posture(self) -> Array:
        """(nq,): the `q` in which it stands on the plane z = 0, with the middle of its feet at the origin."""
        return read_only(self._pattern.stance.posture)

    @property
    def feet(self) -> tuple[Foot, ...]:
        """The feet, as they were given or measured."""
        return self._program.feet

    @property
    def step_time(self) -> float:
        """The seconds from the start of one step to that of the next, at the usual pace."""
        return self._pattern.step_time

    @property
    def step_height(self) -> float:
        """How high a foot is lifted, in metres."""
        return self._pattern.step_height

    @property
    def top_speed(self) -> Array:
        """(3,): the most of each part of `velocity` alone. One outside the ellipsoid of these is scaled on to it."""
        built = self._pattern.stance
        gap = self._pattern.layout.gap
        sideways = min(0.8 * (2 * np.abs(built.places[:, 1]).min() - gap), built.reach / 2)
        turn = min(0.3, built.reach / 2 / np.linalg.norm(built.places, axis=1).max())
        return read_only(np.array([built.reach, sideways, turn]) / self.step_time)

    def __call__(self, t: Any, q: ArrayLike, v: ArrayLike, state: Any = None) -> tuple[Array, Array]:
        """The torque, and the state for the next tick. With no state, the robot is taken to stand on the ground."""
        if state is None or np.ndim(q) > 1:
            return self._begin_or_batch(t, q, v, state)
        velocity = _checked_velocity(self._velocity(t)) if callable(self._velocity) else self._velocity
        state, *matrices = self._kernel(np.asarray(t), q, v, velocity, state)
        if state.ndim > 1:
            raise ArgumentError("In a batch, q must have a row for each world, as t, v and state do.")
        if state[0]:  # It has fallen. To go on stepping would only thrash.
            self.command = None
            return np.zeros(self._program.tree.nv), state
        self.command = WholeBodyCommand(self._program, q, v, self._normals, matrices)
        return self.command.torque, state

    def plan(self, state: ArrayLike) -> GaitPlan:
        """What the gait means to do in a state, or in many.

        It has the `steps` that are done, each foot's `stance` and `footholds`, the `capture_point` that it should have,
        the `zero_moment_point` that it asks for, and `has_fallen`.
        """
        now = Memory.unpacked(np.array(real(state, "state", (self._size,))), self._FEET)
        return GaitPlan(now.steps.astype(int)[()], now.stance > 0, now.footholds, now.xi, now.r, now.has_fallen > 0)

    def _begin_or_batch(self, t: Any, q: ArrayLike, v: ArrayLike, state: Any) -> tuple[Array, Array]:
        robot = self._program.robot
        t, q, v = operands(t=(t, ()), q=(q, (robot.nq,)), v=(v, (robot.nv,)))
        torques = np.zeros(v.shape)
        states = np.zeros((*t.shape, self._size))
        if state is not None:
            states[...] = fitted(state, "state", states.shape)
        for row in np.ndindex(t.shape):
            # A world whose time has gone back was restored to before the gait began.
            is_new = state is None or t[row] < Memory.unpacked(states[row], self._FEET).time
            old = self._first(t[row], q[row]) if is_new else states[row]
            torques[row], states[row] = self(t[row], q[row], v[row], old)
        return torques, states

    def _first(self, t: Array, q: Array) -> Array:
        X = frame_poses(self._program.tree, q, frames=[sole_frame(foot) for foot in self.feet])
        ground = (X[:, 2, 3] - [foot.radius for foot in self.feet]).min()
        heading = yaw_of(rotation.from_quaternion(q[3:7]))
        blank = Memory.unpacked(np.zeros(self._size), self._FEET)
        return blank._replace(time=t, ground=ground, heading=heading, pace=np.ones(())).packed()

    @cached_property
    def _kernel(self) -> Callable[..., Any]:
        tree = self._program.tree
        shapes = {"t": (), "q": (tree.nq,), "v": (tree.nv,), "velocity": (3,), "state": (self._size,)}
        return compiler.kernel(self._tick, shapes, identity=compiler.identity(__name__, self._identity))

    def _tick(self, t: Array, q: Array, v: Array, velocity: Array, state: Array) -> tuple[Array, ...]:
        refuse(~np.isfinite(t + state.sum()), ArgumentError("t and state must be finite."))
        command = shortened(velocity / self.top_speed, 1.0) * self.top_speed
        new, matrices = tick(self._program, self._pattern, t, q, v, command, Memory.unpacked(state, self._FEET))
        return new.packed(), *matrices

    @abstractmethod
    def _layout(self, built: NominalStance) -> Layout: ...


class Trot(Gait):
    """A controller that makes a quadruped trot: its diagonal pairs of feet step by turns.

    Call it as `gait(t, q, v, state) -> (torque, state)`, with `None` as the first state. `command` is the last
    whole-body command.
    """

    _FEET, _BEND, _STEP, _SHIFT = 4, 0.7, 1.3, 0.1

    def _layout(self, built: NominalStance) -> Layout:
        corners = [tuple(signs) for signs in np.sign(built.places).tolist()]
        if set(corners) != {(1, 1), (1, -1), (-1, 1), (-1, -1)}:
            raise ArgumentError("A Trot needs a foot at each corner: front and rear, left and right of their middle.")
        sets = np.array([[float(x * y == diagonal) for x, y in corners] for diagonal in (1, -1)])
        x, y = np.transpose(sets @ (built.places * np.sign(built.places[:, :1])) / 2)
        soles = np.column_stack([np.hypot(x, y), np.zeros(2)])
        width = 2 * np.abs(built.places[:, 1]).min()
        # No error is left to the pair in stance. It could hold only what lies along its diagonal, and the step for
        # the rest would go askew, and bring the feet in under the body.
        return Layout(sets, [corners.index((x, -y)) for x, y in corners], soles, np.arctan2(y, x), 0.0, width / 4)


class Walk(Gait):
    """A controller that makes a biped walk: its flat feet step by turns. It is used as a `Trot` is."""

    _FEET, _BEND, _STEP, _SHIFT = 2, 0.91, 1.4, 0.15

    def _layout(self, built: NominalStance) -> Layout:
        for foot in built.feet:
            if foot.size is None:
                raise ArgumentError(
                    f'A Walk needs flat soles, but "{foot.frame}" is a ball, or is not level in the posture. '
                    f'If it is flat, give Foot("{foot.frame}", size=(length, width)).'
                )
        soles = np.array([foot.size / 2 for foot in built.feet])
        width = 2 * np.abs(built.places[:, 1]).min()
        if width <= 2 * soles[:, 1].max():
            raise ArgumentError("A Walk needs a left foot and a right one, side by side and apart in the posture.")
        slants = np.array([yaw_of(R) for R in built.turns])
        return Layout(np.eye(2), [1, 0], soles, slants, 0.6, (4 * soles[:, 1].max() + width) / 3)


def _checked_velocity(value: ArrayLike) -> Array:
    return fixed(value, "velocity (forward, to the left, and the rate of turning)", (3,))
