"""What the source would show at a node of a flattened body: its frames, and their variables.

All of it is worked out on request, so a run that never asks pays nothing.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from spirvm.diagnostics import Site
from spirvm.ir.decode.debug_locations import Locations, Piece, module_value
from spirvm.ir.decode.debug_records import Record
from spirvm.ir.decode.debug_types import InferredType, RecordedType, SourceType, built_in_type
from spirvm.ir.module import Module
from spirvm.ir.ssa import Activation, Body, Call, Function, Node, Variable
from spirvm.ir.types import Pointer, Space, Type

_PARAMETER_COPY = ".addr"  # ends the name of the variable in which clang keeps a parameter


class SourceVariable(NamedTuple):
    name: str
    type: SourceType
    line: int | None  # of its declaration
    is_parameter: bool
    # Empty if no node holds it here: it was optimised out, or paths with different values have
    # met and none reads it again. A piece's node has run, but need not be live.
    pieces: tuple[Piece, ...]
    is_entry_value: bool = False  # of a parameter that the function may have changed since


class Frame(NamedTuple):
    site: Site
    variables: tuple[SourceVariable, ...]  # the parameters, and then outer blocks before inner


class SourceMap:
    """For a body from `flatten`, such as a Program's. Pieces name its nodes, or constants.

    A module with no records of variables has those that its OpNames show.
    """

    def __init__(self, module: Module, body: Body) -> None:
        self._module, self._body = module, body
        self._locations: dict[Function, Locations] = {}

    def frames(self, node: Node) -> list[Frame]:
        """Just before a node runs, the innermost first. They are those of `node.site`."""
        return [Frame(each.site, self._in_scope(each)) for each in node.stack()]

    @cached_property
    def module_variables(self) -> tuple[SourceVariable, ...]:
        """Those declared outside functions, that the module holds."""
        records = self._module.declared.debug
        found = (
            self._static(record)
            for parent, declared in self._declared.items()
            for record in declared
            if record.name == "DebugGlobalVariable" and not records.scope(parent, 0)
        )
        recorded = tuple(variable for variable in found if variable.pieces)
        return recorded or tuple(self._named_statics(""))

    @cached_property
    def _declared(self) -> dict[int, list[Record]]:
        """The records of variables, by their scope's id."""
        declared, found = self._module.declared, defaultdict(list)
        for instruction in declared.globals:
            record = Record(declared.debug, instruction)
            if record.name in ("DebugLocalVariable", "DebugGlobalVariable"):
                found[record.word("Parent")].append(record)
        return dict(found)

    def _variable(self, record: Record, pieces: tuple[Piece, ...]) -> SourceVariable:
        of = RecordedType(record["Type"], self._module.address_bits)
        is_parameter = bool(record.words("ArgNumber"))
        return SourceVariable(
            record.string("Name"), of, record.number("Line"), is_parameter, pieces
        )

    def _static(self, record: Record) -> SourceVariable:
        node = module_value(self._module, record.word("Variable"))
        pieces = (Piece(node, int(isinstance(node, Variable))),) if node else ()
        return self._variable(record, pieces)

    def _in_scope(self, activation: Activation) -> tuple[SourceVariable, ...]:
        site, node, scope = activation
        if node.function and not self.has_variables:
            return () if scope and scope.inlined_at else tuple(self._named(node.function, node))
        visible: dict[str | int, SourceVariable] = {}
        for id in reversed(scope.ids) if scope else ():
            for record in self._declared.get(id, ()):
                if record.name == "DebugGlobalVariable":
                    variable = self._static(record)
                    is_declared = False
                else:
                    variable = self._variable(record, tuple(self._pieces(record, activation)))
                    is_declared = variable.is_parameter or bool(variable.pieces)
                if is_declared or not site.line or (variable.line or 0) <= site.line:
                    visible.pop(variable.name, None)  # an inner declaration hides an outer one
                    visible[variable.name or record.id] = variable
        return tuple(sorted(visible.values(), key=lambda variable: not variable.is_parameter))

    def _pieces(self, record: Record, activation: Activation) -> Iterator[Piece]:
        _, node, scope = activation
        assert node.function and scope
        inlined_at = scope.inlined_at.id if scope.inlined_at else 0
        pieces = self._locations_in(node.function).pieces(record.id, inlined_at, node.index)
        return self._copied(pieces, node.call)

    def _locations_in(self, function: Function) -> Locations:
        if function not in self._locations:
            self._locations[function] = Locations(self._module, function)
        return self._locations[function]

    def _copied(self, pieces: Iterator[Piece], call: Call | None) -> Iterator[Piece]:
        return (each._replace(node=copy) for each in pieces if (copy := self.copy(each.node, call)))

    @property
    def has_variables(self) -> bool:
        """Whether there are records of them."""
        return bool(self._declared)

    def _named(self, function: Function, node: Node) -> Iterator[SourceVariable]:
        body, locations = self._module.body(function), self._locations_in(function)
        every = sorted({*body.variables, *body.promoted.values()}, key=lambda each: each.index)
        variables = {each.name: each for each in every if each.space is Space.PRIVATE}

        def held(piece: Piece) -> tuple[Piece, ...]:
            return tuple(self._copied(locations.after_promotion(piece, node.index), node.call))

        kernel = self._module.kernels.get(function.source_name)
        spelled = {each.name: each.type_name for each in kernel.parameters} if kernel else {}
        for parameter in body.parameters:
            if not (name := parameter.name).isidentifier():
                continue
            copy = variables.pop(name + _PARAMETER_COPY, None) or variables.pop(name, None)
            by_value = "ByVal" in parameter.decorations and isinstance(parameter.type, Pointer)
            of: Type = copy.held if copy and by_value else parameter.type
            known = built_in_type(spelled.get(name) or "", self._module.address_bits)
            pieces = held(Piece(copy, 1) if copy else Piece(parameter, 0))
            yield SourceVariable(name, known or InferredType(of), None, True, pieces, not copy)
        for name, variable in variables.items():
            if name.isidentifier() and name != "retval":
                pieces = held(Piece(variable, 1))
                yield SourceVariable(name, InferredType(variable.held), None, False, pieces)
        yield from self._named_statics(function.source_name)

    def _named_statics(self, function: str) -> Iterator[SourceVariable]:
        """clang calls a function's local and static variables FUNCTION.NAME."""
        for variable in self._module.variables:
            owner, _, name = variable.name.rpartition(".")
            if owner == function and name.isidentifier() and variable.space is not Space.INPUT:
                pieces = (Piece(variable, 1),)
                yield SourceVariable(name, InferredType(variable.held), None, False, pieces)

    @cached_property
    def _copies(self) -> dict[tuple[Call | None, Node], Node]:
        body = self._body
        nodes = (*body.parameters, *body.variables, *body.nodes(), *body.replaced)
        return {(node.call, node.original): node for node in nodes}

    def copy(self, node: Node, call: Call | None) -> Node | None:
        """What stands for a node of a function's own body, in one call of the function."""
        if node.function is None:
            return node
        parameters = self._module.body(node.function).parameters
        if call and node in parameters:
            return self._body.final(call.arguments[parameters.index(node)])
        copy = self._copies.get((call, node.original))
        return copy and self._body.final(copy)
