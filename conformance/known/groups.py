"""Few groups, whose SD has a long tail: as formulas in three families, and as Stan programs."""

import numpy as np
from scipy import stats
from scipy.special import logit

import hyla
from conformance.known.answers import Known, by_quadrature, group_likelihood, spreading


def _normal_answer(means, error: float, intercept_prior, sd_prior, names=("Intercept", "sd_g__Intercept")):
    def log_density(mu, sd):
        each = (stats.norm.logpdf(own, mu, np.hypot(error, sd)) for own in means)
        return intercept_prior.logpdf(mu) + sd_prior.logpdf(sd) + sum(each)

    axes = spreading(np.mean(means), error, 1e4 * error, 700), error * np.geomspace(1e-5, 1e5, 1500)
    return by_quadrature(log_density, **dict(zip(names, axes, strict=True)))


def _measurements(means, rows: int, sigma: float):
    noise = np.random.default_rng(1).normal(0, sigma, (len(means), rows))
    y = np.array(means)[:, None] + noise - noise.mean(1, keepdims=True)
    return {"y": y.ravel(), "g": np.repeat(np.arange(1, len(means) + 1), rows)}


def measurements(means, rows: int, sigma: float, scale: float) -> Known:
    centre = round(np.mean(means))
    priors = {
        "Intercept": f"normal({centre}, {scale})",
        "sd": f"student_t(3, 0, {scale})",
        "sigma": f"constant({sigma})",
    }
    model = hyla.FormulaModel("y ~ 1 + (1 | g)", _measurements(means, rows, sigma), priors=priors)
    return Known(
        model, _normal_answer(means, sigma / rows**0.5, stats.norm(centre, scale), stats.t(3, 0, scale))
    )


def in_stan(effects: str, means, rows: int, sigma: float, scale: float, **options) -> Known:
    """`effects` gives theta its prior and y its likelihood."""
    code = f"""data {{ vector[{len(means) * rows}] y; array[{len(means) * rows}] int g; real sigma; }}
        parameters {{ real mu; real<lower=0> tau; vector[{len(means)}] theta; }}
        model {{ mu ~ normal(0, {scale}); tau ~ student_t(3, 0, {scale}); {effects} }}"""
    model = hyla.StanModel(code=code, data=_measurements(means, rows, sigma) | {"sigma": sigma})
    priors = stats.norm(0, scale), stats.t(3, 0, scale)
    return Known(model, _normal_answer(means, sigma / rows**0.5, *priors, ("mu", "tau")), options)


def _on_a_link(formula: str, table, family: str, likelihoods, estimates, errors) -> Known:
    def log_density(mu, sd):
        each = (group_likelihood(*own, mu, sd) for own in zip(likelihoods, estimates, errors, strict=True))
        return stats.norm.logpdf(mu, 0, 5) + stats.t.logpdf(sd, 3, 0, 2.5) + sum(each)

    axes = {
        "Intercept": spreading(np.mean(estimates), min(errors), 30, 260),
        "sd_g__Intercept": np.geomspace(1e-5, 200, 420),
    }
    priors = {"Intercept": "normal(0, 5)", "sd": "student_t(3, 0, 2.5)"}
    table = table | {"g": np.arange(len(estimates))}
    return Known(hyla.FormulaModel(formula, table, family, priors), by_quadrature(log_density, **axes))


def counts(totals) -> Known:
    totals = np.array(totals)
    likelihoods = [lambda x, y=y: y * x - np.exp(x) for y in totals]
    return _on_a_link("y ~ 1 + (1 | g)", {"y": totals}, "poisson", likelihoods, np.log(totals), totals**-0.5)


def proportions(successes, trials: int) -> Known:
    shares = np.array(successes) / trials
    likelihoods = [lambda x, y=y: y * x - trials * np.logaddexp(0, x) for y in successes]
    table = {"y": successes, "n": [trials] * len(successes)}
    errors = (trials * shares * (1 - shares)) ** -0.5
    return _on_a_link("y | trials(n) ~ 1 + (1 | g)", table, "binomial", likelihoods, logit(shares), errors)


def beside_two_peaks() -> Known:
    """A slope whose square is all that the data show. The groups' part of the posterior is separate."""
    means = np.linspace(-2, 3, 10)
    code = """data { vector[50] y; array[50] int g; }
        parameters { real mu; real<lower=0> tau; vector[10] theta; real slope; }
        model { mu ~ normal(0, 5); tau ~ student_t(3, 0, 5); theta ~ normal(mu, tau); y ~ normal(theta[g], 1);
                slope ~ normal(1, 3); 9 ~ normal(square(slope), 0.5); }"""

    def log_density(slope):
        return stats.norm.logpdf(slope, 1, 3) + stats.norm.logpdf(9, slope**2, 0.5)

    answer = _normal_answer(means, 5**-0.5, stats.norm(0, 5), stats.t(3, 0, 5), ("mu", "tau"))
    answer |= by_quadrature(log_density, slope=np.linspace(-5, 5, 20_001))
    return Known(hyla.StanModel(code=code, data=_measurements(means, 5, 1)), answer)


def against_the_prior(**options) -> Known:
    """Either the mean is near the groups, or it is near its prior and their SD is huge."""
    code = """data { vector[40] y; array[40] int g; }
        parameters { real mu; real<lower=0> tau; vector[2] theta; }
        model { mu ~ student_t(3, 30, 1); tau ~ student_t(3, 0, 1); theta ~ normal(mu, tau);
                y ~ normal(theta[g], 1); }"""
    means, priors = [-0.5, 0.5], (stats.t(3, 30, 1), stats.t(3, 0, 1))
    answer = _normal_answer(means, 20**-0.5, *priors, ("mu", "tau"))
    return Known(hyla.StanModel(code=code, data=_measurements(means, 20, 1)), answer, options)


def many_against_the_prior() -> Known:
    """The same under a normal prior, with so many groups that neither peak has a top."""
    means, priors = np.linspace(-0.5, 0.5, 30), (stats.norm(15, 1), stats.cauchy())
    given = {"Intercept": "normal(15, 1)", "sd": "cauchy(0, 1)", "sigma": "constant(1)"}
    model = hyla.FormulaModel("y ~ 1 + (1 | g)", _measurements(means, 20, 1), priors=given)
    return Known(model, _normal_answer(means, 20**-0.5, *priors), {"draws": 2000})


NON_CENTRED = "theta ~ std_normal(); y ~ normal(mu + tau * theta[g], sigma);"
CENTRED = "theta ~ normal(mu, tau); y ~ normal(theta[g], sigma);"
DEVIATIONS = "theta ~ normal(0, tau); y ~ normal(mu + theta[g], sigma);"
