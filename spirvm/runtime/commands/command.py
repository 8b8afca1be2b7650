"""What a queue runs. Making a command validates it; it can then be run any number of times."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from spirvm.diagnostics import Kind
from spirvm.lanes.events import Observer
from spirvm.lanes.launch import Launch
from spirvm.memory.storage import Storage
from spirvm.runtime import constants as c
from spirvm.runtime.objects.context import Member
from spirvm.runtime.objects.event import Event

MakeObserver = Callable[[Launch], Observer]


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


@cache
def checkers(kinds: frozenset[Kind]) -> Sequence[MakeObserver]:
    if not kinds:
        return ()
    from spirvm.checks import observers  # not loaded by a launch with no checks

    return observers(kinds)


class Command:
    """By itself, a command with nothing to do: a marker or a barrier."""

    is_kernel = False
    borrows = False  # whether the host must leave some memory alone once it is enqueued
    maps = False  # or unmaps
    exec_info: Mapping[int, Any] = {}  # a kernel's, from clSetKernelExecInfo

    def __init__(self, type: int, objects: Sequence[Member] = ()) -> None:
        self.type = type  # CL_COMMAND_...
        self.objects = objects  # which must live until it has run

    @property
    def title(self) -> str:
        return _titles().get(self.type, "COMMAND")

    def uses(self) -> Iterable[Use]:
        return ()

    def may_use(self, storage: Storage) -> bool:
        return any(self.exec_info.values()) or any(use.storage is storage for use in self.uses())

    def run(self, event: Event) -> None:
        """An exception fails the event."""

    def run_observed(self, event: Event, observers: Sequence[MakeObserver]) -> None:
        """The observers are for a command that runs a kernel."""
        self.run(event)
