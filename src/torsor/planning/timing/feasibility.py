"""Whether a robot can follow a motion: which limit it passes, when, and by how much."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from torsor.arguments import Array, fixed, real
from torsor.errors import ArgumentError, counted
from torsor.model.configurations import PerJoint, finite
from torsor.planning.timing.bounds import bounds_of, frame_speeds, jerk_bound, tool_speeds
from torsor.planning.timing.coupled_motors import coupled_motors
from torsor.planning.timing.groups import group_of, resting_in_loops
from torsor.robot import Robot
from torsor.robot.motor_sizing import motor_torques
from torsor.robot.robot import Names
from torsor.robot.sampled_rates import completed

Limit = Literal["position", "velocity", "acceleration", "effort", "jerk", "tool_speed"]
_IN_A_PIECE, _FEWEST, _MOST = 10, 10_000, 2_000_000  # Samples.
_ROUNDING = 1e-6  # What may always pass a limit of zero.
_LISTED = 20


class Violation(NamedTuple):
    """A stretch of time, from `start` to `end` in seconds, in which a joint, a tool or an actuator is past a limit.

    It is furthest past at `time`, when it has `value` against `bound`.
    """

    limit: Limit
    joint: str
    time: float
    value: float
    bound: float
    start: float
    end: float

    @property
    def excess(self) -> float:
        """How far past its bound the value is, in the unit of the limit."""
        return abs(self.value - self.bound)

    def __str__(self) -> str:
        share = f" ({self.excess / abs(self.bound):.1%})" if self.bound and self.limit != "position" else ""
        return (
            f'The {self.limit} of "{self.joint}" is {self.value:.5g} at {self.time:.4g} s, {self.excess:.3g}{share} '
            f"past its limit of {self.bound:g}. It is outside from {self.start:.4g} to {self.end:.4g} s."
        )


@dataclass(frozen=True, eq=False, repr=False)
class Feasibility:
    """Whether a robot can follow a motion.

    `violations` are in the order of their starts. `usage[limit]`, (nv,), is the most of it that each joint uses.

    Its truth value is `feasible`. There is a violation for each stretch of time in which a joint is past a limit. It
    has the `limit`, the `joint`, its `start` and its `end`. At its worst `time` it has `value` against `bound`, and the
    difference is its `excess`.
    """

    violations: tuple[Violation, ...]
    usage: Mapping[str, Array]

    @property
    def feasible(self) -> bool:
        """Whether every limit is kept."""
        return not self.violations

    def __bool__(self) -> bool:
        return self.feasible

    def __repr__(self) -> str:
        if self.feasible:
            used = ", ".join(f"{shares.max():.1%} of {limit}" for limit, shares in self.usage.items() if shares.any())
            return "Every limit is kept." + (f" The most that a joint uses is {used}." if used else "")
        rest = [f"And {counted(len(self.violations) - _LISTED, 'other')}."] * (len(self.violations) > _LISTED)
        return "\n".join([*map(str, self.violations[:_LISTED]), *rest])


def feasibility(
    robot: Robot,
    trajectory: Any,
    *,
    velocity: PerJoint | None = None,
    acceleration: PerJoint | None = None,
    effort: PerJoint | None = None,
    jerk: PerJoint | None = None,
    tool_speed: Mapping[str, float] | None = None,
    tolerance: float = 1e-3,
    joints: Names | None = None,
) -> Feasibility:
    """Finds each stretch of time in which a motion passes a joint's limit by more than the share `tolerance`.

    Given `joints`, only those have limits, and they carry the others.

    `trajectory` has `.duration` and `.sample(t)`, or has rows as `.t`, `.q` and perhaps `.v` and `.a`, or is a tuple of
    those. Missing rates are derived. The limits are as for `retime`. Efforts include springs, damping and friction.
    Jerk is the change of acceleration from each row to the next. A position may be out by a tenth of `tolerance`, in
    radians or metres.
    """
    robot = group_of(robot, joints)
    bounds = bounds_of(robot, velocity, acceleration, effort)
    share = float(fixed(tolerance, "tolerance", ()))
    if share < 0:
        raise ArgumentError(f"tolerance is a share of each limit, and cannot be {share:g}.")
    t, q, v, a = _rows(robot, trajectory)
    bounds = bounds._replace(effort=np.where(resting_in_loops(robot, q), np.inf, bounds.effort))
    labels = robot.model.coordinates.labels
    found = list(_violations("position", labels(velocities=False), t, q, *robot.limits[:2], share / 10 + 1e-12))
    motors = coupled_motors(robot, effort)
    tau = motor_torques(robot, q, v, a) if motors.names or np.isfinite(bounds.effort).any() else 0 * v
    found += _violations(
        "effort", motors.names, t, tau @ motors.forces.T, -motors.most, motors.most, share * motors.most
    )
    measured: dict[Limit, Array] = {"velocity": _speeds(robot, t, q, v, share / 5), "acceleration": a, "effort": tau}
    limits = list(bounds)
    if jerk is not None:
        measured["jerk"] = np.concatenate([_mean_rates(t, np.diff(a, axis=0), _ROUNDING), 0 * a[:1]])
        limits.append(jerk_bound(robot, jerk))
    if tools := tool_speeds(robot, tool_speed):
        measured["tool_speed"] = frame_speeds(robot, q, measured["velocity"], tools)
        limits.append(np.array(list(tools.values())))
    usage: dict[str, Array] = {}
    for (limit, values), bound in zip(measured.items(), limits, strict=True):
        peak = np.abs(values).max(axis=0)
        margin = np.where(bound > 0, share * np.minimum(bound, 1e300), max(share * peak.max(initial=0), _ROUNDING))
        names = list(tools) if limit == "tool_speed" else labels(velocities=True)
        found += _violations(limit, names, t, values, -bound, bound, margin)
        usage[limit] = np.divide(peak, bound, out=np.where(peak > margin, np.inf, 0), where=bound > 0)
    return Feasibility(tuple(sorted(found, key=lambda violation: violation.start)), usage)


def _speeds(robot: Robot, t: Array, q: Array, v: Array, noise: float) -> Array:
    """The speeds: `v`, but where the positions move faster. Between two rows, a joint reaches its mean speed."""
    mean = _mean_rates(t, robot.difference(q[:-1], q[1:]), noise + _ROUNDING)
    is_hidden = np.abs(mean) > np.maximum(np.abs(v[:-1]), np.abs(v[1:]))
    return np.concatenate([np.where(is_hidden, mean, v[:-1]), v[-1:]])


def _mean_rates(t: Array, changes: Array, noise: float) -> Array:
    """The least rates that explain the changes from each row to the next, which may be out by `noise`."""
    return np.asarray((changes - np.clip(changes, -noise, noise)) / np.diff(t)[:, None])


def _violations(
    limit: Limit, names: list[str], t: Array, values: Array, lower: Array, upper: Array, margin: Array | float
) -> Iterator[Violation]:
    for bound, sign in ((lower, -1), (upper, 1)):
        excess = sign * (values - bound)
        is_past = excess > margin
        for j in np.flatnonzero(is_past.any(axis=0)).tolist():
            for first, stop in np.flatnonzero(np.diff(is_past[:, j], prepend=False, append=False)).reshape(-1, 2):
                worst = first + excess[first:stop, j].argmax()
                numbers = t[worst], values[worst, j], bound[j] + 0.0, t[first], t[stop - 1]
                yield Violation(limit, names[j], *map(float, numbers))


def _rows(robot: Robot, trajectory: Any) -> tuple[Array, Array, Array, Array]:
    if hasattr(trajectory, "sample") and hasattr(trajectory, "duration"):
        grid = np.unique(getattr(trajectory, "grid", [0.0, trajectory.duration]))
        pieces = max(len(grid) - 1, 1)
        each = max(min(_IN_A_PIECE, _MOST // pieces), _FEWEST // pieces, 2)
        times = np.unique(np.append(np.linspace(grid[:-1], grid[1:], each, endpoint=False), grid[-1]))
        trajectory = (times, *trajectory.sample(times))
    elif hasattr(trajectory, "t") and hasattr(trajectory, "q"):
        trajectory = tuple(getattr(trajectory, name, None) for name in "tqva")
    if not isinstance(trajectory, tuple | list) or not 2 <= len(trajectory) <= 4:
        raise ArgumentError("A trajectory has .duration and .sample(t), or .t and .q, or is (t, q) or (t, q, v, a).")
    t = finite(real(trajectory[0], "t"), "t")
    if t.ndim != 1 or not len(t) or (np.diff(t) <= 0).any():
        raise ArgumentError("A trajectory's t must be one row of times that rise.")
    rows = []
    for name, width, given in zip("qva", (robot.nq, robot.nv, robot.nv), [*trajectory[1:], None, None], strict=False):
        rows.append(np.full((len(t), width), np.nan) if given is None else real(given, name))
        if rows[-1].shape != (len(t), width):
            raise ArgumentError(f"The trajectory's {name} must have shape {len(t), width}, not {rows[-1].shape}.")
        finite(rows[-1] if name == "q" else rows[-1][:, ~np.isnan(rows[-1]).all(axis=0)], f"The trajectory's {name}")
    q, v, a = rows
    if np.isnan(v[0] + a[0]).any():
        v, a, _ = completed(robot, t, q, v, a)
    return t, q, v, a
