"""Runs `kernel void k(global const ulong *in, global ulong *out)` over one dimension."""

from collections.abc import Iterable
from typing import NamedTuple

from spirvm.verify.hunt.oracle.machine import (
    Frame,
    Function,
    Meeting,
    Memory,
    Space,
    WorkItem,
    decode,
    encode,
)
from spirvm.verify.hunt.oracle.program import Program
from spirvm.verify.hunt.oracle.types import ULONG, NoResult, Pointer, Value, require

_MOST_STEPS = 30_000


class Inputs(NamedTuple):
    words: Value  # `in`
    outputs: int  # the length of `out`, which starts as zeros
    global_size: int
    local_size: int
    sub_group_size: int


class Run(NamedTuple):
    out: Value
    steps: int


def _meet(waiting: dict[WorkItem, Meeting], group: list[WorkItem]) -> list[WorkItem]:
    """Answers each set of work-items that has all its members, and gives those."""
    for item, meeting in waiting.items():
        size = item.sub_group_size if meeting.of_sub_group else item.local_size
        start = item.local_id // size * size
        members = group[start : start + size]
        if all(each in waiting and waiting[each].site is meeting.site for each in members):
            everyone = [waiting.pop(each).arguments for each in members]
            for place, each in enumerate(members):
                each.answers[meeting.site] = meeting.answer(everyone, place)
                for space in (Space.LOCAL, Space.GLOBAL):
                    each.barriers[space] += bool(meeting.fences & space)
            return members
    raise NoResult("a group diverges")


def _run_group(kernel: Function, frames: dict[WorkItem, Frame], order: int) -> None:
    waiting: dict[WorkItem, Meeting] = {}
    ready = group = list(frames)
    while ready:
        for item in ready[::order]:
            try:
                kernel.resume(frames[item])
            except Meeting as meeting:
                waiting[item] = meeting
        ready = _meet(waiting, group) if waiting else []


def _run(program: Program, kernel: Function, inputs: Inputs, order: int) -> tuple[Value, Memory]:
    memory = Memory(_MOST_STEPS)
    words = memory.allocate(encode(ULONG, inputs.words), Space.CONSTANT)
    out = memory.allocate([0] * ULONG.size * inputs.outputs, Space.GLOBAL)

    def allocate(shared: dict[int, int], spaces: Iterable[Space]) -> dict[int, int]:
        chosen = {n: each for n, each in enumerate(program.shared) if each.space in spaces}
        shared = shared | {n: memory.allocate([], each.space) for n, each in chosen.items()}
        frame = Frame(WorkItem(memory, 0, *inputs[2:], shared), [])
        for n, each in chosen.items():
            memory.find(shared[n])[0].cells = each.initialiser(frame)
        return shared

    of_program = allocate({}, (Space.GLOBAL, Space.CONSTANT))
    for first in range(0, inputs.global_size, inputs.local_size)[::order]:
        shared = allocate(of_program, [Space.LOCAL])
        ids = range(first, first + inputs.local_size)
        items = [WorkItem(memory, id, *inputs[2:], shared) for id in ids]
        _run_group(kernel, {item: kernel.enter(item, [(words,), (out,)]) for item in items}, order)
    cells = memory.find(out)[0].cells
    starts = range(0, len(cells), ULONG.size)
    return tuple(decode(ULONG, cells[at : at + ULONG.size])[0] for at in starts), memory


def evaluate(source: str, inputs: Inputs) -> Run:
    """Raises NoResult."""
    try:
        program = Program(source)
        kernel = program.functions.get("k")
        if not kernel or kernel.parameters != [Pointer(ULONG)] * 2:
            raise NoResult("there is no kernel k(in, out)")
        out, memory = _run(program, kernel, inputs, 1)
        if memory.had_atomics:
            require(_run(program, kernel, inputs, -1)[0] == out, "the order of atomics matters")
    except RecursionError:
        raise NoResult("it is nested too deeply") from None
    return Run(out, _MOST_STEPS - memory.steps_left)
