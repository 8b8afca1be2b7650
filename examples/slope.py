"""A host whose third launch reads past the end of its buffer. See docs/check-an-application.md."""

import numpy as np
import pyopencl as cl

SOURCE = """kernel void slope(global const float *a, global float *d, int n, int step) {
    int i = get_global_id(0);
    int next = min(i + step, n);
    d[i] = a[next] - a[i];
}"""

context = cl.create_some_context(interactive=False)
queue, slope = cl.CommandQueue(context), cl.Program(context, SOURCE).build().slope
a = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.arange(8, dtype="f4"))
d = cl.Buffer(context, cl.mem_flags.READ_WRITE, a.size)
for step in 0, 0, 1:
    slope(queue, (8,), None, a, d, np.int32(8), np.int32(step))
queue.finish()
