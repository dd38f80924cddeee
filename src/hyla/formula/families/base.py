"""What every family tells the rest of Hyla. Nothing outside a family's own file knows it by name."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formula.data.columns import Factor
from hyla.formula.data.scope import Scope
from hyla.formula.families.links import SCALE_LINKS
from hyla.formula.families.thresholds import Thresholds
from hyla.formula.parsing.specification import Specification
from hyla.formula.parsing.syntax import Call, Node, listed
from hyla.formula.program.builder import Operand, Program
from hyla.formula.terms.owner import Owner, Request

LEFT, EXACT, RIGHT, INTERVAL = -1, 0, 1, 2  # These are brms's codes of censoring.
MOST_CATEGORIES = 100  # A response with more is probably a measurement or a label, given by mistake.
THRESHOLDS = "b_Intercept"  # Among the draws of one response, ordered thresholds have this name.


@dataclass(frozen=True)
class _ByRow:
    def column(self, rows: slice) -> Self:
        """Some rows, shaped to broadcast over draws."""
        arrays = {name: array[rows, None] for name, array in vars(self).items() if array is not None}
        return replace(self, **arrays)


@dataclass(frozen=True)
class Conditions(_ByRow):
    """What is known of a row before its response is."""

    trials: Floats | None = None
    se: Floats | None = None
    # The response was recorded only if above < y <= up_to. A limit that cuts nothing off is infinite.
    above: Floats | None = None
    up_to: Floats | None = None
    rate: Floats | None = None  # This is the exposure behind a count.
    stratum: Floats | None = None  # It numbers the groups with their own thresholds or hazards, from 0.


@dataclass(frozen=True)
class Observations(_ByRow):
    y: Floats  # A category is its number, counted from the family's `first_code`.
    censoring: Floats | None = None
    y2: Floats | None = None  # This is the end of a censoring interval.
    weights: Floats | None = None
    decision: Floats | None = None  # It is 1 where a diffusion ended at its upper boundary, and otherwise 0.


@dataclass(frozen=True)
class Parameter:
    """A parameter of a family other than mu. brms calls it a distributional parameter, or dpar.

    Attributes:
        name: brms's name.
        prior: The default prior. In it, {scale} stands for the spread of the response.
        links: The links that its own formula may have. The first is the default.
        lower: Its lower bound.
        upper: Its upper bound.
        intercept_priors: By link, the default prior of its formula's intercept, if not student_t(3, 0, 2.5).
        fixed: Its value when it has no formula, if it is not estimated then.
        may_be_extreme: Whether it may be fixed at a bound of 0, or at an upper bound of 1.
        typical: The value near which chains start. None means the standard deviation of the response.
    """

    name: str
    prior: str
    links: str = SCALE_LINKS
    lower: float = 0
    upper: float = math.inf
    intercept_priors: Mapping[str, str] = field(default_factory=dict)
    fixed: float | None = None
    typical: float | None = 2
    may_be_extreme: bool = False


SIGMA = Parameter("sigma", "student_t(3, 0, {scale})", typical=None)


def probability(name: str, typical: float, may_be_extreme: bool = True) -> Parameter:
    priors = {"logit": "logistic(0, 1)"}
    return Parameter(
        name, "beta(1, 1)", "logit identity", 0, 1, priors, typical=typical, may_be_extreme=may_be_extreme
    )


class StanRow(NamedTuple):
    """What the likelihood of a row is written from.

    Attributes:
        values: The Stan expression of each parameter, of the response Y, and of other data such as trials.
        on_link_scale: Whether mu is the linear predictor, before its inverse link.
        above: The lower limit of truncation, if there is one.
        up_to: The upper limit of truncation, if there is one.
    """

    values: Mapping[str, str]
    on_link_scale: bool
    above: str = ""
    up_to: str = ""


class Written(NamedTuple):
    """A response as far as it is in the program. `values` has its data, and the parameters not `declared`."""

    owner: Owner
    values: Mapping[str, Operand]
    given: Conditions
    seen: Observations


class FamilyPart(NamedTuple):
    """A parameter's own family, its name there, and the quantiles of the data between which it starts."""

    family: "Family"
    name: str
    quantiles: tuple[float, float] = (0, 1)


class ResponseDistribution(Protocol):
    """The distribution of the response given the parameters, in arrays that broadcast to (row, draw).

    It shares no arithmetic with the Stan program, so each checks the other.
    """

    def log_likelihood(self, seen: Observations) -> Floats: ...

    def mean(self) -> Floats:
        """For categories, it is the probability of each, on a last axis."""

    def draw(self, shape: tuple[int, ...], random: np.random.Generator) -> Floats: ...


@dataclass(frozen=True, kw_only=True)
class Family(ABC):
    """A family of responses. The methods here suit categories, and `NumericFamily` has those for numbers.

    Attributes:
        name: brms's name, in lower case.
        mu_links: The links of mu. The first is the default.
        parameters: The parameters other than mu.
        aliases: Other names that brms accepts.
        additions: What may follow the response, after a `|`.
        r_links: Under the name of a function of R's own, the default link that a call of it has.
        residual_variances: By the link of mu, the residual variance on that scale, for phylogenetic signal.
            Each is a Stan expression of the parameters and of {mean}, the mean response. They follow
            Nakagawa, Johnson and Schielzeth (2017).
        is_discrete: Whether the response is a whole number in Stan.
        has_residuals: Whether it is mu plus normal or Student noise, so that residuals can be correlated.
        lower: The lower bound of the response.
        upper: Its upper bound.
        links: The link that was chosen for each parameter.
        levels: The categories of the response, once a table has been read.
    """

    name: str
    mu_links: str
    parameters: tuple[Parameter, ...] = ()
    aliases: tuple[str, ...] = ()
    additions: str = "weights"
    r_links: Mapping[str, str] = field(default_factory=dict)
    residual_variances: Mapping[str, str] = field(default_factory=dict)
    is_discrete: bool = True
    has_residuals: bool = False
    lower: float = -math.inf
    upper: float = math.inf
    links: Mapping[str, str] = field(default_factory=dict)
    levels: tuple[str, ...] = ()

    options: ClassVar[tuple[str, ...]] = ()  # These are the arguments that `with_options` reads.
    first_code: ClassVar[int] = 1  # This is the number that stands for the first category.
    has_numbers: ClassVar[bool] = False  # If not, a prediction has a value for each category.
    has_columns: ClassVar[bool] = False  # If so, the response too has a value for each category.

    @property
    def parameter_names(self) -> list[str]:
        return [parameter.name for parameter in self.parameters]

    @property
    def ordinal(self) -> Thresholds | None:
        """The thresholds that take the place of mu's intercept."""
        return None

    @property
    def thresholds(self) -> int:
        return sum(self.ordinal.counts) if self.ordinal else 0

    @property
    def means(self) -> list[str]:
        """The parameters that the main formula predicts."""
        return list(self.category_predictors.values()) or ["mu"]

    @property
    def ordered_means(self) -> Sequence[str]:
        """Those of them whose intercepts must rise in turn."""
        return ()

    @property
    def declared(self) -> Sequence[str]:
        """The parameters that `write` declares, where they have no formula."""
        return ()

    def part_with(self, parameter: str) -> FamilyPart:
        return FamilyPart(self, "mu" if parameter in self.means else parameter)

    @property
    def category_predictors(self) -> dict[int, str]:
        """The parameters that take the place of mu, each under the position of its category."""
        return {}

    def link(self, parameter: str) -> str:
        return self.links.get(parameter, "identity")

    def with_options(self, given: Mapping[str, Node]) -> Self:
        return self

    def fitted(self, scope: Scope, written: Specification) -> Self:
        """The family with what it takes from the rows of the fit, such as its categories."""
        categories = self.categories(scope, written.response)
        return replace(self, levels=categories.levels if categories else ())

    def categories(self, scope: Scope, response: Node) -> Factor | None:
        """The response as checked categories, or None if this family takes numbers."""
        return None

    def coding(self) -> str:
        """What a reader must know about how the categories were taken, if anything."""
        return ""

    def notes(self) -> list[str]:
        """Any cautions for a reader of the summary."""
        return []

    def observe(self, scope: Scope, response: Node, censoring: Call | None) -> Observations:
        """The response on the rows of a table. A value that the family cannot give is an error."""
        factor = self.categories(scope, response)
        assert factor is not None
        if not 2 <= len(factor.levels) <= MOST_CATEGORIES:
            raise self._wrong_count(scope, response, factor, f"from 2 to {MOST_CATEGORIES}")
        return Observations(factor.codes.astype(float) + self.first_code)

    def _wrong_count(self, scope: Scope, response: Node, factor: Factor, wanted: str) -> InputError:
        cause = f"{response} has {len(factor.levels):,} values ({listed(factor.levels, 6)})."
        return InputError(cause, f"The family {self.name} needs {wanted}.", scope.frame.file)

    def takes_link_scale(self, given: Conditions, seen: Observations) -> bool:
        """Whether the Stan likelihood takes mu before its inverse link."""
        return True

    def events(self, given: Conditions, seen: Observations) -> NDArray[np.object_]:
        """A word for each row. Rows with the same word share one Stan expression, in a loop of that name."""
        return np.full(len(seen.y), "observed", object)

    def write(self, program: Program, written: Written) -> dict[str, Operand]:
        """Add any functions, data and parameters of its own, and return those that its likelihood needs."""
        return {}

    def read(self, request: Request, owner: Owner) -> dict[str, Floats]:
        """The draws of the parameters that `write` declared, for `distribution`."""
        return {}

    def normalised(self, values: dict[str, Floats]) -> dict[str, Floats]:
        """The parameters after their inverse links, scaled if some of them must have a sum of 1."""
        return values

    def stan_truncation(self, row: StanRow) -> str:
        """The log probability of the limits of truncation, unless `stan_likelihood` allows for them."""
        return ""

    @abstractmethod
    def stan_likelihood(self, event: str, row: StanRow) -> str:
        """The log likelihood of a row with this event, in Stan."""

    @abstractmethod
    def distribution(self, values: Mapping[str, Floats], given: Conditions) -> ResponseDistribution:
        """The distribution in NumPy. `values` has each parameter's draws, and what `read` gave."""

    def residual_variance(self, y: Floats, typical: Mapping[str, str]) -> str | None:
        """A Stan expression, from the typical value of each parameter. It is None if none is usual."""
        try:
            return self.residual_variances[self.link("mu")].format(**typical)
        except KeyError:
            return None

    def free_directions(self, parameter: str, given: Conditions, seen: Observations) -> Floats | None:
        """For the check of separation, how each row lets this parameter's predictor move without limit.

        It is 1 if the predictor may rise, -1 if it may fall, 0 if neither, and NaN if the row ignores it.
        """
        return None
