"""Ballots: four 32-bit words with a bit for each lane of a sub-group."""

from collections.abc import Callable, Sequence

import numpy as np

from spirvm.ir import types
from spirvm.ir.ssa import Node
from spirvm.ir.types import Int, Leaf
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.linear import Array, Integer, Ints
from spirvm.lanes.values import (
    Integers,
    MaskedInteger,
    Origin,
    Undefined,
    Value,
    as_lanes,
    bare,
    from_array,
    from_integers,
    mask_of,
    undefined,
    undefined_where,
)
from spirvm.ops.code import Code, instruction
from spirvm.ops.groups.arithmetic import operation_of
from spirvm.ops.groups.layout import Layout, agreed, as_index, layout_of, scope_of
from spirvm.ops.operands import inputs, typed

_WORD = Int(32)
_BALLOT = types.Vector(_WORD, 4)


@instruction("OpGroupNonUniformElect")
def elect(node: Node) -> Code:
    scope_of(node)
    node.require(node.type is types.BOOL)
    return Code(lambda lanes, _: from_array(layout_of(lanes).is_first))


def _packed(layout: Layout, flags: Integer) -> list[Ints]:
    table = layout.table(as_lanes(flags, types.BOOL.raw, layout.count) != 0, False)
    packed = np.zeros((len(table), 16), np.uint8)
    packed[:, : -(-layout.width // 8)] = np.packbits(table, 1, "little")
    return [
        0 if 32 * at >= layout.width else from_integers(w if len(w) == 1 else w.take(layout.rows))
        for at, w in enumerate(packed.view("<u4").T)
    ]


@instruction("OpGroupNonUniformBallot")
def ballot(node: Node) -> Code:
    scope_of(node)
    node.require(node.type == _BALLOT and inputs(node, 2)[1].type is types.BOOL)

    def run(lanes: Lanes, _: Value, predicate: MaskedInteger) -> Value:
        layout = layout_of(lanes)
        words = _packed(layout, bare(predicate))
        if type(predicate) is Undefined:
            pairs = zip(words, _packed(layout, predicate.mask), strict=True)
            return tuple([undefined(word, mask, predicate.origin) for word, mask in pairs])
        return tuple(words)

    return Code(run)


def _bits(lanes: Lanes, ballot: Sequence[Integer], low: Array | int, high: Array | int) -> Array:
    """A row a word, with only the bits from `low` up to `high`, as uint64s."""
    count = -(-lanes.batch.grid.sub_group_size // 32)
    starts = 32 * np.arange(count)[:, None]
    below_low, below_high = ((1 << np.clip(end - starts, 0, 32)) - 1 for end in (low, high))
    words = np.array([as_lanes(word, _WORD.dtype, lanes.count) for word in ballot[:count]])
    chosen: Array = (words & below_high & ~below_low).astype(np.uint64)
    return chosen


def _read(
    lanes: Lanes,
    ballot: Integers,
    low: Array | int,
    high: Array | int,
    compute: Callable[[Array], Array],
    of: Leaf,
) -> MaskedInteger:
    """A function of some of a ballot's bits, undefined if any of them is."""
    result = from_integers(
        compute(_bits(lanes, [bare(x) for x in ballot], low, high)).astype(of.dtype)
    )
    for word in ballot:
        if type(word) is Undefined:
            unknown = _bits(lanes, [*map(mask_of, ballot)], low, high).any(0)
            return undefined_where(result, unknown, of, word.origin)
    return result


def _check(node: Node) -> None:
    scope_of(node)
    node.require(len(node.inputs) > 1 and node.inputs[1].type == _BALLOT)


@instruction("OpGroupNonUniformInverseBallot", "OpGroupNonUniformBallotBitExtract")
def bit_extract(node: Node) -> Code:
    _check(node)
    node.require(node.type is types.BOOL)
    if "Extract" in node.op:
        typed(node, inputs(node, 3)[2].type, Int)
    beyond = Origin(node, "reads a ballot's bit beyond the sub-group")

    def run(
        lanes: Lanes, scope: int, ballot: Integers, index: MaskedInteger | None = None
    ) -> Value:
        layout = layout_of(lanes)
        if index is None:
            for word in ballot:
                agreed(lanes, scope, node, bare(word), "a ballot")
        at = layout.ids if index is None else as_index(index)
        result = _read(lanes, ballot, at, at + 1, lambda bits: bits.max(0), types.BOOL)
        if type(index) is Undefined:
            result = undefined_where(result, index.mask != 0, types.BOOL, index.origin)
        if lanes.launch.tracks_undefined:
            result = undefined_where(result, at >= layout.sizes, types.BOOL, beyond)
        return result

    return Code(run)


@instruction("OpGroupNonUniformBallotBitCount")
def bit_count(node: Node) -> Code:
    _check(node)
    of, operation = typed(node, node.type, Int), operation_of(node)

    def run(lanes: Lanes, _: Value, ballot: Integers) -> Value:
        end: Array | int = lanes.batch.grid.sub_group_size  # even in a partial sub-group
        if operation != "Reduce":
            end = layout_of(lanes).ids + (operation == "InclusiveScan")
        return _read(lanes, ballot, 0, end, lambda bits: np.bitwise_count(bits).sum(0), of)

    return Code(run)


@instruction("OpGroupNonUniformBallotFindLSB", "OpGroupNonUniformBallotFindMSB")
def find_bit(node: Node) -> Code:
    _check(node)
    of, lowest = typed(node, node.type, Int), node.op.endswith("LSB")
    empty = Origin(node, "looks for a bit in an empty ballot")

    def find(bits: Array) -> Array:
        places = np.frexp(bits & -bits if lowest else bits)[1] - 1
        places += 32 * np.arange(len(bits), dtype=places.dtype)[:, None]
        found: Array = np.where(bits != 0, places, 128 if lowest else -1)
        return np.where(bits.any(0), found.min(0) if lowest else found.max(0), -1)

    def run(lanes: Lanes, _: Value, ballot: Integers) -> Value:
        result = _read(lanes, ballot, 0, lanes.batch.grid.sub_group_size, find, of)
        if lanes.launch.tracks_undefined:
            result = undefined_where(result, bare(result) == of.mask, of, empty)
        return result

    return Code(run)
