"""printf against the C library's snprintf, and OpenCL's additions against the specification."""

import ctypes
import itertools
import math

import pytest

from extinst.printf import FormatError, parse

LIBC = ctypes.CDLL(None)
FLAGS = ["".join(flags) for n in range(6) for flags in itertools.combinations("-+ #0", n)]
FLOATS = [
    0.0, -0.0, 0.5, 1.5, 2.5, -0.1, 1.03125, 1.09375, 1.9999999, 1e-5, 0.0001, 123456.5, 1e21,
    5e-324, 2.2e-308, 1.7976931348623157e308, math.inf, -math.inf, math.nan, -math.nan,
]  # fmt: skip


def assert_as_c(formats, values, c_type):
    buffer = ctypes.create_string_buffer(1024)
    for text in map(str.encode, formats):
        parsed = parse(text)
        for value in values:
            size = LIBC.snprintf(buffer, ctypes.c_size_t(1024), text, c_type(value))
            assert parsed.render([value]) == buffer.raw[:size], (text, value)


@pytest.mark.parametrize("letter", "diouxX")
def test_integers(letter):
    values = [0, 1, 0x80, 0x8001, 2**31, 2**32 - 1, 2**63, 2**64 - 1]
    fields = ["", "9", ".", ".4", "9.0", "9.4"]
    assert_as_c([f"%{f}{n}{letter}" for f in FLAGS for n in fields], values, ctypes.c_uint)
    assert_as_c([f"%{size}{letter}" for size in ("hh", "h")], values, ctypes.c_uint)
    assert_as_c([f"%{size}{letter}" for size in ("l", "ll", "z", "t")], values, ctypes.c_uint64)


@pytest.mark.parametrize("letter", "aAeEfFgG")
def test_floats(letter):
    fields = ["", "14", ".0", "14.1", ".20", "l"]
    assert_as_c([f"%{f}{n}{letter}" for f in FLAGS for n in fields], FLOATS, ctypes.c_double)


def test_text_and_pointers():
    assert_as_c(["%c", "<%4c>", "%-4c%%"], [0, 65, 0x1E9], ctypes.c_int)
    formats = ["%s", "%6s", "%-6.2s|", "%.s", "%%s%s"]
    assert_as_c(formats, [b"", b"%d\xff", b"abc\0def"], ctypes.c_char_p)
    assert_as_c(["%p", "%24p", "%-24p|"], [0x1000, 2**64 - 1], ctypes.c_void_p)


@pytest.mark.parametrize(
    ("text", "argument", "expected"),
    [
        (b"%2.2v4hlf", (1.0, 2.0, 3.0, 4.0), b"1.00,2.00,3.00,4.00"),
        (b"%#v4hhx", (0xFA, 0xFB, 0xFC, 0xFD), b"0xfa,0xfb,0xfc,0xfd"),
        (b"%+04v3hd", (1, 0xFFFE, 0), b"+001,-002,+000"),
        (b"%v2hli", (2**32 - 1, 7), b"-1,7"),
        (b"%v2lu", (2**64 - 1, 0), b"18446744073709551615,0"),
        (b"%.1v2ha", (0.25, 1.5), b"0x1.0p-2,0x1.8p+0"),
        (b"%#g", 999999.5, b"1.00000e+06"),  # glibc drops these zeros, against C99
        (b"%p", 0, b"0x0"),
        (b"no conversion\0%y", 1, b"no conversion"),
    ],
)
def test_what_the_c_library_cannot_check(text, argument, expected):
    assert parse(text).render([argument]) == expected


def test_sizes_follow_the_addressing_model():
    parsed = parse(b"%zd %tx %p %ld", size_bits=32)
    assert parsed.render([2**64 - 1] * 3 + [2**32]) == b"-1 ffffffff 0xffffffff 4294967296"


def test_conversions_describe_the_arguments():
    found = [(c.kind, c.count) for c in parse(b"%c %% %v16hlf %s %p").conversions]
    assert found == [("int", 1), ("float", 16), ("string", 1), ("pointer", 1)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"100%", "at byte 3 .* ends before"),
        (b"%n", "'n' is not a conversion"),
        (b"%\x1b", r"'\\x1b' is not a conversion"),
        (b"%5%", "'%' is not a conversion"),
        (b"%*d", r"no \*"),
        (b"%v5hld", "2, 3, 4, 8 or 16"),
        (b"%v2s", "no vector specifier"),
        (b"%hld", "needs a vector"),
        (b"%v2zd", "does not apply to a vector"),
        (b"%ls", "does not apply to %s"),
        (b"%hhf", "does not apply to %f"),
        (b"%.99999f", "precision is above the limit"),
        pytest.param(b"%" + b"9" * 5000 + b"d", "width is above the limit", id="huge"),
    ],
)
def test_a_bad_format_is_refused_with_its_cause(text, cause):
    with pytest.raises(FormatError, match=cause):
        parse(text)


def test_too_few_arguments_are_refused():
    with pytest.raises(FormatError, match="2 conversions but 1 arguments"):
        parse(b"%d %d").render([1])
