"""The operands of debug records, which the parser leaves as bare words."""

from functools import cache

from spirvm.binary.instruction import Instruction
from spirvm.binary.tables import DEBUG_ENUMS, DEBUG_SETS

EXTENDED = ("OpExtInst", "OpExtInstWithForwardRefsKHR")
_OPENCL, _SHADER = "OpenCL.DebugInfo.100", "NonSemantic.Shader.DebugInfo.100"
# Each set as the packaged grammar that it starts from, and what that lacks.
_SETS: dict[str, tuple[str, dict[int, str]]] = {
    _OPENCL: (_OPENCL, {}),
    _SHADER: (_SHADER, {}),
    "SPIRV.debug": (_OPENCL, {}),
    "DebugInfo": ("DebugInfo", {29: DEBUG_SETS[_OPENCL][29]}),
    "NonSemantic.Shader.DebugInfo.200": (
        _SHADER,
        {
            25: "DebugInlinedAt Line Column Scope Inlined",
            35: "DebugSource File ChecksumKind ChecksumValue Text",
            201: "DebugTypeSubrange LowerBound UpperBound Count Stride",
        },
    ),
}


def is_readable(instruction_set: str) -> bool:
    return instruction_set in _SETS


@cache
def layout(instruction_set: str, number: int) -> tuple[str, dict[str, int]]:
    """A record's name and each operand's position, where a literal's name starts with #.

    Both are empty for an unknown record.
    """
    base, changes = _SETS.get(instruction_set, ("", {}))
    name, *operands = (changes.get(number) or DEBUG_SETS.get(base, {}).get(number, "")).split(" ")
    return name, {operand: at for at, operand in enumerate(operands, 2)}


def enumerant(instruction_set: str, kind: str, value: int) -> str:
    return DEBUG_ENUMS[_SETS[instruction_set][0]][kind].get(value, "")


def with_refs(record: Instruction, instruction_set: str, bound: int) -> Instruction:
    """With its ids marked as such. Any further operands are of the same kind as the last."""
    literals = [name.startswith("#") for name in layout(instruction_set, record.operands[1])[1]]
    literals += (literals[-1:] or [False]) * len(record.operands)
    words = zip(enumerate(record.operands[2:], 2), literals, strict=False)
    refs = [at for (at, word), is_literal in words if not is_literal and 0 < word < bound]
    return record._replace(refs=[0, *refs])
