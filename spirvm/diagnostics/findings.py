"""A finding is one cause of undefined behaviour, as data."""

import os
import re
from enum import StrEnum
from typing import NamedTuple, Self

from spirvm.diagnostics.context import FindingContext

Triple = tuple[int, int, int]
# Where compilers and their runtimes keep their own headers and sources.
_LIBRARY_FILE = re.compile(
    r"^/usr/(local/)?include/|/include/(sycl|CL|oneapi|hip|c\+\+)/|/lib/clang/|/libdevice/"
)


class Kind(StrEnum):
    OUT_OF_BOUNDS = "out-of-bounds"
    NULL_POINTER = "null-pointer"
    MISALIGNED = "misaligned"
    READ_ONLY_WRITE = "read-only-write"
    WRITE_ONLY_READ = "write-only-read"
    POINTER_MISUSE = "pointer-misuse"
    BROKEN_RESTRICT = "broken-restrict"
    USE_AFTER_SCOPE = "use-after-scope"
    USE_AFTER_FREE = "use-after-free"
    UNINITIALIZED = "uninitialized"
    DATA_RACE = "data-race"
    BARRIER_DIVERGENCE = "barrier-divergence"
    SUB_GROUP_MISUSE = "sub-group-misuse"
    COPY_MISUSE = "copy-misuse"
    DIVISION_BY_ZERO = "division-by-zero"
    SIGNED_OVERFLOW = "signed-overflow"
    UNSIGNED_OVERFLOW = "unsigned-overflow"
    BROKEN_ASSUMPTION = "broken-assumption"
    FAILED_ASSERTION = "failed-assertion"
    FAST_MATH = "fast-math"
    UNREACHABLE = "unreachable"
    PRINTF_MISUSE = "printf-misuse"
    IMAGE_MISUSE = "image-misuse"
    PIPE_MISUSE = "pipe-misuse"
    ENQUEUE_MISUSE = "enqueue-misuse"
    MAPPED_BUFFER = "mapped-buffer"
    UNORDERED_COMMANDS = "unordered-commands"
    UNDECLARED_POINTER = "undeclared-pointer"
    WRONG_CONTEXT = "wrong-context"
    INVALID_FREE = "invalid-free"
    HOST_WRITE = "host-write"
    API_MISUSE = "api-misuse"
    SAME_VALUE_RACE = "same-value-race"
    NON_PORTABLE = "non-portable"
    LEAK = "leak"


# What `all` means. What is harmless on most devices is reported on request only.
DEFAULT_CHECKS = frozenset(Kind) - {Kind.LEAK, Kind.NON_PORTABLE, Kind.SAME_VALUE_RACE}


class Site(NamedTuple):
    """An instruction. `position` is its position among the module's instructions."""

    function: str
    instruction: str  # "%24 = OpLoad" or "OpStore %17"
    result_id: int | None = None
    position: int = 0
    file: str | None = None
    line: int | None = None
    column: int | None = None
    source: str | None = None  # the line's text, where the module embeds it
    shape: str | None = None  # what its copies have in common, if an optimiser may have made any
    callers: tuple["Site", ...] = ()  # the calls that led here, the innermost first

    @property
    def is_in_library(self) -> bool:
        return bool(self.file and _LIBRARY_FILE.search(os.path.normpath(self.file)))

    @property
    def own(self) -> "Site":
        """The innermost place on the stack that is in the user's own source."""
        if not self.is_in_library:
            return self
        return next((s for s in self.callers if s.line and not s.is_in_library), self)

    @property
    def origin(self) -> object:
        """The same for the copies that unrolling and inlining make of one path of calls."""
        return tuple(site._place for site in (self, *self.callers))

    @property
    def _place(self) -> object:
        if self.line:
            return self.file, self.line
        return (self.function, self.shape) if self.shape else self.position


class WorkItem(NamedTuple):
    global_id: Triple
    local_id: Triple
    group_id: Triple


class Step(NamedTuple):
    """One thing that happened: the fault itself, the other side of a race, an origin."""

    action: str  # "read", "write", "origin", "barrier", ...
    site: Site | None = None  # None for a host command, which `detail` describes
    work_item: WorkItem | None = None
    detail: str = ""


class Place(NamedTuple):
    """Some bytes of a variable or of an argument's buffer."""

    name: str  # what `--allow KIND:NAME` matches; may be empty
    label: str  # "argument 1 'tile'"
    space: str  # "global", "local", "constant" or "private"
    size: int  # of the whole allocation
    offset: int
    length: int
    argument: int | None = None


class _FindingFields(NamedTuple):
    kind: Kind
    kernel: str
    message: str  # continues "kernel 'name' ..."; whole, if `kernel` is empty
    steps: tuple[Step, ...] = ()
    memory: Place | None = None
    occurrences: int = 1
    help: str = ""


class Finding(_FindingFields):
    """Its `context` is outside the tuple, so two runs that meet one fault give equal findings."""

    context = FindingContext()

    def _replace(self, **fields: object) -> Self:  # type: ignore[override]
        changed = super()._replace(**fields)  # type: ignore[arg-type]
        changed.context = self.context
        return changed

    @property
    def lines(self) -> tuple[int, ...]:
        """The user's source lines involved, where the module has them."""
        return tuple(sorted({line for s in self.steps if s.site and (line := s.site.own.line)}))

    @property
    def cause(self) -> object:
        """Equal for findings that one correction would remove, which are reported as one."""
        sites = [step.site for step in self.steps if step.site and step.action != "barrier"]
        origins = [step.site for step in self.steps if step.site and step.action == "origin"]
        if self.memory and self.kind in (Kind.USE_AFTER_SCOPE, Kind.USE_AFTER_FREE):
            sites = sites if self.memory.name == "" else []
        is_buffer = (
            self.memory and self.memory.argument is not None and self.memory.space != "local"
        )
        if self.kind is Kind.UNINITIALIZED and is_buffer and len(origins) == 1:
            sites = origins = []  # what is missing is a write before the launch, whoever reads
        # Where no variable tells two faults of one line apart, the column does.
        places = {(s.origin, None if self.memory else s.column) for s in origins[-1:] or sites}
        # A race may be met from either side, and its help differs with that.
        advice = "" if self.kind is Kind.DATA_RACE else self.help
        if self.kind is Kind.FAILED_ASSERTION:  # it has its own line, even if the module has none
            advice = self.message
        return self.kind, advice, frozenset(places), self.memory and self.memory.label


def in_context(finding: Finding, context: FindingContext) -> Finding:
    placed = Finding(*finding)
    placed.context = context
    return placed
