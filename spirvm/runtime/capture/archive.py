"""Writes a saved launch: a ZIP archive of `launch.json` and the bytes that it names."""

import json
import math
import os
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spirvm.diagnostics import DEFAULT_CHECKS
from spirvm.engine.request import LAUNCH_SETTINGS, Options
from spirvm.ir.producers.table import VARIABLE as MADE_BY
from spirvm.memory.images import Layout
from spirvm.memory.storage import LocalSize, Storage, Window
from spirvm.runtime.capture.snapshot import Snapshot

FORMAT, VERSION, HEADER = "spirvm-launch", 2, "launch.json"
WINDOW_FLAGS = tuple(name for name, value in Window._field_defaults.items() if value is False)
PIECE = 1 << 20  # bytes that are packed or unpacked at once
Data = dict[str, object]


class Essentials(NamedTuple):
    """What every saved launch has."""

    module: bytes
    kernel: str
    arguments: Sequence[object]
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None
    global_offset: tuple[int, ...] | None
    options: Options
    snapshot: Snapshot | None
    made_by: str = ""  # of the saved launch that this one replays


def finite(number: float | None) -> float | str | None:
    return str(number) if isinstance(number, float) and not math.isfinite(number) else number


def _options_data(options: Options) -> Data:
    """The engine is left out, as no result depends on it. `all` takes in later kinds too."""
    data = {each.name: getattr(options, each.name) for each in LAUNCH_SETTINGS}
    del data["engine"]
    checks = sorted(map(str, options.checks))
    if options.checks >= DEFAULT_CHECKS:
        checks = ["all", *sorted(options.checks - DEFAULT_CHECKS)]
    allow = sorted(map(str, options.allow))
    return data | {"checks": checks, "allow": allow, "timeout": finite(options.timeout)}


def _image_data(image: Layout) -> Data:
    names = {"order": image.format.order.name, "type": image.format.type.name}
    return image._asdict() | {"geometry": image.geometry.name, "format": names}


class Writer:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive

    def member(self, name: str, data: bytes | NDArray[np.generic]) -> str:
        view = memoryview(data if isinstance(data, bytes) else data.reshape(-1).view(np.uint8).data)
        with self._archive.open(name, "w", force_zip64=len(view) > 1 << 30) as file:
            for start in range(0, len(view), PIECE):
                file.write(view[start : start + PIECE])
        return name

    def array(self, name: str, array: NDArray[np.generic]) -> Data:
        return {
            "dtype": np.lib.format.dtype_to_descr(array.dtype),
            "shape": array.shape,
            "writeable": array.flags.writeable,
            "bytes": self.member(name, np.ascontiguousarray(array)),
        }

    def _storage(self, name: str, storage: Storage) -> Data:
        defined = storage.defined
        return {
            "bytes": self.member(name, storage.data),
            "defined": None if defined is None else self.member(f"{name}.defined", defined),
            "address": storage.address,
            "freed": storage.freed,
        }

    def _argument(self, index: int, value: object) -> Data | None:
        if isinstance(value, np.ndarray):
            return {"array": self.array(f"argument-{index}", value)}
        if isinstance(value, LocalSize):
            return {"local": int(value.size)}
        if isinstance(value, str):
            return {"sampler": value}
        if isinstance(value, int):
            return {"sampler_bits": value}
        return {"value": value.hex()} if isinstance(value, bytes) else None

    def _snapshot(self, snapshot: Snapshot) -> Data:
        every = (each.storage for each in (*snapshot.windows, *snapshot.shared) if each)
        numbers = {storage: number for number, storage in enumerate(dict.fromkeys(every))}

        def window_data(window: Window) -> Data:
            image = window.image and _image_data(window.image)
            return window._asdict() | {"storage": numbers[window.storage], "image": image}

        variables = snapshot.variables.items()
        return snapshot._asdict() | {
            "storages": [self._storage(f"memory-{n}", each) for each, n in numbers.items()],
            "windows": [window and window_data(window) for window in snapshot.windows],
            "shared": [*map(window_data, snapshot.shared)],
            "kept": [(numbers[storage], address) for storage, address in snapshot.kept.items()],
            "variables": [(id, self._storage(f"variable-{id}", each)) for id, each in variables],
        }

    def finish(self, launch: Essentials, more: Mapping[str, object]) -> None:
        """An argument that has a window in the snapshot is written as null."""
        snapshot, arguments = launch.snapshot, launch.arguments
        if snapshot:
            pairs = zip(snapshot.windows, arguments, strict=True)
            arguments = [None if window else value for window, value in pairs]
        data = {"format": FORMAT, "version": VERSION} | launch._asdict()
        data |= {
            "module": self.member("module.spv", launch.module),
            "arguments": [self._argument(*pair) for pair in enumerate(arguments)],
            "options": _options_data(launch.options),
            "snapshot": snapshot and self._snapshot(snapshot),
            "made_by": os.environ.get(MADE_BY) or launch.made_by,
            **more,
        }
        lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in data.items())
        self.member(HEADER, ("{\n" + ",\n".join(lines) + "\n}\n").encode())


@contextmanager
def writing(file: BinaryIO) -> Iterator[Writer]:
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        yield Writer(archive)
