from spirvm.checks.checker import FaultChecker, Wording
from spirvm.diagnostics import Kind
from spirvm.diagnostics.events import Cause


class Promises(FaultChecker):
    """Finds false assumptions and assertions, unreachable code that runs, and libraries' faults.

    Misses what was optimised out.
    """

    wordings = {
        Cause.FALSE_ASSUMPTION: Wording(
            Kind.BROKEN_ASSUMPTION,
            "assumes a condition that is false",
            "correct the assumption or the input; an optimiser also assumes that a variable"
            " passed to a function has a value",
        ),
        Cause.NOT_UNIFORM: Wording(
            Kind.BROKEN_ASSUMPTION,
            "computes a value that is decorated as uniform, and differs within a {group}",
            "remove the decoration, or narrow its scope",
        ),
        Cause.FAILED_ASSERTION: Wording(
            Kind.FAILED_ASSERTION,
            "fails the assertion `{expression}` at {where}",
            "correct the assertion or the input",
        ),
        Cause.UNDERFENCED_REDUCTION: Wording(
            Kind.DATA_RACE,
            "reads a reduction's partial sums after a barrier that fences only local memory",
            "the fault is in SYCL's headers, and no other access is reported for it",
        ),
        Cause.UNREACHABLE: Wording(
            Kind.UNREACHABLE,
            "reaches code that was declared unreachable",
            "handle the missing case; an optimiser also puts this after undefined behaviour",
        ),
    }
