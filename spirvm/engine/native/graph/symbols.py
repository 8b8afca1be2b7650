"""Lets code that was written for NumPy arrays make operations instead.

So an instruction keeps its one definition. A `Symbol` stands for an array that holds every value
of its type: each test for a special case says that there is one, and no short cut is taken.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from enum import Enum
from typing import NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from spirvm.engine.native.graph import ufuncs
from spirvm.engine.native.graph.building import Graph
from spirvm.engine.native.graph.ops import Op
from spirvm.engine.native.graph.ufuncs import DType, Untraceable, convert, reinterpret, type_of


class _End(Enum):
    LOWEST = 0
    HIGHEST = 1


def _operand_type(operand: object) -> DType | type:
    """Python's own numbers take the type of the other operand."""
    if type(operand) in (int, float):
        return type(operand)
    return operand.dtype if isinstance(operand, Symbol) else np.asarray(operand).dtype


class Symbol(NDArrayOperatorsMixin):
    def __init__(self, graph: Graph, op: Op, dtype: DTypeLike) -> None:
        self.graph, self.dtype = graph, np.dtype(dtype)
        self.itemsize = self.dtype.itemsize
        self._cell = [op]  # shared with its views

    @property
    def op(self) -> Op:
        return reinterpret(self.graph, self._cell[0], type_of(self.dtype))

    def _as(self, operand: object, dtype: DType) -> Op:
        if isinstance(operand, Symbol):
            return convert(self.graph, operand.op, operand.dtype, dtype)
        bits = np.array(operand, dtype).view(f"u{dtype.itemsize}").item()
        return self.graph.const(type_of(dtype), bits)

    def __len__(self) -> int:
        return 2  # so it is not taken for a uniform value

    def __bool__(self) -> NoReturn:
        raise Untraceable("a test of its values")

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise Untraceable("a real array")

    def view(self, dtype: DTypeLike) -> "Symbol":
        view = Symbol(self.graph, self._cell[0], dtype)
        if view.itemsize != self.itemsize:
            raise Untraceable("a view of another width")
        view._cell = self._cell
        return view

    def astype(self, dtype: DTypeLike, order: str = "K", copy: bool = True) -> "Symbol":
        if not copy and np.dtype(dtype) == self.dtype:
            return self
        return Symbol(self.graph, self._as(self, np.dtype(dtype)), dtype)

    def clip(self, low: object, high: object, out: "Symbol | None" = None) -> "Symbol":
        [clipped] = self.apply(np.minimum, *self.apply(np.maximum, self, low), high)
        if out is not None:
            out._cell[0] = clipped.op
        return clipped

    def argmax(self) -> _End:
        return _End.HIGHEST

    def argmin(self) -> _End:
        return _End.LOWEST

    def item(self, end: _End) -> float:
        if self.dtype.kind in "iu":
            limits = np.iinfo(self.dtype.str)
            return limits.max if end is _End.HIGHEST else limits.min
        return math.nan if self.dtype.kind == "f" else end.value

    def min(self, initial: float = 0) -> float:
        return self.item(_End.LOWEST)

    def max(self, initial: float = 0) -> float:
        return self.item(_End.HIGHEST)

    def any(self) -> bool:
        return True

    def all(self) -> bool:
        return False

    def nonzero(self) -> tuple["Symbol"]:
        """The lanes, as a mask."""
        return (self.astype(bool),)

    def __getitem__(self, lanes: object) -> "Symbol":
        """The other lanes are kept too, until the result is assigned under the same mask."""
        if not isinstance(lanes, Symbol) or lanes.dtype.kind != "b":
            raise Untraceable("an index")
        return self.astype(self.dtype)

    def __setitem__(self, lanes: object, value: object) -> None:
        if not isinstance(lanes, Symbol) or lanes.dtype.kind != "b":
            raise Untraceable("an index")
        new, old = self._as(value, self.dtype), self.op
        self._cell[0] = self.graph.make("select", old.type, lanes.op, new, old)

    def where(self, condition: object, yes: object, no: object) -> "Symbol":
        weak = [np.zeros(1, x.dtype) if isinstance(x, Symbol) else x for x in (yes, no)]
        dtype = np.result_type(*weak)  # type: ignore[arg-type]
        test, a, b = self._as(condition, np.dtype(bool)), self._as(yes, dtype), self._as(no, dtype)
        return Symbol(self.graph, self.graph.make("select", a.type, test, a, b), dtype)

    def filled(self, value: float) -> "Symbol":
        return Symbol(self.graph, self._as(value, self.dtype), self.dtype)

    def __array_function__(
        self,
        function: Callable[..., object],
        types: Collection[type],
        args: Sequence[object],
        kwargs: Mapping[str, object],
    ) -> object:
        match function.__name__ if not kwargs else "":
            case "where":
                return self.where(*args)
            case "broadcast_arrays":
                return args
            case "count_nonzero":
                return 1  # some, but not all
            case "zeros_like":
                return self.filled(0)
            case "ones_like":
                return self.filled(1)
        raise Untraceable(function.__name__)

    def apply(
        self, ufunc: np.ufunc, *operands: object, dtype: DType | None = None
    ) -> list["Symbol"]:
        given = (*map(_operand_type, operands), *[None] * ufunc.nout)
        wanted = (*[None] * ufunc.nin, *[dtype and np.dtype(dtype)] * ufunc.nout)
        dtypes = ufunc.resolve_dtypes(given, signature=wanted)  # type: ignore[arg-type]
        args = [*map(self._as, operands, dtypes)]
        results = ufuncs.apply(self.graph, ufunc, args, dtypes)
        return [
            Symbol(self.graph, *each) for each in zip(results, dtypes[ufunc.nin :], strict=True)
        ]

    def __array_ufunc__(  # type: ignore[override]
        self,
        ufunc: np.ufunc,
        method: str,
        *operands: object,
        out: tuple[object, ...] = (),
        dtype: DType | None = None,
    ) -> "Symbol | tuple[Symbol, ...]":
        if method != "__call__":
            raise Untraceable(f"{ufunc.__name__}.{method}")
        results = self.apply(ufunc, *operands, dtype=dtype)
        for at, target in enumerate(out):
            if not isinstance(target, Symbol):
                raise Untraceable("a real array")
            target._cell[0], results[at] = self._as(results[at], target.dtype), target
        return results[0] if len(results) == 1 else tuple(results)
