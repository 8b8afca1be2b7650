"""The detector against a plain model. A long sweep: `python -m tests.checks.test_race_model N`."""

import sys
from collections import Counter

import numpy as np
import pytest

from spirvm.checks import observers
from spirvm.checks.races import detector, tuning
from spirvm.checks.races.core import pages
from spirvm.checks.races.filters import scalar
from spirvm.diagnostics import Kind
from spirvm.engine.interpreter.tuning import Tuning
from spirvm.engine.request import NDRange, Options
from spirvm.memory.storage import LocalSize, Storage, Window
from tests.checks import random_kernels as kernels
from tests.checks.happens_before import Model
from tests.engine.launching import load
from tests.support import assemble

RACES = frozenset({Kind.DATA_RACE, Kind.SAME_VALUE_RACE})
# Items, lanes in a batch, and the seed. With 11 items the last work-group is short.
SCHEDULES = [(12, 12, 0), (12, 4, 0), (11, 8, 0), (12, 8, 5), (4, 4, 0)]


def launch(executable, name, items, batch_lanes, seed, *others):
    options = Options(
        checks=RACES,
        observers=[*observers(RACES), *others],
        sub_group_size=kernels.SUB_GROUP_SIZE,
        tuning=Tuning(batch_lanes=batch_lanes),
        seed=seed,
    )
    arguments = [
        *(
            Window(Storage(np.zeros(kernels.BYTES, "u1")), 0, kernels.BYTES)
            for _ in kernels.GLOBALS
        ),
        *(LocalSize(kernels.BYTES) for _ in kernels.LOCALS),
    ]
    sizes = NDRange((items,), (kernels.GROUP_SIZE,), (0,))
    return executable.launch(name, arguments, sizes, options).findings


def compare(executable, *where):
    models = []
    findings = launch(executable, *where, lambda run: models.append(Model(run)) or models[0])
    [model] = models
    for finding in findings:
        sides = [finding.steps[0], finding.steps[-1]]
        a, b = ((side.work_item.global_id[0], side.site.position) for side in sides)
        pair = {(finding.memory.name, *a, *b), (finding.memory.name, *b, *a)}
        assert pair & model.races, f"a false alarm in {where}: {pair}"
    reported = {finding.memory.name for finding in findings}
    assert model.certain <= reported, f"a miss in {where}: {model.certain - reported}"
    racy, touched = {race[0] for race in model.races}, {byte[0] for byte in model.history}
    return Counter(
        certain=len(model.certain),
        racy=len(racy),
        missed=len(racy - reported),
        clean=len(touched - racy),
        handed_over=len(model.handed_over - racy),
    )


def sweep(first, count):
    names = [f"k{number}" for number in range(first, first + count)]
    executable = load(assemble(kernels.module_text(names)))
    runs = (compare(executable, name, *schedule) for name in names for schedule in SCHEDULES)
    return sum(runs, Counter())


@pytest.mark.parametrize("cramped", [0, 1, 2])
def test_the_detector_agrees_with_the_model(cramped, monkeypatch):
    if cramped:  # the paths that otherwise take millions of accesses
        monkeypatch.setattr(tuning, "DEFERRED_LANES", 200)
        monkeypatch.setattr(tuning, "DEFERRED_WINDOWS", 1)
        monkeypatch.setattr(tuning, "BROADCAST_LANES", 3)
        monkeypatch.setattr(tuning, "COALESCE_AFTER", 1)
        monkeypatch.setattr(tuning, "UNPAGED_BYTES", 0)
        monkeypatch.setattr(tuning, "PAGE_BYTES", 16)
    if cramped == 2:
        monkeypatch.setattr(tuning, "SPARSE_RATIO", 0)
        monkeypatch.setattr(tuning, "SPARSE_SAMPLE", 0)
    totals = sweep(20 * cramped, 20)
    assert min(totals["certain"], totals["clean"]) > 100
    assert totals["handed_over"] > 2


def test_accesses_in_the_homes_of_groups_hide_no_race(monkeypatch):
    """Homes are made only for a memory with a shadow, so here every memory gets one at once."""
    barrier = detector.Races.on_barrier

    def on_barrier(races, event):
        for watch in races.watches.values():
            races._settled(watch)
        barrier(races, event)

    monkeypatch.setattr(detector.Races, "on_barrier", on_barrier)
    assert sweep(70, 15)["certain"] > 100


def test_the_shadow_finds_the_same_without_arrays_and_after_a_change_of_pages(monkeypatch):
    names = [f"k{number}" for number in range(60, 70)]
    executable = load(assemble(kernels.module_text(names)))
    monkeypatch.setattr(tuning, "DEFERRAL_REFUSALS", 0)  # every access goes to the shadow

    def findings():
        return [launch(executable, name, *schedule) for name in names for schedule in SCHEDULES]

    quick = findings()
    with monkeypatch.context() as patch:
        patch.setattr(scalar.ScalarCheck, "passes", lambda *_: False)
        assert findings() == quick
    for name in ("UNPAGED_BYTES", "SPARSE_RATIO", "SPARSE_SAMPLE"):
        monkeypatch.setattr(tuning, name, 0)
    monkeypatch.setattr(pages.HashedPages, "has_filled", lambda self, *_: self.count > 14)
    assert findings() == quick


if __name__ == "__main__":
    print(sum((sweep(first, 50) for first in range(0, int(sys.argv[1]), 50)), Counter()))
