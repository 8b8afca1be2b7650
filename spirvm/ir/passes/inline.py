"""Expands a kernel's calls, so that a position in its one graph is also a call path."""

from collections.abc import Iterator
from functools import cache, partial
from typing import TYPE_CHECKING

from spirvm.diagnostics import Unsupported, limits
from spirvm.diagnostics.room import expect_instructions
from spirvm.diagnostics.text import quoted
from spirvm.ir.analysis.flow import join_chains, reachable
from spirvm.ir.passes.indirect_calls import switch_calls
from spirvm.ir.passes.promises import makes_promises
from spirvm.ir.ssa import Block, Body, Call, Edge, Function, Node, Variable
from spirvm.ir.types import VOID, Pointer

if TYPE_CHECKING:
    from spirvm.ir.module import Module


def callee_of(node: Node) -> Function | None:
    """The function that a node calls, if the module defines it."""
    if node.op == "OpFunctionCall" and (callee := node.operand(0, Function)).defined:
        return callee
    return None


def reached(module: "Module", entry: Function) -> list[Function]:
    """The functions that `entry` reaches, callees first. Refuses recursion and blow-up."""
    sizes: dict[Function, tuple[int, int]] = {}  # expanded size, depth of calls
    path: list[Function] = []

    def measure(function: Function) -> tuple[int, int]:
        if function in path:
            cycle = [*path[path.index(function) :], function]
            names = " calls ".join(quoted(member.name) for member in cycle)
            raise Unsupported(f"recursion is not allowed in OpenCL: {names}")
        if function not in sizes:
            limits.CALL_DEPTH.check(len(path))
            path.append(function)
            size = depth = 0
            for node in module.body(function).nodes():
                size += 1
                if callee := callee_of(node):
                    inner_size, inner_depth = measure(callee)
                    size, depth = size + inner_size, max(depth, inner_depth + 1)
                    limits.EXPANSION.check(size)  # before another callee is decoded
            limits.EXPANSION.check(size)
            limits.CALL_DEPTH.check(depth)
            sizes[function] = size, depth
            path.pop()
        return sizes[function]

    measure(entry)
    return list(sizes)


def _copy(node: Node, call: Call | None = None) -> Node:
    copy: Node
    if isinstance(node, Variable):
        assert isinstance(node.type, Pointer)
        copy = variable = Variable.like(node, node.type)
        variable.space, variable.held = node.space, node.held
    else:
        copy = node.beside(node.op, node.type, node.operands)
    copy.decorations, copy.original, copy.call = node.decorations, node.original, call
    copy.mark = node.mark
    return copy


def _is_own_call(call: Call | None) -> bool:
    """Whether the source has it. The wrappers around a kernel have its name and its parameters."""
    if call is None or call.node.function is None:
        return False
    return not call.callee.name or call.callee.source_name != call.node.function.source_name


class _Inliner:
    def __init__(self, module: "Module", flat: Body) -> None:
        self.module, self.flat, self.size = module, flat, 0

    def instantiate(
        self, function: Function, arguments: list[Node], call: Call | None, after: Block | None
    ) -> Block:
        """Copy a function's blocks, returning to `after`. Gives the first."""
        body = self.module.body(function)
        expect_instructions(len(function.span))
        nodes = {node: _copy(node, call) for node in (*body.variables, *body.nodes())}
        self.size += len(nodes) - len(body.variables)
        limits.EXPANSION.check(self.size)  # which `reached` cannot foresee for indirect calls
        nodes.update(zip(body.parameters, arguments, strict=True))
        promising = [*filter(makes_promises, body.parameters)] if _is_own_call(call) else []
        for parameter in promising:
            copy = _copy(parameter, call)
            copy.op, copy.operands, nodes[parameter] = "OpCopyObject", [nodes[parameter]], copy
        blocks = {block: Block(nodes[block.exit], block.labels) for block in body.blocks}
        for old, new in blocks.items():
            new.phis = [nodes[phi] for phi in old.phis]
            new.nodes = [nodes[node] for node in old.nodes]
            new.edges = [
                Edge(blocks[edge.target], [nodes.get(value, value) for value in edge.arguments])
                for edge in old.edges
            ]
            for node in (*new.nodes, new.exit):
                node.operands = [
                    nodes.get(each, each) if isinstance(each, Node) else each
                    for each in node.operands
                ]
            if after and new.exit.op in ("OpReturn", "OpReturnValue"):
                new.jump(after, new.exit.inputs)
        variables = [v for old in body.variables if isinstance(v := nodes[old], Variable)]
        self.flat.variables += variables
        entry = blocks[body.blocks[0]]
        entry.nodes[:0] = map(nodes.__getitem__, promising)
        if after:
            entry.nodes[:0] = _markers("OpLifetimeStart", variables)
            after.nodes[:0] = _markers("OpLifetimeStop", variables)
        for block in blocks.values():
            self.expand_calls(block)
        return entry

    def expand_calls(self, block: Block) -> None:
        nodes, block.nodes = block.nodes, []
        for node in nodes:
            callee = callee_of(node)
            if callee is None:
                block.nodes.append(node)
                continue
            after = Block(block.exit)
            after.edges = block.edges
            call = Call(node, callee)
            if node.type is not VOID:
                node.op, node.operands = "OpPhi", []
                after.phis = [node]
            block.jump(self.instantiate(callee, call.arguments, call, after))
            block = after


def _markers(op: str, variables: list[Variable]) -> Iterator[Node]:
    return (variable.beside(op, VOID, [variable, 0]) for variable in variables)


def flatten(module: "Module", entry: Function) -> Body:
    """One body with no calls but those to imports. `reached` must have accepted the entry."""
    flat = Body([_copy(parameter) for parameter in module.body(entry).parameters])
    inliner, reach = _Inliner(module, flat), cache(partial(reached, module))
    start = inliner.instantiate(entry, flat.parameters, None, None)
    while True:
        aliases: dict[Node, Node] = {}
        flat.blocks = join_chains(reachable(start), aliases)
        flat.substitute(aliases)
        # Indirect calls come last, when it is plain which pointers are constants.
        if not (arms := [a for block in flat.blocks for a in switch_calls(module, block, reach)]):
            return flat
        for arm in arms:
            inliner.expand_calls(arm)
