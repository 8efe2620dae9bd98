"""What derivatives of a simulation are asked for, and what they are given back in."""

from typing import Any, NamedTuple

import numpy as np

from torsor.arguments import Array, Shape
from torsor.compiler import zeros
from torsor.errors import SimulationError
from torsor.simulation.derivatives.checkpoints import CARRIED, Packing
from torsor.simulation.derivatives.passes import Inputs
from torsor.simulation.derivatives.variables import variable
from torsor.simulation.parameters import is_heights
from torsor.simulation.runner import Runner
from torsor.status import Status


class Derivatives(dict[str, Array]):
    """A dictionary of derivatives by the name of what each is by, as `sim.linearize` and a pullback give it."""

    __slots__ = ("_batch", "_outcomes")

    def __init__(self, outcomes: Array, batch: Shape) -> None:
        self._outcomes = outcomes
        self._batch = batch

    def __reduce__(self) -> Any:
        return type(self), (self._outcomes, self._batch), None, None, iter(self.items())

    @property
    def failed(self) -> Array:
        """Whether each world has none, since it diverged or its slopes are not finite. Its derivatives are then NaN."""
        return have_failed(self._outcomes).reshape(self._batch)[()]

    @property
    def converged(self) -> Array:
        """Whether in each world every solve met its tolerance, and settled how contacts that slip share their load.

        In any other world, the derivatives are those of the solve as it ended.
        """
        return (self._outcomes == Status.OK).reshape(self._batch)[()]  # type: ignore[no-any-return]


def have_failed(outcomes: Array) -> Array:
    return (outcomes != Status.OK) & (outcomes != Status.LEFT_FAR_OFF)  # type: ignore[no-any-return]


def raise_failure(outcome: int) -> None:
    """A lone world that has no derivatives raises."""
    if outcome == Status.NO_DERIVATIVE:
        raise SimulationError(
            "The derivatives are not finite: the motion is chaotic, or is at a singular point. Take fewer steps."
        )
    if outcome not in (Status.OK, Status.LEFT_FAR_OFF):
        raise SimulationError("The step fails, and so has no derivatives. Call step to see why.")


class Varied(NamedTuple):
    """What a replay takes as constant unless it is asked for."""

    inertias: frozenset[str]  # The robots that have theirs as inputs.
    has_heights: bool


class Request:
    """Some variables, and the words that they set. For a reverse pass, all that steps carry over comes first."""

    def __init__(self, runner: Runner, packing: Packing, names: tuple[str, ...], *, is_reverse: bool) -> None:
        self.variables = {name: variable(runner.states, packing, name) for name in names}
        weighed = frozenset(each.weighs.name for each in self.variables.values() if each.weighs is not None)
        self.varied = Varied(weighed, any(map(is_heights, names)))
        carried = range(packing.spans[CARRIED[-1]].stop * is_reverse)
        words = dict.fromkeys([*carried, *(word for each in self.variables.values() for word in each.words.tolist())])
        places = {word: k for k, word in enumerate(words)}
        self.words = np.array(list(words), np.int64)
        self._columns = {
            name: _indexer([places[word] for word in each.words.tolist()]) for name, each in self.variables.items()
        }
        nudged = [word for each in self.variables.values() if each.is_nudged for word in each.words.tolist()]
        self._nudged = np.array(nudged, np.int64)
        self._worlds = runner.states.count

    def new_inputs(self) -> Inputs:
        return Inputs(words=self.words, nudged=self._nudged, outcomes=zeros(Status, self._worlds))

    def spreads(self) -> dict[str, Array]:
        """Those of the variables that have one, as the simulation is now."""
        return {name: each.spread() for name, each in self.variables.items() if each.spread is not None}

    def by_name(self, slopes: Array, spreads: dict[str, Array]) -> dict[str, Array]:
        """From slopes by the words, (worlds, rows, words), those by each variable: (worlds, rows, its size)."""
        found = {name: slopes[..., columns] for name, columns in self._columns.items()}
        return found | {name: found[name] @ spread for name, spread in spreads.items()}


def _indexer(indices: list[int]) -> slice | list[int]:
    """A slice, where they are a run, which takes no copy."""
    return slice(indices[0], indices[-1] + 1) if indices == list(range(indices[0], indices[-1] + 1)) else indices
