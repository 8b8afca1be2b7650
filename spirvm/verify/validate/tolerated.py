"""Finds the tolerated forms that need no repair, and that a launch therefore never looks for."""

from collections.abc import Callable

from spirvm.binary import Instruction
from spirvm.binary.grammar import enum_values
from spirvm.ir.module import Module
from spirvm.ir.producers.forms import Form
from spirvm.verify.validate.rules import Rule, View, breaches


def _narrow_copy(view: View, i: Instruction) -> bool:
    return any(view.shape_of(id) != view.size_t for id in i.operands[3:5])


def _points_to_aggregate(view: View, id: int) -> bool:
    typed = view[view[id].type_id].op == "OpTypePointer"
    return typed and view[view.pointee(id)].op in ("OpTypeArray", "OpTypeStruct", "OpTypeVector")


def _format_element(view: View, i: Instruction) -> int:
    held = view.pointee(i.operands[2])
    return int(view[held].operands[0]) if view[held].op == "OpTypeArray" else held


def _unlisted_variable(view: View, i: Instruction) -> bool:
    """From SPIR-V 1.4 on, the list must hold every module variable, and not only the inputs."""
    used = view.reached_from(i.operands[1])
    return any(
        each.op == "OpVariable"
        and each.result_id in used
        and each.result_id not in i.operands[3:]
        and (view.version >= (1, 4) or view.storage(each.result_id) == "Input")
        for each in view.globals
    )


def _same_shape(view: View, i: Instruction) -> bool:
    return view.shape_of(i.operands[0]) == view.shape(i.type_id)


def _aligned_to_zero(_: View, i: Instruction) -> bool:
    """LLVM knows a null pointer to be aligned to 2**32, which the translator cuts to a word."""
    mask, alignment, *_rest = *i.operands[1 + (i.op == "OpStore") :], 0, 0
    return bool(mask & enum_values("MemoryAccess")["Aligned"]) and alignment == 0


def _rule(form: Form, ops: str, broken: Callable[[View, Instruction], object]) -> Rule:
    return Rule(form.name.lower().replace("_", "-"), ops, broken, form.value)


FORMS = (
    _rule(Form.NARROW_COPY, "OpGroupAsyncCopy", _narrow_copy),
    _rule(
        Form.ARRAY_COPY,
        "OpGroupAsyncCopy",
        lambda view, i: any(view[view.pointee(id)].op == "OpTypeArray" for id in i.operands[1:3]),
    ),
    _rule(
        Form.VECTOR_POINTER,
        r"OpenCL\.std\.v(load|store).*",
        lambda view, i: _points_to_aggregate(view, i.ids()[-1]),
    ),
    _rule(
        Form.FORMAT_POINTER,
        r"OpenCL\.std\.printf",
        lambda view, i: view.shape(_format_element(view, i)) not in ("i8", ""),
    ),
    _rule(
        Form.SCALAR_EXPONENT,
        r"OpenCL\.std\.ldexp",
        lambda view, i: "x" in view.shape(i.type_id) and "x" not in view.shape_of(i.operands[3]),
    ),
    _rule(
        Form.INTEGER_ROUNDING,
        "Op[SU]Convert|OpSatConvert.*",
        lambda view, i: view.decoration(i.result_id, "FPRoundingMode"),
    ),
    _rule(Form.INTERFACE, "OpEntryPoint", _unlisted_variable),
    _rule(
        Form.BOOL_BITCAST,
        "OpBitcast",
        lambda view, i: view.shape_of(i.operands[0]).startswith("boolx"),
    ),
    _rule(
        Form.INTEGER_VOTE,
        "OpAny|OpAll",
        lambda view, i: view.shape_of(i.operands[0]).startswith("i"),
    ),
    _rule(Form.EQUAL_WIDTHS, "Op[SUF]Convert", _same_shape),
    _rule(Form.WIDE_MASK, "OpBitwiseAnd", lambda view, i: not _same_shape(view, i)),
    _rule(Form.ZERO_ALIGNMENT, "OpLoad|OpStore", _aligned_to_zero),
    _rule(Form.ONE_COMPONENT, "OpTypeVector", lambda _, i: i.operands[1] == 1),
    _rule(
        Form.WEAK_EXCHANGE, "OpAtomicCompareExchangeWeak", lambda view, _: view.version >= (1, 4)
    ),
)


def tolerated(module: Module) -> list[str]:
    """The decoder knows only of the functions that it has been asked for, so plan those first."""
    found = breaches(View(module.binary), FORMS)
    return [*module.tolerated, *(rule.text for rule, _ in found)]
