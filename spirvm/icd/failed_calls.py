"""Tells `spirvm exec` of the failed calls that a host may have ignored."""

from spirvm.icd.native_sites import calling_file
from spirvm.runtime import constants as c
from spirvm.runtime import tally
from spirvm.runtime.call_sites import call_site
from spirvm.runtime.errors import CLError

# With these a query tells the host what there is, and is no mistake.
_ANSWERS = (c.CL_DEVICE_NOT_FOUND, c.CL_INVALID_VALUE, c.CL_KERNEL_ARG_INFO_NOT_AVAILABLE)


def tell_of_failure(function: str, error: CLError) -> None:
    if function.startswith("clGet") and error.code in _ANSWERS:
        return
    if "/pyopencl/" in calling_file() and not function.startswith("clRelease"):
        return  # it raises an exception, except from a destructor
    reason = error.reason.strip().partition("\n")[0]  # a build's is its whole log
    tally.send(tally.FailedCall(function, error.name, reason, str(call_site()() or "")))
