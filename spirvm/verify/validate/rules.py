"""A rule is a test of single instructions. It needs only a parsed module, however invalid."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from spirvm.binary import Binary, Instruction
from spirvm.binary.grammar import STD_SET, enum_name, std_name
from spirvm.diagnostics.text import quoted
from spirvm.ir.decode.declarations import Declarations

_NOTHING = Instruction("")
POINTERS = ("OpTypePointer", "OpTypeUntypedPointerKHR")
_SCALARS = {"OpTypeInt": "i", "OpTypeFloat": "f"}


class View(Declarations):
    """Look-ups that give an empty answer for an id that is not what they expect."""

    def __init__(self, binary: Binary) -> None:
        super().__init__(binary)
        self.version = binary.version
        model = self.memory_model and enum_name("AddressingModel", self.memory_model.operands[0])
        self.size_t = "i32" if model == "Physical32" else "i64"

    def __getitem__(self, id: int) -> Instruction:
        return self.instructions[self.positions[id]] if id in self.positions else _NOTHING

    def op(self, instruction: Instruction) -> str:
        if instruction.op == "OpExtInst" and self.sets.get(instruction.operands[0]) == STD_SET:
            return f"{STD_SET}.{std_name(instruction.operands[1])}"
        return instruction.op

    def shape(self, type_id: int) -> str:
        """Such as "bool", "i32" and "f16x4"; for any other type, its opcode."""
        of, count = self[type_id], ""
        if of.op == "OpTypeVector":
            of, count = self[of.operands[0]], f"x{of.operands[1]}"
        if of.op in _SCALARS:
            return f"{_SCALARS[of.op]}{of.operands[0]}{count}"
        return ("bool" if of.op == "OpTypeBool" else of.op) + count

    def shape_of(self, id: int) -> str:
        return self.shape(self[id].type_id)

    def pointee(self, id: int) -> int:
        of = self[self[id].type_id]
        return int(of.operands[1]) if of.op == "OpTypePointer" else self.data_types.get(id, 0)

    def storage(self, id: int) -> str:
        of = self[self[id].type_id]
        return enum_name("StorageClass", of.operands[0]) if of.op in POINTERS else ""

    def enum(self, kind: str, id: int) -> str:
        """The name of a constant's value."""
        if self[id].op not in ("OpConstant", "OpConstantNull"):
            return ""
        return enum_name(kind, [*self[id].operands, 0][0])

    def decoration(self, id: int, name: str) -> list[int | str] | None:
        return self.decorations.get(id, {}).get(name)

    def body(self, function: int) -> Iterator[Instruction]:
        return (self.instructions[at] for at in self.spans.get(function, ()))

    @cached_property
    def uses(self) -> dict[int, set[int]]:
        """The ids that each function and each module-scope declaration refers to.

        A function that is only enqueued, or whose address is taken, does not count.
        """
        named = (each for each in self.globals if each.op != "OpConstantFunctionPointerINTEL")
        return {each.result_id: set(each.ids()) for each in named} | {
            function: {
                id
                for each in self.body(function)
                for id in each.ids()
                if id not in self.spans or each.op == "OpFunctionCall"
            }
            for function in self.spans
        }

    def reached_from(self, id: int) -> set[int]:
        """The functions and declarations that it leads to, in one step or more."""
        found: set[int] = set()
        work = [id]
        while work:
            fresh = (self.uses.get(work.pop(), set()) & self.uses.keys()) - found
            found |= fresh
            work += fresh
        return found

    def place(self, position: int) -> str:
        instruction = self.instructions[position]
        text = self.op(instruction)
        if instruction.result_id:
            text = f"%{instruction.result_id} = {text}"
        elif instruction.op == "OpEntryPoint":
            text += f" {quoted(instruction.text(2))}"
        for function, span in self.spans.items():
            if position in span:
                return f"{text} in {quoted(self.name(function) or f'%{function}')}"
        return text


class Rule(NamedTuple):
    name: str
    ops: str  # a regular expression for the instructions that it is about
    broken: Callable[[View, Instruction], object]
    text: str


def breaches(view: View, rules: Sequence[Rule]) -> Iterator[tuple[Rule, list[int]]]:
    """Each rule that is broken, with the positions of the instructions that break it."""
    by_op = defaultdict(list)
    for position, instruction in enumerate(view.instructions):
        by_op[view.op(instruction)].append(position)
    for rule in rules:
        about = (at for op in by_op if re.fullmatch(rule.ops, op) for at in by_op[op])
        if positions := sorted(at for at in about if rule.broken(view, view.instructions[at])):
            yield rule, positions
