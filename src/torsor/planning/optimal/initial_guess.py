"""Where iLQR starts from. Each start has feedback, since torques alone would let an unstable robot fall at once."""

from typing import Any

import numpy as np

from torsor.arguments import Array
from torsor.errors import ArgumentError
from torsor.model.configurations import finite, fitted
from torsor.planning.optimal.augmented_lagrangian import Multipliers
from torsor.planning.optimal.optimum import Optimum
from torsor.planning.optimal.robot_stages import RobotStages, following
from torsor.planning.optimal.stages import Policy, Stages


def first_policy(stages: Stages, guess: Any, t: Array, q0: Array) -> tuple[Policy, Multipliers | None]:
    """The policy that iLQR starts from. Its controls are for a robot that nothing disturbs."""
    nq, nv = stages.space.nq, stages.space.nv
    rest, driven, _, _ = stages.controls
    steps = len(t) - 1
    if guess is None:
        return Policy(*(np.repeat(part, steps, axis=0) for part in stages.holding(q0, rest[driven]))), None
    if isinstance(guess, Optimum):
        return _resumed(stages, guess, t)
    if not (hasattr(guess, "sample") and isinstance(stages, RobotStages)):
        what = "torques" if isinstance(stages, RobotStages) else "commands"
        u = finite(fitted(guess, f"A guess of {what}", (steps, len(rest))), "guess").take(driven, axis=1)
        return Policy(np.tile(np.append(q0, np.zeros(nv)), (steps, 1)), u, np.zeros((*u.shape, 2 * nv))), None
    rows = zip(guess.sample(t[:-1]), "qva", (nq, nv, nv), strict=True)
    motion = (finite(fitted(x, f"The guess's {name}", (steps, n)), "guess") for x, name, n in rows)
    return following(stages.robot, driven, stages.dt, *motion), None


def _resumed(stages: Stages, old: Optimum, t: Array) -> tuple[Policy, Multipliers | None]:
    """The policy of an earlier optimum, by its steps that are nearest in time. After the last, the robot is held."""
    if (old.q.shape[1], old.v.shape[1], old.tau.shape[1]) != (
        stages.space.nq,
        stages.space.nv,
        len(stages.controls.rest),
    ):
        raise ArgumentError("The guess is an optimum of another robot.")
    i = np.clip(np.rint((t[:-1] - old.t[0]) / (old.t[1] - old.t[0])), 0, len(old.tau)).astype(int)
    u, K = (x.take(stages.controls.driven, axis=1) for x in (old.tau + old._disturbance, old.gains))
    before = np.hstack([old.q, old.v])[:-1], u, K
    policy = Policy(*(np.concatenate(parts)[i] for parts in zip(before, stages.holding(old.q[-1], u[-1]), strict=True)))
    known = old._multipliers
    is_alike = [known.running.shape[1], len(known.final)] == list(map(len, stages.labels))
    return policy, known._replace(running=known.running.take(i, axis=0, mode="clip")) if is_alike else None
