"""Kernel objects and their arguments."""

from typing import Any, NamedTuple

from spirvm.diagnostics.text import quoted
from spirvm.engine.request import Options
from spirvm.ir.interface import Parameter
from spirvm.runtime import constants as c
from spirvm.runtime.errors import CLError
from spirvm.runtime.objects.context import Member
from spirvm.runtime.objects.needs import Needs, items_that_fit
from spirvm.runtime.objects.program import Program


class Argument(NamedTuple):
    value: Any  # as the engine takes it
    owner: Member | None = None  # which a launch keeps alive; a kernel object does not


class Kernel(Member):
    noun = "kernel"
    invalid = c.CL_INVALID_KERNEL

    def __init__(self, program: Program, name: str) -> None:
        self.executable = program.require_executable()
        kernels = self.executable.module.kernels
        if name not in kernels:
            known = ", ".join(map(quoted, list(kernels)[:20])) or "none"
            raise CLError(
                c.CL_INVALID_KERNEL_NAME, f"there is no kernel {quoted(name)}; there are: {known}"
            )
        if refusal := self.executable.refusal(name):
            raise CLError(c.CL_INVALID_PROGRAM_EXECUTABLE, str(refusal)) from refusal
        super().__init__(program.context, program)
        self.program, self.name, self.signature = program, name, kernels[name]
        if name not in program.needs:
            settings = program.context.platform.settings
            program.needs[name] = Needs(self.executable, self.signature, settings)
        self.needs = program.needs[name]
        self.arguments: list[Argument | None] = [None] * len(self.signature.parameters)
        self.exec_info: dict[int, Any] = {}
        program.attached.append(None)
        self.on_death(program.attached.pop)

    def clone(self) -> "Kernel":
        twin = Kernel(self.program, self.name)
        twin.arguments, twin.exec_info = list(self.arguments), dict(self.exec_info)
        return twin

    def parameter(self, index: int) -> Parameter:
        if index >= len(self.arguments):
            raise CLError(
                c.CL_INVALID_ARG_INDEX,
                f"kernel {quoted(self.name)} has {len(self.arguments)} arguments, so no {index}",
            )
        return self.signature.parameters[index]

    def may_write(self, parameter: Parameter) -> bool:
        return parameter.index_ in self.needs.written

    def local_bytes(self) -> int:
        total = self.needs.local_bytes
        for parameter in self.needs.local_parameters:
            if argument := self.arguments[parameter.index_]:
                total += argument.value.size
        return total

    def largest_group(self) -> int:
        fitting = items_that_fit(self.local_bytes(), self.needs.private_bytes)
        return min(fitting, self.context.platform.settings.work_group_size)

    def sub_group_size(self, options: Options) -> int:
        return self.signature.sub_group_size or options.sub_group_size
