"""Copies and compares memory, which a faulty host in C may have given back to the system."""

import ctypes
import errno
import os
import sys

from spirvm.memory.storage import Bytes, address_of

LARGEST = 16 << 20  # of an allocation or a transfer that is copied
TOO_LARGE = f"the host's stores are not checked in {{}} of more than {LARGEST >> 20} MiB"

_Span = ctypes.c_size_t * 2  # an iovec
_read = None
if sys.platform == "linux":  # the ICD's only system; Python's own arrays are kept alive
    _read = getattr(ctypes.PyDLL(None, use_errno=True), "process_vm_readv", None)
if _read:
    _read.restype = ctypes.c_ssize_t
    _read.argtypes = (ctypes.c_int, *(ctypes.c_void_p, ctypes.c_ulong) * 2, ctypes.c_ulong)


def copy_of(data: Bytes) -> bytearray | None:
    """None if the memory is gone."""
    if _read:
        size, copy = len(data), bytearray(len(data))
        target = _Span(ctypes.addressof(ctypes.c_char.from_buffer(copy)), size)
        count = _read(os.getpid(), target, 1, _Span(address_of(data), size), 1, 0)
        if count == size:
            return copy
        if count >= 0 or ctypes.get_errno() == errno.EFAULT:
            return None
    return bytearray(data.data)  # a sandbox may forbid the call
