"""Finds the memory behind a pointer argument: an SVM or USM allocation, or the host's own."""

from spirvm.cl import native
from spirvm.cl.kinds import HostPointer, invalid
from spirvm.memory.storage import Bytes, address_of
from spirvm.runtime.commands.transfers import Box, HostStorage, Region
from spirvm.runtime.objects.context import Context


def shared_region(
    context: Context, pointer: HostPointer | None, box: Box, anywhere: bool = False
) -> Region | None:
    """None if the pointer is not into a shared allocation of this context, or of any."""
    if pointer is None:
        raise invalid("the pointer is null")
    window = context.svm.resolve(pointer.address, anywhere)
    if not window or window.pointer == window.size:
        return None
    if window.storage.freed:
        raise invalid("the shared allocation has been freed")
    if box.offset + box.extent > (left := window.size - window.pointer):
        raise invalid(f"{box.offset + box.extent} bytes do not fit in the allocation's {left}")
    return Region(window.storage, box._replace(offset=window.pointer + box.offset))


def host_region(context: Context, pointer: HostPointer | None, box: Box, writes: bool) -> Region:
    if shared := shared_region(context, pointer, box, anywhere=True):
        return shared
    assert pointer
    end = box.offset + box.extent
    if pointer.trusted:
        return Region(HostStorage(native.array_at(pointer.address, end)), box)
    if pointer.array is None:
        raise invalid(f"{pointer.address:#x} is not in a shared allocation")
    if end > len(pointer.array):
        raise invalid(f"{end} bytes do not fit in the host's {len(pointer.array)}")
    if writes and not pointer.array.flags.writeable:
        raise invalid("the host's memory is read-only")
    return Region(HostStorage(pointer.array), box)


def whole_region(context: Context, host: Bytes, writes: bool) -> Region:
    return host_region(context, HostPointer(address_of(host), host), Box(0, len(host)), writes)
