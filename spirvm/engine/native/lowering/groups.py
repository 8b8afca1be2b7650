"""Ids, barriers and group functions.

A group function is a barrier of the whole work-group, across which values go through an array.
If only some work-items come to it, that is a doubt.
"""

from collections.abc import Callable

import numpy as np

from spirvm.diagnostics.events import Scope, Semantics
from spirvm.engine.native.graph.ops import FLOATS, Barrier, Op, Scan
from spirvm.engine.native.graph.symbols import Symbol
from spirvm.engine.native.graph.ufuncs import is_nan, reinterpret, resized
from spirvm.engine.native.lowering.context import Context, Leaf, Lower, Value, leaf_types
from spirvm.engine.native.verdicts import Declined, Doubt
from spirvm.ir import types
from spirvm.ir.ssa import Node
from spirvm.ops.groups.arithmetic import NAMES, Fold, operation_of
from spirvm.ops.groups.moves import SOURCES

_COMBINE = {
    "IAdd": "add",
    "IMul": "mul",
    "FAdd": "fadd",
    "FMul": "fmul",
    "FMin": "llvm.minnum",
    "FMax": "llvm.maxnum",
    **{name: f"llvm.{name.lower()}" for name in ("SMin", "SMax", "UMin", "UMax")},
    **{
        kind + name: name.lower()
        for kind in ("Bitwise", "Logical")
        for name in ("And", "Or", "Xor")
    },
}
_FENCES = {"local": Semantics.WORKGROUP_MEMORY, "global": Semantics.CROSS_WORKGROUP_MEMORY}


class Ids:
    """Those of the work-items in one vector, which are neighbours along x."""

    def __init__(self, context: Context) -> None:
        self.graph = context.graph
        self.lane = self._symbol(self.graph.floating("lane", "i64"))
        self.first = self.id("linear")  # the local linear id of lane 0
        self.width = self.slot("sub_group_size")

    def _symbol(self, op: Op) -> Symbol:
        return Symbol(self.graph, op, np.uint64)

    def id(self, name: str, dimension: int = 0) -> Symbol:
        return self._symbol(self.graph.floating("id", "i64", f"{name}{dimension}"))

    def slot(self, name: str, dimension: int = 0) -> Symbol:
        return self._symbol(self.graph.slot(name, dimension))

    def local(self, d: int) -> Symbol:
        return self.id("local", d) + self.lane if d == 0 else self.id("local", d)

    def position(self, d: int) -> Symbol:
        return self.id("group", d) * self.slot("local_size", d) + self.local(d)

    def global_linear(self) -> Symbol:
        row = self.position(2) * self.slot("global_size", 1) + self.position(1)
        return row * self.slot("global_size", 0) + self.position(0)

    def sub_group_start(self) -> Symbol:
        return self.first & -self.width

    def sub_group_size(self) -> Symbol:
        left = self.id("items") - self.sub_group_start()
        return left.apply(np.minimum, left, self.width)[0]

    def sub_groups(self, items: Symbol) -> Symbol:
        return (items + self.width - 1) // self.width

    def enqueued(self) -> Symbol:
        return self.slot("local_size", 0) * self.slot("local_size", 1) * self.slot("local_size", 2)


# With these alone, a kernel cannot tell how its work-items are grouped.
GLOBAL_BUILT_INS: dict[str, Callable[[Ids, int], Symbol]] = {
    "WorkDim": lambda ids, _: ids.slot("dimensions"),
    "GlobalInvocationId": lambda ids, d: ids.slot("global_offset", d) + ids.position(d),
    "GlobalLinearId": lambda ids, _: ids.global_linear(),
    "GlobalSize": lambda ids, d: ids.slot("global_size", d),
    "GlobalOffset": lambda ids, d: ids.slot("global_offset", d),
}
_BUILT_INS: dict[str, Callable[[Ids, int], Symbol]] = {
    **GLOBAL_BUILT_INS,
    "LocalInvocationId": Ids.local,
    "LocalInvocationIndex": lambda ids, _: ids.first + ids.lane,
    "WorkgroupId": lambda ids, d: ids.id("group", d),
    "WorkgroupSize": lambda ids, d: ids.id("size", d),
    "EnqueuedWorkgroupSize": lambda ids, d: ids.slot("local_size", d),
    "NumWorkgroups": lambda ids, d: ids.slot("groups", d),
    "SubgroupSize": lambda ids, _: ids.sub_group_size(),
    "SubgroupMaxSize": lambda ids, _: ids.width,
    "NumSubgroups": lambda ids, _: ids.sub_groups(ids.id("items")),
    "NumEnqueuedSubgroups": lambda ids, _: ids.sub_groups(ids.enqueued()),
    "SubgroupId": lambda ids, _: ids.first // ids.width,
    "SubgroupLocalInvocationId": lambda ids, _: ids.first - ids.sub_group_start() + ids.lane,
}


def _built_in(context: Context, node: Node) -> Value:
    name, ids, leaves = node.operands[0], Ids(context), leaf_types(node.type)
    if not isinstance(name, str) or name not in _BUILT_INS or leaves[0].bits not in (32, 64):
        raise Declined(f"reads the built-in {name}")
    found = (_BUILT_INS[name](ids, d).astype(of.dtype) for d, of in enumerate(leaves))
    return [context.defined(each.op) for each in found]


def _control_barrier(context: Context, node: Node) -> None:
    operands = [*map(context.decided, node.inputs)]
    wide = (resized(context.graph, each, "i64") for each in operands)
    execution, scope, semantics = (Symbol(context.graph, each, np.uint64) for each in wide)
    whole = (execution == int(Scope.WORKGROUP)) & (scope <= int(Scope.WORKGROUP))
    fences = {name: (whole & (semantics & int(bit) != 0)).op for name, bit in _FENCES.items()}
    context.barrier(Barrier(fences, []), operands)


class _Exchange:
    """Each work-item's value, scanned within its sub-group or work-group, for all to read."""

    def __init__(
        self, context: Context, node: Node, value: Value, combine: str | None, *agreed: Op
    ) -> None:
        graph, ids = context.graph, Ids(context)
        self.context, self.own = context, ids.first + ids.lane
        self.start, self.size = ids.sub_group_start(), ids.sub_group_size()
        width = ids.width
        if context.plan.program.effects[node].barrier is Scope.WORKGROUP:
            self.start, self.size, width = ids.first.filled(0), ids.id("items"), ids.id("items")
        self.types, scans = [leaf.bits.type for leaf in value], []
        if any(leaf.number for leaf in value) or (combine and "half" in self.types):
            raise Declined(f"uses {node.op} on the type {node.type}")
        for area, leaf in enumerate(value):
            bits = context.computed(leaf.bits, [leaf]).bits
            if combine in ("llvm.minnum", "llvm.maxnum"):  # which zero wins is NumPy's secret
                raw = reinterpret(graph, bits, f"i{bits.bits}")
                negative_zero = graph.const(raw.type, 1 << bits.bits - 1)
                graph.doubt(graph.make("icmp eq", "i1", raw, negative_zero), Doubt.NAN)
            stored = reinterpret(graph, bits, f"i{max(bits.bits, 8)}")
            place = graph.slot("given", area, "ptr"), (self.own * (stored.bits // 8)).op
            graph.make("store", "void", *place, graph.true, stored)
            scans.append(Scan(area, "i8" if bits.type == "i1" else bits.type, combine, width.op))
        context.barrier(Barrier({}, scans), agreed)
        self.computes = combine is not None

    def at(self, index: Symbol) -> list[Leaf]:
        graph, leaves = self.context.graph, []
        for area, type in enumerate(self.types):
            raw = f"i{max(graph.const(type, 0).bits, 8)}"
            place = graph.slot("scanned", area, "ptr"), (index * (int(raw[1:]) // 8)).op
            bits = reinterpret(graph, graph.make("load", raw, *place, graph.true), type)
            if self.computes and type in FLOATS:
                bits = graph.unless(bits, is_nan(graph, bits), Doubt.NAN)
            leaves.append(self.context.defined(bits))
        return leaves

    def of_member(self, id: Symbol) -> list[Leaf]:
        self.context.graph.doubt((id >= self.size).op, Doubt.DIVERGENCE)
        return self.at(self.start + id)


def _arithmetic(context: Context, node: Node) -> Value:
    votes = node.op.endswith(("All", "Any"))
    name = ("LogicalAnd" if node.op.endswith("All") else "LogicalOr") if votes else NAMES[node.op]
    of, value = leaf_types(node.type)[0], node.inputs[1]
    if len(node.inputs) > 2 or of.bits not in (1, 8 * of.size) or not isinstance(of, types.Scalar):
        raise Declined(f"uses {node.op} on clusters or an odd width")
    operation = "Reduce" if votes else operation_of(node)
    exchange = _Exchange(context, node, context[value], _COMBINE[name])
    if operation == "Reduce":
        return exchange.at(exchange.start + exchange.size - 1)
    if operation == "InclusiveScan":
        return exchange.at(exchange.own)
    is_first, identity = exchange.own == exchange.start, Fold(name, of, operation, 0).identity
    bits = int(identity) & of.mask if isinstance(of, types.Int) else identity
    first = context.defined(context.symbol(context[value][0].bits, of).filled(bits).op)
    before = exchange.at(exchange.own - (~is_first).astype(np.uint64))
    return [context.select(is_first.op, first, leaf) for leaf in before]


def _index(context: Context, node: Node) -> Symbol:
    return Symbol(context.graph, resized(context.graph, context.decided(node), "i64"), np.uint64)


def _broadcast(context: Context, node: Node) -> Value:
    given, graph = node.inputs[2], context.graph
    if given.type.leaves > 1 and context.plan.program.effects[node].barrier is not Scope.WORKGROUP:
        raise Declined("broadcasts in a sub-group from an id of several dimensions")
    if given.type.leaves == 1:
        id = _index(context, given)
    else:
        ids, leaves = Ids(context), context[given]
        id = ids.first.filled(0)
        for d, leaf in reversed([*enumerate(leaves)]):
            bits = resized(graph, context.computed(leaf.bits, [leaf]).bits, "i64")
            part, size = Symbol(graph, bits, np.uint64), ids.id("size", d)
            graph.doubt((part >= size).op, Doubt.DIVERGENCE)
            id = id * size + part
    return _Exchange(context, node, context[node.inputs[1]], None, id.op).of_member(id)


def _broadcast_first(context: Context, node: Node) -> Value:
    exchange = _Exchange(context, node, context[node.inputs[1]], None)
    return exchange.at(exchange.start)


def _selector(context: Context, node: Node) -> Symbol:
    selector = _index(context, node.inputs[-1])
    context.graph.doubt((selector >> 31 != 0).op, Doubt.DIVERGENCE)
    return selector


def _fetch(context: Context, node: Node, value: Node, id: Symbol) -> list[Leaf]:
    """What a work-item gets from one that is absent is undefined."""
    exchange = _Exchange(context, node, context[value], None)
    absent = id >= exchange.size
    found = exchange.at(exchange.start + id.where(absent, exchange.own - exchange.start, id))
    undefined = context.zero(leaf_types(node.type)[0], undefined=True).mask
    return [context.select(absent.op, leaf._replace(mask=undefined), leaf) for leaf in found]


def _own_id(context: Context) -> Symbol:
    return _BUILT_INS["SubgroupLocalInvocationId"](Ids(context), 0)


def _shuffle(context: Context, node: Node) -> Value:
    source = SOURCES[node.op[node.op.index("Shuffle") :].removesuffix("INTEL")]
    [id] = context.trace(source, _own_id(context), _selector(context, node))
    return _fetch(context, node, node.inputs[-2], id)


def _shuffle_across(context: Context, node: Node) -> Value:
    (first, second, operand), size = node.inputs, Ids(context).width
    if leaf_types(operand.type)[0].bits < 32:
        raise Declined(f"uses {node.op} with a narrow delta")
    own, delta = _own_id(context), _selector(context, node)
    id = own + size - delta if "Up" in node.op else own + delta
    pairs = zip(
        _fetch(context, node, first, id), _fetch(context, node, second, id - size), strict=True
    )
    return [context.select((id < size).op, low, high) for low, high in pairs]


def _ballot(context: Context, node: Node) -> Value:
    own, votes = _own_id(context), Symbol(context.graph, context.decided(node.inputs[1]), np.bool_)
    bit = votes.astype(np.uint32) << (own & 31).astype(np.uint32)
    words = [context.defined(bit.where(own >> 5 == at, bit, bit.filled(0)).op) for at in range(4)]
    exchange = _Exchange(context, node, words, "or")
    return exchange.at(exchange.start + exchange.size - 1)


def _elect(context: Context, node: Node) -> Value:
    context.barrier(Barrier({}, []))  # so that none is inactive
    return [context.defined((_own_id(context) == 0).op)]


LOWER: dict[str, Lower] = {
    "BuiltIn": _built_in,
    "OpControlBarrier": _control_barrier,
    **dict.fromkeys(NAMES, _arithmetic),
    **{
        f"OpGroup{kind}{vote}": _arithmetic
        for kind in ("", "NonUniform")
        for vote in ("All", "Any")
    },
    **dict.fromkeys(("OpGroupBroadcast", "OpGroupNonUniformBroadcast"), _broadcast),
    "OpGroupNonUniformBroadcastFirst": _broadcast_first,
    **{f"OpGroupNonUniform{name}": _shuffle for name in SOURCES},
    **dict.fromkeys(("OpSubgroupShuffleINTEL", "OpSubgroupShuffleXorINTEL"), _shuffle),
    **dict.fromkeys(("OpSubgroupShuffleUpINTEL", "OpSubgroupShuffleDownINTEL"), _shuffle_across),
    "OpGroupNonUniformBallot": _ballot,
    "OpGroupNonUniformElect": _elect,
}
