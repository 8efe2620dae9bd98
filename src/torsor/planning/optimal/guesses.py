"""Where iLQR starts from. Each start has feedback, since torques alone would let an unstable robot fall at once."""

from typing import Any

import numpy as np

from torsor.errors import ArgumentError
from torsor.model.configurations import finite, fitted
from torsor.planning.optimal.descent import Multipliers, Policy
from torsor.planning.optimal.optimum import Optimum
from torsor.planning.optimal.stages import Stages
from torsor.tracing import Array

_FASTEST = 20.0  # In rad/s: the frequency of the feedback that follows a trajectory, where the step allows it.


def first_policy(stages: Stages, guess: Any, t: Array, q0: Array) -> tuple[Policy, Multipliers | None]:
    robot, driven, steps = stages.robot, stages.driven, len(t) - 1
    if isinstance(guess, Optimum):
        return _resumed(stages, guess, t)
    K = np.zeros((steps, len(driven), 2 * robot.nv))
    if guess is not None and not hasattr(guess, "sample"):
        tau = finite(fitted(guess, "A guess of torques", (steps, robot.nv)), "guess")
        return Policy(np.tile(np.append(q0, np.zeros(robot.nv)), (steps, 1)), tau.take(driven, axis=1), K), None
    rows = (q0, 0.0, 0.0) if guess is None else guess.sample(t[:-1])
    q, v, a = (
        finite(fitted(x, f"The guess's {name}", (steps, width)), "guess")
        for x, name, width in zip(rows, "qva", (robot.nq, robot.nv, robot.nv), strict=True)
    )
    tau, rate = robot.inverse_dynamics(q, v, a) - robot.passive_torque(q, v), min(_FASTEST, 0.2 / stages.dt)
    inertia = np.linalg.inv(robot.inverse_mass_matrix(q)[:, driven[:, None], driven])
    K[..., driven], K[..., robot.nv + driven] = -(rate**2) * inertia, -2 * rate * inertia
    return Policy(np.hstack([q, v]), tau.take(driven, axis=1), K), None


def _resumed(stages: Stages, old: Optimum, t: Array) -> tuple[Policy, Multipliers | None]:
    """Each step takes up the old one that is nearest in time, and the last serves for all that come after it."""
    if (old.q.shape[1], old.v.shape[1]) != (stages.robot.nq, stages.robot.nv):
        raise ArgumentError("The guess is an optimum of another robot.")
    i = np.clip(np.rint((t[:-1] - old.t[0]) / (old.t[1] - old.t[0])), 0, len(old.tau) - 1).astype(int)
    policy = Policy(np.hstack([old.q[i], old.v[i]]), *(x[i].take(stages.driven, axis=1) for x in (old.tau, old.gains)))
    known = old._multipliers
    is_alike = [known.running.shape[1], len(known.final)] == list(map(len, stages.labels))
    return policy, known._replace(running=known.running[i]) if is_alike else None
