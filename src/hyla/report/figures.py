"""`fit.plot`: each of the report's figures, in Matplotlib."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import TypeAlias

from matplotlib.figure import Figure

from hyla.core.errors import InputError
from hyla.core.variable import PredictionKind
from hyla.posterior.estimates import summarise
from hyla.posterior.presentation import coefficients
from hyla.posterior.run import Run
from hyla.posterior.trees.sample import SummaryTree, TreeSample
from hyla.posterior.verdict.mixing import least_mixed_tree
from hyla.report import marginals, mixing, tree_mixing
from hyla.report.canvas import figure_of, tree_figure
from hyla.report.chart import Chart
from hyla.report.checks import Checks, EffectRequest, PredictiveRequest, sensitivity_chart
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
    """The figures of a fit, which is where `fit.plot` leads. Each method returns a Matplotlib figure.

    - To see whether the chains mixed: `trace`, `rank`, `convergence` and `rates`; and for trees, `asdsf`,
      `splits`, `cumulative` and `tree_space`.
    - To see what was learned: `density`, `joint`, `predictive`, `conditional_effects`, `tree`,
      `branch_length`, `trait` and `by_tree`.
    - To see whether the priors mattered: `prior`, `sensitivity` and `calibrations`.

    Examples:
        >>> hyla.load("nuts").plot.trace("mu").savefig("trace.pdf")
    """

    def __init__(self, checks: Checks) -> None:
        self._run, self._checks = checks.run, checks

    def _quantities(self, names: Names) -> list[Quantity]:
        return quantities(self._run, names_of(self._run, names))

    @property
    def _chains(self) -> Run:
        """The run whose chains are drawn. For a regression on several trees, it is the worst tree's part."""
        run = self._run
        return run.on_tree(least_mixed_tree(run)) if run.pooled_trees > 1 and run.has_estimates else run

    def _trees(self, fewest_runs: int = 1) -> TreeSample:
        trees = self._run.require_trees()
        if len(trees.counts) < fewest_runs:
            raise InputError("One run cannot be compared with another.", "Make two or more.")
        return trees

    def trace(self, names: Names = None) -> Figure:
        """Draw each chain along the run. Chains that mix overlap in a level band.

        Args:
            names: Variables or their elements. The default is the first twelve parameters, after the log
                likelihood of a run of trees.

        Returns:
            A chart for each quantity. The shaded part is the warm-up or burn-in, which summaries leave out.

        Examples:
            >>> len(hyla.load("nuts").plot.trace(["mu", "sigma"]).axes)
            2
        """
        first = ["LnL"] if names is None and "LnL" in self._run.columns else []
        wanted = dict.fromkeys(first + names_of(self._run, names))
        return figure_of(mixing.traces(run := self._chains, quantities(run, list(wanted))))

    def rank(self, names: Names = None) -> Figure:
        """Draw where each chain's draws rank among those of all chains. Chains that agree are level.

        Args:
            names: Variables or their elements. The default is the first twelve parameters.

        Returns:
            A chart for each quantity, with a histogram for each chain.

        Examples:
            >>> figure = hyla.load("nuts").plot.rank("mu")
        """
        return figure_of(list(map(mixing.ranks, quantities(self._chains, names_of(self._run, names)))))

    def convergence(self) -> Figure:
        """Draw the effective sample size (ESS) of every quantity against its R-hat.

        Returns:
            One chart. Quantities outside the dashed limits of the verdict are red.

        Examples:
            >>> figure = hyla.load("nuts").plot.convergence()
        """
        chart = mixing.convergence(summarise(self._chains))
        remedy = "Sample with chains, past their warm-up."
        return _figure([chart], "No quantity has an ESS.", remedy, name_points=True)

    def rates(self) -> Figure:
        """Draw how often each kind of proposal, and each swap between heats, was accepted.

        Returns:
            A chart of the proposals and, if the chains are coupled, one of the swaps.

        Examples:
            >>> figure = hyla.load("trees").plot.rates()
        """
        return _figure(mixing.rates(self._run), "The run records no rates.", "Sample with Hyla's chains.")

    def density(self, names: Names = None, prob: float = 0.95) -> Figure:
        """Draw the marginal posterior of each quantity.

        Args:
            names: Variables or their elements. The default is the first twelve parameters.
            prob: The probability in the highest-density interval, which is shaded.

        Returns:
            A chart for each quantity.

        Examples:
            >>> figure = hyla.load("nuts").plot.density("sigma", prob=0.89)
        """
        return figure_of([marginals.density(self._run, each, prob) for each in self._quantities(names)])

    def joint(self, x: str | None = None, y: str | None = None) -> Figure:
        """Draw the joint posterior of two quantities, with their marginals beside it.

        An axis with no name takes the next element of the other's variable, or else another parameter.

        Args:
            x: The quantity along the horizontal axis.
            y: The quantity along the vertical axis.

        Returns:
            The contours of a grid, or else a cloud of draws in which any divergences are red.

        Examples:
            >>> figure = hyla.load("grid").plot.joint("mu", "sigma")
        """
        named = [names_of(self._run, name) for name in (x, y) if name is not None]
        candidates = chain(*(elements[:1] for elements in named), *named, names_of(self._run))
        pair = list(dict.fromkeys(candidates))[:2]
        if len(pair) < 2:
            raise InputError("A joint plot needs two quantities.", "Use plot.density() for one.")
        return figure_of([marginals.joint(self._run, *(pair[::-1] if x is None and y is not None else pair))])

    def prior(self, names: Names = None) -> Figure:
        """Draw each posterior beside its prior. A prior that has no simple formula is sampled first.

        Args:
            names: Variables or their elements. The default is the first twelve parameters.

        Returns:
            A chart for each quantity whose prior is known. Each curve is scaled to its own peak.

        Examples:
            >>> figure = hyla.load("nuts").plot.prior("mu")
        """
        shown = self._quantities(names)
        priors = self._checks.priors([each.name for each in shown])
        charts = marginals.against_priors(self._run, shown, priors)
        return _figure(charts, "Their priors are not known.", "Give every parameter a proper prior.")

    def sensitivity(self, names: Names = None) -> Figure:
        """Draw how much each result depends on the prior, against how much it depends on the likelihood.

        Args:
            names: Variables or their elements. The default is all but the log densities.

        Returns:
            One chart of the figures of `fit.sensitivity()`. Results that the prior moves are red.

        Examples:
            >>> figure = hyla.load("nuts").plot.sensitivity()
        """
        found, _ = self._checks.sensitivities(result_names(self._run, names))
        return figure_of([sensitivity_chart(found)], name_points=True)

    def predictive(
        self, prior: bool = False, *, observed: str | None = None, replicated: str | None = None
    ) -> Figure:
        """Draw the data beside simulations from the fitted model. If it suits them, the two look alike.

        Args:
            prior: Whether to simulate from the prior too.
            observed: For a Stan program, the name of the data. Hyla finds it if its copy has a name such as
                `y_rep` or `y_new`.
            replicated: For a Stan program, the name of the generated quantity that simulates those data.

        Returns:
            Charts of the data and of the simulations, on one axis. For trees, one for each test statistic.

        Examples:
            >>> figure = hyla.load("nuts").plot.predictive(observed="y", replicated="y_new")
        """
        if (observed or replicated) and self._run.origin.model != "stan":
            raise InputError("observed and replicated are for Stan programs.", "Leave them out.")
        charts = self._checks.predictive(PredictiveRequest(prior, observed, replicated))
        return figure_of(charts, 2 if self._run.is_phylogeny else 1)

    def conditional_effects(
        self,
        effect: str | None = None,
        conditions: Mapping[str, object] | None = None,
        *,
        kind: PredictionKind = "mean",
        parameter: str | None = None,
        prob: float = 0.95,
    ) -> Figure:
        """Draw what a formula predicts along each predictor, with the others at typical values.

        Args:
            effect: A predictor such as "x", or a pair such as "x:z". The default is each predictor in turn.
            conditions: Values for the other predictors, in place of their means and reference levels.
            kind: What to predict: the "mean" response, a new "response", or the "linear" predictor.
            parameter: Another parameter of the family to predict, such as "sigma".
            prob: The probability that each interval holds.

        Returns:
            A chart for each effect, with the median and the interval.

        Examples:
            >>> figure = hyla.load("species").plot.conditional_effects("altitude")
        """
        return figure_of(self._checks.effects(effect, EffectRequest(conditions, kind, parameter, prob)))

    def tree(self, tree: SummaryTree | None = None, prob: float = 0.95) -> Figure:
        """Draw a summary tree, with the probability of each clade.

        Args:
            tree: A summary of this fit's trees. The default is the majority-rule consensus.
            prob: On a dated tree, the probability in the interval of each age.

        Returns:
            The tree. A dated one has a time axis, a bar for each age, and branches coloured by their rates.

        Examples:
            >>> fit = hyla.load("trees")
            >>> figure = fit.plot.tree(fit.trees.most_probable())
        """
        return tree_figure(phylogram(tree or self._trees().consensus(), self._trees(), prob))

    def trait(self, effect: str | None = None) -> Figure:
        """Draw the ancestral values of a regression across species on the consensus of its trees.

        Args:
            effect: A coefficient that varies along the tree. The default is the linear predictor.

        Returns:
            The tree, on which each branch has the colour of the value at its younger end.

        Examples:
            >>> figure = hyla.load("species").plot.trait()
        """
        return tree_figure(self._checks.trait(effect).drawn())

    def by_tree(self, names: Names = None, prob: float = 0.95) -> Figure:
        """Draw the estimates of a regression across species on each of its trees.

        Args:
            names: Variables or their elements. The default is the regression coefficients.
            prob: The probability that each interval holds.

        Returns:
            A chart for each quantity, with each tree's mean and interval over the pooled interval.

        Examples:
            >>> figure = hyla.load("species").plot.by_tree("b_altitude")
        """
        wanted = names_of(self._run, coefficients(self._run) if names is None else names)
        charts = (tree_by_tree(self._run, name, prob) for name in wanted if self._run.pooled_trees > 1)
        return _figure(charts, "There are no trees to compare.", "Fit a formula with several.")

    def calibrations(self) -> Figure:
        """Draw each calibration of a dated tree as specified, with its effective prior and its posterior.

        Returns:
            A chart for each calibrated age. `fit.calibrations()` gives the same as a table.

        Examples:
            >>> model = hyla.PhyloModel("frogs.nex", "HKY", calibrations={"root": "uniform(20,30)"})
            >>> figure = hyla.sample(model, generations=1000, chains=1, seed=1).plot.calibrations()
        """
        charts = map(calibration_chart, self._checks.calibrations())
        return _figure(charts, "No age has a prior of its own.", "Calibrate a node with a distribution.")

    def branch_length(self, taxa: str | Iterable[str]) -> Figure:
        """Draw the posterior of the length of one branch, over the trees that have it.

        Args:
            taxa: The taxa that the branch parts from the rest. One name means the branch of that tip.

        Returns:
            One chart.

        Examples:
            >>> figure = hyla.load("trees").plot.branch_length(["Hyla_arborea", "Hyla_meridionalis"])
        """
        names = [taxa] if isinstance(taxa, str) else list(taxa)
        if not len(lengths := self._trees().branch_lengths(names)):
            raise InputError("No tree has that branch.", "See fit.trees.splits() for those that occur.")
        return figure_of([marginals.lengths(", ".join(names), lengths)])

    def asdsf(self) -> Figure:
        """Draw the average standard deviation of split frequencies (ASDSF) along the run. It needs two runs.

        Returns:
            One chart. The line falls below the dashed limit as the runs come to agree.

        Examples:
            >>> figure = hyla.load("trees").plot.asdsf()
        """
        return figure_of([tree_mixing.asdsf(self._trees(2))])

    def splits(self) -> Figure:
        """Draw the probability of each split in one run against that in another.

        Returns:
            One chart, of the two runs that differ most. Splits on which they disagree are red.

        Examples:
            >>> figure = hyla.load("trees").plot.splits()
        """
        return figure_of([tree_mixing.run_against_run(self._trees(2))])

    def cumulative(self) -> Figure:
        """Draw the probabilities of the six splits most in doubt, as the trees of each run accumulate.

        Returns:
            A chart for each split, with a line for each run. The lines should level off and meet.

        Examples:
            >>> figure = hyla.load("trees").plot.cumulative()
        """
        return _figure(tree_mixing.cumulative(self._trees()), "No split is in doubt.", "Use plot.tree().")

    def tree_space(self) -> Figure:
        """Draw a map of up to 600 sampled trees, on which similar topologies lie close together.

        Returns:
            One chart, with a colour for each run. An island of one colour shows a run that is stuck.

        Examples:
            >>> figure = hyla.load("trees").plot.tree_space()
        """
        return figure_of([tree_mixing.tree_space(self._trees())])
