"""Which NaN an operation gives depends on the order of its operands, which LLVM may change.

So to look at the bits of a NaN that was computed, as a store does, is a doubt. Moving one is not.
"""

from spirvm.engine.native.graph.building import Graph
from spirvm.engine.native.graph.ops import FLOATS, Op
from spirvm.engine.native.graph.ufuncs import UNSEEN, is_nan
from spirvm.engine.native.verdicts import Doubt

_MOVES = frozenset("phi select unless fneg llvm.fabs llvm.copysign".split())
_EXACT = frozenset("const bitcast sitofp uitofp".split())


def screen_nans(graph: Graph) -> None:
    floats = [op for op in graph.ops() if op.type in FLOATS and op.name not in _EXACT]
    computed = {op for op in floats if op.name not in _MOVES}
    while fresh := [op for op in floats if op not in computed and not computed.isdisjoint(op.args)]:
        computed.update(fresh)
    casts = (op for op in graph.ops() if op.name == "bitcast" and op.detail != UNSEEN)
    looks = {op for op in casts if op.args[0] in computed}

    def change(op: Op) -> Op | None:
        if op not in looks:
            return None
        return graph.unless(graph.remake(op), is_nan(graph, *op.args), Doubt.NAN)

    graph.rewrite(change)
