"""What a rung learns during tuning: the widths of its moves, and a fit to the posterior of the parameters.

The fit raises each parameter to the power that makes it most nearly normal (Box and Cox 1964), and takes the
mean and covariance there. The largest member of a simplex is left out, as the remainder of the others.
"""

import numpy as np

from hyla.core.arrays import Arrays, Floats
from hyla.phylo.parameters import ParameterTable

# The parameters are noted at up to this many evenly spaced steps of the tuning.
HISTORY_ROWS = 1024

# The fit is renewed at these shares of the tuning. What is left of it serves to settle the widths.
_REFITS = (0.06, 0.1, 0.15, 0.22, 0.33, 0.5, 0.7, 0.9)

# Small powers stand in for the logarithm, which is their limit.
_POWERS = np.array([-1.0, -0.5, -0.25, 0.05, 0.25, 0.5, 0.75, 1.0])

_FIRST_WIDTH = 0.2


def refit_steps(tuning: int) -> list[int]:
    return sorted({int(share * tuning) for share in _REFITS} - {0})


def new_tuning(table: ParameterTable, moves: int) -> Arrays:
    rows, dimension = len(table.rows), len(table.free) - len(table.simplexes)
    return {
        "widths": np.full(moves + rows, _FIRST_WIDTH),  # of each move, then of each row moved singly
        "tries": np.zeros(moves + rows),
        "history": np.zeros((HISTORY_ROWS, rows)),  # a row is 0 until it is noted
        "dimension": np.zeros(1, np.int64),  # 0 until there is a fit
        "coordinates": np.zeros(dimension, np.int64),  # the rows that the fit covers
        "remainders": np.zeros(rows, np.int64),  # 1 for the rows that it leaves out
        "powers": np.ones(dimension),
        "centre": np.zeros(dimension),
        "factor": np.eye(dimension),  # Cholesky's, of the covariance
    }


def _most_normal_powers(draws: Floats) -> Floats:
    # Divided by its geometric mean, a parameter's Box-Cox likelihood depends on the variance alone.
    logs = np.log(draws) - np.log(draws).mean(axis=0)
    powers = _POWERS[:, None, None]
    return _POWERS[(np.exp(powers * logs) / powers).var(axis=1).argmin(axis=0)]


def refit(tuning: Arrays, table: ParameterTable) -> None:
    """Fit the later part of the history, if it shows enough to go by."""
    noted = tuning["history"][tuning["history"].any(axis=1)]
    draws = noted[len(noted) // 3 :]
    dimension = len(tuning["coordinates"])
    if len(draws) < 20 + dimension or not np.ptp(draws[:, table.free], axis=0).all():
        return

    remainders = [simplex[draws[:, simplex].mean(axis=0).argmax()] for simplex in table.simplexes]
    coordinates = [row for row in table.free if row not in remainders]
    powers = _most_normal_powers(draws[:, coordinates])
    powered = draws[:, coordinates] ** powers
    # Correlations from few draws are mostly noise, so they are shrunk.
    trust = len(draws) / (len(draws) + dimension)
    covariance = np.atleast_2d(np.cov(powered.T)) * (trust + (1 - trust) * np.eye(dimension))

    tuning["dimension"][:] = dimension
    tuning["coordinates"][:] = coordinates
    tuning["remainders"][:] = np.isin(np.arange(len(table.rows)), remainders)
    tuning["powers"][:] = powers
    tuning["centre"][:] = powered.mean(axis=0)
    tuning["factor"][:] = np.linalg.cholesky(covariance)
    np.minimum(tuning["tries"], 25, out=tuning["tries"])  # let the widths follow the new fit
