"""One run of iLQR: damped steps with a line search, inside the updates of an augmented Lagrangian."""

from typing import NamedTuple

import numpy as np

from torsor.errors import RobotPhysicsError
from torsor.planning.optimal.riccati import Pass, backward
from torsor.planning.optimal.stages import Stages
from torsor.tracing import Array
from torsor.tracing.llvm.batches import run_in_order

_LEAST_DAMPING, _MOST_DAMPING = 1e-6, 1e8
_STEP_LENGTHS = 0.5 ** np.arange(9)
_MOST_STIFFENING = 1e10
_ROUGH, _PATIENCE = 1e-3, 20  # While constraints are unmet, multipliers move at this tolerance, or after so many steps.


class Policy(NamedTuple):
    """At step i the controls are u[i] + K[i]·(the state's difference from x[i])."""

    x: Array
    u: Array
    K: Array


class Multipliers(NamedTuple):
    running: Array  # (steps, rows)
    final: Array
    penalty: float  # ρ.
    first_penalty: float


class Rollout(NamedTuple):
    x: Array
    u: Array
    cost: float
    merit: float  # With the constraints' penalties.
    running: Array  # The constraints' values.
    final: Array
    V: Array  # The Hessian and the gradient at the end.


class Descent:
    """It always holds a motion that obeys the dynamics, as `now`, and the feedback `K` around it."""

    def __init__(self, stages: Stages, x0: Array, given: Array, start: Policy, multipliers: Multipliers | None) -> None:
        self._stages, self._x0, self._given, self.K = stages, x0, given, start.K
        self.iterations, self._damping = 0, 0.0
        steps, m, n = start.K.shape
        sizes = {"W": n * (n + m), "Q": (n + m + 1) * (n + m), "L": m * m, "newton": m}
        scratch = {name: np.empty(size) for name, size in sizes.items()}
        self._pass = Pass(n=n, m=m, most=stages.most, k=np.zeros((steps, m)), is_free=np.empty(m, bool), **scratch)
        running, final = map(len, stages.labels)
        self._use(multipliers or Multipliers(np.zeros((steps, running)), np.zeros(final), 1.0, 1.0))
        self.now = self._roll(start, 0.0)
        if multipliers is None and running + final and self.now.merit < np.inf:
            penalty = 10 * max(abs(self.now.cost) / steps, 1e-3)
            self._restart(self.multipliers._replace(penalty=penalty, first_penalty=penalty))

    def run(self, iterations: int, tolerance: float, slack: float) -> bool:
        """Whether it came to a minimum with every constraint met to within `slack`."""
        if self.now.merit == np.inf:
            raise RobotPhysicsError(self._why_not_finite())
        last_gap, since = np.inf, 0
        while self.iterations < iterations:
            gap = self._gap()
            size, unmet = abs(self.now.merit), self.multipliers.penalty * gap**2  # About what closing the gap costs.
            is_settled, has_moved = self._iterate(tolerance * size if gap <= slack else min(_ROUGH * size, unmet / 20))
            since, gap = since + 1, self._gap() if has_moved else gap
            if gap <= slack and not has_moved:
                return is_settled
            if gap > slack and (not has_moved or since >= _PATIENCE):
                if self.multipliers.penalty > _MOST_STIFFENING * self.multipliers.first_penalty:
                    break
                self._restart(self.updated(10.0 if gap > last_gap / 4 else 1.0))
                last_gap, since = gap, 0
        return False

    def updated(self, stiffening: float) -> Multipliers:
        """The next estimate of the multipliers."""
        old = self.multipliers
        running, final = (old.penalty * change for change in self._changes())
        return old._replace(running=old.running + running, final=old.final + final, penalty=old.penalty * stiffening)

    def violations(self) -> tuple[Array, Array]:
        running, final, split = -self.now.running, -self.now.final, self._stages.of_the_state
        running[0, :split], final[split:] = 0, abs(final[split:])
        return running, final

    def _changes(self) -> tuple[Array, Array]:
        """In the multipliers over ρ. They vanish when each constraint is met, and is tight if it has a multiplier."""
        old, split = self.multipliers, self._stages.of_the_state
        running = np.maximum(-self.now.running, old.running / -old.penalty)
        final = np.maximum(-self.now.final, old.final / -old.penalty)
        running[0, :split], final[split:] = 0, -self.now.final[split:]
        return running, final

    def _gap(self) -> float:
        return float(max(np.abs(change).max(initial=0) for change in self._changes()))

    def _use(self, multipliers: Multipliers) -> None:
        self.multipliers, (running, final, penalty, _) = multipliers, multipliers
        self._penalties = [
            np.stack([rows / penalty, np.full_like(rows, (penalty / 2) ** 0.5)], axis=-2) for rows in (running, final)
        ]
        self._penalties[0][0, 1, : self._stages.of_the_state] = 0  # Nothing can change the first state.

    def _restart(self, multipliers: Multipliers) -> None:
        self._use(multipliers)
        self.now, self._damping = self._roll(Policy(self.now.x, self.now.u, self.K), 0.0), 0.0

    def _iterate(self, negligible: float) -> tuple[bool, bool]:
        """Whether it is at a minimum, and whether it has taken a step."""
        now, p = self.now, self._pass
        self.iterations += 1
        p["F"], p["g"], p["H"] = self._stages.expand(now.x[:-1], self._given[:-1], self._penalties[0], now.u)
        p["u"], is_least = now.u, not self._damping  # Whether the damping is no more than convexity needs.
        has_tried, scale = False, abs(now.merit) / len(now.u) or 1.0
        while self._damping <= _MOST_DAMPING:
            p["V"], p["K"], p["damping"] = now.V.copy(), np.empty(self.K.shape), self._damping * scale
            if backward(p):
                slope, curvature = p["slope"], p["curvature"]
                if -(slope + curvature / 2) <= negligible + 1e-20:
                    if is_least or has_tried:
                        self.K = p["K"] if is_least else self.K
                        return is_least, False
                    self._damping, is_least = 0.0, True
                    continue
                for alpha in _STEP_LENGTHS:
                    trial = self._roll(Policy(now.x, now.u, p["K"]), alpha)
                    if trial.merit - now.merit < 0.05 * alpha * (slope + alpha * curvature / 2):
                        self.now, self.K = trial, p["K"]
                        self._damp(0.1 if alpha == 1 else 10.0 if alpha < 0.1 else 1.0)
                        return False, True
                has_tried, is_least = True, False
            self._damp(10.0)
        self._damping = 0.0
        return False, False

    def _damp(self, factor: float) -> None:
        damping = max(self._damping * factor, _LEAST_DAMPING * (factor > 1))
        self._damping = min(damping, 10 * _MOST_DAMPING) if damping > _LEAST_DAMPING / 2 else 0.0

    def _roll(self, policy: Policy, alpha: float) -> Rollout:
        """Each step reads the state that the last one wrote."""
        stages, steps = self._stages, len(policy.u)
        x, u, costs = np.empty((steps + 1, len(self._x0))), np.empty(policy.u.shape), np.empty((steps, 2))
        x[0], running = self._x0, np.empty(self.multipliers.running.shape)
        known = self._given, self._penalties[0], policy.x, policy.u, self._pass["k"], policy.K, np.full(steps, alpha)
        if status := run_in_order(stages.advance, steps, [x, *known], [x[1:], u, costs, running]):
            if not alpha:
                raise stages.advance.error(status, 0, ())
            return self.now._replace(merit=np.inf)
        last, final, V = stages.end(x[-1], self._given[-1], self._penalties[1])
        with np.errstate(all="ignore"):
            cost, merit = (costs.sum(axis=0) + last).tolist()
        return Rollout(x, u, cost, merit if np.isfinite([merit, *x[-1]]).all() else np.inf, running, final, V)

    def _why_not_finite(self) -> str:
        if len(wild := np.flatnonzero(~(np.abs(self.now.x) < 1e10).all(axis=1))):
            return f"The first guess diverges at step {wild[0]}. Shorten dt, or give a better guess."
        return "A cost or a constraint is NaN or infinite along the first guess. Mend it, or give a better guess."
