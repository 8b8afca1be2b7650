"""What a launch is given, and what it gives back."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from spirvm.diagnostics import DEFAULT_CHECKS, Finding, Kind
from spirvm.diagnostics.policy import Allowance
from spirvm.memory.storage import Window

SUB_GROUP_SIZES = (1, 2, 4, 8, 16, 32, 64, 128)


class NDRange(NamedTuple):
    """One entry a dimension. The local size need not divide the global size."""

    global_size: tuple[int, ...]
    local_size: tuple[int, ...]
    global_offset: tuple[int, ...]


class Options(NamedTuple):
    checks: frozenset[Kind] = DEFAULT_CHECKS
    allow: frozenset[Allowance] = frozenset()
    fail_fast: bool = False  # stop at the first finding that is not allowed
    sub_group_size: int = 32  # unless the kernel requires another
    seed: int = 0  # 0 is work-item order, and zeros in unwritten memory
    timeout: float | None = None  # seconds
    printf_bytes: int = 1 << 20
    # Called a few times a second with the work-items finished and their total. It may raise.
    poll: Callable[[int, int], None] | None = None
    # The SVM or USM allocation, live or freed, at a host address that the kernel got from memory.
    resolve: Callable[[int], Window | None] | None = None
    # Each makes an observer for the launch: see `spirvm.diagnostics.events`.
    observers: Sequence[Callable[[Any], Any]] = ()
    probe: Any = None  # a `spirvm.engine.probe.Probe`, for traces, counts and coverage
    services: Any = None  # the runtime's side of device-side enqueue
    batch_lanes: int | None = None  # for tests: results must not depend on it


class Outcome(NamedTuple):
    findings: list[Finding]
    allowed: list[Finding]
    printed: bytes
    printf_overflowed: bool = False
    incomplete: tuple[str, ...] = ()  # what was left unchecked, as `Launch.give_up` was told
