"""Making pipes, and what they and the device say of them."""

from spirvm.cl import info
from spirvm.cl.info import INFO, Answer, InfoTable, Query, answer, fixed
from spirvm.cl.kinds import FLAGS, PROPERTIES, UINT, invalid
from spirvm.cl.registry import entry
from spirvm.cl.results import CREATED
from spirvm.memory.pipes import MOST_RESERVATIONS
from spirvm.runtime import constants as c
from spirvm.runtime.errors import CLError
from spirvm.runtime.objects import pipes
from spirvm.runtime.objects.base import Properties
from spirvm.runtime.objects.context import Context
from spirvm.runtime.objects.memory import check_flags
from spirvm.runtime.objects.needs import MOST_PIPES
from spirvm.runtime.objects.pipes import Pipe

_LARGEST_PACKET = 4096


@entry(Context, FLAGS, UINT, UINT, PROPERTIES, returns=CREATED)
def clCreatePipe(
    context: Context,
    flags: int,
    packet_size: int,
    max_packets: int,
    properties: Properties | None = None,
) -> Pipe:
    check_flags(flags, pipes.FLAGS)
    if properties is not None:
        raise invalid("a pipe has no properties")
    if not 0 < packet_size <= _LARGEST_PACKET or not max_packets:
        raise CLError(
            c.CL_INVALID_PIPE_SIZE,
            f"a pipe holds at least one packet of 1 to {_LARGEST_PACKET} bytes,"
            f" not {max_packets} of {packet_size}",
        )
    if packet_size * max_packets > (largest := context.platform.largest_allocation):
        raise CLError(
            c.CL_MEM_OBJECT_ALLOCATION_FAILURE,
            f"the packets exceed {largest} bytes (a quarter of SPIRVM_GLOBAL_MEMORY)",
        )
    return Pipe(context, flags or pipes.FLAGS, packet_size, max_packets)


PIPE_INFO: InfoTable = {
    c.CL_PIPE_PACKET_SIZE: Query(info.UINT, lambda pipe: pipe.packets.packet_size),
    c.CL_PIPE_MAX_PACKETS: Query(info.UINT, lambda pipe: pipe.packets.capacity),
    c.CL_PIPE_PROPERTIES: fixed(info.PROPERTIES, []),
}


@entry(Pipe, UINT, returns=INFO)
def clGetPipeInfo(pipe: Pipe, name: int) -> Answer:
    return answer(PIPE_INFO, name, pipe)


DEVICE_INFO: info.InfoTable = {
    c.CL_DEVICE_PIPE_SUPPORT: fixed(info.BOOL, True),
    c.CL_DEVICE_MAX_PIPE_ARGS: fixed(info.UINT, MOST_PIPES),
    c.CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS: fixed(info.UINT, MOST_RESERVATIONS),
    c.CL_DEVICE_PIPE_MAX_PACKET_SIZE: fixed(info.UINT, _LARGEST_PACKET),
}
