"""Bit fields, bit counts and integer dot products."""

import pytest

from cts_subset.harness import types as t
from cts_subset.harness.elementwise import Case, check, core
from cts_subset.harness.inputs import draw

BITS = ("BitInstructions",)


def fields(u):
    def insert(base, new, offset, count):
        mask = (1 << count) - 1 << offset
        return base & ~mask | new << offset & mask

    def extract(signed):
        return lambda base, offset, count: count and t.Int(count, signed).wrap(base >> offset)

    for opcode, arity, oracle in (
        ("BitFieldInsert", 2, insert),
        ("BitFieldUExtract", 1, extract(False)),
        ("BitFieldSExtract", 1, extract(True)),
    ):
        # Offset and count are scalars, even for a vector.
        for type in (u, u.times(3)):

            def row(rng, type=type, arity=arity):
                offset = rng.choice((0, u.width, *(rng.randint(0, u.width) for _ in range(4))))
                room = u.width - offset
                count = rng.choice((0, room, room, *(rng.randint(0, room) for _ in range(4))))
                return (*(draw(type, rng) for _ in range(arity)), offset, count)

            def each(*row, oracle=oracle):
                return [oracle(*values, *row[-2:]) for values in zip(*row[:-2], strict=True)]

            yield Case(
                opcode,
                core(opcode),
                type,
                (*[type] * arity, t.u32, t.u32),
                oracle if type == u else each,
                defined=lambda *row: row[-2] + row[-1] <= u.width,
                draw=row,
                widths=(1,),
                capabilities=BITS,
            )


@pytest.mark.parametrize("type", t.UNSIGNED, ids=repr)
def test_bit_fields(device, thorough, type):
    check(device, fields(type), thorough)


@pytest.mark.parametrize("types", [t.UNSIGNED, (t.Int(4), t.Int(33))], ids=["ordinary", "odd"])
def test_bit_count_and_reverse(device, thorough, types):
    cases = []
    for u in types:

        def reverse(a, width=u.width):
            return int(f"{a:0{width}b}"[::-1], 2)

        cases.append(Case("BitReverse", core("BitReverse"), u, (u,), reverse, capabilities=BITS))
        for result in dict.fromkeys((u, t.u32)):
            cases.append(Case("BitCount", core("BitCount"), result, (u,), int.bit_count))
    check(device, cases, thorough)


def dot_products(packed, width):
    capability = "DotProductInput4x8BitPacked" if packed else "DotProductInput4x8Bit"
    for opcode, *elements in (("SDot", t.i8, t.i8), ("UDot", t.u8, t.u8), ("SUDot", t.i8, t.u8)):
        result = t.Int(width, opcode != "UDot")

        def dot(*vectors, elements=elements):
            if packed:
                vectors = [
                    [element.wrap(word >> shift) for shift in (0, 8, 16, 24)]
                    for element, word in zip(elements, vectors, strict=True)
                ]
            return sum(a * b for a, b in zip(*vectors, strict=True))

        def accumulate(a, b, c, dot=dot, result=result):
            return result.clamp(dot(a, b) + c)

        operands = (t.u32, t.u32) if packed else tuple(e.times(4) for e in elements)
        literals = ["PackedVectorFormat4x8Bit"] * packed
        shared = {"widths": (1,), "capabilities": ("DotProduct", capability)}
        yield Case(opcode, core(opcode, *literals), result, operands, dot, **shared)
        if width >= 32:  # a product that overflows before the last addition is undefined
            emit = core(opcode + "AccSat", *literals)
            yield Case(opcode + "AccSat", emit, result, (*operands, result), accumulate, **shared)


@pytest.mark.parametrize("packed", [False, True], ids=["vectors", "packed"])
def test_dot_products(device, thorough, packed):
    check(device, [case for w in (16, 32, 64) for case in dot_products(packed, w)], thorough)
