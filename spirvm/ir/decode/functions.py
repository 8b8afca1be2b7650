"""Decodes one function's instructions into blocks of SSA nodes."""

from spirvm.binary import Instruction
from spirvm.binary.grammar import enum_name
from spirvm.diagnostics import InvalidModule, limits
from spirvm.diagnostics.room import expect_instructions
from spirvm.diagnostics.text import quoted
from spirvm.ir import types
from spirvm.ir.analysis.flow import reachable
from spirvm.ir.decode.debug_records import Cursor
from spirvm.ir.decode.definitions import Definitions
from spirvm.ir.decode.lowering import lowered
from spirvm.ir.producers.forms import Form
from spirvm.ir.ssa import Block, Body, Edge, Function, Node, Operand, Variable
from spirvm.ir.types import VOID, Space

EXITS = frozenset(
    "OpBranch OpBranchConditional OpSwitch OpReturn OpReturnValue OpUnreachable".split()
)
HINTS = frozenset(
    """OpNop OpLoopMerge OpSelectionMerge OpLoopControlINTEL OpUntypedPrefetchKHR
    OpSubgroupBlockPrefetchINTEL""".split()
)
_ACCESSES = ("OpLoad", "OpStore", "OpCopyMemory", "OpCopyMemorySized")


def decode_body(module: Definitions, function: Function) -> Body:
    if len(function.span) > limits.EXPANSION.most:
        limits.EXPANSION.check(_size(module, function))
    expect_instructions(len(function.span))
    return _Decoder(module, function).decode()


def _size(module: Definitions, function: Function) -> int:
    """The instructions that do something."""
    cursor, instructions = Cursor(module.declared.debug), module.declared.instructions
    return sum(
        not (each.op == "OpLabel" or _is_skipped(each, cursor))
        for each in map(instructions.__getitem__, function.span[1:])
    )


def _is_skipped(instruction: Instruction, cursor: Cursor) -> bool:
    op = instruction.op
    return op in HINTS or (op in Cursor.OPS and cursor.follow(instruction))


def _without(instruction: Instruction, alias_lists: set[int]) -> Instruction:
    """Those of SPV_INTEL_memory_access_aliasing are hints, which mean nothing to a run."""
    hints = [at for at in instruction.refs if instruction.operands[at] in alias_lists]
    if not hints or instruction.op not in _ACCESSES:
        return instruction
    operands = [each for at, each in enumerate(instruction.operands) if at not in hints]
    refs = [at - sum(hint < at for hint in hints) for at in instruction.refs if at not in hints]
    return instruction._replace(operands=operands, refs=refs)


class _Decoder:
    def __init__(self, module: Definitions, function: Function) -> None:
        self.module, self.function = module, function
        self.body = Body([])
        self.local: dict[int, Node | Block] = {}
        self.phi_sources: dict[Node, dict[Block, Operand]] = {}
        self.pending: list[tuple[Node, Instruction]] = []
        self.start = module.node(module.binary.instructions[function.span[0]], function.span[0])
        self.start.function = function
        # A block of our own comes first, for what must happen before the function's code.
        self.prologue = Block(self.start)
        self.built_ins: dict[Node, Variable] = {}

    def decode(self) -> Body:
        blocks = self.read_blocks()
        for node, instruction in self.pending:
            self.module.resolve(node, instruction, self.local)
        self.prologue.jump(blocks[0])
        for block in blocks:
            self.connect(block)
        self.body.blocks = reachable(self.prologue)
        self.check_order(blocks)
        for block in self.body.blocks:
            self.feed_phis(block)
        for block in self.body.blocks[1:]:
            for phi in block.phis:
                phi.operands = []
            for node in block.nodes:
                self.check_operands(node)
                self.read_built_ins(node)
            self.check_operands(block.exit)
            self.lower(block)
        self.copy_by_value_parameters()
        return self.body

    def lower(self, block: Block) -> None:
        table = self.module.lowerings
        if any(node.op in table for node in block.nodes):
            block.nodes = [step for node in block.nodes for step in lowered(node, table)]

    def read_blocks(self) -> list[Block]:
        module, declared = self.module, self.module.declared
        blocks: list[Block] = []
        block: Block | None = None
        cursor = Cursor(declared.debug)
        for index in self.function.span[1:]:
            instruction = declared.instructions[index]
            op = instruction.op
            if _is_skipped(instruction, cursor):
                continue
            if not instruction.result_id and op[2:].isdigit():  # nothing is known of it
                raise self.start.unsupported(f"has the instruction {op}")
            if op == "OpLabel":
                self.start.require(block is None, "has a block with no terminator")
                block = Block(self.start, [instruction.result_id])
                self.local[instruction.result_id] = block
                blocks.append(block)
            else:
                if declared.alias_lists:
                    instruction = _without(instruction, declared.alias_lists)
                node = self.body.decoded[instruction.result_id] = module.node(instruction, index)
                self.local[instruction.result_id] = node
                node.function, node.line, node.scope = self.function, cursor.line, cursor.scope
                limits.VALUE_LEAVES.check(node.type.leaves)
                if op == "OpFunctionParameter":
                    node.require(not blocks, "comes after the function's first block")
                    self.body.parameters.append(node)
                elif block is None:
                    raise node.invalid("is outside every block")
                elif isinstance(node, Variable):
                    self.declare(node, instruction, block, late=block is not blocks[0])
                else:
                    self.pending.append((node, instruction))
                    if op in EXITS:
                        block.exit, block = node, None
                        cursor.end_block()
                    else:
                        (block.phis if op == "OpPhi" else block.nodes).append(node)
        self.local.pop(0, None)
        self.body.decoded.pop(0, None)
        self.start.require(block is None, "has a block with no terminator")
        parameters = tuple(parameter.type for parameter in self.body.parameters)
        self.start.require(parameters == self.function.type.parameters, "does not match its type")
        return blocks

    def declare(self, variable: Variable, source: Instruction, block: Block, late: bool) -> None:
        variable.require(variable.space is Space.PRIVATE, "is not of the Function storage class")
        before = [self.module.declared.instructions[node.index].op for node in block.nodes[-1:]]
        if late or before not in ([], ["OpVariable"]):
            self.module.declared.tolerate(Form.LATE_VARIABLE)
        self.body.variables.append(variable)
        if len(source.operands) > 1:
            operands = (variable.id, source.operands[1])
            store = variable.beside("OpStore", VOID, operands)
            self.pending.append((store, Instruction("OpStore", 0, 0, operands, (0, 1))))
            block.nodes.append(store)

    def connect(self, block: Block) -> None:
        exit = block.exit
        operands = exit.operands
        first = operands[0] if operands else None
        of = first.type if isinstance(first, Node) else None
        targets: list[Operand] = []
        if exit.op == "OpBranch":
            targets, exit.operands = operands, []
        elif exit.op == "OpBranchConditional":
            exit.require(of is types.BOOL, "has a condition that is not a bool")
            targets, exit.operands = operands[1:3], operands[:1]
            if targets[0] is targets[1]:
                exit.op, exit.operands, targets = "OpBranch", [], targets[:1]
        elif exit.op == "OpSwitch":
            if not isinstance(of, types.Int):
                raise exit.invalid("has a selector that is not an integer")
            step = 2 if of.bits <= 32 else 3
            edges = {id(operands[1]): 0}
            targets, cases = [operands[1]], {}
            for at in range(2, len(operands), step):
                words = [exit.operand(place, int) for place in range(at, at + step - 1)]
                target = operands[at + step - 1]
                if edges.setdefault(id(target), len(targets)) == len(targets):
                    targets.append(target)
                literal = sum(word << 32 * place for place, word in enumerate(words))
                cases[literal & of.mask] = edges[id(target)]
            exit.operands = [operands[0], cases]
        elif exit.op != "OpUnreachable":
            returned = VOID if exit.op == "OpReturn" else of
            exit.require(returned == self.function.type.result, "returns the wrong type")
        block.edges = [Edge(target) for target in targets if isinstance(target, Block)]
        exit.require(len(block.edges) == len(targets), "goes to what is not a label")

    def check_order(self, blocks: list[Block]) -> None:
        seen, live = {blocks[0]}, set(self.body.blocks)
        for block in blocks:
            if block in live and block not in seen:
                self.module.declared.tolerate(Form.BLOCK_ORDER)
                return
            seen.update(edge.target for edge in block.edges)

    def feed_phis(self, block: Block) -> None:
        for edge in block.edges:
            for phi in edge.target.phis:
                if phi not in self.phi_sources:  # index the pairs once, whatever their number
                    pairs = zip(phi.operands[1::2], phi.operands[::2], strict=True)
                    self.phi_sources[phi] = {b: v for b, v in pairs if isinstance(b, Block)}
                value = self.phi_sources[phi].get(block)
                if not isinstance(value, Node):
                    raise phi.invalid("has no value for one of its predecessors")
                phi.require(value.type == phi.type)
                self.check_variable(value)
                edge.arguments.append(value)

    def check_operands(self, node: Node) -> None:
        for operand in node.operands:
            if isinstance(operand, Block):
                raise node.invalid("uses a label as a value")
            if isinstance(operand, Node):
                if operand.type is VOID:
                    raise node.invalid(f"uses %{operand.id}, which has no value")
                limits.VALUE_LEAVES.check(operand.type.leaves)
                self.check_variable(operand)
        if node.op == "OpFunctionCall":
            callee, *arguments = node.operands
            if not isinstance(callee, Function):
                raise node.invalid("calls what is not a function")
            given = tuple(getattr(argument, "type", None) for argument in arguments)
            matches = (given, node.type) == (callee.type.parameters, callee.type.result)
            if not matches:
                raise node.invalid(f"does not match the type of {quoted(callee.name)}")

    def check_variable(self, node: Node) -> None:
        if isinstance(node, Variable) and node.function is None and node.space is Space.PRIVATE:
            self.module.declared.tolerate(Form.MODULE_SCOPE_VARIABLE)

    def read_built_ins(self, node: Node) -> None:
        """A load of a whole built-in is a BuiltIn node. Any other use gets a private copy."""
        for position, operand in enumerate(node.operands):
            if not (isinstance(operand, Variable) and operand.space is Space.INPUT):
                continue
            if (number := operand.decoration("BuiltIn")) is None:
                raise InvalidModule(f"input variable {quoted(operand.name)} is not a BuiltIn")
            name = enum_name("BuiltIn", number)
            if node.op == "OpLoad" and node.type == operand.held:
                node.op, node.operands = "BuiltIn", [name]
                return
            if operand not in self.built_ins:
                self.built_ins[operand] = copy = self.private_copy(operand, operand.held)
                value = node.beside("BuiltIn", operand.held, [name])
                self.prologue.nodes += [value, node.beside("OpStore", VOID, [copy, value])]
            node.operands[position] = self.built_ins[operand]

    def private_copy(self, node: Node, held: types.Type) -> Variable:
        assert isinstance(node.type, types.Pointer)
        copy = Variable.like(node, types.Pointer(node.type.space, held, self.module.address_bits))
        copy.function, copy.space = self.function, Space.PRIVATE
        self.body.variables.append(copy)
        return copy

    def copy_by_value_parameters(self) -> None:
        for parameter in self.body.parameters:
            if "ByVal" in parameter.decorations and types.is_untyped(parameter.type):
                raise parameter.unsupported("is an untyped ByVal pointer, whose size is unknown")
        copies: dict[Node, Node] = {
            parameter: self.private_copy(parameter, parameter.type.pointee)
            for parameter in self.body.parameters
            if "ByVal" in parameter.decorations and isinstance(parameter.type, types.Pointer)
        }
        if copies:
            self.body.substitute(copies)
        for parameter, copy in copies.items():
            self.prologue.nodes.append(parameter.beside("OpCopyMemory", VOID, [copy, parameter]))
