"""Pointer arithmetic, casts and comparisons."""

from spirvm.diagnostics import Kind
from spirvm.diagnostics.events import Semantics
from spirvm.engine.native.graph.ops import Op
from spirvm.engine.native.graph.ufuncs import is_nonzero, reinterpret, resized, type_of
from spirvm.engine.native.lowering.context import Context, Leaf, Lower, Value, leaf_types
from spirvm.engine.native.verdicts import Declined, Doubt
from spirvm.ir import types
from spirvm.ir.ssa import Node
from spirvm.ops.memory.pointers import chain_steps, compares_generic, wrong_spaces

Place = tuple[Op, Op]  # an allocation's number, and an offset


def used(context: Context, pointer: Node) -> Place:
    offset, number = context.decided(pointer), context[pointer][0].number
    assert number
    return number, offset


def scaled(context: Context, index: Node, stride: int) -> Op:
    """A signed index in bytes."""
    graph, [leaf], [of] = context.graph, context[index], leaf_types(index.type)
    wide = resized(graph, leaf.bits, "i64", signed=True)
    if of.bits != leaf.bits.bits:
        spare = graph.const("i64", 64 - of.bits)
        wide = graph.make("ashr", "i64", graph.make("shl", "i64", wide, spare), spare)
    return graph.make("mul", "i64", wide, graph.const("i64", stride))


def to_raw(context: Context, leaf: Leaf, of: types.Leaf) -> Op:
    """A leaf's bits as they are in memory."""
    graph = context.graph
    if leaf.number is None:
        return reinterpret(graph, leaf.bits, type_of(of.raw))
    start = graph.make("attribute", "i64", leaf.number, detail="address")
    return resized(graph, graph.make("add", "i64", start, leaf.bits), type_of(of.raw))


def from_raw(context: Context, bits: Op, mask: Op, of: types.Leaf) -> Leaf:
    graph = context.graph
    if of is types.BOOL:
        return Leaf(is_nonzero(graph, bits), resized(graph, mask, "i1"))
    if not isinstance(of, types.Pointer):
        bits, mask = (
            graph.make("and", x.type, x, graph.const(x.type, of.mask)) for x in (bits, mask)
        )
        return Leaf(reinterpret(graph, bits, type_of(of.dtype)), mask)
    address = resized(graph, bits, "i64")
    number = graph.make("locate", "i32", address)
    return Leaf(graph.make("offset", "i64", address, number), mask, number)


def _chain(context: Context, node: Node) -> Value:
    graph, inputs = context.graph, node.inputs
    distance, steps = chain_steps(node)
    [base] = context[inputs[0]]
    offset = graph.make("add", "i64", base.bits, graph.const("i64", distance))
    for position, stride, _ in steps:
        offset = graph.make("add", "i64", offset, scaled(context, inputs[position], stride))
    return [context.computed(offset, (context[each][0] for each in inputs), base.number)]


def is_in(context: Context, pointer: Leaf, space: int) -> Op:
    graph = context.graph
    assert pointer.number
    graph.make("keep", "void", pointer.bits)  # its doubt is that the allocation is another
    found = graph.make("attribute", "i64", pointer.number, detail="space")
    same = graph.make("icmp eq", "i1", found, graph.const("i64", space))
    return context.computed(same, [pointer]).bits


def _in_its_space(context: Context, node: Node, pointer: Leaf) -> Value:
    graph = context.graph
    if Kind.POINTER_MISUSE not in context.variant.checks or not pointer.number:
        return [pointer]
    found = graph.make("attribute", "i64", pointer.number, detail="space")
    others = (graph.const("i64", space) for space in wrong_spaces(node))
    wrong = context.any_of(graph.make("icmp eq", "i1", found, space) for space in others)
    return [pointer._replace(bits=graph.unless(pointer.bits, wrong, Doubt.BOUNDS))]


def _explicit_cast(context: Context, node: Node) -> Value:
    [pointer], [of] = context[node.inputs[0]], leaf_types(node.type)
    return [context.select(is_in(context, pointer, *node.words()), pointer, context.zero(of))]


def _address(context: Context, pointer: Node) -> Op:
    [leaf] = context[pointer]
    return context.computed(to_raw(context, leaf, *leaf_types(pointer.type)), [leaf]).bits


def _to_integer(context: Context, node: Node) -> Value:
    graph, [of] = context.graph, leaf_types(node.type)
    bits = resized(graph, _address(context, node.inputs[0]), type_of(of.raw))
    return [from_raw(context, bits, context.zero(of).mask, of)]


def _from_integer(context: Context, node: Node) -> Value:
    [leaf], [of] = context[node.inputs[0]], leaf_types(node.type)
    bits = resized(context.graph, context.computed(leaf.bits, [leaf]).bits, type_of(of.raw))
    pointer = from_raw(context, bits, context.zero(of).mask, of)
    return _in_its_space(context, node, pointer) if wrong_spaces(node) else [pointer]


def _equality(context: Context, node: Node) -> Value:
    if Kind.NON_PORTABLE in context.variant.checks and compares_generic(node):
        raise Declined("compares generic pointers, whose address spaces are to be checked")
    a, b = (_address(context, pointer) for pointer in node.inputs)
    test = "icmp eq" if node.op == "OpPtrEqual" else "icmp ne"
    return [context.defined(context.graph.make(test, "i1", a, b))]


def _difference(context: Context, node: Node) -> Value:
    graph, (a, b) = context.graph, (context[pointer][0] for pointer in node.inputs)
    [pointer], [of] = leaf_types(node.inputs[0].type), leaf_types(node.type)
    assert a.number and b.number and isinstance(pointer, types.Pointer)
    graph.doubt(graph.make("icmp ne", "i1", a.number, b.number), Doubt.BOUNDS)
    for each in node.inputs:
        context.decided(each)
    narrow = resized(graph, graph.make("sub", "i64", a.bits, b.bits), type_of(pointer.raw))
    distance = context.symbol(resized(graph, narrow, "i64", signed=True), types.Int(64))
    signs = context.symbol(
        graph.make("ashr", "i64", distance.op, graph.const("i64", 63)), types.Int(64)
    )
    count = (distance ^ signs) // pointer.pointee.size ^ signs  # rounded down
    return [from_raw(context, resized(graph, count.op, type_of(of.raw)), context.zero(of).mask, of)]


def _memory_semantics(context: Context, node: Node) -> Value:
    graph, [of] = context.graph, leaf_types(node.type)
    is_local = is_in(context, context[node.inputs[0]][0], types.Space.LOCAL)
    flags = Semantics.WORKGROUP_MEMORY, Semantics.CROSS_WORKGROUP_MEMORY
    arms = (graph.const(type_of(of.raw), flag & of.mask) for flag in flags)
    return [context.defined(graph.make("select", type_of(of.raw), is_local, *arms))]


_CHAINS = ("OpAccessChain", "OpInBoundsAccessChain", "OpPtrAccessChain", "OpInBoundsPtrAccessChain")
LOWER: dict[str, Lower] = {
    **dict.fromkeys(_CHAINS, _chain),
    "OpPtrCastToGeneric": lambda context, node: context[node.inputs[0]],
    "OpGenericCastToPtr": lambda context, node: _in_its_space(
        context, node, *context[node.inputs[0]]
    ),
    "OpGenericCastToPtrExplicit": _explicit_cast,
    "OpConvertPtrToU": _to_integer,
    "OpConvertUToPtr": _from_integer,
    "BadCall": lambda context, _: context.graph.doubt(context.graph.true, Doubt.BOUNDS),
    "OpPtrDiff": _difference,
    "OpGenericPtrMemSemantics": _memory_semantics,
    "OpPtrEqual": _equality,
    "OpPtrNotEqual": _equality,
}
