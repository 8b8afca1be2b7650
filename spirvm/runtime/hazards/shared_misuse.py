"""Finds a host's mistakes with SVM, USM and device addresses.

- A kernel follows a pointer to an allocation that is neither an argument nor in its execution
  information, so that a GPU would not have it in place.
- A kernel uses an allocation of another context, or a transfer uses its device allocation.
- The host frees an allocation before it knows that the last command given it has ended.

It misses an early free of memory that a kernel only reached through other memory, unless the
kernel happens to run after the free, and all of the host's own loads and stores.
"""

from collections.abc import Iterator, Sequence
from functools import partial

from spirvm.diagnostics import Finding, Kind, Step
from spirvm.lanes.events import Access, Observer
from spirvm.lanes.launch import Launch
from spirvm.lanes.screens import Screened
from spirvm.memory.allocation import Allocation
from spirvm.memory.storage import Storage
from spirvm.runtime import constants as c
from spirvm.runtime.commands.command import Command, MakeObserver, Use
from spirvm.runtime.commands.past import Past
from spirvm.runtime.hazards.findings import describe, place_of, tell, tell_of_command
from spirvm.runtime.objects.context import Context
from spirvm.runtime.objects.event import Event
from spirvm.runtime.objects.svm import BUFFER, SVM, SharedAllocation, SharedMemory

_USM = c.CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL
# By the type of allocation: the list that may name it, and the switch that stands for all.
_DECLARED_BY = {
    SVM: (c.CL_KERNEL_EXEC_INFO_SVM_PTRS, None),
    BUFFER: (c.CL_KERNEL_EXEC_INFO_DEVICE_PTRS_EXT, None),
    c.CL_MEM_TYPE_HOST_INTEL: (_USM, c.CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL),
    c.CL_MEM_TYPE_DEVICE_INTEL: (_USM, c.CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL),
    c.CL_MEM_TYPE_SHARED_INTEL: (_USM, c.CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL),
}
_CONTEXT_HELP = "allocate it in the context of the queue, or copy it through the host's memory"
_FREE_HELP = "free it only after a wait for the commands that use it"


def _name(value: int) -> str:
    return next(k for k, v in vars(c).items() if v == value and k.startswith("CL_KERNEL_EXEC_"))


class _StrayPointers(Observer):
    def __init__(self, context: Context, command: Command, launch: Launch) -> None:
        super().__init__(launch)
        self.svm, self.info = context.svm, command.exec_info
        self.given = {use.storage for use in command.uses()}
        self.undeclared: dict[Allocation, str] = {}
        self.foreign: set[Allocation] = set()
        launch.memory.each_allocation(self._watch)

    def _watch(self, allocation: Allocation) -> None:
        storage = allocation.storage
        if _foreign(self.svm, storage):
            allocation.watched = True
            self.foreign.add(allocation)
        if storage.address is None or storage in self.given:
            return
        if not (found := self.svm.find(storage.address)):
            return
        listing, switch = _DECLARED_BY[found.type]
        listed = (self.svm.find(address) for address in self.info.get(listing, ()))
        if not (switch and self.info.get(switch)) and not any(each is found for each in listed):
            allocation.watched = True
            advice = f"name it in {_name(listing)}" + (
                f", or set {_name(switch)}" if switch else ""
            )
            self.undeclared[allocation] = f"with clSetKernelExecInfo, {advice}"

    def on_access(self, access: Access) -> Iterator[Finding]:
        region = access.region
        if region.allocation in self.foreign:
            kind, what, advice = Kind.WRONG_CONTEXT, "memory of another context", _CONTEXT_HELP
        elif advice := self.undeclared.get(region.allocation, ""):
            kind = Kind.UNDECLARED_POINTER
            what = "a shared allocation that the host has not declared to it"
        else:
            return
        step = Step(access.action, access.node.site, region.lanes.work_item(0))
        place = region.allocation.place(region.offset(0), access.size)
        details = (step,), place, region.lanes.count, advice
        yield Finding(kind, self.launch.kernel, f"{access.action}s {what}", *details)

    @property
    def is_idle(self) -> bool:
        return not self.undeclared and not self.foreign


def _foreign(svm: SharedMemory, storage: Storage) -> SharedAllocation | None:
    if storage.address is None or svm.find(storage.address):
        return None
    found = svm.find_anywhere(storage.address)
    return found if found and found.storage is storage else None


def _tell_of_transfer(command: Command, event: Event, use: Use, finding: Finding) -> None:
    step = Step("write" if use.writes else "read", detail=describe(command, event))
    finding = finding._replace(steps=(step,), memory=place_of(use.storage, use.start, use.size))
    tell_of_command(event, finding, command.title)


def check(command: Command, event: Event) -> Sequence[MakeObserver]:
    """Reports a transfer at once. For a kernel, returns the observer that will."""
    context = event.context
    for use in command.uses():
        if use.storage.address is None:
            continue
        if foreign := _foreign(context.svm, use.storage):
            # The other kinds are the host's memory too.
            if foreign.type == c.CL_MEM_TYPE_DEVICE_INTEL and not command.is_kernel:
                message = "a command uses device memory of another context"
                finding = Finding(Kind.WRONG_CONTEXT, "", message, help=_CONTEXT_HELP)
                _tell_of_transfer(command, event, use, finding)
        elif not use.storage.freed:
            context.svm.last_uses[use.storage.address] = event.past.last, describe(command, event)
        elif not command.is_kernel:  # the engine tells of a kernel's
            message = "a command uses shared memory that the host has freed"
            finding = Finding(Kind.USE_AFTER_FREE, "", message, help=_FREE_HELP)
            _tell_of_transfer(command, event, use, finding)
    make = partial(_StrayPointers, context, command)
    screened = Screened(make, lambda launch: make(launch).is_idle, kind=Kind.UNDECLARED_POINTER)
    return [screened] if command.is_kernel else ()


def check_free(context: Context, allocation: SharedAllocation, past: Past) -> None:
    """`past` is what has certainly ended when the allocation is freed."""
    storage = allocation.storage
    number, user = context.svm.last_uses.get(storage.address or 0, (0, ""))
    if number and not past.has(number):
        message = "the host frees shared memory that a command may still be using"
        place = place_of(storage, 0, len(storage.data))
        details = (Step("use", detail=user),), place, 1, _FREE_HELP
        tell(context, Finding(Kind.USE_AFTER_FREE, "", message, *details), user)
