"""Phylogenetic signal: the tree's share of the variance that the predictors leave, on the link's scale.

For a normal response that is Pagel's lambda, or Lynch's heritability. Other families have the usual
stand-in for a residual variance (Nakagawa, Johnson and Schielzeth 2017).
"""

from collections.abc import Mapping

from hyla.formula.families.registry import Family

_OF_LINKS = {"logit": "square(pi()) / 3", "probit": "1", "probit_approx": "1", "cloglog": "square(pi()) / 6"}
# By the family, less any zeros, and its link. {mean} is that of the response.
_RESIDUALS = {
    **{(name, "identity"): "square({sigma})" for name in ("gaussian", "student", "skew_normal", "lognormal")},
    **{
        (name, link): variance
        for name in ("bernoulli", "binomial", "cumulative", "categorical")
        for link, variance in _OF_LINKS.items()
    },
    ("poisson", "log"): "log1p(1 / {mean})",
    ("negbinomial", "log"): "log1p(1 / {mean} + 1 / {shape})",
    ("geometric", "log"): "log1p(1 / {mean} + 1)",
    ("gamma", "log"): "trigamma({shape})",
    ("exponential", "log"): "square(pi()) / 6",
    ("weibull", "log"): "square(pi() / {shape}) / 6",
    ("beta", "logit"): "trigamma({mean} * {phi}) + trigamma((1 - {mean}) * {phi})",
}


def residual_variance(family: Family, values: Mapping[str, str]) -> str | None:
    """In Stan, from each parameter's typical value. None where there is no usual one."""
    name = (
        family.name.removeprefix("hurdle_").removeprefix("zero_inflated_").removeprefix("zero_one_inflated_")
    )
    try:
        return _RESIDUALS[name, family.link("mu")].format(**values)
    except KeyError:
        return None
