"""What a kernel takes an image's texels for, which lets a host choose a format for an array."""

from spirvm.ir.analysis.uses import closure
from spirvm.ir.program import Program
from spirvm.ir.ssa import Node
from spirvm.ir.types import Opaque
from spirvm.ops.images.instructions import function_kind

_ACCESSES = ("OpImageRead", "OpImageFetch", "OpImageSampleExplicitLod", "OpImageWrite")


def texel_kinds(program: Program, index: int) -> frozenset[str]:
    """Of "f", "i", "ui" and "" for an integer of either sign. An image that passes through
    memory is lost sight of, so accesses to images of its type that came from memory count too."""
    parameter = program.body.parameters[index]

    def sources(node: Node) -> list[Node]:
        return [each for each in program.uses.sources(node) if isinstance(each.type, Opaque)]

    def may_be_it(start: Node) -> bool:
        return any(
            node is parameter or (node.op == "OpLoad" and node.type == parameter.type)
            for node in closure([start], sources)
        )

    kinds = set()
    for node in program.body.nodes():
        if node.op in _ACCESSES and may_be_it(node.inputs[0]):
            texel = node.inputs[2] if node.op == "OpImageWrite" else node
            kinds.add(function_kind(node, texel.type))
    return frozenset(kinds)
