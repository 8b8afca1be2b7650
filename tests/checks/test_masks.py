"""The undefined bits of each integer result, against every value that the operands may have."""

from itertools import product

import numpy as np
import pytest

from spirvm.ir.ssa import Node
from spirvm.ir.types import BOOL, Int
from spirvm.ops import bind

CASES, UNKNOWN_BITS = 1500, 3
ORDERS = [f"Op{s}{o}Than{e}" for s in "SU" for o in ("Less", "Greater") for e in ("", "Equal")]
COMPARISONS = [*ORDERS, "OpIEqual", "OpINotEqual"]
# Each instruction by its number of operands.
EXACT = {
    1: "OpSNegate OpNot OpBitCount OpBitReverse s_abs u_abs clz ctz popcount".split(),
    2: [*"OpIAdd OpISub OpBitwiseAnd OpBitwiseOr OpBitwiseXor u_upsample".split(), *COMPARISONS],
    3: ["bitselect"],
}
# These are exact where the second operand is a defined power of two, and the first not negative.
BY_A_POWER = "OpIMul OpUDiv OpUMod OpSDiv OpSRem OpSMod rotate".split()
SAFE = {
    2: BY_A_POWER
    + "OpShiftLeftLogical OpShiftRightLogical OpShiftRightArithmetic s_min s_max u_min u_max"
    " u_hadd u_rhadd u_mul_hi u_add_sat u_sub_sat u_mul24".split(),
    3: "s_clamp u_clamp s_mad24".split(),
}
WHOLE_BYTES = "u_upsample bitselect rotate u_hadd u_rhadd u_mul_hi s_clamp u_clamp".split()


def widths(name):
    if name.endswith("24"):
        return [32]
    if name in ("u_add_sat", "u_sub_sat", *WHOLE_BYTES):
        return [8, 32] if name == "u_upsample" else [8, 64]
    return [5, 8, 64]


def each(table):
    return [
        (name, n, bits) for n, names in table.items() for name in names for bits in widths(name)
    ]


def rule_of(name, arity, of):
    result = BOOL if name in COMPARISONS else Int(2 * of.bits) if "upsample" in name else of
    op = name if name.startswith("Op") else f"OpenCL.std.{name}"
    return bind(Node(op, result, [Node("OpFunctionParameter", of) for _ in range(arity)])).rule


def operand(random, of):
    """Values of every magnitude and sign, and a few of their bits, each of which may be none."""
    values = random.integers(0, of.mask, CASES, of.dtype, endpoint=True)
    values >>= random.integers(0, of.bits, CASES, of.dtype)
    values <<= random.integers(0, of.bits, CASES, of.dtype) * (random.random(CASES) < 0.3)
    values = np.where(random.random(CASES) < 0.3, ~values, values) & of.mask
    shape = UNKNOWN_BITS, CASES
    return values, (random.random(shape) < 0.6) << random.integers(0, of.bits, shape, of.dtype)


def claimed_and_true(name, operands, of):
    rule = rule_of(name, len(operands), of)
    values = [value for value, _ in operands]
    flips = [
        [
            np.bitwise_or.reduce(bits[[*chosen]], 0)
            for chosen in product([False, True], repeat=len(bits))
        ]
        for _, bits in operands
    ]
    with np.errstate(all="ignore"):
        first = rule.compute(*values)
        results = (rule.compute(*map(np.bitwise_xor, values, flip)) for flip in product(*flips))
        varying = np.bitwise_or.reduce([result ^ first for result in results])
        claimed = rule.masks(values, [flip[-1] for flip in flips])
    assert varying.any() and claimed.itemsize == first.itemsize
    return claimed, varying.view(claimed.dtype)


def random_operands(arity, of):
    random = np.random.default_rng(of.bits)
    operands = [operand(random, of) for _ in range(arity)]
    operands[-1][0][::8] = operands[0][0][::8]  # some are equal
    return operands


@pytest.mark.parametrize(("name", "arity", "bits"), each(EXACT))
def test_a_bit_is_undefined_exactly_if_it_can_vary(name, arity, bits):
    claimed, varying = claimed_and_true(name, random_operands(arity, Int(bits)), Int(bits))
    np.testing.assert_array_equal(claimed, varying)


@pytest.mark.parametrize(("name", "arity", "bits"), each(SAFE))
def test_no_bit_that_can_vary_is_called_defined(name, arity, bits):
    of = Int(bits)
    claimed, varying = claimed_and_true(name, random_operands(arity, of), of)
    assert not (varying & ~claimed).any()
    assert ((claimed != 0) & (claimed != of.mask)).any()


@pytest.mark.parametrize(("name", "arity", "bits"), each({2: BY_A_POWER}))
def test_a_power_of_two_only_moves_the_undefined_bits(name, arity, bits):
    of = Int(bits)
    (values, unknown), _ = random_operands(arity, of)
    powers = of.dtype.type(1) << np.resize(np.arange(bits - 1, dtype=of.dtype), CASES)
    operands = [(values >> 1, unknown >> 1), (powers, unknown * 0)]
    np.testing.assert_array_equal(*claimed_and_true(name, operands, of))
