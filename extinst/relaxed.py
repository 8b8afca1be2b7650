"""half_* and native_*: a device may be sloppy here, and this one is as careful as elsewhere."""

import math
from functools import partial

import numpy as np

from extinst import exponential, trigonometric  # noqa: F401  (they declare what is reused here)
from extinst.arrays import Array
from extinst.signature import FLOAT_BINARY, FLOAT_UNARY
from extinst.table import DECLARED, UNBOUNDED, Ulp, std

_REUSED = (
    "cos", "exp", "exp2", "exp10", "log", "log2", "log10", "powr", "rsqrt", "sin", "sqrt", "tan",
)  # fmt: skip


def _too_large(x: Array) -> Array:
    """An infinity is an edge case, for which OpenCL C gives a result."""
    large: Array = (np.abs(x) > 2.0**16) & np.isfinite(x)
    return large


for _prefix, _ulp in (("half_", Ulp(math.inf, 8192, math.inf)), ("native_", UNBOUNDED)):
    std(_prefix + "divide", FLOAT_BINARY, _ulp)(np.divide)
    std(_prefix + "recip", FLOAT_UNARY, _ulp)(lambda x: 1 / x)
    for _name in _REUSED:
        _declare = partial(std, _prefix + _name, DECLARED[_name].signature, _ulp)
        if _prefix + _name in ("half_cos", "half_sin", "half_tan"):
            _declare = partial(_declare, undefined=_too_large, domain="|x| <= 65536")
        _declare()(DECLARED[_name].compute)
