"""A Stan program in the making, and which of its values bear which of brms's names."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from textwrap import indent, shorten
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hyla.core.variable import Role, Variable
from hyla.formats.cells import unaccented
from hyla.formula.parsing.priors import Law
from hyla.formula.program.priors import Prior, PriorTable

BLOCKS = (
    "functions",
    "data",
    "transformed data",
    "parameters",
    "transformed parameters",
    "model",
    "generated quantities",
)

# The order of brms's draws.
KINDS = (
    "b_Intercept",
    "b",
    "bs",
    "bsp",
    "sd",
    "cor",
    "sds",
    "dpar",
    "signal",
    "Intercept",
    "simo",
    "r",
    "s",
    "lprior",
)
_FINITE_AT_ZERO = (
    "",
    "normal",
    "std_normal",
    "student_t",
    "cauchy",
    "logistic",
    "exponential",
    "double_exponential",
)


@dataclass(frozen=True)
class Output:
    variable: Variable
    kind: str
    elements: Sequence[
        tuple[str, int]
    ]  # for each column, a Stan variable and a place in it, last index fastest


def number(value: float) -> str:
    if math.isinf(value):
        return "positive_infinity()" if value > 0 else "negative_infinity()"
    return str(int(value)) if value == int(value) and abs(value) < 1e9 else repr(float(value))


def real(value: float) -> str:
    """Never an integer, which Stan would divide as one."""
    return number(value) if math.isinf(value) else repr(float(value))


def _bounds(prior: Prior) -> str:
    ends = [
        f"{end}={number(at)}"
        for end, at in (("lower", prior.lower), ("upper", prior.upper))
        if math.isfinite(at)
    ]
    return f"<{', '.join(ends)}>" if ends else ""


def _call(law: Law, suffix: str, variate: str) -> str:
    arguments = ", ".join(map(number, law.arguments))
    return f"{law.name}_{suffix}({variate}{' | ' * bool(arguments)}{arguments})"


def _log_prior(prior: Prior, variate: str, count: int) -> str | None:
    """Normalised over the bounds, as in brms."""
    law, (low, high), times = prior.law, prior.law.support, f"{count} * " * (count > 1)
    if not law.name or prior.constant is not None:
        return None
    lower, upper = number(prior.lower), number(prior.upper)
    masses = {
        (False, False): "",
        (True, False): _call(law, "lccdf", lower),
        (False, True): _call(law, "lcdf", upper),
        (True, True): f"log_diff_exp({_call(law, 'lcdf', upper)}, {_call(law, 'lcdf', lower)})",
    }
    mass = masses[prior.lower > low, prior.upper < high]
    return _call(law, "lpdf", variate) + (f" - {times}{mass}" if mass else "")


@dataclass
class Program:
    priors: PriorTable
    blocks: dict[str, list[str]] = field(default_factory=lambda: {block: [] for block in BLOCKS})
    log_prior: list[str] = field(default_factory=list)
    standardised: list[str] = field(default_factory=list)  # the parameters that are standard normal
    data: dict[str, Any] = field(default_factory=dict)
    by_tree: dict[str, Sequence[Any]] = field(default_factory=dict)  # `data` has the first of each
    has_tree_coordinates: bool = False  # parameters that mean something else on each tree
    drawn: list[str] = field(default_factory=list)  # the generated quantities that are random
    outputs: list[Output] = field(default_factory=list)
    # By parameter, in unconstrained coordinates: the middle and the half-width of plausible starts.
    starts: dict[str, tuple[ArrayLike, ArrayLike]] = field(default_factory=dict)
    folded: dict[str, list[float]] = field(default_factory=dict)  # see hyla.stan.lowering.constraints.Folded
    _may_be_zero: set[str] = field(default_factory=set)
    _names: set[str] = field(default_factory=lambda: {"n", "k", "lprior"})

    def name(self, *parts: str) -> str:
        """A new identifier. It starts with Hyla's own word, so a user's text never makes a keyword."""
        words = (re.sub(r"[^A-Za-z0-9]+", "_", unaccented(part)).strip("_")[:30] for part in parts)
        name = stem = "_".join(filter(None, words))
        count = 1
        while name in self._names or re.search(r"_(lu?p[dm]f|lc?cdf|cdf|rng|lp|log|jacobian)$", name):
            count += 1
            name = f"{stem}_{count}"
        self._names.add(name)
        return name

    def add(self, block: str, line: str, comment: str = "") -> None:
        remark = shorten(plain(comment), 90, placeholder=" ...")
        self.blocks[block].append(f"{line}  // {remark}" if remark else line)

    def datum(self, declaration: str, name: Sequence[str], value: Any, comment: str = "") -> str:
        identifier = self.name(*name)
        self.add("data", f"{declaration} {identifier};", comment)
        self.data[identifier] = value
        return identifier

    def swappable(self, declaration: str, name: Sequence[str], values: Sequence[Any], comment: str) -> str:
        identifier = self.datum(declaration, name, values[0], comment)
        self.by_tree[identifier] = values
        return identifier

    def output(
        self, name: str, kind: str, stan: str, places: int | Sequence[int] = 0, role: Role = "parameter"
    ) -> None:
        shape, places = ((), [places]) if isinstance(places, int) else ((len(places),), places)
        self.outputs.append(Output(Variable(name, shape, role), kind, [(stan, place) for place in places]))

    def add_log_priors(self, name: str, priors: Sequence[Prior], is_vector: bool = True) -> None:
        if len({(prior.law, prior.lower, prior.upper) for prior in priors}) == 1:
            terms = [_log_prior(priors[0], name, len(priors) if is_vector else 1)]
        else:
            terms = [_log_prior(prior, f"{name}[{place}]", 1) for place, prior in enumerate(priors, 1)]
        self.log_prior += filter(None, terms)

    def _start(self, name: str, priors: Sequence[Prior], low: ArrayLike, high: ArrayLike) -> None:
        lower, upper = priors[0].lower, priors[0].upper
        ends = np.array([low, high], float)
        if upper == math.inf and (ends > lower).all() and np.isfinite(ends).all():
            ends = np.log(ends - lower) if lower > -math.inf else ends
            self.starts[name] = ends.mean(0), (ends[1] - ends[0]) / 2
            if lower == 0 and all(prior.law.name in _FINITE_AT_ZERO for prior in priors):
                self._may_be_zero.add(name)

    def fold(self, name: str) -> None:
        """If it is a parameter that its prior lets be 0."""
        if name in self._may_be_zero:
            self.folded[name], self.starts[name] = np.exp(np.ravel(self.starts[name][0])).tolist(), (0.8, 0.5)

    def scalar(
        self, name: str, prior: Prior, start: tuple[float, float] | None = None, comment: str = ""
    ) -> None:
        if prior.constant is not None:
            return self.add("transformed parameters", f"real {name} = {number(prior.constant)};", comment)
        self.add("parameters", f"real{_bounds(prior)} {name};", comment)
        self.add_log_priors(name, [prior], is_vector=False)
        return self._start(name, [prior], *start) if start else None

    def vector(
        self,
        name: str,
        labels: Sequence[str],
        kind: str,
        priors: Sequence[Prior],
        low: ArrayLike,
        high: ArrayLike,
    ) -> None:
        """A parameter with an element for each of brms's names in `labels`, started from `low` to `high`."""
        for place, (label, prior) in enumerate(zip(labels, priors, strict=True)):
            self.output(label, kind, name, place, role_of(prior))
        size, comment = len(priors), ", ".join(labels)
        if len(set(map(_bounds, priors))) == 1 and all(prior.constant is None for prior in priors):
            self.add("parameters", f"vector{_bounds(priors[0])}[{size}] {name};", comment)
            self.add_log_priors(name, priors)
            return self._start(name, priors, low, high)
        parts = [self.name(name, str(place)) for place in range(1, size + 1)]
        ends = np.broadcast_to(np.array([low, high], float).reshape(2, -1), (2, size)).T
        for part, label, prior, (first, last) in zip(parts, labels, priors, ends, strict=True):
            self.scalar(part, prior, (first, last), label)
        return self.add("transformed parameters", f"vector[{size}] {name} = [{', '.join(parts)}]';")

    def text(self, heading: Sequence[str], likelihood: Sequence[str] | None) -> str:
        """With no likelihood, the program of the prior."""
        blocks = {block: list(lines) for block, lines in self.blocks.items()}
        blocks["transformed parameters"] += [
            "real lprior = 0;",
            *(f"lprior += {term};" for term in self.log_prior),
        ]
        blocks["model"] = [*blocks["model"], *likelihood] if likelihood is not None else []
        blocks["model"] += [
            "target += lprior;",
            *(f"target += std_normal_lpdf({z});" for z in self.standardised),
        ]
        parts = [f"// {plain(line)}" for line in heading]
        parts += [
            f"{block} {{\n{indent(chr(10).join(lines), '  ')}\n}}" for block, lines in blocks.items() if lines
        ]
        return "\n".join(parts) + "\n"


def plain(text: str) -> str:
    """One line of printable ASCII, so that a user's words cannot leave a comment."""
    return re.sub(r"[^ -~]", "?", unaccented(" ".join(text.split())))


def role_of(prior: Prior) -> Role:
    return "parameter" if prior.constant is None else "derived"
