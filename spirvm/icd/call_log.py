"""`spirvm exec --log`: a line for each call from C, written when the call returns."""

import os
from collections import defaultdict
from itertools import count
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from spirvm.cl.info import Query
from spirvm.cl.kernels import RawArgument
from spirvm.cl.kinds import HostPointer
from spirvm.cl.registry import entries
from spirvm.diagnostics.text import printable
from spirvm.icd.appending import Appender
from spirvm.memory.storage import LocalSize, address_of
from spirvm.runtime import constants as c
from spirvm.runtime.errors import CLError
from spirvm.runtime.objects.base import Object

_MOST_ITEMS = 16
_MOST_BYTES = 32
_FIRST_ENUM = 0x900  # from here up, a constant's value says which it is
_ENUMS = {v: k for k, v in reversed(vars(c).items()) if k.startswith("CL_") and v >= _FIRST_ENUM}
_ENUM_PARAMETERS = ("name", "create_type", "image_type")
_BIT_PARAMETERS = ("flags", "device_type", "properties", "address")


class CallLog:
    """Objects are numbered by type as they first appear, and the host's memory is never read."""

    def __init__(self, path: str) -> None:
        self.file = Appender(path)
        self.names: WeakKeyDictionary[Object, str] = WeakKeyDictionary()
        self.numbers: defaultdict[str, count[int]] = defaultdict(lambda: count(1))

    def on_call(self, name: str, values: list[Any], result: Any) -> None:
        names = entries()[name].names if name in entries() else ()
        if name == "clSetKernelArg" and not isinstance(result, CLError):
            argument = values[0].arguments[values[1]]
            values = [*values[:2], argument.owner or argument.value]
        shown = [self._parameter(*pair) for pair in zip(names, values, strict=False)]
        shown += map(self._show, values[len(names) :])
        shown += ["..."] * (len(values) < len(names))  # the call failed at the next one
        if isinstance(result, CLError):
            outcome = printable(str(result), 400)
        elif isinstance(result, tuple) and result and isinstance(result[0], Query):
            outcome = self._show(result[1])
        else:
            outcome = "CL_SUCCESS" if result is None else self._show(result)
        self.file.write(f"[{os.getpid()}] {name}({', '.join(shown)}) -> {outcome}")

    def _parameter(self, name: str, value: object) -> str:
        if type(value) is int and name in _ENUM_PARAMETERS and value in _ENUMS:
            return f"{name}={_ENUMS[value]}"
        if type(value) is int and name in _ENUM_PARAMETERS + _BIT_PARAMETERS:
            return f"{name}={value:#x}"
        return f"{name}={self._show(value)}"

    def _show(self, value: object) -> str:
        match value:
            case None:
                return "NULL"
            case Object():
                if value not in self.names:
                    noun = value.noun.replace(" ", "_")
                    self.names[value] = f"{noun}#{next(self.numbers[noun])}"
                return self.names[value]
            case int():
                return hex(value) if value >> 32 > 0 else str(value)
            case str():
                return f'"{printable(value, 80)}"'
            case bytes():
                return f"<{value.hex()}>" if len(value) <= _MOST_BYTES else f"<{len(value)} bytes>"
            case np.ndarray():
                return f"<{value.nbytes} bytes at {address_of(value):#x}>"
            case HostPointer():
                return hex(value.address)
            case RawArgument():
                return f"<{value.size} bytes at {value.address:#x}>"
            case LocalSize():
                return f"<{value.size} local bytes>"
            case list() | tuple():
                items = [*map(self._show, value[:_MOST_ITEMS])] + ["..."] * (
                    len(value) > _MOST_ITEMS
                )
                return f"[{', '.join(items)}]"
        return "<callback>" if callable(value) else "..."
