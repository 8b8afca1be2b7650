"""Every format's conversions, through kernels and through fills."""

import numpy as np
import pytest

from cts_subset.harness import types as t
from cts_subset.images import reference
from cts_subset.images.support import (
    FLAT,
    GEOMETRIES,
    colours_of,
    contents,
    every_point,
    format_of,
    image_of,
    random_texels,
    read,
    texel_type,
    write,
)

PLAIN = [of for of in reference.DTYPES if of not in reference.PACKED]
REAL = [of for of in PLAIN if "SIGNED" not in of]
FORMATS = [
    *((order, of) for order in ("R", "A", "RG", "RA", "RGBA") for of in PLAIN),
    *((order, of) for order in ("BGRA", "ARGB", "ABGR") for of in PLAIN if of.endswith("8")),
    *((order, of) for order in ("INTENSITY", "LUMINANCE") for of in REAL),
    *(("RGB" if len(bits) == 3 else "RGBA", of) for of, bits in reference.PACKED.items()),
    *(
        ("sRGBA", "UNORM_INT8"),
        ("sBGRA", "UNORM_INT8"),
        ("DEPTH", "UNORM_INT16"),
        ("DEPTH", "FLOAT"),
    ),
]
each_format = pytest.mark.parametrize(("order", "of"), FORMATS)


def some_colours(scalar, count):
    """Most are in range for a narrow channel, and some must saturate."""
    random = np.random.default_rng(1)
    if isinstance(scalar, t.Float):
        colours = random.uniform(-1.2, 1.2, (35, count))
        colours[:4] = [[0], [1], [-1], [0.002]]
        return colours.astype(scalar.dtype)
    wide = random.integers(scalar.min, scalar.max, (35, count), scalar.dtype)
    return wide >> random.integers(0, 32, wide.shape, scalar.dtype)


def check_stored(texels, colours, order, of):
    for texel, colour in zip(texels, colours.tolist(), strict=True):
        pairs = zip(reference.ORDERS[order][0], reference.channels(texel, of), strict=True)
        for name, (got, top) in pairs:
            want = reference.unrounded(colour["rgba".index(name)], top, name, order, of)
            # 0.6 for a normalised channel, and either rounding for a half.
            slack = 0.6 if "NORM" in of else abs(want) * 2**-10 if of == "HALF_FLOAT" else 0
            assert abs(got - want) <= slack, f"{name} of {colour}"


@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_the_required_formats_are_supported(device, geometry):
    cl = device.cl
    device.require("ImageBasic")
    required = [("RGBA", of) for of in PLAIN if "SNORM" not in of] + [("BGRA", "UNORM_INT8")]
    image_type = getattr(cl, f"CL_MEM_OBJECT_IMAGE{geometry}")
    listed = cl.clGetSupportedImageFormats(device.context, cl.CL_MEM_READ_ONLY, image_type)
    assert {format_of(device, *each) for each in required} <= set(listed)
    if device.is_spirvm and geometry == "2D":
        assert sorted(listed) == sorted(format_of(device, *each) for each in FORMATS)


@each_format
def test_read(device, order, of):
    texels, depth = random_texels(FLAT, order, of), order == "DEPTH"
    image = image_of(device, FLAT, texels, order, of)
    got = read(device, image, FLAT, every_point(FLAT), texel_type(of), depth=depth)
    want = colours_of(texels, order, of).reshape(-1, 4)[:, : got.shape[1]]
    # 1.5 ulp for a normalised channel, with 0, 1 and -1 exact. sRGB has half a step.
    tolerance = 2e-3 if order[0] == "s" else 1.5 * 2**-23 * ("NORM" in of)
    np.testing.assert_allclose(got, want, rtol=tolerance)
    assert (got == want)[np.isin(want, (-1, 0, 1))].all()


@each_format
def test_write(device, order, of):
    texels, scalar, depth = random_texels(FLAT, order, of), texel_type(of), order == "DEPTH"
    image, colours = (
        image_of(device, FLAT, texels, order, of),
        some_colours(scalar, 1 if depth else 4),
    )
    write(device, image, FLAT, every_point(FLAT), colours, scalar, depth)
    check_stored(contents(device, image, FLAT, texels).reshape(35, -1), colours, order, of)


@each_format
def test_fill(device, order, of):
    texels = random_texels(FLAT, order, of)
    image = image_of(device, FLAT, texels, order, of)
    colours = some_colours(texel_type(of), 1 if order == "DEPTH" else 4)[-5:]
    for row, colour in enumerate(colours):
        device.cl.clEnqueueFillImage(device.queue, image, colour, (2, row, 0), (5, 1, 1))
    after = contents(device, image, FLAT, texels)
    check_stored(after[:, 2], colours, order, of)
    assert (after[:, 2:] == after[:, 2:3]).all() and (after[:, :2] == texels[:, :2]).all()


@pytest.mark.parametrize("of", ["UNORM_INT8", "SNORM_INT16", "HALF_FLOAT"])
def test_halves(device, of):
    texels = random_texels(FLAT, "RGBA", of)
    image, colours = image_of(device, FLAT, texels, "RGBA", of), some_colours(t.f16, 4)
    got = read(device, image, FLAT, every_point(FLAT), t.f16)
    want = colours_of(texels, "RGBA", of).reshape(-1, 4)
    np.testing.assert_allclose(got.astype(float), want, rtol=1.5 * 2**-10, atol=2**-24)
    write(device, image, FLAT, every_point(FLAT), colours, t.f16)
    check_stored(contents(device, image, FLAT, texels).reshape(35, -1), colours, "RGBA", of)


@pytest.mark.parametrize("of", ["FLOAT", "HALF_FLOAT"])
def test_infinities_and_nans_survive(device, of):
    texels = random_texels(FLAT, "RGBA", of)
    image = image_of(device, FLAT, texels, "RGBA", of)
    colours = np.array([[np.inf, -np.inf, np.nan, -0.0]], np.float32)
    write(device, image, FLAT, every_point(FLAT)[:1], colours)
    got = read(device, image, FLAT, every_point(FLAT)[:1])
    np.testing.assert_array_equal(got, colours)
    assert np.signbit(got[0, 3])
