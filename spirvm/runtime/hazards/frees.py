"""Finds a host's bad frees of SVM and USM and, on request, the allocations that it never frees.

It misses a second free once the address has left the quarantine and been used again.
"""

import os
from functools import partial

from spirvm.diagnostics import Finding, Kind, Place, Step
from spirvm.diagnostics.findings import in_context
from spirvm.diagnostics.policy import is_allowed
from spirvm.diagnostics.records import record_of
from spirvm.runtime import tally
from spirvm.runtime.call_sites import call_site
from spirvm.runtime.hazards.findings import tell
from spirvm.runtime.objects.context import Context
from spirvm.runtime.objects.svm import BUFFER, SharedAllocation


def _about(found: SharedAllocation, finding: Finding, offset: int = 0) -> Finding:
    storage = found.storage
    size, created = len(storage.data), storage.created() if storage.created else None
    place = Place("", storage.label, "global", size, offset, size - offset)
    return in_context(finding._replace(memory=place), finding.context._replace(created=created))


def _mistake(context: Context, found: SharedAllocation | None, address: int) -> tuple[str, str]:
    if not found:
        return "a pointer that is in no allocation", "pass the pointer that allocating returned"
    if found is not context.svm.find(address):
        return "memory of another context", "free it in the context that allocated it"
    if found.storage.address != address:
        return "a pointer into the middle of an allocation", "pass the pointer to its start"
    if found.storage.freed:
        return "memory that it has freed already", "free it once"
    return "memory with another kind's function", "use the function that matches its allocator"


def tell_of_bad_free(context: Context, address: int) -> None:
    found = context.svm.find_anywhere(address)
    what, help = _mistake(context, found, address)
    site = call_site()()
    steps = (Step("free", detail=f"at {site}"),) if site else ()
    finding = Finding(Kind.INVALID_FREE, "", f"the host frees {what}", steps, help=help)
    if found:
        finding = _about(found, finding, address - (found.storage.address or 0))
    tell(context, finding, site)


def _leak(found: SharedAllocation) -> Finding:
    help = "free it once its last command has ended"
    return _about(found, Finding(Kind.LEAK, "", "the host never frees an allocation", help=help))


def _key(found: SharedAllocation) -> str:
    return f"{os.getpid()} {found.storage.address}"


def note_freed(found: SharedAllocation) -> None:
    tally.send(tally.Freed(_key(found)))


def _tell_of_leaks(context: Context) -> None:
    for found in context.svm.live():
        if found.type != BUFFER:
            note_freed(found)
            finding = _leak(found)
            tell(context, finding, finding.context.created)


def note_allocated(context: Context, found: SharedAllocation) -> None:
    """Only `spirvm exec` outlives a host's last destructor, so it keeps the list too."""
    if context.is_new(("leaks", id(context))):
        context.on_death(partial(_tell_of_leaks, context))
    if tally.PATH and not is_allowed(leak := _leak(found), context.platform.settings.options.allow):
        tally.send(tally.Allocated(_key(found), os.getpid(), record_of(leak)))
