"""The opcodes that `ir` gives their meaning, so that no family in `ops` has to."""

from spirvm.ir.decode.functions import EXITS, HINTS
from spirvm.ir.decode.lowering import LOWERED
from spirvm.ir.decode.type_table import OPAQUE

_DECLARATIONS = """
    Capability Extension ExtInstImport MemoryModel EntryPoint ExecutionMode ExecutionModeId
    Source SourceContinued SourceExtension Name MemberName String Line NoLine ModuleProcessed
    Decorate DecorateId DecorateString MemberDecorate MemberDecorateString DecorationGroup
    GroupDecorate GroupMemberDecorate
    TypeVoid TypeBool TypeInt TypeFloat TypeVector TypeArray TypeRuntimeArray TypeStruct
    TypePointer TypeForwardPointer TypeFunction TypeCooperativeMatrixKHR
    ConstantTrue ConstantFalse SpecConstant SpecConstantTrue SpecConstantFalse
    SpecConstantComposite SpecConstantOp
    Variable Function FunctionParameter FunctionEnd FunctionCall Label Phi ExtInst
    AliasDomainDeclINTEL AliasScopeDeclINTEL AliasScopeListDeclINTEL
    TypeUntypedPointerKHR UntypedVariableKHR ConstantFunctionPointerINTEL
    FunctionPointerCallINTEL MaskedGatherINTEL MaskedScatterINTEL ControlBarrierArriveINTEL
    ControlBarrierWaitINTEL
"""
STRUCTURAL = EXITS.union(
    HINTS, LOWERED, (f"Op{n}" for n in _DECLARATIONS.split()), (f"OpType{n}" for n in OPAQUE)
)
