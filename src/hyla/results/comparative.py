"""The fit of a regression across species."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from hyla.core.arrays import Floats
from hyla.core.errors import InputError, check_probability
from hyla.posterior.estimates import summarise_by_tree
from hyla.posterior.presentation import coefficients
from hyla.posterior.trees.sample import TreeSample
from hyla.results.ancestors import Ancestors
from hyla.results.prediction import FIGURES, figures
from hyla.results.regression import RegressionFit

if TYPE_CHECKING:
    import pandas as pd

    from hyla.report.checks import Checks


class ComparativeFit(RegressionFit):
    """Its chains come tree by tree."""

    @cached_property
    def _ancestors(self) -> Ancestors:
        return Ancestors(self._draws)

    @property
    def trees(self) -> TreeSample:
        """Those that were fitted: rooted, pruned and scaled."""
        return self._ancestors.trees

    def by_tree(self, name: str, prob: float = 0.95) -> "pd.DataFrame":
        """One quantity's estimate on each tree, numbered from 1."""
        import pandas as pd

        check_probability(prob)
        self._draws.require_draws()
        draws, trees = self[name], self._run.pooled_trees
        if draws.ndim > 2:
            raise InputError(f"{name} has several elements.", "Name one, as fit.summary() does.")
        return pd.DataFrame(
            figures(draws.reshape(trees, -1), prob), pd.RangeIndex(1, trees + 1, name="tree"), FIGURES
        )

    def tree_shares(self) -> "pd.Series":
        """For each coefficient, the share of its posterior variance that comes from not knowing the tree."""
        import pandas as pd

        self._draws.require_draws()
        found = summarise_by_tree(self._run)
        return pd.Series(
            {name: found[name].tree_share for name in coefficients(self._run)}, name="tree_share"
        )

    def ancestor(self, species: Iterable[str], effect: str | None = None) -> Floats:
        """Draws of the value at the last common ancestor of these species, in each tree in turn.

        It is the linear predictor there, averaged over the rows of the fit and without other groups' effects;
        or the coefficient of an `effect` that varies along the tree.
        """
        return self._ancestors.of_species(species, effect)

    def ancestral_values(self, effect: str | None = None, prob: float = 0.95) -> "pd.DataFrame":
        """A row for each clade of the consensus, from the root, with the value at its `ancestor`."""
        import pandas as pd

        check_probability(prob)
        trees, rows = self.trees, []
        for split, draws in list(self._ancestors.values_by_clade(effect).items())[len(trees.taxa) :]:
            share = trees.counts[0, split] / len(trees) if split else 1.0
            rows.append([trees.taxa_of(split), share, *figures(draws[None], prob)[0]])
        return pd.DataFrame(rows, columns=["species", "probability", *FIGURES])

    @cached_property
    def _checks(self) -> "Checks":
        from hyla.results.checks.comparative import ComparativeChecks

        return ComparativeChecks(self._outcome, self._draws)
