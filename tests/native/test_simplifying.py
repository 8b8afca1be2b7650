import random

import pytest

from spirvm.engine.native.graph.simplifying import sole_values


def leaves(choices, start, stop):
    """What a search back from `start` ends at, if it goes no further than `stop`."""
    seen, work = {start}, [start]
    for each in work:
        fresh = set() if each == stop else set(choices.get(each, ())) - seen
        seen |= fresh
        work += fresh
    return {each for each in seen if each == stop or each not in choices}


@pytest.mark.parametrize("seed", range(4))
def test_any_web_of_choices_is_settled_and_rightly(seed):
    rng, merged = random.Random(seed), 0
    for _ in range(500):
        count = rng.randrange(2, 30)  # -1 and -2 are plain values
        choices = {
            n: [rng.randrange(max(n - 3, -2), n), rng.randrange(max(n - 3, -2), min(n + 6, count))]
            for n in range(count)
        }
        for choice, value in (found := sole_values(choices)).items():
            assert found.get(value, value) == value
            assert leaves(choices, choice, value) == {value}
            merged += value != choice
    assert merged > 500
