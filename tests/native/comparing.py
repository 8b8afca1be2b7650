"""Holds native code to the interpreter. `pytest --both-engines` does so for every launch."""

from collections import Counter

import numpy as np

from spirvm.engine import choice
from spirvm.engine.checkpoint import written
from spirvm.engine.native.verdicts import CRASHED, Declined

TALLY = Counter()


def _state(storages):
    def mask(storage):
        whole = storage.defined is None or storage.defined.min(initial=0xFF) == 0xFF
        return None if whole else storage.defined.tobytes()

    return [(storage.data.tobytes(), mask(storage)) for storage in storages]


def _difference(mine, theirs):
    for at, (a, b) in enumerate(zip(mine, theirs, strict=True)):
        for plane, x, y in zip(("bytes", "mask"), a, b, strict=True):
            if x != y and x and y:
                first = (np.frombuffer(x, "u1") != np.frombuffer(y, "u1")).argmax() & -8
                x, y = (f"{each[first : first + 16].hex()} at {first}" for each in (x, y))
            if x != y:
                return f"the {plane} of storage {at}: native {x}, interpreter {y}"
    return None


def launch_on_both(self, start, interpret):
    """Stands for `Choice.set_up`, and gives the interpreter's outcome with native code's reason."""
    run = start()
    if reason := choice.obstacle(run):
        TALLY[reason] += 1
        return interpret(run)._replace(interpreted=reason)
    try:
        self.native().prepare(run)  # which finds the allocations that structs point into
    except Declined as error:
        if str(error).startswith((CRASHED, "is refused by LLVM")):
            raise
        TALLY[str(error)] += 1
        return interpret(start())._replace(interpreted=str(error))
    storages = written(run)
    saved = [(x.data.copy(), None if x.defined is None else x.defined.copy()) for x in storages]
    before, results = _state(storages), []
    for threads in (1, 3) if run.grid.item_count > 1 else (1,):
        run = start()
        observers = [each for each in run.options.observers if not each.later]
        run.options = run.options._replace(threads=threads, observers=observers)
        try:
            doubt = self.native().launch(run)
        except Declined as error:
            return interpret(start())._replace(interpreted=str(error))
        results.append((doubt, _state(storages)))
        assert not doubt or not _difference(results[-1][1], before), "memory was not rolled back"
        for storage, (data, defined) in zip(storages, saved, strict=True):
            storage.data[:], storage.defined = data, None if defined is None else defined.copy()
    outcome = interpret(start())
    for doubt, state in results:
        if doubt is None:
            assert not (outcome.findings or outcome.allowed), "native code let a fault through"
            assert not (difference := _difference(state, _state(storages))), difference
    reason = doubt and doubt.value
    TALLY[(reason and reason + (", rightly" if outcome.findings else "")) or "finished"] += 1
    return outcome._replace(interpreted=reason)
