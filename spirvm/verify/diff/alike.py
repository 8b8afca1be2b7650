"""The culprit of two modules that have one shape, and differ in a few instructions."""

from collections.abc import Iterator, Mapping

from spirvm.ir.program import Program
from spirvm.ir.ssa import Block, Node, Variable
from spirvm.verify.diff.values import columns_of
from spirvm.verify.inspect.history import Event, History, Step

_MOST_UNLIKE = 8  # instructions
_MOST_EVENTS = 2000  # of each, that are compared

Pair = tuple[Node, Node]


def _blocks(a: Program, b: Program) -> dict[Block, Block] | None:
    """Edges correspond by the order of their labels in the module, so a flipped branch shows."""

    def targets(block: Block) -> list[Block]:
        return sorted((edge.target for edge in block.edges), key=lambda each: each.labels[:1])

    paired, work = {a.blocks[0]: b.blocks[0]}, [a.blocks[0]]
    while work:
        ours = work.pop()
        forms = [(len(x.phis), len(x.nodes), len(x.edges)) for x in (ours, paired[ours])]
        if forms[0] != forms[1]:
            return None
        for x, y in zip(targets(ours), targets(paired[ours]), strict=True):
            work += [x] * (x not in paired)
            if paired.setdefault(x, y) is not y:
                return None
    return paired


def _same(x: object, y: object, twins: Mapping[Node, Node]) -> bool:
    if not isinstance(x, Node) or not isinstance(y, Node):
        return str(x) == str(y)
    if x in twins:
        return twins[x] is y
    return isinstance(x, Variable) and isinstance(y, Variable) or _reads_alike(x, y, twins)


def _reads_alike(x: Node, y: Node, twins: Mapping[Node, Node]) -> bool:
    forms = [(n.op, str(n.type), len(n.operands), dict(n.decorations)) for n in (x, y)]
    pairs = zip(x.operands, y.operands, strict=False)
    return forms[0] == forms[1] and all(_same(*pair, twins) for pair in pairs)


def _unlike(a: Program, b: Program) -> dict[Node, Node] | None:
    """The corresponding instructions that read differently."""
    if (blocks := _blocks(a, b)) is None:
        return None
    twins = dict(zip(a.body.parameters, b.body.parameters, strict=False))
    for ours, theirs in blocks.items():
        twins.update(zip(ours.all_nodes(), theirs.all_nodes(), strict=True))
    found = [
        x for block in blocks for x in block.all_nodes() if not _reads_alike(x, twins[x], twins)
    ]
    for ours, theirs in blocks.items():
        others = {edge.target: edge for edge in theirs.edges}
        if [blocks[edge.target] for edge in ours.edges] != [*others]:
            found.append(ours.exit)
        for edge in ours.edges:
            passed = zip(
                edge.target.phis, edge.arguments, others[blocks[edge.target]].arguments, strict=True
            )
            found += [phi for phi, x, y in passed if not _same(x, y, twins)]
    return {node: twins[node] for node in found}


def _steps(history: History, node: Node, item: int) -> Iterator[Step]:
    events: list[Event] = history.of_node.get(node, [])[:_MOST_EVENTS]
    return (e.step(item) for e in events if e.includes(item))


def _outcome(step: Step) -> list[bytes]:
    return [column.values[step.position].tobytes() for column in columns_of(step)]


def _first_effect(histories: tuple[History, History], pair: Pair, items: list[int]) -> list[Step]:
    """The first time that two instructions gave different results, if they ever did."""
    ran = {
        item for event in histories[0].of_node.get(pair[0], [])[:2] for item in event.items.tolist()
    }
    for item in dict.fromkeys([*items, *sorted(ran)]):
        for a, b in zip(*map(_steps, histories, pair, (item, item)), strict=False):
            if a.event.block and a.node is a.event.block.exit and a.node.inputs:
                conditions = [histories[0].operands(a)[0], histories[1].operands(b)[0]]
                return conditions if all(each.computed for each in conditions) else [a, b]
            if _outcome(a) != _outcome(b):
                return [a, b]
    return []


def lone_difference(
    histories: tuple[History, History], items: list[int]
) -> tuple[Step, Step] | None:
    """If just one of the instructions that differ had an effect; at best in one of `items`."""
    unlike = _unlike(*(history.plan.program for history in histories)) or {}
    originals = {node.original for node in unlike}  # inlining makes copies
    if len(originals) > _MOST_UNLIKE:
        return None
    effects = [found for pair in unlike.items() if (found := _first_effect(histories, pair, items))]
    if len({a.node.original for a, _ in effects}) != 1:
        return None
    a, b = min(effects, key=lambda found: (found[0].item not in items, found[0].event.time))
    has_value = any(map(columns_of, (a, b))) or a.event.block
    return (a, b) if has_value else None
