"""Checks that a Python value fits a parameter, and lays it out as OpenCL does."""

import math
from collections.abc import Iterator

import numpy as np

from spirvm.diagnostics.text import printable
from spirvm.host.errors import BadInput
from spirvm.host.signatures import Array, Dtype, declared_dtype, dtype_name, label
from spirvm.ir.interface import Parameter
from spirvm.ir.types import Composite, Float, Int, Pointer, Scalar, Type
from spirvm.memory.storage import LocalSize


class Local(LocalSize):
    """An argument for a `local` pointer: so many bytes for each work-group."""

    __slots__ = ()


def describe(value: object) -> str:
    if isinstance(value, np.ndarray):
        return "a buffer"
    if isinstance(value, int) and value.bit_length() > 256:
        return "a huge integer"
    return "null" if value is None else printable(repr(value), 60)


def _float_bytes(value: object, of: Float) -> bytes:
    if not isinstance(value, int | float | np.integer | np.floating):
        raise BadInput(f"needs a number, not {describe(value)}")
    try:
        with np.errstate(all="ignore"):
            narrowed = of.dtype.type(value)
        if not np.isinf(narrowed) or math.isinf(value):
            return narrowed.tobytes()
    except OverflowError:
        pass
    raise BadInput(f"{describe(value)} does not fit in a {of}")


def _integer_bytes(value: object, of: Scalar, declared: Dtype | None) -> bytes:
    if not isinstance(value, int | np.integer | np.bool_):
        raise BadInput(f"needs an integer, not {describe(value)}")
    # SPIR-V's integers have no sign, so either range will do unless the source's type is known.
    low, high = (-(1 << of.bits - 1) if isinstance(of, Int) else 0), (1 << of.bits) - 1
    same_bits = isinstance(value, np.integer) and value.itemsize == of.size
    if declared is not None and declared.kind in "iu" and not same_bits:
        low, high = np.iinfo(declared).min, np.iinfo(declared).max
    if not low <= int(value) <= high:
        raise BadInput(f"{describe(value)} is outside the range {low} to {high}")
    return (int(value) % (1 << of.bits)).to_bytes(of.size, "little")


def _leaves(of: Type, offset: int = 0) -> Iterator[tuple[Type, int]]:
    if isinstance(of, Composite):
        for index in range(of.count):
            yield from _leaves(of.member(index), offset + of.offset(index))
    else:
        yield of, offset


def _flatten(value: object) -> Iterator[object]:
    if isinstance(value, tuple | list):
        for item in value:
            yield from _flatten(item)
    else:
        yield value


def pack(value: object, of: Type, declared: Dtype | None = None) -> bytes:
    """The bytes of a by-value argument or of a specialisation constant."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if isinstance(value, np.void | bytes):
        if isinstance(value, np.void):
            check_dtype(value.dtype)
        data = value.tobytes() if isinstance(value, np.void) else value
        if len(data) != of.size:
            raise BadInput(f"needs the {of.size} bytes of a {of}, not {len(data)}")
        return data
    if isinstance(of, Float):
        return _float_bytes(value, of)
    if isinstance(of, Scalar):
        return _integer_bytes(value, of, declared)
    if isinstance(of, Pointer):
        return _integer_bytes(0 if value is None else value, of.address, None)
    if not isinstance(of, Composite):
        raise BadInput(f"a {of} cannot be given by value")
    items = list(_flatten(value))
    if not isinstance(value, tuple | list) or len(items) != of.leaves:
        raise BadInput(f"needs the {of.leaves} numbers of a {of}, not {describe(value)}")
    packed = bytearray(of.size)
    for item, (leaf, offset) in zip(items, _leaves(of), strict=True):
        packed[offset : offset + leaf.size] = pack(item, leaf, declared)
    return bytes(packed)


def check_dtype(dtype: Dtype) -> None:
    if dtype.hasobject:
        raise BadInput("an array of Python objects has no bytes that a kernel could use")
    if dtype != dtype.newbyteorder("="):
        raise BadInput("the array is in the other byte order: convert it with astype")


def check_buffer(value: object) -> Array:
    if not isinstance(value, np.ndarray):
        raise BadInput(f"needs a buffer or null, not {describe(value)}")
    check_dtype(value.dtype)
    if not value.flags.c_contiguous:
        raise BadInput("the array is not contiguous in C order: use np.ascontiguousarray")
    return value


def width_warning(parameter: Parameter, array: Array) -> str | None:
    """NumPy's default float64 given for a `float*` is legal, but hardly ever meant."""
    declared, given = declared_dtype(parameter), array.dtype
    if declared is None or given.kind not in "iuf":
        return None
    if declared.itemsize == 1 or given.itemsize in (1, declared.itemsize):
        return None
    return (
        f"{label(parameter)} points to {dtype_name(declared)}, but was given"
        f" {dtype_name(given)}: the kernel sees the bytes unconverted"
    )
