"""What a prior of dated trees declares. docs/extending-trees.md shows how to add one."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, Literal, Self, TypeAlias

from hyla.core.description import Entry, Reference
from hyla.core.problem import Problem
from hyla.phylo.input.notes import SharedChoices
from hyla.phylo.parameters.priors import Beta, LogNormal, PositivePrior

if TYPE_CHECKING:  # These load Numba.
    from hyla.phylo.tree_priors.compiled import CompiledPrior
    from hyla.phylo.trees.time_tree import TimeTree

# For each parameter's name, its rows in the table of values. It has one for each epoch, the oldest first.
Rows: TypeAlias = Mapping[str, Sequence[int]]


@dataclass(frozen=True)
class Parameter:
    """A positive parameter of a tree prior. Its starts, moves and wide prior all follow from these fields.

    Attributes:
        name: The name of its column in the results.
        title: Its name in the description of the model.
        unit: A "rate" is per unit of time, a "time" is in that unit, and a "share" lies between 0 and 1.
        setting: The option of MrBayes's `prset` that gives its prior.
        prior: Its prior. The default is for a tree that a MrBayes block dates.
        log_sd: Without such a block, a rate or a time has a wide lognormal prior with this SD of the log.
        start: A chain starts near this value, in the unit of time in which the first tree's height is 1.
        shifts: The ages at which it takes a new value, the oldest first.
    """

    name: str
    title: str
    unit: Literal["rate", "time", "share"]
    setting: str
    prior: PositivePrior | Beta
    log_sd: float = 2.0
    start: float = 1.0
    shifts: tuple[float, ...] = ()

    @property
    def time_power(self) -> float:
        """When all ages are multiplied by a factor, it keeps its meaning if it gets this power of that."""
        return {"rate": -1.0, "time": 1.0, "share": 0.0}[self.unit]

    def on_scale(self, span: float) -> Self:
        wide = LogNormal(self.time_power * math.log(span), self.log_sd)
        return replace(self, prior=wide) if self.time_power else self

    def __str__(self) -> str:
        ages = ", ".join(f"{age:g}" for age in self.shifts)
        return f"{self.prior}, anew at the ages {ages}" if ages else str(self.prior)


@dataclass(frozen=True)
class TreePrior(ABC):
    """A prior of the topology and the ages of a dated tree. An instance holds the settings of one analysis.

    Attributes:
        name: Its key in the registry, which the user gives as `--tree-prior`.
        mrbayes_name: Its name in `prset brlenspr=clock:...`, if MrBayes has it.
        departure: How it differs from MrBayes's prior of that name, which a note tells the user.
        references: The papers that the paragraph of methods cites.
        allows_fossils: Whether tips may be older than age 0.
        needs_root_age: Whether it is conditioned on the root's age, which then needs a prior of its own.
        ridges: Each has the powers of one factor by which a move multiplies several parameters together.
        parameters: In the order of their columns.
        sampled_share: The share of the living species that are in the tree, or None if it has no use for it.
    """

    name: ClassVar[str]
    mrbayes_name: ClassVar[str | None] = None
    departure: ClassVar[str | None] = None
    references: ClassVar[Sequence[Reference]] = ()
    allows_fossils: ClassVar[bool] = True
    needs_root_age: ClassVar[bool] = True
    ridges: ClassVar[Sequence[Mapping[str, float]]] = ()

    parameters: tuple[Parameter, ...] = ()
    sampled_share: float | None = None

    @abstractmethod
    def __str__(self) -> str:
        """The prior in plain words. A run's fingerprint depends on them, so a release must keep them."""

    @abstractmethod
    def compiled(self, tree: "TimeTree", rows: Rows) -> "CompiledPrior":
        """Its kernels, for the tree of one chain."""

    @property
    def has_sampled_ancestors(self) -> bool:
        """Whether a fossil may lie on the branch of another taxon."""
        return False

    def entries(self) -> Iterator[Entry]:
        """Its lines in the description of the model."""
        yield Entry("Tree prior", str(self))
        yield from (Entry(each.title, str(each)) for each in self.parameters)

    def on_scale(self, span: float) -> Self:
        """The prior with the wide defaults that suit ages of about `span`, for use without a block."""
        return replace(self, parameters=tuple(each.on_scale(span) for each in self.parameters))

    def as_in(self, block: SharedChoices) -> Self:
        """The prior with the settings that a MrBayes block gives it."""
        own = (replace(each, prior=block.take(each.setting, each.prior)) for each in self.parameters)
        return replace(self, parameters=tuple(own))

    def obstacle_to(self, fossil: str) -> Problem | None:
        """Why these settings rule out a fossil, although the prior allows them."""
        return None
