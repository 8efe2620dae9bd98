"""The velocity and the acceleration that take a scripted body to the next pose of its path.

At an even pace between poses, its velocity would jump at the start of a step, and that of what it carries in the
middle. That would slip by half a step's change each time. So it accelerates evenly, as its last few poses suggest.
"""

import functools
from collections.abc import Callable

import numpy as np

from torsor.arguments import Array
from torsor.compiler import identity, kernel
from torsor.spatial import rotation

_REMEMBERED = 3  # Periods. A sudden change of pace shows in two at most.
_HISTORY = 1 + 6 * _REMEMBERED


def no_history(worlds: int) -> Array:
    """A world's row has the step at which it holds, and the last periods' mean velocities, the latest first."""
    return np.full((worlds, _HISTORY), -1.0)


@functools.cache
def pacing() -> Callable[..., tuple[Array, Array, Array]]:
    """`_pace_to`, compiled, for any number of worlds."""
    shapes = {"goal": (4, 4), "X": (4, 4), "history": (_HISTORY,), "now": (), "steps": (), "dt": ()}
    return kernel(_pace_to, shapes, identity=identity(__name__))


def _pace_to(goal: Array, X: Array, history: Array, now: Array, steps: Array, dt: Array) -> tuple[Array, Array, Array]:
    """The velocity to start with, its change in each of `steps`, and the next history."""
    period = steps * dt
    mean = np.concatenate([rotation.log(X[:3, :3].T @ goal[:3, :3]), goal[:3, 3] - X[:3, 3]]) / period
    means = np.concatenate([mean[None], np.where(history[0] == now, history[1:].reshape(-1, 6), mean)])
    change = np.concatenate([_limited(means[:, :3]), _limited(means[:, 3:])])
    # Turns about an axis that moves do not add up. This is the second term of Magnus's series, over the steps.
    coning = period / 12 * (1 - 1 / steps**2) * np.cross(mean[:3], change[:3])
    start = mean - change / 2 - np.concatenate([coning, np.zeros(3)])
    return start, change / steps, np.concatenate([np.reshape(now + steps, 1), means[:_REMEMBERED].ravel()])


def _limited(means: Array) -> Array:
    """The change of a velocity over a period: the last in its means, so far as the ones before bear that out.

    It is a slope limiter. A sudden start then flings nothing, and no body goes past a pose and comes back.
    """
    changes = means[:-1] - means[1:]
    along = changes @ changes[0]
    size = np.maximum(along[0], np.finfo(float).tiny)
    most = 2 * np.minimum(along[1:].min(), np.sqrt(size * (means[0] @ means[0])))
    limited: Array = changes[0] * (np.clip(most, 0, size) / size)
    return limited
