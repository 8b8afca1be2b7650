"""Finds the loads that an optimiser may have hoisted out of their condition.

LLVM reads a fixed place in a variable early, for every work-item, and gives the read an undefined
value if it races. So such a load is heard of only where its value is used: it still moves its bytes
in its own place, and a `Witness(type, pointer[, condition, wanted])` announces it at each use.

Where a search gives up, the load counts in its own place, as SPIR-V says, and the advice of a race
with it says that it may have been hoisted.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from spirvm.ir.analysis.effects import is_volatile
from spirvm.ir.analysis.uses import Uses, closure
from spirvm.ir.producers.table import Mark
from spirvm.ir.ssa import Block, Body, Node, Operand, Variable
from spirvm.ir.types import BOOL, VOID, Pointer, Space

_SYNCHRONISING = ("OpControlBarrier", "OpMemoryBarrier", "OpAtomic", "OpGroup", "OpFunctionCall")
_MOST_STEPS, _MOST_USES = 64, 8  # for one load
_MOST_BLOCKS = 2000


class _Use(NamedTuple):
    block: Block
    node: Node  # the load is announced before it
    condition: tuple[Node, bool] | tuple[()] = ()


def _is_hoistable(node: Node) -> bool:
    if node.op != "OpLoad" or len(node.inputs) != 1 or is_volatile(node):
        return False
    [pointer] = node.inputs
    for _ in range(_MOST_STEPS):
        if isinstance(pointer, Variable):
            return pointer.space in (Space.LOCAL, Space.GLOBAL)
        inputs = pointer.inputs
        if not inputs or not isinstance(pointer.type, Pointer) or pointer.op == "OpLoad":
            break
        if any(index.literal is None for index in inputs[1:]):
            break
        pointer = inputs[0]
    return False


def _only_computes(node: Node) -> bool:
    if node.type is VOID or node.op.startswith(_SYNCHRONISING):
        return False
    return not any(isinstance(operand.type, Pointer) for operand in node.inputs)


def _reached(starts: Iterable[Block], avoided: Block) -> set[Block]:
    def targets(block: Block) -> list[Block]:
        return [] if block is avoided else [edge.target for edge in block.edges]

    return {*closure(starts, targets)} - {avoided}


class _Finder:
    def __init__(self, body: Body) -> None:
        self.entry = body.blocks[0]
        self.users: dict[Node, list[tuple[Block, Node]]] = defaultdict(list)
        self.phis: dict[Node, list[tuple[Block, Block, Node]]] = defaultdict(list)
        self.sources = Uses(body.blocks).sources
        self.places: dict[Node, int] = {}
        self.synchronising: dict[Block, list[int]] = defaultdict(list)
        self._around: dict[Block, tuple[set[Block], set[Block]]] = {}
        for block in body.blocks:
            for at, node in enumerate((*block.nodes, block.exit)):
                self.places[node] = at
                if node.op.startswith(_SYNCHRONISING):
                    self.synchronising[block].append(at)
                for operand in dict.fromkeys(node.inputs):
                    self.users[operand].append((block, node))
            for edge in block.edges:
                for phi, argument in zip(edge.target.phis, edge.arguments, strict=True):
                    self.phis[argument].append((block, edge.target, phi))

    def around(self, home: Block) -> tuple[set[Block], set[Block]]:
        """The blocks that can run before one, and those that follow it across a synchronisation."""
        if home not in self._around:
            later = _reached((edge.target for edge in home.edges), home)
            exits = (e.target for block in later if self.synchronising[block] for e in block.edges)
            self._around[home] = _reached([self.entry], home), _reached(exits, home)
        return self._around[home]

    def uses(self, home: Block, load: Node) -> list[_Use] | None:
        """Empty if it is used at once, and None if its value is too hard to follow."""
        carriers = [load]
        uses: list[_Use] = []
        for value in carriers:  # which grows as we go
            for block, user in self.users[value]:
                condition, *arms = user.inputs
                if user.op == "OpSelect" and condition.type is BOOL and condition is not value:
                    chosen = (way for way, arm in zip((1, 0), arms, strict=False) if arm is value)
                    uses += (_Use(block, user, (condition, bool(way))) for way in chosen)
                elif _only_computes(user):
                    carriers += [user] * (user not in carriers)
                elif block is home:
                    return []
                else:
                    uses.append(_Use(block, user))
            for block, target, phi in self.phis[value]:
                if block is not home and value.op != "OpPhi":
                    uses.append(_Use(block, block.exit))
                elif target is home or not self._stands_for(home, load, target, phi):
                    return None
                else:
                    carriers += [phi] * (phi not in carriers)
            if len(carriers) > _MOST_STEPS or len(uses) > _MOST_USES:
                return None
        return uses

    def _stands_for(self, home: Block, load: Node, target: Block, phi: Node) -> bool:
        """Whether every lane at a phi has made the load, or has itself moved the same bytes."""
        if target not in self.around(home)[0]:
            return True
        pointer = load.inputs[0]
        users = (user for _, user in self.users[pointer])
        moved = {user.inputs[-1] if user.op == "OpStore" else user for user in users}
        return pointer.function is None and moved.issuperset(self.sources(phi))

    def is_in_step(self, home: Block, load: Node, use: _Use) -> bool:
        """Whether nothing synchronises between a load and a use."""
        start, end, own = self.places[load], self.places[use.node], self.synchronising[home]
        if use.block is home:
            return start < end and not any(start < at < end for at in own)
        if any(at > start for at in own) or use.block in self.around(home)[1]:
            return False
        return not any(at < end for at in self.synchronising[use.block])


def witness_hoisted_loads(body: Body) -> None:
    loads = [(block, node) for block in body.blocks for node in block.nodes if _is_hoistable(node)]
    if not loads:
        return
    finder, witnesses = _Finder(body), defaultdict(list)
    for home, load in loads:
        uses = finder.uses(home, load) if len(body.blocks) <= _MOST_BLOCKS else None
        if uses and all(finder.is_in_step(home, load, use) for use in uses):
            load.mark = Mark.HOISTED
            for use in dict.fromkeys(uses):
                operands: list[Operand] = [load.type, load.inputs[0], *use.condition]
                witnesses[use.node].append(load.beside("Witness", VOID, operands))
        elif uses != []:
            load.mark = Mark.PERHAPS_HOISTED
    for block in body.blocks:
        *block.nodes, _ = (n for old in (*block.nodes, block.exit) for n in (*witnesses[old], old))
