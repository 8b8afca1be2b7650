"""The atomic instructions. Lanes take turns in work-item order, or in the seed's."""

import operator
from collections.abc import Callable

import numpy as np

from spirvm.diagnostics import Kind
from spirvm.diagnostics.events import Cause
from spirvm.ir import types
from spirvm.ir.ssa import Node
from spirvm.ir.types import Float, Int, Leaf, Space, Type
from spirvm.lanes.events import Access
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.linear import Array, Base
from spirvm.lanes.packing import same
from spirvm.lanes.values import (
    MaskedInteger,
    MaskedNumber,
    MaskedPointer,
    Number,
    Value,
    as_array,
    bare,
    plain,
)
from spirvm.memory.access import Accessor, gather
from spirvm.memory.region import Region, Spread, regions
from spirvm.ops.atomics import serial
from spirvm.ops.atomics.update import Update, Updater
from spirvm.ops.code import Call, Code, Hazard, Rule, instruction
from spirvm.ops.groups.barriers import ordering_of
from spirvm.ops.lanewise import leaf_call
from spirvm.ops.operands import inputs, typed

_FLAG = Int(32)
_OPERAND = "as the operand of an atomic"
_SUM = serial.invertible(np.add, np.subtract)
_EXCHANGE = Update(serial.exchange, lambda _, new: new, keeps=np.zeros_like)
_COMPARE = Update(serial.compare_exchange, lambda old, new, wanted: new if old == wanted else old)
_ADD = Update(_SUM, operator.add, np.add)
_SUBTRACT = Update(lambda queues, old, x: _SUM(queues, old, -x), operator.sub, np.subtract)
_ON_INTEGERS = {
    "OpAtomicIAdd": _ADD,
    "OpAtomicISub": _SUBTRACT,
    "OpAtomicUMin": Update(serial.stepwise(np.minimum), min, np.minimum),
    "OpAtomicUMax": Update(serial.stepwise(np.maximum), max, np.maximum),
    "OpAtomicSMin": Update(serial.viewed(serial.stepwise(np.minimum), "i"), None, np.minimum, "i"),
    "OpAtomicSMax": Update(serial.viewed(serial.stepwise(np.maximum), "i"), None, np.maximum, "i"),
    "OpAtomicAnd": Update(
        serial.stepwise(np.bitwise_and), operator.and_, np.bitwise_and, keeps=np.copy
    ),
    "OpAtomicOr": Update(
        serial.stepwise(np.bitwise_or), operator.or_, np.bitwise_or, keeps=np.invert
    ),
    "OpAtomicXor": Update(
        serial.invertible(np.bitwise_xor, np.bitwise_xor), operator.xor, np.bitwise_xor
    ),
}
_ON_FLOATS = {
    "OpAtomicFAddEXT": Update(serial.viewed(serial.stepwise(np.add), "f"), None, np.add, "f"),
    "OpAtomicFMinEXT": Update(serial.float_extreme(greatest=False)),
    "OpAtomicFMaxEXT": Update(serial.float_extreme(greatest=True)),
}


def _checked(node: Node, of: Type, orderings: int, values: int) -> Leaf:
    """The operands are a pointer, a scope and semantics, and then values of a type."""
    pointer, *rest = inputs(node, 1 + orderings + values)
    typed(node, pointer.type, types.Pointer)
    for operand in rest[:orderings]:
        typed(node, operand.type, Int)
    node.require(all(operand.type == of for operand in rest[orderings:]))
    if isinstance(of, Float) or (isinstance(of, Int) and of.bits in (32, 64)):
        return of
    raise node.unsupported(f"works on {of}; atomics take floats, and integers of 32 or 64 bits")


def _announce(action: str, node: Node, region: Region, size: int, *ordering: MaskedInteger) -> None:
    if region.allocation.watched:
        event = Access(action, node, region, size, atomic=ordering_of(*ordering))
        region.lanes.launch.notify("on_access", event)


def _over_regions(node: Node, of: Leaf, action: str, step: Callable[..., Value]) -> Call:
    """`step(region, scope, semantics, *operands)` gives its lanes' results, or None."""

    def run(lanes: Lanes, pointer: MaskedPointer, *values: Value) -> Value:
        found = regions(lanes, pointer, of.size, of.size, node, action)
        for each in found:
            if each.allocation.space is Space.PRIVATE:
                place = each.allocation.place(each.offset(0), of.size)
                each.lanes.fault(Cause.PRIVATE_ATOMIC, node, True, action, place)
        if len(found) == 1 and found[0].lanes is lanes:
            return step(found[0], *values)
        parts = [(each.lanes, step(each, *each.lanes.take(values, lanes))) for each in found]
        return gather(lanes, [part for part in parts if part[1] is not None], of)

    return run


def _updating(node: Node, of: Leaf, update: Update, *fixed: int) -> Code:
    """`fixed` is the operand of an instruction that has none."""
    updater = Updater(node, of, update)

    def call(finish: Callable[[Region, Number], Value]) -> Call:
        def step(
            region: Region, scope: MaskedInteger, semantics: MaskedInteger, *operand: MaskedNumber
        ) -> Value:
            _announce("update", node, region, of.size, scope, semantics)
            return finish(region, region.lanes.decide((operand or fixed)[0], node, _OPERAND))

        return _over_regions(node, of, "update", step)

    return Code(call(updater.fetch), unused=call(updater.apply))


@instruction(*_ON_INTEGERS, *_ON_FLOATS, "OpAtomicExchange")
def read_modify_write(node: Node) -> Code:
    of = _checked(node, node.type, 2, 1)
    if node.op == "OpAtomicExchange":
        return _updating(node, of, _EXCHANGE)
    table = _ON_FLOATS if isinstance(of, Float) else _ON_INTEGERS
    node.require(node.op in table)
    return _updating(node, of, table[node.op])


@instruction("OpAtomicIIncrement", "OpAtomicIDecrement")
def count(node: Node) -> Code:
    of = _checked(node, typed(node, node.type, Int), 2, 0)
    return _updating(node, of, _ADD if node.op == "OpAtomicIIncrement" else _SUBTRACT, 1)


@instruction("OpAtomicFlagTestAndSet")
def test_and_set(node: Node) -> Code:
    node.require(node.type is types.BOOL)
    code = _updating(node, _checked(node, _FLAG, 2, 0), _EXCHANGE, 1)
    why = "finds a flag that another kind of instruction has changed"
    changed = Hazard(Kind.UNINITIALIZED, Cause.UNDEFINED_USE, lambda _, flag: flag > 1, why)
    rule = Rule(lambda flag: flag != 0, "{0} != 0", "{0} < 2", hazards=[changed])
    is_set = leaf_call(node, rule, [_FLAG], types.BOOL)
    return code._replace(call=lambda lanes, *values: is_set(lanes, code.call(lanes, *values)))


def _some(region: Region, chosen: Array, size: int) -> Region | None:
    positions = np.broadcast_to(chosen, region.lanes.count).nonzero()[0]
    if len(positions) in (0, region.lanes.count):
        return region if len(positions) else None
    lanes, allocation = region.lanes.subset(positions), region.allocation
    if region.spread is None:
        return Region(allocation, lanes, region.start, None)
    unit = 1 if region.grain & size - 1 else size
    index = Base(region.positions(unit).take(positions), 0, len(allocation.storage.data) // unit)
    return Region(allocation, lanes, 0, Spread(index, unit))


@instruction("OpAtomicCompareExchange", "OpAtomicCompareExchangeWeak")
def compare_exchange(node: Node) -> Code:
    """The weak form never fails spuriously. LLVM's back end gives it floats: bits are compared."""
    of = _checked(node, node.type, 3, 2)
    updater = Updater(node, of, _COMPARE)

    def step(
        region: Region,
        scope: MaskedInteger,
        equal: MaskedInteger,
        unequal: MaskedInteger,
        *values: MaskedNumber,
    ) -> Value:
        desired, expected = (plain(region.lanes.decide(value, node, _OPERAND)) for value in values)
        found = updater.fetch(region, desired, expected)
        if not region.allocation.watched:
            pass
        elif type(found) is int and type(expected) is int:
            action, semantics = ("update", equal) if found == expected else ("read", unequal)
            _announce(action, node, region, of.size, scope, semantics)
        else:
            won = np.equal(*(as_array(bare(x), of.dtype).view(of.raw) for x in (found, expected)))
            if winners := _some(region, won, of.size):
                _announce("update", node, winners, of.size, scope, equal)
            if losers := _some(region, ~won, of.size):
                _announce("read", node, losers, of.size, scope, unequal)
        return found

    return Code(_over_regions(node, of, "update", step))


@instruction("OpAtomicLoad")
def load(node: Node) -> Code:
    of = _checked(node, node.type, 2, 0)
    accessor = Accessor(node, of, of.size)

    def step(region: Region, scope: MaskedInteger, semantics: MaskedInteger) -> Value:
        _announce("read", node, region, of.size, scope, semantics)
        return accessor.read(region)

    return Code(_over_regions(node, of, "read", step))


@instruction("OpAtomicStore", "OpAtomicFlagClear")
def store(node: Node) -> Code:
    clears = node.op == "OpAtomicFlagClear"
    of = _checked(node, _FLAG if clears else inputs(node, 4)[3].type, 2, int(not clears))
    accessor = Accessor(node, of, of.size)

    def step(
        region: Region, scope: MaskedInteger, semantics: MaskedInteger, value: Value = 0
    ) -> None:
        _announce("write", node, region, of.size, scope, semantics)
        old = region.read(of.raw)
        accessor.write(region, value)
        region.lanes.launch.changes += not same(old, region.read(of.raw))

    return Code(_over_regions(node, of, "write", step))
