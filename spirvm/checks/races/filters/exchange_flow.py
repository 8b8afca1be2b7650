"""Finds the plain reads whose value has no effect until a compare-exchange has confirmed it.

Every path from a read is followed. The value may be an exchange's comparator, go into the value
that this exchange stores, and decide whether to try it. Where the exchange succeeds, the value
was right. Where it fails, its result is known to differ, which settles the loop's own branch.
"""

from collections.abc import Iterator, Mapping
from enum import Enum, auto
from functools import lru_cache
from operator import eq
from typing import NamedTuple

from spirvm.checks.races import tuning
from spirvm.diagnostics.events import Scope
from spirvm.ir.analysis.accesses import CASTS, LIFETIME, STORES
from spirvm.ir.analysis.uses import closure
from spirvm.ir.program import Program
from spirvm.ir.ssa import Block, Edge, Node

_CONVERSIONS = ("OpUConvert", "OpSConvert", "OpExpectKHR")
_EQUAL = ("OpIEqual", "OpFOrdEqual", "OpFUnordEqual", "OpLogicalEqual")
_UNEQUAL = ("OpINotEqual", "OpFOrdNotEqual", "OpFUnordNotEqual", "OpLogicalNotEqual")


class _Is(Enum):
    READ = auto()  # the very bits that were read
    TAINTED = auto()  # anything else that depends on them
    STALE = auto()  # what depends on an earlier run of the read, which nothing can now confirm
    FOUND = auto()  # what a failed exchange found instead


_Fact = _Is | int | None  # a number is a known 0 or 1
_Facts = dict[Node, _Is | int]  # of values, and of what private variables hold
_DEPENDENT = (_Is.READ, _Is.TAINTED, _Is.STALE)
_REREAD: dict[_Fact, _Fact] = {_Is.READ: _Is.STALE, _Is.TAINTED: _Is.STALE, _Is.FOUND: None}


class _Escapes(Exception):
    """The value has an effect that no exchange has confirmed."""


class _State(NamedTuple):
    block: Block
    start: int  # among its nodes
    facts: frozenset[tuple[Node, _Is | int]]
    branch: Block | None  # one on the value, whose ways have not met before this block


def _uncast(node: Node) -> Node:
    while node.op in CASTS:
        node = node.inputs[0]
    return node


def _is_legacy_exchange(node: Node) -> bool:
    if node.op != "OpAtomicCompareExchange" or len(node.inputs) != 6:
        return False
    return (node.inputs[1].literal, node.inputs[2].literal) == (Scope.WORKGROUP, 0)


def _fact(facts: _Facts, node: Node) -> _Fact:
    literal = {"OpConstantTrue": 1, "OpConstantFalse": 0}.get(node.op, node.literal)
    return facts.get(node, literal if literal in (0, 1) else None)


def _mixed(*facts: _Fact) -> _Fact:
    """Of something that is made from others."""
    if _Is.STALE in facts:
        return _Is.STALE
    return _Is.TAINTED if _Is.READ in facts or _Is.TAINTED in facts else None


def _chosen(fact: _Fact) -> _Fact:
    """Of something that a branch on the value picks."""
    return fact if fact in _DEPENDENT else _Is.TAINTED


def _computed(node: Node, operands: list[_Fact]) -> _Fact:
    """Of a pure instruction."""
    op, known = node.op, [each for each in operands if isinstance(each, int)]
    if op in CASTS or (op in _CONVERSIONS and isinstance(operands[0], int)):
        return operands[0]
    if op == "OpSelect" and isinstance(operands[0], int):
        return operands[2 - operands[0]]
    if op in _EQUAL + _UNEQUAL and ({*operands} == {_Is.READ, _Is.FOUND} or len(known) == 2):
        return int((operands[0] == operands[1]) == (op in _EQUAL))
    if op == "OpLogicalNot" and known:
        return 1 - known[0]
    if op in ("OpLogicalAnd", "OpBitwiseAnd") and (0 in known or len(known) == 2):
        return min(known)
    if op == "OpLogicalOr" and (1 in known or len(known) == 2):
        return max(known)
    return _mixed(*operands)


def _set(facts: _Facts, node: Node, fact: _Fact) -> None:
    if fact is None:
        facts.pop(node, None)
    else:
        facts[node] = fact


def _private_variables(program: Program) -> dict[Node, Node]:
    """By each pointer to them, those that are only loaded and stored, as a union is at -O0."""
    found: dict[Node, Node] = {}

    def derived(pointer: Node) -> list[Node]:
        users = program.uses.users(pointer)
        return [user for user in users if user.op in CASTS or user.op.endswith("AccessChain")]

    def is_accessed(pointer: Node, user: Node) -> bool:
        if user.op == "OpStore":
            return user.inputs[1] is not pointer
        return user.op in ("OpLoad", *STORES, *LIFETIME) or user in derived(pointer)

    for variable in program.variables:
        pointers = [*closure(list[Node]([variable]), derived)]
        if all(is_accessed(each, user) for each in pointers for user in program.uses.users(each)):
            found |= dict.fromkeys(pointers, variable)
    return found


class _Flow:
    """The paths from one read."""

    def __init__(self, program: Program, variables: Mapping[Node, Node], read: Node) -> None:
        self.program, self.variables, self.read = program, variables, read
        self.sizes: dict[Node, int] = {
            variable: variable.held.size for variable in program.variables
        }
        self.home = program.uses.block_of[read]
        self.loop = program.loop_of[program.position[self.home]] or range(0)
        self.exchanges: set[Node] = set()

    def follow(self) -> None:
        """From the start of the read's loop, which shows what its flags are at first."""
        program, work = self.program, [_State(self.home, 0, frozenset(), None)]
        if self.loop:
            work = [
                self._enter(edge, {}, None)
                for block, at in program.position.items()
                for edge in block.edges
                if at not in self.loop and program.position[edge.target] in self.loop
            ]
        seen = set(work)
        while work:
            for state in self._run(work.pop()):
                is_open = state.branch or any(fact in _DEPENDENT for _, fact in state.facts)
                if state not in seen and (is_open or program.position[state.block] in self.loop):
                    seen.add(state)
                    work.append(state)
            if len(seen) > tuning.EXCHANGE_STATES:
                raise _Escapes

    def _run(self, state: _State) -> Iterator[_State]:
        block, facts = state.block, dict(state.facts)
        branch = None if state.branch and self._rejoins(state.branch, block) else state.branch
        for at, node in enumerate(block.nodes[state.start :], state.start):
            if _is_legacy_exchange(node) and self._is_tested_by(node, facts, state.branch):
                self.exchanges.add(node)
                branch, compares = None, facts.get(node.inputs[5]) is _Is.READ
                facts.pop(node, None)
                if compares:
                    left = {n: f for n, f in facts.items() if f is _Is.STALE or isinstance(f, int)}
                    yield _State(block, at + 1, frozenset(left.items()), None)  # it succeeds
                    facts[node] = _Is.FOUND
            else:
                self._step(node, facts, branch is not None)
        edges = block.edges
        if len(edges) > 1:
            condition = _fact(facts, block.exit.inputs[0])
            if condition is _Is.STALE:
                raise _Escapes
            if condition in _DEPENDENT:
                branch = branch or block
            elif isinstance(condition, int) and block.exit.op == "OpBranchConditional":
                edges = [edges[1 - condition]]
        yield from (self._enter(edge, facts, branch) for edge in edges)

    def _is_tested_by(self, exchange: Node, facts: _Facts, branch: Block | None) -> bool:
        pointer, *_, value, comparator = (facts.get(each) for each in exchange.inputs)
        if pointer in _DEPENDENT or value is _Is.STALE:
            return False
        if comparator is _Is.READ:
            return True
        # A look at a lock only decides whether to try it.
        is_apart = value not in _DEPENDENT and comparator not in _DEPENDENT
        return branch is not None and is_apart and self.has_its_address(exchange)

    def has_its_address(self, exchange: Node) -> bool:
        """Whether the code shows it: at -O0, by computing the same thing twice."""

        def operands(pair: tuple[Node, Node]) -> Iterator[tuple[Node, Node]]:
            inputs = (map(_uncast, each.inputs) for each in pair)
            return zip(*inputs, strict=False) if pair[0] is not pair[1] else iter(())

        pointers = _uncast(exchange.inputs[0]), _uncast(self.read.inputs[0])
        return all(self._agree(*pair) for pair in closure([pointers], operands))

    def _agree(self, a: Node, b: Node) -> bool:
        """Provided that their inputs do. A value that a loop computes could be of another round."""
        program = self.program
        if a is b:
            block = program.uses.block_of.get(a, self.home)
            return block is self.home or not program.loop_of[program.position[block]]
        effects = program.effects.get(a)
        if not effects or not effects.pure or effects.loads or not a.operands:
            return False
        forms = ([x.type if isinstance(x, Node) else x for x in n.operands] for n in (a, b))
        return (a.op, a.type, a.decorations) == (b.op, b.type, b.decorations) and eq(*forms)

    def _step(self, node: Node, facts: _Facts, is_conditional: bool) -> None:
        inputs, effects = node.inputs, self.program.effects[node]
        operands = [None if each in self.sizes else _fact(facts, each) for each in inputs]
        if effects.pure and not effects.loads:
            _set(facts, node, _computed(node, operands))
            return
        variable = self.variables.get(inputs[0]) if inputs else None
        if variable and node.op in STORES and operands[0] not in _DEPENDENT:
            self._store(node, variable, facts, is_conditional)
        elif variable and node.op in LIFETIME:
            facts.pop(variable, None)
        elif any(each in _DEPENDENT for each in operands):
            raise _Escapes
        elif node is self.read:  # again, perhaps
            for each, fact in [*facts.items()]:
                _set(facts, each, _REREAD.get(fact, fact))
            facts[node] = _Is.READ
        elif node.op == "OpLoad":
            _set(facts, node, self._held(facts, variable, node.type.size))
        elif is_conditional and node.op not in LIFETIME:
            raise _Escapes
        elif any(facts.get(self.variables.get(each, node)) in _DEPENDENT for each in inputs):
            raise _Escapes  # it copies a variable
        else:
            facts.pop(node, None)

    def _held(self, facts: _Facts, variable: Node | None, size: int | None) -> _Fact:
        if variable is None or variable not in facts:
            return None
        if size == self.sizes[variable]:
            return facts[variable]
        return _mixed(facts[variable])

    def _store(self, store: Node, variable: Node, facts: _Facts, is_conditional: bool) -> None:
        _, source, *rest = store.inputs
        size: int | None = source.type.size
        fact = _fact(facts, source)
        if store.op != "OpStore":
            if any(
                facts.get(each) in _DEPENDENT for each in (source, *rest) if each not in self.sizes
            ):
                raise _Escapes
            size = rest[0].literal if rest else None
            fact = self._held(facts, self.variables.get(source), size)
        if size != self.sizes[variable]:
            fact = _mixed(fact, facts.get(variable))
        _set(facts, variable, _chosen(fact) if is_conditional else fact)

    def _between(self, branch: Block, end: Block) -> list[Block]:
        def following(block: Block) -> list[Block]:
            return [edge.target for edge in block.edges if edge.target is not end]

        return [*closure([branch], following)]

    def _rejoins(self, branch: Block, block: Block) -> bool:
        """Whether every way from a branch to the kernel's end leads through another block."""
        return block is not branch and all(each.edges for each in self._between(branch, block))

    def _enter(self, edge: Edge, facts: _Facts, branch: Block | None) -> _State:
        target, liveness = edge.target, self.program.liveness
        live = {liveness.values[n] for n in liveness.live[self.program.position[target]]}
        after = {node: fact for node, fact in facts.items() if node in live or node in self.sizes}
        sources = self._between(branch, target) if branch and target.phis else []
        ways = [way for block in sources for way in block.edges if way.target is target]
        for at, (phi, argument) in enumerate(zip(target.phis, edge.arguments, strict=True)):
            fact = _fact(facts, argument)
            is_chosen = any(way.arguments[at] is not argument for way in ways)
            _set(after, phi, _chosen(fact) if is_chosen else fact)
        return _State(target, 0, frozenset(after.items()), branch)


@lru_cache(maxsize=16)
def tested_reads(program: Program) -> dict[Node, list[Node]]:
    """Each such read, with those of its exchanges that may have another address."""
    exchanges = [node for node in program.effects if _is_legacy_exchange(node)]
    variables = _private_variables(program)
    loads = [n for n in program.effects if n.op == "OpLoad" and n.inputs[0] not in variables]
    stored = [
        n.inputs[1] for n in program.effects if n.op == "OpStore" and n.inputs[0] in variables
    ]

    def copied(node: Node) -> list[Node]:
        if node.op == "OpLoad":
            return stored if node.inputs[0] in variables else []
        return [*program.uses.sources(node)] if node.op in ("OpPhi", "OpSelect", *CASTS) else []

    compared = set(closure((exchange.inputs[5] for exchange in exchanges), copied))
    pointers = {_uncast(exchange.inputs[0]) for exchange in exchanges}
    witnesses = [node for node in program.effects if node.op == "Witness"]
    found: dict[Node, list[Node]] = {}
    for read in loads:
        if read not in compared and _uncast(read.inputs[0]) not in pointers:
            continue
        flow = _Flow(program, variables, read)
        try:
            flow.follow()
        except _Escapes:
            continue
        if flow.exchanges:
            # A load that an optimiser may have hoisted is announced where it is used.
            same = [
                node for node in witnesses if (node.index, node.call) == (read.index, read.call)
            ]
            unsure = [node for node in flow.exchanges if not flow.has_its_address(node)]
            found |= dict.fromkeys([read, *same], unsure)
    return found
