"""The installed command works away from the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest

import spirvm
from tests.support import ROOT

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-index", "--no-deps", "--no-build-isolation"]
SAXPY = ["run", ROOT / "examples/saxpy.spv", "--global", "4", "2", "arange:f32:4", "f32:1,1,1,1"]
ANSWER = "[1.0, 3.0, 5.0, 7.0]"
FIXTURE = f"""import sys


def test_the_entry_point_gives_the_fixture(spirv):
    assert "site" in sys.modules["spirvm"].__file__.split("/")
    spirv.check("{SAXPY[1]}")
    spirv.diff("{SAXPY[1]}", "{SAXPY[1]}")
"""


def call(*words, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the files that go into a build, as they are now."""
    folder = tmp_path_factory.mktemp("repository")
    for path in ROOT.iterdir():
        if path.name in ("spirvm", "extinst", "frontends", "tests"):
            built = shutil.ignore_patterns("__pycache__", "*.so")
            shutil.copytree(path, folder / path.name, ignore=built)
        elif path.is_file() and not path.name.startswith("."):
            shutil.copy(path, folder)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "All"]):
        call("git", *words, cwd=folder)
    return folder


def install_and_run(requirement, folder):
    site = folder / "site"
    call(*PIP, "install", *OFFLINE, "--no-compile", "--target", site, requirement)
    # No compiler is on this PATH.
    options = {"cwd": folder, "env": os.environ | {"PYTHONPATH": str(site), "PATH": str(folder)}}
    where = call(sys.executable, "-c", "import spirvm; print(spirvm.__file__)", **options)
    assert where.startswith(str(site))
    assert "--cl-device-info" in call(site / "bin/spirvm-offline-compiler", "--help", **options)
    return call(site / "bin/spirvm", *SAXPY, **options)


def test_a_wheel_holds_the_three_packages_and_runs(repository, tmp_path):
    call(*PIP, "wheel", *OFFLINE, "--wheel-dir", tmp_path, repository)
    [wheel] = tmp_path.glob(f"spirvm-{spirvm.__version__}-py3-none-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        top = {name.split("/")[0] for name in archive.namelist() if ".dist-info" not in name}
    assert top == {"spirvm", "extinst", "frontends"}
    assert ANSWER in install_and_run(wheel, tmp_path)
    (tmp_path / "test_fixture.py").write_text(FIXTURE)
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    pytest_line = [sys.executable, "-m", "pytest", "test_fixture.py"]
    assert " 1 passed" in call(*pytest_line, cwd=tmp_path, env=environment)


def test_a_git_url_installs_and_runs(repository, tmp_path):
    assert ANSWER in install_and_run(f"git+{repository.as_uri()}", tmp_path)


def test_the_checkout_runs_without_installing(tmp_path):
    assert ANSWER in call(sys.executable, ROOT / "cli.py", *SAXPY, cwd=tmp_path)


def test_the_python_example_runs_without_the_front_ends():
    script = ROOT / "examples/short_form.py"
    blocked = "import runpy, sys; sys.modules['frontends'] = None; runpy.run_path(sys.argv[1])"
    printed = call(sys.executable, "-c", blocked, script, cwd=ROOT)
    assert printed == "[ 1.  3.  5.  7.  9. 11. 13. 15.]\ndata-race at lines (4, 5)\n"
