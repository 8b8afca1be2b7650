"""Removes from a listing what cannot matter, and keeps its meaning."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

from spirvm.binary.grammar import enum_name, std_name
from spirvm.verify.reduce.listing import Function, Item, Listing

_ABOUT_AN_ID = ("OpDecorate", "OpMemberDecorate", "OpName", "OpExecutionMode", "OpTypeForward")
_ACTING = ("OpFunctionCall", "OpAtomic", "OpGroupAsyncCopy", "Pipe", "OpEnqueue", "Event")
_ACTING_STD = ("vstore", "printf", "fract", "modf", "sincos", "frexp", "remquo", "lgamma_r")
_WRITING = ("OpStore", "OpLifetimeStart", "OpLifetimeStop")
_TRUTHS = {"OpConstantTrue": 1, "OpConstantFalse": 2, "OpConstantNull": 2}  # the operand taken
_HINTS = ("Alignment", "FuncParamAttr", "Constant", "LinkageAttributes", "MaxByteOffset")
_NEEDED_BY = {
    "Int8": ("OpTypeInt", 8),
    "Int16": ("OpTypeInt", 16),
    "Int64": ("OpTypeInt", 64),
    "Float16": ("OpTypeFloat", 16),
    "Float16Buffer": ("OpTypeFloat", 16),
    "Float64": ("OpTypeFloat", 64),
    "GenericPointer": ("OpTypePointer", 8),
}


def targets(exit: Item) -> list[int]:
    return (
        exit.ids()[exit.op != "OpBranch" :] if exit.op.startswith(("OpBranch", "OpSwitch")) else []
    )


def _in_order(blocks: dict[int, list[Item]]) -> list[int]:
    """The reachable blocks, each after its dominators."""
    entry = next(iter(blocks))
    seen, finished, path = {entry}, [], [(entry, targets(blocks[entry][-1]))]
    while path:
        label, waiting = path[-1]
        if not waiting:
            finished.append(path.pop()[0])
        elif (target := waiting.pop()) not in seen:
            seen.add(target)
            path.append((target, targets(blocks[target][-1])))
    return finished[::-1]


def relabel(blocks: dict[int, list[Item]], exit: Item, old: int, new: int) -> None:
    """Tells the phis after an exit that it has moved to another block."""
    for target in targets(exit):
        blocks[target][:] = [
            item.using(lambda id: new if id == old else id) if item.op == "OpPhi" else item
            for item in blocks[target]
        ]


def _tidy_flow(function: Function, known: Mapping[int, Item], replaced: dict[int, int]) -> None:
    blocks = function.blocks
    for block in blocks.values():
        if (exit := block[-1]).op == "OpBranchConditional":
            condition, yes, no = exit.ids()
            if way := _TRUTHS.get(known[condition].op if condition in known else "") or yes == no:
                block[-1] = exit.with_ids("OpBranch", [exit.operands[way]])
    reached = {label: blocks[label] for label in _in_order(blocks)}
    blocks.clear()
    blocks.update(reached)
    sources = defaultdict(set)
    for label, block in blocks.items():
        for target in targets(block[-1]):
            sources[target].add(label)
    for label, block in blocks.items():
        for at, item in enumerate(block):
            if item.op == "OpPhi":
                pairs = zip(item.operands[::2], item.operands[1::2], strict=True)
                ids = [id for pair in pairs if pair[1] in sources[label] for id in pair]
                block[at] = item.with_ids("OpPhi", ids)
                if len(values := set(ids[::2]) - {item.result_id}) == 1:
                    replaced[item.result_id] = values.pop()
    for label in list(blocks):
        while label in blocks and (exit := blocks[label][-1]).op == "OpBranch":
            if len(sources[after := exit.operands[0]]) > 1 or after == label:
                break
            relabel(blocks, blocks[after][-1], after, label)
            blocks[label][-1:] = blocks.pop(after)


def variable_of(pointer: int, known: Mapping[int, Item]) -> int | None:
    """The function's variable that a pointer is, under whatever type."""
    item = known.get(pointer)
    for _ in range(8):
        if item and item.op == "OpBitcast":
            item = known.get(item.operands[0])
    private = (
        item
        and item.op == "OpVariable"
        and enum_name("StorageClass", item.operands[0]) == "Function"
    )
    return item.result_id if item and private else None


def _acts(item: Item) -> bool:
    if item.op == "OpExtInst":
        return std_name(item.operands[1]).startswith(_ACTING_STD)
    return not item.result_id or any(word in item.op for word in _ACTING)


def _sweep(listing: Listing, kept: Collection[int]) -> None:
    """Marks what the entry points and the `kept` tags need, and removes the rest."""
    known = listing.definitions()
    attached: dict[int, list[Item]] = defaultdict(list)  # what lives if an id does
    work = []
    for item in listing.head:
        if item.op.startswith(_ABOUT_AN_ID):
            attached[item.operands[0]].append(item)
        elif not item.result_id:
            work.append(item)
    for id, function in listing.functions.items():
        attached[id] += function.parameters
        for item in function.code():
            variable = item.op in _WRITING and variable_of(item.operands[0], known)
            if item.tag in kept or _acts(item):
                attached[variable if variable and item.tag not in kept else id].append(item)
    live: set[int] = set()
    while work:
        item = work.pop()
        used = item.ids()[:1] if item.op == "OpEntryPoint" else item.ids()
        for id in {item.type_id, item.result_id, *used} - live:
            live.add(id)
            work += [*attached[id], *([known[id]] if id in known else ())]

    def lives(item: Item) -> bool:
        if item.op.startswith(_ABOUT_AN_ID):
            return item.operands[0] in live
        if item.op in _WRITING and (variable := variable_of(item.operands[0], known)):
            return variable in live
        return item.result_id in live

    listing.head = [_with_interface(item, live) for item in listing.head if lives(item)]
    listing.functions = {id: each for id, each in listing.functions.items() if id in live}
    listing.rewrite(lambda item: item if lives(item) else None)


def _with_interface(item: Item, live: set[int]) -> Item:
    if item.op != "OpEntryPoint":
        return item
    operands = [*item.operands[:3], *(id for id in item.operands[3:] if id in live)]
    return item._replace(operands=operands, refs=[1, *range(3, len(operands))])


def tidy(listing: Listing, kept: Collection[int] = ()) -> Listing:
    """In place."""
    replaced: dict[int, int] = {}
    known = listing.definitions()
    for function in listing.functions.values():
        if function.blocks:
            _tidy_flow(function, known, replaced)
    listing.substitute(replaced)
    _sweep(listing, kept)
    return listing


def only_kernel(listing: Listing, kernel: str, others: Collection[int]) -> None:
    """`others` are the functions that stay entry points too: constructors."""
    entries = [item for item in listing.head if item.op == "OpEntryPoint"]
    gone = [e for e in entries if e.operands[2] != kernel and e.operands[1] not in others]
    listing.head = [item for item in listing.head if item not in gone]


def without_hints(listing: Listing) -> None:
    """Decorations that only promise something, and the capabilities of types that are gone."""

    def is_hint(item: Item) -> bool:
        if (
            item.op != "OpDecorate"
            or (name := enum_name("Decoration", item.operands[1])) not in _HINTS
        ):
            return False
        if name == "LinkageAttributes":
            return enum_name("LinkageType", item.operands[3]) != "Import"
        by_value = ("ByVal", "Sret", "Zext", "Sext")
        return (
            name != "FuncParamAttr"
            or enum_name("FunctionParameterAttribute", item.operands[2]) not in by_value
        )

    head = [item for item in listing.head if not is_hint(item)]
    present = Counter((item.op, item.operands[0]) for item in head if item.operands)
    needless = {name for name, need in _NEEDED_BY.items() if not present[need]}
    if not any(item.op == "OpTypeVector" and item.operands[1] > 4 for item in head):
        needless.add("Vector16")
    linked = any(item.op == "OpDecorate" and str in map(type, item.operands) for item in head)
    needless |= set() if linked else {"Linkage"}
    listing.head = [
        item
        for item in head
        if item.op != "OpCapability" or enum_name("Capability", item.operands[0]) not in needless
    ]
