"""Instructions on scalars as z3's terms. One that is not listed keeps the value that it had."""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

import z3

from spirvm.ir import types
from spirvm.ir.analysis.accesses import short_name
from spirvm.ir.ssa import Node

Expression: TypeAlias = z3.ExprRef
Operation = Callable[..., Expression]
_FORMATS = {16: (5, 11), 32: (8, 24), 64: (11, 53)}
_ROUNDINGS = (z3.RNE, z3.RTZ, z3.RTP, z3.RTN)  # by FPRoundingMode


def from_bits(bits: Expression, of: types.Type) -> Expression:
    if isinstance(of, types.Float):
        return z3.fpBVToFP(bits, z3.FPSort(*_FORMATS[of.bits], bits.ctx), bits.ctx)
    assert isinstance(of, types.Leaf)
    return bits != 0 if of is types.BOOL else _resized(z3.ZeroExt, bits, of.bits)


def to_bits(value: Expression, of: types.Leaf) -> Expression:
    """As it is in memory."""
    if isinstance(of, types.Float):
        return value.arg(0) if _is_cast(value) else z3.fpToIEEEBV(value, value.ctx)
    if of is types.BOOL:
        return z3.If(value, z3.BitVecVal(1, 8, value.ctx), 0)
    return _resized(z3.ZeroExt, value, 8 * of.size)


def _is_cast(value: Expression) -> bool:
    return bool(z3.is_app_of(value, z3.Z3_OP_FPA_TO_FP) and value.num_args() == 1)


def _resized(extend: Operation, value: Expression, bits: int) -> Expression:
    more = bits - value.size()
    return extend(more, value) if more > 0 else z3.Extract(bits - 1, 0, value) if more else value


def _alike(operands: Sequence[Expression]) -> list[Expression]:
    """A shift's operands may differ in width, and so do others in modules that are tolerated."""
    bits = next((each.size() for each in operands if z3.is_bv(each)), 0)
    return [_resized(z3.ZeroExt, each, bits) if z3.is_bv(each) else each for each in operands]


def _nan(*values: Expression) -> Expression:
    return z3.Or([z3.fpIsNaN(value, value.ctx) for value in values])


def _either(test: Operation, a: Expression, b: Expression) -> Expression:
    return z3.If(test(a, b), a, b)


def _or_unordered(test: Operation, a: Expression, b: Expression) -> Expression:
    return z3.Or(test(a, b), _nan(a, b))


def _rounded(operation: Operation, *values: Expression) -> Expression:
    return operation(z3.RNE(values[0].ctx), *values, values[0].ctx)


def _integral(mode: Operation, value: Expression) -> Expression:
    return z3.fpRoundToIntegral(mode(value.ctx), value, value.ctx)


def _count(value: Expression) -> Expression:
    ones = (z3.Extract(at, at, value) for at in range(value.size()))
    return z3.Sum([z3.ZeroExt(value.size() - 1, bit) for bit in ones])


def _leading_zeros(value: Expression) -> Expression:
    found = z3.BitVecVal(size := value.size(), size, value.ctx)
    for at in range(size):
        found = z3.If(z3.Extract(at, at, value) == 1, size - 1 - at, found)
    return found


def _high(extend: Operation, a: Expression, b: Expression) -> Expression:
    return z3.Extract(2 * a.size() - 1, a.size(), extend(a.size(), a) * extend(a.size(), b))


_ORDERS = ("LessThan", "LessThanEqual", "GreaterThan", "GreaterThanEqual")
_SIGNED: list[Operation] = [operator.lt, operator.le, operator.gt, operator.ge]
_FLOAT_TESTS: dict[str, Operation] = {
    **dict(zip(_ORDERS, _SIGNED, strict=True)),
    "Equal": lambda a, b: z3.fpEQ(a, b, a.ctx),
    "NotEqual": lambda a, b: z3.Or(a < b, a > b),
}
_OPERATIONS: dict[str, Operation] = {
    **{f"OpS{name}": test for name, test in zip(_ORDERS, _SIGNED, strict=True)},
    **{f"OpU{n}": test for n, test in zip(_ORDERS, (z3.ULT, z3.ULE, z3.UGT, z3.UGE), strict=True)},
    **{f"OpFOrd{name}": test for name, test in _FLOAT_TESTS.items()},
    **{f"OpFUnord{name}": partial(_or_unordered, test) for name, test in _FLOAT_TESTS.items()},
    **dict.fromkeys(("OpIEqual", "OpLogicalEqual"), operator.eq),
    **dict.fromkeys(("OpINotEqual", "OpLogicalNotEqual"), operator.ne),
    **dict.fromkeys(("OpIMul", "s_mul24", "u_mul24"), operator.mul),
    **dict.fromkeys(("s_mad24", "u_mad24"), lambda a, b, c: a * b + c),
    **dict.fromkeys(("OpSNegate", "OpFNegate"), operator.neg),
    **dict.fromkeys(("OpCopyObject", "OpExpectKHR", "u_abs"), lambda a, *_: a),
    **dict.fromkeys(("OpIsNan", "OpUnordered"), _nan),
    **dict.fromkeys(("OpFMul", "OpVectorTimesScalar"), partial(_rounded, z3.fpMul)),
    **dict.fromkeys(("fma", "mad"), partial(_rounded, z3.fpFMA)),
    "OpIAdd": operator.add,
    "OpISub": operator.sub,
    "OpSDiv": operator.truediv,
    "OpUDiv": z3.UDiv,
    "OpSRem": z3.SRem,
    "OpSMod": operator.mod,
    "OpUMod": z3.URem,
    "OpNot": operator.invert,
    "OpBitwiseAnd": operator.and_,
    "OpBitwiseOr": operator.or_,
    "OpBitwiseXor": operator.xor,
    "OpShiftLeftLogical": operator.lshift,
    "OpShiftRightLogical": z3.LShR,
    "OpShiftRightArithmetic": operator.rshift,
    "OpLogicalAnd": z3.And,
    "OpLogicalOr": z3.Or,
    "OpLogicalNot": z3.Not,
    "OpSelect": z3.If,
    "OpBitCount": _count,
    "OpFAdd": partial(_rounded, z3.fpAdd),
    "OpFSub": partial(_rounded, z3.fpSub),
    "OpFDiv": partial(_rounded, z3.fpDiv),
    "OpOrdered": lambda a, b: z3.Not(_nan(a, b)),
    "OpIsInf": lambda a: z3.fpIsInf(a, a.ctx),
    "OpIsNormal": lambda a: z3.fpIsNormal(a, a.ctx),
    "OpIsFinite": lambda a: z3.Not(z3.Or(_nan(a), z3.fpIsInf(a, a.ctx))),
    "OpSignBitSet": lambda a: z3.fpIsNegative(a, a.ctx),
    "s_abs": lambda a: z3.If(a < 0, -a, a),
    "s_abs_diff": lambda a, b: z3.If(a < b, b - a, a - b),
    "u_abs_diff": lambda a, b: z3.If(z3.ULT(a, b), b - a, a - b),
    "s_min": partial(_either, operator.lt),
    "s_max": partial(_either, operator.gt),
    "u_min": partial(_either, z3.ULT),
    "u_max": partial(_either, z3.UGT),
    "s_clamp": lambda a, low, high: _either(operator.lt, _either(operator.gt, a, low), high),
    "u_clamp": lambda a, low, high: _either(z3.ULT, _either(z3.UGT, a, low), high),
    "s_mul_hi": partial(_high, z3.SignExt),
    "u_mul_hi": partial(_high, z3.ZeroExt),
    "rotate": lambda a, b: z3.RotateLeft(a, b & a.size() - 1),
    "popcount": _count,
    "clz": _leading_zeros,
    "bitselect": lambda a, b, c: a & ~c | b & c,
    "fabs": lambda a: z3.fpAbs(a, a.ctx),
    "fmin": lambda a, b: z3.fpMin(a, b, a.ctx),
    "fmax": lambda a, b: z3.fpMax(a, b, a.ctx),
    "sqrt": partial(_rounded, z3.fpSqrt),
    "floor": partial(_integral, z3.RTN),
    "ceil": partial(_integral, z3.RTP),
    "trunc": partial(_integral, z3.RTZ),
    "rint": partial(_integral, z3.RNE),
}
_TO_FLOAT = {
    "OpConvertSToF": z3.fpSignedToFP,
    "OpConvertUToF": z3.fpUnsignedToFP,
    "OpFConvert": z3.fpFPToFP,
}
_TO_INTEGER = {"OpConvertFToS": z3.fpToSBV, "OpConvertFToU": z3.fpToUBV}
_EXTENSIONS = {"OpSConvert": z3.SignExt, "OpUConvert": z3.ZeroExt}
_COSTS = ((("div", "rem", "mod", "sqrt"), 30), (("mul", "mad", "fma", "times"), 12))
_CONVERSIONS = _TO_FLOAT | _TO_INTEGER | _EXTENSIONS


def is_known(node: Node) -> bool:
    name, of = short_name(node), types.scalar_of(node.type)
    if "SaturatedConversion" in node.decorations or (name == "bitselect" and not _is_int(of)):
        return False
    return isinstance(of, types.Scalar) and (name in _OPERATIONS or name in _CONVERSIONS)


def cost(node: Node, operands: Sequence[Expression]) -> int:
    """The rough size of its circuit, in 32-bit additions. z3 builds it before it counts work."""
    name, of = short_name(node), types.scalar_of(node.inputs[0].type)
    if name in _CONVERSIONS:
        return 0 if name in _EXTENSIONS else 10
    size = next((size for words, size in _COSTS if any(w in name.lower() for w in words)), 1)
    if isinstance(of, types.Float):
        size = 10 if name in ("OpFAdd", "OpFSub") else 2 * size
    elif any(map(z3.is_bv_value, operands)):
        size = -(-size // 4)
    return size * (1 if of.size <= 4 else 3 if size > 2 else 2)


def _is_int(of: types.Type) -> bool:
    return isinstance(of, types.Int)


def apply(node: Node, operands: Sequence[Expression]) -> Expression:
    """One component of an instruction that `is_known`."""
    name, of, context = short_name(node), types.scalar_of(node.type), operands[0].ctx
    assert isinstance(of, types.Scalar)
    if name in _EXTENSIONS:
        return _resized(_EXTENSIONS[name], operands[0], of.bits)
    if name in _CONVERSIONS:
        chosen = node.decoration("FPRoundingMode")
        mode = _ROUNDINGS[name in _TO_INTEGER if chosen is None else chosen % 4](context)
        if name in _TO_FLOAT:
            return _TO_FLOAT[name](mode, *operands, z3.FPSort(*_FORMATS[of.bits], context), context)
        return _TO_INTEGER[name](mode, *operands, z3.BitVecSort(of.bits, context), context)
    result = _OPERATIONS[name](*_alike(operands))
    return _resized(z3.ZeroExt, result, of.bits) if _is_int(of) else result


def precondition(node: Node, operands: Sequence[Expression]) -> Expression | None:
    """What keeps an instruction defined, where that is cheap to say."""
    if node.op in ("OpSDiv", "OpUDiv", "OpSRem", "OpSMod", "OpUMod"):
        return operands[1] != 0
    if node.op in ("OpIAdd", "OpISub") and "NoSignedWrap" in node.decorations:
        operation, operands = _OPERATIONS[node.op], _alike(operands)
        exact = operation(*(z3.SignExt(1, each) for each in operands))
        return exact == z3.SignExt(1, operation(*operands))
    return None
