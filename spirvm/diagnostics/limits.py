"""The limits past which spirvm refuses a module or a launch."""

from typing import NamedTuple

from spirvm.diagnostics.errors import LimitReached


class Limit(NamedTuple):
    what: str
    most: int

    def check(self, amount: int) -> None:
        if amount > self.most:
            raise LimitReached(f"{self.what} is {amount:,}; the limit is {self.most:,}")


MODULE_BYTES = Limit("the module's size in bytes", 16 << 20)
ID_BOUND = Limit("the id bound", 4_194_303)
TYPE_DEPTH = Limit("the nesting of a type", 64)
TYPE_BYTES = Limit("the size of a type in bytes", 1 << 40)
CONSTANT_DEPTH = Limit("the nesting of a constant", 100)
VALUE_LEAVES = Limit("the number of scalars in one SSA value", 65_536)
LOOP_DEPTH = Limit("the nesting of loops", 200)
CALL_DEPTH = Limit("the depth of calls", 200)
EXPANSION = Limit("a kernel's number of instructions with all calls expanded", 1_000_000)
PRIVATE_BYTES = Limit("a work-item's private memory in bytes", 16 << 20)
ARRAY_BYTES = Limit("the size of a launch's variable-length arrays in bytes", 1 << 30)
FUNCTION_POINTERS = Limit("the number of functions whose address is taken", 8192)
GROUP_BYTES = Limit("a work-group's local and private memory in bytes", 256 << 20)
PROGRAM_BYTES = Limit("the size of the program-scope variables in bytes", 256 << 20)
TABLE_BYTES = Limit("the size of a table in bytes", 1 << 30)
UNTIDY_TABLE_BYTES = Limit(
    "the size of a table that is not just rows of numbers, in bytes", 64 << 20
)
