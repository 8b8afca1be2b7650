"""Reads a file that a person wrote, whichever editor saved it."""

import codecs
import io
from typing import BinaryIO, TextIO, cast

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def as_text(file: BinaryIO) -> TextIO:
    """UTF-8 unless a byte-order mark says otherwise, with any line ends. It does not wait for
    the end of a pipe. Bytes that are not UTF-8 are kept: a comment may be in any encoding."""
    if not isinstance(reader := file, io.BufferedReader):
        reader = io.BufferedReader(cast(io.RawIOBase, file))
    start = reader.peek(4)
    if wide := next((name for mark, name in _MARKS.items() if start.startswith(mark)), None):
        return io.TextIOWrapper(reader, wide, "replace")
    return io.TextIOWrapper(reader, "utf-8-sig", "surrogateescape")
