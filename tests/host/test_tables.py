import numpy as np
import pytest

from spirvm.host.errors import BadInput
from spirvm.host.tables import read_table

WANTED = [[1.5, -2.0], [1234.25, 0.125]]


@pytest.fixture
def read(tmp_path):
    def read(data, dtype="f4"):
        path = tmp_path / "x.csv"
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return read_table(str(path), dtype and np.dtype(dtype), read.notes.append)

    read.notes = []
    return read


@pytest.mark.parametrize(
    "data",
    [
        "1.5,-2\n1234.25,0.125\n",
        "\ufeff1.5,-2\r\n1234.25,0.125",
        "1.5,-2\r1234.25,0.125\r\r",
        "x;y\n1,5;-2\n1.234,25;0,125\n",
        "sep=;\n1,5;-2\n1 234,25;1,25E-01\n",
        "x\ty\r\n1.5\t-2\r\n1234.25\t0.125\r\n".encode("utf-16"),
        "Größe; in µm\n\nx,y,\n1.5,-2,\n,,\n1234.25,0.125,\n".encode("cp1252"),
        '"1.5", "(2)"\n"1,234.25", "0.125"\n',
        "# a comment, 2026\n1.5,\u22122\n1234.25,.125\n",
        ",a,b\n0,1.5,-2\n1,1234.25,0.125\n",
        'Title\n""\nx,y\r\r\n1.5,-2\r\r\n1234.25,0.125\r\r\n',
        ",0,1\n0,1.5,-2\n1,1234.25,0.125\n",
        "\ufeff\ufeff1.5,-2\n\ufeff1234.25,\u200b0.125\n",
        b"\xef\xbb\xbf1.5,-2\n1234.25,0.125\n# caf\xe9\n",
        "1.5\t,-2\n1234.25,\t0.125\n",
    ],
)
def test_a_spreadsheets_file_reads_as_the_clean_one(read, data):
    assert read(data).tolist() == WANTED


@pytest.mark.parametrize(
    ("data", "dtype", "reason"),
    [
        ("", "f4", "no numbers"),
        ("x,y\n", "f4", "no numbers"),
        ("1,2\n3,\n5,6\n", "f4", "line 2, column 2: the cell is empty"),
        ("1,2\n3\n5,6\n", "f4", "line 2 has 1 of 2"),
        ("1,two\n3,4\n", "f4", "line 1, column 2: 'two'"),
        ("#DIV/0!\n1\n", "f4", "line 1, column 1"),
        ("1\n\n3\n", "f4", "line 2 has no value"),
        ('x\n""\n3\n', "f4", "line 2, column 1: the cell is empty"),
        ("x\nabout 2\n3\n", "f4", "line 2: 'about 2'"),
        ("x\n1,5\n2,25\n", "f4", "decimal comma, or two numbers"),
        ("\u20135\n6\n7\n", "f4", "line 1, column 1"),
        ("<5,<6\n7,8\n", "f4", "line 1, column 1: '<5'"),
        ("100 200\n300 400\n", "i4", "'100 200' may be one number or several"),
        ('""\n,5\n,6\n', "f4", "line 1 has 0 of 1"),
        ("1.2x\n3\n", "f4", "line 1, column 1"),
        ('"1,234"\n"5,678"\n', "f4", "decimal mark or a thousands separator"),
        ("1;2,5\n3;4.5\n", "f4", "line 2, column 2"),
        ("1\n2.5\n", "i4", "line 2, column 1: '2.5' does not fit in i32"),
        ("256\n", "u1", "does not fit in u8"),
        ("1e39\n", "f4", "does not fit in f32"),
        (b"PK\x03\x04\0\0", "f4", "not a text file"),
    ],
)
def test_a_doubtful_table_is_refused(read, data, dtype, reason):
    with pytest.raises(BadInput, match=reason):
        read(data, dtype)


def test_long_integers_never_pass_through_a_double(read):
    assert read("18446744073709551615\n2.0\n", "u8").tolist() == [2**64 - 1, 2]


def test_without_a_type_the_numbers_decide(read):
    assert read("1,2", None).dtype == np.int32
    assert read("1,2.0", None).dtype == np.float32


@pytest.mark.parametrize(
    ("data", "wanted", "note"),
    [
        ("0,1,2\n1.5,2.0,1e-05\n", [1.5, 2, 1e-5], "skipped"),
        ("Results\n\n0;1\n1,5;2,5\n", [1.5, 2.5], "skipped"),
        ("0,1\n7,8\n", [0, 1, 7, 8], "read as data"),
        ("0\n1.5\n2.5\n", [0, 1.5, 2.5], "read as data"),
        ("1,2\n1.5,2.5\n", [1, 2, 1.5, 2.5], "read as data"),
        ("x,y\n0,1\n1.5,2.5\n", [0, 1, 1.5, 2.5], None),
        (",0,1\n0,0,1\n1,1.5,2.5\n", [0, 1, 1.5, 2.5], None),
        ("0.0,1\n1.5,2.5\n", [0, 1, 1.5, 2.5], None),
        ("#0,1\n7,8\n", [7, 8], None),
        ("1,2\n3,4\n", [1, 2, 3, 4], None),
        ("about 1.5\n2.5\n", [2.5], "ends in a number"),
        ("x,y,z\n1.5,,2.5\n", [1.5, 2.5], "'y' has no values"),
        ("0,1,2\n", [0, 1, 2], None),
        (",a\n3,1.5\n7,2.5\n", [1.5, 2.5], "skipped as an index"),
        (",0\n1,1.5\n0,2.5\n", [1.5, 2.5], "skipped as an index"),
        (",a\n0.5,1.5\n1.0,2.5\n", [0.5, 1.5, 1, 2.5], "no heading, and is read as data"),
        ("100\u00a0200\n300\u202f400\n", [100200, 300400], None),
        ("5\n1 234\n", [5, 1234], None),
        ("1;2\n3,5;4\n5,5\n", [1, 2, 3.5, 4, 5.5], None),
    ],
)
def test_what_can_be_read_in_two_ways_is_never_read_in_silence(read, data, wanted, note):
    assert read(data, "f8").ravel().tolist() == wanted
    assert [note in text for text in read.notes] == ([True] if note else [])


def test_a_comment_in_a_single_column_is_no_missing_value(read):
    assert read("1.5\n# measured again\n// twice\n2.5\n").tolist() == [1.5, 2.5]
    with pytest.raises(BadInput, match="line 3 has no value"):
        read("1.5\n# measured again\n\n2.5\n")
