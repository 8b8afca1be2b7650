"""What a kernel takes an image's texels for, which lets a host choose a format for an array."""

from spirvm.engine.interpreter.plan import Plan
from spirvm.ir.ssa import Node
from spirvm.ir.types import Float, Opaque, scalar_of

_ACCESSES = ("OpImageRead", "OpImageFetch", "OpImageSampleExplicitLod", "OpImageWrite")


def texel_kinds(plan: Plan, index: int) -> frozenset[str]:
    """Of "f", "i", "ui" and "" for an integer of either sign. An image that passes through
    memory is lost sight of, so accesses to images of its type that came from memory count too."""
    from spirvm.ops.images.instructions import function_kind

    parameter = plan.body.parameters[index]
    sources: dict[Node, list[Node]] = {}
    for block in plan.blocks:
        for edge in block.edges:
            for phi, argument in zip(edge.target.phis, edge.arguments, strict=True):
                sources.setdefault(phi, []).append(argument)

    def may_be_it(start: Node) -> bool:
        seen, work = {start}, [start]
        while work:
            node = work.pop()
            if node is parameter or (node.op == "OpLoad" and node.type == parameter.type):
                return True
            fresh = {n for n in sources.get(node, node.inputs) if isinstance(n.type, Opaque)} - seen
            seen |= fresh
            work += fresh
        return False

    kinds = set()
    for node in plan.body.nodes():
        if node.op in _ACCESSES and may_be_it(node.inputs[0]):
            texel = node.inputs[2] if node.op == "OpImageWrite" else node
            kinds.add(function_kind(node, texel.type))
        elif isinstance(scalar_of(node.type), Float) and parameter in node.inputs:
            kinds.add("f")  # read_imageh, which clang's back end leaves as a call
    return frozenset(kinds)
