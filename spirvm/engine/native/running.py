"""Runs a kernel's launches natively, and learns from their doubts what not to assume."""

from spirvm.engine.interpreter.plan import Plan
from spirvm.engine.interpreter.run import Run
from spirvm.engine.native import workers
from spirvm.engine.native.attempt import Attempt
from spirvm.engine.native.compiling import Compiled, compile_kernel
from spirvm.engine.native.describing import Description, describe, ignores_groups
from spirvm.engine.native.obstacles import obstacle
from spirvm.engine.native.variant import Variant
from spirvm.engine.native.verdicts import Declined, Doubt
from spirvm.ir.collector import collector_paused

_CURABLE = {Doubt.WRAPS, Doubt.INTERLEAVED, Doubt.PADDING, Doubt.ALIASED, Doubt.SHARED}
_MOST_VARIANTS = 32
_ONE_THREAD_SECONDS = 150e-6  # below which waking another costs more than it saves
_HERE_SECONDS = 4e-3  # below which the launch's own thread need not watch the clock
_MOST_OPS_HERE = 6000  # which bounds the stack, since a host's thread may have a small one


class NativeKernel:
    def __init__(self, plan: Plan) -> None:
        self.plan, self._regroups = plan, ignores_groups(plan.program)
        self._variants: dict[Variant, Compiled | str] = {}
        self._disproved: set[Doubt] = set()
        self._item_seconds = float("inf")  # in the latest launch
        self._items = 1

    def prepare(self, run: Run) -> tuple[Description, Compiled]:
        """Raises Declined."""
        description = describe(run, self._regroups, self._disproved)
        variant = description.variant
        if variant.captured and (reason := obstacle(run)):
            raise Declined(reason)
        if (found := self._variants.get(variant)) is None:
            if len(self._variants) == _MOST_VARIANTS:
                raise Declined(f"is launched in more than {_MOST_VARIANTS} different ways")
            try:
                if self.plan.program.polling_headers and any(x.shared for x in variant.memories):
                    raise Declined("has a loop that may wait for the host")
                with collector_paused():
                    found = compile_kernel(self.plan, variant)
            except Declined as error:
                found = str(error)
            self._variants[variant] = found
        if isinstance(found, str):
            raise Declined(found)
        return description, found

    def launch(self, run: Run) -> Doubt | None:
        """None if the launch is done, and clean. Raises Declined, and what `run.tick` does."""
        while True:
            description, compiled = self.prepare(run)
            items = run.grid.item_count
            expected = self._item_seconds * max(items, self._items)
            here = expected < _HERE_SECONDS and compiled.size < _MOST_OPS_HERE
            alone = compiled.in_order or Doubt.SHARED in self._disproved
            threads = run.options.threads or (
                workers.cores() if expected > _ONE_THREAD_SECONDS else 1
            )
            with workers.lock():
                attempt = Attempt(run, description, compiled, 1 if alone else threads)
                doubt = attempt.finish(here)
            self._item_seconds, self._items = attempt.seconds / items, items
            if doubt is Doubt.STOPPED and here:
                self._item_seconds = float("inf")
            elif doubt in _CURABLE and doubt not in self._disproved:
                self._disproved.add(doubt)
            else:
                return doubt
