"""Operations on bools, and OpSelect."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from spirvm.ir import types
from spirvm.ir.ssa import Node
from spirvm.ir.types import BOOL, Bool, count_of, scalar_of
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.linear import Array
from spirvm.lanes.packing import select
from spirvm.lanes.values import MaskedNumber, Numbers, Value
from spirvm.ops.arithmetic import masks
from spirvm.ops.code import Code, Rule, instruction
from spirvm.ops.lanewise import for_components, lanewise, leaf_call
from spirvm.ops.operands import alike, component, inputs

_LOGIC = {
    "OpLogicalAnd": Rule(np.bitwise_and, "{0} and {1}", masks=masks.of_and),
    "OpLogicalOr": Rule(np.bitwise_or, "{0} or {1}", masks=masks.of_or),
    "OpLogicalEqual": Rule(np.equal, "{0} == {1}", masks=masks.of_xor),
    "OpLogicalNotEqual": Rule(np.not_equal, "{0} != {1}", masks=masks.of_xor),
}


@instruction(*_LOGIC)
def logic(node: Node) -> Code:
    alike(node, 2, Bool)
    return lanewise(node, _LOGIC[node.op])


@instruction("OpLogicalNot")
def negation(node: Node) -> Code:
    alike(node, 1, Bool)
    return lanewise(node, Rule(np.logical_not, "not {0}"))


@instruction("OpAny", "OpAll", cost=3)
def any_or_all(node: Node) -> Code:
    """LLVM's back end also gives these integers, meaning their sign bits."""
    of = component(node, inputs(node, 1)[0].type, types.Scalar)
    result = component(node, node.type, types.Scalar)
    node.require(result == node.type and types.Float not in (type(of), type(result)))
    rule = _LOGIC["OpLogicalOr" if node.op == "OpAny" else "OpLogicalAnd"]
    join = leaf_call(node, rule, [BOOL, BOOL], BOOL)

    def sign(x: Array) -> Array:
        return x.view(of.raw) > of.mask >> 1

    test = leaf_call(node, Rule(sign, masks=lambda _, m: sign(m[0]).view(BOOL.raw)), [of], BOOL)
    widen = leaf_call(node, Rule(lambda x: x.astype(result.dtype)), [BOOL], result)

    def run(lanes: Lanes, value: Numbers) -> Value:
        parts: Sequence[MaskedNumber] = value if isinstance(value, tuple) else [value]
        parts = parts if of is BOOL else [test(lanes, part) for part in parts]
        truth = reduce(lambda a, b: join(lanes, a, b), parts)
        return truth if result is BOOL else widen(lanes, truth)

    return Code(run)


@instruction("OpSelect", cost=3)
def selection(node: Node) -> Code:
    condition, yes, no = inputs(node, 3)
    node.require(scalar_of(condition.type) is BOOL and yes.type == no.type == node.type)
    node.require(count_of(condition.type) in (1, count_of(node.type)))
    of = node.type if condition.type is BOOL else scalar_of(node.type)
    inline = "{1} if {0} else {2}" if isinstance(of, types.Leaf) else None
    code = Code(lambda _, c, a, b: select(c, a, b, of), inline, True)
    return code if condition.type is BOOL else for_components(code, node)
