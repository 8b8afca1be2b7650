"""Finds the code of an instruction."""

from functools import cache
from importlib import import_module

from spirvm.ir.decode.structural import STRUCTURAL
from spirvm.ir.ssa import Node
from spirvm.ir.types import CooperativeMatrix
from spirvm.ops.code import Binder, Code, Declaration

# Imported in turn until one declares the instruction, so a kernel pays only for what it uses.
FAMILIES = (
    "arithmetic.integer",
    "arithmetic.comparison",
    "arithmetic.division",
    "arithmetic.floating",
    "arithmetic.logical",
    "arithmetic.conversion",
    "composite",
    "memory.pointers",
    "memory.variables",
    "built_ins",
    "memory.guards",
    "groups.barriers",
    "arithmetic.rounding",  # the first that needs extinst
    "arithmetic.std",
    "memory.vectors",
    "atomics.instructions",
    "printf",
    "arithmetic.bits",
    "arithmetic.extended",
    "arithmetic.dot",
    "hints",
    "assertions",
    "library_faults",
    "groups.arithmetic",
    "groups.moves",
    "groups.ballots",
    "groups.blocks",
    "memory.async_copies",
    "images.instructions",
    "images.blocks",
    "pipes.instructions",
    "enqueue.instructions",
    "enqueue.queries",
    "groups.cooperative_matrices",
    "arithmetic.bfloat16",
    "memory.stack",
    "guards",
)


@cache
def binders(family: str) -> dict[str, Binder]:
    members = vars(import_module(f"spirvm.ops.{family}")).values()
    declarations = [each for each in members if isinstance(each, Declaration)]
    return {name: each.binder for each in declarations for name in each.names}


@cache
def _binder(op: str) -> Binder | None:
    return next((found[op] for found in map(binders, FAMILIES) if op in found), None)


def bind(node: Node) -> Code:
    """Raises Unsupported or InvalidModule."""
    if isinstance(node.type, CooperativeMatrix):
        from spirvm.ops.groups.cooperative_layout import componentwise  # as late as a family

        if code := componentwise(node, bind):
            return code
    if (binder := _binder(node.op)) is None:
        raise node.unsupported()
    return binder(node)


def implemented() -> frozenset[str]:
    """The opcodes and "OpenCL.std.NAME" instructions that have a meaning."""
    names = (name for family in FAMILIES for name in binders(family))
    return STRUCTURAL | {name for name in names if name.startswith("Op")}
