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
    " OpCompositeExtract OpCompositeInsert OpCompositeConstruct OpVectorShuffle"
    f" OpVectorInsertDynamic OpCopyObject Resize Unwritten {_VLOAD} {STD_SET}.shuffle"
    f" {STD_SET}.shuffle2 {STD_SET}.select".split()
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


def _stored(store: Node) -> Node | None:
    """The scalar or the vector that an instruction stores, unless it only copies a buffer."""
    if store.op not in ("OpStore", _VSTORE):
        return None
    value = store.inputs[store.op == "OpStore"]
    is_number = isinstance(types.scalar_of(value.type), types.Leaf)
    return value if is_number and not _is_from_a_buffer(value) else None


def _is_computed(store: Node) -> bool:
    """Whether it stores what arithmetic has just given, and not as an update of that place."""
    if store.op.startswith(STD_SET) and "vstore" not in store.op:  # as `fract` does
        return True
    value = _stored(store)
    if value is None or value.op in _ASSEMBLING or _is_narrowed(value):
        return False
    sources = closure([value], lambda node: () if node.op == "OpLoad" else node.inputs)
    return not any(_is_read_from(each, store.inputs[0]) for each in sources)


def stores_a_result(store: Node) -> bool:
    """Whether each component that it stores is meant to have a value. An optimiser may compute
    with components that the source only copied."""
    return not store.is_allowed(Allowance.SPLIT_STORES) and _is_computed(store)


def stores_a_number(store: Node) -> bool:
    """Whether some component that it stores is meant to have a value in every bit."""
    value = _stored(store)
    if value is None or store.is_allowed(Allowance.SPLIT_STORES):
        return _is_computed(store)
    kept = _inputs_of("OpBitwiseAnd", _inputs_of("OpBitwiseOr", [value]))  # as of a bit-field
    return not any(_is_read_from(each, store.inputs[0]) for each in kept)
