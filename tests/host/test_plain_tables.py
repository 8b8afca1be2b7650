"""Whatever the quick reader of tables accepts, it reads as the forgiving one does."""

import io
import os
import random
from fractions import Fraction

import numpy as np
import pytest

from spirvm import LimitReached
from spirvm.diagnostics import limits
from spirvm.host import plain_tables, tables
from spirvm.host.errors import BadInput

ROUNDS = int(os.environ.get("RANDOM_TABLES", 1000))
TYPES = [None, None, "f2", "f4", "f4", "f8", "f8", "i1", "i4", "u4", "i8", "u8"]
HEADS = ["", "", "", "\ufeff", "{names}\n", "Größe; in µm\n\n{names}\n", "# note, 1\n", "x\n"]
HEADS += ["{numbers}\n", "about 2\n", "sep=;\n", '"open\n', "\r"]
ODD = """-0 -00 -05 +7 007 nan -NaN inf -Inf infinity 1e999 1e39 65520 65519.9 1.234 1,234 1.234.567
2.0 1e1 1e3 1f 0x10 true 5- (5) - + . e 1e 1_0 "3" # 255 256 -129 2147483648 9007199254740993 1;2
9007199254740993.0 18446744073709551615 18446744073709551616 -9223372036854775808 .5 5. +-1 1-2
-9223372036854775809 9007199791611905 1|2 1e-400""".split()
ODD += ["", " ", " 4 ", "1 234", "4\t", "4\r", "\n", "0" * 1001, "0." + "0" * 1001]
CELLS = [
    lambda r: str(r.randrange(100)),
    lambda r: str(r.randrange(-(2**63), 2**63)),
    lambda r: repr(r.gauss(0, 1)),
    lambda r: f"{r.uniform(1, 9):.3f}",
    lambda r: f"{r.randrange(100)}.0",
]


def random_table(r):
    separator, width, cell = r.choice(",,,;;\t|"), r.randint(1, 4), r.choice(CELLS)
    height = r.choice([1, 2, 9, 9, 14, 14])
    width = 40 if height == 1 else width
    rows = [[cell(r) for _ in range(width)] for _ in range(height)]
    if separator != "," and r.random() < 0.3:
        rows = [[each.replace(".", ",") for each in row] for row in rows]
    head = r.choice(HEADS)
    if r.random() < 0.2:
        first, head = r.randrange(2), separator + r.choice(["{names}\n", "{numbers}\n"])
        rows = [[str(at), *row] for at, row in enumerate(rows, first)]
    for _ in range(r.choice([0, 0, 1, 1, 2])):
        row = r.choice(rows)
        at = r.randrange(len(row) + 1)
        row[at : at + (r.random() < 0.9)] = [r.choice(ODD)] * (r.random() < 0.95)
    start = r.choice([0, 0, 1])
    numbers = separator.join(str(start + at) for at in range(width))
    text = head.format(names=separator.join("x" * width), numbers=numbers)
    text += "\n".join(map(separator.join, rows)) + r.choice(["", "\n", "\n", "\n\n"])
    return text.replace("\n", r.choice(["\n", "\r\n"])).encode()


def outcome(read, source, dtype):
    notes = []
    try:
        array = read(source, dtype and np.dtype(dtype), notes.append)
    except BadInput as error:
        return str(error)
    return array.dtype, array.shape, array.tobytes(), notes


def test_both_readers_agree(monkeypatch):
    monkeypatch.setattr(tables, "_SAMPLE_BYTES", 24)
    r, accepted, sure = random.Random(1), 0, plain_tables._REFUSES_OVERFLOW
    for _ in range(ROUNDS):
        monkeypatch.setattr(plain_tables, "_BLOCK", r.choice([40, 100, 4096]))
        monkeypatch.setattr(plain_tables, "_REFUSES_OVERFLOW", r.choice([False, sure]))
        data, dtype = random_table(r), r.choice(TYPES)
        try:
            quick = outcome(tables._read_plain, io.BytesIO(data), dtype)
        except plain_tables.NotPlain:
            continue
        accepted += 1
        assert quick == outcome(tables._read_forgivingly, data, dtype), (data, dtype)
    assert accepted > ROUNDS // 8


@pytest.fixture
def read(tmp_path, monkeypatch):
    """With no forgiving reader to fall back on."""

    def read(text, dtype):
        (tmp_path / "x.csv").write_text(text)
        return tables.read_table(str(tmp_path / "x.csv"), np.dtype(dtype), print)

    monkeypatch.delattr(tables, "_read_forgivingly")
    return read


@pytest.mark.parametrize(
    "text",
    [
        "1.5,-2\n" * 1000,
        "x\ty\r\n" + "1.5\t-2\r\n" * 1000 + "\r\n",
        "1.5\n-2\n" * 1000,
        ", ".join(["1.5", "-2"] * 1000),
        "x;y\n" + "1,5;-2\n" * 1000,
        ",x,y\n" + "".join(f"{row},1.5,-2\n" for row in range(1000)),
        "0,1\n" + "1.5,-2.0\n" * 1000,
    ],
    ids=["matrix", "headed", "column", "row", "decimal commas", "indexed", "column numbers"],
)
def test_ordinary_files_need_no_forgiving(read, text):
    assert read(text, "f4").ravel().tolist() == [1.5, -2] * 1000


def test_long_integers_are_exact_and_floats_are_the_nearest(read):
    wanted = [2**64 - 1, 2**53 + 1, 2] * 300
    assert read("\n".join(map(str, wanted)), "u8").tolist() == wanted
    r = random.Random(2)
    texts = [f"0.{r.getrandbits(90)}" for _ in range(300)]
    assert read("\n".join(texts), "f8").tolist() == [float(Fraction(each)) for each in texts]


def test_only_a_table_that_needs_forgiving_has_the_lower_limit(read, monkeypatch):
    lower = limits.UNTIDY_TABLE_BYTES._replace(most=9000)
    monkeypatch.setattr(limits, "UNTIDY_TABLE_BYTES", lower)
    assert read("7,8\n" * 3000, "i4").shape == (3000, 2)
    with pytest.raises(LimitReached, match=lower.what):
        read("7,8\n" * 3000 + "(7),8\n", "i4")
