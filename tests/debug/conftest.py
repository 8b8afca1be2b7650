import pytest

import frontends
from tests.debug.debugging import Debugger
from tests.support import compile_cl


@pytest.fixture
def debug():
    opened = []

    def debug(source, *arguments, flags=("-g",), level=0, producer="translator", **launch):
        standard = launch.pop("standard", "CL3.0")
        module = compile_cl(source, producer, level, options=flags, standard=standard)
        opened.append(Debugger(module, *arguments, **launch))
        return opened[-1]

    yield debug
    for each in opened:
        each.session.close()


@pytest.fixture
def built(tmp_path, monkeypatch):
    """Writes k.cl and k.spv to the current folder."""
    monkeypatch.chdir(tmp_path)

    def built(source, producer="translator"):
        (tmp_path / "k.cl").write_text(source)
        settings = frontends.Settings(options=["-g"] * (producer == "translator"))
        compiled = frontends.compile_file("k.cl", settings, frontends.find_producer(producer))
        (tmp_path / "k.spv").write_bytes(compiled.module)

    return built
