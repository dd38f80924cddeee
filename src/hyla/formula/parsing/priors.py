"""Priors as users write them: brms's `prior(...)`, or `sigma ~ exponential(0.1)`."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, TypeAlias

from hyla.core.errors import InputError, suggest
from hyla.formula.data.scope import constant
from hyla.formula.parsing.syntax import Call, Node, Text, is_call, listed, number_text, operands, parse, word

Priors: TypeAlias = str | Mapping[str, str] | Sequence[str | Mapping[str, str]]

# Each argument is a real number (r), a positive one (p) or a proportion (u).
_ON_THE_LINE = {
    **dict.fromkeys(["normal", "cauchy", "logistic", "double_exponential", "gumbel"], "rp"),
    "std_normal": "",
    "student_t": "prp",
    "skew_normal": "rpr",
    "exp_mod_normal": "rpp",
}
_POSITIVE = {
    **dict.fromkeys(["exponential", "rayleigh", "chi_square", "inv_chi_square"], "p"),
    **dict.fromkeys(["gamma", "inv_gamma", "weibull", "frechet", "scaled_inv_chi_square"], "pp"),
    "lognormal": "rp",
}
_SHARES = {"beta": "pp", "beta_proportion": "up"}
_OTHERS = {"uniform": "rr", "pareto": "pp", "constant": "r", "lkj": "p"}
_ARGUMENTS = _ON_THE_LINE | _POSITIVE | _SHARES | _OTHERS
_RANGES = {"r": (-math.inf, math.inf), "p": (0, math.inf), "u": (0, 1)}
SHRINKAGE_PRIORS = ("horseshoe", "R2D2")  # Each is a prior of all the coefficients of a formula together.
# brms also takes the name of a correlation matrix's Cholesky factor.
_CLASSES = {"L": "cor", "Lrescor": "rescor", "Lme": "corme", "Lcortime": "cortime"}
_PRIOR_CALLS = ("prior", "set_prior", "prior_string", "prior_")


class PriorDistribution(NamedTuple):
    """A distribution with its arguments. The flat prior has no name."""

    name: str = ""
    arguments: tuple[float, ...] = ()
    shrinkage: Call | None = None  # A shrinkage prior is kept as written, since its arguments have names.

    def __str__(self) -> str:
        if self.shrinkage:
            return str(self.shrinkage)
        return f"{self.name}({', '.join(map(number_text, self.arguments))})" if self.name else "flat"

    @property
    def support(self) -> tuple[float, float]:
        if self.name in ("uniform", "pareto"):
            return self.arguments[0], self.arguments[1] if self.name == "uniform" else math.inf
        return _RANGES["p" if self.name in _POSITIVE else "u" if self.name in _SHARES else "r"]

    @property
    def location_and_scale(self) -> tuple[float, float] | None:
        if self.name not in _ON_THE_LINE:
            return None
        location, scale = (self.arguments[1:] if self.name == "student_t" else self.arguments[:2]) or (0, 1)
        return location, scale


class Slot(NamedTuple):
    """The columns that identify a row of brms's table of priors."""

    kind: str  # brms calls this the class.
    coef: str = ""
    group: str = ""
    dpar: str = ""
    nlpar: str = ""
    resp: str = ""

    def __str__(self) -> str:
        keys = ("class", *self._fields[1:])
        return ", ".join(f"{key} = {value}" for key, value in zip(keys, self, strict=True) if value)


@dataclass(frozen=True)
class Statement:
    target: Slot | str  # A name stands for a class, or for one parameter.
    distribution: PriorDistribution
    lower: float | None = None
    upper: float | None = None


def _dirichlet(call: Call) -> PriorDistribution:
    weights: list[float] = []
    for each in (part for argument in call.arguments for part in operands(argument, "c")):
        if isinstance(each, Call) and each.function in ("rep", "rep_vector"):
            bound = each.bind("x", "times", required=2)
            weights += [constant(bound["x"])] * int(min(constant(bound["times"]), 10_000))
        else:
            weights.append(constant(each))
    if call.named or not all(0 < weight < math.inf for weight in weights) or not weights:
        raise InputError(f"{call} needs weights above 0.", "Write, for one, dirichlet(c(2, 1, 1)).")
    return PriorDistribution("dirichlet", tuple(weights))


def distribution_of(node: Node | str) -> PriorDistribution:
    if isinstance(node, Text | str):
        text = node.value if isinstance(node, Text) else node
        return distribution_of(parse(text, "prior")) if text.strip() else PriorDistribution()
    if word(node) in ("flat", "flat()", "(flat)"):
        return PriorDistribution()
    if not isinstance(node, Call) or not node.function.isidentifier():
        raise InputError(f"{node} is not a distribution.", "Write, for one, normal(0, 1).")
    name = re.sub(r"^lkj_corr(_cholesky)?$", "lkj", node.function)
    if name == "dirichlet":
        return _dirichlet(node)
    if name in SHRINKAGE_PRIORS:
        return PriorDistribution(name, (), node)
    if name == "lasso":
        raise InputError(
            "Hyla lacks the lasso prior, which brms has withdrawn.", "Use horseshoe() or R2D2()."
        )
    if name not in _ARGUMENTS:
        known = sorted([*_ARGUMENTS, *SHRINKAGE_PRIORS, "dirichlet"], key=str.lower)
        remedy = suggest(name, known, f"The priors are: {listed(known, 40)}.")
        raise InputError(f"There is no prior '{name}'.", remedy)
    kinds, distribution = _ARGUMENTS[name], PriorDistribution(name, tuple(map(constant, node.arguments)))
    if node.named or len(kinds) != len(distribution.arguments):
        remedy = "Give them in Stan's order, with no names, and with decimal points."
        raise InputError(f"{name} takes {len(kinds)} arguments, which {node} does not match.", remedy)
    for number, (kind, value) in enumerate(zip(kinds, distribution.arguments, strict=True), 1):
        low, high = _RANGES[kind]
        if not low < value < high:
            cause = f"Argument {number} of {node} is out of range."
            raise InputError(cause, f"Keep it between {low} and {high}.")
    if distribution.support[0] >= distribution.support[1]:
        raise InputError(f"{node} has no width.", "Put the lower end first.")
    return distribution


def _bound(node: Node | None) -> float | None:
    if node is None or word(node) in ("NA", "NULL", ""):
        return None
    return constant(parse(node.value, "prior") if isinstance(node, Text) else node)


def _brms_statements(node: Node) -> Iterator[Statement]:
    if not (isinstance(node, Call) and node.function in _PRIOR_CALLS):
        remedy = 'Write "sigma ~ exponential(0.1)", or as in brms prior(exponential(0.1), class = sigma).'
        raise InputError(f"{node} does not say which parameter it is for.", remedy)
    bound = node.bind("prior", "class", "coef", "group", "resp", "dpar", "nlpar", "lb", "ub", "tag", "check")
    prior = bound["prior"]
    prior = prior.arguments[0] if isinstance(prior, Call) and is_call(prior, "~") else prior
    given = (bound.get(key, Text("")) for key in ("coef", "group", "dpar", "nlpar", "resp"))
    columns = (operands(node, "c") for node in (bound.get("class", Text("b")), *given))
    for kind, *rest in product(*([word(each).lstrip("~") for each in column] for column in columns)):
        slot = Slot(_CLASSES.get(kind, kind), *rest)
        yield Statement(slot, distribution_of(prior), _bound(bound.get("lb")), _bound(bound.get("ub")))


def texts_of(priors: Priors | None) -> list[str]:
    """The priors as a list of texts, which is how a run stores them."""
    if isinstance(priors, Mapping):
        return [f"{name} ~ {distribution}" for name, distribution in priors.items()]
    if isinstance(priors, list | tuple):
        return [text for each in priors for text in texts_of(each)]
    if not isinstance(priors, str | None):
        raise InputError(f"The priors are a {type(priors).__name__}.", 'Give {"sigma": "exponential(0.1)"}.')
    return [priors] if priors else []


def statements(text: str) -> list[Statement]:
    # A parameter's name can hold any character, so it is not parsed.
    name, tilde, distribution = text.rpartition("~")
    if tilde and not re.match(rf"\s*(brms::)?(c|{'|'.join(_PRIOR_CALLS)})\s*\(", text):
        return [Statement(" ".join(name.split()).strip("`"), distribution_of(distribution))]
    return [each for node in operands(parse(text, "prior"), "c", "+") for each in _brms_statements(node)]
