import numpy as np
import pytest


@pytest.fixture(autouse=True)
def _quiet_floating_point():
    """extinst leaves NumPy's floating-point warnings to its caller."""
    with np.errstate(all="ignore"):
        yield
