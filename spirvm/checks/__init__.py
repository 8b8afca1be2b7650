"""Observers of a launch, which yield findings. Each says what it can miss."""

from collections.abc import Callable
from functools import cache

from spirvm.checks.alignment import Alignment
from spirvm.checks.arguments import (
    image_observer,
    images_twice,
    keeps_restrict,
    leaves_write_only_unread,
    only_arguments_can_break_restrict,
    restrict_observer,
    write_only_observer,
)
from spirvm.checks.arithmetic import Arithmetic
from spirvm.checks.async_copies import AsyncCopies
from spirvm.checks.bounds import Bounds
from spirvm.checks.device_events import DeviceEvents
from spirvm.checks.divergence import Divergence
from spirvm.checks.images import Images, fence_observer
from spirvm.checks.lifetime import Lifetime
from spirvm.checks.pipes import Pipes
from spirvm.checks.pointers import Pointers
from spirvm.checks.printf import Printf
from spirvm.checks.promises import Promises
from spirvm.checks.races import race_detector
from spirvm.checks.read_only import ReadOnly
from spirvm.checks.screened import SCREENED
from spirvm.checks.uninitialized import Uninitialized
from spirvm.diagnostics import Kind
from spirvm.lanes.events import Observer
from spirvm.lanes.launch import Launch
from spirvm.lanes.screens import Screened

_FAULT_CHECKERS = (
    Bounds,
    Alignment,
    ReadOnly,
    Pointers,
    Lifetime,
    Uninitialized,
    Arithmetic,
    Promises,
    Printf,
    Divergence,
    AsyncCopies,
    Images,
    Pipes,
    DeviceEvents,
)


@cache
def observers(kinds: frozenset[Kind]) -> tuple[Callable[[Launch], Observer], ...]:
    """The checkers that can find these kinds."""
    found: list[Callable[[Launch], Observer]] = [
        Screened(checker) if SCREENED.issuperset(checker.wordings) else checker
        for checker in _FAULT_CHECKERS
        if any(wording.kind in kinds for wording in checker.wordings.values())
    ]
    if kinds & {Kind.DATA_RACE, Kind.SAME_VALUE_RACE}:
        found.append(Screened(race_detector))
    if Kind.IMAGE_MISUSE in kinds:
        found += Screened(fence_observer), Screened(image_observer, lambda x: not images_twice(x))
    if Kind.BROKEN_RESTRICT in kinds:
        applies = only_arguments_can_break_restrict
        found.append(Screened(restrict_observer, applies, bears_aliasing=keeps_restrict))
    if Kind.WRITE_ONLY_READ in kinds:
        found.append(Screened(write_only_observer, leaves_write_only_unread))
    return tuple(found)
