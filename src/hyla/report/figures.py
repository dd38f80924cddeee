"""`fit.plot`: each of the report's figures, in Matplotlib."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, TypeAlias

from matplotlib.figure import Figure

from hyla.core.errors import InputError
from hyla.posterior.estimates import summarise
from hyla.posterior.presentation import coefficients
from hyla.posterior.run import Run
from hyla.posterior.trees.sample import SummaryTree, TreeSample
from hyla.posterior.verdict import least_mixed_tree
from hyla.report import marginals, mixing, tree_mixing
from hyla.report.canvas import figure_of, tree_figure
from hyla.report.chart import Chart
from hyla.report.checks import Checks, EffectRequest, PredictionKind, PredictiveRequest, sensitivity_chart
from hyla.report.comparative import tree_by_tree
from hyla.report.dating import calibration_chart
from hyla.report.phylogram import phylogram
from hyla.report.quantities import Quantity, names_of, quantities, result_names

Names: TypeAlias = str | Sequence[str] | None


def _figure(charts: Iterable[Chart | None], lack: str, remedy: str, name_points: bool = False) -> Figure:
    if not (found := [chart for chart in charts if chart]):
        raise InputError(lack, remedy)
    return figure_of(found, name_points=name_points)


class Plots:
    """Each method gives a Matplotlib figure. Without names it shows the first parameters."""

    def __init__(self, checks: Checks) -> None:
        self._run, self._checks = checks.run, checks

    def _quantities(self, names: Names) -> list[Quantity]:
        return quantities(self._run, names_of(self._run, names))

    @property
    def _chains(self) -> Run:
        """Of a regression on several trees, those of the tree that mixed worst."""
        run = self._run
        return run.on_tree(least_mixed_tree(run)) if run.pooled_trees > 1 and run.has_estimates else run

    def _trees(self, fewest_runs: int = 1) -> TreeSample:
        if not self._run.trees:
            raise InputError("This result has no trees.", "Sample a PhyloModel, past its burn-in.")
        if len(self._run.trees.counts) < fewest_runs:
            raise InputError("One run cannot be compared with another.", "Make two or more.")
        return self._run.trees

    def trace(self, names: Names = None) -> Figure:
        """Each chain along the run. The shaded part is left out of the summaries."""
        has_likelihood = names is None and "LnL" in self._run.columns
        wanted = dict.fromkeys(["LnL"] * has_likelihood + names_of(self._run, names))
        return figure_of(mixing.traces(run := self._chains, quantities(run, list(wanted))))

    def rank(self, names: Names = None) -> Figure:
        """Where each chain's draws rank among all. Chains that agree are level."""
        return figure_of(list(map(mixing.ranks, quantities(self._chains, names_of(self._run, names)))))

    def convergence(self) -> Figure:
        """Every quantity's ESS and R-hat, with their limits."""
        chart = mixing.convergence(summarise(self._chains))
        return _figure(
            [chart], "No quantity has an ESS.", "Sample with chains, past their warm-up.", name_points=True
        )

    def rates(self) -> Figure:
        """Of accepted proposals, and of swaps between heats."""
        return _figure(mixing.rates(self._run), "The run records no rates.", "Sample with Hyla's chains.")

    def density(self, names: Names = None, prob: float = 0.95) -> Figure:
        """Each marginal posterior, with its highest-density interval shaded."""
        return figure_of([marginals.density(self._run, each, prob) for each in self._quantities(names)])

    def joint(self, x: str | None = None, y: str | None = None) -> Figure:
        """Two quantities together. A side with no name takes the next element, or another parameter."""
        named = [names_of(self._run, name) for name in (x, y) if name is not None]
        candidates = chain(*(elements[:1] for elements in named), *named, names_of(self._run))
        pair = list(dict.fromkeys(candidates))[:2]
        if len(pair) < 2:
            raise InputError("A joint plot needs two quantities.", "Use plot.density() for one.")
        return figure_of([marginals.joint(self._run, *(pair[::-1] if x is None and y is not None else pair))])

    def prior(self, names: Names = None) -> Figure:
        """Each posterior beside its prior."""
        shown = self._quantities(names)
        priors = self._checks.priors([each.name for each in shown])
        charts = (
            marginals.against_prior(self._run, each, priors[each.name])
            for each in shown
            if each.name in priors
        )
        return _figure(charts, "Their priors are not known.", "Give every parameter a proper prior.")

    def sensitivity(self, names: Names = None) -> Figure:
        """How much each result moves with the prior, and with the likelihood."""
        wanted = result_names(self._run) if names is None else names_of(self._run, names)
        return figure_of([sensitivity_chart(self._checks.sensitivities(wanted)[0])], name_points=True)

    def predictive(
        self, prior: bool = False, *, observed: str | None = None, replicated: str | None = None
    ) -> Figure:
        """The data beside simulations from the posterior; with `prior`, from the prior too.

        For a Stan program, `observed` and `replicated` name the data and their generated copy.
        """
        if (observed or replicated) and self._run.origin.model != "stan":
            raise InputError("observed and replicated are for Stan programs.", "Leave them out.")
        charts = self._checks.predictive(PredictiveRequest(prior, observed, replicated))
        return figure_of(charts, 2 if self._run.taxa else 1)

    def conditional_effects(
        self,
        effect: str | None = None,
        conditions: Mapping[str, Any] | None = None,
        *,
        kind: PredictionKind = "mean",
        parameter: str | None = None,
        prob: float = 0.95,
    ) -> Figure:
        """The options are those of `fit.conditional_effects`."""
        return figure_of(self._checks.effects(effect, EffectRequest(conditions, kind, parameter, prob)))

    def tree(self, tree: SummaryTree | None = None, prob: float = 0.95) -> Figure:
        """The majority-rule consensus, or another summary tree, with its clades' probabilities.

        A dated tree has a time axis, a bar for each age's interval, and branches coloured by their rates.
        """
        return tree_figure(phylogram(tree or self._trees().consensus(), self._trees(), prob))

    def trait(self, effect: str | None = None) -> Figure:
        """The consensus of a regression's trees, coloured by the ancestral values."""
        return tree_figure(self._checks.trait(effect).drawn())

    def by_tree(self, names: Names = None, prob: float = 0.95) -> Figure:
        """A regression's estimates on each of its trees; by default, those of its coefficients."""
        wanted = names_of(self._run, coefficients(self._run) if names is None else names) * (
            self._run.pooled_trees > 1
        )
        charts = (tree_by_tree(self._run, name, prob) for name in wanted)
        return _figure(charts, "There are no trees to compare.", "Fit a formula with several.")

    def calibrations(self) -> Figure:
        """Each calibration as it was specified, with its effective prior and its posterior."""
        charts = map(calibration_chart, self._checks.calibrations())
        return _figure(charts, "No age has a prior of its own.", "Calibrate a node with a distribution.")

    def branch_length(self, taxa: str | Iterable[str]) -> Figure:
        """Of the branch that parts these taxa from the rest, in the trees that have it."""
        names = [taxa] if isinstance(taxa, str) else list(taxa)
        if not len(lengths := self._trees().branch_lengths(names)):
            raise InputError("No tree has that branch.", "See fit.trees.splits() for those that occur.")
        return figure_of([marginals.lengths(", ".join(names), lengths)])

    def asdsf(self) -> Figure:
        """The runs' disagreement about the splits, as their trees accumulate."""
        return figure_of([tree_mixing.asdsf(self._trees(2))])

    def splits(self) -> Figure:
        """Each split's probability in one run against that in another."""
        return figure_of([tree_mixing.run_against_run(self._trees(2))])

    def cumulative(self) -> Figure:
        """The probabilities of the splits most in doubt, as each run's trees accumulate."""
        return _figure(tree_mixing.cumulative(self._trees()), "No split is in doubt.", "Use plot.tree().")

    def tree_space(self) -> Figure:
        """Sampled trees, placed so that similar topologies lie close together."""
        return figure_of([tree_mixing.tree_space(self._trees())])
