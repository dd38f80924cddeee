"""Real functions as single expressions, accurate in the tails. The rest of the library is built on them."""

import math
from collections.abc import Callable

from hyla.compiler.expression import Expr, Operand, apply, equal, larger, real, select, smaller

INFINITY, NAN = math.inf, math.nan
LOG_2, LOG_PI, LOG_ROOT_2_PI = math.log(2), math.log(math.pi), math.log(2 * math.pi) / 2


def _operation(name: str) -> Callable[..., Expr]:
    return lambda *operands: apply(name, *operands)


exp, expm1, log, log1p, sqrt, floor = map(_operation, ["exp", "expm1", "log", "log1p", "sqrt", "floor"])
lgamma, erfc, inv_logit, log1p_exp = map(_operation, ["lgamma", "erfc", "inv_logit", "log1p_exp"])
# weigh(w, x) is w * x, and zero where w is, even if x is infinite.
weigh = _operation("weigh")


def square(x: Expr) -> Expr:
    return real(x) * real(x)


def power(base: Operand, exponent: Operand) -> Expr:
    x, power_of = real(base), real(exponent)
    shortcuts = {
        0: real(1),
        1: x,
        2: x * x,
        3: x * x * x,
        4: square(x * x),
        -1: 1 / x,
        -2: 1 / (x * x),
        0.5: sqrt(x),
    }
    found = shortcuts.get(getattr(power_of, "value", NAN))
    return apply("pow", x, power_of) if found is None else found


def is_nan(x: Expr) -> Expr:
    return ~equal(x, x)


def log1m(x: Expr) -> Expr:
    return log1p(-x)


def logit(p: Expr) -> Expr:
    return log(p / (1 - real(p)))


def log_inv_logit(x: Expr) -> Expr:
    return -log1p_exp(-x)


def log1m_exp(x: Expr) -> Expr:
    """Each form is accurate on its own side of -log 2 (Maechler 2012)."""
    return select(x > -LOG_2, log(-expm1(x)), log1p(-exp(x)))


def log_sum_exp(a: Expr, b: Expr) -> Expr:
    a, b = real(a), real(b)
    highest = larger(a, b)
    return select(
        equal(abs(highest), INFINITY) & equal(b, b), highest, highest + log1p_exp(smaller(b, a) - highest)
    )


def log_diff_exp(a: Expr, b: Expr) -> Expr:
    return select(equal(b, -INFINITY), real(a), a + log1m_exp(real(b) - a))


def _stirling_remainder(x: Expr) -> Expr:
    """lgamma(x) less Stirling's formula, for x of 10 or more."""
    inverse_square = 1 / square(x)
    series = real(-691 / 360360)
    for coefficient in (1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12):
        series = series * inverse_square + coefficient
    return series / x


def log_rising(x: Expr, n: Expr) -> Expr:
    """lgamma(x + n) - lgamma(x), without the cancellation that a large x would bring."""
    x = real(x)
    stirling = (
        (x - 0.5) * log1p(n / x) + n * (log(x + n) - 1) + _stirling_remainder(x + n) - _stirling_remainder(x)
    )
    return select((x > 1e3) & (x + n > 1e3), stirling, lgamma(x + n) - lgamma(x))


def lbeta(a: Expr, b: Expr) -> Expr:
    low, high = smaller(real(b), a), larger(real(a), b)
    return lgamma(low) - log_rising(high, low)


def lchoose(n: Expr, k: Expr) -> Expr:
    few = smaller(real(k), n - k)
    return log_rising(n - few + 1, few) - lgamma(few + 1)
