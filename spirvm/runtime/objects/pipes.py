"""Pipe objects."""

from spirvm.ir.interface import Parameter, Passing
from spirvm.memory.pipes import Packets
from spirvm.memory.storage import Bytes, Window
from spirvm.runtime import constants as c
from spirvm.runtime.objects.context import Context
from spirvm.runtime.objects.memory import MemObject

FLAGS = c.CL_MEM_READ_WRITE | c.CL_MEM_HOST_NO_ACCESS


class Pipe(MemObject):
    """The short form keeps a pipe's packets in the `host`'s own array."""

    noun = "pipe"
    type = c.CL_MEM_OBJECT_PIPE
    passed_as = (Passing.PIPE,)

    def __init__(
        self, context: Context, flags: int, packet_size: int, count: int, host: Bytes | None = None
    ) -> None:
        flags |= 0 if host is None else c.CL_MEM_USE_HOST_PTR
        super().__init__(context, flags, packet_size * count, host)
        self.packets = Packets(Window(self.storage, self.start, self.size), packet_size)

    def as_argument(self, parameter: Parameter) -> Packets:
        return self.packets
