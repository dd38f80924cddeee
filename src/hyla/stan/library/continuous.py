"""Univariate distributions of a real."""

import math

from hyla.compiler.expression import Expr, apply, real, select
from hyla.stan.library.distribution import (
    FINITE,
    NON_NEGATIVE,
    NUMERIC,
    POSITIVE,
    PROBABILITY,
    Relation,
    Terms,
    Univariate,
)
from hyla.stan.library.scalars import (
    INFINITY,
    LOG_PI,
    LOG_ROOT_2_PI,
    exp,
    lgamma,
    log,
    log1m,
    log1p,
    log_rising,
    square,
    weigh,
)


def standardised(y: Expr, location: Expr, scale: Expr) -> Expr:
    """A product, not a quotient: a shared scale is then inverted once."""
    return (y - location) * (1 / scale)


class Normal(Univariate, name="normal", y=NUMERIC, mu=FINITE, sigma=POSITIVE):
    def terms(self, y: Expr, mu: Expr, sigma: Expr) -> Terms:
        return [-0.5 * square(standardised(y, mu, sigma)), -log(sigma), -LOG_ROOT_2_PI]

    def draw(self, mu: Expr, sigma: Expr) -> Expr:
        return mu + sigma * self.random.normal()


class StandardNormal(Univariate, name="std_normal", y=NUMERIC):
    def terms(self, y: Expr) -> Terms:
        return [-0.5 * square(y), -LOG_ROOT_2_PI]

    def draw(self) -> Expr:
        return self.random.normal()


class StudentT(Univariate, name="student_t", y=NUMERIC, nu=POSITIVE, mu=FINITE, sigma=POSITIVE):
    def terms(self, y: Expr, nu: Expr, mu: Expr, sigma: Expr) -> Terms:
        kernel = -0.5 * (nu + 1) * log1p(square(standardised(y, mu, sigma)) * (1 / nu))
        return [kernel, log_rising(nu / 2, real(0.5)) - 0.5 * log(nu), -log(sigma), -LOG_PI / 2]

    def draw(self, nu: Expr, mu: Expr, sigma: Expr) -> Expr:
        return mu + sigma * self.random.normal() * exp((log(nu / 2) - self.random.log_gamma(nu / 2)) / 2)


class Cauchy(Univariate, name="cauchy", y=NUMERIC, mu=FINITE, sigma=POSITIVE):
    def terms(self, y: Expr, mu: Expr, sigma: Expr) -> Terms:
        return [-log1p(square(standardised(y, mu, sigma))), -log(sigma), -LOG_PI]

    def draw(self, mu: Expr, sigma: Expr) -> Expr:
        return mu + sigma * apply("tan", math.pi * (self.random.uniform() - 0.5))


class LogNormal(Univariate, name="lognormal", y=NON_NEGATIVE, mu=FINITE, sigma=POSITIVE):
    def terms(self, y: Expr, mu: Expr, sigma: Expr) -> Terms:
        kernel = -0.5 * square(standardised(log(y), mu, sigma))
        # Stan's ~ keeps this one constant.
        return [kernel - LOG_ROOT_2_PI, select(y > 0, -log(y), 0.0), -log(sigma)]

    def draw(self, mu: Expr, sigma: Expr) -> Expr:
        return exp(mu + sigma * self.random.normal())


class Exponential(Univariate, name="exponential", y=NON_NEGATIVE, beta=POSITIVE):
    def terms(self, y: Expr, beta: Expr) -> Terms:
        return [-beta * y, log(beta)]

    def draw(self, beta: Expr) -> Expr:
        return self.random.exponential() / beta


class Gamma(Univariate, name="gamma", y=POSITIVE, alpha=POSITIVE, beta=POSITIVE):
    def terms(self, y: Expr, alpha: Expr, beta: Expr) -> Terms:
        return [(alpha - 1) * log(y), -beta * y, alpha * log(beta), -lgamma(alpha)]

    def draw(self, alpha: Expr, beta: Expr) -> Expr:
        return self.random.gamma(alpha) / beta


class Beta(Univariate, name="beta", theta=PROBABILITY, alpha=POSITIVE, beta=POSITIVE):
    def terms(self, theta: Expr, alpha: Expr, beta: Expr) -> Terms:
        kernel = [weigh(alpha - 1, log(theta)), weigh(beta - 1, log1m(theta))]
        return [*kernel, lgamma(alpha + beta), -lgamma(alpha), -lgamma(beta)]

    def draw(self, alpha: Expr, beta: Expr) -> Expr:
        return self.random.beta(alpha, beta)


class Uniform(Univariate, name="uniform", y=NUMERIC, alpha=FINITE, beta=FINITE):
    def terms(self, y: Expr, alpha: Expr, beta: Expr) -> Terms:
        return [select((y >= alpha) & (y <= beta), 0.0, -INFINITY), -log(beta - alpha)]

    def relations(self, *ends: Expr) -> list[Relation]:
        return [(ends[0] < ends[1], 1, "its upper end to be above its lower")]

    def support(self, *ends: Expr) -> tuple[Expr, Expr]:
        return real(ends[0]), real(ends[1])

    def draw(self, alpha: Expr, beta: Expr) -> Expr:
        return alpha + (beta - alpha) * self.random.uniform()
