"""Numbers as people write them, and arrays of them that lose nothing in silence."""

import math
import re
from collections.abc import Sequence

import numpy as np

from spirvm.diagnostics.text import quoted
from spirvm.host.errors import BadInput
from spirvm.host.signatures import Array, Dtype, dtype_name

Number = int | float
LONGEST = 1000  # characters; a double written out in full takes fewer
_TRUTH = {"true": 1, "false": 0}


def parse_number(text: str) -> Number | None:
    """Decimal or hexadecimal, with C's `f` suffix or without; `inf`, `nan`, `true` and `false`."""
    text = text.strip().lower()
    if len(text) > LONGEST or "_" in text:
        return None
    if text in _TRUTH:
        return _TRUTH[text]
    try:
        # Only a float keeps the sign of -0.
        if re.fullmatch(r"(?!-0+$)[-+]?(\d+|0x[0-9a-f]+)", text):
            return int(text, 16 if "x" in text else 10)
        text = re.sub(r"(?<=[\d.])f$", "", text) if "x" not in text or "p" in text else text
        number = float.fromhex(text) if "0x" in text else float(text)
    except (ValueError, OverflowError):
        return None
    return None if math.isinf(number) and "inf" not in text else number


def parse_numbers(text: str) -> list[Number]:
    numbers = []
    for item in text.split(","):
        if (number := parse_number(item)) is None:
            raise BadInput(f"{quoted(item)} is not a number")
        numbers.append(number)
    return numbers


def fit(number: Number, dtype: Dtype) -> Number:
    """The number, if an element of that type can hold it. Floats may round, but not overflow."""
    if dtype.kind == "f":
        limits = np.finfo(dtype)
        overflow = (1 << limits.maxexp) - (1 << limits.maxexp - limits.nmant - 2)
        if not overflow <= abs(number) < math.inf:
            return number
    elif isinstance(number, int) or number.is_integer():
        low = -(1 << 8 * dtype.itemsize - 1) if dtype.kind == "i" else 0
        exact = isinstance(number, int) or abs(number) < 1 << 53
        if exact and low <= number < low + (1 << 8 * dtype.itemsize):
            return int(number)
    raise BadInput(f"{quoted(str(number))} does not fit in {dtype_name(dtype)}")


def as_array(numbers: Sequence[Number], dtype: Dtype) -> Array:
    with np.errstate(all="ignore"):
        return np.array([fit(number, dtype) for number in numbers], dtype)
