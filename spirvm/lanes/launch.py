"""The state that one launch's instructions share, and the way from its events to findings."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, TypeVar

from spirvm.diagnostics import Finding, Kind
from spirvm.diagnostics.events import Observer
from spirvm.diagnostics.policy import is_allowed
from spirvm.lanes.grid import Grid

_T = TypeVar("_T")
_HOOKS = [name for name in vars(Observer) if name.startswith("on_")]
_NEED_MASKS = frozenset({Kind.UNINITIALIZED, Kind.SIGNED_OVERFLOW, Kind.UNSIGNED_OVERFLOW})
_MOST_FINDINGS = 1000


class FirstFinding(Exception):
    """Ends a launch that was asked to stop at its first finding."""


class Abandoned(Exception):
    """Ends a block that was run for lanes that are not there, just before anyone would know."""


@cache
def _hooks_of(observer: Any) -> list[str]:
    return [name for name in _HOOKS if getattr(observer, name) is not getattr(Observer, name)]


class Launch:
    def __init__(self, kernel: str, grid: Grid, memory: Any, options: Any) -> None:
        self.kernel, self.grid = kernel, grid
        self.memory = memory  # a spirvm.memory.space.AddressSpace
        self.options = options  # a spirvm.engine.request.Options
        self.checks: frozenset[Kind] = options.checks
        self.tracks_undefined = not _NEED_MASKS.isdisjoint(self.checks)
        self.tracks_memory = Kind.UNINITIALIZED in self.checks
        self.instructions: frozenset[str] = frozenset()  # the names of those in the kernel
        self.body: Any = None  # the kernel's one graph, a spirvm.ir.ssa.Body
        self.polls = True  # False if the kernel has no atomic or volatile read
        self.handles: list[Any] = [None]  # the opaque objects; handle 0 is null
        self.changes = 0  # counts the atomics that altered memory: a sign of progress
        self.speculating = False  # whether some of the running lanes are only filling a mask
        self.printed = bytearray()
        self.printf_overflowed = False
        self.after_batch: list[Callable[[], None]] = []
        self.findings: dict[object, Finding] = {}
        self.incomplete: dict[str, None] = {}  # in the order of their first telling
        self.listeners: dict[str, list[Callable[[Any], Iterable[Finding] | None]]] = {}
        # Loads and stores that no observer needs to hear again: lanes, allocation, byte and node.
        self.repeats: set[tuple[Any, Any, int, Any]] = set()
        self._features: dict[object, Any] = {}

    def observe(self, observer: Observer) -> None:
        kind: Any = type(observer)
        for hook in _hooks_of(kind):
            self.listeners.setdefault(hook, []).append(getattr(observer, hook))

    def handle(self, of: Any) -> int:
        self.handles.append(of)
        return len(self.handles) - 1

    def feature(self, make: Callable[["Launch"], _T]) -> _T:
        """A feature's own state for this launch, made when it is first needed."""
        if make not in self._features:
            self._features[make] = make(self)
        state: _T = self._features[make]
        return state

    def random(self) -> Any:
        """The launch's generator. Only a seed other than 0 calls for it."""
        return self.feature(_generator)

    def notify(self, hook: str, event: Any) -> None:
        if self.speculating:
            raise Abandoned
        for listener in self.listeners.get(hook, ()):
            for finding in listener(event) or ():
                self.report(finding)

    def give_up(self, what: str) -> None:
        """Say that a cap or a search left something unchecked, so that silence is not trusted."""
        self.incomplete[what] = None

    def report(self, finding: Finding) -> None:
        """Keep one finding a cause."""
        if finding.kind not in self.checks:
            return
        cause = finding.cause
        if first := self.findings.get(cause):
            total = first.occurrences + finding.occurrences
            self.findings[cause] = first._replace(occurrences=total)
        elif len(self.findings) < _MOST_FINDINGS:
            self.findings[cause] = finding
        else:
            self.give_up(f"only the first {_MOST_FINDINGS:,} findings are kept")
        if self.options.fail_fast and not is_allowed(finding, self.options.allow):
            raise FirstFinding


def _generator(launch: Launch) -> Any:
    from numpy.random import default_rng

    return default_rng(launch.options.seed % (1 << 64))
