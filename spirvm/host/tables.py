"""Reads a CSV of numbers as spreadsheets save it. Nothing ambiguous is guessed in silence."""

import codecs
import csv
import io
import os
import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from typing import BinaryIO

import numpy as np

from spirvm.diagnostics import limits
from spirvm.diagnostics.text import quoted
from spirvm.host.errors import BadInput
from spirvm.host.numbers import Number, as_array, fit, parse_number
from spirvm.host.plain_tables import Form, NotPlain, read_rows, require
from spirvm.host.signatures import Array, Dtype

Row = tuple[int, list[str]]  # a line number, and the cells
_SEPARATORS = ";\t|,"
_SAMPLE_BYTES, _SAMPLE_LINES = 4096, 5
_NO_VALUE = re.compile(r"#[A-Z/0]+[!?]|#N/A|n/?a|null|none|-+", re.IGNORECASE)
_STARTS_AS_NUMBER = re.compile(r"[-+($€£]*[.,]?\d")
_DAMAGED_NUMBER = re.compile(r"[^\w\s]+\d[\d.,eE+-]*[^\w\s]*")  # such as <5
_COMMENT = re.compile(r"\s*(#(?![A-Z/0]+[!?]|N/A)|//).*")


def _text(data: bytes) -> str:
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    data = data if wide else data.replace(codecs.BOM_UTF8, b"")
    try:
        text = data.decode("utf-16" if wide else "utf-8")
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    if "\0" in text:
        raise BadInput("this is not a text file: save the sheet as CSV")
    # NFKC would turn the 2 of "10²" into a digit, so only widths and spaces are normalised.
    text = re.sub("[\uff01-\uff5e]", lambda m: unicodedata.normalize("NFKC", m[0]), text)
    text = re.sub("[\u2009\u202f\u3000]", "\u00a0", re.sub("[\ufeff\u200b]", "", text))
    text = re.sub(r"\u00a0(?!(?<=\d.)\d)", " ", text)  # between digits, it only groups them
    return text.replace("\u2212", "-").rstrip("\x1a")


def _separator(lines: list[str]) -> str:
    """A title or a header may hold any punctuation, so the last line of numbers decides, with
    the one before it, since the last may be short."""
    numbered = (line.strip() for line in reversed(lines) if re.search(r"\d", line))
    last, before = next(numbered, ""), next(numbered, "")
    text = f"{last} {before}" if _STARTS_AS_NUMBER.match(before) else last
    text = re.sub(r"\t+,|,\t+", ",", re.sub(r'"[^"]*"', "0", text))
    return next((each for each in _SEPARATORS if each in text), ",")


def _rows(text: str) -> tuple[list[Row], str, set[int]]:
    """Also the separator, and the lines that are comments."""
    lines = re.split(r"\r*\n|\r", text)
    comments = {number for number, line in enumerate(lines, 1) if _COMMENT.fullmatch(line)}
    lines = ["" if number in comments else line for number, line in enumerate(lines, 1)]
    if declared := re.fullmatch(r'"?sep=(.)"?\s*', lines[0]):
        separator, lines[0] = declared[1], ""
    else:
        separator = _separator(lines)
    reader = csv.reader(io.StringIO("\n".join(lines)), delimiter=separator, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise BadInput(f"line {reader.line_num}: {error}") from None
    # Python and pandas write a lone empty cell as "".
    kept = [(line, cells) for line, cells in rows if any(cells) or lines[line - 1] == '""']
    return kept, separator, comments


def _is_heading(cells: list[str]) -> bool:
    return not any(
        _STARTS_AS_NUMBER.match(cell)
        or _DAMAGED_NUMBER.fullmatch(cell)
        or _NO_VALUE.fullmatch(cell)
        or parse_number(cell) is not None
        for cell in cells
    )


def _has_integer(rows: list[Row]) -> bool:
    return any(cell.lstrip("+-").isdigit() for _, cells in rows for cell in cells)


def _without_column_numbers(rows: list[Row], note: Callable[[str], object]) -> list[Row]:
    """pandas heads the columns of an array with 0, 1, 2, which may as well be data."""
    (line, first), below = rows[0], any(any(cells) for _, cells in rows[1:])
    from_0, from_1 = (first == [str(i + start) for i in range(len(first))] for start in (0, 1))
    if not below or not (from_0 or from_1):
        return rows
    unlike = len(first) > 1 and not _has_integer(rows[1:])
    if from_0 and unlike:
        note(f"line {line} is skipped as column numbers; if it is data, write its 0 as 0.0")
        return rows[1:]
    if from_0 or unlike:
        note(
            f"line {line} is read as data, but may be column numbers:"
            " put # before it if so, and a line of headings above it if not"
        )
    return rows


def _has_index(names: list[str], below: list[Row], note: Callable[[str], object]) -> bool:
    """pandas and R give it no heading. Its numbers count the rows, unless those were rearranged."""
    index = [cells[0] for _, cells in below]
    if names[0] or not all(index):
        return False
    if index in ([str(i + first) for i in range(len(index))] for first in (0, 1)):
        return True
    if len(names) != len(below[0][1]) or len(names) < 2 or not all(names[1:]):
        return False
    if all(cell.removeprefix("-").isdigit() for cell in index):
        note("the first column has no heading, and is skipped as an index: name it if it is data")
        return True
    note("the first column has no heading, and is read as data: remove it if it is an index")
    return False


def _body(rows: list[Row], comments: set[int], note: Callable[[str], object]) -> list[Row]:
    """Without titles, headers, empty columns and the index column that pandas and R write."""
    start = next((i for i, (_, cells) in enumerate(rows) if not _is_heading(cells)), len(rows))
    while start and not any(rows[start - 1][1]):
        start -= 1
    headed = False
    for header in range(max(start - 1, 0), min(start + 1, len(rows) - 1)):
        names, below = rows[header][1], rows[header + 1 :]
        is_header = header < start or names[1:] == [str(i) for i in range(len(names) - 1)]
        if is_header and _has_index(names, below, note):
            rows, start, headed = [(line, cells[1:]) for line, cells in below], 0, True
            break
    headings, rows = rows[:start], rows[start:]
    used = {column for _, cells in rows for column, cell in enumerate(cells) if cell}
    if not used:
        return []
    for column, name in enumerate(headings[-1][1] if headings else ()):
        if name and column not in used and len(headings[-1][1]) == len(rows[0][1]):
            note(f"the column {quoted(name)} has no values, and is skipped")
    rows = [(line, [c for i, c in enumerate(cells) if i in used]) for line, cells in rows]
    _check_single_column(headings, rows, len(used), comments, note)
    headed = headed or any(sum(map(bool, cells)) >= len(used) for _, cells in headings)
    return rows if headed else _without_column_numbers(rows, note)


def _may_be_spaced_cells(texts: list[str]) -> bool:
    is_grouped = re.fullmatch(r"\S*\d( \d{3})+(\.\d*)?", texts[0])
    return bool(is_grouped) and len({text.count(" ") for text in texts}) == 1


def _check_single_column(
    headings: list[Row],
    rows: list[Row],
    width: int,
    comments: set[int],
    note: Callable[[str], object],
) -> None:
    """With no neighbours, a cell that is wrong can pass for a heading or for a pair of cells."""
    line, heading = headings[-1] if headings else (0, [])
    if width == 1 and re.search(r"\s-?[\d.]+$", text := "".join(heading)):
        if len(headings) > 1:
            raise BadInput(f"line {line}: {quoted(text)} is not a number")
        note(f"line {line} is skipped as a heading, though it ends in a number: {quoted(text)}")
    lines = [line for line, _ in rows]
    if width == 1 and (gaps := set(range(lines[0], lines[-1])).difference(lines, comments)):
        raise BadInput(f"line {min(gaps)} has no value: give it one, or remove the line")
    if width == 1 and _may_be_spaced_cells(texts := ["".join(cells) for _, cells in rows]):
        raise BadInput(
            f"line {lines[0]}: {quoted(texts[0])} may be one number or several:"
            " put commas between cells, or remove the thousands separators"
        )
    digits = (re.fullmatch(r"-?\d+(,\d+)?", ",".join(cells)) for _, cells in rows)
    if width == 2 and len(heading) == 1 and line + 1 == lines[0] and all(digits):
        raise BadInput(
            f"line {lines[0]} may be one number with a decimal comma, or two numbers:"
            " use decimal points, or a heading for each column"
        )


def _grouped(mark: str) -> str:
    return rf"[-+]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+"


def _settled_mark(rows: list[Row]) -> str | None:
    """A mark that cannot be grouping thousands, anywhere in the file, settles it."""
    for cell in (cell for _, cells in rows for cell in cells):
        if marks := [c for c in cell if c in ".,"]:
            if not re.fullmatch(_grouped(marks[-1]), cell):
                return marks[-1]
            if len(marks) > 1:
                return "." if marks[-1] == "," else ","
    return None


def _decimal_mark(rows: list[Row], separator: str, whole: bool) -> str:
    if settled := _settled_mark(rows):
        return settled
    marked = (
        (line, cell, "." if "," in cell else ",")
        for line, cells in rows
        for cell in cells
        if "," in cell or (separator == ";" and "." in cell)
    )
    doubtful = next(marked, None)
    if doubtful is None:
        return "."
    line, cell, other = doubtful
    if whole and not cell.endswith("000"):
        return other
    raise BadInput(
        f"line {line}: {quoted(cell)} may have a decimal mark or a thousands separator:"
        " save the file with commas between cells, decimal points and no thousands separators"
    )


def _number(cell: str, mark: str) -> Number:
    if not cell:
        raise BadInput("the cell is empty")
    plain, grouping = cell, ("," if mark == "." else ".") + " \u00a0'’"
    if accounting := re.fullmatch(r"\((\d.*)\)|(\d.*)-", plain):
        plain = "-" + (accounting[1] or accounting[2])
    if re.fullmatch(rf"{_grouped(grouping)}(?:[{mark}]\d*)?", plain):
        plain = re.sub(f"[{grouping}]", "", plain)
    number = None if grouping[0] in plain else parse_number(plain.replace(mark, "."))
    if number is None:
        raise BadInput(f"{quoted(cell)} is not a number")
    return number


def _read_forgivingly(data: bytes, dtype: Dtype | None, note: Callable[[str], object]) -> Array:
    rows, separator, comments = _rows(_text(data))
    rows = _body(rows, comments, note)
    if not rows:
        raise BadInput("the file holds no numbers")
    mark = _decimal_mark(rows, separator, dtype is not None and dtype.kind != "f")
    width = max(len(cells) for _, cells in rows)
    while any(rows[-1][1]) and not rows[-1][1][-1]:  # the last row may be short
        rows[-1][1].pop()
    numbers = []
    for line, cells in rows:
        if len(cells) < width and line != rows[-1][0]:
            raise BadInput(f"line {line} has {len(cells)} of {width} cells")
        for column, cell in enumerate(cells, 1):
            try:
                number = _number(cell, mark)
                numbers.append(number if dtype is None else fit(number, dtype))
            except BadInput as error:
                raise BadInput(f"line {line}, column {column}: {error}") from None
    if dtype is None:
        dtype = np.dtype("i4" if all(isinstance(number, int) for number in numbers) else "f4")
    array = as_array(numbers, dtype)
    is_matrix = len(rows) > 1 and width > 1 and len(numbers) == len(rows) * width
    return array.reshape(-1, width) if is_matrix else array


def _sample(file: BinaryIO) -> tuple[list[bytes], bytes]:
    """The first lines, and as much of them as it takes to tell what the table looks like."""
    lines, size = list[bytes](), 0
    while (size < _SAMPLE_BYTES or len(lines) < _SAMPLE_LINES) and (
        line := file.readline(limits.UNTIDY_TABLE_BYTES.most)
    ):
        lines.append(line)
        size += len(line)
    require(all(b"\r" not in line.removesuffix(b"\r\n") for line in lines))
    if len(lines) == 1 and size > _SAMPLE_BYTES:  # all numbers are in one row
        return lines, re.sub(rb"[,;\t|][^,;\t|]*$", b"", lines[0][:_SAMPLE_BYTES])
    require(size < limits.UNTIDY_TABLE_BYTES.most)
    return lines, b"".join(lines)


def _read_plain(file: BinaryIO, dtype: Dtype | None, note: Callable[[str], object]) -> Array:
    """The first lines are read forgivingly, and the rest must bear out all that they decide."""
    (lines, sample), notes = _sample(file), list[str]()
    try:
        rows, separator, comments = _rows(_text(sample))
        rows = _body(rows, comments, notes.append)
    except BadInput:
        raise NotPlain from None
    require(separator in _SEPARATORS and len(rows) >= min(len(lines), 3) and rows)
    require(re.search(r"\d", "".join(rows[-1][1])))  # or else a heading may give the separator
    start, width = rows[0][0] - 1, len(rows[0][1])
    given = lines[start].count(separator.encode()) + 1
    width, first_index = given if len(lines) == 1 else width, None
    if given != width:
        require(given == width + 1 and lines[start][:1] in b"01")
        first_index = int(lines[start][:1])
    mark = _settled_mark(rows) or ("" if separator == ";" else ".")
    may_be_integer = not notes or width == 1 or _has_integer(rows[1:])
    file.seek(
        sum(map(len, lines[:start])) or len(codecs.BOM_UTF8) * sample.startswith(codecs.BOM_UTF8)
    )
    form = Form(separator.encode(), given, first_index, mark.encode(), may_be_integer)
    array = read_rows(file, form, dtype)
    for each in notes:
        note(each)
    return array.reshape(-1, width) if 1 < width < len(array) else array


def read_table(path: str, dtype: Dtype | None, note: Callable[[str], object]) -> Array:
    """Row after row. With no `dtype`, a table of integers is i32 and any other is f32.

    `note` is told of a line that can be read in two ways.
    """
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        limits.TABLE_BYTES.check(size)
        if size > _SAMPLE_BYTES and file.seekable():
            with suppress(NotPlain):
                return _read_plain(file, dtype, note)
            file.seek(0)
        limits.UNTIDY_TABLE_BYTES.check(size)
        data = bytearray()
        while part := file.read(1 << 20):  # a pipe has no size, and may have no end
            data += part
            limits.UNTIDY_TABLE_BYTES.check(len(data))
    return _read_forgivingly(bytes(data), dtype, note)
