import numpy as np
import pytest

import torsor as ts
from tests.compare import close
from tests.worlds import yard


@pytest.fixture(scope="module")
def batch():
    sim = ts.Simulation(yard(), worlds=70)
    sim["cube"].v = np.random.default_rng(0).normal(size=(70, 6))
    sim.step(150)
    return sim


def test_each_world_of_a_batch_has_the_hits_that_it_has_alone(batch):
    rng = np.random.default_rng(1)
    origins = rng.uniform(-0.5, 0.5, (70, 400, 3)) + np.array([0, 0, 1])
    directions = rng.normal(size=(400, 3)) * 0.2 - (0, 0, 1)
    hits = batch.ray_hits(origins, directions)
    assert np.array_equal(batch.raycast(origins, directions), hits.distance)
    assert np.array_equal(np.array([*batch.link_names, None])[hits.id], hits.body)
    assert {"ground", "cube", "dog::base"} <= set(hits.body.flat)
    lone = ts.Simulation(yard())
    for world in (0, 33, 69):
        for name in ("dog", "cube", "can"):
            lone[name].q = batch[name].q[world]
        theirs = lone.ray_hits(origins[world], directions)
        assert np.array_equal(theirs.id, hits.id[world])
        for field in ("distance", "point", "normal"):
            close(getattr(hits, field)[world], getattr(theirs, field), 1e-9)


@pytest.mark.parametrize(
    ("origins", "directions", "result"),
    [
        ((3,), (3,), (70,)),
        ((5, 3), (3,), (70, 5)),
        ((70, 1, 3), (5, 3), (70, 5)),
        ((1, 5, 3), (70, 1, 3), (70, 5)),
        ((70, 4, 1, 3), (6, 3), (70, 4, 6)),
        ((70, 1, 3), (70, 1, 3), (70, 1)),
        ((0, 3), (3,), (70, 0)),
    ],
)
def test_origins_and_directions_broadcast(batch, origins, directions, result):
    rng = np.random.default_rng(2)
    p, d = rng.uniform(1, 2, origins), -rng.uniform(1, 2, directions)
    expected = np.broadcast_to(p[..., 2] / -d[..., 2] * np.linalg.norm(d, axis=-1), result)
    close(batch.raycast(p, d, exclude=["dog", "cube", "can"]), expected, strict=True)


def test_rays_pass_through_what_is_excluded():
    world = yard()
    assert world.link_names == ts.Simulation(world).link_names
    for asked in (world, ts.Simulation(world)):
        seen = [
            asked.ray_hits((0, 0, 2), (0, 0, -1), exclude=names)
            for names in ((), "cube", ["cube", "dog::base"], ("cube", "dog", "ground"))
        ]
        assert [hit.body for hit in seen] == ["cube", "dog::base", "ground", None]
        assert [hit.id for hit in seen] == [*map(world.link_names.index, ("cube", "dog::base", "ground")), -1]
        many = asked.raycast(np.tile((0, 0, 2), (40_000, 1)), (0, 0, -1))
        close(many, np.full(40_000, seen[0].distance))
        with pytest.raises(ts.ArgumentError, match='Did you mean "dog"'):
            asked.raycast((0, 0, 2), (0, 0, -1), exclude=["dogg"])


def test_bad_rays_are_refused(batch):
    for origins, directions, message in [
        (np.zeros((69, 2, 3)), (0, 0, 1), r"\(70, rays, 3\)"),
        ((0, np.nan, 0), (0, 0, 1), "finite origin"),
        ((0, 0, 0), [(0, 0, 1), (0, 0, 0)], "not zero"),
        ((0, 0, 0), (0, np.inf, 1), "finite direction"),
        (np.broadcast_to(0.0, (10**7, 3)), (0, 0, 1), "limit"),
    ]:
        with pytest.raises(ts.ArgumentError, match=message):
            batch.raycast(origins, directions)


def test_a_call_changes_neither_its_arguments_nor_an_earlier_result():
    sim, origins = ts.Simulation(yard()), np.array([[3.0, 0, 1], [3, 0, 2]])
    first = sim.ray_hits(origins, (0, 0, -1))
    with pytest.raises(ts.ArgumentError, match="not zero"):
        sim.ray_hits(origins, (0, 0, 0))
    close(sim.ray_hits(2 * origins, (0, 0, -1)).distance, [2, 4])
    close(first.distance, [1, 2])
    close(first.point, origins * (1, 1, 0), 1e-12)
    close(origins[:, 2], [1, 2])
