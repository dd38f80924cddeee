"""The rows of a program whose run stores their log likelihoods as `log_lik`, and a copy such as `y_rep`."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from hyla.core.arrays import Floats, Ints
from hyla.core.errors import InputError, suggest
from hyla.core.model import Model
from hyla.core.variable import Variable
from hyla.formula.data.columns import Column
from hyla.methods.outcome import Outcome
from hyla.report.observations import Response, ResponseChoice
from hyla.results.observed.base import Identity, Observed

if TYPE_CHECKING:
    import pandas as pd

LOG_LIKELIHOOD = "log_lik"
_REPLICATE_NAME = re.compile(
    r"(.+?)[_.]?(?:rep|pred|sim|new|tilde|ppc)|(?:rep|pred|sim|new)[_.](.+)", re.IGNORECASE
)
_VALUES_AT_ONCE = 1 << 21  # Such a block takes 16 MB. Each costs a pass over the files of a large run.


class StoredRows(Observed):
    """By itself it serves a run that holds no model. A kind of program adds its `data` and its refits."""

    def __init__(self, outcome: Outcome, choice: ResponseChoice) -> None:
        super().__init__(outcome)
        self.choice = choice

    @property
    def data(self) -> Mapping[str, Floats]:
        """The program's numeric data, by name."""
        return {}

    @property
    def outcomes(self) -> list[str]:
        """The names of the data to which the likelihood gives a distribution."""
        return []

    def _lack(self, cause: str, remedy: str) -> InputError:
        if self.run.is_phylogeny:
            cause = "A run of trees keeps no likelihood for each site."
            remedy = "Compare models of trees by their evidence, which stepping stones give."
        return InputError(cause, remedy)

    @cached_property
    def log_likelihood(self) -> Variable:
        for variable in self.run.variables:
            if variable.name == LOG_LIKELIHOOD and variable.size:
                return variable
        raise self._lack(
            f"The run has no {LOG_LIKELIHOOD}, the log likelihood of each observation.",
            "In generated quantities, write log_lik[n] = normal_lpdf(y[n] | mu, sigma) or the like.",
        )

    @property
    def name(self) -> str:
        names = [*(name for name, copy in self.pairs if copy.size == self.size), *self.outcomes]
        return names[0] if names and self.data[names[0]].size == self.size else LOG_LIKELIHOOD

    @property
    def size(self) -> int:
        return self.log_likelihood.size

    @property
    def index(self) -> "pd.Index":
        import pandas as pd

        if len(self.log_likelihood.shape) < 2:
            return pd.RangeIndex(1, self.size + 1, name="row")
        names = self.log_likelihood.column_names()
        return pd.Index([name.removeprefix(LOG_LIKELIHOOD) for name in names], name="row")

    def _blocks(self, variable: Variable) -> Iterator[Floats]:
        kept, span = self.run.kept(), dict(self.run.spans)[variable]
        step = max(_VALUES_AT_ONCE // (kept.shape[0] * kept.shape[1] or 1), 1)
        for start in range(span.start, span.stop, step):
            block = np.asarray(kept[..., start : min(start + step, span.stop)])
            yield np.ascontiguousarray(block.reshape(-1, block.shape[2]).T)

    def log_likelihoods(self) -> Iterator[Floats]:
        return self._blocks(self.log_likelihood)

    @cached_property
    def pairs(self) -> list[tuple[str, Variable]]:
        """Each datum that has a generated copy, with that copy. The largest whose sizes agree is first."""
        _, observed, replicated = self.choice
        sizes = {name: values.size for name, values in self.data.items()}
        by_folded, pairs = {name.lower(): name for name in sizes}, []
        for each in self.run.variables:
            words = _REPLICATE_NAME.fullmatch(each.name)
            named = words and by_folded.get((words[1] or words[2]).lower())
            source = observed or named or (self.outcomes[0] if replicated and self.outcomes else "")
            is_wanted = each.name == replicated if replicated else words and each.role == "derived"
            if is_wanted and each.size and sizes.get(source):
                pairs.append(((named == source, sizes[source] == each.size, each.size), source, each))
        return [pair[1:] for pair in sorted(pairs, key=lambda pair: pair[0], reverse=True)]

    @property
    def pair(self) -> tuple[str, Variable]:
        _, observed, replicated = self.choice
        for name, known in ((observed, list(self.data)), (replicated, [v.name for v in self.run.variables])):
            if name and name not in known:
                raise InputError(f"The program has no '{name}'.", suggest(name, known, "Check its name."))
        if not self.pairs:
            raise self._lack(
                "The program generates no copy of its data.",
                "In generated quantities, simulate y as y_rep; or name the two as observed and replicated.",
            )
        return self.pairs[0]

    @property
    def response(self) -> Response:
        return Response(self.pair[0], self.data[self.pair[0]].ravel())

    @property
    def replicated_rows(self) -> int:
        return self.pair[1].size

    def replicates(self) -> Iterator[Floats]:
        return self._blocks(self.pair[1])

    @property
    def columns(self) -> Mapping[str, Column]:
        return {name: values.ravel() for name, values in self.data.items() if values.ndim}

    @property
    def identities(self) -> list[Identity]:
        if len(self.outcomes) != 1:  # Nothing says which of several log_lik is for.
            return []
        return [Identity(Response(self.outcomes[0], self.data[self.outcomes[0]].ravel()))]

    def without(self, rows: Ints) -> Model:
        raise InputError("Hyla cannot fit this model again without some rows.", "Run it as a Stan program.")


def numeric(data: Mapping[str, Any]) -> dict[str, Floats]:
    """The data that are arrays of numbers, which leaves out tuples."""
    arrays = {name: each for name, each in data.items() if isinstance(each, np.ndarray | np.generic)}
    return {name: np.asarray(each, float) for name, each in arrays.items() if each.dtype.kind in "biuf"}
