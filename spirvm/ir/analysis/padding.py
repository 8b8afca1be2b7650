"""Tells the store of a number from that of a word which may hold padding or unset bit-fields."""

from collections.abc import Sequence

from spirvm.binary.grammar import STD_SET
from spirvm.ir import types
from spirvm.ir.analysis.uses import closure
from spirvm.ir.producers.table import Allowance
from spirvm.ir.ssa import Node

_VLOAD, _VSTORE = f"{STD_SET}.vloadn", f"{STD_SET}.vstoren"
_CASTS = ("OpBitcast", "OpPtrCastToGeneric", "OpCopyObject")
# What an optimiser makes of a small struct's copy, with or without changes to its members.
_ASSEMBLING = frozenset(
    "OpLoad OpUndef OpPhi OpSelect OpBitcast OpBitwiseAnd OpBitwiseOr OpBitwiseXor"
    " OpCompositeExtract OpCompositeInsert OpCompositeConstruct OpVectorShuffle".split()
)


def _uncast(node: Node) -> Node:
    while node.op in _CASTS:
        node = node.inputs[0]
    return node


def _is_read_from(value: Node, pointer: Node) -> bool:
    return value.op == "OpLoad" and _uncast(value.inputs[0]) is _uncast(pointer)


def _inputs_of(op: str, nodes: Sequence[Node]) -> list[Node]:
    return [each for node in nodes if node.op == op for each in node.inputs]


def _is_from_a_buffer(value: Node) -> bool:
    """A kernel may copy buffers of structs word by word."""
    if value.op not in ("OpLoad", _VLOAD):
        return False
    pointer = _uncast(value.inputs[-1]).type
    return isinstance(pointer, types.Pointer) and pointer.space is types.Space.GLOBAL


def _is_narrowed(value: Node) -> bool:
    return value.op == "OpUConvert" and value.type.size < value.inputs[0].type.size


def stores_a_number(store: Node) -> bool:
    """Whether every bit that an instruction stores is meant to have a value."""
    if store.op == _VSTORE:
        return not _is_from_a_buffer(store.inputs[0])
    if store.op != "OpStore":
        return False
    pointer, value = store.inputs
    if not isinstance(types.scalar_of(value.type), types.Leaf) or _is_from_a_buffer(value):
        return False
    if not store.is_allowed(Allowance.SPLIT_STORES):
        kept = _inputs_of("OpBitwiseAnd", _inputs_of("OpBitwiseOr", [value]))  # as of a bit-field
        return not any(_is_read_from(each, pointer) for each in kept)
    if value.op in _ASSEMBLING or _is_narrowed(value):
        return False
    sources = closure([value], lambda node: () if node.op == "OpLoad" else node.inputs)
    return not any(_is_read_from(each, pointer) for each in sources)
