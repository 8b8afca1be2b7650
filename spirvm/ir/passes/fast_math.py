"""Gives a kernel's FPFastMathDefault to each instruction that has no FPFastMathMode of its own."""

from collections.abc import Mapping
from functools import reduce
from operator import or_

from spirvm.ir.ssa import Body
from spirvm.ir.types import Type, scalar_of


def apply_fast_math_defaults(body: Body, defaults: Mapping[Type, int]) -> None:
    for block in body.blocks:
        for node in block.nodes:
            if "FPFastMathMode" not in node.decorations:
                used = (scalar_of(each.type) for each in (node, *node.inputs))
                if flags := reduce(or_, (defaults.get(of, 0) for of in used)):
                    node.decorations = {**node.decorations, "FPFastMathMode": [flags]}
