"""Follows each value that is decorated Uniform or UniformId with an instruction that checks it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from spirvm.diagnostics.events import Scope
from spirvm.ir.ssa import Body, Node
from spirvm.ir.types import VOID

if TYPE_CHECKING:
    from spirvm.ir.module import Module


def _checks(module: "Module", node: Node) -> Iterator[Node]:
    """A scope wider than a work-group is checked within each."""
    id = node.decoration("UniformId")
    scope = Scope.SUBGROUP if id is None else max(module.integer(id), Scope.WORKGROUP)
    if (id or "Uniform" in node.decorations) and scope <= Scope.SUBGROUP and node.type.leaves:
        yield node.beside("AssumeUniform", VOID, [node, int(scope)])


def check_uniform_values(module: "Module", body: Body) -> None:
    for block in body.blocks:
        nodes = [check for phi in block.phis for check in _checks(module, phi)]
        for node in block.nodes:
            nodes += node, *_checks(module, node)
        block.nodes = nodes
