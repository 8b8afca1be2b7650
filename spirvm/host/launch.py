"""A launch as plain data, which can be performed any number of times."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from spirvm.engine.request import NDRange, Options, Outcome
from spirvm.host.errors import about
from spirvm.host.program import Program, enqueue
from spirvm.host.signatures import declared_dtype, label
from spirvm.host.values import pack
from spirvm.ir.interface import Kernel, Passing
from spirvm.runtime.commands.finalizers import finalize

SAVED_SUFFIX = ".launch"


class LaunchSpec(NamedTuple):
    module: bytes
    kernel: str
    arguments: tuple[Any, ...]  # as `Program.run` takes them; never changed
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None = None
    global_offset: tuple[int, ...] | None = None
    options: Options = Options()
    spec_constants: tuple[tuple[int | str, Any], ...] = ()
    build_options: str = ""

    def build(self) -> Program:
        return Program(self.module, self.build_options, dict(self.spec_constants))

    def packed(self, kernel: Kernel) -> "LaunchSpec":
        """With scalars, vectors and structs as bytes, which mean the same to any module."""
        arguments = []
        for parameter, value in zip(kernel.parameters, self.arguments, strict=True):
            with about(label(parameter)):
                if parameter.passing is Passing.VALUE:
                    value = pack(value, parameter.type, declared_dtype(parameter))
            arguments.append(value)
        return self._replace(arguments=tuple(arguments))


class Performed(NamedTuple):
    kernel: Kernel
    ndrange: NDRange  # with the local size that was used
    arguments: tuple[Any, ...]  # as the kernel left them
    outcome: Outcome


def _copies(arguments: Sequence[object]) -> tuple[object, ...]:
    """An array that is passed twice is still one array."""
    writeable = {id(a): a for a in arguments if isinstance(a, np.ndarray) and a.flags.writeable}
    copies = {
        # Copied as bytes, since NumPy skips a struct's padding.
        key: np.ndarray(array.shape, array.dtype, bytearray(array.reshape(-1).view(np.uint8).data))
        for key, array in writeable.items()
    }
    return tuple(copies.get(id(argument), argument) for argument in arguments)


def perform(launch: LaunchSpec, program: Program | None = None) -> Performed:
    """A program's whole life, to its finalizers, on copies of the buffers.

    `program` is an unused `launch.build()`, if there is one.
    """
    program = program or launch.build()
    arguments = _copies(launch.arguments)
    sizes = (launch.global_size, launch.local_size, launch.global_offset)
    try:
        ndrange, outcome = enqueue(program, launch.kernel, arguments, *sizes, launch.options)
        outcome = finalize(program._executable, launch.options, outcome)
    finally:
        program._executable.finalizers_due = False
    return Performed(program.kernels[launch.kernel], ndrange, arguments, outcome)
