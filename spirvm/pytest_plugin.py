"""The `spirv` fixture. pytest imports this in every project, so it imports nothing more itself."""

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from spirvm.commands.fixture import Spirv


@pytest.fixture(scope="session")
def spirv() -> "Spirv":
    """Loads, checks and compares SPIR-V modules and OpenCL C files with spirvm."""
    from spirvm.commands.fixture import Spirv

    return Spirv()
