"""What needs DPC++, which is too large for the ordinary tests.

    python -m tools.sycl programs [NAME...]   build tests/sycl/programs at -O0 and -O2, and run them
    python -m tools.sycl guide                follow the SYCL step of docs/check-an-application.md
    python -m tools.sycl dpnp                 compare dpnp's operations with NumPy's
    python -m tools.sycl modules [NAME...]    rebuild the modules in tests/sycl

DPC++ and dpnp, 3 GB each, are installed in build/sycl unless --dpcpp and --dpnp say where they are.
"""

import argparse
import json
import lzma
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

from tests.transcripts import commands, follow, split_at_sycl

ROOT = Path(__file__).absolute().parents[1]
TESTS, BUILD = ROOT / "tests/sycl", ROOT / "build/sycl"
PROGRAMS = TESTS / "programs"
DPCPP, DPNP = "dpcpp_impl_linux-64=2025.3.2", "dpnp==0.20.0"
LEVELS = ("-O0", "-O2")
MODULES = {
    "O0": ["-O0"],
    "O2": ["-O2"],
    "O2-g": ["-O2", "-g", "-DSMALL"],
}
_SECONDS = 600
_COMMAND_LINE = re.compile(rb"--driver-mode=[^\0]*")


class Case(NamedTuple):
    """One run. The findings must name each line of the program that is marked `// fault`."""

    program: str
    arguments: Sequence[str] = ()
    options: Sequence[str] = ()  # of `spirvm exec`
    prints: Sequence[str] = ()
    findings: Sequence[str] = ()  # their kinds


def installed_dpcpp(prefix: Path) -> Path:
    if not (prefix / "bin/icpx").exists():
        conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
        if not conda:
            sys.exit("DPC++ comes from conda-forge: install micromamba, or give --dpcpp")
        channel = ["--override-channels", "-c", "conda-forge"]
        subprocess.run([conda, "create", "--yes", "--prefix", prefix, *channel, DPCPP], check=True)
    return prefix


def installed_dpnp(venv: Path) -> Path:
    python = venv / "bin/python"
    if not any(venv.glob("lib/*/site-packages/dpnp")):
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", DPNP], check=True)
    return python


def build(dpcpp: Path, source: Path, level: str, folder: Path) -> Path:
    binary = folder / f"{source.stem}.{level[1:]}"
    if not binary.exists() or binary.stat().st_mtime < source.stat().st_mtime:
        folder.mkdir(parents=True, exist_ok=True)
        flags = ["-fsycl", "-g", level, f"-Wl,-rpath,{dpcpp / 'lib'}"]
        subprocess.run([dpcpp / "bin/icpx", *flags, source, "-o", binary], check=True)
    return binary


def execute(options: Sequence[str], *command: str | Path) -> subprocess.CompletedProcess[str]:
    words = [sys.executable, "-m", "spirvm", "exec", *options, "--", *command]
    return subprocess.run(words, capture_output=True, text=True, timeout=_SECONDS)


def problems(case: Case, source: Path, done: subprocess.CompletedProcess[str]) -> Iterator[str]:
    if done.returncode != (3 if case.findings else 0):
        yield f"the status is {done.returncode}"
    yield from (f"it does not print {t!r}" for t in case.prints if t not in done.stdout.split("\n"))
    found = re.findall(r"^error\[([\w-]+)\]", done.stderr, re.MULTILINE)
    if Counter(found) != Counter(case.findings):
        yield f"the findings are {found}"
    for number, line in enumerate(source.read_text().split("\n"), 1):
        if "// fault" in line and f"{source.name}:{number} " not in done.stderr:
            yield f"no finding names line {number}"


def run_programs(dpcpp: Path, names: Sequence[str], folder: Path) -> int:
    cases = [Case(**case) for case in json.loads((PROGRAMS / "cases.json").read_text())]
    if unknown := set(names) - {case.program for case in cases}:
        sys.exit(f"there is no program {min(unknown)}")
    failed = 0
    for case in (case for case in cases if not names or case.program in names):
        source = PROGRAMS / f"{case.program}.cpp"
        for level in LEVELS:
            done = execute(case.options, build(dpcpp, source, level, folder), *case.arguments)
            wrong = "; ".join(problems(case, source, done))
            title = " ".join([*case.options, case.program, *case.arguments, level])
            print(f"{title}: {wrong}\n{done.stderr}" if wrong else f"{title}: ok", flush=True)
            failed += bool(wrong)
    return failed


def run_guide(dpcpp: Path) -> int:
    _, section = split_at_sycl((ROOT / "docs/check-an-application.md").read_text())
    if not commands(section):
        sys.exit("the guide has no SYCL step")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("dpcpp").symlink_to(dpcpp)
        Path("examples").symlink_to(ROOT / "examples")
        wrong = "\n".join(follow(section))
    print(f"the guide: {wrong or 'ok'}")
    return bool(wrong)


def run_dpnp(python: Path) -> int:
    done = execute((), python, PROGRAMS / "dpnp_operations.py")
    print(f"{done.stderr}{len(done.stdout.split())} operations agree with NumPy")
    return done.returncode


def rebuild_modules(dpcpp: Path, names: Sequence[str]) -> None:
    """As a shared library, since only linking brings in the device's C library."""
    paths = [f"-ffile-prefix-map={dpcpp}=/dpcpp", f"-ffile-prefix-map={TESTS}=tests/sycl"]
    flags = ["-fsycl", "-fsycl-device-code-split=off", "-shared", "-fPIC", *paths]
    for name in names or MODULES:
        with tempfile.TemporaryDirectory() as folder:
            output = [f"-save-offload-code={folder}", "-o", f"{folder}/kernels.so"]
            source = ["-fdebug-compilation-dir=.", TESTS / "kernels.cpp"]
            subprocess.run(
                [dpcpp / "bin/icpx", *flags, *MODULES[name], *source, *output], check=True
            )
            [module] = Path(folder).glob("*.spv")
            # Debug information always holds the command line, with this machine's paths.
            code = _COMMAND_LINE.sub(lambda line: b" " * len(line[0]), module.read_bytes())
            (TESTS / f"kernels.{name}.spv.xz").write_bytes(lzma.compress(code))


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("task", choices=("programs", "guide", "dpnp", "modules"))
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--dpcpp", type=Path, default=BUILD / "dpcpp")
    parser.add_argument("--dpnp", type=Path, default=BUILD / "dpnp")
    parser.add_argument("--binaries", type=Path, default=BUILD / "bin", help="where they are kept")
    given = parser.parse_args()
    if given.task == "dpnp":
        return run_dpnp(installed_dpnp(given.dpnp.absolute()))
    dpcpp = installed_dpcpp(given.dpcpp.absolute())
    if given.task == "guide":
        return run_guide(dpcpp)
    if given.task == "programs":
        failed = run_programs(dpcpp, given.names, given.binaries.absolute())
        return min(failed + (0 if given.names else run_guide(dpcpp)), 1)
    if unknown := set(given.names) - MODULES.keys():
        parser.error(f"there is no module {min(unknown)}")
    rebuild_modules(dpcpp, given.names)
    return 0


if __name__ == "__main__":
    sys.exit(main())
