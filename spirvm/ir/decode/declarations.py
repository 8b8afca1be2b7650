"""One pass over a module's instructions, which files each by what it declares."""

from functools import cache

from spirvm.binary import Binary, Instruction
from spirvm.binary.debug_sets import EXTENDED
from spirvm.binary.gaps import is_lacking
from spirvm.binary.grammar import enum_name
from spirvm.binary.support import UNREGISTERED_HINTS
from spirvm.binary.tables import VALUE_ENUMS
from spirvm.diagnostics import InvalidModule
from spirvm.diagnostics.room import expect_instructions
from spirvm.ir.decode.debug_records import Record, Records
from spirvm.ir.producers.forms import Form

_DECORATING = ("OpDecorate", "OpDecorateId", "OpDecorateString")


@cache
def _is_lacking(decoration: int) -> bool:
    """One that spirvm ignored might change what its target means."""
    row = VALUE_ENUMS["Decoration"].get(decoration)
    if row is None:
        return decoration not in UNREGISTERED_HINTS
    return bool(row[2]) and all(map(is_lacking, row[2].split()))


class Declarations:
    def __init__(self, binary: Binary) -> None:
        expect_instructions(len(binary.instructions))
        self.instructions = list(binary.instructions)  # with every variable an OpVariable
        self.tolerated = list(dict.fromkeys(binary.tolerated))
        self.positions: dict[int, int] = {}  # of each id's definition
        self.names: dict[int, str] = {}
        self.debug = debug = Records(self.instructions, self.positions)
        self.strings, self.sources, self.sets = debug.strings, debug.sources, debug.sets
        self.alias_lists: set[int] = set()
        self.decorations: dict[int, dict[str, list[int | str]]] = {}
        self.capabilities: list[str] = []
        self.extensions: list[str] = []
        self.entry_points: list[Instruction] = []
        self.modes: list[Instruction] = []
        self.memory_model: Instruction | None = None
        self.spans: dict[int, range] = {}  # of each function
        self.globals: list[Instruction] = []
        self.data_types: dict[int, int] = {}  # what each untyped variable holds
        self.refused: dict[int, str] = {}  # why an id cannot be used
        self.has_lines = False
        self._scan()

    def tolerate(self, form: Form, subject: str = "") -> None:
        what = form.value.format(subject)
        if what not in self.tolerated and len(self.tolerated) < 1000:
            self.tolerated.append(what)

    def definition(self, id: int) -> Instruction:
        if id not in self.positions:
            raise InvalidModule(f"%{id} is used but never defined")
        return self.instructions[self.positions[id]]

    def name(self, id: int) -> str:
        linkage = id in self.decorations and self.decorations[id].get("LinkageAttributes")
        return str(linkage[0]) if linkage else self.names.get(id, "")

    def is_import(self, id: int) -> bool:
        linkage = self.decorations.get(id, {}).get("LinkageAttributes")
        return bool(linkage and enum_name("LinkageType", int(linkage[1])) == "Import")

    def _scan(self) -> None:
        start = None
        for position, instruction in enumerate(self.instructions):
            op, _, result_id, _, _ = instruction
            if result_id and self.positions.setdefault(result_id, position) != position:
                raise InvalidModule(f"%{result_id} is defined twice")
            if op == "OpUntypedVariableKHR":
                instruction = self.instructions[position] = self._typed(instruction)
            if op == "OpFunction":
                if start is not None:
                    raise InvalidModule(f"function %{result_id} starts inside another")
                start = position
            elif start is None:
                self._declare(instruction)
            elif op == "OpFunctionEnd":
                self.spans[self.instructions[start].result_id] = range(start, position)
                start = None
            elif op == "OpLine":
                self.has_lines = True
            elif op in EXTENDED and not self.has_lines:
                self.has_lines = Record(self.debug, instruction).name == "DebugLine"
        if start is not None:
            raise InvalidModule("the module is truncated: its last function has no end")

    def _typed(self, variable: Instruction) -> Instruction:
        storage_class, *ids = variable.operands
        if ids:
            self.data_types[variable.result_id] = ids[0]
        operands = [storage_class, *ids[1:]]
        return variable._replace(op="OpVariable", operands=operands, refs=range(1, len(operands)))

    def _declare(self, instruction: Instruction) -> None:
        op, _, result_id, operands, _ = instruction
        if op == "OpExtInst":  # debug records, which may be most of a module
            self.globals.append(instruction)
        elif op in _DECORATING:
            name = enum_name("Decoration", operands[1])
            self._decorate(operands[0], name, list(operands[2:]))
            if _is_lacking(operands[1]):
                self.refused[operands[0]] = f"has the decoration {name}"
        elif op == "OpGroupDecorate":
            for name, values in list(self.decorations.get(operands[0], {}).items()):
                for target in operands[1:]:
                    self._decorate(target, name, values)
            if why := self.refused.get(operands[0]):
                self.refused |= dict.fromkeys(operands[1:], why)
        elif op.endswith("ContinuedINTEL") and self.globals:
            self.refused[self.globals[-1].result_id] = f"goes on in an {op}"
        elif op == "OpName":
            self.names[operands[0]] = instruction.text(1)
        elif op == "OpString":
            self.strings[result_id] = instruction.text(0)
        elif op == "OpSource" and len(operands) == 4:
            self.sources[operands[2]] = instruction.text(3).split("\n")
        elif op == "OpSourceContinued" and self.sources:
            lines = next(reversed(self.sources.values()))
            lines[-1:] = (lines[-1] + instruction.text(0)).split("\n")
        elif op == "OpExtInstImport":
            self.sets[result_id] = instruction.text(0)
        elif op == "OpCapability":
            self.capabilities.append(enum_name("Capability", operands[0]))
        elif op == "OpExtension":
            self.extensions.append(instruction.text(0))
        elif op == "OpEntryPoint":
            self.entry_points.append(instruction)
            self.names.setdefault(operands[1], instruction.text(2))
        elif op in ("OpExecutionMode", "OpExecutionModeId"):
            self.modes.append(instruction)
        elif op == "OpMemoryModel":
            self.memory_model = instruction
        elif op == "OpAliasScopeListDeclINTEL":
            self.alias_lists.add(result_id)
        elif result_id:
            self.globals.append(instruction)

    def _decorate(self, target: int, name: str, values: list[int | str]) -> None:
        decorations = self.decorations.setdefault(target, {})
        if name == "FuncParamAttr":
            decorations[enum_name("FunctionParameterAttribute", int(values[0]))] = []
            return
        if name in decorations and not values:
            self.tolerate(Form.REPEATED_DECORATION, name)
        decorations[name] = values
