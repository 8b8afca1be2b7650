"""printf's format strings: C99's, with OpenCL's vector specifier.

Where C leaves the choice open, the output is glibc's: `inf`, `-nan`, `0x1p+0`.
"""

import math
import re
import struct
from collections.abc import Sequence
from typing import NamedTuple

MAX_FIELD = 1 << 16  # the largest width or precision; C promises only 4095

_DIRECTIVE = re.compile(
    rb"%(?P<flags>[-+ #0]*)(?P<width>\d*)(?:\.(?P<precision>\d*))?"
    rb"(?:v(?P<count>\d*))?(?P<length>hh|hl|ll|[hlzt]?)(?P<letter>.?)",
    re.DOTALL,
)
_KINDS = (
    dict.fromkeys("diouxXc", "int")
    | dict.fromkeys("aAeEfFgG", "float")
    | {"s": "string", "p": "pointer"}
)
_COUNTS = ("2", "3", "4", "8", "16")
_BITS = {"hh": 8, "h": 16, "": 32, "hl": 32, "l": 64, "ll": 64}
_FRACTION_DIGITS = 13  # hexadecimal digits in the fraction of a double

Argument = float | bytes | tuple[float, ...] | list[float]  # a number, a string or a vector


class FormatError(ValueError):
    """A format string whose behaviour OpenCL leaves undefined."""


class Conversion(NamedTuple):
    """One conversion specification, which consumes one argument."""

    kind: str  # "int", "float", "string" or "pointer"
    count: int  # type: ignore[assignment]  # 1, or the size of the vector
    bits: int  # how many bits of an integer or a pointer are read, or the size of a component
    letter: str
    flags: str
    width: int
    precision: int | None
    length: str  # the length modifier

    @property
    def laxity(self) -> str | None:
        """Why OpenCL leaves this undefined, though its meaning is evident."""
        if self.count > 1 and not self.length:
            return "a vector needs a length modifier"
        if self.length == "ll" or (self.length and self.kind == "float" and self.count == 1):
            return f"the length modifier {self.length} does not apply"
        if "#" in self.flags and self.letter in "diucsp":
            return "the flag # does not apply"
        if "0" in self.flags and self.letter in "csp":
            return "the flag 0 does not apply"
        if self.precision is not None and self.letter in "cp":
            return "a precision does not apply"
        return None

    def render(self, argument: Argument) -> bytes:
        if not isinstance(argument, tuple | list):
            return self._scalar(argument)
        return b",".join(map(self._scalar, argument))

    def _scalar(self, value: float | bytes) -> bytes:
        if isinstance(value, bytes):
            return self._justify(value.partition(b"\0")[0][: self.precision])
        if self.kind == "float":
            return self._float(value)
        value = int(value)
        if self.letter == "c":
            return self._justify(bytes([value & 0xFF]))
        value &= (1 << self.bits) - 1
        if self.kind == "pointer":
            return self._justify(b"0x%x" % value)
        return self._integer(value)

    def _justify(self, text: bytes) -> bytes:
        return text.ljust(self.width) if "-" in self.flags else text.rjust(self.width)

    def _sign(self, negative: bool) -> str:
        return "-" if negative else "+" if "+" in self.flags else " " if " " in self.flags else ""

    def _number(self, prefix: str, digits: str, *, may_fill: bool) -> bytes:
        if may_fill and "0" in self.flags and "-" not in self.flags:
            digits = digits.rjust(self.width - len(prefix), "0")
        text = (prefix + digits).encode()
        return self._justify(text.upper() if self.letter.isupper() else text)

    def _integer(self, value: int) -> bytes:
        prefix, base = "", self.letter.lower()
        if base in "di":
            negative = value >> (self.bits - 1) == 1
            prefix, value = self._sign(negative), (1 << self.bits) - value if negative else value
        digits = format(value, base if base in "ox" else "d") if value else ""
        digits = digits.rjust(1 if self.precision is None else self.precision, "0")
        if "#" in self.flags:
            if base == "o" and not digits.startswith("0"):
                digits = "0" + digits
            elif base == "x" and value:
                prefix = "0x"
        return self._number(prefix, digits, may_fill=self.precision is None)

    def _float(self, value: float) -> bytes:
        sign, size = self._sign(math.copysign(1, value) < 0), abs(value)
        if not math.isfinite(size):
            return self._number(sign, "inf" if size == math.inf else "nan", may_fill=False)
        style, keep_point = self.letter.lower(), "#" if "#" in self.flags else ""
        if style == "a":
            digits = _hexadecimal(size, self.precision, bool(keep_point))
            return self._number(sign + "0x", digits, may_fill=True)
        precision = 6 if self.precision is None else self.precision
        return self._number(sign, f"%{keep_point}.{precision}{style}" % size, may_fill=True)


def _hexadecimal(size: float, precision: int | None, keep_point: bool) -> str:
    """What follows the `0x` of %a, rounded to nearest even."""
    biased, significand = divmod(int.from_bytes(struct.pack(">d", size), "big"), 1 << 52)
    exponent = max(biased, 1) - 1023 if size else 0
    significand |= bool(biased) << 52
    kept = _FRACTION_DIGITS if precision is None else min(precision, _FRACTION_DIGITS)
    unit = 16 ** (_FRACTION_DIGITS - kept)
    significand, rest = divmod(significand, unit)
    significand += 2 * rest + (significand & 1) > unit
    digits = f"{significand:0{kept + 1}x}"
    fraction = digits[1:].rstrip("0") if precision is None else digits[1:].ljust(precision, "0")
    return f"{digits[0]}{'.' if fraction or keep_point else ''}{fraction}p{exponent:+d}"


class Format(NamedTuple):
    """A parsed format: one text before each conversion, and one after the last."""

    texts: tuple[bytes, ...]
    conversions: tuple[Conversion, ...]

    def render(self, args: Sequence[Argument]) -> bytes:
        """Format one work-item's arguments. As in C, surplus ones are ignored.

        An argument is an int (its unsigned bits), a float, bytes, or a tuple for a vector.
        """
        if len(args) < len(self.conversions):
            raise FormatError(
                f"the format has {len(self.conversions)} conversions but {len(args)} arguments"
            )
        pieces = [self.texts[0]]
        for conversion, argument, text in zip(self.conversions, args, self.texts[1:], strict=False):
            pieces += conversion.render(argument), text
        return b"".join(pieces)


def _field(digits: str, what: str) -> int:
    digits = digits.lstrip("0") or "0"
    if len(digits) > len(str(MAX_FIELD)) or int(digits) > MAX_FIELD:
        raise FormatError(f"the {what} is above the limit of {MAX_FIELD}")
    return int(digits)


def _check_modifiers(letter: str, length: str, count: str | None) -> None:
    """Refuse what has no meaning. `%v4f`, `%lld` and `%hf` are only lax."""
    numeric = letter not in "csp"
    if count is not None and not numeric:
        raise FormatError(f"%{letter} takes no vector specifier")
    if count is not None and count not in _COUNTS:
        raise FormatError("a vector has 2, 3, 4, 8 or 16 components")
    if length == "hl" and count is None:
        raise FormatError("the length modifier hl needs a vector specifier")
    if length in ("z", "t") and count is not None:
        raise FormatError(f"the length modifier {length} does not apply to a vector")
    if length and (not numeric or (_KINDS[letter] == "float" and length not in ("h", "hl", "l"))):
        raise FormatError(f"the length modifier {length} does not apply to %{letter}")


def _conversion(directive: re.Match[bytes], size_bits: int) -> Conversion:
    flags, width, precision, count, length, letter = (
        None if part is None else part.decode("latin-1") for part in directive.groups()
    )
    if not letter:
        raise FormatError("the format ends before the conversion specifier")
    if letter == "*":
        raise FormatError("OpenCL has no * for a width or a precision")
    if letter not in _KINDS:
        raise FormatError(f"{letter!a} is not a conversion specifier")
    _check_modifiers(letter, length or "", count)
    return Conversion(
        kind=_KINDS[letter],
        count=int(count or 1),
        bits=size_bits if letter == "p" else _BITS.get(length or "", size_bits),
        letter=letter,
        flags=flags or "",
        width=_field(width or "", "width"),
        precision=None if precision is None else _field(precision, "precision"),
        length=length or "",
    )


def parse(format: bytes, size_bits: int = 64) -> Format:
    """Parse a format up to its first NUL. `size_bits` is the width of size_t and of pointers."""
    format = format.partition(b"\0")[0]
    texts: list[list[bytes]] = [[]]
    conversions, position = [], 0
    for directive in _DIRECTIVE.finditer(format):
        texts[-1].append(format[position : directive.start()])
        position = directive.end()
        if directive[0] == b"%%":
            texts[-1].append(b"%")
            continue
        try:
            conversions.append(_conversion(directive, size_bits))
        except FormatError as error:
            shown = ascii(directive[0][:32].decode("latin-1"))
            raise FormatError(
                f"invalid conversion {shown} at byte {directive.start()} of the format: {error}"
            ) from None
        texts.append([])
    texts[-1].append(format[position:])
    return Format(tuple(map(b"".join, texts)), tuple(conversions))
