"""What an instruction does besides giving its value. One that is not listed may do anything."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from spirvm.binary.grammar import STD_SET, enum_values
from spirvm.diagnostics.events import Scope
from spirvm.ir import types
from spirvm.ir.ssa import Node


class Effects(NamedTuple):
    pure: bool = False  # it changes nothing, so running it for other lanes too does no harm
    loads: bool = False  # a pure one whose value comes from memory
    writes: Sequence[int] | None = None  # the inputs it may write through or leak; None for all
    derives: bool = False  # its result points where its pointer inputs do
    polls: bool = False  # it may be how one work-item waits for another
    convergent: bool = False  # its result depends on which lanes run it together
    barrier: Scope | None = None  # the lanes that must all have arrived before it runs


_ANYTHING = Effects()
_PURE = Effects(pure=True)
_READS = Effects(writes=())
_LOAD = Effects(pure=True, loads=True, writes=())
_POLL = Effects(writes=(), polls=True)
_COPY = Effects(pure=True, derives=True)
_VOLATILE = enum_values("MemoryAccess")["Volatile"]

_ROWS = (
    (
        _PURE,
        """IAdd ISub IMul SNegate Not BitwiseAnd BitwiseOr BitwiseXor ShiftLeftLogical
        ShiftRightLogical ShiftRightArithmetic UDiv UMod SDiv SRem SMod IEqual INotEqual
        SLessThan SLessThanEqual SGreaterThan SGreaterThanEqual
        ULessThan ULessThanEqual UGreaterThan UGreaterThanEqual
        IAddCarry ISubBorrow UMulExtended SMulExtended BitCount BitReverse
        BitFieldInsert BitFieldUExtract BitFieldSExtract
        SDot UDot SUDot SDotAccSat UDotAccSat SUDotAccSat
        FAdd FSub FMul FDiv FRem FMod FNegate VectorTimesScalar Dot
        LessOrGreater Ordered Unordered IsNan IsInf IsFinite IsNormal SignBitSet
        LogicalAnd LogicalOr LogicalEqual LogicalNotEqual LogicalNot Any All
        UConvert SConvert SatConvertSToU SatConvertUToS ConvertFToU ConvertFToS ConvertUToF
        ConvertFToBF16INTEL ConvertBF16ToFINTEL
        ConvertSToF FConvert ExpectKHR Undef Constant ConstantNull ConstantComposite
        CompositeConstruct CompositeExtract CompositeInsert VectorShuffle
        VectorExtractDynamic VectorInsertDynamic""",
    ),
    (
        _COPY,
        """CopyObject CopyLogical Bitcast Select PtrCastToGeneric GenericCastToPtr
        GenericCastToPtrExplicit AccessChain InBoundsAccessChain PtrAccessChain
        InBoundsPtrAccessChain""",
    ),
    (Effects(pure=True, writes=()), "PtrEqual PtrNotEqual PtrDiff SizeOf GenericPtrMemSemantics"),
    (_LOAD, "Load"),
    (_POLL, "AtomicLoad"),
    (
        Effects(writes=(0,)),
        "CopyMemory CopyMemorySized AtomicStore AtomicFlagClear",
    ),
    (
        _READS,
        """LifetimeStart LifetimeStop ImageRead ImageFetch ImageSampleExplicitLod ImageQuerySize
        ImageQuerySizeLod ImageQueryOrder ImageQueryFormat GroupWaitEvents
        SampledImage CooperativeMatrixLoadKHR SubgroupBlockReadINTEL SubgroupImageBlockReadINTEL""",
    ),
    (Effects(writes=(1,)), "GroupAsyncCopy"),
)
_BY_NAME = {
    **{f"Op{name}": effects for effects, names in _ROWS for name in names.split()},
    "AssertionFailed": _READS,
    "AssumeUniform": Effects(writes=(), convergent=True),
    "BuiltIn": _PURE,
    "Resize": _PURE,
    "Unwritten": _PURE,
    **dict.fromkeys(
        ("Witness", "Subscript", "Aligned", "RuledOut", "MaxOffset", "Restricted"),
        Effects(pure=True, writes=()),
    ),
}
# For the instructions that have no row. The first match counts.
_BY_PREFIX = (
    (("OpFOrd", "OpFUnord"), _PURE),
    (("OpAtomic",), Effects(writes=(0,), polls=True)),
    (("OpGroupNonUniform", "OpSubgroupShuffle"), Effects(convergent=True)),
    (("OpGetKernel", f"{STD_SET}.printf", f"{STD_SET}.prefetch", f"{STD_SET}.vload"), _READS),
    ((f"{STD_SET}.",), _PURE),
)
_GROUP_INSTRUCTIONS = ("OpControlBarrier", "OpGroup")  # whose first operand is their scope
_SUB_GROUP_INSTRUCTIONS = ("OpSubgroupBlock", "OpSubgroupImageBlock")
_MATRIX_INSTRUCTIONS = tuple(f"OpCooperativeMatrix{name}" for name in ("Load", "Store", "MulAdd"))
_WAITING = _GROUP_INSTRUCTIONS + _SUB_GROUP_INSTRUCTIONS + _MATRIX_INSTRUCTIONS


@cache
def _listed(op: str) -> Effects:
    by_prefix = (effects for prefixes, effects in _BY_PREFIX if op.startswith(prefixes))
    return _BY_NAME.get(op) or next(by_prefix, _ANYTHING)


def may_be_constant(op: str) -> bool:
    """Whether it can be worked out with no launch, and without reading or writing memory."""
    others = ("OpConstant", "OpConvertPtrToU", "OpConvertUToPtr", "OpCooperativeMatrixLength")
    is_plain = _listed(op).pure and not _listed(op).loads and not op.startswith(STD_SET)
    return is_plain or op.startswith(others)


def _barrier_scope(node: Node) -> Scope:
    """A scope that is missing or wrong is refused when the instruction is bound."""
    scope: int | None = Scope.SUBGROUP
    if node.op.startswith(_GROUP_INSTRUCTIONS):
        scope = next((operand.literal for operand in node.inputs), None)
    elif node.op.startswith(_MATRIX_INSTRUCTIONS):
        kinds = (each.type for each in (node, *node.inputs))
        scope = next((of.scope for of in kinds if isinstance(of, types.CooperativeMatrix)), None)
    return Scope.SUBGROUP if scope == Scope.SUBGROUP else Scope.WORKGROUP


def is_volatile(load: Node) -> bool:
    flags = load.operands[1] if len(load.operands) > 1 else 0
    return isinstance(flags, int) and bool(flags & _VOLATILE)


def _has_pointer(nodes: Sequence[Node]) -> bool:
    return any(isinstance(node.type, types.Pointer) for node in nodes)


def effects_of(node: Node) -> Effects:
    op = node.op
    effects = _listed(op)
    if op == "OpLoad":
        return _POLL if is_volatile(node) else effects
    if op == "OpBitcast":  # one between a pointer and an integer exposes or looks up an address
        return effects if _has_pointer([node]) == _has_pointer(node.inputs) else _ANYTHING
    if op.startswith(STD_SET) and effects.pure:
        return _ANYTHING if _has_pointer(node.inputs) else effects
    if op.startswith(_WAITING) and not effects.convergent:
        return effects._replace(barrier=_barrier_scope(node))
    return _ANYTHING if isinstance(node.type, types.CooperativeMatrix) else effects
