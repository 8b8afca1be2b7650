"""What is undefined about cooperative matrices. No compiler of OpenCL C emits them."""

import numpy as np
import pytest

import spirvm
from cts_subset.cooperative_matrix.matrices import A, B, Matrices
from cts_subset.harness.types import i8, u32
from spirvm.diagnostics import Kind

SHAPE = (3, 4)
ONES = np.ones((2, *SHAPE), int)


def load(m, offset=0, stride=4):
    k = m.k
    pointer = k.at(m.own(u32, ONES.astype(np.uint32)), offset)
    layout = k.const(u32, 0), k.coerce(u32, stride)
    return k.op("CooperativeMatrixLoadKHR", m.type(u32, SHAPE), pointer, *layout)


def part_of_the_group(m):
    with m.k.when((m.k.local_id() & 1).eq(0)):
        load(m)


def past_the_length(m):
    second = m.k.op("CompositeExtract", u32, load(m), 1)  # which four lanes of eight have
    with m.k.when(second.eq(0)):
        m.k.do("Return")


def a_product_too_large_to_saturate(m):
    values = m.load(i8, ONES * 100, A), m.load(i8, np.ones((2, 4, 4)), B), m.load(i8, ONES)
    of = m.type(i8, SHAPE)
    m.store(
        i8, m.k.op("CooperativeMatrixMulAddKHR", of, *values, "SaturatingAccumulationKHR"), SHAPE
    )


def an_undefined_factor(m):
    values = m.load(u32, ONES, A), m.k.op("Undef", m.type(u32, (4, 4), B)), m.load(u32, ONES)
    m.store(u32, m.k.op("CooperativeMatrixMulAddKHR", m.type(u32, SHAPE), *values), SHAPE)


def divide(m, divisor):
    m.store(u32, m.k.op("UDiv", m.type(u32, SHAPE), load(m), m.load(u32, divisor)), SHAPE)


@pytest.mark.parametrize(
    ("write", "kind"),
    [
        (lambda m: divide(m, ONES), None),
        (lambda m: divide(m, ONES * 0), Kind.DIVISION_BY_ZERO),
        (lambda m: load(m, stride=5), Kind.OUT_OF_BOUNDS),
        (lambda m: load(m, stride=m.k.local_id() & 1), Kind.SUB_GROUP_MISUSE),
        (part_of_the_group, Kind.SUB_GROUP_MISUSE),
        (past_the_length, Kind.UNINITIALIZED),
        (a_product_too_large_to_saturate, Kind.UNINITIALIZED),
        (an_undefined_factor, Kind.UNINITIALIZED),
    ],
)
def test_findings(run, write, kind):
    write(m := Matrices(8))
    findings = run(m.module.text(), *m.arguments, items=m.items).findings
    assert [finding.kind for finding in findings] == [kind] * bool(kind)


def test_shapes_must_agree(run):
    m = Matrices(8)
    values = m.load(u32, ONES, A), m.load(u32, ONES, B), m.load(u32, ONES)
    m.k.op("CooperativeMatrixMulAddKHR", m.type(u32, SHAPE), *values)
    with pytest.raises(spirvm.InvalidModule, match="unlike shapes"):
        run(m.module.text(), *m.arguments, items=m.items)
