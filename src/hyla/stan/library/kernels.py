"""Covariance functions of Gaussian processes."""

import math
from collections.abc import Callable
from functools import partial

from hyla.compiler.expression import Expr, apply, real, select
from hyla.stan.context import Context
from hyla.stan.library.distribution import NON_NEGATIVE, POSITIVE, require_each
from hyla.stan.library.scalars import exp, sqrt, square
from hyla.stan.registry import define
from hyla.stan.types import MATRIX
from hyla.stan.values import Value, each_index, stored


def _pairwise(
    call: Context, x: Value, y: Value, term: Callable[..., Expr], finish: Callable[[Expr], Expr]
) -> Value:
    """For each pair of points, `finish` of the sum of `term` over their coordinates."""
    x, y = stored(call.code, x), stored(call.code, y)
    coordinates = call.same_shape(x.element(0), y.element(0))
    result = call.new((x.shape[0], y.shape[0]), stan_type=MATRIX)
    with each_index(call.code, result) as (i, j):
        total = call.code.total(coordinates, lambda *d: term(real(x.at(i, *d)), y.at(j, *d), *d))
        call.code.set(result.at(i, j), finish(total))
    return result


def _distance(squared: Expr) -> Expr:
    """The square root, with a slope of zero at zero, and not NaN."""
    return select(squared > 0, sqrt(squared), 0.0)


def _matern(order: int, squared: Expr) -> Expr:
    r = math.sqrt(order) * _distance(squared)
    return {1: real(1), 3: 1 + r, 5: 1 + r + square(r) / 3}[order] * exp(-r)


def _stationary(
    correlation: Callable[[Expr], Expr], call: Context, x: Value, y: Value, sigma: Value, scale: Value
) -> Value:
    require_each(call, sigma, POSITIVE)
    require_each(call, scale, POSITIVE)
    call.same_shape(x.element(0), scale)

    def term(a: Expr, b: Expr, *coordinate: Expr) -> Expr:
        return square(a - b) * (1 / square(scale.broadcast(*coordinate)))

    return _pairwise(call, x, y, term, lambda squared: square(sigma.scalar) * correlation(squared))


def _periodic(call: Context, x: Value, y: Value, sigma: Value, scale: Value, period: Value) -> Value:
    for value in (sigma, scale, period):
        require_each(call, value, POSITIVE)

    def finish(squared: Expr) -> Expr:
        sine = apply("sin", math.pi * _distance(squared) / period.scalar)
        return square(sigma.scalar) * exp(-2 * square(sine / scale.scalar))

    return _pairwise(call, x, y, lambda a, b, *_: square(a - b), finish)


def _dot_product(call: Context, x: Value, y: Value, sigma: Value) -> Value:
    require_each(call, sigma, NON_NEGATIVE)
    return _pairwise(call, x, y, lambda a, b, *_: a * b, lambda total: total + square(sigma.scalar))


def _define(name: str, lower: Callable[..., Value], for_reals: str, for_vectors: str) -> None:
    """Define a covariance function, which takes one set of points or two."""
    for points, rest in (("array[] real", for_reals), ("array[] vector", for_vectors)):
        define(name, f"matrix({points}, {points}, {rest})", lower)
        define(name, f"matrix({points}, {rest})", lambda call, x, *others: lower(call, x, x, *others))


_CORRELATIONS: dict[str, Callable[[Expr], Expr]] = {
    "exp_quad": lambda squared: exp(-0.5 * squared),
    "exponential": partial(_matern, 1),
    "matern32": partial(_matern, 3),
    "matern52": partial(_matern, 5),
}
for _name, _correlation in _CORRELATIONS.items():
    _define(f"gp_{_name}_cov", partial(_stationary, _correlation), "real, real", "real, real|array[] real")
_define("gp_periodic_cov", _periodic, "real, real, real", "real, real, real")
_define("gp_dot_prod_cov", _dot_product, "real", "real")
