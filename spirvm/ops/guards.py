"""What the passes leave where only a run can tell that a kernel goes wrong."""

from weakref import WeakKeyDictionary

import numpy as np

from spirvm.diagnostics.events import Cause
from spirvm.ir.ssa import Node
from spirvm.lanes.grid import Batch
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.launch import Launch
from spirvm.lanes.linear import Array
from spirvm.lanes.values import MaskedInteger, mask_of, plain
from spirvm.ops.code import Code, instruction


@instruction("BadCall")
def bad_call(node: Node) -> Code:
    """No function of the call's type has the address. An undefined one is reported already."""

    def run(lanes: Lanes, address: MaskedInteger) -> None:
        addresses = np.broadcast_to(np.asarray(plain(address), np.uint64), lanes.count)
        for cause, is_null in ((Cause.NULL_CALL, True), (Cause.WILD_CALL, False)):
            faulty = ((addresses == 0) == is_null) & (mask_of(address) == 0)
            if faulty.any():
                lanes.fault(cause, node, faulty, "call", address=addresses.item(faulty.argmax()))

    return Code(run)


def _arrived(_: Launch) -> WeakKeyDictionary[Batch, Array]:
    return WeakKeyDictionary()


@instruction("BarrierHalf")
def barrier_half(node: Node) -> Code:
    """A split barrier's two halves must take turns."""
    arrives = bool(node.operand(0, int))
    what = "arrives again before it waits" if arrives else "waits before it arrives"

    def run(lanes: Lanes) -> None:
        by_batch = lanes.launch.feature(_arrived)
        arrived = by_batch.setdefault(lanes.batch, np.zeros(lanes.batch.count, bool))
        if (faulty := arrived[lanes.index] == arrives).any():
            lanes.fault(Cause.UNPAIRED_HALF, node, faulty, what=f"{what} at a split barrier")
        arrived[lanes.index] = arrives

    return Code(run)


@instruction("Require")
def require(node: Node) -> Code:
    """spirvm cannot go on unless a condition holds."""
    why = node.operand(1, str)

    def run(_: Lanes, condition: MaskedInteger) -> None:
        if not np.all(plain(condition)):
            raise node.original.unsupported(why)

    return Code(run)
