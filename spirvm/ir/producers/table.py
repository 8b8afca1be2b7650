"""The producers, what spirvm allows each of them, and how a user overrides that."""

from enum import Enum, auto
from typing import NamedTuple

from spirvm.diagnostics.text import quoted

VARIABLE = "SPIRVM_MADE_BY"

# The names that LLVM gives to what it adds, which no source can collide with.
KERNEL_BODY_PREFIX = "__clang_ocl_kern_imp_"  # the function that an entry point wraps
CONSTRUCTOR_PREFIX = "_GLOBAL__sub_I_"  # the back end leaves these without Initializer
HELPER_PREFIX = "spirv.llvm_"  # a function that stands for one of the optimiser's intrinsics


class Allowance(Enum):
    """Each says whether it needs an optimised function, and what it changes."""

    HOISTED_LOADS = True, "a load from a fixed place in a variable counts where its value is used"
    SPLIT_STORES = True, "a piece of a struct's copy may be wholly undefined, as padding is"
    UNROLLED_LOOPS = True, "without lines, like instructions of a function share one finding"
    FOLDED_ADDRESSES = True, "an index may leave its array, if it stays inside the allocation"
    MERGED_LOOPS = True, "a barrier's iterations are compared only in loops that count them"
    DEREFERENCEABLE = False, "MaxByteOffset is a size that can be read, and sets no limit"
    TARGET_ALIGNMENT = False, "a copy with one alignment promises it of the target alone"
    WEAKENED_ATOMICS = False, "a race's advice says that the compiler may have weakened an atomic"
    FMA_FOR_MAD = False, "diff lets an fma round twice, since a * b + c is also written so"
    FAST_FOR_REASSOC = False, "the flag Fast promises nothing about NaN or infinity by itself"

    def __init__(self, needs_optimiser: bool, effect: str) -> None:
        self.needs_optimiser, self.effect = needs_optimiser, effect

    def __str__(self) -> str:
        return self.name.lower().replace("_", "-")


class Mark(Enum):
    """What an allowance made of one instruction."""

    HOISTED = auto()  # a load that a Witness announces at each use
    PERHAPS_HOISTED = auto()  # a load whose value cannot be followed, so it counts in its place
    PIECE = auto()  # a store that may be part of a struct's copy


class Producer(NamedTuple):
    name: str
    description: str
    generator: int | None  # as Khronos numbers the tools in a module's header
    allowances: frozenset[Allowance]


_ANY = frozenset({Allowance.FOLDED_ADDRESSES})  # SPIR-V itself allows it
_LLVM = _ANY | {
    Allowance.HOISTED_LOADS,
    Allowance.SPLIT_STORES,
    Allowance.UNROLLED_LOOPS,
    Allowance.MERGED_LOOPS,
    Allowance.DEREFERENCEABLE,
}
TRANSLATOR = Producer("translator", "LLVM with the Khronos translator", 6, _LLVM)
BACK_END = Producer(
    "backend",
    "LLVM with its own SPIR-V back end",
    43,
    _LLVM
    | {
        Allowance.WEAKENED_ATOMICS,
        Allowance.FMA_FOR_MAD,
        Allowance.FAST_FOR_REASSOC,
        Allowance.TARGET_ALIGNMENT,
    },
)
OTHER = Producer("other", "taken by the letter of SPIR-V", None, _ANY)
PRODUCERS = (TRANSLATOR, BACK_END, OTHER)
# These write their own number over the compiler's: none, spirv-as and spirv-link.
REPACKERS = (0, 7, 17)


class Override(NamedTuple):
    producer: Producer | None = None
    optimised: bool | None = None
    withdrawn: frozenset[Allowance] = frozenset()


def parse_override(text: str) -> Override:
    """From words such as "translator,optimised,no-split-stores". Raises ValueError."""
    producers = {producer.name: producer for producer in PRODUCERS}
    levels = {"optimised": True, "unoptimised": False}
    withdrawals = {f"no-{allowance}": allowance for allowance in Allowance}
    override = Override()
    for word in filter(None, map(str.strip, text.lower().split(","))):
        if word in producers:
            override = override._replace(producer=producers[word])
        elif word in levels:
            override = override._replace(optimised=levels[word])
        elif word in withdrawals:
            override = override._replace(withdrawn=override.withdrawn | {withdrawals[word]})
        elif word != "auto":
            words = ", ".join(["auto", *producers, *levels, *withdrawals])
            raise ValueError(f"{quoted(word)} is not one of {words}")
    return override
