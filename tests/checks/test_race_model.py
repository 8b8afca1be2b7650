"""The detector against a plain model. A long sweep: `python -m tests.checks.test_race_model N`."""

import sys
from collections import Counter

import numpy as np
import pytest

from spirvm.checks.races import fast_detector, race_detector, tuning
from spirvm.checks.races.core import pages
from spirvm.checks.races.filters import SPEED, Filter
from spirvm.diagnostics import Kind
from spirvm.engine.interpreter.tuning import Tuning
from spirvm.engine.request import Engine, NDRange, Options
from spirvm.memory.storage import LocalSize, Storage, Window
from tests.checks import random_kernels as kernels
from tests.checks.happens_before import Model
from tests.engine.launching import load
from tests.support import assemble

RACES = frozenset({Kind.DATA_RACE, Kind.SAME_VALUE_RACE})
# Items, lanes in a batch, and the seed. With 11 items the last work-group is short.
SCHEDULES = [(12, 12, 0), (12, 4, 0), (11, 8, 0), (12, 8, 5), (4, 4, 0)]


def launch(
    executable, name, items, batch_lanes, seed, *others, filters=SPEED, engine="interpreter"
):
    options = Options(
        checks=RACES,
        observers=[lambda run: race_detector(run, filters), *others],
        engine=Engine(engine),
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
    outcome = executable.launch(name, arguments, sizes, options)
    assert all("reports an access" in each for each in outcome.incomplete)
    return outcome.findings


def compare(executable, *where, **how):
    models = []
    findings = launch(executable, *where, lambda run: models.append(Model(run)) or models[0], **how)
    [model] = models
    for finding in findings:
        sides = [finding.steps[0], finding.steps[-1]]
        a, b = ((side.work_item.global_id[0], side.site.position) for side in sides)
        pair = {(finding.memory.name, *a, *b), (finding.memory.name, *b, *a)}
        assert pair & model.races, f"a false alarm in {where}: {pair}"
    reported = {finding.memory.name for finding in findings}
    racy, touched = {race[0] for race in model.races}, {byte[0] for byte in model.history}
    assert racy == reported, f"a miss in {where}: {racy - reported}"
    return Counter(
        racy=len(racy), clean=len(touched - racy), handed_over=len(model.handed_over - racy)
    )


def sweep(first, count, **how):
    names = [f"k{number}" for number in range(first, first + count)]
    executable = load(assemble(kernels.module_text(names)))
    runs = (compare(executable, name, *each, **how) for name in names for each in SCHEDULES)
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
    assert min(totals["racy"], totals["clean"]) > 100
    assert totals["handed_over"] > 2


def test_the_core_alone_agrees_with_the_model(monkeypatch):
    monkeypatch.setattr(fast_detector.FastDetector, "__init__", None)
    assert sweep(100, 20, engine="reference")["racy"] > 100


@pytest.mark.parametrize("off", SPEED)
def test_each_filter_can_be_switched_off(off, monkeypatch):
    monkeypatch.setattr(tuning, "BROADCAST_LANES", 3)
    monkeypatch.setattr(tuning, "COALESCE_AFTER", 1)
    assert sweep(120 + off.value, 3, filters=SPEED & ~off)["racy"] > 10


def test_accesses_in_the_ranges_of_groups_hide_no_race(monkeypatch):
    """Those are made only for a memory with a shadow, so here every memory gets one at once."""
    barrier = fast_detector.FastDetector.on_barrier

    def on_barrier(races, event):
        for watched in races.backlogs:
            races._flush(watched)
        barrier(races, event)

    monkeypatch.setattr(fast_detector.FastDetector, "on_barrier", on_barrier)
    assert sweep(70, 15)["racy"] > 100


def test_the_shadow_finds_the_same_without_arrays_and_after_a_change_of_pages(monkeypatch):
    names = [f"k{number}" for number in range(60, 70)]
    executable = load(assemble(kernels.module_text(names)))

    def findings(filters=Filter.SCALAR):
        return [launch(executable, k, *each, filters=filters) for k in names for each in SCHEDULES]

    quick = findings()
    assert findings(Filter(0)) == quick
    for name in ("UNPAGED_BYTES", "SPARSE_RATIO", "SPARSE_SAMPLE"):
        monkeypatch.setattr(tuning, name, 0)
    monkeypatch.setattr(pages.HashedPages, "has_filled", lambda self, *_: self.count > 14)
    assert findings() == quick


if __name__ == "__main__":
    print(sum((sweep(first, 50) for first in range(0, int(sys.argv[1]), 50)), Counter()))
