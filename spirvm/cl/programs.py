"""Making, building, compiling and linking programs."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from spirvm.cl import info, kinds, native
from spirvm.cl.info import INFO, Answer, InfoTable, Query, answer
from spirvm.cl.kinds import NOTIFY, OPTIONS, TEXT, UINT, ParameterKind, handle, handles, invalid
from spirvm.cl.registry import counted, entry
from spirvm.cl.results import CREATED
from spirvm.diagnostics.text import quoted
from spirvm.runtime import constants as c
from spirvm.runtime import threads
from spirvm.runtime.errors import CLError
from spirvm.runtime.objects.build_options import link_options
from spirvm.runtime.objects.context import Context
from spirvm.runtime.objects.device import Device, Platform
from spirvm.runtime.objects.program import Program
from spirvm.runtime.output import call_host

Notify = Callable[[Program], object] | None
_FAILURES = (c.CL_BUILD_PROGRAM_FAILURE, c.CL_COMPILE_PROGRAM_FAILURE, c.CL_LINK_PROGRAM_FAILURE)


@entry(Context, kinds.DATA, returns=CREATED, aliases=("clCreateProgramWithILKHR",))
def clCreateProgramWithIL(context: Context, il: bytes) -> Program:
    program = Program(context)
    program.load_il(il)
    return program


def _read_source(count: int, strings: int, lengths: int) -> str:
    addresses = kinds.counted_words(count, strings)
    if not addresses or not all(addresses):
        raise invalid("there is no source, or a part of it is null")
    sizes = native.words_at(lengths, len(addresses)) if lengths else [0] * len(addresses)
    parts = map(native.text_at, addresses, sizes)
    return "".join(part.rstrip("\0") for part in parts)


def _check_source(value: object) -> str:
    return value if isinstance(value, str) else "".join(map(TEXT.check, kinds.sequence(value)))


@entry(Context, ParameterKind(3, _read_source, _check_source), returns=CREATED)
def clCreateProgramWithSource(context: Context, source: str) -> Program:
    program = Program(context)
    program.source = source
    return program


class _Binaries:
    """C's arrays are read once the number of devices is known."""

    def __init__(self, lengths: int, binaries: int, statuses: int) -> None:
        self.lengths, self.binaries, self.statuses = lengths, binaries, statuses

    def read(self, count: int) -> list[bytes]:
        if not self.lengths or not self.binaries:
            raise invalid("the binaries or their lengths are null")
        places = native.words_at(self.binaries, count), native.words_at(self.lengths, count)
        return [native.bytes_at(a, size) if a else b"" for a, size in zip(*places, strict=True)]


_BINARIES = ParameterKind(
    3, _Binaries, lambda value: [kinds.DATA.check(v) for v in kinds.sequence(value)]
)


@entry(Context, handles(Device, least=1), _BINARIES, returns=CREATED)
def clCreateProgramWithBinary(
    context: Context, devices: list[Device], binaries: list[bytes] | _Binaries
) -> Program:
    for device in devices:
        context.require_device(device)
    statuses = 0
    if isinstance(binaries, _Binaries):
        statuses, binaries = binaries.statuses, binaries.read(len(devices))
    if len(binaries) != len(devices):
        raise invalid("there must be one binary for each device")
    program, errors = Program(context, devices), []
    for index, binary in enumerate(binaries):
        status = c.CL_SUCCESS
        try:
            if not binary:
                raise invalid("a binary is empty")
            program.load_binary(binary)
        except CLError as error:
            errors.append((status := error.code, error.reason))
        native.put_int(statuses and statuses + 4 * index, status)
    if errors:
        raise CLError(*errors[0])
    if len(set(binaries)) > 1:
        raise CLError(c.CL_INVALID_BINARY, "all of a program's devices need the same binary")
    return program


@entry(Context, handles(Device, least=1), TEXT, returns=CREATED)
def clCreateProgramWithBuiltInKernels(
    context: Context, devices: list[Device], names: str
) -> Program:
    for device in devices:
        context.require_device(device)
    raise invalid(f"the device has no built-in kernels, so not {quoted(names)}")


clRetainProgram, clReleaseProgram = counted("Program", Program)


@entry(Program, UINT, kinds.SIZED_DATA)
def clSetProgramSpecializationConstant(program: Program, spec_id: int, value: bytes) -> None:
    if program.il is None:
        raise CLError(c.CL_INVALID_PROGRAM, "the program was not made from IL")
    constant = program.spec_constants.get(spec_id)
    if constant is None:
        raise CLError(c.CL_INVALID_SPEC_ID, f"the module has no specialisation constant {spec_id}")
    if len(value) != constant.type.size:
        raise invalid(f"constant {spec_id} has {constant.type.size} bytes, not {len(value)}")
    program.specialisations[spec_id] = value


def _require_devices(program: Program, devices: list[Device] | None) -> None:
    if not all(device.is_within(program.devices) for device in devices or ()):
        raise CLError(c.CL_INVALID_DEVICE, "the device is not one of the program's")


@contextmanager
def _notifying(program: Program, notify: Notify) -> Iterator[None]:
    """A build ends before its call returns, and the callback hears of success and of failure."""
    if not notify:
        threads.slow_call("makes a blocking call")
    try:
        yield
    except CLError as error:
        if notify and error.code in _FAILURES:
            call_host(notify, program)
        raise
    if notify:
        call_host(notify, program)


@entry(Program, handles(Device), OPTIONS, NOTIFY)
def clBuildProgram(
    program: Program, devices: list[Device] | None = None, options: str = "", notify: Notify = None
) -> None:
    _require_devices(program, devices)
    with _notifying(program, notify):
        program.build(options)


def _read_headers(count: int, programs: int, names: int) -> dict[str, Program]:
    pairs = zip(
        kinds.counted_words(count, names), kinds.counted_words(count, programs), strict=True
    )
    # Of two headers with one name, the first counts.
    return {TEXT.read(name): handle(Program).read(header) for name, header in reversed(list(pairs))}


def _check_headers(value: object) -> dict[str, Program]:
    if value is not None and not isinstance(value, Mapping):
        raise invalid("the headers are a mapping from names to programs")
    return {TEXT.check(k): handle(Program).check(v) for k, v in (value or {}).items()}


@entry(Program, handles(Device), OPTIONS, ParameterKind(3, _read_headers, _check_headers), NOTIFY)
def clCompileProgram(
    program: Program,
    devices: list[Device] | None = None,
    options: str = "",
    headers: dict[str, Program] | None = None,
    notify: Notify = None,
) -> None:
    _require_devices(program, devices)
    headers = headers or {}
    program.require_peers(headers.values())
    with _notifying(program, notify):
        program.compile(options, {name: header.source or "" for name, header in headers.items()})


@entry(Context, handles(Device), OPTIONS, handles(Program, least=1), NOTIFY, returns=CREATED)
def clLinkProgram(
    context: Context,
    devices: list[Device] | None,
    options: str,
    programs: list[Program],
    notify: Notify = None,
) -> Program:
    for device in devices or ():
        context.require_device(device)
    linked = Program(context, devices)
    linked.require_peers(programs)
    library = "-create-library" in link_options(options)
    try:
        with _notifying(linked, notify):
            linked.link(options, programs, library)
    except CLError as error:
        if error.code == c.CL_LINK_PROGRAM_FAILURE:
            error.result = linked  # for its log
        raise
    return linked


@entry(Platform)
def clUnloadPlatformCompiler(platform: Platform) -> None:
    """Only a hint."""


@entry()
def clUnloadCompiler() -> None:
    """Only a hint."""


def _write_binaries(binaries: list[bytes], room: int, address: int) -> int:
    size = len(binaries) * native.WORD
    if address:
        if room < size:
            raise invalid(f"the answer has {size} bytes, and there is room for {room}")
        for target, binary in zip(native.words_at(address, len(binaries)), binaries, strict=True):
            native.put_bytes(target, binary)
    return size


def _global_bytes(program: Program) -> int:
    return program.executable.global_bytes if program.executable else 0


PROGRAM_INFO: InfoTable = {
    c.CL_PROGRAM_REFERENCE_COUNT: info.REFERENCES,
    c.CL_PROGRAM_CONTEXT: info.CONTEXT,
    c.CL_PROGRAM_NUM_DEVICES: Query(info.UINT, lambda p: len(p.devices)),
    c.CL_PROGRAM_DEVICES: Query(info.HANDLES, lambda p: list(p.devices)),
    c.CL_PROGRAM_SOURCE: Query(info.STRING, lambda p: p.source or ""),
    c.CL_PROGRAM_IL: Query(info.BYTES, lambda p: p.il or b""),
    c.CL_PROGRAM_BINARY_SIZES: Query(info.SIZES, lambda p: [len(p.binary())] * len(p.devices)),
    c.CL_PROGRAM_BINARIES: Query(
        info.array_of(info.BYTES), lambda p: [p.binary()] * len(p.devices), _write_binaries
    ),
    c.CL_PROGRAM_NUM_KERNELS: Query(info.SIZE, lambda p: len(p.kernel_names())),
    c.CL_PROGRAM_KERNEL_NAMES: Query(info.STRING, lambda p: ";".join(p.kernel_names())),
    c.CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT: Query(
        info.BOOL, lambda p: bool(p.require_executable().module.constructors)
    ),
    c.CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT: Query(
        info.BOOL, lambda p: bool(p.require_executable().module.destructors)
    ),
}

BUILD_INFO: InfoTable = {
    c.CL_PROGRAM_BUILD_STATUS: Query(info.INT, lambda p: p.status),
    c.CL_PROGRAM_BUILD_OPTIONS: Query(info.STRING, lambda p: p.options),
    c.CL_PROGRAM_BUILD_LOG: Query(info.STRING, lambda p: p.log),
    c.CL_PROGRAM_BINARY_TYPE: Query(info.UINT, lambda p: p.binary_type),
    c.CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE: Query(info.SIZE, _global_bytes),
}


@entry(Program, UINT, returns=INFO)
def clGetProgramInfo(program: Program, name: int) -> Answer:
    return answer(PROGRAM_INFO, name, program)


@entry(Program, Device, UINT, returns=INFO)
def clGetProgramBuildInfo(program: Program, device: Device, name: int) -> Answer:
    _require_devices(program, [device])
    return answer(BUILD_INFO, name, program)
