"""The reverse pass of a rollout: its segments are replayed from checkpoints, the last first."""

import itertools
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from torsor.arguments import Array, Shape, real
from torsor.errors import ArgumentError, unknown_name
from torsor.model.configurations import finite
from torsor.simulation.derivatives import passes
from torsor.simulation.derivatives.charts import drop_stretch, pull_through
from torsor.simulation.derivatives.checkpoints import Checkpoint, new_checkpoint
from torsor.simulation.derivatives.passes import Inputs, Segment
from torsor.simulation.derivatives.recorders import Recorders
from torsor.simulation.derivatives.requests import Derivatives, Request, have_failed, raise_failure
from torsor.simulation.engine.run_loop import Run
from torsor.simulation.feeds import Feeds
from torsor.simulation.recording.recording import Recording
from torsor.simulation.runner import Callback, Runner

_BRANCHES = 32  # Checkpoints that are further apart than a segment are filled in with up to so many, and so on.


class ReversePass:
    """Takes the weights of a rollout's recorded q and v, and gives the derivatives of their weighted sum.

    It may be called many times, whatever has become of the simulation.
    """

    def __init__(self, request: Request, recorders: Recorders, smoothing: float, batch: Shape) -> None:
        self.variables = request.variables
        self._request = request
        self._recorders = recorders
        self._smoothing = smoothing
        self._movers = recorders.layout.movers
        self._batch = batch
        self._checkpoints: dict[int, Checkpoint] = {}

    def take_steps(self, runner: Runner, feeds: Feeds, count: int, every: int) -> None:
        """Has the runner take the rollout's steps, and keeps checkpoints on the way."""
        if twice := [name for name in feeds.shapes if name in self._request.variables]:
            raise ArgumentError(f"{twice[0]} is among the controls, and cannot be a parameter too.")
        packing, start = self._recorders.packing, runner.tick
        self._feeds, self._count, self._every = feeds, count, every
        self._feeding = Run(feeds=feeds.entries, hold=runner.run["hold"])
        self._spreads = self._request.spreads()
        self._followers = [entity for entity in self._movers if entity.name in runner.callbacks]
        self._checkpoints[0] = self._base = packing.checkpoint(packing.width)
        if runner.callbacks:  # They may change anything, and so a segment begins after each.

            def keep() -> None:
                self._checkpoints[runner.tick - start] = packing.checkpoint(packing.width)

            runner.callbacks[self] = Callback(keep, math.gcd(*(each.period for each in runner.callbacks.values())))
            try:
                runner.step(count)
            finally:
                del runner.callbacks[self]
        else:
            spacing = max(self._recorders.segment_steps, every)  # So there are no more of them than recorded rows.
            for first in range(0, count, spacing):
                self._checkpoints[first] = packing.checkpoint(packing.evolving) if first else self._base
                runner.step(min(spacing, count - first))
        self._outcomes = runner.states.clocks["failure"].copy()

    def set_recording(self, recording: Recording) -> None:
        self._recording = recording

    def __call__(self, weights: Mapping[str, Any]) -> Derivatives:
        with self._recorders.layout.fields.as_they_were(self._recorders.heights):
            return self._pull_back(weights)

    def _pull_back(self, weights: Mapping[str, Any]) -> Derivatives:
        request, worlds = self._request, len(self._outcomes)
        spans = self._recorders.packing.spans
        inputs = request.new_inputs()
        inputs["smoothing"], inputs["outcomes"][:] = self._smoothing, self._outcomes
        segment = Segment(base=self._base, feeding=self._feeding, every=self._every, state_width=spans["v"].stop)
        segment["first_command"] = spans["commands"].start
        segment["weights"] = rows = self._inner_weights(weights)
        segment["carried"] = carried = np.zeros((worlds, len(request.words)))
        widths = 3 * self._feeds.entries["width"]
        segment["of_commands"] = of_commands = np.zeros((worlds, self._feeds.length or 0, widths.sum()))
        for first, stop in reversed(list(itertools.pairwise([*self._checkpoints, self._count]))):
            self._go_back(inputs, segment, self._checkpoints[first], first, stop)
        carried[:, : spans["v"].stop] += rows[:, 0]

        failed = have_failed(inputs["outcomes"])
        if not self._batch:
            raise_failure(inputs["outcomes"][0])
        carried[failed] = of_commands[failed] = np.nan
        slopes = Derivatives(inputs["outcomes"], self._batch)
        for entity in self._movers:
            track = self._recording[entity.name]
            start, own = (
                (track.q[..., 0, :], track.v[..., 0, :]),
                self._parts(carried.reshape(*self._batch, -1), entity),
            )
            pull_through(entity, start, own, is_outward=False)
            drop_stretch(entity, start[0], own[0])
            slopes[f"{entity.name}.q"], slopes[f"{entity.name}.v"] = (part.copy() for part in own)
        for (name, shape), first in zip(self._feeds.shapes.items(), np.cumsum(widths) - widths, strict=True):
            of_each = of_commands[..., first : first + shape[-1]]
            slopes[name] = of_each if len(shape) == 3 else of_each[~failed].sum(axis=0)
        for name, numbers in request.by_name(carried[:, None], self._spreads).items():
            slopes[name] = numbers.reshape(self._batch + request.variables[name].shape)[()]
        return slopes

    def _parts(self, rows: Array, entity: Any) -> tuple[Array, Array]:
        """Views of an entity's q and v, in rows that begin as a checkpoint's do."""
        return rows[..., entity.spans["q"]], rows[..., self._recorders.packing.spans["v"].start :][..., entity.v]

    def _inner_weights(self, weights: Any) -> Array:
        """The weights of the step's own q and v: (worlds, rows, state)."""
        known = [f"{entity.name}.{part}" for entity in self._movers for part in "qv"]
        if not isinstance(weights, Mapping):
            raise ArgumentError(f'Say what the weights are of, as {{"{next(iter(known), "robot.q")}": dL_dq}}.')
        if wrong := [name for name in weights if name not in known]:
            raise unknown_name("recorded state", wrong[0], known)
        shape = self._count // self._every + 1, self._recorders.packing.spans["v"].stop
        rows = np.zeros((*self._batch, *shape))
        is_sound = ~have_failed(self._outcomes).reshape(self._batch)
        for entity in self._movers:
            own = self._parts(rows, entity)
            given = [
                (name, part) for key, part in zip("qv", own, strict=True) if (name := f"{entity.name}.{key}") in weights
            ]
            for name, part in given:
                numbers = real(weights[name], f"The weights of {name}")
                if numbers.shape != part.shape:
                    raise ArgumentError(
                        f"The weights of {name} must have its shape, {part.shape}, not {numbers.shape}."
                    )
                part[is_sound] = finite(numbers[is_sound], f"The weights of {name}")
            if given and entity.floating:
                track = self._recording[entity.name]
                pull_through(entity, entity.inward(track.q, track.v), own, is_outward=True)
        return rows.reshape(len(self._outcomes), *shape)

    def _go_back(self, inputs: Inputs, segment: Segment, start: Checkpoint, first: int, stop: int) -> None:
        """Takes the adjoints back over some steps, given the checkpoint at the first."""
        most = self._recorders.segment_steps
        if stop - first <= most:
            self._run(passes.reverse, inputs, segment, start, first, stop)
            for entity in self._followers:  # It goes where its path says, from any start.
                for part in self._parts(segment["carried"], entity):
                    part[...] = 0.0
            return
        spacing = most * -(-(stop - first) // (most * _BRANCHES))
        found = {first: start}
        for step in range(first + spacing, stop, spacing):
            found[step] = self._replayed(inputs, segment, found[step - spacing], step - spacing, step)
        while found:
            step, checkpoint = found.popitem()
            self._go_back(inputs, segment, checkpoint, step, min(step + spacing, stop))

    def _replayed(self, inputs: Inputs, segment: Segment, start: Checkpoint, first: int, stop: int) -> Checkpoint:
        room = 2 * int(start["counts"].max())
        while True:
            segment["end"] = end = new_checkpoint(len(self._outcomes), int(start["width"]), room)
            self._run(passes.replay_plainly, inputs, segment, start, first, stop)
            if end["counts"].max() <= room:
                return end
            room = int(end["counts"].max())

    def _run(self, loop: Any, inputs: Inputs, segment: Segment, start: Checkpoint, first: int, stop: int) -> None:
        segment["start"], segment["first"], segment["stop"] = start, first, stop
        native: Callable[..., int] = loop.native
        self._recorders.run(
            lambda own, *worlds: native(own, inputs.address, segment.address, *worlds), len(self._outcomes)
        )
