"""A decoded module. Constants and function bodies are decoded when something reaches them."""

from functools import cached_property

from spirvm.binary import Binary, parse
from spirvm.binary.gaps import naming_gaps
from spirvm.binary.grammar import enum_name
from spirvm.diagnostics import Error
from spirvm.diagnostics.collector import collector_paused
from spirvm.ir import types
from spirvm.ir.decode.definitions import Definitions
from spirvm.ir.decode.entry_points import EntryPoints
from spirvm.ir.decode.functions import decode_body
from spirvm.ir.interface import SpecConstant
from spirvm.ir.passes.assertions import mark_assertions
from spirvm.ir.passes.hoisted_loads import witness_hoisted_loads
from spirvm.ir.passes.imports import resolve_imports
from spirvm.ir.passes.promote import promote
from spirvm.ir.passes.split_stores import mark_pieces
from spirvm.ir.producers.forms import Form
from spirvm.ir.producers.profile import Profile
from spirvm.ir.producers.table import Allowance
from spirvm.ir.ssa import Body, Function, Node, Variable

# What each function goes through, and the allowance that a pass needs.
_PASSES = (
    (mark_assertions, None),
    (resolve_imports, None),
    (witness_hoisted_loads, Allowance.HOISTED_LOADS),
    (mark_pieces, Allowance.SPLIT_STORES),
    (promote, None),
)


def decode(data: bytes, made_by: str = "") -> "Module":
    with collector_paused():  # scanning the new objects again and again would triple the time
        return Module(parse(data), made_by)


class Module(Definitions):
    def __init__(self, binary: Binary, made_by: str = "") -> None:
        with naming_gaps(binary):
            super().__init__(binary)
            entry_points = EntryPoints(self)
        declared = self.declared
        self.capabilities, self.extensions = declared.capabilities, declared.extensions
        self.tolerated, self.has_lines = declared.tolerated, declared.has_lines
        self.profile = Profile(declared, binary.generator, made_by)
        self.size_type = types.Int(self.address_bits)
        self._bodies: dict[Function, Body] = {}
        self.kernels = entry_points.kernels
        self.refused = entry_points.refused  # kernels whose very signature is not supported
        self.constructors = entry_points.constructors
        self.destructors = entry_points.destructors
        self._size_limits = entry_points.size_limits

    def size_limit(self, function: int, index: int) -> int | None:
        """The most bytes that a kernel's pointer parameter may be given, by MaxByteOffset."""
        limit = self._size_limits.get((function, index))
        if limit is None or Allowance.DEREFERENCEABLE in self.profile.allowances(function):
            return None
        return limit

    @cached_property
    def spec_constants(self) -> dict[int, SpecConstant]:
        found = {}
        for id, decorations in self.declared.decorations.items():
            if "SpecId" in decorations and self.declared.definition(id).op != "OpDecorationGroup":
                with naming_gaps(self.binary):
                    node, spec_id = self.constant(id), int(decorations["SpecId"][0])
                if node.literal is not None and isinstance(node.type, types.Scalar):
                    found[spec_id] = SpecConstant(spec_id, node.name, node.type, node.literal)
        return found

    @cached_property
    def variables(self) -> list[Variable]:
        """The module-scope variables. Those of unsupported types fail where they are used."""
        found = []
        for instruction in self.declared.globals:
            if instruction.op == "OpVariable":
                try:
                    variable = self.constant(instruction.result_id)
                except Error:
                    continue
                assert isinstance(variable, Variable)
                found.append(variable)
        return [*found, self.arrivals] if self.arrivals else found

    @cached_property
    def arrivals(self) -> Variable | None:
        """The hidden variable of split barriers."""
        if "SplitBarrierINTEL" not in self.capabilities:
            return None
        return Variable(types.Pointer(types.Space.LOCAL, types.Int(32), self.address_bits))

    def fast_math_defaults(self, kernel: int) -> dict[types.Type, int]:
        return {
            self.types[mode.operands[2]]: self.integer(mode.operands[3])
            for mode in self.declared.modes
            if mode.operands[0] == kernel
            and enum_name("ExecutionMode", mode.operands[1]) == "FPFastMathDefault"
        }

    def initializer(self, variable: Variable) -> Node | None:
        """Apart from the variable, since initialisers may refer to each other's variables."""
        operands = self.declared.definition(variable.id).operands if variable.id else ()
        node = self.constant(operands[1]) if len(operands) > 1 else None
        if node and node.index > variable.index:
            self.declared.tolerate(Form.FORWARD_CONSTANT)
        return node

    def body(self, function: Function) -> Body:
        if function not in self._bodies:
            body = decode_body(self, function)
            function.allowances = self.profile.allowances(function.id)
            self.after_pass(body, "decode")
            self._expand_extensions(body)
            for rewrite, allowance in _PASSES:
                if allowance is None or allowance in function.allowances:
                    rewrite(body)
                    self.after_pass(body, rewrite.__name__)
            self._bodies[function] = body
        return self._bodies[function]

    def _expand_extensions(self, body: Body) -> None:
        """Few modules have these, so their passes are imported late."""
        if "MaskedGatherScatterINTEL" in self.types.capabilities:
            from spirvm.ir.passes.masked_accesses import expand_masked_accesses

            expand_masked_accesses(body)
        if any(name.endswith("VariableLengthArrayINTEL") for name in self.capabilities):
            from spirvm.ir.passes.stack import free_arrays_on_return

            free_arrays_on_return(body)
        if self.arrivals:
            from spirvm.ir.passes.split_barriers import expand_split_barriers

            expand_split_barriers(body, self.arrivals)

    def after_pass(self, body: Body, step: str) -> None:
        """Does nothing, until the tests put the verifier in its place."""
