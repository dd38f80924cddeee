"""A model at chosen points, with no sampling: its Stan program beside its predictions in NumPy."""

import re
from functools import cached_property

import numpy as np

import hyla
from hyla.formula.data.reading import read_frame
from hyla.formula.data.scope import Scope
from hyla.formula.data.sources import source_of
from hyla.formula.model import regression_in
from hyla.formula.prediction.simulation import Simulation
from hyla.stan.lowering.programs import DensityOptions


class AtPoints:
    """One point among the starts stands for every draw. Predictions come from the model as it is stored."""

    def __init__(self, model, draws=1, **values):
        self.model, self.regression, self.draws = model, regression_in(model.sources()), draws
        target = model.target_for(False, False)
        middle, width = target.start_region
        self.position = middle + width * np.random.default_rng(1).uniform(-0.8, 0.8, len(middle))
        if values:
            self.position = target.unconstrain(values, self.position)
        row, ends = (
            target.draws(self.position[None], None)[0],
            np.cumsum([each.size for each in target.variables]),
        )
        self.values = {
            each.name: own for each, own in zip(target.variables, np.split(row, ends), strict=False)
        }

    def __getitem__(self, name):
        return self.values[name] if len(self.values[name]) > 1 else self.values[name][0]

    @cached_property
    def stan_log_likelihood(self):
        """The program's density without the lines after its likelihood, which are those of the priors."""
        code = re.sub(r"(?s)  target \+= lprior;.*", "}", self.model.stan_code)
        options = DensityOptions(drops_constants=False, jacobian=False, gradient=False)
        return hyla.StanModel(code=code, data=self.model.stan_data).target.evaluate(self.position, options)[0]

    def simulation(self, newdata=None, resp=None, groups=True, response=False):
        regression = self.regression.of_response(resp)
        scope, outline = regression.scope, regression.outline
        if newdata is not None:
            names = outline.columns(response=response, groups=groups)
            frame = read_frame(source_of(newdata, names), names, outline.labels, outline.groups, scope.frame)
            scope = Scope(frame, None, dict(scope.learned))
        return Simulation(
            regression, scope, lambda name: np.tile(self.values[name][:, None], self.draws), groups, 1
        )

    def log_likelihoods(self, newdata=None, **options):
        return np.vstack(list(self.simulation(newdata, response=True, **options).log_likelihoods()))[:, 0]

    def means(self, newdata=None, **options):
        """They are shaped (row, draw)."""
        return np.vstack(list(self.simulation(newdata, **options).means()))

    def responses(self, newdata=None, **options):
        return np.vstack(list(self.simulation(newdata, **options).responses()))


def assert_recovers(fit, truth):
    assert fit.verdict.converged, fit.verdict.problems
    for name, value in truth.items():
        assert abs(fit[name].mean() - value) < 4 * fit[name].std(), name


def assert_draws_have_mean(draws, means):
    gaps = (np.asarray(draws) - np.asarray(means)).ravel()
    assert abs(gaps.mean()) < 4 * gaps.std() / np.sqrt(len(gaps))
