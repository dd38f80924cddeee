"""Terms that make the residuals of a normal or Student response depend on each other."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from hyla.core.arrays import Floats
from hyla.formula.data.scope import Scope
from hyla.formula.program.builder import Operand, Program
from hyla.formula.terms.base import Summand
from hyla.formula.terms.owner import ByRows, Request

Wanted: TypeAlias = Literal["means", "responses", "log likelihoods"]


class Independent(NamedTuple):
    """Some rows as they would be without the dependence. Each array is shaped (row, draw)."""

    y: Floats | None  # It is None where the response is not known.
    mu: Floats
    sigma: Floats
    se: Floats
    nu: Floats | None  # It is None in a normal response.


class Dependence(Summand):
    """It adds nothing to the linear predictor, but changes the likelihood and the predictions."""

    def write(self, program: Program, scope: Scope) -> list[str]:
        return [f"rep_vector(0, {program.size})"]

    def predict(self, request: Request) -> ByRows:
        return lambda rows: np.zeros((1, 1))

    @abstractmethod
    def write_likelihood(self, program: Program, values: Mapping[str, Operand]) -> list[str] | None:
        """Declare its parameters, and return the lines of the likelihood, from the data and parameters.

        It may instead change mu and return None, and then the family's own likelihood follows.
        """

    @abstractmethod
    def compute(
        self,
        wanted: Wanted,
        request: Request,
        rows: Independent,
        fitted: Independent,
        random: np.random.Generator,
    ) -> Floats:
        """The values in all the rows of a request, given those of the fit."""
