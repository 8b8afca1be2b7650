"""Exact simplifications of integer operations. Those on floats are left to LLVM."""

import operator
from collections.abc import Callable, Hashable
from typing import Protocol

from spirvm.engine.native.graph.ops import BITS, Op, signed

_UNSIGNED: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shl": lambda a, b: a << min(b, 64),
    "lshr": operator.rshift,
    "udiv": lambda a, b: b and a // b,
    "urem": lambda a, b: b and a % b,
    "icmp eq": operator.eq,
    "icmp ne": operator.ne,
    "icmp ult": operator.lt,
    "icmp ule": operator.le,
}
_SIGNED: dict[str, Callable[[int, int], int]] = {
    "ashr": lambda a, b: a >> (b & 63),
    "icmp slt": operator.lt,
    "icmp sle": operator.le,
}
_COMMUTATIVE = frozenset({"add", "mul", "and", "or", "xor", "icmp eq", "icmp ne"})
_ZERO_IS_NEUTRAL = frozenset("add sub or xor shl lshr ashr".split())
_DEEPEST = 6


class Maker(Protocol):
    def const(self, type: str, bits: int) -> Op: ...

    def make(self, name: str, type: str, *args: Op, detail: Hashable = None) -> Op: ...


def zero_bits(op: Op, depth: int = _DEEPEST) -> int:
    """How many low bits are sure to be zero."""
    if op.literal is not None:
        return (op.literal & -op.literal).bit_length() - 1 if op.literal else 64
    if depth and op.name in ("add", "sub"):
        return min(zero_bits(arg, depth - 1) for arg in op.args)
    if depth and op.name == "mul":
        return sum(zero_bits(arg, depth - 1) for arg in op.args)
    return 0


def displaced(op: Op) -> tuple[Op, int]:
    """An op as another plus a constant."""
    if op.name == "add" and (distance := op.args[1].literal) is not None:
        return op.args[0], signed(distance, op.bits)
    return op, 0


def _despite(maker: Maker, dropped: Op, result: Op) -> Op:
    """A result that needs no more of an operand than the doubts that hang on it."""
    maker.make("keep", "void", dropped)
    return result


def _with_constant(maker: Maker, name: str, type: str, a: Op, b: int) -> Op | None:
    ones = (1 << a.bits) - 1
    inner = a.args[1].literal if len(a.args) == 2 else None
    if (b == 0 and name in _ZERO_IS_NEUTRAL) or (name, b) in (("mul", 1), ("and", ones)):
        return a
    if (name == "mul" and b == 0) or (name == "and" and not b >> zero_bits(a)):
        return _despite(maker, a, maker.const(type, 0))
    if (name, b) == ("or", ones):
        return _despite(maker, a, maker.const(type, ones))
    if name == "sub":
        return maker.make("add", type, a, maker.const(type, -b))
    if name == "shl" and b < a.bits:
        return maker.make("mul", type, a, maker.const(type, 1 << b))
    if name == "or" and not b >> zero_bits(a):
        return maker.make("add", type, a, maker.const(type, b))
    if name == a.name and name in ("add", "mul", "xor") and inner is not None:
        return maker.make(name, type, a.args[0], maker.const(type, _UNSIGNED[name](inner, b)))
    if name == "mul" and a.name == "add" and inner is not None:
        product = maker.make("mul", type, a.args[0], maker.const(type, b))
        return maker.make("add", type, product, maker.const(type, inner * b))
    if name == "icmp ne" and a.type == "i1" and b == 0:
        return a
    return None


def _binary(maker: Maker, name: str, type: str, a: Op, b: Op) -> Op | None:
    if b.literal is not None:
        if a.literal is None:
            return _with_constant(maker, name, type, a, b.literal)
        if name in _SIGNED:
            result = _SIGNED[name](signed(a.literal, a.bits), signed(b.literal, a.bits))
            return maker.const(type, int(result))
        return maker.const(type, int(_UNSIGNED[name](a.literal, b.literal)))
    if a.literal is not None:
        return maker.make(name, type, b, a) if name in _COMMUTATIVE else None
    if a is b and name in ("sub", "xor", "icmp ne", "icmp ult", "icmp slt"):
        return _despite(maker, a, maker.const(type, 0))
    if a is b and name in ("and", "or"):
        return a
    if name in ("add", "sub"):  # constants move outwards, where they meet
        (x, near), (y, far) = displaced(a), displaced(b)
        if near or far:
            distance = maker.const(type, _UNSIGNED[name](near, far))
            return maker.make("add", type, maker.make(name, type, x, y), distance)
    if name == "sub" and a.name == "add" and b in a.args:
        return _despite(maker, b, a.args[a.args[0] is b])
    return None


def _cast(maker: Maker, name: str, type: str, a: Op) -> Op | None:
    if a.type == type:
        return a
    if a.literal is not None:
        return maker.const(type, signed(a.literal, a.bits) if name == "sext" else a.literal)
    if a.name == name:
        return maker.make(name, type, a.args[0])
    if name == "trunc" and a.name in ("zext", "sext"):
        [source] = a.args
        return maker.make(a.name if source.bits < BITS[type] else name, type, source)
    return None


def fold(maker: Maker, name: str, type: str, args: tuple[Op, ...]) -> Op | None:
    """A simpler op with the same value, if there is one."""
    if name in _UNSIGNED or name in _SIGNED:
        return _binary(maker, name, type, *args)
    if name in ("zext", "sext", "trunc", "bitcast"):
        return _cast(maker, name, type, args[0])
    if name == "select":
        condition, yes, no = args
        if condition.literal is not None:
            return _despite(maker, *((no, yes) if condition.literal else (yes, no)))
        return _despite(maker, condition, yes) if yes is no else None
    if name == "unless":
        return args[0] if args[1].literal == 0 else None
    if name == "doubt":
        return args[0] if args[0].literal == 0 else None
    if name == "keep":
        return args[0] if args[0].block is None else None
    if name == "within":
        offset, end, _ = args
        inside = offset.literal is not None and offset.literal < (end.literal or 0)
        return offset if inside else None
    return None
