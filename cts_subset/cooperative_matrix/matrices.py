"""A kernel in which each of two groups works on matrices of its own."""

from functools import cache

import numpy as np

from cts_subset.harness import Module
from cts_subset.harness import types as t
from cts_subset.harness.builder import SUBGROUP, WORKGROUP
from cts_subset.harness.types import Constant, u32

A, B, ACCUMULATOR = range(3)
ROW_MAJOR, COLUMN_MAJOR = range(2)


@cache
def matrix(element, scope, rows, columns, use):
    sizes = (Constant(u32, each) for each in (rows, columns, use))
    return t.Opaque("TypeCooperativeMatrixKHR", element, scope, *sizes)


class Matrices:
    """The groups are sub-groups of `width`, or with None, work-groups of 20."""

    def __init__(self, width):
        self.module = Module("CooperativeMatrixKHR", "Groups", "SubgroupDispatch")
        self.k, self.arguments = self.module.kernel("test"), []
        if width:
            self.k.mode("SubgroupSize", width)
            self.scope, self.group = SUBGROUP, self.k.builtin("SubgroupId")
        else:
            self.scope, self.group = WORKGROUP, self.k.group_id()
        self.items, self.local_size = (2 * width, 2 * width) if width else (40, 20)

    def type(self, element, shape, use=ACCUMULATOR):
        return matrix(
            element.unsigned if isinstance(element, t.Int) else element, self.scope, *shape, use
        )

    def own(self, element, array):
        """A pointer to the group's half of a buffer."""
        self.arguments.append(array)
        return self.k.at(self.k.parameter(t.global_(element)), self.group * array[0].size)

    def load(self, element, array, use=ACCUMULATOR):
        of, stride = self.type(element, array.shape[1:], use), self.k.const(u32, array.shape[2])
        pointer = self.own(element, array.astype(element.dtype))
        return self.k.op(
            "CooperativeMatrixLoadKHR", of, pointer, self.k.const(u32, ROW_MAJOR), stride
        )

    def store(self, element, value, shape):
        """The array holds both groups' matrices after `run`."""
        array, k = np.zeros((2, *shape), element.dtype), self.k
        layout = k.const(u32, ROW_MAJOR), k.const(u32, shape[1])
        k.do("CooperativeMatrixStoreKHR", self.own(element, array), value, *layout)
        return array

    def run(self, device):
        sizes = {"global_size": self.items, "local_size": self.local_size}
        device.run(self.module, "test", *self.arguments, **sizes)
