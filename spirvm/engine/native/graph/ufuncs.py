"""NumPy's ufuncs and casts as operations. What IEEE 754 leaves open is a call of NumPy's loop."""

from collections.abc import Sequence

import numpy as np

from spirvm.engine.native.graph.building import Graph
from spirvm.engine.native.graph.ops import BITS, FLOATS, Op
from spirvm.engine.native.variant import Loop

DType = np.dtype[np.generic]

_INTEGER = {
    "add": "add",
    "subtract": "sub",
    "multiply": "mul",
    "bitwise_and": "and",
    "bitwise_or": "or",
    "bitwise_xor": "xor",
}
_LOGICAL = {"logical_and": "and", "logical_or": "or", "logical_xor": "xor"}
_BOOLEAN = {"add": "or", "multiply": "and", "maximum": "or", "minimum": "and"}
_ROUNDED = {
    "add": "fadd",
    "subtract": "fsub",
    "multiply": "fmul",
    "divide": "fdiv",
    "sqrt": "llvm.sqrt",
    "floor": "llvm.floor",
    "ceil": "llvm.ceil",
    "trunc": "llvm.trunc",
    "rint": "llvm.rint",
}
# The predicate for integers and for floats, and whether the operands change places.
_COMPARISONS = {
    "equal": ("eq", "oeq", False),
    "not_equal": ("ne", "une", False),
    "less": ("lt", "olt", False),
    "less_equal": ("le", "ole", False),
    "greater": ("lt", "olt", True),
    "greater_equal": ("le", "ole", True),
}
UNSEEN = "unseen"  # the detail of a bitcast after which a NaN is still only some NaN
_INFINITY = {"half": 0x7C00, "float": 0x7F80_0000, "double": 0x7FF << 52}


class Untraceable(Exception):
    """A definition needs what a Symbol cannot do."""


def type_of(dtype: DType) -> str:
    if dtype.kind == "f":
        return FLOATS[dtype.itemsize // 4]
    return "i1" if dtype.kind == "b" else f"i{8 * dtype.itemsize}"


def is_nonzero(graph: Graph, op: Op) -> Op:
    name = "fcmp une" if op.type in FLOATS else "icmp ne"
    return graph.make(name, "i1", op, graph.const(op.type, 0))


def is_nan(graph: Graph, op: Op) -> Op:
    return graph.make("fcmp uno", "i1", op, op)


def inverted(graph: Graph, op: Op) -> Op:
    return graph.make("xor", op.type, op, graph.const(op.type, -1))


def resized(graph: Graph, op: Op, type: str, signed: bool = False) -> Op:
    return graph.make("trunc" if BITS[type] < op.bits else "sext" if signed else "zext", type, op)


def reinterpret(graph: Graph, op: Op, type: str) -> Op:
    """A bool takes a byte."""
    if op.type == type:
        return op
    if type == "i1":
        return is_nonzero(graph, op)
    return graph.make("zext" if op.type == "i1" else "bitcast", type, op)


def _to_odd_float(graph: Graph, x: Op) -> Op:
    """A double as a float that rounds to the same half. No processor converts it in one step."""
    make, near = graph.make, graph.make("fptrunc", "float", x)
    back, bits = make("fpext", "double", near), make("bitcast", "i32", near, detail=UNSEEN)
    above = make(
        "fcmp olt", "i1", make("llvm.fabs", "double", x), make("llvm.fabs", "double", back)
    )
    below = make("sub", "i32", bits, make("zext", "i32", above))
    sticky = make("zext", "i32", make("fcmp one", "i1", x, back))
    return make("bitcast", "float", make("or", "i32", below, sticky))


def convert(graph: Graph, op: Op, source: DType, target: DType) -> Op:
    type = type_of(target)
    if source == target:
        return op
    if target.kind == "b":
        return is_nonzero(graph, op)
    if source.kind != "f" and target.kind != "f":
        return resized(graph, op, type, source.kind == "i")
    if op.type == "half":
        op = graph.make("fpext", "float", op)
    if target.kind != "f":
        return graph.make("fptosi" if target.kind == "i" else "fptoui", type, op)
    if source.kind != "f":
        wide = "float" if type == "half" else type
        op = graph.make("sitofp" if source.kind == "i" else "uitofp", wide, op)
    elif (op.type, type) == ("double", "half"):
        op = _to_odd_float(graph, op)
    if op.type == type:
        return op
    return graph.make("fpext" if BITS[type] > op.bits else "fptrunc", type, op)


def _on_integers(graph: Graph, name: str, args: Sequence[Op], signed: bool) -> Op | None:
    make, a, b, type = graph.make, args[0], args[-1], args[0].type
    zero, sign = graph.const(type, 0), "s" if signed else "u"
    if type == "i1" and name in _BOOLEAN:
        return make(_BOOLEAN[name], type, a, b)
    if name in _INTEGER:
        return make(_INTEGER[name], type, a, b)
    match name:
        case "negative":
            return make("sub", type, zero, a)
        case "invert":
            return inverted(graph, a)
        case "absolute":
            negative = make("icmp slt", "i1", a, zero) if signed else graph.false
            return make("select", type, negative, make("sub", type, zero, a), a)
        case "maximum" | "minimum":
            return make(f"llvm.{sign}{name[:3]}", type, a, b)
        case "bitwise_count" if not signed:
            return resized(graph, make("llvm.ctpop", type, a), "i8")
        case "left_shift" | "right_shift":  # by the width or more, everything is shifted out
            last = graph.const(type, a.bits - 1)
            fits = make("icmp ule", "i1", b, last)
            shift = "shl" if name == "left_shift" else "ashr" if signed else "lshr"
            moved = make(shift, type, a, make("select", type, fits, b, last))
            return moved if shift == "ashr" else make("select", type, fits, moved, zero)
        case "floor_divide" | "remainder" if not signed:  # by zero gives zero
            divides = is_nonzero(graph, b)
            divisor = make("select", type, divides, b, graph.const(type, 1))
            result = make("udiv" if name == "floor_divide" else "urem", type, a, divisor)
            return make("select", type, divides, result, zero)
    return None


def _on_floats(graph: Graph, name: str, args: Sequence[Op]) -> Op | None:
    make, a, b, type = graph.make, args[0], args[-1], args[0].type
    raw, infinity = f"i{a.bits}", graph.const(type, _INFINITY[type])
    if name in _ROUNDED:
        if type != "half":
            return make(_ROUNDED[name], type, *args)
        wide = make(_ROUNDED[name], "float", *(make("fpext", "float", arg) for arg in args))
        return make("fptrunc", type, wide)
    match name:
        case "negative":
            return make("fneg", type, a)
        case "absolute" | "fabs":
            return make("llvm.fabs", type, a)
        case "isnan":
            return is_nan(graph, a)
        case "isinf" | "isfinite":
            test = "fcmp oeq" if name == "isinf" else "fcmp olt"
            return make(test, "i1", make("llvm.fabs", type, a), infinity)
        case "signbit":
            return make("icmp slt", "i1", make("bitcast", raw, a), graph.const(raw, 0))
        case "copysign":
            seen = make("bitcast", raw, b)  # so that a NaN's sign counts as looked at
            sign = make("and", raw, seen, graph.const(raw, 1 << a.bits - 1))
            return make("llvm.copysign", type, a, make("bitcast", type, sign))
        case "maximum" | "minimum":
            beats = make("fcmp olt", "i1", *((b, a) if name == "maximum" else (a, b)))
            return make("select", type, make("or", "i1", beats, is_nan(graph, a)), a, b)
    return None


def apply(graph: Graph, ufunc: np.ufunc, args: Sequence[Op], dtypes: Sequence[DType]) -> list[Op]:
    """`dtypes` are those of the loop that NumPy would choose, the results last."""
    name, kind = ufunc.__name__, dtypes[0].kind
    if name in _COMPARISONS:
        if dtypes[0] != dtypes[1]:
            raise Untraceable("a comparison of mixed types")
        integer, real, swaps = _COMPARISONS[name]
        sign = "" if integer in ("eq", "ne") else "s" if kind == "i" else "u"
        test = f"fcmp {real}" if kind == "f" else f"icmp {sign}{integer}"
        return [graph.make(test, "i1", *(args[::-1] if swaps else args))]
    if name.startswith("logical_"):
        truths = [is_nonzero(graph, arg) for arg in args]
        if name == "logical_not":
            return [inverted(graph, *truths)]
        return [graph.make(_LOGICAL[name], "i1", *truths)]
    exact = (
        _on_floats(graph, name, args)
        if kind == "f"
        else _on_integers(graph, name, args, kind == "i")
    )
    if exact:
        return [exact]
    if any(dtype.kind == "b" for dtype in dtypes):
        raise Untraceable(f"{name} of bools")
    loop = Loop(name, "".join(dtype.char for dtype in dtypes))
    results = enumerate(dtypes[ufunc.nin :])
    return [graph.make("ufunc", type_of(of), *args, detail=(loop, at)) for at, of in results]
