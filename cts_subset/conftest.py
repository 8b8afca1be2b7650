"""The suite's options, and the `device` fixture."""

import re
from collections.abc import Iterator
from pathlib import Path

import pytest

from cts_subset.harness.device import Device


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("cts_subset")
    group.addoption(
        "--device",
        metavar="SUBSTRING",
        help="test the PyOpenCL device whose platform or name contains this, instead of spirvm",
    )
    group.addoption(
        "--thorough", action="store_true", help="more inputs, vector widths and uniform operands"
    )
    group.addoption(
        "--save-modules", metavar="DIR", type=Path, help="write each test's assembly into DIR"
    )
    group.addoption(
        "--no-run", action="store_true", help="stop each test once it has written its first module"
    )


def _option(config: pytest.Config, name: str) -> object:
    # pytest registers the options only if this folder is among the first paths that it is given.
    return config.getoption(name, default=None)


class _Modules:
    """Sees each module on its way to the assembler."""

    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.test = "setup"
        self.count = 0

    def __call__(self, text: str) -> None:
        folder = _option(self.config, "--save-modules")
        if isinstance(folder, Path):
            folder.mkdir(parents=True, exist_ok=True)
            name = re.sub(r"[^\w.]+", "-", self.test).strip("-")
            self.count += 1
            (folder / f"{name}-{self.count}.spvasm").write_text(text)
        if _option(self.config, "--no-run"):
            pytest.skip("--no-run")


@pytest.fixture(scope="session")
def _modules(pytestconfig: pytest.Config) -> _Modules:
    return _Modules(pytestconfig)


@pytest.fixture(scope="session")
def device(pytestconfig: pytest.Config, _modules: _Modules) -> Device:
    name = _option(pytestconfig, "--device")
    return Device(None if name is None else str(name), _modules)


@pytest.fixture(scope="session")
def thorough(pytestconfig: pytest.Config) -> bool:
    return bool(_option(pytestconfig, "--thorough"))


@pytest.fixture(autouse=True)
def _no_findings(
    request: pytest.FixtureRequest, device: Device, _modules: _Modules
) -> Iterator[None]:
    _modules.test = request.node.nodeid.rpartition("/")[2]
    yield
    findings, device.findings[:] = list(device.findings), []
    if findings:
        pytest.fail("the device reported:\n" + "\n".join(findings[:5]), pytrace=False)
