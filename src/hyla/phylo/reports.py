"""What MrBayes's `report` adds to each draw: rates and omegas of sites, and states at constrained nodes."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from hyla.core.arrays import Floats, Ints
from hyla.core.tree import Tree
from hyla.phylo.analysis import Subset
from hyla.phylo.likelihood import pruning
from hyla.phylo.parameters.linking import Division
from hyla.phylo.substitution.state_spaces import NUCLEOTIDES_IN, states_of
from hyla.phylo.target import TreeTarget
from hyla.phylo.trees.constraints import clades

_SITE_COLUMNS = {"siterates": "r", "possel": "pr+", "siteomega": "omega"}


def _ancestor(tree: Tree, clade: int) -> int:
    """The node on the clade's side of the branch that parts it from the other taxa."""
    below = clades(tree.parents, len(tree.taxa))
    return below.index(clade) if clade in below else int(tree.parents[below.index(below[tree.root] ^ clade)])


def _posterior(tree: Tree, division: Division, process: pruning.Process) -> Floats:
    """The posterior probabilities, shaped (category, character, state at the root)."""
    joint = pruning.log_joint(tree, division.patterns, process)
    chances = np.exp(joint - joint.max(axis=(0, 2), keepdims=True))
    return np.asarray((chances / chances.sum(axis=(0, 2), keepdims=True))[:, division.patterns.of_site])


class Reports:
    """`ancestors` maps the name of each hard constraint to its taxa, on the side away from the outgroup."""

    def __init__(self, target: TreeTarget, subsets: Sequence[Subset], ancestors: Mapping[str, int]) -> None:
        self._target, self._subsets, self._ancestors = target, subsets, ancestors
        self._divisions = [each for each in target.divisions if each.characters and self._wanted(each)]
        found = [column for each in self._divisions for column in self._columns(each)]
        self._order = np.array(sorted(range(len(found)), key=lambda place: found[place][0]), np.intp)
        self.names = [found[place][1] for place in self._order]

    def _wanted(self, division: Division) -> list[str]:
        links, asked = division.links, self._subsets[division.subset].reports
        has = {"siterates": links.rate_categories > 1 or links.pinvar, "ancstates": self._ancestors}
        has |= dict.fromkeys(["possel", "siteomega"], len(links.omegas) > 1)
        return [name for name in (*_SITE_COLUMNS, "ancstates") if name in asked and has[name]]

    def _columns(self, division: Division) -> Iterator[tuple[tuple[int, ...], str]]:
        """The name of each column, after its place in MrBayes's order."""
        assert division.characters
        model = self._subsets[division.subset].model
        sites = [(row[0], ",".join(map(str, row))) for row in (division.characters.sites + 1).tolist()]
        for report in self._wanted(division):
            if report in _SITE_COLUMNS:
                rank = list(_SITE_COLUMNS).index(report)
                yield from (((rank, first), f"{_SITE_COLUMNS[report]}({text})") for first, text in sites)
                continue
            states = states_of(model.kind, model.code)[: division.patterns.states]
            for rank, name in enumerate(self._ancestors, len(_SITE_COLUMNS)):
                yield from (
                    ((rank, division.subset, first), f"p({state}){{{text}@{name}}}")
                    for first, text in sites
                    for state in states
                )

    def _figures(self, division: Division, tree: Tree, values: Floats) -> Iterator[Floats]:
        process, wanted = pruning.Process(division.links, values), self._wanted(division)
        if wanted[0] in _SITE_COLUMNS:
            categories = _posterior(tree, division, process).sum(axis=2)[:-1]
            rates = process.rates / NUCLEOTIDES_IN.get(self._subsets[division.subset].model.kind, 1)
            each = {"siterates": rates, "possel": 1.0 * (process.omegas > 1), "siteomega": process.omegas}
            yield from (each[report] @ categories for report in wanted if report in each)
        for clade in self._ancestors.values() if "ancstates" in wanted else ():
            yield _posterior(tree.hung_from(_ancestor(tree, clade)), division, process).sum(axis=0).ravel()

    def row(self, draw: Floats, parents: Ints, lengths: Floats) -> Floats:
        """The reported figures of one draw, which is given as the sampler recorded it."""
        values, sets = self._target.table.values_in(draw), lengths.reshape(-1, len(parents))
        figures: list[Floats] = []
        for each in self._divisions:
            figures += self._figures(each, Tree(self._target.taxa, parents, sets[each.links.lengths]), values)
        return np.concatenate(figures)[self._order]
