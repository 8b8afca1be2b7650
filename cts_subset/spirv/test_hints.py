"""The extensions that only advise a compiler. None changes a result."""

import numpy as np
import pytest

from cts_subset.harness import Expectations, Module
from cts_subset.harness import types as t
from cts_subset.harness.types import f32, u8, u32

# By capability: what is decorated, and with what.
DECORATIONS = {
    "CacheControlsINTEL": ("pointer", "CacheControlLoadINTEL 0 UncachedINTEL"),
    "FPFastMathModeINTEL": ("sum", "FPFastMathMode AllowReassoc"),
    "FPGAArgumentInterfacesALTERA": ("parameter", "StableKernelArgumentALTERA"),
    "FPGABufferLocationALTERA": ("parameter", "BufferLocationALTERA 1"),
    "FPGAClusterAttributesALTERA": ("kernel", "StallEnableALTERA"),
    "FPGAClusterAttributesV2ALTERA": ("kernel", "StallFreeALTERA"),
    "FPGADSPControlALTERA": ("kernel", "MathOpDSPModeALTERA 1 0"),
    "FPGAInvocationPipeliningAttributesALTERA": ("kernel", "InitiationIntervalALTERA 2"),
    "FPGALatencyControlALTERA": ("pointer", "LatencyControlLabelALTERA 3"),
    "FPGAMemoryAccessesALTERA": ("pointer", "BurstCoalesceALTERA"),
    "FPGAMemoryAttributesALTERA": ("variable", "NumbanksALTERA 4"),
    "GlobalVariableFPGADecorationsALTERA": ("variable", "ImplementInRegisterMapALTERA 1"),
    "GlobalVariableHostAccessINTEL": ("variable", 'HostAccessINTEL ReadINTEL "half"'),
    "LoopFuseALTERA": ("kernel", "!5907 1 0"),  # the assembler knows of no operands
    "RuntimeAlignedAttributeALTERA": ("parameter", "FuncParamAttr RuntimeAlignedALTERA"),
}
MODES = {
    "KernelAttributesINTEL": "MaxWorkgroupSizeINTEL 64 1 1",
    "FPGAKernelAttributesINTEL": "NumSIMDWorkitemsINTEL 4",
    "FPGAKernelAttributesv2INTEL": "RegisterMapInterfaceINTEL 0",
    "RegisterLimitsINTEL": "MaximumRegistersINTEL 128",
}


@pytest.mark.parametrize("capability", [*DECORATIONS, *MODES])
def test_decorations_and_modes(device, capability):
    e = Expectations(capability)
    k, data = e.k, e.buffer(f32, np.arange(40, dtype=np.float32))
    pointer, variable = k.at(data, e.id), e.module.variable(t.global_(f32), 0.5)
    total = k.op("FAdd", f32, k.load(pointer), k.load(variable))
    if capability in MODES:
        k.mode(MODES[capability])
    else:
        targets = {"kernel": k, "parameter": data, "pointer": pointer, "sum": total}
        target, decoration = DECORATIONS[capability]
        e.module.decorate(targets.get(target, variable), decoration)
    e.expect("sum", total, lambda i: i + 0.5)
    e.check(device)


@pytest.mark.parametrize(
    ("capability", "opcode"),
    [("ArithmeticFenceEXT", "ArithmeticFenceEXT"), ("FPGARegALTERA", "FPGARegALTERA")],
)
def test_copies(device, capability, opcode):
    e = Expectations(capability)
    e.expect("copy", e.k.op(opcode, f32, e.each(f32, range(40))), float)
    e.check(device)


def test_loop_and_function_controls(device):
    e = Expectations("UnstructuredLoopControlsINTEL", "FPGALoopControlsALTERA", "OptNoneEXT")
    k, (head, latch, done) = e.module.function(u32, u32, control="OptNoneEXT"), e.k.labels(3)
    count = k.variable(u32, k.const(u32, 0))
    k.begin(head)
    more = k.load(count) < k.parameters[0]
    k.do("LoopMerge", done, latch, "InitiationIntervalALTERA|NoFusionALTERA", 2)
    k.do("BranchConditional", more, latch, done)
    k.begin(latch)
    k.store(count, k.load(count) + 2)
    k.do("LoopControlINTEL", 1)
    k.jump(head)
    k.begin(done)
    k.do("ReturnValue", k.load(count))
    e.expect("rounded up", e.k.call(k, e.id), lambda i: i + i % 2)
    e.check(device)


def test_alias_scopes(device):
    e = Expectations("MemoryAccessAliasingINTEL")
    k, module, (domain, scope, scopes) = e.k, e.module, e.k.labels(3)
    module.add("annotations", "AliasDomainDeclINTEL", result=domain)
    module.add("annotations", "AliasScopeDeclINTEL", domain, result=scope)
    module.add("annotations", "AliasScopeListDeclINTEL", scope, result=scopes)
    pointer = k.at(e.buffer(u32, np.arange(40, dtype=np.uint32)), e.id)
    e.expect("loaded", k.op("Load", u32, pointer, "Aligned|NoAliasINTELMask", 4, scopes), int)
    e.check(device)


@pytest.mark.parametrize("storage", ["DeviceOnlyALTERA", "HostOnlyALTERA"])
def test_storage_classes_of_usm(device, storage):
    e = Expectations("USMStorageClassesALTERA")
    k, data = e.k, e.argument(t.Pointer(storage, u32), np.arange(40, dtype=np.uint32))
    plain = k.op("PtrCastToCrossWorkgroupALTERA", t.global_(u32), data)
    back = k.op("CrossWorkgroupCastToPtrALTERA", data.type, k.at(plain, e.id))
    e.expect("loaded", k.load(back), int)
    e.check(device)


def test_a_block_prefetch(device):
    e = Expectations(module=Module("SubgroupBufferPrefetchINTEL"))
    data = e.buffer(u8, np.arange(40, dtype=np.uint8))
    e.k.do("SubgroupBlockPrefetchINTEL", data, e.k.const(u32, 64))
    e.expect("loaded", e.k.load(data, e.id), int)
    e.check(device)
