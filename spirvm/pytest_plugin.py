"""The `spirv` fixture, and the findings of tests that passed.

pytest imports this in every project, so it imports nothing more of spirvm itself.
"""

import os
import re
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from spirvm.commands.fixture import Spirv

_FINDING = re.compile(r"^error\[[a-z-]+\]: .*\n(?:  .*\n)*?  test: .*\n(?:  .*\n)*", re.MULTILINE)


@pytest.fixture(scope="session")
def spirv() -> "Spirv":
    """Loads, checks and compares SPIR-V modules and OpenCL C files with spirvm."""
    from spirvm.commands.fixture import Spirv

    return Spirv()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("spirvm_summary", "Show the findings of tests that pass.", "bool", True)


def pytest_terminal_summary(terminalreporter: "pytest.TerminalReporter") -> None:
    """pytest shows only the output of tests that failed. Reading reports works with xdist too."""
    if "_SPIRVM_TALLY" in os.environ:  # `spirvm exec` shows them
        return
    if not terminalreporter.config.getini("spirvm_summary"):
        return
    every = [each for reports in terminalreporter.stats.values() for each in reports]
    reports = [each for each in every if isinstance(each, pytest.TestReport)]
    failed = {report.nodeid for report in reports if report.failed}
    captured = (report.capstderr for report in reports if report.nodeid not in failed)
    if found := dict.fromkeys(text for output in captured for text in _FINDING.findall(output)):
        terminalreporter.section("spirvm: undefined behaviour in tests that did not fail", red=True)
        terminalreporter.write("\n".join(found))
