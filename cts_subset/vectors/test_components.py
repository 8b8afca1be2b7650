"""Taking vectors apart and putting them together."""

import itertools
from dataclasses import replace

import pytest

from cts_subset.harness import types as t
from cts_subset.harness.elementwise import Case, check, core, std
from cts_subset.harness.inputs import draw


def case(label, emit, result, operands, oracle, rows=None):
    return Case(label, emit, result, operands, oracle, draw=rows, widths=(1,))


def components(element, n):
    vector, last = element.times(n), n - 1

    def replaced(values, value, index=last):
        return [*values[:index], value, *values[index + 1 :]]

    def indexed(*types):
        return lambda rng: (*(draw(type, rng) for type in types), rng.randrange(n))

    def insert(k, type, values, value):
        return k.op("CompositeInsert", type, value, values, last)

    yield case(
        "CompositeExtract", core("CompositeExtract", last), element, (vector,), lambda v: v[-1]
    )
    yield case("CompositeInsert", insert, vector, (vector, element), replaced)
    yield case("CopyObject", core("CopyObject"), vector, (vector,), list)
    for opcode, result, operands, oracle in (
        ("VectorExtractDynamic", element, (vector,), list.__getitem__),
        ("VectorInsertDynamic", vector, (vector, element), replaced),
    ):
        index = t.u32 if n % 8 else t.u64
        dynamic = case(opcode, core(opcode), result, (*operands, index), oracle, indexed(*operands))
        yield replace(dynamic, defined=lambda *row: row[-1] < n)
    picks = [n + 1, 0, last, n]
    yield case(
        "VectorShuffle",
        core("VectorShuffle", *picks),
        element.times(4),
        (vector, element.times(2)),
        lambda a, b: [(a + b)[pick] for pick in picks],
    )


@pytest.mark.parametrize(
    ("element", "n"),
    [(t.u8, 16), (t.u16, 8), (t.u64, 2), (t.f16, 4), (t.f32, 3), (t.f64, 2), (t.boolean, 4)],
    ids=lambda value: "bool" if value is t.boolean else repr(value),
)
def test_components(device, thorough, element, n):
    check(device, components(element, n), thorough)


@pytest.mark.parametrize("nested", [False, True], ids=["scalars", "vectors and scalars"])
def test_construction(device, thorough, nested):
    operands = (t.f32, t.f32.times(2), t.f32) if nested else (t.f32,) * 4

    def oracle(*parts):
        return [x for part in parts for x in (part if isinstance(part, list) else [part])]

    construct = case(
        "CompositeConstruct", core("CompositeConstruct"), t.f32.times(4), operands, oracle
    )
    check(device, [construct], thorough)


@pytest.mark.parametrize("name", ["shuffle", "shuffle2"])
def test_shuffles(device, thorough, name):
    def oracle(*operands):
        *vectors, mask = operands
        pool = list(itertools.chain(*vectors))
        return [pool[index % len(pool)] for index in mask]

    cases = []
    for element, m, n in (
        (t.u8, 16, 4),
        (t.f16, 2, 2),
        (t.f32, 4, 8),
        (t.u32, 8, 2),
        (t.f64, 2, 16),
    ):
        operands = (*[element.times(m)] * (1 + (name == "shuffle2")), t.Int(element.width).times(n))
        cases.append(case(name, std(name), element.times(n), operands, oracle))
    check(device, cases, thorough)
