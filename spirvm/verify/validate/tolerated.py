"""The invalid forms that compilers emit, and that spirvm runs by their evident meaning.

The decoder records those that it has to repair. These need no repair, so a launch never looks
for them.
"""

from spirvm.binary import Instruction
from spirvm.ir.module import Module
from spirvm.verify.validate.rules import Rule, View, breaches


def _narrow_copy(view: View, i: Instruction) -> bool:
    return any(view.shape_of(id) != view.size_t for id in i.operands[3:5])


def _points_to_aggregate(view: View, id: int) -> bool:
    return view[view.pointee(id)].op in ("OpTypeArray", "OpTypeStruct", "OpTypeVector")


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


# fmt: off
FORMS = (
    Rule("narrow-copy", "OpGroupAsyncCopy", _narrow_copy,
         "the count or the stride of an OpGroupAsyncCopy is not a size_t: widened"),
    Rule("array-copy", "OpGroupAsyncCopy",
         lambda view, i: any(view[view.pointee(id)].op == "OpTypeArray" for id in i.operands[1:3]),
         "an OpGroupAsyncCopy is given a pointer to an array: its elements are counted"),
    Rule("vector-pointer", r"OpenCL\.std\.v(load|store).*",
         lambda view, i: _points_to_aggregate(view, i.ids()[-1]),
         "a vload or a vstore is given a pointer to an aggregate: its address is used"),
    Rule("format-pointer", r"OpenCL\.std\.printf",
         lambda view, i: view.shape(_format_element(view, i)) not in ("i8", ""),
         "printf's format is not a pointer to char or to an array of char: its address is used"),
    Rule("scalar-exponent", r"OpenCL\.std\.ldexp",
         lambda view, i: "x" in view.shape(i.type_id) and "x" not in view.shape_of(i.operands[3]),
         "ldexp of a vector has a scalar exponent: broadcast"),
    Rule("integer-rounding", "Op[SU]Convert|OpSatConvert.*",
         lambda view, i: view.decoration(i.result_id, "FPRoundingMode"),
         "a conversion between integers has an FPRoundingMode, which is ignored"),
    Rule("interface", "OpEntryPoint", _unlisted_variable,
         "a variable is missing from an entry point's interface, which is ignored"),
    Rule("bool-bitcast", "OpBitcast",
         lambda view, i: view.shape_of(i.operands[0]).startswith("boolx"),
         "an OpBitcast is from a vector of bools: each gives one bit"),
    Rule("integer-vote", "OpAny|OpAll",
         lambda view, i: view.shape_of(i.operands[0]).startswith("i"),
         "an OpAny or an OpAll is given integers: their sign bits are tested"),
    Rule("equal-widths", "Op[SUF]Convert", _same_shape,
         "a conversion is between equal widths: copied"),
    Rule("wide-mask", "OpBitwiseAnd", lambda view, i: not _same_shape(view, i),
         "an OpBitwiseAnd has an operand wider than its result: truncated"),
    Rule("one-component", "OpTypeVector", lambda _, i: i.operands[1] == 1,
         "a vector type has one component: it is taken as its scalar"),
    Rule("weak-exchange", "OpAtomicCompareExchangeWeak", lambda view, _: view.version >= (1, 4),
         "OpAtomicCompareExchangeWeak is gone from SPIR-V 1.4: the strong form is used"),
)
# fmt: on


def tolerated(module: Module) -> list[str]:
    """The decoder knows only of the functions that it has been asked for, so plan those first."""
    found = breaches(View(module.binary), FORMS)
    return [*module.tolerated, *(rule.text for rule, _ in found)]
