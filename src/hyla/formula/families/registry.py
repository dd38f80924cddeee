"""The families that Hyla has, and how a user names one."""

from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module

from hyla.core.errors import InputError, suggest
from hyla.formula.families.base import Family
from hyla.formula.families.mixture import mixture_of
from hyla.formula.parsing.syntax import Call, Node, listed, word

# Each of these files lists its own FAMILIES.
_FILES = (
    "normal",
    "positive",
    "proportions",
    "counts",
    "categories",
    "zeros",
    "exgaussian",
    "ordinal",
    "compositions",
    "shifted_lognormal",
    "inverse_gaussian",
    "von_mises",
    "asym_laplace",
    "cox",
    "wiener",
)
DEFAULT_FAMILY = "gaussian"
# If no file has one of these families of brms, it is refused by name.
_OTHERS_IN_BRMS = """com_poisson custom_family dirichlet2 dirichlet_multinomial discrete_weibull frechet
    gen_extreme_value logistic_normal negbinomial2 ordbeta xbeta zero_inflated_asym_laplace zi_asym_laplace"""


def families() -> Iterator[Family]:
    """A file is imported only when the search reaches it, which keeps start-up short."""
    for file in _FILES:
        yield from import_module(f"hyla.formula.families.{file}").FAMILIES


def _named(written: str) -> Family:
    name = written.lower()
    for family in families():
        if name in (family.name, *family.aliases):
            return family
    names = [*(family.name for family in families()), "mixture"]
    choices = f"Hyla's families are: {', '.join(names)}."
    if name in _OTHERS_IN_BRMS.split():
        raise InputError(f"Hyla lacks brms's family {written}.", choices)
    raise InputError(f"There is no family '{written}'.", suggest(name, names, choices))


def family_of(node: Node) -> Family:
    """The family that is written as `poisson`, `Gamma(link = "log")` or `brmsfamily("gamma", "log")`."""
    call = node if isinstance(node, Call) else Call(word(node), ())
    if call.function == "mixture":
        return mixture_of(call, family_of)
    if call.function in ("brmsfamily", "c") and call.arguments:
        call = Call(word(call.arguments[0]), call.arguments[1:], call.named)
    family = _named(call.function)
    choices = {"mu": family.mu_links.split()} | {each.name: each.links.split() for each in family.parameters}
    given = call.bind("link", *(f"link_{n}" for n in family.parameter_names), *family.options, required=0)
    links = {name: own[0] for name, own in choices.items()}
    if isinstance(node, Call):
        links["mu"] = family.r_links.get(node.function, links["mu"])
    for name, own in choices.items():
        if chosen := given.get("link" if name == "mu" else f"link_{name}"):
            links[name] = word(chosen)
        if links[name] not in own:
            cause = f"In the family {family.name}, {name} has no link '{links[name]}'."
            raise InputError(cause, f"Its links are: {listed(own)}.")
    return replace(family.with_options(given), links=links)
