"""Writes the blocks of a kernel for one vector of work-items.

Each block is written for all lanes together, with real branches. Where lanes can be apart it is
written again under a mask, and those copies run in the interpreter's order: the earliest first.
"""

from collections.abc import Callable, Iterable, Mapping

from spirvm.engine.native.graph.building import Graph
from spirvm.engine.native.graph.ops import Block, Op
from spirvm.engine.native.graph.shapes import Shapes
from spirvm.engine.native.llvm import arithmetic, memory, saving, screens
from spirvm.engine.native.llvm.text import Text
from spirvm.engine.native.llvm.values import Values, type_held
from spirvm.engine.native.verdicts import Doubt
from spirvm.ir.analysis.liveness import live_in

_WRITERS: dict[str, Callable[[Values, Op], str | None]] = {
    "select": arithmetic.select,
    "doubt": arithmetic.doubt,
    "unless": arithmetic.unless,
    "no_wrap": arithmetic.no_wrap,
    "ufunc": arithmetic.ufunc,
    "load": memory.load,
    "store": memory.store,
    "update": memory.update,
    "save": saving.save,
    "within": screens.within,
    "claim": screens.claim,
    "mark": screens.mark,
    "touch": screens.touch,
    "fill": memory.fill,
    "ticket": lambda values, op: values.text.load("i32", values.ids[str(op.detail)]),
}
END = -1  # in the place of a barrier's position
_OPS_A_FUEL, _OPS_A_CALL = 256, 64


def fuel_of(blocks: Iterable[Block]) -> int:
    """A rough measure of the time that one vector takes."""
    ops = (op for block in blocks for op in block.ops)
    return 1 + sum(_OPS_A_CALL if op.name == "ufunc" else 1 for op in ops) // _OPS_A_FUEL


class Flow:
    """The code starts at `together0` or at a `resume` label, and ends at `paused`.

    `tick` is written on every back edge, with the loop's fuel. `ids["next"]` is set to where the
    lanes have come to.
    """

    def __init__(
        self,
        graph: Graph,
        shapes: Shapes,
        text: Text,
        ids: Mapping[str, str],
        tick: Callable[[int], None],
    ) -> None:
        self.blocks, self.shapes, self.text, self.ids, self.tick = (
            graph.blocks,
            shapes,
            text,
            ids,
            tick,
        )
        self.bools = f"<{shapes.lanes} x i1>"
        self.reads = [self._foreign(block) for block in self.blocks]
        self.homes = {op: self._variable(op) for reads in self.reads for op in reads}
        self.incoming = {phi: self._variable(phi) for block in self.blocks for phi in block.phis}
        self.masks = {
            block: text.variable(self.bools)
            for region in shapes.regions
            for block in self._led_to(region)
        }
        self.saved_bytes = 0  # in each frame, across barriers

    def _variable(self, op: Op) -> str:
        return self.text.variable(type_held(self.shapes, op))

    @staticmethod
    def _foreign(block: Block) -> list[Op]:
        used = (*(arg for op in block.ops for arg in op.args), *block.exit_values())
        return [op for op in dict.fromkeys(used) if op.block and op.block is not block]

    def _led_to(self, region: range) -> list[Block]:
        """The blocks of a region, and those that it leaves for."""
        inside = self.blocks[region.start : region.stop]
        entering = [b for b in self.blocks[region.start - 1 : region.start] if self._parts(b)]
        return [*dict.fromkeys([*inside, *(s for b in (*entering, *inside) for s in b.successors)])]

    def _parts(self, block: Block) -> bool:
        return block.condition is not None and self.shapes.stride(block.condition) != 0

    def reset(self) -> None:
        """So that LLVM sees that one vector of work-items leaves nothing to the next."""
        self._clear_masks(list(self.masks))
        for op, variable in (*self.incoming.items(), *self.homes.items()):
            if op.name in ("phi", "escape") and self.shapes.is_blended(op):
                self.text.store(type_held(self.shapes, op), "zeroinitializer", variable)

    def _clear_masks(self, blocks: list[Block]) -> None:
        for block in blocks:
            self.text.store(self.bools, "zeroinitializer", self.masks[block])

    def write(self, saved_at: int) -> None:
        """What lives across a barrier goes into the frame from `saved_at` on."""
        live = self._live() if any(block.barrier for block in self.blocks) else []
        for block in self.blocks:
            self.text.label(f"together{block.position}")
            values = self._body(block, None)
            if block.barrier:
                self._pause(block, live[block.successors[0].position], saved_at)
            else:
                self._leave_together(block, values)
        for region in self.shapes.regions:
            self._write_apart(region)

    def _live(self) -> list[list[Op]]:
        crossing = list(self.homes)
        numbers = {op: number for number, op in enumerate(crossing)}
        used = [frozenset(map(numbers.__getitem__, reads)) for reads in self.reads]
        defined = [
            frozenset(numbers[op] for op in (*block.phis, *block.ops) if op in numbers)
            for block in self.blocks
        ]
        successors = [[each.position for each in block.successors] for block in self.blocks]
        live = live_in(successors, used, defined)
        return [[crossing[n] for n in live[at]] for at in range(len(used))]

    def _body(self, block: Block, mask: str | None) -> Values:
        text, values = self.text, Values(self.text, self.shapes, self.homes, self.ids, mask)
        for op in (*block.phis, *block.ops):
            type = type_held(self.shapes, op)
            value: str | None
            if op.name == "phi":
                value = text.load(type, self.incoming[op])
            elif op.name == "escape":
                value = values.like(op, op.args[0])
                if mask and self.shapes.is_blended(op):
                    value = values.blend(mask, op.type, value, text.load(type, self.homes[op]))
            elif op.name == "agree":
                self._agree(values, op)
                continue
            else:
                value = _WRITERS.get(op.name, arithmetic.compute)(values, op)
            if value is not None:
                values.names[op] = value
                if op in self.homes:
                    text.store(type, value, self.homes[op])
        return values

    def _agree(self, values: Values, site: Op) -> None:
        """One vector may come here together, and the next under a mask."""
        text, [op] = self.text, site.args
        kept = text.shared_variable(op.type, site)
        is_first = text.word("icmp eq", self.ids["linear0"], 0)
        wanted = text.select(is_first, op.type, values.in_lane(op, 0), text.load(op.type, kept))
        text.store(op.type, wanted, kept)
        if values.stride(op) == 0:
            differs = text.let(f"icmp ne {op.type} {values.held(op)}, {wanted}")
        else:
            operands = f"{values.vector(op)}, {values.splat(op.type, wanted)}"
            differs = values.any(text.let(f"icmp ne {values.wide(op.type)} {operands}"))
        text.doubt(differs, Doubt.DIVERGENCE)

    def _pause(self, block: Block, live: list[Op], start: int) -> None:
        text, places, end = self.text, [], start
        for op in sorted(live, key=lambda op: self.shapes.stride(op) is not None):
            places.append((type_held(self.shapes, op), self.homes[op], end))
            end += 8 if self.shapes.stride(op) is not None else -(-op.bits // 8) * self.shapes.lanes
        self.saved_bytes = max(self.saved_bytes, end - start)
        for type, home, at in places:
            text.store(type, text.load(type, home), text.at(self.ids["frame"], at))
        self._end(block.position)
        text.label(f"resume{block.position}")
        for type, home, at in places:
            text.store(type, text.load(type, text.at(self.ids["frame"], at)), home)
        text.jump(f"together{block.successors[0].position}")

    def _go_round(self, latch: Block) -> None:
        self.tick(fuel_of(self.blocks[latch.successors[0].position : latch.position]))

    def _end(self, position: int) -> None:
        self.text.store("i32", str(position), self.ids["next"])
        self.text.jump("paused")

    def _leave_together(self, block: Block, values: Values) -> None:
        text, targets = self.text, [f"together{each.position}" for each in block.successors]
        for successor in block.successors:
            for phi, value in block.passed(successor):
                text.store(type_held(self.shapes, phi), values.like(phi, value), self.incoming[phi])
        if block.is_latch:
            self._go_round(block)
        if not targets:
            self._end(END)
        elif block.condition is None:
            text.jump(*targets)
        elif not self._parts(block):
            text.branch(values.held(block.condition), targets[0], targets[1])
        else:
            condition = values.held(block.condition)
            text.branch(values.all(condition), targets[0])
            text.branch(text.let(f"xor i1 {values.any(condition)}, true"), targets[1])
            for successor, mask in zip(block.successors, self._ways(values, block), strict=True):
                text.store(self.bools, mask, self.masks[successor])
            text.jump(f"apart{min(each.position for each in block.successors)}")

    def _ways(self, values: Values, block: Block) -> list[str]:
        """The lanes that go to each successor."""
        if block.condition is None:
            return [str(values.mask)]
        yes = values.vector(block.condition)
        no = self.text.let(f"xor {self.bools} {yes}, splat (i1 true)")
        return [values.masked(yes), values.masked(no)]

    def _leave_apart(self, block: Block, values: Values) -> None:
        text = self.text
        for successor, lanes in zip(block.successors, self._ways(values, block), strict=True):
            for phi, argument in block.passed(successor):
                type, value, home = (
                    type_held(self.shapes, phi),
                    values.like(phi, argument),
                    self.incoming[phi],
                )
                if self.shapes.is_blended(phi) and not block.is_latch:
                    value = values.blend(lanes, phi.type, value, text.load(type, home))
                elif block.condition:
                    value = text.select(values.any(lanes), type, value, text.load(type, home))
                text.store(type, value, home)
            if not block.is_latch:
                lanes = text.let(
                    f"or {self.bools} {lanes}, {text.load(self.bools, self.masks[successor])}"
                )
            text.store(self.bools, lanes, self.masks[successor])

    def _write_apart(self, region: range) -> None:
        text, blocks = self.text, self._led_to(region)
        tests = Values(text, self.shapes, self.homes, self.ids, None)
        for block in blocks:
            inside = block.position in region
            following = (
                f"apart{block.position + 1}"
                if block.position + 1 in region
                else f"met{region.stop}"
            )
            if inside:
                text.label(f"apart{block.position}")
            elif block is blocks[len(region)]:
                text.label(f"met{region.stop}")
            following = following if inside else text.name()
            mask = text.load(self.bools, self.masks[block])
            text.branch(text.let(f"xor i1 {tests.any(mask)}, true"), following)
            if block.barrier or not inside:
                text.doubt(text.let(f"xor i1 {tests.all(mask)}, true"), Doubt.DIVERGENCE)
                self._clear_masks(blocks)
                text.jump(f"together{block.position}")
            else:
                self._clear_masks([block])
                self._leave_apart(block, self._body(block, mask))
                if block.is_latch:
                    self._go_round(block)
                text.jump(f"apart{block.successors[0].position}" if block.is_latch else following)
            if not inside:
                text.label(following)
        if len(blocks) == len(region):
            text.label(f"met{region.stop}")
        text.doubt("true", Doubt.DIVERGENCE)
        text.do("unreachable")
