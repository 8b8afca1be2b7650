"""printf, against the host's C library."""

import ctypes
import itertools
import math
import re

import numpy as np
import pytest

from cts_subset.harness import Expectations
from cts_subset.harness import types as t
from cts_subset.harness.inputs import narrow
from cts_subset.harness.types import f32, f64, i32, u32

FLAGS = ("", "-", "+", " ", "#", "0", "+0", "-#")
FIELDS = ("", "9", ".0", ".3", "14.5")
FLOATS = (0.0, -0.0, 1.0, -2.5, 0.1, 999999.5, 1e-5, 123456789.0, 3e38, math.inf, -math.inf)


def c_printf(format, value):
    if re.search("#.*g", format) and value == 999999.5:
        value = 1e6  # rounds alike; glibc drops the zeros that # keeps if rounding makes it 1e+06
    wrap = ctypes.c_double if isinstance(value, float) else ctypes.c_int64
    out = ctypes.create_string_buffer(512)
    ctypes.CDLL(None).snprintf(out, ctypes.c_size_t(len(out)), format.encode(), wrap(value))
    return out.value.decode()


def string(k, text):
    data = [*text.encode(), 0]
    return k.array("UniformConstant", t.u8, len(data), data)


def printf(k, format, *arguments):
    return k.ext("printf", u32, string(k, format), *arguments)


@pytest.fixture
def printed(device, capfd):
    def run(e, local_size=None):
        program = device.build(e.module)
        capfd.readouterr()
        e.check(device, local_size, program=program)
        device.cl.clFinish(device.queue)
        return capfd.readouterr().out.splitlines()

    return run


def check_formats(printed, type, formats, values):
    """Print each value, from a buffer, in each format. `formats` maps OpenCL's to C's."""
    e = Expectations(size=1)
    k, width = e.k, getattr(type, "count", 1)
    array = np.zeros(len(values), type.dtype)
    array.reshape(len(values), -1)[:, :width] = np.reshape(
        np.array(values, array.dtype), (-1, width)
    )
    data = e.buffer(type, array)
    with k.loop(len(values)) as index:
        value = k.load(data, index)
        for number, format in enumerate(formats):
            printf(k, f"{number} [{format}]\n", value)
    lines = iter(printed(e))
    faults = []
    for value, (number, (format, c_format)) in itertools.product(
        values, enumerate(formats.items())
    ):
        want = ",".join(c_printf(c_format, x) for x in (value if width > 1 else [value]))
        if (got := next(lines, None)) != f"{number} [{want}]":
            faults.append(f"{format} of {value} gave {got!r}, not {want!r}")
    if faults:
        pytest.fail("\n".join([f"{len(faults)} lines disagree", *faults[:40]]), pytrace=False)
    assert next(lines, None) is None


def same(formats):
    return {format: format for format in formats}


@pytest.mark.parametrize("letters", ["di", "ouxX"])
def test_integer_flags_and_fields(printed, letters):
    flags = [f for f in FLAGS if "#" not in f or letters != "di"]
    formats = ["%" + "".join(parts) for parts in itertools.product(flags, FIELDS, letters)]
    formats = [format for format in formats if not re.search("#.*u", format)]
    check_formats(printed, i32, same(formats), [0, 7, -1, 123456, i32.min, i32.max])


@pytest.mark.parametrize("length", ["hh", "h", "l", "z", "t"])
def test_length_modifiers(device, printed, length):
    if length in "zt":
        device.skip_unless(device.info("VERSION") >= "OpenCL 3.1", "OpenCL 3.1")
    type = i32 if "h" in length else t.i64
    formats = same(f"%{length}{letter}" for letter in "diouxX")
    check_formats(printed, type, formats, [0, -1, 200, 0x18765, type.min, type.max])


@pytest.mark.parametrize("letters", ["fF", "eE", "gG", "aA"])
@pytest.mark.parametrize("type", [f32, f64], ids=repr)
def test_floats(printed, type, letters):
    formats = ["%" + "".join(parts) for parts in itertools.product(FLAGS, FIELDS, letters[0])]
    values = [narrow(type, x) for x in FLOATS]
    check_formats(printed, type, same([*formats, f"%{letters[1]}"]), [*values, math.nan])


@pytest.mark.parametrize(
    ("type", "length", "conversions"),
    [
        (t.i8.times(16), "hh", ("d", "#x")),
        (t.i16.times(3), "h", ("+6d", "u")),
        (i32.times(4), "hl", ("i", "08X")),
        (t.i64.times(2), "l", ("d", "o")),
        (t.f16.times(2), "h", ("f", "g")),
        (f32.times(8), "hl", (".2f", "-12e")),
        (f64.times(3), "l", ("g", ".20f")),
    ],
    ids=lambda value: repr(value) if isinstance(value, t.Type) else "",
)
def test_vectors(printed, type, length, conversions):
    is_float = isinstance(type.element, t.Float)
    c_length = "" if is_float or length == "hl" else length
    formats = {
        f"%{each[:-1]}v{type.count}{length}{each[-1]}": f"%{each[:-1]}{c_length}{each[-1]}"
        for each in conversions
    }
    step = 0.375 if is_float else 7
    check_formats(printed, type, formats, [[(n - 1) * step for n in range(type.count)]])


def test_characters_strings_and_percent(printed):
    e = Expectations(size=1)
    k = e.k
    word, letter = string(k, "hello"), k.const(u32, ord("A"))
    printf(k, "%s|%8s|%-8s|%.2s|%s|\n", word, word, word, word, string(k, ""))
    printf(k, "%c|%3c|%-3c|100%%\n", letter, letter, letter)
    printf(k, "no arguments, ")
    printf(k, "%s\n", string(k, "and %d stays"))
    e.expect("result", printf(k, "%d of 2 used\n", k.const(u32, 1), k.const(u32, 2)), 0)
    assert printed(e) == [
        "hello|   hello|hello   |he||",
        "A|  A|A  |100%",
        "no arguments, and %d stays",
        "1 of 2 used",
    ]


def test_a_pointer(printed):
    e = Expectations(size=1)
    pointer = e.k.at(e.buffer(u32, np.zeros(4, np.uint32)), 3)
    printf(e.k, "%p\n", pointer)
    address = e.expect("address", e.k.op("ConvertPtrToU", t.u64, pointer))
    assert [int(line, 16) for line in printed(e)] == address.got


def test_strings_that_differ_between_work_items(device, printed):
    # OpenCL C asks for literals, but optimisers merge two calls into one like this.
    device.skip_unless(False, "a promise to print strings that are not literals")
    e = Expectations(size=3)
    k = e.k

    def either(condition, *texts):
        return k.select(t.constant(t.u8), condition, *(string(k, text) for text in texts))

    k.ext("printf", u32, either(e.id.eq(1), "<%s>\n", "[%s]\n"), either(e.id < 2, "low", "high"))
    assert printed(e) == ["[low]", "<low>", "[high]"]


def test_many_work_items(device, printed):
    e = Expectations(size=96)
    k = e.k
    with k.when((e.id % 3).ne(1)):
        printf(k, "%02u %u\n", e.id, e.uniform(u32, 9))
    lines = printed(e, 48)
    want = [f"{i:02} 9" for i in range(96) if i % 3 != 1]
    assert (lines if device.is_spirvm else sorted(lines)) == want  # OpenCL promises no order
