"""Integer sums, products, bitwise operations and shifts, at any width from 1 to 64."""

from collections.abc import Callable

import numpy as np

from spirvm.diagnostics import Kind
from spirvm.diagnostics.events import Cause
from spirvm.ir.ssa import Node
from spirvm.ir.types import Int, count_of
from spirvm.lanes import linear
from spirvm.lanes.linear import Array, Integer, Linear, highest, lowest
from spirvm.lanes.values import Number, as_signed
from spirvm.ops.arithmetic import masks
from spirvm.ops.code import Code, Find, Hazard, Rule, ShortCut, instruction
from spirvm.ops.lanewise import lanewise
from spirvm.ops.operands import alike, component, inputs


def signed_text(operand: int, of: Int) -> str:
    """An expression for a uniform operand's signed value."""
    return f"({{{operand}}} if {{{operand}}} < {of.sign} else {{{operand}}} - {2 * of.sign})"


def wrapped(compute: Callable[..., Array], of: Int) -> Callable[..., Array]:
    """Cut a result to an odd width."""
    return (lambda *operands: compute(*operands) & of.mask) if of.odd else compute


def _extent(array: Array) -> int:
    """The greatest magnitude."""
    return max(highest(array), -lowest(array))


def _product_wraps(of: Int, signed: bool) -> Find:
    end = of.sign if signed else of.mask + 1

    def find(result: Array, a: Array, b: Array) -> Array | None:
        if signed:
            result, a, b = as_signed(result, of), as_signed(a, of), as_signed(b, of)
        if _extent(a) * _extent(b) < end:
            return None
        # A wrapped product is off by 2**bits or more, which dwarfs a double's rounding.
        exact = a.astype(np.float64) * b.astype(np.float64)
        wraps: Array = np.abs(exact - result.astype(np.float64)) > of.sign
        return wraps

    return find


def _promising(
    node: Node, of: Int, rule: Rule, exact: str, signed: Find, unsigned: Find | None
) -> Rule:
    """Add the promises that a node's decorations make. `exact` is its unbounded result."""
    hazards, guards = list(rule.hazards), []
    shifts = node.op == "OpShiftLeftLogical"
    if "NoSignedWrap" in node.decorations:
        why = "overflows, though marked NoSignedWrap"
        hazards.append(Hazard(Kind.SIGNED_OVERFLOW, Cause.SIGNED_WRAP, signed, why))
        result = exact.format(signed_text(0, of), "{1}" if shifts else signed_text(1, of))
        guards.append(f"{-of.sign} <= {result} < {of.sign}")
    if "NoUnsignedWrap" in node.decorations and unsigned:
        why = "wraps, though marked NoUnsignedWrap"
        hazards.append(Hazard(Kind.UNSIGNED_OVERFLOW, Cause.UNSIGNED_WRAP, unsigned, why))
        guards.append(f"0 <= {exact} <= {of.mask}")
        rule = rule._replace(linear=_when_natural(rule.linear, of))
    if not guards:
        return rule
    kept = f"(0 <= {exact} < {of.sign} > {{0}} or {' and '.join(guards)})"  # the usual case first
    return rule._replace(hazards=hazards, guard=f"{rule.guard} and {kept}" if rule.guard else kept)


def _natural(value: Number | None, of: Int) -> bool:
    """Whether a value is known to read the same signed and unsigned."""
    return bool(value.low >= 0 if type(value) is Linear else type(value) is int and value < of.sign)


def _when_natural(short_cut: ShortCut | None, of: Int) -> ShortCut:
    def run(a: Integer, b: Integer) -> Number | None:
        result = short_cut(a, b) if short_cut and _natural(a, of) and _natural(b, of) else None
        return result if _natural(result, of) else None

    return run


def _ring(
    of: Int, compute: Callable[..., Array], exact: str, short_cut: ShortCut, tainted: masks.Masks
) -> Rule:
    inline = f"({exact}) & {of.mask}"
    return Rule(wrapped(compute, of), inline, linear=short_cut, masks=tainted)


def _top_bit(bits: Array, of: Int) -> Array | None:
    return bits >= of.sign if highest(bits) >= of.sign else None


@instruction("OpIAdd")
def add(node: Node) -> Code:
    of, exact = alike(node, 2, Int), "{0} + {1}"
    rule = _ring(of, np.add, exact, lambda a, b: linear.add(a, b, of), masks.of_sum(of))

    def signed(result: Array, a: Array, b: Array) -> Array | None:
        return _top_bit((a ^ result) & (b ^ result), of)

    return lanewise(node, _promising(node, of, rule, exact, signed, lambda r, a, _: r < a))


@instruction("OpISub")
def subtract(node: Node) -> Code:
    of, exact = alike(node, 2, Int), "{0} - {1}"
    rule = _ring(
        of, np.subtract, exact, lambda a, b: linear.add(a, b, of, -1), masks.of_difference(of)
    )

    def signed(result: Array, a: Array, b: Array) -> Array | None:
        return _top_bit((a ^ b) & (a ^ result), of)

    return lanewise(node, _promising(node, of, rule, exact, signed, lambda _, a, b: a < b))


@instruction("OpIMul")
def multiply(node: Node) -> Code:
    of, exact = alike(node, 2, Int), "{0} * {1}"
    rule = _ring(
        of, np.multiply, exact, lambda a, b: linear.multiply(a, b, of), masks.of_product(of)
    )
    signed, unsigned = _product_wraps(of, True), _product_wraps(of, False)
    return lanewise(node, _promising(node, of, rule, exact, signed, unsigned))


@instruction("OpSNegate")
def negate(node: Node) -> Code:
    of = alike(node, 1, Int)
    rule = _ring(
        of, np.negative, "-{0}", lambda a: linear.add(0, a, of, -1), masks.of_difference(of)
    )
    return lanewise(node, _promising(node, of, rule, "-{0}", lambda _, a: a == of.sign, None))


@instruction("OpNot")
def invert(node: Node) -> Code:
    of = alike(node, 1, Int)
    rule = _ring(of, np.invert, "~{0}", lambda a: linear.add(of.mask, a, of, -1), masks.of_xor)
    return lanewise(node, rule)


def _clear_bits(value: Linear) -> int:
    """How many low bits are zero in every lane, as a power of two."""
    bits = value.scale | value.constant
    return bits & -bits


def _truncating_and(node: Node) -> Code:
    """At -O0, LLVM's back end masks a wider value for a cast such as `(uint)(ushort)wide`."""
    (value, mask), of = node.inputs, component(node, node.type, Int)
    node.require(mask.type == node.type and count_of(value.type) == count_of(node.type))

    def tainted(values: list[Array], given: list[Array]) -> Array:
        return masks.of_and(values, given).astype(of.dtype)

    return lanewise(node, Rule(lambda a, b: a.astype(of.dtype) & b, "{0} & {1}", masks=tainted))


@instruction("OpBitwiseAnd")
def bitwise_and(node: Node) -> Code:
    given, of = (component(node, each.type, Int) for each in (inputs(node, 2)[0], node))
    if given.bits > of.bits:
        return _truncating_and(node)
    alike(node, 2, Int)

    def short_cut(a: Integer, b: Integer) -> Number | None:
        if type(b) is not int or type(a) is not Linear:
            return None
        if b == of.mask or (a.low >= 0 and a.high < (b + 1 & ~b)):
            return a
        needed = (1 << a.high.bit_length()) - _clear_bits(a)
        return a if a.low >= 0 and b & needed == needed else None

    return lanewise(node, Rule(np.bitwise_and, "{0} & {1}", linear=short_cut, masks=masks.of_and))


@instruction("OpBitwiseOr")
def bitwise_or(node: Node) -> Code:
    of = alike(node, 2, Int)

    def short_cut(a: Integer, b: Integer) -> Number | None:
        """Optimisers write a sum with no carries as an OR."""
        for upper, lower in ((a, b), (b, a)):
            highest = lower.high if type(lower) is Linear else lower
            if type(upper) is Linear and _natural(lower, of) and highest < _clear_bits(upper):
                return linear.add(a, b, of)
        return None

    return lanewise(node, Rule(np.bitwise_or, "{0} | {1}", linear=short_cut, masks=masks.of_or))


@instruction("OpBitwiseXor")
def bitwise_xor(node: Node) -> Code:
    alike(node, 2, Int)
    return lanewise(node, Rule(np.bitwise_xor, "{0} ^ {1}", masks=masks.of_xor))


def _shift(
    node: Node, of: Int, shift: Callable[..., Array], inline: str, short_cut: ShortCut
) -> Rule:
    """A count of the width or more gives an undefined value: that of the count modulo the width."""
    base, count = inputs(node, 2)
    count_type = component(node, count.type, Int)
    node.require(base.type == node.type and count_of(count.type) == count_of(node.type))
    fits = count.literal is not None and count.literal < of.bits

    def compute(a: Array, b: Array) -> Array:
        if not fits:
            b = b % of.bits if of.odd else b & of.bits - 1
        result: Array = shift(a, b if count_type.size == of.size else b.astype(of.dtype))
        return result

    def tainted(values: list[Array], given: list[Array]) -> Array:
        return compute(given[0], values[1]) | (given[1] != 0).astype(of.raw) * of.mask

    def on_linear(a: Integer, b: Integer) -> Number | None:
        return short_cut(a, b) if type(b) is int and b < of.bits else None

    why = f"shifts by {of.bits} or more, the width of its operand"
    too_far = Hazard(Kind.UNINITIALIZED, Cause.UNDEFINED_USE, lambda _, a, b: b >= of.bits, why)
    guard = None if fits else f"{{1}} < {of.bits}"
    return Rule(compute, inline, guard, None, on_linear, tainted, () if fits else (too_far,))


def _arithmetic_shift(of: Int) -> Callable[..., Array]:
    return wrapped(lambda a, b: (as_signed(a, of) >> b.view(of.signed)).view(of.dtype), of)


@instruction("OpShiftLeftLogical")
def shift_left(node: Node) -> Code:
    of, exact = component(node, node.type, Int), "{0} << {1}"

    def short_cut(a: Linear, b: int) -> Integer | None:
        return linear.linear(a.base, a.scale << b, a.constant << b, of)

    def loses(back: Callable[..., Array]) -> Callable[..., Array]:
        return lambda result, a, b: (back(result, b.astype(of.dtype)) != a) & (b < of.bits)

    rule = _shift(node, of, wrapped(np.left_shift, of), f"({exact}) & {of.mask}", short_cut)
    signed, unsigned = loses(_arithmetic_shift(of)), loses(np.right_shift)
    return lanewise(node, _promising(node, of, rule, exact, signed, unsigned))


@instruction("OpShiftRightLogical", "OpShiftRightArithmetic")
def shift_right(node: Node) -> Code:
    of, logical = component(node, node.type, Int), node.op == "OpShiftRightLogical"

    def short_cut(a: Linear, b: int) -> Integer | None:
        if a.scale % (1 << b) or (logical and a.low < 0):
            return None
        return linear.linear(a.base, a.scale >> b, a.constant >> b, of)

    if logical:
        return lanewise(node, _shift(node, of, np.right_shift, "{0} >> {1}", short_cut))
    inline = f"({signed_text(0, of)} >> {{1}}) & {of.mask}"
    return lanewise(node, _shift(node, of, _arithmetic_shift(of), inline, short_cut))
