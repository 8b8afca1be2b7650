"""Building and taking apart vectors, arrays and structs, which are tuples."""

from collections.abc import Sequence

from spirvm.diagnostics.events import Cause
from spirvm.ir import types
from spirvm.ir.ssa import Node
from spirvm.ir.types import Int, Type
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.linear import Ints
from spirvm.lanes.packing import select
from spirvm.lanes.values import (
    MaskedInteger,
    MaskedNumber,
    Origin,
    Value,
    Vector,
    from_bits,
    ndarray,
    plain,
    wholly_undefined,
    zero,
)
from spirvm.ops.code import IDENTITY, Code, instruction
from spirvm.ops.operands import inputs, typed

_NO_COMPONENT = 0xFFFF_FFFF


def undefined_value(lanes: Lanes, of: Type, origin: Origin) -> Value:
    return wholly_undefined(zero(of), of, origin) if lanes.launch.tracks_undefined else zero(of)


@instruction("OpConstant")
def scalar_constant(node: Node) -> Code:
    node.require(node.function is None, "is inside a function")
    value = from_bits(node.operand(0, int), typed(node, node.type, types.Scalar))
    return Code(lambda _: value)


@instruction("OpConstantNull")
def null_constant(node: Node) -> Code:
    node.require(node.type.leaves, "has no value")
    return Code(lambda _: zero(node.type))


@instruction("OpUndef", cost=0)
def undef(node: Node) -> Code:
    if not isinstance(node.type, types.Leaf | types.Composite):
        return Code(lambda _: None)
    origin = Origin(node, "is an undefined value")
    return Code(lambda lanes: undefined_value(lanes, node.type, origin))


@instruction("OpCopyObject", cost=0)
def copy_object(node: Node) -> Code:
    node.require(inputs(node, 1)[0].type == node.type)
    return IDENTITY


def _match_logically(a: Type, b: Type) -> bool:
    if isinstance(a, types.Composite) and isinstance(b, types.Composite):
        members = map(_match_logically, types.members_of(a), types.members_of(b))
        return a.count == b.count and all(members)
    return a == b


@instruction("OpCopyLogical", cost=0)
def copy_logical(node: Node) -> Code:
    node.require(_match_logically(inputs(node, 1)[0].type, node.type))
    return IDENTITY


@instruction("OpCompositeConstruct", "OpConstantComposite", cost=0)
def construct(node: Node) -> Code:
    of = typed(node, node.type, types.Composite)
    given = [part.type for part in inputs(node, len(node.operands))]
    if isinstance(of, types.Vector) and any(isinstance(part, types.Vector) for part in given):
        node.require(all(types.scalar_of(part) == of.element for part in given))
        node.require(sum(map(types.count_of, given)) == of.count)
        return Code(lambda _, *parts: sum((p if type(p) is tuple else (p,) for p in parts), ()))
    node.require(len(given) == of.count and given == [*types.members_of(of)])
    return Code(lambda _, *parts: parts)


def _member_type(node: Node, of: Type, path: Sequence[int]) -> Type:
    for index in path:
        composite = typed(node, of, types.Composite)
        node.require(index < composite.count, "has an index past the end of its composite")
        of = composite.member(index)
    return of


@instruction("OpCompositeExtract", cost=0)
def extract(node: Node) -> Code:
    path = node.words(1)
    node.require(_member_type(node, inputs(node, 1)[0].type, path) == node.type)

    def run(_: Lanes, value: Value) -> Value:
        for index in path:
            assert isinstance(value, tuple)
            value = value[index]
        return value

    return Code(run, "{0}" + "".join(f"[{index:d}]" for index in path))


def _with_member(whole: Value, path: Sequence[int], member: Value) -> Value:
    if not path:
        return member
    assert isinstance(whole, tuple)
    index = path[0]
    return (*whole[:index], _with_member(whole[index], path[1:], member), *whole[index + 1 :])


@instruction("OpCompositeInsert", cost=0)
def insert(node: Node) -> Code:
    (member, whole), path = inputs(node, 2), node.words(2)
    node.require(whole.type == node.type and _member_type(node, node.type, path) == member.type)
    return Code(lambda _, member, whole: _with_member(whole, path, member))


@instruction("OpVectorShuffle", cost=0)
def shuffle(node: Node) -> Code:
    of, picks = typed(node, node.type, types.Vector), node.words(2)
    a, b = (typed(node, operand.type, types.Vector) for operand in inputs(node, 2))
    node.require(a.element == b.element == of.element and len(picks) == of.count)
    within = [pick for pick in picks if pick != _NO_COMPONENT]
    node.require(all(pick < a.count + b.count for pick in within), "picks past its vectors")
    if within == picks:
        parts = (f"{{0}}[{p:d}]" if p < a.count else f"{{1}}[{p - a.count:d}]" for p in picks)
        return Code(lambda _, a, b: tuple([(a + b)[p] for p in picks]), f"({', '.join(parts)})")
    origin = Origin(node, "leaves a component undefined")

    def run(lanes: Lanes, a: Vector, b: Vector) -> Value:
        both = (*a, *b, undefined_value(lanes, of.element, origin))
        return tuple([both[min(pick, len(both) - 1)] for pick in picks])

    return Code(run)


@instruction("Resize", cost=0)
def resize(node: Node) -> Code:
    """Between a 3-vector and the 4-vector that it is stored as."""
    of = typed(node, node.type, types.Vector)
    if of.count == 3:
        return Code(lambda _, value: value[:3], "{0}[:3]")
    origin = Origin(node, "stores a 3-vector, which has no fourth component")
    return Code(lambda lanes, value: (*value, undefined_value(lanes, of.element, origin)))


def _dynamic_index(lanes: Lanes, node: Node, index: MaskedInteger, count: int) -> Ints:
    index = plain(lanes.decide(index, node, "as the index of a component"))
    past = index >= count
    if past.any() if type(past) is ndarray else past:
        lanes.fault(Cause.INDEX_PAST_VECTOR, node, past, count=count)
    return index


@instruction("OpVectorExtractDynamic", cost=8)
def extract_dynamic(node: Node) -> Code:
    vector, index = inputs(node, 2)
    of = typed(node, vector.type, types.Vector)
    node.require(of.element == node.type and isinstance(index.type, Int))

    def run(lanes: Lanes, vector: Vector, index: MaskedInteger) -> Value:
        index = _dynamic_index(lanes, node, index, of.count)
        result = zero(of.element)
        for place, part in enumerate(vector):
            result = select(index == place, part, result, of.element)
        return result

    return Code(run)


@instruction("OpVectorInsertDynamic", cost=8)
def insert_dynamic(node: Node) -> Code:
    vector, member, index = inputs(node, 3)
    of = typed(node, node.type, types.Vector)
    node.require((vector.type, member.type) == (of, of.element) and isinstance(index.type, Int))

    def run(lanes: Lanes, vector: Vector, member: MaskedNumber, index: MaskedInteger) -> Value:
        index = _dynamic_index(lanes, node, index, of.count)
        return tuple(
            [select(index == at, member, old, of.element) for at, old in enumerate(vector)]
        )

    return Code(run)
