"""A dated tree's model in plain words, and what its summaries need to know."""

from collections.abc import Iterator, Sequence
from typing import Any

from hyla.phylo.dating.model import Layout, Timescale
from hyla.phylo.dating.settings import ROOT, UNIT_RATE, Dating
from hyla.phylo.parameters.linking import Division
from hyla.phylo.parameters.priors import Fixed
from hyla.phylo.parameters.table import suffix_of

_PROCESSES = {
    "uniform": "uniform, given the root's age",
    "birthdeath": "birth-death, given the root's age and the number of species",
    "coalescent": "coalescent of a constant population",
    "fossilization": "fossilized birth-death, given the root's age",
}
_SAMPLING = {
    "random": "at random",
    "diversity": "for diversity",
    "fossiltip": "at random",
}
_TITLES = ("Net speciation", "Relative extinction", "Relative fossilization")


def _tree_prior(dating: Dating) -> Iterator[tuple[str, str]]:
    text = _PROCESSES[dating.process]
    if dating.process == "fossilization":
        text += (
            ", with no sampled ancestors" if dating.sampling == "fossiltip" else ", with sampled ancestors"
        )
    if dating.birth_death_priors:
        how = f"{dating.sampled_share:g} of the living species, sampled {_SAMPLING[dating.sampling]}"
        text += f"; {how if dating.sampled_share < 1 else 'all living species sampled'}"
    yield "Tree prior", text
    for title, prior, shifts in zip(_TITLES, dating.birth_death_priors, dating.shifts, strict=False):
        yield (
            title,
            str(prior) + f", anew at the ages {', '.join(f'{age:g}' for age in shifts)}" * bool(shifts),
        )
    if dating.process == "coalescent":
        yield (
            "Population size",
            f"{dating.population}; two lineages join, on average, {dating.copies:g} x popsize ago",
        )


def _tips(timescale: Timescale) -> str:
    limits = [each.limits for node, each in timescale.calibrations.items() if node < timescale.taxa]
    least, most = (
        min(lower for lower, _ in limits) * (len(limits) == timescale.taxa),
        max(upper for _, upper in limits),
    )
    uncertain, present = sum(lower < upper for lower, upper in limits), timescale.dating.present
    text = f"{len(limits)} dated, up to the age {most:g}"
    if present is not None:
        text = f"sampled from {present - most:.2f} to {present - least:.2f}; age 0 is {present:.2f}"
    return text + f"; {uncertain} uncertain" * bool(uncertain)


def dating_lines(layout: Layout) -> Iterator[tuple[str, str]]:
    timescale, dating = layout.timescale, layout.dating
    yield (
        "Clock rate",
        str(dating.rate) + ", so ages are in substitutions per site" * (dating.rate == UNIT_RATE),
    )
    yield from _tree_prior(dating)
    for node, each in sorted(timescale.calibrations.items()):
        if node >= timescale.taxa:
            title = "Age of the root" if node == timescale.taxa else f"Age of {each.name}"
            yield (
                title,
                each.text
                + f", which is {each.prior}"
                * each.text.lower().startswith(("o", "l", "g", "t"))
                * (each.text != str(each.prior)),
            )
    if timescale.fossils:
        yield "Tips", _tips(timescale)


def for_summaries(layout: Layout, divisions: Sequence[Division]) -> dict[str, Any]:
    """Plain values, which a run keeps among its settings."""
    timescale, subsets = layout.timescale, max(each.subset for each in divisions) + 1
    members = [
        sorted({each.subset for each in divisions if each.links.lengths == own})
        for own in range(len(layout.clocks))
    ]
    return {
        "present": layout.dating.present,
        "rate": layout.dating.rate.values[0] if isinstance(layout.dating.rate, Fixed) else None,
        "clocks": [
            [clock.kind, suffix_of(own, subsets)] for clock, own in zip(layout.clocks, members, strict=True)
        ],
        "calibrations": [
            {"name": ROOT if node == timescale.taxa else each.name, "node": node, "prior": each.text}
            for node, each in sorted(
                timescale.calibrations.items(), key=lambda item: (item[0] < timescale.taxa, item[0])
            )
            if not isinstance(each.prior, Fixed)
        ],
    }
