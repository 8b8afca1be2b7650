"""Finds commands that touch the same bytes, one of them writing, with nothing to order them.

Order comes from in-order queues, wait lists, barriers, sync points and semaphores, and from all
that the host has seen end before it enqueues a command or sets a user event: by a wait, a
blocking call, a callback or a query. A kernel counts with the bytes that it really touched.

It misses:
- a command that ran while its context had one queue, and that one in order;
- the host's own memory, and commands of different contexts;
- races between host threads: what one thread has waited for, all count as knowing;
- two kernels that use atomics on the same bytes, as they may synchronise through them;
- what lies more than 4,096 commands back, or 256 uses or 64 MiB of marks back in one buffer,
  though it says so when such a command may matter.
"""

from collections import deque
from collections.abc import Iterator
from functools import cached_property
from itertools import product
from typing import NamedTuple
from weakref import ref

from spirvm.diagnostics import Finding, Kind, Step
from spirvm.ir.types import Space
from spirvm.lanes.events import Access, Observer
from spirvm.lanes.launch import Launch
from spirvm.lanes.screens import Replay, Screened
from spirvm.memory.allocation import Allocation
from spirvm.memory.storage import Storage
from spirvm.runtime.commands.command import Command
from spirvm.runtime.commands.past import MEMORY, WITHIN_MEMORY, Past
from spirvm.runtime.hazards.findings import describe, place_of, tell_of_command
from spirvm.runtime.hazards.footprint import Footprint, KernelFootprint, footprint_of
from spirvm.runtime.objects.event import Event

_Footprints = dict[tuple[Storage, tuple[bool, bool]], KernelFootprint]  # by (writes, atomic)
_MOST_USES = 256
_MOST_MARKS = 64 << 20
_FEWEST_USES = 4  # however large their marks are
_FORGOTTEN = (
    f"unordered commands are compared with only the last {_MOST_USES} uses of a buffer,"
    " and fewer of a large one"
)
_HELP = "put the event of one in the wait list of the other, or wait for it on the host in between"


class _Deferred:
    """A launch that ran natively. It is interpreted only if what it could touch may clash."""

    def __init__(self, replay: Replay) -> None:
        self.replay = replay

    @cached_property
    def footprints(self) -> list[tuple[ref[Storage], Footprint]]:
        seen: _Footprints = {}
        originals = self.replay.run(lambda launch: _Recorder(launch, seen))
        # A struct that is passed by value has no original.
        return [(originals[s], each.close()) for (s, _), each in seen.items() if s in originals]


class _Touch(NamedTuple):
    number: int
    title: str
    description: str
    footprint: Footprint
    deferred: _Deferred | None = None  # if the footprint is only a bound

    def exact(self, storage: Storage) -> list["_Touch"]:
        if not self.deferred:
            return [self]
        found = (each for other, each in self.deferred.footprints if other() is storage)
        return [self._replace(footprint=each, deferred=None) for each in found]

    def clash(self, other: "_Touch") -> tuple[int, int] | None:
        writes = self.footprint.writes or other.footprint.writes
        return self.footprint.common(other.footprint) if writes else None

    @property
    def mark_bytes(self) -> int:
        return self.deferred.replay.size if self.deferred else self.footprint.mark_bytes


class Uses:
    """The latest touches of one storage, and which commands the forgotten ones came from."""

    def __init__(self) -> None:
        self.touches: deque[_Touch] = deque()
        self._mark_bytes = 0
        # As in a Past, bit k stands for the command `_last - k`.
        self._last = self._users = self._writers = 0

    def remember(self, touch: _Touch) -> None:
        self.touches.append(touch)
        self._mark_bytes += touch.mark_bytes
        while len(self.touches) > (_FEWEST_USES if self._mark_bytes > _MOST_MARKS else _MOST_USES):
            old = self.touches.popleft()
            self._mark_bytes -= old.mark_bytes
            shift, self._last = min(old.number - self._last, MEMORY), old.number
            self._users = (self._users << shift | 1) & WITHIN_MEMORY
            self._writers = (self._writers << shift | old.footprint.writes) & WITHIN_MEMORY

    def forgot_rival(self, writes: bool, past: Past) -> bool:
        """Whether a forgotten touch is not in `past`, and could clash with a new one."""
        rivals = self._users if writes else self._writers
        return bool(past.gaps >> past.last - self._last & rivals)


class _Recorder(Observer):
    def __init__(self, launch: Launch, footprints: _Footprints) -> None:
        super().__init__(launch)
        self.footprints = footprints
        self.allocations: set[Allocation] = set()
        launch.memory.each_allocation(self._watch)

    def _watch(self, allocation: Allocation) -> None:
        if allocation.space is not Space.LOCAL and allocation.space is not Space.PRIVATE:
            if allocation.argument is not None or allocation.storage.address is not None:
                allocation.watched = True
                self.allocations.add(allocation)

    def on_access(self, access: Access) -> None:
        allocation = access.region.allocation
        if allocation in self.allocations:
            storage, mode = allocation.storage, (access.action != "read", bool(access.atomic))
            if (storage, mode) not in self.footprints:
                self.footprints[storage, mode] = KernelFootprint(len(storage.data), *mode)
            self.footprints[storage, mode].add(access)


class Recording:
    """One run of a command, on its way into the context's history."""

    def __init__(self, command: Command, event: Event) -> None:
        self.command, self.event, self.past = command, event, event.past
        self._seen: _Footprints = {}
        self._deferred: _Deferred | None = None

    @property
    def observer(self) -> Screened:
        return Screened(lambda launch: _Recorder(launch, self._seen), later=self._defer)

    def _defer(self, replay: Replay) -> None:
        self._deferred = _Deferred(replay)

    def _footprints(self) -> Iterator[tuple[Storage, Footprint]]:
        for (storage, _), footprint in self._seen.items():
            yield storage, footprint.close()
        for use in () if self.command.is_kernel else self.command.uses():
            yield use.storage, footprint_of(use)

    def compare(self) -> None:
        """Call this once the command has run."""
        history, past = self.event.context.scheduler.history, self.past
        who = past.last, self.command.title, describe(self.command, self.event)
        touches = [(storage, _Touch(*who, each)) for storage, each in self._footprints()]
        for window, writes in self._deferred.replay.uses() if self._deferred else ():
            bound = Footprint(window.start, window.start + window.size, writes)
            touches.append((window.storage, _Touch(*who, bound, self._deferred)))
        for storage, mine in touches:
            if history.setdefault(storage, Uses()).forgot_rival(mine.footprint.writes, past):
                self.event.context.give_up(_FORGOTTEN)
        clashes = [
            (storage, theirs, mine, common)
            for storage, new in (touches if past.gaps else ())
            for old in history[storage].touches
            if not past.has(old.number) and new.clash(old)
            for mine, theirs in product(new.exact(storage), old.exact(storage))
            if (common := mine.clash(theirs))
        ]
        talking = {a.number for _, a, b, _ in clashes if a.footprint.atomic and b.footprint.atomic}
        for storage, touch in touches:
            history[storage].remember(touch)
        # A kernel that reads and writes the bytes is one cause, best shown by its write.
        clashes.sort(key=lambda clash: clash[1].footprint.writes + clash[2].footprint.writes)
        for storage, theirs, mine, common in {(c[0], c[1].number): c for c in clashes}.values():
            if theirs.number not in talking:
                finding = _finding(storage, (theirs, mine), *common)
                tell_of_command(self.event, finding, (theirs.title, mine.title))


def _finding(storage: Storage, touches: tuple[_Touch, _Touch], start: int, length: int) -> Finding:
    place = place_of(storage, start, length)
    steps = []
    for touch in touches:
        step = Step("write" if touch.footprint.writes else "read")
        if source := touch.footprint.source_at(start):
            step = source.step
            place = source.place._replace(offset=start - source.start, length=length)
        steps.append(step._replace(detail=touch.description))
    message = "two commands touch the same bytes, and nothing orders them"
    return Finding(Kind.UNORDERED_COMMANDS, "", message, tuple(steps), place, help=_HELP)
