"""Image formats: how a texel's bytes become a colour, and the reverse.

Orders and channel types are numbered as in SPIR-V. OpenCL's numbers add a constant to each.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from spirvm.lanes.linear import Array

CL_ORDERS, CL_CHANNEL_TYPES = 0x10B0, 0x10D0


class Order(NamedTuple):
    name: str
    number: int
    stored: str  # the component that each channel holds
    colour: str  # where R, G, B and A come from: a channel's letter, 0 or 1

    @property
    def srgb(self) -> bool:
        return self.name.startswith("s")


class ChannelType(NamedTuple):
    name: str
    number: int
    dtype: np.dtype
    one: int = 0  # what a normalised channel holds for 1.0
    fields: tuple[tuple[int, int], ...] = ()  # of a packed texel: each channel's shift and bits

    @property
    def kind(self) -> str:
        """The functions that it goes with: "f", "i" or "ui"."""
        return "f" if self.one or self.fields else {"f": "f", "i": "i", "u": "ui"}[self.dtype.kind]


ORDERS = {
    row.name: row
    for row in (
        Order("R", 0, "R", "R001"),
        Order("A", 1, "A", "000A"),
        Order("RG", 2, "RG", "RG01"),
        Order("RA", 3, "RA", "R00A"),
        Order("RGB", 4, "RGB", "RGB1"),
        Order("RGBA", 5, "RGBA", "RGBA"),
        Order("BGRA", 6, "BGRA", "RGBA"),
        Order("ARGB", 7, "ARGB", "RGBA"),
        Order("INTENSITY", 8, "R", "RRRR"),
        Order("LUMINANCE", 9, "R", "RRR1"),
        Order("DEPTH", 13, "R", "R001"),
        Order("sRGBA", 17, "RGBA", "RGBA"),
        Order("sBGRA", 18, "BGRA", "RGBA"),
        Order("ABGR", 19, "ABGR", "RGBA"),
    )
}
CHANNEL_TYPES = {
    row.name: row
    for row in (
        ChannelType("SNORM_INT8", 0, np.dtype("i1"), 127),
        ChannelType("SNORM_INT16", 1, np.dtype("i2"), 32767),
        ChannelType("UNORM_INT8", 2, np.dtype("u1"), 255),
        ChannelType("UNORM_INT16", 3, np.dtype("u2"), 65535),
        ChannelType("UNORM_SHORT_565", 4, np.dtype("u2"), 0, ((11, 5), (5, 6), (0, 5))),
        ChannelType("UNORM_SHORT_555", 5, np.dtype("u2"), 0, ((10, 5), (5, 5), (0, 5))),
        ChannelType("UNORM_INT_101010", 6, np.dtype("u4"), 0, ((20, 10), (10, 10), (0, 10))),
        ChannelType("SIGNED_INT8", 7, np.dtype("i1")),
        ChannelType("SIGNED_INT16", 8, np.dtype("i2")),
        ChannelType("SIGNED_INT32", 9, np.dtype("i4")),
        ChannelType("UNSIGNED_INT8", 10, np.dtype("u1")),
        ChannelType("UNSIGNED_INT16", 11, np.dtype("u2")),
        ChannelType("UNSIGNED_INT32", 12, np.dtype("u4")),
        ChannelType("HALF_FLOAT", 13, np.dtype("f2")),
        ChannelType("FLOAT", 14, np.dtype("f4")),
        ChannelType(
            "UNORM_INT_101010_2", 16, np.dtype("u4"), 0, ((22, 10), (12, 10), (2, 10), (0, 2))
        ),
    )
}


@cache
def _linear_from_srgb() -> Array:
    r = np.arange(256) / 255
    return np.where(r <= 0.04045, r / 12.92, ((r + 0.055) / 1.055) ** 2.4).astype(np.float32)


def _srgb_from_linear(y: Array) -> Array:
    y = np.fmin(np.fmax(y.astype(np.float64), 0), 1)
    return np.where(y < 0.0031308, 12.92 * y, 1.055 * y ** (1 / 2.4) - 0.055)


def _normalised(x: Array, one: int, lowest: int) -> Array:
    """Scaled, rounded to even and saturated. A NaN gives 0."""
    scaled = np.rint(x * x.dtype.type(one))
    if lowest:
        scaled[scaled != scaled] = 0
    return np.fmin(np.fmax(scaled, lowest, out=scaled), one, out=scaled)


class Format(NamedTuple):
    order: Order
    type: ChannelType

    def __str__(self) -> str:
        return f"CL_{self.order.name}, CL_{self.type.name}"

    @property
    def numbers(self) -> tuple[int, int]:
        """The fields of its cl_image_format."""
        return CL_ORDERS + self.order.number, CL_CHANNEL_TYPES + self.type.number

    @property
    def words(self) -> int:
        """How many elements of the type's dtype make a texel."""
        return 1 if self.type.fields else len(self.order.stored)

    @property
    def size(self) -> int:
        return self.words * self.type.dtype.itemsize

    def decode(self, texels: Array) -> Array:
        """From a row a texel to a row a channel. Floats are yet to be divided by `scale`."""
        words, of = texels.T, self.type
        if of.fields:
            tops = [(shift, (1 << bits) - 1) for shift, bits in of.fields]
            return np.array([(words[0] >> at & top) / top for at, top in tops], np.float32)
        if of.kind != "f":
            return words.astype(np.uint32, order="C")
        if self.order.srgb:
            channels: Array = _linear_from_srgb().take(words)
            channels[3] = words[3] / np.float32(255)
            return channels
        channels = words.astype(np.float32, order="C")
        return np.maximum(channels, -of.one, out=channels) if of.dtype.kind == "i" else channels

    @property
    def scale(self) -> int:
        return 1 if self.order.srgb else self.type.one or 1

    def encode(self, colour: Sequence[Array]) -> list[Array]:
        """From R, G, B and A, as float32 or uint32, to the bits of each word of the texels."""
        of, stored = self.type, self.order.stored
        raw = np.dtype(f"u{of.dtype.itemsize}")
        channels = [colour["RGBA".index(letter)] for letter in stored]
        if of.fields:
            word = np.zeros(1, raw)
            for x, (shift, bits) in zip(channels, of.fields, strict=True):
                word = word | _normalised(x, (1 << bits) - 1, 0).astype(raw) << shift
            return [word]
        if self.order.srgb:
            channels[:3] = map(_srgb_from_linear, channels[:3])
        if of.dtype.kind != "f":
            limits = np.iinfo(of.dtype)
            if of.one:
                channels = [_normalised(x, of.one, limits.min) for x in channels]
            else:
                wide = f"{of.dtype.kind}4"
                channels = [x.view(wide).clip(limits.min, limits.max) for x in channels]
        return [x.astype(of.dtype, copy=False).view(raw) for x in channels]


def _goes_with(order: Order, of: ChannelType) -> bool:
    if of.fields or order.name == "RGB":
        return order.name == {3: "RGB", 4: "RGBA"}.get(len(of.fields))
    if order.srgb:
        return of.name == "UNORM_INT8"
    if order.name == "DEPTH":
        return of.name in ("UNORM_INT16", "FLOAT")
    if order.name in ("BGRA", "ARGB", "ABGR"):
        return of.dtype.itemsize == 1
    return of.kind == "f" or order.name not in ("INTENSITY", "LUMINANCE")


# Those that spirvm has, by their cl_image_format.
FORMATS = {
    Format(order, of).numbers: Format(order, of)
    for order in ORDERS.values()
    for of in CHANNEL_TYPES.values()
    if _goes_with(order, of)
}
