"""The modules that are mutated, in families."""

import lzma
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import frontends
from frontends.programs import ToolFailed
from tests.ir.debugging import SETS, translated
from tests.support import ROOT, compile_cl

_LARGEST_TEXT = 6000  # of assembly. The larger tests of cts_subset only repeat one instruction.


def _files(pattern: str, *folders: str) -> list[Path]:
    return sorted(path for folder in folders for path in (ROOT / folder).rglob(pattern))


def compiled(*folders: str) -> Iterator[bytes]:
    yield from (frontends.assemble(path.read_text()) for path in _files("*.spvasm", *folders))
    for path in _files("*.cl", *folders):
        for producer, level in (("translator", 0), ("backend", 2)):
            with suppress(ToolFailed):  # not every producer takes every kernel
                yield compile_cl(path.read_text(), producer, level, lines=False)


def _with_debug_records() -> Iterator[bytes]:
    """Most of these kernels have a finding, whose report reads the records."""
    for number, path in enumerate(_files("*.cl", "tests/checks/faults", "examples")):
        with suppress(ToolFailed):
            yield translated(path.read_text(), SETS[number % len(SETS)], 2 * (number % 3 > 0))


def _of_cts_subset() -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as folder:
        saving = ["pytest", "-q", "cts_subset", "--no-run", "--save-modules", folder]
        subprocess.run([sys.executable, "-m", *saving], cwd=ROOT, check=True, capture_output=True)
        texts = {path.name: path.read_text() for path in sorted(Path(folder).iterdir())}
    return {
        name: frontends.assemble(text, "spv1.6")
        for name, text in texts.items()
        if len(text) < _LARGEST_TEXT or name.startswith("test_extensions")
    }


def families() -> dict[str, list[bytes]]:
    tested = _of_cts_subset()
    extensions = [tested.pop(name) for name in [*tested] if name.startswith("test_extensions")]
    return {
        "compiled": [*compiled("tests", "examples", "docs")],
        "debug": [*_with_debug_records()],
        "extensions": extensions,
        "instructions": [*tested.values()],
        "producers": [path.read_bytes() for path in _files("*.spv", "tests/producers")],
        "sycl": [lzma.decompress(path.read_bytes()) for path in _files("*.spv.xz", "tests/sycl")],
    }
