"""Words to instructions, by one operand loop over the grammar."""

import sys
from array import array
from functools import cache
from typing import Any, NamedTuple

from spirvm.binary.gaps import FIRST_OF_EXTENSIONS, naming_gaps
from spirvm.binary.grammar import STD_SET, opcode_name
from spirvm.binary.instruction import MAGIC, Binary, Instruction
from spirvm.binary.support import UNREGISTERED_HINTS, VERSIONS
from spirvm.binary.tables import BIT_ENUMS, CORE, OPENCL_STD, VALUE_ENUMS
from spirvm.diagnostics import InvalidModule, Unsupported, limits
from spirvm.diagnostics.room import expect_instructions

Words = tuple[int, ...]
HEADER_WORDS = 5
_LOOK_WORDS = 4096  # between two looks at the memory that is left
# The grammar gives each of these one operand, where their extension gives them lists.
FPGA_LOOP_CONTROLS = 0xFFFF_0000

_HARMLESS = {("Decoration", number) for number in UNREGISTERED_HINTS}
_NONE_SEEN: dict[Words, dict[Words, Words]] = {}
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


def _words(data: bytes) -> "array[int]":
    if not data:
        raise InvalidModule("the file is empty, not a SPIR-V module")
    start = data[:4]
    order = {MAGIC.to_bytes(4, "little"): "little", MAGIC.to_bytes(4, "big"): "big"}.get(start)
    if order is None:
        seems = f"it is {_LOOKALIKES[start]}" if start in _LOOKALIKES else "no magic number"
        raise InvalidModule(f"not a SPIR-V module: {seems}")
    limits.MODULE_BYTES.check(len(data))
    if len(data) % 4 or len(data) < 4 * HEADER_WORDS:
        raise InvalidModule(f"the module is truncated: it ends after {len(data)} bytes")
    words = array("I", data)
    if order != sys.byteorder:
        words.byteswap()
    return words


def _string(words: "array[int]", start: int) -> tuple[str, int]:
    rest = words[start:]
    if sys.byteorder != "little":
        rest.byteswap()
    text, end, _ = rest.tobytes().partition(b"\0")
    if not end:
        raise ValueError("has a string with no end")
    return text.decode("utf-8", "surrogateescape"), start + len(text) // 4 + 1


class _Parser:
    def __init__(self) -> None:
        self.sets: dict[int, str] = {}
        self.wide: set[int] = set()  # integer types over 32 bits, and values of them
        self.tolerated: list[str] = []
        self.unknown: list[str] = []
        # Instructions of one opcode and length have their ids in the same places, as long as they
        # agree in the operands that decide what follows. By first word, those that were seen.
        self.seen: dict[int, dict[Words, dict[Words, Words]]] = {}

    def operands(self, first: int, layout: _Layout, words: "array[int]") -> tuple[Words, Words]:
        """And the places of the ids among them."""
        for deciding, known in self.seen.get(first, _NONE_SEEN).items():
            if (same := known.get(tuple([words[at] for at in deciding]))) is not None:
                return tuple(words), same
        operands: list[Any] = []
        refs: list[int] = []
        decided: list[int] = []
        expected = list(reversed(layout.kinds))
        at, is_regular = 0, True
        while at < len(words):
            if not expected:
                if layout.op != "OpConstantNull":
                    raise ValueError("has too many operands")
                self.tolerated.append("OpConstantNull has a word too many, which is ignored")
                return tuple(operands), tuple(refs)
            kind = expected[-1] if expected[-1][-1] == "*" else expected.pop()
            kind = kind.rstrip("?*")
            if kind == "LiteralString":
                text, at = _string(words, at)
                operands.append(text)
                is_regular = False
            elif kind in _PAIRS:
                expected += reversed(_PAIRS[kind])
            elif kind == "PairLiteralIntegerIdRef":
                expected += ["IdRef"] + ["LiteralInteger"] * (1 + (operands[0] in self.wide))
                is_regular = False
            else:
                if kind.startswith("Id"):
                    refs.append(len(operands))
                elif kind == "LiteralContextDependentNumber":
                    expected[:] = ["LiteralInteger*"]
                elif kind != "LiteralInteger":
                    self.expect_more(kind, words[at], operands, expected)
                    decided += (0, at) if kind == "LiteralExtInstInteger" else (at,)
                operands.append(words[at])
                at += 1
        if expected and any(kind[-1] not in "?*" for kind in expected):
            raise ValueError("has too few operands")
        places = tuple(refs)
        if is_regular:
            known = self.seen.setdefault(first, {}).setdefault(tuple(decided), {})
            known[tuple([words[at] for at in decided])] = places
        return tuple(operands), places

    def expect_more(self, kind: str, word: int, before: list[int], expected: list[str]) -> None:
        """Some operands decide which others follow."""
        rest = None
        if kind == "LiteralSpecConstantOpInteger":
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

    def read(self, words: "array[int]", binary: Binary) -> None:
        append, bound, wide = binary.instructions.append, binary.bound, self.wide
        at, size, next_look = HEADER_WORDS, len(words), _LOOK_WORDS
        try:
            while at < size:
                if at > next_look:
                    expect_instructions(_LOOK_WORDS)
                    next_look = at + _LOOK_WORDS
                first = words[at]
                layout = _layout(first & 0xFFFF)
                op, has_type, has_result, _, only_ids = layout
                start, end = at + 1 + has_type + has_result, at + (first >> 16)
                if end == at:
                    raise ValueError("has a word count of 0")
                if end > size:
                    raise ValueError("is cut short: the module is truncated")
                if first & 0xFFFF not in CORE:
                    self.unknown.append(f"the instruction {op}")
                if start > end:
                    raise ValueError("has too few operands")
                type_id = words[at + 1] if has_type else 0
                result_id = words[start - 1] if has_result else 0
                if (has_type and not type_id) or (has_result and not 0 < result_id < bound):
                    raise ValueError(f"has an id outside 1 to {bound - 1}")
                if only_ids is not None and len(only_ids) == end - start:
                    operands, refs = tuple(words[start:end]), only_ids
                else:
                    operands, refs = self.operands(first, layout, words[start:end])
                append(Instruction(op, type_id, result_id, operands, refs))
                if type_id in wide or (op == "OpTypeInt" and operands[0] > 32):
                    wide.add(result_id)
                elif op == "OpExtInstImport":
                    self.sets[result_id] = str(operands[0])
                    self.seen.clear()
                at = end
        except ValueError as error:
            raise InvalidModule(f"{op} at byte {4 * at} {error}") from None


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
        parser.read(words, binary)
    return binary
