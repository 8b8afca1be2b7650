"""The checks that passes put beside instructions. A kernel with a rarer one is not compiled."""

from functools import reduce

from spirvm.binary.grammar import STD_SET
from spirvm.diagnostics import Kind
from spirvm.engine.native.graph.ufuncs import is_nonzero
from spirvm.engine.native.lowering.context import Context, Lower, Value, leaf_types
from spirvm.engine.native.lowering.pointers import scaled, to_raw
from spirvm.engine.native.verdicts import Declined, Doubt
from spirvm.ir import types
from spirvm.ir.ssa import Node


def _subscript(context: Context, node: Node) -> None:
    if Kind.OUT_OF_BOUNDS in context.variant.checks:
        graph, indexes = context.graph, (scaled(context, each, 1) for each in node.inputs[1:])
        total = reduce(lambda a, b: graph.make("add", "i64", a, b), indexes)
        last = graph.const("i64", node.operand(0, types.Array).count - 1)
        graph.doubt(graph.make("icmp ult", "i1", last, total), Doubt.BOUNDS)


def _aligned(context: Context, node: Node) -> None:
    if Kind.MISALIGNED in context.variant.checks:
        graph, [pointer] = context.graph, node.inputs
        address = to_raw(context, context[pointer][0], leaf_types(pointer.type)[0])
        mask = graph.const(address.type, node.operand(0, int) - 1)
        graph.doubt(is_nonzero(graph, graph.make("and", address.type, address, mask)), Doubt.BOUNDS)


def _prints(context: Context, node: Node) -> Value:
    """Many kernels do so only on a path that is never taken."""
    context.graph.doubt(context.graph.true, Doubt.PRINTS)
    return [context.zero(node.type)] if isinstance(node.type, types.Int) else []


def _underfenced(context: Context, node: Node) -> None:
    raise Declined("is a sycl::reduction that orders its work-groups by an atomic")


LOWER: dict[str, Lower] = {
    "Subscript": _subscript,
    "Aligned": _aligned,
    "AssertionFailed": _prints,
    f"{STD_SET}.printf": _prints,
    "Underfenced": _underfenced,
    "Restricted": lambda *_: None,  # a launch that could break it has an observer
}
