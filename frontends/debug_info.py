"""Removes the translator's debug records, which spirv-val rejects. OpLine is all that is wanted."""

from array import array

_HEADER_WORDS = 5
_OP_EXT_INST_IMPORT, _OP_EXT_INST = 11, 12
_DEBUG_SETS = (b"OpenCL.DebugInfo.100", b"SPIRV.debug")


def without_debug_records(module: bytes) -> bytes:
    """`module` is a producer's output: well formed, and in this machine's byte order."""
    words = array("I", module)
    kept, debug_sets = words[:_HEADER_WORDS], set()
    start = _HEADER_WORDS
    while start < len(words):
        length, opcode = divmod(words[start], 1 << 16)
        instruction = words[start : start + max(length, 1)]
        start += len(instruction)
        if opcode == _OP_EXT_INST_IMPORT and instruction[2:].tobytes().startswith(_DEBUG_SETS):
            debug_sets.add(instruction[1])
        elif opcode != _OP_EXT_INST or instruction[3] not in debug_sets:
            kept += instruction
    return kept.tobytes()
