"""The accesses that could break the promise of a `restrict` parameter, in one inlined call."""

from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

from spirvm.ir import types
from spirvm.ir.analysis.accesses import Move
from spirvm.ir.analysis.provenance import Provenance
from spirvm.ir.ssa import Body, Call, Node, Variable
from spirvm.ir.types import Space


class Restriction(NamedTuple):
    """Bytes that a call modifies may not be accessed both through the parameter and otherwise."""

    entry: Node  # which starts the call, and has the parameter's name
    sides: dict[tuple[Node, bool], bool]  # by access and whether it writes: is it through it?
    spaces: frozenset[Space]  # of the memory that the two sides may share
    # The pairs of kernel arguments of which one must overlap for that. None if none need.
    arguments: frozenset[tuple[int, int]] | None


def is_restricted(parameter: Node) -> bool:
    return "NoAlias" in parameter.decorations or "Restrict" in parameter.decorations


def _is_within(node: Node, call: Call | None) -> bool:
    inner = node.call
    while inner and inner is not call:
        inner = inner.node.call
    return inner is call


def _space(root: Node) -> Space:
    if isinstance(root, Variable):
        return root.space
    return root.type.space if isinstance(root.type, types.Pointer) else Space.GENERIC


def restriction_of(
    body: Body,
    provenance: Provenance,
    accesses: Iterable[tuple[Node, Move]],
    parameter: Node,
    entry: Node,
) -> Restriction | None:
    """`accesses` are those within the call. None if no launch can break it. A pointer that the
    call loads may be either's, so it is left out, as is one that is the parameter's on some paths
    only."""
    call, numbers = parameter.call, {node: at for at, node in enumerate(body.parameters)}
    surely, perhaps = provenance.surely_derived(parameter), provenance.derived([parameter])
    sides: dict[tuple[Node, bool], bool] = {}
    reached: list[set[tuple[Node, bool]]] = [set(), set()]  # by side: a root, and if it is written
    for node, move in accesses:
        through = move.pointer in surely
        if move.pointer in perhaps and not through:
            continue
        roots = [r for r in provenance.roots(move.pointer) if r.function or isinstance(r, Variable)]
        if through or all(isinstance(r, Variable) or not _is_within(r, call) for r in roots):
            reached[through].update((root, move.writes) for root in roots)
            sides |= {(node, w): through for w in (False, True) if (move.reads, move.writes)[w]}
    spaces: set[Space] = set()
    arguments: set[tuple[int, int]] | None = set()
    for (a, a_written), (b, b_written) in product(*reached):
        shared = {_space(a), _space(b)} - {Space.GENERIC} or set(Space)
        if not (a_written or b_written) or shared in ({Space.CONSTANT}, set()):
            continue
        if len(shared) == 2 and shared != {Space.GLOBAL, Space.CONSTANT}:
            continue
        if a is b or not all(isinstance(root, Variable) or root in numbers for root in (a, b)):
            arguments = None
        elif a not in numbers or b not in numbers:
            continue
        elif arguments is not None:
            arguments.add((numbers[a], numbers[b]))
        spaces |= shared
    if not spaces:
        return None
    pairs = None if arguments is None else frozenset(arguments)
    return Restriction(entry, sides, frozenset(spaces), pairs)
