"""A world, or a batch of them, moving through time."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array, Shape, positive, whole_number
from torsor.collision.queries.checker import Checker, checker_among
from torsor.collision.queries.results import RayHits
from torsor.compiler import loop_entry
from torsor.errors import ArgumentError, quoted, unknown_name
from torsor.findings import Report
from torsor.limits import MAX_WORLDS, STEP_SECONDS
from torsor.model.scene import Scene, full_name
from torsor.records import read_only
from torsor.simulation import parameters, reports, snapshots, state_queries
from torsor.simulation.access.loops import read_channels, read_time
from torsor.simulation.build.layout import Layout
from torsor.simulation.build.link_inertias import with_link_inertias
from torsor.simulation.build.stages import stages_for
from torsor.simulation.build.world_arrays import WorldArrays
from torsor.simulation.controllers import Controllers
from torsor.simulation.energies import energy_reader
from torsor.simulation.engine.sleeping import REST_SECONDS
from torsor.simulation.handles import Simulated
from torsor.simulation.ray_caster import RayCaster
from torsor.simulation.recording.record_buffers import Feeds, RecordBuffer, load_buffers
from torsor.simulation.recording.recording import Recording
from torsor.simulation.runner import Runner, compiling_simulator, loops_for
from torsor.simulation.snapshots import Snapshot
from torsor.simulation.state_queries import ContactForces
from torsor.simulation.world import Names, World
from torsor.solver.strategy import SOLVERS

if TYPE_CHECKING:
    from torsor.simulation.cameras.renderer import Image, Renderer
    from torsor.simulation.derivatives.differentiator import Differentiator
    from torsor.simulation.derivatives.requests import Derivatives
    from torsor.simulation.derivatives.reverse_pass import ReversePass
    from torsor.simulation.derivatives.rollout_function import RolloutFunction


class _Readers(dict[str, Callable[[], Array]]):
    """The builtins for the "time", and the "kinetic" and "potential" energy. Each is made when first asked for."""

    def __init__(self, states: WorldArrays, batch: Shape) -> None:
        self._states = states
        self._batch = batch

    def __missing__(self, name: str) -> Callable[[], Array]:
        states = self._states
        if name == "time":
            reader = loop_entry(read_time, states.layout.sim_model, states.rows, result=self._batch)
        else:
            reader = energy_reader(states, self._batch, is_kinetic=name == "kinetic")
        return self.setdefault(name, reader)


class Simulation:
    """Steps a copy of the world as it is now. `worlds=N` steps N of them apart, and adds a leading axis to everything.

    `dt` is the file's unless given, or else a millisecond. `seed` is for the sensors' noise.
    A simulation is for one thread at a time.
    """

    __slots__ = (
        "_batch",
        "_buffers",
        "_controllers",
        "_derivatives",
        "_findings",
        "_handles",
        "_layout",
        "_options",
        "_rays",
        "_readers",
        "_renderer",
        "_runner",
        "_sensors",
        "_shapes",
        "_states",
    )

    def __init__(
        self,
        world: World,
        *,
        dt: float | None = None,
        solver: Literal["auto", "newton", "pgs"] = "auto",
        integrator: Literal["auto", "rk4"] = "auto",
        sleep: bool = False,
        worlds: int | None = None,
        seed: int = 0,
    ) -> None:
        if not isinstance(world, World):
            raise ArgumentError(
                f"A simulation is of a World, not a {type(world).__name__}. Put that in a torsor.World()."
            )
        for name, value, choices in (("solver", solver, SOLVERS), ("integrator", integrator, ("auto", "rk4"))):
            if not isinstance(value, str) or value not in choices:
                raise ArgumentError(f"{name} must be one of {quoted(choices)}, not {value!r}.")
        scene, weighed = with_link_inertias(world.scene)
        self._shapes = list(world._shapes)
        seed = whole_number(seed, "seed", 0)
        dt = positive((scene.dt or 1e-3) if dt is None else dt, "dt")
        if not STEP_SECONDS[0] <= dt <= STEP_SECONDS[1]:
            raise ArgumentError("dt is in seconds, from {:g} to {:g}, not {:g}.".format(*STEP_SECONDS, dt))
        self._batch = () if worlds is None else (whole_number(worlds, "worlds", 1, MAX_WORLDS),)

        self._findings = Report([*world.report, *weighed])
        self._build(scene, dt, solver, integrator, sleep, seed)
        reports.warn_of_losses(self._findings)
        reports.warn_of_inertias(weighed)

    def _build(self, scene: Scene, dt: float, solver: str, integrator: str, sleep: bool, seed: int) -> None:
        self._options = scene, dt, solver, integrator, sleep, seed
        shapes = self._shapes
        if integrator == "rk4":
            shapes = [thing._replace(self_collision=False) for thing in shapes]
        loops = loops_for(scene, is_runge_kutta=integrator == "rk4")
        with compiling_simulator([*loops.values(), *stages_for(scene).values()]):
            self._layout = layout = Layout(scene, shapes, dt)
        motors = layout.sim_model["motors"]
        if integrator == "rk4" and (layout.loops.switches or (motors["shortest"] == motors["longest"]).any() or sleep):
            raise ArgumentError('rk4 cannot hold loops closed, and has no sleep. Use integrator="auto".')
        layout.sim_model["solver"] = SOLVERS.index(solver)
        if integrator == "rk4" and motors["armature"].any():
            raise ArgumentError('rk4 cannot move the armature of a tendon. Use integrator="auto".')
        layout.is_runge_kutta = integrator == "rk4"
        layout.sim_model["patience"] = math.ceil(REST_SECONDS / dt) if sleep else 0
        self._states = WorldArrays(layout, math.prod(self._batch), seed)
        self._runner = Runner(self._states, loops, is_batch=bool(self._batch))
        self._controllers = Controllers(self._runner)
        self._handles = dict[str, Simulated]()
        self._readers = _Readers(self._states, self._batch)
        self._sensors: dict[str, Callable[[], Array]] = {}  # The reader of each, by the names that it has been called.
        self._buffers = list[RecordBuffer]()
        self._rays = RayCaster(self._runner, self._batch)
        self._renderer: Renderer | None = None
        self._derivatives: Differentiator | None = None

    def __repr__(self) -> str:
        worlds = f"{self._batch[0]:,} worlds" if self._batch else "one world"
        return f"<Simulation of {worlds}: {len(self.names)} things, dt={self.dt:g}>"

    def __reduce__(self) -> Any:
        raise TypeError("A Simulation cannot be pickled or copied. Its World and its snapshot() can.")

    def __getitem__(self, name: str) -> Simulated:
        try:
            return self._handles[name]
        except (KeyError, TypeError):
            pass
        if name not in self:
            raise unknown_name("body or robot", name, self._layout.entities)
        handle = Simulated(self._layout.entities[name], self._runner, self._controllers, self._batch)
        return self._handles.setdefault(name, handle)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name in self._layout.entities

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._layout.entities)

    @property
    def link_names(self) -> tuple[str, ...]:
        """Every body and "robot::link". The ids of rays and of a camera's segmentation are places in this."""
        return tuple(self._layout.arrangement.index)

    @property
    def dt(self) -> float:
        return self._layout.dt

    @property
    def time(self) -> Array:
        return self._readers["time"]()

    # Stepping

    def step(self, count: int = 1) -> None:
        """Takes that many steps in compiled code. A lone world that diverges raises, and keeps its last good state."""
        steps = count if type(count) is int and count >= 0 else whole_number(count, "The number of steps", 0)
        if self._buffers:
            load_buffers(self._runner, self._buffers, steps)
        self._runner.step(steps)

    def rollout(
        self,
        controls: Mapping[str, ArrayLike] | None = None,
        *,
        steps: int | None = None,
        hold: int = 1,
        every: int | None = None,
        contacts: bool = False,
    ) -> Recording:
        """Steps on under rows of commands, such as `{"dog.target": (rows, nq)}`, and returns what happened.

        Each row is held for `hold` steps, and the state is recorded at the start and after each, or `every` so many
        steps. With no controls, give `steps`. In a batch, the worlds share the rows unless those have a leading axis.
        With `contacts`, each row keeps its contact points and forces, for a replay to show.
        """
        return self._roll_out(controls, steps, hold, every, None, has_contacts=bool(contacts))

    def _roll_out(
        self,
        controls: Any,
        steps: Any,
        hold: Any,
        every: Any,
        reverse: "ReversePass | None",
        *,
        has_contacts: bool = False,
    ) -> Recording:
        self._runner.refresh()
        runner = self._runner
        hold = whole_number(hold, "hold", 1)
        feeds = Feeds(runner, {} if controls is None else controls, self._batch)
        if (feeds.length is None) == (steps is None):
            raise ArgumentError("Give either controls, whose rows say how long the rollout is, or a number of steps.")
        count = whole_number(steps, "steps", 0) if feeds.length is None else feeds.length * hold
        every = hold if every is None else whole_number(every, "every", 1)
        buffer = RecordBuffer(runner, every, has_contacts=has_contacts)
        try:
            load_buffers(runner, [buffer, *self._buffers], count)
            runner.run["feeds"], runner.run["start"] = feeds.entries, runner.tick
            runner.run["hold"] = hold
            for entity in feeds.aimed:
                self._states.aim(entity)
            if reverse is None:
                runner.step(count)
            else:
                reverse.take_steps(runner, feeds, count, every)
        finally:
            runner.run["feeds"] = feeds.entries[:0]
            load_buffers(runner, self._buffers, 0)
        return buffer.recording(self._batch, is_last=True)

    def start_recording(self, *, every: int = 1, steps: int = 0, contacts: bool = False) -> None:
        """Records the state now, and then after `every` so many steps. Any earlier recording is dropped.

        It grows as it goes. If it is known how many `steps` are coming, room is made, or refused, at once.
        With `contacts`, each row keeps its contact points and forces, for a replay to show.
        """
        self._runner.refresh()
        buffer = RecordBuffer(self._runner, whole_number(every, "every", 1), has_contacts=bool(contacts))
        buffer.reserve(whole_number(steps, "steps", 0))
        self._buffers = [buffer]

    @property
    def recording(self) -> Recording:
        """The recording of all since `start_recording`, also after an error or Ctrl-C."""
        if not self._buffers:
            raise ArgumentError("Nothing is being recorded. Call start_recording first, or use rollout.")
        return self._buffers[0].recording(self._batch, is_last=False)

    def stop_recording(self) -> Recording:
        """Ends the recording, and returns it."""
        recording = self.recording
        self._buffers = []
        load_buffers(self._runner, [], 0)
        return recording

    # Derivatives

    def linearize(
        self, by: Iterable[str] = (), *, steps: int = 1, smoothing: float = 0.0
    ) -> tuple[Array, "Derivatives"]:
        """A and B: the derivatives of the state after the next step, by the state and by commands and parameters.

        The state is the dq of every thing that moves, along `integrate`, and then every v. A is (2n, 2n), and B[name]
        is (2n, size). The simulation does not advance. `smoothing` is a distance, in metres, over which shapes that are
        still apart affect each other's derivatives.
        """
        steps = steps if type(steps) is int and steps > 0 else whole_number(steps, "steps", 1)
        return self._differentiator().linearize(by, steps, smoothing)

    def vjp(
        self,
        controls: Mapping[str, ArrayLike] | None = None,
        *,
        steps: int | None = None,
        hold: int = 1,
        every: int | None = None,
        parameters: Iterable[str] = (),
        smoothing: float = 0.0,
    ) -> tuple[Recording, Callable[[Mapping[str, ArrayLike]], "Derivatives"]]:
        """A `rollout`, and its reverse pass: a function of the derivatives of a loss by the recorded q and v.

        That takes `{"dog.q": dL_dq, ...}`, and gives the loss's derivatives by each thing's first q and v, by the
        controls, and by the `parameters`, each shaped like what it is by.
        """
        reverse = self._differentiator().reverse_pass(parameters, smoothing)
        recording = self._roll_out(controls, steps, hold, every, reverse)
        reverse.set_recording(recording)
        return recording, reverse

    def to_torch(
        self, *, steps: int | None = None, hold: int = 1, every: int | None = None, smoothing: float = 0.0
    ) -> Callable[[Mapping[str, Any]], dict[str, Any]]:
        """A rollout from the present state, as a function that PyTorch can differentiate. It leaves this one alone.

        It takes tensors by name: a first "dog.q" or "dog.v", rows of commands such as "dog.target", and parameters. It
        gives the recorded "dog.q" and "dog.v" of everything that moves. The options are those of `vjp`.
        """
        from torsor.simulation.derivatives.for_torch import differentiable

        return differentiable(self._function(steps, hold, every, smoothing))

    def to_jax(
        self, *, steps: int | None = None, hold: int = 1, every: int | None = None, smoothing: float = 0.0
    ) -> Callable[[Mapping[str, Any]], dict[str, Any]]:
        """As `to_torch`, for JAX's `grad`, `jit` and `vmap`. The steps are taken on the host, in float64."""
        from torsor.simulation.derivatives.for_jax import differentiable

        return differentiable(self._function(steps, hold, every, smoothing))

    def _function(self, steps: Any, hold: Any, every: Any, smoothing: Any) -> "RolloutFunction":
        from torsor.simulation.derivatives.rollout_function import RolloutFunction

        return RolloutFunction(clone_of(self), self._layout.movers, self._batch, steps, hold, every, smoothing)

    def _differentiator(self) -> "Differentiator":
        if self._derivatives is None:
            from torsor.simulation.derivatives.differentiator import Differentiator  # Most programs never need it.

            self._derivatives = Differentiator(self._runner, self._controllers, self._batch)
        return self._derivatives

    # What happened

    @property
    def failed(self) -> Array:
        """Whether each world of a batch has diverged. It is then frozen at its last good state, until a restore."""
        return self._shown(self._states.clocks["failure"] != 0)

    @property
    def failures(self) -> dict[int, str]:
        """The reason for each failed world's failure, by its number."""
        return dict(self._runner.failures)

    @property
    def report(self) -> Report:
        """The world's findings, and those of the run so far. One that changes the physics is a `TorsorWarning` too."""
        return Report([*self._findings, *reports.far_off(self._states)])

    @property
    def residual(self) -> Array:
        """How far the worst constraint of the last call was from its law, in m/s or rad/s. Up to 1e-6 is converged."""
        return self._shown(self._states.clocks["residual"])

    @property
    def iterations(self) -> Array:
        """(2,): the most iterations of Newton's method, and of Gauss-Seidel, that an island took at the last step."""
        return self._shown(
            np.stack([self._states.clocks["newton_iterations"], self._states.clocks["pgs_iterations"]], axis=1)
        )

    def contacts(self) -> ContactForces:
        """The contacts of the last step, in all the worlds."""
        self._runner.refresh()
        return state_queries.contacts(self._states)

    def read(self, sensor: str) -> Array:
        """A sensor's latest reading, in its own axes, with its errors and its latency.

        A robot's own is "robot::sensor", or just "sensor" if no other robot has one of that name.
        """
        try:
            reader = self._sensors[sensor]
        except (KeyError, TypeError):
            reader = None
        if reader is None:
            reader = self._sensors[sensor] = self._sensor_reader(sensor)
        if 1 in self._states.assigned:
            self._runner.refresh()
        return reader()

    def _sensor_reader(self, sensor: str) -> Callable[[], Array]:
        channels = self._layout.channels
        own = channels[full_name("sensor", sensor, channels, self._layout.entities)]
        return loop_entry(read_channels, self._states.rows, own.start, result=(*self._batch, own.stop - own.start))

    def kinetic_energy(self) -> Array:
        """The kinetic energy of all that can be pushed, in joules."""
        return self._readers["kinetic"]()

    def potential_energy(self) -> Array:
        """The potential energy of gravity, from the world's origin, and that of joints' and tendons' springs."""
        return self._readers["potential"]()

    def raycast(
        self, origins: ArrayLike, directions: ArrayLike, *, max_distance: float = math.inf, exclude: Names = ()
    ) -> Array:
        """How far each ray goes before it crosses a surface, or inf. It passes through all that `exclude` names.

        In a batch, rays of shape (3,) or (rays, 3) are cast in every world, and (worlds, rays, 3) in their own.
        """
        return self._rays.cast(origins, directions, max_distance, exclude, is_whole=False).distances()

    def ray_hits(
        self, origins: ArrayLike, directions: ArrayLike, *, max_distance: float = math.inf, exclude: Names = ()
    ) -> RayHits:
        """The distance, point, normal, body and id that each ray hits. See `raycast`."""
        query = self._rays.cast(origins, directions, max_distance, exclude, is_whole=True)
        return query.hits(self._layout.arrangement)

    def render(
        self,
        camera: str,
        *,
        color: bool = True,
        segmentation: bool = True,
        size: tuple[int, int] | None = None,
        worlds: ArrayLike | None = None,
    ) -> "Image":
        """What a camera sees now, in all worlds or in those of a mask or a list. Depth alone costs least.

        A `size` other than its own keeps its vertical field of view. A robot's own camera is named as its sensors are.
        """
        if self._renderer is None:
            from torsor.simulation.cameras.renderer import Renderer  # Only this has a use for reading visual meshes.

            self._renderer = Renderer(self._runner, self._batch)
        return self._renderer.render(camera, size, worlds, color=bool(color), segmentation=bool(segmentation))

    def checker(self, name: str, *, world: int | None = None) -> Checker:
        """Tests configurations of a robot, among everything else where it is now. In a batch, give the `world`."""
        if self._batch and world is None:
            raise ArgumentError("Each world of a batch has a checker of its own. Say which, as world=0.")
        row = whole_number(world or 0, "world", 0, self._states.count - 1)
        self._runner.refresh()
        things = [state_queries.as_it_stands(self._states, entity, row) for entity in self._layout.entities.values()]
        shapes = list(map(self._layout.fields.shaped_now, self._shapes))
        return checker_among(name, things, shapes, self._layout.scene.rules)

    # Parameters and snapshots

    def get(self, name: str) -> Array:
        """A parameter, such as "gravity", "dog::base.mass", "dog::knee.damping", "dog.kp" or "ground.friction"."""
        if parameters.is_heights(name):  # All worlds share them, so they have no axis for those.
            return self._layout.fields.present(self._layout.fields.link_of(name)).heights
        return self._shown(parameters.get(self._states, name))

    def set(
        self, name: str | Mapping[str, ArrayLike], values: ArrayLike | None = None, *, worlds: ArrayLike | None = None
    ) -> None:
        """Changes a parameter, or all of `{name: values}`, in all worlds or in those of a mask or a list.

        Only a robot's first new inertia compiles. A height field's "ground.heights" are those of all worlds.
        """
        if isinstance(name, Mapping) != (values is None) or not isinstance(name, str | Mapping):
            raise ArgumentError("Give a parameter's name and its values, or else only a mapping of names to values.")
        chosen = self._states.chosen(worlds)
        named = name if isinstance(name, Mapping) else {name: values}
        fields = self._layout.fields
        heights = {fields.link_of(key): given for key, given in named.items() if parameters.is_heights(key)}
        if heights and chosen is not None:
            raise ArgumentError("All worlds share a field's heights. For other ground, move a world's robot to it.")
        grounds = {link: fields.checked(link, given) for link, given in heights.items()}
        others = {key: given for key, given in named.items() if not parameters.is_heights(key)}
        parameters.assign_all(
            self._states, others, np.arange(self._states.count) if chosen is None else chosen, self._batch
        )
        parameters.put_heights(self._states, grounds)

    def snapshot(self) -> Snapshot:
        """Takes all that `restore` needs to go on from here with the same bits."""
        self._runner.refresh()
        return snapshots.take(self._runner, self._controllers)

    def restore(self, snapshot: Snapshot, *, worlds: ArrayLike | None = None) -> None:
        """Goes back to a snapshot, and repeats its steps to the bit. With `worlds`, random streams run on."""
        if not isinstance(snapshot, Snapshot):
            raise ArgumentError(f"Give what snapshot() or torsor.Snapshot.load gave, not a {type(snapshot).__name__}.")
        snapshots.restore(self._runner, self._controllers, snapshot, self._states.chosen(worlds))

    def _shown(self, rows: Array) -> Array:
        shown: Array = read_only(rows) if self._batch or rows.ndim > 1 else rows
        return shown if self._batch else shown[0]


def runner_of(sim: Simulation) -> Runner:
    """A simulation's runner, for Torsor's later layers, which work on its states or step along with it."""
    return sim._runner


def clone_of(sim: Simulation) -> Simulation:
    """Another simulation in the same state, with the same parameters and compiled controllers."""
    if sim._runner.callbacks:
        raise ArgumentError(
            "This needs a copy of the simulation, and what Python does between its steps cannot be copied. Make a "
            "controller a kernel with torsor.compile, and give a scripted body a velocity in place of a path."
        )
    clone = Simulation.__new__(Simulation)
    clone._shapes, clone._batch, clone._findings = sim._shapes, sim._batch, sim._findings
    clone._build(*sim._options)
    clone._controllers.adopt(sim._controllers)
    clone.restore(sim.snapshot())
    return clone
