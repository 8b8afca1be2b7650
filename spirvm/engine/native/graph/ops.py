"""Operations, blocks and loops. Names and types are LLVM's, where LLVM has one."""

import sys
from collections.abc import Hashable

BITS = {"half": 16, "float": 32, "double": 64, "ptr": 64} | {f"i{n}": n for n in range(1, 65)}
FLOATS = ("half", "float", "double")

# These stay whether or not their value is used.
EFFECTS = frozenset(
    "doubt within save agree claim mark touch store update fill keep set access write copy"
    " lifetime atomic".split()
)
# Two of these with the same arguments may differ.
UNIQUE = EFFECTS - {"doubt", "within", "save", "keep"} | {
    *"get read load ticket phi escape".split()
}


class Op:
    """`detail` is a constant's bits, or whatever else is known before the launch."""

    __slots__ = ("args", "block", "detail", "literal", "name", "replacement", "type")

    def __init__(
        self, name: str, type: str, args: tuple["Op", ...], detail: Hashable, block: "Block | None"
    ) -> None:
        self.name, self.type, self.args, self.detail, self.block = name, type, args, detail, block
        self.literal = detail if name == "const" and isinstance(detail, int) else None
        self.replacement: Op | None = None

    @property
    def bits(self) -> int:
        return BITS[self.type]

    def final(self) -> "Op":
        op = self
        while op.replacement:
            op = op.replacement
        return op


class Loop:
    """Blocks from `start` to before `stop`. The last is the only one that goes back."""

    def __init__(self, start: int, parent: "Loop | None") -> None:
        self.start, self.stop, self.parent = start, sys.maxsize, parent

    def __contains__(self, block: "Block") -> bool:
        return self.start <= block.position < self.stop


class Scan:
    """What a barrier does to an array with a number for each work-item of the group."""

    def __init__(self, area: int, type: str, combine: str | None, width: Op) -> None:
        self.area, self.type, self.combine, self.width = area, type, combine, width


class Barrier:
    """Ends a block. It orders a memory if the op for it is the constant true."""

    def __init__(self, fences: dict[str, Op], scans: list[Scan]) -> None:
        self.fences, self.scans = fences, scans

    def orders(self, memory: str) -> bool:
        return memory in self.fences and self.fences[memory].final().literal == 1


class Block:
    """With two successors, `condition` picks the first. A phi has an argument a predecessor."""

    def __init__(self) -> None:
        self.position = -1
        self.loop: Loop | None = None  # the innermost
        self.dominators = 0  # a bit for each position
        self.phis: list[Op] = []
        self.ops: list[Op] = []
        self.condition: Op | None = None
        self.barrier: Barrier | None = None
        self.predecessors: list[Block] = []
        self.successors: list[Block] = []

    def lead_to(self, *successors: "Block") -> None:
        self.successors = list(successors)
        for successor in successors:
            successor.predecessors.append(self)

    @property
    def is_latch(self) -> bool:
        return self.loop is not None and self.loop.stop == self.position + 1

    def passed(self, successor: "Block") -> list[tuple[Op, Op]]:
        """Each phi of a successor, and its value along this edge."""
        at = successor.predecessors.index(self) if successor.phis else 0
        return [(phi, phi.args[at]) for phi in successor.phis]

    def exit_values(self) -> list[Op]:
        values = [value for successor in self.successors for _, value in self.passed(successor)]
        return [*values, self.condition] if self.condition else values


class Variable:
    """What `get` and `set` name, until the graph is put in SSA form."""

    def __init__(self, initial: Op) -> None:
        self.initial = initial


def signed(bits: int, width: int) -> int:
    sign = 1 << width - 1
    return (bits & 2 * sign - 1 ^ sign) - sign
