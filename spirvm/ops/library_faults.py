"""The faults in libraries that a pass has found, reported where work-items reach them."""

from spirvm.diagnostics import Site, Step
from spirvm.diagnostics.events import Cause
from spirvm.diagnostics.library_faults import REDUCTION
from spirvm.ir.ssa import Node
from spirvm.ops.code import Code, instruction


@instruction("Underfenced")
def underfenced(node: Node) -> Code:
    origin = Step("origin", Site(REDUCTION, ""), detail="stores each work-group's partial sum")
    return Code(lambda lanes: lanes.fault(Cause.UNDERFENCED_REDUCTION, node, others=(origin,)))
