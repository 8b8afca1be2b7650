"""The values of one block as it is written, for all lanes or under a mask.

A value with a stride is held as the scalar of lane 0, and any other as a vector.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property

from spirvm.engine.native.graph.ops import Op
from spirvm.engine.native.graph.shapes import Shapes
from spirvm.engine.native.llvm.text import Text, constant
from spirvm.engine.native.verdicts import Doubt


def type_held(shapes: Shapes, op: Op) -> str:
    return op.type if shapes.stride(op) is not None else f"<{shapes.lanes} x {op.type}>"


class Values:
    """`homes` has the variable of each op that other blocks use. Some lane of `mask` is on."""

    def __init__(
        self,
        text: Text,
        shapes: Shapes,
        homes: Mapping[Op, str],
        ids: Mapping[str, str],
        mask: str | None,
    ) -> None:
        self.text, self.shapes, self.homes, self.ids, self.mask = text, shapes, homes, ids, mask
        self.lanes, self.stride = shapes.lanes, shapes.stride
        self.bools = self.wide("i1")
        self.names: dict[Op, str] = {}
        self._vectors: dict[Op, str] = {}

    def wide(self, type: str) -> str:
        return f"<{self.lanes} x {type}>"

    def held(self, op: Op) -> str:
        if op not in self.names:
            self.names[op] = self._fetch(op)
        return self.names[op]

    def _fetch(self, op: Op) -> str:
        if op.literal is not None:
            return constant(op.type, op.literal)
        match op.name:
            case "slot":
                return self.text.slot(op.detail, op.type)
            case "id" | "frame":
                return self.ids[str(op.detail or op.name)]
            case "lane":
                return "0"
            case "lanes":
                return str(self.lanes)
        return self.text.load(type_held(self.shapes, op), self.homes[op])

    def splat(self, type: str, scalar: str) -> str:
        let, wide = self.text.let, self.wide(type)
        if not scalar.startswith("%"):
            return f"splat ({type} {scalar})"
        one = let(f"insertelement {wide} poison, {type} {scalar}, i32 0")
        return let(f"shufflevector {wide} {one}, {wide} poison, {self.wide('i32')} zeroinitializer")

    def vector(self, op: Op) -> str:
        stride = self.stride(op)
        if stride is None:
            return self.held(op)
        if op not in self._vectors:
            whole = self.splat(op.type, self.held(op))
            if stride:
                steps = (
                    f"{op.type} {stride * lane % (1 << op.bits)}" for lane in range(self.lanes)
                )
                whole = self.text.let(f"add {self.wide(op.type)} {whole}, <{', '.join(steps)}>")
            self._vectors[op] = whole
        return self._vectors[op]

    def like(self, holder: Op, op: Op) -> str:
        """An op's value in the form that another is held in."""
        return self.vector(op) if self.stride(holder) is None else self.held(op)

    def in_lane(self, op: Op, lane: str | int) -> str:
        let, stride = self.text.let, self.stride(op)
        if stride is None:
            return let(f"extractelement {self.wide(op.type)} {self.held(op)}, i64 {lane}")
        if not stride or lane == 0:
            return self.held(op)
        distance = self.text.word("mul", lane, stride)
        distance = let(f"trunc i64 {distance} to {op.type}") if op.bits < 64 else distance
        return let(f"add {op.type} {self.held(op)}, {distance}")

    def bits_of(self, bools: str) -> str:
        return self.text.let(f"bitcast {self.bools} {bools} to i{self.lanes}")

    def word_of(self, bools: str | None) -> str:
        """A bit for each lane that is on. None stands for all."""
        if bools is None:
            return str((1 << self.lanes) - 1)
        return self.text.let(f"zext i{self.lanes} {self.bits_of(bools)} to i64")

    def any(self, bools: str) -> str:
        return self.text.let(f"icmp ne i{self.lanes} {self.bits_of(bools)}, 0")

    def all(self, bools: str) -> str:
        return self.text.let(f"icmp eq i{self.lanes} {self.bits_of(bools)}, -1")

    def masked(self, bools: str) -> str:
        return self.text.let(f"and {self.bools} {bools}, {self.mask}") if self.mask else bools

    def active(self, condition: Op) -> str | None:
        """The lanes of the mask for which a condition holds, or None for all."""
        return self.mask if condition.literal == 1 else self.masked(self.vector(condition))

    def blend(self, bools: str, type: str, yes: str, no: str) -> str:
        wide = self.wide(type)
        return self.text.let(f"select {self.bools} {bools}, {wide} {yes}, {wide} {no}")

    @cached_property
    def ends(self) -> tuple[str | int, str | int]:
        """The first and the last lane that is on."""
        if not self.mask:
            return 0, self.lanes - 1
        text = self.text
        bits = ("i64", self.word_of(self.mask))
        low, high = (
            text.call("i64", f"llvm.{x}.i64", bits, ("i1", "true")) for x in ("cttz", "ctlz")
        )
        return low, text.word("sub", 63, high)

    @contextmanager
    def each_lane(self, op: Op, condition: Op) -> Iterator[str]:
        """A loop over the active lanes, with the op's value in each."""
        text, done = self.text, self.text.name()
        if self.lanes == 1:
            value = self.held(op)
            text.branch(text.let(f"xor i1 {self.held(condition)}, true"), done)
            yield value
            text.enter(done)
            return
        whole, size = text.shared_variable(self.wide(op.type), "lanes"), op.bits // 8
        text.store(self.wide(op.type), self.vector(op), whole)
        left, again = text.variable("i64"), text.name()
        text.store("i64", self.word_of(self.active(condition)), left)
        text.enter(again)
        text.branch(text.word("icmp eq", bits := text.load("i64", left), 0), done)
        text.store("i64", text.word("and", bits, text.word("sub", bits, 1)), left)
        lane = text.call("i64", "llvm.cttz.i64", ("i64", bits), ("i1", "true"))
        yield text.load(op.type, text.at(whole, text.word("mul", lane, size)))
        text.jump(again)
        text.label(done)

    def doubt(self, condition: Op, why: Doubt) -> None:
        uniform = self.stride(condition) == 0
        value = self.held(condition)
        self.text.doubt(value if uniform else self.any(self.masked(value)), why)
