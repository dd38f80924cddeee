"""ARMA terms in brms's default form, in which the mean of a row has the residuals of those before it."""

from dataclasses import dataclass

import numpy as np

from hyla.core.arrays import Floats
from hyla.formula.program.builder import Program
from hyla.formula.terms.owner import CORRELATION_STRUCTURES, Owner
from hyla.formula.terms.series.structure import Filter, Read, Series, Structure

_KINDS = ("ar", "ma")


def write_coefficients(
    program: Program, owner: Owner, orders: tuple[int, int], is_bounded: bool
) -> list[list[str]]:
    """The Stan expression of each coefficient of ar, and of each of ma."""
    found, limit = [], 1 if is_bounded else np.inf
    for kind, order in zip(_KINDS, orders, strict=True):
        row, name = owner.class_row(kind, "", -limit, limit), program.name(kind, owner.prefix)
        if order:
            # Over a long series, greater starts would let the residuals grow without limit.
            start = -0.3 / order, 0.3 / order
            program.array(
                name, row.name, CORRELATION_STRUCTURES, program.priors.resolve(row.name, row), order, start
            )
            program.starts.setdefault(name, (0, start[1]))
        found.append([f"{name}[{lag}]" for lag in range(1, order + 1)])
    return found


def read_coefficients(read: Read, owner: Owner, orders: tuple[int, int]) -> list[Floats]:
    """Those of ar and those of ma, each shaped (lag, draw)."""
    return [
        read(owner.named(kind)) if order else np.zeros((0, 1))
        for kind, order in zip(_KINDS, orders, strict=True)
    ]


@dataclass(frozen=True)
class Lags(Structure):
    """As in brms, a row's error is its residual less the ma terms. Both ar and ma multiply past errors."""

    orders: tuple[int, int]

    def _write_earlier(self, program: Program) -> list[str]:
        """For each lag, the index of that row. The first rows of a series point to a 0 after the last row."""
        most = len(self.timeline.order) + 1
        lags = range(1, max(self.orders) + 1)
        return [
            program.index(["lag", str(lag), self.owner.resp], self.timeline.earlier(lag), most)
            for lag in lags
        ]

    def write_shift(self, program: Program, residuals: str) -> str:
        """Declare its parameters, and return the Stan vector that it adds to mu."""
        (ar, ma), earlier = (
            write_coefficients(program, self.owner, self.orders, is_bounded=False),
            self._write_earlier(program),
        )
        errors = program.name("err", self.owner.resp)
        program.add("model", f"vector[{program.size} + 1] {errors} = append_row({residuals}, 0);")
        if ma:
            order = program.index(
                ["in_time", self.owner.resp], self.timeline.order, program.size, "the rows, series by series"
            )
            past = " + ".join(f"{b} * {errors}[{rows}[n]]" for b, rows in zip(ma, earlier, strict=False))
            program.blocks["model"] += [f"for (n in {order}) {{", f"  {errors}[n] -= {past};", "}"]
        return " + ".join(
            f"{b} * {errors}[{rows}]" for own in (ar, ma) for b, rows in zip(own, earlier, strict=False)
        )

    def write_latent(self, program: Program, errors: str) -> str:
        """Declare its parameters, and return the Stan vector of what latent errors add, with their lags."""
        coefficients, earlier = (
            write_coefficients(program, self.owner, self.orders, is_bounded=True),
            self._write_earlier(program),
        )
        padded = program.name("padded", errors)
        program.add("model", f"vector[{program.size} + 1] {padded} = append_row({errors}, 0);")
        lagged = (
            f"{b} * {padded}[{rows}]" for own in coefficients for b, rows in zip(own, earlier, strict=False)
        )
        return " + ".join([errors, *lagged])

    def with_lags(self, read: Read, errors: Floats) -> Floats:
        """What the latent errors of one series add to each of its rows."""
        found = errors.copy()
        for own in read_coefficients(read, self.owner, self.orders):
            for lag, b in enumerate(own, 1):
                found[lag:] += b * errors[:-lag]
        return found

    def filter(self, read: Read, series: Series) -> Filter:
        (ar, ma), errors = read_coefficients(read, self.owner, self.orders), list[Floats]()
        for sigma, se in zip(series.sigma, series.se, strict=True):
            by_ar, by_ma = (sum(map(np.multiply, own, reversed(errors)), np.zeros(1)) for own in (ar, ma))
            residual = yield by_ar + by_ma, sigma**2 + se**2
            errors.append(residual - by_ma)
