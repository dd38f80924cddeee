"""The values of `prset`, as priors."""

from collections.abc import Callable

from hyla.phylo import parameters
from hyla.phylo.mrbayes_words import Setting
from hyla.phylo.patterns import Patterns
from hyla.phylo.priors import (
    BetaOdds,
    BranchPrior,
    Dirichlet,
    Exponential,
    Fixed,
    GammaDirichlet,
    IndependentBranches,
    Prior,
    Uniform,
)
from hyla.phylo.substitution import EQUAL_FREQUENCIES, LARGEST_FIXED_VALUE, fixed_shares


def _uniform(setting: Setting, arguments: list[str], limits: tuple[float, float]) -> Uniform:
    lower, upper = setting.numbers(arguments, 2, zero=True)
    if max(lower, limits[0]) >= min(upper, limits[1]):
        remedy = f"Give a lower and then an upper limit, between {limits[0]:g} and {limits[1]:g}."
        raise setting.error("leaves no possible value", remedy)
    return Uniform(lower, upper)


def _dirichlet(setting: Setting, arguments: list[str], size: int) -> Dirichlet:
    weights = setting.numbers(arguments, 1, size)
    # MrBayes takes a single number for the sum of the weights, not for each.
    return Dirichlet(weights if len(weights) == size else (weights[0] / size,) * size)


def _kappa(setting: Setting, patterns: Patterns) -> Prior:
    kind, arguments = setting.form("beta fixed")
    return (
        BetaOdds(*setting.numbers(arguments, 2)) if kind == "beta" else Fixed(setting.numbers(arguments, 1))
    )


def _rates(setting: Setting, patterns: Patterns) -> Prior:
    kind, arguments = setting.form("dirichlet fixed")
    return (
        _dirichlet(setting, arguments, 6)
        if kind == "dirichlet"
        else fixed_shares(setting.numbers(arguments, 6))
    )


def _frequencies(setting: Setting, patterns: Patterns) -> Prior:
    kind, arguments = setting.form("dirichlet fixed")
    if kind == "dirichlet":
        return _dirichlet(setting, arguments, 4)
    if len(arguments) == 1 and arguments[0].isalpha():
        if setting.choice("equal empirical", arguments[0]) == "equal":
            return EQUAL_FREQUENCIES
        if not patterns.frequencies().all():
            raise setting.error(
                "gives a base that never occurs no chance", "Let the frequencies be estimated."
            )
        return Fixed(tuple(patterns.frequencies().tolist()))
    frequencies = setting.numbers(arguments, 4)
    if abs(sum(frequencies) - 1) > 0.02:
        raise setting.error(f"sums to {sum(frequencies):g}", "Make the frequencies sum to 1.")
    return fixed_shares(frequencies)


def _shape(setting: Setting, patterns: Patterns) -> Prior:
    kind, arguments = setting.form("exponential uniform fixed")
    if kind == "uniform":
        return _uniform(setting, arguments, parameters.SHAPE_LIMITS)
    numbers = setting.numbers(arguments, 1)
    if kind == "fixed" and numbers[0] >= LARGEST_FIXED_VALUE:
        raise setting.error("is too large", "For equal rates at all sites, write 'lset rates=equal'.")
    return Exponential(*numbers) if kind == "exponential" else Fixed(numbers)


def _pinvar(setting: Setting, patterns: Patterns) -> Prior:
    kind, arguments = setting.form("uniform fixed")
    numbers = setting.numbers(arguments, 2 if kind == "uniform" else 1, zero=True)
    if numbers[0] >= 1 or numbers[-1] > 1:
        raise setting.error("is not a share of the sites", "Give values from 0 to 1.")
    return _uniform(setting, arguments, parameters.SHARE_LIMITS) if kind == "uniform" else Fixed(numbers)


# Each option: the field of `SubstitutionModel` that it sets, and its reader.
SUBSTITUTION_PRIORS: dict[str, tuple[str, Callable[[Setting, Patterns], Prior]]] = {
    "tratiopr": ("kappa", _kappa),
    "revmatpr": ("rates", _rates),
    "statefreqpr": ("frequencies", _frequencies),
    "shapepr": ("shape", _shape),
    "pinvarpr": ("pinvar", _pinvar),
}


def branch_prior(setting: Setting) -> BranchPrior:
    family = setting.choice("unconstrained clock fixed", setting.value.split(":")[0].split("(")[0])
    if family != "unconstrained":
        subject = "clock trees" if family == "clock" else "fixed branch lengths"
        raise setting.unsupported(subject, "Remove it, to sample unrooted trees with free branch lengths.")
    if ":" not in setting.value:
        raise setting.error("names no distribution", "Write it as in unconstrained:exponential(10).")
    kind, arguments = setting.form("exponential twoexp uniform gammadir invgamdir")
    if kind == "invgamdir":
        raise setting.unsupported(
            "an inverse gamma tree length", "Use gammadir, exponential, twoexp or uniform."
        )
    if kind == "gammadir":
        return GammaDirichlet(*setting.numbers(arguments, 4))
    if kind == "uniform":
        each = _uniform(setting, arguments, parameters.BRANCH_LIMITS)
        return IndependentBranches(each, each)
    rates = setting.numbers(arguments, 2 if kind == "twoexp" else 1)
    return IndependentBranches(Exponential(rates[0]), Exponential(rates[-1]))
