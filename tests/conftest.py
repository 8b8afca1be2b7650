import os
from pathlib import Path

import pytest

from tests import support
from tests.catalogue.watching import pytest_runtest_call  # noqa: F401

# Compiled modules outlive a run, so that a rerun is quick. Child processes share them.
os.environ["SPIRVM_CACHE"] = str(Path(__file__).parents[1] / ".pytest_cache" / "spirvm")


@pytest.fixture(params=support.PRODUCERS)
def producer(request):
    return request.param


@pytest.fixture(params=support.LEVELS, ids=lambda level: f"O{level}")
def level(request):
    return request.param


@pytest.fixture(scope="session")
def compile_cl():
    return support.compile_cl


@pytest.fixture(scope="session")
def assemble():
    return support.assemble


@pytest.fixture(scope="session")
def run():
    return support.run


@pytest.fixture(scope="session")
def spirvm_command():
    return support.spirvm_command
