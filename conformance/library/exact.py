"""What mpmath lacks, or does not converge on at huge arguments. Tails are pairs of logs: left, then right."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import count, pairwise

from mpmath import mp, mpf
from mpmath.calculus.quadrature import GaussLegendre

Tails = tuple[mpf, mpf]

_SETTLED = 1e-36
# Above this shape, continued fractions are slow within a few SDs of the mean.
_LARGE_SHAPE, _SDS = 2000, 5


def exp(x: mpf) -> mpf:
    """It is cut off far beyond the range of a double, where mpmath would need hours."""
    return mp.exp(max(min(x, 10**5), -(10**5)))


def log1p_exp(x: mpf) -> mpf:
    return max(x, 0) + mp.log1p(exp(-abs(x)))


def log1m_exp(x: mpf) -> mpf:
    return mp.log(-mp.expm1(x)) if x > -1 else mp.log1p(-exp(x))


def log_sum_exp(*terms: mpf) -> mpf:
    *others, highest = sorted(terms)
    return highest + mp.log1p(sum(exp(each - highest) for each in others))


def lbeta(a: mpf, b: mpf) -> mpf:
    return mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)


def lchoose(n: mpf, k: mpf) -> mpf:
    return mp.loggamma(n + 1) - mp.loggamma(k + 1) - mp.loggamma(n - k + 1)


def from_left(log_tail: mpf) -> Tails:
    return log_tail, log1m_exp(log_tail)


def from_right(log_tail: mpf) -> Tails:
    return from_left(log_tail)[::-1]


def from_smaller(left: mpf, right: mpf) -> Tails:
    return from_left(left) if left < right else from_right(right)


def normal_tails(z: mpf) -> Tails:
    small = mp.log(mp.ncdf(-abs(z))) if abs(z) < 12 else _log_upper_gamma(mpf(0.5), z * z / 2) - mp.log(2)
    return from_left(small) if z < 0 else from_right(small)


def _fraction(first: mpf, terms: Iterator[tuple[mpf, mpf]], shape: mpf) -> mpf:
    """By Lentz's method. Under a tiny shape the tail is so near 1 that its complement needs more digits."""
    value, upper, lower, changes = first, first, mpf(0), [1, 1]
    while max(changes[-2:]) > _SETTLED * min(shape, 1):
        numerator, denominator = next(terms)
        upper, lower = denominator + numerator / upper, 1 / (denominator + numerator * lower)
        value *= upper * lower
        changes.append(abs(upper * lower - 1))
    return value


def _log_upper_gamma(a: mpf, x: mpf) -> mpf:
    """DLMF 8.9.2, two steps at a time."""
    terms = ((k * (a - k), x + 2 * k + 1 - a) for k in count(1))
    return a * mp.log(x) - x - mp.loggamma(a) - mp.log(_fraction(x + 1 - a, terms, mpf(1)))


def _log_lower_gamma(a: mpf, x: mpf) -> mpf:
    """DLMF 8.9.1."""
    terms = (pair for k in count() for pair in ((-(a + k) * x, a + 2 * k + 1), ((k + 1) * x, a + 2 * k + 2)))
    return a * mp.log(x) - x - mp.loggamma(a) - mp.log(_fraction(a, terms, a))


def _log_lower_beta(a: mpf, b: mpf, x: mpf, y: mpf) -> mpf:
    """DLMF 8.17.22."""

    def terms() -> Iterator[tuple[mpf, mpf]]:
        for m in count():
            yield -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1)), mpf(1)
            yield (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2)), mpf(1)

    return a * mp.log(x) + b * mp.log(y) - lbeta(a, b) - mp.log(a * _fraction(mpf(1), terms(), a))


@cache
def _rule() -> list[tuple[mpf, mpf]]:
    return GaussLegendre(mp).calc_nodes(4, 200)


def integral(function: Callable[[mpf], mpf], *cuts: mpf) -> mpf:
    """Gauss and Legendre's rule of 24 points on each piece. A fixed rule is smooth in the parameters."""
    return sum(
        (end - start) / 2 * weight * function((start + end + node * (end - start)) / 2)
        for start, end in pairwise(cuts)
        for node, weight in _rule()
    )


def _with_bulk(log_tail: mpf, log_density: Callable[[mpf], mpf], start: mpf, end: mpf) -> Tails:
    bulk = integral(lambda t: exp(log_density(t)), start, (start + end) / 2, end)
    return from_left(mp.log(exp(log_tail) + bulk))


def gamma_tails(a: mpf, x: mpf) -> Tails:
    if a > _LARGE_SHAPE and abs(x - a) < _SDS * mp.sqrt(a):
        start, constant = a - _SDS * mp.sqrt(a), mp.loggamma(a)
        return _with_bulk(_log_lower_gamma(a, start), lambda t: (a - 1) * mp.log(t) - t - constant, start, x)
    return from_left(_log_lower_gamma(a, x)) if x < a + 1 else from_right(_log_upper_gamma(a, x))


def beta_tails(a: mpf, b: mpf, odds: mpf) -> Tails:
    x, y, mean, sd = odds / (1 + odds), 1 / (1 + odds), a / (a + b), mp.sqrt(a * b / (a + b) ** 3)
    if min(a, b) > _LARGE_SHAPE and abs(x - mean) < _SDS * sd:
        start, constant = mean - _SDS * sd, lbeta(a, b)
        beyond = _log_lower_beta(a, b, start, 1 - start)
        return _with_bulk(beyond, lambda t: (a - 1) * mp.log(t) + (b - 1) * mp.log1p(-t) - constant, start, x)
    is_left = odds < (a + 1) / (b + 1)
    return from_left(_log_lower_beta(a, b, x, y)) if is_left else from_right(_log_lower_beta(b, a, y, x))


def student_tails(z: mpf, nu: mpf) -> Tails:
    small = (beta_tails(nu / 2, mpf(0.5), nu / z**2)[0] if z else 0) - mp.log(2)
    return from_left(small) if z < 0 else from_right(small)


def _owen_pieces(h: mpf, start: mpf, end: mpf) -> mpf:
    """The log of the integral of exp(-h^2 (1 + t^2) / 2) / (1 + t^2), in pieces that each suit the rule."""
    cuts = [start]
    while cuts[-1] < end and h * h * (cuts[-1] ** 2 - start**2) < 120 and cuts[-1] < 1e20 * (1 + start):
        t = cuts[-1]
        cuts.append(min(t + min(1 + 3 * t, 15 / (h * h * t + 4 * abs(h) + mpf(1e-300))), end))
    total = integral(lambda t: exp(-h * h * (t * t - start**2) / 2) / (1 + t * t), *cuts)
    return mp.log(total) - h * h * (1 + start**2) / 2


def owens_t(h: mpf, a: mpf) -> mpf:
    return mp.sign(a) * exp(_owen_pieces(h, mpf(0), abs(a))) / (2 * mp.pi)


def skew_normal_tails(z: mpf, alpha: mpf) -> Tails:
    """Phi(z) - 2 T(z, alpha), with Phi(-|z|) = 2 T(z, infinity) taken into the integral."""
    if alpha < 0:
        return skew_normal_tails(-z, -alpha)[::-1]
    light = _owen_pieces(z, alpha, mp.inf) - mp.log(mp.pi)
    if z <= 0:
        return from_left(light)
    if z < 1:
        return from_left(mp.log(mp.erf(z / mp.sqrt(2)) + exp(light)))
    both = mp.log(2) + normal_tails(z)[1]
    return from_right(both + log1m_exp(light - both))
