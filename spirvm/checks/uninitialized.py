from spirvm.checks.checker import FaultChecker, Wording
from spirvm.diagnostics import Kind
from spirvm.diagnostics.events import Cause


class Uninitialized(FaultChecker):
    """Finds undefined values that decide a branch or an address, or reach global memory whole.

    Misses those that are stored with some defined bits, or that an async copy of integers or
    an optimised copy of a struct moves, until they are read.
    """

    wordings = {
        Cause.UNDEFINED_USE: Wording(
            Kind.UNINITIALIZED,
            "uses an undefined value {use}",
            "give it a value on every path to here",
        ),
    }
