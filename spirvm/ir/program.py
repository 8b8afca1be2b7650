"""One kernel, legalised and analysed once, for the engines and the tools to read."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from spirvm.diagnostics.room import expect_instructions
from spirvm.ir.analysis.barrier_loops import barrier_loops
from spirvm.ir.analysis.effects import effects_of
from spirvm.ir.analysis.flow import schedule
from spirvm.ir.analysis.liveness import Liveness
from spirvm.ir.analysis.provenance import Provenance
from spirvm.ir.analysis.restrict import Restriction
from spirvm.ir.analysis.uses import Uses, closure
from spirvm.ir.interface import Kernel
from spirvm.ir.module import Module
from spirvm.ir.passes.barriers import isolate_barriers
from spirvm.ir.passes.inline import flatten, reached
from spirvm.ir.passes.promises import check_promises, promised
from spirvm.ir.passes.subscripts import check_subscripts
from spirvm.ir.ssa import Block, Body, Node


def prepare(module: Module, kernel: Kernel) -> "Program":
    """Raises InvalidModule, Unsupported or LimitReached. The rare passes are imported late."""
    entry = module.function(kernel.function)
    reached(module, entry)
    body = flatten(module, entry)
    module.after_pass(body, "flatten")
    size = sum(len(block.nodes) + 2 for block in body.blocks)
    expect_instructions(size)
    if defaults := module.fast_math_defaults(kernel.function):
        from spirvm.ir.passes.fast_math import apply_fast_math_defaults

        apply_fast_math_defaults(body, defaults)
        module.after_pass(body, "apply_fast_math_defaults")
    if "UniformDecoration" in module.declared.capabilities:
        from spirvm.ir.passes.uniform_values import check_uniform_values

        check_uniform_values(module, body)
        module.after_pass(body, "check_uniform_values")
    restrictions = check_promises(module, body)
    module.after_pass(body, "check_promises")
    check_subscripts(body)
    module.after_pass(body, "check_subscripts")
    if "sycl" in kernel.name:
        from spirvm.ir.passes.sycl_reductions import mend_reductions

        mend_reductions(kernel.name, body)
        module.after_pass(body, "mend_reductions")
    isolate_barriers(body)
    module.after_pass(body, "isolate_barriers")
    body.blocks, loops = schedule(body.blocks[0])
    module.after_pass(body, "schedule")
    expect_instructions(size)
    return Program(module, kernel, body, loops, restrictions)


def operands_of(block: Block) -> Iterator[Node]:
    for node in block.nodes:
        yield from node.inputs
    yield from block.exit_values()


class Program:
    """One graph with no calls. A block's position is its index: each loop is a range of
    positions, which starts with its header and comes before its exits."""

    def __init__(
        self,
        module: Module,
        kernel: Kernel,
        body: Body,
        loops: list[range],
        restrictions: list[Restriction],
    ) -> None:
        self.restrictions = restrictions  # those of calls, which some launch could break
        self.module, self.kernel, self.body = module, kernel, body
        self.blocks, self.loops = body.blocks, loops  # the inner loops come first
        self.position = {block: at for at, block in enumerate(self.blocks)}
        self.loop_of: list[range | None] = [None] * len(self.blocks)  # the innermost
        for loop in reversed(loops):
            self.loop_of[loop.start : loop.stop] = [loop] * len(loop)
        self.uses = Uses(self.blocks)
        self.liveness = Liveness(body, self.position)
        self.effects = {node: effects_of(node) for block in self.blocks for node in block.nodes}
        self.provenance = Provenance(self.uses, self.effects)
        self.instructions = frozenset(node.op for node in self.effects)
        self.convergent = any(effects.convergent for effects in self.effects.values())
        self.polls = any(effects.polls for effects in self.effects.values())
        self.barriers = {  # by position; such a block holds nothing else
            at: scope
            for at, block in enumerate(self.blocks)
            if block.nodes and (scope := self.effects[block.nodes[0]].barrier) is not None
        }
        used = {node: None for block in self.blocks for node in operands_of(block)}
        self.variables = [variable for variable in body.variables if variable in used]
        self.constants = [node for node in used if node.function is None]  # module variables too

    @cached_property
    def written(self) -> frozenset[Node]:
        return self.provenance.written()

    @cached_property
    def writes_any_buffer(self) -> bool:
        return self.provenance.has_unknown_source(self.written)

    @cached_property
    def stored_only_arguments(self) -> frozenset[int]:
        """The indexes of the kernel's own arguments that it surely never reads through."""
        nodes = self.body.parameters[: len(self.kernel.parameters)]
        return frozenset(
            i for i, p in enumerate(nodes) if self.provenance.is_only_stored_through(p)
        )

    @cached_property
    def barrier_loops(self) -> list[range]:
        return barrier_loops(self.blocks, self.position, self.loops, self.barriers)

    @cached_property
    def aligned_parameters(self) -> list[tuple[int, int]]:
        """The index of each that promises an alignment, and that alignment."""
        found = (promised(self.module, node, "Alignment") for node in self.body.parameters)
        return [(index, alignment) for index, alignment in enumerate(found) if alignment]

    @cached_property
    def polling_headers(self) -> dict[int, range]:
        """The loops in which a lane may wait for another, each with the outermost around it."""
        polling = {
            loop.start
            for block, loop in zip(self.blocks, self.loop_of, strict=True)
            if self.polls and loop and any(self.effects[node].polls for node in block.nodes)
        }
        found: dict[int, range] = {}
        for loop in self.loops if polling else ():
            if (headers := polling.intersection(loop)) and self._branches_on_memory(loop):
                found.update(dict.fromkeys(headers, loop))
        return found

    def _branches_on_memory(self, loop: range) -> bool:
        """If not, the loop ends whatever other lanes do."""
        blocks = self.blocks[loop.start : loop.stop]
        own = {node for block in blocks for node in block.all_nodes()}

        def sources(node: Node) -> Sequence[Node]:
            return [source for source in self.uses.sources(node) if source in own]

        deciding = map(self.effects.get, closure((block.exit for block in blocks), sources))
        return any(effects and (effects.loads or not effects.pure) for effects in deciding)
