"""One LLVM function under construction. What changes lives in allocas, so no phi is written."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from itertools import count

from spirvm.engine.native.graph.ops import FLOATS
from spirvm.engine.native.verdicts import Doubt

_SUFFIXES = {"half": "f16", "float": "f32", "double": "f64", "ptr": "p0"}
_UNLIKELY = '!0 = !{!"branch_weights", i32 1, i32 1000000}'


def constant(type: str, bits: int) -> str:
    if type in FLOATS:
        return f"bitcast (i{16 << FLOATS.index(type)} {bits:d} to {type})"
    return f"{bits:d}"


def suffix(type: str) -> str:
    """How an intrinsic's name spells a type."""
    lanes, _, element = type.strip("<>").rpartition(" x ")
    return f"v{lanes}" * bool(lanes) + _SUFFIXES.get(element, element)


class Text:
    """`run(slots)` gives 0, or the code of a Doubt."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.slots: dict[Hashable, str] = {}  # in the order of their words
        self._entry: list[str] = []
        self._declarations: dict[str, None] = {}
        self._doubts: dict[Doubt, None] = {}
        self._names = count()
        self._shared: dict[Hashable, str] = {}

    def name(self) -> str:
        return f"n{next(self._names)}"

    def let(self, expression: str) -> str:
        name = f"%{self.name()}"
        self.lines.append(f"{name} = {expression}")
        return name

    def do(self, statement: str) -> None:
        self.lines.append(statement)

    def label(self, name: str) -> None:
        self.lines.append(f"{name}:")

    def jump(self, target: str) -> None:
        self.do(f"br label %{target}")

    def enter(self, target: str) -> None:
        self.jump(target)
        self.label(target)

    def branch(self, condition: str, yes: str, no: str | None = None, rarely: bool = False) -> None:
        """With no second target, what is written next comes there."""
        otherwise = no or self.name()
        self.do(f"br i1 {condition}, label %{yes}, label %{otherwise}" + ", !prof !0" * rarely)
        if no is None:
            self.label(otherwise)

    def doubt(self, condition: str, why: Doubt) -> None:
        self._doubts[why] = None
        self.branch(condition, f"doubt{why.code}", rarely=True)

    def variable(self, type: str) -> str:
        name = f"%{self.name()}"
        self._entry.append(f"{name} = alloca {type}, align 64")
        return name

    def shared_variable(self, type: str, key: Hashable) -> str:
        """The same one for each use of a type and a key."""
        if (type, key) not in self._shared:
            self._shared[type, key] = self.variable(type)
        return self._shared[type, key]

    def load(self, type: str, pointer: str) -> str:
        return self.let(f"load {type}, ptr {pointer}, align 1")

    def store(self, type: str, value: str, pointer: str) -> None:
        self.do(f"store {type} {value}, ptr {pointer}, align 1")

    def at(self, base: str, offset: str | int) -> str:
        return self.let(f"getelementptr i8, ptr {base}, i64 {offset}")

    def word(self, name: str, a: str | int, b: str | int) -> str:
        """An operation on two i64."""
        if name.startswith("llvm."):
            return self.call("i64", f"{name}.i64", ("i64", str(a)), ("i64", str(b)))
        return self.let(f"{name} i64 {a}, {b}")

    def select(self, condition: str, type: str, yes: str | int, no: str | int) -> str:
        return self.let(f"select i1 {condition}, {type} {yes}, {type} {no}")

    def slot(self, key: Hashable, type: str = "i64") -> str:
        if key not in self.slots:
            place, self.slots[key] = 8 * len(self.slots), f"%slot{len(self.slots)}"
            name = self.slots[key]
            self._entry.append(f"{name}.at = getelementptr i8, ptr %slots, i64 {place}")
            self._entry.append(f"{name} = load {type}, ptr {name}.at")
        return self.slots[key]

    def declare(self, *functions: str) -> None:
        self._declarations |= dict.fromkeys(functions)

    def call(self, type: str, intrinsic: str, *args: tuple[str, str]) -> str:
        self.declare(f"declare {type} @{intrinsic}({', '.join(t for t, _ in args)})")
        call = f"call {type} @{intrinsic}({', '.join(f'{t} {value}' for t, value in args)})"
        if type != "void":
            return self.let(call)
        self.do(call)
        return ""

    def clear(self, pointer: str, size: str | int) -> None:
        args = ("ptr", pointer), ("i8", "0"), ("i64", str(size)), ("i1", "false")
        self.call("void", "llvm.memset.p0.i64", *args)

    @contextmanager
    def repeat(self, start: str | int, stop: str | int, step: str | int = 1) -> Iterator[str]:
        counter, test, done = self.variable("i64"), self.name(), self.name()
        self.store("i64", str(start), counter)
        self.enter(test)
        index = self.load("i64", counter)
        self.branch(self.word("icmp sge", index, stop), done)
        yield index
        self.store("i64", self.word("add", index, step), counter)
        self.jump(test)
        self.label(done)

    def module(self, stop: str) -> str:
        """`stop` is the word that tells every thread to."""
        ends = [
            f"doubt{why.code}:\nstore volatile i64 1, ptr {stop}\nret i32 {why.code}"
            for why in self._doubts
        ]
        head = 'define i32 @run(ptr noalias %slots) nounwind "probe-stack"="inline-asm" {'
        parts = head, *self._entry, *self.lines, *ends, "}", *self._declarations, _UNLIKELY
        return "\n".join(parts)
