"""Mends what the translator is known to get wrong in any module that has the construct."""

from array import array
from collections.abc import Iterable, Iterator

Instruction = list[int]

_HEADER_WORDS, _BOUND = 5, 3
_OP_EXT_INST_IMPORT, _OP_EXT_INST, _OP_SPEC_CONSTANT_OP, _OP_VARIABLE = 11, 12, 52, 59
_OP_DECORATE, _OP_BITCAST = 71, 124
_LINKAGE_ATTRIBUTES, _IMPORT = 41, 1
_POINTER_CHAINS = (67, 70)  # OpPtrAccessChain and OpInBoundsPtrAccessChain
_DEBUG_SET, _LEGACY_DEBUG_SET = b"OpenCL.DebugInfo.100", b"SPIRV.debug"
_DEBUG_INLINED_AT = 25
_VALID_LENGTHS: dict[int | None, int] = {
    20: 15,  # a DebugFunction's declaration may be DebugInfoNone
    35: 6,  # a DebugSource's text is a checksum
}


def _instructions(words: list[int]) -> Iterator[Instruction]:
    start = _HEADER_WORDS
    while start < len(words):
        end = start + max(words[start] >> 16, 1)
        yield words[start:end]
        start = end


def _debug_sets(instructions: list[Instruction], *names: bytes) -> set[int]:
    imports = (words for words in instructions if words[0] & 0xFFFF == _OP_EXT_INST_IMPORT)
    return {words[1] for words in imports if array("I", words[2:]).tobytes().startswith(names)}


def _record(words: Instruction, debug_sets: set[int]) -> int | None:
    """The number of a debug record."""
    return words[4] if words[0] & 0xFFFF == _OP_EXT_INST and words[3] in debug_sets else None


def _without_debug_records(instructions: list[Instruction]) -> Iterator[Instruction]:
    sets = _debug_sets(instructions, _DEBUG_SET, _LEGACY_DEBUG_SET)
    for words in instructions:
        imports = words[0] & 0xFFFF == _OP_EXT_INST_IMPORT and words[1] in sets
        if not imports and _record(words, sets) is None:
            yield words


def _with_valid_stacks(instructions: list[Instruction], sets: set[int]) -> Iterator[Instruction]:
    """spirv-val rejects the last operand that the translator gives to some records."""
    for words in instructions:
        if length := _VALID_LENGTHS.get(_record(words, sets)):
            words = [min(length, len(words)) << 16 | _OP_EXT_INST, *words[1:length]]
        yield words


def _with_useful_records(instructions: list[Instruction], variables: bool) -> Iterator[Instruction]:
    """Without variables, records add to OpLine only where the compiler has inlined a call."""
    sets = _debug_sets(instructions, _DEBUG_SET)
    if variables or any(_record(words, sets) == _DEBUG_INLINED_AT for words in instructions):
        return _with_valid_stacks(instructions, sets)
    return _without_debug_records(instructions)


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


def _symbol(words: Instruction) -> bytes | None:
    """The name that a LinkageAttributes decoration gives."""
    if words[0] & 0xFFFF == _OP_DECORATE and words[2] == _LINKAGE_ATTRIBUTES:
        return array("I", words[3:-1]).tobytes().rstrip(b"\0")
    return None


def symbols(module: bytes) -> tuple[set[bytes], set[bytes]]:
    """Those that a module exports, and those that it imports but for the built-in variables."""
    found: tuple[set[bytes], set[bytes]] = set(), set()
    for words in _instructions(array("I", module).tolist()):
        if (name := _symbol(words)) and not name.startswith(b"__spirv_"):
            found[words[-1] == _IMPORT].add(name)
    return found


def without_exports(module: bytes, names: set[bytes]) -> bytes:
    words = array("I", module).tolist()
    kept = (each for each in _instructions(words) if _symbol(each) not in names)
    return array("I", words[:_HEADER_WORDS] + [word for each in kept for word in each]).tobytes()


def repaired(module: bytes, variables: bool = False) -> bytes:
    """`module` is a producer's output: well formed, and in this machine's byte order.

    With `variables`, every debug record stays, though spirv-val rejects those of structs.
    """
    words = array("I", module).tolist()
    header = words[:_HEADER_WORDS]
    kept = _with_useful_records([*_instructions(words)], variables)
    instructions = _with_bases_cast(kept, header)
    body = [word for instruction in instructions for word in instruction]
    return array("I", header + body).tobytes()
