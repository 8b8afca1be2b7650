"""The OpenCL.std extended instruction set, as pure functions on NumPy arrays.

Every operand is a 1-D array with one element a lane, or of length 1 if all lanes agree.
Integers come and go as unsigned dtypes. Operands are never modified, and a result may be
one of them. The caller silences NumPy's floating-point warnings.
"""

from collections.abc import Mapping
from types import MappingProxyType

from extinst import (  # noqa: F401  (importing a family declares its instructions)
    common,
    exact,
    exponential,
    fused,
    geometric,
    integer,
    relational,
    relaxed,
    special,
    trigonometric,
)
from extinst.table import DECLARED, Form, Function

STD: Mapping[str, Function] = MappingProxyType(DECLARED)

__all__ = ["STD", "Form", "Function"]
