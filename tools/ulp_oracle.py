"""What each floating-point instruction should give, worked out without extinst.

A reference takes Python floats and ints. It returns a float where the specification
prescribes the result (zeros, infinities, NaN), an int for an integer result, and otherwise the
true value, from mpmath or as a Fraction. Instructions with two results return a pair.
"""

import ctypes
import ctypes.util
import math
from collections.abc import Callable
from fractions import Fraction
from math import copysign, inf, isfinite, isinf, isnan, nan
from typing import Any, TypeAlias

import mpmath  # type: ignore[import-untyped]

Reference: TypeAlias = Callable[..., Any]

mp = mpmath.mp.clone()
mp.prec = 128  # enough to tell which way the square root of any double rounds
_LIBM = ctypes.CDLL(ctypes.util.find_library("m"))


def _libm(name: str, *parameters: Any) -> Reference:
    function = getattr(_LIBM, name)
    function.restype, function.argtypes = ctypes.c_double, parameters
    return function  # type: ignore[no-any-return]


def _ordinary(*values: float) -> bool:
    return all(value != 0 and isfinite(value) for value in values)


def _c99(name: str, true_value: Reference, arity: int = 1) -> Reference:
    """The C library knows Annex F's special cases, and mpmath the rest."""
    peer = _libm(name, *[ctypes.c_double] * arity)

    def reference(*operands: float) -> Any:
        rough = peer(*operands)
        if _ordinary(rough, *operands):
            return true_value(*map(mp.mpf, operands))
        return rough

    return reference


def _scaled(reference: Reference, factor: Any) -> Reference:
    def scaled(*operands: float) -> Any:
        value = reference(*operands)
        if not isinstance(value, float):
            return value * factor
        return float(value * factor) if _ordinary(value) else value

    return scaled


def _sinpi(x: float) -> Any:
    return nan if not isfinite(x) else copysign(0, x) if x == int(x) else mp.sinpi(x)


def _cospi(x: float) -> Any:
    if not isfinite(x):
        return nan
    return 1.0 if x == 0 else 0.0 if abs(math.fmod(x, 1)) == 0.5 else mp.cospi(x)


def _tanpi(x: float) -> Any:
    if not isfinite(x):
        return nan
    odd = math.floor(x) % 2
    if x == int(x):
        return copysign(0, -x if odd else x)
    if abs(math.fmod(x, 1)) == 0.5:
        return -inf if odd else inf
    return mp.sinpi(x) / mp.cospi(x)


_pow = _c99("pow", lambda x, y: mp.sign(x) ** int(y % 2) * abs(x) ** y, 2)


def _powr(x: float, y: float) -> Any:
    invalid = isnan(x) or isnan(y) or x < 0 or (x, abs(y)) in ((0, 0), (inf, 0), (1, inf))
    return nan if invalid else _pow(abs(x), y)


def _rootn(x: float, n: int) -> Any:
    if isnan(x) or n == 0 or (x < 0 and n % 2 == 0):
        return nan
    sign = copysign(1, x) if n % 2 else 1
    if not _ordinary(x):
        return sign * (0.0 if (x == 0) == (n > 0) else inf)
    return sign * mp.exp(mp.log(abs(x)) / n)


def _fma(a: float, b: float, c: float) -> Any:
    if not _ordinary(a, b):
        return a * b + c
    return (Fraction(a) * Fraction(b) + Fraction(c) or 0.0) if isfinite(c) else c


def _fmax(x: float, y: float) -> float:
    return y if isnan(x) or x < y else x


def _fmin(x: float, y: float) -> float:
    return y if isnan(x) or y < x else x


def _remquo(x: float, y: float) -> tuple[float, int]:
    if not isfinite(x) or isnan(y) or y == 0:
        return nan, 0
    if isinf(y):
        return x, 0
    quotient = round(Fraction(x) / Fraction(y))
    rest = float(Fraction(x) - quotient * Fraction(y)) or copysign(0, x)
    return rest, abs(quotient) % 128 * (-1 if quotient < 0 else 1)


def _ilogb(x: float) -> int:
    return math.frexp(x)[1] - 1 if _ordinary(x) else -(2**31) if x == 0 else 2**31 - 1


def _gamma_sign(x: float) -> int:
    if x > 0:
        return 1
    return 0 if not isfinite(x) or x == int(x) else -1 if math.floor(x) % 2 else 1


def _norm(p: Any) -> Any:
    return mp.sqrt(mp.fsum(p, squared=True))


def _length(*p: Any) -> Any:
    if any(map(mp.isnan, p)):
        return nan
    return inf if any(map(mp.isinf, p)) else _norm(p) or 0.0


def _distance(*both: float) -> Any:
    count = len(both) // 2
    return _length(*(mp.mpf(a) - b for a, b in zip(both[:count], both[count:], strict=True)))


def _normalize(*p: float) -> tuple[Any, ...]:
    if any(map(isnan, p)):
        return (nan,) * len(p)
    if any(map(isinf, p)):
        p = tuple(copysign(isinf(x), x) for x in p)
    norm = _norm(p)
    return tuple(x / norm if x else x for x in p)


_NAMED_ALIKE = """acos acosh asin asinh atan atanh cos cosh erf erfc exp exp2 expm1 log log2 log10
    log1p sin sinh sqrt tan tanh""".split()
_ldexp = _libm("ldexp", ctypes.c_double, ctypes.c_int)

REFERENCES: dict[str, Reference] = {
    **{name: _c99(name, getattr(mp, name)) for name in _NAMED_ALIKE},
    "atan2": _c99("atan2", mp.atan2, 2),
    "cbrt": _c99("cbrt", lambda x: mp.sign(x) * mp.cbrt(abs(x))),
    "exp10": _c99("exp10", lambda x: 10**x),
    "hypot": _c99("hypot", mp.hypot, 2),
    "lgamma": _c99("lgamma", lambda x: mp.loggamma(x).real),
    "tgamma": _c99("tgamma", mp.gamma),
    "pow": _pow,
    "pown": lambda x, n: _pow(x, float(n)),
    "powr": _powr,
    "rootn": _rootn,
    "rsqrt": lambda x: copysign(inf, x) if x == 0 else _rootn(x, -2),
    "sinpi": _sinpi,
    "cospi": _cospi,
    "tanpi": _tanpi,
    "degrees": lambda x: x * (180 / mp.pi) if _ordinary(x) else x,
    "radians": lambda x: x * (mp.pi / 180) if _ordinary(x) else x,
    "length": _length,
    "distance": _distance,
    "normalize": _normalize,
    # The rest are exact in double, or round there in a way that narrowing cannot disturb.
    **{
        name: _libm(name, ctypes.c_double)
        for name in ("ceil", "fabs", "floor", "logb", "rint", "round", "trunc")
    },
    **{
        name: _libm(name, ctypes.c_double, ctypes.c_double) for name in ("copysign", "fdim", "fmod")
    },
    "fma": _fma,
    "fmax": _fmax,
    "fmin": _fmin,
    "fclamp": lambda x, low, high: _fmin(_fmax(x, low), high),
    "maxmag": lambda x, y: x if abs(x) > abs(y) else y if abs(y) > abs(x) else _fmax(x, y),
    "minmag": lambda x, y: x if abs(x) < abs(y) else y if abs(y) < abs(x) else _fmin(x, y),
    "frexp": math.frexp,
    "ilogb": _ilogb,
    "ldexp": _ldexp,
    "modf": math.modf,
    "remainder": lambda x, y: _remquo(x, y)[0],
    "remquo": _remquo,
    "sign": lambda x: 0.0 if isnan(x) else copysign(x != 0, x),
    "step": lambda edge, x: 0.0 if x < edge else 1.0,
    "sincos": lambda x: (REFERENCES["sin"](x), REFERENCES["cos"](x)),
    "lgamma_r": lambda x: (REFERENCES["lgamma"](x), _gamma_sign(x)),
}
REFERENCES |= {
    name + "pi": _scaled(REFERENCES[name], 1 / mp.pi) for name in ("acos", "asin", "atan", "atan2")
}
