"""Which of a module's own blocks ran, and how often."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from spirvm.binary.debug_sets import EXTENDED
from spirvm.binary.grammar import STD_SET, std_name
from spirvm.diagnostics.text import printable
from spirvm.engine.probe import Probe
from spirvm.ir.decode.debug_records import Cursor
from spirvm.ir.decode.functions import HINTS
from spirvm.ir.module import Module
from spirvm.ir.ssa import Block, Function, Line
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.values import MaskedInteger, plain

_NOT_RUN = HINTS | {"OpVariable"}


class Label(NamedTuple):
    """A block as the module has it, before the engine inlines, joins or splits any."""

    id: int
    function: Function
    code: list[tuple[str, Line | None]]  # each instruction's name and line
    exit: int  # the position of its last instruction

    @property
    def lines(self) -> list[tuple[str, int]]:
        return sorted({(line.file, line.line) for _, line in self.code if line})


def _labels_of(module: Module, function: Function) -> Iterator[Label]:
    declared = module.declared
    label, cursor = None, Cursor(declared.debug)
    for position in function.span:
        op, _, id, operands, _ = instruction = declared.instructions[position]
        if op in Cursor.OPS and cursor.follow(instruction):
            continue
        if op == "OpLabel":
            if label:
                yield label
            label = Label(id, function, [], position)
            cursor.end_block()
        elif label and op not in _NOT_RUN:
            is_std = op in EXTENDED and declared.sets.get(operands[0]) == STD_SET
            label.code.append((f"{STD_SET}.{std_name(operands[1])}" if is_std else op, cursor.line))
            label = label._replace(exit=position)
    if label:
        yield label


def labels(module: Module, kernel: str) -> list[Label]:
    """The blocks of every function that a kernel calls or enqueues, in the module's order."""
    functions = [module.function(module.kernels[kernel].function)]
    for function in functions:  # which grows as we go
        for node in module.body(function).nodes():
            if node.op in ("OpFunctionCall", "OpEnqueueKernel"):
                named = (each for each in node.operands if isinstance(each, Function))
                functions += [each for each in named if each.defined and each not in functions]
    functions.sort(key=lambda function: function.span.start)
    return [label for function in functions for label in _labels_of(module, function)]


def unreached(module: Module, kernel: str, entered: set[int]) -> list[Label]:
    """Those that were not entered, but for the ones that must not be."""
    blocks = labels(module, kernel)
    return [b for b in blocks if b.id not in entered and b.code[-1][0] != "OpUnreachable"]


class Coverage(Probe):
    """Adds up over any number of launches of one module."""

    def __init__(self) -> None:
        self.entries: Counter[int] = Counter()  # by label: the times that a work-item entered it
        # By the position of a branch or a switch: the times that a work-item took each way.
        self.ways: dict[int, Counter[int]] = defaultdict(Counter)

    def enter(self, ids: list[int], lanes: Lanes) -> None:
        for id in ids:
            self.entries[id] += lanes.count

    def on_entry(self, block: Block) -> Callable[..., None] | None:
        return (lambda lanes, *_: self.enter(block.labels, lanes)) if block.labels else None

    def on_exit(self, block: Block) -> Callable[..., None] | None:
        if len(block.edges) < 2:
            return None
        ways = self.ways[block.exit.index]
        cases = block.exit.cases if block.exit.op == "OpSwitch" else {False: 1}

        def leave(lanes: Lanes, selector: MaskedInteger) -> None:
            values, counts = np.unique(plain(selector), return_counts=True)
            counts *= lanes.count // counts.sum()  # a uniform value stands for every lane
            for value, count in zip(values.tolist(), counts.tolist(), strict=True):
                ways[cases.get(value, 0)] += count

        return leave

    def line_counts(self, blocks: list[Label]) -> dict[tuple[str, int], int]:
        """A line ran as often as the busiest block that has an instruction on it."""
        counts: dict[tuple[str, int], int] = {}
        for label in blocks:
            for line in label.lines:
                counts[line] = max(counts.get(line, 0), self.entries[label.id])
        return dict(sorted(counts.items()))


def _branches(module: Module, blocks: list[Label]) -> Iterator[tuple[Line, Label, int]]:
    """Each block that has a line and ends in a choice, with its number of ways."""
    ways = {
        block.exit.index: len(block.edges)
        for function in {label.function for label in blocks}
        for block in module.body(function).blocks
    }
    for label in blocks:
        if (line := label.code[-1][1]) and ways.get(label.exit, 0) > 1:
            yield line, label, ways[label.exit]


def lcov(module: Module, kernel: str, coverage: Coverage) -> str:
    """A tracefile of functions, branches and lines. It is empty if the kernel has no lines."""
    blocks = labels(module, kernel)
    counts, branches = coverage.line_counts(blocks), list(_branches(module, blocks))
    calls: dict[Function, int] = {}
    starts: dict[Function, Line] = {}
    for label in blocks:
        calls.setdefault(label.function, coverage.entries[label.id])
        if first := next((line for _, line in label.code if line), None):
            starts.setdefault(label.function, first)
    text = []
    for file in dict.fromkeys(file for file, _ in counts):
        text += ["TN:", f"SF:{printable(file, 4096)}"]
        # A kernel's wrapper has the name of the function that it calls.
        functions = {
            printable(function.source_name).replace(",", "_"): (line.line, calls[function])
            for function, line in starts.items()
            if line.file == file
        }
        text += [f"FN:{line},{name}" for name, (line, _) in functions.items()]
        text += [f"FNDA:{count},{name}" for name, (_, count) in functions.items()]
        text += [f"FNF:{len(functions)}", f"FNH:{sum(n > 0 for _, n in functions.values())}"]
        taken = []
        for number, (line, label, ways) in enumerate(branches):
            for way in range(ways * (line.file == file)):
                taken.append(coverage.ways[label.exit][way])
                shown = taken[-1] if coverage.entries[label.id] else "-"
                text.append(f"BRDA:{line.line},{number},{way},{shown}")
        text += [f"BRF:{len(taken)}", f"BRH:{sum(map(bool, taken))}"]
        lines = {line: count for (name, line), count in counts.items() if name == file}
        text += [f"DA:{line},{count}" for line, count in lines.items()]
        text += [f"LF:{len(lines)}", f"LH:{sum(map(bool, lines.values()))}", "end_of_record"]
    return "".join(f"{line}\n" for line in text)
