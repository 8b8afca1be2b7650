"""The IR is verified after each pass, and on request native code is held to the interpreter."""

from spirvm.ir.module import Module
from spirvm.ir.verifier import verify

Module.after_pass = verify


def pytest_addoption(parser):
    parser.addoption("--both-engines", action="store_true", help="run each launch natively too")


def pytest_configure(config):
    if config.getoption("--both-engines"):
        from spirvm.engine.choice import Choice
        from tests.native.comparing import launch_on_both

        Choice.launch, Choice.repeat = launch_on_both, lambda *_: None


def pytest_terminal_summary(terminalreporter, config):
    if config.getoption("--both-engines"):
        from tests.native.comparing import TALLY

        for reason, count in TALLY.most_common():
            terminalreporter.line(f"{count:7} {reason}")
