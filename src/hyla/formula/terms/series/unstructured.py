"""`unstr(time, gr)`: each pair of times has a correlation of its own."""

from functools import cached_property

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formula.data.columns import Rows
from hyla.formula.program.builder import Program
from hyla.formula.program.joint_priors import Correlations
from hyla.formula.terms.owner import CORRELATION_SECTION
from hyla.formula.terms.series.structure import Covariance, Filter, Read, Series

_MOST_TIMES = 50  # So many already have 1,225 correlations.


class Unstructured(Covariance):
    @cached_property
    def _times(self) -> tuple[list[float], list[str]]:
        """The times of the fit in order, and their names."""
        timeline = self.timeline
        assert timeline.time
        values, firsts = np.unique(timeline.times(timeline.scope), return_index=True)
        if not 2 <= len(values) <= _MOST_TIMES:
            cause = f"{timeline.time} has {len(values):,} values, and unstr() needs from 2 to {_MOST_TIMES}."
            raise InputError(cause, "For many times, use ar() or cosy().")
        return values.tolist(), list(map(str, timeline.scope.categories(timeline.time)[firsts].labels()))

    @property
    def _correlations(self) -> Correlations:
        return Correlations("cortime", self.owner.resp, self._times[1])

    def _places(self, times: Floats) -> Rows:
        if not np.isin(times, self._times[0]).all():
            cause = f"A new row has a {self.timeline.time} that the fit did not have, and so no correlations."
            raise InputError(cause, "Use the times of the fit, or predict with groups=False.")
        return np.searchsorted(self._times[0], times)

    def _write_factors(self, program: Program, is_inverse: bool) -> tuple[str, str, Rows]:
        """Series that have the same times share a Cholesky factor, or its inverse.

        The result is a Stan matrix of the rows of all those, the index of each row's own there, and the rows
        of the table that each column of that multiplies.
        """
        root = self._correlations.write(
            program, 45, CORRELATION_SECTION, self.owner.class_row("cortime", "lkj(1)")
        )
        times, size = self._places(self.timeline.times(self.timeline.scope)), len(self._times[0])
        slots, peers, firsts = (
            np.zeros(len(times), np.intp),
            np.zeros((len(times), size), np.intp),
            dict[tuple[int, ...], int](),
        )
        for rows in self.timeline.series.values():
            first = firsts.setdefault(tuple(times[rows].tolist()), sum(map(len, firsts)))
            slots[rows], peers[rows, : len(rows)] = first + np.arange(len(rows)), rows
        resp, count = self.owner.resp, sum(map(len, firsts))
        lengths = program.datum(
            f"array[{len(firsts)}] int", ["lengths", resp], list(map(len, firsts)), "of each set of times"
        )
        members = program.datum(
            f"array[{count}] int", ["times", resp], np.concatenate(list(firsts)) + 1, "the sets in turn"
        )
        program.include("terms.series", "unstructured.stan")
        factors = program.name("factors", resp)
        call = f"stacked_factors({root}, {lengths}, {members}, {int(is_inverse)})"
        program.add(
            "model" if is_inverse else "transformed parameters",
            f"matrix[{count}, {size + 1}] {factors} = {call};",
        )
        return factors, program.index(["slot", resp], slots, count), peers

    def _write_product(self, program: Program, factors: str, slots: str, peers: Rows, values: str) -> str:
        declaration = f"array[{peers.shape[1]}, {program.size}] int<lower=1, upper={program.size}>"
        index = program.datum(
            declaration, ["peers", self.owner.resp], peers.T + 1, "the rows of each row's series"
        )
        return (
            "("
            + "\n  + ".join(
                f"{factors}[{slots}, {k}] .* {values}[{index}[{k}]]" for k in range(1, peers.shape[1] + 1)
            )
            + ")"
        )

    def write_whitened(self, program: Program, residuals: str, sigma: str, se: str | None) -> tuple[str, str]:
        if se:
            raise InputError("In Hyla, unstr() cannot be used with se().", "Use ar(cov = TRUE) or cosy().")
        (factors, slots, peers), scores = (
            self._write_factors(program, True),
            program.name("scores", self.owner.resp),
        )
        program.add("model", f"vector[{program.size}] {scores} = ({residuals}) ./ {sigma};")
        diagonal = program.name("log_diagonal", self.owner.resp)
        program.add("model", f"vector[rows({factors})] {diagonal} = log({factors}[:, cols({factors})]);")
        return self._write_product(
            program, factors, slots, peers, scores
        ), f"log({sigma}) + {diagonal}[{slots}]"

    def write_coloured(self, program: Program, normals: str) -> str:
        return self._write_product(program, *self._write_factors(program, False), normals)

    def _matrices(self, read: Read, times: Floats) -> Floats:
        places = self._places(times)
        return self._correlations.matrices(read)[:, places[:, None], places]

    def filter(self, read: Read, series: Series) -> Filter:
        roots, scores = np.linalg.cholesky(self._matrices(read, series.times)), list[Floats]()
        for row, sigma in enumerate(series.sigma):
            mean, sd = (
                sigma * sum(map(np.multiply, roots[:, row].T, scores), np.zeros(1)),
                sigma * roots[:, row, row],
            )
            residual = yield mean, sd**2
            scores.append((residual - mean) / sd)

    def precision(self, read: Read, series: Series, residuals: Floats) -> tuple[Floats, Floats]:
        inverses = np.linalg.inv(self._matrices(read, series.times))
        products = np.einsum("djk,kd->jd", inverses, residuals / series.sigma)
        return products / series.sigma, np.einsum("djj->jd", inverses) / series.sigma**2
