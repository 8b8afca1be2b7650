from spirvm.checks.checker import FaultChecker, Wording
from spirvm.diagnostics import Kind
from spirvm.diagnostics.events import Cause


class Bounds(FaultChecker):
    """Finds accesses outside their allocation, and through null pointers.

    Misses an overrun from one member or row into the next where ir/passes/subscripts.py cannot see
    the subscript, and one that goes through an integer and lands in another allocation.
    """

    wordings = {
        Cause.OUTSIDE_ALLOCATION: Wording(
            Kind.OUT_OF_BOUNDS,
            "{action}s outside an allocation",
            "check the index against the size, and the size that the host passed",
        ),
        Cause.WILD_POINTER: Wording(
            Kind.OUT_OF_BOUNDS,
            "{action}s at the address {address:#x}, which is in no allocation",
            "pass a buffer, SVM or USM: a kernel cannot reach the host's own heap or stack",
        ),
        Cause.NULL_POINTER: Wording(
            Kind.NULL_POINTER,
            "{action}s through a null pointer, at offset {address:#x}",
            "test the pointer first, or pass a buffer for it",
        ),
        Cause.NULL_CALL: Wording(
            Kind.NULL_POINTER,
            "calls through a null function pointer",
            "test the pointer first; for a virtual call, construct the object on the device",
        ),
        Cause.WILD_CALL: Wording(
            Kind.OUT_OF_BOUNDS,
            "calls the address {address:#x}, where there is no function of the call's type",
            "take the address on the device, and call it with the function's own type",
        ),
        Cause.INDEX_PAST_ARRAY: Wording(
            Kind.OUT_OF_BOUNDS,
            "{action}s element {index} of an array of {count}, which is in its neighbour",
            "keep the index inside its own row or member",
        ),
        Cause.INDEX_PAST_VECTOR: Wording(
            Kind.OUT_OF_BOUNDS,
            "picks a component past the end of a vector of {count}",
            "keep the index below the number of components",
        ),
    }
