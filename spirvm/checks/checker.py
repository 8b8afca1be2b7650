"""What the checkers of the engine's own faults have in common."""

from collections.abc import Iterator, Mapping
from typing import ClassVar, NamedTuple

from spirvm.diagnostics import Finding, Kind
from spirvm.diagnostics.events import Cause, Fault
from spirvm.ir.producers.table import HELPER_PREFIX
from spirvm.lanes.events import Observer

_ADDED = (
    "the optimiser added the function spirv.llvm_*, which may be at fault: check at -O0,"
    " and prefer built-ins such as rotate and mul_hi"
)


class Wording(NamedTuple):
    """`message` is a format over the fault's facts, and `action`."""

    kind: Kind
    message: str
    help: str


class FaultChecker(Observer):
    """Turns the faults of some causes into findings."""

    wordings: ClassVar[Mapping[Cause, Wording]]

    def on_fault(self, fault: Fault) -> Iterator[Finding]:
        if wording := self.wordings.get(fault.cause):
            message = wording.message.format(action=fault.steps[0].action, **fault.facts)
            functions = (step.site.function for step in fault.steps if step.site)
            advice = _ADDED if any(f.startswith(HELPER_PREFIX) for f in functions) else wording.help
            details = fault.steps, fault.place, fault.occurrences, advice
            yield Finding(wording.kind, self.launch.kernel, message, *details)
