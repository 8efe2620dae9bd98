"""A world, or a batch of them, moving through time."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array, whole_number
from torsor.collision.link_geoms import Shaped
from torsor.collision.queries.checker import Checker, checker_among
from torsor.collision.queries.results import RayHits
from torsor.errors import ArgumentError, unknown_name
from torsor.findings import Report
from torsor.model.scene import Scene
from torsor.simulation import parameters, reports, restoring, snapshots, state_queries
from torsor.simulation.build.link_inertias import with_link_inertias
from torsor.simulation.controllers import Controllers
from torsor.simulation.handles import Simulated
from torsor.simulation.options import Options, checked_options, new_runner
from torsor.simulation.ray_caster import RayCaster
from torsor.simulation.recording.recorder import Recorder
from torsor.simulation.recording.recording import Recording
from torsor.simulation.runner import Runner
from torsor.simulation.snapshots import Snapshot
from torsor.simulation.state_queries import ContactForces, shown
from torsor.simulation.world import Names, World
from torsor.simulation.world_readers import WorldReaders, sensor_reader

if TYPE_CHECKING:
    from torsor.simulation.cameras.renderer import Image, Renderer
    from torsor.simulation.derivatives.differentiator import Differentiator
    from torsor.simulation.derivatives.requests import Derivatives
    from torsor.simulation.derivatives.rollout_function import RolloutFunction


class Simulation:
    """Steps a copy of a world as it is now. `sim[name]` gives one of its robots or bodies, to read and to drive.

    A simulation is for one thread at a time.
    dt: the step, in seconds. By default it is the file's, or else a millisecond.
    solver: for contacts and other constraints. "auto" chooses between the other two for each island.
    integrator: "rk4" is of fourth order, and has no contact, joint stops, speed limits or loops.
    sleep: whether to skip a thing that has been still for 0.3 s, until something touches or commands it.
    worlds: how many copies to step apart, as a batch. Every array then has a leading axis for the worlds.
    seed: for the sensors' noise.
    """

    __slots__ = (
        "_batch",
        "_controllers",
        "_derivatives",
        "_findings",
        "_handles",
        "_layout",
        "_origin",
        "_rays",
        "_readers",
        "_recorder",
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
        scene, weighed = with_link_inertias(world.scene)
        self._findings = Report([*world.report, *weighed])
        self._build(scene, list(world._shapes), checked_options(scene, dt, solver, integrator, sleep, worlds, seed))
        reports.warn_of_losses(self._findings)
        reports.warn_of_inertias(weighed)

    def _build(self, scene: Scene, shapes: list[Shaped], options: Options) -> None:
        self._origin = scene, shapes, options
        self._shapes = shapes
        self._batch = options.batch
        self._runner = new_runner(scene, shapes, options)
        self._states = self._runner.states
        self._layout = self._states.layout
        self._controllers = Controllers(self._runner)
        self._handles = dict[str, Simulated]()
        self._readers = WorldReaders(self._states, self._batch)
        self._sensors: dict[str, Callable[[], Array]] = {}  # The reader of each, by the names that it has been called.
        self._recorder = Recorder(self._runner, self._batch)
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
        """The names of all the robots and bodies, static ones too, in the order in which they were added."""
        return tuple(self._layout.entities)

    @property
    def link_names(self) -> tuple[str, ...]:
        """The name of every body and "robot::link". The ids of rays and of segmentation are indices into it."""
        return tuple(self._layout.arrangement.index)

    @property
    def dt(self) -> float:
        """The length of a step, in seconds."""
        return self._layout.dt

    @property
    def time(self) -> Array:
        """The simulated time, in seconds. In a batch it is (worlds,), since some may have been restored."""
        return self._readers["time"]()

    # Stepping

    def step(self, count: int = 1) -> None:
        """Takes `count` steps of `dt`.

        A lone world that diverges raises a `SimulationError`, and keeps its last good state. For a batch, see `failed`.
        """
        steps = count if type(count) is int and count >= 0 else whole_number(count, "The number of steps", 0)
        if self._recorder.started is None and not self._runner.callbacks:  # A callback may start a recording.
            self._runner.step(steps)
        else:
            self._recorder.step(steps)

    def rollout(
        self,
        controls: Mapping[str, ArrayLike] | None = None,
        *,
        steps: int | None = None,
        hold: int = 1,
        every: int | None = None,
        contacts: bool = False,
    ) -> Recording:
        """Steps on under rows of commands, and returns a `Recording` of what happened.

        The recording's first row is the state before the first step.
        controls: rows by "robot.command", such as `{"dog.target": rows}`. The commands are `torque`, `target`,
            `target_velocity` and `control`. Each is (rows, width), or (worlds, rows, width) if a batch's worlds differ.
        steps: how many steps to take, if there are no controls.
        hold: how many steps each row of the controls lasts.
        every: how many steps there are between recorded rows. By default it is `hold`.
        contacts: whether each row keeps its contact points and forces, for a replay to show.
        """
        return self._recorder.roll_out(controls, steps, hold, every, contacts=bool(contacts))

    def start_recording(self, *, every: int = 1, steps: int = 0, contacts: bool = False) -> None:
        """Starts to record the steps that follow, from the present state. Any earlier recording is dropped.

        every: how many steps there are between recorded rows.
        steps: how many are coming, if that is known. Room is then made, or refused, at once. Otherwise it grows as it
            goes.
        contacts: whether each row keeps its contact points and forces, for a replay to show.
        """
        self._recorder.start(every, steps, contacts=bool(contacts))

    @property
    def recording(self) -> Recording:
        """A copy of all that has been recorded since `start_recording`, also after an error or Ctrl-C."""
        return self._recorder.recording()

    def stop_recording(self) -> Recording:
        """Ends the recording that `start_recording` began, and returns it."""
        return self._recorder.stop()

    # Derivatives

    def linearize(
        self, by: Iterable[str] = (), *, steps: int = 1, smoothing: float = 0.0
    ) -> tuple[Array, "Derivatives"]:
        """Returns A and B: the derivatives of the next state, by the state and by commands and parameters.

        The state is the dq of every thing that moves, along `integrate` and in the order of `names`, and then every v.
        A is (2n, 2n), and B[name] is (2n, size). The simulation does not advance.
        by: the names of commands and parameters, such as "dog.target" and "ground.friction".
        steps: how many steps ahead the next state is.
        smoothing: a distance, in metres, over which shapes that are still apart affect each other's derivatives.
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
        """Returns a `rollout`, and its pullback: the vector-Jacobian product, by reverse-mode differentiation.

        The pullback takes a loss's derivatives by the recorded rows, as `{"dog.q": dL_dq, "dog.v": dL_dv}`. It gives
        those by each thing's first q and v, by the controls, and by the `parameters`, each shaped like what it is by.
        `smoothing` is that of `linearize`, and the other arguments are those of `rollout`.
        """
        reverse = self._differentiator().reverse_pass(parameters, smoothing)
        recording = self._recorder.roll_out(controls, steps, hold, every, contacts=False, reverse=reverse)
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
        """(worlds,): whether each world has diverged. One that has stays at its last good state, until a restore."""
        return shown(self._states.clocks["failure"] != 0, self._batch)

    @property
    def failures(self) -> dict[int, str]:
        """The message of each failed world of a batch, by its index."""
        return dict(self._runner.failures)

    @property
    def report(self) -> Report:
        """The world's findings, and those of the run so far. One that changes the physics is a `TorsorWarning` too."""
        return Report([*self._findings, *reports.far_off(self._states)])

    @property
    def residual(self) -> Array:
        """How far the worst constraint of the last call was from its law, in m/s or rad/s. Up to 1e-6 is converged."""
        return shown(self._states.clocks["residual"], self._batch)

    @property
    def iterations(self) -> Array:
        """(2,): the most iterations of Newton's method, and of Gauss-Seidel, that an island took at the last step."""
        clocks = self._states.clocks
        return shown(np.stack([clocks["newton_iterations"], clocks["pgs_iterations"]], axis=1), self._batch)

    def contacts(self) -> ContactForces:
        """The `ContactForces` of the last step: a row for each point of contact, in all the worlds."""
        self._runner.refresh()
        return state_queries.contacts(self._states)

    def read(self, sensor: str) -> Array:
        """(channels,): a sensor's latest reading, in its own axes, with its errors and its latency.

        A robot's own sensor is "robot::sensor", or just "sensor" if no other robot has one of that name.
        """
        try:
            reader = self._sensors[sensor]
        except (KeyError, TypeError):
            reader = None
        if reader is None:
            reader = self._sensors[sensor] = sensor_reader(self._states, sensor, self._batch)
        if 1 in self._states.assigned:
            self._runner.refresh()
        return reader()

    def kinetic_energy(self) -> Array:
        """The kinetic energy of all the robots and free bodies, in joules."""
        return self._readers["kinetic"]()

    def potential_energy(self) -> Array:
        """The potential energy of gravity, from the world's origin, and of joints' and tendons' springs, in joules."""
        return self._readers["potential"]()

    def raycast(
        self, origins: ArrayLike, directions: ArrayLike, *, max_distance: float = math.inf, exclude: Names = ()
    ) -> Array:
        """The distance in metres along each ray to the first surface, or inf if there is none within `max_distance`.

        `origins` and `directions` are (..., 3), in the world. A direction may have any length. Rays pass through the
        robots, bodies and links that `exclude` names. In a batch, rays of shape (3,) or (rays, 3) are cast in every
        world, and (worlds, rays, 3) in their own.
        """
        return self._rays.cast(origins, directions, max_distance, exclude, is_whole=False).distances()

    def ray_hits(
        self, origins: ArrayLike, directions: ArrayLike, *, max_distance: float = math.inf, exclude: Names = ()
    ) -> RayHits:
        """The distance, point, normal, body and id that each ray hits, as `RayHits`. It takes what `raycast` does."""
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
        """Returns the `Image` that a camera sees now. A robot's own camera is named as its sensors are.

        color, segmentation: whether to make those. Depth is always made, and alone costs least.
        size: a width and a height in pixels, in place of the camera's. The vertical field of view stays.
        worlds: a mask or a list of the worlds to draw. By default, all.
        """
        if self._renderer is None:
            from torsor.simulation.cameras.renderer import Renderer  # Only this has a use for reading visual meshes.

            self._renderer = Renderer(self._runner, self._batch)
        return self._renderer.render(camera, size, worlds, color=bool(color), segmentation=bool(segmentation))

    def checker(self, name: str, *, world: int | None = None) -> Checker:
        """Returns a `Checker` of a robot's configurations, among everything else where it is now.

        In a batch, give the index of the `world`.
        """
        if self._batch and world is None:
            raise ArgumentError("Each world of a batch has a checker of its own. Say which, as world=0.")
        row = whole_number(world or 0, "world", 0, self._states.count - 1)
        self._runner.refresh()
        things = [state_queries.as_it_stands(self._states, entity, row) for entity in self._layout.entities.values()]
        shapes = list(map(self._layout.fields.shaped_now, self._shapes))
        return checker_among(name, things, shapes, self._layout.scene.rules)

    # Parameters and snapshots

    def get(self, name: str) -> Array:
        """Returns a parameter, such as "gravity", "dog::base.mass", "dog::knee.damping" or "ground.friction".

        It is in SI units, and in a batch has a leading axis for the worlds. docs/reference/parameters.md lists the
        names.
        """
        if parameters.is_heights(name):  # All worlds share them, so they have no axis for those.
            return self._layout.fields.present(self._layout.fields.link_of(name)).heights
        return shown(parameters.get(self._states, name), self._batch)

    def set(
        self, name: str | Mapping[str, ArrayLike], values: ArrayLike | None = None, *, worlds: ArrayLike | None = None
    ) -> None:
        """Changes a parameter, or all of `{name: values}`. If any is refused, none is set.

        In a batch, a value is for all the worlds or has a row for each, and `worlds` is a mask or a list of those to
        change. A height field's "ground.heights" are those of all worlds. Only a robot's first new inertia compiles.
        """
        if isinstance(name, Mapping) != (values is None) or not isinstance(name, str | Mapping):
            raise ArgumentError("Give a parameter's name and its values, or else only a mapping of names to values.")
        named = name if isinstance(name, Mapping) else {name: values}
        parameters.assign(self._states, named, self._states.chosen(worlds), self._batch)

    def snapshot(self) -> Snapshot:
        """Returns a `Snapshot` of all that `restore` needs to go on from here with the same bits."""
        self._runner.refresh()
        return snapshots.take(self._runner, self._controllers)

    def restore(self, snapshot: Snapshot, *, worlds: ArrayLike | None = None) -> None:
        """Goes back to a snapshot. The steps that follow repeat to the bit.

        With `worlds`, a mask or a list, only those go back, and their random streams run on.
        """
        if not isinstance(snapshot, Snapshot):
            raise ArgumentError(f"Give what snapshot() or torsor.Snapshot.load gave, not a {type(snapshot).__name__}.")
        restoring.restore(self._runner, self._controllers, snapshot, self._states.chosen(worlds))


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
    clone._findings = sim._findings
    clone._build(*sim._origin)
    clone._controllers.adopt(sim._controllers)
    clone.restore(sim.snapshot())
    return clone
