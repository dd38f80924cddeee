"""What a BUGS program says of itself: its data, and what is done with each of its unknowns."""

from collections.abc import Mapping

import numpy as np

from hyla.core.arrays import Floats, Ints
from hyla.core.description import Description, Entry, Reference
from hyla.core.problem import joined as in_words
from hyla.jags.building.arrays import NodeArrays
from hyla.jags.building.plates import joined
from hyla.jags.posterior import Posterior
from hyla.jags.reduction.factors import Treatment
from hyla.stan.context import show

_PLUMMER = Reference(
    "Plummer 2003",
    "Plummer M (2003). JAGS: a program for analysis of Bayesian graphical models using Gibbs sampling. "
    "Proceedings of the 3rd International Workshop on Distributed Statistical Computing.",
)
_SENTENCES = {
    Treatment.SUMMED: "The discrete unknowns {} were summed out exactly, and drawn afterwards.",
    Treatment.COUNTED: "The counts {} were summed out with no upper limit, and drawn afterwards.",
    Treatment.UPDATED: "The discrete unknowns {} were updated by Metropolis steps between trajectories.",
    Treatment.JUMPING: "The unknowns {} were updated by Metropolis steps, since the density jumps in them.",
    Treatment.CENSORED: "The censored values of {} were integrated out.",
}


def _sized(name: str, shape: tuple[int, ...]) -> str:
    return f"{name}[{', '.join(map(str, shape))}]" if shape else name


def _datum(name: str, values: Floats) -> str:
    missing = f" ({np.isnan(values).sum():,} NA)" if np.isnan(values).any() else ""
    return (
        f"{name} = {show(values.item())}"
        if values.size == 1 and not missing
        else _sized(name, values.shape) + missing
    )


def _counted(arrays: NodeArrays, elements: Ints) -> dict[str, str]:
    """For each array that has any of these elements, its name with their number."""
    is_chosen, found = np.zeros(len(arrays.nodes), bool), {}
    is_chosen[elements] = True
    for name, shape in arrays.shapes.items():
        if count := (own := is_chosen[arrays.elements(name)]).sum():
            found[name] = _sized(name, shape) if count == own.size else f"{name} ({count:,} of {own.size:,})"
    return found


def describe(posterior: Posterior, data: Mapping[str, Floats]) -> Description:
    network, sentences = posterior.network, []
    entries = [Entry("Data", ", ".join(_datum(*each) for each in data.items()) or "none")]
    if observed := _counted(network.arrays, joined(each.elements for each in network.observed)):
        entries.append(Entry("Observed", ", ".join(observed.values())))
    for treatment in Treatment:
        if names := _counted(network.arrays, joined(posterior.factors.treatments[treatment])):
            entries.append(Entry(treatment.value, ", ".join(names.values())))
            sentences += (
                [_SENTENCES[treatment].format(in_words(list(names)))] if treatment in _SENTENCES else []
            )
    return Description(
        entries, f"We fitted a model in the BUGS language of JAGS ({_PLUMMER})", sentences, [_PLUMMER]
    )


def notes_on(posterior: Posterior, are_unknowns_shown: bool) -> list[str]:
    """What a reader of the summary should know, though it is no reason for distrust."""
    notes = [
        f"The index in {each} could fall outside its array. Such values count as impossible."
        for each in posterior.unchecked_indices()
    ]
    if not posterior.network.observed and not len(posterior.likelihood.nodes) and posterior.network.latent:
        notes.append("No stochastic node has data, so these are draws of the prior.")
    if are_unknowns_shown and (names := _counted(posterior.network.arrays, joined(posterior.ordered))):
        notes.append(
            f"Only the sorted values of {in_words(list(names))} matter, so they are in increasing order."
        )
    return notes
