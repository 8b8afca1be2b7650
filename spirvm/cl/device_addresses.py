"""cl_ext_buffer_device_address: buffers that kernels can reach by a fixed address."""

from spirvm.cl.kinds import SIZE, UINT, HostPointer
from spirvm.cl.registry import entry
from spirvm.cl.svm import pointer_argument
from spirvm.diagnostics.text import printable
from spirvm.ir.interface import Passing
from spirvm.runtime import constants as c
from spirvm.runtime.errors import CLError
from spirvm.runtime.objects.kernel import Kernel


@entry(Kernel, UINT, SIZE)
def clSetKernelArgDevicePointerEXT(kernel: Kernel, index: int, address: int) -> None:
    parameter = kernel.parameter(index)
    if parameter.passing is not Passing.GLOBAL:
        raise CLError(
            c.CL_INVALID_ARG_INDEX,
            f"{printable(parameter.label)} is not a pointer to global memory",
        )
    argument = pointer_argument(kernel, index, HostPointer(address) if address else None)
    kernel.arguments[index] = argument._replace(owner=kernel.context.svm.buffer_at(address))
