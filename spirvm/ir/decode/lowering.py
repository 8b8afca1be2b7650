"""Rewrites the instructions of extensions as ordinary ones, which later readers already know."""

from collections.abc import Callable

from spirvm.ir import types
from spirvm.ir.ssa import Node, Operand
from spirvm.ir.types import BOOL, VOID, BFloat16, Float, Int, Pointer, Type, Vector, scalar_of

_FLOAT = Float(32)


class Lowering:
    """The steps that one node now needs before it. The node itself is changed in place."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.steps: list[Node] = []

    def emit(self, op: str, of: Type, *operands: Operand) -> Node:
        self.steps.append(step := self.node.beside(op, of, operands))
        return step

    def become(self, op: str, *operands: Operand) -> None:
        self.node.op, self.node.operands = op, list(operands)

    def value(self, position: int) -> Node:
        return self.node.operand(position, Node)

    def pointing_to(self, pointee: Type, value: Node) -> Node:
        """A pointer, or a vector of them, with another pointee."""
        pointer = _pointers(value.type) or value.type
        if not isinstance(pointer, Pointer):
            raise self.node.invalid("has an operand that is not a pointer")
        cast = Pointer(pointer.space, pointee, pointer.bits)
        if isinstance(value.type, Vector):
            return self.emit("OpCopyObject", Vector(cast, value.type.count), value)
        return self.emit("OpBitcast", cast, value)

    def component(self, value: Node, index: int) -> Node:
        """Of a vector. A scalar stands for each of them."""
        if not isinstance(of := value.type, Vector):
            return value
        part = self.emit("OpCompositeExtract", of.element, value, index)
        return self.emit("OpConvertUToPtr", of.pointer, part) if of.pointer else part

    def address(self, value: Node) -> Node:
        of = value.type
        return self.emit("OpConvertPtrToU", of.address, value) if isinstance(of, Pointer) else value


def _pointers(of: Type) -> Pointer | None:
    return of.pointer if isinstance(of, Vector) else None


def _like(of: Type, element: Type) -> Type:
    return Vector(element, of.count) if isinstance(of, Vector) else element


def _copy(to: Lowering) -> None:
    to.become("OpCopyObject", to.value(0))


def _untyped_chain(to: Lowering) -> None:
    node = to.node
    base = to.pointing_to(node.operand(0, Type), to.value(1))
    to.become(node.op.replace("Untyped", "").removesuffix("KHR"), base, *node.operands[2:])


def _copy_memory(to: Lowering) -> None:
    """The size is that of the typed pointer's pointee."""
    target, source = to.value(0), to.value(1).type
    if types.is_untyped(target.type) and isinstance(source, Pointer):
        to.node.require(not types.is_untyped(source), "has two untyped pointers")
        to.node.operands[0] = to.pointing_to(source.pointee, target)


def _untyped_async_copy(to: Lowering) -> None:
    scope, target, source, size, count, stride, event = map(to.value, range(7))
    if not size.literal:
        raise to.node.unsupported("has an element size that is 0 or not a constant")
    element, of = types.Struct([types.Array(Int(8), size.literal)]), stride.type
    whole = to.emit(
        "OpIEqual", BOOL, to.emit("OpUMod", of, stride, size), Node("OpConstantNull", of)
    )
    why = "has a stride that is not a whole number of elements"
    to.emit("Require", VOID, whole, why).original = to.node
    ends = [to.pointing_to(element, each) for each in (target, source)]
    to.become("OpGroupAsyncCopy", scope, *ends, count, to.emit("OpUDiv", of, stride, size), event)


def _untyped_array(to: Lowering) -> None:
    element, length = to.node.operand(0, Type), to.value(1)
    to.become("OpVariableLengthArrayINTEL", length, element)


def _array(to: Lowering) -> None:
    of = to.node.type
    to.node.operands.append(of.pointee if isinstance(of, Pointer) else VOID)


def _through_float(to: Lowering) -> None:
    """SPV_KHR_bfloat16 defines each operation by way of a float."""
    node = to.node
    for position, value in enumerate(node.inputs):
        if isinstance(scalar_of(value.type), BFloat16):
            wide = _like(value.type, _FLOAT)
            node.operands[position] = to.emit("OpConvertBF16ToFINTEL", wide, value)
    if isinstance(scalar_of(node.type), BFloat16):
        value, wide = to.value(0), _like(node.type, _FLOAT)
        if node.op != "OpFConvert" or value.type != wide:
            value = to.emit(node.op, wide, *node.operands)
            value.decorations = node.decorations
        to.become("OpConvertFToBF16INTEL", value)
    elif to.steps and node.op == "OpFConvert" and to.value(0).type == node.type:
        _copy(to)


def _each_pointer(to: Lowering) -> None:
    """A vector of pointers is held as their addresses."""
    node = to.node
    if not any(_pointers(each.type) for each in (node, *node.inputs)):
        return
    if not isinstance(of := node.type, Vector):
        raise node.invalid("takes a vector of pointers, and gives no vector")
    parts = []
    for index in range(of.count):
        operands = [to.component(v, index) if isinstance(v, Node) else v for v in node.operands]
        parts.append(to.address(to.emit(node.op, of.pointer or of.element, *operands)))
    to.become("OpConstantComposite" if node.function is None else "OpCompositeConstruct", *parts)


def _indexed(of: Type, path: list[int]) -> Type:
    """The composite that the last index of a path picks from."""
    for index in path[:-1]:
        of = of.member(index) if isinstance(of, types.Composite) and index < of.count else VOID
    return of


def _gather_pointers(to: Lowering) -> None:
    if _pointers(_indexed(to.node.type, to.node.words())):
        to.node.operands = [to.address(v) if isinstance(v, Node) else v for v in to.node.operands]


def _extract_pointer(to: Lowering) -> None:
    node = to.node
    if pointer := _pointers(_indexed(to.value(0).type, node.words())):
        to.become("OpConvertUToPtr", to.emit(node.op, pointer.address, *node.operands))


Lower = Callable[[Lowering], None]
_CHAINS = ("AccessChain", "InBoundsAccessChain", "PtrAccessChain", "InBoundsPtrAccessChain")
LOWERED: dict[str, Lower] = {
    **{f"OpUntyped{name}KHR": _untyped_chain for name in _CHAINS},
    "OpUntypedGroupAsyncCopyKHR": _untyped_async_copy,
    "OpUntypedVariableLengthArrayINTEL": _untyped_array,
    "OpVariableLengthArrayINTEL": _array,
    "OpArithmeticFenceEXT": _copy,
    "OpFPGARegALTERA": _copy,
    "OpPtrCastToCrossWorkgroupALTERA": _copy,
    "OpCrossWorkgroupCastToPtrALTERA": _copy,
}


def _rows(lower: Lower, *names: str) -> dict[str, Lower]:
    return {f"Op{name}": lower for name in names}


# The core's instructions that an extension's type changes, by the capability that brings it.
_WIDENED = {
    "UntypedPointersKHR": _rows(_copy_memory, "CopyMemory"),
    "BFloat16TypeKHR": _rows(
        _through_float, *"FConvert ConvertFToU ConvertFToS ConvertSToF ConvertUToF Dot".split()
    ),
    "MaskedGatherScatterINTEL": {
        **_rows(_each_pointer, *_CHAINS, "PtrEqual", "PtrNotEqual", "PtrDiff", "ConvertPtrToU"),
        **_rows(_each_pointer, "ConvertUToPtr", "PtrCastToGeneric", "GenericCastToPtr"),
        **_rows(_each_pointer, "GenericCastToPtrExplicit"),
        **_rows(_gather_pointers, "CompositeConstruct", "ConstantComposite", "CompositeInsert"),
        **_rows(_gather_pointers, "VectorInsertDynamic"),
        **_rows(_extract_pointer, "CompositeExtract", "VectorExtractDynamic"),
    },
}


def lowerings(type_capabilities: set[str]) -> dict[str, Lower]:
    """By opcode, those that a module with such types needs."""
    return LOWERED | {op: to for name in type_capabilities for op, to in _WIDENED[name].items()}


def lowered(node: Node, table: dict[str, Lower]) -> list[Node]:
    """The nodes that take a node's place, of which it is the last."""
    lowering, seen = Lowering(node), set()
    while node.op in table and node.op not in seen:
        seen.add(node.op)
        table[node.op](lowering)
    return [*lowering.steps, node]
