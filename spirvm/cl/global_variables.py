"""cl_intel_global_variable_access: the host reads and writes program-scope variables."""

from spirvm.cl.kinds import BOOL, POINTER, SIZE, TEXT, WAIT, HostPointer, Wait, invalid
from spirvm.cl.pointers import host_region
from spirvm.cl.registry import entry
from spirvm.cl.results import EVENT
from spirvm.diagnostics import Error
from spirvm.diagnostics.text import quoted
from spirvm.ir.host_access import HostAccess, host_variable
from spirvm.runtime import constants as c
from spirvm.runtime.commands.finalizers import construct_and_tell
from spirvm.runtime.commands.transfers import Box, Copy, Region
from spirvm.runtime.errors import CLError
from spirvm.runtime.objects.event import Event
from spirvm.runtime.objects.program import Program
from spirvm.runtime.objects.queue import Queue


def _variable(queue: Queue, program: Program, name: str, box: Box, needs: HostAccess) -> Region:
    queue.require_peers([program])
    executable = program.require_executable()
    if not (found := host_variable(executable.module, name)):
        raise CLError(c.CL_INVALID_ARG_VALUE, f"the program exports no variable {quoted(name)}")
    variable, access = found
    if needs not in access:
        verb = "read" if needs is HostAccess.READ else "write"
        raise CLError(c.CL_INVALID_OPERATION, f"the host may not {verb} variable {quoted(name)}")
    if (end := box.offset + box.width) > variable.held.size:
        raise invalid(f"{end} bytes do not fit in the variable's {variable.held.size}")
    try:
        storage = executable.storage_of(variable)
    except Error as error:
        raise CLError(c.CL_OUT_OF_RESOURCES, str(error)) from error
    construct_and_tell(executable, program.context, hash(program.code))
    return Region(storage, box)


@entry(Queue, Program, TEXT, BOOL, SIZE, SIZE, POINTER, WAIT, returns=EVENT)
def clEnqueueReadGlobalVariableINTEL(
    queue: Queue,
    program: Program,
    name: str,
    blocking: bool,
    size: int,
    offset: int,
    pointer: HostPointer | None,
    wait: Wait = None,
) -> Event:
    source = _variable(queue, program, name, Box(offset, size), HostAccess.READ)
    target = host_region(queue.context, pointer, Box(0, size), writes=True)
    command = Copy(c.CL_COMMAND_READ_GLOBAL_VARIABLE_INTEL, source, target)
    return queue.enqueue(command, wait, blocking)


@entry(Queue, Program, TEXT, BOOL, SIZE, SIZE, POINTER, WAIT, returns=EVENT)
def clEnqueueWriteGlobalVariableINTEL(
    queue: Queue,
    program: Program,
    name: str,
    blocking: bool,
    size: int,
    offset: int,
    pointer: HostPointer | None,
    wait: Wait = None,
) -> Event:
    target = _variable(queue, program, name, Box(offset, size), HostAccess.WRITE)
    source = host_region(queue.context, pointer, Box(0, size), writes=False)
    command = Copy(c.CL_COMMAND_WRITE_GLOBAL_VARIABLE_INTEL, source, target)
    return queue.enqueue(command, wait, blocking)
