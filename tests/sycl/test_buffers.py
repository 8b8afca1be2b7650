"""SYCL's runtime keeps a buffer in its user's memory, and reads it back into that same memory."""

import numpy as np

from spirvm import cl
from spirvm.lanes.events import Observer
from tests.runtime.test_host_mistakes import Host


def test_a_read_that_is_enqueued_while_the_kernel_runs_blames_no_host():
    host, values = Host(), np.zeros(64, np.int32)
    buffer = cl.clCreateBuffer(host.context, cl.CL_MEM_USE_HOST_PTR, values.nbytes, values)

    def read_back(launch):
        cl.clEnqueueReadBuffer(host.a, buffer, False, 0, values)
        return Observer(launch)

    host.a.options = host.a.options._replace(observers=(read_back,))
    cl.clWaitForEvents(host.launch(host.a, "put", buffer))
    assert (host.kinds(), values[0]) == ([], 1)
