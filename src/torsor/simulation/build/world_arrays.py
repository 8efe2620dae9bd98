"""The memory of all a simulation's worlds: an array for each buffer of `State`, with a row for each world."""

from typing import Any, get_args, get_origin

import numpy as np

from torsor.arguments import Array, numeric
from torsor.collision.broadphase.space import new_space
from torsor.compiler import Buffer, zeros
from torsor.compiler.lang.memory import fields, table
from torsor.errors import ArgumentError
from torsor.limits import MAX_DELAY_STEPS
from torsor.simulation.build.drag_boxes import drag_boxes
from torsor.simulation.build.entity_layout import EntityLayout
from torsor.simulation.build.layout import Layout
from torsor.simulation.build.memory_budget import check_memory
from torsor.simulation.build.tree_kernels import padded
from torsor.simulation.engine.state import AWAKE, Clock, Medium, State

KINDS = {name: get_args(kind)[0] for name, kind in fields(State).items() if get_origin(kind) is Buffer}

# Each ring, with the buffer that it has past copies of, the times that it serves, and its newest step less the clock's.
RINGS = {"sent": ("commands", "delays", -1), "samples": ("readings", "latencies", 0)}


class WorldArrays:
    def __init__(self, layout: Layout, count: int, seed: Any) -> None:
        self.layout = layout
        self.count = count
        first = first_state(layout)
        check_memory(count, sum(array.nbytes for array in first.values()), layout.arrangement.colliders)
        self.rows, self.clocks = zeros(State, count), zeros(Clock, count)
        self.spaces = [new_space(layout.arrangement.colliders) for _ in range(count)]
        self.rows["clock"] = self.clocks.ctypes.data + self.clocks.strides[0] * np.arange(count)
        self.rows["space"] = [space.address for space in self.spaces]
        self.arrays: dict[str, Array] = {}
        self.replacements = 0  # Whoever keeps the address of an array must drop it when this changes.
        for name, row in first.items():
            self.replace(name, np.repeat(row[None], count, axis=0))
        self.seed(seed)
        self.is_aimed = np.zeros((count, len(layout.movers)), bool)  # Until it is, a mechanism's target is its q.
        # The worlds whose contacts and readings are of a state that was replaced. `1 in assigned` is the quickest test.
        self.assigned = bytearray(count)
        self.is_assigned = np.frombuffer(self.assigned, bool)
        self.restarts = zeros(int, (count, len(layout.sensors)))  # What each sensor of those is to do.
        self.parameters: dict[str, Any] = {}  # Where those that have been looked up are, by name.
        self.fit_rings()

    def __getitem__(self, name: str) -> Array:
        return self.arrays[name]

    def numbers(self, name: str) -> Array:
        """A view of a buffer of triples, with its components in a row."""
        return self.arrays[name].reshape(self.count, -1)

    def replace(self, name: str, array: Array) -> None:
        self.replacements += 1
        self.arrays[name] = array = np.ascontiguousarray(array)
        self.rows[name][:, 0] = array.ctypes.data + array[0].nbytes * np.arange(self.count)
        self.rows[name][:, 1] = array.shape[1]

    def chosen(self, worlds: Any) -> Array | None:
        """The numbers of those in a user's mask or list. `None` is all."""
        if worlds is None:
            return None
        given = np.atleast_1d(numeric(worlds, "worlds"))
        count = self.count
        if given.dtype == bool and given.shape == (count,):
            return np.flatnonzero(given)
        if given.ndim == 1 and (
            not given.size or (given.dtype.kind in "iu" and given.min() >= 0 and given.max() < count)
        ):
            return given.astype(int)
        raise ArgumentError(f"worlds must be a mask of {count:,} booleans, or numbers from 0 to {count - 1:,}.")

    def seed(self, seed: Any) -> None:
        """Starts the worlds' random streams anew."""
        keys = np.random.SeedSequence(seed).generate_state(self.count, np.uint64).view(np.int64)
        self["stream"]["key"][:, 0] = keys
        self["stream"]["draws"][:] = 0

    def wake(self, entity: EntityLayout | None = None, worlds: Any = slice(None)) -> None:
        """Wakes an entity. With none, all wake, since whatever is moved may have been holding others up."""
        if self.layout.sim_model["patience"]:
            mechanisms = slice(None) if entity is None else entity.spans["mechanism"]
            self["sleep"][worlds, mechanisms] = AWAKE
            self["rest"][worlds, mechanisms] = 0

    def aim(self, entity: EntityLayout, worlds: Any = slice(None)) -> None:
        """Fixes the target where the mechanism is, now and for all of a delay before, unless it has one."""
        m = entity.spans["mechanism"].start
        place = entity.command("target")
        chosen = np.arange(self.count)[worlds]
        if len(idle := chosen[~self.is_aimed[chosen, m]]):
            self.numbers("commands")[idle, place] = q = self["q"][idle, entity.spans["q"]]
            self["sent"].reshape(self.count, -1, self["commands"][0].size)[idle, :, place] = q[:, None]
            self.is_aimed[idle, m] = True

    def fit_rings(self) -> None:
        """Makes each as long as its longest delay needs."""
        for ring, (present, times, newest) in RINGS.items():
            if width := self[present].shape[1]:
                length = int(self[times].max() / self.layout.dt + 0.5) + 1 + newest
                length += int(self["gains"]["delay"].max(initial=0.0) / self.layout.dt + 0.5) * (ring == "sent")
                if length * width > self[ring].shape[1]:
                    self.replace(ring, lengthened(self[ring], width, length, self.clocks["steps"] + newest))


def differ(a: Array, b: Array) -> Array:
    """The worlds in which they do. No other is touched, so that each has the bits that it would have alone."""
    return np.flatnonzero(np.any(a != b, axis=tuple(range(1, a.ndim))))


def lengthened(ring: Array, width: int, length: int, newest: Array) -> Array:
    """A ring of each world's steps up to `newest`, with more room. What is older than it held is as its oldest."""
    old = ring.reshape(len(ring), -1, width, *ring.shape[2:])
    worlds = np.arange(len(ring))[:, None]
    ages = (newest[:, None] - np.arange(length)) % length
    new: Array = old[worlds, (newest[:, None] - np.minimum(ages, old.shape[1] - 1)) % old.shape[1]]
    return new.reshape(len(ring), -1, *ring.shape[2:])


def check_delay(seconds: Array, dt: float, name: str) -> None:
    if np.max(seconds, initial=0.0) > MAX_DELAY_STEPS * dt:
        raise ArgumentError(f"{name} is in seconds, and at most {MAX_DELAY_STEPS:,} steps, but is {np.max(seconds):g}.")


def first_state(layout: Layout) -> dict[str, Array]:
    """Each buffer of one world, as the scene was built."""
    sizes = layout.sizes
    movers = len(layout.movers)
    lengths = dict.fromkeys(("v", "changes", "applied", "settings"), sizes["triples"])
    lengths |= dict.fromkeys(("sleep", "rest", "is_loaded", "delays"), movers) | {"stream": 1, "gravity": 1}
    lengths |= dict.fromkeys(("wrenches", "pushes", "push_ends"), sizes["sites"]) | {"inertias": 10 * sizes["frames"]}
    lengths |= dict.fromkeys(("samples", "readings"), sizes["channels"]) | {"link_inertias": sizes["links"]}
    lengths |= {"activations": sizes["motors"], "drag_boxes": sizes["links"] * bool(layout.scene.fluid)}
    state = {name: zeros(kind, lengths.get(name, sizes[name])) for name, kind in KINDS.items()}
    state["gravity"][0] = layout.scene.gravity
    state["settings"]["strength"] = 1.0
    state |= {"gains": layout.motors.gains, "active": layout.loops.active, "tie_poses": layout.loops.tie_poses}
    check_delay(state["gains"]["delay"], layout.dt, "An actuator's delay")
    if (fluid := layout.scene.fluid) is not None:
        state["fluid"] = table(Medium, [(fluid.density, fluid.viscosity, fluid.wind)])
    state["materials"] = layout.sim_model["materials"].copy()
    state["surface_vectors"] = layout.sim_model["surface_vectors"].copy()
    state["are_set"] = zeros(int, len(state["materials"]))
    state["latencies"] = np.array([each.sensor.latency for each in layout.sensors.values()], float)
    check_delay(state["latencies"], layout.dt, "A sensor's latency")
    for name, channels in layout.channels.items():
        for field in ("noise", "bias", "resolution"):
            state["channels"][field][channels] = getattr(layout.sensors[name].sensor, field)
    for entity in layout.entities.values():  # A robot that cannot move still weighs on its own sensors.
        state["link_inertias"][entity.spans["links"]] = entity.link_inertias()
    for entity in layout.movers:
        _fill_in(state, entity)
    return state | {"sent": state["commands"].copy()}


def _fill_in(state: dict[str, Array], entity: EntityLayout) -> None:
    q, v = entity.start()
    rows = state["link_inertias"][entity.spans["links"]]
    state["q"][entity.spans["q"]] = q
    state["v"].reshape(-1)[entity.v] = v
    state["inertias"].reshape(-1, 10)[entity.spans["frames"]] = entity.frame_inertias(rows)
    if len(state["fluid"]):
        state["drag_boxes"][entity.spans["links"]] = drag_boxes(entity, rows)
    if entity.tree_kernels.is_driven:
        state["commands"].reshape(-1)[entity.command("target")] = q
        for name, numbers in entity.settings.items():
            state["settings"][name][entity.spans["triples"]] = padded(numbers, 3 * entity.tree_kernels.triples).reshape(
                -1, 3
            )
