"""The pytest and lit examples of the manual, under the real programs."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from tests.support import ROOT
from tests.transcripts import files
from tests.verify.modules import module

FAILING = """
def test_invalid(spirv):
    spirv.check("invalid.spv")


def test_undefined(spirv):
    short = np.ones(3, np.float32)
    spirv.load("saxpy.spv").run("saxpy", 2, short, short.copy(), global_size=4)


def test_different(spirv):
    spirv.diff("one.spv", "two.spv")
"""
FIRST = """import sys


def test_nothing_heavy_is_imported():
    assert "spirvm.pytest_plugin" in sys.modules
    assert not {"numpy", "click", "frontends", "spirvm.engine"} & set(sys.modules)
"""


def example(page):
    return files((ROOT / "docs" / page).read_text())


def call(folder, *words, **variables):
    environment = os.environ | variables
    return subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True).stdout


def pytest_in(folder):
    """With the plugin that pyproject.toml declares, and no other."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    [plugin] = project["entry-points"]["pytest11"].values()
    variables = {"PYTHONPATH": str(ROOT), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return call(folder, sys.executable, "-m", "pytest", "-p", plugin, **variables)


def test_the_plugin_costs_other_projects_nothing(tmp_path):
    (tmp_path / "test_first.py").write_text(FIRST)
    assert " 1 passed" in pytest_in(tmp_path)


def test_the_fixture_passes_the_example_and_fails_with_reports(tmp_path):
    for name in ("saxpy.cl", "saxpy.spv"):
        shutil.copy(ROOT / "examples" / name, tmp_path)
    (tmp_path / "invalid.spv").write_bytes(module(body="%r = OpSConvert %int %zero"))
    (tmp_path / "one.spv").write_bytes(module(body="OpStore %p %Device"))
    (tmp_path / "two.spv").write_bytes(module(body="OpStore %p %Workgroup"))
    (tmp_path / "test_kernels.py").write_text(example("python.md")["test_kernels.py"] + FAILING)
    shown = pytest_in(tmp_path)
    assert " 3 failed, 2 passed" in shown, shown
    for words in ("equal widths", "error[out-of-bounds]", "AssertionError: differ"):
        assert words in shown


def test_lit_fails_the_example_with_a_wrong_kernel(tmp_path):
    """test_manual.py runs it with the right one."""
    (tmp_path / "suite").mkdir()
    for name, text in example("test-a-compiler.md").items():
        (tmp_path / name).write_text(text.replace("*=", "+="))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    shown = call(tmp_path, "lit", "-v", "suite", PATH=path)
    assert "FAIL: kernels :: square.cl" in shown and "[1] is 2, expected 1" in shown
