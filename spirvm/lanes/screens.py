"""How a check says that the compiled tier may run in its place."""

from collections.abc import Callable, Mapping
from typing import Protocol
from weakref import ref

from spirvm.diagnostics import Kind
from spirvm.lanes.events import Observer
from spirvm.lanes.launch import Launch
from spirvm.memory.storage import Storage, Window


class Replay(Protocol):
    """A launch that ran natively, with enough of its memory as it was. It keeps no buffer alive."""

    size: int  # of the copy, in bytes

    def uses(self) -> list[tuple[Window, bool]]:
        """All that it could touch, and whether it could write there."""
        ...

    def run(self, make: Callable[[Launch], Observer]) -> Mapping[Storage, ref[Storage]]:
        """Interprets it on copies. Gives the original of each storage that the observer met."""
        ...


def _always(_: Launch) -> bool:
    return True


class Screened:
    """Makes an observer that could find nothing in a launch that native code ends without a doubt.

    Any other observer keeps the launch in the interpreter, and so does this unless it `applies`.
    Unless it `bears_aliasing`, native code must not reach the same bytes through two arguments.
    `later` is for one that may yet need to see a launch that ran natively. It is `settled` if
    `applies` gives the same for any buffers of the same sizes and flags that do not overlap.
    """

    def __init__(
        self,
        make: Callable[[Launch], Observer],
        applies: Callable[[Launch], bool] = _always,
        later: Callable[[Replay], None] | None = None,
        bears_aliasing: Callable[[Launch], bool] = _always,
        settled: bool = False,
        kind: Kind | None = None,
    ) -> None:
        self.make, self.applies, self.later = make, applies, later
        self.kind = kind  # that it looks for where it does not apply
        self.bears_aliasing, self.settled = bears_aliasing, settled

    def __call__(self, launch: Launch) -> Observer:
        return self.make(launch)
