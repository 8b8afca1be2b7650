"""A module in a form that can be edited. Nothing here needs it to be valid."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, NamedTuple

from spirvm.binary import Binary, Instruction, parse
from spirvm.binary.grammar import is_debug_set
from spirvm.ir.decode.functions import HINTS

_DEBUG = HINTS | frozenset(
    "OpLine OpNoLine OpName OpMemberName OpString OpSource OpSourceContinued OpSourceExtension"
    " OpModuleProcessed".split()
)
NEW = -1  # the tag of an instruction that the original lacks


class Item(NamedTuple):
    """An instruction. Its `tag` stays with it through every edit, and is its twin's too."""

    op: str
    type_id: int = 0
    result_id: int = 0
    operands: Sequence[Any] = ()
    refs: Sequence[int] = ()
    tag: int = NEW

    def ids(self) -> list[int]:
        return [self.operands[position] for position in self.refs]

    def using(self, new_id: Callable[[int], int]) -> "Item":
        operands = list(self.operands)
        for position in self.refs:
            operands[position] = new_id(operands[position])
        return self._replace(operands=operands)

    def with_ids(self, op: str, ids: Sequence[int]) -> "Item":
        """Another instruction in this one's place, whose operands are all ids."""
        return self._replace(op=op, operands=list(ids), refs=range(len(ids)))


class Function(NamedTuple):
    start: Item
    parameters: list[Item]
    blocks: dict[int, list[Item]]  # by label, the entry first

    def code(self) -> Iterator[Item]:
        return (item for block in self.blocks.values() for item in block)

    def items(self) -> Iterator[Item]:
        yield self.start
        yield from self.parameters
        for label, block in self.blocks.items():
            yield Item("OpLabel", 0, label)
            yield from block
        yield Item("OpFunctionEnd")


class Listing:
    def __init__(self, header: Binary, head: list[Item], functions: dict[int, Function]) -> None:
        self.header, self.head, self.functions = header, head, functions

    @classmethod
    def read(cls, code: bytes, names: Collection[str] = ()) -> "Listing":
        """Without its debug information, but for the `names` that a launch refers to."""
        binary = parse(code)
        listing = cls(binary._replace(instructions=[]), [], {})
        imports = (each for each in binary.instructions if each.op == "OpExtInstImport")
        debug_sets = {each.result_id for each in imports if is_debug_set(each.text(0))}
        function, into = None, listing.head
        for tag, instruction in enumerate(binary.instructions):
            item = Item(*instruction, tag)
            wanted = item.op == "OpName" and item.operands[1].rpartition(".")[2] in names
            if item.op in _DEBUG and not wanted:
                continue
            if item.op.startswith("OpExtInst") and item.operands[0] in debug_sets:
                continue
            if item.op == "OpFunction":
                function = listing.functions[item.result_id] = Function(item, into := [], {})
            elif item.op == "OpFunctionEnd":
                into = listing.head
            elif item.op == "OpLabel" and function:
                into = function.blocks[item.result_id] = []
            else:
                into.append(item)
        return listing

    def copy(self) -> "Listing":
        functions = {
            id: Function(start, list(parameters), {k: list(v) for k, v in blocks.items()})
            for id, (start, parameters, blocks) in self.functions.items()
        }
        return Listing(self.header, list(self.head), functions)

    def items(self) -> list[Item]:
        return [*self.head, *(item for each in self.functions.values() for item in each.items())]

    def code(self) -> Iterator[Item]:
        """The instructions in blocks."""
        return (item for function in self.functions.values() for item in function.code())

    def definitions(self) -> dict[int, Item]:
        return {item.result_id: item for item in self.items() if item.result_id}

    def encode(self) -> bytes:
        instructions = [Instruction(*item[:5]) for item in self.items()]
        return self.header._replace(instructions=instructions).encode()

    def new_id(self) -> int:
        self.header = self.header._replace(bound=self.header.bound + 1)
        return self.header.bound - 1

    def declare(self, op: str, type_id: int, operands: Sequence[int], ids: bool = False) -> int:
        """The id of a type or a constant, which is added unless the module has it."""
        for item in self.head:
            if (item.op, item.type_id) == (op, type_id) and list(item.operands) == list(operands):
                return item.result_id
        refs = range(len(operands) * ids)
        self.head.append(Item(op, type_id, self.new_id(), list(operands), refs))
        return self.head[-1].result_id

    def rewrite(self, change: Callable[[Item], Item | None]) -> None:
        """Of the instructions in blocks. None removes one."""
        for function in self.functions.values():
            for block in function.blocks.values():
                block[:] = [new for item in block if (new := change(item))]

    def substitute(self, replaced: dict[int, int]) -> None:
        """Makes every use of a key a use of its value, and removes the keys' instructions."""

        def final(id: int) -> int:
            for _ in range(len(replaced)):  # a cycle ends at an undefined id, which is refused
                if id not in replaced:
                    break
                id = replaced[id]
            return id

        def change(item: Item) -> Item | None:
            if item.result_id in replaced:
                return None
            return item if replaced.keys().isdisjoint(item.ids()) else item.using(final)

        if replaced:
            self.rewrite(change)
