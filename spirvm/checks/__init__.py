"""Observers of a launch, which yield findings. Each says what it can miss."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

from spirvm.checks.arguments import (
    fence_observer,
    image_observer,
    images_twice,
    keeps_restrict,
    leaves_write_only_unread,
    only_arguments_can_break_restrict,
    restrict_observer,
    write_only_observer,
)
from spirvm.checks.races import race_detector
from spirvm.checks.screened import SCREENED
from spirvm.diagnostics import Finding, Kind
from spirvm.diagnostics.events import Cause, Fault
from spirvm.lanes.events import Observer
from spirvm.lanes.launch import Launch
from spirvm.lanes.screens import Screened


class _Faults(Observer):
    """Most launches have no fault, so its checkers are loaded and made at the first."""

    _checkers: Sequence[Observer] | None = None

    def on_fault(self, fault: Fault) -> Iterator[Finding]:
        if self._checkers is None:
            from spirvm.checks.faults import fault_checkers

            self._checkers = [make(self.launch) for make in fault_checkers(self.launch.checks)]
        for checker in self._checkers:
            yield from checker.on_fault(fault) or ()


@cache
def observers(kinds: frozenset[Kind]) -> tuple[Callable[[Launch], Observer], ...]:
    """The checkers that can find these kinds."""
    found: list[Callable[[Launch], Observer]] = []
    screened = partial(Screened, settled=True)
    if kinds:
        found.append(screened(_Faults) if SCREENED.issuperset(Cause) else _Faults)
    if kinds & {Kind.DATA_RACE, Kind.SAME_VALUE_RACE}:
        found.append(screened(race_detector))
    if Kind.IMAGE_MISUSE in kinds:
        found.append(screened(fence_observer))
        found.append(
            screened(image_observer, lambda x: not images_twice(x), kind=Kind.IMAGE_MISUSE)
        )
    if Kind.BROKEN_RESTRICT in kinds:
        applies = only_arguments_can_break_restrict
        found.append(
            screened(
                restrict_observer, applies, bears_aliasing=keeps_restrict, kind=Kind.BROKEN_RESTRICT
            )
        )
    if Kind.WRITE_ONLY_READ in kinds:
        found.append(
            screened(write_only_observer, leaves_write_only_unread, kind=Kind.WRITE_ONLY_READ)
        )
    return tuple(found)
