"""Records the instructions that one work-item runs, with their values."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from spirvm.binary import Binary
from spirvm.engine.probe import Probe
from spirvm.host.errors import BadInput
from spirvm.ir.ssa import Block, Line, Node
from spirvm.lanes.grid import Grid
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.launch import FirstFinding, Launch
from spirvm.lanes.values import Value
from spirvm.ops.code import Call
from spirvm.verify.inspect.lane_values import lane_value, position_in

# SPIR-V's integers have no sign, so a value is shown as its instruction reads it.
_UNSIGNED = re.compile(
    r"OpU[A-Z]|OpConvert(UTo|.*ToU)|OpSatConvertUToS|Op\w+UM(in|ax)|OpShiftRightLogical|.*\.u_"
)


def item_number(grid: Grid, global_id: Sequence[int]) -> int:
    """The inverse of `Grid.work_item`."""
    place = [*global_id, *grid.global_offset[len(global_id) :]]
    group_number = local_number = 0
    for dimension in (2, 1, 0):
        whole, size = grid.global_size[dimension], grid.local_size[dimension]
        first = grid.global_offset[dimension]
        if not first <= place[dimension] < first + whole:
            raise BadInput(
                f"there is no work-item {','.join(map(str, global_id))}: in dimension {dimension}"
                f" the global ids go from {first} to {first + whole - 1}"
            )
        group, local = divmod(place[dimension] - first, size)
        group_number = group_number * grid.groups[dimension] + group
        local_number = local_number * min(size, whole - group * size) + local
    return group_number * grid.group_size + local_number


class Tracer(Probe):
    """Follows the work-item with a global id. After `limit` steps it stops the launch."""

    def __init__(self, binary: Binary, global_id: Sequence[int], limit: int) -> None:
        self.instructions, self.global_id, self.limit = binary.instructions, global_id, limit
        self.steps: list[dict[str, Any]] = []
        self.cut_short = False
        self.launch: Launch | None = None  # the first: any other is one that the kernel enqueued
        self.number = 0

    def _position(self, lanes: Lanes) -> int:
        if self.launch is None:
            self.launch, self.number = lanes.launch, item_number(lanes.batch.grid, self.global_id)
        position = position_in(lanes.items, self.number)
        return position if position is not None and lanes.launch is self.launch else -1

    def _record(
        self,
        lanes: Lanes,
        node: Node,
        operands: Sequence[Value],
        result: Value,
        line: Line | None = None,
    ) -> None:
        if (position := lanes.once(self._position)) < 0:
            return
        if len(self.steps) == self.limit:
            self.cut_short = True
            raise FirstFinding  # which ends the launch and keeps its findings
        op, signed = self.instructions[node.index].op, not _UNSIGNED.match(node.op)
        if op in ("OpExtInst", "OpVariable"):  # a promoted variable has phis
            op = node.op
        inputs = [
            {"id": source.id, "value": lane_value(value, source.type, lanes, position, signed)}
            for source, value in zip(node.inputs, operands, strict=False)
        ]
        line, has_result = line or node.line, node.type.leaves > 0
        self.steps.append(
            {
                "function": node.function.source_name if node.function else "",
                "file": line.file if line else None,
                "line": line.line if line else None,
                "source": line.text if line else None,
                "op": op,
                "result_id": node.id if has_result else None,
                "name": node.operands[0] if node.op == "BuiltIn" else node.name,
                "operands": inputs,
                "value": lane_value(result, node.type, lanes, position, signed),
            }
        )

    def on_entry(self, block: Block) -> Callable[..., None] | None:
        # Where back edges meet, the engine repeats the header's phis in a block with no label.
        if not block.phis or not (block.labels or block.nodes or block.exit.op != "OpBranch"):
            return None

        line = next((node.line for node in (*block.nodes, block.exit) if node.line), None)

        def entered(lanes: Lanes, *values: Value) -> None:
            for phi, value in zip(block.phis, values, strict=True):
                self._record(lanes, phi, (), value, phi.line or line)

        return entered

    def on_exit(self, block: Block) -> Callable[..., None] | None:
        if block.exit.op == "OpBranch":
            return None
        return lambda lanes, *values: self._record(lanes, block.exit, values, None)

    def wrap(self, node: Node, call: Call) -> Call:
        synthetic = self.instructions[node.index].op in ("OpVariable", "OpFunctionParameter")
        if node.op == "Unwritten" or (synthetic and node.op != "OpStore"):
            return call

        def traced(lanes: Lanes, *operands: Value) -> Value:
            result = call(lanes, *operands)
            self._record(lanes, node, operands, result)
            return result

        return traced
