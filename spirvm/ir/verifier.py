"""Checks that a pass left a body well formed. The tests run it after every pass."""

from collections.abc import Iterator, Sequence
from weakref import WeakSet

from spirvm.ir.analysis.flow import incoming, reachable
from spirvm.ir.listing import listing
from spirvm.ir.module import Module
from spirvm.ir.ssa import Block, Body, Function, Node

_EDGES = {"OpBranch": 1, "OpBranchConditional": 2}
_ENDS = ("OpReturn", "OpReturnValue", "OpUnreachable")
_MOST_LINES = 200
# Those whose own code uses a value that is not defined on every path, which is no fault of a pass.
_not_in_ssa: WeakSet[Module] = WeakSet()


def _dominated(blocks: Sequence[Block]) -> dict[Block, range]:
    """Numbers for blocks in reverse postorder: one dominates those whose start is in its range."""
    place, into = {block: at for at, block in enumerate(blocks)}, incoming(blocks)
    parent, before = {0: 0}, None
    while parent != before:  # Cooper, Harvey and Kennedy's iteration
        before = dict(parent)
        for at, block in enumerate(blocks[1:], 1):
            found, *others = (place[source] for source, _ in into[block] if place[source] in parent)
            for other in others:
                while found != other:
                    found, other = parent[max(found, other)], min(found, other)
            parent[at] = found
    sizes = [1] * len(blocks)
    for at in range(len(blocks) - 1, 0, -1):
        sizes[parent[at]] += sizes[at]
    free, ranges = {0: 1}, {blocks[0]: range(sizes[0])}
    for at, block in enumerate(blocks[1:], 1):
        ranges[block] = range(free[parent[at]], free[parent[at]] + sizes[at])
        free[at], free[parent[at]] = ranges[block].start + 1, ranges[block].stop
    return ranges


def _early_uses(body: Body, blocks: Sequence[Block]) -> Iterator[str]:
    dominated = _dominated(blocks)
    home = {node: block for block in blocks for node in block.all_nodes()}
    given = {*body.parameters, *body.variables}
    for block in blocks:
        made, here = set(block.phis), dominated[block].start
        for user in (*block.nodes, block.exit):
            for value in block.exit_values() if user is block.exit else user.inputs:
                if value.function is None or value in made or value in given:
                    continue
                if value not in home or home[value] is block or here not in dominated[home[value]]:
                    yield f"{user} uses {value}, which is not defined on every path to it"
            made.add(user)


def _malformed(blocks: Sequence[Block], step: str) -> Iterator[str]:
    seen: set[Node] = set()
    for block in blocks:
        exit, count = block.exit, len(block.edges)
        if not (count if exit.op == "OpSwitch" else count == _EDGES.get(exit.op, 0)):
            yield f"{exit} has {count} edges"
        if not count and exit.op not in _ENDS:
            yield f"{exit} ends a block"
        if len({edge.target for edge in block.edges}) < count:
            yield f"{exit} has two edges to one block"
        for edge in block.edges:
            if [each.type for each in edge.arguments] != [phi.type for phi in edge.target.phis]:
                yield f"{exit} has an edge whose arguments do not match its target's phis"
        for node in (*block.phis, *block.nodes):
            if node in seen:
                yield f"{node} is in two places"
            seen.add(node)
        for node in block.nodes:
            if node.op in ("OpPhi", "Pending"):
                yield f"{node} is among a block's instructions"
            if node.op == "OpFunctionPointerCallINTEL" and step == "schedule":
                yield f"{node} was not made a switch"
            if node.op == "OpFunctionCall" and step not in ("decode", "mark_assertions"):
                callee = node.operands[0]
                if not (isinstance(callee, Function) and callee.defined):
                    yield f"{node} calls an import"
                elif step == "schedule":
                    yield f"{node} was not inlined"


def verify(module: Module, body: Body, step: str) -> None:
    """Raises AssertionError. It fits `Module.after_pass`."""
    blocks = reachable(body.blocks[0])
    problem = next(_malformed(blocks, step), None)
    if not problem and module not in _not_in_ssa:
        problem = next(_early_uses(body, blocks), None)
        if problem and step == "decode":
            _not_in_ssa.add(module)
            return
    if problem:
        text = "\n".join(listing(body).split("\n")[:_MOST_LINES])
        raise AssertionError(f"after {step}, {problem}\n{text}")
