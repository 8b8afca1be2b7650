"""Smaller launches to try: fewer work-items, shorter buffers, plainer values."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from spirvm.host.launch import LaunchSpec
from spirvm.host.signatures import BUFFERS
from spirvm.ir.interface import Passing
from spirvm.verify.diff.comparison import Compared

_MOST_PIECES = 8  # of a buffer, each tried as zeros


def _witness(outcome: Compared) -> tuple[int, ...] | None:
    """The global id of a work-item that shows the failure."""
    if (first := outcome.judgement.first) and max(first.items) >= 0:
        return outcome.grid.work_item(max(first.items)).global_id
    steps = (step for seen in outcome.seen for found in seen.findings for step in found.steps)
    return next((step.work_item.global_id for step in steps if step.work_item), None)


def fewer_items(outcome: Compared) -> Iterator[LaunchSpec]:
    launch = outcome.comparison.launch
    whole, group, offset = outcome.seen[0].performed.ndrange
    witness = (_witness(outcome) or offset)[: len(whole)]
    one = (1,) * len(whole)
    corner = tuple(w - (w - o) % size for w, o, size in zip(witness, offset, group, strict=True))
    options = [(one, one, None), (one, one, witness), (group, group, None), (group, group, corner)]
    for at, size in enumerate(whole):
        half = (*whole[:at], max(size // 2, 1), *whole[at + 1 :])
        options += [(half, tuple(map(min, half, group)), start) for start in (None, offset)]
    for sizes, local, start in options:
        start = start if start and any(start) else None
        fewer = math.prod(sizes) < math.prod(whole)
        if fewer or (sizes == whole and any(offset) and not start):
            yield launch._replace(global_size=sizes, local_size=local, global_offset=start)


def fingerprint(launch: LaunchSpec) -> int:
    contents = (a.tobytes() if isinstance(a, np.ndarray) else a for a in launch.arguments)
    return hash((*contents, launch.global_size, launch.local_size, launch.global_offset))


def _with(launch: LaunchSpec, changed: Mapping[int, np.ndarray | bytes]) -> LaunchSpec:
    for index, new in changed.items():
        if isinstance(new, np.ndarray):
            new.flags.writeable = launch.arguments[index].flags.writeable
    return launch._replace(
        arguments=tuple(changed.get(i, a) for i, a in enumerate(launch.arguments))
    )


def _touched(outcome: Compared) -> Iterator[tuple[int, np.ndarray, int, int]]:
    """Each buffer, flat, with the first element that is touched and one past the last."""
    arguments = outcome.comparison.launch.arguments
    for index, parameter in enumerate(outcome.seen[0].performed.kernel.parameters):
        if parameter.passing in BUFFERS and isinstance(array := arguments[index], np.ndarray):
            spans = [seen.spans[index] for seen in outcome.seen if index in seen.spans] or [(0, 1)]
            low, high = min(span[0] for span in spans), max(span[1] for span in spans)
            yield index, array.reshape(-1), low // array.itemsize, -(-high // array.itemsize)


def shorter_buffers(outcome: Compared) -> Iterator[LaunchSpec]:
    launch, touched = outcome.comparison.launch, list(_touched(outcome))
    if any(low for _, _, low, _ in touched):  # the same elements, for the work-items from 0 on
        moved = {index: flat[low:high].copy() for index, flat, low, high in touched}
        yield _with(launch, moved)._replace(global_offset=None)
    for index, flat, _, high in touched:
        if high < len(flat):
            yield _with(launch, {index: flat[:high].copy()})


def smaller_numbers(outcome: Compared) -> Iterator[LaunchSpec]:
    launch = outcome.comparison.launch
    for index, parameter in enumerate(outcome.seen[0].performed.kernel.parameters):
        value = launch.arguments[index]
        if parameter.passing is Passing.VALUE:
            number = int.from_bytes(value, "little")
            smaller = [n for n in (0, 1, 2, number // 2) if n < number < 1 << 20 or n == 0 < number]
            yield from (_with(launch, {index: n.to_bytes(len(value), "little")}) for n in smaller)


def plainer_buffers(outcome: Compared) -> Iterator[LaunchSpec]:
    launch = outcome.comparison.launch
    for index, value in enumerate(launch.arguments):
        if isinstance(value, np.ndarray) and value.size:
            pieces = np.array_split(np.arange(value.size), min(value.size, _MOST_PIECES))
            for piece in [np.arange(value.size), *pieces]:
                zeroed = value.copy()
                zeroed.reshape(-1)[piece] = 0
                if zeroed.tobytes() != value.tobytes():
                    yield _with(launch, {index: zeroed})
