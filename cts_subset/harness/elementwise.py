"""Runs a table of operations on every shape of operand, and judges the results.

Each `Case` runs on per-lane scalars and vectors, on constants, on kernel arguments, on integers
computed from the global id, on mixtures of those, and in launches of one work-item. A work-item
reads one input struct and writes one output struct, which hold the operands and the results of all
the cases.
"""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest

from cts_subset.harness import types as t
from cts_subset.harness.answers import agrees
from cts_subset.harness.builder import Function, Module, Value
from cts_subset.harness.device import Device
from cts_subset.harness.inputs import Row, ramp, standard_rows
from cts_subset.harness.types import Type, u8, u32

Array = np.ndarray[Any, Any]
Emit = Callable[..., Any]  # (function, result type or types, *operands) -> value or values
LANE, CONSTANT, ARGUMENT, INDEX = "per-lane", "constant", "argument", "from the id"
_RAMP = 12  # work-items in the launch whose operands come from the id


def core(opcode: str, *literals: object) -> Emit:
    return lambda k, type, *operands: k.op(opcode, type, *operands, *literals)


def std(name: str) -> Emit:
    return lambda k, type, *operands: k.ext(name, type, *operands)


def std_with_output(name: str) -> Emit:
    """An instruction that stores a second result through its last operand."""

    def emit(k: Function, types: Sequence[Type], *operands: Value) -> tuple[Value, Value]:
        second = k.variable(types[1])
        return k.ext(name, types[0], *operands, second), k.load(second)

    return emit


def decorated(opcode: str, *decorations: str) -> Emit:
    def emit(k: Function, type: Type, *operands: Value) -> Value:
        value = k.op(opcode, type, *operands)
        for decoration in decorations:
            k.module.decorate(value, decoration)
        return value

    return emit


@dataclass(frozen=True)
class Case:
    """One operation on one set of types. With several results, `emit` and `oracle` give tuples."""

    label: str
    emit: Emit
    result: Type | tuple[Type, ...]
    operands: tuple[Type, ...]
    oracle: Callable[..., Any]
    defined: Callable[..., object] | None = None  # which rows have a specified result
    extra: Sequence[Row] = ()
    draw: Callable[[random.Random], Row] | None = None  # replaces the standard rows
    widths: tuple[int, ...] = t.WIDTHS
    capabilities: tuple[str, ...] = ()

    @property
    def results(self) -> tuple[Type, ...]:
        return self.result if isinstance(self.result, tuple) else (self.result,)

    @property
    def needs(self) -> list[str]:
        types = (*self.operands, *self.results)
        return [*self.capabilities, *(c for type in types for c in type.scalar.capabilities)]


def _nans_meet(row: Row, result: Array) -> bool:
    """Whether a NaN result may come from either of two NaNs, one of them an intermediate."""
    operands = [x for each in row for x in (each if isinstance(each, tuple | list) else [each])]
    nans = sum(x != x for x in operands)
    return bool(np.isnan(result).all()) and nans + (len(operands) > 2) >= 2


def stored(type: Type) -> Type:
    """What carries a value through memory: bools and odd integers have no layout of their own."""
    if isinstance(type, t.Vector):
        return stored(type.element).times(type.count)
    return u8 if type is t.boolean else type.container if isinstance(type, t.Int) else type


def convert(k: Function, value: Value, type: Type) -> Value:
    if value.type == type:
        return value
    if type.scalar is t.boolean:
        return k.op("INotEqual", type, value, k.const(value.type, 0))
    if value.type.scalar is t.boolean:
        return k.select(type, value, 1, 0)
    assert isinstance(type.scalar, t.Int)
    return k.op("SConvert" if type.scalar.signed else "UConvert", type, value)


class _Table:
    """A case's rows, and its oracle's verdicts."""

    def __init__(self, case: Case, count: int, repeatable: bool) -> None:
        self.case, self._repeatable = case, repeatable
        rng = random.Random(repr(case.operands))
        if case.draw:
            rows = [case.draw(rng) for _ in range(2 * count)]
        else:
            rows = standard_rows(case.operands, count)
        self.rows = [r for r in (*case.extra, *rows) if not case.defined or case.defined(*r)]
        assert len(self.rows) >= 4, f"{case.label} has too few defined inputs"
        self.count = len(self.rows)
        self.ramps = list(self._add_ramps()) if 1 in case.widths else []
        self.columns = [
            np.array(column, stored(type).scalar.dtype)
            for type, column in zip(case.operands, zip(*self.rows, strict=True), strict=True)
        ]
        self._answers: dict[int, Any] = {}
        self._accepted: dict[int, tuple[Array, Array]] = {}

    def _add_ramps(self) -> Iterable[tuple[tuple[str, ...], Array]]:
        """Append runs of rows in which integer operands are `start + stride * id`."""
        case = self.case
        rng = random.Random(case.label + repr(case.operands))
        integers = [i for i, type in enumerate(case.operands) if isinstance(type, t.Int)]
        choices = [integers, *([i] for i in integers)] if len(integers) > 1 else [integers]
        for chosen, small in itertools.product(filter(None, choices), (True, False)):
            for _ in range(10):
                base = self.rows[int(rng.random() ** 2 * self.count)]
                columns = [
                    ramp(type, value, _RAMP, rng, small=small, moving=i in chosen)
                    for i, (type, value) in enumerate(zip(case.operands, base, strict=True))
                ]
                rows = list(zip(*columns, strict=True))
                if not case.defined or all(case.defined(*row) for row in rows):
                    rest = CONSTANT if small else rng.choice((CONSTANT, LANE))
                    sources = tuple(INDEX if i in chosen else rest for i in range(len(base)))
                    yield sources, len(self.rows) + np.arange(_RAMP).reshape(-1, 1)
                    self.rows += rows
                    break

    def sample(self, count: int, seed: str) -> Array:
        """Row numbers, leaning to the early ones, which hold the edges."""
        rng = random.Random(seed + self.case.label)
        if count >= self.count // 2:
            return np.resize(rng.sample(range(self.count), self.count), count)
        return np.array([int(rng.random() ** 2 * self.count) for _ in range(count)])

    def faults(self, which: int, rows: Array, got: Array) -> Iterable[str]:
        """Judge result number `which`. Bits that were accepted for a row are not judged again."""
        type, bits = self.case.results[which], got.view(f"u{got.itemsize}").reshape(len(rows), -1)
        if which not in self._accepted:
            known = np.zeros((len(self.rows), bits.shape[1]), bits.dtype)
            self._accepted[which] = np.zeros(len(self.rows), bool), known
        seen, known = self._accepted[which]
        for place in np.flatnonzero(~seen[rows] | (known[rows] != bits).any(axis=1)).tolist():
            row = int(rows[place])
            if seen[row] and known[row].tobytes() == bits[place].tobytes():
                continue
            if row not in self._answers:
                answer = self.case.oracle(*self.rows[row])
                self._answers[row] = answer if isinstance(self.case.result, tuple) else (answer,)
            want, value = self._answers[row][which], got[place].tolist()
            if not agrees(type, want, value):
                yield f"{self.rows[row]} gave {value!r} as result {which}, not {want!r}"
            elif seen[row] and self._repeatable and not _nans_meet(self.rows[row], got[place]):
                yield f"{self.rows[row]} gave the bits {bits[place]}, and elsewhere {known[row]}"
            else:
                seen[row], known[row] = True, bits[place]


@dataclass
class _Probe:
    """One instruction in a kernel. `rows` is the row of each work-item and vector element."""

    table: _Table
    sources: tuple[str, ...]
    rows: Array

    @property
    def width(self) -> int:
        return int(self.rows.shape[1])

    def operand(self, index: int) -> Array:
        values: Array = self.table.columns[index][self.rows]
        return values[:, 0] if self.width == 1 else values

    def __str__(self) -> str:
        case = self.table.case
        types = ", ".join(map(repr, case.operands))
        return f"{case.label}({types}), width {self.width}, {' and '.join(self.sources)}"


def _view(field: Array, type: Type) -> Array:
    return field[:, : type.count] if isinstance(type, t.Vector) else field


def _from_id(k: Function, type: Type, first: int, second: int) -> Value:
    assert isinstance(type, t.Int)
    value = k.cast(type, k.builtin("GlobalInvocationId", 0))
    value = value if second - first == 1 else value * (second - first)
    return value + first if first else value


class _Kernel:
    """Some probes as a kernel that takes inputs, outputs, the first item, and uniform operands."""

    def __init__(self, module: Module, name: str, probes: Sequence[_Probe]) -> None:
        self.name, self.probes = name, probes
        # Probes with the same data share a field or an argument.
        self.slots: dict[str, dict[object, tuple[Type, Array]]] = {
            source: {} for source in (LANE, ARGUMENT, INDEX)
        }
        plans = [[self._place(p, i) for i in range(len(p.sources))] for p in probes]
        self.results = [[r.times(p.width) for r in p.table.case.results] for p in probes]
        self.input = t.Struct(*(stored(type) for type, _ in self.slots[LANE].values()), u32)
        self.output = t.Struct(*(stored(type) for types in self.results for type in types))
        arguments = [stored(type) for type, _ in self.slots[ARGUMENT].values()]
        k = module.kernel(name, t.global_(self.input), t.global_(self.output), u32, *arguments)
        k.mode("ContractionOff")
        inputs, outputs, first, *uniforms = k.parameters
        item = k.global_id() + first
        values = {}
        for field, (key, (type, _)) in enumerate(self.slots[LANE].items()):
            values[key] = convert(k, k.load(inputs, item, field), type)
        for value, (key, (type, _)) in zip(uniforms, self.slots[ARGUMENT].items(), strict=True):
            values[key] = convert(k, value, type)
        for key, (type, data) in self.slots[INDEX].items():
            values[key] = _from_id(k, type, *data[:2].tolist())
        field = 0
        for probe, plan, types in zip(probes, plans, self.results, strict=True):
            case = probe.table.case
            operands = [
                k.const(key.type, key.value) if isinstance(key, t.Constant) else values[key]
                for key in plan
            ]
            several = isinstance(case.result, tuple)
            results = case.emit(k, types if several else types[0], *operands)
            for value in results if several else (results,):
                k.store(outputs, item, field, convert(k, value, stored(value.type)))
                field += 1

    def _place(self, probe: _Probe, index: int) -> object:
        type, data = probe.table.case.operands[index].times(probe.width), probe.operand(index)
        if probe.sources[index] == CONSTANT:
            return t.Constant(type, data[0])
        key = (probe.sources[index], type, data.tobytes())
        self.slots[probe.sources[index]].setdefault(key, (type, data))
        return key

    def run(self, device: Device, program: Any, launches: Sequence[range]) -> list[str]:
        items = launches[-1].stop
        inputs = np.zeros(items, self.input.dtype)
        for field, (type, data) in enumerate(self.slots[LANE].values()):
            _view(inputs[f"f{field}"], type)[...] = data
        outputs = np.full(items * self.output.size, 0xA5, np.uint8).view(self.output.dtype)
        buffers = device.buffer(inputs), device.buffer(outputs)
        for launch in launches:
            uniforms = [
                data[launch.start].tobytes().ljust(stored(type).size, b"\0")
                for type, data in self.slots[ARGUMENT].values()
            ]
            first = np.uint32(launch.start)
            device.run(
                program,
                self.name,
                *(*buffers, first, *uniforms),
                global_size=len(launch),
                local_size=math.gcd(len(launch), 16),
            )
        device.read(buffers[1], outputs)
        for buffer in buffers:
            device.cl.clReleaseMemObject(buffer)
        faults, fields = [], iter(outputs.dtype.names or ())
        for probe, types in zip(self.probes, self.results, strict=True):
            for which, type in enumerate(types):
                got = np.ascontiguousarray(_view(outputs[next(fields)], type))
                got = got.reshape(-1) if probe.width > 1 else got
                found = list(dict.fromkeys(probe.table.faults(which, probe.rows.ravel(), got)))
                faults += [f"{probe}: {len(found)} wrong, as {found[0]}"] if found else []
        return faults


def _mixtures(uniform: str, arity: int) -> list[tuple[str, ...]]:
    """All operands uniform, then each one alone."""
    alone = [tuple(uniform if i == j else LANE for j in range(arity)) for i in range(arity)]
    return [(uniform,) * arity, *(alone if arity > 1 else [])]


def check(device: Device, cases: Iterable[Case], thorough: bool) -> None:
    """Run the cases that the device supports, as one module, and fail with what disagreed.

    Where an oracle leaves room, spirvm must still give the same bits for every shape of operand.
    """
    cases = [case for case in cases if device.supports(*case.needs)]
    device.skip_unless(cases, "these types or instructions")
    tables = [_Table(case, 500 if thorough else 48, device.is_spirvm) for case in cases]
    items = -(-max(table.count for table in tables) // 16) * 16
    # Launches of one work-item alternate with launches of three.
    starts = range(0, 4 * (32 if thorough else 2), 4)
    launches = [part for s in starts for part in (range(s, s + 1), range(s + 1, s + 4))]
    lane_probes, argument_probes = [], []
    for number, table in enumerate(tables):
        case, arity = table.case, len(table.case.operands)
        widths, constants = case.widths, _mixtures(CONSTANT, arity)
        if not thorough and len(widths) > 2:  # each type gets two widths, in turn
            turn = number + sum(case.label.encode())
            widths = (widths[0], widths[1 + turn % (len(widths) - 1)])
        for width in widths:
            rows = np.arange(items * width).reshape(items, width) % table.count
            lane_probes.append(_Probe(table, (LANE,) * arity, rows))
        for turn, sources in enumerate(constants * 3 if thorough else constants[:: max(arity, 1)]):
            rows = table.sample(widths[0], f"constant {turn}")
            lane_probes.append(_Probe(table, sources, np.tile(rows, (items, 1))))
        rows = table.sample(len(launches) * widths[0], "argument").reshape(len(launches), -1)
        rows = np.repeat(rows, [len(launch) for launch in launches], axis=0)
        argument_probes.append([_Probe(table, s, rows) for s in _mixtures(ARGUMENT, arity)])

    module = Module(*(name for case in cases for name in case.capabilities))
    kernels = [(_Kernel(module, "lanes", lane_probes), [range(items)])]
    if ramps := [_Probe(table, *found) for table in tables for found in table.ramps]:
        kernels.append((_Kernel(module, "ids", ramps), [range(_RAMP)]))
    for number, probes in enumerate(_batches(argument_probes)):
        kernels.append((_Kernel(module, f"arguments{number}", probes), launches))
    program = device.build(module)
    faults = [fault for kernel, parts in kernels for fault in kernel.run(device, program, parts)]
    device.cl.clReleaseProgram(program)
    if faults:
        pytest.fail("\n".join([f"{len(faults)} probes disagree", *faults[:40]]), pytrace=False)


def _batches(groups: Sequence[list[_Probe]]) -> Iterable[list[_Probe]]:
    """As many cases to a kernel as fit the 1024 bytes of arguments that every device takes."""
    batch: list[_Probe] = []
    used = 0
    for probes in groups:
        operands = probes[0].table.case.operands
        size = sum(max(8, stored(type.times(probes[0].width)).size) for type in operands)
        if batch and used + size > 768:
            yield batch
            batch, used = [], 0
        batch, used = batch + probes, used + size
    yield batch
