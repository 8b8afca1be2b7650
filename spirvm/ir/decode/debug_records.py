"""Reads debug records by their operands' names, and from them lines and scopes.

Nothing here raises: an operand that is missing or of the wrong kind reads as absent.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise

from spirvm.binary import Instruction
from spirvm.binary.debug_sets import EXTENDED, enumerant, layout
from spirvm.binary.grammar import is_debug_set
from spirvm.ir.ssa import DebugScope, InlinedAt, Line

MOST_NESTED = 256  # scopes, inlined calls or types. Deeper ones, and cycles, are cut short
_CHECKSUM = "//__CSK_"  # which the translator puts in the place of a source's text
_BLOCKS = ("DebugLexicalBlock", "DebugLexicalBlockDiscriminator")


class Record:
    """One instruction of a debug set. Any other gives a record with no name or operands."""

    def __init__(self, records: "Records", instruction: Instruction | None) -> None:
        self.records, self.id, self.name, self._set = records, 0, "", ""
        self._words: Sequence[int] = ()
        self._places: dict[str, int] = {}
        if instruction and instruction.op in EXTENDED:
            self._set = records.sets.get(instruction.operands[0], "")
            self.name, self._places = layout(self._set, instruction.operands[1])
            self.id, self._words = instruction.result_id, instruction.operands

    def words(self, operand: str) -> Sequence[int]:
        """Those from an operand to the end."""
        at = self._places.get(operand) or self._places.get(f"#{operand}")
        return self._words[at:] if at else ()

    def word(self, operand: str) -> int:
        return next(iter(self.words(operand)), 0)

    def __getitem__(self, operand: str) -> "Record":
        return self.records[self.word(operand)]

    def string(self, operand: str) -> str:
        return self.records.strings.get(self.word(operand), "")

    def numbers(self, operand: str) -> Sequence[int | None]:
        """Those from an operand to the end, which a set gives as literals or as constants."""
        words = self.words(operand)
        return words if f"#{operand}" in self._places else [*map(self.records.constant, words)]

    def number(self, operand: str) -> int | None:
        if f"#{operand}" in self._places:
            return next(iter(self.words(operand)), None)
        return self.records.constant(self.word(operand))

    def enumerant(self, operand: str, kind: str) -> str:
        value = self.number(operand)
        return "" if value is None else enumerant(self._set, kind, value)


class Records:
    """Each is decoded when it is first asked for."""

    def __init__(self, instructions: Sequence[Instruction], positions: Mapping[int, int]) -> None:
        self._instructions, self._positions = instructions, positions
        self.strings: dict[int, str] = {}
        self.sets: dict[int, str] = {}
        self.sources: dict[int, list[str]] = {}  # the lines that a module embeds, by file
        self._files: dict[int, tuple[str, list[str]]] = {}
        self._scopes: dict[tuple[int, int], DebugScope | None] = {}
        self._inlined: dict[int, InlinedAt | None] = {}

    def _definition(self, id: int) -> Instruction | None:
        return self._instructions[self._positions[id]] if id in self._positions else None

    def __getitem__(self, id: int) -> Record:
        return Record(self, self._definition(id))

    def constant(self, id: int) -> int | None:
        found = self._definition(id)
        if found and found.op in ("OpConstant", "OpConstantNull"):
            return sum(word << 32 * at for at, word in enumerate(found.operands[:2]))
        return None

    def line(self, source: int, number: int | None, column: int | None) -> Line | None:
        """`source` is a file's name or a DebugSource."""
        if not number:
            return None
        if source not in self._files:
            self._files[source] = self._file(source)
        file, lines = self._files[source]
        text = lines[number - 1].strip() if number <= len(lines) else None
        return Line(file, number, column or 0, text)

    def _file(self, source: int) -> tuple[str, list[str]]:
        record = self[source]
        if record.name != "DebugSource":
            return self.strings.get(source, ""), self.sources.get(source, [])
        text, file = record.string("Text"), record.word("File")
        for at in range(self._positions[source] + 1, len(self._instructions)):
            if (more := Record(self, self._instructions[at])).name != "DebugSourceContinued":
                break
            text += more.string("Text")
        embedded = text and not text.startswith(_CHECKSUM)
        return record.string("File"), text.split("\n") if embedded else self.sources.get(file, [])

    def embedded(self, file: str) -> list[str]:
        """The lines of a file that a decoded function is from, if the module holds them."""
        return next((lines for name, lines in self._files.values() if name == file and lines), [])

    def md5(self, file: str) -> str | None:
        """A file's checksum when it was compiled, which the translator puts after its name."""
        for name, text in pairwise(self.strings.values()):
            if name == file and text.startswith(f"{_CHECKSUM}MD5:"):
                return text.partition(":")[2][:32]
        return None

    def scope(self, id: int, inlined_at: int) -> DebugScope | None:
        if (id, inlined_at) not in self._scopes:
            self._scopes[id, inlined_at] = self._scope(id, self._inlined_at(inlined_at))
        return self._scopes[id, inlined_at]

    def _scope(self, id: int, inlined_at: InlinedAt | None) -> DebugScope | None:
        chain = [self[id]]
        while chain[-1].name in _BLOCKS and len(chain) < MOST_NESTED:
            chain.append(chain[-1]["Parent"])
        function = chain[-1]
        if function.name != "DebugFunction":
            return None
        name = function.string("LinkageName") or function.string("Name")
        return DebugScope(name, tuple(record.id for record in chain), inlined_at)

    def _inlined_at(self, id: int) -> InlinedAt | None:
        chain: list[Record] = []
        while id not in self._inlined and len(chain) < MOST_NESTED:
            self._inlined[id] = None
            if (record := self[id]).name == "DebugInlinedAt":
                chain.append(record)
                id = record.word("Inlined")
        outer = self._inlined.get(id)
        for record in reversed(chain):
            if scope := self._scope(record.word("Scope"), outer):
                source = record["Scope"].word("Source")
                line = self.line(source, record.number("Line"), record.number("Column"))
                outer = self._inlined[record.id] = InlinedAt(record.id, line, scope)
        return outer


class Cursor:
    """The line and the scope in force, as a function's instructions are read in order."""

    OPS = frozenset({"OpLine", "OpNoLine", *EXTENDED})

    def __init__(self, records: Records) -> None:
        self._records = records
        self.line: Line | None = None
        self.scope: DebugScope | None = None

    def end_block(self) -> None:
        self.line = self.scope = None

    def follow(self, instruction: Instruction) -> bool:
        """Takes one of `OPS`. Gives whether it is only debug information."""
        records = self._records
        if instruction.op not in EXTENDED:
            self.line = records.line(*instruction.operands) if instruction.operands else None
            return True
        if not is_debug_set(records.sets.get(instruction.operands[0], "")):
            return False
        record = Record(records, instruction)
        if record.name == "DebugLine":
            start = record.number("LineStart"), record.number("ColumnStart")
            self.line = records.line(record.word("Source"), *start)
        elif record.name == "DebugNoLine":
            self.line = None
        elif record.name == "DebugScope":
            self.scope = records.scope(record.word("Scope"), record.word("InlinedAt"))
        elif record.name == "DebugNoScope" and not self.line:
            self.scope = None  # a line that stays in force stays in its own function
        return True
