"""Reads the rows of a table at NumPy's speed, as long as each cell is a plain number.

It refuses nothing. At anything else it gives way to the reader in `tables.py`, which either
understands it or says what is wrong.
"""

from collections.abc import Iterable, Iterator
from typing import BinaryIO, NamedTuple

import numpy as np

from spirvm.host.numbers import LONGEST
from spirvm.host.signatures import Array, Dtype

_BLOCK = 1 << 15
_INTEGER = b"0123456789+- "
_LETTERS = b"eEinfaINFA"
_POWERS_OF_TEN = 10 ** np.arange(1, 19, dtype=np.int64)
# An older loadtxt may take an integer that does not fit in 64 bits through a double.
_REFUSES_OVERFLOW = np.lib.NumpyVersion(np.__version__) >= "2.4.0"
_EXACT = 1 << 53  # below it, a double tells all integers apart


class NotPlain(Exception):
    pass


class Form(NamedTuple):
    """What the first lines show."""

    separator: bytes
    width: int  # with the index column
    first_index: int | None  # of a column that only counts the rows
    mark: bytes  # the decimal mark, unless no cell may have one
    may_be_integer: bool  # False if a cell without a fraction would change what a heading is


def require(holds: object) -> None:
    if not holds:
        raise NotPlain


def _blocks(file: BinaryIO, separator: bytes) -> Iterator[bytes]:
    """Runs of whole cells, each cell with the separator or the newline after it."""
    rest = b""
    while more := file.read(_BLOCK):
        block = rest + more
        last = len(block.rstrip(b"\r\n "))  # blank lines may end the file
        end = max(block.rfind(separator, 0, last), block.rfind(b"\n", 0, last)) + 1
        rest = block[end:]
        require(len(rest) < _BLOCK)
        if end:
            yield block[:end].replace(b"\r\n", b"\n") if b"\r" in block else block[:end]
    yield rest.rstrip(b"\r\n ") + b"\n"


def _fitted(numbers: Array, dtype: Dtype) -> Array:
    """As `numbers.fit` and `numbers.as_array` have it."""
    if dtype.kind == "f":
        with np.errstate(all="ignore"):
            fitted = numbers.astype(np.float64, copy=False).astype(dtype, copy=False)
        require(np.array_equal(np.isinf(fitted), np.isinf(numbers)))
        return fitted
    if numbers.dtype.kind == "f":
        require((np.abs(numbers) < _EXACT).all() and (numbers == np.trunc(numbers)).all())
    bounds = np.iinfo(dtype)
    require(
        not len(numbers) or bounds.min <= int(numbers.min()) <= int(numbers.max()) <= bounds.max
    )
    return numbers.astype(dtype, copy=False)


def _cells(classes: Array) -> tuple[Array, Array]:
    """The length of each, and whether it is written as a float."""
    ends = np.flatnonzero(classes <= ord(","))
    lengths = np.diff(ends, prepend=-1) - 1
    return lengths, np.logical_or.reduceat(classes == ord("f"), ends - lengths)


class _Reader:
    def __init__(self, form: Form, kind: str) -> None:
        self.form, self.kind = form, kind  # of the wanted dtype, if there is one
        self.cells = 0  # so far
        # A byte's class: of an integer, of a float alone, the end of a cell or a row, or none.
        classes = dict.fromkeys(_INTEGER, "i") | dict.fromkeys(_LETTERS + form.mark, "f")
        classes |= {ord(form.separator): ",", ord("\n"): "\n"}
        self.classes = "".join(classes.get(byte, "?") for byte in range(256)).encode()
        self.commas = bytes.maketrans(
            b"\n" + form.separator + form.mark, b",," + b"." * len(form.mark)
        )

    def numbers(self, block: bytes) -> Array:
        form, classes = self.form, block.translate(self.classes)
        codes, column = np.frombuffer(classes, np.uint8), self.cells % form.width
        ends = classes.translate(None, b"if")
        newlines = np.flatnonzero(np.frombuffer(ends, np.uint8) != ord(","))
        require(np.array_equal(newlines, np.arange(form.width - 1 - column, len(ends), form.width)))
        # A cell that is too long would fill one of these stretches.
        stretches = np.minimum.reduceat(codes, np.arange(0, len(codes), LONGEST // 2))
        require(b"?" not in ends and stretches.max() <= ord(","))
        numbers = self._parsed(block.translate(self.commas)[:-1], classes)
        if not form.may_be_integer:
            require(_cells(codes)[1].all())
        if form.first_index is not None:
            at = slice(-column % form.width, None, form.width)
            lengths, is_float = (each[at] for each in _cells(codes))
            rows_before = -(-self.cells // form.width)
            indexes = np.arange(len(lengths)) + form.first_index + rows_before
            digits = _POWERS_OF_TEN.searchsorted(indexes, "right") + 1
            require(((numbers[at] == indexes) & (lengths == digits) & ~is_float).all())
            numbers = np.delete(numbers, at)
        self.cells += len(ends)
        return numbers

    def _parsed(self, line: bytes, classes: bytes) -> Array:
        require(line.strip())
        has_floats = b"f" in classes
        parsed = np.dtype("f8" if has_floats else f"{self.kind or 'i'}8")
        require(self.kind or has_floats or b"-0" not in line)  # which counts as a float
        try:
            if parsed.kind != "f" and not _REFUSES_OVERFLOW and b"i" * 19 in classes:
                return np.fromiter(map(int, line.split(b",")), parsed)
            numbers: Array = np.loadtxt([line.decode()], parsed, None, ",", ndmin=1)
        except (ValueError, OverflowError):
            raise NotPlain from None
        if has_floats or self.kind == "f":
            infinities = np.count_nonzero(np.isinf(numbers))
            require(not infinities or infinities == line.lower().count(b"inf"))  # no overflow
        return numbers


def read_rows(file: BinaryIO, form: Form, dtype: Dtype | None) -> Array:
    """The numbers from here to the end of the file, in one dimension. Raises NotPlain."""
    reader = _Reader(form, "" if dtype is None else dtype.kind)
    parts: Iterable[Array] = map(reader.numbers, _blocks(file, form.separator))
    if dtype is None:
        parts = list(parts)
        dtype = np.dtype("f4" if any(part.dtype.kind == "f" for part in parts) else "i4")
    data = bytearray()
    for part in parts:
        data += _fitted(part, dtype).data
    return np.frombuffer(data, dtype)
