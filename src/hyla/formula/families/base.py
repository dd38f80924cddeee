"""What every family tells the rest of Hyla. Nothing outside a family's own file knows it by name."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formula.data.columns import Factor
from hyla.formula.data.scope import Scope
from hyla.formula.families.links import SCALE_LINKS
from hyla.formula.parsing.syntax import Call, Node, listed

LEFT, EXACT, RIGHT, INTERVAL = -1, 0, 1, 2  # These are brms's codes of censoring.
MOST_CATEGORIES = 100  # A response with more is probably a measurement or a label, given by mistake.
THRESHOLDS = "b_Intercept"  # Among the draws, ordered thresholds have this name.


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


@dataclass(frozen=True)
class Observations(_ByRow):
    y: Floats  # A category is its number, counted from the family's `first_code`.
    censoring: Floats | None = None
    y2: Floats | None = None  # This is the end of a censoring interval.
    weights: Floats | None = None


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


SIGMA = Parameter("sigma", "student_t(3, 0, {scale})", typical=None)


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
    links: Mapping[str, str] = field(default_factory=dict)
    levels: tuple[str, ...] = ()

    options: ClassVar[tuple[str, ...]] = ()  # These are the arguments that `with_options` reads.
    first_code: ClassVar[int] = 1  # This is the number that stands for the first category.

    @property
    def parameter_names(self) -> list[str]:
        return [parameter.name for parameter in self.parameters]

    @property
    def thresholds(self) -> int:
        """The number of ordered thresholds that take the place of mu's intercept."""
        return 0

    @property
    def category_predictors(self) -> dict[int, str]:
        """The parameters that take the place of mu, each under the position of its category."""
        return {}

    def link(self, parameter: str) -> str:
        return self.links.get(parameter, "identity")

    def with_options(self, given: Mapping[str, Node]) -> Self:
        return self

    def categories(self, scope: Scope, response: Node) -> Factor | None:
        """The response as checked categories, or None if this family takes numbers."""
        return None

    def coding(self) -> str:
        """What a reader must know about how the categories were taken, if anything."""
        return ""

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

    def events(self, seen: Observations) -> NDArray[np.object_]:
        """A word for each row. Rows with the same word share one Stan expression, in a loop of that name."""
        return np.full(len(seen.y), "observed", object)

    @abstractmethod
    def stan_likelihood(self, event: str, row: StanRow) -> str:
        """The log likelihood of a row with this event, in Stan."""

    @abstractmethod
    def distribution(self, values: Mapping[str, Floats], given: Conditions) -> ResponseDistribution:
        """The distribution in NumPy. `values` has each parameter's draws, and any THRESHOLDS."""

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
