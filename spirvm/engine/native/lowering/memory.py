"""Loads, stores, copies and atomics, as operations on allocations that are not yet known."""

from extinst.convert import float_to_float
from spirvm.binary.grammar import STD_SET
from spirvm.diagnostics.events import Scope
from spirvm.engine.native.graph.ops import Op
from spirvm.engine.native.graph.ufuncs import resized, type_of
from spirvm.engine.native.lowering.context import Context, Leaf, Lower, Value, leaf_types
from spirvm.engine.native.lowering.pointers import Place, from_raw, is_in, scaled, to_raw, used
from spirvm.engine.native.memory.accesses import Access, Action, Atomic, Plane, moved, regrouped
from spirvm.engine.native.verdicts import Declined, Doubt
from spirvm.ir import types
from spirvm.ir.analysis.accesses import moves
from spirvm.ir.ssa import Node
from spirvm.ops.arithmetic.rounding import rounding_mode
from spirvm.ops.memory.variables import alignments

# LLVM's name for each update, and the operand of one that has none.
_ATOMICS = {
    "OpAtomicIAdd": ("add", None),
    "OpAtomicISub": ("sub", None),
    "OpAtomicIIncrement": ("add", 1),
    "OpAtomicIDecrement": ("sub", 1),
    "OpAtomicUMin": ("umin", None),
    "OpAtomicUMax": ("umax", None),
    "OpAtomicSMin": ("min", None),
    "OpAtomicSMax": ("max", None),
    "OpAtomicAnd": ("and", None),
    "OpAtomicOr": ("or", None),
    "OpAtomicXor": ("xor", None),
    "OpAtomicExchange": ("xchg", None),
    "OpAtomicFAddEXT": ("fadd", None),
    "OpAtomicCompareExchange": ("cmpxchg", None),
    "OpAtomicCompareExchangeWeak": ("cmpxchg", None),
}


def _pieces(
    context: Context,
    place: Place,
    of: types.Type,
    alignment: int,
    action: Action,
    plain: bool = True,
) -> list[tuple[Op, types.Leaf]]:
    """Announces an access, and gives each leaf with its offset."""
    graph, (number, offset) = context.graph, place
    if any(-(-leaf.bits // 8) != leaf.size for leaf in leaf_types(of)):
        raise Declined("keeps an integer of an odd width in memory")
    pieces = [*types.leaves_of(of)]
    size = max((at + leaf.size for at, leaf in pieces), default=0)
    plain &= size == sum(leaf.size for _, leaf in pieces)
    graph.make(
        "access", "void", number, offset, detail=Access(action, size, alignment, None, plain)
    )
    return [(moved(graph, offset, at), leaf) for at, leaf in pieces]


def _read(context: Context, number: Op, offset: Op, of: types.Leaf) -> Leaf:
    graph, type = context.graph, type_of(of.raw)
    bits, mask = graph.make("read", type, number, offset, detail=Plane.BITS), graph.const(type, 0)
    if context.masks:
        mask = graph.make("read", type, number, offset, detail=Plane.MASK)
    return from_raw(context, bits, mask, of)


def _as_words(of: types.Type) -> types.Type | None:
    """A vector of small integers as a few larger ones, which are quicker to gather."""
    element, size = types.scalar_of(of), of.size
    if type(element) is not types.Int or element.bits not in (8, 16) or of.leaves in (1, 3):
        return None
    return types.Vector(types.Int(32), size // 4) if size > 4 else types.Int(8 * size)


def _regrouped(context: Context, value: Value, of: types.Type) -> Value:
    bits = leaf_types(of)[0].bits
    planes = ([leaf.bits for leaf in value], [leaf.mask for leaf in value])
    return [*map(Leaf, *(regrouped(context.graph, plane, bits) for plane in planes))]


def load(context: Context, place: Place, of: types.Type, alignment: int) -> Value:
    if words := _as_words(of):
        return _regrouped(context, load(context, place, words, alignment), of)
    pieces = _pieces(context, place, of, alignment, Action.READ)
    return [_read(context, place[0], *piece) for piece in pieces]


def store(
    context: Context, place: Place, of: types.Type, alignment: int, value: Value, plain: bool = True
) -> None:
    if (words := _as_words(of)) and not value[-1].mask.literal:  # unless that is padding
        value, of = _regrouped(context, value, words), words
    graph, pieces = context.graph, _pieces(context, place, of, alignment, Action.WRITE, plain)
    for at, ((offset, leaf_type), leaf) in enumerate(zip(pieces, value, strict=True)):
        bits = to_raw(context, leaf, leaf_type)
        graph.make("keep", "void", leaf.bits)
        may_be_padding = at == 3 and types.count_of(of) == 4 and of is not words
        mask = resized(graph, leaf.mask, bits.type)
        graph.make("write", "void", place[0], offset, bits, mask, detail=may_be_padding)


def _load(context: Context, node: Node) -> Value:
    return load(context, used(context, node.inputs[0]), node.type, alignments(node)[0])


def _store(context: Context, node: Node) -> None:
    pointer, value = node.inputs
    store(context, used(context, pointer), value.type, alignments(node)[0], context[value])


def _copy(context: Context, node: Node) -> None:
    target, source, *sized = node.inputs
    assert isinstance(target.type, types.Pointer)
    size = (
        context.decided(*sized) if sized else context.graph.const("i64", target.type.pointee.size)
    )
    places = *used(context, target), *used(context, source)
    context.graph.make("copy", "void", *places, size, detail=alignments(node))


def _lifetime(context: Context, node: Node) -> None:
    [(offset, _, number)] = context[node.inputs[0]]
    assert number
    context.graph.make("lifetime", "void", number, offset, detail=node.op == "OpLifetimeStart")


def _converted(context: Context, value: Value, of: types.Type, to: types.Type, mode: str) -> Value:
    source, target = leaf_types(of)[0], leaf_types(to)[0]
    if source == target:
        return value
    results = (
        context.trace(float_to_float, context.symbol(leaf.bits, source), target.dtype, mode)[0]
        for leaf in value
    )
    return [context.computed(x.op, [leaf]) for x, leaf in zip(results, value, strict=True)]


def vector_access(context: Context, node: Node) -> Value | None:
    [(pointer, held, _, _, data, stride)], index = moves(node), node.inputs[-2]
    assert held
    number, start = used(context, pointer)
    context.decided(index)
    place = number, context.graph.make("add", "i64", start, scaled(context, index, stride))
    alignment = held.size if "a_half" in node.op else types.scalar_of(held).size
    if data is None:
        return _converted(context, load(context, place, held, alignment), held, node.type, "RTE")
    mode = rounding_mode(node, *node.words()) if node.op.endswith("_r") else "RTE"
    store(
        context, place, held, alignment, _converted(context, context[data], data.type, held, mode)
    )
    return None


def _update(context: Context, node: Node) -> Value:
    graph, (name, fixed), [of] = context.graph, _ATOMICS[node.op], leaf_types(node.type)
    pointer, scope, *rest = node.inputs
    if of.size < 4:
        raise Declined("has an atomic on a half")
    raw, operands = type_of(of.raw), rest[2 if name == "cmpxchg" else 1 :]
    values = [to_raw(context, context.defined(context.decided(x)), of) for x in operands]
    reach = context.decided(scope)
    narrow = graph.make("icmp ult", "i1", graph.const(reach.type, Scope.WORKGROUP), reach)
    graph.doubt(narrow, Doubt.RACE)
    number, offset = used(context, pointer)
    detail = Atomic(name)
    graph.make(
        "access", "void", number, offset, detail=Access(Action.UPDATE, of.size, of.size, detail)
    )
    graph.doubt(context.undefined([_read(context, number, offset, of)]), Doubt.UNDEFINED)
    values = values if fixed is None else [graph.const(raw, fixed)]
    old = graph.make("atomic", raw, number, offset, *values, detail=detail)
    return [from_raw(context, old, graph.const(raw, 0), of)]


def _shared(context: Context, pointer: Node) -> Place:
    context.graph.doubt(is_in(context, context[pointer][0], types.Space.PRIVATE), Doubt.BOUNDS)
    return used(context, pointer)


def _atomic_load(context: Context, node: Node) -> Value:
    """As a plain one, which is right unless the race screen has a doubt."""
    return load(context, _shared(context, node.inputs[0]), node.type, node.type.size)


def _atomic_store(context: Context, node: Node) -> None:
    pointer, *_, value = node.inputs
    context.decided(value)
    store(
        context, _shared(context, pointer), value.type, value.type.size, context[value], plain=False
    )


LOWER: dict[str, Lower] = {
    "OpLoad": _load,
    "OpStore": _store,
    "OpAtomicLoad": _atomic_load,
    "OpAtomicStore": _atomic_store,
    **dict.fromkeys(_ATOMICS, _update),
    **dict.fromkeys(("OpCopyMemory", "OpCopyMemorySized"), _copy),
    **dict.fromkeys(("OpLifetimeStart", "OpLifetimeStop"), _lifetime),
    # A load counts in its own place here, and no fence is relied on.
    **dict.fromkeys(("Witness", "OpMemoryBarrier", f"{STD_SET}.prefetch"), lambda *_: None),
}
