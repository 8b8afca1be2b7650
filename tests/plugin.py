"""The IR is verified after each pass, and on request native code is held to the interpreter."""

import pytest

from spirvm.engine import choice
from spirvm.ir.module import Module
from spirvm.ir.verifier import verify

Module.after_pass = verify


@pytest.fixture(autouse=True)
def auto_is_the_interpreter(request, monkeypatch):
    """Otherwise the engine under test would depend on the machine's speed."""
    if request.path.parent.name != "native":
        monkeypatch.setattr(choice, "_COMPILE_SECONDS", float("inf"))


def pytest_addoption(parser):
    parser.addoption("--both-engines", action="store_true", help="run each launch natively too")


def pytest_configure(config):
    if config.getoption("--both-engines"):
        from spirvm.engine.native.running import NativeKernel
        from tests.native.comparing import launch_on_both

        choice.Choice.set_up, NativeKernel.repeat = launch_on_both, lambda *_: False


def pytest_terminal_summary(terminalreporter, config):
    if config.getoption("--both-engines"):
        from tests.native.comparing import TALLY

        for reason, count in TALLY.most_common():
            terminalreporter.line(f"{count:7} {reason}")
