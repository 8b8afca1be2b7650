"""Turns what decorations promise of a pointer into checks, where the code does not show it kept.

| Node | Stands | Is at fault |
|---|---|---|
| `Aligned(alignment, pointer)` | where the pointer is made | if its address is less aligned |
| `RuledOut(action, promise, pointer)` | before an access | always |
| `MaxOffset(most, action, pointer, base)` | before an access | if it is further from its base |
| `Restricted()` | where a call starts | never: it tells the observers |

Inlining leaves a copy of each argument whose parameter makes a promise, so that what derives from
the parameter can be told from what derives from the argument. This pass removes those copies.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from math import gcd

from spirvm.ir import types
from spirvm.ir.analysis.accesses import CASTS, Move, links, moves
from spirvm.ir.analysis.effects import effects_of
from spirvm.ir.analysis.provenance import Provenance
from spirvm.ir.analysis.restrict import Restriction, is_restricted, restriction_of
from spirvm.ir.analysis.uses import Uses
from spirvm.ir.decode.definitions import Definitions
from spirvm.ir.producers.table import Allowance
from spirvm.ir.ssa import Body, Call, Node, Operand, Variable

_PROMISES = frozenset(
    "NoAlias Restrict NoWrite NoReadWrite Alignment AlignmentId MaxByteOffset"
    " MaxByteOffsetId".split()
)
_MOST_STEPS = 64


def makes_promises(node: Node) -> bool:
    """A struct that is passed by value is copied first, and its promises are about the copy."""
    names = node.decorations
    is_pointer = isinstance(node.type, types.Pointer)
    return is_pointer and not _PROMISES.isdisjoint(names) and "ByVal" not in names


def promised(module: Definitions, node: Node, name: str) -> int | None:
    """The number that a decoration carries, or its form with an id."""
    id = node.decoration(f"{name}Id")
    return node.decoration(name) if id is None else module.integer(id)


def _is_aligned(module: Definitions, pointer: Node, alignment: int) -> bool:
    """Whether that follows from a variable's address, or from a promise that is checked."""
    known = 0
    for step in range(_MOST_STEPS):
        if isinstance(pointer, Variable):
            return known % alignment == 0
        if step and (earlier := promised(module, pointer, "Alignment")):
            if gcd(known, earlier) % alignment == 0:
                return True
        if not (found := links(pointer)) and not (pointer.op in CASTS and pointer.inputs):
            break
        for link in found:
            if isinstance(link.within, types.Struct):
                known = gcd(known, link.within.offset(link.by.literal or 0))
            elif link.by.literal != 0:
                known = gcd(known, link.gives.size * (link.by.literal or 1))
        pointer = pointer.inputs[0]
    return False


class _Checker:
    def __init__(self, module: Definitions, body: Body) -> None:
        self.module, self.body = module, body
        self.before: dict[Node, list[Node]] = defaultdict(list)
        self.after: dict[Node, list[Node]] = defaultdict(list)
        self.restrictions: list[Restriction] = []

    @cached_property
    def provenance(self) -> Provenance:
        pointers = (node for node in self.body.nodes() if isinstance(node.type, types.Pointer))
        return Provenance(Uses(self.body.blocks), {node: effects_of(node) for node in pointers})

    @cached_property
    def accesses(self) -> dict[Node, list[tuple[Node, Move]]]:
        """By their pointers."""
        found = defaultdict(list)
        for node in self.body.nodes():
            for move in moves(node):
                found[move.pointer].append((node, move))
        return found

    @cached_property
    def accesses_within(self) -> dict[Call | None, list[tuple[Node, Move]]]:
        """Of each call with a restricted parameter, those that it or its callees make."""
        restricted = (node for node in self.body.nodes() if _is_restricted_argument(node))
        found: dict[Call | None, list[tuple[Node, Move]]] = {node.call: [] for node in restricted}
        for group in self.accesses.values():
            for access in group:
                call = access[0].call
                while call:
                    if call in found:
                        found[call].append(access)
                    call = call.node.call
        return found

    def through(self, pointer: Node) -> Iterator[tuple[Node, Move]]:
        for derived in self.provenance.surely_derived(pointer):
            yield from self.accesses.get(derived, ())

    def check_accesses(self, pointer: Node) -> None:
        ruling = next((n for n in ("NoReadWrite", "NoWrite") if n in pointer.decorations), None)
        most = None
        if not pointer.is_allowed(Allowance.DEREFERENCEABLE):
            most = promised(self.module, pointer, "MaxByteOffset")
        for node, move in self.through(pointer) if ruling or most is not None else ():
            action = "write" if move.writes else "read"
            if ruling == "NoReadWrite" or (ruling and move.writes):
                self.before[node].append(node.guard("RuledOut", [action, ruling, move.pointer]))
            if most is not None and move.pointer is not pointer:
                operands: list[Operand] = [most, action, move.pointer, pointer]
                self.before[node].append(node.guard("MaxOffset", operands))

    def check_value(self, pointer: Node) -> None:
        alignment = promised(self.module, pointer, "Alignment")
        if alignment and not _is_aligned(self.module, pointer, alignment):
            self.after[pointer].append(pointer.guard("Aligned", [alignment, pointer]))
        if _is_restricted_argument(pointer):
            entry = pointer.guard("Restricted", [])
            accesses = self.accesses_within[pointer.call]
            if found := restriction_of(self.body, self.provenance, accesses, pointer, entry):
                self.restrictions.append(found)
                self.after[pointer].append(entry)


def _is_argument(node: Node) -> bool:
    return node.call is not None and node.original.op == "OpFunctionParameter"


def _is_restricted_argument(node: Node) -> bool:
    """A result that is returned in memory is in no variable that the source could pass too."""
    return _is_argument(node) and is_restricted(node) and "Sret" not in node.decorations


def check_promises(module: Definitions, body: Body) -> list[Restriction]:
    """The alignment and `restrict` of a kernel's own parameters are left to its launch."""
    checker = _Checker(module, body)
    made = [node for node in body.nodes() if node.decorations and makes_promises(node)]
    for pointer in (*filter(makes_promises, body.parameters), *made):
        checker.check_accesses(pointer)
    for pointer in made:
        checker.check_value(pointer)
    arguments = {node: node.inputs[0] for node in made if _is_argument(node)}
    before, after = checker.before, checker.after
    for block in body.blocks if before or after or arguments else ():
        nodes, block.nodes = block.nodes, [each for phi in block.phis for each in after[phi]]
        for node in nodes:
            block.nodes += (*before.get(node, ()), *[node] * (node not in arguments))
            block.nodes += after.get(node, ())
    if arguments:
        body.substitute(arguments)
    return checker.restrictions
