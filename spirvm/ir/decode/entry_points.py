"""Reads the entry points: their parameters and execution modes."""

import re
from typing import Any

from spirvm.binary import Instruction
from spirvm.binary.grammar import enum_name
from spirvm.diagnostics import Error, InvalidModule, Unsupported
from spirvm.diagnostics.text import quoted
from spirvm.ir import types
from spirvm.ir.decode.definitions import Definitions
from spirvm.ir.interface import Kernel, Parameter, Passing
from spirvm.ir.producers.table import CONSTRUCTOR_PREFIX
from spirvm.ir.types import Space

_BY_SPACE = {
    Space.GLOBAL: Passing.GLOBAL,
    Space.CONSTANT: Passing.CONSTANT,
    Space.LOCAL: Passing.LOCAL,
}
_BY_OBJECT = {
    "Image": Passing.IMAGE,
    "Sampler": Passing.SAMPLER,
    "Pipe": Passing.PIPE,
    "Queue": Passing.QUEUE,
}
_QUALIFIERS = {"NoWrite": "const", "NoAlias": "restrict", "Volatile": "volatile"}
_MODES = {
    "LocalSize": "local_size",
    "LocalSizeHint": "local_size_hint",
    "SubgroupSize": "sub_group_size",
    "SubgroupsPerWorkgroup": "sub_groups",
    "VecTypeHint": "vector_type_hint",
}
# Nothing is ever fused or flushed, so these ask for what spirvm does anyway.
_HONOURED_MODES = frozenset(
    "ContractionOff DenormPreserve SignedZeroInfNanPreserve RoundingModeRTE FPFastMathDefault"
    " Initializer Finalizer".split()
)
_HINTED_MODES = frozenset(
    """MaxWorkgroupSizeINTEL MaxWorkDimINTEL NoGlobalOffsetINTEL NumSIMDWorkitemsINTEL
    SchedulerTargetFmaxMhzINTEL StreamingInterfaceINTEL RegisterMapInterfaceINTEL
    MaximumRegistersINTEL MaximumRegistersIdINTEL NamedMaximumRegistersINTEL""".split()
)


class EntryPoints:
    def __init__(self, module: Definitions) -> None:
        self._module, self._declared = module, module.declared
        self.kernels: dict[str, Kernel] = {}
        self.refused: dict[str, Error] = {}
        self.constructors: list[Kernel] = []
        self.destructors: list[Kernel] = []
        self.size_limits: dict[tuple[int, int], int] = {}  # by function and parameter
        self._notes = {
            head: tail
            for head, _, tail in (text.rpartition(".") for text in self._declared.strings.values())
        }
        modes: dict[int, dict[str, Instruction]] = {}
        for mode in self._declared.modes:
            name = enum_name("ExecutionMode", mode.operands[1]).removesuffix("Id")
            modes.setdefault(mode.operands[0], {})[name] = mode
        for entry_point in self._declared.entry_points:
            (number, id), name = entry_point.operands[:2], entry_point.text(2)
            if (model := enum_name("ExecutionModel", number)) != "Kernel":
                raise Unsupported(f"{quoted(name)} is a {model} shader, not an OpenCL kernel")
            self._add(name, id, modes.get(id, {}))

    def _add(self, name: str, id: int, modes: dict[str, Instruction]) -> None:
        if name in self.kernels:
            raise InvalidModule(f"two entry points are named {quoted(name)}")
        if "DeviceEnqueue" in self._declared.capabilities and self._is_block(id):
            return
        try:
            kernel = Kernel(name, id, self._parameters(name, id), **self._requirements(modes))
        except Unsupported as error:
            kernel, self.refused[name] = Kernel(name, id, ()), error
        if kernel.parameters and modes.keys() & {"Initializer", "Finalizer"}:
            raise InvalidModule(f"{quoted(name)} is an initializer or finalizer with parameters")
        if "Initializer" in modes or (
            not kernel.parameters and name.startswith(CONSTRUCTOR_PREFIX)
        ):
            self.constructors.append(kernel)
        elif "Finalizer" in modes:
            self.destructors.append(kernel)
        else:
            self.kernels[name] = kernel

    def _is_block(self, id: int) -> bool:
        """The translator makes an entry point of each block, which only a kernel can enqueue."""
        try:
            first = self._module.function(id).type.parameters[:1]
        except Unsupported:
            return False
        return any(isinstance(of, types.Pointer) and of.space is Space.GENERIC for of in first)

    def _requirements(self, modes: dict[str, Instruction]) -> dict[str, Any]:
        fields = {}
        for name, mode in modes.items():
            if name in _MODES:
                values = [*map(self._module.integer, mode.ids()[1:])] or mode.operands[2:]
                if 0 in values and name not in ("VecTypeHint", "LocalSizeHint"):
                    raise InvalidModule(f"the execution mode {name} has a size of 0")
                fields[_MODES[name]] = tuple(values) if len(values) > 1 else values[0]
            elif name not in _HONOURED_MODES | _HINTED_MODES:
                raise Unsupported(f"the execution mode {name} is not supported")
        return fields

    def _note(self, what: str, kernel: str, index: int) -> str | None:
        """The translator can keep a list of one item a parameter in an OpString."""
        note = self._notes.get(f"kernel_arg_{what}.{kernel}")
        items = re.split(r",(?![^<(]*[>)])", note)[:-1] if note else []
        return items[index] if index < len(items) else None

    def _parameters(self, kernel: str, id: int) -> tuple[Parameter, ...]:
        function = self._module.function(id)
        if not function.defined or function.type.result is not types.VOID:
            raise InvalidModule(f"kernel {quoted(kernel)} has no body, or returns a value")
        instructions = (self._declared.instructions[at] for at in function.span)
        ids = [each.result_id for each in instructions if each.op == "OpFunctionParameter"]
        if len(ids) != len(function.type.parameters):
            raise InvalidModule(f"kernel {quoted(kernel)} does not match its function type")
        parameters = []
        for index, (id, of) in enumerate(zip(ids, function.type.parameters, strict=True)):
            decorations = self._declared.decorations.get(id, {})
            passing: Passing | None = Passing.VALUE
            self._module.types[self._declared.definition(id).type_id]  # refuses a bad pointee
            if isinstance(of, types.Pointer):
                if of.space is Space.PRIVATE:
                    has_size = of.pointee.size or isinstance(of.pointee, types.Composite)
                    passing = passing if has_size and not types.is_untyped(of) else None
                    of = of.pointee if passing else of
                else:
                    passing = _BY_SPACE.get(of.space)
            elif isinstance(of, types.Opaque):
                passing = _BY_OBJECT.get(of.name)
            if passing is None:
                raise Unsupported(f"argument {index} is a {of}, which a host cannot pass")
            if "MaxByteOffset" in decorations:
                self.size_limits[function.id, index] = int(decorations["MaxByteOffset"][0])
            elif "MaxByteOffsetId" in decorations:
                limit = self._module.integer(int(decorations["MaxByteOffsetId"][0]))
                self.size_limits[function.id, index] = limit
            spelled = self._note("type_qual", kernel, index)
            qualifiers = [word for name, word in _QUALIFIERS.items() if name in decorations]
            words = frozenset(qualifiers if spelled is None else spelled.split())
            name, type_name = self._declared.name(id), self._note("type", kernel, index)
            parameters.append(Parameter(index, name, passing, of, type_name, words))
        return tuple(parameters)
