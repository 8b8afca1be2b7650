"""Finds a built-in by its name."""

import re
from collections.abc import Callable, Sequence

from spirvm.verify.hunt.oracle.expressions import (
    Expression,
    cast,
)
from spirvm.verify.hunt.oracle.types import (
    NoResult,
    Number,
    number,
    require,
)

Binder = Callable[..., Expression]  # takes the groups of its name's pattern, then the arguments
_BINDERS: list[tuple[re.Pattern[str], Binder]] = []
CONSTANTS = {
    "true": 1,
    "false": 0,
    "CLK_LOCAL_MEM_FENCE": 1,
    "CLK_GLOBAL_MEM_FENCE": 2,
    "memory_order_relaxed": 0,
    "memory_scope_work_group": 1,
    "memory_scope_device": 2,
}


def named(pattern: str) -> Callable[[Binder], Binder]:
    def register(binder: Binder) -> Binder:
        _BINDERS.append((re.compile(pattern), binder))
        return binder

    return register


def built_in(name: str, arguments: Sequence[Expression]) -> Expression:
    for pattern, binder in _BINDERS:
        if found := pattern.fullmatch(name):
            require(
                binder.__code__.co_argcount <= pattern.groups + len(arguments), "too few arguments"
            )
            try:
                return binder(*found.groups(""), *arguments)
            except TypeError:
                raise NoResult("too many arguments") from None
    raise NoResult(f"there is no function {name}")


def overload(arguments: Sequence[Expression], floating: bool) -> tuple[Number, list[Expression]]:
    """Only an exact match, since anything else may be ambiguous. Scalars are widened."""
    type = number(arguments[0].type)
    alike = all(each.type in (type, type.times(1)) for each in arguments)
    require(alike and type.floating == floating and type.bits > 1, "no such overload")
    return type, [cast(type, each) for each in arguments]


def exact(type: Number, result: int) -> int:
    require(not type.signed or type.wrap(result) == result, "signed overflow")
    return result
