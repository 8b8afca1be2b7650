"""What a kernel says of itself, its arguments, its work-groups and its sub-groups."""

from math import prod

from spirvm.cl import info, kinds, native
from spirvm.cl.info import INFO, Answer, InfoTable, Query, answer
from spirvm.cl.kinds import UINT, ParameterKind, handle, invalid, optional
from spirvm.cl.registry import entry
from spirvm.ir.interface import Parameter, Passing
from spirvm.ir.types import Opaque
from spirvm.runtime import constants as c
from spirvm.runtime.commands.sizes import Sizes
from spirvm.runtime.errors import CLError
from spirvm.runtime.objects.device import Device
from spirvm.runtime.objects.kernel import Kernel

_DEVICE = optional(handle(Device))
_HINTED_TYPES = ("char", "short", "int", "long", "half", "float", "double")


def _attributes(kernel: Kernel) -> str:
    """Only a source program has them."""
    signature, found = kernel.signature, []
    if kernel.program.source is None:
        return ""
    if signature.local_size:
        found.append("reqd_work_group_size({},{},{})".format(*signature.local_size))
    if signature.local_size_hint:
        found.append("work_group_size_hint({},{},{})".format(*signature.local_size_hint))
    if signature.sub_group_size:
        found.append(f"intel_reqd_sub_group_size({signature.sub_group_size})")
    if signature.vector_type_hint is not None:
        count, element = divmod(signature.vector_type_hint, 1 << 16)
        if element < len(_HINTED_TYPES):
            found.append(f"vec_type_hint({_HINTED_TYPES[element]}{count if count > 1 else ''})")
    return " ".join(found)


KERNEL_INFO: InfoTable = {
    c.CL_KERNEL_FUNCTION_NAME: Query(info.STRING, lambda kernel: kernel.name),
    c.CL_KERNEL_NUM_ARGS: Query(info.UINT, lambda kernel: len(kernel.arguments)),
    c.CL_KERNEL_REFERENCE_COUNT: info.REFERENCES,
    c.CL_KERNEL_CONTEXT: info.CONTEXT,
    c.CL_KERNEL_PROGRAM: Query(info.HANDLE, lambda kernel: kernel.program),
    c.CL_KERNEL_ATTRIBUTES: Query(info.STRING, _attributes),
}


@entry(Kernel, UINT, returns=INFO)
def clGetKernelInfo(kernel: Kernel, name: int) -> Answer:
    return answer(KERNEL_INFO, name, kernel)


_SPACES = {
    Passing.GLOBAL: c.CL_KERNEL_ARG_ADDRESS_GLOBAL,
    Passing.IMAGE: c.CL_KERNEL_ARG_ADDRESS_GLOBAL,
    Passing.PIPE: c.CL_KERNEL_ARG_ADDRESS_GLOBAL,
    Passing.CONSTANT: c.CL_KERNEL_ARG_ADDRESS_CONSTANT,
    Passing.LOCAL: c.CL_KERNEL_ARG_ADDRESS_LOCAL,
}
_QUALIFIERS = {
    "const": c.CL_KERNEL_ARG_TYPE_CONST,
    "restrict": c.CL_KERNEL_ARG_TYPE_RESTRICT,
    "volatile": c.CL_KERNEL_ARG_TYPE_VOLATILE,
    "pipe": c.CL_KERNEL_ARG_TYPE_PIPE,
}


def _known(text: str | None) -> str:
    if not text:
        raise CLError(c.CL_KERNEL_ARG_INFO_NOT_AVAILABLE, "the module does not say")
    return text


def _access(kernel: Kernel, parameter: Parameter) -> int:
    if parameter.passing in (Passing.IMAGE, Passing.PIPE) and isinstance(parameter.type, Opaque):
        # The last operand is SPIR-V's access qualifier, whose values are in OpenCL's order.
        return c.CL_KERNEL_ARG_ACCESS_READ_ONLY + parameter.type.words[-1]
    return c.CL_KERNEL_ARG_ACCESS_NONE


def _qualifiers(kernel: Kernel, parameter: Parameter) -> int:
    implied = {"const"} if parameter.passing is Passing.CONSTANT else set()
    return sum(_QUALIFIERS[name] for name in parameter.qualifiers | implied)


ARGUMENT_INFO: InfoTable = {
    c.CL_KERNEL_ARG_ADDRESS_QUALIFIER: Query(
        info.UINT, lambda _, p: _SPACES.get(p.passing, c.CL_KERNEL_ARG_ADDRESS_PRIVATE)
    ),
    c.CL_KERNEL_ARG_ACCESS_QUALIFIER: Query(info.UINT, _access),
    c.CL_KERNEL_ARG_TYPE_NAME: Query(info.STRING, lambda _, p: _known(p.type_name)),
    c.CL_KERNEL_ARG_TYPE_QUALIFIER: Query(info.BITFIELD, _qualifiers),
    c.CL_KERNEL_ARG_NAME: Query(info.STRING, lambda _, p: _known(p.name)),
}


@entry(Kernel, UINT, UINT, returns=INFO)
def clGetKernelArgInfo(kernel: Kernel, index: int, name: int) -> Answer:
    return answer(ARGUMENT_INFO, name, kernel, kernel.parameter(index))


def _require_device(kernel: Kernel, device: Device | None) -> None:
    devices = kernel.program.devices
    if not (device.is_within(devices) if device else len(devices) == 1):
        raise CLError(c.CL_INVALID_DEVICE, "one of the kernel's devices must be named")


def _largest_launch(kernel: Kernel) -> int:
    largest, required = kernel.largest_group(), kernel.signature.local_size
    return min(largest, prod(required)) if required else largest


def _width(kernel: Kernel) -> int:
    return kernel.sub_group_size(kernel.context.platform.settings.options)


WORK_GROUP_INFO: InfoTable = {
    c.CL_KERNEL_WORK_GROUP_SIZE: Query(info.SIZE, _largest_launch),
    c.CL_KERNEL_COMPILE_WORK_GROUP_SIZE: Query(
        info.SIZES, lambda k: list(k.signature.local_size or (0, 0, 0))
    ),
    c.CL_KERNEL_LOCAL_MEM_SIZE: Query(info.ULONG, Kernel.local_bytes),
    c.CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE: Query(
        info.SIZE, lambda k: min(_width(k), k.largest_group())
    ),
    c.CL_KERNEL_PRIVATE_MEM_SIZE: Query(info.ULONG, lambda k: k.executable.private_bytes(k.name)),
    c.CL_KERNEL_SPILL_MEM_SIZE_INTEL: info.fixed(info.ULONG, 0),
}


@entry(Kernel, _DEVICE, UINT, returns=INFO)
def clGetKernelWorkGroupInfo(kernel: Kernel, device: Device | None, name: int) -> Answer:
    _require_device(kernel, device)
    return answer(WORK_GROUP_INFO, name, kernel)


def _items(sizes: Sizes | None, most: int = 3) -> int:
    if not sizes or len(sizes) > most:
        raise invalid(f"the query needs an input of 1 to {most} sizes")
    return prod(sizes)


def _largest_sub_group(kernel: Kernel, local_size: Sizes | None) -> int:
    _items(local_size)
    return _width(kernel)


def _local_size_for(kernel: Kernel, count: Sizes | None) -> list[int]:
    items = _items(count, most=1) * _width(kernel)
    required = kernel.signature.local_size
    fits = 0 < items <= kernel.largest_group() and required in (None, (items, 1, 1))
    return [items, 1, 1] if fits else [0, 0, 0]


def _write_as_many_as_fit(sizes: list[int], room: int, address: int) -> int:
    data = info.SIZES(sizes[: room // native.WORD] if address or room else sizes)
    if not data:
        raise invalid("there is no room for a local size")
    native.put_bytes(address, data)
    return len(data)


SUB_GROUP_INFO: InfoTable = {
    c.CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE: Query(info.SIZE, _largest_sub_group),
    c.CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE: Query(
        info.SIZE, lambda k, local_size: -(-_items(local_size) // _width(k)) % (1 << 64)
    ),
    c.CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT: Query(
        info.SIZES, _local_size_for, _write_as_many_as_fit
    ),
    c.CL_KERNEL_MAX_NUM_SUB_GROUPS: Query(
        info.SIZE, lambda k, _: -(-k.largest_group() // _width(k))
    ),
    c.CL_KERNEL_COMPILE_NUM_SUB_GROUPS: Query(info.SIZE, lambda k, _: k.signature.sub_groups or 0),
    c.CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL: Query(
        info.SIZE, lambda k, _: k.signature.sub_group_size or 0
    ),
}


def _read_input(size: int, address: int) -> Sizes | None:
    count, rest = divmod(size, native.WORD)
    return tuple(native.words_at(address, count)) if address and count <= 3 and not rest else None


@entry(
    Kernel,
    _DEVICE,
    UINT,
    ParameterKind(2, _read_input, kinds.optional_sizes),
    returns=INFO,
    aliases=("clGetKernelSubGroupInfoKHR",),
)
def clGetKernelSubGroupInfo(
    kernel: Kernel, device: Device | None, name: int, input: Sizes | None = None
) -> Answer:
    _require_device(kernel, device)
    return answer(SUB_GROUP_INFO, name, kernel, input)
