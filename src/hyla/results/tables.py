"""Estimates as a data frame, with the columns of `fit.summary()`."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from hyla.posterior.estimates import Estimate


def row_of(estimate: Estimate) -> dict[str, float]:
    row = {}
    for figure, value in vars(estimate).items():
        if isinstance(value, tuple):
            row[f"{figure}_lower"], row[f"{figure}_upper"] = value
        else:
            row[figure] = value
        if figure == "sd":
            row["variance"] = value**2
    return row


def table_of(estimates: Mapping[str, Estimate], modes: Mapping[str, float]) -> pd.DataFrame:
    rows = {
        name: ({"map": modes.get(name, np.nan)} if modes else {}) | row_of(estimate)
        for name, estimate in estimates.items()
    }
    return pd.DataFrame.from_dict(rows, orient="index")
