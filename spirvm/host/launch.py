"""A launch as plain data, which can be performed any number of times."""

from collections.abc import Container, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from spirvm.engine.request import NDRange, Options, Outcome
from spirvm.host.errors import about
from spirvm.host.program import Program, ProgramMadeBy, enqueue
from spirvm.host.signatures import declared_dtype, label
from spirvm.host.values import pack
from spirvm.ir.interface import Kernel, Passing
from spirvm.runtime.commands.finalizers import finalize

if TYPE_CHECKING:
    from spirvm.runtime.capture.snapshot import Snapshot

SAVED_SUFFIX = ".launch"


Constants = tuple[tuple[int | str, Any], ...]  # specialisation constants, by id or name


class LaunchSpec(NamedTuple):
    module: bytes
    kernel: str
    arguments: tuple[Any, ...]  # as `Program.run` takes them; never changed
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None = None
    global_offset: tuple[int, ...] | None = None
    options: Options = Options()
    spec_constants: Constants = ()
    build_options: str = ""
    snapshot: "Snapshot | None" = None  # if it was captured: where in memory the arrays lie
    made_by: str = ""  # the --made-by that it was saved under

    def build(self) -> Program:
        constants = dict(self.spec_constants)
        return ProgramMadeBy(self.made_by, self.module, self.build_options, constants)

    def without(self, gone: Container[int]) -> "LaunchSpec":
        """For a kernel that has lost these parameters."""
        left = [index for index in range(len(self.arguments)) if index not in gone]
        if snapshot := self.snapshot:
            snapshot = snapshot._replace(windows=tuple(snapshot.windows[at] for at in left))
        return self._replace(arguments=tuple(self.arguments[at] for at in left), snapshot=snapshot)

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
    sizes = (launch.global_size, launch.local_size, launch.global_offset)
    try:
        if launch.snapshot:  # its host's program lived on, so no finalizer runs
            from spirvm.host.replaying import arguments_in, set_up, unshown

            memory = launch.snapshot.holding(launch.arguments)
            arguments = arguments_in(memory.windows, launch.arguments)
            ndrange, outcome = enqueue(
                program, launch.kernel, arguments, *sizes, launch.options, partial(set_up, memory)
            )
            incomplete = outcome.incomplete + unshown(launch.snapshot, memory)
            outcome = outcome._replace(incomplete=incomplete)
            return Performed(program.kernels[launch.kernel], ndrange, arguments, outcome)
        arguments = _copies(launch.arguments)
        ndrange, outcome = enqueue(program, launch.kernel, arguments, *sizes, launch.options)
        outcome = finalize(program._executable, launch.options, outcome)
    finally:
        program._executable.finalizers_due = False
    return Performed(program.kernels[launch.kernel], ndrange, arguments, outcome)
