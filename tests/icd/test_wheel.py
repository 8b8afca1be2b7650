"""The examples, against a wheel that is installed in a venv of its own."""

import os
import shutil
import site
import subprocess
import sys
import venv
import zipfile

from tests.support import ROOT

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-index", "--no-deps", "--no-build-isolation"]


def wheel_of(tmp_path, **variables):
    source = tmp_path / "source"
    for name in ("spirvm", "extinst", "frontends"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for path in ROOT.iterdir():
        if path.is_file():
            shutil.copy(path, source)
    command = [*PIP, "wheel", *OFFLINE, "--wheel-dir", tmp_path, source]
    subprocess.run(command, check=True, env=os.environ | variables)
    [wheel] = tmp_path.glob("*.whl")
    return wheel


def test_both_examples_run_with_no_compiler_at_hand(tmp_path, build_c):
    home = tmp_path / "a venv"
    venv.create(home, symlinks=True)
    python = home / "bin/python"
    subprocess.run(
        [*PIP, "--python", python, "install", *OFFLINE, "--no-compile", wheel_of(tmp_path)],
        check=True,
        env={},
    )
    [packages] = home.glob("lib/python*/site-packages")
    (packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))
    examples = ROOT / "examples"
    for host in (
        [build_c(examples / "c_host.c"), examples / "saxpy.spv"],
        [python, examples / "pyopencl_host.py"],
    ):
        done = subprocess.run(
            [python, "-m", "spirvm", "exec", "--", *host],
            capture_output=True,
            text=True,
            cwd=home,
            env={"PATH": str(home / "bin"), "HOME": str(tmp_path)},
        )
        assert (done.returncode, done.stdout, done.stderr) == (0, "1 3 5 7\n", "")


def test_a_wheel_builds_without_a_c_compiler(tmp_path):
    with zipfile.ZipFile(wheel_of(tmp_path, CC=str(tmp_path / "missing"))) as wheel:
        shims = [name for name in wheel.namelist() if "shim" in name]
    assert shims == ["spirvm/icd/shim.c"]
