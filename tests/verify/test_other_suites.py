"""The pytest and lit examples of the manual, under the real programs."""

import os
import re
import shutil
import subprocess
import sys
import tomllib

from tests.support import ROOT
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


def example(language):
    name, heading = (
        ("python", "pytest") if language == "python" else ("test-a-compiler", "LLVM lit")
    )
    section = (ROOT / f"docs/{name}.md").read_text().partition(f"## {heading}\n")[2]
    text = re.search(rf"^```{language}\n(.*?)^```", section, re.MULTILINE | re.DOTALL)[1]
    return text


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
    (tmp_path / "test_kernels.py").write_text(example("python") + FAILING)
    shown = pytest_in(tmp_path)
    assert " 3 failed, 2 passed" in shown, shown
    for words in ("equal widths", "error[out-of-bounds]", "AssertionError: differ"):
        assert words in shown


def test_lit_passes_the_example_and_fails_a_wrong_kernel(tmp_path):
    (tmp_path / "lit.cfg.py").write_text(example("py"))
    (tmp_path / "right.cl").write_text(example("c"))
    (tmp_path / "wrong.cl").write_text(example("c").replace("*=", "+="))
    (tmp_path / "spirvm").write_text(f'#!/bin/sh\nexec "{sys.executable}" "{ROOT}/cli.py" "$@"\n')
    (tmp_path / "spirvm").chmod(0o755)
    lit = [sys.executable, "-c", "import lit.main; lit.main.main()", "-v", "-j1", "."]
    shown = call(tmp_path, *lit, PATH=f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    assert "PASS: kernels :: right.cl" in shown and "FAIL: kernels :: wrong.cl" in shown
    assert "[1] is 2, expected 1" in shown
