from spirvm.checks.checker import FaultChecker, Wording
from spirvm.diagnostics import Kind
from spirvm.diagnostics.events import Cause


class Arithmetic(FaultChecker):
    """Finds integer division faults, and results that break a no-wrap promise and are then used.

    Misses overflow in instructions that the compiler did not mark NoSignedWrap or NoUnsignedWrap.
    """

    wordings = {
        Cause.ZERO_DIVISOR: Wording(
            Kind.DIVISION_BY_ZERO, "divides an integer by zero", "test the divisor first"
        ),
        Cause.QUOTIENT_OVERFLOW: Wording(
            Kind.SIGNED_OVERFLOW,
            "divides the most negative integer by -1",
            "test for this pair, or use a wider type",
        ),
        Cause.SIGNED_WRAP: Wording(
            Kind.SIGNED_OVERFLOW,
            "uses the result of a signed overflow {use}",
            "use a wider or an unsigned type",
        ),
        Cause.UNSIGNED_WRAP: Wording(
            Kind.UNSIGNED_OVERFLOW,
            "uses the result of a forbidden unsigned wrap {use}",
            "the compiler inferred that this cannot wrap: look for an earlier fault",
        ),
    }
