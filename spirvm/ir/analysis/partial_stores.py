"""Compilers store a vector's component or a bit-field by loading the whole and storing it back."""

from spirvm.ir.analysis.uses import Uses, closure
from spirvm.ir.ssa import Node
from spirvm.ir.types import Vector

INSERTS = ("OpCompositeInsert", "OpVectorInsertDynamic", "OpVectorShuffle")


def _replaces_a_part(node: Node, uses: Uses) -> bool:
    if node.op == "OpBitwiseOr":
        return any(each.op == "OpBitwiseAnd" for each in node.inputs)
    if node.op == "OpBitwiseAnd":
        users = uses.users(node)
        is_masked = any(each.literal is not None for each in node.inputs)
        return is_masked and all(user.op == "OpBitwiseOr" for user in users)
    return node.op in INSERTS


def _address(pointer: Node) -> Node:
    while pointer.op == "OpBitcast":
        pointer = pointer.inputs[0]
    return pointer


def is_part_of_a_store(load: Node, uses: Uses) -> bool:
    """Whether all that happens to its value is that it goes back, with some parts replaced."""
    if load.op != "OpLoad":
        return False
    _, *users = closure([load], uses.users)
    if not users:  # where every component is replaced
        return isinstance(load.type, Vector)
    return any(user.op == "OpStore" for user in users) and all(
        _address(user.inputs[0]) is _address(load.inputs[0]) and user.inputs[1] is not load
        if user.op == "OpStore"
        else _replaces_a_part(user, uses)
        for user in users
    )
