"""Planned paths, as the curves that a frame draws along them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array, real
from torsor.errors import ArgumentError
from torsor.model.scene import Body
from torsor.planning import Path, Trajectory
from torsor.robot import Robot
from torsor.viewing.scenery import Pen, Scenery

Paths: TypeAlias = Mapping[str, Path | Trajectory | Sequence[Path | Trajectory] | ArrayLike]

_SAMPLES = 200  # Along one path, besides its waypoints.
_FOUND, _FAILED = (0, 170, 60), (220, 30, 30)


class Curve(NamedTuple):
    """The curve that one frame draws along one path."""

    frame: str  # As it was given.
    robot: str
    q: Array  # Configurations along it, at an even pace.
    points: Array  # Where the frame is, at those and at the waypoints.
    waypoints: Array  # Where it is at each of these.
    has_failed: bool

    def strokes(self, radius: float) -> list[tuple[Array, Pen]]:
        """The (n, 2, 3) lines that draw it in a scene of this radius. A waypoint's is so short that it is a dot."""
        color = _FAILED if self.has_failed else _FOUND
        line = np.stack([self.points[:-1], self.points[1:]], axis=1)
        dots = self.waypoints[:, None] + np.outer([-1e-4, 1e-4], np.full(3, radius))
        return [(line, Pen(color, 2.5)), (dots, Pen(color, 6.0))]


def curves_of(scenery: Scenery, paths: Paths | None) -> list[Curve]:
    """A curve for each path, trajectory or array of waypoints, by the frame that draws it."""
    if not isinstance(paths, Mapping | None):
        raise ArgumentError('Say which frame draws each path, as paths={"arm::tool": path}.')
    curves = []
    given: Any
    for frame, given in (paths or {}).items():
        is_list = isinstance(given, list | tuple) and all(isinstance(each, Path | Trajectory) for each in given)
        curves += [_curve(scenery, frame, path) for path in (given if is_list else [given])]
    return curves


def poses_along(scenery: Scenery, curves: Sequence[Curve]) -> Array:
    """Some rows of the links' poses on each curve, for a camera to frame."""
    rows = [scenery.poses({curve.robot: curve.q[:: _SAMPLES // 10]}) for curve in curves]
    return np.concatenate([np.zeros((0, len(scenery.links), 4, 4)), *rows])


def _curve(scenery: Scenery, frame: str, path: Any) -> Curve:
    link, X_LF = scenery.frame(frame)
    thing = scenery.thing_of(link)
    if isinstance(thing, Body):
        raise ArgumentError(f'A path is drawn by a frame of a robot, and "{frame}" is a body.')
    robot = scenery.robot(thing)
    is_timed = isinstance(path, Trajectory)
    what = f'The path of "{frame}"'
    stops = path.sample(path.times)[0] if is_timed else real(path.waypoints if isinstance(path, Path) else path, what)
    if stops.ndim != 2 or stops.shape[1] != robot.nq or not len(stops) or not np.isfinite(stops).all():
        wanted = f'rows of the {robot.nq} finite positions of "{thing.name}"'
        raise ArgumentError(f"{what} must have {wanted}, and has shape {stops.shape}.")
    knots, at = (path.times, lambda t: path.sample(t)[0]) if is_timed else _polyline(robot, stops)

    def drawn(q: Array) -> Array:
        points: Array = (robot.pose(q, robot.link_names[scenery.links_of(thing.name).index(link)]) @ X_LF)[:, :3, 3]
        return points

    even = np.linspace(0, knots[-1], _SAMPLES + 1)
    has_failed = isinstance(path, Path) and not path.success
    return Curve(frame, thing.name, at(even), drawn(at(np.union1d(even, knots))), drawn(stops), has_failed)


def _polyline(robot: Robot, waypoints: Array) -> tuple[Array, Callable[[Array], Array]]:
    """The length in joint space to each waypoint, and the configurations at any such lengths."""
    steps = robot.difference(waypoints, np.vstack([waypoints[1:], waypoints[-1:]]))
    lengths = np.linalg.norm(steps, axis=1)
    knots = np.append(0.0, np.cumsum(lengths[:-1]))

    def at(places: Array) -> Array:
        piece = np.searchsorted(knots, places, side="right") - 1
        share = (places - knots[piece]) / np.where(lengths[piece] > 0, lengths[piece], 1.0)
        return robot.integrate(waypoints[piece], steps[piece] * share[:, None])

    return knots, at
