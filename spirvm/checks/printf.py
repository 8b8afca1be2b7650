from spirvm.checks.checker import FaultChecker, Wording
from spirvm.diagnostics import Kind
from spirvm.diagnostics.events import Cause


class Printf(FaultChecker):
    """Finds bad formats, and arguments that do not fit them. Lets an integer be too wide."""

    wordings = {
        Cause.PRINTF_FORMAT: Wording(
            Kind.PRINTF_MISUSE,
            "misuses printf: {why}",
            "correct the format; the call printed nothing and returned -1",
        ),
    }
