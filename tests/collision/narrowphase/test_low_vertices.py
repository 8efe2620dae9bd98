"""A world's contacts are fewer than all that are within the margin. They must still be true, and hold the shape."""

import numpy as np
import pytest

import torsor as ts
from tests.shapes import convex_shapes, hull, random_poses
from torsor.collision import distance
from torsor.collision.geoms.scales import HIGHEST_SEAM
from torsor.spatial import rotation

MARGIN, LEG, SPECK = 0.008, 0.25, ts.Sphere(1e-9)


def round_foot():
    """A ball of 300 vertices, some of them in tight clusters, as a vendor's mesh has."""
    rng = np.random.default_rng(0)
    points = rng.normal(size=(220, 3))
    points = np.vstack([points, np.repeat(points[:20], 4, axis=0) * (1 + 0.004 * rng.normal(size=(80, 3)))])
    return hull(0.022 * points / np.linalg.norm(points, axis=1, keepdims=True))


def field(heights):
    return ts.HeightField(heights, spacing=(0.07, 0.05)), ts.pose((-0.35, -0.25, 0))


_ROUGH = np.random.default_rng(1).uniform(-0.015, 0.015, (11, 11))
GROUNDS = {
    "plane": (ts.Plane(), np.eye(4)),
    "box": (ts.Box((0.3, 0.2, 0.1)), ts.pose((0, 0, -0.05))),
    "rough": field(_ROUGH),
    "terraces": field(np.round(_ROUGH[:, :1] + _ROUGH[:1], 2)),
    "plateaus": field(0.02 * (_ROUGH > 0)),
}
FEET = {name: convex_shapes(0.06)[name] for name in ("sphere", "capsule", "box", "hull")} | {"round": round_foot()}


def standing(ground, foot, count, seed):
    """Poses of a foot at the end of a leg that nearly touch the ground, each with its contacts."""
    (surface, X_WG), rng, world = GROUNDS[ground], np.random.default_rng(seed), ts.World()
    world.add_body("ground", surface, static=True, position=X_WG[:3, 3])
    world.add_body("leg", [(FEET[foot], ts.pose((0, 0, -LEG)))], mass=1.0)
    arrangement, frames = world._stood()
    poses = random_poses(rng, count, 0.16)
    poses[: count // 4, :3, :3] = rotation.exp(rng.normal(size=(count // 4, 3)) * (0.01, 0.01, 1))
    poses[:, 2, 3] = 0.1
    gaps = rng.choice([-1e-5, 1e-6, 1e-4, 2e-3], count)
    for _ in range(60):
        poses[:, 2, 3] -= np.minimum(distance(surface, X_WG, FEET[foot], poses).distance - gaps, 0.01)
    for X in poses[poses[:, 2, 3] > -0.03]:
        frames[-1] = X @ ts.pose((0, 0, LEG))
        yield X, arrangement.contacts_at(frames, MARGIN)


@pytest.mark.parametrize("ground", GROUNDS)
@pytest.mark.parametrize("foot", FEET)
def test_the_points_are_on_both_surfaces_and_one_is_the_nearest(ground, foot):
    for X, found in standing(ground, foot, 200, 2):
        exact = distance(*GROUNDS[ground], FEET[foot], X)
        assert found["distance"].min() == pytest.approx(exact.distance, abs=1e-6)
        for shape, X_WS, sign in ((*GROUNDS[ground], -1), (FEET[foot], X, 1)):
            ends = found["point"] + sign * found["distance"][:, None] / 2 * found["normal"]
            assert np.abs(distance(shape, X_WS, SPECK, ts.pose(ends)).distance).max() < 3e-4


@pytest.mark.parametrize("ground", GROUNDS)
@pytest.mark.parametrize("foot", ["box", "hull", "round"])
def test_no_tilt_within_the_margin_takes_a_foot_into_the_ground_unseen(ground, foot):
    rng, unseen = np.random.default_rng(3), []
    for X, found in standing(ground, foot, 200, 4):
        nearest = found[np.argmin(found["distance"])]
        turns = np.cross(rng.normal(size=(12, 3)), nearest["normal"])
        turns *= 0.5 * MARGIN / LEG / np.linalg.norm(turns, axis=1, keepdims=True)
        moves = ts.pose(nearest["point"]) @ ts.pose(np.zeros((12, 3)), rotation.exp(turns)) @ ts.pose(-nearest["point"])
        rises = np.cross(found["point"] - nearest["point"], found["normal"]) @ turns.T
        foreseen = np.min(found["distance"][:, None] + rises, axis=0)
        true = distance(*GROUNDS[ground], FEET[foot], moves @ X).distance
        unseen.append(np.max(np.minimum(foreseen, 0) - true))
    assert max(unseen) < HIGHEST_SEAM


def test_a_round_foot_on_a_long_leg_needs_few_points():
    assert np.mean([len(found) for _, found in standing("plane", "round", 200, 5)]) < 2
