from spirvm.checks.checker import FaultChecker, Wording
from spirvm.diagnostics import Kind
from spirvm.diagnostics.events import Cause


class Lifetime(FaultChecker):
    """Finds uses of a variable after its scope ends, and of shared memory after it is freed.

    Misses the end of an inner scope that the compiler did not mark, as at -O0, and a stale pointer
    used while the same call is running again.
    """

    wordings = {
        Cause.OUT_OF_SCOPE: Wording(
            Kind.USE_AFTER_SCOPE,
            "{action}s a variable whose lifetime has ended",
            "declare the variable in the caller, and pass its address down",
        ),
        Cause.FREED: Wording(
            Kind.USE_AFTER_FREE,
            "{action}s shared memory that the host has freed",
            "free it only after the commands that use it have finished",
        ),
    }
