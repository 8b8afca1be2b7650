"""What a kernel needs of the device, worked out once for all of its objects and launches."""

from collections import Counter
from typing import TYPE_CHECKING

from spirvm.diagnostics import limits
from spirvm.diagnostics.text import quoted
from spirvm.engine.request import NDRange
from spirvm.ir.interface import Kernel, Passing
from spirvm.ir.types import Opaque
from spirvm.runtime.settings import Settings

if TYPE_CHECKING:  # a host that builds nothing loads no instruction
    from spirvm.engine.executable import Executable

MOST_READ_IMAGES, MOST_WRITTEN_IMAGES, MOST_SAMPLERS, MOST_PIPES = 128, 64, 16, 16
_HANDLE_BYTES = 8


def items_that_fit(local_bytes: int, private_bytes: int) -> int:
    """In one work-group, whose memory is limited. At least one, which a launch may yet refuse."""
    return max(1, (limits.GROUP_BYTES.most - local_bytes) // max(private_bytes, 1))


def _excess(kernel: Kernel, settings: Settings) -> str | None:
    parameters, room = kernel.parameters, settings.parameter_size
    kinds = Counter(each.passing for each in parameters)
    size = sum(_HANDLE_BYTES if isinstance(p.type, Opaque) else p.type.size for p in parameters)
    # An image type's last operand is its access qualifier, and 0 is ReadOnly.
    written = sum(
        p.passing is Passing.IMAGE and isinstance(p.type, Opaque) and any(p.type.words[6:])
        for p in parameters
    )
    constant = "constant buffers (SPIRVM_CONSTANT_ARGUMENTS)"
    for count, most, what in (
        (size, room, "bytes of arguments (SPIRVM_PARAMETER_SIZE)"),
        (len(parameters), 255 if room > 1024 else 128, "arguments (SPIRVM_PARAMETER_SIZE)"),
        (kinds[Passing.CONSTANT], settings.constant_arguments, constant),
        (kinds[Passing.IMAGE] - written, MOST_READ_IMAGES, "read-only images"),
        (written, MOST_WRITTEN_IMAGES, "images that it may write"),
        (kinds[Passing.SAMPLER], MOST_SAMPLERS, "samplers"),
        (kinds[Passing.PIPE], MOST_PIPES, "pipes"),
    ):
        if count > most:
            name = quoted(kernel.name)
            return f"kernel {name} takes {count} {what}, and the device allows {most}"
    return None


class Needs:
    def __init__(self, executable: "Executable", kernel: Kernel, settings: Settings) -> None:
        name, parameters = kernel.name, kernel.parameters
        self.written = executable.written_arguments(name)
        self.enqueues = "OpEnqueueKernel" in executable.plan(name).program.instructions
        self.local_bytes = executable.local_bytes(name)  # without its arguments'
        # Each work-item has a copy of a struct that is passed by value and changed.
        self.private_bytes = executable.private_bytes(name) + sum(
            p.type.size
            for p in parameters
            if p.passing is Passing.VALUE and p.index_ in self.written
        )
        self.local_parameters = [p for p in parameters if p.passing is Passing.LOCAL]
        self.constant_parameters = [p for p in parameters if p.passing is Passing.CONSTANT]
        self.excess = _excess(kernel, settings)  # how its parameters go beyond the device's limits
        self.last_range: tuple[object, NDRange] | None = None  # what was asked, and allowed
