"""Types an expression from its operands, and makes the function that computes it."""

import math
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import NamedTuple

from spirvm.verify.hunt.oracle.machine import Frame, Function, Meeting
from spirvm.verify.hunt.oracle.types import (
    BOOL,
    COUNTS,
    INT,
    VOID,
    Array,
    NoResult,
    Number,
    Pointer,
    Record,
    Type,
    Value,
    number,
    require,
    target,
)

_LONG = Number(64)
COMPARISONS: dict[str, Callable[[float, float], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


class Place(NamedTuple):
    """An object, or some components of a vector."""

    type: Type
    locate: Callable[[Frame], int]
    offsets: tuple[int, ...] = ()  # of the components

    def read(self, frame: Frame, address: int) -> Value:
        if not self.offsets:
            return frame.item.load(self.type, address)
        each = number(self.type).times(1)
        return tuple(frame.item.load(each, address + at)[0] for at in self.offsets)

    def write(self, frame: Frame, address: int, value: Value) -> None:
        if not self.offsets:
            return frame.item.store(self.type, address, value)
        require(len(set(self.offsets)) == len(value), "a component is assigned twice")
        for at, part in zip(self.offsets, value, strict=True):
            frame.item.store(number(self.type).times(1), address + at, (part,))


class Expression(NamedTuple):
    type: Type
    value: Callable[[Frame], Value]
    place: Place | None = None
    literal: int | None = None


def literal(type: Number, held: int) -> Expression:
    return Expression(type, lambda _: (held,), literal=None if type.floating else held)


def at(place: Place) -> Expression:
    """An array's value is the address of its first element."""
    if isinstance(place.type, Array):
        return Expression(Pointer(place.type.element), lambda f: (place.locate(f),), place)
    return Expression(place.type, lambda f: place.read(f, place.locate(f)), place)


def _place(of: Expression) -> Place:
    if of.place is None:
        raise NoResult("an lvalue is needed")
    return of.place


def componentwise(result: Number, rule: Callable[..., int], *operands: Expression) -> Expression:
    values = [operand.value for operand in operands]
    return Expression(result, lambda f: tuple(map(rule, *[value(f) for value in values])))


def cast(type: Type, of: Expression) -> Expression:
    source = of.type
    if type == source or type is VOID:
        return Expression(type, of.value, literal=of.literal)
    if isinstance(type, Pointer):
        require(isinstance(source, Pointer) or of.literal == 0, "a number as a pointer")
        return Expression(type, of.value, literal=of.literal)
    if isinstance(source, Pointer) and type == BOOL:
        return componentwise(BOOL, lambda address: int(address != 0), of)
    to, origin = number(type), number(source)
    require(origin.count == 1 and (to.count == 1 or origin != BOOL), "a cast of a vector")
    return Expression(to, lambda f: (to.converted(of.value(f)[0], origin),) * to.count)


def vector(type: Number, members: Sequence[Expression]) -> Expression:
    if len(members) == 1:
        return cast(type, members[0])
    counts = [number(each.type).count for each in members]
    require(sum(counts) == type.count, "a vector literal of the wrong length")
    values = [cast(type.times(n), each).value for n, each in zip(counts, members, strict=True)]
    return Expression(type, lambda f: tuple(part for value in values for part in value(f)))


def _promoted(type: Number) -> Number:
    return INT if type.count == 1 and type.bits < 32 and not type.floating else type


def _common(first: Type, second: Type) -> Type:
    if not isinstance(first, Number) or not isinstance(second, Number):
        return second if isinstance(first, Number) else first
    if first.count == second.count == 1:
        first, second = _promoted(first), _promoted(second)
        return max(first, second, key=lambda each: (each.floating, each.bits, not each.signed))
    return first if first.count > 1 else second


def truth(of: Number) -> tuple[Number, int]:
    """The type of a comparison, and its value for true."""
    return (INT, 1) if of.count == 1 else (Number(of.bits, count=of.count), -1)


def _quotient(type: Number, a: int, b: int) -> int:
    require(b and (a != type.least or b != -1), "a division with no result")
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _integer_rule(op: str, type: Number) -> Callable[[int, int], int]:
    rules: dict[str, Callable[[int, int], int]] = {
        "+": operator.add,
        "-": operator.sub,
        "*": operator.mul,
        "&": operator.and_,
        "|": operator.or_,
        "^": operator.xor,
        "/": lambda a, b: _quotient(type, a, b),
        "%": lambda a, b: a - b * _quotient(type, a, b),
        "<<": lambda a, b: type.wrap(a << b % type.bits),
        ">>": lambda a, b: a >> b % type.bits,
    }
    exact = rules[op]

    def rule(a: int, b: int) -> int:
        wrapped = type.wrap(result := exact(a, b))
        require(wrapped == result or not type.signed, "signed overflow")
        return wrapped

    return rule


def _float_rule(op: str, type: Number) -> Callable[[int, int], int]:
    require(op in "+-*", "an inexact operator")

    def rule(first: int, second: int) -> int:
        a, b = type.real(first), type.real(second)
        # A double holds enough digits that rounding a narrower sum twice does no harm.
        held = type.held(a * b if op == "*" else a + b if op == "+" else a - b)
        if op == "*" and math.isfinite(a) and math.isfinite(b):
            require(type.real(held) == Fraction(a) * Fraction(b), "a product that may be fused")
        return held

    return rule


def _step(pointer: Expression, index: Expression, sign: int) -> Expression:
    size = target(pointer.type).size * sign
    require(size and not number(index.type).floating, "a bad index")

    def value(frame: Frame) -> Value:
        [start], [count] = pointer.value(frame), index.value(frame)
        frame.item.memory.require_related(start, start + count * size)
        return (start + count * size,)

    return Expression(pointer.type, value)


def _of_pointers(op: str, left: Expression, right: Expression) -> Expression:
    if op in "+-" and isinstance(right.type, Number):
        return _step(left, cast(_LONG, right), 1 if op == "+" else -1)
    type = _common(left.type, right.type)
    left, right, size = cast(type, left), cast(type, right), target(type).size
    require(op in COMPARISONS or (op == "-" and size), "no such operator on pointers")

    def value(frame: Frame) -> Value:
        [a], [b] = left.value(frame), right.value(frame)
        if op not in ("==", "!="):
            frame.item.memory.require_related(a, b)
        return ((a - b) // size if op == "-" else int(COMPARISONS[op](a, b)),)

    return Expression(_LONG if op == "-" else INT, value)


def binary(op: str, left: Expression, right: Expression) -> Expression:
    if op == ",":
        return Expression(right.type, lambda f: (left.value(f), right.value(f))[1])
    if op in ("&&", "||"):
        if any(isinstance(each.type, Number) and each.type.count > 1 for each in (left, right)):
            return binary(op[0], *(binary("!=", each, literal(INT, 0)) for each in (left, right)))
        first, second, settles = cast(BOOL, left).value, cast(BOOL, right).value, int(op == "||")
        return Expression(INT, lambda f: (settles,) if first(f)[0] == settles else second(f))
    if isinstance(left.type, Pointer) or isinstance(right.type, Pointer):
        return _of_pointers(op, left, right)
    type = number(_common(left.type, right.type))
    if op in ("<<", ">>"):
        type = _promoted(number(left.type))
        if number(right.type).count == type.count and not number(right.type).floating:
            right = componentwise(type, lambda count: count % type.bits, right)
    left, right = cast(type, left), cast(type, right)
    if compare := COMPARISONS.get(op):
        result, true = truth(type)
        return componentwise(
            result, lambda a, b: true * compare(type.real(a), type.real(b)), left, right
        )
    rule = _float_rule if type.floating else _integer_rule
    return componentwise(type, rule(op, type), left, right)


def unary(op: str, of: Expression) -> Expression:
    if op == "*":
        require(target(of.type).size, "a pointer to an incomplete type")
        return at(Place(target(of.type), lambda f: of.value(f)[0]))
    if op == "&":
        place = _place(of)
        require(not place.offsets, "the address of a component")
        return Expression(Pointer(place.type), lambda f: (place.locate(f),))
    if op == "!":
        return binary("==", of, literal(INT, 0))
    type = _promoted(number(of.type))
    if op == "+":
        return cast(type, of)
    if type.floating:
        require(op == "-", "~ of a float")
        return componentwise(type, lambda held: type.wrap(held ^ type.least), of)
    if op == "~":
        return componentwise(type, lambda held: type.wrap(~held), of)
    negated = binary("-", cast(type, literal(INT, 0)), of)
    return negated._replace(literal=None if of.literal is None else type.wrap(-of.literal))


def conditional(test: Expression, yes: Expression, no: Expression) -> Expression:
    type = _common(yes.type, no.type)
    yes, no = cast(type, yes), cast(type, no)
    if isinstance(test.type, Number) and test.type.count > 1:
        mask = Number(test.type.bits, count=test.type.count)
        require(truth(number(type))[0] == mask, "a condition of another shape")
        return componentwise(
            number(type), lambda c, a, b: a if mask.wrap(c) < 0 else b, test, yes, no
        )
    holds = cast(BOOL, test).value
    return Expression(type, lambda f: yes.value(f) if holds(f)[0] else no.value(f))


def assignment(op: str, left: Expression, right: Expression, gives_old: bool = False) -> Expression:
    """`op` is empty for a plain one."""
    place = _place(left)
    old: list[Value] = [()]  # OpenCL C has no recursion
    operand = Expression(place.type, lambda _: old[0])
    new = cast(place.type, binary(op, operand, right) if op else right)

    def value(frame: Frame) -> Value:
        address = place.locate(frame)
        if op:
            old[0] = place.read(frame, address)
        place.write(frame, address, result := new.value(frame))
        return old[0] if gives_old else result

    return Expression(place.type, value)


def _below(limit: int, index: Expression) -> Expression:
    def checked(position: int) -> int:
        require(0 <= position < limit, "an index is out of bounds")
        return position

    require(not number(index.type).floating, "a bad index")
    return componentwise(_LONG, checked, cast(_LONG, index))


def subscript(base: Expression, index: Expression) -> Expression:
    if isinstance(base.type, Number):
        require(base.type.count > 1, "an index into a scalar")
        position = _below(base.type.count, index)
        if base.place is None or base.place.offsets:
            return Expression(base.type.times(1), lambda f: (base.value(f)[position.value(f)[0]],))
        base, index = cast(Pointer(base.type.times(1)), unary("&", base)), position
    elif base.place and isinstance(base.place.type, Array):
        index = _below(base.place.type.count, index)
    return unary("*", binary("+", base, index))


def _components(name: str, count: int) -> list[int]:
    whole = list(range(count + (count == 3)))
    half = len(whole) // 2
    halves = {"lo": whole[:half], "hi": whole[half:], "even": whole[::2], "odd": whole[1::2]}
    digits, letters = ("0123456789abcdef", name[1:]) if name[0] == "s" else ("xyzw", name)
    chosen = halves.get(name) or [digits.find(letter) for letter in letters]
    fits = len(chosen) in (1, *COUNTS) and all(0 <= each < count for each in chosen)
    require(count > 1 and fits, "no such components")
    return chosen


def member(base: Expression, name: str) -> Expression:
    if isinstance(base.type, Record):
        require(name in base.type.members, "no such member")
        (type, offset), whole = base.type.members[name], _place(base)
        return at(Place(type, lambda f: whole.locate(f) + offset))
    chosen = _components(name, number(base.type).count)
    result = number(base.type).times(len(chosen))
    if base.place is None:
        return Expression(result, lambda f: tuple(map(base.value(f).__getitem__, chosen)))
    offsets = base.place.offsets or range(0, base.type.size, result.bits // 8)
    return at(Place(result, base.place.locate, tuple(offsets[each] for each in chosen)))


def call(function: Function, arguments: Sequence[Expression]) -> Expression:
    require(len(arguments) == len(function.parameters), "the wrong number of arguments")
    values = [cast(*pair).value for pair in zip(function.parameters, arguments, strict=True)]

    def value(frame: Frame) -> Value:
        inner = function.enter(frame.item, [each(frame) for each in values])
        try:
            function.resume(inner)
        except Meeting:
            raise NoResult("a collective outside the kernel's own body") from None
        require(inner.result or function.result is VOID, "a function returns nothing")
        return inner.result or ()

    return Expression(function.result, value)
