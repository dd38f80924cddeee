"""The checks of a regression across species."""

from typing import Any

import numpy as np

from hyla.formula.parsing.syntax import word
from hyla.report.comparative import Trait
from hyla.results.ancestors import Ancestors
from hyla.results.checks.formula import FormulaChecks


class ComparativeChecks(FormulaChecks):
    @property
    def prior_options(self) -> dict[str, Any]:
        """The prior gets about as many draws in all as it would for one tree."""
        options, trees = super().prior_options, self.run.pooled_trees
        fewer = {"chains": 1, "warmup": 100, "draws": max(2 * options["draws"] // trees, 20)}
        return options | fewer if trees > 1 else options

    def trait(self, effect: str | None = None) -> Trait:
        ancestors, regression = Ancestors(self.fitted), self.fitted.regression
        block, values = regression.blocks.phylogenetic[0], ancestors.values_by_clade(effect)
        own = ancestors.effect_named(effect)
        name, observed = word(regression.specification.response), None
        if own.name == "Intercept" and regression.has_numbers:
            codes = block.grouping.factor(regression.scope).codes
            observed = np.bincount(codes, regression.observations.y) / np.bincount(codes)
        link = regression.family.link("mu")
        label = own.name if own.name != "Intercept" else name if link == "identity" else f"{link} of {name}"
        return Trait(ancestors.trees, values, label, observed)
