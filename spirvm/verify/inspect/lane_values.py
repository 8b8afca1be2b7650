"""One lane's part of a value, as plain data and as text."""

import math
from typing import Any

import numpy as np

from spirvm.diagnostics.text import printable
from spirvm.ir import types
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.linear import Array
from spirvm.lanes.values import Pointer, Value, leaves, mask_of, plain

Shown = bool | int | float | str | list["Shown"] | None
_MOST_MEMBERS = 16


def position_in(ascending: Array, number: int) -> int | None:
    """Of a work-item or a lane, among some."""
    at = int(ascending.searchsorted(number))
    return at if at < len(ascending) and ascending[at] == number else None


def _at(value: Any, position: int) -> Any:
    return value[position % len(value)] if type(value) is np.ndarray else value


def _pointer(pointer: Pointer, lanes: Lanes, position: int) -> str:
    number, offset = int(_at(pointer.allocation, position)), int(_at(pointer.offsets(), position))
    if not number:
        return f"{offset % (1 << 64):#x}" if offset else "null"
    allocation = lanes.allocations[number]
    name = allocation.name if allocation.name.isidentifier() else f"({allocation.label})"
    return f"&{printable(name)}{offset:+}" if offset else f"&{printable(name)}"


def lane_value(value: Value, of: types.Type, lanes: Lanes, position: int, signed: bool) -> Shown:
    """A bool, a number, a list of members, or else a string. `position` is among `lanes`."""
    if isinstance(of, types.Composite) and isinstance(value, tuple):
        pairs = zip(value[:_MOST_MEMBERS], types.members_of(of), strict=False)
        members = [lane_value(part, member, lanes, position, signed) for part, member in pairs]
        return [*members, *["..."] * (of.count > _MOST_MEMBERS)]
    if not isinstance(of, types.Leaf) or value is None or isinstance(value, tuple):
        return None
    [value] = leaves(value)
    mask = int(_at(mask_of(value), position))
    if mask == of.mask:
        return "undefined"
    shown: Any = _at(plain(value), position)
    if isinstance(shown, Pointer):
        shown = _pointer(shown, lanes, position)
    elif isinstance(of, types.Float):
        # By way of the shortest digits that tell it from its neighbours in its own width.
        shown = float(str(shown)) if math.isfinite(shown) else str(shown)
    elif isinstance(of, types.Int):
        shown = (int(shown) ^ of.sign) - of.sign if signed else int(shown)
    else:
        shown = bool(shown) if of is types.BOOL else f"{of}#{int(shown)}"
    return f"{shown} (bits {mask:#x} undefined)" if mask else shown


def value_text(data: Shown) -> str:
    """Spells what `lane_value` gave."""
    if isinstance(data, list):
        return f"({', '.join(map(value_text, data))})"
    return str(data).lower() if isinstance(data, bool) else str(data)
