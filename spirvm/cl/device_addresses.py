"""cl_ext_buffer_device_address: buffers that kernels can reach by a fixed address."""

from spirvm.cl import info
from spirvm.cl.buffers import MEM_INFO
from spirvm.cl.kinds import SIZE, UINT, Pointer
from spirvm.cl.registry import entry
from spirvm.cl.svm import EXEC_INFO, exec_pointers, pointer_argument
from spirvm.diagnostics.text import printable
from spirvm.ir.interface import Passing
from spirvm.runtime import constants as c
from spirvm.runtime import features
from spirvm.runtime.errors import CLError
from spirvm.runtime.objects.kernel import Kernel
from spirvm.runtime.objects.memory import MemObject


def _addresses(memory: MemObject) -> list[int]:
    asked = (memory.parent or memory).properties[:2] == [c.CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT, 1]
    if not asked or memory.storage.address is None:
        raise CLError(c.CL_INVALID_OPERATION, "CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT was not given")
    return [memory.storage.address + memory.start] * len(memory.context.devices)


@entry(Kernel, UINT, SIZE)
def clSetKernelArgDevicePointerEXT(kernel: Kernel, index: int, address: int) -> None:
    parameter = kernel.parameter(index)
    if parameter.passing is not Passing.GLOBAL:
        raise CLError(
            c.CL_INVALID_ARG_INDEX,
            f"{printable(parameter.label)} is not a pointer to global memory",
        )
    argument = pointer_argument(kernel, index, Pointer(address) if address else None)
    kernel.arguments[index] = argument._replace(owner=kernel.context.svm.buffer_at(address))


MEM_INFO[c.CL_MEM_DEVICE_ADDRESS_EXT] = info.Query(info.SIZES, _addresses)
EXEC_INFO[c.CL_KERNEL_EXEC_INFO_DEVICE_PTRS_EXT] = exec_pointers
features.offer("cl_ext_buffer_device_address", version=(1, 0, 2))
