"""What stands to the right of a `|`: the groups, their levels, and any covariance among them."""

from dataclasses import dataclass

import numpy as np

from hyla.core.arrays import Floats
from hyla.formula.data.columns import Factor, collated
from hyla.formula.data.design import distinct
from hyla.formula.data.scope import Scope
from hyla.formula.parsing.expansion import Term
from hyla.formula.parsing.syntax import Node, word

_SEPARATOR = "\t"  # It stands between the parts of a level of a:b. No cell holds one.


@dataclass(frozen=True)
class Grouping:
    variables: Term
    is_correlated: bool = True
    identifier: str | None = None  # Terms that share one are correlated with each other.
    cov: str | None = None
    by: Node | None = None  # Each level of this factor has its own standard deviations and correlations.

    @property
    def name(self) -> str:
        return ":".join(map(word, self.variables))

    @property
    def members(self) -> int:
        """The number of levels that each row belongs to."""
        return 1

    def weights(self, scope: Scope) -> Floats:
        """They are shaped (member, row)."""
        return np.ones((self.members, len(scope)))

    def factor(self, scope: Scope) -> Factor:
        """Each row's level, one member after another. Levels that the fit did not have come last."""
        first, *rest = map(scope.categories, self.variables)
        for part in rest:
            pairs, places = np.unique(first.codes * len(part.levels) + part.codes, return_inverse=True)
            codes = (divmod(pair, len(part.levels)) for pair in pairs.tolist())
            joined = [first.levels[a] + _SEPARATOR + part.levels[b] for a, b in codes]
            first = Factor.of_labels(joined, lambda level: collated(level.replace(_SEPARATOR, "_")))[places]
        return scope.levelled(f"the group {self.name}", first, is_open=True)

    def known_levels(self, scope: Scope) -> list[str]:
        return list(scope.learned[f"levels of the group {self.name}"]["levels"])


def level_texts(levels: list[str]) -> list[str]:
    texts, names = ([each.replace(_SEPARATOR, mark) for each in levels] for mark in ":_")
    return distinct(texts, names)


def level_names(levels: list[str]) -> list[str]:
    texts = level_texts(levels)
    return distinct(texts, [each.replace(" ", ".") for each in texts])


@dataclass(frozen=True)
class MultipleMembership(Grouping):
    """`mm(g1, g2)`: each row belongs to a level in each of the `variables`, which share their levels."""

    shares: tuple[Node, ...] = ()  # These are the weights. Without them, the members count alike.
    is_scaled: bool = True  # If so, each row's weights are scaled to a sum of 1.

    @property
    def name(self) -> str:
        return "mm" + "".join(map(word, self.variables))

    @property
    def members(self) -> int:
        return len(self.variables)

    def factor(self, scope: Scope) -> Factor:
        parts = list(map(scope.categories, self.variables))
        levels = tuple(dict.fromkeys(level for part in parts for level in part.used))
        joined = Factor(np.concatenate([part.with_levels(levels).codes for part in parts]), levels)
        return scope.levelled(f"the group {self.name}", joined, is_open=True)

    def weights(self, scope: Scope) -> Floats:
        if not self.shares:
            return super().weights(scope) / self.members
        found = np.array([scope.numbers(each) for each in self.shares])
        if not self.is_scaled:
            return found
        cause = f"The weights of {self.name} cannot be scaled to a sum of 1."
        remedy = "Give none under 0, and one above it in each row; or write scale = FALSE."
        scope.require((found >= 0).all(0) & found.any(0), lambda row: cause, remedy)
        return found / found.sum(0)
