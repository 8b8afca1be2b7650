import os
import re

import numpy as np
import pytest

from spirvm.diagnostics import DEFAULT_CHECKS
from spirvm.engine.interpreter.tuning import ShortCuts, Tuning
from spirvm.engine.request import Engine
from tests.engine import random_programs as programs
from tests.engine.launching import launch, load, outcome
from tests.support import assemble

SEEDS = range(int(os.environ.get("RANDOM_PROGRAMS", 60)))
ITEMS = 23
# (work-group size, lanes a batch, seed, checks)
LAUNCHES = [
    (1, 1, 0, DEFAULT_CHECKS),
    (1, 2, 0, frozenset()),
    (4, 8, 0, DEFAULT_CHECKS),
    (ITEMS, 64, 0, frozenset()),
    (5, 64, 7, DEFAULT_CHECKS),
]


def tuning_of(seed):
    return Tuning(long_loop=1 + seed % 7, cold_runs=seed % 3 * 4)  # these loops are short


def table_of(seed):
    table = np.random.default_rng(seed).integers(0, 1 << 32, programs.TABLE, np.uint32)
    table[::3] %= 8
    return table


@pytest.mark.parametrize("seed", SEEDS)
def test_every_engine_and_batch_size_agrees_with_a_one_lane_model(seed):
    table, some = table_of(seed), [bool(seed * 37 >> bit & 1) for bit in range(len(ShortCuts()))]
    runs = [
        *((each, Engine.AUTO, ShortCuts()) for each in LAUNCHES),
        *((LAUNCHES[at], Engine.REFERENCE, ShortCuts()) for at in (seed % 3, 3 + seed % 2)),
        (LAUNCHES[seed % 5], Engine.AUTO, ShortCuts(*some)),
    ]
    functions = programs.generate(seed)
    start = seed // 2
    wanted = [programs.model(functions, item, table.tolist(), start) for item in range(ITEMS)]
    executable = load(assemble(programs.assembly(functions, variables=seed % 2)))
    for (group, lanes, order, checks), engine, short_cuts in runs:
        out = np.zeros((ITEMS, programs.OWN + 1), np.uint32)
        values = [table, out, np.uint32(start)]
        tuning = tuning_of(seed)._replace(batch_lanes=lanes, short_cuts=short_cuts)
        options = {"engine": engine, "tuning": tuning, "seed": order, "sub_group_size": 2}
        found = launch(executable, "main", values, (ITEMS,), (group,), checks, **options)
        assert (out.tolist(), found.findings) == (wanted, []), options


def with_faults(text):
    """Leave the private array unwritten, and promise that some sums and products do not wrap."""
    sums = re.findall(r"(%v\d+) = Op(?:IAdd|ISub|IMul) ", text)[::3]
    promises = "".join(f"OpDecorate {name} NoSignedWrap\n" for name in sums)
    return text.replace("Function %zeros", "Function").replace("%void =", promises + "%void =")


def test_faulty_programs_give_the_findings_of_the_reference():
    kinds = set()
    for seed in SEEDS[: len(SEEDS) // 2]:
        text = programs.assembly(programs.generate(seed), variables=seed % 2)
        executable, items = load(assemble(with_faults(text))), (3, ITEMS)[seed // 2 % 2]
        out = np.zeros((items, programs.OWN + 1), np.uint32)
        values = [table_of(seed)[:-4], out, np.uint32(seed // 2)]
        words = executable, "main", values, (items,), (items,)
        wanted = outcome(*words, engine=Engine.REFERENCE)
        assert outcome(*words, tuning=tuning_of(seed)) == wanted, seed
        kinds |= {kind for kind, _, _ in wanted[1]}
    assert kinds >= {"out-of-bounds", "uninitialized", "signed-overflow"}


def _is_irreducible(graph):
    """Whether blocks are left after merging each into its only source, self-loops aside."""
    sources, work = {0: set()}, [0]
    for at in work:
        for target in graph[at].targets if at < len(graph) else ():
            work += [target] * (target not in sources)
            sources.setdefault(target, set()).add(at)
    while lone := [(b, *s - {b}) for b, s in sources.items() if b and len(s - {b}) == 1]:
        block, source = lone[0]
        del sources[block]
        sources = {b: {source if s == block else s for s in each} for b, each in sources.items()}
    return len(sources) > 1


def test_the_programs_hold_irreducible_flow_and_calls():
    kernels = [programs.generate(seed)[-1] for seed in SEEDS]
    steps = [step for graph in kernels for block in graph for step in block.steps]
    assert sum(map(_is_irreducible, kernels)) >= 5
    assert sum(step[0] == "call" for step in steps) >= 5
