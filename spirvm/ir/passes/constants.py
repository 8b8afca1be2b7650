"""Evaluates constant expressions, so that a type and a kernel see one value for each.

What has no exact value here stays an instruction, and runs as one: an address, a result that is
undefined, and a float that is zero, infinite or NaN.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from spirvm.diagnostics import limits
from spirvm.ir import types
from spirvm.ir.ssa import Node
from spirvm.ir.types import Bool, Composite, Float, Int, Scalar, Type, Vector

if TYPE_CHECKING:
    from fractions import Fraction

Number: TypeAlias = "int | Fraction"
_LITERALS = ("OpConstant", "OpConstantNull", "OpConstantComposite")
_PRECISION = {16: 11, 32: 24, 64: 53}


class _Rule(NamedTuple):
    operands: type[Scalar]
    arity: int
    result: type[Scalar] | None  # None for the type of the first operand
    compute: Callable[..., Number]  # raises ArithmeticError if the result is undefined
    signed: bool = False


def _remainder(a: Number, b: Number) -> Number:
    left = a % b
    return left - b if left and (a < 0) != (b < 0) else left


_ORDERS = {
    "LessThan": operator.lt,
    "LessThanEqual": operator.le,
    "GreaterThan": operator.gt,
    "GreaterThanEqual": operator.ge,
}
_RULES = {
    "OpIAdd": _Rule(Int, 2, None, operator.add),
    "OpISub": _Rule(Int, 2, None, operator.sub),
    "OpIMul": _Rule(Int, 2, None, operator.mul),
    "OpUDiv": _Rule(Int, 2, None, operator.floordiv),
    "OpUMod": _Rule(Int, 2, None, operator.mod),
    "OpSDiv": _Rule(Int, 2, None, lambda a, b: (a - _remainder(a, b)) // b, signed=True),
    "OpSRem": _Rule(Int, 2, None, _remainder, signed=True),
    "OpSMod": _Rule(Int, 2, None, operator.mod, signed=True),
    "OpSNegate": _Rule(Int, 1, None, operator.neg),
    "OpNot": _Rule(Int, 1, None, operator.invert),
    "OpBitwiseAnd": _Rule(Int, 2, None, operator.and_),
    "OpBitwiseOr": _Rule(Int, 2, None, operator.or_),
    "OpBitwiseXor": _Rule(Int, 2, None, operator.xor),
    "OpShiftLeftLogical": _Rule(Int, 2, None, operator.lshift),
    "OpShiftRightLogical": _Rule(Int, 2, None, operator.rshift),
    "OpShiftRightArithmetic": _Rule(Int, 2, None, operator.rshift, signed=True),
    "OpIEqual": _Rule(Int, 2, Bool, operator.eq),
    "OpINotEqual": _Rule(Int, 2, Bool, operator.ne),
    **{f"OpU{name}": _Rule(Int, 2, Bool, order) for name, order in _ORDERS.items()},
    **{f"OpS{name}": _Rule(Int, 2, Bool, order, signed=True) for name, order in _ORDERS.items()},
    "OpLogicalAnd": _Rule(Bool, 2, None, operator.and_),
    "OpLogicalOr": _Rule(Bool, 2, None, operator.or_),
    "OpLogicalEqual": _Rule(Bool, 2, None, operator.eq),
    "OpLogicalNotEqual": _Rule(Bool, 2, None, operator.ne),
    "OpLogicalNot": _Rule(Bool, 1, None, operator.not_),
    "OpFAdd": _Rule(Float, 2, None, operator.add),
    "OpFSub": _Rule(Float, 2, None, operator.sub),
    "OpFMul": _Rule(Float, 2, None, operator.mul),
    "OpFDiv": _Rule(Float, 2, None, operator.truediv),
    "OpFRem": _Rule(Float, 2, None, _remainder),
    "OpFMod": _Rule(Float, 2, None, operator.mod),
    "OpFNegate": _Rule(Float, 1, None, operator.neg),
    "OpUConvert": _Rule(Int, 1, Int, operator.pos),
    "OpSConvert": _Rule(Int, 1, Int, operator.pos, signed=True),
    "OpFConvert": _Rule(Float, 1, Float, operator.pos),
    "OpConvertUToF": _Rule(Int, 1, Float, operator.pos),
    "OpConvertSToF": _Rule(Int, 1, Float, operator.pos, signed=True),
    "OpConvertFToU": _Rule(Float, 1, Int, math.trunc),
    "OpConvertFToS": _Rule(Float, 1, Int, math.trunc, signed=True),
}


def _power(exponent: int) -> "Fraction":
    from fractions import Fraction  # slow to import, and few modules compute with floats

    return Fraction(2) ** exponent


def _number(bits: int, of: Scalar, signed: bool) -> Number:
    if not isinstance(of, Float):
        return bits - (signed and bits >> of.bits - 1 << of.bits)
    point = _PRECISION[of.bits] - 1
    top = of.mask >> point + 1  # the exponent of infinities and NaNs
    exponent, fraction = bits >> point & top, bits & (1 << point) - 1
    if exponent == top:
        raise ArithmeticError
    size = (fraction | bool(exponent) << point) * _power(max(exponent, 1) - top // 2 - point)
    return -size if bits >> of.bits - 1 else size


def _float_bits(number: Number, of: Float) -> int:
    """Rounds to nearest, ties to even."""
    point, size = _PRECISION[of.bits] - 1, max(number, -number)
    top = of.mask >> point + 1
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent = max(exponent - (size < _power(exponent)), 1 - top // 2)
    bits = (exponent + top // 2 - 1 << point) + round(size / _power(exponent - point))
    if not size or bits >> point >= top:
        raise ArithmeticError
    return bits | (number < 0) << of.bits - 1


def _scalar(op: str, of: Type, inputs: Sequence[Node]) -> Node:
    rule, shifts = _RULES[op], op.startswith("OpShift")
    first = inputs[0].type if len(inputs) == rule.arity else types.VOID
    if not isinstance(of, rule.result or Scalar) or not (rule.result or of == first):
        raise ArithmeticError
    numbers = []
    for each in inputs:
        if each.literal is None or not isinstance(each.type, rule.operands):
            raise ArithmeticError
        if each.type != first and not (shifts and len(inputs) == 2):
            raise ArithmeticError
        numbers.append(_number(each.literal, each.type, rule.signed))
    least = -(1 << of.bits - 1) if rule.signed else 0
    if shifts and not 0 <= numbers[1] < of.bits:
        raise ArithmeticError
    if op in ("OpSDiv", "OpSRem", "OpSMod") and numbers == [least, -1]:
        raise ArithmeticError
    result = rule.compute(*numbers)
    if op.startswith("OpConvertFTo") and not 0 <= result - least <= of.mask:
        raise ArithmeticError
    bits = _float_bits(result, of) if isinstance(of, Float) else int(result) & of.mask
    return Node("OpConstant", of, [bits])


def _members(node: Node) -> list[Node]:
    of = node.type
    if isinstance(of, Composite) and of.leaves <= limits.VALUE_LEAVES.most:
        wanted = list(types.members_of(of))
        if node.op == "OpConstantNull":
            return [Node(node.op, member) for member in wanted]
        if node.op == "OpConstantComposite" and [each.type for each in node.inputs] == wanted:
            return node.inputs
    raise ArithmeticError


def _composite(of: Type, members: Sequence[Node]) -> Node:
    return Node("OpConstantComposite", of, _members(Node("OpConstantComposite", of, members)))


def _componentwise(op: str, of: Type, inputs: Sequence[Node]) -> Node:
    if op == "OpSelect" and inputs[0].type is types.BOOL:
        condition, yes, no = inputs
        if condition.literal is None or yes.type != no.type:
            raise ArithmeticError
        return yes if condition.literal else no
    if isinstance(of, Vector) and all(isinstance(each.type, Vector) for each in inputs):
        components = zip(*map(_members, inputs), strict=True)
        return _composite(of, [_componentwise(op, of.element, each) for each in components])
    return _scalar(op, of, inputs)


def _bitcast(of: Type, value: Node) -> Node:
    if of == value.type:
        return value
    if isinstance(of, types.Array | types.Struct) and type(of) is type(value.type):
        pairs = zip(types.members_of(of), _members(value), strict=True)
        return _composite(of, [_bitcast(*pair) for pair in pairs])
    bits = width = 0
    for part in _members(value) if isinstance(value.type, Vector) else [value]:
        if part.literal is None or not isinstance(part.type, Int | Float):
            raise ArithmeticError
        bits, width = bits | part.literal << width, width + part.type.bits
    each = types.scalar_of(of)
    if not isinstance(each, Int | Float) or width != each.bits * types.count_of(of):
        raise ArithmeticError
    parts = [
        Node("OpConstant", each, [bits >> at & each.mask]) for at in range(0, width, each.bits)
    ]
    return _composite(of, parts) if isinstance(of, Vector) else parts[0]


def _inserted(part: Node, whole: Node, path: Sequence[int]) -> Node:
    if not path:
        return part
    members = _members(whole)
    members[path[0]] = _inserted(part, members[path[0]], path[1:])
    return _composite(whole.type, members)


def _evaluate(node: Node) -> Node:
    of, inputs, words = node.type, node.inputs, node.words()
    match node.op, inputs:
        case "OpBitcast", [value]:
            return _bitcast(of, value)
        case "OpCompositeExtract", [value]:
            for index in words:
                value = _members(value)[index]
            return value
        case "OpCompositeInsert", [part, whole]:
            return _inserted(part, whole, words)
        case "OpVectorShuffle", [first, second]:
            components = _members(first) + _members(second)
            return _composite(of, [components[index] for index in words])
    return _componentwise(node.op, of, inputs)


def fold(node: Node) -> None:
    """Make a constant, whose operands are already folded, a literal if it can be one."""
    if node.op in _LITERALS or {"FPRoundingMode", "SaturatedConversion"} & node.decorations.keys():
        return
    try:
        value = _evaluate(node)
    except (ArithmeticError, LookupError, ValueError):  # binding refuses what is ill formed
        return
    if value.op in _LITERALS and value.type == node.type:
        node.op, node.operands = value.op, list(value.operands)
