import numpy as np

from tests.support import Out


def test_buffers_differ_in_the_low_half_of_their_addresses(run):
    source = """kernel void k(global uint *out, global uint *a, global uint *b) {
        out[0] = (size_t)out; out[1] = (size_t)a; out[2] = (size_t)b;
        out[3] = ((size_t)b - (size_t)a) / sizeof(uint);
    }"""
    ran = run(source, Out(np.uint32, 4), Out(np.uint32, 1), Out(np.uint32, 1))
    *addresses, distance = ran.outputs[0].tolist()
    assert len(set(addresses)) == 3
    assert distance != 0
