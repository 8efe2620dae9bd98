"""One robot or body of a running simulation."""

from collections.abc import Callable, Iterable, Mapping
from types import MappingProxyType
from typing import Any, Protocol, cast

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array, Shape, positive, real
from torsor.collision.broadphase.colliders import NONE
from torsor.collision.queries.shape_queries import within_range
from torsor.dynamics.kinematics import Axes
from torsor.errors import ArgumentError, unknown_name
from torsor.model.configurations import PerJoint, checked_positions, finite, fitted, per_joint
from torsor.model.coordinates import name_list
from torsor.robot import Robot
from torsor.simulation import parameters, state_queries
from torsor.simulation.access.entity_calls import Readers, Writers
from torsor.simulation.access.loops import Outcome
from torsor.simulation.build.entity_layout import EntityLayout
from torsor.simulation.build.world_arrays import differ
from torsor.simulation.commands import checked_command
from torsor.simulation.controllers import Controllers, Traceable, torque_and_state
from torsor.simulation.runner import Runner
from torsor.simulation.scripted_paths import no_history, pacing
from torsor.simulation.state_queries import shown
from torsor.simulation.step_counts import whole_steps
from torsor.spatial.transforms import checked_poses

_set_writeable: Callable[..., None] = np.ndarray.setflags  # With its keyword, it would cost more than a kernel.


class _Assignable(Protocol):
    """An attribute that gives an array, and takes a number, an array or `{joint: value}`."""

    def __get__(self, handle: "Simulated", owner: type | None = None) -> Array: ...
    def __set__(self, handle: "Simulated", value: PerJoint) -> None: ...


def _assignable(name: str) -> "_Assignable":
    """The property for q, v or a command. What its compiled writer does not vouch for goes to `_assign`."""

    def read(handle: "Simulated") -> Array:
        return handle._readers[name]()

    def write(handle: "Simulated", value: PerJoint) -> None:
        if handle._writers[name](value, False) != 0:
            handle._assign(name, value)

    return cast("_Assignable", property(read, write))


class Simulated:
    """A robot or a body in a simulation, as `sim[name]` gives it.

    Its arrays are read-only copies. To change one, assign a number, a whole array or `{joint: value}`. A command holds
    until it is changed. In a batch, everything has a leading axis for the worlds.
    """

    __slots__ = ("_batch", "_controllers", "_entity", "_readers", "_runner", "_states", "_wrench_readers", "_writers")

    q = _assignable("q")
    """(nq,): the positions, in radians or metres. A body's are those of a floating joint: x y z qw qx qy qz."""
    v = _assignable("v")
    """(nv,): the velocities, in rad/s or m/s. A body's are those of a floating joint: [ω, v] in its own axes."""

    torque = _assignable("torque")
    """(nv,): the commanded torques or forces, in N·m or N. It must be zero on a joint that is not actuated."""
    target = _assignable("target")
    """(nq,): where the servo pulls the actuated joints. Until it is given, it is where they were when that began."""
    target_velocity = _assignable("target_velocity")
    """(nv,): the velocity towards which the servo's kd pulls the actuated joints, in rad/s or m/s."""
    control = _assignable("control")
    """(actuators,): the inputs of the model's own actuators, in the order of `robot.actuator_names`."""

    def __init__(self, entity: EntityLayout, runner: Runner, controllers: Controllers, batch: Shape) -> None:
        self._entity = entity
        self._runner = runner
        self._states = runner.states
        self._controllers = controllers
        self._batch = batch
        self._readers = Readers(runner.states, entity, batch)
        self._writers = Writers(runner.states, entity, batch)
        self._wrench_readers: dict[tuple[Any, str | None], Callable[[Array], Array]] = {}

    def __repr__(self) -> str:
        return f"<Simulated {self.name!r}: nq={self._entity.nq}, nv={self._entity.nv}>"

    @property
    def name(self) -> str:
        """Its name in the world."""
        return self._entity.name

    @property
    def robot(self) -> Robot:
        """The robot as simulated: placed, under the world's gravity, and in a lone world with `sim.set`'s changes."""
        return self._entity.robot if self._batch else state_queries.as_simulated(self._states, self._entity)

    # State

    @property
    def applied_torque(self) -> Array:
        """(nv,): what torques, servos and actuators gave over the last step, within their limits, in N·m or N."""
        return self._readers["applied"]()

    @property
    def asleep(self) -> Array:
        """Whether the steps skip it, since it is at rest. That happens only in a simulation with `sleep=True`."""
        is_asleep = self._states["sleep"][:, self._entity.spans["mechanism"]].any(axis=1)
        return shown(np.asarray(is_asleep), self._batch)

    def pose(self, frame: str | Iterable[str] | None = None) -> Array:
        """(4, 4): a frame's pose in the world, or else the root link's. A list of frames gives (frames, 4, 4).

        The root link is the first that is not called "world".
        """
        entity = self._entity
        X = state_queries.poses(entity, self._readers["q"](), entity.root if frame is None else frame)
        _set_writeable(X, False)
        return X

    def velocity(self, frame: str | Iterable[str] | None = None, *, axes: Axes = "world") -> Array:
        """(6,): a frame's angular velocity and the velocity of its origin, or else the root link's, in rad/s and m/s.

        They are in the world's axes, or with `axes="local"` in the frame's. A list of frames gives (frames, 6).
        """
        entity = self._entity
        readers = self._readers
        V = state_queries.velocities(
            entity, readers["q"](), readers["v"](), entity.root if frame is None else frame, axes
        )
        _set_writeable(V, False)
        return V

    def contact_wrench(self, link: str | Iterable[str] | None = None, *, other: str | None = None) -> Array:
        """(6,): the wrench [τ, f] of the last step's contacts on one link's own shapes, or else on all, in N·m and N.

        It is in the world's axes, at that link's origin or the root's. `other` keeps only the contacts with a body, a
        robot or a link. A list of links gives (links, 6).
        """
        entity = self._entity
        if not (link is None or isinstance(link, str)):
            link = tuple(link) if type(link) in (list, tuple) else name_list(link, "link")
        try:
            reader = self._wrench_readers[link, other]
        except (KeyError, TypeError):
            reader = None
        if reader is None:
            reader = state_queries.wrench_reader(self._states, entity, link, other, self._batch)
            self._wrench_readers[link, other] = reader
        if 1 in self._states.assigned:
            self._runner.refresh()
        return reader(state_queries.poses(entity, self._readers["q"](), entity.root if link is None else link))

    # Driving

    def servo(self, *, kp: PerJoint = 0.0, kd: PerJoint = 0.0) -> None:
        """Adds the torque kp·(target − q) + kd·(target_velocity − v) on the actuated joints. It is stable at any gain.

        `kp` is in N·m/rad or N/m, and `kd` in N·m·s/rad or N·s/m. Each is a number, (nv,) or `{joint: gain}`, in which
        the joints that are left out keep theirs.
        """
        entity = self._entity
        states = self._states
        gains = {}
        if not entity.tree_kernels.tree.actuated.any() or entity.is_body:
            raise ArgumentError(f'"{self.name}" has no actuated joint to servo.')
        for field, value in (("kp", kp), ("kd", kd)):
            present = parameters.get(states, f"{self.name}.{field}").reshape(*self._batch, -1)
            gains[field] = finite(per_joint(entity.robot.model, value, field, present), field)
            if (gains[field] < 0).any():
                raise ArgumentError(f"{field} cannot be negative, but is {gains[field].min():g}.")
        parameters.assign(states, {f"{self.name}.{field}": rows for field, rows in gains.items()}, None, self._batch)

    def controller(self, f: Callable[..., Any] | None, *, period: float | None = None, state: Any = None) -> None:
        """Has `f(t, q, v, state) -> (torque, state)` set the torque every `period` seconds, or else at each step.

        `state` is what the first call gets. A Python function gets a batch's worlds all at once, and a kernel runs
        inside the compiled loop. `None` takes the controller away, and leaves its last torque.
        """
        entity = self._entity
        steps = whole_steps(period, self._states.layout.dt, "period")
        if not entity.tree_kernels.is_driven or not (f is None or callable(f)):
            raise ArgumentError("A controller is a function f(t, q, v, state), for a robot that has joints.")

        def call(memory: Any) -> Any:
            assert f is not None
            torque, memory = torque_and_state(f(self._time(), self.q, self.v, memory))
            if torque is not None:
                self.torque = torque
            return memory

        if f is None:
            self._controllers.remove(entity)
        elif isinstance(f, Traceable):
            self._controllers.add_kernel(entity, f.traceable, steps, state)
        else:
            self._controllers.add_callback(entity, call, steps, state)
        self._states.wake(entity)

    @property
    def controller_state(self) -> Any:
        """What the controller last gave as its state."""
        if self._entity.is_scripted:
            return None
        numbers = self._controllers.numbers(self._entity)
        return self._controllers.memories.get(self.name) if numbers is None else shown(numbers, self._batch)

    def follow(self, path: Callable[[Any], ArrayLike] | None, *, period: float | None = None) -> None:
        """Takes a scripted body through the (4, 4) poses `path(t)`. `None` stops it.

        The path is sampled every `period` seconds, or else at each step, and the body accelerates evenly in between.
        """
        entity, states = self._entity, self._states
        dt = states.layout.dt
        steps = whole_steps(period, dt, "period")
        if not entity.is_scripted or not (path is None or callable(path)):
            raise ArgumentError("Only a body with scripted=True can follow a path, which is a function of the time.")

        def call(history: Array | None) -> Array:
            assert path is not None
            goal = fitted(
                checked_poses(path(self._time() + steps * dt), "The path's pose"),
                "The path's pose",
                (*self._batch, 4, 4),
            )
            known = no_history(states.count) if history is None else history
            v, change, known = pacing()(within_range(goal), self.pose(), known, states.clocks["steps"], steps, dt)
            states.numbers("v")[:, entity.v], states.numbers("changes")[:, entity.v] = v, change
            return known

        states.layout.mechanism(entity)["is_following"] = path is not None
        if path is None:
            self._controllers.remove(entity)
            self.v = 0.0
        else:
            self._controllers.add_callback(entity, call, steps, no_history(states.count))

    @property
    def wrenches(self) -> Mapping[str, Array]:
        """`{frame: [τ, f]}`, at each frame's origin in world axes. They are held until another mapping is assigned."""
        held = self._wrenches("wrenches")
        return MappingProxyType(
            {n: shown(held[:, k], self._batch) for k, n in enumerate(self._entity.anchors) if held[:, k].any()}
        )

    @wrenches.setter
    def wrenches(self, wrenches: Mapping[str, ArrayLike] | None) -> None:
        if not isinstance(wrenches, Mapping | None):
            raise ArgumentError(
                f'wrenches must map frames to wrenches, as {{"{self._entity.root}": [0, 0, 0, 0, 0, 10]}}.'
            )
        new = np.zeros_like(self._wrenches("wrenches"))
        for frame, wrench in (wrenches or {}).items():
            new[:, self._site(frame)] = self._wrench(wrench, f'wrenches["{frame}"]')
        changed = differ(new, self._wrenches("wrenches"))
        self._wrenches("wrenches")[:] = new
        self._note_loads(changed)

    def push(
        self, wrench: ArrayLike, seconds: float, *, frame: str | None = None, worlds: ArrayLike | None = None
    ) -> None:
        """Applies a wrench [τ, f] for so many seconds from now, in N·m and N and in the world's axes.

        It acts at a frame's origin, or the root's, and replaces an earlier push there. With `worlds`, a mask or a list,
        only those take their rows of it.
        """
        site = self._site(self._frame(frame))
        numbers = self._wrench(wrench, "wrench")
        steps = min(positive(seconds, "seconds") / self._states.layout.dt, 2.0**60)
        whole = max(round(steps), 1)
        states = self._states
        chosen = states.chosen(worlds)
        chosen = np.arange(states.count) if chosen is None else chosen
        numbers = np.atleast_2d(numbers)[chosen] * (steps / whole)  # The impulse is exact, however the time rounds.
        self._wrenches("pushes")[chosen, site] = numbers
        states["push_ends"][chosen, self._entity.spans["sites"].start + site] = states.clocks["steps"][chosen] + whole
        self._note_loads(chosen[differ(numbers, np.zeros(6))])

    def _assign(self, name: str, value: Any) -> None:
        """Converts and checks what was assigned to q, v or a command, and has the same loop write it."""
        write = self._writers[name]
        numbers = self._writers.converted(name, value, self._readers[name])
        if (outcome := write(numbers, False)) in (None, Outcome.DOUBTFUL):
            numbers = np.ascontiguousarray(self._checked(name, value))
            outcome = write(numbers, True)
        if outcome == Outcome.NOT_AIMED:
            self._states.aim(self._entity)
            write(numbers, True)

    def _checked(self, name: str, value: Any) -> Array:
        present = self._readers[name]()
        label = f"{self.name}.{name}"
        if name == "q":
            return checked_positions(self._movable().model, value, label, present)
        if name == "v":
            return finite(per_joint(self._movable().model, value, label, present), label)
        return checked_command(self._entity, name, value, present)

    def _time(self) -> Any:
        return shown(self._states.clocks["steps"] * self._states.layout.dt, self._batch)

    def _movable(self) -> Robot:
        if self._entity.is_body and not self._entity.nv:
            raise ArgumentError(f'"{self.name}" is static. To move it, add it with scripted=True.')
        return self._entity.robot

    def _frame(self, frame: Any) -> Any:
        return self._entity.root if frame is None else frame

    def _site(self, frame: str) -> int:
        if not isinstance(frame, str) or frame not in self._entity.anchors:
            raise unknown_name("frame", frame, self._entity.anchors)
        if self._entity.mount(frame).frame == NONE or self._entity.is_scripted:
            raise ArgumentError(f'No wrench can move "{self._entity.scoped(frame)}".')
        return list(self._entity.anchors).index(frame)

    def _wrench(self, wrench: Any, name: str) -> Array:
        if real(wrench, name).shape[-1:] != (6,):
            raise ArgumentError(f"{name} must be six numbers: the torque, and then the force.")
        return finite(fitted(wrench, name, (*self._batch, 6)), name)

    def _wrenches(self, kind: str) -> Array:
        return self._states[kind].view(float).reshape(self._states.count, -1, 6)[:, self._entity.spans["sites"]]

    def _note_loads(self, changed: Array) -> None:
        states = self._states
        entity = self._entity
        loads = [
            states["push_ends"][:, entity.spans["sites"]] > states.clocks["steps"][:, None],
            self._wrenches("wrenches"),
        ]
        is_loaded = np.any([load.reshape(len(load), -1).any(axis=1) for load in loads], axis=0)
        states["is_loaded"][:, entity.spans["mechanism"].start] = is_loaded
        states.wake(entity, changed)
