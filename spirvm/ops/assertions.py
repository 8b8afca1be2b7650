"""A failed `assert`."""

import numpy as np

from spirvm.diagnostics.events import Cause
from spirvm.ir.ssa import Node
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.values import MaskedInteger, MaskedPointer, plain
from spirvm.ops.code import Code, instruction
from spirvm.ops.printf import strings_at

_LONGEST = 400  # bytes of a string


@instruction("AssertionFailed")
def assertion_failed(node: Node) -> Code:
    def run(
        lanes: Lanes, expression: MaskedPointer, file: MaskedPointer, line: MaskedInteger
    ) -> None:
        """An optimiser may merge the calls of several assertions, so lanes may differ."""
        texts = (strings_at(lanes, node, pointer, _LONGEST) for pointer in (expression, file))
        numbers = plain(lanes.decide(line, node, "as the line of an assertion"))
        failures = list(zip(*texts, np.broadcast_to(numbers, lanes.count).tolist(), strict=True))
        for failure in dict.fromkeys(failures):
            text, path = (each.decode(errors="replace") for each in failure[:2])
            faulty = np.array([each == failure for each in failures])
            where = f"{path.rpartition('/')[2]}:{failure[2]}"
            lanes.fault(Cause.FAILED_ASSERTION, node, faulty, expression=text, where=where)

    return Code(run)
