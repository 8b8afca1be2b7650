"""A launch in one file: a ZIP archive, or in version 1, JSON with its bytes in base64."""

import base64
import io
import json
import math
from collections.abc import Callable
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from spirvm.diagnostics import Unsupported
from spirvm.diagnostics.text import printable
from spirvm.host import archives, files
from spirvm.host.compare import Tolerance
from spirvm.host.errors import BadInput, about
from spirvm.host.launch import LaunchSpec
from spirvm.host.program import make_options
from spirvm.host.signatures import Array, check_count, find_kernel, label
from spirvm.host.snapshots import array_of, check_window, read_snapshot
from spirvm.host.values import Local
from spirvm.ir.module import decode
from spirvm.ir.producers.table import parse_override
from spirvm.memory.storage import Bytes
from spirvm.runtime.capture.archive import FORMAT, HEADER, VERSION, Essentials, finite, writing

Data = dict[str, Any]
Read = Callable[[str], Bytes]  # from what the JSON has in the place of some bytes
_LARGEST_HEADER = 64 << 20
_NOT_ONE = "this is not a saved launch, or it is cut short"
# A captured launch has none of the keys that `run` and `diff` add.
_DEFAULTS: Data = dict.fromkeys(("rtol", "device", "reference", "snapshot")) | {
    "spec_constants": [],
    "expected": [],
    "atol": 0,
    "shake": False,
    "relaxed": False,
    "reference_first": True,
    "made_by": "",
}


class Saved(NamedTuple):
    launch: LaunchSpec  # whose values are bytes: see `LaunchSpec.packed`
    expected: tuple[tuple[int, Array], ...] = ()  # by argument
    tolerance: Tolerance = Tolerance()
    shake: bool = False
    reference: bytes | None = None  # the module that `diff` compared this one with
    reference_first: bool = True  # whether that one was A
    device: str | None = None  # where `diff` ran B
    relaxed: bool = False  # whether the modules were built with relaxed maths


def _base64(text: str) -> Bytes:
    return np.frombuffer(bytearray(base64.b64decode(text, validate=True)), np.uint8)


def _descr(data: Any) -> Any:
    """JSON turned the tuples into lists."""
    if isinstance(data, str):
        return data
    return [(name, _descr(of), *map(tuple, shape)) for name, of, *shape in data]


def _array(data: Data, read: Read) -> Array:
    dtype, raw = np.lib.format.descr_to_dtype(_descr(data["dtype"])), read(data["bytes"])
    if dtype.hasobject or dtype.kind not in "biufcV" or not dtype.itemsize:
        raise ValueError("a buffer does not hold numbers")
    if math.prod(map(int, data["shape"])) * dtype.itemsize != len(raw):
        raise ValueError("a buffer's bytes do not fill its shape")
    array: Array = np.ndarray(data["shape"], dtype, raw)
    array.flags.writeable = bool(data["writeable"])
    return array


def _argument(data: Data | None, read: Read) -> object:
    if data is None:
        return None
    [(form, content)] = data.items()
    readers: Data = {"local": Local, "sampler": str, "sampler_bits": int, "value": bytes.fromhex}
    return _array(content, read) if form == "array" else readers[form](content)


def _number(data: Any) -> Any:
    return data if data is None or isinstance(data, int) else float(data)


def _sizes(data: Any) -> Any:
    if data is not None and not all(type(size) is int for size in data):
        raise ValueError("a size is not an integer")
    return data and tuple(data)


def _saved(data: Data, read: Read) -> Saved:
    snapshot = None if data["snapshot"] is None else read_snapshot(data["snapshot"], read)
    launch = LaunchSpec(
        read(data["module"]).tobytes(),
        str(data["kernel"]),
        tuple(_argument(each, read) for each in data["arguments"]),
        _sizes([*data["global_size"]]),
        _sizes(data["local_size"]),
        _sizes(data["global_offset"]),
        make_options(**data["options"]),
        tuple({key: _number(value) for key, value in data["spec_constants"]}.items()),
        snapshot=snapshot,
        made_by=data["made_by"],
    )
    if snapshot and len(snapshot.windows) != len(launch.arguments):
        raise ValueError("its arguments and their windows differ in number")
    return Saved(
        launch,
        tuple((int(index), _array(array, read)) for index, array in data["expected"]),
        Tolerance(None if data["rtol"] is None else float(data["rtol"]), float(data["atol"])),
        bool(data["shake"]),
        read(data["reference"]).tobytes() if data["reference"] else None,
        bool(data["reference_first"]),
        None if data["device"] is None else str(data["device"]),
        bool(data["relaxed"]),
    )


def _header(text: bytes, version: int) -> Data:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):
        data = None
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise BadInput(_NOT_ONE)
    if (found := data.get("version")) not in range(1, VERSION + 1):
        found = printable(str(found), 20)
        raise Unsupported(
            f"the saved launch has version {found}, and this spirvm reads up to {VERSION}"
        )
    if found != version:
        raise ValueError(f"it does not have the form of version {found}")
    return _DEFAULTS | data


def _decode(file: BinaryIO) -> Saved:
    read: Read = _base64
    try:
        if (start := file.read(len(archives.MAGIC))) == archives.MAGIC:
            members = archives.Members(file if file.seekable() else io.BytesIO(start + file.read()))
            read, data = members.read, _header(members.read(HEADER, _LARGEST_HEADER).tobytes(), 2)
        else:
            data = _header(start + file.read(), 1)
        parse_override(data["made_by"])
        return _saved(data, read)
    except KeyError as error:
        problem = f"{error} is wrong"
    except (ValueError, TypeError, AttributeError, OverflowError, *archives.DAMAGE) as error:
        if isinstance(error, BadInput) and error.reason == _NOT_ONE:
            raise
        problem = str(error) or "it is cut short"
    raise BadInput(f"the saved launch is damaged: {printable(problem)}")


def _with_arrays(launch: LaunchSpec) -> LaunchSpec:
    """A host's buffers have no element types, so the module gives them theirs."""
    if not launch.snapshot:
        return launch
    kernel = find_kernel(decode(launch.module).kernels, launch.kernel)
    check_count(kernel, len(launch.arguments))
    arguments = list(launch.arguments)
    for parameter, window in zip(kernel.parameters, launch.snapshot.windows, strict=True):
        if window:
            with about(label(parameter)):
                check_window(parameter, window)
            arguments[parameter.index_] = array_of(parameter, window)
    return launch._replace(arguments=tuple(arguments))


def read(path: str) -> Saved:
    with about(printable(path)), open(path, "rb") as file:
        files.refuse_device(file)
        saved = _decode(file)
        return saved._replace(launch=_with_arrays(saved.launch))


def write(path: str, saved: Saved) -> None:
    launch = saved.launch
    snapshot = launch.snapshot and launch.snapshot.holding(launch.arguments)
    with files.replacing(path) as file, writing(file) as writer:
        expected = enumerate(saved.expected)
        more = {
            "spec_constants": [(key, finite(value)) for key, value in launch.spec_constants],
            "shake": saved.shake,
            "rtol": finite(saved.tolerance.rtol),
            "atol": finite(saved.tolerance.atol),
            "device": saved.device,
            "relaxed": saved.relaxed,
            "reference_first": saved.reference_first,
            "expected": [(at, writer.array(f"expected-{n}", each)) for n, (at, each) in expected],
            "reference": saved.reference and writer.member("reference.spv", saved.reference),
        }
        writer.finish(Essentials(*launch[:7], snapshot, launch.made_by), more)
