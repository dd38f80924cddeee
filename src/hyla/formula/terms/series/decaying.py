"""Covariances that shrink by one factor at each lag after the first. `decaying.stan` gives their form."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hyla.core.arrays import Floats
from hyla.formula.program.builder import Program
from hyla.formula.terms.owner import CORRELATION_STRUCTURES
from hyla.formula.terms.series.lags import read_coefficients, write_coefficients
from hyla.formula.terms.series.structure import Covariance, Filter, Read, Series


class Decaying(Covariance):
    @abstractmethod
    def _write_shape(self, program: Program) -> str:
        """Declare its parameters, and return the arguments same, next and decay."""

    @abstractmethod
    def _shape(self, read: Read) -> tuple[Floats, Floats, Floats]: ...

    def _write_arguments(self, program: Program) -> str:
        program.include("terms.series", "decaying.stan")
        timeline, resp = self.timeline, self.owner.resp
        order = program.index(["in_time", resp], timeline.order, program.size, "the rows, series by series")
        follows = program.column(["follows", resp], 1.0 * (timeline.earlier(1) < len(timeline.order)))
        return f"{self._write_shape(program)}, {order}, {follows}"

    def write_whitened(self, program: Program, residuals: str, sigma: str, se: str | None) -> tuple[str, str]:
        name, errors = program.name("innovations", self.owner.resp), se or f"rep_vector(0, {program.size})"
        call = f"decaying_innovations({residuals}, {sigma}, {errors},\n  {self._write_arguments(program)})"
        program.add("model", f"matrix[{program.size}, 2] {name} = {call};")
        return f"{name}[:, 1] .* inv_sqrt({name}[:, 2])", f"log({name}[:, 2]) / 2"

    def write_coloured(self, program: Program, normals: str) -> str:
        return f"decaying_residuals({normals}, {self._write_arguments(program)})"

    def _gains(self, read: Read, series: Series) -> Iterator[tuple[Floats, Floats]]:
        """For each row, its variance given the past, and what its deviation adds to the next row's mean."""
        (same, following, decay), explained = self._shape(read), np.zeros(1)
        for sigma, se in zip(series.sigma, series.se, strict=True):
            variance = sigma**2 * (same - explained) + se**2
            yield variance, (gain := sigma * (following - decay * explained) / variance)
            explained = decay**2 * explained + gain**2 * variance

    def filter(self, read: Read, series: Series) -> Filter:
        decay, expected = self._shape(read)[2], np.zeros(1)
        for sigma, (variance, gain) in zip(series.sigma, self._gains(read, series), strict=True):
            residual = yield sigma * expected, variance
            expected = decay * expected + gain * (residual - sigma * expected)

    def precision(self, read: Read, series: Series, residuals: Floats) -> tuple[Floats, Floats]:
        """A pass forwards, and de Jong's (1989) smoother backwards."""
        decay, steps, expected = self._shape(read)[2], [], np.zeros(1)
        for sigma, residual, (variance, gain) in zip(
            series.sigma, residuals, self._gains(read, series), strict=True
        ):
            steps.append((sigma, deviation := residual - sigma * expected, variance, gain))
            expected = decay * expected + gain * deviation
        (products, diagonal), (later, weight) = np.empty((2, *residuals.shape)), np.zeros((2, 1))
        for row, (sigma, deviation, variance, gain) in reversed(list(enumerate(steps))):
            products[row], diagonal[row] = (
                deviation / variance - gain * later,
                1 / variance + gain**2 * weight,
            )
            carried = decay - gain * sigma
            later, weight = (
                sigma * deviation / variance + carried * later,
                sigma**2 / variance + carried**2 * weight,
            )
        return products, diagonal


class CompoundSymmetry(Decaying):
    """Any two rows of a series have the correlation cosy."""

    def _write_shape(self, program: Program) -> str:
        cosy = program.shown_scalar(
            CORRELATION_STRUCTURES, (0.1, 0.6), self.owner.class_row("cosy", "", 0, 1)
        )
        return f"1, {cosy}, 1"

    def _shape(self, read: Read) -> tuple[Floats, Floats, Floats]:
        return np.ones(1), read(self.owner.named("cosy"))[0], np.ones(1)


@dataclass(frozen=True)
class Stationary(Decaying):
    """An ARMA process whose orders are 0 or 1. sigma is the standard deviation of its innovations."""

    orders: tuple[int, int]

    def _write_shape(self, program: Program) -> str:
        ar, ma = (
            own[0] if own else "0"
            for own in write_coefficients(program, self.owner, self.orders, is_bounded=True)
        )
        rest = f"(1 - square({ar}))"
        return f"1 + square({ar} + {ma}) / {rest}, ({ar} + {ma}) * (1 + {ar} * {ma}) / {rest}, {ar}"

    def _shape(self, read: Read) -> tuple[Floats, Floats, Floats]:
        ar, ma = (own.sum(0) for own in read_coefficients(read, self.owner, self.orders))
        same = (1 + 2 * ar * ma + ma**2) / (1 - ar**2)
        return same, ar * same + ma, ar
