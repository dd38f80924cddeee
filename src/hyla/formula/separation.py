"""Predictors that separate the response, so that the data set no limit to their coefficients.

Each row either lets its linear predictor rise without cost, or fall, or neither. The data are separated if
the coefficients can move in a way that every row allows and some row gains by (Albert and Anderson 1984).
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.problem import Problem
from hyla.formula.parsing.syntax import listed
from hyla.formula.program.priors import Prior
from hyla.formula.response import Response
from hyla.formula.terms.linear import Linear
from hyla.formula.terms.population import Coefficients

# Each step of Newton's method adds about 1 to the margin of a separated row, which then passes this.
_WIDE_MARGIN, _MOST_STEPS = 12.0, 60
_ROUNDING = 1e-13  # An eigenvalue under this is a few hundred rounding errors, so it counts as 0.
# Past this, the check would take longer than a short run. Warm-up still finds an improper posterior.
_MOST_OPERATIONS = 2e9


@dataclass(frozen=True)
class _Column:
    term: str  # It is empty for an intercept or a threshold.
    name: str
    prior: Prior

    @property
    def is_free(self) -> bool:
        return self.prior.constant is None and self.prior.upper - self.prior.lower == np.inf


@dataclass(frozen=True)
class _Constraints:
    """The coefficients may change in any way that lowers no row of `rising`, and changes none of `fixed`."""

    rising: Floats
    fixed: Floats
    columns: list[_Column]

    def is_separated_by(self, columns: list[int]) -> bool:
        return separating_direction(self.rising[:, columns], self.fixed[:, columns]) is not None

    def moved_among(self, intercepts: list[int], slopes: list[int]) -> list[int]:
        """The slopes that run off, if these columns separate the rows."""
        columns = slopes + intercepts
        if (direction := separating_direction(self.rising[:, columns], self.fixed[:, columns])) is None:
            return []
        effects = np.abs(direction) * np.abs(self.rising[:, columns]).max(0)
        return [slopes[k] for k in np.flatnonzero(effects[: len(slopes)] > 1e-4 * effects.max())]


def _null_space(rows: Floats) -> Floats:
    """The null space of some rows of a matrix whose columns have a length of about 1."""
    sizes, directions = np.linalg.eigh(rows.T @ rows)
    return directions[:, sizes < _ROUNDING]


def _separating_part(rows: Floats, point: Floats) -> Floats | None:
    """What is left of a point once rows with narrow margins are made level, if that separates the others."""
    free = _null_space(rows[rows @ point < _WIDE_MARGIN])
    margins = rows @ (direction := free @ (free.T @ point))
    return direction if margins.max() > 1 and margins.min() > -1e-6 else None


def separating_direction(rising: Floats, fixed: Floats) -> Floats | None:
    """A `d` with `fixed @ d` zero and `rising @ d` nowhere negative, but somewhere positive.

    Newton's method on a logistic loss converges if there is none, and otherwise runs off along one.
    """
    sizes = np.hypot(np.linalg.norm(rising, axis=0), np.linalg.norm(fixed, axis=0))
    sizes[sizes == 0] = 1
    basis = _null_space(fixed / sizes) / sizes[:, None]
    if not (basis.size and len(rising)):
        return None
    rows, point = rising @ basis, np.zeros(basis.shape[1])
    for _ in range(_MOST_STEPS):
        misfits = np.exp(-np.logaddexp(0, rows @ point))
        curvature = rows.T @ (rows * (misfits * (1 - misfits))[:, None])
        step = np.linalg.lstsq(curvature, rows.T @ misfits, 1e-14)[0]
        if np.abs(rows @ step).max() < 1e-3:
            break
        point += step
        if (rows @ point).max() > _WIDE_MARGIN and (found := _separating_part(rows, point)) is not None:
            return basis @ found
    return None


def _design(response: Response, name: str, priors: Mapping[str, Prior]) -> tuple[Floats, list[_Column]]:
    """The design, centred as the program has it. Coefficients that are fixed or bounded are left out."""
    predictor = response.predictors[name]
    if not (isinstance(predictor, Linear) and isinstance(own := predictor.components[0], Coefficients)):
        return np.empty((len(response.all_rows), 0)), []
    design = own.design(response.all_rows)
    is_centred = own.is_centred and own.terms.intercept
    matrix, columns = design.matrix.copy(), []
    for number, (coefficient, term) in enumerate(zip(design.names, design.terms, strict=True)):
        full = own.owner.named("b", coefficient) if term or not is_centred else own.owner.named("Intercept")
        columns.append(_Column(":".join(map(str, term)), full, priors[full]))
        if is_centred and term:
            matrix[:, number] -= matrix[:, number].mean()
    free = [k for k, column in enumerate(columns) if column.is_free]
    return matrix[:, free], [columns[k] for k in free]


def _constraints(response: Response, priors: Mapping[str, Prior]) -> Iterator[_Constraints]:
    family, seen = response.family, response.observations
    counts = np.ones(len(seen.y), bool) if seen.weights is None else seen.weights > 0
    if (own := family.ordinal) and not (
        own.kind == "flexible" and len(family.levels) == family.thresholds + 1 and own.is_centred
    ):
        return  # Warm-up still finds an improper posterior.
    if own:
        category, thresholds = seen.y.astype(int) - 1, np.eye(family.thresholds)
        matrix, columns = _design(response, "mu", priors)
        below, above = counts & (category > 0), counts & (category < family.thresholds)
        above_lower = [matrix[below], -thresholds[category[below] - 1]]
        rising = np.block([above_lower, [-matrix[above], thresholds[category[above]]]])
        names = [f"{response.owner.named('Intercept')}[{number + 1}]" for number in range(family.thresholds)]
        yield _Constraints(
            rising, rising[:0], [*columns, *(_Column("", name, priors[name]) for name in names)]
        )
    elif family.category_predictors and not family.has_columns:
        # A row's own category may gain on each of the others.
        category, levels = seen.y.astype(int) - 1, np.arange(len(family.levels))
        designs = {k: _design(response, name, priors) for k, name in family.category_predictors.items()}
        columns = [column for _, own in designs.values() for column in own]
        if len(category) * len(levels) * len(columns) ** 2 < _MOST_OPERATIONS:
            rows, others = np.nonzero(counts[:, None] & (category[:, None] != levels))
            signs = {k: (category[rows] == k).astype(int) - (others == k) for k in designs}
            rising = np.hstack([signs[k][:, None] * matrix[rows] for k, (matrix, _) in designs.items()])
            yield _Constraints(rising, rising[:0], columns)
    for name in response.predictors:
        directions = family.free_directions(name, response.conditions, seen)
        if directions is not None and (is_free := counts & (abs(directions) == 1)).any():
            matrix, columns = _design(response, name, priors)
            rising = directions[is_free, None] * matrix[is_free]
            yield _Constraints(rising, matrix[counts & (directions == 0)], columns)


def _culprits(rows: _Constraints, intercepts: list[int], slopes: list[int]) -> list[int]:
    """The columns of the terms that separate by themselves; or else of a least set that does so together."""
    terms: dict[str, list[int]] = {}
    for column in slopes:
        terms.setdefault(rows.columns[column].term, []).append(column)
    if alone := [each for own in terms.values() for each in rows.moved_among(intercepts, own)]:
        return alone
    for own in reversed(terms.values()):
        if rows.is_separated_by(intercepts + (rest := [each for each in slopes if each not in own])):
            slopes = rest
    return rows.moved_among(intercepts, slopes)


def _cause(
    rows: _Constraints, intercepts: list[int], slopes: list[int], response: str
) -> tuple[str, list[_Column]]:
    if rows.is_separated_by(intercepts):
        return f"Some outcome of {response} never occurs", [rows.columns[each] for each in slopes]
    culprits = [rows.columns[each] for each in _culprits(rows, intercepts, slopes)]
    terms = list(dict.fromkeys(each.term for each in culprits))
    verb = "separates" if len(terms) == 1 else "separate"
    return f"{listed(terms, 3)} {verb} {response}, predicting it perfectly in some or all rows", culprits


def separation(response: Response, priors: Mapping[str, Prior]) -> tuple[list[Problem], list[str]]:
    """It is a problem where a coefficient's prior is flat, and a note where the user gave it one."""
    problems, notes, name = [], [], str(response.specification.response)
    if response.imputation:
        return [], []  # The response is continuous and is not censored, so nothing can separate it.
    for rows in _constraints(response, priors):
        intercepts = [number for number, each in enumerate(rows.columns) if not each.term]
        slopes = [number for number, each in enumerate(rows.columns) if each.term]
        is_affordable = (len(rows.rising) + len(rows.fixed)) * len(rows.columns) ** 2 < _MOST_OPERATIONS
        if not (slopes and is_affordable and rows.is_separated_by(intercepts + slopes)):
            continue
        improper = {number for number, each in enumerate(rows.columns) if not each.prior.is_proper}
        flat = [each for each in slopes if each in improper]
        is_problem = bool(flat) and rows.is_separated_by(intercepts + flat)
        cause, culprits = _cause(rows, intercepts, flat if is_problem else slopes, name)
        names = listed([each.name for each in culprits], 3)
        if not is_problem:
            notes.append(f"{cause}, so only the prior bounds {names}.")
            continue
        if rows.is_separated_by([each for each in intercepts if each in improper] + flat):
            cause += f". Nothing bounds {names}, so the posterior is improper"
        else:
            cause += f". Only the prior of the intercept bounds {names}"
        classes = list(dict.fromkeys(each.prior.row.name for each in culprits))
        remedy = f'give {listed(classes)} a prior, such as --prior "{classes[0]} ~ normal(0, 2.5)"'
        problems.append(Problem(cause, remedy))
    return problems, notes
