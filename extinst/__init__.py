"""The OpenCL.std extended instruction set, as pure functions on NumPy arrays.

Every operand is a 1-D array with one element a lane, or of length 1 if all lanes agree.
Integers come and go as unsigned dtypes. Operands are never modified, and a result may be
one of them. The caller silences NumPy's floating-point warnings.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module

from extinst.table import DECLARED, Form, Function

# Imported in turn until one declares the instruction, so a kernel pays only for what it uses.
_FAMILIES = (
    "fused",
    "exact",
    "integer",
    "common",
    "exponential",
    "trigonometric",
    "relational",
    "geometric",
    "relaxed",
    "special",
)


@cache
def _load(family: str) -> None:
    import_module(f"extinst.{family}")


class _Table(Mapping[str, Function]):
    def __getitem__(self, name: str) -> Function:
        for family in _FAMILIES:
            if name in DECLARED:
                break
            _load(family)
        return DECLARED[name]

    def __iter__(self) -> Iterator[str]:
        for family in _FAMILIES:
            _load(family)
        return iter(sorted(DECLARED))

    def __len__(self) -> int:
        return sum(1 for _ in self)


STD: Mapping[str, Function] = _Table()

__all__ = ["STD", "Form", "Function"]
