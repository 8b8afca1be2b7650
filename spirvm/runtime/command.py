"""What a queue runs. Making a command validates it; it can then be run any number of times."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from spirvm.memory.storage import Storage

if TYPE_CHECKING:
    from spirvm.runtime.context import Member
    from spirvm.runtime.event import Event


class Use(NamedTuple):
    """Bytes that a command may read or write. A strided region gives its whole extent."""

    storage: Storage
    start: int
    size: int
    reads: bool
    writes: bool


class Command:
    """By itself, a command with nothing to do: a marker, a barrier or a migration."""

    def __init__(self, type: int, objects: Sequence["Member"] = ()) -> None:
        self.type = type  # CL_COMMAND_...
        self.objects = objects  # which must live until it has run

    def uses(self) -> Iterable[Use]:
        return ()

    def run(self, event: "Event") -> None:
        """An exception fails the event."""
