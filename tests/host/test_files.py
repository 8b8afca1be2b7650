import errno
import io
import os

import numpy as np
import pytest

from spirvm.host import files
from spirvm.host.errors import BadInput
from spirvm.host.tables import read_table

MATRIX = np.arange(6, dtype=np.float32).reshape(2, 3) / 7


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f4", ">f4", [("a", ">f4"), ("b", "<f4")]])
def test_any_npy_gives_the_bytes_of_a_clean_one(tmp_path, order, dtype):
    np.save(tmp_path / "x.npy", MATRIX.astype(dtype, order))
    wanted = MATRIX.repeat(np.dtype(dtype).itemsize // 4)
    assert bytes(files.read_npy(str(tmp_path / "x.npy")).data) == wanted.tobytes()


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "not a .npy"),
        (npy(MATRIX).replace(b"{", b"("), "header is damaged"),
        (npy(MATRIX)[:-1], "truncated"),
        (npy(MATRIX).replace(b"(2, 3), }" + b" " * 12, b"(2, 3000000000000), }"), "truncated"),
        (npy(np.array([{}])), "pickled"),
        (npy(np.array(["text"])), "not numbers"),
    ],
    ids=range(6),
)
def test_a_bad_npy_is_refused(tmp_path, data, reason):
    (tmp_path / "x.npy").write_bytes(data)
    with pytest.raises(BadInput, match=reason):
        files.read_npy(str(tmp_path / "x.npy"))


def test_each_format_keeps_every_bit(tmp_path):
    for name in ("x.npy", "x.csv", "x.bin"):
        files.write_array(str(tmp_path / name), MATRIX)
    assert np.array_equal(np.load(tmp_path / "x.npy"), MATRIX)
    assert np.array_equal(read_table(str(tmp_path / "x.csv"), MATRIX.dtype, print), MATRIX)
    assert (tmp_path / "x.bin").read_bytes() == MATRIX.tobytes()


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "full")])
def test_a_write_that_is_cut_short_leaves_the_earlier_file(tmp_path, error):
    (path := tmp_path / "x.npy").write_bytes(b"earlier")
    with pytest.raises(type(error)), files.replacing(str(path)) as file:
        file.write(b"half")
        raise error
    assert path.read_bytes() == b"earlier"
    assert os.listdir(tmp_path) == ["x.npy"]


def test_saving_keeps_a_link_and_the_files_mode(tmp_path):
    (real := tmp_path / "real.bin").touch(0o600)
    (link := tmp_path / "link.bin").symlink_to(real)
    files.write_array(str(link), MATRIX)
    assert link.is_symlink()
    assert (real.read_bytes(), real.stat().st_mode & 0o777) == (MATRIX.tobytes(), 0o600)
