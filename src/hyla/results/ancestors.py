"""The values of a trait at the nodes of a regression's trees."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError, suggest
from hyla.formula.phylogeny import geometry
from hyla.formula.phylogeny.brownian import bridged
from hyla.formula.phylogeny.tree_set import names_in, tip_numbers
from hyla.formula.terms.groups.block import Effect
from hyla.formula.terms.groups.phylogenetic import PhylogeneticBlock, by_tree
from hyla.posterior.trees.sample import TreeSample
from hyla.results.regression_draws import RegressionDraws


class Ancestors:
    def __init__(self, draws: RegressionDraws) -> None:
        self._draws = draws

    @cached_property
    def _blocks(self) -> list[PhylogeneticBlock]:
        """The blocks of the first column of species."""
        blocks = self._draws.regression.blocks.phylogenetic
        return [block for block in blocks if block.grouping.name == blocks[0].grouping.name]

    @cached_property
    def trees(self) -> TreeSample:
        """The trees that were fitted: rooted, pruned and scaled."""
        pruned = self._blocks[0].pruned
        shape = 1, len(pruned.trees), 2 * len(pruned.species) - 1
        parents, lengths = np.full(shape, -1), np.zeros(shape)
        for number, tree in enumerate(pruned.trees):
            parents[0, number, : len(tree.parents)] = tree.parents
            lengths[0, number, : len(tree.parents)] = tree.lengths
        return TreeSample(pruned.species, parents, lengths, is_rooted=True)

    def effect_named(self, name: str | None) -> Effect:
        """The default is the intercept of mu, or else of the first parameter that varies along the tree."""
        effects = [each for block in self._blocks for each in block.effects]
        owners = sorted(dict.fromkeys(each.owner for each in effects), key=lambda owner: bool(owner.prefix))
        known = {each.name: each for each in (*(Effect(owner, "Intercept") for owner in owners), *effects)}
        if name is not None and name not in known:
            remedy = suggest(name, known, f"These do: {', '.join(known)}.")
            cause = f"'{name}' does not vary along the tree of {self._blocks[0].grouping.name}."
            raise InputError(cause, remedy)
        return known[name or next(iter(known))]

    def _at_nodes(self, name: str | None) -> Iterator[Floats]:
        """For each tree, the value at each node: (node, draw). A weighted sum of effects is Brownian too."""
        effect, pruned = self.effect_named(name), self._blocks[0].pruned
        simulation = self._draws.simulation(None, groups=False)
        read, is_level = simulation.read, effect.coef == "Intercept"
        tips, variance = np.zeros((len(pruned.species), simulation.draws)), np.zeros(simulation.draws)
        for block in self._blocks:
            is_own = [each.owner == effect.owner if is_level else each == effect for each in block.effects]
            weights = np.where(is_own, [column.mean() for column in block.columns] if is_level else 1.0, 0.0)
            tips += np.tensordot(weights, block.fitted(read, len(tips)), 1)
            variance += ((weights @ block.roots(read)) ** 2).sum(axis=1)
        if is_level:
            rows = simulation.parameter(effect.owner.prefix or "mu", on_link_scale=True)
            common = sum((each.sum(axis=0) for each in rows), 0 * variance) / len(simulation.scope)
        else:
            coefficient = effect.owner.named("b", effect.coef)
            common = read(coefficient)[0] if coefficient in self._draws.run.columns else 0 * variance
        random = np.random.default_rng([self._draws.run.origin.seed, 2])
        for tree, draws in zip(pruned.trees, by_tree(simulation.draws, len(pruned.trees)), strict=True):

            def step(sd: Floats = variance[draws] ** 0.5) -> Floats:
                return sd * random.standard_normal(len(sd))

            yield np.array(bridged(tree, dict(enumerate(tips[:, draws])), step)) + common[draws]

    def of_species(self, species: Iterable[str], effect: str | None) -> Floats:
        pruned, names = self._blocks[0].pruned, names_in(species)
        tips = list(dict.fromkeys(tip_numbers(names, pruned.whole.trees[0].taxa, "species")))
        if not tips:
            raise InputError("No species is named.", "Name two whose ancestor you mean.")
        for tip in sorted(set(tips) - set(pruned.tips)):
            cause = f"'{pruned.whole.trees[0].taxa[tip]}' has no data, so it was pruned."
            raise InputError(cause, "Name species of the table; predict() gives the others' values.")
        tips = list(map(pruned.tips.index, tips))
        each = zip(pruned.trees, self._at_nodes(effect), strict=True)
        return np.concatenate([values[geometry.last_ancestor(tree, tips)] for tree, values in each])

    def values_by_clade(self, effect: str | None = None) -> dict[int, Floats]:
        """For each node of the consensus, by its clade's number: draws from the trees that have it."""
        trees = self.trees
        clades = trees.splits_of(trees.consensus().tree).tolist()
        found: dict[int, list[Floats]] = {split: [] for split in clades}
        for splits, values in zip(trees.split_at[0].tolist(), self._at_nodes(effect), strict=True):
            for split, own in zip(splits, values, strict=False):
                found.get(split, []).append(own)
        return {split: np.concatenate(own) for split, own in found.items()}
