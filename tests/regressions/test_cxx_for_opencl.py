import numpy as np
import pytest

from tests.support import Out

SOURCE = """
template <typename T> struct Scaled {
    T factor;
    T operator()(T x) const { return factor * sqrt(x); }
};
kernel void k(global float *out) {
    size_t i = get_global_id(0);
    out[i + ESCAPE] = Scaled<float>{3}(i * i);
}"""


@pytest.mark.parametrize("standard", ["CLC++1.0", "CLC++2021"])
def test_built_ins_work_in_cxx(run, producer, level, standard):
    how = {"producer": producer, "level": level, "standard": standard}
    ran = run(SOURCE, Out(np.float32, 3), items=3, defines={"ESCAPE": 0}, **how)
    assert ran.outputs[0].tolist() == [0, 3, 6]


def test_findings_in_cxx_have_lines(run):
    ran = run(SOURCE, Out(np.float32, 3), items=3, defines={"ESCAPE": 1}, standard="CLC++2021")
    assert [(f.kind, f.lines) for f in ran.findings] == [("out-of-bounds", (8,))]
