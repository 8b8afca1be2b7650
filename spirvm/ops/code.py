"""How an instruction's meaning is declared, and found."""

from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from typing import NamedTuple

from spirvm.ir.ssa import Node
from spirvm.ir.types import CooperativeMatrix
from spirvm.lanes.values import MaskedNumber, Value

Call = Callable[..., Value]
NumberCall = Callable[..., MaskedNumber]


class Code(NamedTuple):
    """`call(lanes, *values of the node's inputs)` gives the node's value.

    `inline` is a Python expression over {0}, {1}... that gives the same. With `scalars` it holds
    only where those inputs are uniform and defined, and `guard` is true.
    """

    call: Call
    inline: str | None = None
    scalars: bool = False
    guard: str | None = None
    holds: int | None = None  # the Scope whose lanes must all have arrived before it runs
    convergent: bool = False  # its result depends on which lanes run it together
    polls: bool = False  # it may be how one work-item waits for another
    writes: Sequence[int] | None = None  # the inputs it may write through or leak; None for all
    derives: bool = False  # its result points where its pointer inputs do, and it writes nothing
    cost: int | None = None  # in NumPy calls a component; None unless it is pure
    distance: str | None = None  # like `inline`, the bytes that it adds to the pointer {0}
    component: "Code | None" = None  # what it does to each component of a vector
    unused: Call | None = None  # has the effects of `call` and is quicker, but gives no value
    plain: Call | None = None  # means the same as `call`, and has none of its short cuts
    event_only: bool = False  # it only tells observers of another node's work, so probes skip it


Binder = Callable[[Node], Code]
BINDERS: dict[str, Binder] = {}

# Imported in turn until one declares the instruction, so a kernel pays only for what it uses.
FAMILIES = (
    "arithmetic.integer",
    "arithmetic.comparison",
    "arithmetic.division",
    "arithmetic.floating",
    "arithmetic.logical",
    "arithmetic.conversion",
    "composite",
    "memory.pointers",
    "memory.variables",
    "built_ins",
    "groups.barriers",
    "arithmetic.std",
    "memory.vectors",
    "atomics.instructions",
    "printf",
    "arithmetic.bits",
    "arithmetic.extended",
    "arithmetic.dot",
    "hints",
    "groups.arithmetic",
    "groups.moves",
    "groups.ballots",
    "groups.blocks",
    "memory.async_copies",
    "images.instructions",
    "images.blocks",
    "pipes.instructions",
    "enqueue.instructions",
    "enqueue.queries",
    "groups.cooperative_matrices",
)


def instruction(*names: str, cost: int | None = None) -> Callable[[Binder], Binder]:
    """Declare a function that checks a node's operands and gives its code."""

    def declare(binder: Binder) -> Binder:
        def priced(node: Node) -> Code:
            return binder(node)._replace(cost=cost)

        BINDERS.update(dict.fromkeys(names, binder if cost is None else priced))
        return binder

    return declare


def _import_families() -> Iterator[object]:
    return (import_module(f"spirvm.ops.{family}") for family in FAMILIES)


def bind(node: Node) -> Code:
    """Raises Unsupported or InvalidModule."""
    if isinstance(node.type, CooperativeMatrix):
        from spirvm.ops.groups.cooperative_layout import componentwise

        if code := componentwise(node):
            return code
    if node.op not in BINDERS and not any(node.op in BINDERS for _ in _import_families()):
        raise node.unsupported()
    return BINDERS[node.op](node)


def declared() -> frozenset[str]:
    for _ in _import_families():
        pass
    return frozenset(BINDERS)
