from spirvm.checks.checker import FaultChecker, Wording
from spirvm.diagnostics import Kind
from spirvm.diagnostics.events import Cause


class ReadOnly(FaultChecker):
    """Finds writes to constant memory and read-only buffers. Misses a cast that drops `const`."""

    wordings = {
        Cause.READ_ONLY: Wording(
            Kind.READ_ONLY_WRITE,
            "writes to read-only memory",
            "write to another buffer, or create this one without CL_MEM_READ_ONLY",
        ),
    }
