"""An ordinary PyOpenCL host, which knows nothing of spirvm.

spirvm exec -- python examples/pyopencl_host.py
"""

from pathlib import Path

import numpy as np
import pyopencl as cl

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
program = cl.Program(context, Path(__file__).with_name("saxpy.spv").read_bytes()).build()

x, y = np.arange(4, dtype=np.float32), np.ones(4, np.float32)
x_buffer, y_buffer = (cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=a) for a in (x, y))
program.saxpy(queue, x.shape, None, np.float32(2), x_buffer, y_buffer)
cl.enqueue_copy(queue, y, y_buffer)
print(*(f"{value:g}" for value in y))
