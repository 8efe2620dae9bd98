"""Finds the links of a robot that were drawn in each other, as CAD exports have them where they join.

Rigid contact would weld such links, or force their joints away. So they never collide.
"""

import functools
import itertools
from collections.abc import Iterator

import numpy as np

from torsor.arguments import Array
from torsor.collision.arrangement import Arrangement
from torsor.collision.geoms.geom import Gap
from torsor.collision.initial_poses import ROUNDING_OVERLAP, link_poses, standing
from torsor.collision.link_geoms import Part, Shaped, shaped
from torsor.collision.narrowphase.dispatch import gaps_of_rows
from torsor.compiler import zeros
from torsor.compiler.lang.values import packed
from torsor.dynamics.configurations import random_configurations
from torsor.dynamics.tree import build_tree
from torsor.findings import Finding
from torsor.model.configurations import start_pose
from torsor.model.scene import PlacedRobot, Thing

_SAMPLES = 24
_FACETS = 0.01  # Of a link's reach: about how far the sides of a shaft with twenty of them are from its circle.


def ready(thing: Thing) -> Shaped:
    """A thing's geoms, with a robot's joined links excluded and reported."""
    shapes = shaped(thing)
    if not isinstance(thing, PlacedRobot) or not thing.self_collision:
        return shapes
    neutral = thing._replace(q=start_pose(thing.model))
    sizes = np.array([max((geom["reach"] for geom, _ in part.pieces), default=np.inf) for part in shapes.parts])
    usual = float(np.median(sizes[np.isfinite(sizes)])) if np.isfinite(sizes).any() else 0.0
    near = _least_gaps(*standing([neutral], [shapes], ()), _FACETS * usual)
    reasons = dict.fromkeys(_nested(neutral, shapes) if thing.excluded is None else (), "nest in each other at a joint")
    samples = _Samples(neutral, usual)
    for (a, b), gap in sorted(near.items()):
        first, second = shapes.parts[a], shapes.parts[b]
        gaps = (_gap(first, poses[a], second, poses[b]) for poses in samples)
        if gap < -ROUNDING_OVERLAP and thing.excluded is None:
            reasons[a, b] = f"overlap by {-1000 * gap:.3g} mm at neutral"
        elif gap < -ROUNDING_OVERLAP and sum(each < -ROUNDING_OVERLAP for each in gaps) > _SAMPLES / 2:
            reasons[a, b] = f"overlap by {-1000 * gap:.3g} mm at neutral, and over most of the joints' ranges"
        elif gap >= -ROUNDING_OVERLAP and _only_rub(gaps, _FACETS * min(sizes[a], sizes[b])):
            reasons[a, b] = "rub on each other wherever the joints are"
    for (a, b), reason in sorted(reasons.items()):
        message = f'"{shapes.parts[a].name}" and "{shapes.parts[b].name}" {reason}, and so never collide.'
        shapes.excluded.append((a, b))
        shapes.findings.append(Finding("info", "neutral-overlap", message, shapes.parts[a].name))
    return shapes


def _nested(robot: PlacedRobot, shapes: Shaped) -> Iterator[tuple[int, int]]:
    """The links on the two sides of a hip or a wrist whose hulls overlap, as the shells of a ball and socket do.

    Those are two or three hinges in a row. If all are parallel, they may be a train of gears instead.
    """
    poses, parts = link_poses(robot), shapes.parts
    index = {link.name: k for k, link in enumerate(robot.model.links)}
    hinges = [joint for joint in robot.model.joints if joint.type in ("revolute", "continuous")]
    axes = {index[joint.child]: poses[index[joint.child], :3, :3] @ joint.axis for joint in hinges}
    members: dict[int, list[int]] = {}
    for k, part in enumerate(parts):
        members.setdefault(part.cluster, []).extend([k] if part.pieces else [])
    for last in axes:
        above, has_crossed = last, False
        for _ in range(3):
            if above not in axes:
                break
            has_crossed |= bool(np.linalg.norm(np.cross(axes[last], axes[above])) > _FACETS)
            above = parts[above].parent
            for a, b in itertools.product(members.get(above, ()) if has_crossed else (), members[last]):
                is_concave = any(geom["has_hull"] for k in (a, b) for geom, _ in parts[k].pieces)
                if is_concave and _gap(_hulls(parts[a]), poses[a], _hulls(parts[b]), poses[b]) < -ROUNDING_OVERLAP:
                    yield min(a, b), max(a, b)


def _hulls(part: Part) -> Part:
    return part._replace(pieces=[(geom["hull"] if geom["has_hull"] else geom, own) for geom, own in part.pieces])


class _Samples:
    """The links' poses at seeded configurations. Each is worked out when it is first wanted."""

    def __init__(self, robot: PlacedRobot, size: float) -> None:
        self._robot = robot
        self._size = size
        self._poses: list[Array] = []

    @functools.cached_property
    def _configurations(self) -> Array:
        """A slide with no limits goes by half a link's reach each way."""
        coordinates = self._robot.model.coordinates
        lower, upper, _, _ = coordinates.limits()
        for name, joint in coordinates.joints.items():
            k = coordinates.places[name].q.start
            if joint.type == "prismatic" and not np.isfinite(upper[k] - lower[k]):
                lower[k], upper[k] = np.clip(self._robot.q[k] + np.array([-0.5, 0.5]) * self._size, lower[k], upper[k])
        return random_configurations(build_tree(self._robot.model), np.random.default_rng(0), lower, upper, (_SAMPLES,))

    def __iter__(self) -> Iterator[Array]:
        for k in range(_SAMPLES):
            if k == len(self._poses):
                self._poses.append(link_poses(self._robot._replace(q=self._configurations[k])))
            yield self._poses[k]


def _least_gaps(arrangement: Arrangement, frames: Array, margin: float) -> dict[tuple[int, int], float]:
    """The gap of each two links of one assembly that are within the margin."""
    found = arrangement.contacts_at(frames, margin)
    gaps: dict[tuple[int, int], float] = {}
    for (a, b), distance in zip(np.sort(arrangement.links_of(found)).tolist(), found["distance"], strict=True):
        if arrangement.parts[a].assembly == arrangement.parts[b].assembly:
            gaps[a, b] = min(gaps.get((a, b), np.inf), distance)
    return gaps


def _gap(first: Part, X_WA: Array, second: Part, X_WB: Array) -> float:
    found = zeros(Gap, 1)
    least = np.inf
    for (a, of_a), (b, of_b) in itertools.product(first.pieces, second.pieces):
        if of_a.surface.group & of_b.surface.mask and of_b.surface.group & of_a.surface.mask:
            gaps_of_rows(a, packed(X_WA @ of_a.pose), b, packed(X_WB @ of_b.pose), found)
            least = min(least, found["distance"][0])
    return least


def _only_rub(gaps: Iterator[float], tolerance: float) -> bool:
    """Whether two links touch, but never part nor go deep: as a shaft in its bearing, and not as two gears."""
    do_touch = False
    for gap in gaps:
        if abs(gap) > tolerance:
            return False
        do_touch |= gap < ROUNDING_OVERLAP
    return do_touch
