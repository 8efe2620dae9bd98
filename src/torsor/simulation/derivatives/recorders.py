"""Prepares a scene for its derivatives: compiles its taped step, and makes and grows each thread's `Recorder`."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from torsor.collision.narrowphase.mesh_code import loops_of
from torsor.compiler import Int32, Pool, zeros
from torsor.compiler.lang.memory import fields, is_address, table
from torsor.compiler.runtime.lanes import Wide, in_lanes_of, lane_count
from torsor.compiler.runtime.loops import compiling
from torsor.compiler.runtime.reverse_sweep import RUN, Adjoints, Jacobian, sweep_in_lanes
from torsor.compiler.runtime.taping import ShadowMemory, grow_tape
from torsor.compiler.runtime.threads import get_threads, share
from torsor.compiler.runtime.typed_kernels import kernel_at
from torsor.errors import ArgumentError
from torsor.limits import MAX_TAPE_TERMS
from torsor.simulation.build.entity_layout import EntityLayout
from torsor.simulation.build.stages import stages_for
from torsor.simulation.build.workspace_allocation import make_room, new_workspace
from torsor.simulation.build.world_arrays import WorldArrays
from torsor.simulation.derivatives import passes
from torsor.simulation.derivatives.charts import chart_kernels
from torsor.simulation.derivatives.checkpoints import Packing
from torsor.simulation.derivatives.passes import Recorder
from torsor.simulation.derivatives.replay import Chart, Replay
from torsor.simulation.derivatives.requests import Varied
from torsor.simulation.derivatives.rules import RULES, taped_step
from torsor.simulation.engine.ghost_rows import add_ghost_rows
from torsor.simulation.engine.run_loop import Run
from torsor.simulation.engine.sim_model import Mechanism
from torsor.simulation.runner import Runner
from torsor.solver.block_lu import BlockMatrix
from torsor.solver.rows import System
from torsor.status import Status

# The stages that a replay has no use for: they read sensors, or skip a solve that must be differentiated.
_LEFT_OUT = ("report_pulls", "hold_still")
_UNTAPED = (
    *_LEFT_OUT,
    "add_tie_loads",
    "add_drag_loads",
    "read_contacts",
    "summarize_contacts",
    "read_rays",
    "solve_heap",
)
_KERNELS = [
    name for name, kind in fields(Mechanism).items() if is_address(kind) and name not in ("energy", "read_sensors")
]
_SEGMENT_TRIPLES = 96  # A segment's steps times its velocities in threes. Its tape then takes a few megabytes.
_WIDEST = 6  # Runs of vectors of results in one sweep.
_BLOCKS_A_THREAD = 4


class Recorders:
    """The recorders of a simulation as it is now, which have what is `varied` among their inputs.

    It keeps its own copy of the model. So it serves a reverse pass however the simulation has changed since.
    """

    def __init__(self, runner: Runner, varied: Varied) -> None:
        states = runner.states
        self.packing = Packing(states)
        self._lengths = {name: array.shape[1] for name, array in states.arrays.items()}
        self.layout = layout = states.layout.twin()
        self._ground = layout.fields.scene  # The key under which these are remembered has its address.
        self.heights = dict(layout.fields.changed)  # The fields alone are shared with the simulation.
        self._fields = list(layout.fields.geoms().values()) if varied.has_heights else []
        self._step = runner.run["step"]
        self.segment_steps = max(_SEGMENT_TRIPLES // max(layout.sizes["triples"], 1), 1)
        layout.sim_model["patience"] = 0
        for name in varied.inertias:
            layout.entities[name].is_varied = True
            layout.bind(layout.entities[name])
        stages = [loop for name, loop in stages_for(layout.scene).items() if name not in _UNTAPED]
        self._taped = taped_step(frozenset([self._step, add_ghost_rows, *stages, *loops_of(layout.arrangement.geoms)]))
        if not self._taped.is_cached():
            print("Torsor is compiling its derivatives for this machine, once. It takes a while.", file=sys.stderr)
        addresses = {address for row in layout.sim_model["mechanisms"][_KERNELS].tolist() for address in row if address}
        self._kernels = [kernel_at(address) for address in addresses]
        self._held = [kernel_at(address) for address in layout.sim_model["mechanisms"]["energy"].tolist() if address]
        with self._taped.loading(), compiling(passes.linearize, passes.reverse, passes.replay_plainly):
            for kernel in self._kernels:
                kernel.pullback()
        self._pool = Pool(functools.partial(_Copy, self))
        self._charts: Any = None

    def prepare_jacobians(self) -> None:
        """Compiles what only a Jacobian needs."""
        if self._charts is not None:
            return
        movers: list[EntityLayout] = self.layout.movers
        kernels = {key: chart_kernels(entity) for key, entity in {e.tree_kernels: e for e in movers}.items()}
        self._kernels += [kernel for pair in kernels.values() for kernel in pair]
        self._sweep = in_lanes_of(sweep_in_lanes, "adjoints", frozenset(), lane_count())
        with self._sweep.loading():
            for kernel in self._kernels:
                kernel.pullback().compile_for_lanes(lane_count())
        firsts = np.cumsum([0, *(entity.nv for entity in movers)])
        rows = [
            (*(k.address for k in kernels[e.tree_kernels]), e.center, first)
            for e, first in zip(movers, firsts, strict=False)
        ]
        self._charts = table(Chart, rows)
        self._pool.clear()

    def run(self, loop: Callable[[int, int, int], int], worlds: int) -> None:
        """Calls `loop(a recorder's address, first, stop)` on all the worlds, over threads, making room as it asks."""

        def bring(first: int, stop: int) -> None:
            own = self._pool.take()
            while status := loop(own.recorder.address, first, stop):
                first = int(own.recorder["world"])
                own.make_room(Status(status))
            self._pool.give_back(own)

        if worlds == 1 or (threads := min(get_threads(), worlds)) == 1:
            return bring(0, worlds)
        size = -(-worlds // (_BLOCKS_A_THREAD * threads))
        return share(lambda first: bring(first, min(first + size, worlds)), range(0, worlds, size), threads)


class _Copy:
    """A `Recorder`, with all the memory that it points to."""

    def __init__(self, owner: Recorders) -> None:
        layout = owner.layout
        self._states = states = WorldArrays(layout, 1, 0)
        self._fields, colliders = owner._fields, layout.arrangement.colliders
        self._varied = {colliders.address, colliders["all"].ctypes.data} if self._fields else set()
        self._varied |= {address for geom in self._fields for address in (geom.address, geom["vertices"].ctypes.data)}
        for name, length in owner._lengths.items():
            states.replace(name, np.zeros_like(states[name], shape=(1, length, *states[name].shape[2:])))
        self._packing = Packing(states)
        self._work = work = new_workspace(states)
        work["add_ghost_rows"] = add_ghost_rows
        for stage in _LEFT_OUT:
            work[stage] = None
        run = Run(model=layout.sim_model, states=states.rows, step=owner._step)
        self._replay = Replay(run=run, states=states.rows, work=work, coordinates=np.zeros(2 * len(layout.velocities)))
        row = zeros(int, self._packing.width)
        tape = owner._taped.new_tape()
        self.recorder = Recorder(replay=self._replay, copy=self._packing.worlds, act=owner._taped, tape=tape)
        self.recorder["row"], self.recorder["numbers"] = row, row.view(float)
        self.recorder["fed"] = zeros(int, owner.segment_steps)
        self._longest = max((max(kernel.widths) for kernel in owner._kernels), default=0)
        self.recorder["spare"] = zeros(float, self._longest)
        self._slots = 0
        if owner._charts is not None:
            self._replay["charts"], self.recorder["sweep"] = owner._charts, owner._sweep
            runs = max(-(-len(self._replay["coordinates"]) // (RUN * lane_count())), 1)
            width = RUN * -(-runs // -(-runs // _WIDEST))
            self.recorder["jacobian"] = Jacobian(tape=tape, lanes=lane_count(), width=width)
            self._slots = 256
        self._fit_shadow()

    def make_room(self, status: Status) -> None:
        recorder, tape = self.recorder, self.recorder["tape"]
        if status == Status.NO_ROOM_FOR_TAPE:
            if tape["term_count"] >= MAX_TAPE_TERMS:
                raise ArgumentError(
                    f"The derivatives of these steps take over {MAX_TAPE_TERMS:,} terms. Linearize fewer steps at "
                    "once, or a scene with fewer bodies."
                )
            grow_tape(tape)
        elif status == Status.NO_ROOM_FOR_ADJOINTS:
            if tape["node_count"] + 2 > len(recorder["adjoints"]):
                recorder["adjoints"] = zeros(float, 2 * int(tape["node_count"]))
            else:
                self._slots *= 2
            self._fit_slots()
        else:
            make_room(self._states, self._work, status)
            self._fit_shadow()

    def _fit_slots(self) -> None:
        if self._slots:
            runs = (self._slots + 1) * int(self.recorder["jacobian"]["width"])
            plain = Adjoints(slots=zeros(Int32, len(self.recorder["adjoints"])), free=zeros(Int32, self._slots))
            plain["rows"], plain["weights"], plain["slopes"] = (
                zeros(float, n) for n in (runs, self._longest, self._longest)
            )
            self._adjoints = plain
            self.recorder["wide"] = Wide(plain, lane_count())

    def _fit_shadow(self) -> None:
        """Gives the solver's copy as much room as it has itself, and then makes the shadow anew."""
        system = self._work["system"]
        own = System(
            **{name: system[name] for name in ("mass", "factors", "inverse_mass_diagonal", "v_free", "members")}
        )
        for name in ("v", "rows", "step", "scales", "local", "links"):
            own[name] = np.zeros_like(system[name])
        own["matrix"] = BlockMatrix(**{name: np.zeros_like(array) for name, array in system["matrix"].pointees.items()})
        system["linearized"] = own
        recorder = self.recorder
        shadow = ShadowMemory(self._replay, RULES, self._varied)
        recorder["shadow"], recorder["links"], recorder["distance"] = shadow.words, shadow.links, shadow.distance
        recorder["first_coordinate"] = shadow.place_of(self._replay["coordinates"])
        places = [shadow.place_of(array) + np.arange(array.nbytes // 8) for array in self._packing.arrays.values()]
        for geom in self._fields:  # A field's first vertices are those of its grid.
            stride = geom["vertices"].strides[0] // 8
            places.append(shadow.place_of(geom["vertices"]) + 2 + stride * np.arange(geom["heights"].size))
        recorder["places"] = np.concatenate(places)
        if "adjoints" not in recorder.pointees:
            recorder["adjoints"] = zeros(float, 0)
