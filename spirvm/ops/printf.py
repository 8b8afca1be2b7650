"""printf. Each batch's output is put in work-item order, and a launch keeps only so much of it."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import repeat
from typing import cast

import numpy as np

from extinst.printf import Argument, Conversion, Format, FormatError, parse
from spirvm.binary.grammar import STD_SET
from spirvm.diagnostics import Kind
from spirvm.diagnostics.events import Cause
from spirvm.ir import types
from spirvm.ir.ssa import Node
from spirvm.ir.types import Float, Int, Space, Type, count_of, scalar_of
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.launch import Launch
from spirvm.lanes.values import (
    Composite,
    MaskedPointer,
    Pointer,
    Value,
    as_lanes,
    from_array,
    leaves,
)
from spirvm.memory.region import regions
from spirvm.ops.code import Code, instruction
from spirvm.ops.operands import component, inputs, typed

_USE = "as an argument of printf"
_KINDS: dict[str, type | tuple[type, ...]] = {
    "int": Int,
    "float": Float,
    "string": types.Pointer,
    "pointer": (types.Pointer, Int),
}
_parse = lru_cache(256)(parse)


class _Output:
    """Calls are kept whole, until one does not fit. That one and all later ones fail."""

    def __init__(self, launch: Launch) -> None:
        self.launch, self.room = launch, launch.options.printf_bytes
        self.calls = launch.printing
        self.sizes: list[tuple[int, int]] = []  # the first work-item and the bytes of each batch
        launch.after_batch.append(self.flush)

    def add(self, item: int, text: bytes) -> bool:
        self.room -= len(text)
        if self.room < 0:
            self.launch.printf_overflowed = True
        elif text:
            self.calls.append((item, text))
        return bool(self.room >= 0)

    def flush(self) -> None:
        """A seed may run batches out of order, so each is put in its place."""
        if self.calls:
            self.calls.sort(key=lambda call: call[0])
            first, text = self.calls[0][0], b"".join([text for _, text in self.calls])
            at = len(self.launch.printed) - sum(size for item, size in self.sizes if item > first)
            self.launch.printed[at:at] = text
            self.sizes.append((first, len(text)))
            self.calls.clear()


def strings_at(
    lanes: Lanes, node: Node, pointer: MaskedPointer, most: int | None = None
) -> list[bytes]:
    """Each lane's string, of at most so many bytes. One that cannot be read is empty."""
    strings = np.full(lanes.count, b"", object)
    for region in regions(lanes, pointer, 1, 1, node, "read") if most != 0 else ():
        allocation = region.allocation
        starts, firsts, which = np.unique(region.positions(), True, True)
        texts = np.empty(len(starts), object)
        for at, (start, first) in enumerate(zip(starts.tolist(), firsts.tolist(), strict=True)):
            left = allocation.size - region.offset(first)
            data = allocation.storage.data[start : start + min(left, most or left)]
            end = int(data.argmin())
            if data[end] and (most is None or most > left):
                place = allocation.place(allocation.size, 1)
                facts = {"size": 1, "alignment": 1, "address": allocation.address + allocation.size}
                region.lanes.fault(
                    Cause.OUTSIDE_ALLOCATION, node, which == at, "read", place, (), **facts
                )
            texts[at] = data[: None if data[end] else end].tobytes()
        strings[np.atleast_1d(np.arange(lanes.count)[region.lanes.within(lanes)])] = texts[which]
    return list(strings)


def _column(
    lanes: Lanes, node: Node, conversion: Conversion, value: Value, of: Type
) -> Sequence[Argument]:
    """One argument for each lane, as `Format.render` takes it."""
    if conversion.kind == "string":
        return strings_at(lanes, node, cast("MaskedPointer", value), conversion.precision)
    dtype = component(node, of, types.Leaf).dtype
    parts = [lanes.decide(part, node, _USE) for part in leaves(value)]
    numbers = (lanes.launch.memory.to_address(x) if type(x) is Pointer else x for x in parts)
    columns = [as_lanes(each, dtype, lanes.count).tolist() for each in numbers]
    return columns[0] if conversion.count == 1 else list(zip(*columns, strict=True))


def _fits(conversion: Conversion, of: Type) -> bool:
    scalar = scalar_of(of)
    if conversion.count > 1 and conversion.length and scalar.size * 8 != conversion.bits:
        return False
    if isinstance(scalar, Int) and conversion.letter != "c" and scalar.bits < conversion.bits:
        return False
    return isinstance(scalar, _KINDS[conversion.kind]) and count_of(of) == conversion.count


def _laxities(format: Format, arguments: list[Node]) -> Iterator[str]:
    """`%d` of a size_t is undefined too, but it is everywhere."""
    pairs = zip(format.conversions, arguments, strict=False)
    for number, (conversion, argument) in enumerate(pairs, 1):
        of, why = argument.type, conversion.laxity
        if conversion.kind == "int" and isinstance(of, Int) and of.bits > max(32, conversion.bits):
            why = f"its {of} is too wide"
        elif conversion.kind == "string" and isinstance(of, types.Pointer):
            why = why if of.space is Space.CONSTANT else "its string is not a literal"
        if why:
            yield f"in conversion {number} ({conversion.letter}), {why}"


def _checked(text: bytes, arguments: list[Node], size_bits: int) -> Format:
    """Raises FormatError."""
    format = _parse(text, size_bits)
    for number, conversion in enumerate(format.conversions, 1):
        if number > len(arguments):
            raise FormatError(f"conversion {number} has no argument")
        if not _fits(conversion, of := arguments[number - 1].type):
            raise FormatError(f"conversion {number} ({conversion.letter}) does not fit its {of}")
    return format


@instruction(f"{STD_SET}.printf")
def printf(node: Node) -> Code:
    first, *arguments = inputs(node, max(1, len(node.operands)))
    size_bits = typed(node, first.type, types.Pointer).bits
    result = typed(node, node.type, Int)

    def rendered(lanes: Lanes, text: bytes, values: Composite) -> Iterable[bytes]:
        try:
            format = _checked(text, arguments, size_bits)
        except FormatError as error:
            lanes.fault(Cause.PRINTF_FORMAT, node, why=str(error))
            return ()
        if Kind.NON_PORTABLE in lanes.launch.checks:
            if why := next(_laxities(format, arguments), None):
                lanes.fault(Cause.PRINTF_LAX, node, why=why)
        triples = zip(format.conversions, values, arguments, strict=False)
        columns = [_column(lanes, node, each, value, of.type) for each, value, of in triples]
        return map(format.render, zip(*columns, strict=True) if columns else repeat(()))

    def run(lanes: Lanes, pointer: MaskedPointer, *values: Value) -> Value:
        output = lanes.launch.feature(_Output)
        status = np.full(lanes.count, result.mask, result.dtype)
        places: dict[bytes, list[int]] = {}
        for position, text in enumerate(strings_at(lanes, node, pointer)):
            places.setdefault(text, []).append(position)
        for text, positions in places.items():
            part = lanes.subset(np.array(positions))
            texts = rendered(part, text, part.take(values, lanes))
            for position, item, line in zip(positions, part.items.tolist(), texts, strict=False):
                if not output.add(item, line):
                    break
                status[position] = 0
        return from_array(status)

    return Code(run)
