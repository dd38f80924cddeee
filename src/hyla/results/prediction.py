"""Draws for each row of a table."""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from hyla.core.arrays import Floats
from hyla.core.errors import check_probability
from hyla.core.terminal import escaped
from hyla.formula.data.columns import Rows
from hyla.methods.resources import require_space
from hyla.posterior.intervals import shortest_intervals

if TYPE_CHECKING:
    import pandas as pd

FIGURES = ["mean", "sd", "median", "eti_lower", "eti_upper", "hpd_lower", "hpd_upper"]


def figures(draws: Floats, prob: float) -> Floats:
    """A row of FIGURES for each row of draws."""
    check_probability(prob)
    ordered = np.sort(draws)
    with np.errstate(all="ignore"):
        # Interpolation makes NaN of two infinities, which a prior's draws can hold.
        finite = np.clip(ordered, -1e300, 1e300)
        quantiles = np.quantile(finite, [0.5, (1 - prob) / 2, (1 + prob) / 2], axis=1).T
        return np.column_stack(
            [ordered.mean(1), ordered.std(1, ddof=1), quantiles, shortest_intervals(ordered, prob)]
        )


def row_index(index: Any) -> "pd.Index":
    import pandas as pd

    return pd.RangeIndex(index.start, index.stop, name="row") if isinstance(index, range) else index


class Prediction(NDArrayOperatorsMixin):
    """It serves as an array shaped (chain, draw, row), with a last axis for `categories` if it has them.

    A drawn category is its number, from 1. A row that lacks a predictor is NaN. `summary` never holds all
    the draws at once.
    """

    def __init__(
        self,
        blocks: Callable[[], Iterator[Floats]],
        shape: tuple[int, ...],
        index: Callable[[], "pd.Index"],
        filled: Rows,
        categories: Sequence[str],
        frame: Callable[[], "pd.DataFrame"],
    ) -> None:
        self._frame, self._index = frame, index
        self.blocks, self._filled = blocks, filled
        self.shape, self.categories = shape, tuple(categories)

    @cached_property
    def index(self) -> "pd.Index":
        return self._index()

    def _gathered(self, reduced: Callable[[Floats], Floats], shape: tuple[int, ...]) -> Floats:
        whole, done, undefined = np.full((self.shape[2], *shape), np.nan), 0, 0
        for block in self.blocks():
            whole[self._filled[done : done + len(block)]] = reduced(block).reshape(len(block), *shape)
            done, undefined = done + len(block), undefined + int(np.isnan(block).sum())
        if undefined:
            logging.getLogger("hyla").warning(
                "%s of the draws are NaN: a parameter is out of its range there, which its link allows.",
                f"{undefined:,}",
            )
        return whole

    @property
    def rows(self) -> "pd.DataFrame":
        """The columns that the prediction used, as they were read."""
        return self._frame()

    @cached_property
    def draws(self) -> Floats:
        require_space(float(np.prod(self.shape, dtype=float)))
        return np.moveaxis(self._gathered(lambda block: block, self.shape[:2] + self.shape[3:]), 0, 2)

    def summary(self, prob: float = 0.95) -> "pd.DataFrame":
        """A row for each row of the table, under the same label. Drawn categories give their shares."""
        import pandas as pd

        check_probability(prob)
        count = len(self.categories)
        if not count:
            return pd.DataFrame(
                self._gathered(lambda block: figures(block, prob), (len(FIGURES),)), self.index, FIGURES
            )
        if len(self.shape) == 3:
            shares = self._gathered(
                lambda block: (block[..., None] == np.arange(1, count + 1)).mean(1), (count,)
            )
            return pd.DataFrame(shares, self.index, [f"P({category})" for category in self.categories])
        table = self._gathered(
            lambda block: figures(block.swapaxes(1, 2).reshape(-1, block.shape[1]), prob),
            (count, len(FIGURES)),
        )
        frame = pd.DataFrame(table.reshape(-1, len(FIGURES)), self.index.repeat(count), FIGURES)
        return frame.set_index(pd.Index(self.categories * len(self.index), name="category"), append=True)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.draws, dtype, copy=copy)

    def __array_ufunc__(self, ufunc: Any, method: Any, *inputs: Any, **options: Any) -> Any:
        arrays = (each.draws if isinstance(each, Prediction) else each for each in inputs)
        return getattr(ufunc, method)(*arrays, **options)

    def __reduce__(self) -> tuple[Any, ...]:
        return np.array, (self.draws,)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> Any:
        return self.draws[index]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"A prediction has no '{name}'.")
        return getattr(self.draws, name)

    def __repr__(self) -> str:
        return escaped(repr(self.summary()))
