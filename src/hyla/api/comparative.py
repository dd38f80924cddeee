"""The fit of a regression across species."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from hyla.api.prediction import FIGURES, figures
from hyla.api.regression import RegressionFit
from hyla.core.arrays import Floats
from hyla.core.errors import InputError, check_probability, suggest
from hyla.formula.components.phylogenetic import PhylogeneticBlock, by_tree
from hyla.formula.phylogeny import geometry
from hyla.formula.phylogeny.brownian import bridged
from hyla.formula.phylogeny.tree_set import tip_numbers
from hyla.posterior.estimates import summarise_by_tree
from hyla.posterior.presentation import coefficients
from hyla.posterior.trees import TreeSample

if TYPE_CHECKING:
    import pandas as pd

    from hyla.report.checks import Checks


class ComparativeFit(RegressionFit):
    """Its chains come tree by tree."""

    @cached_property
    def _block(self) -> PhylogeneticBlock:
        return self.regression.blocks.phylogenetic[0]

    @cached_property
    def trees(self) -> TreeSample:
        """Those that were fitted: rooted, pruned and scaled."""
        pruned = self._block.pruned
        shape = 1, len(pruned.trees), 2 * len(pruned.species) - 1
        parents, lengths = np.full(shape, -1), np.zeros(shape)
        for number, tree in enumerate(pruned.trees):
            parents[0, number, : len(tree.parents)], lengths[0, number, : len(tree.parents)] = (
                tree.parents,
                tree.lengths,
            )
        return TreeSample(pruned.species, parents, lengths, is_rooted=True)

    def by_tree(self, name: str, prob: float = 0.95) -> "pd.DataFrame":
        """One quantity's estimate on each tree, numbered from 1."""
        import pandas as pd

        check_probability(prob)
        draws, trees = self[name], self._run.pooled_trees
        if draws.ndim > 2:
            raise InputError(f"{name} has several elements.", "Name one, as fit.summary() does.")
        return pd.DataFrame(
            figures(draws.reshape(trees, -1), prob), pd.RangeIndex(1, trees + 1, name="tree"), FIGURES
        )

    def tree_shares(self) -> "pd.Series":
        """For each coefficient, the share of its posterior variance that comes from not knowing the tree."""
        import pandas as pd

        found = summarise_by_tree(self._run)
        return pd.Series(
            {name: found[name].tree_share for name in coefficients(self._run)}, name="tree_share"
        )

    def _at_nodes(self, effect: str | None) -> Iterator[Floats]:
        """For each tree, the coefficient of that effect at each node: (node, draw)."""
        block, read = self._block, self._reader(0)
        names = [each.name for each in block.effects]
        if effect is not None and effect not in names:
            raise InputError(
                f"'{effect}' does not vary along the tree.",
                suggest(effect, names, f"These do: {', '.join(names)}."),
            )
        place, pruned = names.index(effect or names[0]), block.pruned
        own, tips = block.effects[place], block.fitted(read, len(pruned.species))[place]
        # A centred intercept is that at the predictors' means.
        common = [own.owner.named("Intercept")] * (own.coef == "Intercept") + [own.owner.named("b", own.coef)]
        level = next(
            (read(name)[0] for name in common if name in self and len(read(name)) == 1),
            np.zeros(tips.shape[1]),
        )
        level = level * (own.coef != "Intercept" or not self.regression.family.is_ordinal)
        sd, random = read(block.sd_name(own))[0], np.random.default_rng([self.seed, 2])
        for tree, draws in zip(pruned.trees, by_tree(len(sd), len(pruned.trees)), strict=True):

            def step(sd: Floats = sd[draws]) -> Floats:
                return sd * random.standard_normal(len(sd))

            yield np.array(bridged(tree, dict(enumerate(tips[:, draws])), step)) + level[draws]

    def ancestor(self, species: Iterable[str], effect: str | None = None) -> Floats:
        """Draws of the value at the last common ancestor of these species, in each tree in turn.

        It is the intercept there, at the means of the predictors and on the scale of the link; or the
        coefficient of another `effect` that varies along the tree.
        """
        pruned, names = self._block.pruned, [species] if isinstance(species, str) else list(species)
        tips = list(dict.fromkeys(tip_numbers(names, pruned.species, "species")))
        if not tips:
            raise InputError("No species is named.", "Name two whose ancestor you mean.")
        each = zip(pruned.trees, self._at_nodes(effect), strict=True)
        return np.concatenate([values[geometry.last_ancestor(tree, tips)] for tree, values in each])

    def values_by_clade(self, effect: str | None = None) -> dict[int, Floats]:
        """For each node of the consensus, by its clade's number: draws from the trees that have it."""
        trees = self.trees
        found: dict[int, list[Floats]] = {
            split: [] for split in trees.splits_of(trees.consensus().tree).tolist()
        }
        for splits, values in zip(trees.split_at[0].tolist(), self._at_nodes(effect), strict=True):
            for split, own in zip(splits, values, strict=False):
                found.get(split, []).append(own)
        return {split: np.concatenate(own) for split, own in found.items()}

    def ancestral_values(self, effect: str | None = None, prob: float = 0.95) -> "pd.DataFrame":
        """A row for each clade of the consensus, from the root, with the value at its `ancestor`."""
        import pandas as pd

        check_probability(prob)
        trees, rows = self.trees, []
        for split, draws in list(self.values_by_clade(effect).items())[len(trees.taxa) :]:
            share = trees.counts[0, split] / len(trees) if split else 1.0
            rows.append([trees.taxa_of(split), share, *figures(draws[None], prob)[0]])
        return pd.DataFrame(rows, columns=["species", "probability", *FIGURES])

    @cached_property
    def _checks(self) -> "Checks":
        from hyla.api.checks.comparative import ComparativeChecks

        return ComparativeChecks(self, lambda: self.model)
