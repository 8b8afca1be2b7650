"""Replays mutated saved launches, of both versions, and those captured from a host."""

import io
import json
import random
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from spirvm.diagnostics.status import Status
from spirvm.runtime.capture.archive import HEADER
from tests.icd.capturing import SOURCE
from tests.support import ROOT, compile_cl
from tools.fuzz.campaign import Families, Target
from tools.fuzz.texts import assert_inert, command, damage

_LARGEST_SEED = 30_000  # bytes. The larger ones hold megabytes of zeros.
_SCRIPT = b"run\ninfo launch\nbacktrace full\nreverse-step\n"


def _seeds() -> Families:
    with tempfile.TemporaryDirectory() as folder:
        (module := Path(folder, "k.spv")).write_bytes(compile_cl(SOURCE, options=["-cl-std=CL2.0"]))
        flags = ["--capture", folder, "--denormals", "flush", "--local-memory", "128K"]
        host = [sys.executable, ROOT / "tests/icd/capturing.py", module]
        line = [sys.executable, ROOT / "cli.py", "exec", *flags, "--", *host]
        done = subprocess.run(line, capture_output=True, text=True)
        assert done.returncode == Status.UNDEFINED_BEHAVIOR, done.stderr
        captured = [path.read_bytes() for path in sorted(Path(folder).glob("*.launch"))]
    return {
        "captured": [each for each in captured if len(each) < _LARGEST_SEED],
        "saved": [path.read_bytes() for path in sorted(ROOT.glob("tests/**/*.launch"))],
    }


def _damaged_header(text: bytes, rng: random.Random) -> bytes:
    header = json.loads(text)
    for _ in range(rng.choice((1, 1, 1, 2))):
        damage(header, rng)
    return json.dumps(header).encode()


def _damaged_bytes(original: bytes, rng: random.Random) -> bytes:
    data, at = bytearray(original), rng.randrange(len(original))
    at = rng.choice([at, len(data) - 1 - at % 300])  # or in an archive's directory
    data[at] ^= 1 << rng.randrange(8)
    return bytes(data[:at] if rng.random() < 0.2 else data)


def mutate(seed: bytes, rng: random.Random) -> bytes:
    way = rng.random()
    if way < 0.15:
        return _damaged_bytes(seed, rng)
    if not zipfile.is_zipfile(io.BytesIO(seed)):
        return _damaged_header(seed, rng)
    with zipfile.ZipFile(io.BytesIO(seed)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    if way < 0.25:
        name = rng.choice([name for name, data in members.items() if data])
        members[name] = _damaged_bytes(members[name], rng)
    else:
        members[HEADER] = _damaged_header(members[HEADER], rng)
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def attempt(data: bytes, rng: random.Random) -> str:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "x.launch")).write_bytes(data)
        again = ["run", "--json", "--save-launch", Path(folder, "again.launch")]
        name, *flags = rng.choice((["run"], ["run"], again, ["trace"], ["diff"], ["debug"]))
        done = command(name, path, *flags, "--timeout", 0.2, given=_SCRIPT)
    assert_inert(done.stderr)
    return f"status {done.exit_code}"


TARGET = Target(_seeds, mutate, attempt, {"captured": 4})
