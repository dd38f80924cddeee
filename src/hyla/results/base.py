"""What every part of a fit builds on: its draws, its verdict and its model."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from hyla.core.errors import suggest
from hyla.core.model import Model
from hyla.methods.outcome import Outcome
from hyla.posterior.estimates import summarise
from hyla.posterior.run import HasRun
from hyla.posterior.verdict import Verdict, judge

if TYPE_CHECKING:
    from hyla.results.checks.model import RunChecks


class FitBase(HasRun):
    def __init__(self, outcome: Outcome) -> None:
        self._outcome, self._run = outcome, outcome.run

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._outcome,)

    def keys(self) -> list[str]:
        """The names of the variables. `for name in fit` goes through the same names.

        Returns:
            The names in the order of the draws. Those that end in `__` are the sampler's own.

        Examples:
            >>> [name for name in hyla.load("nuts").keys() if not name.endswith("__")]
            ['mu', 'sigma', 'y_new']
        """
        return [variable.name for variable in self._run.variables]

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __contains__(self, name: object) -> bool:
        return name in self._run.columns or name in self.keys()

    def __getitem__(self, name: str) -> NDArray[Any]:
        """The draws of one variable, without the warm-up and the burn-in.

        Args:
            name: A variable such as "theta", or one of its elements such as "theta[1,2]", counted from 1.

        Returns:
            A copy of the draws, shaped (chain or run, draw, ...). A grid's axis of words gives words.

        Examples:
            >>> chains, draws = hyla.load("nuts")["mu"].shape
            >>> chains
            4
        """
        run = self._run
        for axis in run.grid.axes if run.grid else ():
            if axis.name == name and axis.labels:
                return np.array(axis.labels)[run.column(name).astype(int)]
        for variable, columns in run.spans:
            if variable.name == name:
                return variable.shaped(np.array(run.kept()[..., columns]))
        for column in (name, str(name).replace(" ", "")):
            if column in run.columns:
                return run.column(column).copy()
        remedy = suggest(str(name), self.keys(), "See fit.keys() for the names.")
        raise KeyError(f"There is no '{name}'. {remedy}")

    @cached_property
    def verdict(self) -> Verdict:
        """Whether to trust the run and, if not, what to do."""
        return judge(self._run, summarise(self._run))

    @property
    def model(self) -> Model:
        """The model that was fitted. For a loaded run it is built again, on first use."""
        return self._outcome.model

    @cached_property
    def _checks(self) -> "RunChecks":
        if self._run.origin.model == "trees":
            from hyla.results.checks.trees import TreeChecks

            return TreeChecks(self._outcome)
        if self._run.origin.model == "stan":
            from hyla.results.checks.stan import StanChecks

            return StanChecks(self._outcome)
        if self._run.origin.model == "jags":
            from hyla.results.checks.jags import JagsChecks

            return JagsChecks(self._outcome)
        from hyla.results.checks.model import RunChecks

        return RunChecks(self._outcome)
