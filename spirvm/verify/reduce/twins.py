"""Finds out whether two modules are one but for a few instructions, and pairs the others."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from difflib import SequenceMatcher

from spirvm.verify.reduce.listing import Item, Listing

_FEW, _SHARE = 6, 0.03  # how many instructions may differ
_LONGEST_MATCHED = 5000


class _Forms:
    """Gives equal numbers to declarations that are equal but for their ids."""

    def __init__(self, listing: Listing, numbers: dict[Hashable, int]) -> None:
        self.decorations: dict[int, list[Hashable]] = defaultdict(list)
        for item in listing.head:
            if item.op == "OpDecorate":
                self.decorations[item.operands[0]].append(tuple(item.operands[1:]))
        self.declared: dict[int, int] = {}
        seen: Counter[Hashable] = Counter()
        for item in listing.head:
            form = self.of(item)
            if item.op == "OpVariable":  # its initialiser may be the very difference
                form = self.of(item._replace(operands=item.operands[:1], refs=()))
                seen[form] += 1
            if item.result_id:
                self.declared[item.result_id] = numbers.setdefault((form, seen[form]), len(numbers))

    def of(self, item: Item) -> Hashable:
        operands = list(item.operands)
        for position in item.refs:
            operands[position] = self.declared.get(operands[position])
        decorations = frozenset(self.decorations[item.result_id])
        return item.op, self.declared.get(item.type_id), tuple(operands), decorations


def _aligned(a: Sequence[Hashable], b: Sequence[Hashable]) -> Iterator[tuple[int, int]]:
    """Pairs of places. A run that was replaced by one as long is paired too."""
    shortest = min(len(a), len(b))
    head = next((n for n in range(shortest) if a[n] != b[n]), shortest)
    tail = next((n for n in range(shortest - head) if a[~n] != b[~n]), shortest - head)
    yield from ((n, n) for n in range(head))
    middles = a[head : len(a) - tail], b[head : len(b) - tail]
    if len(middles[0]) <= _LONGEST_MATCHED:
        for _, i, end, j, other_end in SequenceMatcher(None, *middles, False).get_opcodes():
            if end - i == other_end - j:
                yield from ((head + i + n, head + j + n) for n in range(end - i))
    yield from ((len(a) - tail + n, len(b) - tail + n) for n in range(tail))


def pair_up(a: Listing, b: Listing) -> set[int] | None:
    """Gives `b` its twins' tags, and returns the tags that differ. None if too many would."""
    numbers: dict[Hashable, int] = {}
    forms = _Forms(a, numbers), _Forms(b, numbers)
    ours, theirs = ([i for f in each.functions.values() for i in f.items()] for each in (a, b))
    keys = [*map(forms[0].of, ours)], [*map(forms[1].of, theirs)]
    same_ids = [item.result_id for item in ours] == [item.result_id for item in theirs]
    pairs = [(n, n) for n in range(len(ours))] if same_ids else list(_aligned(*keys))
    ids = {theirs[j].result_id: ours[i].result_id for i, j in pairs}
    tags = {}
    for i, j in pairs:
        local = [id for id in theirs[j].ids() if id not in forms[1].declared]
        mine = [id for id in ours[i].ids() if id not in forms[0].declared]
        if keys[0][i] == keys[1][j] and [*map(ids.get, local)] == mine:
            tags[theirs[j].tag] = ours[i].tag
    unpaired = [item.tag for item in b.code() if item.tag not in tags]
    differing = {item.tag for item in a.code()} - set(tags.values())
    if max(len(unpaired), len(differing)) > max(_FEW, _SHARE * len(ours)):
        return None
    beyond = 1 + max(item.tag for item in a.items())
    b.rewrite(lambda item: item._replace(tag=tags.get(item.tag, beyond + item.tag)))
    return differing | {beyond + tag for tag in unpaired}
