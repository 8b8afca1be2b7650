"""What the engine relies on from every instruction, whatever it computes."""

import itertools

import numpy as np
import pytest

from extinst import STD, Form
from tools.ulp_sweep import edges, floats

TYPES = [("f", 16), ("f", 32), ("f", 64), ("i", 8), ("i", 16), ("i", 32), ("i", 64)]
LANES = 2100  # past the length at which some instructions change method
F32, I32, F32X4 = ("f", 32, 1), ("i", 32, 1), ("f", 32, 4)


def dtype_of(kind, bits, _count):
    return np.dtype(f"{'f' if kind == 'f' else 'u'}{bits // 8}")


def overloads(function):
    """The result and operand types that an instruction accepts, on scalars or 4-vectors."""
    arity, stores = function.signature.arity, function.form is Form.STORES
    counts = (1, 4) if function.form is Form.VECTOR else (1,)
    types = [(*scalar, count) for scalar in TYPES for count in counts]
    for result, first, last in itertools.product(types, repeat=3):
        operands = [first] * (arity - 1) + [None if stores else last]
        if (arity > 1 and not stores) or first == last:
            if function.signature.accepts(result, operands):
                yield result, operands[: arity - stores]


def draw(type_, random):
    """Read-only lanes, of which the first few are special values."""
    kind, bits, _ = type_
    if kind == "f":
        lanes = floats(bits, LANES, random)
        lanes[:200] = random.choice(edges(bits, few=True), 200)
        lanes[:4] = 0, np.nan, 0.5, 2
    else:
        lanes = random.integers(0, 2**bits, LANES, dtype_of(*type_))
        lanes[::2] %= 5
    lanes.flags.writeable = False
    return lanes


def call(function, operands):
    if function.form is Form.VECTOR:
        return function.compute(*operands)
    result = function.compute(*(components[0] for components in operands))
    return result if function.form is Form.STORES else (result,)


def assert_same(got, expected):
    """Bit for bit, except that which NaN comes out is the processor's choice."""
    for one, other in zip(got, expected, strict=True):
        assert (one.ndim, one.dtype) == (1, other.dtype)
        unsigned = f"u{one.itemsize}"
        differ = one.view(unsigned) != other.view(unsigned)
        assert not (differ & ((one == one) | (other == other))).any()


def each(operands, change):
    return [tuple(map(change, components)) for components in operands]


def test_every_instruction_that_needs_no_memory_is_declared():
    assert len(STD) == 162 - 13  # less eleven loads and stores, prefetch and printf


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", sorted(n for n in STD if not n.startswith(("half_", "native_"))))
def test_a_lane_gets_the_same_bits_whatever_lanes_are_beside_it(name):
    function, random = STD[name], np.random.default_rng(0)
    found = list(overloads(function))
    assert found
    for result, types in found:
        operands = [tuple(draw(type_, random) for _ in range(type_[2])) for type_ in types]
        whole = call(function, operands)
        assert (whole[0].dtype, whole[0].shape) == (dtype_of(*result), (LANES,))
        for part in [np.s_[::-1], np.s_[::3], np.s_[5:42], *(np.s_[i : i + 1] for i in range(12))]:
            got = call(function, each(operands, lambda x, part=part: x[part]))
            assert_same(got, [x[part] for x in whole])
        for index, lane in itertools.product(range(len(types) * (len(types) > 1)), range(4)):
            mixed = list(operands)
            mixed[index] = tuple(x[lane : lane + 1] for x in operands[index])
            full = each(mixed, lambda x: x.repeat(LANES // len(x)))
            assert_same(call(function, mixed), call(function, full))


@pytest.mark.parametrize(
    ("name", "result", "operands", "accepted"),
    [
        ("sin", F32X4, [F32X4], True),
        ("sin", I32, [I32], False),
        ("sin", F32, [F32, F32], False),
        ("sin", ("f", 32, 5), [("f", 32, 5)], False),
        ("fmax", F32X4, [F32X4, F32], True),
        ("fmax", F32, [F32, ("f", 64, 1)], False),
        ("u_mul24", ("i", 64, 1), [("i", 64, 1)] * 2, False),
        ("frexp", F32, [F32, I32], True),
        ("frexp", F32, [F32, F32], False),
        ("cross", ("f", 32, 2), [("f", 32, 2)] * 2, False),
        ("length", F32, [F32X4], True),
        ("shuffle", F32X4, [("f", 32, 3), ("i", 32, 4)], False),
    ],
)
def test_signatures(name, result, operands, accepted):
    assert STD[name].signature.accepts(result, operands) == accepted


@pytest.mark.parametrize(
    ("name", "dtype", "defined", "undefined"),
    [
        ("fclamp", "f4", (0, 1, 1), (0, 2, 1)),
        ("u_clamp", "u1", (0, 1, 255), (0, 255, 1)),
        ("s_clamp", "u1", (0, 255, 1), (0, 1, 255)),
        ("smoothstep", "f4", (0, 1, 5), (1, 1, 0)),
        ("fmax_common", "f4", (0, 1), (np.inf, 1)),
    ],
)
def test_lanes_with_an_undefined_result_are_marked(name, dtype, defined, undefined):
    assert STD[name].undefined(*np.array([defined, undefined], dtype).T).tolist() == [False, True]


def with_nans(components, quiet):
    """Makes every NaN quiet, or every NaN signalling."""
    for lanes in components:
        if lanes.dtype.kind == "f":
            bits, top = lanes.copy().view(f"u{lanes.itemsize}"), np.finfo(lanes.dtype).nmant - 1
            nans = np.isnan(lanes)
            bits[nans] |= 1 << top | 1
            bits[nans] ^= (not quiet) << top
            lanes = bits.view(lanes.dtype)
        yield lanes


@pytest.mark.parametrize("name", sorted(set(STD) - {"bitselect"}))
def test_a_signalling_nan_counts_as_a_quiet_one(name):
    function, random = STD[name], np.random.default_rng(0)
    for _, types in overloads(function):
        if not any(kind == "f" for kind, _, _ in types):
            continue
        specials = [np.nan, np.inf, -np.inf, 0, 1, 2]
        operands = [
            [
                random.choice(specials[3 * (t[0] != "f") :], 400).astype(dtype_of(*t))
                for _ in range(t[2])
            ]
            for t in types
        ]
        with np.errstate(all="ignore"):
            got, expected = (
                call(function, [tuple(with_nans(operand, quiet)) for operand in operands])
                for quiet in (False, True)
            )
        assert_same(got, expected)
