"""The values for a dated tree that both the options and a MrBayes block can give."""

import math

from hyla.phylo.clocks.kinds import CLOCKS
from hyla.phylo.input.values import Value
from hyla.phylo.parameters.priors import (
    Exponential,
    Fixed,
    Gamma,
    LogNormal,
    PositivePrior,
    TruncatedNormal,
    Uniform,
)

# Each distribution of an age takes these numbers.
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
_OLDEST, _FINEST = 1e12, 1e-7  # Densities lose accuracy at older ages, or at finer relative spreads.
_SYNONYMS = {"bm": "tk02", "ibr": "igr"}


def age_prior(setting: Value, *others: str) -> PositivePrior | None:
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
    least, mean, *rest = [0.0, *numbers] if kind in ("lognormal", "gamma") else numbers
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


def positive_prior(setting: Value) -> PositivePrior:
    """Unlike for an age, lognormal here takes the mean and SD of the log, and gamma a shape and a rate."""
    kind, arguments = setting.form("fixed uniform exponential normal lognormal gamma")
    if kind == "lognormal" and len(arguments) == 2:
        log_mean = setting.number(arguments[0].removeprefix("-")) * (-1 if arguments[0][:1] == "-" else 1)
        if abs(log_mean) > 100 or setting.number(arguments[1]) > 100:
            remedy = "Give the mean and SD of the natural log, as in lognormal(-7,0.5)."
            raise setting.error("is out of range", remedy)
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


def clock_kind(setting: Value) -> str:
    kind = setting.choice(f"{' '.join(CLOCKS)} bm ibr cpp mixed")
    if kind in ("cpp", "mixed"):
        raise setting.unsupported(f"the {kind} clock", f"Choose from {', '.join(CLOCKS)}.")
    return _SYNONYMS.get(kind, kind)


def sampled_share(setting: Value) -> float:
    if not setting.share() >= 1e-12:
        raise setting.error("is too small", "Give the share of the living species that are in the tree.")
    return setting.share()
