"""A launch in one file: JSON, with the module and the buffers in base64."""

import base64
import json
import math
from typing import Any, NamedTuple

import numpy as np

from spirvm.diagnostics import Unsupported
from spirvm.diagnostics.text import printable
from spirvm.engine.request import LAUNCH_SETTINGS, Options
from spirvm.host import files
from spirvm.host.compare import Tolerance
from spirvm.host.errors import BadInput, about
from spirvm.host.launch import LaunchSpec
from spirvm.host.program import make_options
from spirvm.host.signatures import Array
from spirvm.host.values import Local

FORMAT, VERSION = "spirvm-launch", 1
Data = dict[str, Any]


class Saved(NamedTuple):
    launch: LaunchSpec  # whose values are bytes: see `LaunchSpec.packed`
    expected: tuple[tuple[int, Array], ...] = ()  # by argument
    tolerance: Tolerance = Tolerance()
    shake: bool = False
    reference: bytes | None = None  # the module that `diff` compared this one with
    reference_first: bool = True  # whether that one was A
    device: str | None = None  # where `diff` ran B
    relaxed: bool = False  # whether the modules were built with relaxed maths


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _bytes(text: str) -> bytes:
    return base64.b64decode(text, validate=True)


def _array_data(array: Array) -> Data:
    return {
        "dtype": np.lib.format.dtype_to_descr(array.dtype),
        "shape": array.shape,
        "writeable": array.flags.writeable,
        "bytes": _text(np.ascontiguousarray(array).reshape(-1).view(np.uint8).tobytes()),
    }


def _descr(data: Any) -> Any:
    """JSON turned the tuples into lists."""
    if isinstance(data, str):
        return data
    return [(name, _descr(of), *map(tuple, shape)) for name, of, *shape in data]


def _array(data: Data) -> Array:
    dtype, raw = np.lib.format.descr_to_dtype(_descr(data["dtype"])), _bytes(data["bytes"])
    if dtype.hasobject or dtype.kind not in "biufcV" or not dtype.itemsize:
        raise ValueError("a buffer does not hold numbers")
    if math.prod(map(int, data["shape"])) * dtype.itemsize != len(raw):
        raise ValueError("a buffer's bytes do not fill its shape")
    array: Array = np.ndarray(data["shape"], dtype, bytearray(raw))
    array.flags.writeable = bool(data["writeable"])
    return array


def _argument_data(value: Any) -> Data | None:
    if isinstance(value, np.ndarray):
        return {"array": _array_data(value)}
    if isinstance(value, Local):
        return {"local": int(value.size)}
    if isinstance(value, str):
        return {"sampler": value}
    return None if value is None else {"value": value.hex()}


def _argument(data: Data | None) -> object:
    if data is None:
        return None
    [(form, content)] = data.items()
    readers: Data = {"array": _array, "local": Local, "sampler": str, "value": bytes.fromhex}
    return readers[form](content)


def _finite(number: float | None) -> float | str | None:
    return str(number) if isinstance(number, float) and not math.isfinite(number) else number


def _number(data: Any) -> Any:
    return data if data is None or isinstance(data, int) else float(data)


def _options_data(options: Options) -> Data:
    """The engine is left out, as no result depends on it."""
    data = {each.name: getattr(options, each.name) for each in LAUNCH_SETTINGS}
    del data["engine"]
    return data | {
        "checks": sorted(options.checks),
        "allow": sorted(map(str, options.allow)),
        "timeout": _finite(options.timeout),
    }


def encode(saved: Saved) -> bytes:
    launch = saved.launch
    data = {
        "format": FORMAT,
        "version": VERSION,
        "kernel": launch.kernel,
        "global_size": launch.global_size,
        "local_size": launch.local_size,
        "global_offset": launch.global_offset,
        "spec_constants": [(key, _finite(value)) for key, value in launch.spec_constants],
        "options": _options_data(launch.options),
        "shake": saved.shake,
        "rtol": _finite(saved.tolerance.rtol),
        "atol": _finite(saved.tolerance.atol),
        "device": saved.device,
        "relaxed": saved.relaxed,
        "reference_first": saved.reference_first,
        "arguments": [*map(_argument_data, launch.arguments)],
        "expected": [(index, _array_data(array)) for index, array in saved.expected],
        "module": _text(launch.module),
        "reference": saved.reference and _text(saved.reference),
    }
    lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in data.items())
    return ("{\n" + ",\n".join(lines) + "\n}\n").encode()


def _sizes(data: Any) -> Any:
    if data is not None and not all(type(size) is int for size in data):
        raise ValueError("a size is not an integer")
    return data and tuple(data)


def _saved(data: Data) -> Saved:
    launch = LaunchSpec(
        _bytes(data["module"]),
        str(data["kernel"]),
        tuple(map(_argument, data["arguments"])),
        _sizes([*data["global_size"]]),
        _sizes(data["local_size"]),
        _sizes(data["global_offset"]),
        make_options(**data["options"]),
        tuple({key: _number(value) for key, value in data["spec_constants"]}.items()),
    )
    return Saved(
        launch,
        tuple((int(index), _array(array)) for index, array in data["expected"]),
        Tolerance(None if data["rtol"] is None else float(data["rtol"]), float(data["atol"])),
        bool(data["shake"]),
        _bytes(data["reference"]) if data["reference"] else None,
        bool(data["reference_first"]),
        None if data["device"] is None else str(data["device"]),
        bool(data["relaxed"]),
    )


def decode(text: bytes) -> Saved:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):
        data = None
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise BadInput("this is not a saved launch, or it is cut short")
    if (version := data.get("version")) != VERSION:
        found = printable(str(version), 20)
        raise Unsupported(f"the saved launch has version {found}, and this spirvm reads {VERSION}")
    try:
        return _saved(data)
    except KeyError as error:
        raise BadInput(f"the saved launch is damaged: {printable(str(error))} is wrong") from None
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise BadInput(f"the saved launch is damaged: {printable(str(error))}") from None


def read(path: str) -> Saved:
    with about(printable(path)):
        return decode(files.read_raw(path, np.dtype(np.uint8)).tobytes())


def write(path: str, saved: Saved) -> None:
    with files.replacing(path) as file:
        file.write(encode(saved))
