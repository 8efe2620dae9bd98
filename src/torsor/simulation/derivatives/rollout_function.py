"""A rollout as a pure function of named arrays, which is what PyTorch and JAX are given."""

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from torsor.arguments import Array, Shape, whole_number
from torsor.errors import ArgumentError, counted, warn
from torsor.simulation.build.entity_layout import EntityLayout
from torsor.simulation.commands import COMMANDS
from torsor.simulation.derivatives.charts import quaternions_of
from torsor.simulation.derivatives.variables import names_of

Pullback = Callable[[Mapping[str, Array]], list[Array]]


class RolloutFunction:
    """`sim` is its own. Each call starts from the state that it has now."""

    def __init__(
        self, sim: Any, movers: Sequence[EntityLayout], batch: Shape, steps: Any, hold: Any, every: Any, smoothing: Any
    ) -> None:
        self._sim = sim
        self._start = sim.snapshot()
        self._states = {f"{entity.name}.{part}": (entity, part) for entity in movers for part in "qv"}
        self._batch = batch
        self._steps = None if steps is None else whole_number(steps, "steps", 0)
        self._hold = whole_number(hold, "hold", 1)
        self._every = self._hold if every is None else whole_number(every, "every", 1)
        self._smoothing = smoothing
        self._lock = threading.Lock()

    def result_shapes(self, shapes: Mapping[str, Shape]) -> dict[str, Shape]:
        """Those of the results, given those of the inputs. A name that has no derivative raises here."""
        controls, parameters = self.sorted(shapes)
        with self._lock:
            variables = self._sim._differentiator().reverse_pass([*controls, *parameters], self._smoothing).variables
        if bool(controls) == (self._steps is not None):
            raise ArgumentError(
                "Give either rows of commands, which say how long the rollout is, or a number of steps."
            )
        if flat := [name for name in controls if len(shapes[name]) < 2]:
            raise ArgumentError(f"{flat[0]} must have rows, but has shape {tuple(shapes[flat[0]])}.")
        for name in controls:
            if shapes[name][-1:] != variables[name].shape:
                raise ArgumentError(f"{name} must have rows of {variables[name].shape[0]}, not {shapes[name][-1]}.")
        rows = (shapes[controls[0]][-2] * self._hold if controls else self._steps or 0) // self._every + 1
        widths = {name: entity.nq if part == "q" else entity.nv for name, (entity, part) in self._states.items()}
        return {name: (*self._batch, rows, width) for name, width in widths.items()}

    def sorted(self, named: Any) -> tuple[list[str], list[str]]:
        """The names of the controls, and those of the parameters."""
        if not isinstance(named, Mapping):
            raise ArgumentError(f'Give the inputs by name, as {{"{next(iter(self._states), "robot.v")}": numbers}}.')
        others = [name for name in names_of(named) if name not in self._states]
        controls = [name for name in others if name.rpartition(".")[2] in COMMANDS]
        return controls, [name for name in others if name not in controls]

    def __call__(self, inputs: Mapping[str, Array]) -> tuple[dict[str, Array], Pullback]:
        """The results, and a function of their weights that gives the slopes by the inputs, in their order."""
        controls, parameters = self.sorted(inputs)
        sim = self._sim
        with self._lock:
            sim.restore(self._start)
            sim.set({name: inputs[name] for name in parameters})
            for name in sorted(inputs.keys() & self._states.keys()):
                entity, part = self._states[name]
                setattr(sim[entity.name], part, inputs[name])
            run, pullback = sim.vjp(
                {name: inputs[name] for name in controls},
                steps=self._steps,
                hold=self._hold,
                every=self._every,
                parameters=parameters,
                smoothing=self._smoothing,
            )
        shapes = {name: numbers.shape for name, numbers in inputs.items()}
        scales = {name: self._scales(name, numbers) for name, numbers in inputs.items()}

        def pull_back(weights: Mapping[str, Array]) -> list[Array]:
            with self._lock:
                slopes = pullback(weights)
            if np.any(slopes.failed):
                warn(f"{counted(slopes.failed.sum(), 'world')} failed, and the gradients of those are zero.")
            return [_summed(np.nan_to_num(slopes[name]), shape) * scales[name] for name, shape in shapes.items()]

        return {name: getattr(run[entity.name], part) for name, (entity, part) in self._states.items()}, pull_back

    def _scales(self, name: str, numbers: Array) -> Array | float:
        """The slopes are by unit quaternions, and one that is given may be longer or shorter."""
        entity, part = self._states.get(name, (None, ""))
        if entity is None or part != "q":
            return 1.0
        scales = np.ones(numbers.shape)
        for own in quaternions_of(entity):
            scales[..., own] /= np.linalg.norm(numbers[..., own], axis=-1, keepdims=True)
        return scales


def _summed(slopes: Array, shape: Shape) -> Array:
    """The slopes by numbers of a shape that was broadcast to theirs."""
    slopes = slopes.sum(axis=tuple(range(slopes.ndim - len(shape))))
    return np.asarray(slopes.sum(axis=tuple(k for k, size in enumerate(shape) if size == 1), keepdims=True))
