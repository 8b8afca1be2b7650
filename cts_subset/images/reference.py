"""The specification's rules for texels and samplers, one texel at a time in Python floats."""

import itertools
import math

import numpy as np

# An order's channels, and the colour that they give.
ORDERS = {
    "R": ("r", "r001"),
    "A": ("a", "000a"),
    "RG": ("rg", "rg01"),
    "RA": ("ra", "r00a"),
    "RGB": ("rgb", "rgb1"),
    "RGBA": ("rgba", "rgba"),
    "BGRA": ("bgra", "rgba"),
    "ARGB": ("argb", "rgba"),
    "ABGR": ("abgr", "rgba"),
    "sRGBA": ("rgba", "rgba"),
    "sBGRA": ("bgra", "rgba"),
    "INTENSITY": ("r", "rrrr"),
    "LUMINANCE": ("r", "rrr1"),
    "DEPTH": ("r", "r001"),
}
DTYPES = {
    **{
        f"{name}_INT{8 * size}": f"{code}{size}"
        for size in (1, 2)
        for name, code in (("UNORM", "u"), ("SNORM", "i"))
    },
    **{
        f"{name}_INT{8 * size}": f"{code}{size}"
        for size in (1, 2, 4)
        for name, code in (("UNSIGNED", "u"), ("SIGNED", "i"))
    },
    "HALF_FLOAT": "f2",
    "FLOAT": "f4",
    "UNORM_SHORT_565": "u2",
    "UNORM_SHORT_555": "u2",
    "UNORM_INT_101010": "u4",
    "UNORM_INT_101010_2": "u4",
}
# Each channel's bits, from the most significant down to bit 0.
PACKED = {
    "UNORM_SHORT_565": (5, 6, 5),
    "UNORM_SHORT_555": (5, 5, 5),
    "UNORM_INT_101010": (10, 10, 10),
    "UNORM_INT_101010_2": (10, 10, 10, 2),
}


def channels(texel, of):
    """The numbers in a texel's channels, each with the largest that it could be."""
    if of in PACKED:
        bits = PACKED[of]
        return [
            (int(texel[0]) >> sum(bits[i + 1 :]) & 2**n - 1, 2**n - 1) for i, n in enumerate(bits)
        ]
    return [(x.item(), np.iinfo(x.dtype).max if "NORM" in of else 1) for x in texel]


def colour(texel, order, of):
    stored, shown = ORDERS[order]
    values = {"0": 0, "1": 1}
    for name, (x, top) in zip(stored, channels(texel, of), strict=True):
        x = max(-1, x / top) if "NORM" in of else x
        if order[0] == "s" and name != "a":
            x = x / 12.92 if x <= 0.04045 else ((x + 0.055) / 1.055) ** 2.4
        values[name] = x
    return [values[name] for name in shown]


def unrounded(x, top, name, order, of):
    """What a channel should hold for a component that is written, before rounding."""
    if "FLOAT" in of:
        return x
    if order[0] == "s" and name != "a":
        x = min(max(x, 0), 1)
        x = 12.92 * x if x < 0.0031308 else 1.055 * x ** (1 / 2.4) - 0.055
    if of.startswith("UNORM"):
        return min(max(x * top, 0), top)
    limits = np.iinfo(DTYPES[of])
    return min(max(x * top, limits.min), limits.max)


def _taps(s, size, normalized, mode, linear):
    """Positions along one axis, and their weights."""
    if mode == "REPEAT":
        s -= math.floor(s)
    elif mode == "MIRRORED_REPEAT":
        s = abs(s - 2 * round(s / 2))
    u = s * size if normalized else s
    taps = [(math.floor(u), 1)]
    if linear:
        i, a = divmod(u - 0.5, 1)
        taps = [(int(i), 1 - a), (int(i) + 1, a)]
    if mode == "REPEAT":
        return [(i % size, weight) for i, weight in taps]
    if mode in ("CLAMP", "NONE"):
        return taps
    return [(min(max(i, 0), size - 1), weight) for i, weight in taps]


def sample(colours, point, arrayed, border, normalized, mode, linear):
    """`colours` is indexed by the coordinates in reverse, and then by R, G, B and A."""
    if arrayed:
        colours, point = colours[min(max(round(point[-1]), 0), len(colours) - 1)], point[:-1]
    sizes = colours.shape[-2::-1]
    axes = [_taps(s, size, normalized, mode, linear) for s, size in zip(point, sizes, strict=True)]
    total = np.zeros(4)
    for corner in itertools.product(*axes):
        at, weights = zip(*corner, strict=True)
        inside = all(0 <= i < size for i, size in zip(at, sizes, strict=True))
        total += math.prod(weights) * (colours[at[::-1]] if inside else np.array(border))
    return total
