"""The one place where an exception becomes an exit status."""

import errno
import sys
from typing import cast

import click

from spirvm.commands import output
from spirvm.diagnostics import (
    Cancelled,
    Error,
    InvalidModule,
    LimitReached,
    UndefinedBehavior,
    Unsupported,
)
from spirvm.diagnostics.render import as_data, render_all
from spirvm.diagnostics.status import Status


class Terminated(KeyboardInterrupt):
    """A signal asks the process to end. Like Ctrl-C, it leaves time to report and to clean up."""


_OUT_OF_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.ENOMEM)
_OPENCL_LIMITS = (
    "CL_INVALID_BUFFER_SIZE",
    "CL_MEM_OBJECT_ALLOCATION_FAILURE",
    "CL_OUT_OF_HOST_MEMORY",
    "CL_OUT_OF_RESOURCES",
)


def classify(error: BaseException) -> tuple[Status, str]:
    """The status, and the message for the user."""
    # An error can be a front end's only if they were imported.
    frontends = sys.modules.get("frontends.programs")
    match error:
        case Terminated():
            return Status.TERMINATED, "terminated"
        case KeyboardInterrupt() | Cancelled() | click.Abort():
            return Status.INTERRUPTED, "interrupted"
        case click.ClickException():
            return Status.USAGE, error.format_message()
        case UndefinedBehavior():
            return Status.UNDEFINED_BEHAVIOR, str(error)
        case InvalidModule():
            return Status.INVALID_MODULE, str(error)
        case Unsupported():
            return Status.UNSUPPORTED, str(error)
        case LimitReached():
            return Status.LIMIT_REACHED, str(error)
        case MemoryError():
            return Status.LIMIT_REACHED, f"out of memory. {error}".strip()
        case Error():
            limit = getattr(error, "name", None) in _OPENCL_LIMITS
            return Status.LIMIT_REACHED if limit else Status.USAGE, str(error)
        case OSError():
            status = Status.LIMIT_REACHED if error.errno in _OUT_OF_ROOM else Status.USAGE
            return status, f"{error.filename}: {error.strerror}" if error.filename else str(error)
        case _ if frontends and isinstance(error, frontends.ToolMissing):
            return Status.UNSUPPORTED, str(error)
        case _ if frontends and isinstance(error, frontends.ToolFailed):
            return Status.INVALID_MODULE, str(error)
    return Status.INTERNAL_ERROR, f"this is a bug in spirvm: {type(error).__name__}: {error}"


def _stopped_launch(error: BaseException | None) -> Error | None:
    """What a launch had shown when `error`, or the error that it rewords, stopped it."""
    while error and not isinstance(error, UndefinedBehavior):
        if "findings" in vars(error):
            return cast(Error, error)  # any exception may have these attributes of an Error
        error = error.__context__
    return None


def salvaged_text(error: BaseException) -> str:
    """The findings of a launch that a tool made. They set no status, as it made the inputs too."""
    stopped = _stopped_launch(error)
    return render_all(stopped.findings, "before the stop") if stopped else ""


def salvaged_data(error: BaseException) -> dict[str, object]:
    if not (stopped := _stopped_launch(error)):
        return {}
    findings, incomplete = [*map(as_data, stopped.findings)], list(stopped.incomplete)
    return {"printed": stopped.printed, "findings": findings, "incomplete": incomplete}


def report_failure(error: BaseException, status: Status, data: dict[str, object] | None) -> None:
    """With `data`, there is a JSON report too, which has those keys as well."""
    own_status, message = classify(error)
    if own_status is Status.INTERNAL_ERROR:
        import traceback

        output.remark("".join(traceback.format_exception(error)).rstrip())
    output.remark(f"spirvm: error: {message}")
    if data is not None:
        output.emit_json({**status.data, "error": message, **data})
