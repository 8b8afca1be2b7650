"""What a launch is given, and what it gives back."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, NamedTuple

from spirvm.diagnostics import DEFAULT_CHECKS, Finding, Kind
from spirvm.diagnostics.policy import Allowance, parse_allowances, parse_checks
from spirvm.engine.interpreter.tuning import Tuning
from spirvm.engine.settings import Setting, one_of, parse_seconds, parse_switch, settings_of, whole
from spirvm.memory.kept_addresses import KeptAddresses
from spirvm.memory.storage import Window

if TYPE_CHECKING:
    from spirvm.engine.probe import Probe
    from spirvm.lanes.events import Observer
    from spirvm.lanes.launch import Launch

SUB_GROUP_SIZES = (1, 2, 4, 8, 16, 32, 64, 128)


class NDRange(NamedTuple):
    """One entry a dimension. The local size need not divide the global size."""

    global_size: tuple[int, ...]
    local_size: tuple[int, ...]
    global_offset: tuple[int, ...]


class Engine(StrEnum):
    AUTO = "auto"
    INTERPRETER = "interpreter"
    NATIVE = "native"  # compiled at the first launch, where that can be done
    REFERENCE = "reference"  # the interpreter with every short cut off


class Denormals(StrEnum):
    KEEP = "keep"
    AS_BUILT = "as-built"  # the runtime makes it one of the others, by a program's build options
    FLUSH = "flush"


def _parse_checks(value: str | Iterable[str]) -> frozenset[Kind]:
    if isinstance(value, str) and not value.strip(" ,"):  # as from an unset shell variable
        raise ValueError("they are all, none or some kinds, and cannot be empty")
    return parse_checks(value)


class Options(NamedTuple):
    """A field with a `Setting` is the user's, in every command that launches."""

    checks: Annotated[
        frozenset[Kind],
        Setting("KINDS", _parse_checks, "The findings to look for: all, none or a list.", True),
    ] = DEFAULT_CHECKS
    allow: Annotated[
        frozenset[Allowance],
        Setting(
            "KIND[:VARIABLE][@PATTERN]",
            parse_allowances,
            "Findings that are deliberate. PATTERN is a glob for a kernel, function or file.",
            True,
        ),
    ] = frozenset()
    fail_fast: Annotated[
        bool, Setting("", parse_switch, "Stop a launch at its first finding, and fail it.")
    ] = False
    sub_group_size: Annotated[
        int,
        Setting(
            "N",
            one_of({str(size): size for size in SUB_GROUP_SIZES}),
            "Work-items in a sub-group, unless a kernel requires another size.",
        ),
    ] = 32
    # 0 is work-item order, and zeros in unwritten memory.
    seed: Annotated[
        int, Setting("N", whole(0, 2**64 - 1), "Choose another legal order of execution.")
    ] = 0
    timeout: Annotated[
        float | None, Setting("SECONDS", parse_seconds, "Stop a launch that runs for longer.")
    ] = None
    engine: Annotated[
        Engine,
        Setting(
            "|".join(Engine),
            one_of({engine.value: engine for engine in Engine}),
            "What runs kernels. reference is the interpreter without its fast paths.",
        ),
    ] = Engine.AUTO
    denormals: Annotated[
        Denormals,
        Setting(
            "|".join(Denormals),
            one_of({each.value: each for each in Denormals}),
            "Flush denormal floats to zero: never, under -cl-denorms-are-zero, or always.",
        ),
    ] = Denormals.KEEP
    printf_bytes: int = 1 << 20
    # Called a few times a second with the work-items finished and their total. It may raise.
    poll: Callable[[int, int], None] | None = None
    # The SVM or USM allocation, live or freed, at a host address that the kernel got from memory.
    resolve: Callable[[int], Window | None] | None = None
    # By address bits. Without them, the launch is its program's only one.
    kept_addresses: Mapping[int, KeptAddresses] | None = None
    observers: "Sequence[Callable[[Launch], Observer]]" = ()  # each makes one for the launch
    probe: "Probe | None" = None  # for traces, counts and coverage
    services: "Callable[[Launch], object] | None" = None  # the runtime's, for device-side enqueue
    tuning: Tuning = Tuning()  # for tests: results must not depend on it
    threads: int | None = None  # of native code, likewise


LAUNCH_SETTINGS = settings_of(Options)


class Outcome(NamedTuple):
    findings: list[Finding]
    allowed: list[Finding]
    printed: bytes
    printf_overflowed: bool = False
    incomplete: tuple[str, ...] = ()  # what was left unchecked, as `Launch.give_up` was told
    interpreted: str | None = ""  # None if native code ran it; else why not, continuing "it ..."
