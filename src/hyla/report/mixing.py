"""Charts of how the chains moved."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np

from hyla.core.arrays import Ints
from hyla.posterior.diagnostics.ranks import SortedRows
from hyla.posterior.estimates import Estimate, summarise
from hyla.posterior.run import Run
from hyla.posterior.verdict.mixing import MIN_ESS, rhat_limit
from hyla.report.chart import BARE, GREY, Chart, Mark, Scale, flagged_points, padded
from hyla.report.quantities import Quantity

_MOST_CHAINS, _RANK_BINS, _MOST_POINTS = 16, 20, 1500  # More would crowd a chart.


def _figures(estimate: Estimate | None) -> str:
    if estimate and estimate.sd == 0:
        return "constant"
    if not estimate or math.isnan(estimate.ess_bulk):
        return ""
    return f"R-hat {estimate.rhat:.3f}, ESS {estimate.least_ess:,.0f}"


def traces(run: Run, shown: Sequence[Quantity], points: int = 1000) -> list[Chart]:
    every, estimates = math.ceil(run.length / points), summarise(run)
    columns = [run.columns[each.name] for each in shown]
    steps, draws = run.steps, np.asarray(run.draws["values"][:_MOST_CHAINS, ::every, columns])
    dropped = [Mark("span", steps[[0, run.skipped]], colour=GREY)] if run.skipped else []
    along = Scale("generation" if run.is_phylogeny else "iteration", padded(steps[[0, -1]], 1e-9))
    charts = []
    for each, chains in zip(shown, np.moveaxis(draws, -1, 0), strict=True):
        threads = [Mark("thread", steps[::every], own, colour=number) for number, own in enumerate(chains)]
        up, note = Scale(limits=padded(each.finite, 0.2)), _figures(estimates.get(each.name))
        charts.append(Chart(each.name, dropped + threads, along, up, note))
    return charts


@lru_cache(maxsize=1)
def _shuffled(count: int) -> Ints:
    return np.random.default_rng(0).permutation(count)


def ranks(quantity: Quantity) -> Chart:
    """Each chain's ranks among all draws (Vehtari et al. 2021). Ties are broken at random."""
    draws = quantity.draws[:_MOST_CHAINS]
    shuffled, bins = _shuffled(draws.size), np.empty(draws.shape, int)
    order = shuffled[SortedRows.of(draws.take(shuffled)[None]).places[0]]
    bins.put(order, np.arange(draws.size) * _RANK_BINS // draws.size)
    heights = np.array([np.bincount(own, minlength=_RANK_BINS) for own in bins]) * _RANK_BINS / len(bins[0])
    spacing, edges, marks = max(1.1 * heights.max(), 1.8), np.linspace(0, 1, _RANK_BINS + 1), []
    for number, own in enumerate(heights):
        base = (len(heights) - 1 - number) * spacing
        marks.append(Mark("bars", edges, base + own, base, number))
        marks.append(Mark("rule", (0, 1), [base + 1] * 2, 0, GREY))
    return Chart(quantity.name, marks, Scale("rank", (0, 1), {0: "lowest", 1: "highest"}), BARE)


def convergence(estimates: Mapping[str, Estimate]) -> Chart | None:
    """Each quantity by its ESS and R-hat, with the limits of the verdict."""
    judged = {name: each for name, each in estimates.items() if math.isfinite(each.rhat + each.ess_bulk)}
    if not judged:
        return None
    limit = rhat_limit(len(judged))
    sizes = {name: each.least_ess for name, each in judged.items()}
    names = sorted(sizes, key=sizes.__getitem__)[:_MOST_POINTS]
    x, y = np.log10([sizes[name] for name in names]), np.array([judged[name].rhat for name in names])
    across, up = padded([*x, *np.log10([MIN_ESS, 1000])], 0.15), padded([*y, 1, limit], 0.15)
    is_bad = (x < math.log10(MIN_ESS)) | (y >= limit)
    limits = Mark("rule", [math.log10(MIN_ESS)] * 2 + [across[1]], [up[0], limit, limit], colour=GREY)
    marks = [limits, *flagged_points(x, y, names, is_bad)]
    steps = (1, 2, 4) if across[1] - across[0] < 2.2 else (1,)
    ticks = {math.log10(size): f"{size:,}" for size in (k * 10**power for power in range(9) for k in steps)}
    ticks = {place: text for place, text in ticks.items() if across[0] <= place <= across[1]}
    return Chart("ESS and R-hat", marks, Scale("effective draws", across, ticks), Scale("R-hat", up))


def _rates(title: str, labels: Sequence[str], rates: Sequence[Sequence[float | None]]) -> Chart:
    places, marks = np.arange(len(labels)), []
    for number, own in enumerate(rates):
        x, y = places + 0.4 * ((number + 0.5) / len(rates) - 0.5), np.array(own, float)
        names = [f"{label}: {rate:.1%}" for label, rate in zip(labels, y, strict=True)]
        legend = f"run {number + 1}" if len(rates) > 1 else ""
        marks += [Mark("stems", x, y, colour=number), Mark("points", x, y, 0, number, legend, names)]
    shares = Scale(limits=(0, 1.04), ticks={share: f"{share:.0%}" for share in (0, 0.25, 0.5, 0.75, 1)})
    return Chart(title, marks, Scale("", (-0.6, len(labels) - 0.4), dict(enumerate(labels))), shares)


def rates(run: Run) -> list[Chart]:
    accepted = {move: rate for move, rate in run.acceptance.items() if rate is not None}
    charts = [_rates("Proposals accepted", list(accepted), [list(accepted.values())])] if accepted else []
    if run.swap_rates:
        pairs = [f"{number + 1} and {number + 2}" for number in range(len(run.swap_rates[0]))]
        charts.append(_rates("Swaps between neighbouring heats", pairs, run.swap_rates[:_MOST_CHAINS]))
    return charts


def by_divergence(run: Run, shown: Sequence[Quantity]) -> list[str]:
    """The quantities that vary, first those in which the divergent draws rank most unusually."""
    diverged, scores = run.column("divergent__").ravel() > 0, {}
    for name in (each.name for each in shown if each.name != "lp__" and each.draws.std() > 0):
        places = run.column(name).ravel().argsort().argsort() / diverged.size
        scores[name] = abs(places[diverged].mean() - 0.5)
    return sorted(scores, key=lambda name: -scores[name])
