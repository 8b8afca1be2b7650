"""What the maths functions should return: mpmath's value, or the special case of C99 and OpenCL.

An oracle takes Python floats. It returns a float where the result must be exact, and otherwise a
`Fraction` of 160 bits, around which the test allows the function's error bound.
"""

import math
from fractions import Fraction
from math import copysign, inf, isfinite, isinf, isnan, nan

import mpmath

mp = mpmath.MPContext()
mp.prec = 160


def real(value):
    if not isinstance(value, mp.mpf):  # complex: outside the domain
        return nan
    if not mp.isfinite(value) or not value:
        return float(value)
    # Far outside every type's range the size no longer matters, and a Fraction of it is huge.
    if abs(size := mp.mag(value)) > 1200:
        return (1 if value > 0 else -1) * Fraction(2) ** (1200 if size > 0 else -1200)
    mantissa, exponent = abs(value).man_exp
    return (1 if value > 0 else -1) * int(mantissa) * Fraction(2) ** exponent


def is_odd(y):
    return isfinite(y) and y % 2 == 1


def unary(function, odd=False, special=None):
    """`special` maps an argument to the exact result; an odd function mirrors it."""
    special = {0: 0.0, **(special or {})} if odd else special or {}

    def oracle(x):
        if isnan(x):
            return nan
        if odd and abs(x) in special:
            return copysign(special[abs(x)], x)
        return special[x] if x in special else real(function(mp.mpf(x)))

    return oracle


def over_pi(function):
    return lambda *x: function(*x) / mp.pi


def clipped(function):
    """For a function that has reached its limit, in every type, long before 1500."""
    return lambda x: function(max(-1500, min(1500, x)))


def periodic(function):
    return lambda x: function(x) if mp.isfinite(x) else mp.nan


def sinpi(x):
    if not isfinite(x):
        return nan
    return copysign(0, x) if x % 1 == 0 else real(mp.sinpi(x))


def tanpi(x):
    if not isfinite(x):
        return nan
    whole, part = divmod(Fraction(x), 1)
    if part == 0:
        return copysign(0, -x if whole % 2 else x)
    if part == Fraction(1, 2):
        return -inf if whole % 2 else inf
    return real(mp.sinpi(x) / mp.cospi(x))


def is_pole(x):
    return x <= 0 and x % 1 == 0


def tgamma(x):
    if x == 0 or x == inf:
        return copysign(inf, x)
    return nan if not isfinite(x) or is_pole(x) else real(mp.gamma(min(x, 200)))


def lgamma(x):
    if isnan(x):
        return nan
    return inf if isinf(x) or is_pole(x) else real(mp.re(mp.loggamma(x)))


def atan2(y, x):
    """In half turns. A float is a multiple of a quarter turn."""
    if isnan(x) or isnan(y):
        return nan
    backwards = copysign(1, x) < 0
    if isinf(y):
        return copysign((0.75 if backwards else 0.25) if isinf(x) else 0.5, y)
    if y == 0 or isinf(x):
        return copysign(backwards, y)
    return real(mp.atan2(y, x) / mp.pi)


def atan2_radians(y, x):
    turns = atan2(y, x)
    return turns if turns == 0 or turns != turns else Fraction(turns) * real(+mp.pi)


def hypot(x, y):
    if isinf(x) or isinf(y):
        return inf
    return nan if isnan(x) or isnan(y) else real(mp.hypot(x, y))


def power(x, y):
    if y == 0 or x == 1:
        return 1.0
    if isnan(x) or isnan(y):
        return nan
    if isinf(y):
        return 1.0 if x == -1 else inf if (abs(x) > 1) == (y > 0) else 0.0
    sign = int(copysign(1, x)) if is_odd(y) else 1
    if x == 0 or isinf(x):
        return sign * (0.0 if (x == 0) == (y > 0) else inf)
    if x < 0 and y % 1:
        return nan
    return sign * real(clipped(mp.exp)(y * mp.log(abs(x))))


def powr(x, y):
    if isnan(x) or isnan(y) or x < 0 or (y == 0 and x in (0, inf)) or (x == 1 and isinf(y)):
        return nan
    return power(abs(x), y)


def rootn(x, n):
    if n == 0 or isnan(x) or (x < 0 and n % 2 == 0):
        return nan
    sign = int(copysign(1, x)) if n % 2 else 1
    if x == 0 or isinf(x):
        return sign * (0.0 if (x == 0) == (n > 0) else inf)
    return sign * real(mp.exp(mp.log(abs(x)) / n))


def divide(x, y):
    if y == 0:
        return nan if x == 0 else x * copysign(inf, y)
    return Fraction(x) / Fraction(y) if x and isfinite(x) and isfinite(y) else x / y


def expm1(x):
    if x in (0, inf) or isnan(x):
        return x
    return -1.0 if x == -inf else real(clipped(mp.expm1)(x))


def rsqrt(x):
    return copysign(inf, x) if x == 0 else nan if x < 0 else real(1 / mp.sqrt(x))


_EXP = {0: 1.0, inf: inf, -inf: 0.0}
_LOG = {0: -inf, 1: 0.0, -inf: nan}


def _exponential(base):
    return unary(clipped(lambda x: mp.power(base, x)), special=_EXP)


# Name: the oracle, and the bounds in ulps for half, float and double.
UNARY = {
    "acos": (unary(mp.acos), 2, 4, 4),
    "acosh": (unary(mp.acosh, special={-inf: nan}), 2, 4, 4),
    "acospi": (unary(over_pi(mp.acos)), 2, 5, 5),
    "asin": (unary(mp.asin, odd=True), 2, 4, 4),
    "asinh": (unary(mp.asinh, odd=True, special={inf: inf}), 2, 4, 4),
    "asinpi": (unary(over_pi(mp.asin), odd=True), 2, 5, 5),
    "atan": (unary(mp.atan, odd=True), 2, 5, 5),
    "atanh": (unary(mp.atanh, odd=True, special={1: inf, inf: nan}), 2, 5, 5),
    "atanpi": (unary(over_pi(mp.atan), odd=True, special={inf: 0.5}), 2, 5, 5),
    "cbrt": (unary(lambda x: mp.sign(x) * mp.cbrt(abs(x)), True, {inf: inf}), 2, 2, 2),
    "cos": (unary(periodic(mp.cos), special={0: 1.0}), 2, 4, 4),
    "cosh": (unary(clipped(mp.cosh), special={0: 1.0, inf: inf, -inf: inf}), 2, 4, 4),
    "cospi": (unary(periodic(mp.cospi), special={0: 1.0}), 2, 4, 4),
    "erf": (unary(clipped(mp.erf), True, {inf: 1.0}), 4, 16, 16),
    "erfc": (unary(clipped(mp.erfc), special={inf: 0.0, -inf: 2.0}), 4, 16, 16),
    "exp": (_exponential(mp.e), 2, 3, 3),
    "exp2": (_exponential(2), 2, 3, 3),
    "exp10": (_exponential(10), 2, 3, 3),
    "expm1": (expm1, 2, 3, 3),
    "log": (unary(mp.log, special=_LOG), 2, 3, 3),
    "log2": (unary(lambda x: mp.log(x, 2), special=_LOG), 2, 3, 3),
    "log10": (unary(mp.log10, special=_LOG), 2, 3, 3),
    "log1p": (lambda x: x if x in (0, inf) else real(mp.log1p(x)) if x >= -1 else nan, 2, 2, 2),
    "rsqrt": (rsqrt, 1, 2, 2),
    "sin": (unary(periodic(mp.sin), odd=True), 2, 4, 4),
    "sinh": (unary(clipped(mp.sinh), True, {inf: inf}), 2, 4, 4),
    "sinpi": (sinpi, 2, 4, 4),
    "sqrt": (lambda x: x if x == 0 else real(mp.sqrt(x)), 1.5, 3, 0),
    "tan": (unary(periodic(mp.tan), odd=True), 2.5, 5, 5),
    "tanh": (unary(clipped(mp.tanh), True, {inf: 1.0}), 2, 5, 5),
    "tanpi": (tanpi, 2, 6, 6),
    "tgamma": (tgamma, 4, 16, 16),
}
BINARY = {
    "atan2": (atan2_radians, 2, 6, 6),
    "atan2pi": (atan2, 2, 6, 6),
    "hypot": (hypot, 2, 4, 4),
    "pow": (power, 4, 16, 16),
    "powr": (powr, 4, 16, 16),
}
WITH_INTEGER = {"pown": (power, 4, 16, 16), "rootn": (rootn, 4, 16, 16)}


def fma(a, b, c):
    if not (isfinite(a) and isfinite(b)) or not (a and b):
        return a * b + c
    return Fraction(a) * Fraction(b) + Fraction(c) if isfinite(c) else c


def add(a, b):
    return fma(a, 1.0, b)


def multiply(a, b):
    return fma(a, b, -0.0)


def fmod(x, y):
    return nan if isinf(x) or y == 0 else math.fmod(x, y)


def remainder(x, y):
    return nan if isinf(x) or y == 0 else math.remainder(x, y)
