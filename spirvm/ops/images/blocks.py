"""SPV_INTEL_subgroups' image blocks: lanes take consecutive uints of some rows, unconverted."""

from collections.abc import Callable, Iterator

import numpy as np

from spirvm.diagnostics.events import Cause, Scope
from spirvm.ir import types
from spirvm.ir.ssa import Node
from spirvm.ir.types import Int, Type
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.values import Integers, Pointer, Value, as_array, assemble, leaves
from spirvm.memory.access import Accessor, gather
from spirvm.memory.images import IMAGE_2D
from spirvm.ops.code import Code, instruction
from spirvm.ops.groups.layout import agreed, layout_of, misuse
from spirvm.ops.images.addressing import Tap
from spirvm.ops.images.instructions import fault, image_type, per_image
from spirvm.ops.images.texels import Texels
from spirvm.ops.operands import inputs

_UINT = Int(32)
_Rows = Iterator[tuple[Lanes, Pointer] | None]


def _rows(texels: Texels, corner: Integers, count: int, writes: bool) -> _Rows:
    """For each row, the lanes that touch it and where."""
    lanes, node, layout = texels.lanes, texels.node, texels.layout
    group, size = layout_of(lanes), texels.format.size
    partial = group.sizes < lanes.batch.grid.sub_group_size
    misuse(lanes, Scope.SUBGROUP, node, partial, "a block in a partial sub-group")
    parts = (agreed(lanes, Scope.SUBGROUP, node, part, "a coordinate") for part in corner)
    x, y = (as_array(part, _UINT.dtype).view(np.int32).astype(np.int64) for part in parts)
    x = x + group.ids * _UINT.size
    askew = x % _UINT.size != 0
    if size > _UINT.size:
        fault(texels, Cause.IMAGE_BLOCK, why="whose texels have more than 4 bytes")
    if writes and askew.any():
        fault(texels, Cause.IMAGE_BLOCK, askew, why="at a byte that is not a multiple of 4")
    last = layout.sizes[0] * size - _UINT.size
    column = x.clip(0, max(last, 0))
    for turn in range(count):
        row = (y + turn).clip(0, layout.sizes[1] - 1)
        outside = (column != x) | (row != y + turn) | (last < 0)
        # Only whole 4-byte texels are clamped to the edge, or dropped from a write.
        faulty = outside & (askew | (size != _UINT.size))
        if faulty.any():
            lane = faulty.argmax()
            at = f"byte {x[lane]} of row {y[lane % len(y)] + turn}"
            fault(texels, Cause.OUTSIDE_IMAGE, faulty, at=at, image=layout)
        yield texels.inside(Tap(row * layout.pitches[1] + column, outside if writes else faulty), 1)


def _code(node: Node, data: Type, writes: bool, run: Callable[..., Value]) -> Code:
    source, corner = inputs(node, 2)
    image = image_type(node, source.type)
    node.require(image.geometry is IMAGE_2D and (image.writeable if writes else image.readable))
    node.require(corner.type == types.Vector(_UINT, 2))
    if types.scalar_of(data) != _UINT:
        raise node.unsupported(f"moves {data}, and only 32-bit integers are supported")
    return Code(per_image(node, image, run))


@instruction("OpSubgroupImageBlockReadINTEL")
def block_read(node: Node) -> Code:
    accessor = Accessor(node, _UINT, 1)

    def run(texels: Texels, _: int, corner: Integers) -> Value:
        rows = _rows(texels, corner, types.count_of(node.type), False)
        loaded = ([(row[0], accessor.load(*row))] if row else [] for row in rows)
        return assemble(node.type, (gather(texels.lanes, parts, _UINT) for parts in loaded))

    return _code(node, node.type, False, run)


@instruction("OpSubgroupImageBlockWriteINTEL")
def block_write(node: Node) -> Code:
    accessor, of = Accessor(node, _UINT, 1), inputs(node, 3)[2].type

    def run(texels: Texels, _: int, corner: Integers, data: Value) -> None:
        rows = _rows(texels, corner, types.count_of(of), True)
        for row, part in zip(rows, leaves(data), strict=True):
            if row:
                accessor.store(*row, row[0].take(part, texels.lanes))

    return _code(node, of, True, run)
