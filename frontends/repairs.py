"""Mends what the translator is known to get wrong in any module that has the construct."""

from array import array
from collections.abc import Iterable, Iterator

Instruction = list[int]

_HEADER_WORDS, _BOUND = 5, 3
_OP_EXT_INST_IMPORT, _OP_EXT_INST, _OP_SPEC_CONSTANT_OP, _OP_VARIABLE = 11, 12, 52, 59
_OP_BITCAST = 124
_POINTER_CHAINS = (67, 70)  # OpPtrAccessChain and OpInBoundsPtrAccessChain
_DEBUG_SETS = (b"OpenCL.DebugInfo.100", b"SPIRV.debug")


def _instructions(words: list[int]) -> Iterator[Instruction]:
    start = _HEADER_WORDS
    while start < len(words):
        end = start + max(words[start] >> 16, 1)
        yield words[start:end]
        start = end


def _without_debug_records(instructions: Iterable[Instruction]) -> Iterator[Instruction]:
    """spirv-val rejects them, and OpLine is all that is wanted."""
    debug_sets = set()
    for words in instructions:
        opcode = words[0] & 0xFFFF
        if opcode == _OP_EXT_INST_IMPORT and array("I", words[2:]).tobytes().startswith(
            _DEBUG_SETS
        ):
            debug_sets.add(words[1])
        elif opcode != _OP_EXT_INST or words[3] not in debug_sets:
            yield words


def _with_bases_cast(
    instructions: Iterable[Instruction], header: list[int]
) -> Iterator[Instruction]:
    """A constant such as `&table[1]` counts bytes, but its base lacks the cast to bytes.

    As written, the chain is ill typed and steps by whole tables.
    """
    type_of = {}
    for words in instructions:
        opcode = words[0] & 0xFFFF
        if opcode in (_OP_VARIABLE, _OP_SPEC_CONSTANT_OP):
            type_of[words[2]] = words[1]
        if opcode == _OP_SPEC_CONSTANT_OP and words[3] in _POINTER_CHAINS and len(words) == 6:
            result_type, base = words[1], words[4]
            if type_of.get(base, result_type) != result_type:
                words[4] = header[_BOUND]
                header[_BOUND] += 1
                yield [5 << 16 | _OP_SPEC_CONSTANT_OP, result_type, words[4], _OP_BITCAST, base]
        yield words


def repaired(module: bytes) -> bytes:
    """`module` is a producer's output: well formed, and in this machine's byte order."""
    words = array("I", module).tolist()
    header = words[:_HEADER_WORDS]
    instructions = _with_bases_cast(_without_debug_records(_instructions(words)), header)
    body = [word for instruction in instructions for word in instruction]
    return array("I", header + body).tobytes()
