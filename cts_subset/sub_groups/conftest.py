import pytest

from cts_subset.harness import types as t
from cts_subset.harness.collectives import Collectives

SIZES = (0, 1, 2, 4, 8, 16, 32, 64, 128)


@pytest.fixture(params=SIZES, ids=lambda size: f"size {size or 'default'}")
def width(request):
    return request.param


@pytest.fixture
def types(device, thorough, width):
    """Every scalar type at the default size, and the types in turn at the others."""
    chosen = [*t.SIGNED, *t.UNSIGNED, *t.FLOATS]
    if width and not thorough:
        turn = SIZES.index(width)
        chosen = [t.SIGNED[turn % 4], t.UNSIGNED[(turn + 1) % 4], t.FLOATS[turn % 3]]
    return [type for type in chosen if device.supports(*type.capabilities)]


@pytest.fixture
def collectives(device, width):
    """Starts a kernel whose work-groups end in a partial sub-group, unless `whole`."""

    def start(*capabilities, whole=False):
        full = 64 if width == 0 else width * (1 if width > 16 else 3)
        local_size = full if whole else full + (width // 2 + 1 if width > 2 else 5)
        return Collectives(device, *capabilities, local_size=local_size, width=width)

    return start
