"""Frees a function's variable-length arrays when it returns, which inlining would forget."""

from spirvm.ir.ssa import Body
from spirvm.ir.types import VOID


def free_arrays_on_return(body: Body) -> None:
    array = next((node for node in body.nodes() if node.op == "OpVariableLengthArrayINTEL"), None)
    if array is None:
        return
    saved = array.beside("OpSaveMemoryINTEL", array.type)
    body.blocks[0].nodes.insert(0, saved)
    for block in body.blocks:
        if block.exit.op in ("OpReturn", "OpReturnValue"):
            block.nodes.append(block.exit.beside("OpRestoreMemoryINTEL", VOID, [saved]))
