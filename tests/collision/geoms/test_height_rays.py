"""The walk over a height field's cells finds what a search of all its triangles and walls does."""

import math

import numpy as np
import pytest

import torsor as ts
from tests.compare import close
from torsor.collision.geoms.from_shapes import prepare
from torsor.collision.geoms.geom import Geom
from torsor.collision.geoms.triangle_rays import Crossing, mesh_crossing
from torsor.compiler import Buffer, Vec, compiled_loop, zeros


@compiled_loop
def by_bvh(field: Geom, origins: Buffer[Vec], directions: Buffer[Vec], out: Buffer[Crossing]) -> None:
    for k in range(len(out)):
        out[k] = mesh_crossing(field, origins[k], directions[k], Crossing(math.inf, Vec(0, 0, 0)))


def both(field, origins, directions):
    directions = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    world = ts.World()
    world.add_body("field", field, static=True)
    by_bvh(prepare(field).geoms[0], origins, directions, expected := zeros(Crossing, len(origins)))
    return world.ray_hits(origins, directions), expected


def field_of(shape, rng):
    i, j = np.indices(shape)
    heights = np.sin(i / 9) * np.cos(j / 13) + rng.uniform(0, 0.1, shape) + 2.0 * (rng.random(shape) < 0.002)
    return ts.HeightField(heights, (0.1, 0.23))


@pytest.mark.parametrize("shape", [(2, 2), (2, 40), (5, 6), (17, 17), (18, 67), (300, 130)])
def test_from_above_below_and_beside(shape):
    rng = np.random.default_rng(shape)
    size = np.append((np.array(shape) - 1) * (0.1, 0.23), 2.0)
    origins, aims = (rng.uniform(-0.4, 1.4, (2, 6000, 3)) - (0, 0, 0.5)) * size
    directions = (aims - origins) * np.where(rng.random((6000, 3)) < 0.15, 0.0, 1.0)  # Some along axes and planes.
    directions[~directions.any(axis=1), 2] = -1
    hits, expected = both(field_of(shape, rng), origins, directions)
    is_hit = np.isfinite(expected["distance"])
    assert 500 < is_hit.sum() < 5500
    close(hits.distance, expected["distance"], 1e-9)
    close(hits.normal[is_hit], expected["normal"][is_hit], 1e-9)


def test_no_ray_slips_through_a_vertex_or_along_a_line_of_the_grid():
    rng = np.random.default_rng(0)
    field = ts.HeightField(0.01 * rng.random((40, 70)), 0.125)
    vertices = field.triangulated().vertices.reshape(40, 70, 3)[1:-1, 1:-1].reshape(-1, 3)
    ways = np.column_stack([rng.integers(-2, 3, (len(vertices), 2)), np.full(len(vertices), -1.0)])
    hits, _ = both(field, vertices - 0.5 * ways, ways)
    close(hits.point, vertices, 1e-9)
