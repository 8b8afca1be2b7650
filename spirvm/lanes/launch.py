"""The state that one launch's instructions share, and the way from its events to findings."""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Literal, Protocol, TypeVar, overload

from spirvm.diagnostics import Finding, Kind
from spirvm.diagnostics.events import Fault
from spirvm.diagnostics.policy import Allowance, covering
from spirvm.ir.program import Program
from spirvm.ir.ssa import Node
from spirvm.lanes.events import Access, Barrier, CopiesDone, Entry, Findings, Observer
from spirvm.lanes.grid import Batch, Grid
from spirvm.lanes.linear import Memo

if TYPE_CHECKING:  # lanes and allocations are made for a launch, which keeps some of them
    from numpy.random import Generator

    from spirvm.lanes.lanes import Lanes
    from spirvm.memory.allocation import Allocation
    from spirvm.memory.space import AddressSpace

_T = TypeVar("_T")
_HOOKS = [name for name in vars(Observer) if name.startswith("on_")]
_NEED_MASKS = frozenset(
    {
        Kind.UNINITIALIZED,
        Kind.SIGNED_OVERFLOW,
        Kind.UNSIGNED_OVERFLOW,
        Kind.FAST_MATH,
        Kind.NON_PORTABLE,
        Kind.POINTER_MISUSE,
    }
)
_MOST_FINDINGS = 1000


class FirstFinding(Exception):
    """Ends a launch that was asked to stop at its first finding."""


class Abandoned(Exception):
    """Ends a block that was run for lanes that are not there, just before anyone would know."""


@cache
def _hooks_of(observer: type) -> list[str]:
    return [name for name in _HOOKS if getattr(observer, name) is not getattr(Observer, name)]


def never_stop() -> None:
    """The clock of a launch that is not running."""


class Settings(Protocol):
    """Those of a launch's options that its instructions and observers read."""

    @property
    def checks(self) -> frozenset[Kind]: ...
    @property
    def allow(self) -> frozenset[Allowance]: ...
    @property
    def fail_fast(self) -> bool: ...
    @property
    def sub_group_size(self) -> int: ...
    @property
    def engine(self) -> str: ...
    @property
    def seed(self) -> int: ...
    @property
    def printf_bytes(self) -> int: ...
    @property
    def services(self) -> Callable[["Launch"], object] | None: ...


class Launch:
    def __init__(self, kernel: str, grid: Grid, memory: "AddressSpace", options: Settings) -> None:
        self.kernel, self.grid, self.memory, self.options = kernel, grid, memory, options
        self.checks = options.checks
        self.tracks_undefined = not _NEED_MASKS.isdisjoint(self.checks)
        self.tracks_memory = Kind.UNINITIALIZED in self.checks
        self.program: Program | None = None  # None while module variables are initialised
        self.handles: list[object] = [None]  # the opaque objects; handle 0 is null
        self.changes = 0  # counts the atomics that altered memory: a sign of progress
        self.speculating = False  # whether some of the running lanes are only filling a mask
        self.printed = bytearray()
        self.printing: list[tuple[int, bytes]] = []  # this batch's output, each with its work-item
        self.printf_overflowed = False
        self.after_batch: list[Callable[[], None]] = []
        self.findings: dict[object, Finding] = {}
        self._kept = [0, 0]  # how many of them are not allowed, and how many are
        self.incomplete: dict[str, None] = {}  # in the order of their first telling
        self.listeners: dict[str, list[Callable[..., Findings]]] = {}
        # Loads and stores that no observer needs to hear again: lanes, allocation, byte and node.
        self.repeats: set[tuple[Lanes, Allocation, int, Node]] = set()
        self.tick: Callable[[], None] = never_stop  # raises if the launch must stop
        self.add_context: Callable[[Finding, bool], Finding] | None = None
        self._features: Memo = {}

    def observe(self, observer: Observer) -> None:
        kind: type = type(observer)
        for hook in _hooks_of(kind):
            self.listeners.setdefault(hook, []).append(getattr(observer, hook))

    def handle(self, of: object) -> int:
        self.handles.append(of)
        return len(self.handles) - 1

    def feature(self, make: Callable[["Launch"], _T]) -> _T:
        """A feature's own state for this launch, made when it is first needed."""
        if make not in self._features:
            self._features[make] = make(self)
        state: _T = self._features[make]
        return state

    def random(self) -> "Generator":
        """The launch's generator. Only a seed other than 0 calls for it."""
        return self.feature(_generator)

    @overload
    def notify(self, hook: Literal["on_batch"], event: Batch) -> None: ...
    @overload
    def notify(self, hook: Literal["on_fault"], event: Fault) -> None: ...
    @overload
    def notify(self, hook: Literal["on_access"], event: Access) -> None: ...
    @overload
    def notify(self, hook: Literal["on_barrier"], event: Barrier) -> None: ...
    @overload
    def notify(self, hook: Literal["on_copies_done"], event: CopiesDone) -> None: ...
    @overload
    def notify(self, hook: Literal["on_entry"], event: Entry) -> None: ...
    @overload
    def notify(self, hook: Literal["on_end"], event: None) -> None: ...
    def notify(self, hook: str, event: object) -> None:
        if self.speculating:
            raise Abandoned
        for listener in self.listeners.get(hook, ()):
            for finding in listener(event) or ():
                self.report(finding, hook == "on_fault")
            self.tick()

    def give_up(self, what: str) -> None:
        """Say that a cap or a search left something unchecked, so that silence is not trusted."""
        self.incomplete[what] = None

    def report(self, finding: Finding, is_now: bool = False) -> None:
        """Keep one finding a cause. `is_now` says that its first step is still running."""
        if finding.kind not in self.checks:
            return
        rules = covering(finding, self.options.allow)  # one may cover only some paths
        cause, allowed = (finding.cause, rules), bool(rules)
        if first := self.findings.get(cause):
            total = first.occurrences + finding.occurrences
            self.findings[cause] = first._replace(occurrences=total)
        elif self._kept[allowed] < _MOST_FINDINGS:
            self._kept[allowed] += 1
            self.findings[cause] = finding
            if self.add_context and not allowed:
                self.findings[cause] = self.add_context(finding, is_now)
        else:
            self.give_up(
                f"only the first {_MOST_FINDINGS:,}{' allowed' * allowed} findings are kept"
            )
        if self.options.fail_fast and not allowed:
            raise FirstFinding
        self.tick()


def _generator(launch: Launch) -> "Generator":
    from numpy.random import default_rng

    return default_rng(launch.options.seed % (1 << 64))
