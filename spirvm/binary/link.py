"""Links modules into one. An import that nothing exports stays an import."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from spirvm.binary.debug_sets import EXTENDED, is_readable, with_refs
from spirvm.binary.gaps import naming_gaps
from spirvm.binary.grammar import enum_name, enum_values, is_debug_set, opcodes
from spirvm.binary.instruction import Binary, Instruction
from spirvm.binary.parser import parse
from spirvm.diagnostics import InvalidModule, Unsupported, limits
from spirvm.diagnostics.text import quoted

# The sections of a module, in order. Types, constants and variables follow, and then functions.
_SECTIONS = (
    "Capability",
    "Extension",
    "ExtInstImport",
    "MemoryModel",
    "EntryPoint",
    "ExecutionMode ExecutionModeId",
    "String SourceExtension Source SourceContinued",
    "Name MemberName",
    "ModuleProcessed",
    "Decorate DecorateId DecorateString MemberDecorate MemberDecorateString DecorationGroup"
    " GroupDecorate GroupMemberDecorate",
)
_SECTION = {f"Op{name}": at for at, names in enumerate(_SECTIONS) for name in names.split()}
_GLOBALS, _DECLARATIONS, _DEFINITIONS = range(len(_SECTIONS), len(_SECTIONS) + 3)
_ABOUT = ("OpName", "OpMember", "OpDecorate")  # these say something about their first operand
_ONCE = ("OpCapability", "OpExtension", "OpMemoryModel")
_SHARED = ("OpType", "OpConstant", "OpExtInstImport")
_HELPERS = ("spirv.llvm_", "llvm.", "_GLOBAL__")  # compilers repeat these in every module
_VARIABLES = ("OpVariable", "OpUntypedVariableKHR")
_POINTERS = ("OpTypePointer", "OpTypeUntypedPointerKHR")
_NUMBERS = ("OpTypeBool", "OpTypeInt", "OpTypeFloat", "OpTypeVector")


def link(modules: Sequence[bytes]) -> bytes:
    """Raises InvalidModule for a symbol that is defined twice, or used as what it is not."""
    if len(modules) == 1:
        return modules[0]
    binaries = [parse(module) for module in modules]
    bound = sum(binary.bound for binary in binaries)
    limits.ID_BOUND.check(bound)
    with naming_gaps(*binaries):
        if unknown := [what for binary in binaries for what in binary.unknown if "Op" in what]:
            raise Unsupported(f"any operand of {unknown[0]} may be an id, so it cannot be linked")
        linker = _Linker(binaries)
        linker.share_types()
        linker.resolve_symbols()
    version = max(binary.version for binary in binaries)
    generator, *others = (binary.generator for binary in binaries)
    if any(other >> 16 != generator >> 16 for other in others):
        generator = 0
    return Binary(version, generator, bound, list(linker.output())).encode()


def _items(binary: Binary, first_id: int) -> Iterator[list[Instruction]]:
    """Each whole function, and each other instruction, with new ids.

    Debug sets that spirvm cannot read are left out, since any of their words may be an id.
    """
    debug_sets: dict[int, str] = {}
    function = []
    for each in binary.instructions:
        debug_set = debug_sets.get(each.operands[0]) if each.op in EXTENDED else None
        if each.op == "OpExtInstImport" and is_debug_set(each.text(0)):
            debug_sets[each.result_id] = each.text(0)
            if not is_readable(each.text(0)):
                continue
        elif debug_set:
            if not is_readable(debug_set) or each.type_id >= binary.bound:
                continue
            each = with_refs(each, debug_set, binary.bound)
        if any(not 0 < id < binary.bound for id in (each.type_id or 1, *each.ids())):
            raise InvalidModule(f"{each.op} uses an id outside 1 to {binary.bound - 1}")
        function.append(each.renumbered(first_id.__add__))
        if function[0].op != "OpFunction" or each.op == "OpFunctionEnd":
            yield function
            function = []
    if function:
        raise InvalidModule("the module is truncated: its last function has no end")


class _Linker:
    def __init__(self, binaries: Sequence[Binary]) -> None:
        self.items: list[list[Instruction]] = []
        self.inputs: dict[int, int] = {}  # the number, from 1, of the module that defines each id
        self.defined: dict[int, Instruction] = {}
        self.about: dict[int, list[Instruction]] = defaultdict(list)
        self.merged: dict[int, int] = {}  # ids that give way to others
        self.casts: dict[int, int] = {}  # imported variables that see their export as another type
        first_id = 0
        for number, binary in enumerate(binaries, 1):
            for item in _items(binary, first_id):
                self.items.append(item)
                head = item[0]
                self.defined[head.result_id], self.inputs[head.result_id] = head, number
                if head.op.startswith(_ABOUT):
                    self.about[head.operands[0]].append(head)
                elif head.op.startswith(("OpGroup", "OpTypeForwardPointer")):
                    for target in head.ids():  # a fact of its own keeps each from being shared
                        self.about[target].append(head._replace(operands=[0, target], refs=()))
            first_id += binary.bound

    def all(self, op: str) -> list[Instruction]:
        return [item[0] for item in self.items if item[0].op == op]

    def final(self, id: int) -> int:
        return self.merged.get(id, id)

    def definition(self, id: int) -> Instruction:
        if id not in self.defined:
            raise InvalidModule("a symbol, or its type, is not defined at module scope")
        return self.defined[self.final(id)].renumbered(self.final)

    def share_types(self) -> None:
        """Equal types and constants become one. Structs stay apart if their names differ."""
        models = {tuple(each.operands) for each in self.all("OpMemoryModel")}
        if len(models) > 1:
            names = sorted(
                f"{enum_name('AddressingModel', a)} {enum_name('MemoryModel', m)}"
                for a, m in models
            )
            raise InvalidModule(f"cannot link modules for {' and for '.join(names)}")
        seen: dict[object, dict[str, int]] = defaultdict(dict)
        for head, *_ in self.items:
            if head.op.startswith(_SHARED) and head.result_id:
                name, facts = "", set()
                for fact in self.about[head.result_id]:
                    if fact.op == "OpName" and head.op == "OpTypeStruct":
                        name = fact.text(1).rstrip("0123456789").rstrip(".")
                    elif not fact.op.endswith("Name"):
                        facts.add((fact.op, *fact.operands[1:]))
                same = head.renumbered(self.final)
                alike = seen[same.op, same.type_id, tuple(same.operands), frozenset(facts)]
                twin = (
                    alike.get(name)
                    or alike.get("")
                    or (not name and min(alike.values(), default=0))
                )
                if twin:
                    self.merged[head.result_id] = twin
                else:
                    alike[name] = head.result_id

    def symbols(self) -> Iterator[tuple[str, str, int]]:
        linkage = enum_values("Decoration")["LinkageAttributes"]
        for each in self.all("OpDecorate"):
            id, decoration = each.operands[:2]
            if decoration == linkage and self.definition(id).op in ("OpFunction", *_VARIABLES):
                kind = enum_name("LinkageType", each.operands[3])
                repeats = kind == "Export" and each.text(2).startswith(_HELPERS)
                yield each.text(2), "LinkOnceODR" if repeats else kind, id

    def resolve_symbols(self) -> None:
        kernels: dict[str, int] = {}
        for entry in self.all("OpEntryPoint"):
            id, name = entry.operands[1], entry.text(2)
            if kernels.setdefault(name, id) != id and not name.startswith(_HELPERS):
                raise InvalidModule(
                    f"kernel {quoted(name)} is defined {self.both(kernels[name], id)}"
                )
        chosen: dict[str, int] = {}
        imports: dict[object, int] = {}
        ranks = {"Export": 0, "LinkOnceODR": 1}
        for name, kind, id in sorted(self.symbols(), key=lambda symbol: ranks.get(symbol[1], 2)):
            if kind == "Import" and name not in chosen:
                same = self.definition(id)
                first = imports.setdefault((name, same.type_id, *same.operands), id)
                self.merged.update({id: first} if first != id else {})
            elif chosen.setdefault(name, id) != id:
                if kind == "Export":
                    raise InvalidModule(f"{quoted(name)} is defined {self.both(chosen[name], id)}")
                if not name.startswith(_HELPERS) or kind == "Import":
                    self.bind(name, id, chosen[name])

    def both(self, first: int, second: int) -> str:
        return f"twice: in input {self.inputs.get(first)} and in input {self.inputs.get(second)}"

    def bind(self, name: str, use: int, export: int) -> None:
        wanted, given = self.definition(use), self.definition(export)
        if self.interface(wanted) != self.interface(given) or self.clash(wanted, given):
            raise InvalidModule(
                f"{quoted(name)} is {self.describe(wanted)} in input {self.inputs[use]},"
                f" but {self.describe(given)} in input {self.inputs[export]}"
            )
        if wanted.op in _VARIABLES and wanted.type_id != given.type_id:
            self.casts[use] = export
        else:
            self.merged[use] = export

    def interface(self, symbol: Instruction) -> list[object]:
        """Pointee types are the compiler's guesses, so only a pointer's address space counts."""
        is_function = symbol.op == "OpFunction"
        ids = self.definition(symbol.operands[1]).operands if is_function else [symbol.type_id]
        types = map(self.definition, ids)
        return [is_function, *((t.operands[0],) if t.op in _POINTERS else t for t in types)]

    def clash(self, *variables: Instruction) -> bool:
        """Compilers reshape arrays and structs to fit their initialisers, but not numbers."""
        if any(variable.op != "OpVariable" for variable in variables):
            return False
        a, b = (self.definition(self.definition(v.type_id).operands[-1]) for v in variables)
        return a != b and a.op in _NUMBERS and b.op in _NUMBERS

    def describe(self, symbol: Instruction) -> str:
        if symbol.op in _VARIABLES:
            return f"a variable of {self.spell(symbol.type_id).removesuffix('*')}"
        result, *parameters = map(self.spell, self.definition(symbol.operands[1]).operands)
        return f"a function {result}({', '.join(parameters)})"

    def spell(self, id: int, depth: int = 0) -> str:
        op, _, _, operands, _ = self.definition(id)
        if op in ("OpTypeInt", "OpTypeFloat"):
            return f"{op[6].lower()}{operands[0]}"
        if op == "OpTypeVector" and depth < 4:
            return f"{self.spell(operands[0], depth + 1)}x{operands[1]}"
        if op == "OpTypePointer" and depth < 4:
            return f"{enum_name('StorageClass', operands[0])} {self.spell(operands[1], depth + 1)}*"
        return op.removeprefix("OpType").lower()

    def output(self) -> Iterator[Instruction]:
        gone = {*self.casts, *self.merged}
        for item in self.items:
            if item[0].result_id in self.merged:
                gone.update(each.result_id for each in item if each.result_id)
        sections: dict[int, list[Instruction]] = defaultdict(list)
        for item in self.items:
            head = item[0]
            section = _SECTION.get(head.op, _GLOBALS)
            if head.op == "OpFunction":
                defined = any(each.op == "OpLabel" for each in item)
                section = _DEFINITIONS if defined else _DECLARATIONS
            if head.result_id in self.casts:
                operands = [opcodes()["OpBitcast"], self.casts[head.result_id]]
                item = [head._replace(op="OpSpecConstantOp", operands=operands, refs=(1,))]
            elif head.result_id in gone or (
                head.op.startswith(_ABOUT) and head.operands[0] in gone
            ):
                continue
            elif head.op in _ONCE and head.renumbered(self.final) in sections[section]:
                continue
            elif head.op == "OpGroupDecorate":
                item = [_listing(head, 1, [id for id in head.operands[1:] if id not in gone])]
            elif head.op == "OpEntryPoint":
                ids = [self.casts.get(id) or self.final(id) for id in head.operands[3:]]
                item = [_listing(head, 3, ids)]
            sections[section] += [each.renumbered(self.final) for each in item]
        for section in sorted(sections):
            yield from sections[section]


def _listing(instruction: Instruction, start: int, ids: list[int]) -> Instruction:
    """An instruction with another list of ids at its end, each of them once."""
    operands = [*instruction.operands[:start], *dict.fromkeys(ids)]
    return instruction._replace(
        operands=operands, refs=[at for at in instruction.refs if at < len(operands)]
    )
