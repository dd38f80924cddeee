"""What a predictive check is drawn from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from hyla.core.arrays import Floats, Ints
from hyla.report.chart import BLUE, LIGHT_BLUE, Scale
from hyla.report.observations import Response

Statistic: TypeAlias = str | Callable[[Floats], float]
DATA_COLOUR, COPY_COLOUR = BLUE, LIGHT_BLUE


class RowSummaries(NamedTuple):
    """For each row, the figures of its predictive distribution.

    The probability integral transform (PIT) is the probability of a value under the observed one.
    """

    mean: Floats
    sd: Floats
    lower: Floats
    first_quartile: Floats
    median: Floats
    third_quartile: Floats
    upper: Floats
    pit: Floats


@dataclass(frozen=True, eq=False)
class Sample:
    """The data, and their simulations.

    Attributes:
        response: The data.
        values: For each row, a simulated value in each draw; or for a check of single rows, its RowSummaries.
        x: Each row's place along the horizontal axis, for the checks that have one.
        across: The scale of that axis.
        stat: The statistics to compare.
        prob: The probability that an interval holds.
    """

    response: Response
    values: Floats
    x: Floats
    across: Scale = field(default_factory=Scale)
    stat: Sequence[Statistic] = ()
    prob: float = 0.9

    def __getitem__(self, rows: Ints) -> Self:
        return replace(self, response=self.response[rows], values=self.values[rows], x=self.x[rows])

    @property
    def y(self) -> Floats:
        return self.response.y

    @property
    def copies(self) -> Floats:
        """Each simulated data set is a row. A wild prior's values are held within the range of a float."""
        return self.values.T.clip(-1e150, 1e150)

    @property
    def by_row(self) -> RowSummaries:
        return RowSummaries(*self.values.T)


def summarised(
    response: Response, copies: Floats, weights: Floats, prob: float, random: np.random.Generator
) -> Floats:
    """The RowSummaries, as columns, of copies that are shaped (row, draw). Each row's weights add up to 1."""
    order = copies.argsort(1)
    copies, weights = (np.take_along_axis(each, order, 1) for each in (copies.clip(-1e150, 1e150), weights))
    mean, shares = np.vecdot(weights, copies), weights.cumsum(1)
    levels = (1 - prob) / 2, 0.25, 0.5, 0.75, (1 + prob) / 2
    places = np.column_stack([(shares[:, :-1] < level).sum(1) for level in levels])
    # A count or a censored value covers a range of probabilities. A random one of them is uniform again.
    low, high = response.ends.T[..., None]
    pit = random.uniform(size=len(copies)) * np.vecdot(weights, (low <= copies) & (copies <= high))
    pit += np.vecdot(weights, copies < low)
    sd = np.sqrt(np.vecdot(weights, np.square(copies - mean[:, None])))
    return np.column_stack([mean, sd, np.take_along_axis(copies, places, 1), pit])


def joined(curves: Sequence[Floats] | Floats) -> Floats:
    """The curves as one, with a break after each."""
    return np.concatenate([np.append(curve, np.nan) for curve in curves])
