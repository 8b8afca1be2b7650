"""A kernel with all of its module's instructions, including those that the engine never runs.

The engine inlines calls, joins blocks and turns variables into values, so a line such as `x = 1;`
leaves it nothing to do. Here those instructions are put back, in a second program with the same
blocks, and the debugger carries them out beside the engine's. The launch itself stays as it is.
"""

from collections import defaultdict
from collections.abc import Iterator
from copy import copy
from functools import cached_property
from typing import NamedTuple

from spirvm.diagnostics.demangler import demangled
from spirvm.diagnostics.names import function_name
from spirvm.engine.probe import Planned
from spirvm.ir.analysis.flow import incoming
from spirvm.ir.decode.debug_frames import Frame, SourceMap
from spirvm.ir.decode.debug_records import Cursor
from spirvm.ir.module import Module
from spirvm.ir.passes.inline import callee_of, reached
from spirvm.ir.program import Program, prepare
from spirvm.ir.ssa import Activation, Block, Body, Call, Edge, Function, Node, Variable
from spirvm.ir.types import VOID

_JUMPS = ("OpBranch", "OpReturn", "OpReturnValue")
# What spirvm adds for a declaration has that declaration's position.
_BOOKKEEPING = frozenset(
    "OpVariable OpFunction OpFunctionParameter OpLifetimeStart OpLifetimeStop".split()
)


class Move(NamedTuple):
    """A load or a store of a promoted variable."""

    target: Node
    source: Node | None  # None leaves it with no value


def _stand_in(node: Node) -> Node:
    """It has no operands, so that passes and analyses make nothing of it."""
    stand_in = node.beside("OpNop", VOID)
    stand_in.original = node.original
    return stand_in


def _promoted_accesses(
    module: Module, function: Function, moves: dict[Node, Move]
) -> dict[Block, list[Node]]:
    """The loads and stores that promotion removed, in order. Each is added to `moves`."""
    body, declared = module.body(function), module.declared
    stores = {each.position: each for each in body.assignments if each.position}
    blocks = {label: block for block in body.blocks for label in block.labels}
    found: dict[Block, list[Node]] = defaultdict(list)
    cursor, block = Cursor(declared.debug), None
    for position in function.span:
        instruction = declared.instructions[position]
        if instruction.op in Cursor.OPS:
            cursor.follow(instruction)
        elif instruction.op == "OpLabel":
            cursor.end_block()
            block = blocks.get(instruction.result_id)
        elif position in stores:
            variable, home, _, value = stores[position]
            store = Node("OpStore", VOID, [variable, body.final(value)])
            store.index, store.function = position, function
            store.line, store.scope = cursor.line, cursor.scope
            found[home].append(_stand_in(store))
            value = store.inputs[1]
            moves[store] = Move(variable, None if value.op == "Unwritten" else value)
        elif instruction.op == "OpLoad" and block:
            load, pointer = body.decoded[instruction.result_id], instruction.operands[0]
            if load in body.replaced and (source := body.decoded.get(pointer)) in body.promoted:
                found[block].append(_stand_in(load))
                moves[load] = Move(load, body.promoted[source])
    return found


def _restored(module: Module, function: Function, moves: dict[Node, Move]) -> Body:
    old, accesses = module.body(function), _promoted_accesses(module, function, moves)
    blocks = {block: Block(block.exit, block.labels) for block in old.blocks}
    for block, new in blocks.items():
        waiting = accesses[block][::-1]
        for node in block.nodes:
            while waiting and waiting[-1].index < node.index:
                new.nodes.append(waiting.pop())
            new.nodes += [_stand_in(node), node] if callee_of(node) else [node]
        new.nodes += reversed(waiting)
        if block.exit.op in _JUMPS:
            new.nodes.append(_stand_in(block.exit))
        new.phis = block.phis
        new.edges = [Edge(blocks[edge.target], edge.arguments) for edge in block.edges]
    body = copy(old)
    body.blocks, body.promoted, body.assignments = [*blocks.values()], {}, []
    body.variables = [*old.variables, *dict.fromkeys(old.promoted.values())]
    body.replaced = old.replaced | {p: v for p, v in old.promoted.items() if p is not v}
    return body


class Level(NamedTuple):
    """One frame of a stack, and its line."""

    frame: tuple[Call | None, int]  # the call that spirvm inlined, and one that the compiler did
    file: str | None
    line: int | None


class Point:
    """An instruction of the kernel, in one path of calls, before which a launch can stop."""

    def __init__(self, program: "SourceProgram", node: Node, block: Block, at: int) -> None:
        self.program, self.node, self.block, self.at = program, node, block, at
        self.is_hidden = False  # from `stepi` too

    @property
    def is_statement(self) -> bool:
        """Whether `step` and breakpoints see it."""
        return not self.is_hidden and bool(self.node.line or not self.program.has_lines)

    @cached_property
    def move(self) -> Move | None:
        """What the debugger must do here in the engine's place."""
        node, program = self.node, self.program
        if node.op == "OpLifetimeStart" and node.inputs[0] in program.promoted:
            return Move(node.inputs[0], None)
        if node.op != "OpNop" or not (move := program.moves.get(node.original)):
            return None
        target, source = (each and program.source.copy(each, node.call) for each in move)
        return Move(target, source) if target else None

    @cached_property
    def stack(self) -> list[Activation]:
        """The innermost first."""
        return self.node.stack()

    @cached_property
    def frames(self) -> list[Frame]:
        return self.program.source.frames(self.node)

    @cached_property
    def path(self) -> tuple[Level, ...]:
        """The outermost first."""
        return tuple(
            Level((node.call, at.id if scope and (at := scope.inlined_at) else 0), *site[4:6])
            for site, node, scope in reversed(self.stack)
        )

    @cached_property
    def own_path(self) -> tuple[Level, ...]:
        """As far as the last frame in the user's own source. Empty if there is none."""
        sites = (each.site for each in self.stack)
        frame = next((at for at, s in enumerate(sites) if s.line and not s.is_in_library), None)
        return () if frame is None else self.path[: len(self.path) - frame]

    @property
    def own_frame(self) -> int:
        return len(self.path) - len(self.own_path or self.path)

    def _earlier(self) -> Iterator[tuple[Level, ...]]:
        """The paths of the statements that can come just before."""
        points, seen = self.program.points, set[Block]()
        work = [(self.block, points[self.block][: self.at])]
        for block, before in work:
            if last := next((each for each in reversed(before) if each.is_statement), None):
                yield last.path
            elif sources := {source for source, _ in self.program.into[block]}:
                work += ((source, points[source]) for source in sources - seen)
                seen |= sources
            else:
                yield ()

    @cached_property
    def entered(self) -> tuple[int, int]:
        """The levels of `path` from which on a line begins here, and from which a function does."""
        line = function = len(self.path)
        for earlier in self._earlier() if self.is_statement else ():
            for at, level in enumerate(self.path):
                if at >= len(earlier) or earlier[at].frame != level.frame:
                    function = min(function, at)
                if at >= len(earlier) or earlier[at] != level:
                    line = min(line, at)
        return line, function


class SourceProgram:
    def __init__(self, plan: Planned) -> None:
        self.plan, original = plan, plan.program.module
        functions = reached(original, original.function(plan.program.kernel.function))
        self.module = module = copy(original)
        self.moves: dict[Node, Move] = {}  # in the terms of each function's own body
        module._bodies = {each: _restored(original, each, self.moves) for each in functions}
        self.program = program = prepare(module, plan.program.kernel)
        self.source, self.into = SourceMap(module, program.body), incoming(program.blocks)
        promoted = {v for each in functions for v in original.body(each).promoted.values()}
        self.promoted = {each for each in program.body.variables if each.original in promoted}
        kept = (each for each in program.body.variables if each not in self.promoted)
        self.real_variables: dict[Node, Variable] = dict(
            zip(kept, plan.program.body.variables, strict=True)
        )
        self.points = {block: [*self._points(block)] for block in program.blocks}
        self._hide(functions)
        self.has_lines = any(point.node.line for point in self.all_points())

    def _points(self, block: Block) -> Iterator[Point]:
        nodes = block.nodes if block.exit.op in _JUMPS else [*block.nodes, block.exit]
        return (Point(self, node, block, at) for at, node in enumerate(nodes))

    def all_points(self) -> Iterator[Point]:
        return (point for points in self.points.values() for point in points)

    @cached_property
    def function_names(self) -> dict[str, str]:
        """By symbol. One question to the demangler is far quicker than many."""
        symbols = {each.site.function for point in self.all_points() for each in point.stack}
        demangled(symbols)
        return {symbol: function_name(symbol) for symbol in symbols}

    def _hide(self, functions: list[Function]) -> None:
        """A function starts after its parameters have been stored, and a kernel inside its
        wrappers."""
        instructions, prologue, wrappers = self.module.declared.instructions, set[int](), set()
        for function in functions:
            body = self.module.body(function)
            unstored = {each.id for each in body.parameters}
            variables = {each.id for each in body.variables}
            for position in function.span:
                op, operands = instructions[position].op, instructions[position].operands
                if op == "OpStore" and operands[0] in variables and operands[1] in unstored:
                    unstored.remove(operands[1])
                    prologue.add(position)
            callees = filter(None, map(callee_of, body.nodes()))
            if any(callee.source_name == function.source_name for callee in callees):
                wrappers.add(function)
        for points in self.points.values():
            shown = -1  # several nodes may do the work of one instruction
            for point in points:
                node = point.node
                point.is_hidden = (
                    instructions[node.index].op in _BOOKKEEPING
                    or node.index in prologue
                    or node.function in wrappers
                    or node.op == "Witness"
                    or node.index == shown
                )
                shown = shown if point.is_hidden else node.index

    def is_restored(self, node: Node) -> bool:
        return node.op == "OpNop" or any(each in self.promoted for each in node.inputs[:1])

    def pair(self, real: Program) -> tuple[dict[Block, Block], dict[Node, Point]]:
        """Ours for each block and node of the engine's program, which a replay may build anew."""
        blocks = dict(zip(real.blocks, self.program.blocks, strict=True))
        points: dict[Node, Point] = {}
        for theirs, ours in blocks.items():
            shared = (
                p for p in self.points[ours][: len(ours.nodes)] if not self.is_restored(p.node)
            )
            points.update(zip(theirs.nodes, shared, strict=True))
        return blocks, points
