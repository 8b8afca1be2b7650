import random

from spirvm.ir.analysis.liveness import live_in


def reaches_a_use(number, start, successors, used, defined):
    seen, work = {start}, [start]
    for block in work:
        if number in used[block]:
            return True
        if number not in defined[block]:
            work += (fresh := set(successors[block]) - seen)
            seen |= fresh
    return False


def test_a_value_is_live_where_some_path_uses_it_before_defining_it():
    r, numbers = random.Random(1), [0, 1, 63, 64, 2047, 2048, 2049, 5000, 70_000]
    for _ in range(100):
        blocks = range(r.randint(2, 9))
        successors = [r.sample(blocks, r.randint(0, 2)) for _ in blocks]
        used, defined = ([r.sample(numbers, 2) for _ in blocks] for _ in range(2))
        live = live_in(successors, used, defined)
        for at in blocks:
            wanted = [n for n in numbers if reaches_a_use(n, at, successors, used, defined)]
            assert list(live[at]) == wanted
