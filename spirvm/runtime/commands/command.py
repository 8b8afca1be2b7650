"""What a queue runs. Making a command validates it; it can then be run any number of times."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from spirvm.memory.storage import Storage
from spirvm.runtime import constants as c

if TYPE_CHECKING:
    from spirvm.runtime.objects.context import Member
    from spirvm.runtime.objects.event import Event


class Use(NamedTuple):
    """Bytes that a command may read or write. A strided region gives its whole extent."""

    storage: Storage
    start: int
    size: int
    reads: bool
    writes: bool
    rows: tuple[tuple[int, ...], tuple[int, ...]] | None = None  # its shape and strides, if any


@cache
def _titles() -> dict[int, str]:
    names = [(value, name) for name, value in vars(c).items() if name.startswith("CL_COMMAND_")]
    return {value: name.removeprefix("CL_COMMAND_") for value, name in names}


class Command:
    """By itself, a command with nothing to do: a marker, a barrier or a migration."""

    is_kernel = False

    def __init__(self, type: int, objects: Sequence["Member"] = ()) -> None:
        self.type = type  # CL_COMMAND_...
        self.objects = objects  # which must live until it has run

    @property
    def title(self) -> str:
        return _titles().get(self.type, "COMMAND")

    def uses(self) -> Iterable[Use]:
        return ()

    def run(self, event: "Event") -> None:
        """An exception fails the event."""

    def run_observed(self, event: "Event", observers: Sequence[Any]) -> None:
        """The observers are for a command that runs a kernel."""
        self.run(event)
