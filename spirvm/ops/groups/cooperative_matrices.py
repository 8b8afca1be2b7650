"""SPV_KHR_cooperative_matrix: load, store, multiply-add and length."""

from collections.abc import Callable
from enum import IntFlag

import numpy as np

from spirvm.ir import types
from spirvm.ir.ssa import Node
from spirvm.ir.types import CooperativeMatrix, Float, Int
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.linear import Array
from spirvm.lanes.values import (
    MaskedInteger,
    MaskedPointer,
    Origin,
    Pointer,
    Undefined,
    Value,
    Vector,
    as_array,
    as_signed,
    bare,
    from_array,
    from_integers,
    undefined_where,
)
from spirvm.memory.access import Accessor
from spirvm.ops.code import Code, instruction
from spirvm.ops.groups.cooperative_layout import build, shares
from spirvm.ops.groups.layout import agreed, layout_of
from spirvm.ops.operands import constant, inputs, typed

_ROW_MAJOR, _COLUMN_MAJOR = 0, 1
_A, _B, _ACCUMULATOR = 0, 1, 2
_INDEX = Int(64)


class Operands(IntFlag):
    A_SIGNED = 1
    B_SIGNED = 2
    C_SIGNED = 4
    RESULT_SIGNED = 8
    SATURATING = 16


@instruction("OpCooperativeMatrixLengthKHR")
def length(node: Node) -> Code:
    of, result = node.operand(0, CooperativeMatrix), typed(node, node.type, Int)

    def run(lanes: Lanes) -> Value:
        layout = layout_of(lanes, of.scope)
        counts = -((layout.ids - of.count) // layout.sizes)
        return from_array(
            (counts[:1] if (counts == counts[0]).all() else counts).astype(result.dtype)
        )

    return Code(run)


def _locator(node: Node, of: CooperativeMatrix, at: int) -> Callable[..., Callable[..., Pointer]]:
    """From the pointer and the stride, a function that gives some lanes' components' addresses."""
    operands, order = inputs(node, at + 2), constant(node, at)
    if order not in (_ROW_MAJOR, _COLUMN_MAJOR):
        raise node.unsupported(f"has the memory layout {order}")
    unit = typed(node, operands[0].type, types.Pointer).pointee.size  # what the stride counts
    stride_type = typed(node, operands[-1].type, Int)

    def locator(
        lanes: Lanes, pointer: MaskedPointer, stride: MaskedInteger
    ) -> Callable[..., Pointer]:
        start = agreed(lanes, of.scope, node, pointer, "a pointer")
        apart = agreed(lanes, of.scope, node, stride, "a stride")

        def locate(part: Lanes, components: Array) -> Pointer:
            row, column = np.divmod(components.astype(np.uint64), np.uint64(of.columns))
            major, minor = (row, column) if order == _ROW_MAJOR else (column, row)
            strides = as_array(part.take(apart, lanes), stride_type.dtype)
            distances = major * strides * unit + minor * of.element.size
            return part.take(start, lanes).advanced(from_integers(distances), 1, _INDEX)

        return locate

    return locator


@instruction("OpCooperativeMatrixLoadKHR")
def load(node: Node) -> Code:
    of = typed(node, node.type, CooperativeMatrix)
    locator, accessor = _locator(node, of, 1), Accessor(node, of.element, of.element.size)

    def run(
        lanes: Lanes, pointer: MaskedPointer, _: Value, stride: MaskedInteger, *scopes: Value
    ) -> Value:
        locate = locator(lanes, pointer, stride)
        return build(lanes, node, lambda _, part, own: accessor.load(part, locate(part, own)))

    return Code(run)


@instruction("OpCooperativeMatrixStoreKHR")
def store(node: Node) -> Code:
    of = typed(node, inputs(node, 2)[1].type, CooperativeMatrix)
    locator, accessor = _locator(node, of, 2), Accessor(node, of.element, of.element.size)

    def run(
        lanes: Lanes,
        pointer: MaskedPointer,
        matrix: Vector,
        _: Value,
        stride: MaskedInteger,
        *scopes: Value,
    ) -> None:
        locate = locator(lanes, pointer, stride)
        for member, (part, own) in zip(matrix, shares(lanes, of), strict=False):
            accessor.store(part, locate(part, own), part.take(member, lanes))

    return Code(run)


def _whole(
    lanes: Lanes, of: CooperativeMatrix, matrix: Vector
) -> tuple[Array, Array, list[Origin]]:
    """Each group's matrix, which of its components are undefined, and why."""
    layout, origins = layout_of(lanes, of.scope), []
    values = np.zeros((len(layout.firsts), of.count), of.element.dtype)
    unknown = np.zeros(values.shape, bool)
    for member, (part, own) in zip(matrix, shares(lanes, of), strict=False):
        member, cells = part.take(member, lanes), (layout.rows[part.within(lanes)], own)
        values[cells] = as_array(bare(member), values.dtype)
        if type(member) is Undefined:
            unknown[cells] = member.mask != 0
            origins.append(member.origin)
    shape = (-1, of.rows, of.columns)
    return values.reshape(shape), unknown.reshape(shape), origins


def _float_sums(a: Array, b: Array, c: Array) -> Array:
    """In double precision and in order, since BLAS's order differs between machines."""
    total, a, b = (each.astype(np.float64) for each in (c, a, b))
    for k in range(a.shape[2]):
        total += a[:, :, k, None] * b[:, None, k, :]
    return total.astype(c.dtype)


def _saturated_sums(product: Array, c: Array, of: Int, signed: bool) -> Array:
    total = product + c & of.mask
    if not signed:
        return np.where(total < c, of.dtype.type(of.mask), total)
    overflows = (total ^ c) & (total ^ product) & of.sign != 0
    return np.where(overflows, (c >> of.bits - 1) + (of.sign - 1), total)


def _integer_sums(
    arrays: list[Array], kinds: list[Int], flags: Operands
) -> tuple[Array, Array | bool]:
    """The result, and where the product of a saturating sum does not fit, as it must."""
    a, b = (
        as_signed(array, of) if flags & flag else array
        for array, of, flag in zip(arrays, kinds, Operands, strict=False)
        if flag < Operands.C_SIGNED
    )
    c, of, signed = arrays[2], kinds[2], bool(flags & Operands.RESULT_SIGNED)
    product = (a.astype(np.uint64) @ b.astype(np.uint64)).astype(of.dtype) & of.mask
    if not flags & Operands.SATURATING:
        return product + c & of.mask, False
    rough = a.astype(np.float64) @ b.astype(np.float64)
    wrapped = abs(rough - (as_signed(product, of) if signed else product)) > of.sign
    return _saturated_sums(product, c, of, signed), wrapped


@instruction("OpCooperativeMatrixMulAddKHR")
def multiply_add(node: Node) -> Code:
    a, b, c = matrices = [typed(node, each.type, CooperativeMatrix) for each in inputs(node, 3)]
    of, flags = typed(node, node.type, CooperativeMatrix), Operands(sum(node.words(3)[:1]))
    wanted = [
        (of.scope, of.rows, a.columns, _A),
        (of.scope, a.columns, of.columns, _B),
        (of.scope, of.rows, of.columns, _ACCUMULATOR),
    ]
    node.require(
        [a.shape, b.shape, c.shape] == wanted and c.shape == of.shape, "has mismatched shapes"
    )
    if c != of or {type(a.element), type(b.element)} != {type(of.element)}:
        raise node.unsupported("mixes integers and floats, or changes the accumulator's type")
    if flags & Operands.SATURATING and (flags >> 2 ^ flags >> 3) & 1:
        raise node.unsupported("saturates with an accumulator and a result of different signs")
    overflow = Origin(node, "saturates a sum whose product does not fit the result's type")

    def run(lanes: Lanes, *values: Vector) -> Value:
        arrays, unknown, origins = zip(*map(_whole, [lanes] * 3, matrices, values), strict=True)
        wrapped: Array | bool = False
        if isinstance(of.element, Float):
            result = _float_sums(*arrays)
        else:
            kinds = [typed(node, each.element, Int) for each in matrices]
            result, wrapped = _integer_sums(list(arrays), kinds, flags)
        tainted = unknown[0].any(2)[:, :, None] | unknown[1].any(1)[:, None, :] | unknown[2]
        tainted |= wrapped & lanes.launch.tracks_undefined
        rows, origin = layout_of(lanes, of.scope).rows, [*sum(origins, []), overflow][0]

        def member(_: int, part: Lanes, own: Array) -> Value:
            cells = rows[part.within(lanes)] * of.count + own
            value = from_array(result.take(cells))
            return undefined_where(value, tainted.take(cells), of.element, origin)

        return build(lanes, node, member)

    return Code(run)
