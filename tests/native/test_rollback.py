"""Only the chunks that a launch writes are copied, and all of those are put back after a doubt."""

import numpy as np
import pytest

import spirvm
from spirvm.engine.native.llvm.saving import CHUNK_BYTES
from spirvm.engine.native.verdicts import Doubt
from tests.support import compile_cl

CHUNK = CHUNK_BYTES // 4
SOURCE = """kernel void k(global int *a, global int *b, int start, int bad) {
    int i = get_global_id(0);
    %s
    if (i == bad) __builtin_unreachable();
}"""
WRITES = {
    "neighbours": "a[start + i] += 1; b[start + i + 64] += 2;",
    "descending": "a[start + 64 - i] += 1;",
    "far_apart": "a[start + 301 * i] += 1;",
    "masked": "if (i % 4 == 3) b[start + i] += 1;",
    "scattered": "a[(start + i * i * 7) % 40000] += 1;",
    "vectors": "vstore16((int16)i, i, a + start);",
    "either_buffer": "(i & 1 ? a : b)[start + 2 * i] += 1;",
    "atomics": "atomic_inc(a + start + i % 7 * 5000);",
}


@pytest.mark.parametrize("name", WRITES)
def test_writes_across_the_ends_of_chunks_are_put_back(name, both):
    """The fixture compares all of memory after each doubt."""
    program = spirvm.load(compile_cl(SOURCE % WRITES[name]))
    for start in (0, CHUNK - 3, 2 * CHUNK - 70):
        memory = np.arange(12 * CHUNK, dtype="i4")
        with pytest.raises(spirvm.UndefinedBehavior, match="unreachable"):
            program.run("k", memory, memory[1000:], start, 63, global_size=64)
    assert both == [Doubt.ARITHMETIC.value] * 3
