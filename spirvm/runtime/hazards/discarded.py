"""Finds the host's reads of bytes that a migration has left undefined.

It misses a read of which any byte has been written since, as the rest may be padding. A kernel's
reads are `uninitialized`'s like any others.
"""

from spirvm.diagnostics import Finding, Kind, Step
from spirvm.runtime import constants as c
from spirvm.runtime.commands.command import Command
from spirvm.runtime.commands.transfers import Copy, Map
from spirvm.runtime.hazards.findings import describe, place_of, tell_of_command
from spirvm.runtime.objects.event import Event


def check(command: Command, event: Event) -> None:
    if isinstance(command, Copy) and not command.target.owner:
        region = command.source
    elif isinstance(command, Map) and command.flags == c.CL_MAP_READ:
        region = command.region
    else:
        return
    storage, use = region.storage, region.use(reads=True)
    migration = event.context.discarded and event.context.discarded.get(storage)
    if migration and use.size and storage.defined is not None:
        if not region.view(storage.defined).any():
            message = "the host reads memory whose contents a migration has left undefined"
            steps = Step("read", detail=describe(command, event)), Step("origin", detail=migration)
            help = "write it first, or migrate it without CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED"
            place = place_of(use.storage, use.start, use.size)
            finding = Finding(Kind.UNINITIALIZED, "", message, steps, place, help=help)
            tell_of_command(event, finding, command.title)
