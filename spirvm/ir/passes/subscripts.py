"""Makes an access check the indexes that led to it against their arrays' lengths.

Before the access goes `Subscript(array, pointer, *indexes)`: the indexes must add up to a position
in the array. An address alone is never at fault, so one past the end is fine.

Only unoptimised code shows what the source subscripted. A walk from the access towards the
allocation stops at a cast to another type, a phi, a load, and arithmetic on a pointer to anything
but an element of a struct's member: `(&tile[0][0])[i]` is the usual way to see an array flat.
"""

from collections.abc import Iterator

from spirvm.ir import types
from spirvm.ir.analysis.accesses import CASTS, Link, Move, links, moves
from spirvm.ir.producers.table import Allowance
from spirvm.ir.ssa import Body, Node, Operand, Variable

_MOST_STEPS = 64


def _path(pointer: Node) -> tuple[list[Link], Node]:
    """The links that make a pointer, the last first, and what they start from."""
    path: list[Link] = []
    for _ in range(_MOST_STEPS):
        if pointer.op not in CASTS or not pointer.inputs:
            found = links(pointer)
            if not found or not pointer.function or pointer.is_allowed(Allowance.FOLDED_ADDRESSES):
                break
            path += (link for link in reversed(found) if link.within or link.by.literal != 0)
        pointer = pointer.inputs[0]
    return path, pointer


def _may_be_flexible(outer: Link | None) -> bool:
    """Whether an array of one element may end its struct. Compilers spell padding as bytes."""
    if outer is None or not isinstance(outer.within, types.Struct):
        return outer is None or outer.within is None or outer.within.count <= 1
    later = outer.within.members[(outer.by.literal or 0) + 1 :]
    return all(member.alignment == 1 for member in later[:1]) and len(later) < 2


def _subscripts(pointer: Node, size: int) -> Iterator[tuple[types.Array, list[Node]]]:
    path, root = _path(pointer)
    if path and size == 1 < path[0].gives.size:
        return
    added: list[Node] = []
    for at, link in enumerate(path):
        if at and link.gives != (path[at - 1].within or path[at - 1].gives):
            return
        array, outer = link.within, path[at + 1] if at + 1 < len(path) else None
        if array is None:
            added.append(link.by)
            continue
        if outer and outer.gives != array:
            outer = None
        is_member = outer and isinstance(outer.within, types.Struct) and outer.node is not link.node
        if added and not (isinstance(array, types.Array) and is_member and link.gives.size > 1):
            return
        if isinstance(array, types.Array):
            if array.count == 0 or (array.count == 1 and _may_be_flexible(outer)):
                return
            is_whole = link is path[-1] and isinstance(root, Variable) and root.held == array
            is_inside = not added and link.by.literal is not None and link.by.literal < array.count
            if not is_whole and not is_inside:
                yield array, [link.by, *added]
        added = []


def _size(node: Node, move: Move) -> int | None:
    """None where the source may have taken an address for more than one element, or for none."""
    if node.op == "OpCopyMemorySized":
        path, _ = _path(move.pointer)
        size = node.inputs[-1].literal
        return size if path and size == path[0].gives.size else None
    if node.op == "OpCopyMemory" and isinstance(of := move.pointer.type, types.Pointer):
        return of.pointee.size
    return None if move.type is None or node.op == "OpGroupAsyncCopy" else move.type.size


def check_subscripts(body: Body) -> None:
    for block in body.blocks:
        nodes, block.nodes = block.nodes, []
        for node in nodes:
            for move in () if node.is_allowed(Allowance.FOLDED_ADDRESSES) else moves(node):
                if size := _size(node, move):
                    action = "read" if not move.writes else "update" if move.reads else "write"
                    for array, indexes in _subscripts(move.pointer, size):
                        operands: list[Operand] = [array, size, action, move.pointer, *indexes]
                        block.nodes.append(node.guard("Subscript", operands))
            block.nodes.append(node)
