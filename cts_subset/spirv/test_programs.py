"""Program-scope variables, constructors, linking, and built-ins left as imports."""

import numpy as np
import pytest

from cts_subset.harness import Expectations, Module
from cts_subset.harness import types as t
from cts_subset.harness.types import u32, u64

GLOBALS = "__opencl_c_program_scope_global_variables"


def test_a_constant_table_of_structures(device):
    e = Expectations()
    k, row = e.k, t.Struct(t.u8, t.f32.times(3), u64)
    table = k.array("UniformConstant", row, 4, [[n, [n, 0.5, -n], n << 40] for n in range(1, 5)])
    e.expect("vector", k.load(table, e.id & 3, 1), lambda i: [i % 4 + 1, 0.5, -(i % 4) - 1])
    e.expect("long", k.load(table, e.id & 3, 2), lambda i: i % 4 + 1 << 40)
    e.check(device)


def test_variables_last_as_long_as_their_program(device):
    device.require(GLOBALS)
    module = Module()
    counters = module.variable(t.global_(t.Array(u32, 4)), [1, 2, 3, 4])
    zeroed = module.variable(t.global_(u32), None)
    k = module.kernel("step", t.global_(u32))
    i = k.global_id()
    k.store(counters, 0, i, k.load(counters, 0, i) * 2 + k.load(zeroed))
    k.store(k.parameters[0], i, k.load(counters, 0, i))
    first, second, got = device.build(module), device.build(module), np.zeros(4, np.uint32)
    for program, factor in ((first, 2), (first, 4), (second, 2), (first, 8)):
        device.run(program, "step", got, global_size=4)
        assert got.tolist() == [factor * n for n in (1, 2, 3, 4)]


@pytest.mark.parametrize("chain", ["InBoundsPtrAccessChain", "PtrAccessChain"])
def test_addresses_in_initialisers(device, chain):
    device.require(GLOBALS)
    e = Expectations()
    k, module, pointer = e.k, e.module, t.global_(u32)
    array = module.variable(t.global_(t.Array(u32, 4)), [10, 20, 30, 40])
    third = module.declare(
        "SpecConstantOp", pointer, chain, array, k.const(u32, 0), k.const(u32, 2)
    )
    first = module.declare("SpecConstantOp", pointer, "Bitcast", array)
    both = module.declare("SpecConstantComposite", t.Array(pointer, 2), third, first)
    table = module.variable(t.global_(both.type), both)
    e.expect("pointee", k.load(k.load(table, 0, e.id & 1), 1), lambda i: 20 if i & 1 else 40)
    address = module.declare("SpecConstantOp", u64, "ConvertPtrToU", third)
    e.expect("address", address - k.op("ConvertPtrToU", u64, array), 8)
    e.check(device)


def test_a_constructor_runs_once_before_any_kernel(device):
    device.require("__opencl_c_program_scope_global_variables", "cl_ext_cxx_for_opencl")
    e = Expectations()
    value = e.module.variable(t.global_(u32), 1)
    e.expect("constructed", e.k.load(value), 42)
    constructor = e.module.kernel("construct")
    constructor.mode("Initializer")
    constructor.store(value, constructor.load(value) + 41)
    program = device.build(e.module)
    for _ in range(2):
        e.check(device, program=program)


def link(device, *modules):
    cl, programs = device.cl, []
    for module in modules:
        programs.append(cl.clCreateProgramWithIL(device.context, device.assemble(module)))
        cl.clCompileProgram(programs[-1], None, "")
    return cl.clLinkProgram(device.context, None, "", programs)


def define_triple(module, linkage):
    f = module.function(u32, u32)
    module.link(f, "triple", linkage)
    if linkage != "Import":
        f.do("ReturnValue", f.parameters[0] * 3)
    return f


def test_linking_a_function_and_a_variable(device):
    library, e = Module(), Expectations()
    define_triple(library, "Export")
    library.link(library.variable(t.constant(u32), 500), "offset", "Export")
    offset = e.module.variable(t.constant(u32))
    e.module.link(offset, "offset", "Import")
    result = e.k.call(define_triple(e.module, "Import"), e.id) + e.k.load(offset)
    e.expect("result", result, lambda i: 3 * i + 500)
    e.check(device, program=link(device, e.module, library))


def test_linking_two_copies_of_an_inline_function(device):
    library, e = Module(), Expectations()
    for module in (library, e.module):
        module.extensions.add("SPV_KHR_linkonce_odr")
    define_triple(library, "LinkOnceODR")
    e.expect("result", e.k.call(define_triple(e.module, "LinkOnceODR"), e.id), lambda i: 3 * i)
    e.check(device, program=link(device, e.module, library))


def test_built_ins_that_llvm_leaves_as_imports(device):
    e = Expectations()
    k = e.k

    def call(name, returns, *arguments):
        f = e.module.function(returns, *(argument.type for argument in arguments))
        e.module.link(f, name, "Import")
        return k.call(f, *arguments)

    cell, minus_one = k.at(e.buffer(u32, np.full(40, 5, np.uint32)), e.id), k.const(u32, -1)
    # Each returns what the one before it left. Only the mangling tells int from uint.
    for name, operands, old in (
        ("_Z10atomic_incPU3AS1Vi", [], 5),
        ("_Z10atomic_minPU3AS1Vjj", [minus_one], 6),
        ("_Z10atomic_minPU3AS1Vii", [minus_one], 6),
        ("_Z10atomic_maxPU3AS1Vjj", [k.const(u32, 3)], -1),
        ("_Z10atomic_maxPU3AS1Vii", [k.const(u32, 3)], -1),
        ("_Z8atom_decPU3AS1Vj", [], 3),
        ("_Z11atomic_xchgPU3AS1Vii", [k.const(u32, 9)], 2),
    ):
        e.expect(name, call(name, u32, cell, *operands), old)
    call("_Z9mem_fencej", t.void, k.const(u32, 2))
    e.expect("left", k.load(cell), 9)
    number = e.each(u32, [u32.wrap(-i) for i in range(40)])
    e.expect("from int", call("_Z14convert_doublei", t.f64, number), lambda i: -i)
    e.expect("from uint", call("_Z14convert_doublej", t.f64, number), lambda i: u32.wrap(-i))
    big = e.each(u64, [(1 << 53) + 1] * 40)
    e.expect("upwards", call("_Z18convert_double_rtpm", t.f64, big), 2.0**53 + 2)
    e.check(device)
