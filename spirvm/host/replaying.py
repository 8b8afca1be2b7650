"""Performs a captured launch, in memory that is laid out as its host had it."""

from collections.abc import Sequence

import numpy as np

from spirvm.cl.kernels import argument_for
from spirvm.host.errors import BadInput, about
from spirvm.host.signatures import check_count, label
from spirvm.host.snapshots import check_window
from spirvm.ir.interface import Passing
from spirvm.memory.images import SAMPLINGS
from spirvm.memory.storage import Window
from spirvm.runtime.capture.restoring import restore
from spirvm.runtime.capture.snapshot import Snapshot, window_bytes
from spirvm.runtime.objects.kernel import Argument, Kernel
from spirvm.runtime.objects.queue import Queue


def arguments_in(windows: Sequence[Window | None], like: Sequence[object]) -> tuple[object, ...]:
    """With each array as a view of its window."""
    return tuple(
        window_bytes(window).view(value.dtype).reshape(value.shape)
        if window and isinstance(value, np.ndarray)
        else value
        for window, value in zip(windows, like, strict=True)
    )


def unshown(before: Snapshot, after: Snapshot) -> tuple[str, ...]:
    """The tools show and compare arguments, so they say when a result lies elsewhere."""
    given = {window.storage for window in after.windows if window}
    for old, new in zip(before.shared, after.shared, strict=True):
        if new.storage not in given and not np.array_equal(old.storage.data, new.storage.data):
            return ("what it wrote to shared memory that is no argument is not shown or compared",)
    return ()


def set_up(snapshot: Snapshot, kernel: Kernel, arguments: Sequence[object], queue: Queue) -> None:
    """The kernel will change the snapshot's memory."""
    check_count(kernel.signature, len(arguments))
    for index, parameter in enumerate(kernel.signature.parameters):
        window, value = snapshot.windows[index], arguments[index]
        with about(label(parameter)):
            if window:
                check_window(parameter, window)
                kernel.arguments[index] = Argument(window)
            elif parameter.passing is Passing.SAMPLER:
                if not isinstance(value, int) or value not in SAMPLINGS:
                    raise BadInput("needs a sampler")
                kernel.arguments[index] = Argument(value)
            else:
                kernel.arguments[index] = argument_for(kernel, index, value)
    restore(kernel.program, snapshot, queue)
