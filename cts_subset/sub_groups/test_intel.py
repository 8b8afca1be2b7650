"""SPV_INTEL_subgroups: shuffles across two registers, and block reads and writes."""

import numpy as np
import pytest

from cts_subset.harness import types as t
from cts_subset.harness.collectives import Collectives
from cts_subset.harness.types import u32


def test_shuffles(collectives):
    c = collectives("SubgroupShuffleINTEL", whole=True)
    index = (c.lane * c.lane + 1) % c.count
    for type in (u32, t.u64, t.f32, t.f32.times(4)):
        _, first, firsts = c.operands(type)[0]
        second, seconds = c.each(type, firsts[::-1]), firsts[::-1]
        pairs = list(zip(firsts, seconds, strict=True))
        # A source counts through the lanes of the first operand, then those of the second.
        for name, operands, source in (
            ("", [first], lambda lane, j, n: j),
            ("Xor", [first], lambda lane, j, n: lane ^ j),
            ("Down", [first, second], lambda lane, j, n: lane + j),
            ("Up", [first, second], lambda lane, j, n: n + lane - j),
        ):

            def oracle(lanes, source=source):
                n, both = len(lanes), [pair[which] for which in (0, 1) for pair in lanes.values()]
                return [both[source(lane, (lane * lane + 1) % n, n)] for lane in lanes]

            opcode = f"SubgroupShuffle{name}INTEL"
            c.in_groups(opcode, c.k.op(opcode, type, *operands, index), pairs, oracle)
    c.run()


@pytest.mark.parametrize("size", [8, 32])
@pytest.mark.parametrize("element", [t.u16, u32], ids=repr)
def test_block_reads_and_writes(device, size, element):
    c = Collectives(device, "SubgroupBufferBlockIOINTEL", local_size=2 * size, width=size)
    k, copies = c.k, []
    number = k.group_id() * 2 + k.builtin("SubgroupId")
    blocks, lanes = c.expect("block", number), c.expect("lane", c.lane)
    for count in (1, 2, 4, 8):
        data = np.arange(100, 100 + c.items * count, dtype=element.dtype)
        copies.append((data.copy(), np.zeros_like(data)))
        source, target = (
            k.at(c.buffer(element, a), number * (size * count)) for a in (data, copies[-1][1])
        )
        value = k.op("SubgroupBlockReadINTEL", element.times(count), source)
        k.do("SubgroupBlockWriteINTEL", target, value + 1)

        columns = copies[-1][0].reshape(-1, count, size)

        def want(item, columns=columns):
            column = columns[blocks.got[item], :, lanes.got[item]].tolist()
            return column if len(column) > 1 else column[0]

        c.expect(f"a block of {count}", value, want)
    c.run()
    for data, written in copies:
        np.testing.assert_array_equal(written, data + 1)
