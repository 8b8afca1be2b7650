"""NumPy's own inner loops, so that maths gives the interpreter's bits. The API is private."""

import ctypes
from functools import cache
from typing import NamedTuple

import numpy as np

from spirvm.engine.native.variant import Loop
from spirvm.engine.native.verdicts import Declined

_CAPSULE = b"numpy_1.24_ufunc_call_info"  # a new layout would have a new name
_POINTER_OF = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)


class _CallInfo(ctypes.Structure):
    _fields_ = (("words", ctypes.c_uint64 * 3), ("needs_python", ctypes.c_bool))


class Found(NamedTuple):
    words: tuple[int, ...]  # the function, its context and its auxiliary data
    owner: object


@cache
def find(loop: Loop) -> Found:
    ufunc = getattr(np, loop.ufunc)
    try:
        _, capsule = ufunc._resolve_dtypes_and_context(tuple(map(np.dtype, loop.codes)))
        ufunc._get_strided_loop(capsule, fixed_strides=tuple(loop.sizes))
        address = _POINTER_OF(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, _CAPSULE)
    except (AttributeError, TypeError, ValueError):
        raise Declined(f"needs the loop of numpy.{loop.ufunc}, which this NumPy hides") from None
    info = _CallInfo.from_address(address)
    if info.needs_python:
        raise Declined(f"needs the loop of numpy.{loop.ufunc}, which needs Python")
    return Found(tuple(info.words), capsule)
