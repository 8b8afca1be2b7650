"""Words to instructions, by one operand loop over the grammar."""

import struct
from functools import cache
from typing import Any, NamedTuple

from spirvm.binary.gaps import FIRST_OF_EXTENSIONS, naming_gaps
from spirvm.binary.grammar import STD_SET, opcode_name
from spirvm.binary.instruction import MAGIC, Binary, Instruction
from spirvm.binary.support import UNREGISTERED_HINTS, VERSIONS
from spirvm.binary.tables import BIT_ENUMS, CORE, OPENCL_STD, VALUE_ENUMS
from spirvm.diagnostics import InvalidModule, Unsupported, limits

Words = tuple[int, ...]
HEADER_WORDS = 5
# The grammar gives each of these one operand, where their extension gives them lists.
FPGA_LOOP_CONTROLS = 0xFFFF_0000

_HARMLESS = {("Decoration", number) for number in UNREGISTERED_HINTS}
_PAIRS = {
    "PairIdRefIdRef": ["IdRef", "IdRef"],
    "PairIdRefLiteralInteger": ["IdRef", "LiteralInteger"],
}
_LOOKALIKES = {
    b"BC\xc0\xde": "LLVM bitcode",
    b"\x7fELF": "an ELF file",
    b"; SP": "SPIR-V assembly text",
    b"\x93NUM": "a NumPy array",
}


class _Layout(NamedTuple):
    op: str
    has_type: bool
    has_result: bool
    kinds: tuple[str, ...]
    only_ids: Words | None  # the refs, for the many instructions that take just so many ids


@cache
def _layout(opcode: int) -> _Layout:
    kinds = CORE[opcode][1].split() if opcode in CORE else ["LiteralInteger*"]
    rest = tuple(kind for kind in kinds if not kind.startswith("IdResult"))
    plain = all(kind.startswith("Id") and kind[-1] not in "?*" for kind in rest)
    only_ids = tuple(range(len(rest))) if plain else None
    return _Layout(
        opcode_name(opcode), "IdResultType" in kinds, "IdResult" in kinds, rest, only_ids
    )


def _words(data: bytes) -> Words:
    if not data:
        raise InvalidModule("the file is empty, not a SPIR-V module")
    order = {struct.pack(order + "I", MAGIC): order for order in "<>"}.get(data[:4])
    if order is None:
        seems = f"it is {_LOOKALIKES[data[:4]]}" if data[:4] in _LOOKALIKES else "no magic number"
        raise InvalidModule(f"not a SPIR-V module: {seems}")
    limits.MODULE_BYTES.check(len(data))
    if len(data) % 4 or len(data) < 4 * HEADER_WORDS:
        raise InvalidModule(f"the module is truncated: it ends after {len(data)} bytes")
    return struct.unpack(f"{order}{len(data) // 4}I", data)


def _string(words: Words, start: int) -> tuple[str, int]:
    raw = struct.pack(f"<{len(words) - start}I", *words[start:])
    length = raw.find(0)
    if length < 0:
        raise ValueError("has a string with no end")
    return raw[:length].decode("utf-8", "surrogateescape"), start + length // 4 + 1


class _Parser:
    def __init__(self) -> None:
        self.sets: dict[int, str] = {}
        self.wide: set[int] = set()  # integer types over 32 bits, and values of them
        self.tolerated: list[str] = []
        self.unknown: list[str] = []

    def operands(self, layout: _Layout, words: Words) -> tuple[list[int], list[int]]:
        operands: list[Any] = []
        refs: list[int] = []
        expected = list(reversed(layout.kinds))
        at = 0
        while at < len(words):
            if not expected:
                if layout.op != "OpConstantNull":
                    raise ValueError("has too many operands")
                self.tolerated.append("OpConstantNull has a word too many, which is ignored")
                break
            kind = expected[-1] if expected[-1][-1] == "*" else expected.pop()
            kind = kind.rstrip("?*")
            if kind == "LiteralString":
                text, at = _string(words, at)
                operands.append(text)
            elif kind in _PAIRS:
                expected += reversed(_PAIRS[kind])
            elif kind == "PairLiteralIntegerIdRef":
                expected += ["IdRef"] + ["LiteralInteger"] * (1 + (operands[0] in self.wide))
            else:
                if kind.startswith("Id"):
                    refs.append(len(operands))
                elif kind != "LiteralInteger":
                    self.expect_more(kind, words[at], operands, expected)
                operands.append(words[at])
                at += 1
        if any(kind[-1] not in "?*" for kind in expected):
            raise ValueError("has too few operands")
        return operands, refs

    def expect_more(self, kind: str, word: int, before: list[int], expected: list[str]) -> None:
        """Some operands decide which others follow."""
        rest = None
        if kind == "LiteralContextDependentNumber":
            rest = "LiteralInteger*"
        elif kind == "LiteralSpecConstantOpInteger":
            rest = " ".join(_layout(word).kinds)
        elif kind == "LiteralExtInstInteger":
            known = self.sets.get(before[0]) == STD_SET and word in OPENCL_STD
            rest = OPENCL_STD[word][1] if known else "LiteralInteger*"
        elif kind in VALUE_ENUMS:
            if word in VALUE_ENUMS[kind]:
                if kind == "Decoration" and word >= FIRST_OF_EXTENSIONS:
                    expected.append("LiteralInteger*")  # the grammar omits some of theirs
                expected += reversed(VALUE_ENUMS[kind][word][1].split())
            else:
                if kind != "SourceLanguage" and (kind, word) not in _HARMLESS:
                    self.unknown.append(f"the {kind} {word}")
                rest = None if expected else "LiteralInteger*"
        elif kind in BIT_ENUMS:
            for bit in sorted(BIT_ENUMS[kind], reverse=True):
                if word & bit:
                    expected += reversed(BIT_ENUMS[kind][bit][1].split())
            if kind == "LoopControl" and word & FPGA_LOOP_CONTROLS:
                rest = "LiteralInteger*"
            elif others := word & ~sum(BIT_ENUMS[kind]):
                self.unknown.append(f"the {kind} {others:#x}")
                if not expected or expected[0][-1] == "?":
                    expected.insert(0, "LiteralInteger*")
        if rest is not None:
            expected[:] = reversed(rest.split())

    def instruction(self, opcode: int, words: Words, bound: int) -> Instruction:
        layout = _layout(opcode)
        op, has_type, has_result, _, only_ids = layout
        skip = has_type + has_result
        if opcode not in CORE:
            self.unknown.append(f"the instruction {op}")
        if len(words) < skip:
            raise ValueError("has too few operands")
        type_id = words[0] if has_type else 0
        result_id = words[skip - 1] if has_result else 0
        if (has_type and not type_id) or (has_result and not 0 < result_id < bound):
            raise ValueError(f"has an id outside 1 to {bound - 1}")
        if only_ids is not None and len(only_ids) == len(words) - skip:
            instruction = Instruction(op, type_id, result_id, words[skip:], only_ids)
        else:
            instruction = Instruction(op, type_id, result_id, *self.operands(layout, words[skip:]))
        if type_id in self.wide or (op == "OpTypeInt" and instruction.operands[0] > 32):
            self.wide.add(result_id)
        elif op == "OpExtInstImport":
            self.sets[result_id] = instruction.text(0)
        return instruction


def parse(data: bytes) -> Binary:
    """Check a module's form, in either byte order, and split it into instructions."""
    words = _words(bytes(data))
    _, version_word, generator, bound, _ = words[:HEADER_WORDS]
    version = (version_word >> 16 & 0xFF, version_word >> 8 & 0xFF)
    if version not in VERSIONS:
        raise Unsupported("SPIR-V {}.{} is not supported: 1.0 to 1.6 are".format(*version))
    limits.ID_BOUND.check(bound)
    parser = _Parser()
    binary = Binary(version, generator, bound, [], parser.tolerated, parser.unknown)
    with naming_gaps(binary._replace(unknown=())):  # only an extension changes a known form
        _read(words, parser, binary)
    return binary


def _read(words: Words, parser: _Parser, binary: Binary) -> None:
    instructions, bound, at = binary.instructions, binary.bound, HEADER_WORDS
    while at < len(words):
        length, opcode = divmod(words[at], 1 << 16)
        try:
            if length == 0:
                raise ValueError("has a word count of 0")
            if at + length > len(words):
                raise ValueError("is cut short: the module is truncated")
            instructions.append(parser.instruction(opcode, words[at + 1 : at + length], bound))
        except ValueError as error:
            raise InvalidModule(f"{opcode_name(opcode)} at byte {4 * at} {error}") from None
        at += length
