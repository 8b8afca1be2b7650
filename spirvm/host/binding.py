"""Turns Python values into what clSetKernelArg takes."""

import ctypes
from collections.abc import Sequence

import numpy as np

from spirvm import cl
from spirvm.host.errors import BadInput, about
from spirvm.host.signatures import BUFFERS, Array, check_count, declared_dtype, label
from spirvm.host.values import Local, check_buffer, describe, pack
from spirvm.ir.interface import Parameter, Passing
from spirvm.memory.storage import Bytes
from spirvm.runtime.objects.context import Context
from spirvm.runtime.objects.kernel import Kernel
from spirvm.runtime.objects.memory import Buffer


def _checked(parameter: Parameter, value: object) -> Array | bytes | int | None:
    """An array stays an array, since its buffer depends on the other arguments."""
    if parameter.passing is Passing.LOCAL:
        if not isinstance(value, Local):
            raise BadInput(f"needs a size of local memory, not {describe(value)}")
        if not isinstance(value.size, int | np.integer) or value.size < 0:
            raise BadInput(f"{describe(value.size)} is not a number of bytes")
        return int(value.size)
    if isinstance(value, Local):
        raise BadInput("is not a pointer to local memory")
    if parameter.passing is Passing.VALUE:
        return pack(value, parameter.type, declared_dtype(parameter))
    if parameter.passing in (Passing.SAMPLER, Passing.PIPE):
        return None
    if parameter.passing is Passing.IMAGE:
        if not isinstance(value, np.ndarray) or not value.size:
            raise BadInput("is an image, so it needs an array with at least one texel")
    elif parameter.passing not in BUFFERS:
        raise BadInput(f"only spirvm.cl can make the {parameter.passing.value} that it needs")
    # OpenCL has no empty buffers, and a null pointer reaches just as few bytes.
    return array if value is not None and (array := check_buffer(value)).nbytes else None


def _span(array: Array) -> tuple[int, int]:
    start = array.__array_interface__["data"][0]
    return start, start + array.nbytes


def _access(array: Array) -> int:
    return cl.CL_MEM_READ_WRITE if array.flags.writeable else cl.CL_MEM_READ_ONLY


def _overlapping(arrays: dict[int, Array]) -> list[dict[int, Array]]:
    groups: list[dict[int, Array]] = []
    reach = 0
    for (start, end), index in sorted((_span(array), index) for index, array in arrays.items()):
        if start >= reach:
            groups.append({})
        groups[-1][index] = arrays[index]
        reach = max(reach, end)
    return groups


def _buffer(context: Context, flags: int, data: Bytes) -> Buffer:
    """What clCreateBuffer makes, less its checks of arguments that are right here."""
    context.platform.require_size(len(data))
    return Buffer(context, flags, len(data), data)


def _buffers(context: Context, group: dict[int, Array]) -> dict[int, Buffer]:
    """Arrays that overlap become parts of one buffer, so that a race between them is seen."""
    first = next(iter(group.values()))
    whole = np.asarray(first).reshape(-1).view(np.uint8)
    if len(group) == 1:
        flags = _access(first) | cl.CL_MEM_USE_HOST_PTR
        return dict.fromkeys(group, _buffer(context, flags, whole))
    start = _span(first)[0]
    size = max(_span(array)[1] for array in group.values()) - start
    whole = np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(start))
    parent = _buffer(context, cl.CL_MEM_USE_HOST_PTR, whole)
    # clCreateSubBuffer would insist on an aligned origin.
    return {
        index: Buffer(context, _access(a), a.nbytes, parent=parent, offset=_span(a)[0] - start)
        for index, a in group.items()
    }


def _image_or_sampler(
    kernel: Kernel, parameter: Parameter, value: object, buffer: object
) -> object:
    from spirvm.host import images

    with about(label(parameter)):
        if parameter.passing is Passing.SAMPLER:
            return images.make_sampler(kernel.context, value)
        assert isinstance(value, np.ndarray) and isinstance(buffer, Buffer)
        return images.make_image(kernel, parameter, value, buffer)


def bind(made: Kernel, values: Sequence[object]) -> list[object]:
    """For a kernel object. The buffers share the arrays' memory, so the caller keeps `values`."""
    context, kernel = made.context, made.signature
    check_count(kernel, len(values))
    bound: list[object] = []
    for parameter, value in zip(kernel.parameters, values, strict=True):
        with about(label(parameter)):
            bound.append(_checked(parameter, value))
    arrays = {i: value for i, value in enumerate(bound) if isinstance(value, np.ndarray)}
    for group in _overlapping(arrays):
        for index, buffer in _buffers(context, group).items():
            bound[index] = buffer
    for index, parameter in enumerate(kernel.parameters):
        if parameter.passing in (Passing.IMAGE, Passing.SAMPLER):
            bound[index] = _image_or_sampler(made, parameter, values[index], bound[index])
        elif parameter.passing is Passing.PIPE:
            from spirvm.host.pipes import pipe_for

            with about(label(parameter)):
                bound[index] = pipe_for(context, parameter, values[index])
    return bound
