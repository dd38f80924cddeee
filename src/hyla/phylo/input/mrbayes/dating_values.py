"""The values of `calibrate`, and of the settings that only a dated tree has a use for."""

import math
import re
from collections.abc import Callable

from hyla.phylo.input.mrbayes.settings import Setting
from hyla.phylo.parameters.priors import (
    Beta,
    Exponential,
    Fixed,
    Gamma,
    LogNormal,
    PositivePrior,
    TruncatedNormal,
    Uniform,
)

# Each distribution of an age, with the numbers that it takes.
_AGES = {
    "fixed": "age",
    "uniform": "minimum, maximum",
    "offsetexponential": "minimum, mean",
    "truncatednormal": "minimum, mean, SD",
    "lognormal": "mean, SD",
    "offsetlognormal": "minimum, mean, SD",
    "gamma": "mean, SD",
    "offsetgamma": "minimum, mean, SD",
}
_OLDEST, _FINEST = 1e12, 1e-7  # ages, and spreads as a share of them, whose densities stay accurate
_SYNONYMS = {"bm": "tk02", "ibr": "igr"}
_COPIES = {"diploid": 2.0, "haploid": 1.0, "zlinked": 1.5}


def age_prior(setting: Setting, *others: str) -> PositivePrior | None:
    """As in MrBayes, a mean and an SD are those of the age itself, and not of its log or its excess."""
    kind, arguments = setting.form(" ".join([*_AGES, *others]))
    if kind in others:
        return None
    usage = f"Write it as {kind}({_AGES[kind]}), with a point for decimals."
    if len(arguments) != _AGES[kind].count(",") + 1:
        raise setting.error("has too few or too many numbers", usage)
    numbers = [setting.number(each) for each in arguments]
    if max(numbers) > _OLDEST:
        raise setting.error("is out of range", f"Choose a unit of time in which ages are under {_OLDEST:g}.")
    if kind == "fixed":
        return Fixed((numbers[0],))
    least, mean, *rest = [0.0] * (kind in ("lognormal", "gamma")) + numbers
    if mean <= least:
        raise setting.error(f"needs a {'maximum' if kind == 'uniform' else 'mean'} above {least:g}", usage)
    excess = mean - least
    sd = rest[0] if rest else excess
    if not max(_FINEST * mean, 1 / _OLDEST) <= min(sd, excess):
        raise setting.error("is too narrow", f"Widen it, or write fixed({mean:g}).")
    if kind == "uniform":
        return Uniform(least, mean)
    if kind == "truncatednormal":
        return TruncatedNormal(mean, sd, least)
    if kind.endswith("lognormal"):
        variance = math.log1p((sd / excess) ** 2)
        return LogNormal(math.log(excess) - variance / 2, math.sqrt(variance), least)
    return Gamma((excess / sd) ** 2, excess / sd**2, least)


def positive_prior(setting: Setting) -> PositivePrior:
    """Not of an age. Here lognormal takes the mean and SD of the log, and gamma a shape and a rate."""
    kind, arguments = setting.form("fixed uniform exponential normal lognormal gamma")
    if kind == "lognormal" and len(arguments) == 2:
        log_mean = setting.number(arguments[0].removeprefix("-")) * (-1 if arguments[0][:1] == "-" else 1)
        if abs(log_mean) > 100 or setting.number(arguments[1]) > 100:
            raise setting.error(
                "is out of range", "Give the mean and SD of the natural log, as in lognormal(-7,0.5)."
            )
        return LogNormal(log_mean, *setting.numbers(arguments[1:], 1))
    if kind in ("fixed", "exponential"):
        numbers = setting.numbers(arguments, 1)
        return Fixed(numbers) if kind == "fixed" else Exponential(*numbers)
    first, second = setting.numbers(arguments, 2, zero=kind != "gamma")
    if kind == "uniform" and first >= second:
        raise setting.error("leaves no possible value", "Give a lower and then an upper limit.")
    if kind == "normal":
        return TruncatedNormal(first, *setting.numbers(arguments[1:], 1))
    return Uniform(first, second) if kind == "uniform" else Gamma(first, second)


def _share(setting: Setting) -> Beta | Fixed:
    kind, arguments = setting.form("beta fixed")
    if kind == "beta":
        return Beta(*setting.numbers(arguments, 2))
    if (numbers := setting.numbers(arguments, 1, zero=True))[0] >= 1:
        raise setting.error("is out of range", "Give a share from 0 to under 1.")
    return Fixed(numbers)


def process(setting: Setting) -> str:
    """That of `brlenspr=clock:...`."""
    if ":" not in setting.value:
        raise setting.error("names no prior", "Write it as in clock:uniform.")
    kind = setting.form("uniform birthdeath coalescence fossilization speciestreecoalescence fixed")[0]
    if kind == "speciestreecoalescence":
        raise setting.unsupported("species trees", "Choose clock:birthdeath, for one tree of all the genes.")
    if kind == "fixed":
        raise setting.unsupported("fixed ages throughout", "Fix the topology, and calibrate its nodes.")
    return kind.replace("coalescence", "coalescent")


def clock_kind(setting: Setting) -> str:
    kind = setting.choice("strict igr iln wn tk02 bm ibr cpp mixed")
    if kind in ("cpp", "mixed"):
        raise setting.unsupported(f"the {kind} clock", "Choose strict, igr, iln, wn or tk02.")
    return _SYNONYMS.get(kind, kind)


def _shifts(setting: Setting, text: str) -> tuple[float, ...]:
    count, _, rest = text.partition(":")
    ages = tuple(map(setting.number, rest.split()))
    if setting.number(count) != len(ages) or not all(ages) or list(ages) != sorted(set(ages), reverse=True):
        remedy = "Give how many ages there are, and then the ages from the oldest, as in 'random 2: 252 66'."
        raise setting.error("has shifts that cannot be read", remedy)
    return ages


def _sampling(setting: Setting) -> tuple[str, tuple[tuple[float, ...], ...]]:
    """With the ages at which speciation, extinction and fossilization shift. Files list the last first."""
    word, *lists = re.split(r"\s+", setting.value, maxsplit=1)
    kind = setting.choice("random diversity fossiltip cluster", word)
    if kind == "cluster":
        raise setting.unsupported("cluster sampling", "Choose random or diversity.")
    shifts = [_shifts(setting, each) for text in lists for each in text.split(",")]
    if len(shifts) > 3:
        raise setting.error(
            "has too many lists", "Give the shifts of fossilization, speciation and extinction."
        )
    fossilization, speciation, extinction = [*shifts, (), (), ()][:3]
    return kind, (speciation, extinction, fossilization)


def sampled_share(setting: Setting) -> float:
    if not setting.share() >= 1e-12:
        raise setting.error("is too small", "Give the share of the living species that are in the tree.")
    return setting.share()


def _grows(setting: Setting) -> bool:
    return not re.fullmatch(r"f\w*\(0*\.?0*\)", setting.value.lower())


# Old names, and the settings that they stand for.
RENAMED = {"bmvarpr": "tk02varpr", "ibrvarpr": "igrvarpr"}
READERS: dict[str, Callable[[Setting], object]] = {
    "clockvarpr": clock_kind,
    **dict.fromkeys(["igrvarpr", "ilnvarpr", "wnvarpr", "tk02varpr", *RENAMED], positive_prior),
    **dict.fromkeys(["clockratepr", "speciationpr", "popsizepr"], positive_prior),
    **dict.fromkeys(["extinctionpr", "fossilizationpr"], _share),
    "treeagepr": age_prior,
    "nodeagepr": lambda setting: setting.choice("unconstrained calibrated"),
    "samplestrat": _sampling,
    "sampleprob": sampled_share,
    "growthpr": _grows,
    "ploidy": lambda setting: _COPIES[setting.choice(" ".join(_COPIES))],
}
