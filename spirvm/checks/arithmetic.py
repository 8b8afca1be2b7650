from spirvm.checks.checker import FaultChecker, Wording
from spirvm.diagnostics import Kind
from spirvm.diagnostics.events import Cause


class Arithmetic(FaultChecker):
    """Finds integer division faults, and results that break a promise and are then used.

    Misses overflow in instructions that the compiler did not mark NoSignedWrap or NoUnsignedWrap,
    and NaNs and infinities in those that it gave no FPFastMathMode.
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
        Cause.FAST_MATH: Wording(
            Kind.FAST_MATH,
            "uses the result of a broken fast-math promise {use}",
            "keep NaN and infinity out, or build without -cl-finite-math-only and"
            " -cl-fast-relaxed-math",
        ),
        Cause.DEVICE_CHOICE: Wording(
            Kind.NON_PORTABLE,
            "uses a result that differs between devices {use}",
            "keep the operands in range; for a cast, convert_TYPE_sat does so",
        ),
    }
