"""Shared virtual memory: coarse-grained and fine-grained buffers."""

import ctypes
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from spirvm.cl import kinds, native
from spirvm.cl.kinds import (
    BOOL,
    FLAGS,
    POINTER,
    SIZE,
    UINT,
    WAIT,
    HostPointer,
    ParameterKind,
    Wait,
    invalid,
)
from spirvm.cl.pointers import host_region, shared_region
from spirvm.cl.registry import entry
from spirvm.cl.results import ALLOCATED, EVENT, VOID
from spirvm.cl.transfers import PATTERN, check_migration_flags
from spirvm.diagnostics import Kind
from spirvm.diagnostics.text import printable
from spirvm.ir.interface import Passing
from spirvm.memory.storage import Bytes, Storage, Window, address_of, aligned_zeros
from spirvm.runtime import constants as c
from spirvm.runtime.commands.command import Command
from spirvm.runtime.commands.past import Past
from spirvm.runtime.commands.transfers import (
    Box,
    Copy,
    Fill,
    Map,
    Migrate,
    Region,
    SharedUnmap,
    is_coarse,
)
from spirvm.runtime.errors import CLError
from spirvm.runtime.hazards import frees
from spirvm.runtime.hazards.shared_misuse import check_free
from spirvm.runtime.objects.context import Context
from spirvm.runtime.objects.event import Event
from spirvm.runtime.objects.kernel import Argument, Kernel
from spirvm.runtime.objects.memory import KERNEL_ACCESS, check_flags
from spirvm.runtime.objects.queue import Queue
from spirvm.runtime.objects.svm import SVM
from spirvm.runtime.output import call_host

FreeFunction = Callable[[Queue, list[int]], object]
_LARGEST_ALIGNMENT = 1 << 16


def _region(context: Context, pointer: HostPointer | None, size: int) -> Region:
    if region := shared_region(context, pointer, Box(0, size)):
        return region
    raise invalid("the pointer is not into an SVM allocation of this context")


def followed(context: Context, data: Bytes) -> Bytes:
    """A new allocation, noted if the user has asked for leaks."""
    if Kind.LEAK in context.platform.settings.options.checks:
        if found := context.svm.find(address_of(data)):
            frees.note_allocated(context, found)
    return data


@entry(Context, FLAGS, SIZE, UINT, returns=ALLOCATED)
def clSVMAlloc(context: Context, flags: int, size: int, alignment: int = 0) -> Bytes:
    check_flags(flags, KERNEL_ACCESS | c.CL_MEM_SVM_FINE_GRAIN_BUFFER)
    context.platform.require_size(size)
    if alignment.bit_count() > 1 or alignment > _LARGEST_ALIGNMENT:
        raise invalid(f"the alignment {alignment} is not a power of two up to {_LARGEST_ALIGNMENT}")
    context.has_coarse_svm |= not flags & c.CL_MEM_SVM_FINE_GRAIN_BUFFER
    return followed(context, context.svm.allocate(size, flags, alignment))


def free_shared(context: Context, address: int, types: Collection[int], past: Past) -> bool:
    """False if no live allocation of these types starts there. `past` has ended by now."""
    found = context.svm.find(address)
    if (
        not found
        or found.type not in types
        or found.storage.address != address
        or found.storage.freed
    ):
        frees.tell_of_bad_free(context, address)
        return False
    check_free(context, found, past)
    if Kind.LEAK in context.platform.settings.options.checks:
        frees.note_freed(found)
    return context.svm.free(address)


@entry(Context, POINTER, returns=VOID)
def clSVMFree(context: Context, pointer: HostPointer | None) -> None:
    if pointer and not free_shared(context, pointer.address, (SVM,), context.scheduler.known):
        raise invalid("the pointer is not the start of a live SVM allocation of this context")


class _Free(Command):
    def __init__(self, addresses: list[int], free: FreeFunction | None) -> None:
        super().__init__(c.CL_COMMAND_SVM_FREE)
        self.addresses, self.free = addresses, free

    def run(self, event: Event) -> None:
        if self.free:
            event.context.scheduler.learn(event.past)
            call_host(self.free, event.queue, self.addresses)
        else:
            for address in filter(None, self.addresses):
                free_shared(event.context, address, (SVM,), event.past)


def _read_free(address: int, user_data: int) -> FreeFunction | None:
    call = native.callback_at(address, user_data)

    def free(queue: Queue, addresses: list[int]) -> None:
        call(queue, len(addresses), (ctypes.c_uint64 * len(addresses))(*addresses))

    return free if address else None


def _check_addresses(values: object) -> list[int]:
    if isinstance(values, np.ndarray) and values.dtype not in (np.int64, np.uint64):
        raise invalid("pointers are given as a list, or as an array of 64-bit addresses")
    pointers = [] if values is None else map(POINTER.check, kinds.sequence(values))
    return [pointer.address if pointer else 0 for pointer in pointers]


_ADDRESSES = ParameterKind(2, kinds.counted_words, _check_addresses)


@entry(Queue, _ADDRESSES, kinds.NOTIFY._replace(read=_read_free), WAIT, returns=EVENT)
def clEnqueueSVMFree(
    queue: Queue, pointers: list[int], free: FreeFunction | None = None, wait: Wait = None
) -> Event:
    return queue.enqueue(_Free(pointers, free), wait)


def pointer_copy(
    type: int, context: Context, dst: HostPointer | None, src: HostPointer | None, size: int
) -> Copy:
    target = host_region(context, dst, Box(0, size), writes=True)
    source = host_region(context, src, Box(0, size), writes=False)
    return Copy(type, source, target).refuse_overlap()


def pointer_fill(
    type: int, context: Context, pointer: HostPointer | None, pattern: bytes, size: int
) -> Fill:
    target = host_region(context, pointer, Box(0, size), writes=True)
    assert pointer
    return Fill(type, target, pattern, pointer.address)


@entry(Queue, BOOL, POINTER, POINTER, SIZE, WAIT, returns=EVENT)
def clEnqueueSVMMemcpy(
    queue: Queue,
    blocking: bool,
    dst: HostPointer | None,
    src: HostPointer | None,
    size: int,
    wait: Wait = None,
) -> Event:
    command = pointer_copy(c.CL_COMMAND_SVM_MEMCPY, queue.context, dst, src, size)
    return queue.enqueue(command, wait, blocking)


@entry(Queue, POINTER, PATTERN, SIZE, WAIT, returns=EVENT)
def clEnqueueSVMMemFill(
    queue: Queue, pointer: HostPointer | None, pattern: bytes, size: int, wait: Wait = None
) -> Event:
    command = pointer_fill(c.CL_COMMAND_SVM_MEMFILL, queue.context, pointer, pattern, size)
    return queue.enqueue(command, wait)


@entry(Queue, BOOL, FLAGS, POINTER, SIZE, WAIT, returns=EVENT)
def clEnqueueSVMMap(
    queue: Queue,
    blocking: bool,
    flags: int,
    pointer: HostPointer | None,
    size: int,
    wait: Wait = None,
) -> Event:
    if not size:
        raise invalid("the size is zero")
    region = _region(queue.context, pointer, size)
    command: Command = Map(c.CL_COMMAND_SVM_MAP, region, flags)
    if not is_coarse(queue.context, region.storage):
        command = Command(c.CL_COMMAND_SVM_MAP)  # the host may use it anyway
    return queue.enqueue(command, wait, blocking)


@entry(Queue, POINTER, WAIT, returns=EVENT)
def clEnqueueSVMUnmap(queue: Queue, pointer: HostPointer | None, wait: Wait = None) -> Event:
    return queue.enqueue(SharedUnmap(_region(queue.context, pointer, 0)), wait)


# The count comes with the addresses, so C's array is read once that is known.
_SIZES = ParameterKind(1, lambda address: address or None, kinds.optional_sizes)


@entry(Queue, _ADDRESSES, _SIZES, FLAGS, WAIT, returns=EVENT)
def clEnqueueSVMMigrateMem(
    queue: Queue,
    pointers: list[int],
    sizes: int | Sequence[int] | None = None,
    flags: int = 0,
    wait: Wait = None,
) -> Event:
    if isinstance(sizes, int):
        sizes = native.words_at(sizes, len(pointers))
    if not pointers or (sizes is not None and len(sizes) != len(pointers)):
        raise invalid("there must be at least one pointer, and a size for each or for none")
    check_migration_flags(flags)
    regions = []
    for address, size in zip(pointers, sizes or [0] * len(pointers), strict=True):
        region = _region(queue.context, HostPointer(address), size)
        if is_coarse(queue.context, region.storage):  # the host may write other kinds unseen
            regions.append(
                region if size else region._replace(box=Box(0, len(region.storage.data)))
            )
    return queue.enqueue(Migrate(c.CL_COMMAND_SVM_MIGRATE_MEM, (), regions, flags), wait)


def pointer_argument(kernel: Kernel, index: int, pointer: HostPointer | None) -> Argument:
    """Any address may be passed. One that is in no allocation points to no bytes."""
    parameter = kernel.parameter(index)
    if parameter.passing not in (Passing.GLOBAL, Passing.CONSTANT):
        raise CLError(
            c.CL_INVALID_ARG_VALUE,
            f"{printable(parameter.label)} is not a pointer to global or constant memory",
        )
    if pointer is None:
        return Argument(None)
    if window := kernel.context.svm.resolve(pointer.address, anywhere=pointer.array is None):
        return Argument(window)
    if pointer.array is not None:
        raise CLError(
            c.CL_INVALID_ARG_VALUE, "the array is not in a shared allocation of this context"
        )
    signed = ctypes.c_int64(pointer.address).value
    return Argument(Window(Storage(aligned_zeros(0), address=signed), 0, 0))


@entry(Kernel, UINT, POINTER)
def clSetKernelArgSVMPointer(kernel: Kernel, index: int, pointer: HostPointer | None) -> None:
    kernel.arguments[index] = pointer_argument(kernel, index, pointer)


def _exec_pointers(kernel: Kernel, value: object) -> list[int]:
    if not isinstance(value, bytes):
        return _check_addresses(value)
    if len(value) % native.WORD:
        raise invalid(f"{len(value)} bytes are not an array of pointers")
    return memoryview(value).cast("Q").tolist()


def _exec_switch(kernel: Kernel, value: object) -> bool:
    if isinstance(value, bytes) and len(value) != 4:
        raise invalid(f"{len(value)} bytes are not a cl_bool")
    return any(value) if isinstance(value, bytes) else bool(BOOL.check(value))


def _system_svm(kernel: Kernel, value: object) -> bool:
    if _exec_switch(kernel, value):
        raise CLError(c.CL_INVALID_OPERATION, "fine-grained system SVM is not supported")
    return False


# Each checks a value, which is bytes if it comes from C, and returns what the kernel keeps.
_EXEC_INFO: dict[int, Callable[[Kernel, Any], Any]] = {
    c.CL_KERNEL_EXEC_INFO_SVM_PTRS: _exec_pointers,
    c.CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM: _system_svm,
    c.CL_KERNEL_EXEC_INFO_DEVICE_PTRS_EXT: _exec_pointers,
    c.CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL: _exec_pointers,
    c.CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL: _exec_switch,
    c.CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL: _exec_switch,
    c.CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL: _exec_switch,
}
EXEC_VALUE = ParameterKind(
    2, lambda size, address: kinds.DATA.read(address, size) if size else b"", lambda value: value
)


@entry(Kernel, UINT, EXEC_VALUE)
def clSetKernelExecInfo(kernel: Kernel, name: int, value: object) -> None:
    if name not in _EXEC_INFO:
        raise invalid(f"{name:#x} is not a kind of execution information")
    kernel.exec_info[name] = _EXEC_INFO[name](kernel, value)


@entry(Kernel, UINT, EXEC_VALUE)
def clSetKernelExecInfoCODEPLAY(kernel: Kernel, name: int, value: object) -> None:
    """The extension defines no name of its own, so it takes those of clSetKernelExecInfo."""
    clSetKernelExecInfo(kernel, name, value)
