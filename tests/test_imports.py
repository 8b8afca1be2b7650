"""What imports what, and what a small launch loads."""

import subprocess
import sys
from graphlib import TopologicalSorter

import grimp
import pytest

from tests.support import ROOT

# For types alone: a launch holds its observers and its memory, whose events lead back to it.
BACKWARDS = {
    "spirvm.lanes.events": {"spirvm.lanes.lanes", "spirvm.lanes.launch", "spirvm.memory.region"},
    "spirvm.lanes.launch": {
        "spirvm.lanes.lanes",
        "spirvm.memory.allocation",
        "spirvm.memory.space",
    },
}


def test_there_is_no_import_cycle():
    """Imports in functions count, and so do those for types."""
    graph = grimp.build_graph("spirvm", "extinst", "frontends", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    for name, excused in BACKWARDS.items():
        assert excused <= imports[name]
        imports[name] = imports[name] - excused
    TopologicalSorter(imports).prepare()  # its error names the cycle


SMALL_RUN = """
import sys
from spirvm.commands import cli
cli("run examples/saxpy.spv --global 8 2.5 arange:f32:8 zeros:f32:8".split(), standalone_mode=False)
print(*sys.modules)
"""
NOT_NEEDED = (
    "llvmlite z3 mpmath frontends extinst.exponential spirvm.verify spirvm.debug spirvm.icd"
    " spirvm.checks.faults spirvm.engine.context spirvm.engine.native.graph spirvm.ops.images"
    " spirvm.ir.decode.debug_types spirvm.runtime.capture"
)


def test_a_small_clean_run_loads_no_tool_and_no_rare_part():
    words = sys.executable, "-c", SMALL_RUN
    loaded = subprocess.run(words, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert "spirvm.checks.races" in loaded.split()
    assert set(loaded.split()) & set(NOT_NEEDED.split()) == set()


PAIR = " ".join(f"examples/miscompiles/minus_one.{side}.spv" for side in ("right", "wrong"))


@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        ("run examples/saxpy.spv --global 1 2 f32:1 f32:1 --engine native", 0, "[3.0]"),
        ("check examples/saxpy.spv", 0, "valid"),
        (f"diff {PAIR}", 1, "is -1.0 in A and 1.0 in B"),
        (f"check {PAIR}", 5, "needs a POSIX system"),
    ],
)
def test_one_module_needs_nothing_that_only_posix_has(line, status, said):
    words = sys.executable, "-m", "tests.without_posix", *line.split()
    done = subprocess.run(words, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == status and said in done.stdout + done.stderr, done.stderr
