"""From a plan to a function: every step, in order."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from spirvm.diagnostics import Kind
from spirvm.engine.interpreter.plan import Plan
from spirvm.engine.native.graph.building import Graph
from spirvm.engine.native.graph.nans import screen_nans
from spirvm.engine.native.graph.ops import EFFECTS
from spirvm.engine.native.graph.shapes import Shapes, mark_escapes
from spirvm.engine.native.graph.simplifying import drop_unused, simplify
from spirvm.engine.native.llvm import jit
from spirvm.engine.native.llvm.kernel import Written, write
from spirvm.engine.native.lowering.kernel import lower
from spirvm.engine.native.memory.accesses import Saved
from spirvm.engine.native.memory.placing import Placer
from spirvm.engine.native.memory.races import Races
from spirvm.engine.native.memory.resolving import Allocations, resolve
from spirvm.engine.native.memory.steering import steering
from spirvm.engine.native.variant import Variant
from spirvm.engine.native.verdicts import CRASHED, Declined
from spirvm.ir.types import Space

_MOST_OPS = 100_000  # which keeps a thread's stack, and LLVM's time, in bounds
_MOST_BLOCKS = 5000  # LLVM's time grows with their square
_MOST_VECTOR_OPS = 6000  # past it, vectors take too long to compile
_MOST_VECTOR_PRIVATE_BYTES = 2048  # past it, the lanes' variables together leave the cache
_DOUBTS = EFFECTS - {"keep"} | {"unless", "no_wrap"}


class Compiled(NamedTuple):
    function: jit.Function
    written: Written
    lanes: int
    cells: Mapping[int, int]  # for each memory with a shadow or marks, the bytes that share one
    exclusive: set[int]  # the memories in which the ranges of tasks must not overlap
    in_order: bool  # whether one thread must run it all
    stored: frozenset[int]  # the allocations that it may change, and that outlive it
    steering: frozenset[int]  # those whose contents can change what it accesses
    size: int  # in operations


def _gathers_while_apart(graph: Graph, shapes: Shapes) -> bool:
    """Then most lanes idle, and each of the others loads on its own."""
    blocks = (block for loop in shapes.divergent for block in graph.blocks[loop.start : loop.stop])
    moves = (op for block in blocks for op in block.ops if op.name in ("load", "store"))
    return any(shapes.stride(op.args[1]) is None for op in moves)


def compile_kernel(plan: Plan, variant: Variant, tick: Callable[[], None]) -> Compiled:
    """Raises Declined, also for a fault of its own: the interpreter needs none of this.

    `tick` is called now and then, and may raise.
    """
    stops: list[Exception] = []

    def look() -> None:
        try:
            tick()
        except Exception as error:
            stops.append(error)
            raise

    try:
        return _compile(plan, variant, look)
    except (Declined, TimeoutError):  # the latter is from a host's signal handler
        raise
    except Exception as error:
        if error in stops:
            raise
        raise Declined(f"{CRASHED}: {error!r:.200}") from error


def _compile(plan: Plan, variant: Variant, tick: Callable[[], None]) -> Compiled:
    if len(plan.program.blocks) > _MOST_BLOCKS:
        raise Declined("is too large")
    graph, allocations = lower(plan, variant, tick), Allocations(plan, variant)
    resolve(graph, allocations)
    private_bytes = Placer(graph, allocations).private_bytes
    simplify(graph)
    screen_nans(graph)
    drop_unused(graph, _DOUBTS)
    # The graph shows neither when a hoisted load counts, nor what passes between aliases.
    knows_all = not variant.apart and "Witness" not in plan.program.instructions
    steers = steering(graph, variant) if knows_all else frozenset(range(len(variant.memories)))
    mark_escapes(graph)
    size = sum(1 for _ in graph.ops())
    if size > _MOST_OPS:
        raise Declined("is too large")
    if not jit.fuses() and any(op.name == "llvm.fma" for op in graph.ops()):
        raise Declined("uses fma, which this processor lacks")
    narrow = size > _MOST_VECTOR_OPS or private_bytes > _MOST_VECTOR_PRIVATE_BYTES
    shapes = Shapes(graph, 1 if narrow else variant.lanes, variant.assumes_no_wrap)
    if _gathers_while_apart(graph, shapes):
        shapes = Shapes(graph, 1, variant.assumes_no_wrap)
    races = Races(graph, variant, shapes, bool(plan.program.polling_headers))
    drop_unused(graph, _DOUBTS)
    shapes = Shapes(graph, shapes.lanes, variant.assumes_no_wrap)
    private_bytes *= 1 + (Kind.UNINITIALIZED in variant.checks)
    has_local = any(memory.space is Space.LOCAL for memory in variant.memories)
    written = write(graph, shapes, private_bytes, has_local, races.polls)
    function, written = jit.Function(written.text, tick), written._replace(text="")
    stored = frozenset(op.detail.number for op in graph.ops() if isinstance(op.detail, Saved))
    return Compiled(
        function,
        written,
        shapes.lanes,
        races.cells,
        races.exclusive,
        races.in_order,
        stored,
        steers,
        size,
    )
