"""Kernel objects and their arguments."""

from collections import Counter
from functools import cached_property
from typing import Any, NamedTuple

from spirvm.diagnostics import limits
from spirvm.diagnostics.text import quoted
from spirvm.engine.request import Options
from spirvm.ir.interface import Parameter, Passing
from spirvm.ir.types import Opaque
from spirvm.memory.storage import LocalSize
from spirvm.runtime import constants as c
from spirvm.runtime.errors import CLError
from spirvm.runtime.objects.context import Member
from spirvm.runtime.objects.program import Program

MOST_READ_IMAGES, MOST_WRITTEN_IMAGES, MOST_SAMPLERS, MOST_PIPES = 128, 64, 16, 16
_HANDLE_BYTES = 8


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

    @cached_property
    def excess(self) -> str | None:
        """How its parameters go beyond the device's limits, if they do."""
        settings, parameters = self.context.platform.settings, self.signature.parameters
        kinds = Counter(each.passing for each in parameters)
        size = sum(_HANDLE_BYTES if isinstance(p.type, Opaque) else p.type.size for p in parameters)
        # An image type's last operand is its access qualifier, and 0 is ReadOnly.
        written = sum(
            p.passing is Passing.IMAGE and isinstance(p.type, Opaque) and any(p.type.words[6:])
            for p in parameters
        )
        room = settings.parameter_size
        for count, most, what in (
            (size, room, "bytes of arguments (SPIRVM_PARAMETER_SIZE)"),
            (len(parameters), 255 if room > 1024 else 128, "arguments (SPIRVM_PARAMETER_SIZE)"),
            (
                kinds[Passing.CONSTANT],
                settings.constant_arguments,
                "constant buffers (SPIRVM_CONSTANT_ARGUMENTS)",
            ),
            (kinds[Passing.IMAGE] - written, MOST_READ_IMAGES, "read-only images"),
            (written, MOST_WRITTEN_IMAGES, "images that it may write"),
            (kinds[Passing.SAMPLER], MOST_SAMPLERS, "samplers"),
            (kinds[Passing.PIPE], MOST_PIPES, "pipes"),
        ):
            if count > most:
                return (
                    f"kernel {quoted(self.name)} takes {count} {what}, and the device allows {most}"
                )
        return None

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
