"""Univariate distributions of an integer."""

from hyla.compiler.expression import Expr, apply, equal, larger, real, select, smaller
from hyla.stan.context import NUMBER
from hyla.stan.library.distribution import (
    BINARY,
    COUNT,
    INTEGER,
    NON_NEGATIVE,
    NUMERIC,
    POSITIVE,
    PROBABILITY,
    Domain,
    Relation,
    Tails,
    Terms,
    Univariate,
)
from hyla.stan.library.scalars import (
    INFINITY,
    NAN,
    complemented,
    exp,
    from_smaller,
    inv_logit,
    is_nan,
    lbeta,
    lchoose,
    lgamma,
    log,
    log1m,
    log1m_exp,
    log1p,
    log1p_exp,
    log_rising,
    log_sum_exp,
    logit,
    weigh,
)
from hyla.stan.values import Value

# Stan has the same limit, so that a draw fits in an int.
_LARGEST_RATE = 2.0**30


def poisson_draw(distribution: Univariate, rate: Expr) -> Expr:
    cause = f"{distribution.name}_rng would draw with a rate of {NUMBER}; the most is 2^30."
    remedy = "Use priors that keep it lower."
    distribution.call.reject_unless(rate < _LARGEST_RATE, cause, rate, remedy=remedy)
    return distribution.random.poisson(rate)


class Bernoulli(Univariate, name="bernoulli", y=BINARY, theta=PROBABILITY):
    def terms(self, y: Expr, theta: Expr) -> Terms:
        return [select(equal(y, 1), log(theta), log1m(theta))]

    def tails(self, y: Expr, theta: Expr) -> Tails:
        return log1m(theta), log(theta)

    def draw(self, theta: Expr) -> Expr:
        return apply("count", self.random.uniform() < theta)


class BernoulliLogit(Univariate, name="bernoulli_logit", y=BINARY, alpha=NUMERIC):
    def terms(self, y: Expr, alpha: Expr) -> Terms:
        return [-log1p_exp((1 - 2 * y) * alpha)]

    def draw(self, alpha: Expr) -> Expr:
        return apply("count", self.random.uniform() < inv_logit(alpha))


class OfTrials(Univariate):
    """The first parameter is a number of trials."""

    shapes = ("N",)

    def check_variate(self, variate: Value, *parameters: Expr) -> None:
        need = f"{self.name} allows at most {NUMBER}, the number of trials"
        self.call.require(variate.scalar <= parameters[0], variate, need, parameters[0])

    def support(self, *parameters: Expr) -> tuple[Expr, Expr]:
        return real(0), real(parameters[0])


class Binomial(OfTrials, name="binomial", n=COUNT, N=COUNT, theta=PROBABILITY):
    def terms(self, n: Expr, trials: Expr, theta: Expr) -> Terms:
        return [weigh(n, log(theta)) + weigh(trials - n, log1m(theta)), lchoose(trials, n)]

    def at_large_shapes(self, n: Expr, trials: Expr, theta: Expr) -> Expr:
        return self.invoke("log_binomial_", n, trials - n, logit(theta))

    def tails(self, n: Expr, trials: Expr, theta: Expr) -> Tails:
        return self.invoke_tails("beta_tails_", trials - n, n + 1, log1m(theta), log(theta))

    def draw(self, trials: Expr, theta: Expr) -> Expr:
        return self.random.binomial(trials, theta)


class BinomialLogit(OfTrials, name="binomial_logit", n=COUNT, N=COUNT, alpha=NUMERIC):
    def terms(self, n: Expr, trials: Expr, alpha: Expr) -> Terms:
        # Both tails share one exponential, and neither loses digits to the other.
        lesser = log1p_exp(select(alpha < 0, alpha, -alpha))
        kernel = select(alpha < 0, weigh(n, alpha), -weigh(trials - n, alpha)) - trials * lesser
        return [kernel, lchoose(trials, n)]

    def at_large_shapes(self, n: Expr, trials: Expr, alpha: Expr) -> Expr:
        return self.invoke("log_binomial_", n, trials - n, alpha)


class Poisson(Univariate, name="poisson", n=COUNT, rate=NON_NEGATIVE):
    shapes = ("n",)

    def terms(self, n: Expr, rate: Expr) -> Terms:
        return [weigh(n, log(rate)) - rate, -lgamma(n + 1)]

    def at_large_shapes(self, n: Expr, rate: Expr) -> Expr:
        return self.invoke("log_gamma_kernel_", n, rate) - log(n)

    def tails(self, n: Expr, rate: Expr) -> Tails:
        return self.invoke_tails("gamma_tails_", n + 1, rate)[::-1]

    def draw(self, rate: Expr) -> Expr:
        return poisson_draw(self, rate)


class PoissonLog(Univariate, name="poisson_log", n=COUNT, alpha=NUMERIC):
    shapes = ("n",)

    def terms(self, n: Expr, alpha: Expr) -> Terms:
        return [weigh(n, alpha) - exp(alpha), -lgamma(n + 1)]

    def at_large_shapes(self, n: Expr, alpha: Expr) -> Expr:
        return self.invoke("log_gamma_kernel_", n, exp(alpha)) - log(n)

    def draw(self, alpha: Expr) -> Expr:
        return poisson_draw(self, exp(alpha))


class DiscreteRange(Univariate, name="discrete_range", y=INTEGER, lower=INTEGER, upper=INTEGER):
    def terms(self, y: Expr, lower: Expr, upper: Expr) -> Terms:
        return [select((y >= lower) & (y <= upper), 0.0, -INFINITY), -log(upper - lower + 1)]

    def relations(self, *ends: Expr) -> list[Relation]:
        return [(ends[0] <= ends[1], 1, "its upper end not to be below its lower")]

    def support(self, *ends: Expr) -> tuple[Expr, Expr]:
        return real(ends[0]), real(ends[1])

    def tails(self, y: Expr, lower: Expr, upper: Expr) -> Tails:
        count = upper - lower + 1
        return from_smaller(log((y - lower + 1) / count), log((upper - y) / count))

    def draw(self, lower: Expr, upper: Expr) -> Expr:
        return lower + apply("to_int", self.random.uniform() * (upper - lower + 1))


def _log_mass(distribution: Univariate, first: Expr, last: Expr, *parameters: Expr) -> Expr:
    """The log probability of the counts from `first` to `last`."""
    code = distribution.code
    total = code.variable(-INFINITY)
    with code.loop(apply("to_int", last - first + 1)) as i:
        terms = distribution.terms(first + i, *parameters)
        code.set(total, log_sum_exp(total, sum(map(real, terms), real(0))))
    return total


class BetaBinomial(OfTrials, name="beta_binomial", n=COUNT, N=COUNT, alpha=POSITIVE, beta=POSITIVE):
    def terms(self, n: Expr, trials: Expr, alpha: Expr, beta: Expr) -> Terms:
        kernel = log_rising(alpha, n) + log_rising(beta, trials - n) - log_rising(alpha + beta, trials)
        return [kernel, lchoose(trials, n)]

    def at_large_shapes(self, n: Expr, trials: Expr, alpha: Expr, beta: Expr) -> Expr:
        return self.invoke("log_beta_binomial_", n, trials - n, alpha, beta)

    def tails(self, n: Expr, trials: Expr, alpha: Expr, beta: Expr) -> Tails:
        sides = (real(0), n), (n + 1, trials)
        return from_smaller(*(_log_mass(self, *side, trials, alpha, beta) for side in sides))

    def draw(self, trials: Expr, alpha: Expr, beta: Expr) -> Expr:
        return self.random.binomial(trials, self.random.beta(alpha, beta))


class Hypergeometric(Univariate, name="hypergeometric", n=COUNT, N=COUNT, a=COUNT, b=COUNT):
    shapes = ("a", "b")

    def relations(self, *counts: Expr) -> list[Relation]:
        return [(counts[0] <= counts[1] + counts[2], 0, "no more draws than there are items")]

    def check_variate(self, variate: Value, *counts: Expr) -> None:
        (draws, a, b), n = counts, variate.scalar
        fits = (n >= larger(draws - b, 0)) & (n <= smaller(draws, a))
        self.call.require(fits, variate, "hypergeometric cannot draw that many from these items")

    def terms(self, n: Expr, draws: Expr, a: Expr, b: Expr) -> Terms:
        return [lchoose(a, n) + lchoose(b, draws - n) - lchoose(a + b, draws)]

    def at_large_shapes(self, n: Expr, draws: Expr, a: Expr, b: Expr) -> Expr:
        return self.invoke("log_hypergeometric_", n, draws, a, b)

    def draw(self, draws: Expr, a: Expr, b: Expr) -> Expr:
        found = self.code.variable(0)
        with self.code.loop(draws) as i:
            self.code.add(found, apply("count", self.random.uniform() * (a + b - i) < a - found))
        return found


class NegativeBinomial(Univariate, name="neg_binomial", n=COUNT, alpha=POSITIVE, beta=POSITIVE):
    shapes = ("n",)

    def terms(self, n: Expr, alpha: Expr, beta: Expr) -> Terms:
        return [-alpha * log1p(1 / beta) - n * log1p(beta), log_rising(alpha, n) - lgamma(n + 1)]

    def at_large_shapes(self, n: Expr, alpha: Expr, beta: Expr) -> Expr:
        return self.invoke("log_negative_binomial_", n, alpha, -log(beta))

    def tails(self, n: Expr, alpha: Expr, beta: Expr) -> Tails:
        return self.invoke_tails("beta_tails_", alpha, n + 1, -log1p(1 / beta), -log1p(beta))

    def draw(self, alpha: Expr, beta: Expr) -> Expr:
        return poisson_draw(self, self.random.gamma(alpha) / beta)


class NegativeBinomial2(Univariate, name="neg_binomial_2", n=COUNT, mu=POSITIVE, phi=POSITIVE):
    shapes = ("n",)

    def terms(self, n: Expr, mu: Expr, phi: Expr) -> Terms:
        kernel = -phi * log1p(mu / phi) - n * log(mu + phi)
        return [kernel, weigh(n, log(mu)), log_rising(phi, n) - lgamma(n + 1)]

    def at_large_shapes(self, n: Expr, mu: Expr, phi: Expr) -> Expr:
        return self.invoke("log_negative_binomial_", n, phi, log(mu / phi))

    def tails(self, n: Expr, mu: Expr, phi: Expr) -> Tails:
        return self.invoke_tails("beta_tails_", phi, n + 1, -log1p(mu / phi), -log1p(phi / mu))

    def draw(self, mu: Expr, phi: Expr) -> Expr:
        return poisson_draw(self, self.random.gamma(phi) * mu / phi)


class NegativeBinomial2Log(Univariate, name="neg_binomial_2_log", n=COUNT, eta=NUMERIC, phi=POSITIVE):
    shapes = ("n",)

    def terms(self, n: Expr, eta: Expr, phi: Expr) -> Terms:
        kernel = -(n + phi) * log1p_exp(eta - log(phi)) - n * log(phi)
        return [kernel, weigh(n, eta), log_rising(phi, n) - lgamma(n + 1)]

    def at_large_shapes(self, n: Expr, eta: Expr, phi: Expr) -> Expr:
        return self.invoke("log_negative_binomial_", n, phi, eta - log(phi))

    def draw(self, eta: Expr, phi: Expr) -> Expr:
        return poisson_draw(self, exp(self.random.log_gamma(phi) + eta) / phi)


def _in_order(a: Expr, b: Expr) -> tuple[Expr, Expr]:
    """At a tie each still stands for one of the two, so that both get their derivative."""
    return smaller(a, b), larger(b, a)


class BetaNegativeBinomial(
    Univariate, name="beta_neg_binomial", n=COUNT, r=POSITIVE, alpha=POSITIVE, beta=POSITIVE
):
    shapes = ("n", "r", "beta")

    def terms(self, n: Expr, r: Expr, alpha: Expr, beta: Expr) -> Terms:
        # It is symmetric in r and beta. With the smaller as a number of factors, the larger cancels nothing.
        few, many = _in_order(r, beta)
        at_zero = log_rising(alpha, few) - log_rising(alpha + many, few)
        rising = log_rising(r, n) + log_rising(beta, n) - log_rising(alpha + beta + r, n)
        return [at_zero + rising, -lgamma(n + 1)]

    def at_large_shapes(self, n: Expr, r: Expr, alpha: Expr, beta: Expr) -> Expr:
        few, many = _in_order(r, beta)
        return self.invoke("log_beta_binomial_", n, few, many, alpha) - log1p(n / few)

    def tails(self, n: Expr, r: Expr, alpha: Expr, beta: Expr) -> Tails:
        left = smaller(_log_mass(self, real(0), n, r, alpha, beta), 0.0)

        def small_right() -> Expr:
            ratio = self.invoke("beta_negative_binomial_tail_", n + 1, r, alpha, beta)
            return sum(map(real, self.terms(n + 1, r, alpha, beta)), log(ratio))

        right = self.code.either(left > -0.05, small_right, lambda: real(NAN))
        return complemented(select(is_nan(right), left, right), is_nan(right))

    def draw(self, r: Expr, alpha: Expr, beta: Expr) -> Expr:
        random = self.random
        return poisson_draw(self, exp(random.log_gamma(r) + random.log_gamma(beta) - random.log_gamma(alpha)))


class YuleSimon(Univariate, name="yule_simon", n=Domain("1 or more", 1, is_integer=True), alpha=POSITIVE):
    shapes = ("n",)

    def terms(self, n: Expr, alpha: Expr) -> Terms:
        return [log(alpha) - log_rising(alpha + 1, n), lgamma(n)]

    def at_large_shapes(self, n: Expr, alpha: Expr) -> Expr:
        return log(alpha) + lbeta(n, alpha + 1)

    def tails(self, n: Expr, alpha: Expr) -> Tails:
        # Under a tiny alpha the right tail is almost 1, and its log is taken from its slope in alpha.
        slope = apply("digamma", 1 + alpha / 2) - apply("digamma", n + 1 + alpha / 2)
        right = select(alpha < 3e-5, alpha * slope, log(n) + lbeta(n, alpha + 1))
        return log1m_exp(right), right

    def draw(self, alpha: Expr) -> Expr:
        waits = self.random.exponential() / -log1m_exp(-self.random.exponential() / alpha)
        return 1 + apply("to_int", smaller(waits, _LARGEST_RATE))
