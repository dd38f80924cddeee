"""The values that go with the MAP."""

import numpy as np

from hyla.core.arrays import Floats, Stream
from hyla.core.target import Target

_REPEATS = 100


def values_at_peak(target: Target, point: Floats, stream: Stream, *, declared: bool = False) -> Floats:
    """A row of the target's variables, with NaN for those that are random: one draw of them is no MAP."""
    unused = stream.copy()
    row = target.draws(point[None], stream, declared=declared)[0]
    varies = np.zeros(len(row), bool)
    for _ in range(0 if np.array_equal(stream, unused) else _REPEATS):
        again = target.draws(point[None], stream, declared=declared)[0]
        varies |= ~np.isclose(again, row, rtol=0, atol=0, equal_nan=True)
    sizes = [variable.size for variable in target.variables]
    owners = np.repeat(np.arange(len(sizes)), sizes)
    return np.where(np.isin(owners, owners[varies]), np.nan, row)
