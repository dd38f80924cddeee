"""`fit.plot`: each of the report's figures, in Matplotlib."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from matplotlib.figure import Figure

from hyla.core.errors import InputError
from hyla.core.variable import PredictionKind
from hyla.posterior.estimates import summarise
from hyla.posterior.presentation import coefficients
from hyla.posterior.run import Run
from hyla.posterior.selection import Names
from hyla.posterior.trees.sample import SummaryTree, TreeSample
from hyla.posterior.verdict.mixing import least_mixed_tree
from hyla.report import marginals, mixing, tree_mixing
from hyla.report.canvas import GivenAxes, figure_of, tree_figure
from hyla.report.chart import Chart
from hyla.report.checks import Checks, EffectRequest, PredictiveRequest, sensitivity_chart
from hyla.report.comparative import tree_by_tree
from hyla.report.dating import calibration_chart
from hyla.report.intervals import intervals
from hyla.report.observations import ColumnChoice, ResponseChoice
from hyla.report.phylogram import phylogram
from hyla.report.predictive_checks.sample import Statistic
from hyla.report.quantities import Quantity, names_of, quantities, require_draws, result_names


def _figure(
    charts: Iterable[Chart | None], lack: str, remedy: str, ax: GivenAxes, name_points: bool = False
) -> Figure:
    if not (found := [chart for chart in charts if chart]):
        raise InputError(lack, remedy)
    return figure_of(found, name_points=name_points, ax=ax)


class Plots:
    """The figures of a fit, which is where `fit.plot` leads. Each method returns a Matplotlib figure.

    - To see whether the chains mixed: `trace`, `rank`, `convergence` and `rates`; and for trees, `asdsf`,
      `splits`, `cumulative` and `tree_space`.
    - To see what was learned: `density`, `intervals`, `joint`, `predictive`, `conditional_effects`,
      `tree`, `branch_length`, `trait` and `by_tree`.
    - To see whether the priors mattered: `prior`, `sensitivity` and `calibrations`.

    Each takes `ax`, to draw into a figure of your own. It needs one of Matplotlib's axes for each panel.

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

    def trace(self, names: Names = None, *, ax: GivenAxes = None) -> Figure:
        """Draw each chain along the run. Chains that mix overlap in a level band.

        Args:
            names: Variables or their elements. The default is the first twelve parameters, after the log
                likelihood of a run of trees.
            ax: The axes to draw on, in place of a new figure.

        Returns:
            A chart for each quantity. The shaded part is the warm-up or burn-in, which summaries leave out.

        Examples:
            >>> len(hyla.load("nuts").plot.trace(["mu", "sigma"]).axes)
            2
        """
        first = ["LnL"] if names is None and "LnL" in self._run.columns else []
        wanted = dict.fromkeys(first + names_of(self._run, names))
        return figure_of(mixing.traces(run := self._chains, quantities(run, list(wanted))), ax=ax)

    def rank(self, names: Names = None, *, ax: GivenAxes = None) -> Figure:
        """Draw where each chain's draws rank among those of all chains. Chains that agree are level.

        Args:
            names: Variables or their elements. The default is the first twelve parameters.
            ax: The axes to draw on, in place of a new figure.

        Returns:
            A chart for each quantity, with a histogram for each chain.

        Examples:
            >>> figure = hyla.load("nuts").plot.rank("mu")
        """
        return figure_of(list(map(mixing.ranks, quantities(self._chains, names_of(self._run, names)))), ax=ax)

    def convergence(self, *, ax: GivenAxes = None) -> Figure:
        """Draw the effective sample size (ESS) of every quantity against its R-hat.

        Args:
            ax: The axes to draw on, in place of a new figure.

        Returns:
            One chart. Quantities outside the dashed limits of the verdict are red.

        Examples:
            >>> figure = hyla.load("nuts").plot.convergence()
        """
        chart = mixing.convergence(summarise(self._chains))
        remedy = "Sample with chains, past their warm-up."
        return _figure([chart], "No quantity has an ESS.", remedy, ax, name_points=True)

    def rates(self, *, ax: GivenAxes = None) -> Figure:
        """Draw how often each kind of proposal, and each swap between heats, was accepted.

        Args:
            ax: The axes to draw on, in place of a new figure.

        Returns:
            A chart of the proposals and, if the chains are coupled, one of the swaps.

        Examples:
            >>> figure = hyla.load("trees").plot.rates()
        """
        return _figure(mixing.rates(self._run), "The run records no rates.", "Sample with Hyla's chains.", ax)

    def density(self, names: Names = None, prob: float = 0.95, *, ax: GivenAxes = None) -> Figure:
        """Draw the marginal posterior of each quantity.

        Args:
            names: Variables or their elements. The default is the first twelve parameters.
            prob: The probability in the highest-density interval, which is shaded.
            ax: The axes to draw on, in place of a new figure.

        Returns:
            A chart for each quantity.

        Examples:
            >>> figure = hyla.load("nuts").plot.density("sigma", prob=0.89)
        """
        return figure_of(
            [marginals.density(self._run, each, prob) for each in self._quantities(names)], ax=ax
        )

    def joint(self, x: str | None = None, y: str | None = None, *, ax: GivenAxes = None) -> Figure:
        """Draw the joint posterior of two quantities, with their marginals beside it.

        An axis with no name takes the next element of the other's variable, or else another parameter.

        Args:
            x: The quantity along the horizontal axis.
            y: The quantity along the vertical axis.
            ax: The axes to draw on, in place of a new figure.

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
        return figure_of(
            [marginals.joint(self._run, *(pair[::-1] if x is None and y is not None else pair))], ax=ax
        )

    def prior(self, names: Names = None, *, ax: GivenAxes = None) -> Figure:
        """Draw each posterior beside its prior. A prior that has no simple formula is sampled first.

        Args:
            names: Variables or their elements. The default is the first twelve parameters.
            ax: The axes to draw on, in place of a new figure.

        Returns:
            A chart for each quantity whose prior is known. Each curve is scaled to its own peak.

        Examples:
            >>> figure = hyla.load("nuts").plot.prior("mu")
        """
        shown = self._quantities(names)
        priors = self._checks.priors([each.name for each in shown])
        charts = marginals.against_priors(self._run, shown, priors)
        return _figure(charts, "Their priors are not known.", "Give every parameter a proper prior.", ax)

    def sensitivity(self, names: Names = None, *, ax: GivenAxes = None) -> Figure:
        """Draw how much each result depends on the prior, against how much it depends on the likelihood.

        Args:
            names: Variables or their elements. The default is all but the log densities.
            ax: The axes to draw on, in place of a new figure.

        Returns:
            One chart of the figures of `fit.sensitivity()`. Results that the prior moves are red.

        Examples:
            >>> figure = hyla.load("nuts").plot.sensitivity()
        """
        found, _ = self._checks.sensitivities(result_names(self._run, names))
        return figure_of([sensitivity_chart(found)], name_points=True, ax=ax)

    def intervals(
        self, names: Names = None, prob: float = 0.95, inner: float = 0.5, *, ax: GivenAxes = None
    ) -> Figure:
        """Draw the median and two intervals of each quantity, all on one axis.

        Args:
            names: Variables, their elements, or patterns such as "r_site*". The default is the coefficients
                of a regression, without its intercept; or else the first twelve parameters.
            prob: The probability that each thin interval holds.
            inner: The probability that each thick interval holds.
            ax: The axes to draw on, in place of a new figure.

        Returns:
            One chart. The intervals are equal-tailed.

        Examples:
            >>> figure = hyla.load("species").plot.intervals("r_species")
        """
        slopes = [name for name in coefficients(self._run) if "Intercept" not in name]
        return figure_of(
            [intervals(self._quantities(slopes or None if names is None else names), prob, inner)], ax=ax
        )

    def predictive(
        self,
        prior: bool = False,
        *,
        type: str | None = None,
        stat: Statistic | Sequence[Statistic] | None = None,
        group: ColumnChoice | None = None,
        x: ColumnChoice | None = None,
        ndraws: int | None = None,
        prob: float | None = None,
        resp: str | None = None,
        observed: str | None = None,
        replicated: str | None = None,
        ax: GivenAxes = None,
    ) -> Figure:
        """Draw the data beside simulations from the fitted model. If it suits them, the two look alike.

        Args:
            prior: Whether to simulate from the prior. With no other option, the prior predictive, the data
                and the posterior predictive are drawn on one axis.
            type: The check, as R's bayesplot names it: dens_overlay, ecdf_overlay, hist, bars, rootogram,
                km_overlay, stat, stat_2d, intervals, ribbon, scatter_avg, error_hist, error_scatter_avg,
                error_scatter_avg_vs_x, error_binned, pit_ecdf, loo_pit_ecdf, loo_pit_overlay, loo_pit_qq,
                loo_intervals or loo_ribbon. The default suits the response.
            stat: One statistic or several: mean, median, sd, var, min, max, sum, IQR, skewness, prop_zero,
                dispersion, a quantile such as q95, or a function of the values.
            group: A column of the data, or a value for each row. Each group gets a panel.
            x: The same, for the horizontal axis of intervals, ribbons and errors.
            ndraws: The number of simulated data sets. The default suits the type.
            prob: The probability that an interval holds. The default is 0.9, or 0.95 for a PIT's band.
            resp: For a formula with several responses, the one to check.
            observed: For a Stan program, the name of the data. Hyla finds it if its copy has a name such as
                `y_rep` or `y_new`.
            replicated: For a Stan program, the name of the generated quantity that simulates those data.
            ax: The axes to draw on, in place of a new figure.

        Returns:
            The charts of the check. For trees there is one for each test statistic, and no choice.

        Examples:
            >>> figure = hyla.load("nuts").plot.predictive(observed="y", replicated="y_new")
            >>> len(hyla.load("species").plot.predictive(type="stat", stat="sd", group="species").axes)
            10
        """
        if isinstance(prior, str):
            raise InputError("The first option is prior, which is True or False.", f'Write type="{prior}".')
        if (observed or replicated) and (self._run.origin.is_formula or self._run.is_phylogeny):
            raise InputError("observed and replicated are for Stan programs.", "Leave them out.")
        require_draws(self._run)
        choice = ResponseChoice(resp, observed, replicated)
        charts = self._checks.predictive(PredictiveRequest(prior, choice, type, stat, group, x, ndraws, prob))
        # Histograms on one axis are stacked, and the panels of groups make a grid.
        is_stack = charts[0].aspect < 0.3 and group is None
        columns = (
            1
            if is_stack
            else 2
            if self._run.is_phylogeny or len(charts) == 4
            else max(3, round(len(charts) ** 0.5))
        )
        return figure_of(charts, columns, ax=ax)

    def conditional_effects(
        self,
        effect: str | None = None,
        conditions: Mapping[str, object] | None = None,
        *,
        kind: PredictionKind = "mean",
        parameter: str | None = None,
        prob: float = 0.95,
        points: bool = True,
        resp: str | None = None,
        ax: GivenAxes = None,
    ) -> Figure:
        """Draw what a formula predicts along each predictor, with the others at typical values.

        Args:
            effect: A predictor such as "x", or a pair such as "x:z". The default is each predictor in turn.
            conditions: Values for the other predictors, in place of their means and reference levels.
            kind: What to predict: the "mean" response, a new "response", or the "linear" predictor.
            parameter: Another parameter of the family to predict, such as "sigma".
            prob: The probability that each interval holds.
            points: Whether to draw the data too. For categories, and for 0 and 1, their shares are drawn.
            resp: For a formula with several responses, the one to predict.
            ax: The axes to draw on, in place of a new figure.

        Returns:
            A chart for each effect, with the median and the interval. The probabilities of categories get a
            chart for each level of a second predictor.

        Examples:
            >>> figure = hyla.load("species").plot.conditional_effects("altitude")
        """
        return figure_of(
            self._checks.effects(effect, EffectRequest(conditions, kind, parameter, prob, points, resp)),
            ax=ax,
        )

    def tree(self, tree: SummaryTree | None = None, prob: float = 0.95, *, ax: GivenAxes = None) -> Figure:
        """Draw a summary tree, with the probability of each clade.

        Args:
            tree: A summary of this fit's trees. The default is the majority-rule consensus.
            prob: On a dated tree, the probability in the interval of each age.
            ax: The axes to draw on, in place of a new figure.

        Returns:
            The tree. A dated one has a time axis, a bar for each age, and branches coloured by their rates.

        Examples:
            >>> fit = hyla.load("trees")
            >>> figure = fit.plot.tree(fit.trees.most_probable())
        """
        return tree_figure(phylogram(tree or self._trees().consensus(), self._trees(), prob), ax)

    def trait(self, effect: str | None = None, *, ax: GivenAxes = None) -> Figure:
        """Draw the ancestral values of a regression across species on the consensus of its trees.

        Args:
            effect: A coefficient that varies along the tree. The default is the linear predictor.
            ax: The axes to draw on, in place of a new figure.

        Returns:
            The tree, on which each branch has the colour of the value at its younger end.

        Examples:
            >>> figure = hyla.load("species").plot.trait()
        """
        return tree_figure(self._checks.trait(effect).drawn(), ax)

    def by_tree(self, names: Names = None, prob: float = 0.95, *, ax: GivenAxes = None) -> Figure:
        """Draw the estimates of a regression across species on each of its trees.

        Args:
            names: Variables or their elements. The default is the regression coefficients.
            prob: The probability that each interval holds.
            ax: The axes to draw on, in place of a new figure.

        Returns:
            A chart for each quantity, with each tree's mean and interval over the pooled interval.

        Examples:
            >>> figure = hyla.load("species").plot.by_tree("b_altitude")
        """
        wanted = names_of(self._run, coefficients(self._run) if names is None else names)
        charts = (tree_by_tree(self._run, name, prob) for name in wanted if self._run.pooled_trees > 1)
        return _figure(charts, "There are no trees to compare.", "Fit a formula with several.", ax)

    def calibrations(self, *, ax: GivenAxes = None) -> Figure:
        """Draw each calibration of a dated tree as specified, with its effective prior and its posterior.

        Args:
            ax: The axes to draw on, in place of a new figure.

        Returns:
            A chart for each calibrated age. `fit.calibrations()` gives the same as a table.

        Examples:
            >>> model = hyla.PhyloModel("frogs.nex", "HKY", calibrations={"root": "uniform(20,30)"})
            >>> figure = hyla.sample(model, generations=1000, chains=1, seed=1).plot.calibrations()
        """
        charts = map(calibration_chart, self._checks.calibrations())
        return _figure(charts, "No age has a prior of its own.", "Calibrate a node with a distribution.", ax)

    def branch_length(self, taxa: str | Iterable[str], *, ax: GivenAxes = None) -> Figure:
        """Draw the posterior of the length of one branch, over the trees that have it.

        Args:
            taxa: The taxa that the branch parts from the rest. One name means the branch of that tip.
            ax: The axes to draw on, in place of a new figure.

        Returns:
            One chart.

        Examples:
            >>> figure = hyla.load("trees").plot.branch_length(["Hyla_arborea", "Hyla_meridionalis"])
        """
        names = [taxa] if isinstance(taxa, str) else list(taxa)
        if not len(lengths := self._trees().branch_lengths(names)):
            raise InputError("No tree has that branch.", "See fit.trees.splits() for those that occur.")
        return figure_of([marginals.lengths(", ".join(names), lengths)], ax=ax)

    def asdsf(self, *, ax: GivenAxes = None) -> Figure:
        """Draw the average standard deviation of split frequencies (ASDSF) along the run. It needs two runs.

        Args:
            ax: The axes to draw on, in place of a new figure.

        Returns:
            One chart. The line falls below the dashed limit as the runs come to agree.

        Examples:
            >>> figure = hyla.load("trees").plot.asdsf()
        """
        return figure_of([tree_mixing.asdsf(self._trees(2))], ax=ax)

    def splits(self, *, ax: GivenAxes = None) -> Figure:
        """Draw the probability of each split in one run against that in another.

        Args:
            ax: The axes to draw on, in place of a new figure.

        Returns:
            One chart, of the two runs that differ most. Splits on which they disagree are red.

        Examples:
            >>> figure = hyla.load("trees").plot.splits()
        """
        return figure_of([tree_mixing.run_against_run(self._trees(2))], ax=ax)

    def cumulative(self, *, ax: GivenAxes = None) -> Figure:
        """Draw the probabilities of the six splits most in doubt, as the trees of each run accumulate.

        Args:
            ax: The axes to draw on, in place of a new figure.

        Returns:
            A chart for each split, with a line for each run. The lines should level off and meet.

        Examples:
            >>> figure = hyla.load("trees").plot.cumulative()
        """
        return _figure(tree_mixing.cumulative(self._trees()), "No split is in doubt.", "Use plot.tree().", ax)

    def tree_space(self, *, ax: GivenAxes = None) -> Figure:
        """Draw a map of up to 600 sampled trees, on which similar topologies lie close together.

        Args:
            ax: The axes to draw on, in place of a new figure.

        Returns:
            One chart, with a colour for each run. An island of one colour shows a run that is stuck.

        Examples:
            >>> figure = hyla.load("trees").plot.tree_space()
        """
        return figure_of([tree_mixing.tree_space(self._trees())], ax=ax)
