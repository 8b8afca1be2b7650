"""Which result and operand types an instruction takes."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

Type: TypeAlias = tuple[str, int, int]  # kind ("f" or "i"), bits, component count
Operands: TypeAlias = Sequence[Type | None]
Rule: TypeAlias = Callable[[Type, Operands], bool]

_WIDTHS = {"f": (16, 32, 64), "i": (8, 16, 32, 64)}
_COUNTS = (1, 2, 3, 4, 8, 16)
_GEOMETRIC_COUNTS = (1, 2, 3, 4)
_SHUFFLE_COUNTS = (2, 4, 8, 16)


class Signature:
    """A rule on types. A pointer operand is given as its pointee, or None if that is unknown."""

    __slots__ = ("_rule", "arity")

    def __init__(self, arity: int, rule: Rule) -> None:
        self.arity = arity
        self._rule = rule

    def accepts(self, result: Type, operands: Operands) -> bool:
        known = [result, *(operand for operand in operands if operand is not None)]
        return (
            len(operands) == self.arity
            and all(bits in _WIDTHS.get(kind, ()) and n in _COUNTS for kind, bits, n in known)
            and self._rule(result, operands)
        )


def _fits(operand: Type | None, kind: str, bits: int, count: int) -> bool:
    """Whether an operand is that vector, or a scalar that can be broadcast to it."""
    return operand in ((kind, bits, count), (kind, bits, 1))


def _all_like(result: Type, operands: Operands) -> bool:
    return all(_fits(operand, *result) for operand in operands)


def _alike(arity: int, kinds: str, widths: tuple[int, ...] = _WIDTHS["i"]) -> Signature:
    def rule(result: Type, operands: Operands) -> bool:
        return result[0] in kinds and result[1] in widths and _all_like(result, operands)

    return Signature(arity, rule)


def _storing(arity: int, *, stores_int: bool) -> Signature:
    def rule(result: Type, operands: Operands) -> bool:
        pointee = ("i", 32, result[2]) if stores_int else result
        return (
            result[0] == "f"
            and _all_like(result, operands[:-1])
            and operands[-1] in (pointee, None)
        )

    return Signature(arity, rule)


def _float_and_int(result: Type, operands: Operands) -> bool:
    x, n = operands
    return result[0] == "f" and _fits(x, *result) and _fits(n, "i", 32, result[2])


def _int_of_float(result: Type, operands: Operands) -> bool:
    return result[:2] == ("i", 32) and any(
        operands[0] == ("f", bits, result[2]) for bits in _WIDTHS["f"]
    )


def _float_of_code(result: Type, operands: Operands) -> bool:
    kind, bits, count = result
    return kind == "f" and operands[0] == ("i", bits, count)


def _upsample(result: Type, operands: Operands) -> bool:
    kind, bits, count = result
    return kind == "i" and _all_like(("i", bits // 2, count), operands)


def _cross(result: Type, operands: Operands) -> bool:
    return result[0] == "f" and result[2] in (3, 4) and operands[0] == operands[1] == result


def _measure(result: Type, operands: Operands) -> bool:
    return (
        (result[0], result[2]) == ("f", 1)
        and operands[0] in [("f", result[1], count) for count in _GEOMETRIC_COUNTS]
        and operands[-1] == operands[0]
    )


def _normalize(result: Type, operands: Operands) -> bool:
    return result[0] == "f" and result[2] in _GEOMETRIC_COUNTS and operands[0] == result


def _select(result: Type, operands: Operands) -> bool:
    return operands[0] == operands[1] == result and operands[2] == ("i", *result[1:])


def _shuffle(result: Type, operands: Operands) -> bool:
    kind, bits, count = result
    return (
        count in _SHUFFLE_COUNTS
        and operands[0] in [(kind, bits, size) for size in _SHUFFLE_COUNTS]
        and operands[-2] == operands[0]
        and operands[-1] == ("i", bits, count)
    )


FLOAT_UNARY = _alike(1, "f")
FLOAT_BINARY = _alike(2, "f")
FLOAT_TERNARY = _alike(3, "f")
INT_UNARY = _alike(1, "i")
INT_BINARY = _alike(2, "i")
INT_TERNARY = _alike(3, "i")
INT32_BINARY = _alike(2, "i", (32,))
INT32_TERNARY = _alike(3, "i", (32,))
ANY_TERNARY = _alike(3, "fi")
FLOAT_AND_INT = Signature(2, _float_and_int)
INT_OF_FLOAT = Signature(1, _int_of_float)
FLOAT_OF_CODE = Signature(1, _float_of_code)
UNARY_STORING_FLOAT = _storing(2, stores_int=False)
UNARY_STORING_INT = _storing(2, stores_int=True)
BINARY_STORING_INT = _storing(3, stores_int=True)
UPSAMPLE = Signature(2, _upsample)
CROSS = Signature(2, _cross)
LENGTH = Signature(1, _measure)
DISTANCE = Signature(2, _measure)
NORMALIZE = Signature(1, _normalize)
SELECT = Signature(3, _select)
SHUFFLE = Signature(2, _shuffle)
SHUFFLE2 = Signature(3, _shuffle)
