from spirvm.checks.checker import FaultChecker, Wording
from spirvm.diagnostics import Kind
from spirvm.diagnostics.events import Cause


class Pipes(FaultChecker):
    """Finds the uses of a pipe that OpenCL leaves undefined.

    Misses a reservation id from another kernel that happens to equal one of this kernel's.
    """

    wordings = {
        Cause.PIPE_HANDLE: Wording(
            Kind.PIPE_MISUSE,
            "uses a value that is no pipe as one",
            "take pipes from the kernel's arguments",
        ),
        Cause.PIPE_PACKET: Wording(
            Kind.PIPE_MISUSE,
            "uses packets of {size} bytes with a pipe whose packets have {actual}",
            "make the pipe with the size of the kernel's packet type",
        ),
        Cause.PIPE_BOTH_ENDS: Wording(
            Kind.PIPE_MISUSE,
            "has one pipe as both a read-only and a write-only argument",
            "read the pipe in one kernel, and write it in another",
        ),
        Cause.PIPE_RESERVATION: Wording(
            Kind.PIPE_MISUSE,
            "gives a pipe function {what}",
            "test is_valid_reserve_id, keep within the reserved packets, and commit them once",
        ),
        Cause.PIPE_CROWDED: Wording(
            Kind.PIPE_MISUSE,
            "has more than {most} reservations open on one pipe",
            "commit some first: see CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS",
        ),
        Cause.PIPE_UNCOMMITTED: Wording(
            Kind.PIPE_MISUSE,
            "ends with a reservation that it has not committed",
            "commit every valid reservation, on every path",
        ),
    }
