"""What a pointer points into, for the length of one launch."""

from typing import TYPE_CHECKING

import numpy as np

from spirvm.diagnostics import Place
from spirvm.ir.types import Space
from spirvm.lanes.grid import Batch
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.launch import Launch
from spirvm.lanes.linear import Array, Base
from spirvm.lanes.values import Origin
from spirvm.memory.storage import Bytes, Storage, Window

if TYPE_CHECKING:
    from spirvm.memory.images import Layout

_WIDEST = 8  # bytes in the widest scalar
_NOTHING = Storage(np.zeros(0, np.uint8))


def view_as(data: Bytes, dtype: np.dtype) -> Array:
    return data[: len(data) - len(data) % dtype.itemsize].view(dtype)


class Allocation:
    """`size` bytes of a storage, from `start`.

    Local and private ones hold a copy for each work-group or lane of the batch, its owner,
    `stride` bytes apart. Every copy has the same address.
    """

    __slots__ = (
        "address",
        "argument",
        "dead",
        "direct",
        "image",
        "initial",
        "label",
        "name",
        "origin",
        "read_only",
        "size",
        "space",
        "start",
        "storage",
        "stride",
        "unswept",
        "views",
        "watched",
        "write_only",
        "written",
    )

    def __init__(self, space: Space, name: str, label: str, size: int = 0) -> None:
        self.space, self.name, self.label, self.size = space, name, label, size
        self.argument: int | None = None
        self.image: Layout | None = None
        self.address = 0
        self.storage, self.start, self.stride = _NOTHING, 0, 0
        self.views: dict[np.dtype | None, Array] = {}
        self.read_only = self.write_only = False
        self.written = True  # False if no instruction of the kernel can write it
        self.watched = False  # whether observers hear of its accesses
        self.direct = False  # whether a uniform access needs only a range check
        self.dead: Array | None = None  # the lanes for which it is out of scope
        self.initial: Bytes | None = None  # what each copy starts as
        self.origin: Origin | None = None  # of the last undefined value stored in it
        self.unswept = 0  # bytes stored since the mask was last tested for being all ones

    @property
    def owned(self) -> bool:
        return self.space is Space.LOCAL or self.space is Space.PRIVATE

    def attach(self, window: Window) -> "Allocation":
        self.storage, self.start, self.size = window.storage, window.start, window.size
        self.image, self.write_only = window.image, window.write_only
        self.read_only = window.read_only or not window.storage.data.flags.writeable
        return self

    def detach(self) -> None:
        self.storage = _NOTHING

    def view(self, dtype: np.dtype) -> Array:
        """The whole storage as elements of a type."""
        view = self.views.get(dtype)
        if view is None:
            view = self.views[dtype] = view_as(self.storage.data, dtype)
        return view

    def begin_batch(self, launch: Launch, batch: Batch) -> None:
        if self.owned:
            self._renew(launch, batch.groups if self.space is Space.LOCAL else batch.count)
        self.direct = not (self.start or self.storage.freed)

    def _renew(self, launch: Launch, owners: int) -> None:
        room = self.size + -self.size % _WIDEST if self.size > 4 else 4
        self.stride = room if owners > 1 else 0
        self.storage = Storage(np.zeros(owners * room, np.uint8))
        self.views, self.dead, self.origin, self.unswept = {}, None, None, 0
        copies = self.storage.data.reshape(owners, room)
        if self.initial is not None:
            copies[:, : self.size] = self.initial
            return
        if launch.options.seed:
            copies[:] = launch.random().integers(0, 256, copies.shape, np.uint8)
        if launch.tracks_memory:
            self.forget(slice(None))

    def forget(self, owners: Array | slice) -> None:
        """Make some owners' copies undefined."""
        storage = self.storage
        copies = storage.mask().reshape(-1, self.stride or len(storage.data))[:, : self.size]
        if self.size:  # NumPy scatters elements ten times as fast as short rows
            whole = np.dtype((np.void, self.size))
            copies.view(whole)[:, 0][owners] = np.zeros((), whole)
        self.unswept = 0

    def note_defined(self, size: int) -> None:
        """Drop the mask once it is all ones. Looking costs no more than the stores before it."""
        self.unswept += size
        defined = self.storage.defined
        copies = len(self.storage.data) // self.stride if self.stride else 1
        needed = self.size * copies if self.owned else len(self.storage.data)
        if defined is not None and self.unswept >= needed:
            self.unswept = 0
            if np.minimum.reduce(defined, initial=0xFF) == 0xFF:
                self.storage.defined = None

    def owners(self, lanes: Lanes) -> Base | int:
        """Which copy each lane uses."""
        return lanes.once(_group_of if self.space is Space.LOCAL else _lane_of)

    def owner(self, lanes: Lanes) -> int:
        """Which copy a single lane uses."""
        lane: int = lanes.index.item(0)
        return lanes.batch.shape.group.values.item(lane) if self.space is Space.LOCAL else lane

    def place(self, offset: int, length: int) -> Place:
        space = str(self.space)
        return Place(self.name, self.label, space, self.size, offset, length, self.argument)


def _lane_of(lanes: Lanes) -> Base | int:
    if lanes.everyone is None:
        return lanes.batch.shape.lane
    low, high = lanes.index.item(0), lanes.index.item(-1)
    return int(low) if low == high else Base(lanes.index, low, high, high - low + 1 == lanes.count)


def _group_of(lanes: Lanes) -> Base | int:
    group = lanes.batch.shape.group
    if lanes.everyone is None:
        return group
    low, high = group.values.item(lanes.index.item(0)), group.values.item(lanes.index.item(-1))
    return int(low) if low == high else Base(group.values.take(lanes.index), low, high)
