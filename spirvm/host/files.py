"""Reads modules and buffers from files, and writes files whole or not at all."""

import math
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from typing import BinaryIO

import numpy as np

from spirvm.diagnostics import LimitReached
from spirvm.host.errors import BadInput
from spirvm.host.signatures import Array, Dtype, dtype_name

_MAGIC_NUMBERS = (b"\x03\x02\x23\x07", b"\x07\x23\x02\x03")
_ENOUGH_TO_DIAGNOSE = 4096
LARGEST_MODULE_FILE = 1 << 28
SOURCE_SUFFIXES = (".cl", ".clcpp")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt")


def is_source(path: str) -> bool:
    return path.lower().endswith(SOURCE_SUFFIXES)


def refuse_device(file: BinaryIO) -> None:
    """One such as /dev/zero would never end."""
    if stat.S_ISCHR(os.fstat(file.fileno()).st_mode):
        raise BadInput("this is a device, not a file")


def read_module(path: str | os.PathLike[str]) -> bytes:
    """Of a file that is not SPIR-V, only enough is read for the decoder to say so."""
    with open(path, "rb") as file:
        data = bytearray(file.read(_ENOUGH_TO_DIAGNOSE))
        # In parts, since one read reserves all that it asks for, which a memory limit counts.
        while data.startswith(_MAGIC_NUMBERS) and len(data) <= LARGEST_MODULE_FILE:
            if not (part := file.read(1 << 20)):
                break
            data += part
    if len(data) > LARGEST_MODULE_FILE:
        raise LimitReached(f"the module is larger than {LARGEST_MODULE_FILE >> 20} MiB")
    return bytes(data)


def read_npy(path: str) -> Array:
    """In this machine's byte order and in C order. Nothing is ever unpickled."""
    with open(path, "rb") as file:
        try:
            version = np.lib.format.read_magic(file)
            read_header = np.lib.format.read_array_header_2_0
            if version == (1, 0):
                read_header = np.lib.format.read_array_header_1_0
            shape, fortran_order, dtype = read_header(file)
        except Exception:  # NumPy lets its tokeniser's and its parser's own errors through
            raise BadInput("this is not a .npy file, or its header is damaged") from None
        if dtype.hasobject:
            raise BadInput("the file holds pickled Python objects, which spirvm never loads")
        if dtype.kind not in "biufcV" or not dtype.itemsize or min(shape, default=0) < 0:
            raise BadInput(f"the file holds {dtype_name(dtype)} elements, not numbers or structs")
        size, status = math.prod(shape) * dtype.itemsize, os.fstat(file.fileno())
        truncated = f"the file is truncated: its header promises {size} bytes"
        if stat.S_ISREG(status.st_mode) and status.st_size - file.tell() < size:
            raise BadInput(truncated)
        data = bytearray(size)
        if file.readinto(data) < size:
            raise BadInput(truncated)
    array = np.ndarray(shape, dtype, data, order="F" if fortran_order else "C")
    native = dtype.newbyteorder("=")
    if dtype != native or not array.flags.c_contiguous:
        clean = np.zeros(shape, native)
        clean[...] = array
        return clean
    return array


def read_raw(path: str, dtype: Dtype) -> Array:
    with open(path, "rb") as file:
        refuse_device(file)
        data = bytearray(file.read())
    if len(data) % dtype.itemsize:
        raise BadInput(f"{len(data)} bytes are not a whole number of {dtype_name(dtype)} elements")
    return np.frombuffer(data, dtype)


@contextmanager
def replacing(path: str) -> Iterator[BinaryIO]:
    """A file that replaces `path` once it is complete. An error leaves `path` as it was."""
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device
            with open(path, "wb") as stream:
                yield stream
            return
        target = os.path.realpath(path)
        temporary = os.path.join(os.path.dirname(target), f".spirvm-{os.urandom(6).hex()}.part")
        try:
            with open(temporary, "xb") as file:
                with suppress(FileNotFoundError):
                    os.chmod(temporary, stat.S_IMODE(os.stat(target).st_mode))
                yield file
                file.flush()
                os.fsync(file.fileno())
            os.replace(temporary, target)
        finally:
            with suppress(OSError):
                os.unlink(temporary)
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None


def check_destination(path: str, inputs: list[str]) -> None:
    """Finds out before a long launch that its result could not be kept."""
    if os.path.isdir(path) or not os.path.basename(path):
        raise BadInput("this is a folder, not a file")
    if not os.path.isdir(os.path.dirname(os.path.realpath(path))):
        raise BadInput("its folder does not exist")
    if os.path.isfile(path):
        if any(os.path.exists(other) and os.path.samefile(path, other) for other in inputs):
            raise BadInput("this is also an input, and input files are never changed")


def check_format(path: str, array: Array) -> None:
    if path.lower().endswith(TABLE_SUFFIXES) and array.dtype.kind not in "iuf":
        raise BadInput(f"a table cannot hold {dtype_name(array.dtype)} elements: use .npy")
    if path.lower().endswith(".png"):
        from spirvm.host.pictures import check_png

        check_png(array)


def write_array(path: str, array: Array) -> None:
    """As .npy, PNG or a table if the name says so, and otherwise as raw bytes."""
    check_format(path, array)
    name = path.lower()
    with replacing(path) as file:
        if name.endswith(".npy"):
            # Given a real file, NumPy writes through C and loses the reason for a failure.
            np.lib.format.write_array(SimpleNamespace(write=file.write), array, allow_pickle=False)
        elif name.endswith(".png"):
            from spirvm.host.pictures import write_png

            write_png(file, array)
        elif name.endswith(TABLE_SUFFIXES):
            separator = "\t" if name.endswith(".tsv") else ","
            columns = array.shape[-1] if array.ndim > 1 else 1
            for row in array.reshape(-1, columns or 1):
                file.write((separator.join(map(str, row)) + "\n").encode())
        else:
            file.write(array.reshape(-1).view(np.uint8).data)
