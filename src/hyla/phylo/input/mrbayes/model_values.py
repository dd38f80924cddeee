"""The values of `lset` and `prset`. Each is read at its line, whether or not the model has a use for it."""

import math
import re
from collections.abc import Callable

from hyla.phylo.input.mrbayes.settings import Setting
from hyla.phylo.input.values import matches
from hyla.phylo.parameters import table as parameters
from hyla.phylo.parameters.priors import (
    Beta,
    BetaOdds,
    BranchPrior,
    Dirichlet,
    Empirical,
    Exponential,
    Fixed,
    GammaDirichlet,
    Groupings,
    IndependentBranches,
    Matrices,
    OrderedRatios,
    Prior,
    Uniform,
)
from hyla.phylo.substitution.genetic_codes import CODES
from hyla.phylo.substitution.model import LARGEST_FIXED_VALUE, fixed_shares
from hyla.phylo.substitution.morphology import VARIABLE
from hyla.phylo.substitution.protein import MATRICES, MIXED
from hyla.phylo.substitution.site_rates import MOST_CATEGORIES

NO_SINGLETONS = frozenset({"single absence", "single presence"})
_CODINGS = {
    "all": frozenset(),
    "variable": VARIABLE,
    "informative": VARIABLE | NO_SINGLETONS,
    "nosingletons": NO_SINGLETONS,
    "noabsencesites": frozenset({"absence"}),
    "nopresencesites": frozenset({"presence"}),
    "nosingletonabsence": frozenset({"single absence"}),
    "nosingletonpresence": frozenset({"single presence"}),
}
_MATRIX_SPELLINGS = {"jtt": "jones", "blossum": "blosum"}


def _coding(setting: Setting) -> frozenset[str]:
    names = [setting.choice(" ".join(_CODINGS), word) for word in setting.value.split("|")]
    return frozenset().union(*(_CODINGS[name] for name in names))


def _categories(setting: Setting) -> int:
    if setting.whole_number() > MOST_CATEGORIES:
        raise setting.error("is too many", f"Use up to {MOST_CATEGORIES}.")
    return setting.whole_number()


def _uniform(setting: Setting, arguments: list[str], limits: tuple[float, float]) -> Uniform:
    lower, upper = setting.numbers(arguments, 2, zero=True)
    if max(lower, limits[0]) >= min(upper, limits[1]):
        remedy = f"Give a lower and then an upper limit, between {limits[0]:g} and {limits[1]:g}."
        raise setting.error("leaves no possible value", remedy)
    return Uniform(lower, upper)


def _dirichlet(weights: tuple[float, ...], size: int) -> Dirichlet:
    # MrBayes takes a single number for the sum of the weights, not for each.
    return Dirichlet(weights if len(weights) == size else (weights[0] / size,) * size)


def _shares(setting: Setting, values: tuple[float, ...]) -> Fixed:
    if abs(sum(values) - 1) > 0.02:
        raise setting.error(f"sums to {sum(values):g}", "Make the frequencies sum to 1.")
    return fixed_shares(values)


def _fixed_or(setting: Setting, family: str, prior: type[Beta | BetaOdds]) -> Prior:
    kind, arguments = setting.form(f"{family} fixed")
    return Fixed(setting.numbers(arguments, 1)) if kind == "fixed" else prior(*setting.numbers(arguments, 2))


def _exchange_rates(setting: Setting, size: int) -> Prior:
    kind, arguments = setting.form("dirichlet fixed")
    if kind == "fixed":
        return fixed_shares(setting.numbers(arguments, size))
    return _dirichlet(setting.numbers(arguments, 1, size), size)


def _positive(setting: Setting, limits: tuple[float, float]) -> Prior:
    kind, arguments = setting.form("exponential uniform fixed")
    if kind == "uniform":
        return _uniform(setting, arguments, limits)
    numbers = setting.numbers(arguments, 1)
    if kind == "fixed" and numbers[0] >= LARGEST_FIXED_VALUE:
        raise setting.error("is too large", f"Give a value of {limits[1]:g} or less.")
    return Exponential(*numbers) if kind == "exponential" else Fixed(numbers)


def _pinvar(setting: Setting) -> Prior:
    kind, arguments = setting.form("uniform fixed")
    numbers = setting.numbers(arguments, 2 if kind == "uniform" else 1, zero=True)
    if numbers[0] >= 1 or numbers[-1] > 1:
        raise setting.error("is not a share of the sites", "Give values from 0 to 1.")
    return _uniform(setting, arguments, parameters.SHARE_LIMITS) if kind == "uniform" else Fixed(numbers)


def _symmetry(setting: Setting) -> Prior | None:
    kind, arguments = setting.form("exponential uniform fixed")
    if kind == "fixed" and len(arguments) == 1 and matches(arguments[0], ["infinity"]):
        return None
    return _positive(setting, (0, LARGEST_FIXED_VALUE))


def _three_omegas(setting: Setting) -> tuple[Prior, ...] | OrderedRatios:
    kind, arguments = setting.form("exponential fixed")
    if kind == "exponential":
        return OrderedRatios()
    omegas = setting.numbers(arguments, 3)
    if not omegas[0] < omegas[1] < omegas[2]:
        raise setting.error("is out of order", "Give three values, from the least to the greatest.")
    return tuple(Fixed((omega,)) for omega in omegas)


def _omega_shares(setting: Setting) -> Prior:
    kind, arguments = setting.form("dirichlet fixed")
    numbers = setting.numbers(arguments, 3)
    return Dirichlet(numbers) if kind == "dirichlet" else _shares(setting, numbers)


def _matrices(setting: Setting) -> Matrices | str:
    """Poisson, equalin and gtr have no table of their own, and stay words."""
    kind, arguments = setting.form("fixed mixed")
    if kind == "mixed":
        weights = [1.0] * len(MIXED)
        if arguments:
            weights = list(setting.numbers(list(map(_without_exp, arguments)), len(MIXED), zero=True))
        kept = {name: weight / sum(weights) for name, weight in zip(MIXED, weights, strict=True) if weight}
        if not kept:
            raise setting.error("gives no matrix a chance", "Give at least one weight above zero.")
        return Matrices(tuple(kept), tuple(kept.values()))
    if len(arguments) != 1:
        raise setting.error("must name one matrix", "Write it as in aamodelpr=fixed(wag).")
    word = arguments[0].lower().rstrip("0123456789")  # A name may end in digits, as blosum62 does.
    choices = " ".join(dict.fromkeys(["poisson", *MATRICES, "equalin", "gtr"]))
    name = setting.choice(choices, _MATRIX_SPELLINGS.get(word, word))
    return name if name in ("poisson", "equalin", "gtr") else Matrices((name,))


def _without_exp(weight: str) -> str:
    power = re.fullmatch(r"e\w*\((-?\d++\.?\d*)\)", weight, re.IGNORECASE)
    return str(math.exp(float(power[1]))) if power and float(power[1]) < 700 else weight


def _frequencies(setting: Setting) -> Dirichlet | Fixed | Empirical:
    """The prior as written, where no values mean equal ones. `sized_frequencies` fits them to a model."""
    kind, arguments = setting.form("dirichlet fixed")
    if kind == "fixed" and len(arguments) == 1 and arguments[0].isalpha():
        is_equal = setting.choice("equal empirical", arguments[0]) == "equal"
        return Fixed(()) if is_equal else Empirical(of_bases=True)
    if not arguments:
        raise setting.error("has no numbers", "Write it as in dirichlet(1,1,1,1) or fixed(equal).")
    numbers = setting.numbers(arguments, len(arguments))
    return Dirichlet(numbers) if kind == "dirichlet" else _shares(setting, numbers)


def sized_frequencies(setting: Setting, size: int) -> Prior | Empirical:
    match prior := _frequencies(setting):
        case Fixed(()):
            return Fixed((1 / size,) * size)
        case Dirichlet(weights) if len(weights) in (1, size):
            return _dirichlet(weights, size)
        case Dirichlet(numbers) | Fixed(numbers) if len(numbers) != size:
            remedy = f"Give {size}, or name with 'applyto' the subsets that it is meant for."
            raise setting.error(f"has {len(numbers)} numbers, but the model has {size} states", remedy)
    return prior


def rate_weights(setting: Setting, subsets: int) -> tuple[float | None, ...]:
    kind, arguments = setting.form("fixed variable dirichlet")
    if kind == "dirichlet":
        return setting.numbers(arguments, subsets)
    if arguments:
        raise setting.error("takes no numbers", "Write ratepr=fixed, variable or dirichlet(...).")
    return (1.0 if kind == "variable" else None,) * subsets


def branch_prior(setting: Setting) -> BranchPrior:
    """The prior that `brlenspr=unconstrained:...` names."""
    if ":" not in setting.value:
        raise setting.error("names no distribution", "Write it as in unconstrained:exponential(10).")
    kind, arguments = setting.form("exponential twoexponential uniform gammadirichlet invgamdirichlet")
    if kind == "invgamdirichlet":
        remedy = "Use gammadir, exponential, twoexp or uniform."
        raise setting.unsupported("an inverse gamma tree length", remedy)
    if kind == "gammadirichlet":
        return GammaDirichlet(*setting.numbers(arguments, 4))
    if kind == "uniform":
        each = _uniform(setting, arguments, parameters.BRANCH_LIMITS)
        return IndependentBranches(each, each)
    rates = setting.numbers(arguments, 2 if kind == "twoexponential" else 1)
    return IndependentBranches(Exponential(rates[0]), Exponential(rates[-1]))


READERS: dict[str, Callable[[Setting], object]] = {
    "nucmodel": lambda setting: setting.choice("4by4 doublet codon protein"),
    "nst": lambda setting: setting.choice("1 2 6 mixed"),
    "rates": lambda setting: setting.choice("equal gamma propinv invgamma lnorm adgamma kmixture"),
    "omegavar": lambda setting: setting.choice("equal ny98 m3 m10"),
    "code": lambda setting: setting.choice(" ".join(CODES)).replace("ciliates", "ciliate"),
    "coding": _coding,
    **dict.fromkeys(["ngammacat", "nlnormcat", "nbetacat"], _categories),
    **dict.fromkeys(["covarion", "parsmodel"], Setting.flag),
    "tratiopr": lambda setting: _fixed_or(setting, "beta", BetaOdds),
    "omegapr": lambda setting: _fixed_or(setting, "dirichlet", BetaOdds),
    "revmatpr": lambda setting: _exchange_rates(setting, 6),
    "aarevmatpr": lambda setting: _exchange_rates(setting, 190),
    "revratepr": lambda setting: Groupings(*setting.numbers(setting.form("symdir")[1], 1)),
    "aamodelpr": _matrices,
    "ny98omega1pr": lambda setting: _fixed_or(setting, "beta", Beta),
    "ny98omega3pr": lambda setting: _positive(setting, (1, parameters.RATIO_LIMITS[1])),
    "m3omegapr": _three_omegas,
    "codoncatfreqs": _omega_shares,
    "statefreqpr": _frequencies,
    "shapepr": lambda setting: _positive(setting, parameters.SHAPE_LIMITS),
    "pinvarpr": _pinvar,
    "symdirihyperpr": _symmetry,
}
