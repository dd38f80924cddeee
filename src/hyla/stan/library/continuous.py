"""Univariate distributions over the whole real line, or between two ends."""

import math
from typing import ClassVar

from hyla.compiler.expression import Expr, apply, real, select
from hyla.stan.library.distribution import (
    FINITE,
    NON_NEGATIVE,
    NUMERIC,
    POSITIVE,
    PROBABILITY,
    Relation,
    Tails,
    Terms,
    Univariate,
)
from hyla.stan.library.scalars import (
    INFINITY,
    LOG_2,
    LOG_PI,
    LOG_ROOT_2_PI,
    complemented,
    exp,
    from_smaller,
    gumbel_tails,
    lgamma,
    log,
    log1m,
    log1m_exp,
    log1p,
    log1p_exp,
    log_normal_cdf,
    log_rising,
    log_sum_exp,
    log_tilted_normal_cdf,
    log_tilted_normal_share,
    logistic_tails,
    logit,
    normal_tails,
    sqrt,
    square,
    standardised,
    weigh,
)


class Normal(Univariate, name="normal", y=NUMERIC, mu=FINITE, sigma=POSITIVE):
    def terms(self, y: Expr, mu: Expr, sigma: Expr) -> Terms:
        return [-0.5 * square(standardised(y, mu, sigma)), -log(sigma), -LOG_ROOT_2_PI]

    def tails(self, y: Expr, mu: Expr, sigma: Expr) -> Tails:
        return normal_tails(standardised(y, mu, sigma))

    def draw(self, mu: Expr, sigma: Expr) -> Expr:
        return mu + sigma * self.random.normal()


class StandardNormal(Univariate, name="std_normal", y=NUMERIC):
    def terms(self, y: Expr) -> Terms:
        return [-0.5 * square(y), -LOG_ROOT_2_PI]

    def tails(self, y: Expr) -> Tails:
        return normal_tails(y)

    def draw(self) -> Expr:
        return self.random.normal()


class StudentT(Univariate, name="student_t", y=NUMERIC, nu=POSITIVE, mu=FINITE, sigma=POSITIVE):
    def terms(self, y: Expr, nu: Expr, mu: Expr, sigma: Expr) -> Terms:
        kernel = -0.5 * (nu + 1) * log1p(square(standardised(y, mu, sigma)) * (1 / nu))
        return [kernel, log_rising(nu / 2, real(0.5)) - 0.5 * log(nu), -log(sigma), -LOG_PI / 2]

    def tails(self, y: Expr, nu: Expr, mu: Expr, sigma: Expr) -> Tails:
        return self.invoke_tails("student_tails_", standardised(y, mu, sigma), nu)

    def draw(self, nu: Expr, mu: Expr, sigma: Expr) -> Expr:
        return mu + sigma * self.random.normal() * exp((log(nu / 2) - self.random.log_gamma(nu / 2)) / 2)


class Cauchy(Univariate, name="cauchy", y=NUMERIC, mu=FINITE, sigma=POSITIVE):
    def terms(self, y: Expr, mu: Expr, sigma: Expr) -> Terms:
        return [-log1p(square(standardised(y, mu, sigma))), -log(sigma), -LOG_PI]

    def tails(self, y: Expr, mu: Expr, sigma: Expr) -> Tails:
        z = standardised(y, mu, sigma)
        return complemented(log(apply("atan2", 1, select(z < 0, -z, z))) - LOG_PI, z < 0)

    def draw(self, mu: Expr, sigma: Expr) -> Expr:
        return mu + sigma * apply("tan", math.pi * (self.random.uniform() - 0.5))


class DoubleExponential(Univariate, name="double_exponential", y=FINITE, mu=FINITE, sigma=POSITIVE):
    def terms(self, y: Expr, mu: Expr, sigma: Expr) -> Terms:
        return [-abs(standardised(y, mu, sigma)), -log(sigma), -LOG_2]

    def tails(self, y: Expr, mu: Expr, sigma: Expr) -> Tails:
        z = standardised(y, mu, sigma)
        return complemented(select(z < 0, z, -z) - LOG_2, z < 0)

    def draw(self, mu: Expr, sigma: Expr) -> Expr:
        return mu + sigma * (self.random.exponential() - self.random.exponential())


class SkewDoubleExponential(
    Univariate, name="skew_double_exponential", y=NUMERIC, mu=FINITE, sigma=POSITIVE, tau=PROBABILITY
):
    def terms(self, y: Expr, mu: Expr, sigma: Expr, tau: Expr) -> Terms:
        z = standardised(y, mu, sigma)
        return [2 * z * select(z < 0, 1 - tau, -tau), log(tau) + log1m(tau), -log(sigma), LOG_2]

    def tails(self, y: Expr, mu: Expr, sigma: Expr, tau: Expr) -> Tails:
        z = standardised(y, mu, sigma)
        return complemented(select(z < 0, log(tau) + 2 * (1 - tau) * z, log1m(tau) - 2 * tau * z), z < 0)

    def draw(self, mu: Expr, sigma: Expr, tau: Expr) -> Expr:
        return mu + sigma / 2 * (self.random.exponential() / tau - self.random.exponential() / (1 - tau))


class Logistic(Univariate, name="logistic", y=FINITE, mu=FINITE, sigma=POSITIVE):
    def terms(self, y: Expr, mu: Expr, sigma: Expr) -> Terms:
        z = abs(standardised(y, mu, sigma))
        return [-z - 2 * log1p_exp(-z), -log(sigma)]

    def tails(self, y: Expr, mu: Expr, sigma: Expr) -> Tails:
        return logistic_tails(standardised(y, mu, sigma))

    def draw(self, mu: Expr, sigma: Expr) -> Expr:
        return mu + sigma * logit(self.random.uniform())


class Gumbel(Univariate, name="gumbel", y=NUMERIC, mu=FINITE, beta=POSITIVE):
    def terms(self, y: Expr, mu: Expr, beta: Expr) -> Terms:
        z = standardised(y, mu, beta)
        return [-z - exp(-z), -log(beta)]

    def tails(self, y: Expr, mu: Expr, beta: Expr) -> Tails:
        return gumbel_tails(standardised(y, mu, beta))

    def draw(self, mu: Expr, beta: Expr) -> Expr:
        return mu - beta * log(self.random.exponential())


class SkewNormal(Univariate, name="skew_normal", y=NUMERIC, xi=FINITE, omega=POSITIVE, alpha=FINITE):
    def terms(self, y: Expr, xi: Expr, omega: Expr, alpha: Expr) -> Terms:
        z = standardised(y, xi, omega)
        return [LOG_2 + log_normal_cdf(alpha * z), -0.5 * square(z), -log(omega), -LOG_ROOT_2_PI]

    def tails(self, y: Expr, xi: Expr, omega: Expr, alpha: Expr) -> Tails:
        return self.invoke_tails("skew_normal_tails_", standardised(y, xi, omega), alpha)

    def draw(self, xi: Expr, omega: Expr, alpha: Expr) -> Expr:
        skewed = alpha * abs(self.random.normal()) + self.random.normal()
        return xi + omega * skewed / sqrt(1 + square(alpha))


class ExponentiallyModifiedNormal(
    Univariate, name="exp_mod_normal", y=NUMERIC, mu=FINITE, sigma=POSITIVE, rate=POSITIVE
):
    def terms(self, y: Expr, mu: Expr, sigma: Expr, rate: Expr) -> Terms:
        return [log_tilted_normal_cdf(standardised(y, mu, sigma), rate * sigma) + LOG_2, log(rate), -LOG_2]

    def tails(self, y: Expr, mu: Expr, sigma: Expr, rate: Expr) -> Tails:
        z, tilt = standardised(y, mu, sigma), rate * sigma
        left, right = normal_tails(z)
        below = left + log1m_exp(log_tilted_normal_share(z, tilt))
        return from_smaller(below, log_sum_exp(right, log_tilted_normal_cdf(z, tilt)))

    def draw(self, mu: Expr, sigma: Expr, rate: Expr) -> Expr:
        return mu + sigma * self.random.normal() + self.random.exponential() / rate


class Uniform(Univariate, name="uniform", y=NUMERIC, alpha=FINITE, beta=FINITE):
    def terms(self, y: Expr, alpha: Expr, beta: Expr) -> Terms:
        return [select((y >= alpha) & (y <= beta), 0.0, -INFINITY), -log(beta - alpha)]

    def relations(self, *ends: Expr) -> list[Relation]:
        return [(ends[0] < ends[1], 1, "its upper end to be above its lower")]

    def support(self, *ends: Expr) -> tuple[Expr, Expr]:
        return real(ends[0]), real(ends[1])

    def tails(self, y: Expr, alpha: Expr, beta: Expr) -> Tails:
        return from_smaller(log((y - alpha) / (beta - alpha)), log((beta - y) / (beta - alpha)))

    def draw(self, alpha: Expr, beta: Expr) -> Expr:
        return alpha + (beta - alpha) * self.random.uniform()


class Beta(Univariate, name="beta", theta=PROBABILITY, alpha=POSITIVE, beta=POSITIVE):
    shapes: ClassVar[tuple[str, ...]] = ("alpha", "beta")

    def terms(self, theta: Expr, alpha: Expr, beta: Expr) -> Terms:
        kernel = [weigh(alpha - 1, log(theta)), weigh(beta - 1, log1m(theta))]
        return [*kernel, lgamma(alpha + beta), -lgamma(alpha), -lgamma(beta)]

    def at_large_shapes(self, theta: Expr, alpha: Expr, beta: Expr) -> Expr:
        kernel = self.invoke("log_beta_kernel_", alpha, beta, log(theta), log1m(theta))
        return kernel - log(theta) - log1m(theta)

    def tails(self, theta: Expr, alpha: Expr, beta: Expr) -> Tails:
        return self.invoke_tails("beta_tails_", alpha, beta, log(theta), log1m(theta))

    def draw(self, alpha: Expr, beta: Expr) -> Expr:
        return self.random.beta(alpha, beta)


class BetaProportion(Beta, name="beta_proportion", theta=PROBABILITY, mu=PROBABILITY, kappa=POSITIVE):
    shapes = ("kappa",)

    def relations(self, *parameters: Expr) -> list[Relation]:
        return [((parameters[0] > 0) & (parameters[0] < 1), 0, "its mean to be neither 0 nor 1")]

    def terms(self, theta: Expr, mu: Expr, kappa: Expr) -> Terms:
        terms = super().terms(theta, mu * kappa, (1 - mu) * kappa)
        return [*terms[:2], lgamma(kappa), *terms[3:]]

    def at_large_shapes(self, theta: Expr, mu: Expr, kappa: Expr) -> Expr:
        return super().at_large_shapes(theta, mu * kappa, (1 - mu) * kappa)

    def tails(self, theta: Expr, mu: Expr, kappa: Expr) -> Tails:
        return super().tails(theta, mu * kappa, (1 - mu) * kappa)

    def draw(self, mu: Expr, kappa: Expr) -> Expr:
        return super().draw(mu * kappa, (1 - mu) * kappa)


class VonMises(Univariate, name="von_mises", y=FINITE, mu=FINITE, kappa=NON_NEGATIVE):
    is_periodic = True
    shapes = ("kappa",)

    def terms(self, y: Expr, mu: Expr, kappa: Expr) -> Terms:
        normaliser = self.invoke("log_modified_bessel_first_kind_", 0.0, kappa)
        return [kappa * apply("cos", y - mu), -normaliser, -2 * LOG_ROOT_2_PI]

    def at_large_shapes(self, y: Expr, mu: Expr, kappa: Expr) -> Expr:
        """The log density, with Hankel's expansion of the Bessel function."""
        normaliser = LOG_ROOT_2_PI - log(kappa) / 2 + (1 + 0.5 / kappa) / (8 * kappa)
        return -2 * kappa * square(apply("sin", (y - mu) / 2)) - normaliser

    def support(self, *parameters: Expr) -> tuple[Expr, Expr]:
        return real(-math.pi), real(math.pi)

    def tails(self, y: Expr, mu: Expr, kappa: Expr) -> Tails:
        return self.invoke_tails("von_mises_tails_", y, mu, kappa)

    def draw(self, mu: Expr, kappa: Expr) -> Expr:
        return mu + self.call.invoke("von_mises__rng", real(kappa)).scalar
