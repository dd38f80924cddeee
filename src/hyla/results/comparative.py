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

    from hyla.results.checks.model import RunChecks


class ComparativeFit(RegressionFit):
    """The fit of a regression across species. Its chains come tree by tree.

    Examples:
        >>> fit = hyla.load("species")
        >>> len(fit.by_tree("b_altitude")) == len(fit.trees)
        True
    """

    @cached_property
    def _ancestors(self) -> Ancestors:
        return Ancestors(self._draws)

    @property
    def trees(self) -> TreeSample:
        """The trees that were fitted: rooted, pruned and scaled."""
        return self._ancestors.trees

    def by_tree(self, name: str, prob: float = 0.95) -> "pd.DataFrame":
        """Summarise one quantity on each tree.

        Args:
            name: Its name, as in `fit.summary()`.
            prob: The probability that the intervals hold.

        Returns:
            A row for each tree, numbered from 1.

        Examples:
            >>> hyla.load("species").by_tree("b_altitude").index.name
            'tree'
        """
        import pandas as pd

        check_probability(prob)
        self._draws.require_draws()
        draws, trees = self[name], self._run.pooled_trees
        if draws.ndim > 2:
            raise InputError(f"{name} has several elements.", "Name one, as fit.summary() does.")
        index = pd.RangeIndex(1, trees + 1, name="tree")
        return pd.DataFrame(figures(draws.reshape(trees, -1), prob), index, FIGURES)

    def tree_shares(self) -> "pd.Series":
        """Measure how much it matters that the tree is not known.

        Returns:
            For each coefficient, the share of its posterior variance that lies between the trees.

        Examples:
            >>> bool(0 <= hyla.load("species").tree_shares()["b_altitude"] < 1)
            True
        """
        import pandas as pd

        self._draws.require_draws()
        found, names = summarise_by_tree(self._run), coefficients(self._run)
        return pd.Series({name: found[name].tree_share for name in names}, name="tree_share")

    def ancestor(self, species: Iterable[str], effect: str | None = None) -> Floats:
        """Draw the value at the last common ancestor of some species.

        Args:
            species: Species of the table.
            effect: A coefficient that varies along the tree. By default the value is the linear predictor,
                averaged over the rows of the fit and without the effects of other groups.

        Returns:
            The draws, from each tree in turn.

        Examples:
            >>> fit = hyla.load("species")
            >>> fit.ancestor(fit.trees.taxa[:2]).ndim
            1
        """
        return self._ancestors.of_species(species, effect)

    def ancestral_values(self, effect: str | None = None, prob: float = 0.95) -> "pd.DataFrame":
        """Summarise the value at each node of the consensus tree.

        Args:
            effect: A coefficient that varies along the tree, as in `ancestor`.
            prob: The probability that the intervals hold.

        Returns:
            A row for each clade, from the root. It is computed from the trees that have the clade.

        Examples:
            >>> list(hyla.load("species").ancestral_values())[:3]
            ['species', 'probability', 'mean']
        """
        import pandas as pd

        check_probability(prob)
        trees, rows = self.trees, []
        for split, draws in list(self._ancestors.values_by_clade(effect).items())[len(trees.taxa) :]:
            share = trees.counts[0, split] / len(trees) if split else 1.0
            rows.append([trees.taxa_of(split), share, *figures(draws[None], prob)[0]])
        return pd.DataFrame(rows, columns=["species", "probability", *FIGURES])

    @cached_property
    def _checks(self) -> "RunChecks":
        from hyla.results.checks.comparative import ComparativeChecks

        return ComparativeChecks(self._outcome, self._draws)
