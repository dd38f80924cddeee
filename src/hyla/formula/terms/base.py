"""What every kind of term tells the rest of Hyla. Nothing outside a kind's own file knows it by name."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import ClassVar, NamedTuple, Self

from hyla.formula.data.scope import Scope
from hyla.formula.parsing.expansion import Term, Terms
from hyla.formula.parsing.syntax import Call, Node
from hyla.formula.program.builder import Program
from hyla.formula.terms.groups.blocks import GroupBlocks
from hyla.formula.terms.owner import ByRows, Owner, Request


class Context(NamedTuple):
    """The linear predictor that some terms belong to.

    Attributes:
        owner: The parameter that it predicts.
        terms: All of its terms.
        is_centred: Whether its intercept is the value at the means of the predictors.
        thresholds: The number of ordered thresholds that take the place of its intercept.
        scope: The rows of the fit.
        blocks: The model's group effects, and the matrices of `data2`.
    """

    owner: Owner
    terms: Terms
    is_centred: bool
    thresholds: int
    scope: Scope
    blocks: GroupBlocks


class Component(ABC):
    """A subclass is a kind of term, and an instance is one part of the sum that makes a linear predictor.

    Attributes:
        functions: The functions or operators with which a formula writes it.
        column_arguments: The named arguments that hold columns. Any others are settings.
        prefix: What the names of its coefficients start with. A hypothesis may leave that out.
        interaction_remedy: What to do instead of putting it in an interaction. If empty, that is allowed.
        is_group: Whether a prediction with `groups=False` leaves it out.
        is_stepped: Whether its columns take no value between those of the fit.
    """

    functions: ClassVar[tuple[str, ...]] = ()
    column_arguments: ClassVar[tuple[str, ...]] = ("x",)
    prefix: ClassVar[str] = ""
    interaction_remedy: ClassVar[str] = "Make it a term by itself."
    is_group: ClassVar[bool] = False
    is_stepped: ClassVar[bool] = False

    @classmethod
    def expressions(cls, call: Call) -> Iterable[tuple[Node, bool]]:
        """Each expression that it computes from the table, and whether that only tells rows apart."""
        named = (value for name, value in call.named if name in cls.column_arguments)
        return [(node, False) for node in (*call.arguments, *named)]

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
    def build(cls, context: Context, terms: Sequence[Term]) -> list[Self]:
        """The components for a predictor's terms of this kind, of which there may be none."""

    @abstractmethod
    def write(self, program: Program, scope: Scope) -> list[str]:
        """Declare its data, parameters, priors and outputs, and return the Stan vectors that it adds."""

    @abstractmethod
    def predict(self, request: Request) -> ByRows:
        """A function that gives what it adds in some rows, computed in NumPy from the draws."""
