"""The manual's page of limits states every cap that the source declares, at its true value."""

import re
from functools import cache

import pytest

from tests.support import ROOT

SOURCE = ROOT / "spirvm"
ASSIGNMENT = re.compile(r"^ *(\w+(?:, \w+)*)(?:: int)? = (\d[\d_ <,]*?)(?:  #.*)?$", re.MULTILINE)
IS_CAP = re.compile(r"_?(MOST|LARGEST|LONGEST|DEEPEST)[A-Z_]*")

# By the start of its row, the constants that the row states.
STATED = {
    "A module's file, before": ["host/files LARGEST_MODULE_FILE"],
    "Elements of a buffer": ["host/arguments LARGEST_BUFFER"],
    "The header of a": ["host/saved _LARGEST_HEADER"],
    "Characters of a number": ["host/numbers LONGEST"],
    "Characters of a file": ["diagnostics/suppressions _LARGEST"],
    "A line of a": ["verify/corpus/results _LONGEST_LINE"],
    "Nested scopes, inlined calls": ["ir/decode/debug_records MOST_NESTED"],
    "Findings in a launch": ["lanes/launch _MOST_FINDINGS"],
    "Uses of one buffer": ["runtime/hazards/unordered _MOST_USES _MOST_MARKS"],
    "Commands between two unordered": ["runtime/commands/past MEMORY"],
    "A transfer or coarse-grained": ["runtime/hazards/host_memory LARGEST"],
    "Transfers that the host": ["runtime/hazards/loans MOST_PENDING _LEAST_CHARGE"],
    "Searches of a partly": ["runtime/hazards/unseen_writes _MOST_BYTES _FEWEST_SEARCHES"],
    "Atomics and fences that": ["checks/races/tuning SYNC_LANES"],
    "Steps of a launch's": ["checks/races/tuning SEARCH_EFFORT"],
    "Accesses of one kind": ["checks/races/tuning HISTORY_LANES HISTORY_PAIRS"],
    "Source lines that one": ["checks/races/tuning REPORTS_AN_ACCESS"],
    "Accesses back to an": ["checks/races/tuning FAMILY_SPANS"],
    "Comparisons of such kernels": ["checks/races/tuning FAMILY_COMPARISONS"],
    "Mapped buffers that `host-write`": ["runtime/hazards/host_writes _MOST_BUFFERS"],
    "Casts and indexes between": ["ir/passes/subscripts _MOST_STEPS"],
    "The search for the": ["ir/passes/hoisted_loads _MOST_STEPS _MOST_USES _MOST_BLOCKS"],
    "States followed from a": ["checks/races/tuning EXCHANGE_STATES"],
    "Output of `printf` in": ["engine/request printf_bytes"],
    "A width or a": ["../extinst/printf MAX_FIELD"],
    "Bytes of a failed": ["ops/assertions _LONGEST"],
    "A source file that": ["diagnostics/render _LARGEST_SOURCE"],
    "Scalar arguments that a": ["diagnostics/render _MOST_SCALARS"],
    "A variable's value in": [
        "engine/context/variables _LONGEST",
        "engine/context/recomputing _DEEPEST",
    ],
    "Instructions of a command": ["runtime/hazards/footprint _MOST_SOURCES"],
    "Characters of a C++": ["diagnostics/demangler _LONGEST"],
    "Shared memory that a": ["runtime/capture/taking _SPARE_BYTES"],
    "An array or bytes": ["icd/call_log _MOST_ITEMS _MOST_BYTES"],
    "Values that a batch": ["debug/session _MOST_VALUES"],
    "Numbers that `print` shows": ["debug/views MOST_NUMBERS", "memory/source_values _DEEPEST"],
    "Undefined members that are": ["debug/views _MOST_PARTS"],
    "Elements of a slice": ["debug/scope _MOST_ELEMENTS"],
    "Bits of one value": ["memory/source_values _MOST_BITS"],
    "An expression": ["debug/expressions _MOST_TOKENS _DEEPEST"],
    "Characters in a line": ["debug/terminal _LONGEST_LINE"],
    "A message from an": ["debug/dap/wire _LONGEST_MESSAGE _LONGEST_HEADER"],
    "Members in one answer": ["debug/dap/variables _MOST_CHILDREN"],
    "Members that are searched": ["debug/dap/variables _MOST_PARTS"],
    "Blocks of a kernel": ["engine/native/compiling _MOST_BLOCKS"],
    "Operations on single numbers": [
        "engine/native/compiling _MOST_OPS",
        "engine/native/graph/building _MOST_OPS",
    ],
    "Time that LLVM takes": ["engine/native/llvm/jit _MOST_SECONDS"],
    "Numbers in one value": ["engine/native/lowering/context _MOST_LEAVES"],
    "Bytes of one copy": ["engine/native/memory/resolving _MOST_COPIED"],
    "Elements of one access": ["engine/native/memory/races _MOST_CELLS"],
    "Allocations that one pointer": ["engine/native/memory/resolving _MOST_CANDIDATES"],
    "Ways to launch one": ["engine/native/running _MOST_VARIANTS"],
    "Launches in a search": ["verify/inputs/search _MOST_TRIALS _MOST_AIMED"],
    "Steps of a launch that": ["verify/inputs/search _LONGEST_AIMED _ALL_AIMED"],
    "Of such a launch": [
        "verify/inputs/solver/aiming _MOST_GROUPS",
        "verify/inputs/solver/paths _LONGEST_PATH",
    ],
    "Work-items that the solver": ["verify/inputs/solver/aiming _LARGEST_LAUNCH"],
    "The solver's terms": ["verify/inputs/solver/terms _MOST_TERMS _DEEPEST _MOST_LEAVES"],
    "The solver's questions": ["verify/inputs/solver/asking _MOST_QUESTIONS _MOST_CHECKS"],
    "z3's work, in its": ["verify/inputs/solver/asking _EFFORT _MILLISECONDS _ALL_EFFORT"],
    "A launch that is": ["verify/inspect/history _MOST_STEPS _MOST_LANE_VALUES"],
    "Reruns of a module,": ["verify/diff/judge _MOST_RERUNS"],
    "The search for a": ["verify/diff/blame _MOST_VISITED _MOST_CANDIDATES _MOST_WORK"],
    "Reruns with a branch": ["verify/diff/switching _MOST_RERUNS _ALL_STEPS _LARGEST_BUFFER"],
    "Steps that an explanation": ["verify/diff/explain _MOST_VISITED"],
    "Instructions in which two": ["verify/diff/alike _MOST_UNLIKE _MOST_EVENTS"],
    "Steps back from a": ["verify/reduce/guides _MOST_STEPS"],
    "Steps of a program in": ["verify/hunt/oracle/launch _MOST_STEPS"],
    "Compiles that `hunt`": ["verify/hunt/reproducer _COMPILES_IF_NEW _COMPILES_IF_KNOWN"],
    "Lines of a source program": ["icd/embedding _MOST_LINES _MOST_NUMBERINGS"],
    "Findings of each launch": ["verify/diff/comparison _MOST_FINDINGS"],
}
# These are the device's, which it reports, or they only choose between ways to the same result,
# shorten a list that says so, or steer a search that has a cap of its own.
UNSTATED = """
    binary/gaps  cl/  commands/profile  engine/choice  engine/native/describing
    engine/native/graph/folding  engine/native/llvm/  engine/native/repeating  engine/native/scratch
    engine/native/compiling._MOST_VECTOR  engine/native/memory/races.MOST_MARKS
    engine/native/memory/resolving._MOST_CELLS  engine/native/running._MOST_OPS_HERE
    diagnostics/demangler._MOST_FAILURES  icd/offline_compiler  ir/analysis/accesses
    ir/passes/indirect_calls  ir/passes/promises  ir/passes/promote  ir/passes/split_stores
    ir/verifier  lanes/lanes  memory/copying  memory/pipes  runtime/objects/
    verify/diff/text  verify/hunt/oracle/reader  verify/inputs/recipes  verify/inputs/usage
    verify/inputs/solver/asking._LARGEST_CIRCUIT  verify/inputs/solver/terms._LARGEST_CIRCUIT
    verify/inputs/solver/aiming._MOST_UNLIKE  verify/inspect/lane_values  verify/reduce/
""".split()


@cache
def constants(module):
    """From the text, since importing every module takes seconds."""
    found = {}
    for names, values in ASSIGNMENT.findall((SOURCE / f"{module}.py").read_text()):
        found.update(zip(names.split(", "), eval(f"[{values}]"), strict=False))
    return found


def named(row):
    return [(module, name) for module, *names in map(str.split, STATED[row]) for name in names]


@pytest.mark.parametrize("row", STATED)
def test_a_row_has_the_declared_values(row):
    page = (ROOT / "docs" / "limits.md").read_text()
    [cell] = re.findall(rf"^\| {re.escape(row)}[^|]*\| ([^|]*) \|", page, re.MULTILINE)
    figures = re.findall(r"\b(\d+(?:,\d{3})*)( MiB)?", cell)
    stated = [int(digits.replace(",", "")) << 20 * bool(unit) for digits, unit in figures]
    assert sorted(stated) == sorted(constants(module)[name] for module, name in named(row))


def test_every_cap_has_a_row():
    modules = (path.relative_to(SOURCE).with_suffix("").as_posix() for path in SOURCE.rglob("*.py"))
    caps = {(each, name) for each in modules for name in constants(each) if IS_CAP.fullmatch(name)}
    missing = (".".join(cap) for cap in caps.difference(*map(named, STATED)))
    assert [cap for cap in missing if not cap.startswith(tuple(UNSTATED))] == []
