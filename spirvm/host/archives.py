"""Reads the members of a saved launch's ZIP archive, which may be damaged or hostile."""

import zipfile
import zlib
from typing import BinaryIO

import numpy as np

from spirvm.diagnostics import LimitReached
from spirvm.diagnostics.text import quoted
from spirvm.host.arguments import LARGEST_BUFFER
from spirvm.memory.storage import Bytes, aligned_zeros
from spirvm.runtime.capture.archive import PIECE

MAGIC = b"PK"
# What zipfile lets through from a damaged file.
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError)
_BEST_RATIO = 1032  # of Deflate


class Members:
    """Each can be read once, so that the memory taken is bounded by the file's size."""

    def __init__(self, file: BinaryIO) -> None:
        size = file.seek(0, 2)
        self._archive = zipfile.ZipFile(file)
        self._unread = {each.filename: each for each in self._archive.infolist()}
        if sum(each.file_size for each in self._unread.values()) > _BEST_RATIO * size:
            raise ValueError("its members claim more bytes than it can hold")

    def read(self, name: str, most: int = LARGEST_BUFFER) -> Bytes:
        if not (member := self._unread.pop(name, None)):
            raise ValueError(f"the member {quoted(str(name))} is missing, or is used twice")
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{quoted(name)} is not packed with Deflate")
        if member.file_size > most:
            raise LimitReached(f"the member {quoted(name)} is larger than {most >> 20} MiB")
        data, filled = aligned_zeros(member.file_size), 0
        with self._archive.open(member) as file:
            while piece := file.read(PIECE):
                data[filled : filled + len(piece)] = np.frombuffer(piece, np.uint8)
                filled += len(piece)
        if filled < len(data):
            raise ValueError(f"{quoted(name)} is cut short")
        return data
