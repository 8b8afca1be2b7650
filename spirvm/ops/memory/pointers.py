"""Pointer arithmetic, casts and comparisons. None of them touches memory."""

from collections.abc import Callable
from functools import partial
from typing import cast

import numpy as np

from spirvm.diagnostics import Kind
from spirvm.diagnostics.events import Cause, Semantics
from spirvm.ir import types
from spirvm.ir.ssa import Node
from spirvm.ir.types import BOOL, Int, Leaf, Space
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.linear import Array, Integer
from spirvm.lanes.packing import select_leaf
from spirvm.lanes.values import (
    NULL,
    MaskedLeaf,
    MaskedPointer,
    Origin,
    Pointer,
    Undefined,
    Value,
    as_signed,
    bare,
    undefined_where,
)
from spirvm.ops.arithmetic.conversion import keeping_mask, resizing
from spirvm.ops.arithmetic.integer import signed_text
from spirvm.ops.code import IDENTITY, Call, Code, Rule, instruction
from spirvm.ops.lanewise import leaf_call
from spirvm.ops.operands import inputs, typed


def tainted_by_inputs(call: Callable[..., MaskedLeaf], of: Leaf) -> Callable[..., MaskedLeaf]:
    """Extend a call on bare leaves: a lane with any undefined input has an undefined result."""

    def run(lanes: Lanes, *values: MaskedLeaf) -> MaskedLeaf:
        result = call(lanes, *[bare(value) for value in values])
        for value in values:
            if type(value) is Undefined:
                result = undefined_where(result, value.mask != 0, of, value.origin)
        return result

    return run


def chain_steps(node: Node) -> tuple[int, list[tuple[int, int, Int]]]:
    """A chain's constant bytes, and each other index's place among the inputs, stride and type."""
    base, *indexes = inputs(node, len(node.operands))
    of = typed(node, base.type, types.Pointer).pointee
    if "Ptr" in node.op:
        of = types.Array(of, 0)
    distance, steps = 0, []
    for position, index in enumerate(indexes, 1):
        composite, width = typed(node, of, types.Composite), typed(node, index.type, Int)
        literal = index.literal
        if isinstance(composite, types.Struct):
            if literal is None or literal >= composite.count:
                raise node.invalid("does not name a member of its struct")
            distance, of = distance + composite.offset(literal), composite.member(literal)
            continue
        of = composite.member(0)
        if literal is None:
            steps.append((position, of.size, width))
        else:
            distance += ((literal ^ width.sign) - width.sign) * of.size
    return distance, steps


@instruction(
    "OpAccessChain",
    "OpInBoundsAccessChain",
    "OpPtrAccessChain",
    "OpInBoundsPtrAccessChain",
    cost=2,
)
def access_chain(node: Node) -> Code:
    """Leaving the allocation is a fault only once the pointer is used."""
    result = typed(node, node.type, types.Pointer)
    distance, steps = chain_steps(node)
    if not distance and not steps:
        return Code(lambda _, *values: values[0], "{0}", is_shared=True)

    def walk(_: Lanes, pointer: Pointer, *indexes: Integer) -> Pointer:
        pointer = pointer.moved(distance) if distance else pointer
        for position, stride, width in steps:
            pointer = pointer.advanced(indexes[position - 1], stride, width)
        return pointer

    careful = tainted_by_inputs(walk, result)

    def run(lanes: Lanes, *values: Value) -> Value:
        call: Call = careful if Undefined in map(type, values) else walk
        return call(lanes, *values)

    terms = [f"{signed_text(at, of)} * {stride}" for at, stride, of in steps]
    added = " + ".join([*terms, *[str(distance)] * bool(distance)])
    inline = f"Pointer({{0}}.allocation, {{0}}.offset + {added}, {{0}}.index, {{0}}.scale)"
    return Code(run, inline, True, distance=added, is_shared=True)


def _pointer_cast(node: Node) -> types.Pointer:
    typed(node, inputs(node, 1)[0].type, types.Pointer)
    return typed(node, node.type, types.Pointer)


@instruction("OpPtrCastToGeneric", cost=0)
def generic_cast(node: Node) -> Code:
    _pointer_cast(node)
    return IDENTITY


def wrong_spaces(node: Node) -> list[Space]:
    """Constant memory fits any: a struct argument that is never written is kept there."""
    named = {Space.GLOBAL, Space.LOCAL, Space.PRIVATE}
    space = typed(node, node.type, types.Pointer).space
    return sorted(named - {space}) if space in named else []


def _in_its_space(node: Node) -> Callable[[Lanes, MaskedLeaf], MaskedLeaf]:
    """Optimisers cast before they test the space, so a wrong cast counts once it is used."""
    result = typed(node, node.type, types.Pointer)
    wrong = np.zeros(max(Space) + 1, bool)
    wrong[wrong_spaces(node)] = True
    why = f"casts to {result.space} a pointer that leads elsewhere"
    origin = Origin(node, why, Cause.WRONG_SPACE)

    def run(lanes: Lanes, pointer: MaskedLeaf) -> MaskedLeaf:
        if type(pointer) is not Pointer or Kind.POINTER_MISUSE not in lanes.launch.checks:
            return pointer
        faulty = wrong[lanes.launch.memory.attribute(pointer, "space")]
        return undefined_where(pointer, faulty, result, origin)

    return run


@instruction("OpGenericCastToPtr")
def named_cast(node: Node) -> Code:
    _pointer_cast(node)
    return Code(_in_its_space(node))


@instruction("OpGenericCastToPtrExplicit")
def explicit_cast(node: Node) -> Code:
    """The pointer where it points into the address space, and null elsewhere."""
    space, result = node.operand(1, int), _pointer_cast(node)

    def cast(lanes: Lanes, pointer: Pointer) -> MaskedLeaf:
        return select_leaf(
            lanes.launch.memory.attribute(pointer, "space") == space, pointer, NULL, result
        )

    return Code(tainted_by_inputs(cast, result))


@instruction("OpGenericPtrMemSemantics")
def memory_semantics(node: Node) -> Code:
    typed(node, inputs(node, 1)[0].type, types.Pointer)
    of = typed(node, node.type, Int)
    local, other = int(Semantics.WORKGROUP_MEMORY), int(Semantics.CROSS_WORKGROUP_MEMORY)

    def choose(lanes: Lanes, pointer: Pointer) -> MaskedLeaf:
        is_local = lanes.launch.memory.attribute(pointer, "space") == int(Space.LOCAL)
        return select_leaf(is_local, local & of.mask, other & of.mask, of)

    return Code(tainted_by_inputs(choose, of))


def _resized(node: Node, source: Int, target: Int) -> Call:
    if source == target:
        return IDENTITY.call
    return leaf_call(node, resizing(source, target, False), [source], target)


@instruction("OpConvertPtrToU")
def pointer_to_integer(node: Node) -> Code:
    source = typed(node, inputs(node, 1)[0].type, types.Pointer)
    resize = _resized(node, source.address, typed(node, node.type, Int))
    return Code(lambda lanes, p: resize(lanes, keeping_mask(lanes.launch.memory.to_address, p)))


@instruction("OpConvertUToPtr")
def integer_to_pointer(node: Node) -> Code:
    target = typed(node, node.type, types.Pointer)
    resize = _resized(node, typed(node, inputs(node, 1)[0].type, Int), target.address)
    checked = _in_its_space(node)

    def run(lanes: Lanes, number: Value) -> Value:
        return checked(lanes, keeping_mask(lanes.launch.memory.to_pointer, resize(lanes, number)))

    return Code(run)


def _on_addresses(node: Node, compute: Callable[..., Array], result: Leaf) -> Code:
    a, b = (typed(node, operand.type, types.Pointer) for operand in inputs(node, 2))
    call = leaf_call(node, Rule(compute, flat=True), [a.address, b.address], result)

    def run(lanes: Lanes, a: Value, b: Value) -> Value:
        address = partial(keeping_mask, lanes.launch.memory.to_address)
        return call(lanes, address(a), address(b))

    return Code(run)


def compares_generic(node: Node) -> bool:
    return typed(node, node.inputs[0].type, types.Pointer).space is Space.GENERIC


@instruction("OpPtrEqual", "OpPtrNotEqual", cost=6)
def pointer_equality(node: Node) -> Code:
    node.require(node.type is BOOL)
    code = _on_addresses(node, np.equal if node.op == "OpPtrEqual" else np.not_equal, BOOL)
    origin = Origin(node, "compares pointers into different address spaces", Cause.DEVICE_CHOICE)

    def run(lanes: Lanes, a: MaskedPointer, b: MaskedPointer) -> Value:
        result = cast("MaskedLeaf", code.call(lanes, a, b))
        if Kind.NON_PORTABLE in lanes.launch.checks and type(a) is Pointer and type(b) is Pointer:
            first, second = (lanes.launch.memory.attribute(each, "space") for each in (a, b))
            apart = (first != second) & (a.allocation != 0) & (b.allocation != 0)
            return undefined_where(result, apart, BOOL, origin)
        return result

    return Code(run) if compares_generic(node) else code


@instruction("OpPtrDiff")
def pointer_difference(node: Node) -> Code:
    pointer, of = typed(node, inputs(node, 1)[0].type, types.Pointer), typed(node, node.type, Int)
    stride = pointer.pointee.size
    node.require(0 < stride < pointer.address.sign, "measures in a type that has no size")

    def elements(a: Array, b: Array) -> Array:
        return (as_signed(a - b, pointer.address) // stride).astype(of.dtype) & of.mask

    subtract = _on_addresses(node, elements, of).call

    def run(lanes: Lanes, a: MaskedPointer, b: MaskedPointer) -> Value:
        if type(a) is Pointer and type(b) is Pointer and np.any(a.allocation != b.allocation):
            memories = np.array([id(e if e.owned else e.storage) for e in lanes.allocations])
            if np.any(apart := memories[a.allocation] != memories[b.allocation]):
                lanes.fault(Cause.UNRELATED_POINTERS, node, apart)
        return subtract(lanes, a, b)

    return Code(run)


@instruction("OpSizeOf")
def size_of(node: Node) -> Code:
    size = typed(node, inputs(node, 1)[0].type, types.Pointer).pointee.size
    size &= typed(node, node.type, Int).mask
    return Code(lambda *_: size)
