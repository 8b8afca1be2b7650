"""How a cooperative matrix is spread over its group, and what treats each component on its own.

Counted row by row, component `e` is member `e // size` of the lane whose id is `e % size`. A value
has enough members for a group of one; those that a larger group leaves over are undefined.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import cast

import numpy as np

from spirvm.ir import types
from spirvm.ir.ssa import Node
from spirvm.ir.types import CooperativeMatrix, Float
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.linear import Array
from spirvm.lanes.values import MaskedNumber, Origin, Value, from_bits, undefined_where
from spirvm.memory.access import gather
from spirvm.ops.code import Binder, Code
from spirvm.ops.groups.layout import layout_of
from spirvm.ops.operands import inputs, typed

_ARITHMETIC = "SNegate FNegate IAdd FAdd ISub FSub IMul FMul FDiv SDiv UDiv".split()
_CONVERSIONS = "ConvertFToU ConvertFToS ConvertSToF ConvertUToF UConvert SConvert FConvert Bitcast"


def shares(lanes: Lanes, of: CooperativeMatrix) -> Iterator[tuple[Lanes, Array]]:
    """For each member in turn: the lanes that have it, and which component it is for each."""
    layout = layout_of(lanes, of.scope)
    components = layout.ids
    while len(positions := (components < of.count).nonzero()[0]):
        yield lanes.subset(positions), components[positions]
        components = components + layout.sizes


def build(lanes: Lanes, node: Node, member: Callable[[int, Lanes, Array], Value]) -> Value:
    """The node's matrix, from `member(its number, the lanes that have it, their components)`."""
    of, tracks = typed(node, node.type, CooperativeMatrix), lanes.launch.tracks_undefined
    origin = Origin(node, "makes a matrix of which the work-item has fewer components")
    members = []
    for number, (part, components) in enumerate(shares(lanes, of)):
        own = member(number, part, components)
        value = cast("MaskedNumber", gather(lanes, [(part, own)], of.element))
        if tracks and part is not lanes:
            lacking = np.ones(lanes.count, bool)
            lacking[part.within(lanes)] = False
            value = undefined_where(value, lacking, of.element, origin)
        members.append(value)
    spare = undefined_where(from_bits(0, of.element), tracks, of.element, origin)
    return (*members, *[spare] * (of.count - len(members)))


def _each_component(node: Node, op: str, operands: Sequence[Node], bind: Binder) -> Code:
    of = typed(node, node.type, CooperativeMatrix)
    scalars = [Node("OpUndef", getattr(each.type, "element", each.type)) for each in operands]
    scalar = node.beside(op, of.element, scalars)
    scalar.decorations, scalar.original = node.decorations, node.original
    call = bind(scalar).call

    def run(lanes: Lanes, *values: Value) -> Value:
        def member(number: int, part: Lanes, _: Array) -> Value:
            own = tuple([value[number] if type(value) is tuple else value for value in values])
            return call(part, *part.take(own, lanes))

        return build(lanes, node, member)

    return Code(run)


def componentwise(node: Node, bind: Binder) -> Code | None:
    """The code of an ordinary instruction that yields a matrix, unless any composite's will do."""
    of, name = typed(node, node.type, CooperativeMatrix), node.op.removeprefix("Op")
    if name in ("ConstantComposite", "CompositeConstruct"):
        node.require([each.type for each in node.inputs] == [of.element], "needs one component")
        return Code(lambda _, value: (value,) * of.count)
    if name == "MatrixTimesScalar":
        node.require([each.type for each in inputs(node, 2)] == [of, of.element])
        multiply = "OpFMul" if isinstance(of.element, Float) else "OpIMul"
        return _each_component(node, multiply, node.inputs, bind)
    if name in _ARITHMETIC or name in _CONVERSIONS.split():
        for operand in node.inputs:
            node.require(typed(node, operand.type, types.CooperativeMatrix).shape == of.shape)
        return _each_component(node, node.op, node.inputs, bind)
    return None
