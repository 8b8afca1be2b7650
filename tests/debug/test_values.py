"""What `print` shows is what the source says."""

import numpy as np
import pytest

from spirvm.debug.errors import Refused
from spirvm.debug.session import Stride
from spirvm.debug.stops import Reason
from tests.debug.debugging import Debugger, ints
from tests.support import compile_cl

TYPES = """typedef struct { short a; uint flags; float4 v; char c[2][2]; } S;
enum Colour { RED, GREEN = 5 };
constant int table[4] = {10, 20, 30, 40};
kernel void k(global float *data, uint big) {
    local int tile[4];
    int id = get_local_id(0), unset;
    S s = {-2, 0xf0, (float4)(1, 2.5f, 3, 4), {{1, 2}, {3, -4}}}, *to = &s;
    enum Colour colour = GREEN;
    global float *cursor = data + id, *none = 0;
    bool odd = id & 1;
    float3 three = (float3)(0.1f, id, -INFINITY);
    uint part;
    part = part & 0xf00 | 7;
    tile[id] = id * id;
    barrier(CLK_LOCAL_MEM_FENCE);
    data[id] = table[id] + to->a;
}"""


@pytest.fixture(scope="module")
def stopped():
    module = compile_cl(TYPES, options=["-g"])
    debugger = Debugger(module, np.arange(4, dtype="f4"), np.uint32(4_000_000_000))
    debugger("break 16 item 3", "run")
    yield debugger
    debugger.session.close()


VALUES = {
    "big": "4000000000",
    "s": "{a = -2, flags = 240, v = {1, 2.5, 3, 4}, c = {{1, 2}, {3, -4}}}",
    "to": "&s",
    "to->c[1][1]": "-4",
    "s.v.wy": "{4, 2.5}",
    "s.v.hi.s0": "3",
    "/x s.flags": "0xf0",
    "/t s.c[1][1]": "11111100",
    "colour": "GREEN",
    "colour == GREEN && odd": "true",
    "three": "{0.1, 3, -inf}",
    "cursor": "&data[3]",
    "cursor - data": "3",
    "cursor[-1]": "2",
    "none": "null",
    "data[1:3]": "{1, 2}",
    "*data@2": "{0, 1}",
    "data[3:5]": "{3, <out of bounds: offset 16 of argument 0 'data'>}",
    "tile": "{0, 1, 4, 9}",
    "table[id]": "40",
    "unset": "<undefined>",
    "part": "0x00000?07",
    "/x *(global uint *)&data[1]": "0x3f800000",
    "sizeof s": "48",
    "get_global_id(0) + get_local_size(0)": "7",
    # C's rules, and not Python's.
    "-7 / 2": "-3",
    "-7 % 2": "-1",
    "-1 < 1u": "false",
    "big + big": "3705032704",
    "2147483647 + 1L": "2147483648",
    "(char)200": "-56",
    "1 << 33": "2",
    "1 + 2 * 3 - 8 / 2 - 1": "2",
    "010 + 0x10 + 'a'": "121",
    "1.0f / 3": "0.33333334",
    "id > 2 ? 1 : 1 / 0": "1",
}


@pytest.mark.parametrize("expression", VALUES)
def test_an_expression_has_its_value(stopped, expression):
    assert stopped.value(expression) == VALUES[expression]


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("unset + 1", "undefined"),
        ("tile[4]", "no element 4"),
        ("data[4] + 1", "out of bounds"),
        ("*none + 1", "no memory at 0x0"),
        ("s.b", "it has a, flags, v, c"),
        ("color", "did you mean 'colour'"),
        ("id = 1", "changes no value"),
        ("__import__('o')", "can call only"),
        ("(" * 60 + "1" + ")" * 60, "too deeply"),
    ],
)
def test_a_bad_expression_is_refused_with_its_reason(stopped, expression, reason):
    with pytest.raises(Refused, match=reason):
        stopped.value(expression)


def test_a_value_is_shown_across_the_group(stopped):
    assert stopped("work-group id / 2") == "  (0,0,0) to (1,0,0)  0\n* (2,0,0) to (3,0,0)  1"


def test_completion_knows_commands_variables_and_members(stopped):
    complete = stopped.console.completions
    assert complete("reverse-s") == ["reverse-step", "reverse-stepi"]
    assert complete("print 1 + c") == ["colour", "cursor"]
    assert complete("p to->f") == ["flags"]
    assert complete("info lo") == ["locals"]


def test_without_records_variables_are_found_by_name(debug):
    debugger = debug(TYPES, np.zeros(4, "f4"), np.uint32(4_000_000_000), flags=())
    debugger("break 16 item 3", "run")
    assert [*map(debugger.value, ("id", "big", "tile", "cursor", "s._0", "table[1]"))] == [
        *("3", "4000000000", "{0, 1, 4, 9}", "&data[3]", "-2 (or 65534)", "20")
    ]


def test_a_name_that_clang_may_have_changed_comes_with_a_note(debug):
    source = """kernel void k(global int *a) {
        for (int i = 0; i < 2; i++) a[0] += i;
        for (int i = 5; i < 6; i++)
            a[1] += i;
    }"""
    assert "may be another i" in debug(source, ints(2), items=1, flags=())("b 4", "run", "print i")
    assert debug(source, ints(2), items=1)("b 4", "run", "print i") == "i = 5"


HISTORY = """int scaled(int by, int x) { int product = by * x; return product + 1000; }
kernel void k(global int *out, int n) {
    int id = get_global_id(0), last = -1, total = 100;
    int2 pair = (int2)(id + 50, 60);
    for (int i = 10; i < n + id; i++) {
        last = total;
        total += i & 1 ? scaled(3, i) : out[id];
        pair.y += 2;
    }
    n = n * 9;
    out[id] = total + pair.x * pair.y + n;
}"""


def history(id, n=13):
    """Every value that each variable of HISTORY takes, where `out` starts as sevens."""
    steps = range(10, n + id)
    odd, totals = [i for i in steps if i & 1], [100]
    for i in steps:
        totals.append(totals[-1] + (3 * i + 1000 if i & 1 else 7))
    return {
        **{"id": [id], "n": [n, n * 9], "i": [*steps, n + id], "total": totals, "by": [3]},
        **{"last": [-1, *totals[:-1]], "x": odd, "product": [3 * i for i in odd]},
        "pair": [f"{{{id + 50}, {60 + 2 * at}}}" for at in range(len(steps) + 1)],
        "out": ["&out[0]"],
    }


@pytest.mark.parametrize("id", [0, 3])
def test_a_variable_takes_its_own_values_in_order_or_none(debug, level, id):
    debugger = debug(HISTORY, ints(4) + 7, np.int32(13), level=level)
    session, seen = debugger.session, {}
    debugger(f"item {id}")
    while session.step(Stride(by_instruction=True)).reason is Reason.STEP:
        for frame in range(len(session.point().stack)):
            scope = session.scope(frame=frame)
            for each in scope.variables:
                if "<" not in (text := scope.view.text(scope.view.variable(each))):
                    seen.setdefault(each.name, {})[text] = None
    for name, values in history(id).items():
        texts = [*map(str, values)]
        shown = [text for text in texts if text in seen.get(name, ())] if level else texts
        assert [*seen.get(name, ())] == shown, name
    assert {"total", "i", "id"} <= seen.keys()


def test_a_method_has_its_name_and_the_members_of_this(debug):
    source = """struct Base { int bias = 3; };
    template <class T> struct Sum : Base {
        T total = 1;
        void add(const T &x) { total += x + bias; }
    };
    kernel void k(read_only image2d_t picture) { Sum<float> sum; sum.add(2.5f); }"""
    debugger = debug(source, np.zeros((2, 2, 4), "f4"), items=1, standard="CLC++2021")
    assert "Sum<float>::add(this=&sum" in debugger("break add", "run")
    assert [*map(debugger.value, ("total", "bias", "*x"))] == ["1", "3", "2.5"]
    assert "k(picture=<image 1>)" in debugger("up")


def test_a_parameter_that_may_have_changed_is_marked(debug):
    debugger = debug(HISTORY, ints(4), np.int32(13), level=2, flags=())
    assert "n@entry=13" in debugger("break 11", "run")
    assert debugger.value("n") == "13 (as passed)"
