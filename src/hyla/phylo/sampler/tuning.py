"""What each heat learns in tuning: its moves' widths and rates of success, and a fit to each block.

The fit raises each parameter to the power that makes it most nearly normal (Box and Cox 1964), and takes the
mean and covariance there. The largest member of a simplex is left out, as the remainder of the others.
"""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from hyla.core.arrays import Arrays, Floats
from hyla.phylo.parameters.blocks import LARGE_SIMPLEX, ParameterBlock
from hyla.phylo.parameters.table import ParameterTable
from hyla.phylo.target import TreeTarget

# The parameters are noted at up to this many evenly spaced steps of the tuning.
HISTORY_ROWS = 1024

# The fit is renewed at these shares of the tuning, ever further apart. The rest tunes widths.
_REFITS = (0.06, 0.09, 0.12, 0.15, 0.18, 0.22, 0.33, 0.5, 0.7, 0.9)

# Small powers stand in for the logarithm, which is their limit.
_POWERS = np.array([-1.0, -0.5, -0.25, 0.05, 0.25, 0.5, 0.75, 1.0])

# This many situations are told apart for NNI, and again for SPR. As octaves they span all usual lengths.
BINS = 24

_FIRST_WIDTH = 0.2  # Tuning soon corrects it.
_FEW_TRIES = 25  # With its count of tries cut to this, a width soon follows a new fit.
_FEWEST_NOTED = 25  # This is a judgement: an earlier fit speeds the tuning, but is more often a poor one.


def refit_steps(tuning: int) -> list[int]:
    return sorted({int(share * tuning) for share in _REFITS} - {0})


def offsets(blocks: Sequence[ParameterBlock], power: int = 1) -> list[int]:
    """Where each block's coordinates start, or with a power of 2 its factor; and then where the last ends."""
    return [0, *accumulate(block.dimension**power for block in blocks)]


def count_widths(table: ParameterTable, blocks: Sequence[ParameterBlock], sets: int) -> int:
    return sets + 2 * len(blocks) + len(table.rows)


def new_tuning(
    table: ParameterTable, blocks: Sequence[ParameterBlock], sets: int, extra_widths: int = 0
) -> Arrays:
    widths, coordinates = count_widths(table, blocks, sets) + extra_widths, offsets(blocks)[-1]
    return {
        "widths": np.full(widths, _FIRST_WIDTH),
        "tries": np.zeros(widths),
        "attempts": np.zeros(2 * BINS),  # This counts the changes of topology tried in each situation.
        "successes": np.zeros(2 * BINS),
        "history": np.zeros((HISTORY_ROWS, len(table.free))),  # A row is 0 until it is noted.
        "dimensions": np.zeros(len(blocks), np.int64),  # A block has 0 until it has a fit.
        "coordinates": np.zeros(coordinates, np.int64),  # The fits cover these rows.
        "remainders": np.zeros(len(table.rows), np.int64),  # A row that the fits leave out has 1.
        "powers": np.ones(coordinates),
        "centre": np.zeros(coordinates),
        "factor": np.zeros(offsets(blocks, 2)[-1]),  # This holds the Cholesky factor of each covariance.
        "stone": np.zeros(2),
        "block_efforts": np.ones(len(blocks)),  # Each multiplies the proposals of a block in a round.
        # This counts each block's proposals, and sums the shares of its memory that they took away.
        "block_travel": np.zeros((len(blocks), 2)),
    }


def _most_normal_powers(draws: Floats) -> Floats:
    # Divided by its geometric mean, a parameter's Box-Cox likelihood depends on the variance alone.
    logs = np.log(draws) - np.log(draws).mean(axis=0)
    powers = _POWERS[:, None, None]
    return _POWERS[(np.exp(powers * logs) / powers).var(axis=1).argmin(axis=0)]


def _covariance(powered: Floats, slopes: Floats, simplexes: Sequence[list[int]]) -> Floats:
    """Correlations from few effective draws are mostly noise, so they are shrunk.

    They shrink towards those of independent parameters whose simplexes keep their sums. `slopes` turn a step
    in a powered parameter into one in the parameter itself.
    """
    count, dimension = powered.shape
    found = np.atleast_2d(np.cov(powered.T))
    plain = np.diag(found.diagonal())
    for members in simplexes:
        along = np.isin(np.arange(dimension), members) * slopes
        plain -= np.outer(plain @ along, plain @ along) / (along @ plain @ along)
    scales = np.sqrt(found.diagonal() / plain.diagonal())
    jumps = (np.diff(powered, axis=0) ** 2).mean(axis=0) / found.diagonal()
    effective = count * min(float(np.median(jumps)) / 2, 1)
    trust = effective / (effective + 2 * dimension)
    return np.asarray(trust * found + (1 - trust) * plain * np.outer(scales, scales))


def _fit(tuning: Arrays, block: ParameterBlock, draws: Floats, first: int, first_factor: int) -> None:
    simplexes = [[block.rows.index(row) for row in simplex] for simplex in block.simplexes]
    remainders = [members[draws[:, members].mean(axis=0).argmax()] for members in simplexes]
    kept = [place for place in range(len(block.rows)) if place not in remainders]
    # A simplex that has been little explored shows no shape; a root suits the Dirichlet that it is near.
    is_explored = len(kept) <= LARGE_SIMPLEX or len(draws) > 10 * len(kept)
    powers = _most_normal_powers(draws) if is_explored else np.full(len(block.rows), 0.25)
    powered, slopes = draws**powers, draws.mean(axis=0) ** (1 - powers) / powers
    covariance = _covariance(powered, slopes, simplexes)[np.ix_(kept, kept)]
    own = slice(first, first + len(kept))
    tuning["coordinates"][own] = np.array(block.rows)[kept]
    tuning["remainders"][list(block.rows)] = np.isin(np.arange(len(block.rows)), remainders)
    tuning["powers"][own], tuning["centre"][own] = powers[kept], powered.mean(axis=0)[kept]
    tuning["factor"][first_factor:][: covariance.size] = np.linalg.cholesky(covariance).ravel()


def fit_blocks(tuning: Arrays, target: TreeTarget, noted: Floats) -> None:
    """Fit draws of the free parameters, for each block of which they show enough to go by."""
    column, blocks = {row: number for number, row in enumerate(target.table.free)}, target.blocks
    for number, (block, *firsts) in enumerate(zip(blocks, offsets(blocks), offsets(blocks, 2), strict=False)):
        draws = noted[:, [column[row] for row in block.rows]]
        is_enough = block.dimension and len(draws) >= _FEWEST_NOTED
        if is_enough and (np.ptp(draws, axis=0) > 1e-9 * draws[0]).all():
            _fit(tuning, block, draws, *firsts)
            tuning["dimensions"][number] = block.dimension
            joint = tuning["tries"][target.sets + 2 * number :][:2]
            np.minimum(joint, _FEW_TRIES, out=joint)


def refit(tuning: Arrays, target: TreeTarget) -> None:
    """Fit the later part of the history."""
    noted = tuning["history"][tuning["history"].any(axis=1)]
    fit_blocks(tuning, target, noted[len(noted) // 3 :])
    np.minimum(tuning["tries"], _FEW_TRIES, out=tuning["tries"])
    tuning["attempts"] *= 0.5  # These two forget the climb from a random tree, where much succeeds.
    tuning["successes"] *= 0.5
