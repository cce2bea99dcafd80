"""Keeps `make fuzz` from rotting: a seed that no longer decodes would leave the fuzzer at the first check."""

import pytest

from fuzz import targets
from fuzz.seeds import SEEDS


@pytest.mark.parametrize("name", SEEDS)
def test_every_seed_decodes_and_no_part_of_one_crashes(name):
    target = getattr(targets, name)
    for seed in SEEDS[name]():
        result = target(seed)
        assert result
        assert name == "responses" or None not in result
        for end in range(0, len(seed), 7):
            target(seed[:end])
