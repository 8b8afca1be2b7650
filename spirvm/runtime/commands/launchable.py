"""What running and capturing a launch need of its command."""

from collections.abc import Iterable
from typing import Protocol

from spirvm.engine.request import NDRange, Options
from spirvm.runtime.commands.command import Use
from spirvm.runtime.objects.kernel import Argument, Kernel
from spirvm.runtime.objects.queue import Queue


class Launchable(Protocol):
    kernel: Kernel
    arguments: list[Argument]
    ndrange: NDRange
    options: Options
    default_queue: Queue | None

    def values(self) -> list[object]: ...

    def uses(self) -> Iterable[Use]: ...
