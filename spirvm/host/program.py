"""The short form: `load(...).run(...)`, on top of `spirvm.cl`."""

import operator
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np

from spirvm import cl
from spirvm.cl.kernels import argument_for
from spirvm.diagnostics import (
    Finding,
    InvalidModule,
    LimitReached,
    UndefinedBehavior,
    Unsupported,
)
from spirvm.diagnostics.errors import incomplete_text
from spirvm.diagnostics.text import printable, quoted
from spirvm.engine.request import LAUNCH_SETTINGS, NDRange, Options, Outcome
from spirvm.host.binding import bind
from spirvm.host.errors import BadInput, about
from spirvm.host.files import read_module
from spirvm.host.signatures import BUFFERS, find_kernel
from spirvm.host.values import describe, pack, width_warning
from spirvm.ir.interface import Kernel
from spirvm.runtime.commands.launch import KernelCommand
from spirvm.runtime.float_mode import DefaultFloatMode
from spirvm.runtime.objects.kernel import Kernel as KernelObject
from spirvm.runtime.objects.queue import Queue

Sizes = int | Sequence[int]
SpecConstants = Mapping[Any, Any]  # an id or a name, to a number
PRINTF_OVERFLOWED = "the printf buffer filled up, and later output was dropped"


class Result(NamedTuple):
    printed: str
    findings: list[Finding]  # those that were allowed


@contextmanager
def _own_errors() -> Iterator[None]:
    """OpenCL has one code for every fault of a module. Its cause says more."""
    try:
        yield
    except cl.CLError as error:
        if isinstance(error.__cause__, InvalidModule | Unsupported | LimitReached):
            raise error.__cause__ from None
        raise


def _sizes(name: str, sizes: Any, least: int, count: int | None = None) -> tuple[int, ...]:
    try:
        numbers = tuple(
            map(operator.index, sizes if type(sizes) is not int and np.ndim(sizes) else [sizes])
        )
    except (TypeError, ValueError):
        numbers = ()
    if not 1 <= len(numbers) <= 3 or not all(least <= n < 1 << 64 for n in numbers):
        reason = f"the {name} is 1 to 3 integers from {least} up, not {describe(sizes)}"
        raise BadInput(reason, cl.CL_INVALID_VALUE)
    if count not in (None, len(numbers)):
        reason = f"the {name} and the global size differ in dimensions: {len(numbers)} and {count}"
        raise BadInput(reason, cl.CL_INVALID_WORK_DIMENSION)
    return numbers


def make_options(**given: object) -> Options:
    """Checks a user's options. No result depends on the engine, so SPIRVM_ENGINE may choose it."""
    given["engine"] = given.get("engine") or os.environ.get("SPIRVM_ENGINE") or None
    values: dict[str, Any] = {}
    for setting in LAUNCH_SETTINGS:
        if (value := given.pop(setting.name, None)) is not None and value is not setting.default:
            try:
                values[setting.name] = setting.parse(value)
            except (ValueError, TypeError, AttributeError) as error:
                what = setting.name.replace("_size", " size").replace("_", "-")
                raise BadInput(f"{what}: {error}", cl.CL_INVALID_VALUE) from None
    if given:
        raise TypeError(f"there is no option {quoted(min(given))}")
    return Options(**values)


class Program:
    """A built module. Its program-scope variables keep their values from one run to the next."""

    _made_by = ""

    def __init__(
        self, module: bytes, options: str = "", spec_constants: SpecConstants | None = None
    ) -> None:
        [platform] = cl.clGetPlatformIDs()
        self._device = cl.clGetDeviceIDs(platform, cl.CL_DEVICE_TYPE_ALL)[0]
        self._context = cl.clCreateContext(None, [self._device])
        self._context.made_by = self._made_by
        with _own_errors(), DefaultFloatMode():
            self._program = cl.clCreateProgramWithIL(self._context, module)
            for key, value in (spec_constants or {}).items():
                self._specialise(key, value)
            cl.clBuildProgram(self._program, None, options)
        self._executable = self._program.require_executable()
        self._executable.finalizers_due = False  # the tools build modules that they never run
        if "DeviceEnqueue" in self._program.module.capabilities:
            flags = cl.CL_QUEUE_ON_DEVICE | cl.CL_QUEUE_ON_DEVICE_DEFAULT
            size = cl.clGetDeviceInfo(self._device, cl.CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE)
            flags |= cl.CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE
            properties = {cl.CL_QUEUE_PROPERTIES: flags, cl.CL_QUEUE_SIZE: size}
            cl.clCreateCommandQueueWithProperties(self._context, self._device, properties)

    def _specialise(self, key: int | str, value: object) -> None:
        constants = self._program.module.spec_constants.values()
        for constant in constants:
            if key in (constant.spec_id, constant.name or None):
                with about(f"specialisation constant {printable(str(key))}"):
                    data = pack(value, constant.type)
                cl.clSetProgramSpecializationConstant(self._program, constant.spec_id, data)
                return
        known = ", ".join(f"{c.spec_id} {printable(c.name)}".strip() for c in constants) or "none"
        reason = f"there is no specialisation constant {quoted(str(key))}; the module has {known}"
        raise BadInput(reason, cl.CL_INVALID_SPEC_ID)

    @property
    def kernels(self) -> Mapping[str, Kernel]:
        """By name."""
        return self._program.module.kernels

    def run(
        self,
        kernel: str,
        /,
        *arguments: object,
        global_size: Sizes,
        local_size: Sizes | None = None,
        global_offset: Sizes | None = None,
        sub_group_size: int = 32,
        checks: str | Iterable[str] = "all",
        allow: str | Iterable[str] = (),
        fail_fast: bool = False,
        seed: int = 0,
        timeout: float | None = None,
        engine: str | None = None,
        denormals: str = "keep",
    ) -> Result:
        """Launches a kernel and waits for it. Arrays are changed in place.

        Raises UndefinedBehavior if there is a finding that `allow` does not cover.
        """
        with DefaultFloatMode():
            options = make_options(
                checks=checks,
                allow=allow,
                fail_fast=bool(fail_fast),
                sub_group_size=sub_group_size,
                seed=seed,
                timeout=timeout,
                engine=engine,
                denormals=denormals,
            )._replace(kept_addresses=self._context.kept_addresses)
            for warning in argument_warnings(find_kernel(self.kernels, kernel), arguments):
                warnings.warn(warning, stacklevel=2)
            sizes = (global_size, local_size, global_offset)
            _, outcome = enqueue(self, kernel, arguments, *sizes, options)
        printed = outcome.printed.decode(errors="replace")
        # A filter may turn a warning into an error, which must not take the findings' place.
        with suppress(*[Warning] * bool(outcome.findings)):
            if outcome.printf_overflowed:
                warnings.warn(PRINTF_OVERFLOWED, stacklevel=2)
            for what in outcome.incomplete:
                warnings.warn(incomplete_text(what), stacklevel=2)
        if outcome.findings:
            error = UndefinedBehavior(outcome.findings, printed)
            error.incomplete = outcome.incomplete
            raise error
        return Result(printed, outcome.allowed)


class ProgramMadeBy(Program):
    """For spirvm's own tools, which may have a saved launch's --made-by."""

    def __init__(self, made_by: str, module: bytes, options: str, constants: SpecConstants) -> None:
        self._made_by = made_by
        super().__init__(module, options, constants)


def argument_warnings(kernel: Kernel, arguments: Sequence[object]) -> Iterator[str]:
    for parameter, value in zip(kernel.parameters, arguments, strict=False):
        if parameter.passing in BUFFERS and isinstance(value, np.ndarray):
            if warning := width_warning(parameter, value):
                yield warning


def _set_arguments(kernel: KernelObject, arguments: Sequence[object], _: Queue) -> None:
    bound = bind(kernel, arguments)
    kernel.arguments = [argument_for(kernel, index, value) for index, value in enumerate(bound)]


def enqueue(
    program: Program,
    name: str,
    arguments: Sequence[object],
    global_size: Sizes,
    local_size: Sizes | None,
    global_offset: Sizes | None,
    options: Options,
    set_up: Callable[[KernelObject, Sequence[object], Queue], None] = _set_arguments,
) -> tuple[NDRange, Outcome]:
    """`Program.run` for spirvm's own tools: any options, and findings are only returned."""
    signature = find_kernel(program.kernels, name)
    with _own_errors():
        kernel = cl.clCreateKernel(program._program, signature.name)
    queue = Queue(program._context, program._device, 0)
    queue.options, queue.quiet, queue.deferred = options, True, True
    set_up(kernel, arguments, queue)

    whole = _sizes("global size", global_size, 0)
    offset = (0,) * len(whole)
    if global_offset is not None:
        offset = _sizes("global offset", global_offset, 0, len(whole))
    group = None
    if local_size is not None:
        group = _sizes("local size", local_size, 1, len(whole))
    elif not all(whole):
        some = tuple(max(size, 1) for size in whole)
        group = tuple(cl.clGetKernelSuggestedLocalWorkSize(queue, kernel, offset, some))

    with _own_errors():
        command = KernelCommand(cl.CL_COMMAND_NDRANGE_KERNEL, queue, kernel, offset, whole, group)
        event = queue.enqueue(command)
    try:
        cl.clWaitForEvents([event])
    except cl.CLError as error:
        raise event.error or error from None
    return command.ndrange, event.outcome or Outcome([], [], b"")


def load(
    module: str | os.PathLike[str] | bytes | bytearray | memoryview,
    options: str = "",
    spec_constants: SpecConstants | None = None,
) -> Program:
    """Builds a SPIR-V module, given as a path or as its bytes. `options` are clBuildProgram's."""
    data = read_module(module) if isinstance(module, str | os.PathLike) else memoryview(module)
    return Program(bytes(data), options, spec_constants)
