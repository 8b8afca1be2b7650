"""Commands that move bytes: copies between any two kinds of memory, fills and maps."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary, ref

import numpy as np

from spirvm.memory.storage import Bytes, Storage, address_of
from spirvm.runtime import constants as c
from spirvm.runtime.commands.command import Command, Use
from spirvm.runtime.errors import CLError
from spirvm.runtime.objects.context import Context
from spirvm.runtime.objects.event import Event
from spirvm.runtime.objects.memory import MAP_WRITES, Buffer, Mapping, MemObject, check_map_flags
from spirvm.runtime.objects.svm import SVM

_PATTERN_SIZES = (1, 2, 4, 8, 16, 32, 64, 128)


class Box(NamedTuple):
    """Rows of bytes at regular distances. A plain range is one row."""

    offset: int
    width: int
    height: int = 1
    depth: int = 1
    row_pitch: int = 0
    slice_pitch: int = 0

    @property
    def extent(self) -> int:
        return (self.depth - 1) * self.slice_pitch + (self.height - 1) * self.row_pitch + self.width

    @property
    def rows(self) -> tuple[tuple[int, int, int], tuple[int, int, int]]:
        """Its shape and strides. An unused pitch is left out, as it may overflow a stride."""
        _, width, height, depth, row_pitch, slice_pitch = self
        return (depth, height, width), (slice_pitch * (depth > 1), row_pitch * (height > 1), 1)

    @property
    def is_tight(self) -> bool:
        return self.extent == self.width * self.height * self.depth


def box_of(
    origin: Sequence[int], region: Sequence[int], row_pitch: int, slice_pitch: int, whose: str
) -> Box:
    """From the arguments of a rectangular transfer, where a pitch of 0 means tightly packed."""
    width, height, depth = region
    if not all(region):
        raise CLError(c.CL_INVALID_VALUE, f"the region {tuple(region)} has a zero")
    row_pitch = row_pitch or width
    slice_pitch = slice_pitch or height * row_pitch
    if row_pitch < width:
        raise CLError(c.CL_INVALID_VALUE, f"the {whose} row pitch is less than the region's width")
    if slice_pitch < height * row_pitch or slice_pitch % row_pitch:
        raise CLError(
            c.CL_INVALID_VALUE,
            f"the {whose} slice pitch is not a multiple of the row pitch that holds {height} rows",
        )
    offset = origin[0] + origin[1] * row_pitch + origin[2] * slice_pitch
    return Box(offset, width, height, depth, row_pitch, slice_pitch)


class HostStorage(Storage):
    """The host's own memory, for the time of one transfer."""


class Region(NamedTuple):
    """A box in some storage: a memory object's, an SVM allocation's, or the host's own memory."""

    storage: Storage
    box: Box
    owner: MemObject | None = None

    def view(self, data: Bytes) -> Bytes:
        box = self.box
        if box.height == box.depth == 1:
            return data[box.offset : box.offset + box.width].reshape(1, 1, box.width)
        shape, strides = box.rows
        return np.ndarray(shape, np.uint8, data, box.offset, strides)

    def mark_written(self) -> None:
        box, storage = self.box, self.storage
        if box.is_tight:
            storage.mark_written(box.offset, box.extent)
        elif storage.defined is not None:
            self.view(storage.defined)[...] = 0xFF

    def use(self, reads: bool = False, writes: bool = False) -> Use:
        box = self.box
        rows = None if box.is_tight else box.rows
        return Use(self.storage, box.offset, box.extent, reads, writes, rows)

    def row_addresses(self) -> np.ndarray:
        (depth, height, _), (slice_pitch, row_pitch, _) = self.box.rows
        starts = np.arange(depth)[:, None] * slice_pitch + np.arange(height) * row_pitch
        return starts.ravel() + (address_of(self.storage.data) + self.box.offset)

    def overlaps(self, other: "Region") -> bool:
        mine, theirs = self.row_addresses(), other.row_addresses()
        first = np.searchsorted(theirs, mine - other.box.width, "right")
        return bool((first < np.searchsorted(theirs, mine + self.box.width)).any())


def region_of(memory: MemObject, box: Box) -> Region:
    memory.require_range(box.offset, box.extent)
    return Region(memory.storage, Box(box.offset + memory.start, *box[1:]), memory)


def _is_written_unseen(context: Context, region: Region) -> bool:
    """Whether the host may store there without a command."""
    if region.owner:
        return bool(region.owner.flags & c.CL_MEM_USE_HOST_PTR)
    found = context.svm.find(region.storage.address or 0)
    return not found or found.type != c.CL_MEM_TYPE_DEVICE_INTEL


class Copy(Command):
    """Bytes that never had a value still have none where they are copied to."""

    def __init__(self, type: int, source: Region, target: Region) -> None:
        super().__init__(type, [side.owner for side in (source, target) if side.owner])
        self.source, self.target = source, target
        self.borrows = any(isinstance(side.storage, HostStorage) for side in (source, target))
        if target.owner:
            target.owner.require_mutable()

    def refuse_overlap(self) -> "Copy":
        source, target = self.source, self.target
        if np.may_share_memory(source.storage.data, target.storage.data):
            if source.overlaps(target):
                raise CLError(c.CL_MEM_COPY_OVERLAP, "the source and the destination overlap")
        return self

    def uses(self) -> Iterable[Use]:
        return self.source.use(reads=True), self.target.use(writes=True)

    def run(self, event: Event) -> None:
        source, target = self.source, self.target
        target.view(target.storage.data)[...] = source.view(source.storage.data)
        if source.storage.defined is None or _is_written_unseen(event.context, target):
            target.mark_written()
            return
        target.view(target.storage.mask())[...] = source.view(source.storage.defined)


class Fill(Command):
    def __init__(self, type: int, target: Region, pattern: bytes, position: int) -> None:
        """`position` is the offset or the address, which must be aligned to the pattern."""
        super().__init__(type, [target.owner] if target.owner else [])
        if target.owner:
            target.owner.require_mutable()
        size = len(pattern)
        if size not in _PATTERN_SIZES:
            raise CLError(
                c.CL_INVALID_VALUE, f"a pattern of {size} bytes is not a power of two up to 128"
            )
        if position % size or target.box.width % size:
            raise CLError(
                c.CL_INVALID_VALUE, f"the start and the size must be multiples of {size} bytes"
            )
        self.target, self.pattern = target, pattern

    def uses(self) -> Iterable[Use]:
        return (self.target.use(writes=True),)

    def run(self, event: Event) -> None:
        element = np.dtype(
            f"u{len(self.pattern)}" if len(self.pattern) <= 8 else f"V{len(self.pattern)}"
        )
        rows = self.target.view(self.target.storage.data)
        rows.view(element)[...] = np.frombuffer(self.pattern, element)[0]
        self.target.mark_written()


class Mapped(NamedTuple):
    """Bytes that are the host's, from when a map has run until its unmap has."""

    start: int
    end: int
    writes: bool
    queue: int
    owner: "ref[MemObject] | None"  # None for SVM

    @property
    def is_alive(self) -> bool:
        return self.owner is None or bool((owner := self.owner()) and owner.life)


def is_coarse(context: Context, storage: Storage) -> bool:
    """Whether it is live SVM that the host may use only through a map."""
    found = context.svm.find(storage.address) if storage.address and not storage.freed else None
    if not found or found.storage is not storage:
        return False
    return found.type == SVM and not found.flags & c.CL_MEM_SVM_FINE_GRAIN_BUFFER


def _end_mapping(event: Event, storage: Storage, matches: Callable[[Mapped], bool]) -> None:
    everything = event.context.mapped
    mapped = [each for each in everything.get(storage, ()) if each.is_alive]
    if found := next(filter(matches, mapped), None):
        mapped.remove(found)
    everything[storage] = mapped
    if not mapped:
        del everything[storage]


class Map(Command):
    """The host gets the object's own bytes, so nothing is copied."""

    maps = True

    def __init__(self, type: int, region: Region, flags: int) -> None:
        super().__init__(type, [region.owner] if region.owner else [])
        check_map_flags(flags)
        self.region = region
        # With no flag at all, other devices allow both.
        self.flags = flags or c.CL_MAP_READ | c.CL_MAP_WRITE
        if region.owner:
            region.owner.require_host_access(bool(flags & c.CL_MAP_READ), bool(flags & MAP_WRITES))

    def uses(self) -> Iterable[Use]:
        return (self.region.use(bool(self.flags & c.CL_MAP_READ), bool(self.flags & MAP_WRITES)),)

    def run(self, event: Event) -> None:
        assert event.queue
        storage, box, owner = self.region
        if writes := bool(self.flags & MAP_WRITES):
            self.region.mark_written()
        start, size = (owner.start, owner.size) if owner else (box.offset, box.extent)
        whose = ref(owner) if owner else None
        mapped = Mapped(start, start + size, writes, event.queue.number, whose)
        event.context.mapped.setdefault(storage, []).append(mapped)


class Unmap(Command):
    borrows = maps = True

    def __init__(self, memory: MemObject, mapping: Mapping) -> None:
        super().__init__(c.CL_COMMAND_UNMAP_MEM_OBJECT, [memory])
        self.region = region_of(memory, Box(mapping.offset, mapping.size))
        self.mapping = mapping

    def uses(self) -> Iterable[Use]:
        exact = isinstance(self.region.owner, Buffer)  # an image's rows may have gaps
        return (self.region.use(writes=True),) if exact and self.mapping.flags & MAP_WRITES else ()

    def run(self, event: Event) -> None:
        storage, _, owner = self.region
        mine = ref(owner), bool(self.mapping.flags & MAP_WRITES)
        _end_mapping(event, storage, lambda mapped: (mapped.owner, mapped.writes) == mine)


class SharedUnmap(Command):
    borrows = True

    def __init__(self, region: Region) -> None:
        super().__init__(c.CL_COMMAND_SVM_UNMAP)
        self.region = region

    def run(self, event: Event) -> None:
        storage, box, _ = self.region
        for _ in event.context.mapped.get(storage, ()):  # OpenCL keeps no count of these
            _end_mapping(event, storage, lambda m: not m.owner and m.start <= box.offset < m.end)


class Migrate(Command):
    """Nothing moves. `regions` are those whose contents the flags may discard."""

    def __init__(
        self, type: int, objects: Sequence[MemObject], regions: Sequence[Region], flags: int
    ) -> None:
        super().__init__(type, objects)
        self.discarded = regions if flags & c.CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED else ()

    def uses(self) -> Iterable[Use]:
        return [region.use(writes=True) for region in self.discarded]

    def run(self, event: Event) -> None:
        assert event.queue
        context = event.context
        for region in self.discarded:
            storage = region.storage
            region.view(storage.mask())[...] = 0
            context.discarded = context.discarded or WeakKeyDictionary()
            context.discarded[storage] = f"{self.title} on queue {event.queue.number}"
