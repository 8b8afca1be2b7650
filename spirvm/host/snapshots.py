"""Reads a captured launch's snapshot, and shows its windows as arrays."""

from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import TypeVar

import numpy as np

from spirvm.diagnostics.text import printable
from spirvm.host.errors import BadInput
from spirvm.host.signatures import BUFFERS, Array, likely_dtype
from spirvm.ir.interface import Parameter, Passing
from spirvm.memory import images
from spirvm.memory.image_formats import CHANNEL_TYPES, FORMATS, ORDERS, Format
from spirvm.memory.storage import Bytes, Storage, Window
from spirvm.runtime.capture.archive import WINDOW_FLAGS
from spirvm.runtime.capture.snapshot import LIMITS, Snapshot, window_bytes
from spirvm.runtime.objects.images import IMAGE_TYPES
from spirvm.runtime.settings import SETTINGS

T = TypeVar("T")
_GEOMETRIES = {row.geometry.name: row.geometry for row in IMAGE_TYPES.values()}
_HOST_END, _ADDRESS_END = 1 << 48, 1 << 63


def _as(kind: type[T], value: object) -> T:
    if type(value) is not kind:
        raise ValueError(f"{printable(repr(value), 40)} is not of the type {kind.__name__}")
    return value


def _whole(value: object, end: int, start: int = 0) -> int:
    if not start <= (number := _as(int, value)) < end:
        raise ValueError(f"the number {printable(hex(number), 40)} is out of range")
    return number


def _storage(value: object, read: Callable[[str], Bytes]) -> Storage:
    data = _as(dict, value)
    storage = Storage(read(data["bytes"]))
    if data["defined"] is not None:
        storage.defined = read(data["defined"])
        if len(storage.defined) != len(storage.data):
            raise ValueError("a buffer and its mask differ in size")
    if data["address"] is not None:  # a pointer to no allocation has no bytes, and any address
        bounds = (_HOST_END,) if len(storage.data) else (_ADDRESS_END, -_ADDRESS_END)
        storage.address = _whole(data["address"], *bounds)
    storage.freed = _as(bool, data["freed"])
    return storage


def _image(value: object, size: int) -> images.Layout:
    data = _as(dict, value)
    geometry = _GEOMETRIES[data["geometry"]]
    format = Format(ORDERS[data["format"]["order"]], CHANNEL_TYPES[data["format"]["type"]])
    sizes = tuple(_whole(each, size + 1, 1) for each in data["sizes"])
    pitches = tuple(_whole(each, size + 1, 1) for each in data["pitches"])
    layout = images.Layout(geometry, format, sizes, pitches, _as(bool, data["read_write"]))
    steps = zip(sizes, pairwise(pitches), strict=False)
    if (
        format.numbers not in FORMATS
        or not len(sizes) == len(pitches) == geometry.coordinates
        or pitches[0] != format.size
        or any(outer % format.size or outer < count * inner for count, (inner, outer) in steps)
        or layout.size != size
    ):
        raise ValueError("an image's format, sizes and pitches do not agree")
    return layout


def _window(value: object, storages: list[Storage]) -> Window:
    data = _as(dict, value)
    storage = storages[_whole(data["storage"], len(storages))]
    start = _whole(data["start"], len(storage.data) + 1)
    size = _whole(data["size"], len(storage.data) - start + 1, int(storage.address is None))
    image = None if data["image"] is None else _image(data["image"], size)
    window = Window(storage, start, size, pointer=_whole(data["pointer"], _HOST_END), image=image)
    flags = {name: _as(bool, data.get(name, False)) for name in WINDOW_FLAGS}
    return window._replace(**flags)  # type: ignore[arg-type]


def _limits(data: Mapping[str, object]) -> dict[str, int]:
    chosen = (each for each in SETTINGS if each.name in LIMITS)
    return {each.name: _as(int, each.parse(data[each.name])) for each in chosen}


def read_snapshot(value: object, read: Callable[[str], Bytes]) -> Snapshot:
    """`read` gives a member of the archive. Raises ValueError, TypeError or KeyError."""
    data = _as(dict, value)
    storages = [_storage(each, read) for each in data["storages"]]
    shared = tuple(_window(each, storages) for each in data["shared"])
    if any(each.storage.address is None or not each.size for each in shared):
        raise ValueError("shared memory has no address or no bytes")
    end = _whole(data["kept_end"], 1 << 56)
    return Snapshot(
        tuple(None if each is None else _window(each, storages) for each in data["windows"]),
        shared,
        tuple((_as(int, address), _as(int, size)) for address, size in data["absent"]),
        {storages[_whole(n, len(storages))]: _whole(at, end) for n, at in data["kept"]},
        end,
        {_as(int, id): _storage(each, read) for id, each in data["variables"]},
        _whole(data["constructed"], 1 << 32),
        _limits(_as(dict, data["limits"])),
        _whole(data["queue_size"], 1 << 32),
    )


def check_window(parameter: Parameter, window: Window) -> None:
    if image := window.image:
        wanted = images.declared(parameter.type) if parameter.passing is Passing.IMAGE else None
        if not wanted or wanted.geometry != image.geometry or window.pointer:
            raise BadInput(f"does not take a {image}")
    elif parameter.passing not in BUFFERS:
        raise BadInput("does not take a buffer")


def array_of(parameter: Parameter, window: Window) -> Array:
    """An image's own elements, or those that the parameter points to, or else bytes."""
    dtype = window.image.format.type.dtype if window.image else likely_dtype(parameter)
    if dtype is None or window.size % dtype.itemsize:
        dtype = np.dtype(np.uint8)
    array: Array = window_bytes(window).view(dtype)
    if (image := window.image) and image.pitches == images.tight(*image[:3]).pitches:
        array = array.reshape(*image.sizes[::-1], -1)
    array.flags.writeable = not window.read_only
    return array
