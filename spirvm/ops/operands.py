"""Checks on a node's operands, for binders."""

from typing import TypeVar

from spirvm.ir import types
from spirvm.ir.ssa import Node
from spirvm.ir.types import Type, count_of, scalar_of

_T = TypeVar("_T", bound=Type)


def inputs(node: Node, number: int) -> list[Node]:
    """The first operands, which must be values."""
    first = node.operands[:number]
    values = [operand for operand in first if isinstance(operand, Node)]
    node.require(len(values) == number, "has an operand that is not a value")
    return values


def typed(node: Node, of: Type, kind: type[_T]) -> _T:
    """A type that belongs to the node, which must be of some kind."""
    if not isinstance(of, kind):
        raise node.invalid(f"has {of} where a type of the kind {kind.__name__} belongs")
    return of


def opaque(node: Node, of: Type, name: str) -> types.Opaque:
    """An object's type, such as Pipe."""
    if not isinstance(of, types.Opaque) or of.name != name:
        raise node.invalid(f"has {of} where an OpType{name} goes")
    return of


def component(node: Node, of: Type, kind: type[_T]) -> _T:
    """The component type of a scalar or a vector."""
    return typed(node, scalar_of(of), kind)


def alike(node: Node, number: int, kind: type[_T]) -> _T:
    """The component type of operands that all have the result's type."""
    node.require(all(operand.type == node.type for operand in inputs(node, number)))
    return component(node, node.type, kind)


def compared(node: Node, number: int, kind: type[_T]) -> _T:
    """The component type of equal operands, for a result with a bool a component."""
    first, *rest = inputs(node, number)
    node.require(all(operand.type == first.type for operand in rest))
    node.require(scalar_of(node.type) is types.BOOL and count_of(node.type) == count_of(first.type))
    return component(node, first.type, kind)


def constant(node: Node, position: int) -> int:
    """The value of an operand that must be an integer constant, such as an execution scope."""
    value = inputs(node, position + 1)[position].literal
    if value is None:
        raise node.unsupported(f"has an operand {position + 1} that is not a constant")
    return value
