"""What a report says about ages: those of clades, and what became of each calibration."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.prior import MarginalPrior
from hyla.posterior.diagnostics.convergence import ess_bulk
from hyla.posterior.presentation import interval, percent
from hyla.posterior.trees.dated import DatedTrees
from hyla.posterior.verdict.findings import listed
from hyla.report.chart import BARE, BLUE, GREY, RED, Chart, Mark, Scale, padded
from hyla.report.marginals import smoothed
from hyla.report.panels import Panel, gallery, table_panel

_MOST_CLADES, _MOST_CHARTS, _POINTS = 200, 12, 200  # These keep the page short.
# Two distribution functions pass for the same prior if their largest gap is under 0.1, which is a judgement,
# plus what the Kolmogorov test allows for noise at its 5% level.
_ALIKE, _KOLMOGOROV_95 = 0.1, 1.36
_FEWEST_EFFECTIVE = 100  # With fewer effective draws, that noise is larger than the gap.
LEVELS = np.linspace(0.0025, 0.9975, 200)


@dataclass(frozen=True, eq=False)
class Calibrated:
    """One node's age: as it was specified, as all the priors together make it, and given the data."""

    name: str
    specified: MarginalPrior
    quantiles: Floats  # These are the specified prior's, at LEVELS.
    effective: Floats  # It is shaped (run, draw).
    posterior: Floats

    @property
    def effective_draws(self) -> float:
        return float(np.nan_to_num(ess_bulk(self.effective), nan=1.0))

    @property
    def is_shifted(self) -> bool:
        shares = np.searchsorted(np.sort(self.effective, axis=None), self.quantiles) / self.effective.size
        return bool(np.abs(shares - LEVELS).max() > _ALIKE + _KOLMOGOROV_95 / self.effective_draws**0.5)

    def intervals(self, prob: float) -> dict[str, Floats]:
        """The median, and the two ends of the equal-tailed interval."""
        shares = [0.5, (1 - prob) / 2, (1 + prob) / 2]
        return {
            "specified": np.interp(shares, LEVELS, self.quantiles),
            "effective": np.quantile(self.effective, shares),
            "posterior": np.quantile(self.posterior, shares),
        }


def calibration_chart(each: Calibrated) -> Chart:
    """True densities, so that a prior that has been squeezed stands taller."""
    low, high = padded(list(each.intervals(0.99).values()), 0.04)
    along = np.linspace(max(low, each.specified.lower), min(high, each.specified.upper), _POINTS + 2)[1:-1]
    heights = np.exp(each.specified.log_density(along))
    marks = [Mark("rule", np.pad(along, 1, "edge"), np.pad(heights, 1), colour=GREY, label="specified")]
    peaks = [np.quantile(heights, 0.97)]
    curves = ("effective prior", each.effective, RED), ("posterior", each.posterior, BLUE)
    for label, draws, colour in curves:
        inside = draws[(draws >= low) & (draws <= high)]
        points, density = smoothed(inside, 96)
        density = density / (density.sum() * (points[1] - points[0])) * inside.size / draws.size
        marks.append(Mark("area", points, density, colour=colour, label=label))
        marks.append(Mark("line", points, density, colour=colour))
        peaks.append(density.max())
    up = Scale("", (0, 1.08 * max(peaks)), BARE.ticks)
    return Chart(each.name, marks, Scale("age", (low, high)), up, each.specified.text)


def calibrations(found: Sequence[Calibrated], prob: float) -> list[Panel]:
    if not found:
        return []
    answer = "Each calibration acts much as it was specified."
    if shifted := [each.name for each in found if each.is_shifted]:
        answer = f"The prior in force is not the one that was specified for {listed(shifted)}."
    caption = (
        f"{answer} A node must be older than its descendants, and the tree prior has its own view of every "
        "age. The effective prior is what is left of a calibration after both; it comes from a run without "
        "the data. Judge what the data taught against it, and check that you believe it."
    )
    if rough := [each.name for each in found if each.effective_draws < _FEWEST_EFFECTIVE]:
        caption += f" It is only rough for {listed(rough)}: sample it in full with --prior-only."
    rows = [["", "calibration", "as specified", "effective prior", "posterior"]]
    rows += [
        [each.name, each.specified.text, *(interval(*own) for own in each.intervals(prob).values())]
        for each in found
    ]
    table = table_panel("", f"Median ages, with {percent(prob)} equal-tailed intervals.", rows, shifted)
    return [*gallery("Calibrations", caption, map(calibration_chart, found[:_MOST_CHARTS])), table]


def ages(trees: DatedTrees, prob: float) -> Iterator[Panel]:
    found = sorted(trees._clade_ages(prob).items(), key=lambda item: -item[1].median)
    rows = [["clade", "probability", "age"] + ([] if trees.present is None else ["date"])]
    for split, age in found[:_MOST_CLADES]:
        name = trees.name_of(split, 6) if split else "the root"
        share = trees.counts[:, split].sum() / len(trees)
        rows.append([name, f"{share:.3f}", interval(age.median, *age.hpd)])
        if trees.present is not None:
            rows[-1].append(interval(*(trees.present - each for each in (age.median, *age.hpd[::-1]))))
    caption = (
        f"Of the consensus, from the oldest: medians with {percent(prob)} HPD intervals, over "
        "the trees that have the clade."
    )
    if len(found) > _MOST_CLADES:
        caption += f" These are the {_MOST_CLADES} oldest."
    yield table_panel("Ages of the clades", caption, rows)
    if trees.ancestors:
        likeliest = sorted(trees.ancestors.items(), key=lambda item: -item[1])[:_MOST_CLADES]
        rows = [["fossil", "probability"], *([name, f"{share:.3f}"] for name, share in likeliest)]
        caption = "The probability that a fossil is a direct ancestor of another taxon in the tree."
        yield table_panel("Sampled ancestors", caption, rows)
