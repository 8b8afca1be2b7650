"""What the ids at module scope stand for: types, constants, variables and functions."""

from collections.abc import Mapping
from functools import cached_property

from spirvm.binary import Binary, Instruction
from spirvm.binary.grammar import STD_SET, enum_name, opcode_name, std_name
from spirvm.diagnostics import InvalidModule, Unsupported, limits
from spirvm.diagnostics.room import expect_instructions
from spirvm.diagnostics.text import quoted
from spirvm.ir import types
from spirvm.ir.decode.declarations import Declarations
from spirvm.ir.decode.lowering import LOWERED, lowered, lowerings
from spirvm.ir.decode.type_table import TypeTable
from spirvm.ir.passes.constants import fold
from spirvm.ir.producers.forms import Form
from spirvm.ir.ssa import NO_DECORATIONS, Block, Function, Node, Variable
from spirvm.ir.types import Type

_ADDRESS_BITS = {"Physical32": 32, "Physical64": 64}
# By address bits, where functions lie: no allocation is near. See `memory/space.py`.
_CODE = {32: 1 << 16, 64: 1 << 48}
_CODE_STEP = 4


def _address_bits(declared: Declarations) -> int:
    if declared.memory_model is None:
        raise InvalidModule("the module has no OpMemoryModel: it may be truncated")
    addressing = enum_name("AddressingModel", declared.memory_model.operands[0])
    model = enum_name("MemoryModel", declared.memory_model.operands[1])
    if model != "OpenCL" or addressing not in _ADDRESS_BITS:
        raise Unsupported(
            f"this is a shader module, as for Vulkan or OpenGL (OpMemoryModel {addressing}"
            f" {model}); spirvm runs OpenCL kernels"
        )
    return _ADDRESS_BITS[addressing]


class Definitions:
    def __init__(self, binary: Binary) -> None:
        self.binary = binary
        self.declared = declared = Declarations(binary)
        self.address_bits = _address_bits(declared)
        self._globals: dict[int, Node] = {}
        self._functions: dict[int, Function] = {}
        self._decoding: list[int] = []
        self.types = TypeTable(declared, self.address_bits, self.integer)
        self.lowerings = LOWERED
        self.types.decode_all()
        self.lowerings = lowerings(self.types.capabilities)

    @cached_property
    def code_addresses(self) -> dict[int, int]:
        """By id, the functions whose address is taken."""
        taken = (i for i in self.declared.instructions if i.op == "OpConstantFunctionPointerINTEL")
        ids = dict.fromkeys(each.operands[0] for each in taken)
        limits.FUNCTION_POINTERS.check(len(ids))
        return {id: _CODE[self.address_bits] + _CODE_STEP * at for at, id in enumerate(ids)}

    def function(self, id: int) -> Function:
        if id not in self._functions:
            instruction = self.declared.definition(id)
            if instruction.op != "OpFunction":
                raise InvalidModule(f"%{id} is used as a function, but is {instruction.op}")
            signature = self.types[instruction.operands[1]]
            if not isinstance(signature, types.Function):
                raise InvalidModule(f"function %{id} has the type {signature}")
            span = self.declared.spans[id]
            defined = any(self.binary.instructions[at].op == "OpLabel" for at in span)
            name = self.declared.name(id) or f"%{id}"
            self._functions[id] = Function(id, name, signature, span, defined)
        return self._functions[id]

    def integer(self, id: int) -> int:
        """The value of an integer constant that a declaration depends on."""
        node = self.constant(id)
        node.require(isinstance(node.type, types.Int), "is used as an integer constant")
        if node.literal is None:
            raise node.unsupported(
                "is needed by a type or an execution mode, but is undefined, or depends on an"
                " address or on a float that has no exact value"
            )
        return node.literal

    def node(self, instruction: Instruction, index: int) -> Node:
        """A node for an instruction, whose operands are still ids."""
        op, type_id, id, operands, _ = instruction
        of = self.types[type_id] if type_id else types.VOID
        node: Node
        if op == "OpVariable":
            if not isinstance(of, types.Pointer) or isinstance(of.pointee, types.Function):
                raise InvalidModule(f"variable %{id} has the type {of}")
            node = variable = Variable(of, id)
            if id in self.declared.data_types:
                variable.held = self.types[self.declared.data_types[id]]
            elif types.is_untyped(of):
                raise Unsupported(f"the untyped variable %{id} has no data type")
        else:
            node = Node(op, of, operands, id)
        node.index, node.name = index, self.declared.name(id)
        node.decorations = self.declared.decorations.get(id, NO_DECORATIONS)
        if id in self.declared.refused:
            raise node.unsupported(self.declared.refused[id])
        if "BuiltIn" in node.decorations and isinstance(node, Variable):
            self._place_built_in(node)
        return node

    def _place_built_in(self, variable: Variable) -> None:
        """Early translators gave built-ins the storage class of OpenCL C's `constant`, and
        DPC++ gives them that of `global`."""
        forms = {
            types.Space.CONSTANT: Form.CONSTANT_BUILT_IN,
            types.Space.GLOBAL: Form.GLOBAL_BUILT_IN,
        }
        if variable.space in forms:
            self.declared.tolerate(forms[variable.space])
            variable.space = types.Space.INPUT

    def resolve(
        self, node: Node, instruction: Instruction, local: Mapping[int, Node | Block]
    ) -> None:
        """Replace the ids among a node's operands, and give it the op that it stands for."""
        words, operands = instruction.operands, node.operands
        if node.op == "OpExtInst":
            name = self.declared.sets.get(words[0], "")
            if name != STD_SET:
                raise node.unsupported(f"uses the instruction set {quoted(name)}")
            node.op = f"{STD_SET}.{std_name(words[1])}"
            start = 2
        elif node.op == "OpSpecConstantOp":
            node.op, start = opcode_name(words[0]), 1
        elif node.op == "OpConstantFunctionPointerINTEL":
            node.require(words[0] in self.declared.spans, "points to what is not a function")
            address = [self.code_addresses[words[0]]]
            node.op = "OpConvertUToPtr"
            node.operands = [Node("OpConstant", types.Int(self.address_bits), address)]
            return
        else:
            start = 0
        for position in instruction.refs:
            if position >= start:
                id = words[position]
                operands[position] = local[id] if id in local else self._operand(id, node)
        del operands[:start]

    def _operand(self, id: int, user: Node) -> Node | Function | Type:
        op = self.declared.definition(id).op
        if op == "OpFunction":
            return self.function(id)
        if op.startswith("OpType"):
            return self.types[id]
        operand = self.constant(id)
        if user.function is not None and id not in self._global_ids:
            raise user.invalid(f"uses %{id}, which belongs to another function")
        return operand

    @cached_property
    def _global_ids(self) -> frozenset[int]:
        return frozenset(each.result_id for each in self.declared.globals)

    def constant(self, id: int) -> Node:
        """A constant, a module variable, or an instruction that an initialiser depends on."""
        if id in self._globals:
            return self._globals[id]
        if id in self._decoding:
            raise InvalidModule(f"constant %{id} is defined in terms of itself")
        limits.CONSTANT_DEPTH.check(len(self._decoding))
        expect_instructions(1)
        self._decoding.append(id)
        try:
            node = self._globals[id] = self._decode_constant(id)
        finally:
            self._decoding.pop()
        return node

    def _decode_constant(self, id: int) -> Node:
        instruction = self.declared.definition(id)
        if not instruction.type_id or instruction.op == "OpFunction":
            raise InvalidModule(f"%{id} is used as a value, but is {instruction.op}")
        node = self.node(instruction, self.declared.positions[id])
        if self._decoding[:-1] and node.index > self.declared.positions[self._decoding[-2]]:
            self.declared.tolerate(Form.FORWARD_CONSTANT)
        if isinstance(node, Variable):
            return node
        self.resolve(node, instruction, {})
        node.op = node.op.replace("OpSpecConstant", "OpConstant")
        if node.op in self.lowerings:
            lowered(node, self.lowerings)
        if node.op in ("OpConstantTrue", "OpConstantFalse"):
            node.require(node.type is types.BOOL, "is not a bool")
            node.op, node.operands = "OpConstant", [int(node.op == "OpConstantTrue")]
        elif node.op == "OpConstant":
            of = node.type
            if not isinstance(of, types.Int | types.Float):
                raise node.invalid("is not a number")
            node.require(len(node.operands) == (of.bits + 31) // 32, "has the wrong length")
            bits = sum(word << 32 * at for at, word in enumerate(node.words()))
            node.operands = [bits & (1 << of.bits) - 1]
        elif node.op == "OpBitcast" and isinstance(node.type, types.Array | types.Struct):
            self.declared.tolerate(Form.COMPOSITE_BITCAST)
        fold(node)
        return node
