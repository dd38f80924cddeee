"""Functions written out in arithmetic, with no branches or calls, so that they run in vector lanes.

`exp`, `log` and `log1p` are within two units in the last place. `log2` and `log10` are within four, and exact
at powers of their base. All have C's results at the infinities, NaN and subnormal numbers. Scalar code calls
the C library for these five instead.
"""

import math
from collections.abc import Callable, Sequence

from hyla.compiler.expression import Expr, apply, equal, expr, larger, select, smaller

# Each constant is split in two (Cody and Waite). The high part has 32 significant bits, so that its product
# with an exponent is exact.
_LOG_2_HIGH = round(math.log(2) * 2**32) / 2**32
_LOG_2_LOW = -4.2009150726810846e-11
_LOG10_2_HIGH = 1292913986 / 2**32
_LOG10_2_LOW = 1.1451100898021838e-10
_LOG10_E = 0.4342944819032518

_MANTISSA_BITS, _EXPONENT_BIAS = 52, 1023
# Adding this rounds a double to an integer, which is then in its lowest bits.
_ROUNDER = 1.5 * 2.0**_MANTISSA_BITS
_SMALLEST_NORMAL = 2.0**-1022

_BERNOULLI = [1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6]  # These are B2, B4, and so on.
# From an argument of 10, the asymptotic series with these Bernoulli numbers are exact to rounding.
_SHIFT = 10


def _multiply_add(a: Expr, b: Expr | float, c: Expr | float) -> Expr:
    return apply("multiply_add", a, b, c)


def _bits(x: Expr | float) -> Expr:
    return apply("to_bits", x)


def _horner(x: Expr, coefficients: Sequence[float]) -> Expr:
    result = expr(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        result = _multiply_add(x, result, coefficient)
    return result


def _polynomial(x: Expr, coefficients: Sequence[float]) -> Expr:
    """Even and odd powers are summed apart, since two short chains of steps finish before one long one."""
    return _multiply_add(x, _horner(x * x, coefficients[1::2]), _horner(x * x, coefficients[::2]))


def _exp(x: Expr) -> Expr:
    x = smaller(larger(x, -746.0), 710.0)
    rounded = _multiply_add(x, 1 / math.log(2), _ROUNDER)
    doublings = rounded - _ROUNDER
    rest = _multiply_add(doublings, -_LOG_2_LOW, _multiply_add(doublings, -_LOG_2_HIGH, x))
    taylor = _multiply_add(rest, _polynomial(rest, [1 / math.factorial(n) for n in range(1, 14)]), 1.0)
    # The power of two comes as two factors, so that overflow and gradual underflow happen by themselves.
    exponents = _bits(rounded) + (2 * _EXPONENT_BIAS - _bits(_ROUNDER))
    first, second = exponents >> 1, exponents - (exponents >> 1)
    return taylor * apply("from_bits", first << _MANTISSA_BITS) * apply("from_bits", second << _MANTISSA_BITS)


def _twice_atanh(ratio: Expr, plus: Expr | float) -> Expr:
    """log((1 + ratio) / (1 - ratio)) + plus, for a ratio within 3 - 2 sqrt(2) of zero."""
    square = ratio * ratio
    series = _polynomial(square, [2 / n for n in range(3, 23, 2)])
    return _multiply_add(ratio, 2.0, _multiply_add(ratio * square, series, plus))


def _split(x: Expr) -> tuple[Expr, Expr]:
    """The exponent of the nearest power of two, and the ratio whose `_twice_atanh` is the log of the rest."""
    is_subnormal = x < _SMALLEST_NORMAL
    bits = _bits(select(is_subnormal, x * 2.0**54, x))
    biased = (bits + (_bits(1.0) - _bits(math.sqrt(0.5)))) >> _MANTISSA_BITS
    near_one = apply("from_bits", bits - (biased << _MANTISSA_BITS) + _bits(1.0))
    offset = select(is_subnormal, _ROUNDER + _EXPONENT_BIAS + 54, _ROUNDER + _EXPONENT_BIAS)
    exponent = apply("from_bits", biased + _bits(_ROUNDER)) - offset
    return exponent, (near_one - 1) / (near_one + 1)


def _with_limits(x: Expr, logarithm: Expr) -> Expr:
    outside = select(equal(x, 0), -math.inf, select(x < 0, math.nan, x))
    return select((x > 0) & (x < math.inf), logarithm, outside)


def _log_plus(x: Expr, correction: Expr | float) -> Expr:
    exponent, ratio = _split(x)
    small = _twice_atanh(ratio, _multiply_add(exponent, _LOG_2_LOW, correction))
    return _with_limits(x, _multiply_add(exponent, _LOG_2_HIGH, small))


def _log2(x: Expr) -> Expr:
    exponent, ratio = _split(x)
    return _with_limits(x, _multiply_add(_twice_atanh(ratio, 0.0), 1 / math.log(2), exponent))


def _log10(x: Expr) -> Expr:
    """The large part is exact, so the error of the rest is too small to move the result at a power of ten."""
    exponent, ratio = _split(x)
    small = _multiply_add(_twice_atanh(ratio, 0.0), _LOG10_E, exponent * _LOG10_2_LOW)
    return _with_limits(x, _multiply_add(exponent, _LOG10_2_HIGH, small))


def _log1p(x: Expr) -> Expr:
    """The correction restores what rounding took from 1 + x."""
    return select(abs(x) < 2.0**-54, x, _log_plus(1 + x, (x - ((1 + x) - 1)) / (1 + x)))


def _log1p_exp(x: Expr) -> Expr:
    small = apply("exp", -abs(x))
    is_halved = small > math.sqrt(2) - 1
    ratio = select(is_halved, small - 1, small) / (small + select(is_halved, 3.0, 2.0))
    return larger(x, 0.0) + _twice_atanh(ratio, select(is_halved, math.log(2), 0.0))


def _inv_logit(x: Expr) -> Expr:
    """This shares its exponential with `_log1p_exp`, whose derivative it is."""
    small = apply("exp", -abs(x.args[0] if x.op == "negate" else x))
    return select(x < 0, small, 1.0) / (1 + small)


def _reflected(x: Expr) -> tuple[Expr, Expr, Expr]:
    """A positive argument; whether x is a pole; and tan(pi x), which is needed only left of zero."""
    fraction = x - apply("round", x)
    return select(x > 0, x, 1 - x), equal(fraction, 0), apply("tan", math.pi * select(x > 0, 0.0, fraction))


def _digamma(x: Expr) -> Expr:
    """The recurrence carries the argument to where the asymptotic series is exact to rounding."""
    positive, is_pole, tangent = _reflected(x)
    inverse = 1 / (positive + _SHIFT)
    series = _horner(inverse * inverse, [b / (2 * n) for n, b in enumerate(_BERNOULLI, 1)])
    value = apply("log", positive + _SHIFT) - inverse * (0.5 + inverse * series)
    value -= sum((1 / (positive + n) for n in reversed(range(_SHIFT))), expr(0.0))
    return select(x > 0, value, select(is_pole, math.nan, value - math.pi / tangent))


def _trigamma(x: Expr) -> Expr:
    positive, is_pole, tangent = _reflected(x)
    inverse = 1 / (positive + _SHIFT)
    value = inverse * (1 + inverse * (0.5 + inverse * _horner(inverse * inverse, _BERNOULLI)))
    value += sum((1 / ((positive + n) * (positive + n)) for n in reversed(range(_SHIFT))), expr(0.0))
    mirrored = math.pi**2 * (1 + 1 / (tangent * tangent)) - value
    return select(x > 0, value, select(is_pole, math.inf, mirrored))


def _tetragamma(x: Expr) -> Expr:
    positive, is_pole, tangent = _reflected(x)
    inverse = 1 / (positive + _SHIFT)
    series = _horner(inverse * inverse, [b * (2 * n + 1) for n, b in enumerate(_BERNOULLI, 1)])
    steps = (1 / (positive + n) for n in reversed(range(_SHIFT)))
    value = -inverse * inverse * (1 + inverse * (1 + inverse * series))
    value -= 2 * sum((step * step * step for step in steps), expr(0.0))
    mirrored = value - 2 * math.pi**3 * (1 + 1 / (tangent * tangent)) / tangent
    return select(x > 0, value, select(is_pole, math.nan, mirrored))


ALWAYS: dict[str, Callable[..., Expr]] = {
    "detach": lambda x: x,
    "weigh": lambda weight, x: select(equal(weight, 0), 0.0, weight * x),
    "log1p_exp": _log1p_exp,
    "inv_logit": _inv_logit,
    "digamma": _digamma,
    "trigamma": _trigamma,
    "tetragamma": _tetragamma,
}
IN_LANES: dict[str, Callable[..., Expr]] = {
    **ALWAYS,
    "exp": _exp,
    "log": lambda x: _log_plus(x, 0.0),
    "log2": _log2,
    "log10": _log10,
    "log1p": _log1p,
}
