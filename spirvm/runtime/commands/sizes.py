"""The rules for a launch's sizes, and the work-group that spirvm chooses."""

from math import prod

from spirvm.engine.request import NDRange
from spirvm.runtime import constants as c
from spirvm.runtime.errors import CLError
from spirvm.runtime.objects.kernel import Kernel
from spirvm.runtime.objects.queue import Queue

Sizes = tuple[int, ...]
_PREFERRED_WORK_GROUP = 256


def check_range(kernel: Kernel, offset: Sizes, size: Sizes) -> None:
    if not 1 <= len(size) <= 3:
        raise CLError(c.CL_INVALID_WORK_DIMENSION, f"{len(size)} dimensions are not 1, 2 or 3")
    if len(offset) != len(size):
        raise CLError(c.CL_INVALID_WORK_DIMENSION, "the offset and the size differ in dimensions")
    bits = kernel.executable.module.address_bits
    if max(size) >> bits or prod(size) >> 63:
        raise CLError(c.CL_INVALID_GLOBAL_WORK_SIZE, f"the global size {size} is too large")
    if any((start + count) >> bits for start, count in zip(offset, size, strict=True)):
        raise CLError(
            c.CL_INVALID_GLOBAL_OFFSET, f"the offset plus the size does not fit in {bits} bits"
        )


def suggested_local_size(queue: Queue, kernel: Kernel, size: Sizes) -> Sizes:
    """What the kernel requires, or else the largest uniform work-group of a moderate size."""
    signature = kernel.signature
    if signature.local_size:
        return signature.local_size[: len(size)]
    largest = kernel.largest_group()
    if not signature.sub_groups:
        return moderate_local_size(largest, size)
    width = kernel.sub_group_size(queue.options)
    whole = signature.sub_groups * width  # the last sub-group may be short
    fitting = range(min(whole, largest), whole - width, -1)
    items = next((n for n in fitting if not (kernel.program.uniform and size[0] % n)), whole)
    return (items, 1, 1)[: len(size)]


def moderate_local_size(largest: int, size: Sizes) -> Sizes:
    room = min(_PREFERRED_WORK_GROUP, largest)
    chosen = []
    for count in size:
        side = next(n for n in range(min(room, max(count, 1)), 0, -1) if not count % n)
        chosen.append(side)
        room //= side
    return tuple(chosen)


def _check_local_size(queue: Queue, kernel: Kernel, size: Sizes, local: Sizes) -> None:
    if len(local) != len(size):
        raise CLError(c.CL_INVALID_WORK_DIMENSION, "the local and global size differ in dimensions")
    signature, items = kernel.signature, prod(local)
    largest = queue.device.settings.work_group_size
    if not items:
        problem = "has a zero"
    elif signature.local_size and (*local, 1, 1)[:3] != signature.local_size:
        problem = f"is not the {signature.local_size} that the kernel requires"
    elif max(local) > largest:
        raise CLError(
            c.CL_INVALID_WORK_ITEM_SIZE,
            f"the local size {local} exceeds the device's {largest} in one dimension",
        )
    elif items > largest:
        problem = f"has {items} work-items, and the device allows {largest}"
    elif not queue.quiet and items > (fitting := kernel.largest_group()):
        problem = f"has {items} work-items, and the kernel's memory leaves room for {fitting}"
    elif signature.sub_groups not in (None, -(-items // kernel.sub_group_size(queue.options))):
        problem = f"does not make the {signature.sub_groups} sub-groups that the kernel requires"
    elif kernel.program.uniform and any(g % n for g, n in zip(size, local, strict=True)):
        problem = (
            f"does not divide the global size {size}, as it must with OpenCL C 1.x"
            " or -cl-uniform-work-group-size"
        )
    else:
        return
    raise CLError(c.CL_INVALID_WORK_GROUP_SIZE, f"the local size {local} {problem}")


def checked_range(
    queue: Queue, kernel: Kernel, offset: Sizes | None, size: Sizes, local: Sizes | None
) -> NDRange:
    """Hosts repeat their launches, so the last answer is kept."""
    asked = offset, size, local, queue.quiet, queue.options.sub_group_size, kernel.local_bytes()
    if (last := kernel.needs.last_range) and last[0] == asked:
        return last[1]
    offset = (0,) * len(size) if offset is None else offset
    check_range(kernel, offset, size)
    if local is None:
        local = suggested_local_size(queue, kernel, size)
    if all(size):
        _check_local_size(queue, kernel, size, local)
    kernel.needs.last_range = last = asked, NDRange(size, local, offset)
    return last[1]
