"""OpenCL.std's integer functions."""

import pytest

from cts_subset.harness import types as t
from cts_subset.harness.elementwise import Case, check, std
from cts_subset.harness.inputs import draw


def with_sign(type):
    width, prefix = type.width, "s_" if type.signed else "u_"
    for name, arity, oracle in (
        ("abs", 1, abs),
        ("abs_diff", 2, lambda a, b: abs(a - b)),
        ("add_sat", 2, lambda a, b: type.clamp(a + b)),
        ("sub_sat", 2, lambda a, b: type.clamp(a - b)),
        ("hadd", 2, lambda a, b: a + b >> 1),
        ("rhadd", 2, lambda a, b: a + b + 1 >> 1),
        ("max", 2, max),
        ("min", 2, min),
        ("mul_hi", 2, lambda a, b: a * b >> width),
        ("mad_hi", 3, lambda a, b, c: (a * b >> width) + c),
        ("mad_sat", 3, lambda a, b, c: type.clamp(a * b + c)),
    ):
        yield Case(prefix + name, std(prefix + name), type, (type,) * arity, oracle)
    name = prefix + "clamp"
    yield Case(name, std(name), type, (type,) * 3, lambda *v: sorted(v)[1], lambda x, a, b: a <= b)
    if width in (8, 16, 32):
        name, wide = prefix + "upsample", t.Int(2 * width, type.signed)
        yield Case(name, std(name), wide, (type, type.unsigned), lambda a, b: a << width | b)
    if width == 32:
        yield from products_of_24_bits(type, prefix)


def products_of_24_bits(type, prefix):
    short = t.Int(24, type.signed)
    for name, more in (("mul24", ()), ("mad24", (type,))):
        yield Case(
            prefix + name,
            std(prefix + name),
            type,
            (type, type, *more),
            lambda a, b, c=0: a * b + c,
            defined=lambda a, b, c=0: short.wrap(a) == a and short.wrap(b) == b,
            draw=lambda rng, more=more: tuple(draw(each, rng) for each in (short, short, *more)),
        )


def without_sign(type):
    width = type.width
    for name, arity, oracle in (
        ("clz", 1, lambda a: width - a.bit_length()),
        ("ctz", 1, lambda a: (a & -a).bit_length() - 1 if a else width),
        ("popcount", 1, int.bit_count),
        ("rotate", 2, lambda a, n: a << n % width | a >> width - n % width),
    ):
        yield Case(name, std(name), type, (type,) * arity, oracle)


@pytest.mark.parametrize("type", [*t.SIGNED, *t.UNSIGNED], ids=repr)
def test_functions(device, thorough, type):
    check(device, [*with_sign(type), *([] if type.signed else without_sign(type))], thorough)


@pytest.mark.parametrize("width", [24, 33])
def test_what_optimisers_apply_to_odd_widths(device, thorough, width):
    # LLVM has intrinsics for these, which producers turn into OpenCL.std at any width.
    names = ("abs", "min", "max", "add_sat", "sub_sat", "clz", "ctz", "popcount")
    signed, unsigned = t.Int(width, True), t.Int(width)
    cases = [*with_sign(signed), *with_sign(unsigned), *without_sign(unsigned)]
    check(device, [case for case in cases if case.label.endswith(names)], thorough)
