"""The solver for heaps and each of its parts meet the exact laws, on problems that are judged with dense matrices."""

import numpy as np
import pytest

from tests.compare import close
from tests.islands import Island, random_island, sliding_block
from torsor.compiler import Int32, zeros
from torsor.solver.heap_memory import Heap, Saved, Watch
from torsor.solver.heaps import solve_heap
from torsor.solver.minimum_degree import order_members
from torsor.solver.pgs import prepare_relaxation
from torsor.solver.projection import residuals, set_weights
from torsor.solver.rows import CONE, TOLERANCE, apply_impulses
from torsor.solver.southwell import southwell, watch_rows
from torsor.solver.sparsity import NO_ROOM, find_pattern, number_triples
from torsor.solver.statics import stick
from torsor.status import Status


def ready(island, **heap):
    """Its system, with a heap's memory and measured rows."""
    system, count = island.system, len(island.rows)
    buffers = {"watches": zeros(Watch, count), "queue": zeros(Int32, count), "saved": zeros(Saved, count)}
    system["heap"] = Heap(odometers=np.zeros(len(island.v)), **buffers, **heap)
    system["tolerance"] = TOLERANCE
    set_weights(system)
    apply_impulses(system)
    residuals(system)
    return system


def joined(pairs, masses, v_free, friction=0.5):
    """Point masses, with a contact along x between each pair. The first of a pair may be None, for the ground."""
    J = np.zeros((len(pairs), 3, len(masses), 6))
    for k, (a, b) in enumerate(pairs):
        J[k, :, b, :3] = np.eye(3)
        if a is not None:
            J[k, :, a, :3] = -np.eye(3)
    v = np.pad(np.broadcast_to(np.asarray(v_free, float), (len(masses), 3)), ((0, 0), (0, 3))).ravel()
    return Island(np.diag(np.repeat(masses, 6)), v, J.reshape(3 * len(pairs), -1), [CONE] * len(pairs), 0.0, friction)


def column(masses, v_free):
    return joined([(None, 0), *((k, k + 1) for k in range(len(masses) - 1))], masses, v_free)


def products_of(system):
    return find_pattern(system, number_triples(system), 2**60)


def test_a_tree_in_any_order_is_factored_with_no_fill():
    rng = np.random.default_rng(0)
    names = rng.permutation(40)
    system = ready(joined([(names[rng.integers(k)], names[k]) for k in range(1, 40)], np.ones(40), 0.0))
    members = sorted(system["members"].tolist())
    assert products_of(system) > 40 * 8
    assert order_members(system, 2**60) > 0
    assert sorted(system["members"].tolist()) == members
    assert products_of(system) == 40 * 4 + 39 * 4 + 1  # Each triple has one entry, but for the root's first.


def test_a_grid_is_factored_with_less_work_than_row_by_row():
    places = np.arange(144).reshape(12, 12)
    pairs = [pair for grid in (places, places.T) for pair in zip(grid[:-1].flat, grid[1:].flat, strict=True)]
    system = ready(joined(pairs, np.ones(144), 0.0))
    banded = products_of(system)
    order_members(system, 2**60)
    assert products_of(system) < banded / 2


def test_an_order_that_is_too_dear_or_lacks_room_changes_nothing():
    system = ready(column(np.ones(30), 0.0))
    members = system["members"].tolist()
    assert order_members(system, 100) > 100
    system["matrix"]["columns"] = zeros(Int32, 300)
    assert order_members(system, 2**60) == NO_ROOM
    assert system["members"].tolist() == members


def test_relaxing_the_urgent_rows_converges_to_the_laws():
    for island in map(random_island, range(60)):
        system = ready(island)
        assert prepare_relaxation(system) == Status.OK
        watch_rows(system)
        southwell(system, 20_000, 1e-9)
        assert island.law_error() < 1e-6
        assert island.momentum_error() < 1e-11


def test_a_pinched_part_gets_the_visits_that_the_others_do_not_need():
    """Each sweep takes a fiftieth of its error away, so twenty would leave most of it."""
    pairs = [(None, 0), (0, 1), *((None, k) for k in range(2, 200))]
    island = joined(pairs, np.r_[1.0, 50.0, np.ones(198)], (-1, 0, 0))
    system = ready(island)
    prepare_relaxation(system)
    watch_rows(system)
    southwell(system, 20, 1e-9)
    assert np.abs(island.v).max() < 0.01


def sticks(island):
    system = ready(island)
    system["size"] = number_triples(system)
    products_of(system)
    return stick(system)


@pytest.mark.parametrize("speed", [0.0, 0.4, 0.499])
def test_redundant_contacts_that_friction_can_hold_stick_and_share_the_load(speed):
    island = sliding_block(speed, 0.5, 4)
    assert sticks(island)
    close(island.rows["impulse"], np.tile([1, -0.6 * speed, -0.8 * speed], (4, 1)) / 4, 1e-8)


def test_contacts_that_sticking_does_not_solve_keep_their_warm_start():
    island = column(np.geomspace(1, 30, 20), (-1, 0, 0))
    island.rows["b"][10] = 0.5, 0, 0  # A gap, which is taken to stay open and does not.
    island.rows["impulse"] = warm = np.outer(np.arange(20) != 10, (1, 0.1, 0))
    assert not sticks(island)
    close(island.rows["impulse"], warm, 0)


@pytest.mark.parametrize("is_calm", [False, True])
@pytest.mark.parametrize("slip", [0.0, 0.3, 2.0])
def test_a_tall_column_lands_and_sticks_or_slides_as_one(slip, is_calm):
    masses = 30 ** np.random.default_rng(0).uniform(size=60)
    island = column(masses, (-1, slip, 0))
    system = ready(island, is_calm=is_calm)
    assert solve_heap(system, residuals(system)) == Status.OK
    assert island.momentum_error() < 1e-8
    close(masses @ island.v.reshape(-1, 6)[:, :3] / masses.sum(), [0, max(slip - 0.5, 0), 0], 1e-4)
