"""How an instruction's meaning is declared."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from spirvm.diagnostics import Kind
from spirvm.diagnostics.events import Cause
from spirvm.ir.ssa import Node
from spirvm.lanes.linear import Array
from spirvm.lanes.values import MaskedNumber, Number, Value

Call = Callable[..., Value]
NumberCall = Callable[..., MaskedNumber]
Find = Callable[..., Array | None]
ShortCut = Callable[..., Number | None]  # None leaves it to the general case


class Hazard(NamedTuple):
    """`find(result, *operands)` gives the lanes that meet it, or None if there is none.

    With a `why`, their result is undefined. Without one, they are at fault there and then.
    """

    kind: Kind
    cause: Cause
    find: Find
    why: str = ""
    is_absent: Callable[..., bool] | None = None  # quicker than `find`, and may deny it wrongly


class Rule(NamedTuple):
    compute: Callable[..., Array]
    inline: str | None = None  # on uniform operands, where `guard` holds
    guard: str | None = None
    scalar: ShortCut | None = None  # in the place of `inline`
    linear: ShortCut | None = None  # where an operand is Linear
    masks: Callable[[list[Array], list[Array]], Array] | None = None  # of values and their masks
    hazards: Sequence[Hazard] = ()
    flat: bool = False  # `compute` needs 1-D operands, where others also take 0-D ones
    varying: Callable[[Array], Number] | None = None  # replaces `compute` on a lone defined array
    divides: bool = False  # an undefined second operand that may be zero is a fault at once


class Code(NamedTuple):
    """`call(lanes, *values of the node's inputs)` gives the node's value.

    `inline` is a Python expression over {0}, {1}... that gives the same. With `scalars` it holds
    only where those inputs are uniform and defined, and `guard` is true.
    """

    call: Call
    inline: str | None = None
    scalars: bool = False
    guard: str | None = None
    cost: int = 1  # roughly, its NumPy calls for each component
    distance: str | None = None  # like `inline`, the bytes that it adds to the pointer {0}
    component: "Code | None" = None  # what it does to each component of a vector
    unused: Call | None = None  # has the effects of `call` and is quicker, but gives no value
    plain: Call | None = None  # means the same as `call`, and has none of its short cuts
    rule: Rule | None = None  # all that `call` does, which the compiled tier then traces
    event_only: bool = False  # it only tells observers of another node's work, so probes skip it
    is_shared: bool = False  # it keeps nothing of its node, and so serves all of the same form


IDENTITY = Code(lambda _, value: value, "{0}", cost=0, is_shared=True)
Binder = Callable[[Node], Code]


class Declaration(NamedTuple):
    """`ops/binding.py` finds these among a module's names."""

    names: tuple[str, ...]
    binder: Binder


def instruction(*names: str, cost: int | None = None) -> Callable[[Binder], Declaration]:
    """Declare a function that checks a node's operands and gives its code."""

    def declare(binder: Binder) -> Declaration:
        if cost is None:
            return Declaration(names, binder)
        return Declaration(names, lambda node: binder(node)._replace(cost=cost))

    return declare
