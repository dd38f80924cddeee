"""`y | mi()`: a response whose missing values are parameters, or with `mi(sd)` all its true values."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formula.data.scope import Scope
from hyla.formula.families.base import Family
from hyla.formula.families.left_side import not_negative
from hyla.formula.parsing.specification import Specification
from hyla.formula.parsing.syntax import Name, stated, walk
from hyla.formula.program.builder import OutputKind, Program, bounds
from hyla.formula.terms.owner import Owner, Request


class Imputation:
    def __init__(self, written: Specification, family: Family, scope: Scope, resp: str) -> None:
        """`scope` has every row of the response, and `observed` then has those with a value."""
        for name in written.additions.keys() & {"cens", "trunc"}:
            raise InputError(f"In Hyla, a response cannot have both mi() and {name}().", "Keep one.")
        self.response, self.family, self.scope, self.resp = written.response, family, scope, resp
        self.error = stated(written.additions["mi"].bind("sdy", required=0)).get("sdy")
        self.name = Owner(resp=resp).named("Yl" if self.error else "Ymi")
        columns = scope.frame.columns
        self._columns = {each.text for each in walk(self.response) if isinstance(each, Name)} & columns.keys()
        self.is_missing = ~scope.has_all(self._columns)
        if self.is_missing.all():
            raise InputError(f"{self.response} has no value in any row.", "Fill in some.", scope.frame.file)
        self.observed = scope.within(~self.is_missing)

    @cached_property
    def filled(self) -> Scope:
        """Every row, with a value that was observed in the place of each that was not."""
        frame, sources = self.scope.frame, np.arange(len(self.scope.frame))
        sources[self.scope.rows[self.is_missing]] = self.observed.rows[0]
        columns = frame.columns | {name: frame.columns[name][sources] for name in self._columns}
        return Scope(replace(frame, columns=columns), self.scope.rows, self.scope.learned)

    @cached_property
    def values(self) -> Floats:
        return self.filled.numbers(self.response)

    @property
    def _is_latent(self) -> NDArray[np.bool_]:
        return self.is_missing | bool(self.error)

    def _write_measurements(self, program: Program, latent: str) -> Floats:
        """Add the density of the observed values around the true ones, and return their errors."""
        assert self.error
        errors, seen = not_negative(self.observed, self.error, False), np.flatnonzero(~self.is_missing)
        rows = program.datum(f"array[{len(seen)}] int", ["measured", self.name], seen + 1, "rows")
        values = program.datum(
            f"vector[{len(seen)}]", ["Yn", self.name], self.values[seen], str(self.response)
        )
        noise = program.datum(f"vector[{len(seen)}]", ["noise", self.name], errors, str(self.error))
        program.log_latent.append(f"normal_lpdf({values} | {latent}[{rows}], {noise})")
        return errors

    def _write(self, program: Program) -> str:
        values, places, family = self.values, np.flatnonzero(self._is_latent), self.family
        if not len(places):
            return program.column(["Y", self.name], values, str(self.response))
        latent, seen = program.name(self.name), values[~self.is_missing]
        program.add("parameters", f"vector{bounds(family.lower, family.upper)}[{len(places)}] {latent};")
        program.prior_obstacle = f"the values that mi() fills in for {self.response} have no prior"
        labels = list(map(str, (self.scope.rows[places] + 1).tolist()))
        program.output(self.name, OutputKind(150), latent, range(len(places)), labels=labels)
        middle, width = np.where(self.is_missing, seen.mean(), values), np.full(len(values), seen.std() or 1)
        if self.error:
            width[~self.is_missing] = np.minimum(self._write_measurements(program, latent), width[0])
        if family.lower == -np.inf:
            program.starts[latent] = middle[places], width[places]
        elif family.upper == np.inf:
            program.starts[latent] = np.log(np.maximum(middle, width / 10)[places]), 0.5
        if self.error:
            return latent
        known, whole = program.datum(f"vector[{len(seen)}]", ["Y_seen"], seen), program.name("Yl", self.name)
        order = np.argsort(np.argsort(self.is_missing, kind="stable"))
        index = program.index(
            ["place", self.name], order, len(values), "among those seen, then those missing"
        )
        joined = f"append_row({known}, {latent})[{index}]"
        program.add("model", f"vector[{program.size}] {whole} = {joined};", str(self.response))
        return whole

    def write(self, program: Program) -> str:
        """The Stan vector of every row's value, observed or not."""
        return program.once(self, lambda: self._write(program))

    def completed(self, request: Request) -> Floats:
        """The values in the rows of a request, shaped (row, draw). New rows keep those that they have."""
        if (places := request.places_in(self.scope)) is None:
            return request.scope.numbers(self.response)[:, None]
        if not self._is_latent.any():
            return self.values[places, None]
        drawn = request.read(self.name)[np.maximum(np.cumsum(self._is_latent) - 1, 0)[places]]
        return np.where(self._is_latent[places, None], drawn, self.values[places, None])
