"""cts_subset's launches are too short to make a block hot, so here its tables run compiled."""

import pytest

from cts_subset.conversions import test_conversions as conversions
from cts_subset.harness import types as t
from cts_subset.harness.device import Device
from cts_subset.integer import test_arithmetic as integer
from cts_subset.relational import test_relational as relational
from spirvm.engine.blocks import Blocks
from spirvm.engine.builder import build

TABLES = [
    (integer.test_instructions, integer.arithmetic, 32),
    (integer.test_instructions, integer.shifts, 33),
    (integer.test_no_wrap_decorations, 8),
    (relational.test_integer_comparisons, 64),
    (relational.test_float_comparisons, t.f32),
    (relational.test_logic,),
    (conversions.test_odd_widths,),
]


@pytest.mark.parametrize("table", TABLES, ids=lambda table: table[0].__name__)
def test_a_table_holds_in_generated_code(table, monkeypatch):
    built = []

    def compile_at_once(blocks, position):
        built.append(position)
        return build(blocks.plan, position, blocks._tracks_undefined)

    monkeypatch.setattr(Blocks, "_cold", compile_at_once)
    (test, *parameters), device = table, Device(None, lambda text: None)
    test(device, False, *parameters)
    assert built and device.findings == []
