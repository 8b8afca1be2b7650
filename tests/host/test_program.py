import numpy as np
import pytest

import spirvm
from tests.support import compile_cl

SOURCE = """
typedef struct { char tag; double weight; } Item;
global int calls = 0;
kernel void count(global int *out) { *out = ++calls; }
kernel void mix(global double *out, int3 v, Item item, global int *maybe, ushort small) {
    *out = v.x + 10 * v.z + item.tag * item.weight + (maybe ? 0 : 1000) + small;
}
kernel void copy(global const int *in, global int *out) {
    size_t i = get_global_id(0) - get_global_offset(0);
    out[i] = in[i];
}
kernel void ids(global int *out) {
    out[get_global_linear_id()] = 100 * get_global_id(1) + get_global_id(0);
    if (get_global_linear_id() == 0)
        printf("%u of %u\\n", get_max_sub_group_size(), get_work_dim());
}
kernel void spin(volatile global int *flag) { while (!*flag) {} }
"""
ITEM = np.dtype([("tag", "i1"), ("weight", "f8")], align=True)


@pytest.fixture(scope="module")
def program():
    return spirvm.load(compile_cl(SOURCE))


def ints(count):
    return np.arange(count, dtype=np.int32)


def test_vectors_structs_null_and_scalars_arrive(producer):
    out, item = np.zeros(1), np.array((-2, 0.25), ITEM)[()]
    spirvm.load(compile_cl(SOURCE, producer)).run(
        "mix", out, (1, 2, 3), item, None, 7, global_size=1
    )
    assert out[0] == 1 + 30 - 0.5 + 1000 + 7


def test_sizes_offsets_and_printf(program):
    out = ints(16)
    sizes = {"global_size": (8, 2), "local_size": (8, 1), "global_offset": (10, 3)}
    assert program.run("ids", out, **sizes, sub_group_size=4) == ("4 of 2\n", [])
    assert out.tolist() == [*range(310, 318), *range(410, 418)]


def test_program_variables_last_as_long_as_the_program():
    program, out = spirvm.load(compile_cl(SOURCE)), ints(1)
    for wanted in (1, 2):
        program.run("count", out, global_size=1)
        assert out[0] == wanted


def test_a_finding_raises_unless_it_is_allowed(program):
    with pytest.raises(spirvm.UndefinedBehavior) as raised:
        program.run("copy", ints(4), ints(3), global_size=4, allow="out-of-bounds:in")
    assert [finding.kind for finding in raised.value.findings] == ["out-of-bounds"]
    result = program.run("copy", ints(4), ints(3), global_size=4, allow=["out-of-bounds:out"])
    assert [finding.memory.offset for finding in result.findings] == [12]


def test_an_array_that_is_not_writeable_is_never_written(program):
    out = np.frombuffer(bytes(8), np.int32)
    with pytest.raises(spirvm.UndefinedBehavior, match="read-only-write"):
        program.run("copy", ints(2), out, global_size=2)
    assert out.tolist() == [0, 0]


def test_overlapping_views_are_one_memory(program):
    x = ints(8)
    program.run("copy", x, x, global_size=8)
    program.run("copy", x[:4], x[4:], global_size=4)
    assert x.tolist() == [0, 1, 2, 3] * 2
    with pytest.raises(spirvm.UndefinedBehavior, match="data-race"):
        program.run("copy", x[1:], x[:-1], global_size=7)


def test_an_empty_launch_takes_empty_arrays(program):
    assert program.run("copy", ints(0), ints(0), global_size=0) == ("", [])


def test_a_timeout_stops_a_launch(program):
    with pytest.raises(spirvm.LimitReached):
        program.run("spin", ints(1), global_size=1, timeout=0.05)


def test_numpys_default_width_is_pointed_out(program):
    with pytest.warns(UserWarning, match="'in' points to i32, but was given i64"):
        program.run("copy", np.arange(2), ints(2), global_size=2)


@pytest.mark.parametrize(
    ("arguments", "options", "reason"),
    [
        ([ints(4)], {}, r"takes 2 arguments, not 1: copy\(global const int\* in, global int\* out"),
        ([ints(8)[::2], ints(4)], {}, "argument 0 'in': the array is not contiguous"),
        ([ints(4).astype(">i4"), ints(4)], {}, "byte order"),
        ([ints(4).astype(object), ints(4)], {}, "Python objects"),
        ([[1, 2], ints(4)], {}, "needs a buffer"),
        ([ints(4), spirvm.Local(4)], {}, "not a pointer to local"),
        ([ints(4), ints(4)], {"global_size": -1}, "global size"),
        ([ints(4), ints(4)], {"global_size": 4.0}, "global size"),
        ([ints(4), ints(4)], {"local_size": (2, 2)}, "differ in dimensions"),
        ([ints(4), ints(4)], {"checks": "races"}, "not a kind of finding"),
        ([ints(4), ints(4)], {"sub_group_size": 3}, "sub-group size"),
    ],
    ids=range(11),
)
def test_a_wrong_launch_is_refused(program, arguments, options, reason):
    with pytest.raises(spirvm.CLError, match=reason):
        program.run("copy", *arguments, **{"global_size": 4} | options)


def test_a_fault_of_the_module_is_its_own_error():
    with pytest.raises(spirvm.InvalidModule):
        spirvm.load(b"not a module at all!")
