"""Turns a call through a pointer into a switch over the functions that it may mean.

Those are the ones of its type whose address the module takes: another kernel may have stored any.
"""

from collections.abc import Callable

from spirvm.diagnostics import Unsupported
from spirvm.diagnostics.text import quoted
from spirvm.ir.analysis.accesses import CASTS
from spirvm.ir.decode.definitions import Definitions
from spirvm.ir.ssa import Block, Edge, Function, Node
from spirvm.ir.types import BOOL, VOID, Pointer

CALL = "OpFunctionPointerCallINTEL"
_MOST_CASTS = 16


def _constant_address(pointer: Node) -> int | None:
    for _ in range(_MOST_CASTS):
        if pointer.op in CASTS and pointer.inputs:
            pointer = pointer.inputs[0]
    return pointer.inputs[0].literal if pointer.op == "OpConvertUToPtr" and pointer.inputs else None


def _fits(call: Node, function: Function) -> bool:
    given = tuple(argument.type for argument in call.inputs[1:])
    return (call.type, given) == (function.type.result, function.type.parameters)


def _targets(module: Definitions, call: Node) -> dict[int, Function]:
    known, found = _constant_address(call.inputs[0]), {}
    for id, address in module.code_addresses.items():
        try:
            if known in (None, address) and _fits(call, function := module.function(id)):
                found[address] = function
        except Unsupported:  # so are its types, and then they are not this call's
            continue
    return found


def _running(call: Node) -> set[Function | None]:
    functions, outer = {call.function}, call.call
    while outer:
        functions.add(outer.node.function)
        outer = outer.node.call
    return functions


def _obstacle(call: Node, target: Function, reach: Callable[[Function], list[Function]]) -> str:
    """Why a target cannot be expanded here. That matters only if it is ever called."""
    if not target.defined:
        return "the module imports it, and nothing defines it"
    try:
        recursive = _running(call).intersection(reach(target))
    except Unsupported as error:
        return str(error)
    return "recursion is not allowed in OpenCL" if recursive else ""


def switch_calls(
    module: Definitions, block: Block, reach: Callable[[Function], list[Function]]
) -> list[Block]:
    """Gives the new blocks, which hold direct calls. `reach` lists what a function calls."""
    arms = []
    nodes, block.nodes = block.nodes, []
    for call in nodes:
        if call.op != CALL:
            block.nodes.append(call)
            continue
        pointer, arguments = call.operand(0, Node), call.inputs[1:]
        if not isinstance(pointer.type, Pointer):
            raise call.invalid("calls what is not a pointer")
        address = call.beside("OpConvertPtrToU", pointer.type.address, [pointer])
        ways, cases = [call.beside("BadCall", VOID, [address])], {}
        for number, target in _targets(module, call).items():
            cases[number] = len(ways)
            if why := _obstacle(call, target, reach):
                text = f"calls {quoted(target.name)}, which cannot run: {why}"
                ways.append(call.beside("Require", VOID, [Node("OpConstantNull", BOOL), text]))
            else:
                ways.append(call.beside("OpFunctionCall", call.type, [target, *arguments]))
        after = Block(block.exit)
        after.edges, block.edges = block.edges, []
        block.nodes.append(address)
        block.exit = call.beside("OpSwitch", VOID, [address, cases])
        for way in ways:
            way.original = call.original
            result = way if way.type is not VOID else Node("OpConstantNull", call.type)
            arms.append(arm := Block(call))
            arm.nodes.append(way)
            arm.jump(after, [] if call.type is VOID else [result])
            block.edges.append(Edge(arm))
        if call.type is not VOID:
            call.op, call.operands = "OpPhi", []
            after.phis.append(call)
        block = after
    return arms
