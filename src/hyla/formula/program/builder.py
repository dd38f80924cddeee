"""A Stan program that is being written, and the names that brms gives to its values."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib.resources import files
from textwrap import indent, shorten
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from hyla.core.variable import Role, Variable
from hyla.formats.cells import unaccented
from hyla.formula.parsing.priors import PriorDistribution
from hyla.formula.program.priors import Prior, PriorRow, PriorTable

_BLOCKS = "functions,data,transformed data,parameters,transformed parameters,model,generated quantities"
# Like the flat prior, these have a density at zero that is neither zero nor infinite.
_FINITE_AT_ZERO = "normal std_normal student_t cauchy logistic exponential double_exponential"


_NARROW = 12  # The compiler writes out a sum of up to so many terms.
_MOST_WRITTEN_OUT = 100  # With more columns, compiling would take longer than a short run.
_Written = TypeVar("_Written")


def without_prefix(name: str) -> str:
    return name.partition("_")[2]


class OutputKind(NamedTuple):
    """Where some of a fit's variables are shown. The numbers give brms's order, with room for more kinds.

    Attributes:
        place: Their place among the draws, and within their section.
        section: The place and the title of their section of the summary, or None if they are not in it.
        label: It gives a variable's label in that section, from its name.
    """

    place: int
    section: tuple[int, str] | None = None
    label: Callable[[str], str] = without_prefix


@dataclass(frozen=True)
class Output:
    """Each of the `elements` is the Stan variable of one column, and a place in it, last index fastest."""

    variable: Variable
    kind: OutputKind
    elements: Sequence[tuple[str, int]]


class Operand(NamedTuple):
    """A Stan variable that has a value for each row, or one for all."""

    name: str
    is_vector: bool

    @property
    def in_row(self) -> str:
        return f"{self.name}[n]" if self.is_vector else self.name


def number(value: float) -> str:
    if math.isinf(value):
        return "positive_infinity()" if value > 0 else "negative_infinity()"
    return str(int(value)) if value == int(value) and abs(value) < 1e9 else repr(float(value))


def real(value: float) -> str:
    """The number with a decimal point, since Stan would divide integers as integers."""
    return number(value) if math.isinf(value) else repr(float(value))


def bounds(lower: float, upper: float) -> str:
    limits = {"lower": lower, "upper": upper}
    ends = [f"{end}={number(limit)}" for end, limit in limits.items() if math.isfinite(limit)]
    return f"<{', '.join(ends)}>" if ends else ""


def _bounds(prior: Prior) -> str:
    return bounds(prior.lower, prior.upper)


def _call(distribution: PriorDistribution, suffix: str, variate: str) -> str:
    name, arguments = f"{distribution.name}_{suffix}", ", ".join(map(number, distribution.arguments))
    return f"{name}({variate} | {arguments})" if arguments else f"{name}({variate})"


def _log_prior(prior: Prior, variate: str, count: int) -> str | None:
    """The log density of `count` values, normalised over the bounds as in brms."""
    (low, high), times = prior.distribution.support, f"{count} * " if count > 1 else ""
    if not prior.distribution.name or prior.constant is not None:
        return None
    lower, upper, call = number(prior.lower), number(prior.upper), partial(_call, prior.distribution)
    masses = {
        (False, False): "",
        (True, False): call("lccdf", lower),
        (False, True): call("lcdf", upper),
        (True, True): f"log_diff_exp({call('lcdf', upper)}, {call('lcdf', lower)})",
    }
    mass = masses[prior.lower > low, prior.upper < high]
    return call("lpdf", variate) + (f" - {times}{mass}" if mass else "")


@dataclass
class Program:
    """Terms and families add their lines, data and outputs to it."""

    priors: PriorTable
    blocks: dict[str, list[str]] = field(default_factory=lambda: {block: [] for block in _BLOCKS.split(",")})
    log_prior: list[str] = field(default_factory=list)
    standardised: list[str] = field(default_factory=list)  # These parameters are standard normal.
    log_latent: list[str] = field(default_factory=list)  # These are densities of other latent values.
    size: str = "N"  # This is the number of rows of the response that is being written.
    is_normal: bool = False  # If so, that response is its mu plus normal noise with one sigma.
    # These say why the density gives no evidence, and why the prior cannot be sampled, where that is so.
    evidence_obstacle: str | None = None
    prior_obstacle: str | None = None
    data: dict[str, Any] = field(default_factory=dict)
    by_tree: dict[str, Sequence[Any]] = field(default_factory=dict)  # `data` has the first tree's.
    has_tree_coordinates: bool = False  # Some parameters mean something else on each tree.
    drawn: list[str] = field(default_factory=list)  # These generated quantities are random.
    outputs: list[Output] = field(default_factory=list)
    # For each parameter, this has the middle and the half-width of plausible starts, unconstrained.
    starts: dict[str, tuple[ArrayLike, ArrayLike]] = field(default_factory=dict)
    folded: dict[str, list[float]] = field(default_factory=dict)  # Stan's lowering explains `Folded`.
    _may_be_zero: set[str] = field(default_factory=set)
    _written: dict[object, object] = field(default_factory=dict)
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

    def column(self, name: Sequence[str], values: ArrayLike, comment: str = "") -> str:
        """A datum that has a number, or a row of numbers, for each row of the response."""
        width = np.shape(values)[1:]
        declaration = f"matrix[{self.size}, {width[0]}]" if width else f"vector[{self.size}]"
        return self.datum(declaration, name, values, comment)

    def index(self, name: Sequence[str], places: ArrayLike, most: int | str, comment: str = "") -> str:
        """A datum that has, for each row of the response, a place in a vector. NumPy's places start at 0."""
        declaration = f"array[{self.size}] int<lower=1, upper={most}>"
        return self.datum(declaration, name, np.asarray(places) + 1, comment)

    def product(self, matrix: str, vector: str, shape: tuple[int, ...]) -> list[str]:
        """The parts of a design's product with its coefficients.

        The compiler replaces the rows of a normal likelihood by a few that have the same moments, but only
        where it has written the product out. It does so for narrow matrices, so a long one is cut into those.
        """
        rows, count = shape
        if not (self.is_normal and _NARROW < count <= _MOST_WRITTEN_OUT and rows > 3 * count):
            return [f"{matrix} * {vector}"]
        spans = (f"{first + 1}:{min(first + _NARROW, count)}" for first in range(0, count, _NARROW))
        return [f"{matrix}[:, {span}] * {vector}[{span}]" for span in spans]

    def as_vector(self, operand: Operand) -> str:
        return operand.name if operand.is_vector else f"rep_vector({operand.name}, {self.size})"

    def once(self, key: object, write: Callable[[], _Written]) -> _Written:
        """What several terms share is written by the first that asks for it."""
        if key not in self._written:
            self._written[key] = write()
        return cast(_Written, self._written[key])

    def function(self, text: str) -> None:
        if text and text not in self.blocks["functions"]:
            self.add("functions", text)

    def include(self, package: str, file: str) -> None:
        """Add the functions in a file of Hyla's."""
        self.function(files(f"hyla.formula.{package}").joinpath(file).read_text(encoding="utf-8").rstrip())

    def standard_normal(self, name: Sequence[str], size: int | str, comment: str = "") -> str:
        identifier = self.name(*name)
        self.add("parameters", f"vector[{size}] {identifier};", comment)
        self.standardised.append(identifier)
        return identifier

    def stan_name(self, output: str) -> str | None:
        """The Stan variable that holds an output, if there is such an output."""
        return next((each.elements[0][0] for each in self.outputs if each.variable.name == output), None)

    def tree_datum(self, declaration: str, name: Sequence[str], values: Sequence[Any], comment: str) -> str:
        """A datum that has a value for each tree."""
        identifier = self.datum(declaration, name, values[0], comment)
        self.by_tree[identifier] = values
        return identifier

    def output(
        self,
        name: str,
        kind: OutputKind,
        stan: str,
        places: int | Sequence[int] = 0,
        role: Role = "parameter",
        labels: Sequence[str] = (),
    ) -> None:
        """Any `labels` take the place of the numbers of a vector's elements."""
        shape, places = ((), [places]) if isinstance(places, int) else ((len(places),), places)
        variable = Variable(name, shape, role, (tuple(labels),) if labels else ())
        self.outputs.append(Output(variable, kind, [(stan, place) for place in places]))

    def add_log_priors(self, name: str, priors: Sequence[Prior], is_vector: bool = True) -> None:
        if len({(prior.distribution, prior.lower, prior.upper) for prior in priors}) == 1:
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
            if lower == 0 and {prior.distribution.name for prior in priors} <= {"", *_FINITE_AT_ZERO.split()}:
                self._may_be_zero.add(name)

    def fold(self, name: str) -> None:
        """Sample this scale as the absolute value of a real number, if its prior lets it be 0."""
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

    def shown_scalar(self, kind: OutputKind, start: tuple[float, float], *rows: PriorRow) -> str:
        """A parameter that has the name of the first of the `rows`. The last is that of its class."""
        name, prior = self.name(rows[0].name), self.priors.resolve(rows[0].name, *rows)
        self.scalar(name, prior, start)
        self.output(rows[0].name, kind, name, role=role_of(prior))
        return name

    def vector(
        self, name: str, kind: OutputKind, named: Mapping[str, Prior], low: ArrayLike, high: ArrayLike
    ) -> None:
        """A parameter with an element for each of brms's names in `named`, started from `low` to `high`."""
        labels, priors = list(named), list(named.values())
        for place, (label, prior) in enumerate(named.items()):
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

    def array(
        self, name: str, shown: str, kind: OutputKind, prior: Prior, size: int, start: tuple[float, float]
    ) -> None:
        """A vector whose elements have one prior. brms numbers them, as in `ar[1]`."""
        self.output(shown, kind, name, range(size), role_of(prior))
        if prior.constant is not None:
            values = f"rep_vector({number(prior.constant)}, {size})"
            return self.add("transformed parameters", f"vector[{size}] {name} = {values};")
        self.add("parameters", f"vector{_bounds(prior)}[{size}] {name};")
        self.add_log_priors(name, [prior] * size)
        return self._start(name, [prior], *start)

    def text(self, heading: Sequence[str], likelihood: Sequence[str] | None) -> str:
        """The Stan code. With no likelihood, it is the program of the prior."""
        blocks = {block: list(lines) for block, lines in self.blocks.items()}
        blocks["transformed parameters"] += ["real lprior = 0;", *(f"lprior += {t};" for t in self.log_prior)]
        blocks["model"] = [*blocks["model"], *likelihood] if likelihood is not None else []
        blocks["model"].append("target += lprior;")
        blocks["model"] += [f"target += std_normal_lpdf({z});" for z in self.standardised]
        blocks["model"] += [f"target += {term};" for term in self.log_latent]
        parts = [f"// {plain(line)}" for line in heading]
        for block, lines in blocks.items():
            if lines:
                parts += [f"{block} {{", indent("\n".join(lines), "  "), "}"]
        return "\n".join(parts) + "\n"


def plain(text: str) -> str:
    """One line of printable ASCII, so that a user's words cannot leave a comment."""
    return re.sub(r"[^ -~]", "?", unaccented(" ".join(text.split())))


def role_of(prior: Prior) -> Role:
    return "parameter" if prior.constant is None else "derived"
