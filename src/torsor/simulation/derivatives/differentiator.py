"""Takes the derivatives of one simulation: the Jacobians of its next step, and the reverse passes of its rollouts."""

from typing import Any

import numpy as np

from torsor.arguments import Array, Shape, fixed
from torsor.errors import ArgumentError
from torsor.limits import COLLISION_LENGTHS, MAX_RECORDED_NUMBERS
from torsor.simulation.controllers import Controllers
from torsor.simulation.derivatives import passes
from torsor.simulation.derivatives.checkpoints import Packing
from torsor.simulation.derivatives.passes import Inputs
from torsor.simulation.derivatives.recorders import Recorders
from torsor.simulation.derivatives.requests import Derivatives, Request, Varied, have_failed, raise_failure
from torsor.simulation.derivatives.reverse_pass import ReversePass
from torsor.simulation.derivatives.variables import names_of
from torsor.simulation.runner import Runner

_MOST_REMEMBERED = 16


class Differentiator:
    """Remembers a simulation's latest requests and recorders, until it has other arrays or other kernels."""

    def __init__(self, runner: Runner, controllers: Controllers, batch: Shape) -> None:
        self._runner = runner
        self._controllers = controllers
        self._batch = batch
        self._version: Any = None
        self._known: dict[tuple[tuple[str, ...], bool], tuple[Request, Recorders, Inputs]] = {}
        self._recorders: dict[Varied, Recorders] = {}

    def linearize(self, by: Any, steps: int, smoothing: Any) -> tuple[Array, Derivatives]:
        runner, batch = self._runner, self._batch
        states = runner.states
        request, recorders, inputs = self._find(by, smoothing, is_reverse=False)
        if paths := list(self._controllers.memories):  # Only scripted bodies' are left.
            raise ArgumentError(
                f'"{paths[0]}" follows a path in Python, which linearize cannot call. Give it a velocity in its place, '
                "or use vjp."
            )
        n = 2 * len(states.layout.velocities)
        shape = states.count, n, n + len(request.words)
        if shape[0] * shape[1] * shape[2] > MAX_RECORDED_NUMBERS:
            raise ArgumentError(
                "{:,} Jacobians of {:,} by {:,} are more than the {:,} numbers that a result may have. Use vjp, or "
                "fewer worlds.".format(*shape, MAX_RECORDED_NUMBERS)
            )
        recorders.prepare_jacobians()
        runner.refresh(has_forces=False)
        matrices = np.empty(shape)
        outcomes = inputs["outcomes"]
        outcomes[:] = 0
        loop, worlds, first_number = passes.linearize.native, recorders.packing.worlds.address, matrices.ctypes.data
        recorders.run(
            lambda recorder, first, stop: loop(
                recorder, inputs.address, worlds, first_number, matrices.size, steps, first, stop
            ),
            states.count,
        )
        if batch:
            matrices[have_failed(outcomes)] = np.nan
        elif outcomes[0]:
            raise_failure(outcomes[0])
        B = Derivatives(outcomes.copy(), batch)
        for name, slopes in request.by_name(matrices[..., n:], request.spreads()).items():
            B[name] = slopes if batch else slopes[0]
        return (matrices[..., :n] if batch else matrices[0, :, :n]), B

    def reverse_pass(self, parameters: Any, smoothing: Any) -> ReversePass:
        """That of a rollout which is yet to be made."""
        request, recorders, inputs = self._find(parameters, smoothing, is_reverse=True)
        return ReversePass(request, recorders, inputs["smoothing"], self._batch)

    def _find(self, names: Any, smoothing: Any, *, is_reverse: bool) -> tuple[Request, Recorders, Inputs]:
        """The inputs are shared with the next such call."""
        runner = self._runner
        states = runner.states
        if type(smoothing) is not float or not 0 <= smoothing < 1:
            smoothing = float(fixed(smoothing, "smoothing", ()))
            if not 0 <= smoothing <= COLLISION_LENGTHS[1]:
                raise ArgumentError(
                    f"smoothing is a distance in metres, and 0 turns it off. It cannot be {smoothing:g}."
                )
        for name in self._controllers.memories:
            if not states.layout.entities[name].is_scripted:
                raise ArgumentError(
                    f'"{name}" has a Python controller, which has no derivative. Make it a kernel with torsor.compile, '
                    "or take it away with controller(None)."
                )
        version = states.replacements, states.layout.sim_model["mechanisms"].tobytes(), id(states.layout.fields.scene)
        if version != self._version:
            self._version, self._known, self._recorders = version, {}, {}
        key = names_of(names), is_reverse
        if key not in self._known:
            request = Request(runner, Packing(states), key[0], is_reverse=is_reverse)
            if request.varied not in self._recorders:
                self._recorders[request.varied] = Recorders(runner, request.varied)
            if len(self._known) >= _MOST_REMEMBERED:
                del self._known[next(iter(self._known))]
            self._known[key] = request, self._recorders[request.varied], request.new_inputs()
        found = self._known[key]
        found[2]["smoothing"] = smoothing
        return found
