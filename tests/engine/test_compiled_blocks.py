"""cts_subset's launches are too short to make a block hot, so here its tables run compiled."""

from functools import cache

import pytest

from cts_subset.conversions import test_conversions as conversions
from cts_subset.harness import types as t
from cts_subset.harness.device import Device
from cts_subset.integer import test_arithmetic as integer
from cts_subset.relational import test_relational as relational
from spirvm.engine.interpreter.blocks import Blocks
from spirvm.engine.interpreter.exits import End
from spirvm.engine.interpreter.short_cuts.block_builder import build_block
from spirvm.engine.interpreter.short_cuts.loop_builder import _Loop

TABLES = [
    (integer.test_instructions, integer.arithmetic, 32),
    (integer.test_instructions, integer.shifts, 33),
    (integer.test_no_wrap_decorations, 8),
    (relational.test_integer_comparisons, 64),
    (relational.test_float_comparisons, t.f32),
    (relational.test_logic,),
    (conversions.test_odd_widths,),
]


def as_in_a_single_lane_loop(plan, position, tracks_undefined, tuning):
    """A kernel's last block, in the text that a loop of one lane would have for it."""
    source = _Loop(plan, range(position, position + 1), tracks_undefined, tuning)
    for node in plan.reads[position]:
        value = source.settled(node, f"slots[{plan.slots[node]}]")
        source.lines.append(f"{source.define(node)} = {value}")
    for node in source.own:
        source.define(node)
    source.lines += source.statements(plan.program.blocks[position])
    source.lines.append(f"return {source.bound(End(plan.program.blocks[position].exit))}")
    return source.compiled("loop")


@pytest.mark.parametrize("table", TABLES, ids=lambda table: table[0].__name__)
def test_a_table_holds_in_generated_code(table, monkeypatch):
    built = set()

    def compile_at_once(blocks, position):
        def run(lanes, slots):
            built.add(make := as_in_a_single_lane_loop if lanes.count == 1 else build_block)
            return compiled(make)(lanes, slots)

        arguments = blocks.plan, position, blocks._tracks_undefined, blocks.tuning
        compiled = cache(lambda make: make(*arguments))
        return run

    monkeypatch.setattr(Blocks, "_cold", compile_at_once)
    (test, *parameters), device = table, Device(None, lambda text: None)
    test(device, False, *parameters)
    assert len(built) == 2 and device.findings == []
