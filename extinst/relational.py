"""Instructions that choose bits or components: bitselect, select and the shuffles."""

import numpy as np

from extinst.arrays import Array, Vector, as_signed, as_unsigned
from extinst.signature import ANY_TERNARY, SELECT, SHUFFLE, SHUFFLE2
from extinst.table import Form, std


@std("bitselect", ANY_TERNARY)
def bitselect(a: Array, b: Array, c: Array) -> Array:
    first = as_unsigned(a)
    bits: Array = first ^ ((first ^ as_unsigned(b)) & as_unsigned(c))
    return bits.view(a.dtype)


@std("select", SELECT, form=Form.VECTOR)
def select(a: Vector, b: Vector, c: Vector) -> Vector:
    """A scalar condition is true if it is not zero, a vector's if its top bit is set."""
    if len(c) == 1:
        return (np.where(c[0] != 0, b[0], a[0]),)
    return tuple(np.where(as_signed(z) < 0, y, x) for x, y, z in zip(a, b, c, strict=True))


@std("shuffle", SHUFFLE, form=Form.VECTOR)
def shuffle(x: Vector, mask: Vector) -> Vector:
    indices = [component & (len(x) - 1) for component in mask]
    if all(len(index) == 1 for index in indices):
        return tuple(x[index[0]] for index in indices)
    rows = np.stack(np.broadcast_arrays(*x))
    lanes = np.arange(rows.shape[1])
    return tuple(rows[index, lanes] for index in indices)


@std("shuffle2", SHUFFLE2, form=Form.VECTOR)
def shuffle2(x: Vector, y: Vector, mask: Vector) -> Vector:
    return shuffle((*x, *y), mask)
