"""One run of iLQR: damped steps with a line search, inside the updates of an augmented Lagrangian."""

from typing import NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.errors import RobotPhysicsError
from torsor.optimization.blas_threads import one_blas_thread
from torsor.planning.optimal.augmented_lagrangian import Multipliers
from torsor.planning.optimal.riccati import Pass, backward
from torsor.planning.optimal.stages import Policy, Stages

_LEAST_DAMPING, _MOST_DAMPING = 1e-6, 1e8
_STEP_LENGTHS = 0.5 ** np.arange(9)
_MOST_STIFFENING, _NEARLY_MET = 1e10, 0.1
_FIRST_SHARE, _FIRST_PENALTY = 0.1, 10.0  # The barrier and the penalty, over a step's mean cost.
_ROUGH, _PATIENCE = 1e-3, 20  # Multipliers move when a step gains under this share of the cost, or after so many.
_HOPS = 0.25, 0.06, 0.5, 0.12  # Shares of a step, each tried from the best motion until one leads to a better.
_KINK = 1e100  # A curvature beyond this is that of a norm at zero, and would hold any descent there.


class Rollout(NamedTuple):
    x: Array
    u: Array
    cost: float
    merit: float  # With the constraints' penalties.
    running: Array  # (steps, 2, rows): the constraints' values, and their forces.
    final: Array
    V: Array  # The Hessian and the gradient at the end.


class Descent:
    """One run of iLQR. It always holds a motion that obeys the dynamics, as `now`, and the feedback `K` around it."""

    def __init__(self, stages: Stages, x0: Array, given: Array, start: Policy, multipliers: Multipliers | None) -> None:
        self._stages = stages
        self._x0 = x0
        self._given = given
        self.K = start.K
        self.iterations = 0
        self.smoothing = 0.0  # Of a simulator's derivatives.
        self._is_at_an_edge = False
        self._damping = 0.0
        self.disturbance = stages.disturbance(given[0]).copy()
        steps, m, n = start.K.shape
        sizes = {"W": n * (n + m), "Q": (n + m + 1) * (n + m), "L": m * m, "newton": m}
        shapes = {"V": (n + 1, n), "K": (steps, m, n), "u": (steps, m)}
        scratch = {name: np.empty(size) for name, size in (sizes | shapes).items()}
        self._pass = Pass(
            n=n,
            m=m,
            least=stages.controls.least,
            most=stages.controls.most,
            k=np.zeros((steps, m)),
            is_free=np.empty(m, bool),
            **scratch,
        )
        running, final = map(len, stages.labels)
        self._use(multipliers or Multipliers(np.zeros((steps, running)), np.zeros(final), 1.0, 0.0, 0.0))
        self.now = self._roll(start, 0.0)
        is_new = multipliers is None or multipliers.penalty < self.soft_penalty / 10  # Or of a far cheaper task.
        if is_new and running + final and self.now.merit < np.inf:
            barrier = _FIRST_SHARE * abs(self.now.cost) / steps
            self._restart(self.multipliers._replace(penalty=self.soft_penalty, barrier=barrier, share=_FIRST_SHARE))

    @property
    def soft_penalty(self) -> float:
        """A ρ that is in proportion to the cost."""
        return _FIRST_PENALTY * max(abs(self.now.cost) / len(self.K), 1e-3)

    def hold_to_constraints(self) -> None:
        """Stiffens the penalty as far as the motion meets them, so that it stays on its side of an obstacle."""
        if self.now.merit == np.inf:
            return
        unmet = sum(np.sum(np.maximum(rows, 0) ** 2) for rows in self.violations())
        penalty = abs(self.now.cost) / (unmet + _NEARLY_MET**2)
        if self.multipliers.penalty < penalty:
            self._restart(self.multipliers._replace(penalty=penalty))

    @one_blas_thread
    def run(self, iterations: int, tolerance: float, slack: float) -> bool:
        """Iterates, and says whether it came to a minimum with every constraint met to within `slack`.

        Through contact, a descent may end at an edge where the cost jumps. It then goes over that, and keeps the best.
        """
        success = self._descend(iterations, tolerance, slack)
        best, misses = (self.now, self.K, self.multipliers), 0
        while success and self._is_at_an_edge and misses < len(_HOPS) and self.iterations < iterations:
            self._hop(_HOPS[misses])
            self._descend(iterations, tolerance, slack)
            is_met = all(rows.max(initial=0) <= slack for rows in self.violations())
            misses = 0 if is_met and self.now.cost < best[0].cost - _ROUGH * abs(best[0].cost) else misses + 1
            if is_met and self.now.cost < best[0].cost:
                best = self.now, self.K, self.multipliers
            self.now, self.K = best[:2]
            self._use(best[2])
            self._is_at_an_edge = True
        return success

    def _hop(self, alpha: float) -> None:
        """Takes a share of the least damped step, even if that leads uphill."""
        self._expand()
        self._damping = 0.0
        while self._damping <= _MOST_DAMPING:
            if self._backward() and (trial := self._trial(alpha)).merit < np.inf:
                self.now, self.K = trial, self._pass["K"].copy()
                return
            self._damp(10.0)

    def _descend(self, iterations: int, tolerance: float, slack: float) -> bool:
        if self.now.merit == np.inf:
            raise RobotPhysicsError(self._why_not_finite())
        last_gap = np.inf
        since = 0
        gap = self._gap()
        while self.iterations < iterations:
            size = max(abs(self.now.cost), abs(self.now.merit))
            old = self.multipliers
            is_last = gap <= slack and old.share <= tolerance
            unsettled = max(old.penalty * gap**2 / 20, old.barrier)  # About what the next update will change.
            is_settled, has_moved = self._iterate(tolerance * size if is_last else min(_ROUGH * size, unsettled))
            since = since + 1
            gap = self._gap()
            if is_last and not has_moved:
                self._is_at_an_edge = self._stages.has_kinks and not is_settled and self.singular_step() is None
                return is_settled or self._is_at_an_edge
            if not has_moved or (since >= _PATIENCE and not is_last):
                if old.penalty > _MOST_STIFFENING * self.soft_penalty:
                    break
                stiffening = 10.0 if gap > max(last_gap / 4, slack) and not has_moved else 1.0
                share = old.share if has_moved else max(old.share / 10, min(tolerance, old.share))
                self._restart(self.updated(old.penalty * stiffening, share))
                last_gap = gap
                since = 0
                gap = self._gap()
        return False

    def updated(self, penalty: float, share: float) -> Multipliers:
        """The next estimate of the multipliers."""
        now = self.now
        barrier = share * abs(now.cost) / len(now.u)
        return Multipliers(now.running[:, 1], now.final[1], penalty, barrier, share)

    def violations(self) -> tuple[Array, Array]:
        running = -self.now.running[:, 0]
        final = -self.now.final[0]
        split = self._stages.of_the_state
        running[0, :split], final[split:] = 0, abs(final[split:])
        return running, final

    def singular_step(self) -> int | None:
        """The first at which the last expansion, or the end's, had no finite curvature."""
        is_smooth = np.append((abs(self._pass["H"]) < _KINK).all(axis=(1, 2)), (abs(self.now.V) < _KINK).all())
        return None if is_smooth.all() else int(is_smooth.argmin())

    def _gap(self) -> float:
        """The largest change that is due in a λ/ρ. It is no less than any constraint is broken by."""
        old = self.multipliers
        now = self.now
        running = now.running[:, 1] - old.running
        final = now.final[1] - old.final
        running[0, : self._stages.of_the_state] = 0
        return float(max(np.abs(running).max(initial=0), np.abs(final).max(initial=0))) / old.penalty

    def _use(self, multipliers: Multipliers) -> None:
        self.multipliers, self._penalties = multipliers, multipliers.settings(self._stages.of_the_state)

    def _restart(self, multipliers: Multipliers) -> None:
        self._use(multipliers)
        self.now = self._roll(Policy(self.now.x, self.now.u, self.K), 0.0)
        self._damping = 0.0

    def _expand(self) -> None:
        now, p = self.now, self._pass
        self.iterations += 1
        p["F"], p["g"], p["H"] = self._stages.expand(
            now.x[:-1], self._given[:-1], self._penalties[0], now.u, self.smoothing
        )
        p["u"][:] = now.u

    def _backward(self) -> bool:
        now, p = self.now, self._pass
        p["V"][:] = now.V
        p["caution" if self._stages.has_kinks else "damping"] = self._damping * (abs(now.merit) / len(now.u) or 1.0)
        return backward(p)

    def _trial(self, alpha: float) -> Rollout:
        return self._roll(Policy(self.now.x, self.now.u, self._pass["K"]), alpha)

    def _iterate(self, negligible: float) -> tuple[bool, bool]:
        """Takes one iteration. Says whether the motion is a minimum, and whether it has changed."""
        now = self.now
        p = self._pass
        self._expand()
        if self.singular_step() is not None:
            return False, False
        is_least = not self._damping  # Whether the damping is no more than convexity needs.
        has_tried = False
        while self._damping <= _MOST_DAMPING:
            if self._backward():
                slope, curvature = p["slope"], p["curvature"]
                if -(slope + curvature / 2) <= negligible + 1e-20:
                    if is_least or has_tried:
                        self.K = p["K"].copy() if is_least else self.K
                        return is_least, False
                    self._damping = 0.0
                    is_least = True
                    continue
                for alpha in _STEP_LENGTHS:
                    trial = self._trial(alpha)
                    if trial.merit - now.merit < 0.05 * alpha * (slope + alpha * curvature / 2):
                        self.now, self.K = trial, p["K"].copy()
                        self._damp(0.1 if alpha == 1 else 10.0 if alpha < 0.1 else 1.0)
                        return False, True
                has_tried = True
                is_least = False
            self._damp(10.0)
        self._damping = 0.0
        return False, False

    def _damp(self, factor: float) -> None:
        damping = max(self._damping * factor, _LEAST_DAMPING * (factor > 1))
        self._damping = min(damping, 10 * _MOST_DAMPING) if damping > _LEAST_DAMPING / 2 else 0.0

    def _roll(self, policy: Policy, alpha: float) -> Rollout:
        stages = self._stages
        if (motion := stages.roll(self._x0, self._given, self._penalties[0], policy, self._pass["k"], alpha)) is None:
            return self.now._replace(merit=np.inf)
        x, u, costs, running = motion
        last, final, V = stages.end(x[-1], self._given[-1], self._penalties[1])
        with np.errstate(all="ignore"):
            cost, merit = (costs.sum(axis=0) + last).tolist()
        if not np.isfinite([merit, *x[-1]]).all():
            cost = merit = np.inf
        return Rollout(x, u, cost, merit, running, final, V)

    def _why_not_finite(self) -> str:
        if len(wild := np.flatnonzero(~(np.abs(self.now.x) < 1e10).all(axis=1))):
            return f"The first guess diverges at step {wild[0]}. Shorten dt, or give a better guess."
        return "A cost or a constraint is NaN or infinite along the first guess. Mend it, or give a better guess."
