"""The invalid forms that compilers emit, and that spirvm runs by their evident meaning.

None makes sense in a valid module, so every producer is allowed them all.
"""

from enum import Enum


class Form(Enum):
    # The decoder repairs these, and records that it did.
    REPEATED_DECORATION = "{} is applied twice to one id, and the second is ignored"
    FORWARD_CONSTANT = "a constant or an initialiser refers forwards, and is evaluated on demand"
    COMPOSITE_BITCAST = "a constant array or struct is given to OpBitcast: its members are cast"
    CONSTANT_BUILT_IN = "a built-in is a UniformConstant variable: read as an input"
    GLOBAL_BUILT_IN = "a built-in is a CrossWorkgroup variable: read as an input"
    LATE_VARIABLE = "an OpVariable follows a function's code: hoisted"
    MODULE_SCOPE_VARIABLE = "a Function variable is at module scope: hoisted"
    BLOCK_ORDER = "a block precedes its dominator: blocks reordered"
    # These need no repair, so only `check` and `info` look for them.
    NARROW_COPY = "the count or the stride of an OpGroupAsyncCopy is not a size_t: widened"
    ARRAY_COPY = "an OpGroupAsyncCopy is given a pointer to an array: its elements are counted"
    VECTOR_POINTER = "a vload or a vstore is given a pointer to an aggregate: its address is used"
    FORMAT_POINTER = (
        "printf's format is not a pointer to char or to an array of char: its address is used"
    )
    SCALAR_EXPONENT = "ldexp of a vector has a scalar exponent: broadcast"
    INTEGER_ROUNDING = "a conversion between integers has an FPRoundingMode, which is ignored"
    INTERFACE = "a variable is missing from an entry point's interface, which is ignored"
    BOOL_BITCAST = "an OpBitcast is from a vector of bools: each gives one bit"
    INTEGER_VOTE = "an OpAny or an OpAll is given integers: their sign bits are tested"
    EQUAL_WIDTHS = "a conversion is between equal widths: copied"
    WIDE_MASK = "an OpBitwiseAnd has an operand wider than its result: truncated"
    ZERO_ALIGNMENT = "a load or a store is Aligned to 0: it promises no alignment"
    ONE_COMPONENT = "a vector type has one component: it is taken as its scalar"
    WEAK_EXCHANGE = "OpAtomicCompareExchangeWeak is gone from SPIR-V 1.4: the strong form is used"
