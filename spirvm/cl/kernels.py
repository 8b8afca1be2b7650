"""Making kernels, setting their arguments, and launching them."""

from typing import NamedTuple

from spirvm.cl import kinds, native
from spirvm.cl.kinds import TEXT, UINT, WAIT, ParameterKind, Wait
from spirvm.cl.registry import counted, entry
from spirvm.cl.results import CREATED, EVENT, MADE, WORDS
from spirvm.diagnostics.text import printable, quoted
from spirvm.ir.interface import Parameter, Passing
from spirvm.memory.storage import LocalSize
from spirvm.runtime import constants as c
from spirvm.runtime.commands.launch import KernelCommand, bound_arguments
from spirvm.runtime.commands.sizes import Sizes, check_range, suggested_local_size
from spirvm.runtime.errors import CLError
from spirvm.runtime.objects.context import Member
from spirvm.runtime.objects.event import Event
from spirvm.runtime.objects.kernel import Argument, Kernel
from spirvm.runtime.objects.memory import Buffer
from spirvm.runtime.objects.program import Program
from spirvm.runtime.objects.queue import Queue


@entry(Program, TEXT, returns=CREATED)
def clCreateKernel(program: Program, name: str) -> Kernel:
    return Kernel(program, name)


@entry(Program, returns=MADE)
def clCreateKernelsInProgram(program: Program) -> list[Kernel]:
    return [Kernel(program, name) for name in program.kernel_names()]


@entry(Kernel, returns=CREATED)
def clCloneKernel(kernel: Kernel) -> Kernel:
    return kernel.clone()


clRetainKernel, clReleaseKernel = counted("Kernel", Kernel)


class RawArgument(NamedTuple):
    """An argument from C, whose meaning depends on the parameter."""

    size: int
    address: int


def _by_value(parameter: Parameter, value: object) -> bytes:
    if isinstance(value, RawArgument):
        if not value.address:
            raise CLError(c.CL_INVALID_ARG_VALUE, "the value is null")
        size = value.size
    else:
        try:
            value = kinds.DATA.check(value)
        except CLError:
            raise CLError(
                c.CL_INVALID_ARG_VALUE, f"give its {parameter.type} as bytes or a NumPy value"
            ) from None
        size = len(value)
    if size != parameter.type.size:
        raise CLError(
            c.CL_INVALID_ARG_SIZE,
            f"its {parameter.type} has {parameter.type.size} bytes, not {size}",
        )
    return value if isinstance(value, bytes) else native.bytes_at(value.address, size)


def _local(value: object) -> LocalSize:
    if isinstance(value, RawArgument) and not value.address:
        return LocalSize(value.size)
    if isinstance(value, LocalSize):
        value = value.size
    if type(value) is int and value >= 0:
        return LocalSize(value)
    raise CLError(
        c.CL_INVALID_ARG_VALUE, "local memory is given as a size (in Python an int), with no value"
    )


def _check_size(kernel: Kernel, parameter: Parameter, size: int) -> None:
    limit = kernel.executable.module.size_limit(kernel.signature.function, parameter.index_)
    if limit is not None and size > limit:
        raise CLError(
            c.CL_MAX_SIZE_RESTRICTION_EXCEEDED, f"{size} bytes exceed its MaxByteOffset of {limit}"
        )


# For each parameter that takes an object: its name, and the error for any other value.
_OBJECTS = {
    Passing.GLOBAL: ("buffer", c.CL_INVALID_MEM_OBJECT),
    Passing.CONSTANT: ("buffer", c.CL_INVALID_MEM_OBJECT),
    Passing.IMAGE: ("image", c.CL_INVALID_MEM_OBJECT),
    Passing.PIPE: ("pipe", c.CL_INVALID_MEM_OBJECT),
    Passing.SAMPLER: ("sampler", c.CL_INVALID_SAMPLER),
    Passing.QUEUE: ("queue on the device", c.CL_INVALID_DEVICE_QUEUE),
}


def _object(kernel: Kernel, parameter: Parameter, value: object) -> Argument:
    noun, code = _OBJECTS[parameter.passing]
    if isinstance(value, RawArgument):
        if value.size != native.WORD:
            raise CLError(
                c.CL_INVALID_ARG_SIZE, f"a handle has {native.WORD} bytes, not {value.size}"
            )
        word = value.address and native.word_at(value.address)
        if (value := native.OBJECTS.get(word)) is None and word:
            raise CLError(code, f"the {noun} was released, or never existed")
    if value is None and parameter.passing in Buffer.passed_as:
        return Argument(None)
    if not isinstance(value, Member) or parameter.passing not in value.passed_as:
        raise CLError(code, f"the {noun} is {kinds.describe(value)}")
    if not value.life:
        raise CLError(code, f"the {noun} has been released")
    kernel.require_peers([value])
    if isinstance(value, Buffer):
        _check_size(kernel, parameter, value.size)
    immutable = isinstance(value, Buffer) and value.flags & c.CL_MEM_IMMUTABLE_EXT
    if immutable and parameter.passing is Passing.GLOBAL:
        # The Khronos CTS wants this of buffers, though the specification names only images.
        if "const" not in parameter.qualifiers and kernel.may_write(parameter):
            raise CLError(c.CL_INVALID_ARG_VALUE, "the kernel may write the immutable buffer")
    return Argument(value.as_argument(parameter), value)


def argument_for(kernel: Kernel, index: int, value: object) -> Argument:
    parameter = kernel.parameter(index)
    try:
        if parameter.passing is Passing.VALUE:
            return Argument(_by_value(parameter, value))
        if parameter.passing is Passing.LOCAL:
            _check_size(kernel, parameter, (local := _local(value)).size)
            return Argument(local)
        return _object(kernel, parameter, value)
    except CLError as error:
        where = f"{printable(parameter.label)} of kernel {quoted(kernel.name)}"
        raise CLError(error.code, f"{where}: {printable(error.reason)}") from None


@entry(Kernel, UINT, ParameterKind(2, RawArgument, lambda value: value))
def clSetKernelArg(kernel: Kernel, index: int, value: object) -> None:
    kernel.arguments[index] = argument_for(kernel, index, value)


def _read_range(dimensions: int, offset: int, size: int, local: int = 0) -> list[Sizes | None]:
    dimensions &= kinds.UINT_MASK
    if not 1 <= dimensions <= 3:
        raise CLError(c.CL_INVALID_WORK_DIMENSION, f"{dimensions} dimensions are not 1, 2 or 3")
    return [
        tuple(native.words_at(offset, dimensions)) if offset else None,
        tuple(native.words_at(size, dimensions)) if size else (0,) * dimensions,
        tuple(native.words_at(local, dimensions)) if local else None,
    ]


def _check_offset(value: object) -> Sizes | None:
    if type(value) is int and 1 <= value <= 3:
        raise kinds.invalid(
            f"C's work_dim is left out. If {value} is an offset, write it as ({value},)"
        )
    return kinds.optional_sizes(value)


def _check_global_size(value: object) -> Sizes:
    """C takes null for an empty launch. In Python it is more likely an argument out of place."""
    if value is None:
        raise CLError(c.CL_INVALID_GLOBAL_WORK_SIZE, "the size is None, and follows the offset")
    return kinds.check_sizes(value)


# C gives one count for several arrays, so the first kind reads them all and the others none.
_GLOBAL_SIZE = ParameterKind(0, tuple, _check_global_size)
NDRANGE = (
    ParameterKind(4, _read_range, _check_offset, values=3),
    _GLOBAL_SIZE,
    ParameterKind(0, tuple, kinds.optional_sizes),
)
_GLOBAL_RANGE = (
    ParameterKind(3, lambda *words: _read_range(*words)[:2], _check_offset, values=2),
    _GLOBAL_SIZE,
)


@entry(Queue, Kernel, *NDRANGE, WAIT, returns=EVENT)
def clEnqueueNDRangeKernel(
    queue: Queue,
    kernel: Kernel,
    global_offset: Sizes | None,
    global_size: Sizes,
    local_size: Sizes | None = None,
    wait: Wait = None,
) -> Event:
    command = KernelCommand(
        c.CL_COMMAND_NDRANGE_KERNEL, queue, kernel, global_offset, global_size, local_size
    )
    return queue.enqueue(command, wait)


@entry(Queue, Kernel, WAIT, returns=EVENT)
def clEnqueueTask(queue: Queue, kernel: Kernel, wait: Wait = None) -> Event:
    return queue.enqueue(KernelCommand(c.CL_COMMAND_TASK, queue, kernel, None, (1,), (1,)), wait)


@entry(
    Queue, Kernel, *_GLOBAL_RANGE, returns=WORDS, aliases=("clGetKernelSuggestedLocalWorkSizeKHR",)
)
def clGetKernelSuggestedLocalWorkSize(
    queue: Queue, kernel: Kernel, global_offset: Sizes | None, global_size: Sizes
) -> Sizes:
    bound_arguments(queue, kernel)
    if not all(global_size):
        raise CLError(c.CL_INVALID_GLOBAL_WORK_SIZE, "the global size is null, or has a zero")
    check_range(kernel, global_offset or (0,) * len(global_size), global_size)
    return suggested_local_size(queue, kernel, global_size)
