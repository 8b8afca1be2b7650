"""Finds commands that use memory while the host has it mapped.

Nothing may use an object that is mapped for writing, and nothing may write one that is mapped for
reading. As in OpenCL's rule, mapping any part of a memory object maps it all. Of coarse-grained
SVM, only the mapped bytes count, and only for kernels.

It misses a use that could have met the mapping but ran before or after it, which `unordered`
finds. The host's own stores are for `host_writes`.
"""

from collections.abc import Iterator, Sequence
from functools import partial

from spirvm.diagnostics import Finding, Kind, Step
from spirvm.lanes.events import Access, Observer
from spirvm.lanes.launch import Launch
from spirvm.lanes.screens import Screened
from spirvm.memory.allocation import Allocation
from spirvm.memory.storage import Storage
from spirvm.runtime.commands.command import Command, MakeObserver
from spirvm.runtime.commands.transfers import Map, Mapped, Unmap
from spirvm.runtime.hazards.findings import describe, place_of, tell_of_command
from spirvm.runtime.objects.context import Context
from spirvm.runtime.objects.event import Event

_HELP = "enqueue the unmap first, and make the command wait for it"


def _forbidding(context: Context, storage: Storage, writes: bool) -> list[Mapped]:
    return [m for m in context.mapped.get(storage, ()) if (writes or m.writes) and m.is_alive]


def _wording(mapped: Mapped, writes: bool) -> tuple[str, Step]:
    purpose = "writing" if mapped.writes else "reading"
    message = f"{'writes' if writes else 'reads'} memory that the host has mapped for {purpose}"
    return message, Step("map", detail=f"for {purpose}, on queue {mapped.queue}")


class _InKernel(Observer):
    def __init__(self, context: Context, launch: Launch) -> None:
        super().__init__(launch)
        self.context = context
        launch.memory.each_allocation(self._watch)

    def _watch(self, allocation: Allocation) -> None:
        allocation.watched |= bool(_forbidding(self.context, allocation.storage, True))

    def on_access(self, access: Access) -> Iterator[Finding]:
        region, writes = access.region, access.action != "read"
        for mapped in _forbidding(self.context, region.allocation.storage, writes):
            positions = region.positions()
            inside = (positions > mapped.start - access.size) & (positions < mapped.end)
            if count := int(inside.sum()):
                lane = int(inside.argmax())
                message, origin = _wording(mapped, writes)
                step = Step(access.action, access.node.site, region.lanes.work_item(lane))
                place = region.allocation.place(region.offset(lane), access.size)
                details = (step, origin), place, count, _HELP
                yield Finding(Kind.MAPPED_BUFFER, self.launch.kernel, message, *details)
                return


def _none_mapped(context: Context, launch: Launch) -> bool:
    return not any(
        mapped.start < each.start + each.size and each.start < mapped.end
        for each in launch.memory.allocations
        for mapped in _forbidding(context, each.storage, True)
    )


def check(command: Command, event: Event) -> Sequence[MakeObserver]:
    """Reports a transfer at once. For a kernel, returns the observer that will."""
    if command.is_kernel:
        applies = partial(_none_mapped, event.context)
        return [Screened(partial(_InKernel, event.context), applies, kind=Kind.MAPPED_BUFFER)]
    for use in () if isinstance(command, Map | Unmap) else command.uses():
        for mapped in _forbidding(event.context, use.storage, use.writes):
            start, end = max(use.start, mapped.start), min(use.start + use.size, mapped.end)
            if mapped.owner and start < end:
                message, origin = _wording(mapped, use.writes)
                step = Step("write" if use.writes else "read", detail=describe(command, event))
                details = (step, origin), place_of(use.storage, start, end - start), 1, _HELP
                finding = Finding(Kind.MAPPED_BUFFER, "", f"a command {message}", *details)
                tell_of_command(event, finding, command.title)
    return ()
