"""The checkers that put the engine's own faults into words."""

from functools import cache

from spirvm.checks.alignment import Alignment
from spirvm.checks.arithmetic import Arithmetic
from spirvm.checks.async_copies import AsyncCopies
from spirvm.checks.bounds import Bounds
from spirvm.checks.checker import FaultChecker
from spirvm.checks.device_events import DeviceEvents
from spirvm.checks.divergence import Divergence
from spirvm.checks.images import Images
from spirvm.checks.lifetime import Lifetime
from spirvm.checks.pipes import Pipes
from spirvm.checks.pointers import Pointers
from spirvm.checks.printf import Printf
from spirvm.checks.promises import Promises
from spirvm.checks.read_only import ReadOnly
from spirvm.checks.uninitialized import Uninitialized
from spirvm.diagnostics import Kind

_CHECKERS: tuple[type[FaultChecker], ...] = (
    Bounds,
    Alignment,
    ReadOnly,
    Pointers,
    Lifetime,
    Uninitialized,
    Arithmetic,
    Promises,
    Printf,
    Divergence,
    AsyncCopies,
    Images,
    Pipes,
    DeviceEvents,
)


@cache
def fault_checkers(kinds: frozenset[Kind]) -> list[type[FaultChecker]]:
    """Those that can find these kinds."""
    return [each for each in _CHECKERS if any(w.kind in kinds for w in each.wordings.values())]
