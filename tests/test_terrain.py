import numpy as np
import pytest

import torsor as ts
from tests.compare import close

SEEDED = {
    ts.terrain.slope: {"roughness": 0.05},
    ts.terrain.stairs: {"unevenness": 0.02},
    ts.terrain.rough: {"platform": 2.0},
    ts.terrain.stepping_stones: {},
}


@pytest.mark.parametrize("generator", SEEDED)
@pytest.mark.parametrize(("size", "spacing"), [(8.0, 0.1), ((4.9, 6.3), 0.07)])
def test_a_tile_follows_from_its_seed_and_has_a_rim_at_zero_and_a_level_platform(generator, size, spacing):
    first, again, other = (generator(size, spacing=spacing, seed=k, **SEEDED[generator]).heights for k in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    close((np.array(first.shape) - 1) * spacing, np.broadcast_to(size, 2))
    assert not first[[0, -1]].any()
    assert not first[:, [0, -1]].any()
    i, j = np.array(first.shape) // 2
    reach = int(1 / spacing)
    assert np.ptp(first[i - reach : i + reach + 1, j - reach : j + reach + 1]) < 1e-12


def test_each_has_the_sizes_that_were_asked_for():
    x = np.arange(41) * 0.1
    close(ts.terrain.slope(grade=-0.3).heights[:41, 40], -0.3 * np.minimum(x, 3), 1e-12)
    close(ts.terrain.stairs(rise=0.12, run=0.4).heights[40, :41], 0.12 * np.minimum(np.arange(41) // 4, 7), 1e-12)
    assert 0.18 < np.ptp(ts.terrain.rough(height=0.2).heights) <= 0.2
    line = ts.terrain.stepping_stones(stone=0.4, gap=0.3, depth=0.7, unevenness=0).heights[8, 1:-1]
    assert set(line) == {0.0, -0.7}
    assert np.array_equal(line[7:], line[:-7])
    assert np.sum(line[:7] == 0) == 5  # Four cells.


def test_a_grid_gets_harder_along_x_and_its_origins_are_on_the_ground():
    grid = ts.terrain.grid(levels=3, size=4.0, border=1.0, seed=3)
    assert grid.field.heights.shape == (141, 261)
    assert np.array_equal(grid.field.heights, ts.terrain.grid(levels=3, size=4.0, border=1.0, seed=3).field.heights)
    tiles = grid.field.heights[10:-11, 10:-11].reshape(3, 40, 6, 40)
    assert (np.diff(np.ptp(tiles, axis=(1, 3)), axis=0) > 0).all()
    world = ts.World()
    world.add_body("ground", grid.field, static=True)
    clearance = world.raycast(grid.origins + np.array([0, 0, 1]), (0, 0, -1)) - 1
    close(clearance[:, 1:], 0.0, 1e-9)
    assert (clearance[:, 0] >= 0).all()
    up, down = (grid.origins[-1, grid.kinds.index(f"stairs_{way}"), 2] for way in ("up", "down"))
    close((up, down), (-0.9, 0.9))


def test_a_kind_may_be_a_function_of_the_difficulty():
    grid = ts.terrain.grid(
        ["flat", lambda d, seed: ts.terrain.slope(grade=d, seed=seed)], levels=2, difficulty=(0.1, 0.2)
    )
    close(grid.origins, [[(6, 6, 0), (6, 14, 0.3)], [(14, 6, 0), (14, 14, 0.6)]], 1e-12)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ts.terrain.rough(1e6), "at most"),
        (lambda: ts.terrain.rough(0.1), "at least 2"),
        (lambda: ts.terrain.rough(height=-1), "negative"),
        (lambda: ts.terrain.rough(seed=0.5), "seed"),
        (lambda: ts.terrain.slope(grade=np.nan), "finite"),
        (lambda: ts.terrain.slope(2.0), "platform"),
        (lambda: ts.terrain.stairs(run=0.05), "spacing"),
        (lambda: ts.terrain.stairs(run=5), "No step"),
        (lambda: ts.terrain.grid(levels=10**6), "at most"),
        (lambda: ts.terrain.grid("stair"), "stairs_up"),
        (lambda: ts.terrain.grid([]), "at least one"),
        (lambda: ts.terrain.grid(difficulty=(0, 2)), "within 0 to 1"),
        (lambda: ts.terrain.grid(lambda d, seed: ts.terrain.rough(3.0)), "81, 81"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ts.ArgumentError, match=message):
        call()
