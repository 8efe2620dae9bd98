import numpy as np
import pytest

from tests.shapes import hull
from torsor.collision.geoms.from_shapes import prepare
from torsor.collision.geoms.support import farthest_vertex

_RNG = np.random.default_rng(0)
_BALL = _RNG.normal(size=(3000, 3))
_BALL /= np.linalg.norm(_BALL, axis=1, keepdims=True)
_RIM = [(np.cos(angle), np.sin(angle), z) for angle in np.arange(300) * np.pi / 150 for z in (-1, 1)]
CLOUDS = {
    "ball": _BALL,
    "few": _BALL[:17],
    "needle": _BALL[:400] * (1, 1e-3, 1e-3),
    "far plate": _BALL[:400] * (1, 1, 1e-3) + 50,
    "drum": np.array(_RIM),
    "rounded drum": np.array(_RIM, np.float32) * (1 + 1e-7 * _RNG.normal(size=(600, 3))),
}


@pytest.mark.parametrize("name", CLOUDS)
def test_the_map_gives_the_farthest_of_all_the_vertices(name):
    geom = prepare(hull(CLOUDS[name]), as_hull=True).geoms[0]
    assert len(geom["support_map"])
    lattice = np.indices((5, 5, 5)).reshape(3, -1).T - 2.0  # These are on the cells' edges, and normal to the faces.
    rng, vertices = np.random.default_rng(1), geom["vertices"]
    directions = np.vstack([lattice, lattice + 1e-3 * rng.normal(size=lattice.shape), rng.normal(size=(3000, 3))])
    found = vertices[[farthest_vertex(geom, d) for d in directions]]
    assert np.max((directions @ vertices.T).max(axis=1) - np.sum(found * directions, axis=1)) < 1e-12


def test_a_direction_that_is_no_number_gives_some_vertex():
    geom = prepare(hull(_BALL[:100])).geoms[0]
    for d in ((np.nan, 0, 1), (np.inf, 1, 0), (np.nan,) * 3, (1e-320, 0, 0)):
        assert 0 <= farthest_vertex(geom, np.array(d, float)) < 100
