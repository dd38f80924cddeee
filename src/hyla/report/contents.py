"""What a report says about a run: the answers to its reader's questions, as panels."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import groupby, islice, permutations

from hyla.core.errors import InputError
from hyla.posterior import presentation
from hyla.posterior.diagnostics.sensitivity import THRESHOLD, UNCLEAR
from hyla.posterior.estimates import summarise
from hyla.posterior.verdict import judge
from hyla.posterior.verdict.findings import listed
from hyla.posterior.verdict.mixing import MIN_ESS, least_mixed_tree, troubled
from hyla.report import comparative, dating, marginals, mixing, scores, tree_contents
from hyla.report.chart import padded
from hyla.report.checks import Checks, PredictiveRequest, sensitivity_chart
from hyla.report.packing import packed, packed_chart
from hyla.report.panels import Panel, gallery, table_panel
from hyla.report.quantities import Quantity, leading_names, quantities, result_names, stride

# These limits are judgements, which keep the page of a large model quick to write and to open.
_MOST_DRAWN, _MOST_TROUBLED, _MOST_ROWS, _MOST_WEIGHED, _MOST_SURFACES = 150, 30, 2000, 300, 4
_MOST_ELEMENTS = 12
# All the traces together have this many points, and one cloud that many.
_TRACE_POINTS, _CLOUD = 300_000, 1500

_PREDICTIVE = (
    "Values simulated from the model, beside the data. The prior predictive should cover what was plausible "
    "beforehand, and the posterior predictive should look like the data."
)
_USUAL_CHECK = (
    "Whole data sets simulated from the posterior. If the model suits the data, they look like one of these. "
    "The command hyla plot, or fit.plot.predictive(), has other checks."
)
_PREDICTIVE_OF_TREES = (
    "Alignments simulated from the posterior, beside the real one. If its composition varies more among "
    "taxa, similar taxa may be grouped by mistake. If its sites are less diverse, the model may miss "
    "repeated changes."
)


def _or_reason(title: str, make: Callable[[], list[Panel]]) -> list[Panel]:
    try:
        return make()
    except InputError as error:
        return [Panel("text", title, f"{error.cause} {error.remedy}")]


def _selected(names: list[str], most: int) -> list[str]:
    """Where there are too many, one long vector must not take the place of the variables after it."""
    if len(names) <= most:
        return names
    by_variable = groupby(names, key=lambda name: name.partition("[")[0])
    return [name for _, elements in by_variable for name in islice(elements, _MOST_ELEMENTS)][:most]


class Contents:
    def __init__(self, checks: Checks, prob: float) -> None:
        self._checks, self._run, self._prob = checks, checks.run, prob
        run = checks.run
        self._has_draws = run.has_estimates and not run.origin.is_optimum
        self._names = leading_names(run) if self._has_draws else []
        self._troubled = troubled(run, summarise(run, prob)) if self._has_draws else []

    @cached_property
    def _shown(self) -> list[Quantity]:
        chosen = {*_selected(self._names, _MOST_DRAWN), *self._troubled[:_MOST_TROUBLED]}
        return quantities(self._run, [name for name in self._names if name in chosen]) if chosen else []

    @property
    def _selection(self) -> str:
        every = stride(self._run)
        text = f" They use one draw in {every:,}." if every > 1 else ""
        if len(self._shown) < len(self._names):
            text += f" {len(self._shown)} of {len(self._names):,} quantities are drawn."
        return text

    def trust(self) -> Iterator[Panel]:
        run = self._run
        if not (self._has_draws and run.is_mcmc):
            return
        if run.pooled_trees > 1:
            number = least_mixed_tree(run)
            caption = f"These are those of tree {number + 1}, which mixed worst."
            yield Panel("text", "", f"Each tree has chains of its own. {caption}")
            yield from Contents(Checks(run.on_tree(number)), self._prob)._chains()
        else:
            yield from self._chains()
            yield from self._sampler()
        yield from self._divergences()
        if run.trees:
            yield from tree_contents.agreement(run.trees)

    def _chains(self) -> Iterator[Panel]:
        run = self._run
        first = ["LnL", *self._troubled[:_MOST_TROUBLED]]
        shown = sorted(self._shown, key=lambda each: [*first, each.name].index(each.name))
        points = min(max(_TRACE_POINTS // (run.runs * len(shown) or 1), 200), 800)
        every = math.ceil(run.length / points)
        caption = "A colour for each chain. "
        caption += "They should overlap in a level band, with no drift and no long pauses."
        if run.skipped:
            caption += " The grey part is the warm-up or burn-in, which the summaries leave out."
        if every > 1:
            caption += f" One draw in {every:,} is drawn."
        if self._troubled:
            caption += " Those in trouble come first."
        yield from gallery("Traces", caption, mixing.traces(run, shown, points) if shown else ())
        caption = "Where each chain's draws rank among all. Chains that agree stay near their dashed lines."
        varying = (each for each in shown if each.draws.max() > each.draws.min())
        yield from gallery("Ranks", caption, map(mixing.ranks, varying))

    def _sampler(self) -> Iterator[Panel]:
        run = self._run
        caption = (
            f"Each quantity should lie inside the dashed corner: at least {MIN_ESS} effective draws (ESS), "
            "and an R-hat near 1, which means that the chains agree."
        )
        if run.swap_rates:
            caption += " Heated chains help only if neighbours swap."
        charts = mixing.convergence(summarise(run, self._prob)), *mixing.rates(run)
        yield from gallery("The sampler", caption, charts)

    def _divergences(self) -> list[Panel]:
        run = self._run
        if "divergent__" not in run.columns or not run.column("divergent__").any():
            return []
        caption = (
            "Where trajectories diverged, against the quantities in which they stand out most. If they "
            "gather in one place, as in the neck of a funnel, the chains cannot explore it."
        )
        names = mixing.by_divergence(run, self._shown)
        return gallery("Divergences", caption, (marginals.joint(run, name, names[0]) for name in names[1:4]))

    def _table(self) -> Panel:
        rows = presentation.table(self._run, self._prob, _MOST_ROWS)
        labels = self._run.origin.labels
        flagged = (labels.get(name, name) for name in self._troubled)
        return table_panel("Estimates", "Click a heading to sort by it.", rows, flagged)

    def _pairs(self) -> list[Panel]:
        run = self._run
        shown = [each for each in self._shown if each.finite.size and each.finite.std()]
        if len(shown) < 2:
            return []
        every = math.ceil(shown[0].draws.size / _CLOUD)
        clouds = []
        for each in shown:
            bulk = marginals.bulk(each.finite)
            draws, limits = packed(each.draws.ravel()[::every], padded(bulk, 1)), padded(bulk, 0.1)
            density = list(map(packed, marginals.smoothed(each.finite, 64)))
            clouds.append({"name": each.name, "draws": draws, "limits": limits, "density": density})
        names = [axis.name for axis in run.grid.axes[:_MOST_SURFACES]] if run.grid else []
        pairs = permutations(names, 2)
        surfaces = [{"x": x, "y": y, "chart": packed_chart(marginals.joint(run, x, y))} for x, y in pairs]
        masses = ", ".join(f"{mass:.0%}" for mass in reversed(marginals.CONTOUR_MASSES))
        caption = "Choose any two quantities. A tilted cloud means that the data tie one to the other."
        if surfaces:
            caption += f" The grid's contours hold {masses} of its mass."
        return [Panel("pairs", "Two at a time", caption, {"clouds": clouds, "surfaces": surfaces})]

    def _predictive(self) -> list[Panel]:
        side_by_side, usual, lacking = self._checks.predictive_in_report()
        first = gallery("Predictive check", f"{_PREDICTIVE} {lacking}".strip(), side_by_side, is_stack=True)
        return first + gallery("The check that suits this response", _USUAL_CHECK, usual)

    def _cross_validation(self) -> list[Panel]:
        if not (loo := self._checks.loo_in_report()):
            return []
        return scores.cross_validation(loo, judge(self._run, summarise(self._run, self._prob)).converged)

    def _r_squared(self) -> list[Panel]:
        return scores.explained(self._checks.r_squared_in_report(), self._prob)

    def _effects(self) -> list[Panel]:
        title, (charts, left_out) = "Conditional effects", self._checks.effects_in_report()
        caption = (
            "The median and 95% interval of the mean response, with the other predictors at typical values. "
            "The dots are the data, or for categories their shares; there the other predictors vary too."
        )
        return gallery(title, f"{caption} {left_out}".strip(), charts) or [Panel("text", title, left_out)]

    def _calibrations(self) -> list[Panel]:
        return dating.calibrations(self._checks.calibrations(), self._prob)

    def _trait(self) -> list[Panel]:
        return comparative.trait_on_the_tree(self._checks.trait())

    def findings(self) -> Iterator[Panel]:
        run = self._run
        if run.trees:
            calibrations = _or_reason("Calibrations", self._calibrations) if run.is_dated else []
            yield from tree_contents.findings(run.trees, self._prob, calibrations)
        if run.has_estimates and summarise(run, self._prob):
            yield self._table()
        if not self._shown:
            return
        if run.origin.has_species_trees:
            yield from _or_reason("The trait on the tree", self._trait)
        if run.pooled_trees > 1:
            yield from comparative.estimates_by_tree(run, self._prob)
        caption = f"The shaded part is the {presentation.percent(self._prob)} highest-density interval (HPD)."
        charts = (marginals.density(run, each, self._prob) for each in self._shown)
        yield from gallery("Marginal densities", caption + self._selection, charts)
        yield from self._pairs()
        if run.origin.is_formula:
            yield from _or_reason("Conditional effects", self._effects)
        if self._checks.has_model and not run.is_phylogeny:
            yield from _or_reason("Predictive check", self._predictive)
        if not run.origin.prior_only:
            yield from _or_reason(scores.LOO_TITLE, self._cross_validation)
            yield from _or_reason(scores.R_SQUARED_TITLE, self._r_squared)

    def _against_priors(self) -> list[Panel]:
        results = set(result_names(self._run))
        shown = [each for each in self._shown if each.name in results]
        priors = self._checks.priors([each.name for each in shown])
        caption = (
            "Each curve is scaled to its own peak. A posterior much narrower than its prior was learned from "
            "the data; one that copies it, or sits in its tail, deserves a second look."
        )
        reason = ""
        if lacking := len(shown) - len(priors):
            reason = self._checks.why_priors_lack()
            caption += f" For {lacking} more, no prior is drawn. {reason}"
        charts = marginals.against_priors(self._run, shown, priors)
        lack = f"No quantity has a prior that can be drawn. {reason}".strip()
        return gallery("Prior and posterior", caption, charts) or [Panel("text", "Prior and posterior", lack)]

    def _sensitivity(self) -> list[Panel]:
        names = result_names(self._run)
        tried = _selected(names, _MOST_WEIGHED)
        found, scaled = self._checks.sensitivities(tried, is_limited=True)
        moved = [name for name, each in found.items() if each.is_moved]
        unclear = sum(each.diagnosis == UNCLEAR for each in found.values())
        if moved:
            answer = f"The priors move {listed(moved)}."
        else:
            answer = f"No result is {'clearly sensitive' if unclear else 'sensitive'} to the priors."
        if unclear:
            answer += f" For {unclear}, Monte Carlo error hides the answer."
        caption = (
            f"{answer} Prior and likelihood were each made a little stronger and weaker, by reweighting the "
            f"draws (Kallioinen et al. 2024); a sensitivity of {THRESHOLD} or more is notable. The priors "
            f"that were scaled: {scaled}."
        )
        if len(tried) < len(names):
            caption += f" Only {len(tried)} of {len(names):,} quantities were tried."
        rows = [["", "to the prior", "to the likelihood", "pull", "diagnosis"]]
        for name, each in found.items():
            figures = f"{each.prior:.3f}", f"{each.likelihood:.3f}", f"{each.pull:z.2f}"
            rows.append([name, *figures, each.diagnosis or "robust"])
        pull = "The pull is about how many SDs the priors have moved the mean."
        table = table_panel("", pull, rows, moved)
        return [*gallery("Which results move with the priors", caption, [sensitivity_chart(found)]), table]

    def priors(self) -> Iterator[Panel]:
        if not self._shown or self._run.origin.prior_only:
            return
        if not judge(self._run, summarise(self._run, self._prob)).converged:
            caption = "The run did not pass its checks, so these answers may change with the seed."
            yield Panel("text", "", caption)
        if self._checks.has_model:
            yield from _or_reason("Prior and posterior", self._against_priors)
        yield from _or_reason("Which results move with the priors", self._sensitivity)
        if self._checks.has_model and self._run.is_phylogeny:
            title, request = "Could the model have made these data?", PredictiveRequest(is_limited=True)
            yield from _or_reason(
                title, lambda: gallery(title, _PREDICTIVE_OF_TREES, self._checks.predictive(request))
            )
