"""A model's whole density, and its draws in the unconstrained coordinates of that density."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, cast

import numpy as np

from hyla.core.arrays import Floats, Stream
from hyla.core.description import Description
from hyla.core.errors import InputError
from hyla.core.model import DensityModel
from hyla.core.problem import Problem
from hyla.core.target import StoredDraw, Target
from hyla.core.variable import Variable
from hyla.inference.start import Evaluator
from hyla.posterior.run import Run
from hyla.report.quantities import stride
from hyla.results.refits import sample_like

_POSITION = "position__"
# The covariance of the coordinates is estimated, which needs several draws for each, and a dense matrix.
_DRAWS_FOR_A_COORDINATE, MOST_COORDINATES = 8, 2000
# A run that stops by itself has at least the second of these numbers of draws.
_FEWEST_DRAWS, _USUAL_DRAWS, _MOST_DRAWS, _CHAINS = 1000, 2000, 20_000, 4
# Recovered coordinates are right if, in this many draws, they give the stored density to within this share.
_DRAWS_COMPARED, _ROUNDING = 10, 1e-9


@dataclass(frozen=True, eq=False)
class Positions:
    """Draws of a target, shaped (chain, draw, coordinate), and the run that they are from."""

    target: Target
    points: Floats
    run: Run

    @cached_property
    def evaluate(self) -> Evaluator:
        """The log density with all its constants and its Jacobian, and the gradient if it has one."""
        return Evaluator(self.target.density("whole", gradient=self.target.has_gradient))

    def log_densities(self, points: Floats) -> Floats:
        flat = points.reshape(-1, points.shape[-1])
        return np.array([self.evaluate(point)[0] for point in flat]).reshape(points.shape[:-1])


class _TargetWithPositions:
    """A target whose draws end with their own coordinates."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self.variables = (*target.variables, Variable(_POSITION, (target.dimension,), "sampler"))

    def draws(self, points: Floats, stream: Stream | None, *, declared: bool = False) -> Floats:
        return np.hstack([self._target.draws(points, stream, declared=declared), points])

    def __getattr__(self, name: str) -> Any:
        return getattr(self._target, name)


class _ModelWithPositions(DensityModel):
    """It takes the place of a model for one run, and is of that model's kind."""

    def __init__(self, model: DensityModel, target: Target) -> None:
        self._model, self._target = model, cast(Target, _TargetWithPositions(target))
        self.name = model.name
        vars(self)["kind"] = model.kind

    @property
    def description(self) -> Description:
        return self._model.description

    def known_problems(self, prior_only: bool) -> tuple[list[Problem], list[str]]:
        return self._model.known_problems(prior_only)

    def sources(self) -> dict[str, str]:
        return self._model.sources()

    @classmethod
    def from_sources(cls, sources: Mapping[str, str], name: str = "model", seed: int | None = 1) -> Self:
        raise TypeError("A run of positions is never stored.")

    def target_for(self, prior_only: bool, grid: bool) -> Target:
        return self._target


def _enough(target: Target, least: int) -> int:
    return max(least, _DRAWS_FOR_A_COORDINATE * target.dimension)


def stored_positions(model: DensityModel, run: Run) -> Positions | None:
    """The run's own draws, if they are enough and say where each lies.

    They may not: a formula keeps its group effects, and not their standardised form.
    """
    target, count = model.target_for(prior_only=False, grid=False), run.runs * (run.length - run.skipped)
    if not (run.is_mcmc and "lp__" in run.columns and count >= _enough(target, _FEWEST_DRAWS)):
        return None

    def recovered(draws: int) -> tuple[Floats, Floats]:
        values = np.asarray(run.kept()[:, :: stride(run, draws)])
        middle = target.start_region[0]
        points = [[target.position_of(StoredDraw(row), middle) for row in chain] for chain in values]
        return np.array(points), values[..., run.columns["lp__"]]

    try:
        points, stored = recovered(_DRAWS_COMPARED)
        gaps = Positions(target, points, run).log_densities(points) - stored
        if not (np.isfinite(gaps).all() and np.ptp(gaps) <= _ROUNDING * (1 + np.abs(stored).max())):
            return None
        points = recovered(_enough(target, _MOST_DRAWS))[0]
    except InputError:  # A value may be rounded past its bound.
        return None
    return Positions(target, points, run) if np.isfinite(points).all() else None


def fresh_positions(model: DensityModel, run: Run, prior_only: bool = False, **options: Any) -> Positions:
    """Sample the model again, as the run did, and keep the coordinates."""
    if model.kind == "function":
        raise InputError("The run has too few draws of the function.", "Sample it for longer.")
    target = model.target_for(prior_only, grid=False)
    if not options.get("draws") and _enough(target, 0) > _USUAL_DRAWS:
        options["draws"] = -(-_enough(target, 2 * _USUAL_DRAWS) // _CHAINS)
    again = sample_like(run, _ModelWithPositions(model, target), prior_only=prior_only, **options)
    span = next(span for variable, span in again.spans if variable.name == _POSITION)
    step = 1 if options.get("draws") else stride(again, _MOST_DRAWS)
    return Positions(target, np.asarray(again.kept()[:, ::step, span]), again)
