"""The fuzzer's targets stay in working order. This needs no atheris."""

import random

import pytest

from tests.fuzzing.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_a_target_reads_its_seeds_and_survives_a_mutation_of_each(tmp_path, name):
    target, rng = TARGETS[name](tmp_path), random.Random(0)
    for seed in target.seeds:
        target.run(seed)
    mutants = [target.mutate(seed, rng) for seed in target.seeds * 2]
    assert set(mutants) - set(target.seeds)
    for mutant in mutants:
        target.attempt(mutant)
