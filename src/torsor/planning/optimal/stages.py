"""A problem step by step: what each step and the end cost, and their quadratic models. Subclasses have the motion.

A state x is q and then v, and u has the free numbers of a command. `given` is the time, a disturbance of that command,
and the user's parameters. `penalties` are the settings of each constraint's `Penalty`.
"""

import abc
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from torsor.arguments import Array, Shape
from torsor.compiler import kernel
from torsor.compiler.trace import Traced, may_be_nonzero
from torsor.compiler.trace.autodiff import jacobians
from torsor.compiler.trace.graph import Graph
from torsor.planning.optimal.augmented_lagrangian import Penalty
from torsor.planning.optimal.cost_terms import Term, flattened
from torsor.spatial.vectors import symmetric

_LONG_ROW = 16  # A row's square grows as the square of its entries. With more than this, it is not worth compiling.


class Objective(NamedTuple):
    running: Sequence[Term]
    final: Sequence[Term]
    constraints: Sequence[Term]
    equalities: Sequence[Term]


class Values(NamedTuple):
    """The cost is `plain` and the sum of the squares of `residuals`."""

    plain: Array
    residuals: Array
    constraints: Array

    def results(self, penalty: Penalty) -> tuple[Array, Array]:
        """The cost without and with the penalty; the constraints and their forces."""
        cost = self.plain + np.sum(self.residuals**2)
        return np.stack([cost, cost + np.sum(penalty.cost)]), np.stack([self.constraints, penalty.force])


class Policy(NamedTuple):
    """A feedback policy. At step i the controls are u[i] + K[i]·(the state's difference from x[i])."""

    x: Array
    u: Array
    K: Array


class Controls(NamedTuple):
    """A command's row with nothing chosen, the places in it that are, and their bounds."""

    rest: Array
    driven: Array
    least: Array
    most: Array


class Stages(abc.ABC):
    """The steps of an optimal control problem, and its end.

    Each step has a row of constraints: its state's, then its controls'. The end has its state's, then equalities.
    `space` has `nq`, `nv`, `integrate` and `difference`, as a robot has.
    """

    has_kinks = False  # If so, a minimum need not be level.

    def __init__(
        self, space: Any, dt: float, objective: Objective, controls: Controls, shapes: Mapping[str, Shape]
    ) -> None:
        self.space = space
        self.dt = dt
        self._objective = objective
        self.controls = controls
        self._shapes = shapes
        x, m = (space.nq + space.nv,), (len(controls.driven),)
        given = (1 + len(controls.rest) + sum(map(math.prod, shapes.values())),)

        graph = Graph()
        unknowns: list[Any] = [Traced.argument(graph, k, shape) for k, shape in enumerate((x, given, m, (space.nv,)))]
        named = self._named(*unknowns[:2]) | self._of_step(unknowns[2]) | {"a": unknowns[3]}
        self.labels = [[label for label, _ in self._rows(named, is_end=is_end)] for is_end in (False, True)]
        self.of_the_state = len(self._state_rows(named))

        rows, last = ((3, len(labels)) for labels in self.labels)
        self._of_a_step: dict[str, Shape] = {"x": x, "given": given, "penalties": rows, "u": m}
        self._expansion = kernel(self._expand, self._of_a_step)
        self.end = kernel(self._end, {"x": x, "given": given, "penalties": last})

    @abc.abstractmethod
    def roll(
        self, x0: Array, given: Array, penalties: Array, policy: Policy, k: Array, alpha: float
    ) -> tuple[Array, Array, Array, Array] | None:
        """The states, controls, costs and constraints under a policy with α·k added.

        A motion that fails gives `None`, or with no α it raises.
        """

    @abc.abstractmethod
    def expand(
        self, x: Array, given: Array, penalties: Array, u: Array, smoothing: float = 0.0
    ) -> tuple[Array, Array, Array]:
        """The next state's Jacobian, and the cost's gradient and Hessian, for each step of a motion."""

    @abc.abstractmethod
    def holding(self, q: Array, u: Array) -> Policy:
        """The policy that holds a pose for one step. `u` are the controls that led there."""

    @abc.abstractmethod
    def start(self, q: Any, v: Any) -> Array:
        """The state that a user gave, checked."""

    @abc.abstractmethod
    def _expand(self, x: Array, given: Array, penalties: Array, u: Array) -> tuple[Array, ...]:
        """The traced expansion of one step, whose last results are those of `_step_model`."""

    @abc.abstractmethod
    def _of_step(self, u: Array) -> dict[str, Array]:
        """What terms may call the controls."""

    def _expanded(self, x: Array, given: Array, penalties: Array, u: Array) -> tuple[Array, ...]:
        *others, H, R = self._expansion(x, given, penalties, u)
        if R.size:
            with np.errstate(all="ignore"):
                H += R.mT @ R
        return *others, H

    def _feedback(self, x: Array, aim: Array, u: Array, k: Array, K: Array, alpha: Array) -> Array:
        nq = self.space.nq
        error = np.concatenate([self.space.difference(aim[:nq], x[:nq]), x[nq:] - aim[nq:]])
        return np.clip(u + alpha * k + K @ error, self.controls.least, self.controls.most)  # type: ignore[no-any-return]

    def _step_results(self, named: dict[str, Array], penalties: Array) -> tuple[Array, Array]:
        values = self._values(named, is_end=False)
        return values.results(Penalty.of(values.constraints, penalties, np.False_))

    def _step_model(self, at: Callable[[Array], Values], zero: Array, penalties: Array) -> tuple[Array, ...]:
        return _quadratic(at, zero, Penalty.of(at(zero).constraints, penalties, np.False_), _LONG_ROW)

    def _end(self, x: Array, given: Array, penalties: Array) -> tuple[Array, ...]:
        zero = np.zeros_like(x, shape=2 * self.space.nv)
        values = self._values(self._named(x, given), is_end=True)
        penalty = Penalty.of(values.constraints, penalties, np.arange(penalties.shape[1]) >= self.of_the_state)
        g, H, _ = _quadratic(lambda z: self._values(self._moved(x, given, z), is_end=True), zero, penalty, math.inf)
        return *values.results(penalty), np.vstack([H, g])

    def _values(self, named: dict[str, Array], *, is_end: bool) -> Values:
        terms, scale = (self._objective.final, 1.0) if is_end else (self._objective.running, self.dt)
        parts = [part for term in terms for part in term(named)]
        q = named["q"]
        plain = np.sum(flattened(q, (part for part in parts if not part.ndim)))
        c = flattened(q, (value for _, value in self._rows(named, is_end=is_end)))
        return Values(scale * plain, scale**0.5 * flattened(q, (part for part in parts if part.ndim)), c)

    def _rows(self, named: dict[str, Array], *, is_end: bool) -> list[tuple[str, Array]]:
        """Each constraint's name and value."""
        return self._state_rows(named) + (
            _of_terms(self._objective.equalities, named) if is_end else self._step_rows(named)
        )

    def _state_rows(self, named: dict[str, Array]) -> list[tuple[str, Array]]:
        return _of_terms([term for term in self._objective.constraints if term.is_of_the_state], named)

    def _step_rows(self, named: dict[str, Array]) -> list[tuple[str, Array]]:
        return _of_terms([term for term in self._objective.constraints if not term.is_of_the_state], named)

    def _named(self, x: Array, given: Array) -> dict[str, Array]:
        named = {"t": given[0], "q": x[: self.space.nq], "v": x[self.space.nq :]}
        start = 1 + len(self.controls.rest)
        named["dt"] = np.full_like(given[0], self.dt)
        for name, shape in self._shapes.items():
            named[name], start = given[start : start + math.prod(shape)].reshape(shape), start + math.prod(shape)
        return named

    def _moved(self, x: Array, given: Array, z: Array) -> dict[str, Array]:
        nq, nv = self.space.nq, self.space.nv
        return self._named(np.concatenate([self.space.integrate(x[:nq], z[:nv]), x[nq:] + z[nv : 2 * nv]]), given)

    def disturbance(self, given: Array) -> Array:
        return given[1 : 1 + len(self.controls.rest)]

    def command(self, u: Array) -> Array:
        """The whole rows for these controls."""
        rows: Array = np.zeros_like(u, shape=(*u.shape[:-1], len(self.controls.rest))) + self.controls.rest
        rows[..., self.controls.driven] = u
        return rows


def _of_terms(terms: Sequence[Term], named: dict[str, Array]) -> list[tuple[str, Array]]:
    values = [(term.name, flattened(named["q"], term(named))) for term in terms]
    return [(f"entry {k} of {name}", value) for name, row in values for k, value in enumerate(row)]


def _quadratic(at: Callable[[Array], Values], zero: Array, penalty: Penalty, longest: float) -> tuple[Array, ...]:
    """The gradient, H and R. The Hessian is H + RᵀR: exact for the plain part, and Gauss and Newton's for the rest."""

    def gradient(z: Array) -> list[Any]:
        return jacobians(lambda y: [at(y).plain], z)

    J, C = jacobians(lambda z: at(z)[1:], zero, "forward")
    g = gradient(zero)[0] + 2 * (at(zero).residuals @ J) - penalty.force @ C
    rows = np.concatenate([J, C])
    weights = np.concatenate([np.full(len(J), 2.0), penalty.curvature])
    is_long = may_be_nonzero(rows).sum(axis=1) > longest
    H = jacobians(gradient, zero, "forward")[0] + symmetric(rows[~is_long].T * weights[~is_long] @ rows[~is_long])
    return g, H, np.sqrt(weights[is_long])[:, None] * rows[is_long]
