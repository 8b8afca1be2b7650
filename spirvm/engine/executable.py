"""A module that kernels can be launched from."""

from collections.abc import Mapping
from functools import cached_property
from threading import RLock

from spirvm.binary.gaps import naming_gaps
from spirvm.diagnostics import Error, InvalidModule, LimitReached, Unsupported
from spirvm.diagnostics.collector import collector_paused
from spirvm.diagnostics.text import quoted
from spirvm.engine.arguments import Given
from spirvm.engine.choice import Choice
from spirvm.engine.globals import Globals
from spirvm.engine.interpreter.blocks import Blocks
from spirvm.engine.interpreter.plan import Plan
from spirvm.engine.interpreter.run import Run
from spirvm.engine.interpreter.tuning import NO_SHORT_CUTS, Tuning
from spirvm.engine.outcomes import Total
from spirvm.engine.request import SUB_GROUP_SIZES, Denormals, Engine, NDRange, Options, Outcome
from spirvm.ir.interface import Kernel
from spirvm.ir.module import Module
from spirvm.ir.program import prepare
from spirvm.ir.ssa import Variable
from spirvm.ir.types import Space
from spirvm.memory.storage import Storage

_ONE_ITEM = NDRange((1,), (1,), (0,))


class Executable:
    """Holds the program-scope variables, and each kernel's plan once it has been asked for."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self._plans: dict[tuple[str, int], Plan] = {}
        self._blocks: dict[tuple[Plan, bool, Tuning], Blocks] = {}
        self._choices: dict[Plan, Choice] = {}
        self._unconstructed = list(module.constructors)
        self._refusals: dict[str, Error] = {}
        self._lock = RLock()
        self.finalizers_due = True

    @property
    def global_bytes(self) -> int:
        return sum(v.held.size for v in self.module.variables if v.space is Space.GLOBAL)

    def plan(self, kernel: Kernel | str) -> Plan:
        """Raises the reason why the kernel cannot run, if there is one."""
        kernel = self.module.kernels[kernel] if isinstance(kernel, str) else kernel
        if plan := self._plans.get(key := (kernel.name, kernel.function)):
            return plan
        with self._lock:
            if key not in self._plans:
                with collector_paused(), naming_gaps(self.module.binary):
                    self._plans[key] = self._prepare(kernel)
            return self._plans[key]

    def _prepare(self, kernel: Kernel) -> Plan:
        module = self.module
        if kernel.name in module.refused:
            raise module.refused[kernel.name].with_traceback(None)
        if kernel.sub_group_size not in (None, *SUB_GROUP_SIZES):
            raise Unsupported(
                f"kernel {quoted(kernel.name)} requires sub-groups of {kernel.sub_group_size};"
                " the sizes on offer are the powers of two up to 128"
            )
        return Plan(prepare(module, kernel), self._globals)

    @cached_property
    def _globals(self) -> Globals:
        return Globals(self.module)

    def storage_of(self, variable: Variable) -> Storage:
        """The bytes of a program-scope variable in global or constant memory."""
        with self._lock:
            return self._globals.storage_of(variable)

    def state(self) -> tuple[dict[int, Storage], int]:
        """The program-scope variables by id, and how many constructors have run."""
        with self._lock:
            return self._globals.in_use(), len(self.module.constructors) - len(self._unconstructed)

    def restore(self, variables: Mapping[int, Storage], constructed: int) -> None:
        """To a `state` of this module, or of the one that it was reduced from."""
        self._unconstructed = list(self.module.constructors)[constructed:]
        for variable in self.module.variables:
            if saved := variables.get(variable.id):
                if not variable.lasts or len(saved.data) != variable.held.size:
                    raise InvalidModule(f"variable %{variable.id} is not the one that was saved")
                storage = self.storage_of(variable)
                storage.copy_from(0, saved, 0, len(saved.data))

    def refusal(self, name: str) -> Error | None:
        if name not in self._refusals:
            try:
                for kernel in (*self.module.constructors, *self.module.destructors):
                    self.plan(kernel)
                self.plan(name)
            except Error as error:
                self._refusals[name] = error
        return self._refusals.get(name)

    def refusals(self) -> list[Error]:
        """It plans every kernel."""
        return [error for name in self.module.kernels if (error := self.refusal(name))]

    def local_bytes(self, name: str) -> int:
        return self.plan(name).local_bytes

    def private_bytes(self, name: str) -> int:
        return self.plan(name).private_bytes

    def written_arguments(self, name: str) -> frozenset[int]:
        """The indexes of the pointer arguments that the kernel may write through."""
        program = self.plan(name).program
        return frozenset(i for i, p in enumerate(program.body.parameters) if p in program.written)

    def texel_kinds(self, name: str, index: int) -> frozenset[str]:
        """The suffixes of the read_image and write_image functions that an argument meets."""
        from spirvm.engine.image_uses import texel_kinds

        return texel_kinds(self.plan(name).program, index)

    def launch(
        self, kernel: Kernel | str, arguments: Given, ndrange: NDRange, options: Options
    ) -> Outcome:
        self.finalizers_due = True
        if not self._unconstructed:
            return self._launch(kernel, arguments, ndrange, options)
        self.plan(kernel)  # a refusal is shared, and must not carry this launch's outcome
        total = Total(options)
        with total.keeping():
            total.join(self.construct(options))
            total.join(self._launch(kernel, arguments, ndrange, options))
        return total.outcome()

    def construct(self, options: Options) -> Outcome:
        """Runs the constructors that have not yet run. One that is stopped runs again next time."""
        total, plain = Total(options), options._replace(probe=None)
        with total.keeping(), self._lock:
            while self._unconstructed:
                total.join(self._launch(self._unconstructed[0], [], _ONE_ITEM, plain))
                del self._unconstructed[0]
        return total.outcome()

    def finalize(self, options: Options, earlier: Outcome) -> Outcome:
        """Runs the finalizers, last first, and adds their outcome to an earlier one."""
        if not (self.finalizers_due and self.module.destructors):
            return earlier
        total = Total(options)
        total.join(earlier)
        try:
            with total.keeping():
                for kernel in reversed(self.module.destructors):
                    total.join(self.launch(kernel, [], _ONE_ITEM, options))
        finally:
            self.finalizers_due = False
        return total.outcome()

    def _launch(
        self, kernel: Kernel | str, arguments: Given, ndrange: NDRange, options: Options
    ) -> Outcome:
        plan = self.plan(kernel)
        if options.denormals is Denormals.FLUSH:
            plan = plan.flushing
        try:
            if options.engine in (Engine.INTERPRETER, Engine.REFERENCE) or callable(arguments):
                return self._interpret(Run(plan, arguments, ndrange, options))
            if plan not in self._choices:
                self._choices[plan] = Choice(plan)
            return self._choices[plan].launch(arguments, ndrange, options, self._interpret)
        except MemoryError:
            name = quoted(plan.program.kernel.name)
            raise LimitReached(f"kernel {name} ran out of memory") from None

    def _interpret(self, run: Run) -> Outcome:
        options, tuning = run.options, run.options.tuning
        if options.engine is Engine.REFERENCE:
            tuning = tuning._replace(short_cuts=NO_SHORT_CUTS)
        key = (run.plan, run.launch.tracks_undefined, tuning)
        if options.probe:
            options.probe.on_launch(run.plan, run.launch, run.values)
            return run.run(Blocks(*key, options.probe))
        if key not in self._blocks:
            self._blocks[key] = Blocks(*key)
        return run.run(self._blocks[key])
