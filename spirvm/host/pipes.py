"""The short form of a pipe: an array with a packet for each index of its first axis."""

import numpy as np

from spirvm.host.errors import BadInput
from spirvm.host.values import check_buffer
from spirvm.ir.interface import Parameter
from spirvm.ir.types import Opaque
from spirvm.runtime.objects.context import Context
from spirvm.runtime.objects.pipes import FLAGS, Pipe


def pipe_for(context: Context, parameter: Parameter, value: object) -> Pipe:
    """A pipe that is read starts full. One that is written fills the array from its start."""
    array = check_buffer(value)
    if not array.ndim or not array.size:
        raise BadInput("is a pipe, so it needs an array of at least one packet")
    assert isinstance(parameter.type, Opaque)
    writes = parameter.type.operands[0]
    if writes and not array.flags.writeable:
        raise BadInput("is a pipe that the kernel writes, so its array cannot be read-only")
    data = np.asarray(array).reshape(-1).view(np.uint8)
    pipe = Pipe(context, FLAGS, array.nbytes // len(array), len(array), data)
    pipe.packets.given = 0 if writes else len(array)
    return pipe
