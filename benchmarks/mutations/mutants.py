"""Every module that differs from a given one in a single instruction."""

from collections.abc import Iterator
from typing import NamedTuple

from spirvm.binary.instruction import Binary, Instruction

# An opcode becomes each of the others in its row.
_ROWS = """IAdd ISub, IMul IAdd, FAdd FSub, FMul FAdd, SDiv UDiv, SRem UMod, SConvert UConvert,
    BitwiseAnd BitwiseOr, BitwiseXor BitwiseOr, ShiftRightLogical ShiftRightArithmetic,
    ShiftLeftLogical ShiftRightLogical, LogicalAnd LogicalOr, IEqual INotEqual,
    SLessThan SLessThanEqual, SGreaterThan SGreaterThanEqual, ULessThan ULessThanEqual,
    UGreaterThan UGreaterThanEqual, SLessThan ULessThan, SGreaterThan UGreaterThan,
    FOrdGreaterThan FOrdGreaterThanEqual, FOrdGreaterThan FUnordGreaterThan"""
_PAIRS = [[f"Op{name}" for name in row.split()] for row in _ROWS.split(",")]
_COMPUTING = {op for pair in _PAIRS for op in pair} | {"OpSelect"}
_EXCHANGED = {"OpBranchConditional": (1, 2), "OpSelect": (1, 2), "OpISub": (0, 1)}


class Mutant(NamedTuple):
    change: str
    binary: Binary
    culprit: int  # the id that is right to blame


def _edits(old: Instruction, new_id: int, integers: dict[int, Instruction]) -> Iterator[tuple]:
    """What changes, the new instruction, and the constants that it needs."""
    for pair in _PAIRS:
        if old.op in pair:
            other = pair[1 - pair.index(old.op)]
            yield f"becomes {other}", old._replace(op=other), []
    if old.op in _EXCHANGED:
        operands, (a, b) = list(old.operands), _EXCHANGED[old.op]
        operands[a], operands[b] = operands[b], operands[a]
        yield "has its operands exchanged", old._replace(operands=operands), []
    for at in old.refs if old.op in _COMPUTING else ():
        if constant := integers.get(old.operands[at]):
            low, *high = constant.operands or [0]
            operands = [*old.operands[:at], new_id, *old.operands[at + 1 :]]
            added = constant._replace(op="OpConstant", result_id=new_id, operands=[low ^ 1, *high])
            yield f"has {low ^ 1} for {low}", old._replace(operands=operands), [added]


def mutants(binary: Binary) -> Iterator[Mutant]:
    code = binary.instructions
    widths = {each.result_id: each.operands[0] for each in code if each.op == "OpTypeInt"}
    integers = {
        each.result_id: each._replace(
            operands=each.operands or [0] * -(-widths[each.type_id] // 32)
        )
        for each in code
        if each.op in ("OpConstant", "OpConstantNull") and each.type_id in widths
    }
    start = next(at for at, each in enumerate(code) if each.op == "OpFunction")
    for at, old in enumerate(code):
        for change, new, added in _edits(old, binary.bound, integers):
            # A promise not to wrap may not suit the new opcode.
            head = [
                each
                for each in code[:start]
                if new.op == old.op or each.op != "OpDecorate" or each.operands[0] != old.result_id
            ]
            whole = [*head, *added, *code[start:at], new, *code[at + 1 :]]
            culprit = old.result_id or old.operands[0]  # of a branch, its condition
            mutated = binary._replace(bound=binary.bound + 1, instructions=whole)
            yield Mutant(f"%{culprit} {old.op} {change}", mutated, culprit)
