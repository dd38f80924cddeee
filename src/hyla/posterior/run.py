"""All that a method leaves behind: the draws, and how they were made."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Arrays, Floats, Ints
from hyla.core.errors import InputError
from hyla.core.grid import Grid
from hyla.core.model import ModelKind
from hyla.core.variable import Variable
from hyla.posterior.diagnostics.convergence import by_chain
from hyla.posterior.trees.dated import DatedTrees
from hyla.posterior.trees.sample import TreeSample

# These titles of a regression's table are keys in run.json, so they must not be reworded.
COEFFICIENTS_SECTION, SIGNAL_SECTION = "Regression Coefficients", "Phylogenetic Signal"

# A stopped run has provisional estimates until it has kept the second number of draws after its tuning, and
# none before it has the first in all. These are judgements: the first gives each quarter five draws.
_FEWEST_TO_LEVEL_OFF, _FEWEST_AFTER_TUNING = 20, 100
_COLUMNS_FOR_ONE_KEPT = 100


@dataclass(frozen=True)
class Origin:
    """Where a run came from."""

    # It is the name of one of Hyla's methods, or "simulation", or "foreign" for another program's run.
    method: str = ""
    name: str = ""
    description: str = ""
    seed: int = 0
    settings: dict[str, Any] = field(default_factory=dict)
    version: str = ""
    model: ModelKind | None = None  # Another program's run has none.
    # A regression's table: under each title, a label for each column that is shown.
    sections: dict[str, dict[str, str]] = field(default_factory=dict)

    @property
    def is_foreign(self) -> bool:
        return self.method == "foreign"

    @property
    def is_optimum(self) -> bool:
        return self.method == "optimize"

    @property
    def is_stepping_stones(self) -> bool:
        return self.method == "stones"

    @property
    def standardised_effects(self) -> int:
        """How many coefficients and group effects NUTS sampled in standardised form; 0 if it was plain."""
        return int(self.settings.get("standardised_effects", 0))

    @property
    def is_within_gibbs(self) -> bool:
        """Whether some unknowns were updated element by element, between the steps of NUTS."""
        return bool(self.settings.get("within_gibbs"))

    @property
    def monitored(self) -> list[str]:
        """The names that a BUGS program's summary lists. If there are none, it lists all."""
        return list(self.settings.get("monitored", ()))

    @property
    def is_formula(self) -> bool:
        return self.model == "formula"

    @property
    def has_species_trees(self) -> bool:
        return "trees" in self.settings

    @property
    def labels(self) -> dict[str, str]:
        """The label of each column in a regression's table."""
        return {name: label for section in self.sections.values() for name, label in section.items()}

    @property
    def prior_only(self) -> bool:
        return bool(self.settings.get("prior_only"))

    @property
    def pooled_trees(self) -> int:
        """The trees that a regression is fitted to, each with equally many chains; otherwise 1."""
        return int(self.settings.get("trees", {}).get("count", 1))


@dataclass(frozen=True, eq=False)
class Run:
    variables: tuple[Variable, ...]
    # Every run has "values". Trees add "parents" and "lengths", and dated ones "ages" and perhaps "rates".
    # Each is shaped (run, draw, ...), tuning included. "chains" says which coupled chain made each draw.
    # "steps" and "tree_steps" number another program's draws, since it may log its trees at other steps.
    # A large array is a `StoredArray`, so a slice of it needs `np.asarray` before any arithmetic.
    draws: Arrays
    origin: Origin = field(default_factory=Origin)
    finished: bool = True

    thin: int = 1  # Draw i, counting from 1, was taken at step i * thin, unless there are "steps".
    tuning: int = 0  # This counts steps, and not draws.
    burnin: float = 0.0
    acceptance: dict[str, float | None] = field(default_factory=dict)  # Heated chains do not count.
    heats: list[list[float]] = field(default_factory=list)  # They are empty unless the chains are coupled.
    swap_rates: list[list[float | None]] = field(default_factory=list)

    taxa: tuple[str, ...] = ()
    outgroup: int = 0
    is_rooted: bool = False

    grid: Grid | None = None
    log_evidence: float | None = None
    mode: list[float] = field(default_factory=list)  # A grid or the optimiser gives each column's MAP.

    # These are what the method itself has to say. The verdict adds what the draws show.
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # The chains found these in warm-up: the "peaks", if there are several; whether that list "is_complete";
    # the parameters that are "unbounded"; and whether the sampler "interweaves" group SDs.
    survey: dict[str, Any] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    state: Arrays = field(default_factory=dict)  # The chains can go on from this.

    @property
    def is_mcmc(self) -> bool:
        return self.origin.method not in ("grid", "optimize", "simulation")

    @property
    def is_phylogeny(self) -> bool:
        """Whether trees were sampled, by Hyla or by another program. A regression on trees samples none."""
        return bool(self.taxa)

    @property
    def is_dated(self) -> bool:
        return "ages" in self.draws

    @property
    def runs(self) -> int:
        return self.draws["values"].shape[0]

    @property
    def pooled_trees(self) -> int:
        return self.origin.pooled_trees

    def on_tree(self, number: int) -> "Run":
        """The run with only the chains of one of a regression's trees."""
        each, settings = self.runs // self.pooled_trees, {**self.origin.settings, "trees": {}}
        values = np.asarray(self.draws["values"][number * each : (number + 1) * each])
        return replace(self, draws={"values": values}, origin=replace(self.origin, settings=settings))

    @property
    def length(self) -> int:
        return self.draws["values"].shape[1]

    @property
    def skipped(self) -> int:
        """How many draws of each run the summaries drop."""
        return self.skipped_in("values")

    def skipped_in(self, array: str) -> int:
        length = self.draws[array].shape[1]
        tuning = length // 2 if self.is_provisional else self.tuning // self.thin
        return min(length, max(tuning, int(self.burnin * length)))

    @cached_property
    def is_provisional(self) -> bool:
        """Whether the summaries use the later half of a tree run that was stopped in or near its tuning.

        Its likelihood must have levelled off: in each run, the means of the last two quarters differ by under
        twice the SD of the last. A steady climb would part them by 3.5 SDs, and a slowing one by more.
        """
        tuning = self.tuning // self.thin
        is_early = _FEWEST_TO_LEVEL_OFF <= self.length < tuning + min(tuning, _FEWEST_AFTER_TUNING)
        if self.finished or not (is_early and self.origin.method == "trees"):
            return False
        column = self.columns["LnPr" if self.origin.prior_only else "LnL"]
        later = np.asarray(self.draws["values"][:, self.length // 2 :, column])
        third, fourth = np.array_split(later, 2, axis=1)
        return bool((np.abs(fourth.mean(axis=1) - third.mean(axis=1)) < 2 * fourth.std(axis=1, ddof=1)).all())

    @property
    def steps(self) -> Ints:
        """The step at which each draw of "values" was taken."""
        if "steps" in self.draws:
            return np.asarray(self.draws["steps"][0])[:, 0]
        return self.thin * np.arange(1, self.length + 1)

    @property
    def has_estimates(self) -> bool:
        """Whether any draw is kept. Stepping stones give no estimates, as they sample many distributions."""
        return self.length > self.skipped and not self.origin.is_stepping_stones

    def kept(self, array: str = "values") -> NDArray[Any]:
        return self.draws[array][:, self.skipped_in(array) :]

    @cached_property
    def columns(self) -> dict[str, int]:
        names = (name for variable in self.variables for name in variable.column_names())
        return {name: column for column, name in enumerate(names)}

    @cached_property
    def spans(self) -> list[tuple[Variable, slice]]:
        """Each variable, with the columns that hold it."""
        ends = accumulate(each.size for each in self.variables)
        return [(each, slice(end - each.size, end)) for each, end in zip(self.variables, ends, strict=True)]

    @property
    def parameter_names(self) -> list[str]:
        return [name for each in self.variables if each.role == "parameter" for name in each.column_names()]

    @property
    def summarised_names(self) -> list[str]:
        """Every column but the sampler's own statistics."""
        return [name for each in self.variables if each.role != "sampler" for name in each.column_names()]

    def column(self, name: str) -> Floats:
        """The kept draws of one column. Among many, each costs a pass over the files, so a few are kept."""
        if (found := self._columns_read.get(name)) is None:
            found = self.kept()[..., self.columns[name]]
            if len(self._columns_read) < len(self.columns) // _COLUMNS_FOR_ONE_KEPT:
                self._columns_read[name] = found
        return found

    @cached_property
    def _columns_read(self) -> dict[str, Floats]:
        return {}

    @cached_property
    def chains(self) -> Ints:
        """For each kept draw, which of its run's coupled chains made it; 0 if that is not recorded."""
        if "chains" in self.draws:
            return np.asarray(self.kept("chains"))[..., 0]
        return np.zeros((self.runs, self.length - self.skipped), np.int32)

    def by_chain(self, series: NDArray[Any]) -> NDArray[Any]:
        """Values shaped (..., run, kept draw), with those of each coupled chain brought together."""
        return by_chain(series, self.chains) if "chains" in self.draws else series

    def clock_rates(self, number: int, draws: slice) -> Floats:
        """The rate of the clock in these draws of a dated run, as a column."""
        values = np.asarray(self.draws["values"][number, draws])
        fixed = self.origin.settings["dating"]["rate"]
        return np.full((len(values), 1), fixed) if fixed else values[:, [self.columns["clockrate"]]]

    def substitutions(self, number: int, draws: slice) -> Floats:
        """The branch lengths of each set or clock, one after another. A dated run stores durations."""
        lengths = np.asarray(self.draws["lengths"][number, draws])
        if self.is_dated:
            lengths = lengths * self.clock_rates(number, draws)
        if "rates" in self.draws:
            rates = np.asarray(self.draws["rates"][number, draws])
            lengths = rates * np.tile(lengths, rates.shape[1] // lengths.shape[1])
        return lengths

    @cached_property
    def trees(self) -> TreeSample | None:
        if not (self.is_phylogeny and self.has_estimates):
            return None
        chains = self.chains if "chains" in self.draws else None
        if self.is_dated:
            kept = {name: self.kept(name) for name in self.draws}
            return DatedTrees(self.taxa, kept, self.origin.settings["dating"], chains)
        parents, lengths = self.kept("parents"), self.kept("lengths")
        return TreeSample(self.taxa, parents, lengths, self.outgroup, self.is_rooted, chains)

    def require_trees(self) -> TreeSample:
        if not self.trees:
            raise InputError("This result has no trees.", "Sample a PhyloModel, past its burn-in.")
        return self.trees


class HasRun:
    """The base of every fit, by which the layers below the fits can know one."""

    _run: Run
