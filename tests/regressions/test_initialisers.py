import numpy as np

from tests.support import Out

POINTERS_INTO_VARIABLES = """
typedef struct { int x; int y[3]; } Row;
global int numbers[4] = {1, 2, 3, 4};
global Row rows[2] = {{10, {11, 12, 13}}, {20, {21, 22, 23}}};
constant char letters[] = "abcd";
global int *second = &numbers[1];
global int *several[2] = {&rows[1].y[2], numbers};
constant char *constant third = letters + 2;
kernel void k(global int *out) {
    out[0] = *second; out[1] = *several[0]; out[2] = *several[1]; out[3] = *third;
}"""


def test_a_pointer_can_be_initialised_to_the_middle_of_a_variable(run, level):
    ran = run(POINTERS_INTO_VARIABLES, Out(np.int32, 4), level=level)
    assert ran.findings == []
    assert ran.outputs[0].tolist() == [2, 23, 1, ord("c")]
