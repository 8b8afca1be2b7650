"""`RANDOM_PROGRAMS=2000` makes these a long sweep."""

import os
from contextlib import suppress

import numpy as np
import pytest

import spirvm
from spirvm.diagnostics import DEFAULT_CHECKS, Kind
from spirvm.engine.native.verdicts import Doubt
from tests.checks import random_kernels
from tests.checks.cases import CASES, run_case
from tests.engine import random_programs as programs
from tests.engine.launching import launch, load
from tests.engine.test_random_flow import table_of, with_faults
from tests.native import random_pointers
from tests.support import assemble, compile_cl

COUNT = int(os.environ.get("RANDOM_PROGRAMS", 24))
DOUBTS = {doubt.value for doubt in Doubt}


def test_random_flow_agrees_with_a_one_lane_model(both):
    for seed in range(COUNT):
        functions, table = programs.generate(seed), table_of(seed)
        items, group = ((24, 8), (32, 16), (7, 3))[seed % 3]
        executable = load(assemble(programs.assembly(functions, variables=seed % 2)))
        out = np.zeros((items, programs.OWN + 1), np.uint32)
        checks = DEFAULT_CHECKS if seed % 4 else frozenset()
        launch(executable, "main", [table, out, np.uint32(seed)], (items,), (group,), checks)
        wanted = [programs.model(functions, item, table.tolist(), seed) for item in range(items)]
        assert out.tolist() == wanted, seed
    assert {*both} <= {None, "jumps into the middle of a loop"}
    assert both.count(None) > COUNT // 2


def test_no_fault_of_a_random_program_gets_through(both):
    for seed in range(COUNT):
        text = with_faults(programs.assembly(programs.generate(seed), variables=seed % 2))
        values = [table_of(seed)[:-4], np.zeros((8, programs.OWN + 1), "u4"), np.uint32(seed)]
        launch(load(assemble(text)), "main", values, (8,), (8,))
    assert len(DOUBTS.intersection(both)) > 1


def test_no_race_of_a_random_kernel_gets_through(both):
    names = [f"k{number}" for number in range(COUNT // 2)]
    executable, size = load(assemble(random_kernels.module_text(names))), random_kernels.BYTES
    for name in names:
        for items in (12, 4):
            values = [np.zeros(size, "u1") for _ in random_kernels.GLOBALS]
            values += [size for _ in random_kernels.LOCALS]
            checks, group = frozenset({Kind.DATA_RACE}), (random_kernels.GROUP_SIZE,)
            sub_groups = random_kernels.SUB_GROUP_SIZE
            launch(executable, name, values, (items,), group, checks, sub_group_size=sub_groups)
    assert Doubt.RACE.value in both


@pytest.mark.parametrize("name", CASES)
def test_a_faulty_case_and_its_twin_get_the_interpreters_verdicts(name, both):
    assert run_case(name, "fixed").findings == []
    if kind := CASES[name]["kind"]:
        assert kind in {finding.kind for finding in run_case(name, "faulty").findings}
        assert both[-1] is not None


def test_random_pointers_lead_where_the_interpreters_do(level, both):
    seeds, given = range(COUNT // 4), np.random.default_rng(1).integers(0, 99, 16, "i4")
    program = spirvm.load(compile_cl(random_pointers.source(seeds), level=level))
    for seed in seeds:
        with suppress(spirvm.UndefinedBehavior):
            program.run(f"k{seed}", np.zeros(16, "i4"), given, global_size=16, local_size=8)
    assert both.count(None) > len(seeds) // 3
