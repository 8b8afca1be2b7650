from spirvm.checks.checker import FaultChecker, Wording
from spirvm.diagnostics import Kind
from spirvm.diagnostics.events import Cause


class DeviceEvents(FaultChecker):
    """Finds the uses of device-side enqueue that OpenCL leaves undefined."""

    wordings = {
        Cause.ENQUEUE_OPERAND: Wording(
            Kind.ENQUEUE_MISUSE,
            "gives {op} {what}",
            "check what the call that made it returned, and release an event after its last use",
        ),
    }
