"""A module as a flat list of instructions, and its encoding."""

import struct
from collections.abc import Callable, Sequence
from typing import NamedTuple

from spirvm.binary.grammar import opcodes

MAGIC = 0x07230203


class Instruction(NamedTuple):
    """An operand is one word, but for a string, which has one place and is read by `text`.
    `refs` says which of the operands are ids."""

    op: str
    type_id: int = 0
    result_id: int = 0
    operands: Sequence[int] = ()
    refs: Sequence[int] = ()

    def text(self, position: int) -> str:
        return str(self.operands[position])

    def ids(self) -> list[int]:
        """The ids that the operands refer to."""
        return [self.operands[position] for position in self.refs]

    def renumbered(self, new_id: Callable[[int], int]) -> "Instruction":
        operands = list(self.operands)
        for position in self.refs:
            operands[position] = new_id(operands[position])
        type_id, result_id = (old and new_id(old) for old in (self.type_id, self.result_id))
        return Instruction(self.op, type_id, result_id, operands, self.refs)

    def words(self) -> list[int]:
        words = [word for word in (self.type_id, self.result_id) if word]
        for operand in self.operands:
            if isinstance(operand, str):
                text = operand.encode("utf-8", "surrogateescape")
                text += bytes(4 - len(text) % 4)
                words += struct.unpack(f"<{len(text) // 4}I", text)
            else:
                words.append(operand)
        opcode = opcodes()[self.op] if self.op in opcodes() else int(self.op[2:])
        return [len(words) + 1 << 16 | opcode, *words]


class Binary(NamedTuple):
    version: tuple[int, int]
    generator: int
    bound: int
    instructions: list[Instruction]
    tolerated: Sequence[str] = ()
    unknown: Sequence[str] = ()  # the instructions and operands that the grammar lacks

    def encode(self) -> bytes:
        major, minor = self.version
        words = [MAGIC, major << 16 | minor << 8, self.generator, self.bound, 0]
        for instruction in self.instructions:
            words += instruction.words()
        return struct.pack(f"<{len(words)}I", *words)
