from spirvm.checks.checker import FaultChecker, Wording
from spirvm.diagnostics import Kind
from spirvm.diagnostics.events import Cause


class AsyncCopies(FaultChecker):
    """Finds a stride of 0, and the use of an event that a wait has released or no copy made."""

    wordings = {
        Cause.COPY_STRIDE: Wording(
            Kind.COPY_MISUSE,
            "gives an async copy a stride of 0",
            "use a stride of 1 for neighbouring elements, and a loop to repeat one",
        ),
        Cause.COPY_EVENT: Wording(
            Kind.COPY_MISUSE,
            "{what} an event that an earlier wait released, or that no copy made",
            "wait for each event once, and start the next copy with the event 0",
        ),
    }
