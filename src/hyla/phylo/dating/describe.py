"""A dated tree's model in plain words, and what its summaries need to know."""

from collections.abc import Iterator, Sequence
from typing import Any

from hyla.core.description import Entry
from hyla.phylo.dating.model import DatedModel, Timescale
from hyla.phylo.dating.settings import ROOT, UNIT_RATE, Calibration
from hyla.phylo.parameters.linking import Division
from hyla.phylo.parameters.priors import Fixed, Uniform
from hyla.phylo.parameters.table import suffix_of


def _tips(timescale: Timescale) -> str:
    limits = [each.limits for node, each in timescale.calibrations.items() if node < timescale.taxa]
    least = min(lower for lower, _ in limits) if len(limits) == timescale.taxa else 0.0
    most = max(upper for _, upper in limits)
    uncertain, present = sum(lower < upper for lower, upper in limits), timescale.dating.present
    text = f"{len(limits)} dated, up to the age {most:g}"
    if present is not None:
        text = f"sampled from {present - most:.2f} to {present - least:.2f}; age 0 is {present:.2f}"
    return f"{text}; {uncertain} uncertain" if uncertain else text


def _age(calibration: Calibration) -> str:
    """A distribution that was given by its mean is also shown by its own parameters."""
    text, prior = calibration.text, calibration.prior
    is_plain = isinstance(prior, Fixed | Uniform) or text == str(prior)
    return text if is_plain else f"{text}, which is {prior}"


def dating_entries(dated: DatedModel) -> Iterator[Entry]:
    timescale, dating = dated.timescale, dated.dating
    unit = ", so ages are in substitutions per site" if dating.rate == UNIT_RATE else ""
    yield Entry("Clock rate", f"{dating.rate}{unit}")
    yield from dating.tree_prior.entries()
    for node, each in sorted(timescale.calibrations.items()):
        if node >= timescale.taxa:
            yield Entry("Age of the root" if node == timescale.taxa else f"Age of {each.name}", _age(each))
    if timescale.fossils:
        yield Entry("Tips", _tips(timescale))


def for_summaries(dated: DatedModel, divisions: Sequence[Division]) -> dict[str, Any]:
    """Plain values, which a run keeps among its settings."""
    timescale, subsets = dated.timescale, max(each.subset for each in divisions) + 1
    clocks = []
    for number, clock in enumerate(dated.clocks):
        members = sorted({each.subset for each in divisions if each.links.lengths == number})
        clocks.append([clock.kind.name, suffix_of(members, subsets)])
    inner_first = sorted(timescale.calibrations.items(), key=lambda item: (item[0] < timescale.taxa, item[0]))
    return {
        "present": dated.dating.present,
        "rate": dated.dating.rate.values[0] if isinstance(dated.dating.rate, Fixed) else None,
        "clocks": clocks,
        "calibrations": [
            {"name": ROOT if node == timescale.taxa else each.name, "node": node, "prior": each.text}
            for node, each in inner_first
            if not isinstance(each.prior, Fixed)
        ],
    }
