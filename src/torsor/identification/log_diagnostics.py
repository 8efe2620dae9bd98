"""Tells a log whose numbers are not what they should be, from how its torques stand to the model's."""

from collections.abc import Iterator

import numpy as np

from torsor.arguments import Array
from torsor.errors import quoted
from torsor.findings import Finding
from torsor.identification.base_parameters import Regression
from torsor.identification.robust_least_squares import Pilot, pilot_fit
from torsor.identification.samples import Samples, rms
from torsor.identification.scales import Factor, leading_factors
from torsor.robot import Robot

# Of the model's torques. A file's masses are seldom twice too large, while a payload may triple a light arm's load.
_LEAST_GAIN, _MOST_GAIN = 0.5, 6.0
_BRISK = 0.05  # Of gravity's torque. With less for accelerating, a factor on one cannot be told from one on both.
_WITH_GRAVITY = "Add back any gravity torque that the controller took out."
_AS_TORQUE = (
    "Efforts must be the joints' torques in N m. For currents, give the drives' gains, or find them from a known "
    "payload with drive_gains or --known-payload."
)


def _is_wrong(gain: Factor, most: float = _MOST_GAIN) -> bool:
    return gain.value + gain.doubt < _LEAST_GAIN or gain.value - gain.doubt > most


def _is_right(gain: Factor) -> bool:
    return gain.value - gain.doubt > _LEAST_GAIN and gain.value + gain.doubt < _MOST_GAIN


def past_limits(robot: Robot, log: Samples) -> Iterator[Finding]:
    """Angles that are more than half a turn beyond a joint's stops."""
    for name, joint in robot.model.coordinates.joints.items():
        limit = np.abs(joint.bounds).max()
        reach = np.abs(log.q[:, robot.q_slice(name)]).max()
        if joint.type == "revolute" and limit > 0 and reach > max(limit, np.pi) + np.pi:
            yield _degrees(f'"{name}" reaches {reach:.4g}, and its limit is {limit:.4g} rad')
            return


def symptoms(whole: Regression, log: Samples, pilot: Pilot) -> Iterator[Finding]:
    """The findings on a log whose numbers look wrong.

    `whole` has every parameter, and `pilot` is its fit to these rows.
    """
    robot = whole.robot
    is_used = np.sum(~np.isnan(log.tau), axis=0) > 0
    if robot.nq == robot.nv and robot.model.coordinates.turning().any():
        unit = np.where(robot.model.coordinates.turning(), np.pi / 180, 1.0)
        other = pilot_fit(whole, log._replace(q=unit * log.q, v=unit * log.v, a=unit * log.a), rounds=4)
        if (
            np.min(other.noise[is_used] / pilot.noise[is_used]) < 0.3
            and _mean(other.noise / pilot.noise, is_used) < 0.7
        ):
            yield _degrees("read so, they explain the torques far better")
            return
    Y, y = whole.equations(log)
    yield from _wrong_efforts(robot, log, pilot.weights(y - Y @ pilot.change))


def _mean(ratios: Array, chosen: Array) -> float:
    return float(np.exp(np.log(ratios[chosen]).mean()))


def _degrees(why: str) -> Finding:
    advice = "Give radians, or read the log with degrees=True or --degrees."
    return Finding("error", "degrees", f"the log's angles look like degrees: {why}. {advice}")


def _wrong_efforts(robot: Robot, log: Samples, weights: Array) -> Iterator[Finding]:
    """Looks for efforts of the wrong scale.

    They are judged at the joints that bear the most, where a payload and the file's errors change the least.
    """
    labels = robot.model.coordinates.labels(velocities=True)
    rigid = robot.inverse_dynamics(log.q, log.v, log.a)
    gravity = robot.gravity_torque(log.q)
    is_driven = np.isin(robot.model.coordinates.owners(), robot.actuated) & ((weights > 0).sum(axis=0) >= 20)
    weight = rms(gravity) * is_driven
    motion = rms(rigid - gravity) * is_driven
    loaded = np.flatnonzero((weight > 0.3 * weight.max()) & (weight > 0.5 * motion))
    found: dict[int, tuple[Factor, Factor]] = {}
    for k in map(int, loaded if len(loaded) else np.flatnonzero(motion > 0.3 * motion.max())):
        columns = [gravity[:, k], rigid[:, k] - gravity[:, k], log.v[:, k], np.sign(log.v[:, k])]
        of_gravity, of_motion = leading_factors(columns, log.tau[:, k], weights[:, k])
        with_offset = leading_factors([*columns, np.ones(len(rigid))], log.tau[:, k], weights[:, k])[0]
        if _is_wrong(of_gravity) and not _is_right(with_offset) if len(loaded) else _is_wrong(of_motion, np.inf):
            found[k] = of_gravity if len(loaded) else of_motion, of_motion
    if not found:
        return
    first = max(found, key=lambda k: weight[k] + motion[k])
    gain, of_motion = found[first]
    names = quoted(labels[k] for k in found)
    shares = f"those of {names} are {', '.join(f'{each.value:.2g}' for each, _ in found.values())} times the model's"
    is_brisk = motion[first] > _BRISK * weight[first]
    if gain.value < -_LEAST_GAIN:
        advice = "Check their sign, the joints' directions, and which way up the robot is mounted (robot.place)."
        yield Finding("error", "effort-reversed", f"the efforts of {names} oppose the model's torques. {advice}")
    elif not len(loaded) or gain.value > 1 or (is_brisk and _is_wrong(of_motion, np.inf)):
        message = f"the efforts look like motor currents, or are in another unit: {shares} torques. {_AS_TORQUE}"
        yield Finding("error", "motor-current", message)
    elif is_brisk and _is_right(of_motion):
        message = f"the efforts look as if gravity was removed: {shares} gravity torques. {_WITH_GRAVITY}"
        yield Finding("error", "gravity-removed", message)
    else:
        message = f"the efforts look like motor currents, or as if gravity was removed: {shares} gravity torques."
        code = "gravity-removed" if gain.value < 0.02 else "motor-current"
        yield Finding("error", code, f"{message} {_AS_TORQUE} {_WITH_GRAVITY}")
