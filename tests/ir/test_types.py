"""OpenCL's layout of types."""

from spirvm.ir.types import Array, Float, Int, Pointer, Space, Struct, Vector, leaves_of

CHAR, INT, DOUBLE = Int(8), Int(32), Float(64)


def test_a_vector_of_three_has_the_room_of_four():
    assert (Vector(INT, 3).size, Vector(INT, 3).alignment) == (16, 16)


def test_members_are_aligned_unless_packed():
    natural, packed = (Struct([CHAR, DOUBLE, CHAR], packed) for packed in (False, True))
    assert (natural.offsets, natural.size, natural.alignment) == ([0, 8, 16], 24, 8)
    assert (packed.offsets, packed.size, packed.alignment) == ([0, 1, 9], 10, 1)


def test_leaves_skip_padding():
    assert [at for at, _ in leaves_of(Array(Struct([INT, CHAR]), 2))] == [0, 4, 8, 12]


def test_an_odd_width_has_the_room_of_the_next():
    assert [Int(bits).size for bits in (4, 17, 33)] == [1, 4, 8]


def test_pointers_differ_by_their_space_alone():
    assert Pointer(Space.GLOBAL, INT, 64) == Pointer(Space.GLOBAL, CHAR, 64)
    assert Pointer(Space.GLOBAL, INT, 64) != Pointer(Space.LOCAL, INT, 64)
