"""Instructions on numbers. Most are traced from the rule that the interpreter runs."""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import accumulate, chain

from extinst import STD
from extinst.table import Form, Function
from spirvm.binary.grammar import STD_SET
from spirvm.diagnostics.events import Cause
from spirvm.engine.native.graph.ops import Op
from spirvm.engine.native.graph.symbols import Symbol
from spirvm.engine.native.graph.ufuncs import inverted, resized, type_of
from spirvm.engine.native.lowering import memory, pointers
from spirvm.engine.native.lowering.context import Context, Leaf, Lower, Value, leaf_types
from spirvm.engine.native.memory.accesses import regrouped
from spirvm.engine.native.verdicts import Declined, Doubt
from spirvm.ir import types
from spirvm.ir.ssa import Node
from spirvm.ops.arithmetic.fast_math import broken_promise
from spirvm.ops.code import Hazard, Rule

# A processor tests these in one step, and for neighbouring indexes only at both ends.
_WRAPPING = {"OpIAdd": "add", "OpISub": "sub", "OpIMul": "mul", "OpShiftLeftLogical": "mul"}
_SIGNS = {Cause.SIGNED_WRAP: "s", Cause.UNSIGNED_WRAP: "u"}


def _components(context: Context, node: Node, operands: Sequence[Node]) -> Iterator[list[Leaf]]:
    """A scalar operand goes with every component."""
    values = [context[operand] for operand in operands]
    for at in range(types.count_of(node.type)):
        yield [value[at % len(value)] for value in values]


def _symbols(context: Context, operands: Sequence[Node], leaves: Sequence[Leaf]) -> list[Symbol]:
    pairs = zip(operands, leaves, strict=True)
    return [context.symbol(leaf.bits, leaf_types(operand.type)[0]) for operand, leaf in pairs]


def _without_wrap(
    context: Context, node: Node, cause: Cause, result: Op, operands: Sequence[Symbol]
) -> Op | None:
    if cause not in _SIGNS or node.op not in _WRAPPING or leaf_types(node.type)[0].bits < 32:
        return None
    a, b = (operand.op for operand in operands)
    if leaf_types(node.type)[0].bits != a.bits or None not in (a.literal, b.literal):
        return None
    if node.op == "OpShiftLeftLogical":
        if b.literal is None or b.literal >= a.bits - 1:
            return None
        b = context.graph.const(a.type, 1 << b.literal)
    detail = _SIGNS[cause] + _WRAPPING[node.op]
    return context.graph.make("no_wrap", a.type, result, a, b, detail=detail)


def _screened(
    context: Context, node: Node, hazard: Hazard, result: Symbol, bits: Op, operands: list[Symbol]
) -> Op:
    if quick := _without_wrap(context, node, hazard.cause, bits, operands):
        return quick
    for faulty in context.trace(hazard.find, result, *operands):
        if hazard.why:
            return context.graph.unless(bits, faulty.op, Doubt.ARITHMETIC)
        context.graph.doubt(faulty.op, Doubt.ARITHMETIC)
    return bits


def by_rule(context: Context, node: Node, rule: Rule) -> Value:
    results, inputs = [], node.inputs
    hazards = [hazard for hazard in rule.hazards if hazard.kind in context.variant.checks]
    for leaves in _components(context, node, inputs):
        operands = _symbols(context, inputs, leaves)
        if node.op == f"{STD_SET}.fma" and operands[0].itemsize > 2:
            fused = context.graph.make("llvm.fma", leaves[0].bits.type, *(x.bits for x in leaves))
            result = Symbol(context.graph, fused, operands[0].dtype)
        else:
            [result] = context.trace(rule.compute, *operands)
        bits = result.op
        for hazard in hazards:
            bits = _screened(context, node, hazard, result, bits, operands)
        leaf = context.computed(bits, leaves)
        if rule.divides or any(not hazard.why for hazard in rule.hazards):  # they matter at once
            context.graph.make("keep", "void", leaf.bits)
        results.append(leaf)
    return results


def _vector(context: Context, node: Node) -> tuple[Symbol, ...]:
    pairs = zip(context[node], leaf_types(node.type), strict=True)
    return tuple(context.symbol(leaf.bits, of) for leaf, of in pairs)


def _all_leaves(context: Context, node: Node) -> list[Leaf]:
    return [leaf for operand in node.inputs for leaf in context[operand]]


def _promised(context: Context, node: Node, leaf: Leaf, numbers: Iterable[Symbol]) -> Leaf:
    """The result of an instruction with no rule, held to its fast-math promise."""
    hazard = broken_promise(node)
    if hazard and hazard.kind in context.variant.checks:
        for faulty in context.trace(hazard.find, *numbers):
            return leaf._replace(bits=context.graph.unless(leaf.bits, faulty.op, Doubt.ARITHMETIC))
    return leaf


def _dot(context: Context, node: Node) -> Value:
    a, b = (_vector(context, operand) for operand in node.inputs)
    products = [x * y for x, y in zip(a, b, strict=True)]
    sums = [*accumulate(products)]
    leaf = context.computed(sums[-1].op, _all_leaves(context, node))
    return [_promised(context, node, leaf, (*a, *b, *products, *sums))]


def _on_vectors(context: Context, node: Node, function: Function) -> Value:
    graph, vectors = context.graph, [_vector(context, operand) for operand in node.inputs]
    results = context.trace(function.compute, *vectors)
    outside = context.trace(function.undefined, *vectors) if function.undefined else []
    leaves = []
    for result in results:
        bits = graph.unless(result.op, context.any_of(x.op for x in outside), Doubt.ARITHMETIC)
        leaf = context.computed(bits, _all_leaves(context, node))
        leaves.append(_promised(context, node, leaf, chain(results, *vectors)))
    return leaves


def standard(context: Context, node: Node) -> Value:
    """The instructions of OpenCL.std that have no rule."""
    function = STD[node.op.removeprefix(f"{STD_SET}.")]
    if function.form is Form.VECTOR:
        return _on_vectors(context, node, function)
    if function.form is not Form.STORES or function.undefined:
        raise Declined(f"uses {node.op}")
    *numbers, pointer = node.inputs
    pairs = []
    for leaves in _components(context, node, numbers):
        operands = _symbols(context, numbers, leaves)
        both = context.trace(function.compute, *operands)
        value, second = (context.computed(each.op, leaves) for each in both)
        pairs.append((_promised(context, node, value, (both[0], *operands)), second))
    values, stored = zip(*pairs, strict=True)
    floats = stored[0].bits.type[0] != "i"
    of: types.Type = types.scalar_of(node.type) if floats else types.Int(32)
    of = types.Vector(of, len(stored)) if len(stored) > 1 else of
    memory.store(context, pointers.used(context, pointer), of, of.alignment, stored)
    return values


def _select(context: Context, node: Node) -> Value:
    conditions, yes, no = (context[operand] for operand in node.inputs)
    results = []
    for at, (a, b) in enumerate(zip(yes, no, strict=True)):
        condition = conditions[at % len(conditions)]
        results.append(context.select(context.computed(condition.bits, [condition]).bits, a, b))
    return results


def _any_or_all(context: Context, node: Node) -> Value:
    graph, leaves = context.graph, context[node.inputs[0]]
    truths = [
        bits if bits.type == "i1" else graph.make("icmp slt", "i1", bits, graph.const(bits.type, 0))
        for bits, _, _ in leaves
    ]
    join = "or" if node.op == "OpAny" else "and"
    truth = reduce(lambda a, b: graph.make(join, "i1", a, b), truths)
    return [
        context.computed(resized(graph, truth, type_of(leaf_types(node.type)[0].dtype)), leaves)
    ]


def _bitcast(context: Context, node: Node) -> Value:
    [operand], graph = node.inputs, context.graph
    sources, targets = leaf_types(operand.type), leaf_types(node.type)
    source, target, leaves = sources[0], targets[0], context[operand]
    if isinstance(source, types.Pointer) and isinstance(target, types.Pointer):
        return leaves
    if any(of.bits != 8 * of.size for of in (source, target)):
        raise Declined("casts the bits of bools or of an odd width")
    raws = [pointers.to_raw(context, leaf, source) for leaf in leaves]
    bits = regrouped(graph, raws, target.bits)
    masks = regrouped(graph, [leaf.mask for leaf in leaves], target.bits)
    return [pointers.from_raw(context, *pair, target) for pair in zip(bits, masks, strict=True)]


def _extended(context: Context, node: Node) -> Value:
    a, b = node.inputs
    of, lows, highs = leaf_types(a.type)[0], [], []
    if of.bits != 8 * of.size:
        raise Declined(f"uses {node.op} on an odd width")
    for leaves in _components(context, a, (a, b)):
        x, y = _symbols(context, (a, b), leaves)
        if node.op.endswith("MulExtended"):
            low, [high] = x * y, context.trace(STD[f"{node.op[2].lower()}_mul_hi"].compute, x, y)
        else:
            low, high = (x + y, x + y < x) if node.op == "OpIAddCarry" else (x - y, x < y)
        lows.append(context.computed(low.op, leaves))
        highs.append(context.computed(high.astype(of.dtype).op, leaves))
    return lows + highs


def _assume(context: Context, node: Node) -> None:
    context.graph.doubt(inverted(context.graph, context.decided(node.inputs[0])), Doubt.ARITHMETIC)


LOWER: dict[str, Lower] = {
    "OpDot": _dot,
    "OpSelect": _select,
    "OpAny": _any_or_all,
    "OpAll": _any_or_all,
    "OpBitcast": _bitcast,
    "OpAssumeTrueKHR": _assume,
    **dict.fromkeys(("OpIAddCarry", "OpISubBorrow", "OpUMulExtended", "OpSMulExtended"), _extended),
}
