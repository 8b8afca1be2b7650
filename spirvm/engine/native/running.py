"""Runs a kernel's launches natively, and learns from their doubts what not to assume."""

from collections.abc import Sequence

from spirvm.diagnostics.collector import collector_paused
from spirvm.diagnostics.system import cores
from spirvm.engine.interpreter.plan import Plan
from spirvm.engine.interpreter.run import Run
from spirvm.engine.native.attempt import Attempt
from spirvm.engine.native.compiling import Compiled, compile_kernel
from spirvm.engine.native.describing import Description, describe, ignores_groups
from spirvm.engine.native.obstacles import obstacle
from spirvm.engine.native.repeating import Repeats
from spirvm.engine.native.variant import Variant
from spirvm.engine.native.verdicts import CURABLE, Declined, Doubt
from spirvm.engine.replay import Replay
from spirvm.engine.request import NDRange, Options
from spirvm.lanes.screens import Screened

_MOST_VARIANTS = 32
_ONE_THREAD_SECONDS = 150e-6  # below which waking another costs more than it saves
_HERE_SECONDS = 4e-3  # below which the launch's own thread need not watch the clock
_MOST_OPS_HERE = 6000  # which bounds the stack, since a host's thread may have a small one


class NativeKernel:
    def __init__(self, plan: Plan, followed: Sequence[int] = ()) -> None:
        """`followed` has addresses in the shared allocations that pointers in memory led to."""
        self._followed = followed
        self.plan, self._regroups = plan, ignores_groups(plan.program)
        self._variants: dict[Variant, Compiled | str] = {}
        self._disproved: set[Doubt] = set()
        self._item_seconds = float("inf")  # in the latest launch
        self._items = 1
        self._repeats = Repeats(plan.program)

    def prepare(self, run: Run) -> tuple[Description, Compiled]:
        """Raises Declined, and what `run.tick` does."""
        description = describe(run, self._regroups, self._disproved, self._followed)
        variant = description.variant
        if (variant.captured or variant.followed) and (reason := obstacle(run)):
            raise Declined(reason)
        if (found := self._variants.get(variant)) is None:
            if len(self._variants) == _MOST_VARIANTS:
                raise Declined(f"is launched in more than {_MOST_VARIANTS} different ways")
            try:
                if self.plan.program.polling_headers and any(x.shared for x in variant.memories):
                    raise Declined("has a loop that may wait for the host")
                with collector_paused():
                    found = compile_kernel(self.plan, variant, run.tick)
            except Declined as error:
                found = str(error)
            self._variants[variant] = found
        if isinstance(found, str):
            raise Declined(found)
        return description, found

    def _pace(self, run: Run, compiled: Compiled) -> tuple[int, bool]:
        """How many threads to use, and whether this one is among them."""
        expected = self._item_seconds * max(run.grid.item_count, self._items)
        threads = run.options.threads or (cores() if expected > _ONE_THREAD_SECONDS else 1)
        alone = threads == 1 or compiled.in_order or Doubt.SHARED in self._disproved
        return 1 if alone else threads, expected < _HERE_SECONDS and compiled.size < _MOST_OPS_HERE

    def _finish(self, attempt: Attempt, here: bool) -> Doubt | None:
        waiting = []
        for make in attempt.run.options.observers:
            if isinstance(make, Screened) and make.later:
                waiting.append((make.later, Replay(attempt.run, attempt.compiled.steering)))
        doubt = attempt.finish(here)
        for later, replay in () if doubt else waiting:
            later(replay)
        self._items = attempt.run.grid.item_count
        self._item_seconds = attempt.seconds / self._items
        if doubt is Doubt.STOPPED and here:
            self._item_seconds = float("inf")
        return doubt

    def repeat(self, arguments: Sequence[object], ndrange: NDRange, options: Options) -> bool:
        """Whether an earlier launch's set-up has served, and the launch is done and clean.

        If not, it is as if nothing had happened. Raises as `launch` does.
        """
        if not (repeat := self._repeats.take(arguments, ndrange, options)):
            return False
        attempt = repeat.attempt
        threads, here = self._pace(attempt.run, attempt.compiled)
        if threads != attempt.threads:
            attempt = Attempt(attempt.run, attempt.description, attempt.compiled, threads)
        if self._finish(attempt, here):
            return False
        repeat.attempt = attempt
        self._repeats.put_back(repeat)
        return True

    def launch(self, run: Run) -> Doubt | None:
        """None if the launch is done, and clean: `run` is then spent.

        Raises Declined, and what `run.tick` does.
        """
        assert isinstance(run.arguments, Sequence)
        while True:
            outline = self._repeats.outline(run.arguments, run.ndrange, run.options)
            description, compiled = self.prepare(run)
            threads, here = self._pace(run, compiled)
            attempt = Attempt(run, description, compiled, threads)
            if (doubt := self._finish(attempt, here)) is None:
                self._repeats.add(attempt, outline)
                return None
            if doubt in CURABLE and doubt not in self._disproved:
                self._disproved.add(doubt)
                self._repeats.clear()
            elif not (doubt is Doubt.STOPPED and here):
                return doubt
