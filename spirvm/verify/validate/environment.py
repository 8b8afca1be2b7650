"""The rules of the OpenCL SPIR-V environment, for a 3.1 device with every Khronos extension.

spirv-val has no target for OpenCL 3, and applies none of these without one.
"""

import re
from collections.abc import Callable
from graphlib import CycleError, TopologicalSorter

from spirvm.binary import Instruction
from spirvm.binary.grammar import enum_name, enum_values, opcode_name
from spirvm.verify.validate.rules import POINTERS, Rule, View

Test = Callable[[View, Instruction], object]

_GRAPHICS = "Matrix Shader Geometry Tessellation VulkanMemoryModel PhysicalStorageBufferAddresses"
_ARBITRARY_WIDTHS = "ArbitraryPrecisionIntegers"
_ROUNDED = "OpConvert(FTo[US]|[US]ToF)|OpFConvert|OpSpecConstantOp|OpDecorationGroup"
_GROUP_ARITHMETIC = "([IF](Add|Mul)|[SUF]M(in|ax)|Bitwise(And|Or|Xor))"
_NUMBER = r"[if]\d+"
_FLOAT_ATOMICS = "OpAtomic(Load|Store|Exchange|F.*EXT)"

# By Dim, Depth and Arrayed: the number of components in a coordinate.
_IMAGES = {
    ("1D", 0, 0): 1,
    ("1D", 0, 1): 2,
    ("2D", 0, 0): 2,
    ("2D", 1, 0): 2,
    ("2D", 0, 1): 4,
    ("2D", 1, 1): 4,
    ("3D", 0, 0): 4,
    ("Buffer", 0, 0): 1,
}
_IMAGE_ACCESS = "OpImage(Read|Write|SampleExplicitLod)"
_BUILT_INS = {
    name: shape
    for shape, names in {
        "{size_t}x3": "GlobalSize GlobalInvocationId WorkgroupSize EnqueuedWorkgroupSize"
        " LocalInvocationId NumWorkgroups WorkgroupId GlobalOffset",
        "{size_t}": "GlobalLinearId LocalInvocationIndex",
        "i32": "WorkDim SubgroupSize SubgroupMaxSize NumSubgroups NumEnqueuedSubgroups SubgroupId"
        " SubgroupLocalInvocationId",
        "i32x4": "SubgroupEqMask SubgroupGeMask SubgroupGtMask SubgroupLeMask SubgroupLtMask",
    }.items()
    for name in names.split()
}
_COMPOSITES = ("OpTypeStruct", "OpTypeArray", "OpTypeVector")
_OBJECTS = ("OpTypeSampler", "OpTypeImage", "OpTypePipe", "OpTypeQueue")
_USM_STORAGE = ("DeviceOnlyALTERA", "HostOnlyALTERA")
_ARGUMENT_STORAGE = ("CrossWorkgroup", "Workgroup", "UniformConstant", *_USM_STORAGE)


def _literal_outside(at: int, kind: str, allowed: str) -> Test:
    return lambda _, i: enum_name(kind, i.operands[at]) not in allowed.split()


def _scope_outside(at: int, allowed: str) -> Test:
    """A scope that is not a plain constant passes."""
    return lambda view, i: view.enum("Scope", i.operands[at]) not in ("", *allowed.split())


def _value_unlike(at: int, shapes: str) -> Test:
    return lambda view, i: not re.fullmatch(shapes, view.shape_of(i.operands[at]))


def _odd_width(view: View, i: Instruction) -> bool:
    extended = any(name.startswith(_ARBITRARY_WIDTHS) for name in view.capabilities)
    return i.operands[0] not in (8, 16, 32, 64) and not extended


def _image_kind(image: Instruction) -> tuple[str, int, int]:
    return enum_name("Dim", image.operands[1]), image.operands[2], image.operands[3]


def _image_of(view: View, access: Instruction) -> Instruction | None:
    of = view[view[access.operands[0]].type_id]
    of = view[of.operands[0]] if of.op == "OpTypeSampledImage" else of
    return of if of.op == "OpTypeImage" and _image_kind(of) in _IMAGES else None


def _wrong_coordinate(view: View, i: Instruction) -> bool:
    if not (image := _image_of(view, i)):
        return False
    count = _IMAGES[_image_kind(image)]
    shapes = ("i32" if i.op == "OpImageWrite" else "[if]32") + f"x{count}" * (count > 1)
    return not re.fullmatch(shapes, view.shape_of(i.operands[1]))


def _wrong_texel(view: View, i: Instruction) -> bool:
    if not (image := _image_of(view, i)):
        return False
    texel = view.shape_of(i.operands[2] if i.op == "OpImageWrite" else i.result_id)
    depth = "(f16|f32)" + "(x4)?" * (i.op != "OpImageWrite")  # SPIR-V has a sample give four
    return not re.fullmatch(depth if image.operands[2] else "(f16|[if]32)x4", texel)


def _const_offset(_: View, i: Instruction) -> object:
    mask = [*i.operands[3 if i.op == "OpImageWrite" else 2 :], 0][0]
    return mask & enum_values("ImageOperands")["ConstOffset"]


def _wrong_atomic_type(view: View, i: Instruction) -> bool:
    shape = view.shape_of(i.operands[3] if i.op == "OpAtomicStore" else i.result_id)
    if re.fullmatch(r"f\d+", shape):
        return not re.fullmatch(_FLOAT_ATOMICS, i.op)
    return shape != "i32" and not (shape == "i64" and "Int64Atomics" in view.capabilities)


def _wrong_atomic_storage(view: View, i: Instruction) -> bool:
    return view.storage(i.operands[0]) not in (
        "Function",
        "Workgroup",
        "CrossWorkgroup",
        "Generic",
        *_USM_STORAGE,
    )


def _recursive(view: View, i: Instruction) -> bool:
    functions = view.reached_from(i.operands[1]) & view.spans.keys()
    calls = {each: view.uses[each] & functions for each in functions}
    try:
        TopologicalSorter(calls).prepare()
    except CycleError:
        return True
    return False


def _has_host_form(view: View, type_id: int) -> bool:
    """Arrays pass inside structs, as in OpenCL C, though the environment's list omits them."""
    seen, work = set(), [type_id]
    while work:
        of = view[work.pop()]
        if of.result_id not in seen:
            seen.add(of.result_id)
            if of.op in _COMPOSITES:
                work += of.operands if of.op == "OpTypeStruct" else of.operands[:1]
            elif of.op not in ("OpTypeInt", "OpTypeFloat", *POINTERS):
                return False
    return True


def _is_argument(view: View, parameter: Instruction) -> bool:
    id, op = parameter.result_id, view[parameter.type_id].op
    if view.storage(id) == "Function" and view.decoration(id, "ByVal") is not None:
        return _has_host_form(view, view.pointee(id))
    if op in POINTERS:
        return view.storage(id) in _ARGUMENT_STORAGE
    return op in _OBJECTS or (op != "OpTypeArray" and _has_host_form(view, parameter.type_id))


def _wrong_argument(view: View, i: Instruction) -> bool:
    parameters = [each for each in view.body(i.operands[1]) if each.op == "OpFunctionParameter"]
    if "DeviceEnqueue" in view.capabilities and parameters:
        # The translator makes an entry point of each block, which is given its captures first.
        del parameters[: view.storage(parameters[0].result_id) == "Generic"]
    return not all(_is_argument(view, each) for each in parameters)


def _wrong_chain_type(view: View, i: Instruction) -> bool:
    op = opcode_name(i.operands[0])
    if not op.endswith("AccessChain") or "Untyped" in op or not view.pointee(i.operands[1]):
        return False
    of = view[view.pointee(i.operands[1])]
    for index in i.operands[3 if "Ptr" in op else 2 :]:
        member = [*view[index].operands, 0][0] if of.op == "OpTypeStruct" else 0
        if of.op not in _COMPOSITES or member not in range(len(of.operands)):
            return True
        of = view[of.operands[member]]
    return of.result_id != view.pointee(i.result_id)


def _built_in(view: View, i: Instruction) -> str:
    decoration = view.decoration(i.result_id, "BuiltIn")
    return enum_name("BuiltIn", int(decoration[0])) if decoration else ""


def _wrong_built_in_type(view: View, i: Instruction) -> bool:
    wanted = _BUILT_INS.get(_built_in(view, i), "").format(size_t=view.size_t)
    return bool(wanted) and view.shape(view.pointee(i.result_id)) != wanted


# fmt: off
RULES = (
    Rule("execution-model", "OpEntryPoint", _literal_outside(0, "ExecutionModel", "Kernel"),
         "the execution model must be Kernel"),
    Rule("addressing-model", "OpMemoryModel",
         _literal_outside(0, "AddressingModel", "Physical32 Physical64"),
         "the addressing model must be Physical32 or Physical64"),
    Rule("memory-model", "OpMemoryModel", _literal_outside(1, "MemoryModel", "OpenCL"),
         "the memory model must be OpenCL"),
    Rule("graphics-capability", "OpCapability",
         lambda _, i: enum_name("Capability", i.operands[0]) in _GRAPHICS.split(),
         "no OpenCL environment has Shader or another capability for graphics"),
    Rule("integer-signedness", "OpTypeInt", lambda _, i: i.operands[1],
         "an integer type's signedness must be 0"),
    Rule("integer-width", "OpTypeInt", _odd_width,
         "an integer type must have 8, 16, 32 or 64 bits"),
    Rule("rounding-mode", "Op.*",
         lambda view, i: view.decoration(i.result_id, "FPRoundingMode")
         and not re.fullmatch(_ROUNDED, i.op),
         "only a conversion to or from a float may have an FPRoundingMode"),
    # A rule of SPIR-V itself, which spirv-val applies only inside functions.
    Rule("constant-chain", "OpSpecConstantOp", _wrong_chain_type,
         "a constant access chain must point to the type that its indexes lead to"),
    Rule("recursion", "OpEntryPoint", _recursive, "a kernel's call graph must have no cycle"),
    Rule("kernel-argument", "OpEntryPoint", _wrong_argument,
         "a kernel's arguments must be of types that a host can pass"),
    Rule("built-in-storage", "OpVariable",
         lambda view, i: _built_in(view, i) and view.storage(i.result_id) != "Input",
         "a built-in variable must be in the Input storage class"),
    Rule("built-in-type", "OpVariable", _wrong_built_in_type,
         "a built-in variable must have the type that the environment lists for it"),
    Rule("image-sampled-type", "OpTypeImage",
         lambda view, i: view[i.operands[0]].op != "OpTypeVoid",
         "an image's sampled type must be void"),
    Rule("image-kind", "OpTypeImage", lambda _, i: _image_kind(i) not in _IMAGES,
         "an image's Dim, Depth and Arrayed must be those of one of OpenCL's image types"),
    Rule("image-multisampled", "OpTypeImage",
         lambda _, i: i.operands[4] and _image_kind(i)[0] != "2D",
         "only a 2D image may be multisampled"),
    Rule("image-sampled", "OpTypeImage", lambda _, i: i.operands[5],
         "an image's Sampled operand must be 0"),
    Rule("image-format", "OpTypeImage", _literal_outside(6, "ImageFormat", "Unknown"),
         "an image's format must be Unknown"),
    Rule("image-access", "OpTypeImage", lambda _, i: len(i.operands) < 8,
         "an image type must have an access qualifier"),
    Rule("image-offset", _IMAGE_ACCESS, _const_offset,
         "image operands must not include ConstOffset"),
    Rule("image-coordinate", _IMAGE_ACCESS, _wrong_coordinate,
         "a coordinate must have the type that the environment lists for its image"),
    Rule("image-texel", _IMAGE_ACCESS, _wrong_texel,
         "a texel must be four halves, floats or ints, or one float for a depth image"),
    Rule("atomic-type", "OpAtomic(?!Flag).*", _wrong_atomic_type,
         "an atomic integer must have 32 bits, or 64 with the Int64Atomics capability"),
    Rule("atomic-storage", "OpAtomic.*", _wrong_atomic_storage,
         "an atomic's pointer must be Function, Workgroup, CrossWorkgroup or Generic"),
    Rule("atomic-scope", "OpAtomic.*", _scope_outside(1, "CrossDevice Device Workgroup Subgroup"),
         "an atomic's scope must be CrossDevice, Device, Workgroup or Subgroup"),
    Rule("fence-scope", "Op(Control|Memory)Barrier",
         _scope_outside(-2, "CrossDevice Device Workgroup Subgroup Invocation"),
         "a barrier's memory scope must be CrossDevice, Device, Workgroup, Subgroup or Invocation"),
    Rule("async-copy-scope", "OpGroup(AsyncCopy|WaitEvents)", _scope_outside(0, "Workgroup"),
         "the execution scope of an asynchronous copy or its wait must be Workgroup"),
    Rule("execution-scope",
         "OpControlBarrier|OpGroup(?!NonUniform|AsyncCopy|WaitEvents|.*Decorate).*",
         _scope_outside(0, "Workgroup Subgroup"),
         "an execution scope must be Workgroup or Subgroup"),
    Rule("non-uniform-scope", "OpGroupNonUniform(?!Partition|Quad.*KHR).*",
         _scope_outside(0, "Subgroup"),
         "the execution scope of a non-uniform instruction must be Subgroup"),
    Rule("clock-scope", "OpReadClockKHR", _scope_outside(0, "Device Workgroup Subgroup"),
         "a clock's scope must be Device, Workgroup or Subgroup"),
    Rule("sub-group-value", "OpGroupNonUniform(Shuffle.*|AllEqual|BroadcastFirst)",
         _value_unlike(1, _NUMBER),
         "the value of a shuffle, an AllEqual or a BroadcastFirst must be one integer or float"),
    Rule("broadcast-value", "OpGroup(NonUniform)?Broadcast", _value_unlike(1, _NUMBER + r"(x\d+)?"),
         "the value of a broadcast must be an integer, a float or a vector of them"),
    Rule("reduction-value", f"OpGroup(NonUniform)?{_GROUP_ARITHMETIC}(KHR)?",
         _value_unlike(2, _NUMBER),
         "the value of a reduction or a scan must be one integer or float"),
    Rule("logical-reduction-value", "OpGroup(NonUniform)?Logical.*", _value_unlike(2, "bool"),
         "the value of a logical reduction or scan must be one bool"),
)
# fmt: on
