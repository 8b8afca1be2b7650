"""The hunt's oracle. Expected values are worked out from OpenCL C's rules."""

import re
from random import Random

import pytest

from spirvm.verify.hunt import generator, templates
from spirvm.verify.hunt.oracle import Inputs, NoResult, evaluate
from tests.support import ROOT


def results(body, before="", items=1):
    source = f"{before} {generator.SIGNATURE} {{ uint g = get_global_id(0); long r = 0; {body}"
    out = evaluate(source + " out[g] = r; }", Inputs((5,), items, items, items, 2)).out
    return [word - (word >> 63 << 64) for word in out]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("r = -7 / 2 * 10 + -7 % 2;", -31),
        ("r = -1 < 1u;", 0),
        ("r = -1L < 1u;", 1),
        ("r = (uchar)200 + (uchar)100;", 300),
        ("r = (char)1 << 33;", 2),
        ("r = ((char2)1 << (char)9).x;", 2),
        ("r = 0x80000000 + 0x80000000;", 0),
        ("r = 2147483648 + 2147483648;", 1 << 32),
        ("r = 0 ? 1u : -1;", (1 << 32) - 1),
        ("r = ((int2)(1, 2) < (int2)2).x;", -1),
        ("r = ((int2)1 ? (int2)3 : (int2)4).x;", 4),
        ("r = select(3, 4, 1);", 4),
        ("int4 v = (int4)(1, 2, 3, 4); v.odd = v.lo.yx; r = v.y * 10 + v.w;", 21),
        ("char c = 127; c++; r = c;", -128),
        ("bool b = 256; r = b;", 1),
        ("r = convert_char_sat(-200) + convert_uchar_sat(-1);", -128),
        ("r = convert_int_rte(2.5f) * 10 + convert_int_rtn(-0.5f);", 19),
        ("r = convert_float_rtp(16777217);", 16777218),
        ("r = (float)16777217;", 16777216),
        ("r = as_uint(1.0f);", 0x3F800000),
        ("ushort h[1]; vstore_half_rtz(70000.0f, 0, (half *)h); r = h[0];", 0x7BFF),
        ("r = mul_hi(-1, 1) + rotate((uchar)0x81, (uchar)1) + clz((short)1);", 17),
        ("struct S { char a; int3 v; } t[2]; r = (char *)&t[1] - (char *)&t[0];", 32),
        ("union U { uint w; uchar b[4]; } u = {0x01020304}; r = u.b[1];", 3),
        ("int t[2][2] = {{1}, {2, 3}}, *p = t[1]; r = t[0][1] + p[1];", 3),
        ("switch (in[0]) { case 5: r = 1; case 6: r += 2; break; default: r = 9; }", 3),
        ("goto B; A: r += 1; B: r += 10; if (r < 20) goto A;", 21),
        ("for (int i = 0; i < 9; i++) { if (i & 1) continue; if (i > 4) break; r += i; }", 6),
    ],
)
def test_a_value(body, expected):
    assert results(body) == [expected]


def test_groups_meet():
    exchange = "local int t[4]; t[g] = g * g; barrier(CLK_LOCAL_MEM_FENCE); r = t[3 - g];"
    assert results(exchange, items=4) == [9, 4, 1, 0]
    assert results("r = sub_group_reduce_add(g);", items=4) == [1, 1, 5, 5]
    assert results("r = work_group_scan_exclusive_add(g);", items=4) == [0, 0, 1, 3]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("r = 2147483647 + 1;", "overflow"),
        ("r = 1 / r;", "division"),
        ("r = (char)300.0f;", "does not fit"),
        ("int x; r = x;", "unwritten"),
        ("int t[2][2] = {0}; r = t[0][2];", "bounds"),
        ("r = *dangling();", "bounds"),
        ("out[0] = 1;", "race"),
        ("local int t[2]; t[g] = 1; barrier(CLK_GLOBAL_MEM_FENCE); r = t[1 - g];", "race"),
        ("if (g) barrier(CLK_LOCAL_MEM_FENCE);", "diverges"),
        ("r = atomic_inc(&count);", "order"),
        ("r = 0.1f * 0.3f + 1;", "fused"),
        ("for (;;);", "too long"),
        ("r = min(1);", "arguments"),
        ("r = (1;", "expected"),
    ],
)
def test_no_result(body, reason):
    with pytest.raises(NoResult, match=reason):
        results(body, "global int count; int *dangling() { int x = 1; return &x; }", items=2)


def test_every_fragment_is_defined():
    for name in (name for family in templates.FAMILIES for name in family):
        random = Random(name)
        source = generator.generate(random, [name]).source()
        assert evaluate(source, generator.inputs(random)).steps, name


def test_it_imports_nothing_that_it_judges():
    for path in (ROOT / "spirvm/verify/hunt/oracle").rglob("*.py"):
        for module in re.findall(r"^\s*(?:from|import) (\S+)", path.read_text(), re.M):
            ours = module.startswith(("spirvm", "extinst", "frontends", "numpy"))
            assert not ours or module.startswith("spirvm.verify.hunt.oracle")
