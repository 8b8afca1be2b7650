"""Judges who made a module, and which of its functions were optimised.

Linking, reassembly and `noinline` change a module's header and flags, and not what its code means.
So the shape of the code decides wherever it can.
"""

import os
from collections.abc import Iterator
from functools import cached_property

from spirvm.binary import Instruction
from spirvm.binary.grammar import enum_name, enum_values, is_debug_set
from spirvm.diagnostics import Unsupported
from spirvm.ir.analysis.accesses import LIFETIME
from spirvm.ir.decode.declarations import Declarations
from spirvm.ir.producers import table
from spirvm.ir.producers.table import Allowance, Producer

_CASTS = ("OpBitcast", "OpPtrCastToGeneric")
_ACCESSES = {"OpLoad": 1, "OpStore": 2}  # where the memory operands of each start


class Profile:
    def __init__(self, declared: Declarations, generator: int, made_by: str = "") -> None:
        """`made_by` is a saved launch's override, which the user's own replaces."""
        self._declared = declared
        try:
            self._override = table.parse_override(os.environ.get(table.VARIABLE) or made_by)
        except ValueError as error:
            raise Unsupported(f"{table.VARIABLE}: {error}") from None
        self.producer, self.judged_by = self._identify(generator >> 16)
        self._offered = self.producer.allowances - self._override.withdrawn
        self._certain = frozenset(each for each in self._offered if not each.needs_optimiser)
        self._shown: dict[int, bool | None] = {}

    def _identify(self, tool: int) -> tuple[Producer, str]:
        if self._override.producer:
            return self._override.producer, "override"
        if tool not in table.REPACKERS:
            return next((p for p in table.PRODUCERS if p.generator == tool), table.OTHER), "header"
        if not ("Linkage" in self._declared.capabilities and self._is_from_opencl_source()):
            return table.OTHER, "shape"
        return table.BACK_END if self._loads_built_ins_unaligned() else table.TRANSLATOR, "shape"

    def _all(self, op: str) -> Iterator[Instruction]:
        return (each for each in self._declared.instructions if each.op == op)

    def _definition(self, id: int) -> Instruction:
        """A missing one is an error only for the kernels that reach it."""
        known = id in self._declared.positions
        return self._declared.definition(id) if known else Instruction("OpNop")

    def _is_from_opencl_source(self) -> bool:
        languages = (enum_name("SourceLanguage", e.operands[0]) for e in self._all("OpSource"))
        return any("OpenCL" in language for language in languages)

    def _loads_built_ins_unaligned(self) -> bool:
        decorations, aligned = self._declared.decorations, enum_values("MemoryAccess")["Aligned"]
        return any(
            "BuiltIn" in decorations.get(load.operands[0], ())
            and list(load.operands[1:]) == [aligned, 1]
            for load in self._all("OpLoad")
        )

    def allowances(self, function: int) -> frozenset[Allowance]:
        offered, certain = self._offered, self._certain
        return offered if offered != certain and self.is_optimised(function) else certain

    def is_optimised(self, function: int) -> bool:
        if self._override.optimised is not None:
            return self._override.optimised
        shown = self._shows_optimiser(function)
        return self._is_all_optimised if shown is None else shown

    @cached_property
    def functions(self) -> list[int]:
        """Those that the module defines."""
        return [id for id in self._declared.spans if not self._declared.is_import(id)]

    @cached_property
    def _is_all_optimised(self) -> bool:
        shown = (each for each in map(self._shows_optimiser, self.functions) if each is not None)
        return next(shown, False) and all(shown)

    def _shows_optimiser(self, function: int) -> bool | None:
        if function not in self._shown:
            self._shown[function] = self._judge(function)
        return self._shown[function]

    def _judge(self, function: int) -> bool | None:
        """At -O0, clang keeps each variable and parameter in memory, and marks functions
        DontInline. None for a function that would look the same either way."""
        declared, span = self._declared, self._declared.spans[function]
        head, *code = declared.instructions[span.start : span.stop]
        kept_apart = bool(head.operands[0] & enum_values("FunctionControl")["DontInline"])
        spilled = self._spilled_values(code)
        declarations = (each for each in code if each.op == "OpFunctionParameter")
        parameters = {p.result_id: p.result_id for p in declarations if self._is_spillable(p)}
        direct: set[int] = set()
        for each in code:
            if parameters.keys().isdisjoint(each.operands):  # a quick way past most of them
                continue
            if each.op in _CASTS and each.operands[0] in parameters:
                parameters[each.result_id] = parameters[each.operands[0]]
            elif each.op != "OpFunctionCall" and not self._is_debug(each):
                used = each.operands[:1] if each.op == "OpStore" else each.ids()
                direct.update(parameters[id] for id in used if id in parameters)
        if direct:  # an optimiser too leaves the variable of a compare-exchange in memory
            return len(spilled & parameters.keys()) + kept_apart <= len(direct)
        return False if spilled else None if kept_apart else True

    def _is_spillable(self, parameter: Instruction) -> bool:
        """A bool is widened before it is stored, and a struct is in memory already."""
        declared = self._declared
        return (
            self._definition(parameter.type_id).op != "OpTypeBool"
            and not {"ByVal", "Sret"} & declared.decorations.get(parameter.result_id, {}).keys()
        )

    def _spilled_values(self, code: list[Instruction]) -> set[int]:
        """What is stored in variables that are only loaded and stored, and could be promoted."""
        variables: dict[int, int] = {}  # by each pointer to one
        stores, escaped = [], set()
        volatile = enum_values("MemoryAccess")["Volatile"]
        for each in code:
            op, _, id, operands, refs = each
            if op == "OpVariable" and not self._points_to_struct(each.type_id):
                variables[id] = id
            for position in refs if variables else ():
                if (variable := variables.get(operands[position])) is None:
                    continue
                if op in _CASTS:
                    variables[id] = variable
                elif op in _ACCESSES and position == 0:
                    if any(mask & volatile for mask in operands[_ACCESSES[op] :][:1]):
                        escaped.add(variable)
                    elif op == "OpStore":
                        stores.append((variable, operands[1]))
                elif op not in LIFETIME and not self._is_debug(each):
                    escaped.add(variable)
        return {value for variable, value in stores if variable not in escaped}

    def _points_to_struct(self, type_id: int) -> bool:
        """The translator passes some instructions' pairs of results through such a variable."""
        pointer = self._definition(type_id)
        return any(self._definition(id).op == "OpTypeStruct" for id in pointer.ids())

    def _is_debug(self, instruction: Instruction) -> bool:
        return instruction.op.startswith("OpExtInst") and is_debug_set(
            self._declared.sets.get(instruction.operands[0], "")
        )
