"""Kernel objects and their arguments."""

from typing import Any, NamedTuple

from spirvm.diagnostics import limits
from spirvm.diagnostics.text import quoted
from spirvm.engine.request import Options
from spirvm.ir.interface import Parameter, Passing
from spirvm.memory.storage import LocalSize
from spirvm.runtime import constants as c
from spirvm.runtime.errors import CLError
from spirvm.runtime.objects.context import Member
from spirvm.runtime.objects.program import Program


class Argument(NamedTuple):
    value: Any  # as the engine takes it
    owner: Member | None = None  # which a launch keeps alive; a kernel object does not


def items_that_fit(local_bytes: int, private_bytes: int) -> int:
    """In one work-group, whose memory is limited. At least one, which a launch may yet refuse."""
    return max(1, (limits.GROUP_BYTES.most - local_bytes) // max(private_bytes, 1))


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
        return parameter.index_ in self.executable.written_arguments(self.name)

    def local_bytes(self) -> int:
        sizes = (a.value.size for a in self.arguments if a and isinstance(a.value, LocalSize))
        return self.executable.local_bytes(self.name) + sum(sizes)

    def largest_group(self) -> int:
        """Each work-item has a copy of a struct that is passed by value and changed."""
        written = self.executable.written_arguments(self.name)
        private = self.executable.private_bytes(self.name) + sum(
            parameter.type.size
            for parameter in self.signature.parameters
            if parameter.passing is Passing.VALUE and parameter.index_ in written
        )
        fitting = items_that_fit(self.local_bytes(), private)
        return min(fitting, self.context.platform.settings.work_group_size)

    def sub_group_size(self, options: Options) -> int:
        return self.signature.sub_group_size or options.sub_group_size
