"""Chooses the engine for each launch of a kernel: the interpreter first, native code once hot."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from spirvm.diagnostics import Error
from spirvm.engine.checkpoint import Checkpoint
from spirvm.engine.interpreter.plan import Plan
from spirvm.engine.interpreter.run import Run
from spirvm.engine.native.llvm_lock import using_llvm
from spirvm.engine.native.obstacles import obstacle
from spirvm.engine.native.verdicts import Declined
from spirvm.engine.outcomes import keep, kept
from spirvm.engine.request import Engine, NDRange, Options, Outcome

if TYPE_CHECKING:
    from spirvm.engine.native.running import NativeKernel

_T = TypeVar("_T")
_COLD, _FAULTY = "has not run for long enough", "has findings"
_STEP_SECONDS = 1e-9  # the least that the interpreter takes for one lane's instruction
# A guess at what compiling takes.
_COMPILE_SECONDS, _NODE_SECONDS, _BLOCK_SECONDS = 0.03, 2e-4, 5e-4
_EXPECTED_LAUNCHES = 10  # of a kernel that is launched again, for each that it has had
_LONG_SECONDS = 0.3  # after which a first launch is begun again natively
_GRACE_SECONDS = 0.25  # for the interpreter to find why a native launch had to be stopped
_MOST_SKIPPED = 64  # launches after a doubt


class _Hot(BaseException):
    """Leaves the interpreter, once native code is ready."""


class Choice:
    """For one kernel. `start()` sets up the launch afresh, and `interpret` runs that."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._native: NativeKernel | None = None
        self._cost = _COMPILE_SECONDS + _NODE_SECONDS * len(plan.program.effects)
        self._cost += _BLOCK_SECONDS * len(plan.program.blocks)
        self._spent = 0.0  # seconds in the interpreter
        self._skipping = self._setbacks = 0
        self._reason = ""
        self._was_faulty = False  # whether the latest interpreted launch had a finding
        self._followed: list[int] = []  # where pointers in memory led, in the interpreter

    def native(self) -> "NativeKernel":
        if self._native is None:
            try:
                with using_llvm():
                    from spirvm.engine.native.running import NativeKernel
            except (ImportError, OSError) as error:
                raise Declined(f"needs llvmlite, which cannot be loaded: {error}") from None
            self._native = NativeKernel(self._plan, self._followed)
        return self._native

    def launch(
        self,
        arguments: Sequence[object],
        ndrange: NDRange,
        options: Options,
        interpret: Callable[[Run], Outcome],
    ) -> Outcome:
        start = partial(Run, self._plan, arguments, ndrange, options)
        if self._native:
            repeat = partial(self._native.repeat, arguments, ndrange, options)
            if _attempt(repeat, start, interpret) is True:
                return Outcome([], [], b"", False, (), None)
        return self.set_up(start, interpret)

    def set_up(self, start: Callable[[], Run], interpret: Callable[[Run], Outcome]) -> Outcome:
        run, interpret = start(), partial(self._learning, interpret)
        eager = run.options.engine is Engine.NATIVE
        if reason := obstacle(run):
            return interpret(run)._replace(interpreted=reason)
        if self._skipping and not eager:
            self._skipping -= 1
            return interpret(run)._replace(interpreted=self._reason)
        least = run.grid.item_count * len(self._plan.codes) * _STEP_SECONDS
        hot = self._spent * _EXPECTED_LAUNCHES > self._cost
        hot |= least > max(_LONG_SECONDS, self._cost)
        if not eager and (self._was_faulty or not hot):
            began = time.perf_counter()
            try:
                with suppress(_Hot):
                    return self._interpret_until_hot(run, start, interpret)
            finally:
                self._spent += time.perf_counter() - began
            run = start().continuing(run)
        return self._natively(run, start, interpret)

    def _learning(self, interpret: Callable[[Run], Outcome], run: Run) -> Outcome:
        known = len(run.space.allocations)
        try:
            return interpret(run)
        finally:
            self._note_pointers(run, known)
            self._was_faulty = bool(run.launch.findings)

    def _note_pointers(self, run: Run, known: int) -> None:
        met = (each for each in run.space.allocations[known:] if each.storage.address is not None)
        self._followed[:] = [each.address for each in met]

    def _interpret_until_hot(
        self, run: Run, start: Callable[[], Run], interpret: Callable[[Run], Outcome]
    ) -> Outcome:
        checkpoint, known, reason = Checkpoint(run), len(run.space.allocations), _COLD

        def restart() -> None:
            nonlocal reason
            try:
                if run.launch.findings or run.launch.incomplete:
                    raise Declined(_FAULTY)
                if not checkpoint.is_complete:
                    raise Declined("cannot begin its first launch again")
                self._note_pointers(run, known)
                self.native().prepare(start().continuing(run))
            except Declined as error:
                reason = str(error)
                checkpoint.drop()
                return
            checkpoint.restore()
            raise _Hot

        run.alarm(max(_LONG_SECONDS, self._cost), restart)
        outcome = interpret(run)
        return outcome._replace(interpreted=_FAULTY if run.launch.findings else reason)

    def _natively(
        self, run: Run, start: Callable[[], Run], interpret: Callable[[Run], Outcome]
    ) -> Outcome:
        ending = _attempt(lambda: self.native().launch(run), start, interpret)
        if ending is None:
            self._setbacks = 0
            return Outcome([], [], b"", False, tuple(run.launch.incomplete), None)
        self._reason = str(ending) if isinstance(ending, Declined) else ending.value
        self._skipping = min((1 << self._setbacks) - 1, _MOST_SKIPPED)
        self._setbacks += self._skipping < _MOST_SKIPPED
        return interpret(start().continuing(run))._replace(interpreted=self._reason)


def _attempt(
    native: Callable[[], _T], start: Callable[[], Run], interpret: Callable[[Run], Outcome]
) -> _T | Declined:
    try:
        return native()
    except Declined as refusal:
        return refusal.with_traceback(None)
    except (Error, KeyboardInterrupt) as error:
        _look_for_the_cause(error, start(), interpret)
        raise


def _look_for_the_cause(
    error: BaseException, run: Run, interpret: Callable[[Run], Outcome]
) -> None:
    """Native code may have hung in one work-item before another could show a fault."""

    def end() -> None:
        raise _Hot

    run.deadline, run.options = float("inf"), run.options._replace(poll=None)
    run.alarm(_GRACE_SECONDS, end)
    try:
        outcome: Outcome | None = interpret(run)
    except _Hot as stopped:
        outcome = kept(stopped)
    if outcome:
        keep(error, outcome)
