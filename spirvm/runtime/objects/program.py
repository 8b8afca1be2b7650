"""Programs: from IL, source or a binary, through compiling and linking, to an executable."""

import struct
import threading
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

from spirvm.diagnostics import Error
from spirvm.ir.interface import SpecConstant
from spirvm.runtime import constants as c
from spirvm.runtime.commands.finalizers import finalize_and_tell
from spirvm.runtime.errors import CLError
from spirvm.runtime.objects.build_options import FLUSHING, compile_options
from spirvm.runtime.objects.context import Context, Member
from spirvm.runtime.objects.device import Device
from spirvm.runtime.objects.needs import Needs

if TYPE_CHECKING:  # a host that builds nothing loads no decoder and no instruction
    from spirvm.engine.executable import Executable
    from spirvm.ir.module import Module

# Given a source program, its options and its headers, returns an IL program and the warnings.
# It raises an Error whose text is the log. The ICD sets it, on request.
SourceCompiler = Callable[["Program", Sequence[str], Mapping[str, str]], "tuple[Program, str]"]
source_compiler: SourceCompiler | None = None

_NO_COMPILER = """\
spirvm takes programs only as SPIR-V. Compile the source, and call clCreateProgramWithIL:
    spirvm cc kernel.cl -o kernel.spv
Or leave the host as it is, and have the external clang compile its source:
    spirvm exec --source -- COMMAND"""

BINARY_VERSION = 1
_MAGIC = b"spirvm\0\0"
_HEADER = struct.Struct("<8sIHHI")  # magic, version, binary type, uniform, the module's CRC-32
_LINKABLE = (c.CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT, c.CL_PROGRAM_BINARY_TYPE_LIBRARY)


class Program(Member):
    """One build serves all of a program's devices, since they are parts of one."""

    noun = "program"
    invalid = c.CL_INVALID_PROGRAM

    il: bytes | None = None
    source: str | None = None
    from_binary = False

    module: "Module | None" = None  # once compiled, with its specialisation constants applied
    code = b""  # that module's bytes
    executable: "Executable | None" = None
    binary_type = c.CL_PROGRAM_BINARY_TYPE_NONE
    uniform = False  # whether a local size must divide the global size
    may_flush = False  # whether its options let denormals be flushed to zero
    status = c.CL_BUILD_NONE
    options = ""
    _log = ""  # of compiling and linking
    _finalize: Callable[[], None] | None = None

    def __init__(self, context: Context, devices: Sequence[Device] | None = None) -> None:
        super().__init__(context)
        self.devices = list(devices or context.devices)
        self.spec_constants: Mapping[int, SpecConstant] = {}
        self.specialisations: dict[int, bytes] = {}
        self.attached: list[None] = []  # an entry for each live kernel object
        self.needs: dict[str, Needs] = {}  # of the executable's kernels, as they are created
        self._building = threading.Lock()

    def _decode(self, il: bytes) -> "Module":
        from spirvm.ir.module import decode

        return decode(il, self.context.made_by)

    def load_il(self, il: bytes) -> None:
        try:
            self.module = self._decode(il)
        except Error as error:
            raise CLError(c.CL_INVALID_VALUE, str(error)) from error
        self.il = self.code = il
        self.spec_constants = self.module.spec_constants

    def load_binary(self, binary: bytes) -> None:
        if len(binary) < _HEADER.size or not binary.startswith(_MAGIC):
            raise CLError(
                c.CL_INVALID_BINARY,
                "this is not a binary from spirvm; SPIR-V goes to clCreateProgramWithIL",
            )
        _, version, binary_type, uniform, checksum = _HEADER.unpack_from(binary)
        code = binary[_HEADER.size :]
        if version != BINARY_VERSION:
            raise CLError(
                c.CL_INVALID_BINARY, f"the binary has version {version}, not {BINARY_VERSION}"
            )
        known = binary_type in (*_LINKABLE, c.CL_PROGRAM_BINARY_TYPE_EXECUTABLE)
        if not known or checksum != zlib.crc32(code):
            raise CLError(c.CL_INVALID_BINARY, "the binary is damaged")
        try:
            self.module = self._decode(code)
        except Error as error:
            raise CLError(c.CL_INVALID_BINARY, str(error)) from error
        self.code, self.binary_type, self.uniform = code, binary_type, bool(uniform)
        self.from_binary = True

    def binary(self) -> bytes:
        if self.binary_type == c.CL_PROGRAM_BINARY_TYPE_NONE:
            return b""
        fields = (BINARY_VERSION, self.binary_type, self.uniform, zlib.crc32(self.code))
        return _HEADER.pack(_MAGIC, *fields) + self.code

    def require_executable(self) -> "Executable":
        if self.executable is None:
            raise CLError(c.CL_INVALID_PROGRAM_EXECUTABLE, "the program has not been built")
        return self.executable

    @property
    def log(self) -> str:
        """A build plans no more kernels than it must, so the log plans the rest."""
        if (executable := self.executable) is None:
            return self._log
        return self._log + "".join(f"{error}\n" for error in executable.refusals())

    def kernel_names(self) -> list[str]:
        """Of the kernels that can run."""
        executable = self.require_executable()
        return [name for name in executable.module.kernels if not executable.refusal(name)]

    def build(self, options: str) -> None:
        if self.il is None and self.source is None and not self.from_binary:
            raise CLError(c.CL_INVALID_OPERATION, "a linked program cannot be built again")
        words = self._words_of(options, c.CL_INVALID_BUILD_OPTIONS)
        with self._step(options, c.CL_BUILD_PROGRAM_FAILURE):
            self.may_flush = not FLUSHING.isdisjoint(words)
            if not self.from_binary:
                self._compile(words, {})
            self._make_executable()

    def compile(self, options: str, headers: Mapping[str, str]) -> None:
        if self.il is None and self.source is None:
            raise CLError(c.CL_INVALID_OPERATION, "the program has neither IL nor source")
        words = self._words_of(options, c.CL_INVALID_COMPILER_OPTIONS)
        with self._step(options, c.CL_COMPILE_PROGRAM_FAILURE):
            self.may_flush = not FLUSHING.isdisjoint(words)
            self._compile(words, headers)
            self.binary_type = c.CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT

    def link(self, options: str, inputs: Sequence["Program"], library: bool) -> None:
        from spirvm.binary.link import link

        if any(program.binary_type not in _LINKABLE for program in inputs):
            raise CLError(
                c.CL_INVALID_OPERATION, "only compiled objects and libraries can be linked"
            )
        with self._step(options, c.CL_LINK_PROGRAM_FAILURE):
            self.code = link([program.code for program in inputs])
            self.module = self._decode(self.code)
            self.uniform = any(program.uniform for program in inputs)
            asked = not FLUSHING.isdisjoint(options.split())
            self.may_flush = asked or all(program.may_flush for program in inputs)
            if library:
                self.binary_type = c.CL_PROGRAM_BINARY_TYPE_LIBRARY
            else:
                self._make_executable()

    def _words_of(self, options: str, code: int) -> list[str]:
        try:
            return compile_options(options, code)
        except CLError as error:
            self._log = f"{error.reason}\n"  # where a host looks after any failed build
            raise

    @contextmanager
    def _step(self, options: str, failure: int) -> Iterator[None]:
        if self.attached:
            raise CLError(c.CL_INVALID_OPERATION, "kernel objects are attached to the program")
        if not self._building.acquire(blocking=False):
            raise CLError(c.CL_INVALID_OPERATION, "the program is being built")
        try:
            self.status, self.options, self._log = c.CL_BUILD_IN_PROGRESS, options, ""
            if self._finalize:
                self._finalize()
            self.executable = self._finalize = None
            self.needs = {}
            if not self.from_binary:
                self.binary_type = c.CL_PROGRAM_BINARY_TYPE_NONE
            yield
            self.status = c.CL_BUILD_SUCCESS
        except Error as error:
            if str(error) not in self._log:
                self._log += f"{error}\n"
            raise CLError(failure, self._log.rstrip()) from error
        finally:
            if self.status != c.CL_BUILD_SUCCESS:
                self.status = c.CL_BUILD_ERROR
            self._building.release()

    def _compile(self, options: Sequence[str], headers: Mapping[str, str]) -> None:
        self.uniform = "-cl-uniform-work-group-size" in options
        if self.il is None:
            if source_compiler is None:
                raise Error(_NO_COMPILER)
            compiled, self._log = source_compiler(self, options, headers)
            self.module, self.code = compiled.module, compiled.code
            self.uniform |= compiled.uniform
        elif self.specialisations:
            from spirvm.binary.specialise import specialise

            self.code = specialise(self.il, self.specialisations)
            self.module = self._decode(self.code)

    def _make_executable(self) -> None:
        from spirvm.engine.executable import Executable

        assert self.module
        executable = Executable(self.module)
        if self.module.kernels and all(map(executable.refusal, self.module.kernels)):
            refusals = executable.refusals()
            self._log += "".join(f"{error}\n" for error in refusals)
            raise refusals[0]
        if self.module.destructors:
            self._finalize = partial(finalize_and_tell, executable, self.context, hash(self.code))
            self.on_death(self._finalize)
        self.executable, self.binary_type = executable, c.CL_PROGRAM_BINARY_TYPE_EXECUTABLE
