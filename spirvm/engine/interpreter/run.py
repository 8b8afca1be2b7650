"""One launch: its batches in turn, under the clock."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from math import gcd, inf

import numpy as np

from spirvm.diagnostics import Finding, LimitReached, limits
from spirvm.diagnostics.text import quoted
from spirvm.engine.arguments import Arguments, Given, address_space
from spirvm.engine.interpreter.blocks import Blocks
from spirvm.engine.interpreter.cohort import Cohort
from spirvm.engine.interpreter.plan import Plan
from spirvm.engine.interpreter.scheduler import Scheduler
from spirvm.engine.outcomes import keep, outcome_of
from spirvm.engine.request import NDRange, Options, Outcome
from spirvm.ir.ssa import Node
from spirvm.ir.types import Space
from spirvm.lanes.grid import Batch, Grid
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.launch import FirstFinding, Launch, never_stop
from spirvm.lanes.values import Pointer
from spirvm.memory.allocation import Allocation
from spirvm.ops.memory.guards import check_alignment

_POLL_SECONDS = 0.1


@cache
def _keep_arrays_on_the_heap() -> None:
    """glibc maps each large block afresh, page faults and all, until a larger one is freed."""
    np.empty(24 << 20, np.uint8)


class Run:
    def __init__(self, plan: Plan, arguments: Given, ndrange: NDRange, options: Options):
        self.plan, self.ndrange, program = plan, ndrange, plan.program
        self.grid = Grid(*ndrange, program.kernel.sub_group_size or options.sub_group_size)
        self.space = address_space(plan, options.resolve)
        self.launch = Launch(program.kernel.name, self.grid, self.space, options)
        self.launch.program = program
        self.begin(arguments, options)
        self.values = Arguments(plan, self.launch).values(arguments)

    def begin(self, arguments: Given, options: Options) -> None:
        """Starts the clock, and forgets an earlier launch's observers and all that they hold."""
        self.arguments, self.options, self.launch.options = arguments, options, options
        self.finished, self.space.on_add, self.space.on_first_address = 0, None, None
        self.space.resolve, now = options.resolve, time.monotonic()
        self.deadline = inf if options.timeout is None else now + options.timeout
        self.next_look = min(now + _POLL_SECONDS, self.deadline)
        self._alarm: tuple[float, Callable[[], None]] | None = None

    def continuing(self, earlier: "Run") -> "Run":
        """The same launch begun again, on the same clock."""
        self.launch.incomplete |= earlier.launch.incomplete  # setting up may give up only once
        self.deadline = earlier.deadline
        self.next_look = min(self.next_look, self.deadline)
        return self

    def alarm(self, seconds: float, ring: Callable[[], None]) -> None:
        """`ring` is called once, at a look at the clock after so long. It may raise."""
        self._alarm = time.monotonic() + seconds, ring

    def tick(self) -> None:
        now = time.monotonic()
        if now < self.next_look:
            return
        if now >= self.deadline:
            raise LimitReached(
                f"kernel {quoted(self.launch.kernel)} was stopped at its timeout of"
                f" {self.options.timeout:g} s, with {self.finished:,} of"
                f" {self.grid.item_count:,} work-items finished"
            )
        self.next_look = min(now + _POLL_SECONDS, self.deadline)
        if self.options.poll:
            self.options.poll(self.finished, self.grid.item_count)
        if self._alarm and now >= self._alarm[0]:
            (_, ring), self._alarm = self._alarm, None
            ring()

    def groups_per_batch(self) -> int:
        """From the module and the launch alone, so that runs repeat on any machine."""
        size, tuning = self.grid.group_size, self.options.tuning
        allocations = self.space.allocations
        local = sum(each.size for each in allocations if each.space is Space.LOCAL)
        private = sum(each.size for each in allocations if each.space is Space.PRIVATE)
        limits.GROUP_BYTES.check(local + private * size)
        fitting = tuning.batch_bytes // (local + (private + self.plan.value_bytes) * size + 1)
        return max(1, min(tuning.batch_lanes // size, fitting))

    def batches(self) -> Iterator[Batch]:
        each, total = self.groups_per_batch(), self.grid.group_count
        count = -(-total // each)
        start, step = 0, 1
        # A work-group may wait for an earlier one, so those kernels keep the order of batches.
        if self.options.seed and not self.plan.program.polling_headers:
            start, step = (int(n) for n in self.launch.random().integers(1, count + 1, 2))
            step = step if gcd(step, count) == 1 else -1
        batch = None
        for turn in range(count):
            first = (start + turn * step) % count * each
            batch = Batch(self.grid, first, min(each, total - first), batch)
            if self.options.seed:
                batch.rank = self.launch.random().permutation(batch.count)
            yield batch

    def admit(self, allocation: Allocation) -> None:
        """Prepare the mask of a storage that outlives the launch."""
        storage = allocation.storage
        if storage.defined is None:
            return
        if self.options.seed and storage.data.flags.writeable:
            noise = np.frombuffer(self.launch.random().bytes(len(storage.data)), np.uint8)
            storage.data ^= noise & ~storage.defined
        if allocation.written and not self.launch.tracks_memory:
            storage.defined = None

    def add_context(self, finding: Finding, is_now: bool) -> Finding:
        from spirvm.engine.context.variables import with_context

        return with_context(self.plan, self.launch, self.values, finding, is_now)

    def run(self, blocks: Blocks) -> Outcome:
        _keep_arrays_on_the_heap()
        launch = self.launch
        for allocation in self.space.allocations:
            self.admit(allocation)
        for make in self.options.observers:
            launch.observe(make(launch))
        launch.tick, launch.add_context = self.tick, self.add_context
        try:
            with np.errstate(all="ignore"), suppress(FirstFinding):
                for batch in self.batches():
                    self.run_batch(blocks, batch)
                launch.notify("on_end", None)
        except MemoryError:
            stopped = LimitReached(f"kernel {quoted(launch.kernel)} ran out of memory")
            keep(stopped, outcome_of(launch))
            raise stopped from None
        except BaseException as error:
            keep(error, outcome_of(launch))
            raise
        finally:  # break the cycles, so that shadows do not wait for the collector
            launch.listeners, launch.tick, self.space.on_add = {}, never_stop, None
            launch.repeats.clear()
            launch.add_context = None
            self._alarm = None
        return outcome_of(launch)

    def misaligned_arguments(self) -> list[tuple[Node, Pointer, int]]:
        """Each with its parameter, and the alignment that this promises."""
        program, allocations = self.plan.program, self.space.allocations
        return [
            (program.body.parameters[index], pointer, alignment)
            for index, alignment in program.aligned_parameters
            if type(pointer := self.values[index]) is Pointer
            and (allocations[pointer.allocation].address + pointer.offset) % alignment
        ]

    def run_batch(self, blocks: Blocks, batch: Batch) -> None:
        launch = self.launch
        for allocation in self.space.allocations:
            allocation.begin_batch(launch, batch)
        launch.notify("on_batch", batch)
        everyone = Lanes(launch, batch, batch.shape.lane.values)
        for misaligned in () if self.finished else self.misaligned_arguments():
            check_alignment(everyone, *misaligned)
        try:
            Scheduler(blocks).run(Cohort(everyone, dict(enumerate(self.values)), {}))
        finally:
            for flush in launch.after_batch:
                flush()
        self.finished += batch.count
