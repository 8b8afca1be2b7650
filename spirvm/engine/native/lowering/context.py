"""What lowering knows so far: a value is the flat list of its leaves.

Undefined bits are only ever moved, and then exactly. Computing with one is a doubt.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import NamedTuple

from spirvm.diagnostics import Kind
from spirvm.engine.interpreter.plan import Plan
from spirvm.engine.native.graph.building import Graph
from spirvm.engine.native.graph.ops import Barrier, Block, Op, Variable
from spirvm.engine.native.graph.symbols import Symbol
from spirvm.engine.native.graph.ufuncs import is_nonzero, type_of
from spirvm.engine.native.variant import Variant
from spirvm.engine.native.verdicts import Declined, Doubt
from spirvm.ir import types
from spirvm.ir.ssa import Node
from spirvm.lanes import values
from spirvm.lanes.values import as_array, bare, mask_of

_MOST_LEAVES = 256


class Leaf(NamedTuple):
    """A pointer's `bits` are its offset in the allocation that has its `number`."""

    bits: Op
    mask: Op  # of the undefined bits
    number: Op | None = None


Value = Sequence[Leaf]


def leaf_types(of: types.Type) -> list[types.Leaf]:
    if of.leaves > _MOST_LEAVES:
        raise Declined(f"has a value of more than {_MOST_LEAVES} numbers")
    found = [leaf for _, leaf in types.leaves_of(of)]
    for leaf in found:
        if type(leaf) not in (types.Bool, types.Int, types.Float, types.Pointer):
            raise Declined(f"uses the type {leaf}")
    return found


def mask_type(of: types.Leaf) -> str:
    return "i1" if of is types.BOOL else type_of(of.raw)


class Context:
    def __init__(self, plan: Plan, variant: Variant, graph: Graph) -> None:
        self.plan, self.variant, self.graph = plan, variant, graph
        self.masks = Kind.UNINITIALIZED in variant.checks
        self.values: dict[Node, Value] = {}
        self.iterations: list[Variable] = []  # of the loops around, if the kernel has a barrier

    def __getitem__(self, node: Node) -> Value:
        if node not in self.values:
            parts = values.leaves(self.plan.constant(node, self.masks))
            self.values[node] = [*map(self._constant, leaf_types(node.type), parts)]
        return self.values[node]

    def _constant(self, of: types.Leaf, value: values.MaskedLeaf) -> Leaf:
        const, number = self.graph.const, bare(value)
        mask = const(mask_type(of), int(mask_of(value)))
        if isinstance(number, values.Pointer):
            return Leaf(const("i64", number.offset), mask, const("i32", int(number.allocation)))
        bits = as_array(number, of.dtype).view(of.raw).item()
        return Leaf(const(type_of(of.dtype), bits), mask)

    def zero(self, of: types.Leaf, undefined: bool = False) -> Leaf:
        leaf = self._constant(of, values.from_bits(0, of))
        return leaf._replace(
            mask=self.graph.const(leaf.mask.type, of.mask * undefined * self.masks)
        )

    def defined(self, bits: Op, number: Op | None = None) -> Leaf:
        width = self.plan.program.module.address_bits if number else bits.bits
        return Leaf(bits, self.graph.const(f"i{width}", 0), number)

    def any_of(self, conditions: Iterable[Op]) -> Op:
        return reduce(lambda a, b: self.graph.make("or", "i1", a, b), conditions, self.graph.false)

    def undefined(self, leaves: Iterable[Leaf]) -> Op:
        return self.any_of(is_nonzero(self.graph, leaf.mask) for leaf in leaves)

    def computed(self, bits: Op, operands: Iterable[Leaf], number: Op | None = None) -> Leaf:
        guarded = self.graph.unless(bits, self.undefined(operands), Doubt.UNDEFINED)
        return self.defined(guarded, number)

    def decided(self, node: Node) -> Op:
        """A scalar that matters here and now."""
        [leaf] = self[node]
        self.graph.doubt(self.undefined([leaf]), Doubt.UNDEFINED)
        self.graph.make("keep", "void", leaf.bits)
        return leaf.bits

    def symbol(self, op: Op, of: types.Leaf) -> Symbol:
        return Symbol(self.graph, op, of.dtype)

    def trace(self, function: Callable[..., object], *operands: object) -> list[Symbol]:
        """The results of a definition in NumPy."""
        results = function(*operands)
        found = [*results] if isinstance(results, tuple) else [] if results is None else [results]
        symbols = [each for each in found if isinstance(each, Symbol)]
        if len(symbols) < len(found):
            raise Declined("has an instruction whose definition cannot be traced")
        return symbols

    def select(self, condition: Op, yes: Leaf, no: Leaf) -> Leaf:
        def pick(a: Op, b: Op) -> Op:
            return self.graph.make("select", a.type, condition, a, b)

        number = yes.number and no.number and pick(yes.number, no.number)
        return Leaf(pick(yes.bits, no.bits), pick(yes.mask, no.mask), number)

    def next_block(self) -> None:
        graph, block = self.graph, Block()
        graph.block.lead_to(block)
        graph.begin(block, graph.block.loop)

    def barrier(self, barrier: Barrier, operands: Sequence[Op] = ()) -> None:
        """The whole group must come here, in the same iterations and with the same operands."""
        graph = self.graph
        self.next_block()
        for op in (*operands, *map(graph.get, self.iterations)):
            if op.literal is None:
                graph.make("agree", "void", op)
        graph.block.barrier = barrier
        self.next_block()


Lower = Callable[[Context, Node], Value | None]
