"""Univariate distributions with a lower end and no upper one."""

from functools import partial

from hyla.compiler.expression import Expr, real, select
from hyla.stan.context import Context
from hyla.stan.library.distribution import (
    FINITE,
    NON_NEGATIVE,
    NUMERIC,
    POSITIVE,
    Tails,
    Terms,
    Univariate,
    summed,
)
from hyla.stan.library.scalars import (
    INFINITY,
    LOG_2,
    LOG_ROOT_2_PI,
    exp,
    gumbel_tails,
    lgamma,
    log,
    log1m_exp,
    log1p,
    log1p_exp,
    logistic_tails,
    logit,
    normal_tails,
    power,
    sqrt,
    square,
    standardised,
    weigh,
)
from hyla.stan.registry import define
from hyla.stan.values import Value


def _from_hazard(cumulative: Expr) -> Tails:
    return log1m_exp(-cumulative), -cumulative


class LogNormal(Univariate, name="lognormal", y=NON_NEGATIVE, mu=FINITE, sigma=POSITIVE):
    def terms(self, y: Expr, mu: Expr, sigma: Expr) -> Terms:
        # Stan's ~ keeps this one constant.
        kernel = -0.5 * square(standardised(log(y), mu, sigma)) - LOG_ROOT_2_PI
        return [kernel, select(y > 0, -log(y), 0.0), -log(sigma)]

    def tails(self, y: Expr, mu: Expr, sigma: Expr) -> Tails:
        return normal_tails(standardised(log(y), mu, sigma))

    def draw(self, mu: Expr, sigma: Expr) -> Expr:
        return exp(mu + sigma * self.random.normal())


class Exponential(Univariate, name="exponential", y=NON_NEGATIVE, beta=POSITIVE):
    def terms(self, y: Expr, beta: Expr) -> Terms:
        return [-beta * y, log(beta)]

    def tails(self, y: Expr, beta: Expr) -> Tails:
        return _from_hazard(beta * y)

    def draw(self, beta: Expr) -> Expr:
        return self.random.exponential() / beta


class Gamma(Univariate, name="gamma", y=POSITIVE, alpha=POSITIVE, beta=POSITIVE):
    shapes = ("alpha",)

    def terms(self, y: Expr, alpha: Expr, beta: Expr) -> Terms:
        return [(alpha - 1) * log(y), -beta * y, alpha * log(beta), -lgamma(alpha)]

    def at_large_shapes(self, y: Expr, alpha: Expr, beta: Expr) -> Expr:
        return self.invoke("log_gamma_kernel_", alpha, beta * y) - log(y)

    def tails(self, y: Expr, alpha: Expr, beta: Expr) -> Tails:
        return self.invoke_tails("gamma_tails_", alpha, beta * y)

    def draw(self, alpha: Expr, beta: Expr) -> Expr:
        return self.random.gamma(alpha) / beta


class ChiSquare(Univariate, name="chi_square", y=NON_NEGATIVE, nu=POSITIVE):
    shapes = ("nu",)

    def terms(self, y: Expr, nu: Expr) -> Terms:
        return [weigh(nu / 2 - 1, log(y)), -y / 2, -nu / 2 * LOG_2 - lgamma(nu / 2)]

    def at_large_shapes(self, y: Expr, nu: Expr) -> Expr:
        return self.invoke("log_gamma_kernel_", nu / 2, y / 2) - log(y)

    def tails(self, y: Expr, nu: Expr) -> Tails:
        return self.invoke_tails("gamma_tails_", nu / 2, y / 2)

    def draw(self, nu: Expr) -> Expr:
        return 2 * self.random.gamma(nu / 2)


class InverseGamma(Univariate, name="inv_gamma", y=NUMERIC, alpha=POSITIVE, beta=POSITIVE):
    shapes = ("alpha", "nu")  # Its subclasses call the shape nu.

    def shape_and_scale(self, *parameters: Expr) -> tuple[Expr, Expr]:
        return parameters[0], parameters[1]

    def terms(self, y: Expr, *parameters: Expr) -> Terms:
        alpha, beta = self.shape_and_scale(*parameters)
        return [select(y > 0, -(alpha + 1) * log(y), -INFINITY), -beta / y, alpha * log(beta), -lgamma(alpha)]

    def at_large_shapes(self, y: Expr, *parameters: Expr) -> Expr:
        alpha, beta = self.shape_and_scale(*parameters)
        return self.invoke("log_gamma_kernel_", alpha, beta / y) - log(y)

    def support(self, *parameters: Expr) -> tuple[Expr, Expr]:
        return real(0), real(INFINITY)

    def tails(self, y: Expr, *parameters: Expr) -> Tails:
        alpha, beta = self.shape_and_scale(*parameters)
        return self.invoke_tails("gamma_tails_", alpha, beta / y)[::-1]

    def draw(self, *parameters: Expr) -> Expr:
        alpha, beta = self.shape_and_scale(*parameters)
        return beta / self.random.gamma(alpha)


class InverseChiSquare(InverseGamma, name="inv_chi_square", y=NUMERIC, nu=POSITIVE):
    def shape_and_scale(self, *parameters: Expr) -> tuple[Expr, Expr]:
        return parameters[0] / 2, real(0.5)


class ScaledInverseChiSquare(InverseGamma, name="scaled_inv_chi_square", y=NUMERIC, nu=POSITIVE, s=POSITIVE):
    def shape_and_scale(self, *parameters: Expr) -> tuple[Expr, Expr]:
        return parameters[0] / 2, parameters[0] / 2 * square(parameters[1])

    def terms(self, y: Expr, *parameters: Expr) -> Terms:
        (nu, s), (first, second, _, last) = parameters, super().terms(y, *parameters)
        return [first, second, nu * log(s), nu / 2 * log(nu / 2), last]


class Weibull(Univariate, name="weibull", y=NON_NEGATIVE, alpha=POSITIVE, sigma=POSITIVE):
    shapes = ("alpha",)

    def terms(self, y: Expr, alpha: Expr, sigma: Expr) -> Terms:
        hazard = select(y > 0, exp(alpha * (log(y) - log(sigma))), 0.0)
        return [-hazard, weigh(alpha - 1, log(y)), log(alpha), -alpha * log(sigma)]

    def at_large_shapes(self, y: Expr, alpha: Expr, sigma: Expr) -> Expr:
        z = alpha * log(y / sigma)
        return z - exp(z) + log(alpha / y)

    def tails(self, y: Expr, alpha: Expr, sigma: Expr) -> Tails:
        return gumbel_tails(alpha * (log(sigma) - log(y)))[::-1]

    def draw(self, alpha: Expr, sigma: Expr) -> Expr:
        return sigma * power(self.random.exponential(), 1 / alpha)


class Frechet(Univariate, name="frechet", y=POSITIVE, alpha=POSITIVE, sigma=POSITIVE):
    shapes = ("alpha",)

    def terms(self, y: Expr, alpha: Expr, sigma: Expr) -> Terms:
        return [-exp(alpha * (log(sigma) - log(y))), -(alpha + 1) * log(y), log(alpha), alpha * log(sigma)]

    def at_large_shapes(self, y: Expr, alpha: Expr, sigma: Expr) -> Expr:
        z = alpha * log(sigma / y)
        return z - exp(z) + log(alpha / y)

    def tails(self, y: Expr, alpha: Expr, sigma: Expr) -> Tails:
        return gumbel_tails(alpha * (log(y) - log(sigma)))

    def draw(self, alpha: Expr, sigma: Expr) -> Expr:
        return sigma * power(self.random.exponential(), -1 / alpha)


class Rayleigh(Univariate, name="rayleigh", y=POSITIVE, sigma=POSITIVE):
    def terms(self, y: Expr, sigma: Expr) -> Terms:
        return [-0.5 * square(y * (1 / sigma)), log(y), -2 * log(sigma)]

    def tails(self, y: Expr, sigma: Expr) -> Tails:
        return _from_hazard(0.5 * square(y / sigma))

    def draw(self, sigma: Expr) -> Expr:
        return sigma * sqrt(2 * self.random.exponential())


class LogLogistic(Univariate, name="loglogistic", y=POSITIVE, alpha=POSITIVE, beta=POSITIVE):
    shapes = ("beta",)

    def terms(self, y: Expr, alpha: Expr, beta: Expr) -> Terms:
        z = log(y) - log(alpha)
        return [(beta - 1) * log(y) - 2 * log1p_exp(beta * z), log(beta) - beta * log(alpha)]

    def at_large_shapes(self, y: Expr, alpha: Expr, beta: Expr) -> Expr:
        z = beta * log(y / alpha)
        return log(beta / y) - log1p_exp(z) - log1p_exp(-z)

    def tails(self, y: Expr, alpha: Expr, beta: Expr) -> Tails:
        return logistic_tails(beta * (log(y) - log(alpha)))

    def draw(self, alpha: Expr, beta: Expr) -> Expr:
        return alpha * exp(logit(self.random.uniform()) / beta)


class StartingAtParameter(Univariate):
    def support(self, *parameters: Expr) -> tuple[Expr, Expr]:
        return real(parameters[0]), real(INFINITY)


class Pareto(StartingAtParameter, name="pareto", y=NUMERIC, y_min=POSITIVE, alpha=POSITIVE):
    def terms(self, y: Expr, y_min: Expr, alpha: Expr) -> Terms:
        return [select(y >= y_min, 0.0, -INFINITY), -(alpha + 1) * log(y), log(alpha), alpha * log(y_min)]

    def tails(self, y: Expr, y_min: Expr, alpha: Expr) -> Tails:
        return _from_hazard(alpha * log(y / y_min))

    def draw(self, y_min: Expr, alpha: Expr) -> Expr:
        return y_min * exp(self.random.exponential() / alpha)


class Lomax(StartingAtParameter, name="pareto_type_2", y=NUMERIC, mu=FINITE, scale=POSITIVE, alpha=POSITIVE):
    def terms(self, y: Expr, mu: Expr, scale: Expr, alpha: Expr) -> Terms:
        kernel = -(alpha + 1) * log1p(standardised(y, mu, scale))
        return [select(y >= mu, kernel, -INFINITY), log(alpha), -log(scale)]

    def tails(self, y: Expr, mu: Expr, scale: Expr, alpha: Expr) -> Tails:
        return _from_hazard(alpha * log1p(standardised(y, mu, scale)))

    def draw(self, mu: Expr, scale: Expr, alpha: Expr) -> Expr:
        return mu + scale * (exp(self.random.exponential() / alpha) - 1)


def _wiener(side: int, call: Context, *arguments: Value) -> Expr:
    """A last argument that sets the precision of the derivatives is not needed: they are exact."""
    given = arguments[: 8 if len(arguments) >= 8 else 6 if not side else 5]

    def term(*index: Expr) -> Expr:
        numbers = [real(each.broadcast(*index)) for each in given]
        return call.invoke("wiener_", side, *numbers, *[0.0] * (8 - len(given))).scalar

    return call.kept(summed(call, given, term), *given)


def _wiener_signatures(*counts: int) -> str:
    """Each number of arguments has a form with a precision at the end, and a form without."""
    lists = (", ".join(["reals"] * count) for count in counts)
    return "; ".join(f"real({listed}); real({listed}, real)" for listed in lists)


define("wiener_lpdf", f"real({'reals, ' * 4}reals); {_wiener_signatures(6, 8)}", partial(_wiener, 0))
define("wiener_lcdf_unnorm", _wiener_signatures(5, 8), partial(_wiener, -1))
define("wiener_lccdf_unnorm", _wiener_signatures(5, 8), partial(_wiener, 1))
