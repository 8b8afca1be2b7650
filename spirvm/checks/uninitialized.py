from spirvm.checks.checker import FaultChecker, Wording
from spirvm.diagnostics import Kind
from spirvm.diagnostics.events import Cause


class Uninitialized(FaultChecker):
    """Finds undefined bits that decide a branch, an address or a divisor, or reach global memory.

    Misses those in a word that may hold padding or bit-fields, and those that an async copy of
    integers or an optimised copy of a struct moves, until they are read.
    """

    wordings = {
        Cause.UNDEFINED_USE: Wording(
            Kind.UNINITIALIZED,
            "uses an undefined value {use}",
            "give it a value on every path to here",
        ),
    }
