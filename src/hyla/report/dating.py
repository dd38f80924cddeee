"""What a report says about ages: those of clades, and what became of each calibration."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.prior import MarginalPrior
from hyla.posterior import presentation
from hyla.posterior.diagnostics.convergence import ess_bulk
from hyla.posterior.trees.dated import DatedTrees
from hyla.posterior.verdict import listed
from hyla.report.blocks import Block, gallery
from hyla.report.chart import BARE, BLUE, GREY, RED, Chart, Mark, Scale, padded
from hyla.report.marginals import smoothed

_MOST_CLADES, _MOST_CHARTS, _POINTS = 200, 12, 200
# The largest gap between two distribution functions that still passes for the same prior; and its noise.
_ALIKE, _KOLMOGOROV_95 = 0.1, 1.36
_FEWEST_EFFECTIVE = 100
LEVELS = np.linspace(0.0025, 0.9975, 200)


@dataclass(frozen=True, eq=False)
class Calibrated:
    """One node's age: as it was specified, as all the priors together make it, and given the data."""

    name: str
    specified: MarginalPrior
    quantiles: Floats  # of that, at LEVELS
    effective: Floats  # (run, draw)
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
    for label, draws, colour in (
        ("effective prior", each.effective, RED),
        ("posterior", each.posterior, BLUE),
    ):
        inside = draws[(draws >= low) & (draws <= high)]
        points, density = smoothed(inside, 96)
        density = density / (density.sum() * (points[1] - points[0])) * inside.size / draws.size
        marks += [
            Mark("area", points, density, colour=colour, label=label),
            Mark("line", points, density, colour=colour),
        ]
        peaks.append(density.max())
    return Chart(
        each.name,
        marks,
        Scale("age", (low, high)),
        Scale("", (0, 1.08 * max(peaks)), BARE.ticks),
        each.specified.text,
    )


def _interval(median: float, lower: float, upper: float) -> str:
    figures = (presentation.figure(each, upper - lower) for each in (median, lower, upper))
    return "{} ({} to {})".format(*figures)


def calibrations(found: Sequence[Calibrated], prob: float) -> list[Block]:
    shifted = [each.name for each in found if each.is_shifted]
    answer = (
        f"The prior in force is not the one that was specified for {listed(shifted)}."
        if shifted
        else "Each calibration acts much as it was specified."
    )
    caption = (
        f"{answer} A node must be older than its descendants, and the tree prior has its own view of every "
        "age. The effective prior is what is left of a calibration after both; it comes from a run without "
        "the data. Judge what the data taught against it, and check that you believe it."
    )
    if rough := [each.name for each in found if each.effective_draws < _FEWEST_EFFECTIVE]:
        caption += f" It is only rough for {listed(rough)}: sample it in full with --prior-only."
    rows = [["", "calibration", "as specified", "effective prior", "posterior"]]
    rows += [
        [each.name, each.specified.text, *(_interval(*own) for own in each.intervals(prob).values())]
        for each in found
    ]
    table = Block(
        "table",
        "",
        f"Median ages, with {presentation.percent(prob)} equal-tailed intervals.",
        None,
        rows,
        frozenset(shifted),
    )
    return (
        [*gallery("Calibrations", caption, map(calibration_chart, found[:_MOST_CHARTS])), table]
        if found
        else []
    )


def ages(trees: DatedTrees, prob: float) -> Iterator[Block]:
    splits = trees.splits_of(trees.consensus().tree)[len(trees.taxa) :].tolist()
    found = sorted(trees.ages_of(splits, prob).items(), key=lambda item: -item[1].median)
    rows = [["clade", "probability", "age", *["date"] * (trees.present is not None)]]
    for split, age in found[:_MOST_CLADES]:
        rows.append(
            [
                trees.name_of(split, 6) if split else "the root",
                f"{trees.counts[:, split].sum() / len(trees):.3f}",
                _interval(age.median, *age.hpd),
            ]
        )
        if trees.present is not None:
            rows[-1].append(_interval(*(trees.present - each for each in (age.median, *age.hpd[::-1]))))
    caption = (
        f"Of the consensus, from the oldest: medians with {presentation.percent(prob)} HPD intervals, over "
        "the trees that have the clade."
    )
    yield Block(
        "table",
        "Ages of the clades",
        caption + f" These are the {_MOST_CLADES} oldest." * (len(found) > _MOST_CLADES),
        None,
        rows,
    )
    if trees.ancestors:
        likeliest = sorted(trees.ancestors.items(), key=lambda item: -item[1])[:_MOST_CLADES]
        rows = [["fossil", "probability"], *([name, f"{share:.3f}"] for name, share in likeliest)]
        yield Block(
            "table",
            "Sampled ancestors",
            "The probability that a fossil is a direct ancestor of another taxon in the tree.",
            None,
            rows,
        )
