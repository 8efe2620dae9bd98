"""A robot's controller, f(t, q, v, state) -> (torque, state): a Python callback, or a kernel inside the loop."""

from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

import numpy as np

from torsor.arguments import Array, Shape, real
from torsor.compiler import CompiledKernel
from torsor.errors import ArgumentError
from torsor.model.configurations import finite
from torsor.simulation.build.entity_layout import EntityLayout
from torsor.simulation.build.tree_kernels import padded
from torsor.simulation.engine.kernels import ControllerKernel
from torsor.simulation.runner import Callback, Runner


@runtime_checkable
class Traceable(Protocol):
    """What marks a function as one that the step may trace and call as machine code."""

    traceable: Callable[..., Any]


class Controllers:
    """A simulation's controllers.

    `memories` has the state of each Python one. That of a compiled one is numbers, and part of each world.
    """

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._states = runner.states
        self.memories: dict[str, Any] = {}
        self._kernels: dict[str, CompiledKernel] = {}
        self._shapes: dict[str, Shape] = {}  # Of the states of compiled ones.

    def numbers(self, entity: EntityLayout) -> Array | None:
        """A compiled one's state, with a row for each world."""
        if entity.name not in self._shapes:
            return None
        first, stop = self._states.layout.mechanism(entity)["memory"].tolist()
        return self._states["memory"][:, first:stop].reshape(self._states.count, *self._shapes[entity.name])

    def adopt(self, other: "Controllers") -> None:
        """Takes on the compiled controllers of another simulation of the same scene and as many worlds."""
        for name, kernel in other._kernels.items():
            theirs = other._states.layout.mechanism(other._states.layout.entities[name])
            first, stop = theirs["memory"].tolist()
            self._install(
                self._states.layout.entities[name], kernel, theirs["period"], other._states["memory"][:, first:stop]
            )
        self._shapes = dict(other._shapes)

    def remove(self, entity: EntityLayout) -> None:
        self._runner.callbacks.pop(entity.name, None)
        self._runner.called = -1
        self.memories.pop(entity.name, None)
        self._shapes.pop(entity.name, None)
        if self._kernels.pop(entity.name, None):
            row = self._states.layout.mechanism(entity)
            row["controller"] = 0
            self._resize(row, np.zeros((self._states.count, 0)))

    def add_callback(self, entity: EntityLayout, call: Callable[[Any], Any], period: int, memory: Any) -> None:
        """Adds a Python controller. `call` takes the memory and gives the next."""
        self.remove(entity)
        self.memories[entity.name] = memory
        self._runner.callbacks[entity.name] = Callback(
            lambda: self.memories.update({entity.name: call(self.memories[entity.name])}), period
        )

    def add_kernel(self, entity: EntityLayout, function: Callable[..., Any], period: int, memory: Any) -> None:
        numbers = np.zeros(0) if memory is None else finite(real(memory, "A compiled controller's state"), "state")

        def control(t: Array, q: Array, v: Array, memory: Array) -> dict[str, Array]:
            state = memory.reshape(numbers.shape)
            result = function(t, *entity.outward(q, v.ravel()[: entity.nv]), state if has_state else None)
            torque, new = torque_and_state(result)
            torque = real(torque, "The controller's torque", (entity.nv,))
            new = real(new, "The controller's state") if has_state else state
            if torque.ndim != 1 or new.shape != state.shape:
                raise ArgumentError(
                    f"The controller must give {entity.nv} torques, and a state of shape {state.shape}."
                )
            return {"torque": padded(torque * entity.tree_kernels.tree.actuated, v.size), "next_memory": new}

        has_state = memory is not None
        kernel = CompiledKernel(
            ControllerKernel, control, nq=entity.nq, triples=entity.tree_kernels.triples, memory=numbers.size
        )
        self.remove(entity)
        if has_state:
            self._shapes[entity.name] = numbers.shape
        self._install(entity, kernel, period, np.tile(numbers.ravel(), (self._states.count, 1)))

    def _install(self, entity: EntityLayout, kernel: CompiledKernel, period: int, memory: Array) -> None:
        self._kernels[entity.name], row = kernel, self._states.layout.mechanism(entity)
        row["controller"] = kernel.address
        row["period"] = period
        self._resize(row, memory)

    def _resize(self, row: Any, numbers: Array) -> None:
        """Gives a mechanism this memory. They lie in the mechanisms' order, however they were added."""
        states = self._states
        first, stop = row["memory"].tolist()
        sim_model = states.layout.sim_model
        spans = states.layout.sim_model["mechanisms"]["memory"]
        memory = states["memory"]
        states.replace("memory", np.hstack([memory[:, :first], numbers, memory[:, stop:]]))
        row["memory"] = 0, numbers.shape[1]
        sizes = spans["stop"] - spans["first"]
        spans["first"], spans["stop"] = np.cumsum(sizes) - sizes, np.cumsum(sizes)
        sim_model["has_controllers"] = bool(self._kernels)
        self._runner.workspaces.clear()


def torque_and_state(result: Any) -> tuple[Any, Any]:
    if not isinstance(result, tuple) or len(result) != 2:
        raise ArgumentError(
            f"A controller must return (torque, state), not {type(result).__name__}. The state may be None."
        )
    return result
