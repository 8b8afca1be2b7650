"""Debug instructions, decorations, versions and the clock."""

import numpy as np
import pytest

from cts_subset.harness import Expectations, Module
from cts_subset.harness import types as t
from cts_subset.harness.builder import DEVICE, SUBGROUP, WORKGROUP
from cts_subset.harness.types import f32, u32, u64


@pytest.mark.parametrize("version", ["1.0", "1.1", "1.2", "1.3", "1.4"])
def test_versions(device, version):
    e = Expectations(module=Module(version=version))
    e.expect("square", e.id * e.id, lambda i: i * i)
    e.check(device)


def test_debug_instructions_change_nothing(device):
    e = Expectations()
    k, module, file, pair = e.k, e.module, e.module.fresh(), t.Struct(u32, u32)
    module.add("strings", "String", '"sum.cl"', result=file)
    module.add("strings", "Source", "OpenCL_C", 300000, file, '"kernel void "')
    module.add("strings", "SourceContinued", '"test() {}"')
    module.add("strings", "SourceExtension", '"cl_khr_fp64"')
    module.add("names", "Name", e.id, '"größe\\"; x = 1"')
    module.add("names", "MemberName", pair, 1, '"second"')
    module.add("processed", "ModuleProcessed", '"by hand"')
    k.do("Line", file, 3, 7)
    value = k.op("CompositeConstruct", pair, e.id, e.id + 1)
    k.do("NoLine")
    k.do("Nop")
    e.expect("second", k.op("CompositeExtract", u32, value, 1), lambda i: i + 1)
    e.check(device)


def test_decorations_apply_through_a_group(device):
    e = Expectations()
    k, module, x = e.k, e.module, e.each(f32, [i * 10 + 0.25 for i in range(40)])
    rounding, packing, pair = module.fresh(), module.fresh(), t.Struct(t.u8, u32)
    module.decorate(rounding, "FPRoundingMode", "RTP")
    module.decorate(rounding, "SaturatedConversion")
    module.decorate(packing, "CPacked")
    for group in (rounding, packing):
        module.add("annotations", "DecorationGroup", result=group)
    results = [k.op("ConvertFToU", t.u8, x), k.op("ConvertFToS", t.i8, x)]
    module.add("annotations", "GroupDecorate", rounding, *results)
    module.add("annotations", "GroupDecorate", packing, pair)
    for result in results:
        e.expect("converted", result, lambda i, top=result.type.max: min(10 * i + 1, top))
    data = e.buffer(pair, np.arange(200, dtype=np.uint8))
    e.expect("packed", k.load(data, e.id, 0), lambda i: 5 * i)
    e.check(device)


@pytest.mark.parametrize(
    "opcode",
    [
        "DecorateId",
        "DecorateString",
        "MemberDecorate",
        "MemberDecorateString",
        "GroupMemberDecorate",
    ],
)
def test_hints_change_nothing(device, opcode):
    e = Expectations()
    k, module, pair, group = e.k, e.module, t.Struct(u32, u32), e.module.fresh()
    data = e.buffer(pair, np.arange(80, dtype=np.uint32))
    if opcode == "GroupMemberDecorate":
        module.decorate(group, "Volatile")
        module.add("annotations", "DecorationGroup", result=group)
    operands = {
        "DecorateId": (data, "AlignmentId", k.const(u32, 8)),
        "DecorateString": (k.variable(u32), "UserSemantic", '"note"'),
        "MemberDecorate": (pair, 1, "Volatile"),
        "MemberDecorateString": (pair, 1, "UserSemantic", '"note"'),
        "GroupMemberDecorate": (group, pair, 1),
    }
    module.add("annotations", opcode, *operands[opcode])
    e.expect("second", k.load(data, e.id, 1), lambda i: 2 * i + 1)
    e.check(device)


def test_promises_that_are_kept(device):
    e = Expectations()
    k, data = e.k, e.buffer(f32, np.arange(40, dtype=np.float32))
    for decoration in ("Alignment 4", "MaxByteOffset 160", "Restrict", "FuncParamAttr NoWrite"):
        e.module.decorate(data, decoration)
    for flags in ("NotNaN", "NotInf", "NSZ", "AllowRecip", "Fast"):
        value = k.op("FAdd", f32, k.load(data, e.id), k.const(f32, 0.5))
        e.module.decorate(value, "FPFastMathMode", flags)
        e.expect(flags, value, lambda i: i + 0.5)
    e.check(device)


def test_the_clock_advances(device):
    e = Expectations("ShaderClockKHR")
    k, readings = e.k, []
    for scope in (DEVICE, WORKGROUP, SUBGROUP):
        first = k.op("ReadClockKHR", u64, scope)
        k.barrier()
        second = k.op("Bitcast", u64, k.op("ReadClockKHR", u32.times(2), scope))
        readings.append((e.expect("first", first), e.expect("second", second)))
    e.check(device, e.items)
    for first, second in readings:
        assert all(a < b for a, b in zip(first.got, second.got, strict=True))
