"""Makes a fork or an exit wait while another thread loads or uses LLVM.

A child would inherit that thread's locks, and an exit would destroy what it is using.
"""

import atexit
import ctypes
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from spirvm.engine.native.verdicts import Declined

_EXITING = "is launched while the process exits"
_RWLOCK_BYTES = 256  # zeros are an unlocked one

_lock = threading.RLock()
_is_closed, _depth = False, 0
_gate: ctypes.c_void_p | None = None  # a pthread_rwlock_t, which a C host's exit takes for good


@cache
def _libc() -> ctypes.CDLL:
    libc = ctypes.CDLL(None)
    libc.calloc.restype = ctypes.c_void_p
    return libc


def hold_up_exit_of_this_thread() -> None:
    """For the main thread of a C host, whose exit calls no Python before LLVM's destructors.

    Only a thread's own destructors run earlier than those.
    """
    global _gate
    libc = _libc()
    if register := getattr(libc, "__cxa_thread_atexit_impl", None):
        _gate = ctypes.c_void_p(libc.calloc(1, _RWLOCK_BYTES))
        register(libc.pthread_rwlock_rdlock, _gate, libc.calloc)


@cache
def exit_time() -> ctypes.c_int64:
    """Zero until the process exits. A C host's destructors may release or launch kernels after
    LLVM's have run. Handlers run last first, so this is registered once LLVM has been used. It
    is C's `time` over C's memory, since a Python host's interpreter is gone by then."""
    libc = _libc()
    word = ctypes.c_int64.from_address(libc.calloc(1, 8))
    libc["__cxa_atexit"](libc.time, ctypes.byref(word), None)
    return word


def _is_exiting() -> bool:
    return bool(exit_time.cache_info().currsize and exit_time().value)


@contextmanager
def using_llvm() -> Iterator[None]:
    """Raises Declined. It can nest, since a collection may free code at any time."""
    global _depth
    with _lock:
        libc = _libc() if _gate and not _depth else None
        if _is_closed or _is_exiting() or (libc and libc.pthread_rwlock_trywrlock(_gate)):
            raise Declined(_EXITING)
        _depth += 1
        try:
            yield
        finally:
            _depth -= 1
            if libc:
                libc.pthread_rwlock_unlock(_gate)


@atexit.register
def _close() -> None:
    global _is_closed
    with _lock:
        _is_closed = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )
