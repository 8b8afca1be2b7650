"""What a kernel's signature tells a host: how to spell it, and which element types it means."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from spirvm import cl
from spirvm.diagnostics.names import kernel_name, kernels_called
from spirvm.diagnostics.text import plural, printable, quoted
from spirvm.host.errors import BadInput
from spirvm.ir.interface import Kernel, Parameter, Passing
from spirvm.ir.types import Float, Int, Pointer, Repeated

Array = np.ndarray[Any, np.dtype[Any]]
Dtype = np.dtype[Any]
BUFFERS = (Passing.GLOBAL, Passing.CONSTANT)

_ELEMENTS = (
    ("i8", "char", "i1"),
    ("u8", "uchar", "u1"),
    ("i16", "short", "i2"),
    ("u16", "ushort", "u2"),
    ("i32", "int", "i4"),
    ("u32", "uint", "u4"),
    ("i64", "long", "i8"),
    ("u64", "ulong", "u8"),
    ("f16", "half", "f2"),
    ("f32", "float", "f4"),
    ("f64", "double", "f8"),
)
DTYPES = {short: np.dtype(code) for short, _, code in _ELEMENTS}
_OPENCL_DTYPES = {name: np.dtype(code) for _, name, code in _ELEMENTS}


def dtype_name(dtype: Dtype) -> str:
    return next((name for name, known in DTYPES.items() if known == dtype), printable(str(dtype)))


def declared_dtype(parameter: Parameter) -> Dtype | None:
    """The element type that the source declared, where the module records it."""
    named = re.fullmatch(r"(?:atomic_)?([a-z]+)\d*\*?", parameter.type_name or "")
    return _OPENCL_DTYPES.get(named[1]) if named else None


def likely_dtype(parameter: Parameter) -> Dtype | None:
    """As `declared_dtype`, or else the pointee type, unless it is the compiler's "any bytes"."""
    if (declared := declared_dtype(parameter)) is not None:
        return declared
    element = parameter.type.pointee if isinstance(parameter.type, Pointer) else parameter.type
    while isinstance(element, Repeated):
        element = element.element
    if isinstance(element, Float):
        return element.dtype
    return element.signed if isinstance(element, Int) and element.size > 1 else None


def spell_type(parameter: Parameter) -> str:
    if isinstance(parameter.type, Pointer) and parameter.passing is not Passing.VALUE:
        const = "const " * ("const" in parameter.qualifiers and parameter.passing is Passing.GLOBAL)
        likely = likely_dtype(parameter) is not None
        name = parameter.type_name or (f"{parameter.type.pointee}*" if likely else "void*")
        return printable(f"{parameter.passing.value} {const}{name}")
    return printable(parameter.type_name or str(parameter.type))


def spell(kernel: Kernel) -> str:
    """`saxpy(float a, global float* x)`"""
    parameters = (f"{spell_type(p)} {printable(p.name)}".rstrip() for p in kernel.parameters)
    return f"{printable(kernel_name(kernel.name))}({', '.join(parameters)})"


def label(parameter: Parameter) -> str:
    return printable(parameter.label)


def find_kernel(kernels: Mapping[str, Kernel], name: str | None) -> Kernel:
    """The kernel of that symbol or C++ name or, given None, the only one."""
    if name is None and len(kernels) == 1:
        return next(iter(kernels.values()))
    if name is not None and name in kernels:
        return kernels[name]
    called = kernels_called(str(name), kernels)
    if len(called) == 1 and name is not None:
        return kernels[called[0]]
    names = printable(", ".join(map(kernel_name, kernels)), 1000)
    if not kernels:
        reason = "the module has no kernels"
    elif name is None:
        reason = f"the module has {len(kernels)} kernels, so choose one with --kernel: {names}"
    elif called:
        reason = f"{len(called)} kernels are called {quoted(name)}, so choose one of: {names}"
    else:
        reason = f"the module has no kernel {quoted(str(name))}, only: {names}"
    raise BadInput(reason, cl.CL_INVALID_KERNEL_NAME)


def find_parameter(kernel: Kernel, key: str) -> Parameter:
    """By its index from 0, or by its name."""
    for parameter in kernel.parameters:
        if key and key in (str(parameter.index_), parameter.name):
            return parameter
    raise BadInput(f"there is no argument {quoted(key)} in {spell(kernel)}")


def check_count(kernel: Kernel, given: int) -> None:
    if given != (count := len(kernel.parameters)):
        raise BadInput(
            f"the kernel takes {plural(count, 'argument')}, not {given}: {spell(kernel)}",
            cl.CL_INVALID_KERNEL_ARGS,
        )
