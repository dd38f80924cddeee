"""Univariate distributions of an integer."""

from hyla.compiler.expression import Expr, apply, equal, real, select
from hyla.stan.context import NUMBER
from hyla.stan.library.distribution import (
    BINARY,
    COUNT,
    INTEGER,
    NON_NEGATIVE,
    NUMERIC,
    PROBABILITY,
    Relation,
    Terms,
    Univariate,
)
from hyla.stan.library.scalars import INFINITY, exp, inv_logit, lchoose, lgamma, log, log1m, log1p_exp, weigh
from hyla.stan.values import Value

# As in Stan, so that a draw fits an int.
_LARGEST_RATE = 2.0**30


def poisson_draw(distribution: Univariate, rate: Expr) -> Expr:
    cause = f"{distribution.name}_rng would draw with a rate of {NUMBER}; the most is 2^30."
    distribution.call.reject_unless(
        rate < _LARGEST_RATE, cause, rate, remedy="Use priors that keep it lower."
    )
    return distribution.random.poisson(rate)


class Bernoulli(Univariate, name="bernoulli", y=BINARY, theta=PROBABILITY):
    def terms(self, y: Expr, theta: Expr) -> Terms:
        return [select(equal(y, 1), log(theta), log1m(theta))]

    def draw(self, theta: Expr) -> Expr:
        return apply("count", self.random.uniform() < theta)


class BernoulliLogit(Univariate, name="bernoulli_logit", y=BINARY, alpha=NUMERIC):
    def terms(self, y: Expr, alpha: Expr) -> Terms:
        return [-log1p_exp((1 - 2 * y) * alpha)]

    def draw(self, alpha: Expr) -> Expr:
        return apply("count", self.random.uniform() < inv_logit(alpha))


class OfTrials(Univariate):
    """The first parameter is a number of trials."""

    def check_variate(self, variate: Value, *parameters: Expr) -> None:
        need = f"{self.name} allows at most {NUMBER}, the number of trials"
        self.call.require(variate.scalar <= parameters[0], variate, need, parameters[0])

    def support(self, *parameters: Expr) -> tuple[Expr, Expr]:
        return real(0), real(parameters[0])


class Binomial(OfTrials, name="binomial", n=COUNT, N=COUNT, theta=PROBABILITY):
    def terms(self, n: Expr, trials: Expr, theta: Expr) -> Terms:
        return [weigh(n, log(theta)) + weigh(trials - n, log1m(theta)), lchoose(trials, n)]

    def draw(self, trials: Expr, theta: Expr) -> Expr:
        return self.random.binomial(trials, theta)


class BinomialLogit(OfTrials, name="binomial_logit", n=COUNT, N=COUNT, alpha=NUMERIC):
    def terms(self, n: Expr, trials: Expr, alpha: Expr) -> Terms:
        # Both tails share one exponential, and neither loses digits to the other.
        lesser = log1p_exp(select(alpha < 0, alpha, -alpha))
        kernel = select(alpha < 0, weigh(n, alpha), -weigh(trials - n, alpha)) - trials * lesser
        return [kernel, lchoose(trials, n)]


class Poisson(Univariate, name="poisson", n=COUNT, rate=NON_NEGATIVE):
    def terms(self, n: Expr, rate: Expr) -> Terms:
        return [weigh(n, log(rate)) - rate, -lgamma(n + 1)]

    def draw(self, rate: Expr) -> Expr:
        return poisson_draw(self, rate)


class PoissonLog(Univariate, name="poisson_log", n=COUNT, alpha=NUMERIC):
    def terms(self, n: Expr, alpha: Expr) -> Terms:
        return [weigh(n, alpha) - exp(alpha), -lgamma(n + 1)]

    def draw(self, alpha: Expr) -> Expr:
        return poisson_draw(self, exp(alpha))


class DiscreteRange(Univariate, name="discrete_range", y=INTEGER, lower=INTEGER, upper=INTEGER):
    def terms(self, y: Expr, lower: Expr, upper: Expr) -> Terms:
        return [select((y >= lower) & (y <= upper), 0.0, -INFINITY), -log(upper - lower + 1)]

    def relations(self, *ends: Expr) -> list[Relation]:
        return [(ends[0] <= ends[1], 1, "its upper end not to be below its lower")]

    def draw(self, lower: Expr, upper: Expr) -> Expr:
        return lower + apply("to_int", self.random.uniform() * (upper - lower + 1))
