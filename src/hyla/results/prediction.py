"""Draws for each row of a table."""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from hyla.core.arrays import Floats
from hyla.core.errors import check_probability
from hyla.core.terminal import escaped
from hyla.formula.data.columns import Factor, as_factor
from hyla.formula.data.frame import RowLabels
from hyla.formula.prediction.simulation import Simulation
from hyla.methods.resources import require_space
from hyla.posterior.intervals import moments, quantiles, shortest_intervals

if TYPE_CHECKING:
    import pandas as pd

FIGURES = ["mean", "sd", "median", "eti_lower", "eti_upper", "hpd_lower", "hpd_upper"]
_HUGE = 1e300


def figures(draws: Floats, prob: float) -> Floats:
    """A row of FIGURES for each row of draws."""
    check_probability(prob)
    ordered = np.sort(draws)
    with np.errstate(all="ignore"):
        # Interpolation makes NaN of two infinities, which a prior's draws can hold.
        finite = (
            ordered if np.abs(ordered[:, [0, -1]]).max(initial=0) < _HUGE else ordered.clip(-_HUGE, _HUGE)
        )
        middle_and_ends = quantiles(finite, 0.5, (1 - prob) / 2, (1 + prob) / 2).T
        middle_and_ends[np.isnan(ordered[:, -1])] = np.nan
        return np.column_stack([*moments(ordered), middle_and_ends, shortest_intervals(ordered, prob)])


def row_index(index: RowLabels) -> "pd.Index":
    import pandas as pd

    return pd.RangeIndex(index.start, index.stop, name="row") if isinstance(index, range) else index


class Prediction(NDArrayOperatorsMixin):
    """Draws for each row of a table, as `fit.predict` and `fit.log_likelihood` return them.

    It serves as a NumPy array shaped (chain, draw, row). Probabilities of categories have a last axis more,
    and a drawn category is its number, from 1. A row that lacks a predictor is NaN.

    Attributes:
        shape: The shape of the draws.
        categories: The names of the categories, if the values are of categories.

    Examples:
        >>> prediction = hyla.load("species").predict({"altitude": [0.5, 1.0]}, groups=False)
        >>> prediction.mean(axis=(0, 1)).shape
        (2,)
    """

    def __init__(
        self,
        simulation: Simulation,
        blocks: Callable[[], Iterator[Floats]],
        chains: int,
        categories: Sequence[str] = (),
        are_drawn: bool = False,
    ) -> None:
        scope = simulation.scope
        self._frame, self._labels = scope.frame, simulation.regression.outline.labels
        self.blocks, self.categories = blocks, tuple(categories)
        # The fit's own rows that lack a value are left out, but new ones are shown.
        is_own = scope is simulation.regression.scope
        self._shown = scope.rows if is_own else slice(None)
        self._filled = np.arange(len(scope)) if is_own else scope.rows
        rows = len(scope) if is_own else len(scope.frame)
        last_axis = [len(categories)] if categories and not are_drawn else []
        self.shape = chains, simulation.draws // chains, rows, *last_axis

    @cached_property
    def index(self) -> "pd.Index":
        """The labels of the rows, as the table has them."""
        return row_index(self._frame.index)[self._shown]

    def _gathered(self, reduced: Callable[[Floats], Floats], shape: tuple[int, ...]) -> Floats:
        whole, done, undefined = np.full((self.shape[2], *shape), np.nan), 0, 0
        for block in self.blocks():
            whole[self._filled[done : done + len(block)]] = reduced(block).reshape(len(block), *shape)
            done, undefined = done + len(block), undefined + int(np.count_nonzero(np.isnan(block)))
        if undefined:
            logging.getLogger("hyla").warning(
                "%s of the draws are NaN: a parameter is out of its range there, which its link allows.",
                f"{undefined:,}",
            )
        return whole

    @property
    def rows(self) -> "pd.DataFrame":
        """The columns that the prediction used, as they were read."""
        import pandas as pd

        columns = {}
        for name, column in self._frame.columns.items():
            own, is_text = column[self._shown], isinstance(column, Factor) or name in self._labels
            columns[name] = as_factor(own).labels() if is_text else own
        return pd.DataFrame(columns, self.index)

    @cached_property
    def draws(self) -> Floats:
        """All the draws, as a NumPy array."""
        require_space(float(np.prod(self.shape, dtype=float)))
        return np.moveaxis(self._gathered(lambda block: block, self.shape[:2] + self.shape[3:]), 0, 2)

    def summary(self, prob: float = 0.95) -> "pd.DataFrame":
        """Summarise the draws of each row. This never holds all the draws in memory at once.

        Args:
            prob: The probability that the intervals hold.

        Returns:
            A row for each row of the table, under the same label. It has the mean, the standard deviation,
            the median, and the equal-tailed and shortest intervals. Drawn categories give their shares.

        Examples:
            >>> prediction = hyla.load("species").predict({"altitude": [0.5, 1.0]}, groups=False)
            >>> list(prediction.summary(0.9))
            ['mean', 'sd', 'median', 'eti_lower', 'eti_upper', 'hpd_lower', 'hpd_upper']
        """
        import pandas as pd

        check_probability(prob)
        count = len(self.categories)
        if not count:
            table = self._gathered(lambda block: figures(block, prob), (len(FIGURES),))
            return pd.DataFrame(table, self.index, FIGURES)
        if len(self.shape) == 3:
            codes = np.arange(1, count + 1)
            shares = self._gathered(lambda block: (block[..., None] == codes).mean(1), (count,))
            return pd.DataFrame(shares, self.index, [f"P({category})" for category in self.categories])
        table = self._gathered(
            lambda block: figures(block.swapaxes(1, 2).reshape(-1, block.shape[1]), prob),
            (count, len(FIGURES)),
        )
        frame = pd.DataFrame(table.reshape(-1, len(FIGURES)), self.index.repeat(count), FIGURES)
        return frame.set_index(pd.Index(self.categories * len(self.index), name="category"), append=True)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Floats:
        return np.array(self.draws, dtype, copy=copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        arrays = (each.draws if isinstance(each, Prediction) else each for each in inputs)
        return getattr(ufunc, method)(*arrays, **options)

    def __reduce__(self) -> tuple[Any, ...]:
        return np.array, (self.draws,)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> Any:
        return self.draws[index]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in dir(np.ndarray):
            raise AttributeError(f"A prediction has no '{name}'.")
        return getattr(self.draws, name)

    def __repr__(self) -> str:
        return escaped(repr(self.summary()))
