"""Turns the OpenCL C built-ins that compilers leave as calls of imports into instructions."""

import re
from collections.abc import Callable, Iterable
from functools import partial

from spirvm.binary.grammar import enum_values
from spirvm.diagnostics.events import Scope, Semantics
from spirvm.diagnostics.text import quoted
from spirvm.ir import types
from spirvm.ir.ssa import Body, Function, Node
from spirvm.ir.types import VOID, Float, Int, Space, Type, scalar_of

_INT = Int(32)
_MANGLED = r"_Z(\d{1,3})(\w+)"
_UNSIGNED = r"(?:Dv\d+_|P(?:U3AS\d)?[VK]*(?:U7_Atomic)?)?[htjm]"
# OpenCL C's enumerations, as clang numbers them.
_SCOPES = (Scope.INVOCATION, Scope.WORKGROUP, Scope.DEVICE, Scope.CROSS_DEVICE, Scope.SUBGROUP)
_ORDERS = (
    0,
    Semantics.ACQUIRE,
    Semantics.ACQUIRE,
    Semantics.RELEASE,
    Semantics.ACQUIRE_RELEASE,
    Semantics.SEQUENTIALLY_CONSISTENT,
)
_MEMORIES = (Semantics.WORKGROUP_MEMORY, Semantics.CROSS_WORKGROUP_MEMORY, Semantics.IMAGE_MEMORY)
_FENCES = [sum(bit for at, bit in enumerate(_MEMORIES) if flags >> at & 1) for flags in range(8)]
_CL_R = 0x10B0  # the first channel order; SPIR-V counts them from 0
_LOD = 0x2


class Rewrite:
    """The instructions that replace one call. The last gives its result."""

    def __init__(self, call: Node, parameters: str) -> None:
        self.call, self.arguments = call, call.inputs
        self.unsigned = bool(re.match(_UNSIGNED, parameters))  # the first parameter, or its pointee
        self.nodes: list[Node] = []

    def take(self, least: int, most: int = 0) -> list[Node]:
        fits = least <= len(self.arguments) <= max(least, most)
        self.call.require(fits, "calls a built-in with the wrong number of arguments")
        return self.arguments

    def emit(self, op: str, of: Type, *operands: Node | int) -> Node:
        node = self.call.beside(op, of, operands)
        self.nodes.append(node)
        return node

    def lookup(self, table: Iterable[int], index: Node, plus: int = 0) -> Node:
        """An entry of a table of integers. An index past its end gives the last."""
        entries = [int(entry) | plus for entry in table]
        if index.literal is not None:
            return _constant(entries[min(index.literal, len(entries) - 1)])
        of, found = index.type, _constant(entries[-1])
        self.call.require(isinstance(of, Int))
        for at, entry in enumerate(entries[:-1]):
            here = self.emit("OpIEqual", types.BOOL, index, _constant(at, of))
            found = self.emit("OpSelect", _INT, here, _constant(entry), found)
        return found


def _constant(bits: int, of: Type = _INT) -> Node:
    return Node("OpConstant", of, [int(bits)])


def _atomic(signed: str, unsigned: str, floating: str, values: int, new: bool, to: Rewrite) -> None:
    """OpenCL 1's atomics are relaxed. The `new` ones are sequentially consistent by default."""
    arguments = to.take(1 + values, 1 + values + 2 * new)
    order, scope = (*arguments[1 + values :], None, None)[:2]
    op = floating if isinstance(to.call.type, Float) else unsigned if to.unsigned else signed
    to.emit(
        f"OpAtomic{op}",
        to.call.type,
        arguments[0],
        to.lookup(_SCOPES, scope) if scope else _constant(Scope.DEVICE),
        to.lookup(_ORDERS, order) if order else _constant(_ORDERS[-1] * new),
        *arguments[1 : 1 + values],
    )


def _fence(order: Semantics, to: Rewrite) -> None:
    semantics = to.lookup(_FENCES, to.take(1)[0], int(order))
    to.emit("OpMemoryBarrier", VOID, _constant(Scope.WORKGROUP), semantics)


def _sub_group_barrier(to: Rewrite) -> None:
    flags, *scope = to.take(1, 2)
    semantics = to.lookup(_FENCES, flags, int(Semantics.SEQUENTIALLY_CONSISTENT))
    memory = to.lookup(_SCOPES, scope[0]) if scope else _constant(Scope.SUBGROUP)
    to.emit("OpControlBarrier", VOID, _constant(Scope.SUBGROUP), memory, semantics)


def _work_group_bits(op: str, operation: int, logical: bool, to: Rewrite) -> None:
    """Translator 19 leaves these as imports. A logical one is the bitwise one of 0s and 1s."""
    (value,), of = to.take(1), to.call.type
    if logical:
        is_true = to.emit("OpINotEqual", types.BOOL, value, _constant(0, of))
        value = to.emit("OpSelect", of, is_true, _constant(1, of), _constant(0, of))
    to.emit(f"OpGroupBitwise{op}KHR", of, _constant(Scope.WORKGROUP), operation, value)


def _get_fence(to: Rewrite) -> None:
    semantics = to.emit("OpGenericPtrMemSemantics", to.call.type, *to.take(1))
    to.emit("OpShiftRightLogical", to.call.type, semantics, _constant(8))


def _cast(space: Space, to: Rewrite) -> None:
    to.emit("OpGenericCastToPtrExplicit", to.call.type, *to.take(1), int(space))


def _convert(mode: str, to: Rewrite) -> None:
    (value,) = to.take(1)
    if value.type == to.call.type:
        to.emit("OpCopyObject", to.call.type, value)
        return
    from_integer = "OpConvertUToF" if to.unsigned else "OpConvertSToF"
    op = "OpFConvert" if isinstance(scalar_of(value.type), Float) else from_integer
    converted = to.emit(op, to.call.type, value)
    converted.decorations = {"FPRoundingMode": [enum_values("FPRoundingMode")[mode]]}


def _read_image(to: Rewrite) -> None:
    image, *rest = to.take(2, 4)
    if not isinstance(rest[0].type, types.Opaque):
        to.emit("OpImageRead", to.call.type, image, *to.take(2)[1:])
        return
    sampler, coordinate, *lod = to.take(3, 4)[1:]
    of = types.Opaque("SampledImage", (image.type,), rest[0].type.bits)
    sampled = to.emit("OpSampledImage", of, image, sampler)
    level = lod[0] if lod else _constant(0, Float(32))
    to.emit("OpImageSampleExplicitLod", to.call.type, sampled, coordinate, _LOD, level)


def _channel_order(to: Rewrite) -> None:
    order = to.emit("OpImageQueryOrder", to.call.type, *to.take(1))
    to.emit("OpIAdd", to.call.type, order, _constant(_CL_R))


# The opcodes for signed integers, unsigned ones and floats, and the number of value operands.
_ATOMICS = {
    "inc": ("IIncrement", "IIncrement", "IIncrement", 0),
    "dec": ("IDecrement", "IDecrement", "IDecrement", 0),
    "xchg": ("Exchange", "Exchange", "Exchange", 1),
    "min": ("SMin", "UMin", "FMinEXT", 1),
    "max": ("SMax", "UMax", "FMaxEXT", 1),
}
BUILT_INS: dict[str, Callable[[Rewrite], None]] = {
    **{
        f"{prefix}_{name}": partial(_atomic, *row, False)
        for name, row in _ATOMICS.items()
        for prefix in ("atom", "atomic")
    },
    **{
        f"atomic_fetch_{name}{suffix}": partial(_atomic, *_ATOMICS[name], True)
        for name in ("min", "max")
        for suffix in ("", "_explicit")
    },
    **{
        f"convert_{name}{count}{suffix}": partial(_convert, suffix[1:].upper() or "RTE")
        for name in ("half", "double")
        for count in ("", 2, 3, 4, 8, 16)
        for suffix in ("", "_rte", "_rtz", "_rtp", "_rtn")
    },
    **{
        f"work_group_{name}_{kind}{op.lower()}": partial(_work_group_bits, op, at, bool(kind))
        for at, name in enumerate(("reduce", "scan_inclusive", "scan_exclusive"))
        for kind in ("", "logical_")
        for op in ("And", "Or", "Xor")
    },
    "mem_fence": partial(_fence, Semantics.ACQUIRE_RELEASE),
    "read_mem_fence": partial(_fence, Semantics.ACQUIRE),
    "write_mem_fence": partial(_fence, Semantics.RELEASE),
    "sub_group_barrier": _sub_group_barrier,
    "get_fence": _get_fence,
    "__to_global": partial(_cast, Space.GLOBAL),
    "__to_local": partial(_cast, Space.LOCAL),
    "__to_private": partial(_cast, Space.PRIVATE),
    "read_imageh": _read_image,
    "get_image_channel_order": _channel_order,
}


def demangle(symbol: str) -> tuple[str, str]:
    """A plain function's name, and its parameters as Itanium's ABI mangles them."""
    match = re.fullmatch(_MANGLED, symbol)
    return (match[2][: int(match[1])], match[2][int(match[1]) :]) if match else (symbol, "")


def _expand(call: Node, callee: Function) -> list[Node]:
    name, parameters = demangle(callee.name)
    if name not in BUILT_INS or not (parameters or name.startswith("__")):
        known_as = f" ({quoted(name)})" if parameters else ""
        raise call.unsupported(
            f"calls {quoted(callee.name)}{known_as}, which the module imports and nothing defines."
            " Link the module that exports it. `spirvm cc` gives a C99 inline function its body,"
            " as does clang's -fgnu89-inline"
        )
    rewrite = Rewrite(call, parameters)
    BUILT_INS[name](rewrite)
    *steps, last = rewrite.nodes
    call.require(last.type == call.type, "calls a built-in with the wrong type of result")
    call.op, call.operands, call.decorations = last.op, last.operands, last.decorations
    return [*steps, call]


def resolve_imports(body: Body) -> None:
    """Raises Unsupported for an import that is no built-in."""
    for block in body.blocks:
        nodes, block.nodes = block.nodes, []
        for node in nodes:
            callee = node.operands[0] if node.op == "OpFunctionCall" else None
            if isinstance(callee, Function) and not callee.defined:
                block.nodes += _expand(node, callee)
            else:
                block.nodes.append(node)
