"""Series of a normal or Student response, whose own residuals are correlated."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formula.data.columns import Rows
from hyla.formula.data.functions import stats
from hyla.formula.families import densities
from hyla.formula.program.builder import Operand, Program
from hyla.formula.terms.dependence import Dependence, Independent, Wanted
from hyla.formula.terms.owner import Request
from hyla.formula.terms.series.lags import Lags
from hyla.formula.terms.series.structure import Covariance, Series


def _log_density(deviations: Floats, variances: Floats, nu: Floats | None) -> Any:
    if nu is None:
        return densities.normal(np.zeros(1), np.sqrt(variances)).logpdf(deviations)
    return stats.t.logpdf(deviations, nu, 0, np.sqrt(variances))


def _given_others(
    variances: Floats, nu: Floats | None, count: int, squares: Floats
) -> tuple[Floats, Floats | None]:
    """In a multivariate Student, other values with this sum of squares change a value's scale and its nu."""
    return (variances, None) if nu is None else (variances * (nu + squares) / (nu + count), nu + count)


@dataclass(frozen=True)
class CorrelatedResiduals(Dependence):
    """New rows go on from the rows of the fit that come before them in their series."""

    structure: Lags | Covariance

    def _write_student(self, program: Program, scores: str, nu: str) -> list[str]:
        series, resp = list(self.structure.timeline.series.values()), self.structure.owner.resp
        sizes = program.datum(f"vector[{len(series)}]", ["N_in_series", resp], list(map(len, series)))
        numbers = np.zeros(sum(map(len, series)), np.intp)
        for number, rows in enumerate(series):
            numbers[rows] = number
        index, squares = program.index(["series", resp], numbers, len(series)), program.name("squares", resp)
        return [
            f"vector[{len(series)}] {squares} = rep_vector(0, {len(series)});",
            f"for (n in 1:{program.size}) {{",
            f"  {squares}[{index}[n]] += square({scores}[n]);",
            "}",
            f"target += sum(lgamma(({nu} + {sizes}) / 2) - ({nu} + {sizes}) / 2 .* log1p({squares} / {nu}));",
            f"target += -{len(series)} * lgamma({nu} / 2) - {program.size} * log({nu} * pi()) / 2;",
        ]

    def write_likelihood(self, program: Program, values: Mapping[str, Operand]) -> list[str] | None:
        structure, mu = self.structure, values["mu"].name
        residuals = f"{values['Y'].name} - {mu}"
        if isinstance(structure, Lags):
            shift = structure.write_shift(program, residuals)
            program.add("model", f"{mu} += {shift};")
            return None
        sigma, se = (program.as_vector(values[name]) if name in values else None for name in ("sigma", "se"))
        assert sigma
        if "nu" in values and values["nu"].is_vector:
            raise InputError(
                "The rows of a series share nu, so it can have no formula.", "Leave its formula out."
            )
        standardised, log_sds = structure.write_whitened(program, residuals, sigma, se)
        scores = program.name("standardised", structure.owner.resp)
        lines = [f"vector[{program.size}] {scores} = {standardised};", f"target += -sum({log_sds});"]
        if "nu" in values:
            return [*lines, *self._write_student(program, scores, values["nu"].name)]
        return [*lines, f"target += std_normal_lpdf({scores});"]

    def _left_out(self, structure: Covariance, request: Request, fitted: Independent) -> Floats:
        """The density of each row given all the others of its series (Buerkner, Gabry and Vehtari 2021)."""
        assert fitted.y is not None
        found, timeline = np.empty(fitted.mu.shape), structure.timeline
        times = timeline.times(timeline.scope)
        for rows in timeline.series.values():
            residuals, nu = fitted.y[rows] - fitted.mu[rows], None if fitted.nu is None else fitted.nu[rows]
            series = Series(times[rows], fitted.sigma[rows], fitted.se[rows])
            products, diagonal = structure.precision(request.read, series, residuals)
            squares = (products * residuals).sum(0) - products**2 / diagonal
            found[rows] = _log_density(
                products / diagonal, *_given_others(1 / diagonal, nu, len(rows) - 1, squares)
            )
        return found

    def _series(
        self, request: Request, rows: Independent, fitted: Independent
    ) -> Iterator[tuple[Rows, Rows, Series]]:
        timeline = self.structure.timeline
        earlier, later = timeline.times(timeline.scope), timeline.times(request.scope)
        for past, own in timeline.continued(request.scope):
            pairs = (earlier, later), (fitted.sigma, rows.sigma), (fitted.se, rows.se)
            yield past, own, Series(*(np.concatenate([first[past], second[own]]) for first, second in pairs))

    def compute(
        self,
        wanted: Wanted,
        request: Request,
        rows: Independent,
        fitted: Independent,
        random: np.random.Generator,
    ) -> Floats:
        """As in brms, the fit's rows are predicted one step ahead under lags, and else as a new series."""
        assert fitted.y is not None
        structure, found = self.structure, np.empty(rows.mu.shape)
        is_joint = isinstance(structure, Covariance)
        if isinstance(structure, Covariance) and wanted == "log likelihoods" and rows is fitted:
            return self._left_out(structure, request, fitted)
        y = rows.y if wanted == "log likelihoods" or not is_joint else None
        for past, own, series in self._series(request, rows, fitted):
            steps, squares = structure.filter(request.read, series), np.zeros(1)
            residual: Any = None
            for count, row in enumerate([*past.tolist(), *own.tolist()]):
                mean, variance = steps.send(residual)
                if count < len(past):
                    residual = fitted.y[row] - fitted.mu[row]
                else:
                    nu = None if rows.nu is None else rows.nu[row]
                    spread, nu = _given_others(variance, nu, count, squares) if is_joint else (variance, nu)
                    residual = mean
                    if wanted == "responses":
                        noise = (
                            random.standard_normal(len(found[row])) if nu is None else random.standard_t(nu)
                        )
                        residual = mean + np.sqrt(spread) * noise
                    found[row] = rows.mu[row] + residual
                    if y is not None:
                        residual = y[row] - rows.mu[row]
                    if wanted == "log likelihoods":
                        found[row] = _log_density(residual - mean, spread, nu)
                squares = squares + (residual - mean) ** 2 / variance
        return found
