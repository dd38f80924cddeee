"""The checks of a tree model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.core.prior import MarginalPrior
from hyla.core.tree import Tree
from hyla.phylo.checks.adequacy import STATISTICS, adequacy
from hyla.phylo.checks.coalescent import coalescent_priors
from hyla.phylo.checks.marginals import log_density, marginal_priors, stated_log_prior, top_log_prior
from hyla.phylo.model import PhyloModel
from hyla.phylo.parameters.linking import Division
from hyla.phylo.parameters.priors import Fixed
from hyla.report import predictive
from hyla.report.chart import Chart
from hyla.report.checks import WEIGHED_DRAWS, LogFactors, PredictiveRequest
from hyla.report.dating import LEVELS, Calibrated
from hyla.report.quantities import some_draws, stride
from hyla.report.tree_mixing import doubtful_splits
from hyla.results.checks.model import ModelChecks, require_at_most

# These limits are judgements, which trade the detail of a report against the time that it takes.
_SIMULATIONS, _MOST_SUBSETS, _MOST_SPLITS = 100, 8, 20
_MOST_SEQUENCES_IN_REPORT = 2500
# A tour, in which the sampler visits every branch, takes longer on a larger tree. So its prior gets fewer.
_FEWEST_TOURS, _MOST_TOURS, _TOURS_TIMES_TAXA, _MOST_TAXA_FOR_PRIOR = 600, 3000, 75_000, 750


class TreeChecks(ModelChecks[PhyloModel]):
    @property
    def prior_options(self) -> dict[str, Any]:
        tour = self.model.target.tour
        tours = min(max(_TOURS_TIMES_TAXA // len(self.run.taxa), _FEWEST_TOURS), _MOST_TOURS)
        return {"runs": 2, "generations": tours * tour, "samplefreq": tour}

    def prior_model(self) -> PhyloModel:
        require_at_most(len(self.run.taxa), _MOST_TAXA_FOR_PRIOR, "taxa")
        return self.model.on_a_strict_clock() if self.model.target.dated else self.model

    def calibrations(self) -> list[Calibrated]:
        if not (self.model.target.dated and self.run.has_estimates):
            return super().calibrations()
        given, found = self.model.target.dated.timescale.calibrations, []
        for entry in self.run.origin.settings["dating"]["calibrations"]:
            own = given[entry["node"]]
            assert not isinstance(own.prior, Fixed)
            specified = MarginalPrior(own.text, partial(log_density, own.prior.terms()[0], 1), *own.limits)
            quantiles = np.array([own.prior.quantile(level) for level in LEVELS.tolist()])
            ages = (
                np.asarray(run.kept("ages")[:, :: stride(run), entry["node"]])
                for run in (self.prior_run, self.run)
            )
            found.append(Calibrated(entry["name"], specified, quantiles, *ages))
        return found

    def marginal_priors(self, names: Sequence[str]) -> dict[str, MarginalPrior]:
        return {name: prior for name, prior in marginal_priors(self.model.target).items() if name in names}

    def priors(self, names: Sequence[str]) -> dict[str, MarginalPrior | Floats]:
        simulated = coalescent_priors(self.model.target, np.random.default_rng(self.run.origin.seed))
        others = super().priors([name for name in names if name not in simulated])
        return others | {name: simulated[name] for name in names if name in simulated}

    def log_factors(self, is_limited: bool = False) -> LogFactors:
        run, splits = self.run, {}
        draws = some_draws(run, list(run.columns), WEIGHED_DRAWS).reshape(-1, len(run.columns))
        if trees := run.trees:
            chosen = trees.split_at[:, :: stride(run, WEIGHED_DRAWS)]
            for split in doubtful_splits(trees, _MOST_SPLITS).tolist():
                splits[f"clade of {trees.name_of(split)}"] = (chosen == split).any(axis=-1).ravel() * 1.0
        if self.model.target.dated:
            ages = np.concatenate(np.asarray(run.kept("ages")[:, :: stride(run, WEIGHED_DRAWS)]))
            scaled = (
                "the calibrations and those of the parameters, but not the tree prior or the clock itself"
            )
            return LogFactors(top_log_prior(self.model.target, draws, ages), draws[:, 0], scaled, more=splits)
        scaled = "all of them, though a flat one stays as it is"
        return LogFactors(stated_log_prior(self.model.target, draws), draws[:, 0], scaled, more=splits)

    def _draws(self, division: Division) -> list[tuple[Tree, Floats]]:
        run, draws = self.run, slice(self.run.skipped, None, stride(self.run, _SIMULATIONS))
        arrays: list[Any] = [np.asarray(run.draws[name][:, draws]) for name in ("values", "parents")]
        arrays.append([run.substitutions(number, draws) for number in range(run.runs)])
        return [
            (
                Tree(self.run.taxa, parents, lengths.reshape(-1, len(parents))[division.links.lengths]),
                self.model.target.table.values_in(values),
            )
            for values, parents, lengths in zip(*map(np.concatenate, arrays), strict=True)
        ]

    def predictive(self, request: PredictiveRequest) -> list[Chart]:
        if not request.is_plain or request.choice.resp is not None:
            raise InputError("Trees have one predictive check, which takes no options.", "Leave them out.")
        subsets = self.model.subsets
        molecular = [
            each
            for each in self.model.target.divisions
            if subsets[each.subset].model.kind not in ("standard", "restriction")
        ]
        if not molecular:
            remedy = "Judge morphology by stepping stones."
            raise InputError("The predictive check of trees is for sequences.", remedy)
        largest = sorted(molecular, key=lambda each: -len(each.patterns.of_site))[:_MOST_SUBSETS]
        count = len(self.run.taxa) * len(largest)
        if request.is_limited and count > _MOST_SEQUENCES_IN_REPORT:
            cause = f"The predictive check is left out, since each round would simulate {count:,} sequences."
            raise InputError(cause, "In Python, fit.plot.predictive() has no such limit.")
        random, charts = np.random.default_rng(self.run.origin.seed), []
        for division in (each for each in molecular if each in largest):
            found = adequacy(division, self._draws(division), 1 / len(largest), random)
            sites = len(division.patterns.of_site)
            where = [f"subset {division.subset + 1}"] if len(subsets) > 1 else []
            if found.sites < sites:
                where.append(f"{found.sites:,} of {sites:,} sites")
            for title, observed, simulated in zip(STATISTICS, found.observed, found.simulated.T, strict=True):
                chart = predictive.statistic(title, observed, simulated)
                charts.append(replace(chart, x=replace(chart.x, label=", ".join(where))))
        return charts
