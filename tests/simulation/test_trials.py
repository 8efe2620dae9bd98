"""The scenes of the published table, at default settings."""

import functools

import numpy as np
import pytest

from benchmarks import tosses, trials
from tests.sampling import first
from torsor.demos.scenes import Variant, tumble
from torsor.spatial import rotation

# Any friction from tan 20° to tan 35° keeps every scene in its regime.
VARIANTS = [
    Variant(),
    *(
        Variant(size, mass, heading, friction)
        for size, mass, heading, friction in (
            (0.5, 0.5, 0.4, 0.38),
            (0.5, 2, 2.1, 0.68),
            (2, 0.5, -0.9, 0.6),
            (2, 2, 4.0, 0.42),
        )
    ),
    *(Variant(*row) for row in np.random.default_rng(0).uniform((0.5, 0.5, -np.pi, 0.38), (2, 2, np.pi, 0.68), (3, 4))),
]


@pytest.mark.parametrize("variant", first(2, VARIANTS), ids=lambda variant: "-".join(f"{x:.2g}" for x in variant))
@pytest.mark.parametrize("trial", trials.TRIALS, ids=lambda trial: trial.measure.__name__)
def test_a_scene_reaches_its_target(trial, variant):
    figures = trial.measure(trials.in_torsor, variant)
    assert trial.is_met(figures), figures


def test_the_tumbling_box_keeps_turning_over():
    q, _ = trials.in_torsor(tumble(Variant()), 10)["box"]
    assert np.count_nonzero(np.diff(np.sign(rotation.from_quaternion(q[:, 3:])[:, 1, 1]))) >= 6


@pytest.mark.parametrize("solver", ["newton", "pgs"])
@pytest.mark.parametrize("trial", trials.TRIALS, ids=lambda trial: trial.measure.__name__)
def test_each_solver_obeys_the_same_laws(trial, solver):
    figures = trial.measure(functools.partial(trials.in_torsor, solver=solver), Variant(heading=0.3))
    assert trial.is_met(figures), figures


@pytest.mark.skipif(not tosses.FILE.exists(), reason="The data of the real tosses are not here.")
def test_real_tosses_of_a_cube_are_replayed_within_their_bounds():
    assert np.all(np.less(tosses.errors(tosses.in_torsor), tosses.TARGETS))
