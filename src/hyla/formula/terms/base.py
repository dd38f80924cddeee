"""What every kind of term tells the rest of Hyla. Nothing outside a kind's own file knows it by name."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

from hyla.formula.data.scope import Scope
from hyla.formula.families.base import Family
from hyla.formula.imputation import Imputation
from hyla.formula.parsing.expansion import Term, Terms
from hyla.formula.parsing.syntax import Call, Node
from hyla.formula.program.builder import Program
from hyla.formula.terms.groups.blocks import GroupBlocks
from hyla.formula.terms.owner import ByRows, Owner, Request


@dataclass
class Shared:
    """What all the predictors of a model share.

    Attributes:
        scope: The rows of the fit, whichever responses use them.
        blocks: The group effects, and the matrices of `data2`.
        knots: The knots that the user gave for the smooths of each variable.
        used_knots: The variables that some smooth would take knots for.
        correlated: The settings "rescor" and "mecor", where the formula has them.
        imputations: The responses that have `mi()`, each under its own expression.
        kept: Whatever a kind of term keeps for the whole model, under a key of its own.
    """

    scope: Scope
    blocks: GroupBlocks
    knots: Mapping[str, Sequence[float]]
    correlated: Mapping[str, bool]
    used_knots: set[str] = field(default_factory=set)
    imputations: dict[Node, Imputation] = field(default_factory=dict)
    kept: dict[object, Any] = field(default_factory=dict)


class Context(NamedTuple):
    """The linear predictor that some terms belong to.

    Attributes:
        owner: The parameter that it predicts.
        terms: All of its terms.
        is_centred: Whether its intercept is the value at the means of the predictors.
        is_decomposed: Whether its coefficients are sampled along orthogonal columns.
        family: The family of its response. The thresholds of an ordinal one replace the intercept of mu.
        additions: What follows its response, after a `|`.
        scope: The rows of the fit that its response uses.
        shared: What it shares with the model's other predictors.
    """

    owner: Owner
    terms: Terms
    is_centred: bool
    is_decomposed: bool
    family: Family
    additions: Mapping[str, Call]
    scope: Scope
    shared: Shared

    @property
    def is_mu(self) -> bool:
        return not (self.owner.dpar or self.owner.nlpar)


class Summand(ABC):
    """One part of the sum that makes a linear predictor.

    Attributes:
        gives: The name under which the family gets its values, if they are not added to the predictor.
    """

    gives: ClassVar[str] = ""

    @abstractmethod
    def write(self, program: Program, scope: Scope) -> list[str]:
        """Declare its data, parameters, priors and outputs, and return the Stan vectors that it adds."""

    @abstractmethod
    def predict(self, request: Request) -> ByRows:
        """A function that gives what it adds in some rows, computed in NumPy from the draws."""


class Component(Summand):
    """A subclass is a kind of term. It builds summands, which are usually its own instances.

    Attributes:
        functions: The functions or operators with which a formula writes it.
        column_arguments: The named arguments that hold columns. Any others are settings.
        prefix: What the names of its coefficients start with. A hypothesis may leave that out.
        interaction_remedy: What to do instead of putting it in an interaction. If empty, that is allowed.
        is_stepped: Whether its columns take no value between those of the fit.
        fills_gaps: Whether the fit keeps a row in which its columns have no value.
    """

    functions: ClassVar[tuple[str, ...]] = ()
    column_arguments: ClassVar[tuple[str, ...]] = ("x",)
    prefix: ClassVar[str] = ""
    interaction_remedy: ClassVar[str] = "Make it a term by itself."
    is_stepped: ClassVar[bool] = False
    fills_gaps: ClassVar[bool] = False

    @classmethod
    def expressions(cls, call: Call) -> Iterable[tuple[Node, bool]]:
        """Each expression that it computes from the table, and whether that only tells rows apart."""
        named = (value for name, value in call.named if name in cls.column_arguments)
        return [(node, False) for node in (*call.arguments, *named)]

    @classmethod
    def group_expressions(cls, call: Call) -> Iterable[tuple[Node, bool]]:
        """Further expressions, which a prediction with `groups=False` does not need."""
        return ()

    @classmethod
    def builder(cls) -> type["Component"]:
        """The kind that builds its terms. Kinds that can be multiplied together share one."""
        return cls

    @classmethod
    def mean_offset(cls, call: Call, scope: Scope) -> float:
        """The mean of what it adds whatever the parameters are. The intercept's prior allows for it."""
        return 0

    @classmethod
    def calls_in(cls, terms: Iterable[Term]) -> list[Call]:
        calls = (variable for term in terms for variable in term if isinstance(variable, Call))
        return [call for call in calls if call.function in cls.functions]

    @classmethod
    @abstractmethod
    def build(cls, context: Context, terms: Sequence[Term]) -> Sequence[Summand]:
        """The summands for a predictor's terms of this kind, of which there may be none."""
