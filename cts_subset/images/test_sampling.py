"""Addressing and filtering. Coordinates are multiples of 1/64, so positions are exact in float."""

import numpy as np
import pytest

from cts_subset.harness import types as t
from cts_subset.images import reference
from cts_subset.images.support import (
    FLAT,
    GEOMETRIES,
    colours_of,
    image_of,
    padded,
    random_texels,
    read,
    texel_type,
)

SAMPLED = [name for name in GEOMETRIES if name != "1D_BUFFER"]
CLAMPS = ("NONE", "CLAMP_TO_EDGE", "CLAMP")
MODES = [(False, mode) for mode in CLAMPS] + [
    (True, m) for m in (*CLAMPS, "REPEAT", "MIRRORED_REPEAT")
]
LITERALS = {"NONE": "None", "MIRRORED_REPEAT": "RepeatMirrored", "CLAMP_TO_EDGE": "ClampToEdge"}


def sampler_of(device, normalized, mode, linear):
    cl = device.cl
    filter = cl.CL_FILTER_LINEAR if linear else cl.CL_FILTER_NEAREST
    return cl.clCreateSampler(device.context, normalized, getattr(cl, f"CL_ADDRESS_{mode}"), filter)


def points_for(geometry, normalized, mode, count=96):
    random, columns = np.random.default_rng(2), []
    for size in geometry.sizes[: len(geometry.sizes) - geometry.arrayed]:
        span = 1 if normalized else size
        low, high = (0.2 * span, 0.8 * span) if mode == "NONE" else (-1.3 * span, 2.3 * span)
        column = random.integers(64 * low, 64 * high, count) / 64
        if mode != "NONE":
            column[:24] = random.choice([-span, -1 / 64, 0, span - 1 / 64, span, 2 * span], 24)
        columns.append(column)
    if geometry.arrayed:  # ties go to the even layer, and no sampler scales or wraps it
        columns.append(random.integers(-6, 16, count) / 4)
    return np.array(columns).T


def check(device, geometry, order, of, how, points, sampler=None, dtype=np.float32):
    texels, depth = random_texels(geometry, order, of), order == "DEPTH"
    image, colours = image_of(device, geometry, texels, order, of), colours_of(texels, order, of)
    sampler = sampler or sampler_of(device, *how)
    got = read(device, image, geometry, padded(points, dtype), texel_type(of), sampler, depth)
    border = [0, 0, 0, order in ("R", "RG", "RGB", "LUMINANCE")]
    want = [reference.sample(colours, at, geometry.arrayed, border, *how) for at in points.tolist()]
    # The specification bounds no filter's error. Eight bits of weight are usual in hardware.
    slack = 1e-6 if device.is_spirvm or not how[2] else 2**-7 * abs(colours).max()
    np.testing.assert_allclose(got, np.array(want)[:, : got.shape[1]], rtol=0, atol=slack)


@pytest.mark.parametrize("linear", [False, True], ids=["nearest", "linear"])
@pytest.mark.parametrize(("normalized", "mode"), MODES)
@pytest.mark.parametrize("name", SAMPLED)
def test_float_coordinates(device, name, normalized, mode, linear):
    points = points_for(GEOMETRIES[name], normalized, mode)
    check(device, GEOMETRIES[name], "RGBA", "FLOAT", (normalized, mode, linear), points)


@pytest.mark.parametrize("mode", CLAMPS)
@pytest.mark.parametrize("name", SAMPLED)
def test_integer_coordinates(device, name, mode):
    points = np.floor(points_for(GEOMETRIES[name], False, mode))
    how = (False, mode, False)
    check(device, GEOMETRIES[name], "RGBA", "SIGNED_INT16", how, points, dtype=np.int32)


@pytest.mark.parametrize(
    ("order", "of"),
    [
        *(
            (order, "UNORM_INT8")
            for order in ("R", "A", "RG", "BGRA", "sRGBA", "LUMINANCE", "INTENSITY")
        ),
        *(("RGBA", "SNORM_INT8"), ("RGBA", "HALF_FLOAT"), ("RGB", "UNORM_SHORT_565")),
        *(("DEPTH", "FLOAT"), ("R", "UNSIGNED_INT32")),
    ],
)
def test_conversion_comes_before_the_filter_and_the_border_follows_the_order(device, order, of):
    how = (False, "CLAMP", "SIGNED" not in of)
    check(device, FLAT, order, of, how, points_for(FLAT, False, "NONE") * 2 - 3)


@pytest.mark.parametrize(("normalized", "mode"), MODES[2:])
def test_literal_samplers(device, normalized, mode):
    linear = len(mode) % 2 == 0
    literal = LITERALS.get(mode, mode.title()), int(normalized), "Linear" if linear else "Nearest"
    how = (normalized, mode, linear)
    check(device, FLAT, "RGBA", "UNORM_INT16", how, points_for(FLAT, normalized, mode), literal)


def test_a_depth_array(device):
    geometry, how = GEOMETRIES["2D_ARRAY"], (True, "REPEAT", True)
    check(device, geometry, "DEPTH", "UNORM_INT16", how, points_for(geometry, *how[:2]))


@pytest.mark.parametrize("mode", CLAMPS[1:])
def test_extreme_integer_coordinates_clamp(device, mode):
    points = np.array([[t.i32.min, 1], [t.i32.max, 2], [3, t.i32.min], [4, t.i32.max]])
    check(device, FLAT, "RGBA", "FLOAT", (False, mode, False), points, dtype=np.int32)
