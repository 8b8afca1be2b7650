from spirvm.checks.checker import FaultChecker, Wording
from spirvm.diagnostics import Kind
from spirvm.diagnostics.events import Cause


class Printf(FaultChecker):
    """Finds bad formats, and arguments that do not fit them. Those whose meaning is evident
    are printed, and are only non-portable."""

    wordings = {
        Cause.PRINTF_FORMAT: Wording(
            Kind.PRINTF_MISUSE,
            "misuses printf: {why}",
            "correct the format; the call printed nothing and returned -1",
        ),
        Cause.PRINTF_LAX: Wording(
            Kind.NON_PORTABLE,
            "calls printf in a way that OpenCL leaves undefined: {why}",
            "correct the format; another device may print something else",
        ),
    }
