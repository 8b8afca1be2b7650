"""Reads one table, in a process of its own. Prints a JSON line."""

import json
import sys
import time
import zlib

import numpy as np

from benchmarks.scaling import forget_peak, peak_bytes
from spirvm.host.tables import read_table

# A kind of file: its type, columns, format, and whether pandas would have added an index.
KINDS = {
    "floats": ("f4", 10, "%.7g", False),
    "one column": ("f4", 1, "%.7g", False),
    "doubles": ("f8", 1000, "%.18e", False),
    "bytes": ("u1", 1000, "%d", False),
    "64-bit integers": ("u8", 10, "%d", False),
    "with an index": ("f4", 4, "%.7g", True),
}


def write(path, kind, count):
    """With a line of headings. Larger tables repeat the same million numbers."""
    dtype, width, form, indexed = KINDS[kind]
    random, size = np.random.default_rng(1), min(count, 1_000_000)
    if dtype[0] == "f":
        numbers = random.standard_normal(size)
    else:
        numbers = random.integers(np.iinfo(dtype).max, size=size, dtype=dtype)
    row = ",".join([form] * width) + "\n"
    rows = [row % tuple(each) for each in numbers.reshape(-1, width).tolist()] * (count // size)
    with open(path, "w") as file:
        file.write("," * indexed + ",".join("x" * width) + "\n")
        file.writelines((f"{at},{row}" for at, row in enumerate(rows)) if indexed else rows)


def main(reader, kind, path):
    dtype, width, _, indexed = KINDS[kind]
    forget_peak()
    before, start = peak_bytes(), time.process_time()
    if reader == "spirvm":
        array = read_table(path, np.dtype(dtype), print)
    else:
        columns = range(indexed, width + indexed)
        array = np.loadtxt(path, dtype, delimiter=",", skiprows=1, usecols=columns)
    seconds, size = time.process_time() - start, peak_bytes() - before
    return {"seconds": seconds, "bytes": size, "checksum": zlib.crc32(array)}


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
