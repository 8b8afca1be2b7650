"""How an instruction is declared: its name, types, error bound and meaning, in one entry."""

import math
from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any, NamedTuple, TypeVar  # noqa: TID251

from extinst.arrays import Array
from extinst.signature import Signature


class Form(Enum):
    """How an instruction's `compute` is called."""

    ELEMENTWISE = "elementwise"  # arrays -> array, one vector component at a time
    STORES = "stores"  # arrays, without the pointer -> (result, value to store)
    VECTOR = "vector"  # a tuple of components for each operand -> tuple of components


class Ulp(NamedTuple):
    """The error that OpenCL allows any device: 0 if exact or correctly rounded, inf if free."""

    f16: float
    f32: float
    f64: float
    per_component: tuple[float, float, float] = (0, 0, 0)

    def of(self, bits: int, count: int = 4) -> float:
        """The bound at a width. Only geometric bounds grow with the operands' `count`."""
        column = {16: 0, 64: 2}.get(bits, 1)
        return float((self.f16, self.f32, self.f64)[column] + count * self.per_component[column])


EXACT = Ulp(0, 0, 0)
UNBOUNDED = Ulp(math.inf, math.inf, math.inf)


class Function(NamedTuple):
    """One OpenCL.std instruction. `undefined` marks lanes whose result the spec leaves open,
    and `domain` says in words what the operands must be."""

    name: str
    compute: Callable[..., Any]  # gives an array or a tuple of them, as `form` says
    signature: Signature
    ulp: Ulp
    form: Form
    undefined: Callable[..., Array] | None
    domain: str


DECLARED: dict[str, Function] = {}

_Compute = TypeVar("_Compute", bound=Callable[..., Array | Sequence[Array]])


def std(
    name: str,
    signature: Signature,
    ulp: Ulp = EXACT,
    form: Form = Form.ELEMENTWISE,
    undefined: Callable[..., Array] | None = None,
    domain: str = "",
) -> Callable[[_Compute], _Compute]:
    """Declare the decorated function as the meaning of the instruction `name`."""

    def declare(compute: _Compute) -> _Compute:
        DECLARED[name] = Function(name, compute, signature, ulp, form, undefined, domain)
        return compute

    return declare
