import shutil

import pytest

from tests.support import ROOT, compile_cl


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The current folder, which holds the example modules."""
    for module in (ROOT / "examples").glob("*.spv"):
        shutil.copy(module, tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def module(folder):
    """Compiles a source to k.spv."""

    def module(source, **options):
        (folder / "k.spv").write_bytes(compile_cl(source, **options))
        return "k.spv"

    return module
