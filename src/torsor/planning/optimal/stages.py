"""The three kernels of a problem: a step under feedback, its linear and quadratic model, and the end.

A state x is q and then v, and u has the actuated joints' torques. `given` is the time, a disturbing torque, and the
user's parameters. A constraint c ≥ 0 costs (weight·max(shift − c, 0))², which is its augmented Lagrangian.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from torsor.planning.optimal.stepping import Stepper
from torsor.planning.optimal.terms import Term, flattened
from torsor.planning.timing.bounds import Bounds
from torsor.robot import Robot
from torsor.tracing import Array, Shape, Traced, kernel
from torsor.tracing.derivatives import jacobians
from torsor.tracing.graph import Graph
from torsor.tracing.llvm.routine import Routine


class Objective(NamedTuple):
    running: Sequence[Term]
    final: Sequence[Term]
    constraints: Sequence[Term]
    equalities: Sequence[Term]


class _Values(NamedTuple):
    """The cost is `plain` and the sum of the squares of `residuals`, and the penalty that of `shortfalls`."""

    plain: Array
    residuals: Array
    shortfalls: Array
    constraints: Array

    @property
    def results(self) -> tuple[Array, Array]:
        cost = self.plain + np.sum(self.residuals**2)
        return np.stack([cost, cost + np.sum(self.shortfalls**2)]), self.constraints


class Stages:
    """Each step has a row of constraints: those of its state, then those of its torques. The end has equalities there."""

    def __init__(
        self,
        robot: Robot,
        stepper: Stepper,
        dt: float,
        objective: Objective,
        bounds: Bounds,
        shapes: Mapping[str, Shape],
    ) -> None:
        self.robot, self.stepper, self.dt = robot, stepper, dt
        self._objective, self._bounds, self._shapes = objective, bounds, shapes
        self.driven = np.flatnonzero(bounds.effort > 0)
        self.most = bounds.effort[self.driven]
        n, m = 2 * robot.nv, len(self.driven)
        x, given = (robot.nq + robot.nv,), (1 + robot.nv + sum(map(math.prod, shapes.values())),)

        graph = Graph()
        state, numbers, a = (Traced.argument(graph, k, shape) for k, shape in enumerate((x, given, (robot.nv,))))
        named = self._named(state, numbers) | {"a": a, "tau": a}
        self.labels = [[label for label, _ in self._rows(named, is_end=is_end)] for is_end in (False, True)]
        self.of_the_state = len(self._state_rows(named))

        rows, last = ((2, len(labels)) for labels in self.labels)
        policy = [x, (m,), (m,), (m, n), ()]
        self.advance = Routine(self._advance, [x, given, rows, *policy], None, np.float64, wide=False)
        self.expand = kernel(self._expand, {"x": x, "given": given, "penalties": rows, "u": (m,)})
        self.end = kernel(self._end, {"x": x, "given": given, "penalties": last})

    def _advance(
        self, x: Array, given: Array, penalties: Array, aim: Array, u: Array, k: Array, K: Array, alpha: Array
    ) -> tuple[Array, ...]:
        named, nq = self._named(x, given), self.robot.nq
        error = np.concatenate([self.robot.difference(aim[:nq], x[:nq]), x[nq:] - aim[nq:]])
        u = np.clip(u + alpha * k + K @ error, -self.most, self.most)
        tau = self._torque(u)
        q, v, a = self.stepper.step(named["q"], named["v"], tau + self._disturbance(given))
        return np.concatenate([q, v]), u, *self._values(named | {"a": a, "tau": tau}, penalties, is_end=False).results

    def _expand(self, x: Array, given: Array, penalties: Array, u: Array) -> tuple[Array, Array, Array]:
        named, n = self._named(x, given), 2 * self.robot.nv
        step = self.stepper.near(named["q"], named["v"], self._torque(u) + self._disturbance(given))

        def at(z: Array) -> tuple[Array, _Values]:
            moved = self._moved(named, z) | {"tau": self._torque(u + z[n:])}
            change, a = step(moved["q"], moved["v"], moved["tau"] + self._disturbance(given))
            return change, self._values(moved | {"a": a}, penalties, is_end=False)

        zero = np.zeros_like(x, shape=n + len(u))
        return jacobians(lambda z: at(z)[:1], zero, "forward")[0], *_quadratic(lambda z: at(z)[1], zero)

    def _end(self, x: Array, given: Array, penalties: Array) -> tuple[Array, ...]:
        named, zero = self._named(x, given), np.zeros_like(x, shape=2 * self.robot.nv)
        g, H = _quadratic(lambda z: self._values(self._moved(named, z), penalties, is_end=True), zero)
        return *self._values(named, penalties, is_end=True).results, np.vstack([H, g])

    def _values(self, named: dict[str, Array], penalties: Array, *, is_end: bool) -> _Values:
        terms, scale = (self._objective.final, 1.0) if is_end else (self._objective.running, self.dt)
        parts, q = [part for term in terms for part in term(named)], named["q"]
        plain = np.sum(flattened(q, (part for part in parts if not part.ndim)))
        c = flattened(q, (value for _, value in self._rows(named, is_end=is_end)))
        shift, weight = penalties
        is_equality = is_end & (np.arange(len(c)) >= self.of_the_state)
        shortfalls = weight * np.where(is_equality, shift - c, np.maximum(0.0, shift - c))
        return _Values(scale * plain, scale**0.5 * flattened(q, (part for part in parts if part.ndim)), shortfalls, c)

    def _rows(self, named: dict[str, Array], *, is_end: bool) -> list[tuple[str, Array]]:
        """Each constraint's name and value."""
        if is_end:
            return self._state_rows(named) + _of_terms(self._objective.equalities, named)
        own = [term for term in self._objective.constraints if not term.is_of_the_state]
        most = self._bounds.acceleration
        return self._state_rows(named) + self._within("acceleration", named["a"], -most, most) + _of_terms(own, named)

    def _state_rows(self, named: dict[str, Array]) -> list[tuple[str, Array]]:
        return [
            *self._within("position", named["q"], *self.robot.limits[:2]),
            *self._within("velocity", named["v"], -self._bounds.velocity, self._bounds.velocity),
            *_of_terms([term for term in self._objective.constraints if term.is_of_the_state], named),
        ]

    def _within(self, limit: str, x: Array, lower: Array, upper: Array) -> list[tuple[str, Array]]:
        names = self.robot.model.coordinates.labels(velocities=limit != "position")
        return [
            (f'the {limit} limit of "{names[j]}"', sign * (bound[j] - x[j]))
            for bound, sign in ((lower, -1), (upper, 1))
            for j in np.flatnonzero(np.isfinite(bound))
        ]

    def _named(self, x: Array, given: Array) -> dict[str, Array]:
        named, start = {"t": given[0], "q": x[: self.robot.nq], "v": x[self.robot.nq :]}, 1 + self.robot.nv
        for name, shape in self._shapes.items():
            named[name], start = given[start : start + math.prod(shape)].reshape(shape), start + math.prod(shape)
        return named

    def _moved(self, named: dict[str, Array], z: Array) -> dict[str, Array]:
        nv = self.robot.nv
        return named | {"q": self.robot.integrate(named["q"], z[:nv]), "v": named["v"] + z[nv : 2 * nv]}

    def _disturbance(self, given: Array) -> Array:
        return given[1 : 1 + self.robot.nv]

    def _torque(self, u: Array) -> Array:
        tau = np.zeros_like(u, shape=self.robot.nv)
        tau[self.driven] = u
        return tau


def _of_terms(terms: Sequence[Term], named: dict[str, Array]) -> list[tuple[str, Array]]:
    values = [(term.name, flattened(named["q"], term(named))) for term in terms]
    return [(f"entry {k} of {name}", value) for name, row in values for k, value in enumerate(row)]


def _quadratic(at: Callable[[Array], _Values], zero: Array) -> tuple[Array, Array]:
    """The gradient and the Hessian: exact for the plain part, and Gauss and Newton's for the squares."""

    def gradient(z: Array) -> list[Any]:
        return jacobians(lambda y: [at(y).plain], z)

    def squared(z: Array) -> list[Array]:
        return [np.concatenate(at(z)[1:3])]

    (r,), (J,) = squared(zero), jacobians(squared, zero, "forward")
    return gradient(zero)[0] + 2 * (r @ J), jacobians(gradient, zero, "forward")[0] + 2 * (J.T @ J)
