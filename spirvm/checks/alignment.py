from spirvm.checks.checker import FaultChecker, Wording
from spirvm.diagnostics import Kind
from spirvm.diagnostics.events import Cause


class Alignment(FaultChecker):
    """Finds accesses less aligned than their instruction promises, and pointers likewise.

    Every allocation starts 128-byte aligned, so it misses a cast of a byte array that a real
    device might place at an odd address.
    """

    wordings = {
        Cause.MISALIGNED: Wording(
            Kind.MISALIGNED,
            "{action}s {size} bytes at an address that is not {alignment}-byte aligned",
            "use vloadn and vstoren, or a packed struct, for data at such offsets",
        ),
        Cause.POINTER_MISALIGNED: Wording(
            Kind.MISALIGNED,
            "has a pointer that is declared {alignment}-byte aligned, and is not",
            "pass an aligned address, or declare a pointer to a smaller type",
        ),
    }
