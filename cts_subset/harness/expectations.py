"""A kernel in which each work-item computes values, beside what the host expects of them.

e = Expectations()
x = e.each(u32, range(100, 140))
e.expect("sum", x + e.id, lambda i: 100 + 2 * i)
e.check(device)
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pytest

from cts_subset.harness import types as t
from cts_subset.harness.answers import ANYTHING, agrees
from cts_subset.harness.builder import Module, Value
from cts_subset.harness.device import Device, Size
from cts_subset.harness.elementwise import convert, stored
from cts_subset.harness.types import Type, u8, u32

_FILL = 0xA5


@dataclass
class Record:
    """A value of each work-item. `got` holds them once the kernel has run."""

    label: str
    type: Type
    offset: int
    want: Any
    got: list[Any] = field(default_factory=list)


class Expectations:
    """`k` is the kernel being written, and `id` its work-item's linear global id as a u32."""

    def __init__(self, *capabilities: str, size: Size = 40, module: Module | None = None) -> None:
        self.module = module or Module(*capabilities)
        self.size = size
        self.items = size if isinstance(size, int) else math.prod(size)
        self.k = self.module.kernel("test", t.global_(u8))
        linear = ("GlobalInvocationId", 0) if isinstance(size, int) else ("GlobalLinearId", None)
        self.id = self.k.cast(u32, self.k.builtin(*linear))
        self._arguments: list[Any] = []
        self._records: list[Record] = []
        self._bytes = 0

    def argument(self, type: Type, value: Any) -> Value:
        """A new kernel parameter, and what `Device.run` passes for it."""
        self._arguments.append(value)
        return self.k.parameter(type)

    def uniform(self, type: t.Int | t.Float, value: Any) -> Value:
        return self.argument(type, type.dtype.type(value))

    def buffer(self, type: Type, array: np.ndarray[Any, Any]) -> Value:
        """A global pointer. The array holds the buffer's contents after `check`."""
        return self.argument(t.global_(type), array)

    def each(self, type: Type, values: Iterable[Any]) -> Value:
        """A value for each work-item, loaded from a buffer."""
        carrier = stored(type)
        array = np.zeros(self.items, carrier.dtype)
        (array[:, : type.count] if isinstance(type, t.Vector) else array)[...] = list(values)
        return convert(self.k, self.k.load(self.buffer(carrier, array), self.id), type)

    def expect(self, label: str, value: Value, want: Any = ANYTHING) -> Record:
        """`want` is an answer, or a function from a work-item's id to one.

        The function is called after the run. None says that the work-item does not come here.
        """
        k, carrier = self.k, stored(value.type)
        self._records.append(Record(label, value.type, self._bytes, want))
        base = k.view(carrier, k.at(k.parameters[0], self._bytes))
        k.store(base, self.id, convert(k, value, carrier))
        self._bytes += -(-carrier.size * self.items // 128) * 128
        return self._records[-1]

    def check(
        self,
        device: Device,
        local_size: Size | None = None,
        *,
        global_offset: Size | None = None,
        spec: Mapping[int, Any] | None = None,
        program: Any = None,
    ) -> None:
        """Build the module, unless given a program, run the kernel and judge the records."""
        out = np.full(max(self._bytes, 1), _FILL, np.uint8)
        device.run(
            program or device.build(self.module, spec=spec),
            "test",
            *(out, *self._arguments),
            global_size=self.size,
            local_size=local_size,
            global_offset=global_offset,
        )
        unwritten = []
        for record in self._records:
            type = stored(record.type)
            data = out[record.offset :][: type.size * self.items]
            values = np.frombuffer(data, type.dtype)
            record.got = (
                values[:, : type.count] if isinstance(type, t.Vector) else values
            ).tolist()
            unwritten.append((data.reshape(self.items, -1) == _FILL).all(axis=1).tolist())
        faults = [f for pair in zip(self._records, unwritten, strict=True) for f in _faults(*pair)]
        if faults:
            pytest.fail("\n".join([f"{len(faults)} values disagree", *faults[:40]]), pytrace=False)


def _faults(record: Record, unwritten: list[bool]) -> Iterable[str]:
    wrong = []
    for item, got in enumerate(record.got):
        want = record.want(item) if callable(record.want) else record.want
        if not (unwritten[item] if want is None else agrees(record.type, want, got)):
            wrong.append(f"work-item {item} gave {got!r}, not {want!r}")
    if wrong:
        yield f"{record.label} ({record.type}): {len(wrong)} wrong, as {wrong[0]}"
