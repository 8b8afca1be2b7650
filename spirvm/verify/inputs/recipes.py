"""The choices behind a set of generated inputs, and their spelling as command-line arguments."""

import math
from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from spirvm.host.mixed import Bounds, mixed
from spirvm.host.signatures import Array, Dtype, declared_dtype, dtype_name, likely_dtype
from spirvm.ir import types
from spirvm.ir.interface import Kernel, Parameter
from spirvm.verify.inputs.usage import Usage, Use

Sizes = tuple[int, ...]
Cell = tuple[int, int]  # a parameter's index, and that of one number among those that it is given
_LARGEST_RECORD = 256
_MOST_CONSTANTS, _MOST_CASES = 16, 32
_LARGEST_GROUP = 256
_ORDINARY, _ORDINARY_SIZE = 1 << 14, 1 << 10
# By dimensions: a work-group's side, and the work-groups along each dimension.
_SHAPES = {
    1: ((64, 4), (256, 2), (128, 2), (32, 2), (16, 2), (4, 2), (64, 1), (16, 1), (4, 1)),
    2: ((8, 2), (16, 2), (4, 2), (16, 1), (8, 1), (4, 1)),
    3: ((4, 2), (2, 2), (4, 1)),
}


class Spread(Enum):
    """The values that a parameter takes, from the wildest on."""

    ANY = auto()
    LARGE = auto()  # a few of them can be added
    MEDIUM = auto()  # or multiplied
    NONZERO = auto()
    INDEX = auto()
    DIGIT = auto()
    ASCENDING = auto()
    QUARTER = auto()
    BIT = auto()


class Scale(Enum):
    """The value of the scalars that are sizes."""

    SIDE = auto()  # the global size in its first dimension
    RAGGED = auto()  # a little less, so that guards matter
    SMALL = auto()
    TOTAL = auto()
    QUADRUPLE = auto()
    GROUP = auto()
    ONE = auto()
    ZERO = auto()
    NEGATIVE = auto()


class Shape(NamedTuple):
    global_size: Sizes
    local_size: Sizes | None


class Recipe(NamedTuple):
    round: int
    shape: Shape
    shifted: bool  # by a global offset, for kernels that look at their neighbours
    scale: Scale
    spreads: tuple[Spread, ...]  # by parameter
    scales: tuple[tuple[int, Scale], ...] = ()  # the parameters that have their own
    scalars: int | None = None  # the value of those that are no sizes, where it is not drawn
    solved: tuple[tuple[Cell, int], ...] = ()  # the bits that the solver chose


class Layout(NamedTuple):
    """Where a parameter's numbers are among its bytes: a record, which a buffer repeats."""

    fields: Sequence[tuple[int, Dtype]]  # with their offsets
    stride: int
    is_value: bool
    ordinary: Bounds  # numbers that are unlikely to make a fault

    def dtype(self, at: int) -> Dtype:
        return self.fields[at % len(self.fields)][1]

    def find(self, offset: int) -> tuple[int, int] | None:
        """The number that a byte is part of, and which of its bytes that is."""
        record, inside = divmod(offset, self.stride)
        for at, (start, dtype) in enumerate(self.fields):
            if start <= inside < start + dtype.itemsize:
                return record * len(self.fields) + at, inside - start
        return None

    def bits(self, argument: Array | bytes, at: int) -> int:
        record, field = divmod(at, len(self.fields))
        start, dtype = self.fields[field]
        return int(
            np.frombuffer(argument, f"u{dtype.itemsize}", 1, record * self.stride + start)[0]
        )


def shapes(
    kernel: Kernel, usage: Usage, whole: Sizes | None, group: Sizes | None, most: int
) -> list[Shape]:
    """The likeliest first. `whole` and `group` are the sizes that the user gave.

    A work-group of `most` work-items fits every limit.
    """
    count = len(whole or group or ()) or usage.dimensions
    if required := kernel.local_size:
        needed = max(at + 1 for at, size in enumerate(required) if size > 1 or not at)
        count = count if whole or group else max(count, needed)
        group = group or required[:count]
    if whole:
        return [Shape(whole, group)]
    if not count:
        return [Shape((1,), (1,))]
    if kernel.sub_groups and not group:
        group = (kernel.sub_groups * (kernel.sub_group_size or 32), 1, 1)[:count]
    if group:
        return [Shape(tuple(size * groups for size in group), group) for groups in (2, 1)]
    fitting = (t for t in usage.tiles if len(t) == count and 4 <= math.prod(t) <= _LARGEST_GROUP)
    found = [Shape(tuple(2 * size for size in tile[::-1]), tile[::-1]) for tile in fitting][:1]
    found += [Shape((side * groups,) * count, (side,) * count) for side, groups in _SHAPES[count]]
    found = [shape for shape in found if math.prod(shape.local_size or ()) <= most]
    side = int(most ** (1 / count))
    return list(dict.fromkeys(found)) or [Shape((2 * side,) * count, (side,) * count)]


def _dtype(leaf: types.Leaf, use: Use, declared: Dtype | None) -> Dtype:
    if isinstance(leaf, types.Float):
        return leaf.dtype
    if declared is not None and declared.itemsize == leaf.size:
        return declared
    signed = use.signs > 0 or (use.signs == 0 and leaf.size > 1)
    return np.dtype(f"{'i' if signed else 'u'}{leaf.size}")


def _likeliest(leaves: Counter[types.Leaf]) -> types.Leaf:
    """Optimisers move floats as integers, and hardly ever integers as floats."""
    return max(leaves, key=lambda leaf: (isinstance(leaf, types.Float), leaves[leaf], leaf.size))


def element_dtypes(parameter: Parameter, use: Use) -> list[Dtype]:
    """One element type, or the fields of a record with bytes for its gaps."""
    declared = declared_dtype(parameter)
    if not use.fields:
        likely = likely_dtype(parameter)
        return [np.dtype("u1") if likely is None else likely]
    everything = sum(use.fields.values(), Counter[types.Leaf]())
    widest = max(leaf.size for leaf in everything)
    stride = use.stride or max(use.fields) + widest
    if len(everything) == 1 or not widest <= stride <= _LARGEST_RECORD:
        return [_dtype(_likeliest(everything), use, declared)]
    fields: list[Dtype] = []
    at = 0
    while at < stride:
        here = [leaves for offset, leaves in use.fields.items() if offset % stride == at]
        leaf = _likeliest(sum(here, Counter[types.Leaf]())) if here else types.Int(8)
        fields.append(_dtype(leaf if at + leaf.size <= stride else types.Int(8), use, declared))
        at += fields[-1].itemsize
    return fields[:1] if len(set(fields)) == 1 else fields


def _bounds(recipe: Recipe, spread: Spread, use: Use, dtypes: Sequence[Dtype]) -> Bounds | None:
    integers = [dtype for dtype in dtypes if dtype.kind != "f"]
    # One NaN or infinity swamps a sum, so only some rounds have them.
    calm = recipe.round % 3
    if not integers:
        if spread is Spread.ANY and not calm:
            return None
        if spread in (Spread.ANY, Spread.LARGE, Spread.MEDIUM):
            return (0, 2) if calm == 2 else (-4, 4)
        return (0.5, 2) if spread in (Spread.NONZERO, Spread.DIGIT) else (0, 1)
    bits = 8 * max(dtype.itemsize for dtype in integers)
    signed = any(dtype.kind == "i" for dtype in integers)
    if calm == 1 and spread in (Spread.ANY, Spread.LARGE) and bits > 8:
        return -100 * signed, 100
    large, medium = 1 << bits - 3, 1 << max(bits // 2 - 3, 3)
    last = (use.index_limit or recipe.shape.global_size[0] or 1) - 1
    return {
        Spread.ANY: None,
        Spread.LARGE: (-large * signed, large),
        Spread.MEDIUM: (-medium * signed, medium),
        Spread.NONZERO: (1, medium),
        Spread.INDEX: (0, last),
        Spread.DIGIT: (1, 7),
        Spread.ASCENDING: (0, last),
        Spread.QUARTER: (0, 3),
        Spread.BIT: (0, 1),
    }[spread]


def _constants(use: Use, bounds: Bounds | None, dtype: Dtype, round: int) -> list[int | float]:
    """Those that chance would not hit. If there are many, rounds take turns."""
    low, high = bounds or (-math.inf, math.inf)
    wrap = 1 << 8 * dtype.itemsize if dtype.kind == "u" else 0  # they are kept as signed
    numbers = {n + wrap * (n < 0) for n in use.constants}
    rare = sorted(n for n in numbers if low < n < high and (abs(n) > 16 or n != int(n)))
    turns = -(-len(rare) // _MOST_CONSTANTS)
    return rare and rare[(round + 1) * 2 // 3 % turns :: turns]


def cases(use: Use) -> list[int]:
    """The values that a scalar takes in the odd rounds."""
    numbers = [] if use.index or use.size else [n for n in use.constants if type(n) is int]
    return sorted(n for n in numbers if abs(n) < 1 << 63)[:_MOST_CASES]


def layout_of(recipe: Recipe, parameter: Parameter, use: Use, dtypes: Sequence[Dtype]) -> Layout:
    """`dtypes` are a buffer's, and empty for a value."""
    sizes = [dtype.itemsize for dtype in dtypes]
    fields = [*zip(accumulate(sizes, initial=0), dtypes, strict=False)] or [
        (at, _dtype(leaf, use, declared_dtype(parameter)))
        for at, leaf in types.leaves_of(parameter.type)
    ]
    spread = recipe.spreads[parameter.index_]
    ordinary = _bounds(recipe._replace(round=0), spread, use, [dtype for _, dtype in fields])
    if not dtypes and (use.index or use.size):
        ordinary = 0, (use.index_limit or _ORDINARY_SIZE) - 1
    elif not ordinary or spread is Spread.LARGE:
        ordinary = -_ORDINARY, _ORDINARY
    return Layout(fields, sum(sizes) or parameter.type.size, not dtypes, ordinary)


def _solved(recipe: Recipe, parameter: Parameter) -> dict[int, int]:
    return {at: bits for (index, at), bits in recipe.solved if index == parameter.index_}


def _number_text(bits: int, dtype: Dtype) -> str:
    return str(np.array(bits, f"u{dtype.itemsize}").view(dtype)[()])


def changes_text(recipe: Recipe, parameter: Parameter, count: int, dtypes: Sequence[Dtype]) -> str:
    """What ends the text of a buffer of so many elements."""
    changes = [
        f"{at}={_number_text(bits, dtypes[at % len(dtypes)])}"
        for at, bits in _solved(recipe, parameter).items()
        if at < count * len(dtypes)
    ]
    return f":@{','.join(changes)}" if changes else ""


def buffer_text(
    recipe: Recipe, parameter: Parameter, use: Use, seed: int, shape: str, dtypes: Sequence[Dtype]
) -> str:
    names, spread = "+".join(map(dtype_name, dtypes)), recipe.spreads[parameter.index_]
    # Zeros show what a kernel wrote; other values show that it failed to write a zero.
    if not use.read and len(dtypes) == 1 and recipe.round % 2 == 0:
        return f"zeros:{names}:{shape}"
    if spread is Spread.ASCENDING and len(dtypes) == 1 and dtypes[0].itemsize > 2:
        return f"arange:{names}:{shape}"
    bounds = _bounds(recipe, spread, use, dtypes)
    fields = ["mixed", names, shape, str(seed)]
    fields += ["{}..{}".format(*bounds)] if bounds else []
    if rare := _constants(use, bounds, dtypes[0], recipe.round):
        fields.append("+" + ",".join(map(str, rare)))
    return ":".join(fields)


def _size(recipe: Recipe, index: int, use: Use) -> int:
    whole, group = recipe.shape
    side = whole[0] if math.prod(whole) > 1 else 64
    size = {
        Scale.SIDE: side,
        Scale.RAGGED: max(side - 3, 1),
        Scale.SMALL: 2 + (index + recipe.round) % 5,
        Scale.TOTAL: math.prod(whole),
        Scale.QUADRUPLE: 4 * side,
        Scale.GROUP: (group or whole)[0],
        Scale.ONE: 1,
        Scale.ZERO: 0,
        Scale.NEGATIVE: -2,
    }[dict(recipe.scales).get(index, recipe.scale)]
    return min(size, use.index_limit - 1) if use.index_limit and not use.size else size


def value_text(recipe: Recipe, parameter: Parameter, use: Use, seed: int) -> str:
    numbers = []
    declared, solved = declared_dtype(parameter), _solved(recipe, parameter)
    for at, (_, leaf) in enumerate(types.leaves_of(parameter.type)):
        dtype = _dtype(leaf, use, declared)
        if not isinstance(leaf, types.Int | types.Float):
            numbers.append("0")
        elif at in solved:
            numbers.append(_number_text(solved[at], dtype))
        elif dtype.kind != "f" and (use.index or use.size):
            size = min(_size(recipe, parameter.index_, use), leaf.mask >> 1)
            numbers.append(str(max(size, 0) if dtype.kind == "u" else size))
        elif recipe.scalars is not None:
            numbers.append(str(np.array(recipe.scalars).astype(dtype)))
        else:
            # A scalar meets every work-item, so the first round has an ordinary one.
            calmer = recipe._replace(round=recipe.round or 1)
            bounds = _bounds(calmer, recipe.spreads[parameter.index_], use, [dtype])
            [*_, number] = mixed([dtype], at + 1, seed, bounds)
            if (wanted := cases(use)) and dtype.kind != "f" and recipe.round % 2:
                number = np.array(wanted[recipe.round // 2 % len(wanted)]).astype(dtype)
            numbers.append(str(number))
    return ",".join(numbers)
