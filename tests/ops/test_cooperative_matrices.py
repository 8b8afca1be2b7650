"""What is undefined about cooperative matrices, and the translator's form of them."""

import subprocess

import numpy as np
import pytest

import frontends
import spirvm
from cts_subset.cooperative_matrix.matrices import A, B, Matrices
from cts_subset.harness.types import i8, u32
from spirvm.diagnostics import Kind
from tests.support import Out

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
    with pytest.raises(spirvm.InvalidModule, match="mismatched shapes"):
        run(m.module.text(), *m.arguments, items=m.items)


def test_the_translators_output_from_llvm_ir(run, tmp_path):
    a, b, c = (f'target("spirv.CooperativeMatrixKHR", float, 3, 4, 4, {use})' for use in range(3))
    pointer, load = "ptr addrspace(1)", "@_Z32__spirv_CooperativeMatrixLoadKHRPU3AS1fi"
    fill, multiply = "@_Z26__spirv_CompositeConstructf", "@_Z34__spirv_CooperativeMatrixMulAddKHR"
    mangled = "PU3AS143__spirv_CooperativeMatrixKHR__float_3_4_4_2"
    store = f"@_Z33__spirv_CooperativeMatrixStoreKHRPU3AS1f{mangled}ili"
    (tmp_path / "k.ll").write_text(f"""target triple = "spir64-unknown-unknown"
    define spir_kernel void @k({pointer} %in, {pointer} %out) {{
        %a = call spir_func {a} {load}l({pointer} %in, i32 0, i64 4)
        %b = call spir_func {b} {load}m({pointer} %in, i32 1, i64 4)
        %c = call spir_func {c} {fill}(float 1.0)
        %d = call spir_func {c} {multiply}({a} %a, {b} %b, {c} %c, i32 0)
        call spir_func void {store}({pointer} %out, {c} %d, i32 0, i64 4, i32 0)
        ret void
    }}
    declare spir_func {a} {load}l({pointer}, i32, i64)
    declare spir_func {b} {load}m({pointer}, i32, i64)
    declare spir_func {c} {fill}(float)
    declare spir_func {c} {multiply}({a}, {b}, {c}, i32)
    declare spir_func void {store}({pointer}, {c}, i32, i64, i32)""")
    tools = frontends.find_producer("translator")
    for line in (
        f"{tools.clang} -w --target=spir64 -c -emit-llvm k.ll -o k.bc",
        f"{tools.translator} --spirv-ext=+SPV_KHR_cooperative_matrix k.bc -o k.spv",
    ):
        subprocess.run(line.split(), cwd=tmp_path, check=True, timeout=120)
    x = np.arange(16, dtype=np.float32).reshape(4, 4)
    ran = run((tmp_path / "k.spv").read_bytes(), x, Out(np.float32, (4, 4)), items=8)
    assert (ran.findings, ran.outputs[0].tolist()) == ([], (x @ x.T + 1).tolist())
