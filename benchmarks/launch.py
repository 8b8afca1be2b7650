"""A workload: a launch, and the answer that NumPy gives."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import numpy as np

SUITES = ("workloads", "further", "images")
FILL = "kernel void k(global uchar *x) { size_t i = get_global_id(0); x[i] = i % 251; }"


@dataclass
class Launch:
    global_size: tuple[int, ...]
    local_size: tuple[int, ...]
    args: list  # an array is a buffer, a NumPy scalar a value, an int the bytes of a local buffer
    output: int  # the argument that holds the result
    answer: np.ndarray
    images: tuple[int, ...] = ()  # the arguments that are RGBA images of UNORM_INT8 or FLOAT

    def is_right(self, result):
        got, want = result.ravel(), self.answer.ravel()
        if got.dtype.kind != "f":
            return bool((got == want).all())
        rtol = 1e-4 if got.itemsize == 4 else 1e-11
        return bool(np.allclose(got, want, rtol=rtol, atol=rtol / 10 * abs(want).max()))


def seeded():
    """A workload's inputs do not depend on which others ran before it."""
    return np.random.default_rng(31)


def source_of(suite):
    return Path(__file__).with_name(suite) / "kernels.cl"


def makers_of(suite):
    """By kernel name, the functions that make each Launch."""
    return {make.__name__: make for make in import_module(f"benchmarks.{suite}.workloads").ALL}
