import numpy as np

from tests.support import Out

SOURCE = """kernel void k(global int4 *out) {
    int i = get_local_id(0);
    out[i].x = work_group_reduce_mul(i + 1.5f) * 8;
    out[i].y = work_group_scan_inclusive_xor(i + 1UL);
    out[i].z = work_group_scan_exclusive_mul(i + 2);
    out[i].w = work_group_scan_inclusive_logical_or(i) != 0;
}"""


def test_the_uniform_arithmetic_functions_need_no_declaration(run, producer):
    ran = run(SOURCE, Out(np.int32, (3, 4)), items=3, producer=producer)
    assert ran.outputs[0].tolist() == [[105, 1, 1, 0], [105, 3, 2, 1], [105, 0, 6, 1]]
