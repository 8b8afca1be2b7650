"""The text form of kernel arguments, such as `2.5`, `x.npy` or `zeros:f32:1024`."""

import math
import re
from collections.abc import Callable, Sequence

import numpy as np

from spirvm.diagnostics import LimitReached
from spirvm.diagnostics.text import printable, quoted
from spirvm.host import files
from spirvm.host.errors import BadInput, about
from spirvm.host.numbers import as_array, fit, parse_number, parse_numbers
from spirvm.host.signatures import (
    BUFFERS,
    DTYPES,
    Array,
    Dtype,
    check_count,
    declared_dtype,
    dtype_name,
    find_parameter,
    label,
    likely_dtype,
)
from spirvm.host.values import Local
from spirvm.ir.interface import Kernel, Parameter, Passing
from spirvm.ir.types import Vector

LARGEST_BUFFER = 1 << 36
_BUFFER_FORMS = "x.npy, x.csv, raw:{0}:x.bin, {0}:1,2,3, zeros:{0}:N, arange:{0}:N or random:{0}:N"


def _dtype(name: str) -> Dtype:
    if name not in DTYPES:
        raise BadInput(f"{quoted(name)} is not an element type: {', '.join(DTYPES)}")
    return DTYPES[name]


def _count(text: str, what: str) -> int:
    if not re.fullmatch(r"[0-9]{1,19}", text):
        raise BadInput(f"{quoted(text)} is not {what}")
    return int(text)


def _arange(dtype: Dtype, count: int, seed: int) -> Array:
    fit(max(count - 1, 0), dtype)
    return np.arange(count).astype(dtype)


def _random(dtype: Dtype, count: int, seed: int) -> Array:
    """Floats from 0 up to 1, and integers over their whole range."""
    # NumPy keeps a bit generator's stream the same in every release, but not a distribution's.
    bits = np.random.PCG64(seed).random_raw(count)
    if dtype.kind != "f":
        return bits.astype(dtype)
    precision = np.finfo(dtype).nmant + 1
    return np.ldexp((bits >> np.uint64(64 - precision)).astype(float), -precision).astype(dtype)


_GENERATORS: dict[str, Callable[[Dtype, int, int], Array]] = {
    "zeros": lambda dtype, count, seed: np.zeros(count, dtype),
    "arange": _arange,
    "random": _random,
}


def _shape(text: str, element_size: int) -> list[int]:
    shape = [_count(size, "a number of elements") for size in text.split("x", 7)]
    if math.prod(size or 1 for size in shape) * element_size > LARGEST_BUFFER:
        raise LimitReached(f"a buffer of {text} elements is larger than {LARGEST_BUFFER >> 30} GiB")
    return shape


def _mixed(rest: str, seed: int) -> Array:
    from spirvm.host.mixed import mixed, parse_bounds

    form = re.fullmatch(r"([^:]+):([^:]+)(?::(\d+))?(?::([^:+][^:]*))?(?::\+([^:]+))?", rest)
    if not form:
        raise BadInput("the form is mixed:TYPE:SHAPE[:SEED][:LOW..HIGH][:+VALUE,...]")
    dtypes = [_dtype(name) for name in form[1].split("+")]
    shape = _shape(form[2], sum(dtype.itemsize for dtype in dtypes))
    seed = _count(form[3], "a seed") if form[3] else seed
    bounds = parse_bounds(form[4]) if form[4] else None
    extra = parse_numbers(form[5]) if form[5] else ()
    return mixed(dtypes, math.prod(shape), seed, bounds, extra).reshape(shape)


def _generate(form: str, rest: str, seed: int) -> Array:
    fields = rest.split(":")
    if len(fields) == 3 and form == "random":
        seed = _count(fields.pop(), "a seed")
    if len(fields) != 2:
        raise BadInput(f"the form is {form}:TYPE:SHAPE, such as {form}:f32:64x64")
    dtype = _dtype(fields[0])
    shape = _shape(fields[1], dtype.itemsize)
    return _GENERATORS[form](dtype, math.prod(shape), seed).reshape(shape)


def _changed(array: Array, text: str) -> Array:
    """`text` is `INDEX=VALUE,...`. Each field of a record has an index of its own."""
    flat = array.reshape(-1)
    fields = [flat[name] for name in flat.dtype.names or ()] or [flat]
    for change in text.split(","):
        index, _, value = change.partition("=")
        element, field = divmod(_count(index, "an index, as in :@3=1000"), len(fields))
        if element >= len(flat):
            raise BadInput(f"the index {index} is past the end of the buffer")
        fields[field][element] = as_array(parse_numbers(value), fields[field].dtype)[0]
    return array


def _as_value(array: Array, parameter: Parameter) -> object:
    """Numbers are converted to a scalar's or a vector's type; anything else is taken as bytes."""
    of = parameter.type
    if array.dtype.kind in "iuf" and array.size == of.leaves:
        if isinstance(of, Vector):
            return tuple(array.flat)
        if of.depth == 0:
            return array.flat[0]
    return array.tobytes()


class ArgumentReader:
    """`inputs` gathers the files that were read, and `notes` the guesses that were made."""

    def __init__(self) -> None:
        self.inputs: list[str] = []
        self.notes: list[str] = []

    def _file(self, path: str, dtype: Dtype | None, raw: bool = False) -> Array:
        self.inputs.append(path)
        with about(printable(path)):
            try:
                if raw and dtype is not None:
                    return files.read_raw(path, dtype)
                if path.lower().endswith(".npy"):
                    return files.read_npy(path)
                if path.lower().endswith(".png"):
                    from spirvm.host.pictures import read_png

                    return read_png(path)
                from spirvm.host.tables import read_table

                return read_table(
                    path, dtype, lambda note: self.notes.append(f"{printable(path)}: {note}")
                )
            except OSError as error:
                raise BadInput(error.strerror or str(error)) from None

    def buffer(self, text: str, dtype: Dtype | None, seed: int = 0) -> Array:
        """`dtype` is for a table, which has none of its own; `seed` is for `random`."""
        form, colon, rest = text.partition(":")
        if colon and form == "ro":
            array = self.buffer(re.sub("^(ro:)+", "", text), dtype, seed)
            array.flags.writeable = False
            return array
        if colon and form in (*_GENERATORS, "mixed"):
            rest, at, changes = rest.partition(":@")
            array = _mixed(rest, seed) if form == "mixed" else _generate(form, rest, seed)
            return _changed(array, changes) if at else array
        if colon and form == "raw":
            name, colon, path = rest.partition(":")
            if not colon:
                raise BadInput("the form is raw:TYPE:FILE, such as raw:f32:x.bin")
            return self._file(path, _dtype(name), raw=True)
        if colon and form in DTYPES:
            if rest.lower().endswith(files.TABLE_SUFFIXES):
                return self._file(rest, DTYPES[form])
            if rest.lower().endswith(".npy"):
                raise BadInput(f"a .npy file has its own element type: leave out '{form}:'")
            return as_array(parse_numbers(rest), DTYPES[form])
        if text.lower().endswith((".npy", ".png", *files.TABLE_SUFFIXES)):
            return self._file(text, dtype)
        forms = _BUFFER_FORMS.format("f32" if dtype is None else dtype_name(dtype))
        raise BadInput(f"{quoted(text)} is not a buffer, which is one of {forms}")

    def _value(self, text: str, parameter: Parameter) -> object:
        form, colon, rest = text.partition(":")
        if colon and form == "value":
            if rest.lower().endswith((".npy", *files.TABLE_SUFFIXES)):
                return _as_value(self._file(rest, likely_dtype(parameter)), parameter)
            return self._file(rest, DTYPES["u8"], raw=True).tobytes()
        if colon and form in DTYPES:
            return _as_value(as_array(parse_numbers(rest), DTYPES[form]), parameter)
        if parse_number(text.partition(",")[0]) is None:
            raise BadInput(f"is a value, so it needs numbers or value:FILE, not {quoted(text)}")
        numbers = parse_numbers(text)
        return numbers[0] if len(numbers) == 1 and parameter.type.depth == 0 else tuple(numbers)

    def argument(self, text: str, parameter: Parameter) -> object:
        """A value as `Program.run` takes it."""
        if parameter.passing is Passing.VALUE:
            return self._value(text, parameter)
        if parameter.passing is Passing.LOCAL:
            if not text.startswith("local:"):
                raise BadInput(f"is a local pointer, so it needs local:BYTES, not {quoted(text)}")
            return Local(_count(text.removeprefix("local:"), "a number of bytes"))
        if parameter.passing is Passing.SAMPLER:
            return text
        if parameter.passing is Passing.IMAGE:
            return self.buffer(text, DTYPES["f32"], parameter.index_)
        if parameter.passing is Passing.PIPE:
            return self.buffer(text, declared_dtype(parameter), parameter.index_)
        if parameter.passing not in BUFFERS:
            raise BadInput(f"the command line has no form for a {parameter.passing.value}")
        if text == "null":
            return None
        array = self.buffer(text, likely_dtype(parameter), parameter.index_)
        untyped = text.removeprefix("ro:").partition(":")[0] not in (*DTYPES, "raw")
        is_table = text.lower().endswith(files.TABLE_SUFFIXES)
        if is_table and untyped and declared_dtype(parameter) is None:
            self.notes.append(
                f"the module does not say what {label(parameter)} points to, so its table is read"
                f" as {dtype_name(array.dtype)}; to choose, write TYPE:FILE, such as f32:x.csv"
            )
        return array

    def arguments(self, kernel: Kernel, texts: Sequence[str]) -> dict[int, object]:
        """By index. `NAME=` or `INDEX=` places one, and the others fill the remaining places in
        order. Some may be left out if all the rest are placed."""
        found = [re.fullmatch(r"(\w+)=(.*)", text, re.DOTALL) for text in texts]
        unplaced = [text for text, named in zip(texts, found, strict=True) if not named]
        if unplaced or len(texts) > len(kernel.parameters):
            check_count(kernel, len(texts))
        placed: dict[int, str] = {}
        for named in filter(None, found):
            parameter = find_parameter(kernel, named[1])
            if parameter.index_ in placed:
                raise BadInput(f"{label(parameter)} is given twice")
            placed[parameter.index_] = named[2]
        values = {}
        for index, parameter in enumerate(kernel.parameters):
            if index in placed or unplaced:
                text = placed[index] if index in placed else unplaced.pop(0)
                with about(label(parameter)):
                    values[index] = self.argument(text, parameter)
        return values
