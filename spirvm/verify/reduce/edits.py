"""The changes that a reduction tries. Each names instructions by tag, so it fits twins alike."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from spirvm.verify.reduce.listing import NEW, Function, Item, Listing
from spirvm.verify.reduce.tidy import relabel, targets, variable_of

_NUMBERS = ("OpTypeBool", "OpTypeInt", "OpTypeFloat", "OpTypeVector")
_EXITS = ("OpBranch", "OpSwitch", "OpReturn", "OpUnreachable")


class EditKind(Enum):
    INLINE = auto()  # a function at its only call
    FORWARD = auto()  # a variable's value from its store to its load
    DROP = auto()
    BRANCH = auto()  # always one way
    CONSTANT = auto()  # in the place of a result
    OPERAND = auto()  # likewise
    STORE = auto()  # another value


class Edit(NamedTuple):
    tag: int
    kind: EditKind
    choice: Any = 0  # which way, which operand, which id, or each component's bits (0: a null)


def _values(item: Item) -> list[int]:
    return item.ids()[item.op in ("OpExtInst", "OpFunctionCall") :]


def _stored(function: Function, known: Mapping[int, Item]) -> Iterator[tuple[Item, int]]:
    """Each load after a store in its block, or after its variable's only one, and the value."""
    stores = [item for item in function.code() if item.op == "OpStore"]
    counts = Counter(variable_of(store.operands[0], known) for store in stores)
    only = {variable_of(store.operands[0], known): store.operands[1] for store in stores}
    for block in function.blocks.values():
        latest = {variable: value for variable, value in only.items() if counts[variable] == 1}
        for item in block:
            if item.op in ("OpLoad", "OpStore") and (
                variable := variable_of(item.operands[0], known)
            ):
                if item.op == "OpStore":
                    latest[variable] = item.operands[1]
                elif variable in latest:
                    yield item, latest[variable]


def candidates(listing: Listing, kind: EditKind, choice: int = 0) -> Iterator[Edit]:
    known = listing.definitions()
    if kind is EditKind.FORWARD:
        loads = (load for each in listing.functions.values() for load, _ in _stored(each, known))
        yield from (Edit(load.tag, kind) for load in loads)
        return
    calls = Counter(item.operands[0] for item in listing.code() if item.op == "OpFunctionCall")
    for item in listing.code():
        of = known[item.type_id].op if item.type_id else "OpTypeVoid"
        if kind is EditKind.INLINE:
            callee = item.operands[0] if item.op == "OpFunctionCall" else 0
            fits = calls[callee] == 1 and bool(listing.functions[callee].blocks)
        elif kind is EditKind.DROP:
            fits = of == "OpTypeVoid" and not item.op.startswith(_EXITS)
        elif kind is EditKind.BRANCH:
            fits = choice < len(ways := targets(item)) and len(ways) > 1
        elif kind is EditKind.CONSTANT:
            fits = of in _NUMBERS
        else:
            fits = can_forward(item, choice, known)
        if fits and item.tag != NEW:
            yield Edit(item.tag, kind, choice)


def outward_drops(listing: Listing) -> Iterator[Edit]:
    """Not of stores to a function's variables, which other inputs may need though these do not."""
    known = listing.definitions()
    stores = (item for item in listing.code() if item.op == "OpStore")
    inward = {store.tag for store in stores if variable_of(store.operands[0], known)}
    return (edit for edit in candidates(listing, EditKind.DROP) if edit.tag not in inward)


def can_forward(item: Item, choice: int, known: Mapping[int, Item]) -> bool:
    operand = next(map(known.get, _values(item)[choice:]), None)
    return bool(operand and item.type_id and operand.type_id == item.type_id)


def _constant(
    listing: Listing, type_id: int, bits: Sequence[int], known: Mapping[int, Item]
) -> int:
    of = known[type_id]
    if not bits or not any(bits):
        return listing.declare("OpConstantNull", type_id, [])
    if of.op == "OpTypeVector":
        members = [_constant(listing, of.operands[0], [each], known) for each in bits]
        return listing.declare("OpConstantComposite", type_id, members, ids=True)
    if of.op == "OpTypeBool":
        return listing.declare("OpConstantTrue", type_id, [])
    words = [bits[0] >> shift & 0xFFFFFFFF for shift in range(0, of.operands[0], 32)]
    return listing.declare("OpConstant", type_id, words)


def _inline(listing: Listing, tag: int, replaced: dict[int, int]) -> None:
    for caller in listing.functions.values():
        for label, block in caller.blocks.items():
            for at, call in enumerate(block):
                if call.tag == tag and call.op == "OpFunctionCall":
                    return _splice(listing, caller, label, at, replaced)


def _splice(
    listing: Listing, caller: Function, label: int, at: int, replaced: dict[int, int]
) -> None:
    blocks = caller.blocks
    before, call, rest = blocks[label][:at], blocks[label][at], blocks[label][at + 1 :]
    callee, after = listing.functions.pop(call.operands[0]), listing.new_id()
    replaced.update(zip((p.result_id for p in callee.parameters), call.operands[1:], strict=True))
    blocks[label] = [*before, Item("OpBranch").with_ids("OpBranch", list(callee.blocks)[:1])]
    results, variables = [], [item for item in callee.code() if item.op == "OpVariable"]
    for inner, block in callee.blocks.items():
        if (exit := block[-1]).op.startswith("OpReturn"):
            results += [*exit.operands, inner] if exit.operands else []
            block[-1] = exit.with_ids("OpBranch", [after])
        blocks[inner] = [item for item in block if item.op != "OpVariable"]
    blocks[after] = [call.with_ids("OpPhi", results), *rest] if results else rest
    relabel(blocks, rest[-1], label, after)
    next(iter(blocks.values()))[:0] = variables


def apply(listing: Listing, edits: Collection[Edit]) -> Listing:
    """A copy, not yet tidied. An edit that no longer fits its instruction is passed over."""
    listing, wanted = listing.copy(), {edit.tag: edit for edit in edits}
    known = listing.definitions()
    replaced: dict[int, int] = {}
    stored: dict[int, int] = {}
    if any(edit.kind is EditKind.FORWARD for edit in edits):
        pairs = (pair for each in listing.functions.values() for pair in _stored(each, known))
        stored = {load.tag: value for load, value in pairs}

    def change(item: Item) -> Item | None:
        if item.tag not in wanted:
            return item
        _, kind, choice = wanted[item.tag]
        if kind is EditKind.DROP:
            return None
        if kind is EditKind.BRANCH and choice < len(targets(item)):
            return item.with_ids("OpBranch", [targets(item)[choice]])
        if kind is EditKind.STORE:
            return item._replace(operands=[item.operands[0], choice, *item.operands[2:]])
        if kind is EditKind.CONSTANT:
            replaced[item.result_id] = _constant(listing, item.type_id, choice, known)
        elif kind is EditKind.OPERAND and can_forward(item, choice, known):
            replaced[item.result_id] = _values(item)[choice]
        elif kind is EditKind.FORWARD and item.tag in stored:
            of = known[stored[item.tag]].type_id
            if of == item.type_id:
                replaced[item.result_id] = stored[item.tag]
            elif known[of].op == known[item.type_id].op == "OpTypePointer":
                return item.with_ids("OpBitcast", [stored[item.tag]])
        return item

    listing.rewrite(change)
    for edit in edits:
        if edit.kind is EditKind.INLINE:
            _inline(listing, edit.tag, replaced)
    listing.substitute(replaced)
    return listing


def unused_parameters(listing: Listing, entry: int) -> set[int]:
    used = {id for item in listing.code() for id in item.ids()}
    parameters = listing.functions[entry].parameters
    unused = {at for at, each in enumerate(parameters) if each.result_id not in used}
    return set() if entry in used else unused


def without_parameters(listing: Listing, entry: int, gone: Collection[int]) -> Listing:
    listing = listing.copy()
    start, parameters, blocks = listing.functions[entry]
    parameters = [each for at, each in enumerate(parameters) if at not in gone]
    signature = [start.type_id, *(each.type_id for each in parameters)]
    of = listing.declare("OpTypeFunction", 0, signature, ids=True)
    start = start._replace(operands=[start.operands[0], of])
    listing.functions[entry] = Function(start, parameters, blocks)
    return listing
