"""The processor's fused multiply-add, reached through NumPy's complex multiplication.

The real part of (a + ci)(b - i) is a*b + c, and where the processor can, NumPy computes it
with one fused instruction. NumPy does not promise that. So it is probed once at every length
of loop tail, and each call carries a witness lane whose answer shows whether it was fused.
"""

from functools import cache

import numpy as np

from extinst.arrays import Array

_CHUNK = 8192  # lanes at a time, so that the workspace stays in the processor's cache
_PROBED_LANES = 40  # more than two of the widest unrolled loop


class _Workspace:
    """The complex operands and product. Element 0 is the witness; the lanes follow."""

    def __init__(self, dtype: np.dtype) -> None:
        self._rows = np.empty((3, _CHUNK + 8), f"c{2 * dtype.itemsize}")
        epsilon = float(np.finfo(dtype).eps)
        self._rows[0, 0] = complex(1 + epsilon, -1)
        self._rows[1] = complex(1 - epsilon, -1)
        self._witness = -epsilon * epsilon  # 0 if the product is rounded first
        self._resize(1)

    def _resize(self, lanes: int) -> None:
        self._lanes = lanes
        rows, end = self._rows, lanes + 1
        self._left, self._right, self._product = rows[0, :end], rows[1, :end], rows[2, :end]
        self._a, self._c = self._left.real[1:], self._left.imag[1:]
        self._b, self._result = self._right.real[1:], self._product.real[1:]

    def fill(self, out: Array, a: Array, b: Array, c: Array) -> bool:
        """Compute at most a chunk of lanes into `out`, and say whether they were fused."""
        if len(out) != self._lanes:
            self._resize(len(out))
        self._a[...] = a
        self._b[...] = b
        self._c[...] = c
        np.multiply(self._left, self._right, self._product)
        out[...] = self._result
        fused: bool = self._product.item(0).real == self._witness
        return fused


@cache
def _idle_workspaces(dtype: np.dtype) -> list[_Workspace] | None:
    """A pool from which threads take one each, or None if this NumPy does not fuse."""
    workspace, epsilon = _Workspace(dtype), np.finfo(dtype).eps
    a, b, c = (np.array([value], dtype) for value in (1 + epsilon, 1 - epsilon, -1))
    for lanes in range(1, _PROBED_LANES):
        out = np.empty(lanes, dtype)
        if not workspace.fill(out, a, b, c) or np.count_nonzero(out) != lanes:
            return None
    return [workspace]


def hardware_fma(a: Array, b: Array, c: Array) -> Array | None:
    """a*b + c on floats or doubles, rounded once, or None if the processor did not fuse it."""
    dtype = a.dtype
    idle = _idle_workspaces(dtype)
    if idle is None:
        return None
    try:
        workspace = idle.pop()
    except IndexError:
        workspace = _Workspace(dtype)
    lanes = len(a) if len(a) != 1 else len(b) if len(b) != 1 else len(c)
    result = np.empty(lanes, dtype)
    if lanes <= _CHUNK:
        fused = workspace.fill(result, a, b, c)
    else:
        fused = all(
            workspace.fill(*[x if len(x) == 1 else x[at : at + _CHUNK] for x in (result, a, b, c)])
            for at in range(0, lanes, _CHUNK)
        )
    idle.append(workspace)
    return result if fused else None
