"""What an instruction reads and writes, and how it moves a pointer, from its operands' types."""

from collections.abc import Iterator
from math import gcd
from typing import NamedTuple

from spirvm.binary.grammar import STD_SET
from spirvm.ir import types
from spirvm.ir.ssa import Node
from spirvm.ir.types import Type

_STORE_A_FLOAT = ("fract", "modf", "sincos")
_STORE_AN_INT = ("frexp", "remquo", "lgamma_r")
_DEEPEST = 8
CASTS = ("OpBitcast", "OpCopyObject", "OpPtrCastToGeneric", "OpGenericCastToPtr")
STORES = ("OpStore", "OpCopyMemory", "OpCopyMemorySized")
LIFETIME = ("OpLifetimeStart", "OpLifetimeStop")


class Move(NamedTuple):
    pointer: Node
    type: Type | None  # as it is in memory; None for a copy of bytes
    reads: bool
    writes: bool
    value: Node | None = None  # the operand that is written
    stride: int = 0  # of the instruction's own offset


class Link(NamedTuple):
    """One index of an access chain."""

    node: Node
    within: types.Composite | None  # None for the first of a Ptr chain, which moves the pointer
    by: Node
    gives: Type


def links(node: Node) -> list[Link]:
    """Empty for all but an access chain, and for one that will be refused when it is bound."""
    if not node.op.endswith("AccessChain") or not node.inputs:
        return []
    base, *indexes = node.inputs
    if not isinstance(base.type, types.Pointer):
        return []
    of, found = base.type.pointee, list[Link]()
    for index in indexes:
        if not isinstance(index.type, types.Int):
            return []
        if not found and "Ptr" in node.op:
            found.append(Link(node, None, index, of))
            continue
        is_struct = isinstance(of, types.Struct)
        if not isinstance(of, types.Composite):
            return []
        if is_struct and (index.literal is None or index.literal >= of.count):
            return []
        found.append(Link(node, of, index, of := of.member(index.literal or 0)))
    return found


def short_name(node: Node) -> str:
    return node.op.removeprefix(f"{STD_SET}.")


def _vector_move(node: Node, name: str) -> Move:
    pointer, loads = node.inputs[-1], name.startswith("vload")
    value = None if loads else node.inputs[0]
    of = (value or node).type
    scalar, count = types.Float(16) if "half" in name else types.scalar_of(of), types.count_of(of)
    whole = types.Vector(scalar, count) if count > 1 else scalar
    stride = whole.size if "a_half" in name else scalar.size * count
    return Move(pointer, whole, loads, not loads, value, stride)


def moves(node: Node) -> Iterator[Move]:
    name, inputs = short_name(node), node.inputs
    pointers = [operand for operand in inputs if isinstance(operand.type, types.Pointer)]
    if not pointers:
        return
    if name in ("OpLoad", "OpAtomicLoad"):
        yield Move(inputs[0], node.type, True, False)
    elif name in ("OpStore", "OpAtomicStore"):
        yield Move(inputs[0], inputs[-1].type, False, True, inputs[-1])
    elif name.startswith(("vload", "vstore")):
        yield _vector_move(node, name)
    elif name.startswith("OpCopyMemory"):
        yield Move(inputs[0], None, False, True)
        yield from (Move(source, None, True, False) for source in pointers[1:2])
    elif name.endswith(("ReadPipe", "WritePipe")):
        yield Move(pointers[0], None, "Write" in name, "Read" in name)
    elif name == "OpGroupAsyncCopy":
        held = pointers[0].type.pointee  # type: ignore[attr-defined]
        yield Move(pointers[0], held, False, True, None, held.size)
        yield from (Move(source, held, True, False, None, held.size) for source in pointers[1:2])
    elif name in (*_STORE_A_FLOAT, *_STORE_AN_INT):
        count = types.count_of(node.type)
        integers = types.Vector(types.Int(32), count) if count > 1 else types.Int(32)
        yield Move(pointers[0], node.type if name in _STORE_A_FLOAT else integers, False, True)
    elif is_atomic(node):
        of = node.type if isinstance(node.type, types.Int | types.Float) else types.Int(32)
        yield Move(pointers[0], of, True, True)
    elif name == "OpSubgroupBlockReadINTEL":
        yield Move(pointers[0], types.scalar_of(node.type), True, False)
    elif name == "OpSubgroupBlockWriteINTEL":
        yield Move(pointers[0], types.scalar_of(inputs[-1].type), False, True, inputs[-1])


def is_atomic(node: Node) -> bool:
    return node.op.startswith("OpAtomic")


def _factor(node: Node, depth: int = 0) -> int:
    """A number that is known to divide an integer."""
    if node.literal is not None and isinstance(node.type, types.Int):
        return abs((node.literal ^ node.type.sign) - node.type.sign)
    if depth > _DEEPEST or not (inputs := node.inputs):
        return 1
    if node.op in ("OpSConvert", "OpUConvert", "OpBitcast"):
        return _factor(inputs[0], depth + 1)
    if node.op in ("OpIMul", "OpIAdd", "OpISub", "OpBitwiseOr"):
        a, b = (_factor(operand, depth + 1) for operand in inputs)
        return a * b if node.op == "OpIMul" else gcd(a, b)
    amount = inputs[-1].literal
    if node.op == "OpShiftLeftLogical" and amount is not None:
        return _factor(inputs[0], depth + 1) << amount % 64
    if node.op.startswith("OpShiftRight") and amount is not None:
        factor = _factor(inputs[0], depth + 1)
        return max((factor & -factor) >> amount % 64, 1)
    if node.op == "OpBitwiseAnd" and amount:
        return amount & -amount
    return 1


def address_steps(node: Node) -> tuple[int, int]:
    """The constant bytes that an access chain adds, and a divisor of all that it may add more."""
    if not node.op.endswith("AccessChain"):
        return 0, 0
    base, *indexes = node.inputs
    of: Type = base.type.pointee  # type: ignore[attr-defined]
    of = types.Array(of, 0) if "Ptr" in node.op else of
    distance = stride = 0
    for index in indexes:
        assert isinstance(of, types.Composite) and isinstance(index.type, types.Int)
        if index.literal is None:
            of = of.member(0)
            stride = gcd(stride, of.size * _factor(index))
        else:
            position = (index.literal ^ index.type.sign) - index.type.sign
            distance, of = distance + of.offset(position), of.member(position)
    return distance, stride
