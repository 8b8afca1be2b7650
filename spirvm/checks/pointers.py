from spirvm.checks.checker import FaultChecker, Wording
from spirvm.diagnostics import Kind
from spirvm.diagnostics.events import Cause


class Pointers(FaultChecker):
    """Finds pointers that lead somewhere else than their instruction needs, and broken limits.

    Misses a difference between two arrays of one allocation.
    """

    wordings = {
        Cause.WRONG_SPACE: Wording(
            Kind.POINTER_MISUSE,
            "uses a pointer that was cast to the wrong address space {use}",
            "use to_global, to_local or to_private, which give null for another space",
        ),
        Cause.PRIVATE_ATOMIC: Wording(
            Kind.POINTER_MISUSE,
            "uses an atomic on private memory",
            "keep the variable in local or global memory, or use plain arithmetic on it",
        ),
        Cause.UNRELATED_POINTERS: Wording(
            Kind.POINTER_MISUSE,
            "subtracts pointers into different allocations",
            "subtract only pointers into one array",
        ),
        Cause.PAST_MAX_OFFSET: Wording(
            Kind.BROKEN_ASSUMPTION,
            "{action}s further from a pointer than its MaxByteOffset of {most}",
            "correct the decoration or the index",
        ),
        Cause.ACCESS_RULED_OUT: Wording(
            Kind.BROKEN_ASSUMPTION,
            "{action}s through a parameter that is declared {promise}",
            "remove the attribute, or the cast that drops const",
        ),
    }
