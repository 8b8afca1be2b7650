import numpy as np

from extinst import STD


def vector(*components, dtype=np.uint8):
    return tuple(np.array(lanes, dtype, ndmin=1) for lanes in components)


def listed(components):
    return [lanes.tolist() for lanes in components]


def test_bitselect_takes_the_second_operand_where_a_bit_is_set():
    assert STD["bitselect"].compute(*vector(0b0011, 0b0101, 0b0110)).tolist() == [0b0101]
    assert STD["bitselect"].compute(*vector(3, -1, -0.0, dtype=np.float32)).tolist() == [-3]


def test_select_tests_a_scalar_for_zero_and_a_vector_for_its_top_bit():
    select, conditions = STD["select"].compute, [0, 1, 0x80]
    assert listed(select(vector(1), vector(2), vector(conditions))) == [[1, 2, 2]]
    assert listed(select(vector(1, 3), vector(2, 4), vector(conditions, 255))) == [[1, 1, 2], [4]]


def test_shuffles_read_only_the_low_bits_of_the_mask():
    x, y = vector([10, 11], 20), vector(30, [40, 41])
    assert listed(STD["shuffle"].compute(x, vector(3, 254))) == [[20], [10, 11]]
    assert listed(STD["shuffle"].compute(x, vector([3, 2], 0))) == [[20, 11], [10, 11]]
    assert listed(STD["shuffle2"].compute(x, y, vector([6, 255], [4, 1]))) == [[30, 41], [10, 20]]
