"""Moves of leaves, which make no operation unless an index is only known at run time."""

from collections.abc import Iterable

from spirvm.engine.native.graph.ops import Op
from spirvm.engine.native.lowering.context import Context, Lower, Value, leaf_types
from spirvm.engine.native.verdicts import Doubt
from spirvm.ir import types
from spirvm.ir.ssa import Node


def _span(of: types.Type, path: Iterable[int]) -> slice:
    start = 0
    for index in path:
        assert isinstance(of, types.Composite)
        start += sum(len(leaf_types(of.member(before))) for before in range(index))
        of = of.member(index)
    return slice(start, start + len(leaf_types(of)))


def _extract(context: Context, node: Node) -> Value:
    [whole] = node.inputs
    return context[whole][_span(whole.type, node.words())]


def _insert(context: Context, node: Node) -> Value:
    member, whole = node.inputs
    leaves = [*context[whole]]
    leaves[_span(whole.type, node.words())] = context[member]
    return leaves


def _joined(context: Context, node: Node) -> Value:
    return [leaf for part in node.inputs for leaf in context[part]]


def _undefined(context: Context, node: Node) -> Value:
    return [context.zero(of, undefined=True) for of in leaf_types(node.type)]


def _shuffle(context: Context, node: Node) -> Value:
    both = [*_joined(context, node), _undefined(context, node)[0]]
    return [both[min(pick, len(both) - 1)] for pick in node.words()]


def _resize(context: Context, node: Node) -> Value:
    return [*_joined(context, node), *_undefined(context, node)][: types.count_of(node.type)]


def _places(context: Context, index: Node, count: int) -> list[Op]:
    """For each component, whether it is the one."""
    graph, at = context.graph, context.decided(index)
    graph.doubt(graph.make("icmp ule", "i1", graph.const(at.type, count), at), Doubt.BOUNDS)
    return [graph.make("icmp eq", "i1", at, graph.const(at.type, each)) for each in range(count)]


def _extract_dynamic(context: Context, node: Node) -> Value:
    vector, index = node.inputs
    result = context[vector][0]
    for here, leaf in zip(
        _places(context, index, vector.type.leaves), context[vector], strict=True
    ):
        result = context.select(here, leaf, result)
    return [result]


def _insert_dynamic(context: Context, node: Node) -> Value:
    vector, member, index = node.inputs
    pairs = zip(_places(context, index, vector.type.leaves), context[vector], strict=True)
    return [context.select(here, context[member][0], leaf) for here, leaf in pairs]


LOWER: dict[str, Lower] = {
    "OpCompositeExtract": _extract,
    "OpCompositeInsert": _insert,
    "OpVectorShuffle": _shuffle,
    "OpVectorExtractDynamic": _extract_dynamic,
    "OpVectorInsertDynamic": _insert_dynamic,
    "OpExpectKHR": lambda context, node: context[node.inputs[0]],
    "Resize": _resize,
    **dict.fromkeys(("OpCompositeConstruct", "OpCopyObject", "OpCopyLogical"), _joined),
    **dict.fromkeys(("OpUndef", "Unwritten"), _undefined),
}
