"""The distributions of one number. BUGS gives a precision where Stan gives a scale."""

from hyla.compiler.expression import Expr, apply, equal, larger, real, select, smaller
from hyla.jags.distributions.base import Parameter
from hyla.jags.distributions.scalar import FromLibrary
from hyla.stan.library import continuous, discrete, positive
from hyla.stan.library.distribution import COUNT, NON_NEGATIVE, NUMERIC, POSITIVE, Tails, Terms, Univariate
from hyla.stan.library.scalars import (
    INFINITY,
    LOG_2,
    exp,
    lchoose,
    lgamma,
    log,
    log1p,
    log_sum_exp,
    sqrt,
    weigh,
)


class _Binomial(discrete.Binomial):
    """Its counts may be unknown, and then plain factorials cost far less than the library's `lchoose`."""

    def terms(self, n: Expr, trials: Expr, theta: Expr) -> Terms:
        kernel, _ = super().terms(n, trials, theta)
        return [kernel, lgamma(trials + 1) - lgamma(trials - n + 1) - lgamma(n + 1)]


class _Gamma(positive.Gamma):
    """JAGS allows a zero, where a shape of one has a finite density."""

    def terms(self, y: Expr, alpha: Expr, beta: Expr) -> Terms:
        _, *others = super().terms(y, alpha, beta)
        return [select(y > 0, (alpha - 1) * log(y), weigh(alpha - 1, -INFINITY)), *others]


class _FisherF(Univariate):
    """n y / (n y + m) has a beta distribution."""

    arguments = {"y": NON_NEGATIVE, "n": POSITIVE, "m": POSITIVE}  # noqa: RUF012

    def terms(self, y: Expr, n: Expr, m: Expr) -> Terms:
        slope = log(n / m) - 2 * log1p(n * y / m)
        return [*continuous.Beta(self.call).terms(n * y / (n * y + m), n / 2, m / 2), slope]

    def tails(self, y: Expr, n: Expr, m: Expr) -> Tails:
        return self.invoke_tails("beta_tails_", n / 2, m / 2, -log1p(m / (n * y)), -log1p(n * y / m))

    def draw(self, n: Expr, m: Expr) -> Expr:
        return exp(self.random.log_gamma(n / 2) - self.random.log_gamma(m / 2)) * m / n


class _GeneralisedGamma(Univariate):
    """(rate y)^power has a gamma distribution."""

    arguments = {"y": POSITIVE, "shape": POSITIVE, "rate": POSITIVE, "power": POSITIVE}  # noqa: RUF012

    def terms(self, y: Expr, shape: Expr, rate: Expr, power: Expr) -> Terms:
        log_x = power * log(rate * y)
        return [*positive.Gamma(self.call).terms(exp(log_x), shape, real(1)), log_x + log(power / y)]

    def tails(self, y: Expr, shape: Expr, rate: Expr, power: Expr) -> Tails:
        return self.invoke_tails("gamma_tails_", shape, exp(power * log(rate * y)))

    def draw(self, shape: Expr, rate: Expr, power: Expr) -> Expr:
        return exp(self.random.log_gamma(shape) / power) / rate


class _NonCentralChiSquare(Univariate):
    arguments = {"y": POSITIVE, "k": POSITIVE, "delta": NON_NEGATIVE}  # noqa: RUF012

    def terms(self, y: Expr, k: Expr, delta: Expr) -> Terms:
        delta = larger(delta, 1e-100)  # At zero the formula has only a limit.
        bessel = self.invoke("log_modified_bessel_first_kind_", k / 2 - 1, sqrt(delta * y))
        return [bessel - (y + delta) / 2 + (k / 4 - 0.5) * log(y / delta) - LOG_2]

    def draw(self, k: Expr, delta: Expr) -> Expr:
        return 2 * self.random.gamma(k / 2 + self.random.poisson(delta / 2))


class _NonCentralHypergeometric(Univariate):
    """Fisher's: the hypergeometric distribution, tilted by an odds ratio."""

    arguments = {"y": COUNT, **dict.fromkeys(["n1", "n2", "m1", "psi"], NON_NEGATIVE)}  # noqa: RUF012

    def support(self, *parameters: Expr) -> tuple[Expr, Expr]:
        n1, n2, m1, _ = parameters
        return larger(m1 - n2, 0.0), smaller(n1, m1)

    def _log_weight(self, y: Expr, n1: Expr, n2: Expr, m1: Expr, psi: Expr) -> Expr:
        return lchoose(n1, y) + lchoose(n2, m1 - y) + weigh(y, log(psi))

    def _log_total(self, *parameters: Expr) -> Expr:
        (lowest, highest), total = self.support(*parameters), self.code.variable(-INFINITY)
        with self.code.loop(apply("to_int", highest - lowest + 1)) as i:
            self.code.set(total, log_sum_exp(total, self._log_weight(lowest + i, *parameters)))
        return total

    def terms(self, y: Expr, *parameters: Expr) -> Terms:
        return [self._log_weight(y, *parameters) - self._log_total(*parameters)]

    def draw(self, *parameters: Expr) -> Expr:
        code, (lowest, highest), total = self.code, self.support(*parameters), self._log_total(*parameters)
        left, y = code.variable(self.random.uniform()), code.variable(lowest)
        with code.loop(apply("to_int", highest - lowest)) as i:
            code.add(left, -exp(self._log_weight(lowest + i, *parameters) - total))
            code.add(y, select(left > 0, 1.0, 0.0))
        return y


class _Flat(Univariate):
    arguments = {"y": NUMERIC}  # noqa: RUF012

    def terms(self, y: Expr) -> Terms:
        return [0.0]


def _positive(*names: str) -> tuple[Parameter, ...]:
    return tuple(Parameter(name, 0) for name in names)


def _counts(*names: str) -> tuple[Parameter, ...]:
    return tuple(Parameter(name, 0, is_whole=True) for name in names)


def _by_sd(mu: Expr, tau: Expr) -> tuple[Expr, Expr]:
    return mu, 1 / sqrt(tau)


def _by_scale(mu: Expr, tau: Expr) -> tuple[Expr, Expr]:
    return mu, 1 / tau


_CHANCE, _LOCATED = Parameter("p", 0, 1), (Parameter("mu"), Parameter("tau", 0))

NORMAL = FromLibrary("dnorm", _LOCATED, continuous.Normal, _by_sd, has_location=True)
GAMMA = FromLibrary("dgamma", _positive("r", "lambda"), _Gamma)
BERNOULLI = FromLibrary("dbern", (_CHANCE,), discrete.Bernoulli)
BINOMIAL = FromLibrary("dbin", (_CHANCE, *_counts("n")), _Binomial, lambda p, n: (n, p))
POISSON = FromLibrary("dpois", _positive("lambda"), discrete.Poisson)
NEGATIVE_BINOMIAL = FromLibrary(
    "dnegbin",
    (_CHANCE, *_positive("r")),
    discrete.NegativeBinomial,
    lambda p, r: (r, p / (1 - p)),
    is_zero=lambda p, r: equal(p, 1) | equal(r, 0),
)
FLAT = FromLibrary("dflat", (), _Flat)
FLAT.is_proper = False

UNIVARIATE = (
    *(NORMAL, GAMMA, BERNOULLI, BINOMIAL, POISSON, NEGATIVE_BINOMIAL, FLAT),
    FromLibrary("dbeta", _positive("a", "b"), continuous.Beta),
    FromLibrary(
        "dbetabin", (*_positive("a", "b"), *_counts("n")), discrete.BetaBinomial, lambda a, b, n: (n, a, b)
    ),
    FromLibrary("dchisqr", _positive("k"), positive.ChiSquare),
    FromLibrary("ddexp", _LOCATED, continuous.DoubleExponential, _by_scale, has_location=True),
    FromLibrary("dexp", _positive("lambda"), positive.Exponential),
    FromLibrary("df", _positive("n", "m"), _FisherF),
    FromLibrary("dgen.gamma", _positive("r", "lambda", "b"), _GeneralisedGamma),
    FromLibrary("dhyper", (*_counts("n1", "n2", "m1"), *_positive("psi")), _NonCentralHypergeometric),
    FromLibrary("dlnorm", _LOCATED, positive.LogNormal, _by_sd),
    FromLibrary("dlogis", _LOCATED, continuous.Logistic, _by_scale, has_location=True),
    FromLibrary("dnchisqr", _positive("k", "delta"), _NonCentralChiSquare),
    FromLibrary("dpar", _positive("alpha", "c"), positive.Pareto, lambda alpha, c: (c, alpha)),
    FromLibrary(
        "dt",
        (*_LOCATED, *_positive("k")),
        continuous.StudentT,
        lambda mu, tau, k: (k, *_by_sd(mu, tau)),
        has_location=True,
    ),
    FromLibrary("dunif", (Parameter("a"), Parameter("b")), continuous.Uniform),
    FromLibrary(
        "dweib", _positive("v", "lambda"), positive.Weibull, lambda v, rate: (v, exp(-log(rate) / v))
    ),
)
