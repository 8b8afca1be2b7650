"""Memory objects, and the rules for their flags."""

from functools import partial
from typing import NamedTuple

from spirvm.ir.interface import Parameter, Passing
from spirvm.memory.storage import ALIGNMENT, Bytes, Storage, Window, address_of, aligned_zeros
from spirvm.runtime import constants as c
from spirvm.runtime.call_sites import call_site
from spirvm.runtime.errors import CLError
from spirvm.runtime.objects.base import Properties
from spirvm.runtime.objects.context import Context, Member
from spirvm.runtime.objects.svm import READ_ONLY

KERNEL_ACCESS = c.CL_MEM_READ_WRITE | c.CL_MEM_WRITE_ONLY | c.CL_MEM_READ_ONLY
IMMUTABLE = c.CL_MEM_IMMUTABLE_EXT
_NEVER_IMMUTABLE = c.CL_MEM_READ_WRITE | c.CL_MEM_WRITE_ONLY | c.CL_MEM_HOST_WRITE_ONLY
HOST_ACCESS = c.CL_MEM_HOST_WRITE_ONLY | c.CL_MEM_HOST_READ_ONLY | c.CL_MEM_HOST_NO_ACCESS
HOST_POINTER = c.CL_MEM_USE_HOST_PTR | c.CL_MEM_ALLOC_HOST_PTR | c.CL_MEM_COPY_HOST_PTR
MAP_WRITES = c.CL_MAP_WRITE | c.CL_MAP_WRITE_INVALIDATE_REGION


def check_flags(
    flags: int, known: int = KERNEL_ACCESS | HOST_ACCESS | HOST_POINTER | IMMUTABLE
) -> None:
    if flags & ~known:
        problem = f"{flags & ~known:#x} is not a memory flag that can be used here"
    elif (flags & KERNEL_ACCESS).bit_count() > 1:
        problem = "CL_MEM_READ_WRITE, CL_MEM_WRITE_ONLY and CL_MEM_READ_ONLY exclude each other"
    elif (flags & HOST_ACCESS).bit_count() > 1:
        problem = "the CL_MEM_HOST_ flags exclude each other"
    elif flags & c.CL_MEM_USE_HOST_PTR and flags & HOST_POINTER != c.CL_MEM_USE_HOST_PTR:
        problem = "CL_MEM_USE_HOST_PTR excludes CL_MEM_ALLOC_HOST_PTR and CL_MEM_COPY_HOST_PTR"
    elif flags & IMMUTABLE and flags & _NEVER_IMMUTABLE:
        problem = "CL_MEM_IMMUTABLE_EXT excludes the flags that ask for writing"
    else:
        return
    raise CLError(c.CL_INVALID_VALUE, problem)


def inherit_flags(flags: int, parent: int) -> int:
    """The flags of an object that is made from another."""
    flags |= parent & IMMUTABLE
    check_flags(flags, KERNEL_ACCESS | HOST_ACCESS | IMMUTABLE)
    restricted = parent & (c.CL_MEM_WRITE_ONLY | c.CL_MEM_READ_ONLY)
    if restricted and flags & KERNEL_ACCESS not in (0, restricted):
        raise CLError(c.CL_INVALID_VALUE, "the flags allow kernels more than the parent's do")
    host = parent & HOST_ACCESS
    if host and flags & HOST_ACCESS not in (0, host, c.CL_MEM_HOST_NO_ACCESS):
        raise CLError(c.CL_INVALID_VALUE, "the flags allow the host more than the parent's do")
    for group in (KERNEL_ACCESS, HOST_ACCESS, HOST_POINTER):
        flags |= 0 if flags & group else parent & group
    return flags & ~_NEVER_IMMUTABLE if flags & IMMUTABLE else flags


def check_map_flags(flags: int) -> None:
    if flags & ~(c.CL_MAP_READ | c.CL_MAP_WRITE) and flags != c.CL_MAP_WRITE_INVALIDATE_REGION:
        raise CLError(c.CL_INVALID_VALUE, f"{flags:#x} is not a valid set of map flags")


class Mapping(NamedTuple):
    address: int
    offset: int
    size: int
    flags: int


class MemObject(Member):
    """`size` bytes of `storage` from `start`. An object made from a `parent` shares its storage."""

    noun = "memory object"
    invalid = c.CL_INVALID_MEM_OBJECT
    type: int  # CL_MEM_OBJECT_...

    def __init__(
        self,
        context: Context,
        flags: int,
        size: int,
        host: Bytes | None = None,
        parent: "MemObject | None" = None,
        offset: int = 0,
    ) -> None:
        if flags & IMMUTABLE and host is None and not parent:
            raise CLError(c.CL_INVALID_VALUE, "CL_MEM_IMMUTABLE_EXT needs the host's bytes")
        super().__init__(context, parent)
        self.flags, self.size, self.parent, self.offset = flags, size, parent, offset
        self.properties: Properties = []
        self.mappings: list[Mapping] = []
        self.storage: Storage
        self.start: int = 0
        if parent:
            self.storage, self.start = parent.storage, parent.start + offset
            return
        shared = (
            context.svm.resolve(address_of(host))
            if host is not None and context.svm.in_use
            else None
        )
        if shared and shared.pointer < shared.size:
            if size > shared.size - shared.pointer:
                raise CLError(c.CL_INVALID_BUFFER_SIZE, "the size exceeds the SVM allocation's")
            if flags & c.CL_MEM_USE_HOST_PTR:
                self.storage, self.start = shared.storage, shared.pointer
                return
        context.platform.reserve(size)
        self.on_death(partial(context.platform.give_back, size))
        if host is not None and flags & c.CL_MEM_USE_HOST_PTR:
            self.storage = Storage(host)
        else:
            self.storage = Storage(aligned_zeros(size), written=host is not None)
            if host is not None:
                self.storage.data[:] = host
        self.storage.created = call_site()

    @property
    def data(self) -> Bytes:
        return self.storage.data[self.start : self.start + self.size]

    @property
    def host_address(self) -> int:
        return address_of(self.data) if self.flags & c.CL_MEM_USE_HOST_PTR else 0

    def require_range(self, offset: int, size: int) -> None:
        if offset + size > self.size:
            raise CLError(
                c.CL_INVALID_VALUE,
                f"{size} bytes at offset {offset} do not fit in a {self.noun} of {self.size}",
            )

    def require_mutable(self) -> None:
        if self.flags & IMMUTABLE:
            raise CLError(c.CL_INVALID_OPERATION, f"the {self.noun} is immutable")
        if not self.storage.data.flags.writeable:
            raise CLError(
                c.CL_INVALID_OPERATION, f"the {self.noun} uses host memory that is read-only"
            )

    def require_host_access(self, reads: bool = False, writes: bool = False) -> None:
        if writes:
            self.require_mutable()
        if reads and self.flags & (c.CL_MEM_HOST_WRITE_ONLY | c.CL_MEM_HOST_NO_ACCESS):
            raise CLError(c.CL_INVALID_OPERATION, f"the {self.noun}'s flags forbid host reads")
        if writes and self.flags & (c.CL_MEM_HOST_READ_ONLY | c.CL_MEM_HOST_NO_ACCESS):
            raise CLError(c.CL_INVALID_OPERATION, f"the {self.noun}'s flags forbid host writes")


class Buffer(MemObject):
    noun = "buffer"
    type = c.CL_MEM_OBJECT_BUFFER
    passed_as = (Passing.GLOBAL, Passing.CONSTANT)

    def as_argument(self, parameter: Parameter) -> Window:
        read_only, write_only = bool(self.flags & READ_ONLY), bool(self.flags & c.CL_MEM_WRITE_ONLY)
        return Window(self.storage, self.start, self.size, read_only, write_only=write_only)

    @property
    def only_promises_not_to_write(self) -> bool:
        """Whether its bytes are the device's own, and so safe to write whatever its flags say."""
        return not (self.flags | (self.parent or self).flags) & (c.CL_MEM_USE_HOST_PTR | IMMUTABLE)

    def sub_buffer(self, flags: int, origin: int, size: int) -> "Buffer":
        if self.parent:
            raise CLError(c.CL_INVALID_MEM_OBJECT, "a sub-buffer cannot have sub-buffers")
        flags = inherit_flags(flags, self.flags)
        if not size:
            raise CLError(c.CL_INVALID_BUFFER_SIZE, "the size is zero")
        self.require_range(origin, size)
        if origin % ALIGNMENT:
            raise CLError(
                c.CL_MISALIGNED_SUB_BUFFER_OFFSET,
                f"the origin {origin} is not a multiple of {ALIGNMENT} bytes",
            )
        return self.region(flags, origin, size)

    def region(self, flags: int, origin: int, size: int) -> "Buffer":
        """A sub-buffer without OpenCL's rules, so at any offset."""
        return Buffer(self.context, flags, size, parent=self, offset=origin)
