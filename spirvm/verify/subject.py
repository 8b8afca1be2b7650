"""A module under test, and what one watched launch of it showed."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from spirvm.diagnostics import Finding, LimitReached
from spirvm.engine.probe import Probe
from spirvm.host.launch import Constants, LaunchSpec, Performed, perform
from spirvm.host.program import ProgramMadeBy
from spirvm.host.signatures import Array
from spirvm.ir import program as analysis
from spirvm.ir.module import Module
from spirvm.ir.ssa import Block
from spirvm.ir.types import Space
from spirvm.lanes.events import Access, Observer
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.launch import Launch
from spirvm.lanes.values import Value
from spirvm.runtime.objects.kernel import Kernel


def bytes_of(array: Array) -> Array:
    return array.reshape(-1).view(np.uint8)


class TooLong(LimitReached):
    """A launch went past its number of steps."""


class Meter(Probe):
    """Counts instructions, one for all the lanes that run it together, and notes the blocks.

    Unlike a timeout, a budget of steps stops a launch at the same place on every machine.
    """

    def __init__(self, budget: float = float("inf")) -> None:
        self.budget, self.steps = budget, 0
        self.entered: set[int] = set()

    def on_entry(self, block: Block) -> Callable[..., None]:
        self.entered.update(block.labels)  # a block is built when lanes first reach it
        cost = len(block.nodes) + 1

        def enter(lanes: Lanes, *_: Value) -> None:
            self.steps += cost
            if self.steps > self.budget:
                raise TooLong(f"the launch was stopped after {self.steps:,} steps")

        return enter


class Extents(Observer):
    """The first byte, and one past the last, that a launch touches of each pointer argument."""

    def __init__(self, launch: Launch, spans: dict[int, tuple[int, int]]) -> None:
        super().__init__(launch)
        self.spans = spans
        for allocation in launch.memory.allocations:
            allocation.watched |= allocation.argument is not None

    def on_access(self, access: Access) -> None:
        allocation = access.region.allocation
        if (argument := allocation.argument) is None:
            return
        offsets = access.region.positions()
        if allocation.stride:
            offsets = offsets % allocation.stride
        low = int(offsets.min()) - allocation.start
        high = int(offsets.max()) - allocation.start + access.size
        before = self.spans.get(argument, (low, high))
        self.spans[argument] = min(low, before[0]), max(high, before[1])


class Seen(NamedTuple):
    performed: Performed
    steps: int
    entered: set[int]  # labels
    spans: dict[int, tuple[int, int]]  # by argument, as `Extents` finds them

    @property
    def findings(self) -> list[Finding]:
        return self.performed.outcome.findings


def _unless_same(after: object, before: object) -> object:
    if isinstance(after, np.ndarray) and isinstance(before, np.ndarray):
        return before if np.array_equal(bytes_of(after), bytes_of(before)) else after
    return after


class Subject:
    """Raises what building the module raises."""

    def __init__(
        self, label: str, code: bytes, spec_constants: Constants = (), made_by: str = ""
    ) -> None:
        self.label, self.code = label, code
        self.spec_constants, self.made_by = spec_constants, made_by
        self._build()

    def with_code(self, code: bytes) -> "Subject":
        """Another module, built in the same way."""
        return Subject(self.label, code, self.spec_constants, self.made_by)

    def _build(self) -> None:
        self.program = ProgramMadeBy(self.made_by, self.code, "", dict(self.spec_constants))
        self._used = False
        self.executable = self.program._executable
        self.module: Module = self.executable.module

    def analysed(self, kernel: str) -> analysis.Program:
        return self.executable.plan(kernel).program

    def writes_variables(self, kernel: str) -> bool:
        """Whether a kernel may leave something in program-scope variables."""
        written = self.analysed(kernel).written
        return any(v.space is Space.GLOBAL and v in written for v in self.module.variables)

    def largest_group(self, kernel: str) -> int:
        """Raises the reason why the kernel cannot run, if there is one."""
        if refusal := self.executable.refusal(kernel):
            raise refusal
        return Kernel(self.program._program, kernel).largest_group()

    @cached_property
    def _keeps_state(self) -> bool:
        variables = self.module.variables
        return bool(self.module.constructors) or any(
            v.space is Space.GLOBAL and "Constant" not in v.decorations for v in variables
        )

    @cached_property
    def is_unoptimised(self) -> bool:
        profile = self.module.profile
        return not all(map(profile.is_optimised, profile.functions))

    def perform(
        self,
        launch: LaunchSpec,
        probe: Probe,
        observers: Sequence[Callable[[Launch], Observer]] = (),
        **options: Any,
    ) -> Performed:
        """This module on the launch's inputs, from its initial state."""
        chosen = launch.options._replace(probe=probe, observers=tuple(observers), **options)
        if self._used and self._keeps_state:
            self._build()
        self._used = True
        return perform(launch._replace(module=self.code, options=chosen), self.program)

    def watch(self, launch: LaunchSpec, budget: float = float("inf"), **options: Any) -> Seen:
        meter = Meter(budget)
        spans: dict[int, tuple[int, int]] = {}
        performed = self.perform(
            launch, meter, [lambda running: Extents(running, spans)], **options
        )
        # A buffer that the launch left as it was need not be held twice.
        kept = tuple(map(_unless_same, performed.arguments, launch.arguments))
        return Seen(performed._replace(arguments=kept), meter.steps, meter.entered, spans)
