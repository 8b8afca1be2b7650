"""Runs a kernel as another correct device might, using every tolerance that its module grants."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from extinst import STD
from extinst.table import Ulp
from spirvm.binary.grammar import enum_name, enum_values
from spirvm.ir import types
from spirvm.ir.analysis.accesses import is_atomic, short_name
from spirvm.ir.producers.table import Allowance
from spirvm.ir.ssa import Node
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.linear import Array
from spirvm.lanes.values import (
    Undefined,
    Value,
    as_array,
    assemble,
    bare_numbers,
    from_array,
    leaves,
)
from spirvm.ops.code import Call
from spirvm.verify.subject import Meter, Subject

_FLAGS = enum_values("FPFastMathMode")
_DIVISION = Ulp(1, 2.5, 0)
# OpenCL sets native_* and a few others no bound. They get that of half_*, or else its like.
_SLOPPY = Ulp(16, 8192, 8192)
_SLOPPY_NEAR_ZERO = ("sin", "cos", "tan", "log", "log2", "log10", "lgamma", "lgamma_r")
_SUMS = ("OpFAdd", "OpFSub")
_ARITHMETIC = (*_SUMS, "OpFMul", "OpFDiv", "OpFRem", "OpFMod", "OpVectorTimesScalar", "OpFConvert")
_KEEP_BITS = ("fabs", "copysign", "select", "bitselect", "shuffle", "shuffle2")
_EITHER_ZERO = ("fmin", "fmax", "fmin_common", "fmax_common", "fclamp", "maxmag", "minmag")
_SUMS_OF_PRODUCTS = ("OpDot", "cross", "mix", "smoothstep")
_GROUP_ARITHMETIC = ("FAdd", "FMul", "FMulKHR")
_ORDERED = ("OpGroup", "Pipe", "OpEnqueue")

# From the lanes, the operands' components and the result's, to the components of another result.
Change = Callable[[Lanes, list[list[Array]], list[Array]], list[Array]]


class Tolerances(NamedTuple):
    """What the modules themselves do not show."""

    relaxed: bool = False  # built with -cl-fast-relaxed-math or its like
    flushes: frozenset[int] = frozenset()  # the widths in which the device has no denormals
    out_of_range: bool = True  # whether a float that fits no integer may convert to anything


def _components(value: Value, of: types.Type) -> list[Array]:
    scalar = types.scalar_of(of)
    if not isinstance(scalar, types.Int | types.Float):
        return []
    return [as_array(part, scalar.dtype) for part in bare_numbers(value)]


def _part(components: list[Array], at: int) -> Array:
    return components[at % len(components)]


def _magnitude(components: list[Array]) -> Array:
    largest: Array = reduce(np.fmax, (np.abs(part.astype(float)) for part in components))
    return largest


def contracts(subject: Subject, kernel: str) -> bool:
    """Whether a multiplication and an addition may be fused."""
    entry = subject.module.kernels[kernel].function
    return not any(
        mode.operands[0] == entry
        and enum_name("ExecutionMode", mode.operands[1]) == "ContractionOff"
        for mode in subject.module.declared.modes
    )


def shows_order(subject: Subject, kernel: str) -> bool:
    """Whether the order of work-items can change a result without a race."""
    return any(
        is_atomic(node) or any(word in node.op for word in _ORDERED)
        for node in subject.analysed(kernel).body.nodes()
    )


class Perturbed(Meter):
    """Trial 0 only fuses or unfuses. Trials 1 and 2 move results up or down. Others toss coins.

    `free` says afterwards whether the launch met a tolerance in any value.
    """

    def __init__(
        self, subject: Subject, kernel: str, trial: int, tolerances: Tolerances, budget: float
    ) -> None:
        super().__init__(budget)
        self.trial, self.flushes, self.free = trial, tolerances.flushes, False
        self.out_of_range = tolerances.out_of_range
        self.random = np.random.default_rng(trial)
        self.contracts = contracts(subject, kernel)
        self.granted = _FLAGS["Fast"] * tolerances.relaxed
        modes = [
            each.get("FPFastMathMode", [0])[0]
            for each in subject.module.declared.decorations.values()
        ]
        # Before SPIR-V 1.6 no flag can be put on an extended instruction.
        self.relaxed = tolerances.relaxed or any(int(mode) & _FLAGS["Fast"] for mode in modes)
        self._factors: dict[tuple[int, int], Array] = {}

    def _coins(self, like: Array) -> Array:
        self.free = True
        if self.trial < 3:
            return np.full(len(like), self.trial != 2)
        coins: Array = self.random.integers(0, 2, len(like)).astype(bool)
        return coins

    def _moved(self, result: Array, distance: Array) -> Array:
        self.free = True
        way = (0, 1, -1)[self.trial] if self.trial < 3 else self.random.integers(-1, 2, len(result))
        moved = (result + way * distance).astype(result.dtype)
        return np.where(np.isfinite(result) & ~np.isnan(moved) & (way != 0), moved, result)

    def _within(self, ulps: float, floor: float = 0) -> Change:
        """`floor` is the least magnitude at which an ulp is measured."""

        def change(_: Lanes, operands: list[list[Array]], results: list[Array]) -> list[Array]:
            def distance(x: Array) -> Array:
                size = np.maximum(np.abs(x), x.dtype.type(floor))
                ulp = np.spacing(np.minimum(size, np.finfo(x.dtype).max / 2)).astype(float)
                steps: Array = ulp * math.floor(ulps + 0.5)
                return steps

            # At zero and infinity the special cases are exact.
            special = [(x == 0) | ~np.isfinite(x) for each in operands for x in each]
            return [
                np.where((x == 0) & reduce(np.logical_or, special) & (not floor), x, moved)
                for x, moved in ((x, self._moved(x, distance(x))) for x in results)
            ]

        return change

    def _cancelling(self, name: str) -> Change:
        """The error of a sum goes by its terms, however small the sum is."""

        def change(lanes: Lanes, operands: list[list[Array]], results: list[Array]) -> list[Array]:
            sizes = [_magnitude(each) for each in operands if each and each[0].dtype.kind == "f"]
            if name in ("OpDot", "cross"):
                scale = sizes[0] * sizes[1] * (2 * len(operands[0]) - 1)
            elif name.startswith("OpGroup"):
                largest = np.nan_to_num(sizes[0], posinf=0).max() * ("Add" in name)
                scale = np.fmax(_magnitude(results), largest) * lanes.launch.grid.group_size
            elif name == "smoothstep":
                scale = np.array([128.0])
            else:
                scale = 4 * reduce(np.fmax, [*sizes, _magnitude(results)])
            limits = np.finfo(results[0].dtype)
            moved = (self._moved(x, scale * float(limits.eps)) for x in results)
            # Where a term overflows, one order of summing may give a NaN and another not.
            return [
                self._either(
                    x, np.where(np.isnan(x), 0, np.nan).astype(x.dtype), scale > limits.max
                )
                for x in moved
            ]

        return change

    def _either(self, result: Array, other: Array, where: Array | bool = True) -> Array:
        if not np.any(where):
            return result
        return np.where(where & self._coins(max(result, other, key=len)), other, result)

    def _computed_as(self, name: str) -> Change:
        def change(_: Lanes, operands: list[list[Array]], results: list[Array]) -> list[Array]:
            return [
                self._either(x, STD[name].compute(*(_part(each, at) for each in operands)))
                for at, x in enumerate(results)
            ]

        return change

    def _remember_factors(self, node: Node) -> Change:
        def change(lanes: Lanes, operands: list[list[Array]], results: list[Array]) -> list[Array]:
            key, count = (id(node), lanes.batch.count), len(results)
            if key not in self._factors:
                self._factors[key] = np.zeros((2, count, key[1]), results[0].dtype)
            for kept, operand in zip(self._factors[key], operands, strict=True):
                for at in range(count):
                    kept[at][lanes.index] = _part(operand, at)
            return results

        return change

    def _fused(self, node: Node, position: int) -> Change:
        product, sign = node.inputs[position], 1
        if product.op == "OpFNegate":
            product, sign = product.inputs[0], -1
        signs = [1, -1 if node.op == "OpFSub" else 1]

        def change(lanes: Lanes, operands: list[list[Array]], results: list[Array]) -> list[Array]:
            kept = self._factors.get((id(product), lanes.batch.count))
            if kept is None or product.op not in ("OpFMul", "OpVectorTimesScalar"):
                return results
            changed = []
            for at, x in enumerate(results):
                a, b = (each[at][lanes.index[: len(x)]] for each in kept)
                c = operands[1 - position][at] * signs[1 - position]
                changed.append(
                    self._either(x, STD["fma"].compute(a * sign * signs[position], b, c))
                )
            return changed

        return change

    def _each(self, test: Callable[..., Array | bool], other: Callable[[Array], Array]) -> Change:
        """Where `test(result, *operands)` holds, the result may as well be another."""

        def change(_: Lanes, operands: list[list[Array]], results: list[Array]) -> list[Array]:
            tests = (
                test(x, *(_part(each, at) for each in operands if each))
                for at, x in enumerate(results)
            )
            return [
                self._either(x, other(x), where) if np.any(where) else x
                for x, where in zip(results, tests, strict=True)
            ]

        return change

    def _noise(self, like: Array) -> Array:
        if like.dtype.kind == "f" and not self.trial:  # which random bits would seldom be
            return np.full_like(like, np.nan)
        return np.frombuffer(self.random.bytes(like.nbytes), like.dtype)

    def _other_nan(self, like: Array) -> Array:
        raw = f"u{like.itemsize}"
        nans: Array = self._noise(like.view(raw)) | np.array([np.nan], like.dtype).view(raw)
        return nans.view(like.dtype)

    def _bound(self, node: Node, bits: int, fast: bool) -> Change | None:
        name = short_name(node)
        if name in _SUMS_OF_PRODUCTS or (
            name.startswith("OpGroup") and name.endswith(_GROUP_ARITHMETIC)
        ):
            return self._cancelling(name)
        if name == "OpFDiv":
            return self._within(max(_DIVISION.of(bits), 2.5 * fast)) if fast or bits < 64 else None
        if name not in STD or name == "mad":
            return None
        ulps = STD[name].ulp.of(bits, types.count_of(node.inputs[0].type))
        if ulps == math.inf or (ulps and self.relaxed):
            ulps = _SLOPPY.of(bits)
        near_zero = name.removeprefix("native_").removeprefix("half_") in _SLOPPY_NEAR_ZERO
        return self._within(ulps, float(near_zero and ulps == _SLOPPY.of(bits))) if ulps else None

    def _float_changes(self, node: Node, bits: int, flags: int) -> list[Change | None]:
        name, fast = short_name(node), bool(flags & _FLAGS["Fast"])
        regroups = fast or bool(flags & (_FLAGS["AllowReassoc"] | _FLAGS["AllowRecip"]))
        changes = [self._bound(node, bits, regroups)]
        if name == "mad":
            changes.append(self._computed_as("fma"))
        elif name == "fma" and node.is_allowed(Allowance.FMA_FOR_MAD):
            changes.append(self._computed_as("mad"))  # it also writes a * b + c so
        if self.contracts or fast or flags & _FLAGS["AllowContract"]:
            if name in ("OpFMul", "OpVectorTimesScalar"):
                changes.append(self._remember_factors(node))
            if name in _SUMS:
                changes += [self._fused(node, 1), self._fused(node, 0)]
        if (regroups and name in _SUMS) or (self.relaxed and name in ("fma", "mad")):
            changes.append(self._cancelling(name))
        elif regroups and name in _ARITHMETIC:
            changes.append(self._within(2))
        if fast or flags & _FLAGS["NSZ"]:
            changes.append(self._each(lambda x, *_: x == 0, np.negative))
        elif name in _EITHER_ZERO:
            changes.append(self._each(_zeros_of_both_signs, np.negative))
        if name in _ARITHMETIC or name == "OpDot" or (name in STD and name not in _KEEP_BITS):
            changes.append(self._each(lambda x, *_: np.isnan(x), self._other_nan))
        return changes

    def _unsaturated(self, node: Node) -> Change:
        of = types.scalar_of(node.type)
        assert isinstance(of, types.Int)
        low = -of.sign if node.op.endswith("S") else 0
        return self._each(_outside(low, low + of.mask), lambda x: self._noise(x) & of.mask)

    def _changes(self, node: Node) -> list[Change]:
        of, name = types.scalar_of(node.type), short_name(node)
        floats = [
            s for n in (node, *node.inputs) if isinstance(s := types.scalar_of(n.type), types.Float)
        ]
        computes = name in (*_ARITHMETIC, *STD, "OpDot", "OpConvertFToS", "OpConvertFToU")
        flags = (node.decoration("FPFastMathMode") or 0) | self.granted * computes
        changes: list[Change | None] = []
        if isinstance(of, types.Float):
            changes += self._float_changes(node, of.bits, flags)
        elif saturates(node) is False and self.out_of_range:
            changes.append(self._unsaturated(node))
        elif name == "OpReadClockKHR":
            changes.append(self._each(lambda *_: True, self._noise))
        if floats and isinstance(of, types.Float | types.Int):
            if flags & (_FLAGS["Fast"] | _FLAGS["NotNaN"]):
                changes.append(self._each(lambda *xs: _any(np.isnan, xs), self._noise))
            if flags & (_FLAGS["Fast"] | _FLAGS["NotInf"]):
                changes.append(self._each(lambda *xs: _any(np.isinf, xs), self._noise))
            if computes and any(each.bits in self.flushes for each in floats):
                changes.append(self._each(lambda *xs: _any(_is_denormal, xs), self._noise))
        return [change for change in changes if change]

    def wrap(self, node: Node, call: Call) -> Call:
        if not (changes := self._changes(node)):
            return call
        operand_types = [operand.type for operand in node.inputs]

        def run(lanes: Lanes, *values: Value) -> Value:
            result = call(lanes, *values)
            operands = [*map(_components, values, operand_types)]
            parts = _components(result, node.type)
            for change in changes:
                parts = change(lanes, operands, parts)
            kept = (
                Undefined(new, old.mask, old.origin) if type(old) is Undefined else new
                for old, new in zip(leaves(result), map(from_array, parts), strict=True)
            )
            return assemble(node.type, kept)

        return run


class Unsaturated(Perturbed):
    """Takes one tolerance alone, which spirvm never does: it saturates every conversion."""

    def _changes(self, node: Node) -> list[Change]:
        return [self._unsaturated(node)] if saturates(node) is False else []


def saturates(node: Node) -> bool | None:
    """None unless it converts floats to integers."""
    if not node.op.startswith("OpConvertFTo"):
        return None
    return "SaturatedConversion" in node.decorations


def _any(test: Callable[[Array], Array], arrays: Sequence[Array]) -> Array:
    return reduce(or_, [test(x) for x in arrays if x.dtype.kind == "f"] or [np.zeros(1, bool)])


def _is_denormal(x: Array) -> Array:
    tiny: Array = (x != 0) & (np.abs(x) < np.finfo(x.dtype).smallest_normal)
    return tiny


def _zeros_of_both_signs(result: Array, *operands: Array) -> Array:
    opposed = _any(lambda x: (x == 0) & (np.signbit(x) != np.signbit(result)), operands)
    return np.where(result == 0, opposed, False)


def _outside(low: int, high: int) -> Callable[[Array, Array], Array]:
    """Whether a float may round to no integer of a range, which leaves the result to the device."""

    def test(result: Array, x: Array) -> Array:
        wide = x.astype(float)
        outside: Array = ~((wide >= low) | (wide > low - 0.5)) | ~(wide < high + 0.5)
        return outside

    return test
